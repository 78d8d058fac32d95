//! Reductions by any operator that is associative and commutes.

use super::audit::Audit;
use super::support::{NamedQueue, evaluate, function, indexed, itself, named, read_one, require_one_element, shifted};
use super::tiles::{reduce_array, reduce_region};
use crate::prelude::*;
use crate::{Queue, Result, func};

/// Combines the values that a function gives for the indices of a space, into a view of one element.
pub(crate) fn reduce_space<T: Element, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    space: impl IndexSpace<N>,
    value: function!(([isize; N]) -> T),
    (identity, audit): (T, Audit),
    op: function!((T, T) -> T),
) -> Result<()> {
    require_one_element(out)?;
    if let Some(region) = space.as_region().filter(|_| N > 0) {
        reduce_region(queue, out, region, identity, value, op)?;
        return audit.whole(queue, out, region, identity, value, op);
    }
    let mut values = queue.uninit([space.item_count()?])?;
    if space.may_skip_items() {
        queue.fill(&mut values, identity)?;
    }
    queue.launch(space, evaluate(&mut values, value))?;
    reduce_array(queue, out, &values, identity, op)?;
    audit.whole(queue, out, values.region(), identity, func!(|at: [isize; 1]| values[at]), op)
}

/// As [`reduce_space`], for a function of each element of a view.
pub(super) fn reduce_elements<T: Element, U: Element, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<U, M>,
    values: &View<T, N>,
    function: function!((T) -> U),
    start: (U, Audit),
    op: function!((U, U) -> U),
) -> Result<()> {
    if N != 1 && values.is_contiguous() {
        return reduce_elements(queue, out, &*values.flat()?, function, start, op);
    }
    let value = func!(|place: [isize; N]| (function)(values[shifted(values, place)]));
    reduce_space(queue, out, values.shape(), value, start, op)
}

/// Combines the values that a function gives for the indices of a space. An empty space gives `identity`.
///
/// `op` must be associative and commute, and `identity` must change nothing that it is combined with. The order of
/// combining depends only on the space, so floats give the same result in every run.
pub fn map_reduce<T: Element, const N: usize>(
    queue: &Queue,
    space: impl IndexSpace<N>,
    identity: T,
    value: function!(([isize; N]) -> T),
    op: function!((T, T) -> T),
) -> Result<T> {
    let queue = &named(queue, "map_reduce");
    read_one(queue, |out| reduce_space(queue, out, space, indexed(value), (identity, Audit::of_total::<T>()), op))
}

/// As [`map_reduce`], into a view of one element and any rank.
pub fn map_reduce_into<T: Element, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    space: impl IndexSpace<N>,
    identity: T,
    value: function!(([isize; N]) -> T),
    op: function!((T, T) -> T),
) -> Result<()> {
    reduce_space(&named(queue, "map_reduce_into"), out, space, indexed(value), (identity, Audit::of_total::<T>()), op)
}

/// Combines the elements of a view, as [`map_reduce`] does.
pub fn reduce<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<T> {
    read_one(queue, |out| {
        reduce_elements(&named(queue, "reduce"), out, values, itself(), (identity, Audit::of_total::<T>()), op)
    })
}

/// As [`reduce`], into a view of one element.
pub fn reduce_into<T: Element, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    values: &View<T, N>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    reduce_elements(&named(queue, "reduce_into"), out, values, itself(), (identity, Audit::of_total::<T>()), op)
}

fn count_passing<T: Element, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<usize, M>,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<()> {
    let (passes, add) = (func!(|value: T| (test)(value) as usize), func!(|a: usize, b: usize| a + b));
    reduce_elements(queue, out, values, passes, (0, Audit::Nothing), add)
}

/// How many elements pass a test.
pub fn count<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<usize> {
    read_one(queue, |out| count_passing(&named(queue, "count"), out, values, test))
}

/// As [`count`], into a view of one element.
pub fn count_into<T: Element, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<usize, M>,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<()> {
    count_passing(&named(queue, "count_into"), out, values, test)
}

fn any_passes<T: Element, const N: usize>(
    queue: &NamedQueue,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<bool> {
    let (passes, either) = (func!(|value: T| (test)(value) as u32), func!(|a: u32, b: u32| a | b));
    Ok(read_one(queue, |out| reduce_elements(queue, out, values, passes, (0, Audit::Nothing), either))? != 0)
}

/// Whether any element passes a test. All are tested.
pub fn any<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<bool> {
    any_passes(&named(queue, "any"), values, test)
}

/// Whether every element passes a test. All are tested.
pub fn all<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<bool> {
    Ok(!any_passes(&named(queue, "all"), values, func!(|value: T| !(test)(value)))?)
}
