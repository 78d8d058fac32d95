//! Spaces whose indices a function in the kernel language gives.

use std::any::TypeId;

use ka_macros::{DeviceType, device};

use super::{IndexSpace, MAX_RANK, Region, Space};
use crate::item::Item;
use crate::twin::{Body, CalleeFn, Twin};
use crate::types::{DeviceType, Flat, NotElement, Ty};
use crate::{Result, bail};

/// An index space of your own: a box of items, and a function from each to the index that the kernel sees.
///
/// The function is compiled into the kernel, so it can do all that a kernel can, read arrays too, and its results are
/// checked as any other index is. Only `global()` is mapped. A launch with fewer axes than the kernel lies on the
/// kernel's last axes.
///
/// ```
/// # extern crate ka_runtime as ka;
/// # use ka::*;
/// /// The lower triangle of a square.
/// #[derive(DeviceType)]
/// struct Triangle(isize);
///
/// #[device]
/// impl Mapping<2> for Triangle {
///     type Launch = [isize; 2];
///
///     fn extent(&self) -> [isize; 2] {
///         [self.0; 2]
///     }
///
///     fn index(&self, [j, i]: [isize; 2]) -> Option<[isize; 2]> {
///         (i <= j).then_some([j, i])
///     }
/// }
/// # fn main() {}
/// ```
#[device]
pub trait Mapping<const N: usize>: DeviceType {
    /// `[isize; M]`, for a launch of `M` axes. `M` is at most `N`.
    type Launch: LaunchIndex;

    /// How many items the launch has on each of its axes.
    fn extent(&self) -> Self::Launch;

    /// The index for the item at this place in the launch, or `None` to skip it.
    ///
    /// A skipped item leaves its group as one that returns does. In a `whole_groups` kernel it runs as a spare item.
    fn index(&self, place: Self::Launch) -> Option<[isize; N]>;
}

#[device]
impl<M: Mapping<N>, const N: usize> Mapping<N> for &M {
    type Launch = M::Launch;

    fn extent(&self) -> M::Launch {
        M::extent(*self)
    }

    fn index(&self, place: M::Launch) -> Option<[isize; N]> {
        M::index(*self, place)
    }
}

/// A place in the launch of a [`Mapping`]: `[isize; M]`.
#[device(library)]
pub trait LaunchIndex: AsRef<[isize]> + Copy {
    /// The last numbers of an index of at least as many.
    #[doc(hidden)]
    fn last_of<const N: usize>(index: [isize; N]) -> Self;
}

#[device(library)]
impl<const M: usize> LaunchIndex for [isize; M] {
    fn last_of<const N: usize>(index: [isize; N]) -> Self {
        std::array::from_fn(|axis| index[N + axis - M])
    }
}

#[device(library)]
fn mapped<M: Mapping<N>, const N: usize>(mapping: &M, item: Item<N>) -> Item<N> {
    item.with_index(|coordinate| mapping.index(M::Launch::last_of(coordinate)))
}

/// What lowering needs of a mapping.
#[derive(Clone, Copy)]
pub(crate) struct MappingSource {
    pub id: TypeId,
    pub ty: fn() -> Ty,
    /// Takes a reference to the mapping and an item, and gives the item that the kernel sees.
    pub callee: CalleeFn,
}

/// A mapping of any type and rank.
pub(crate) trait AnyMapping {
    fn source(&self) -> MappingSource;

    fn flatten<'a>(&'a self, flat: &mut Flat<'a>);

    /// [`Mapping::index`] on the host, for a coordinate of the kernel's rank. Further axes mean nothing.
    fn index(&self, coordinate: [isize; MAX_RANK]) -> Option<[isize; MAX_RANK]>;
}

#[repr(transparent)]
struct OfRank<M, const N: usize>(M);

impl<M: Mapping<N>, const N: usize> AnyMapping for OfRank<M, N> {
    fn source(&self) -> MappingSource {
        fn callee<'a, M: 'a, I, B: Body>(_: impl FnOnce(&'a M, I) -> Twin<B, I>) -> CalleeFn {
            B::callee
        }
        MappingSource { id: typeid::of::<Self>(), ty: <&M>::ty, callee: callee(mapped::marked_as_device::<M, N>) }
    }

    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        self.0.flatten(flat);
    }

    fn index(&self, mut coordinate: [isize; MAX_RANK]) -> Option<[isize; MAX_RANK]> {
        let own = coordinate.first_chunk_mut::<N>()?;
        *own = self.0.index(M::Launch::last_of(*own))?;
        Some(coordinate)
    }
}

#[diagnostic::do_not_recommend]
impl<M: Mapping<N>, const N: usize> IndexSpace<N> for M {
    fn space(&self) -> Result<Space<'_>> {
        let (extent, name) = (self.extent(), std::any::type_name::<M>());
        let extent = extent.as_ref();
        if extent.len() > N || extent.iter().any(|size| *size < 0) {
            bail!(
                InvalidArgument,
                "the extent of {name} is {extent:?}; it needs at most {N} sizes, none negative, and indices that fit in an `isize`"
            );
        }
        let size = |axis: usize| (axis + extent.len()).checked_sub(N).map_or(1, |own| extent[own] as i128);
        // SAFETY: `OfRank` is transparent.
        let mapping = unsafe { &*std::ptr::from_ref(self).cast::<OfRank<M, N>>() };
        Ok(Space { mapping: Some(mapping), ..Space::of_ranges::<N>(std::array::from_fn(|axis| 0..size(axis)))? })
    }
}

/// One colour of a box. [`Region::checkerboard`] makes one.
///
/// Its launch is half as wide as the box on the last axis, rounded up, and skips the items that fall outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub struct Checkerboard<const N: usize> {
    origin: [isize; N],
    /// Negative for a box that cannot be launched.
    shape: [isize; N],
    colour: isize,
    _invariant: NotElement,
}

impl<const N: usize> Checkerboard<N> {
    pub(super) fn new(region: Region<N>, colour: usize) -> Self {
        // The index after the last is worked out too.
        let shape = if region.is_empty() || region.grow(1).space().is_ok() {
            region.shape().map(|size| size.min(isize::MAX as usize) as isize)
        } else {
            [isize::MIN; N]
        };
        Self { origin: region.origin(), shape, colour: (colour % 2) as isize, _invariant: NotElement {} }
    }

    /// Every index, in row-major order. There is none if the box cannot be launched.
    pub fn indices(&self) -> impl Iterator<Item = [isize; N]> + use<N> {
        let (board, places) = (*self, Region::from(self.extent().map(|size| 0..size)));
        places.indices().filter_map(move |place| board.index(place))
    }
}

#[device]
impl<const N: usize> Mapping<N> for Checkerboard<N> {
    type Launch = [isize; N];

    fn extent(&self) -> [isize; N] {
        std::array::from_fn(|axis| self.shape[axis] - if axis + 1 == N { self.shape[axis] / 2 } else { 0 })
    }

    fn index(&self, place: [isize; N]) -> Option<[isize; N]> {
        let row: [isize; N] =
            std::array::from_fn(|axis| self.origin[axis] + if axis + 1 == N { 0 } else { place[axis] });
        let shift = row.into_iter().fold(self.colour, |sum, number| sum ^ number) & 1;
        let index: [isize; N] =
            std::array::from_fn(|axis| if axis + 1 == N { row[axis] + shift + 2 * place[axis] } else { row[axis] });
        let last = N.saturating_sub(1);
        let is_inside = if N == 0 { shift == 0 } else { index[last] < self.origin[last] + self.shape[last] };
        is_inside.then_some(index)
    }
}
