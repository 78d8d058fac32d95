//! What the items of a group do together, written in the kernel language.

pub mod atomic;
mod subgroup;
mod tree;

use ka_macros::device;
pub use subgroup::Subgroup;

use crate::array::View;
use crate::item::Item;
use crate::lower::{GroupIntrinsic, Intrinsic, SharedUse};
use crate::types::{Element, Integer};

fn no_item_on_the_host() -> ! {
    unreachable!("the host runs no kernel whose items work together")
}

/// Everything here except [`subgroup`](Self::subgroup) and [`shared_uninit`](Self::shared_uninit) is a point where
/// the group meets: every item that has not returned must get there. One under a condition that is not provably the
/// same across the group is an error from `compile`.
#[device(library)]
impl<const N: usize> Item<N> {
    /// An array of zeros that the items of the group share. Each call gives another array.
    ///
    /// The shape may be computed from constants, scalar arguments and the group shape.
    #[intrinsic(Intrinsic::Group(GroupIntrinsic::Share { element: T::ty, zeroed: true, user: SharedUse::Kernel }))]
    pub fn shared<T: Element, const M: usize>(self, shape: [impl Integer; M]) -> &'static mut View<T, M> {
        let _ = shape;
        no_item_on_the_host()
    }

    /// As [`shared`](Self::shared), but the elements start with unspecified values.
    #[intrinsic(Intrinsic::Group(GroupIntrinsic::Share { element: T::ty, zeroed: false, user: SharedUse::Kernel }))]
    pub fn shared_uninit<T: Element, const M: usize>(self, shape: [impl Integer; M]) -> &'static mut View<T, M> {
        let _ = shape;
        no_item_on_the_host()
    }

    /// Waits for the other items of the group. What each wrote before, to shared memory or to arrays, all see after.
    #[intrinsic(Intrinsic::Group(GroupIntrinsic::Barrier(crate::ir::Barrier::Written)))]
    pub fn barrier(self) {}

    /// Whether this is the first item of its group that has not returned.
    ///
    /// The group meets here only in a kernel that has a `return`.
    pub fn is_first(self) -> bool {
        let place = self.local_position() as u32;
        place == if kernel_returns() { self.group_reduce(place, |a, b| a.min(b)) } else { 0 }
    }

    /// Combines the values of the group's items, in their order, and gives each item the result.
    ///
    /// `op` should be associative. The values are combined in one fixed tree for a given group shape, on every device.
    pub fn group_reduce<T: Element>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        tree::combine_group(self, value, &op, false).0
    }

    /// Combines the values of this item and those before it in the group.
    pub fn group_scan<T: Element>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        tree::after(tree::combine_group(self, value, &op, true).1, value, &op)
    }

    /// Combines the values of the items before this one in the group, if there are any.
    pub fn group_scan_exclusive<T: Element>(self, value: T, op: impl Fn(T, T) -> T) -> Option<T> {
        tree::combine_group(self, value, &op, true).1
    }

    /// The value of the item with this [`local_position`](Self::local_position), which all items must name alike.
    ///
    /// It faults if the group has no such item.
    pub fn group_broadcast<T: Element>(self, value: T, source: isize) -> T {
        let (slot, is_source) = (scratch::<T>(1), self.local_position() == source);
        if is_source {
            slot[0] = value;
        }
        assert!(self.group_any(is_source), "the group has no item {source} to broadcast from");
        meet();
        let sent = slot[0];
        meet();
        sent
    }

    /// Whether the condition holds for any item of the group.
    #[intrinsic(Intrinsic::Group(GroupIntrinsic::Any))]
    pub fn group_any(self, condition: bool) -> bool {
        condition
    }

    /// Whether the condition holds for every item of the group.
    pub fn group_all(self, condition: bool) -> bool {
        !self.group_any(!condition)
    }

    /// The item's subgroup.
    pub fn subgroup(self) -> Subgroup {
        Subgroup::of(self.local_position() as u32, self.group_size() as u32)
    }

    /// As [`subgroup`](Self::subgroup), with only the [lanes](crate::backend::Limits::subgroup_size) that one
    /// instruction reaches, if the device has such instructions. It is for work whose result does not depend on them.
    #[doc(hidden)]
    pub fn native_subgroup(self) -> Subgroup<true> {
        Subgroup::of(self.local_position() as u32, self.group_size() as u32)
    }
}

/// Whether the kernel has a `return`.
#[device(library)]
#[intrinsic(Intrinsic::Group(GroupIntrinsic::KernelReturns))]
fn kernel_returns() -> bool {
    // The host runs only kernels without collectives, and `is_first` is one where there is a `return`.
    false
}

/// Whether every group of the launch is whole, and no item can leave one early.
#[device(library)]
#[intrinsic(Intrinsic::Group(GroupIntrinsic::EveryoneRemains))]
fn everyone_remains() -> bool {
    no_item_on_the_host()
}

/// Shared memory that all collectives use in turn, so each ends with a barrier. Its indices are not checked.
#[device(library)]
#[intrinsic(Intrinsic::Group(GroupIntrinsic::Share { element: T::ty, zeroed: false, user: SharedUse::Values }))]
fn scratch<T: Element>(_len: u32) -> &'static mut View<T> {
    no_item_on_the_host()
}

/// As `scratch`, in other memory, which the group fills with zeros first.
#[device(library)]
#[intrinsic(Intrinsic::Group(GroupIntrinsic::Share { element: <u32 as crate::DeviceType>::ty, zeroed: true, user: SharedUse::Flags }))]
fn flags(_len: u32) -> &'static mut View<u32> {
    no_item_on_the_host()
}

/// A barrier for the library's own shared memory.
#[device(library)]
#[intrinsic(Intrinsic::Group(GroupIntrinsic::Barrier(crate::ir::Barrier::Internal)))]
fn meet() {}
