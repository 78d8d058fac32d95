//! The least and the greatest element. In `min` and `max` a NaN loses to any number, and in `minimum` and `maximum` it wins.

use super::audit::Audit;
use super::order::{is_float, precedes};
use super::reduce::{reduce_elements, reduce_space};
use super::support::{NamedQueue, itself, named, read_one};
use crate::prelude::*;
use crate::{Queue, Result, func};

/// Whether `a` is nearer than `b` to one end of the numbers.
#[device]
#[expect(clippy::eq_op)]
fn beats<T: Number, const GREATEST: bool>(a: T, b: T) -> bool {
    (if GREATEST { a > b } else { a < b }) | (b != b) & (a == a)
}

/// What beats nothing.
fn loser<T: Number, const GREATEST: bool>() -> T {
    if is_float::<T>() { T::of(f64::NAN) } else { far_end::<T, GREATEST>() }
}

/// The number that every other beats: an infinity, or an end of an integer type.
fn far_end<T: Number, const GREATEST: bool>() -> T {
    T::of(if GREATEST { f64::NEG_INFINITY } else { f64::INFINITY })
}

/// Whether `a` replaces `b` where a NaN is passed on. Of two zeros the negative one is the less.
#[device]
#[expect(clippy::eq_op)]
fn prevails<T: Number, const GREATEST: bool>(a: T, b: T) -> bool {
    if GREATEST { precedes(b, a) } else { (a != a) | (b == b) & precedes(a, b) }
}

fn extreme_or_nan_into<T: Number, const GREATEST: bool, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    values: &View<T, N>,
) -> Result<()> {
    let winner = func!(|a: T, b: T| if prevails::<T, GREATEST>(b, a) { b } else { a });
    reduce_elements(queue, out, values, itself(), (far_end::<T, GREATEST>(), Audit::Nothing), winner)
}

/// Waits for the element that `write` picks, unless the view has none.
fn picked<T: Number, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    write: impl FnOnce(&mut View<T>) -> Result<()>,
) -> Result<Option<T>> {
    read_one(queue, write).map(|element| (!values.is_empty()).then_some(element))
}

fn extreme_into<T: Number, const GREATEST: bool, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    values: &View<T, N>,
) -> Result<()> {
    let winner = func!(|a: T, b: T| if beats::<T, GREATEST>(b, a) { b } else { a });
    reduce_elements(queue, out, values, itself(), (loser::<T, GREATEST>(), Audit::Nothing), winner)
}

fn locate<T: Number, const GREATEST: bool, const N: usize>(
    queue: &NamedQueue,
    values: &View<T, N>,
) -> Result<Option<([isize; N], T)>> {
    let winner = func!(|a: (isize, T), b: (isize, T)| {
        if beats::<T, GREATEST>(b.1, a.1) | !beats::<T, GREATEST>(a.1, b.1) & (b.0 < a.0) { b } else { a }
    });
    let entry = func!(|at: [isize; N]| (values.linear(at), values[at]));
    let start = ((isize::MAX, loser::<T, GREATEST>()), Audit::Nothing);
    let (mut place, value) = read_one(queue, |out| reduce_space(queue, out, values.region(), entry, start, winner))?;
    if values.is_empty() {
        return Ok(None);
    }
    let mut index = values.origin();
    for (at, extent) in index.iter_mut().zip(values.shape()).rev() {
        (*at, place) = (*at + place % extent as isize, place / extent as isize);
    }
    Ok(Some((index, value)))
}

/// The least element, unless there are none. It is NaN only if all are.
pub fn min<T: Number, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Option<T>> {
    picked(queue, values, |out| min_into(queue, out, values))
}

/// As [`min`], into a view of one element. An empty view gives NaN, or the greatest integer.
pub fn min_into<T: Number, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    values: &View<T, N>,
) -> Result<()> {
    extreme_into::<T, false, N, M>(&named(queue, "min"), out, values)
}

/// The greatest element, unless there are none. It is NaN only if all are.
pub fn max<T: Number, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Option<T>> {
    picked(queue, values, |out| max_into(queue, out, values))
}

/// As [`max`], into a view of one element. An empty view gives NaN, or the least integer.
pub fn max_into<T: Number, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    values: &View<T, N>,
) -> Result<()> {
    extreme_into::<T, true, N, M>(&named(queue, "max"), out, values)
}

/// The least element, unless there are none. It is NaN if any is, and -0.0 is less than 0.0.
pub fn minimum<T: Number, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Option<T>> {
    picked(queue, values, |out| minimum_into(queue, out, values))
}

/// As [`minimum`], into a view of one element. An empty view gives infinity, or the greatest integer.
pub fn minimum_into<T: Number, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    values: &View<T, N>,
) -> Result<()> {
    extreme_or_nan_into::<T, false, N, M>(&named(queue, "minimum"), out, values)
}

/// The greatest element, unless there are none. It is NaN if any is, and -0.0 is less than 0.0.
pub fn maximum<T: Number, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Option<T>> {
    picked(queue, values, |out| maximum_into(queue, out, values))
}

/// As [`maximum`], into a view of one element. An empty view gives negative infinity, or the least integer.
pub fn maximum_into<T: Number, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    values: &View<T, N>,
) -> Result<()> {
    extreme_or_nan_into::<T, true, N, M>(&named(queue, "maximum"), out, values)
}

/// The index of the first element in row-major order that is the [`min`], and that element.
pub fn argmin<T: Number, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Option<([isize; N], T)>> {
    locate::<T, false, N>(&named(queue, "argmin"), values)
}

/// The index of the first element in row-major order that is the [`max`], and that element.
pub fn argmax<T: Number, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<Option<([isize; N], T)>> {
    locate::<T, true, N>(&named(queue, "argmax"), values)
}
