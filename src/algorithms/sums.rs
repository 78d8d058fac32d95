//! Sums and dot products. Half floats are added in `f32`, and the result is rounded once.

use std::any::Any;
use std::ops::{Add, Mul};

use super::audit::Audit;
use super::map::set_one;
use super::reduce::{reduce_elements, reduce_space};
use super::support::{
    NamedQueue, function, indexed, itself, named, new_over, read_one, require_one_element, require_same_shape, shifted,
};
use crate::__private::algorithms::{narrow, widen};
use crate::prelude::*;
use crate::{Queue, Result, func};

/// An element that kernels can add, and whose `Default` is zero: a number, or a type with a `#[device] impl Add`.
#[device]
pub trait Additive: Element + Default + Add<Output = Self> {}

#[device]
impl<T: Element + Default + Add<Output = T>> Additive for T {}

/// An element that kernels can multiply too.
#[device]
pub trait Multiplicative: Additive + Mul<Output = Self> {}

#[device]
impl<T: Additive + Mul<Output = T>> Multiplicative for T {}

/// One function for all that add, so that they share their kernels.
pub(super) fn addition<T: Additive>() -> function!((T, T) -> T) {
    func!(|a: T, b: T| a + b)
}

/// Negative zero, if `T` is `f32` or `f64`.
pub(super) fn negative_zero<T: Element>() -> Option<T> {
    [&-0.0_f32 as &dyn Any, &-0.0_f64].into_iter().find_map(|zero| zero.downcast_ref().copied())
}

/// The sum of nothing. For floats that is -0.0, since adding 0.0 would change the sign of a zero.
pub(super) fn zero<T: Additive>() -> T {
    negative_zero().unwrap_or_default()
}

/// What a sum starts from, and how it is checked.
pub(super) fn start<T: Additive>() -> (T, Audit) {
    (zero(), Audit::of_total::<T>().unless_float::<T>())
}

pub(crate) fn widening<H: Element>() -> function!((H) -> f32) {
    func!(|half: H| widen(half))
}

pub(super) fn narrowing<H: Element>() -> function!((f32) -> H) {
    func!(|wide: f32| narrow::<H>(wide))
}

/// Gives the one half float of `out` the `f32` that `write` gives.
fn round_to_half<H: Element, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<H, M>,
    write: impl FnOnce(&mut View<f32>) -> Result<()>,
) -> Result<()> {
    require_one_element(out)?;
    let wide = new_over(queue, Region::new([1]), write)?;
    set_one(queue, out, func!(|| narrow::<H>(wide[0])))
}

fn add_elements<T: Additive, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    values: &View<T, N>,
) -> Result<()> {
    if T::IS_HALF {
        round_to_half(queue, out, |wide| reduce_elements(queue, wide, values, widening(), start(), addition()))
    } else {
        reduce_elements(queue, out, values, itself(), start(), addition())
    }
}

fn add_values<T: Additive, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    space: impl IndexSpace<N>,
    value: function!(([isize; N]) -> T),
) -> Result<()> {
    if T::IS_HALF {
        let value = func!(|at: [isize; N]| widen((value)(at)));
        round_to_half(queue, out, |wide| reduce_space(queue, wide, space, value, start(), addition()))
    } else {
        reduce_space(queue, out, space, value, start(), addition())
    }
}

fn add_products<T: Multiplicative, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    a: &View<T, N>,
    b: &View<T, N>,
) -> Result<()> {
    require_same_shape("dot", a, b)?;
    if N != 1 && a.is_contiguous() && b.is_contiguous() {
        return add_products(queue, out, &*a.flat()?, &*b.flat()?);
    }
    if T::IS_HALF {
        let product = func!(|place: [isize; N]| widen(a[shifted(a, place)]) * widen(b[shifted(b, place)]));
        round_to_half(queue, out, |wide| add_values(queue, wide, a.shape(), product))
    } else {
        add_values(queue, out, a.shape(), func!(|place: [isize; N]| a[shifted(a, place)] * b[shifted(b, place)]))
    }
}

/// The sum of one part of a distributed array, in the type that `convert` gives.
///
/// No part's sum is a result, so integers wrap on the `check` device too.
#[cfg(feature = "mpi")]
pub(crate) fn sum_of_part<T: Element, A: Additive, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    convert: function!((T) -> A),
) -> Result<A> {
    read_one(queue, |out| {
        reduce_elements(&named(queue, "sum"), out, values, convert, (zero(), Audit::Nothing), addition())
    })
}

/// The sum of a view's elements. Integers wrap, and floats are as accurate as in a pairwise sum.
pub fn sum<T: Additive, const N: usize>(queue: &Queue, values: &View<T, N>) -> Result<T> {
    read_one(queue, |out| add_elements(&named(queue, "sum"), out, values))
}

/// As [`sum`], into a view of one element.
pub fn sum_into<T: Additive, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    values: &View<T, N>,
) -> Result<()> {
    add_elements(&named(queue, "sum_into"), out, values)
}

/// The sum of the values that a function gives for the indices of a space.
pub fn sum_over<T: Additive, const N: usize>(
    queue: &Queue,
    space: impl IndexSpace<N>,
    value: function!(([isize; N]) -> T),
) -> Result<T> {
    read_one(queue, |out| add_values(&named(queue, "sum_over"), out, space, indexed(value)))
}

/// As [`sum_over`], into a view of one element.
pub fn sum_over_into<T: Additive, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    space: impl IndexSpace<N>,
    value: function!(([isize; N]) -> T),
) -> Result<()> {
    add_values(&named(queue, "sum_over_into"), out, space, indexed(value))
}

/// The sum of the products of two views' elements, which have one shape. Neither is conjugated.
pub fn dot<T: Multiplicative, const N: usize>(queue: &Queue, a: &View<T, N>, b: &View<T, N>) -> Result<T> {
    read_one(queue, |out| add_products(&named(queue, "dot"), out, a, b))
}

/// As [`dot`], into a view of one element.
pub fn dot_into<T: Multiplicative, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T, M>,
    a: &View<T, N>,
    b: &View<T, N>,
) -> Result<()> {
    add_products(&named(queue, "dot_into"), out, a, b)
}
