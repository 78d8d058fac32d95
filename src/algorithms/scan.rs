//! Scans, and the reduction that keeps its order as they do.
//!
//! One pass finds the total of each segment, those are scanned, and a second pass scans each segment from its offset.

use super::map::set_one;
use super::segments::{MOST_LANES, Segments, Teams};
use super::sums::{Additive, addition};
use super::support::{as_line, as_line_mut, function, new_over, read_one, require_one_element, require_same_shape};
use super::tiles::reduce_runs;
use crate::prelude::*;
use crate::{Queue, Result, func};

#[derive(Clone, Copy, DeviceType)]
enum Prefix {
    Inclusive,
    Exclusive,
}

/// Whether an operator commutes, which lets totals be found in any order.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Free,
    Kept,
}

#[kernel]
fn total_segments<T: Element>(
    item: Item,
    totals: &mut View<T>,
    values: &View<T>,
    segments: Segments,
    identity: T,
    op: impl Fn(T, T) -> T,
) {
    let (team, mut total) = (segments.team(item), identity);
    team.sweep(
        |place| values[place],
        |row, value| {
            total = op(total, item.native_subgroup().reduce(if row.is_inside { value } else { identity }, &op));
        },
    );
    if team.lane == 0 && totals.contains(team.number) {
        totals[team.number] = total;
    }
}

#[kernel]
fn scan_segments<T: Element>(
    item: Item,
    out: &mut View<T>,
    values: &View<T>,
    ends: Option<&View<T>>,
    segments: Segments,
    prefix: Prefix,
    identity: T,
    op: impl Fn(T, T) -> T,
) {
    let (team, subgroup) = (segments.team(item), item.native_subgroup());
    let mut carry = team.offset(ends, identity);
    team.sweep(
        |place| values[place],
        |row, value| {
            // With an identity this takes half the operations of the subgroup's own scan.
            let below = |value: T, distance: isize| {
                let other = subgroup.shuffle_up(value, distance);
                if team.lane >= distance { other } else { identity }
            };
            let mut through = if row.is_inside { value } else { identity };
            #[unroll]
            for level in 0..MOST_LANES.ilog2() {
                if 1 << level < team.lanes {
                    through = op(below(through, 1 << level), through);
                }
            }
            let own = match prefix {
                Prefix::Inclusive => through,
                Prefix::Exclusive => below(through, 1),
            };
            if row.is_inside {
                out[row.place] = op(carry, own);
            }
            carry = op(carry, subgroup.shuffle(through, team.lanes - 1));
        },
    );
}

fn totals<T: Element>(
    queue: &Queue,
    values: &View<T>,
    order: Order,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<Array<T>> {
    let teams = Teams::in_lanes(queue);
    if order == Order::Free {
        return reduce_runs(queue, [values.len(), teams.segment], identity, func!(|at: [isize; 1]| values[at]), op);
    }
    let ((space, segments), mut totals) =
        (teams.share(values.len()), queue.uninit([values.len().div_ceil(teams.segment)])?);
    queue.launch(space, total_segments(&mut totals, values, segments, identity, op))?;
    Ok(totals)
}

fn scan_line<T: Element>(
    queue: &Queue,
    out: &mut View<T>,
    values: &View<T>,
    (prefix, order): (Prefix, Order),
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    let (teams, mut ends) = (Teams::in_lanes(queue), None);
    if values.len() > teams.segment {
        let totals = totals(queue, values, order, identity, op)?;
        let ends = ends.insert(queue.uninit(totals.shape())?);
        scan_line(queue, ends, &totals, (Prefix::Inclusive, order), identity, op)?;
    }
    let (space, segments) = teams.share(values.len());
    queue.launch(space, scan_segments(out, values, ends.as_deref(), segments, prefix, identity, op)).map(drop)
}

fn scan_into<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    kind: (Prefix, Order),
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    require_same_shape("scan", out, values)?;
    as_line(queue, values, |values| as_line_mut(queue, out, |out| scan_line(queue, out, values, kind, identity, op)))
}

/// For each element, the combination of those before it in row-major order and itself.
///
/// `op` must be associative, but need not commute. `identity` must change nothing that it is combined with.
pub fn inclusive_scan<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<Array<T, N>> {
    new_over(queue, values.region(), |out| inclusive_scan_into(queue, out, values, identity, op))
}

/// As [`inclusive_scan`], into a view of the same shape.
pub fn inclusive_scan_into<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    scan_into(queue, out, values, (Prefix::Inclusive, Order::Kept), identity, op)
}

/// As [`inclusive_scan`], without the element itself. The first gets `identity`.
pub fn exclusive_scan<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<Array<T, N>> {
    new_over(queue, values.region(), |out| exclusive_scan_into(queue, out, values, identity, op))
}

/// As [`exclusive_scan`], into a view of the same shape.
pub fn exclusive_scan_into<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    scan_into(queue, out, values, (Prefix::Exclusive, Order::Kept), identity, op)
}

/// The [`inclusive_scan`] by addition.
pub fn inclusive_sum<T: Additive, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Array<T, N>> {
    new_over(queue, values.region(), |out| inclusive_sum_into(queue, out, values))
}

/// As [`inclusive_sum`], into a view of the same shape.
pub fn inclusive_sum_into<T: Additive, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
) -> Result<()> {
    scan_into(queue, out, values, (Prefix::Inclusive, Order::Free), T::default(), addition())
}

/// The [`exclusive_scan`] by addition.
pub fn exclusive_sum<T: Additive, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Array<T, N>> {
    new_over(queue, values.region(), |out| exclusive_sum_into(queue, out, values))
}

/// As [`exclusive_sum`], into a view of the same shape.
pub fn exclusive_sum_into<T: Additive, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
) -> Result<()> {
    scan_into(queue, out, values, (Prefix::Exclusive, Order::Free), T::default(), addition())
}

/// Combines the elements in row-major order. Unlike in [`reduce`](super::reduce), `op` need not commute.
pub fn reduce_in_order<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<T> {
    read_one(queue, |out| reduce_in_order_into(queue, out, values, identity, op))
}

/// As [`reduce_in_order`], into a view of one element.
pub fn reduce_in_order_into<T: Element, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    require_one_element(out)?;
    let mut left = as_line(queue, values, |values| totals(queue, values, Order::Kept, identity, op))?;
    while left.len() > 1 {
        left = totals(queue, &left, Order::Kept, identity, op)?;
    }
    set_one(queue, out, func!(|| if left.is_empty() { identity } else { left[0] }))
}
