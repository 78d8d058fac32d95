//! Reductions and scans over a group.
//!
//! The items are the leaves of a binary tree in which neighbours pair up. A node with one child missing has the
//! other's value. The lowest levels run on subgroup instructions where there are any, and give the same result.

use ka_macros::device;

use super::subgroup::native_size;
use super::{everyone_remains, flags, meet, scratch};
use crate::item::Item;
use crate::types::Element;

/// `value`, after what comes before it.
#[device(library)]
pub fn after<T: Element>(before: Option<T>, value: T, op: &impl Fn(T, T) -> T) -> T {
    before.map_or(value, |before| op(before, value))
}

/// What comes before an item, with an earlier part put in front.
#[device(library)]
pub fn prepend<T: Element>(earlier: T, before: Option<T>, op: &impl Fn(T, T) -> T) -> Option<T> {
    Some(before.map_or(earlier, |before| op(earlier, before)))
}

/// The combination of the whole group, and if `scans` that of the items before this one.
#[device(library)]
pub fn combine_group<T: Element, const N: usize>(
    item: Item<N>,
    value: T,
    op: &impl Fn(T, T) -> T,
    scans: bool,
) -> (T, Option<T>) {
    let (place, size) = (item.local_position() as u32, item.group_size() as u32);
    let (mut leaf_value, mut before, mut leads, mut width) = (value, None, true, 1);
    if native_size() > 0 {
        let subgroup = item.native_subgroup();
        (leaf_value, before) = subgroup.combine(value, op, scans);
        (leads, width) = (subgroup.is_first(), native_size());
    }
    let (leaf, leaves) = (place / width, size.div_ceil(width));
    let (levels, room) = (32 - (leaves - 1).leading_zeros(), 2 * leaves.next_power_of_two());
    let start = |level: u32| room - (room >> level);
    let (nodes, filled) = (scratch::<T>(room), if everyone_remains() { None } else { Some(flags(room)) });
    let mut tree = Tree { nodes, filled, leaves };

    if leads {
        tree.set(leaf, leaf_value);
    }
    meet();
    for level in 0..levels {
        // A node is the work of the first item under it that remains; or, if all do, of the item with its number.
        let node = if everyone_remains() { place } else { leaf >> (level + 1) };
        let [left, right] = [2 * node, 2 * node + 1];
        let [has_left, has_right] = [0, 1].map(|side| tree.has_child(start(level), level, node, side));
        leads = if everyone_remains() { has_left } else { leads && (leaf >> level == left || !has_left) };
        if leads {
            let mut total = tree.nodes[start(level) + if has_left { left } else { right }];
            if has_left && has_right {
                total = op(total, tree.nodes[start(level) + right]);
            }
            tree.set(start(level + 1) + node, total);
        }
        meet();
    }
    if scans {
        for level in 0..levels {
            let node = leaf >> level;
            if node % 2 == 1 && tree.has_child(start(level), level, node / 2, 0) {
                before = prepend(tree.nodes[start(level) + node - 1], before, op);
            }
        }
    }
    let total = tree.nodes[start(levels)];
    meet();
    (total, before)
}

/// The nodes of every level, one level after another.
#[derive(crate::DeviceType)]
struct Tree<T: Element> {
    nodes: &'static mut crate::View<T>,
    /// Which nodes have a value, unless every item remains.
    filled: Option<&'static mut crate::View<u32>>,
    leaves: u32,
}

#[device(library)]
impl<T: Element> Tree<T> {
    fn set(&mut self, place: u32, value: T) {
        self.nodes[place] = value;
        if let Some(filled) = &mut self.filled {
            filled[place] = 1;
        }
    }

    /// Whether a node's child on one side, in the level that begins at `start`, has a value.
    fn has_child(&self, start: u32, level: u32, parent: u32, side: u32) -> bool {
        // A plain bound on the parent lets a backend skip the items past it.
        let children = ((self.leaves - 1) >> level) + 1;
        parent < (children + 1 - side) / 2
            && self.filled.as_ref().is_none_or(|filled| filled[start + 2 * parent + side] != 0)
    }
}
