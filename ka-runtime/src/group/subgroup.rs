//! Subgroups.

use ka_macros::{DeviceType, device};

use super::atomic::atomic_or;
use super::tree::{after, prepend};
use super::{everyone_remains, flags, meet, no_item_on_the_host, scratch};
use crate::lower::{GroupIntrinsic, Intrinsic};
use crate::types::{Element, NotElement};

/// The lanes of a subgroup. It is CUDA's warp, so that a kernel written for warps is right on every device.
const SIZE: u32 = 32;

/// 32 consecutive items of a group that exchange values cheaply, each in its own *lane*.
///
/// The last subgroup of a group may be short, and an item that has returned has left its lane. Every method but
/// [`size`](Self::size), [`lane`](Self::lane) and [`index`](Self::index) is a point where the whole group meets, as
/// at a barrier. None orders accesses to memory.
///
/// Only [`Item::subgroup`](crate::Item::subgroup) makes one, so it is not an [`Element`]. `NATIVE` is for the library,
/// whose own algorithms also work in the narrower subgroups that some hardware has.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Subgroup<const NATIVE: bool = false> {
    /// Below `group_size`. Shared memory is indexed by it without checks.
    place: u32,
    group_size: u32,
    _invariant: NotElement,
}

#[device(library)]
impl<const NATIVE: bool> Subgroup<NATIVE> {
    pub(super) fn of(place: u32, group_size: u32) -> Self {
        Self { place, group_size, _invariant: NotElement {} }
    }

    fn width(self) -> u32 {
        if NATIVE && native_size() > 0 { native_size() } else { SIZE }
    }

    /// Whether one subgroup instruction reaches all the lanes.
    fn is_native(self) -> bool {
        native_size() == self.width()
    }

    /// How many lanes a subgroup has, which is 32 on every device.
    pub fn size(self) -> isize {
        self.width() as isize
    }

    /// The item's lane.
    pub fn lane(self) -> isize {
        (self.place % self.width()) as isize
    }

    /// The subgroup's place in its group.
    pub fn index(self) -> isize {
        (self.place / self.width()) as isize
    }

    /// A bit for each lane in which the condition holds, the lowest for lane 0.
    pub fn ballot(self, condition: bool) -> u64 {
        self.votes(condition).into()
    }

    fn votes(self, condition: bool) -> u32 {
        if self.group_size == 1 {
            return condition as u32;
        }
        if self.is_native() {
            return native_ballot(condition);
        }
        let (ballots, lane) = (flags(self.group_size.div_ceil(SIZE)), self.lane() as u32);
        if native_size() > 0 {
            // The first voter of each native subgroup reports for all of it.
            let (bits, native_lane) = (native_ballot(condition), lane % native_size());
            if bits.trailing_zeros() == native_lane {
                atomic_or(&mut ballots[self.index()], bits << (lane - native_lane));
            }
        } else if condition {
            atomic_or(&mut ballots[self.index()], 1 << lane);
        }
        meet();
        let votes = ballots[self.index()];
        meet();
        votes
    }

    /// Whether every lane has an item, or in a small group every lane below some power of two.
    fn is_full(self) -> bool {
        everyone_remains() && (self.group_size.is_multiple_of(self.width()) || self.group_size.is_power_of_two())
    }

    /// A bit for each lane that has an item.
    fn lanes(self) -> u32 {
        if self.is_full() { u32::MAX >> (32 - self.width().min(self.group_size)) } else { self.votes(true) }
    }

    /// Whether the condition holds in any lane.
    pub fn any(self, condition: bool) -> bool {
        self.votes(condition) != 0
    }

    /// Whether the condition holds in every lane that has an item.
    pub fn all(self, condition: bool) -> bool {
        !self.any(!condition)
    }

    /// Whether this is the first lane that has an item.
    pub fn is_first(self) -> bool {
        self.lanes().trailing_zeros() as isize == self.lane()
    }

    /// The value of a lane that has an item, and that lies in the same aligned run of `span` lanes as the caller's.
    fn fetch<T: Element>(self, value: T, lane: u32, span: u32) -> T {
        if self.group_size == 1 {
            return value;
        }
        if self.is_native() {
            return native_shuffle(value, lane);
        }
        if native_size() > 0 && span <= native_size() {
            return native_shuffle(value, lane % native_size());
        }
        let values = scratch::<T>(self.group_size);
        values[self.place] = value;
        meet();
        let fetched = values[self.place - self.place % SIZE + lane];
        meet();
        fetched
    }

    /// The value of another lane, which each item names for itself. Where no item is in that lane, its own value.
    pub fn shuffle<T: Element>(self, value: T, lane: isize) -> T {
        let lanes = self.lanes();
        let has_item = (0..self.size()).contains(&lane) && lanes >> lane & 1 != 0;
        self.fetch(value, (if has_item { lane } else { self.lane() }) as u32, SIZE)
    }

    /// [`shuffle`](Self::shuffle) from the lane this many below.
    pub fn shuffle_up<T: Element>(self, value: T, distance: isize) -> T {
        self.shuffle(value, self.lane().wrapping_sub(distance))
    }

    /// [`shuffle`](Self::shuffle) from the lane this many above.
    pub fn shuffle_down<T: Element>(self, value: T, distance: isize) -> T {
        self.shuffle(value, self.lane().wrapping_add(distance))
    }

    /// [`shuffle`](Self::shuffle) from the lane whose number differs in these bits.
    pub fn shuffle_xor<T: Element>(self, value: T, bits: isize) -> T {
        self.shuffle(value, self.lane() ^ bits)
    }

    /// The value of the first lane that has an item.
    pub fn broadcast<T: Element>(self, value: T) -> T {
        self.fetch(value, self.lanes().trailing_zeros(), SIZE)
    }

    /// Combines the lanes' values, in their order, and gives each the result. `op` should be associative.
    pub fn reduce<T: Element>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.combine(value, &op, false).0
    }

    /// Combines the values of this lane and those before it.
    pub fn scan<T: Element>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        after(self.combine(value, &op, true).1, value, &op)
    }

    /// Combines the values of the lanes before this one, if there are any.
    pub fn scan_exclusive<T: Element>(self, value: T, op: impl Fn(T, T) -> T) -> Option<T> {
        self.combine(value, &op, true).1
    }

    /// The lowest levels of the group's tree. Each lane keeps the value of the node above it.
    pub(super) fn combine<T: Element>(self, value: T, op: &impl Fn(T, T) -> T, scans: bool) -> (T, Option<T>) {
        let (lanes, lane) = (self.lanes(), self.lane() as u32);
        let (mut total, mut before) = (value, None);
        for level in 0..self.width().ilog2() {
            let half = 1 << level;
            if half >= self.group_size {
                break;
            }
            let others = lanes & ((1 << half) - 1) << ((lane ^ half) & !(half - 1));
            let has_other = self.is_full() || others != 0;
            let source = if self.is_full() {
                lane ^ half
            } else {
                (if has_other { others } else { 1 << lane }).trailing_zeros()
            };
            let (other, is_right) = (self.fetch(total, source, 2 * half), lane & half != 0);
            if has_other {
                let (left, right) = if is_right { (other, total) } else { (total, other) };
                if scans && is_right {
                    before = prepend(other, before, op);
                }
                total = op(left, right);
            }
        }
        (total, before)
    }
}

/// How many lanes the device's subgroup instructions reach, at most [`SIZE`]; or zero if it has none.
#[device(library)]
#[intrinsic(Intrinsic::Group(GroupIntrinsic::SubgroupSize))]
pub fn native_size() -> u32 {
    0
}

#[device(library)]
#[intrinsic(Intrinsic::Group(GroupIntrinsic::Ballot))]
fn native_ballot(_condition: bool) -> u32 {
    no_item_on_the_host()
}

#[device(library)]
#[intrinsic(Intrinsic::Group(GroupIntrinsic::Shuffle))]
fn native_shuffle<T: Element>(_value: T, _lane: u32) -> T {
    no_item_on_the_host()
}
