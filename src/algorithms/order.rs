//! The order of any type of number, by its bits. Unlike `<`, it holds where a device flushes subnormals to zero.

use super::keys::SortKey;
use crate::prelude::*;

#[device]
pub fn is_float<T: Number>() -> bool {
    T::of(0.5_f32) != T::ZERO
}

#[device]
pub fn is_f64<T: Number>() -> bool {
    is_float::<T>() && T::MAX > T::of(f32::MAX)
}

/// Whether [`sort`](super::sort) puts `a` before `b`.
#[device]
pub fn precedes<T: Number>(a: T, b: T) -> bool {
    if is_f64::<T>() {
        a.cast::<f64>().rank() < b.cast::<f64>().rank()
    } else if is_float::<T>() {
        a.cast::<f32>().rank() < b.cast::<f32>().rank()
    } else {
        a < b
    }
}

/// A number's place in that order.
#[device]
pub fn ordinal<T: Number>(number: T) -> u64 {
    if is_f64::<T>() {
        number.cast::<f64>().rank()
    } else if is_float::<T>() {
        number.cast::<f32>().rank() as u64
    } else {
        number.cast::<u64>().wrapping_sub(T::MIN.cast())
    }
}
