//! Says what a race was, and where.

use super::token::{ITEM_SHIFT, SITE_BITS};
use super::watch::Access;
use crate::ir::BufferId;
use crate::lower::Lowered;
use crate::space::{MAX_RANK, Shape, Space};

/// The space of a launch that has just ended, and its group shape if it was cooperative.
pub(crate) type Launched<'a> = (&'a Space<'a>, Option<Shape>);

impl Access {
    fn verb(self) -> &'static str {
        match self {
            Self::Write => "written",
            Self::Read => "read",
            Self::Atomic => "changed atomically",
        }
    }
}

/// The start of a fault's message, which goes on with the item that met the other's token.
pub(crate) fn describe_conflict(
    lowered: &Lowered,
    words: &[u64],
    launched: Option<Launched>,
    (buffer, access): (BufferId, Access),
    [element, token]: [i64; 2],
) -> String {
    let (other_access, at) = lowered.shadows.sites[(token as usize & ((1 << SITE_BITS) - 1)) - 1];
    let other =
        launched.map_or("another item".to_owned(), |launched| item(launched, (token as u64 >> ITEM_SHIFT) as i64));
    let place = describe_place(lowered, words, buffer, element);
    format!("a race on {place}: {} by {other} at {at}, and {} by", other_access.verb(), access.verb())
}

/// Names an element of a buffer by its number in memory.
pub(crate) fn describe_place(lowered: &Lowered, words: &[u64], buffer: BufferId, element: i64) -> String {
    let place = match lowered.views.get(buffer.index()) {
        Some(view) => {
            // From the lowest element, the longest strides are taken first.
            let mut axes: Vec<_> = view.axes(words).enumerate().filter(|(_, (extent, _))| *extent > 1).collect();
            axes.sort_by_key(|(_, (_, stride))| std::cmp::Reverse(stride.unsigned_abs()));
            let below =
                axes.iter().map(|(_, (extent, stride))| (*extent as isize - 1) * -stride.min(&0)).sum::<isize>();
            let mut rest = (element as isize).wrapping_sub(view.first(words) as isize).wrapping_add(below);
            let mut index: Vec<isize> = (0..view.rank).map(|axis| words[view.origin(axis) as usize] as isize).collect();
            for (axis, (extent, stride)) in axes {
                let steps = rest / stride.abs();
                rest %= stride.abs();
                index[axis] += if stride < 0 { extent as isize - 1 - steps } else { steps };
            }
            format!("index {index:?}")
        }
        None => format!("element {element}"),
    };
    format!("{place} of \"{}\"", lowered.kernel.buffers[buffer.index()].name)
}

/// Names the item with the number that tokens give it.
fn item((space, shape): Launched, number: i64) -> String {
    let shape = shape.unwrap_or([1; MAX_RANK]).map(|size| size as i64);
    let size: i64 = shape.iter().product();
    let (mut group, mut local, mut coordinate) = (number / size, number % size, [0; MAX_RANK]);
    for axis in (0..space.rank).rev() {
        let groups = (space.extent[axis] - 1) / shape[axis] + 1;
        coordinate[axis] = group % groups * shape[axis] + local % shape[axis];
        (group, local) = (group / groups, local / shape[axis]);
    }
    if space.is_listed() {
        let kind = if space.list.is_some() { "list" } else { "shell" };
        return format!("the item at position {} of the {kind}", coordinate[space.rank - 1]);
    }
    let index = |axis: usize| space.first[axis].wrapping_add(coordinate[axis].wrapping_mul(space.step(axis)));
    let index: Vec<_> = (0..space.rank).map(index).collect();
    if space.mapping.is_some() { format!("the item at {index:?} of the launch") } else { format!("item {index:?}") }
}
