//! Takes floats apart and puts them together.

use ka_macros::device;

use crate::lower::{Arithmetic, Intrinsic};
use crate::{Float, Integer, Number};

#[device(library)]
#[intrinsic(Intrinsic::Arithmetic(Arithmetic::Add))]
fn wrapping_sum<I: Integer>(a: I, b: I) -> I {
    I::of((a.exact() + b.exact()) as i64)
}

#[device(library)]
pub fn fraction_bits<T: Float>() -> u32 {
    T::MANTISSA_DIGITS - 1
}

#[device(library)]
pub fn fraction_mask<T: Float>() -> T::Bits {
    T::MIN_POSITIVE.to_bits() - T::Bits::ONE
}

#[device(library)]
pub fn bias<T: Float>() -> T {
    T::of(T::MAX_EXP - 1)
}

/// `x`, negated if the top bit of `sign` is set.
#[device(library)]
pub fn flip_sign<T: Float>(x: T, sign: T::Bits) -> T {
    T::from_bits(x.to_bits() ^ (sign & !(T::Bits::MAX >> 1)))
}

/// `x`, or the limit if `x` is above it. NaN stays.
#[device(library)]
pub fn at_most<T: Float>(x: T, limit: T) -> T {
    if limit < x { limit } else { x }
}

/// `x`, or the limit if `x` is below it. NaN stays.
#[device(library)]
pub fn at_least<T: Float>(x: T, limit: T) -> T {
    if limit > x { limit } else { x }
}

/// The integer nearest to `x * factor`, and bits that end in that integer plus `offset`.
///
/// A sum this large has no fraction, so one addition both rounds and converts.
#[device(library)]
pub fn nearest_integer<T: Float>(x: T, factor: T, offset: T) -> (T, T::Bits) {
    let shift = T::of(1.5) / T::EPSILON + offset;
    let shifted = x.mul_add(factor, shift);
    (shifted - shift, shifted.to_bits())
}

/// Two to the power of an integer, where that is a normal float.
#[device(library)]
pub fn power_of_two<T: Float>(exponent: T) -> T {
    T::from_bits(nearest_integer(exponent, T::ONE, bias()).1 << fraction_bits::<T>())
}

/// The integer nearest to `x * factor`, and its form for [`scale_by_bits`].
#[device(library)]
pub fn nearest_exponent<T: Float>(x: T, factor: T) -> (T, T::Bits) {
    nearest_integer(x, factor, T::of(2) * bias())
}

/// `x` times a power of two. It takes two steps, so that the result can overflow or be subnormal.
#[device(library)]
pub fn scale_by_bits<T: Float>(x: T, exponent: T::Bits) -> T {
    let half = exponent >> 1;
    x * T::from_bits(half << fraction_bits::<T>()) * T::from_bits((exponent - half) << fraction_bits::<T>())
}

/// `x` times two to the power of an integer, which may be up to twice as large as a float's exponents.
#[device(library)]
pub fn scale<T: Float>(x: T, exponent: T) -> T {
    scale_by_bits(x, nearest_exponent(exponent, T::ONE).1)
}

/// A positive, finite `x` as a mantissa in `least..2 * least` and an exponent. `least` is in `0.5..=1`.
#[device(library)]
pub fn decompose<T: Float>(x: T, least: T) -> (T, T) {
    let (normal, offset) = if x < T::MIN_POSITIVE {
        (x * (T::ONE / T::EPSILON), bias::<T>() + T::of(fraction_bits::<T>()))
    } else {
        (x, bias())
    };
    let bits = wrapping_sum(normal.to_bits(), T::ONE.to_bits() - least.to_bits());
    let exponent = T::of((bits >> fraction_bits::<T>()).cast::<i32>()) - offset;
    (T::from_bits((bits & fraction_mask::<T>()) + least.to_bits()), exponent)
}
