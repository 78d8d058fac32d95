//! Scans, and the reduction that keeps its order as they do.
//!
//! One pass finds the total of each segment, those are scanned, and a second pass scans each segment from its offset.

use super::audit::Audit;
use super::map::set_one;
use super::segments::{MOST_LANES, Segments, Teams};
use super::sums::{Additive, addition, narrowing, widening, zero};
use super::support::{
    NamedQueue, as_line, function, itself, named, new_over, read_one, require_one_element, require_same_shape,
    write_line,
};
use super::tiles::reduce_runs;
use crate::__private::algorithms::wrapping;
use crate::prelude::*;
use crate::{Queue, Result, func};

#[derive(Clone, Copy, DeviceType)]
pub(super) enum Prefix {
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
    value: impl Fn(isize) -> T,
    segments: Segments,
    identity: T,
    op: impl Fn(T, T) -> T,
) {
    let (team, mut total) = (segments.team(item), identity);
    let op = |a: T, b: T| wrapping(|| op(a, b));
    team.sweep(value, |row, value| {
        total = op(total, item.native_subgroup().reduce(if row.is_inside { value } else { identity }, op));
    });
    if team.lane == 0 && totals.contains(team.number) {
        totals[team.number] = total;
    }
}

#[kernel]
fn scan_segments<S: Element, T: Element>(
    item: Item,
    out: &mut View<S>,
    values: &View<S>,
    ends: Option<&View<T>>,
    segments: Segments,
    prefix: Prefix,
    identity: T,
    load: impl Fn(S) -> T,
    store: impl Fn(T) -> S,
    op: impl Fn(T, T) -> T,
) {
    let (team, subgroup) = (segments.team(item), item.native_subgroup());
    let (op, mut carry) = (|a: T, b: T| wrapping(|| op(a, b)), team.offset(ends, identity));
    team.sweep(
        |place| load(values[place]),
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
                out[row.place] = store(op(carry, own));
            }
            carry = op(carry, subgroup.shuffle(through, team.lanes - 1));
        },
    );
}

fn totals<S: Element, T: Element>(
    queue: &NamedQueue,
    values: &View<S>,
    load: function!((S) -> T),
    order: Order,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<Array<T>> {
    let (teams, len) = (Teams::in_lanes(queue), values.len());
    if order == Order::Free {
        return reduce_runs(queue, [len, teams.segment], identity, func!(|at: [isize; 1]| (load)(values[at])), op);
    }
    let ((space, segments), mut totals) = (teams.share(len), queue.uninit([len.div_ceil(teams.segment)])?);
    let value = func!(|place: isize| (load)(values[place]));
    queue.launch(space, total_segments(&mut totals, value, segments, identity, op))?;
    Ok(totals)
}

/// Scans elements of the type `S`, which `load` and `store` convert to and from the operator's type.
fn scan_line<S: Element, T: Element>(
    queue: &NamedQueue,
    out: &mut View<S>,
    values: &View<S>,
    load: function!((S) -> T),
    store: function!((T) -> S),
    (prefix, order, identity): (Prefix, Order, T),
    op: function!((T, T) -> T),
) -> Result<()> {
    let (teams, mut ends) = (Teams::in_lanes(queue), None);
    if values.len() > teams.segment {
        let totals = totals(queue, values, load, order, identity, op)?;
        let ends = ends.insert(queue.uninit(totals.shape())?);
        scan_line(queue, ends, &totals, itself(), itself(), (Prefix::Inclusive, order, identity), op)?;
    }
    let (space, segments) = teams.share(values.len());
    queue.launch(space, scan_segments(out, values, ends.as_deref(), segments, prefix, identity, load, store, op))
}

/// The running sums of the library's own counts.
pub(super) fn running_counts(queue: &NamedQueue, counts: &View<u32>, prefix: Prefix) -> Result<Array<u32>> {
    // No closure of the user's runs here, so all algorithms can share these kernels.
    let (queue, kind) = (&named(queue, "running counts"), (prefix, Order::Free, 0));
    new_over(queue, counts.region(), |out| scan_line(queue, out, counts, itself(), itself(), kind, addition()))
}

/// Gives `scan` both views as lines in row-major order.
fn on_lines<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    scan: impl FnOnce(&mut View<T>, &View<T>) -> Result<()>,
) -> Result<()> {
    require_same_shape("scan", out, values)?;
    as_line(queue, values, |values| write_line(queue, out, |out| scan(out, values)))
}

fn scan_into<T: Element, const N: usize>(
    queue: &NamedQueue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    (prefix, order): (Prefix, Order),
    (identity, audit): (T, Audit),
    op: function!((T, T) -> T),
) -> Result<()> {
    on_lines(queue, out, values, |out, values| {
        scan_line(queue, out, values, itself(), itself(), (prefix, order, identity), op)?;
        let used = values.len().saturating_sub(matches!(prefix, Prefix::Exclusive).into());
        audit.whole(queue, out, Region::new([used]), identity, func!(|at: [isize; 1]| values[at]), op)
    })
}

fn scan_in_order<T: Element, const N: usize>(
    queue: &NamedQueue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    prefix: Prefix,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    scan_into(queue, out, values, (prefix, Order::Kept), (identity, Audit::Fold), op)
}

fn running_sums<T: Additive, const N: usize>(
    queue: &NamedQueue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    prefix: Prefix,
) -> Result<()> {
    if T::IS_HALF {
        let kind = (prefix, Order::Free, zero());
        on_lines(queue, out, values, |out, values| {
            scan_line(queue, out, values, widening(), narrowing(), kind, addition())
        })
    } else {
        scan_into(queue, out, values, (prefix, Order::Free), (zero(), Audit::Fold.unless_float::<T>()), addition())
    }
}

fn combine_in_order<T: Element, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    require_one_element(out)?;
    as_line(queue, values, |values| {
        let mut left = totals(queue, values, itself(), Order::Kept, identity, op)?;
        while left.len() > 1 {
            left = totals(queue, &left, itself(), Order::Kept, identity, op)?;
        }
        set_one(queue, out, func!(|| if left.is_empty() { identity } else { left[0] }))?;
        Audit::of_total::<T>().whole(queue, out, values.region(), identity, func!(|at: [isize; 1]| values[at]), op)
    })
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
    new_over(queue, values.region(), |out| {
        scan_in_order(&named(queue, "inclusive_scan"), out, values, Prefix::Inclusive, identity, op)
    })
}

/// As [`inclusive_scan`], into a view of the same shape.
pub fn inclusive_scan_into<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    scan_in_order(&named(queue, "inclusive_scan_into"), out, values, Prefix::Inclusive, identity, op)
}

/// As [`inclusive_scan`], without the element itself. The first gets `identity`.
pub fn exclusive_scan<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<Array<T, N>> {
    new_over(queue, values.region(), |out| {
        scan_in_order(&named(queue, "exclusive_scan"), out, values, Prefix::Exclusive, identity, op)
    })
}

/// As [`exclusive_scan`], into a view of the same shape.
pub fn exclusive_scan_into<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    scan_in_order(&named(queue, "exclusive_scan_into"), out, values, Prefix::Exclusive, identity, op)
}

/// The [`inclusive_scan`] by addition.
pub fn inclusive_sum<T: Additive, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Array<T, N>> {
    new_over(queue, values.region(), |out| running_sums(&named(queue, "inclusive_sum"), out, values, Prefix::Inclusive))
}

/// As [`inclusive_sum`], into a view of the same shape.
pub fn inclusive_sum_into<T: Additive, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
) -> Result<()> {
    running_sums(&named(queue, "inclusive_sum_into"), out, values, Prefix::Inclusive)
}

/// The [`exclusive_scan`] by addition.
pub fn exclusive_sum<T: Additive, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Array<T, N>> {
    new_over(queue, values.region(), |out| running_sums(&named(queue, "exclusive_sum"), out, values, Prefix::Exclusive))
}

/// As [`exclusive_sum`], into a view of the same shape.
pub fn exclusive_sum_into<T: Additive, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
) -> Result<()> {
    running_sums(&named(queue, "exclusive_sum_into"), out, values, Prefix::Exclusive)
}

/// Combines the elements in row-major order. Unlike in [`reduce`](super::reduce), `op` need not commute.
pub fn reduce_in_order<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<T> {
    read_one(queue, |out| combine_in_order(&named(queue, "reduce_in_order"), out, values, identity, op))
}

/// As [`reduce_in_order`], into a view of one element.
pub fn reduce_in_order_into<T: Element, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    combine_in_order(&named(queue, "reduce_in_order_into"), out, values, identity, op)
}
