//! Reductions along some axes of a view.

use super::audit::Audit;
use super::map::{assign, map_elements};
use super::sums::{Additive, addition, narrowing, start, widening};
use super::support::{NamedQueue, function, itself, named, new_over, shifted};
use super::tiles::{STEPS, is_before};
use crate::__private::algorithms::wrapping;
use crate::prelude::*;
use crate::{Queue, Result, bail, func};

/// Gives each element of `out` the fold of those that lie a multiple of its size further along an axis.
///
/// Neighbouring items so read neighbouring elements, whichever the axis is.
fn fold_axis<S: Element, T: Element, const N: usize>(
    queue: &NamedQueue,
    out: &mut View<T, N>,
    values: &View<S, N>,
    load: function!((S) -> T),
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    let (from, to) = (values.shape(), out.shape());
    let jump: [isize; N] = std::array::from_fn(|axis| if from[axis] == to[axis] { 0 } else { to[axis] as isize });
    let steps = (0..N).find(|axis| jump[*axis] > 0).map_or(1, |axis| from[axis].div_ceil(to[axis])) as isize;
    let end = from.map(|extent| extent as isize);
    let folded = func!(|first: [isize; N]| {
        let mut total = identity;
        for step in 0..steps {
            let place = std::array::from_fn(|axis| first[axis] + step * jump[axis]);
            if is_before(place, end) {
                let value = (load)(values[shifted(values, place)]);
                total = wrapping(|| (op)(total, value));
            }
        }
        total
    });
    queue.launch(to, assign(out, folded))
}

/// Folds the first axis that is longer than in `out`, and goes on until none is.
fn fold_axes<S: Element, T: Element, const N: usize>(
    queue: &NamedQueue,
    out: &mut View<T, N>,
    values: &View<S, N>,
    load: function!((S) -> T),
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    let mut shape = values.shape();
    if let Some(axis) = (0..N).find(|axis| shape[*axis] != out.shape()[*axis]) {
        shape[axis] = shape[axis].div_ceil(STEPS as usize).max(1);
    }
    if shape == out.shape() {
        return fold_axis(queue, out, values, load, identity, op);
    }
    let folded = new_over(queue, Region::new(shape), |folded| fold_axis(queue, folded, values, load, identity, op))?;
    fold_axes(queue, out, &folded, itself(), identity, op)
}

fn reduce_axes<S: Element, T: Element, const N: usize>(
    queue: &NamedQueue,
    out: &mut View<T, N>,
    values: &View<S, N>,
    load: function!((S) -> T),
    (identity, audit): (T, Audit),
    op: function!((T, T) -> T),
) -> Result<()> {
    let (from, to) = (values.shape(), out.shape());
    if (0..N).any(|axis| to[axis] != 1 && to[axis] != from[axis]) {
        bail!(InvalidArgument, "{values} cannot be reduced to {out}: each axis must keep its size or become 1");
    }
    fold_axes(queue, out, values, load, identity, op)?;
    let run = std::array::from_fn(|axis| if to[axis] == 1 { from[axis] } else { 1 });
    let value = func!(|place: [isize; N]| (load)(values[shifted(values, place)]));
    audit.each(queue, out, (Region::new(to), run), identity, value, op)
}

/// The indices of a view, with the one index 0 on an axis.
fn collapsed<T, const N: usize>(values: &View<T, N>, axis: usize) -> Result<Region<N>> {
    if axis >= N {
        bail!(InvalidArgument, "{values} has no axis {axis}");
    }
    let (mut shape, mut origin) = (values.shape(), values.origin());
    (shape[axis], origin[axis]) = (1, 0);
    Ok(Region::new(shape).offset(origin))
}

/// Reduces a view along one axis, as [`reduce`](super::reduce) does. On that axis the result has the one index 0.
pub fn reduce_along<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    axis: usize,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<Array<T, N>> {
    let queue = &named(queue, "reduce_along");
    new_over(queue, collapsed(values, axis)?, |out| {
        reduce_axes(queue, out, values, itself(), (identity, Audit::of_total::<T>()), op)
    })
}

/// Reduces a view along every axis on which `out` has one element. On the others they have one size.
pub fn reduce_along_into<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    reduce_axes(&named(queue, "reduce_along_into"), out, values, itself(), (identity, Audit::of_total::<T>()), op)
}

/// The sums along one axis, as [`reduce_along`] gives them.
pub fn sum_along<T: Additive, const N: usize>(queue: &Queue, values: &View<T, N>, axis: usize) -> Result<Array<T, N>> {
    let (queue, region) = (&named(queue, "sum_along"), collapsed(values, axis)?);
    if T::IS_HALF {
        let wide = new_over(queue, region, |wide| reduce_axes(queue, wide, values, widening(), start(), addition()))?;
        new_over(queue, region, |out| map_elements(queue, out, &wide, narrowing()))
    } else {
        new_over(queue, region, |out| reduce_axes(queue, out, values, itself(), start(), addition()))
    }
}
