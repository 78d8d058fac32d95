//! The one form that every index space takes for a launch.

use std::ops::Range;
use std::sync::Arc;

use super::{AnyMapping, ListData, MAX_RANK, Pattern, Region};
use crate::{Result, bail};

/// An index space of any kind and rank.
#[derive(Clone, Copy)]
pub struct Space<'a> {
    pub(crate) rank: usize,
    /// The first global index of a box.
    pub(crate) first: [i64; MAX_RANK],
    /// The size of the launch. Axes past the rank have one item, and the product fits in an `i64`.
    pub(crate) extent: [i64; MAX_RANK],
    pub(crate) group: Option<Shape>,
    pub(crate) list: Option<&'a Arc<ListData>>,
    pub(crate) pattern: Option<&'a Pattern>,
    pub(crate) mapping: Option<&'a dyn AnyMapping>,
    pub(crate) is_static: bool,
}

/// What a prepared launch needs of a space, with no borrow.
#[derive(Clone)]
pub(crate) struct KeptSpace {
    list: Option<Arc<ListData>>,
    pattern: Option<Pattern>,
    rank: usize,
    first: [i64; MAX_RANK],
    extent: [i64; MAX_RANK],
}

impl KeptSpace {
    pub fn get(&self) -> Space<'_> {
        let (list, pattern, Self { rank, first, extent, .. }) = (self.list.as_ref(), self.pattern.as_ref(), self);
        Space { rank: *rank, first: *first, extent: *extent, list, pattern, ..Space::ONE }
    }
}

/// A group's size on each axis of its space. Axes past the rank have one item.
pub type Shape = [usize; MAX_RANK];

/// Puts a rank's numbers in front of ones.
#[inline]
pub(crate) fn padded<const N: usize>(axes: [usize; N]) -> Shape {
    std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or(1))
}

impl Space<'_> {
    /// One item, of rank 0.
    pub(crate) const ONE: Self = Self {
        rank: 0,
        first: [0; MAX_RANK],
        extent: [1; MAX_RANK],
        group: None,
        list: None,
        pattern: None,
        mapping: None,
        is_static: false,
    };

    /// The box with these exact ranges. A reversed range is empty.
    #[inline]
    pub(crate) fn of_ranges<const N: usize>(ranges: [Range<i128>; N]) -> Result<Self> {
        if N > MAX_RANK {
            bail!(Unsupported, "an index space has {N} axes, and the most is {MAX_RANK}");
        }
        let mut space = Self { rank: N, ..Self::ONE };
        for (axis, Range { start, end }) in ranges.into_iter().enumerate() {
            let (Ok(first), Ok(extent), Ok(_)) =
                (start.try_into(), (end - start).max(0).try_into(), i64::try_from(end - 1).or(i64::try_from(end)))
            else {
                bail!(InvalidArgument, "the range {start}..{end} does not fit in an `isize`");
            };
            (space.first[axis], space.extent[axis]) = (first, extent);
        }
        if !space.is_empty()
            && space.extent[..N].iter().try_fold(1, |count: i64, extent| count.checked_mul(*extent)).is_none()
        {
            bail!(InvalidArgument, "a space of {:?} has more items than an `isize` can count", &space.extent[..N]);
        }
        Ok(space)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    /// Whether it launches as a range on the last axis, in which only an item has an index: a list or a shell.
    pub(crate) fn is_listed(&self) -> bool {
        self.list.is_some() || matches!(self.pattern, Some(Pattern::Shell(_)))
    }

    /// The distance between neighbouring items' indices on an axis of a box.
    pub(crate) fn step(&self, axis: usize) -> i64 {
        if let Some(Pattern::Steps(steps)) = self.pattern { steps[axis] } else { 1 }
    }

    /// The space as a box, if it is a plain one of this rank.
    pub(crate) fn as_region<const N: usize>(&self) -> Option<Region<N>> {
        let shape = std::array::from_fn(|axis| self.extent[axis] as usize);
        let is_box = self.list.is_none() && self.pattern.is_none() && self.mapping.is_none();
        // A box of rank 0 cannot be empty.
        (is_box && self.rank == N && (N > 0 || !self.is_empty()))
            .then(|| Region::new(shape).offset(std::array::from_fn(|axis| self.first[axis] as isize)))
    }

    /// How many items it has.
    pub(crate) fn count(&self) -> usize {
        self.extent.iter().fold(1, |count: usize, extent| count.saturating_mul(*extent as usize))
    }

    pub(crate) fn keep(&self) -> KeptSpace {
        let Self { rank, first, extent, .. } = *self;
        KeptSpace { list: self.list.cloned(), pattern: self.pattern.copied(), rank, first, extent }
    }

    /// The least and the greatest global index on an axis.
    #[inline]
    pub(crate) fn bounds(&self, axis: usize) -> (i64, i64) {
        let span = match (self.list, self.pattern) {
            (Some(list), _) => return list.bounds[axis],
            (_, Some(Pattern::Shell(axes))) => axes[axis].outer - 1,
            _ => (self.extent[axis] - 1).max(0) * self.step(axis),
        };
        (self.first[axis], self.first[axis] + span.max(0))
    }
}
