//! The merge sort. In each pass an item finds by bisection where its share of a merged run comes from, and merges that.
//!
//! With a comparison that is no order, the shares of two runs can overlap or leave gaps. Such runs are joined as they
//! are, so that no element is lost.

use std::cmp::Ordering;

use super::search::partition_point;
use super::support::{as_line_mut, copy, function, named};
use crate::prelude::*;
use crate::{Queue, Result};

/// An item's share on a GPU, where neighbouring items should write near one another.
const THREAD_SHARE: usize = 8;
/// An item's share where few threads run all items, so that bisection costs next to nothing.
const LANE_SHARE: usize = 256;

/// The width of the runs that are merged, an item's share of the result, and its length. The first two are powers of two.
#[derive(Clone, Copy, DeviceType)]
struct Pass {
    width: isize,
    share: isize,
    len: isize,
}

/// An item's places `first..last` of the result, and the runs `start..middle` and `middle..end` that they come from.
#[derive(Clone, Copy, DeviceType)]
struct Share {
    first: isize,
    last: isize,
    start: isize,
    middle: isize,
    end: isize,
    /// The item that has the first share of these runs.
    leader: isize,
}

#[device]
impl Pass {
    fn share_of(self, item: Item) -> Share {
        let first = item.position() * self.share;
        let start = first & -(2 * self.width);
        let (middle, end) = (self.len.min(start + self.width), self.len.min(start + 2 * self.width));
        let leader = start >> self.share.trailing_zeros();
        Share { first, last: end.min(first + self.share), start, middle, end, leader }
    }
}

/// For each item, where its part of the left run starts; and for each leader, whether its runs' parts fail to fit.
#[derive(DeviceType)]
struct Splits {
    lefts: Array<isize>,
    misfits: Array<u32>,
}

/// The part of the left run that an item merges.
#[device]
fn left_part(item: Item, share: Share, lefts: &View<isize>) -> (isize, isize) {
    let start = if share.first == share.start { share.start } else { lefts[item.position()] };
    (start, if share.last == share.end { share.middle } else { lefts[item.position() + 1] })
}

#[kernel]
fn split<T: Element>(item: Item, splits: &mut Splits, runs: &View<T>, pass: Pass, compare: impl Fn(T, T) -> Ordering) {
    let Share { first, start, middle, end, .. } = pass.share_of(item);
    splits.misfits[item.position()] = 0;
    splits.lefts[item.position()] = partition_point(start.max(first - (end - middle))..middle.min(first), |left| {
        compare(runs[left], runs[middle + first - left - 1]).is_le()
    });
}

#[kernel]
fn find_misfits(item: Item, misfits: &mut View<u32>, lefts: &View<isize>, pass: Pass) {
    let share = pass.share_of(item);
    let (start, end) = left_part(item, share, lefts);
    if end < start || end - start > share.last - share.first {
        atomic_or(&mut misfits[share.leader], 1);
    }
}

/// Merges pairs of sorted runs. Without splits, each item has a whole pair.
#[kernel]
fn merge<T: Element>(
    item: Item,
    out: &mut View<T>,
    runs: &View<T>,
    splits: Option<&Splits>,
    pass: Pass,
    compare: impl Fn(T, T) -> Ordering,
) {
    let share = pass.share_of(item);
    let Share { first, last, middle, end, .. } = share;
    let (mut left, left_end) = match splits {
        Some(splits) if splits.misfits[share.leader] == 0 => left_part(item, share, &splits.lefts),
        _ => (first.min(middle), last.min(middle)),
    };
    let (mut right, right_end) = (middle + first - left, middle + last - left_end);
    for place in first..last {
        let (a, b) = (runs[left.min(end - 1)], runs[right.min(end - 1)]);
        let takes_left = (right >= right_end) | (left < left_end) & compare(a, b).is_le();
        out[place] = if takes_left { a } else { b };
        (left, right) = (left + takes_left as isize, right + !takes_left as isize);
    }
}

/// Sorts the elements of a view by a comparison, into row-major order. Equal elements keep their order.
///
/// If the comparison is not a total order, the elements come in an unspecified order.
pub fn sort_by<T: Element, const N: usize>(
    queue: &Queue,
    values: &mut View<T, N>,
    compare: function!((T, T) -> Ordering),
) -> Result<()> {
    let most = if queue.description().limits.runs_rows { LANE_SHARE } else { THREAD_SHARE };
    let queue = &named(queue, "sort_by");
    as_line_mut(queue, values, |line| {
        let (len, mut spare) = (line.len(), queue.uninit(line.shape())?);
        let (mut from, mut to, passes) = (line, &mut *spare, len.next_power_of_two().ilog2());
        let shares = [len.div_ceil(most)];
        let mut splits = Splits { lefts: queue.uninit(shares)?, misfits: queue.uninit(shares)? };
        for width in (0..passes).map(|pass| 1 << pass) {
            let (share, is_split) = (most.min(2 * width), most < 2 * width);
            let pass = Pass { width: width as isize, share: share as isize, len: len as isize };
            if is_split {
                queue.launch(shares, split(&mut splits, from, pass, compare))?;
                queue.launch(shares, find_misfits(&mut splits.misfits, &splits.lefts, pass))?;
            }
            queue.launch(len.div_ceil(share), merge(to, from, is_split.then_some(&splits), pass, compare))?;
            (from, to) = (to, from);
        }
        if passes % 2 == 1 { copy(queue, to, from) } else { Ok(()) }
    })
}
