//! Index spaces: what a launch covers.

mod erased;
mod list;
mod mapping;
mod pattern;
mod ranges;
mod region;

pub(crate) use erased::{KeptSpace, padded};
pub use erased::{Shape, Space};
pub use list::IndexList;
pub use list::pack;
pub(crate) use list::{ListData, ListForm};
pub(crate) use mapping::{AnyMapping, MappingSource};
pub use mapping::{Checkerboard, LaunchIndex, Mapping};
pub(crate) use pattern::{Pattern, ShellAxis};
pub use pattern::{Shell, Stepped};
pub use ranges::Axis;
pub use region::{PerAxis, Region, Side};

use crate::{Result, bail};

/// The most axes that an index space or an array can have.
pub const MAX_RANK: usize = 6;

/// What a launch of rank `N` covers.
///
/// | Space | Items |
/// |---|---|
/// | `()` | one, of rank 0 |
/// | `n`, `[n, m]` | from zero, on each axis |
/// | `a..b`, `a..=b`, `[a..b, c..d]` | the ranges, which may be negative |
/// | [`Region`] | a box |
/// | [`Stepped`], [`Checkerboard`], [`Shell`] | a part of a box |
/// | `&`[`IndexList`] | one for each listed index |
/// | a [`Mapping`] | what its function gives |
///
/// The numbers may be of any integer type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index space of rank {N}",
    note = "the space needs as many axes as the kernel's `Item`: `n`, `[n, m]`, `[a..b, c..d]`, a `Region`, a `&IndexList` or a `Mapping`"
)]
pub trait IndexSpace<const N: usize>: Sized {
    /// The space in the one form that launches use.
    #[doc(hidden)]
    fn space(&self) -> Result<Space<'_>>;

    /// The same space in groups of this shape. One number is a group along the last axis.
    fn group(self, shape: impl GroupShape<N>) -> Grouped<Self, N> {
        Grouped { space: self, group: shape.axes() }
    }

    /// The same space, with its extent compiled into the kernel: `extent()` and `count()` are constants, so loops over
    /// them unroll and divisions by them are cheap. Each new extent compiles the kernel again.
    fn static_extent(self) -> StaticExtent<Self> {
        StaticExtent(self)
    }

    /// What `item.count()` is in a launch over the space. It includes the items that a [`Mapping`] skips.
    fn item_count(&self) -> Result<usize> {
        Ok(self.space()?.count())
    }

    /// Whether some positions below that count may have no item, as only a [`Mapping`] can bring about.
    fn may_skip_items(&self) -> bool {
        self.space().is_ok_and(|space| space.mapping.is_some())
    }

    /// The space as a box, if its items are exactly the indices of one.
    fn as_region(&self) -> Option<Region<N>> {
        self.to_region().ok()
    }

    /// As [`as_region`](Self::as_region), with an error that says why it is none.
    fn to_region(&self) -> Result<Region<N>> {
        match self.space()?.as_region() {
            Some(region) => Ok(region),
            None => bail!(
                InvalidArgument,
                "this takes a plain box, and no steps, shell, list or mapping; a view has a `step_by` of its own"
            ),
        }
    }

    /// The space as an index list, if it is one.
    fn as_list(&self) -> Option<IndexList<N>> {
        // A user's space may stand for one of another rank, whose list has another layout.
        self.space().ok().filter(|space| space.rank == N)?.list.cloned().map(IndexList)
    }
}

/// The shape of a group in a space of rank `N`: `[usize; N]`, or a `usize` for the last axis alone.
pub trait GroupShape<const N: usize> {
    /// The size on each axis.
    #[doc(hidden)]
    fn axes(self) -> [usize; N];
}

impl<const N: usize> GroupShape<N> for [usize; N] {
    fn axes(self) -> [usize; N] {
        self
    }
}

impl<const N: usize> GroupShape<N> for usize {
    fn axes(self) -> [usize; N] {
        std::array::from_fn(|axis| if axis + 1 == N { self } else { 1 })
    }
}

/// An index space with a group shape. [`IndexSpace::group`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Grouped<S, const N: usize> {
    space: S,
    group: [usize; N],
}

impl<S: IndexSpace<N>, const N: usize> IndexSpace<N> for Grouped<S, N> {
    #[inline]
    fn space(&self) -> Result<Space<'_>> {
        Ok(Space { group: Some(padded(self.group)), ..self.space.space()? })
    }
}

/// An index space whose extent is compiled into the kernel. [`IndexSpace::static_extent`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct StaticExtent<S>(S);

impl<S: IndexSpace<N>, const N: usize> IndexSpace<N> for StaticExtent<S> {
    #[inline]
    fn space(&self) -> Result<Space<'_>> {
        Ok(Space { is_static: true, ..self.0.space()? })
    }
}
