//! A closure for each element or index.

use super::support::{NamedQueue, function, indexed, named, new_over, require_same_shape, shifted};
use crate::__private::algorithms::call_at;
use crate::prelude::*;
use crate::{Func, Queue, Result, func};

#[kernel]
fn visit<S, const N: usize>(item: Item<N>, state: S, body: impl Fn([isize; N], S)) {
    call_at(item.global(), state, body);
}

/// It runs over the shape of `out`.
#[kernel]
pub(super) fn assign<T: Element, const N: usize>(item: Item<N>, out: &mut View<T, N>, value: impl Fn([isize; N]) -> T) {
    let at = shifted(out, item.global());
    out[at] = value(item.global());
}

/// Calls `body` on each index of a space, with what it may write: `&mut` of an array, or a tuple of those.
///
/// What it only reads, it can capture.
pub fn for_each<S: DeviceType, const N: usize>(
    queue: &Queue,
    space: impl IndexSpace<N>,
    state: S,
    body: Func<([isize; N], S), impl Fn([isize; N], S), impl DeviceType>,
) -> Result<()> {
    named(queue, "for_each").launch(space, visit(state, body))
}

/// A new array with the indices of a region, and the values that a function gives for them.
pub fn tabulate<T: Element, const N: usize>(
    queue: &Queue,
    region: impl IndexSpace<N>,
    value: function!(([isize; N]) -> T),
) -> Result<Array<T, N>> {
    new_over(queue, region.to_region()?, |out| set_each(&named(queue, "tabulate"), out, value))
}

/// As [`tabulate`], for each index of `out`.
pub fn tabulate_into<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    value: function!(([isize; N]) -> T),
) -> Result<()> {
    set_each(&named(queue, "tabulate_into"), out, value)
}

fn set_each<T: Element, const N: usize>(
    queue: &NamedQueue,
    out: &mut View<T, N>,
    value: function!(([isize; N]) -> T),
) -> Result<()> {
    let (origin, value) = (out.origin(), indexed(value));
    let value = func!(|place: [isize; N]| (value)(std::array::from_fn(|axis| origin[axis] + place[axis])));
    queue.launch(out.shape(), assign(out, value))
}

/// A new array with the indices of `values`, and a function of each.
pub fn map<T: Element, U: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    function: function!((T) -> U),
) -> Result<Array<U, N>> {
    new_over(queue, values.region(), |out| map_elements(&named(queue, "map"), out, values, function))
}

/// As [`map`], into a view of the same shape.
pub fn map_into<T: Element, U: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<U, N>,
    values: &View<T, N>,
    function: function!((T) -> U),
) -> Result<()> {
    require_same_shape("map_into", out, values)?;
    map_elements(&named(queue, "map_into"), out, values, function)
}

/// The views have one shape.
pub(super) fn map_elements<T: Element, U: Element, const N: usize>(
    queue: &NamedQueue,
    out: &mut View<U, N>,
    values: &View<T, N>,
    function: function!((T) -> U),
) -> Result<()> {
    let value = func!(|place: [isize; N]| {
        let at = shifted(values, place);
        call_at(at, values[at], |_: [isize; N], value: T| (function)(value))
    });
    queue.launch(out.shape(), assign(out, value))
}

/// Sets the one element of a view.
pub(super) fn set_one<T: Element, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    value: function!(() -> T),
) -> Result<()> {
    queue.launch(out.shape(), assign(out, func!(|_: [isize; M]| (value)())))
}
