//! The work item.

use ka_macros::device;

use crate::lower::Intrinsic;
use crate::space::MAX_RANK;
use crate::types::{Declaration, Record, RecordKind, Variant};

/// One item of a launch of rank `N`: a kernel's first parameter.
///
/// Axes count slowest first, as in arrays. A launch over an index list is a range of the list's length on the last
/// axis, and only [`global`](Self::global) is read from the list.
#[derive(Clone, Copy, Debug)]
pub struct Item<const N: usize = 1> {
    global: [isize; N],
    coordinate: [isize; N],
    local: [isize; N],
    group: [isize; N],
    extent: [isize; N],
    group_shape: [isize; N],
    is_listed: bool,
    may_be_spare: bool,
    is_skipped: bool,
}

/// An item of any rank, as the host makes one.
#[derive(Clone, Copy, Default)]
pub(crate) struct ItemPlace {
    pub global: [isize; MAX_RANK],
    pub coordinate: [isize; MAX_RANK],
    pub extent: [isize; MAX_RANK],
    pub group_shape: [isize; MAX_RANK],
    pub is_listed: bool,
    pub may_be_spare: bool,
    pub is_skipped: bool,
}

impl<const N: usize> Item<N> {
    pub(crate) fn at(place: &ItemPlace) -> Self {
        let &ItemPlace { is_listed, may_be_spare, is_skipped, .. } = place;
        let [global, coordinate, local, group, extent, group_shape] = [[0; N]; 6];
        let mut item =
            Self { global, coordinate, local, group, extent, group_shape, is_listed, may_be_spare, is_skipped };
        // This runs for each item, often in a debug build, where iterators are slow.
        let mut axis = 0;
        while axis < N {
            let (at, size) = (place.coordinate[axis], place.group_shape[axis]);
            (item.global[axis], item.extent[axis]) = (place.global[axis], place.extent[axis]);
            (item.coordinate[axis], item.group_shape[axis]) = (at, size);
            (item.local[axis], item.group[axis]) = (at % size, at / size);
            axis += 1;
        }
        item
    }
}

impl<const N: usize> Record for Item<N> {
    const DECLARATION: &'static Declaration = &Declaration::new(
        "Item",
        RecordKind::Struct,
        &[Variant {
            name: "Item",
            fields: &[
                "global",
                "coordinate",
                "local",
                "group",
                "extent",
                "group_shape",
                "is_listed",
                "may_be_spare",
                "is_skipped",
            ],
            discriminant: 0,
        }],
    );
}

#[device(library)]
impl<const N: usize> Item<N> {
    /// The index after the space's mapping: shifted by offsets, possibly negative, or read from the list.
    pub fn global(self) -> [isize; N] {
        assert!(!(self.is_spare() && self.is_listed), "a spare item has no index in a list, a shell or a mapping");
        self.global
    }

    /// The item's row-major place in the launch, in `0..count()`, whatever the mapping and the group shape.
    pub fn position(self) -> isize {
        if self.is_spare() {
            self.count().saturating_add(self.local_position())
        } else {
            row_major(self.coordinate, self.extent)
        }
    }

    /// Whether the item lies outside the space. Only a `whole_groups` kernel has such items. Their
    /// [`position`](Self::position) is at least `count()`, and on a list, a shell or a mapping their
    /// [`global`](Self::global) faults.
    pub fn is_spare(self) -> bool {
        self.may_be_spare
            && self
                .coordinate
                .into_iter()
                .zip(self.extent)
                .fold(self.is_skipped, |any, (at, extent)| any | (at >= extent))
    }

    /// The item with the index that a mapping gives for its coordinate.
    pub(crate) fn with_index(self, index: impl Fn([isize; N]) -> Option<[isize; N]>) -> Self {
        if self.may_be_spare {
            let global = if self.is_spare() { None } else { index(self.coordinate) };
            return Self { global: global.unwrap_or([0; N]), is_listed: true, is_skipped: global.is_none(), ..self };
        }
        let Some(global) = index(self.coordinate) else { return skip(self) };
        Self { global, ..self }
    }

    /// The launch's size on each axis.
    pub fn extent(self) -> [isize; N] {
        self.extent
    }

    /// How many items the launch has.
    pub fn count(self) -> isize {
        self.extent.into_iter().product()
    }

    /// The item's index within its group. Offsets do not shift it.
    pub fn local(self) -> [isize; N] {
        self.local
    }

    /// The index of the item's group. Offsets do not shift it.
    pub fn group(self) -> [isize; N] {
        self.group
    }

    /// A whole group's size on each axis.
    pub fn group_shape(self) -> [isize; N] {
        self.group_shape
    }

    /// How many groups lie on each axis, partial ones included.
    pub fn group_counts(self) -> [isize; N] {
        std::array::from_fn(|axis| (self.extent[axis] as usize).div_ceil(self.group_shape[axis] as usize) as isize)
    }

    /// The item's row-major place in a whole group.
    pub fn local_position(self) -> isize {
        row_major(self.local(), self.group_shape)
    }

    /// The row-major place of the item's group.
    pub fn group_position(self) -> isize {
        row_major(self.group(), self.group_counts())
    }

    /// How many items a whole group has.
    pub fn group_size(self) -> isize {
        self.group_shape.into_iter().product()
    }
}

/// Ends an item that its mapping has no index for.
#[device(library)]
#[intrinsic(Intrinsic::SkipItem)]
fn skip<const N: usize>(item: Item<N>) -> Item<N> {
    item
}

#[device(library)]
fn row_major<const N: usize>(index: [isize; N], shape: [isize; N]) -> isize {
    index.into_iter().zip(shape).fold(0, |place, (index, extent)| place * extent + index)
}
