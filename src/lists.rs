//! Index lists that are made on the device.

use std::cmp::Ordering;
use std::ops::{Bound, RangeBounds};

use crate::__private::pack::{Bounds, continues_run, pack_list, signed};
use crate::algorithms::{
    Audit, function, map, named, passing_indices, read_one, reduce_space, require_countable, select, sort_by,
};
use crate::prelude::*;
use crate::{Queue, Result, ViewIndex, bail, func};

/// Makes an [`IndexList`] from what is on the device. It is in the prelude, so these are methods of a `Device`.
///
/// Each waits for the list's length and bounds. The indices do not come to the host.
pub trait BuildList {
    /// The indices of a space that pass a test, in the order of the space.
    fn index_list_where<const N: usize>(
        &self,
        space: impl IndexSpace<N>,
        test: function!(([isize; N]) -> bool),
    ) -> Result<IndexList<N>>;

    /// The indices at which a mask is true, in row-major order.
    fn index_list_from_mask<const N: usize>(&self, mask: &View<bool, N>) -> Result<IndexList<N>> {
        self.index_list_where(mask.region(), func!(|at: [isize; N]| mask[at]))
    }

    /// The indices in an array, of any integer type. One that comes twice is an error, because its items would race.
    fn index_list_from<I: ViewIndex<N> + Element, const N: usize>(&self, indices: &View<I>) -> Result<IndexList<N>>;

    /// As [`index_list_from`](Self::index_list_from), but an index may come more than once.
    fn index_list_from_with_duplicates<I: ViewIndex<N> + Element, const N: usize>(
        &self,
        indices: &View<I>,
    ) -> Result<IndexList<N>>;
}

impl BuildList for Queue {
    fn index_list_where<const N: usize>(
        &self,
        space: impl IndexSpace<N>,
        test: function!(([isize; N]) -> bool),
    ) -> Result<IndexList<N>> {
        list_of(self, &*passing_indices(&named(self, "index_list_where"), space, test)?, true)
    }

    fn index_list_from<I: ViewIndex<N> + Element, const N: usize>(&self, indices: &View<I>) -> Result<IndexList<N>> {
        let mut indices = widened(self, indices)?;
        let list = list_of(self, &indices, I::IS_SIGNED)?;
        if first_out_of_order(self, &indices)?.is_some() {
            sort_by(
                self,
                &mut indices,
                func!(|a: [isize; N], b: [isize; N]| a.partial_cmp(&b).unwrap_or(Ordering::Equal)),
            )?;
            if let Some(twice) = first_out_of_order(self, &indices)? {
                bail!(
                    InvalidArgument,
                    "the index list has {twice:?} twice; use `index_list_from_with_duplicates` if that is meant"
                );
            }
        }
        Ok(list)
    }

    fn index_list_from_with_duplicates<I: ViewIndex<N> + Element, const N: usize>(
        &self,
        indices: &View<I>,
    ) -> Result<IndexList<N>> {
        list_of(self, &*widened(self, indices)?, I::IS_SIGNED)
    }
}

/// Makes a new [`IndexList`] from some indices of another, in their order, on the queue that made that.
pub trait ListParts<const N: usize> {
    /// The indices at a range of places in the list.
    fn slice(&self, places: impl RangeBounds<usize>) -> Result<IndexList<N>>;

    /// The indices that pass a test.
    fn filter(&self, test: function!(([isize; N]) -> bool)) -> Result<IndexList<N>>;

    /// The indices that lie in a box.
    fn within(&self, region: impl IndexSpace<N>) -> Result<IndexList<N>>;

    /// The indices that [`within`](Self::within) leaves out.
    fn outside(&self, region: impl IndexSpace<N>) -> Result<IndexList<N>>;
}

impl<const N: usize> ListParts<N> for IndexList<N> {
    fn slice(&self, places: impl RangeBounds<usize>) -> Result<Self> {
        let start = match places.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match places.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => self.len(),
        };
        if start > end || end > self.len() {
            bail!(InvalidArgument, "a list of {} indices has no places {start}..{end}", self.len());
        }
        list_of(self.queue(), &*self.to_array()?.slice(start..end)?.flat()?, true)
    }

    fn filter(&self, test: function!(([isize; N]) -> bool)) -> Result<Self> {
        list_of(self.queue(), &*passing_indices(&named(self.queue(), "filter"), self, test)?, true)
    }

    fn within(&self, region: impl IndexSpace<N>) -> Result<Self> {
        cut(self, region, true)
    }

    fn outside(&self, region: impl IndexSpace<N>) -> Result<Self> {
        cut(self, region, false)
    }
}

/// The indices that lie in a box, or those that do not.
fn cut<const N: usize>(list: &IndexList<N>, region: impl IndexSpace<N>, inside: bool) -> Result<IndexList<N>> {
    region.item_count()?;
    let Some(region) = region.as_region() else {
        bail!(InvalidArgument, "a list is cut by a plain box; `filter` takes any other test");
    };
    let (origin, shape) = (region.origin(), region.shape());
    list.filter(func!(move |at: [isize; N]| {
        (0..N).all(|axis| (at[axis].wrapping_sub(origin[axis]) as usize) < shape[axis]) == inside
    }))
}

/// A copy that nobody else can change between its survey and its packing.
fn widened<I: ViewIndex<N> + Element, const N: usize>(queue: &Queue, indices: &View<I>) -> Result<Array<[isize; N]>> {
    Ok(map(queue, indices, func!(|index: I| signed::<N>(index)))?.with_origin([0]))
}

/// The first index that is not greater than the one before it.
fn first_out_of_order<const N: usize>(queue: &Queue, indices: &View<[isize; N]>) -> Result<Option<[isize; N]>> {
    let place = func!(|[place]: [isize; 1]| if indices[place - 1] < indices[place] { isize::MAX } else { place });
    let (queue, least) = (&named(queue, "IndexList"), func!(|a: isize, b: isize| a.min(b)));
    let first =
        read_one(queue, |out| reduce_space(queue, out, 1..indices.len(), place, (isize::MAX, Audit::Nothing), least))?;
    (first < isize::MAX).then(|| indices.get([first])).transpose()
}

/// The list of indices that were converted from a signed or an unsigned type. Only the caller has them.
fn list_of<const N: usize>(queue: &Queue, indices: &View<[isize; N]>, were_signed: bool) -> Result<IndexList<N>> {
    let len = indices.len();
    require_countable("a list on the device", len)?;
    let point = func!(|at: [isize; 1]| indices[at].map(|number| [number; 2]));
    let hull = func!(|a: Bounds<N>, b: Bounds<N>| {
        std::array::from_fn(|axis| [a[axis][0].min(b[axis][0]), a[axis][1].max(b[axis][1])])
    });
    let (queue, nowhere) = (&named(queue, "IndexList"), [[isize::MAX, isize::MIN]; N]);
    let bounds = read_one(queue, |out| reduce_space(queue, out, len, point, (nowhere, Audit::Nothing), hull))?;
    let bounds = if len == 0 { [[0; 2]; N] } else { bounds };
    if let Some([least, _]) = bounds.into_iter().find(|[least, _]| *least < 0 && !were_signed) {
        bail!(InvalidArgument, "the index {} does not fit in an `isize`", least as usize);
    }
    let starts_run = func!(|place: u32| place == 0 || !continues_run(indices[place - 1], indices[place]));
    // SAFETY: the bounds and the places are those of the indices.
    unsafe { pack_list(queue, indices, bounds, || select(queue, len, func!(|place: isize| place as u32), starts_run)) }
}
