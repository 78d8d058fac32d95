//! Sine, cosine and tangent.
//!
//! Each takes the nearest whole number of quarter turns from the angle, and uses a polynomial for the rest.

use ka_macros::device;

use super::fits::{COS, HALF_PI, QUARTER_TURN, SIN, TAN, TWO_OVER_PI};
use super::pair::Pair;
use super::parts::{flip_sign, fraction_bits, fraction_mask, nearest_integer};
use super::polynomial::{by_width, is_single, polynomial, term};
use crate::{Float, Integer, Number};

/// Whether an angle has so many quarter turns that their product with the first term of π/2 could be inexact.
#[device(library)]
fn is_huge<T: Float>(angle: T) -> bool {
    angle > by_width(65_536.0, 67_108_864.0)
}

/// The number of quarter turns, as a float and as bits, and exactly what is left after so many of the float π/2.
#[device(library)]
fn reduce_roughly<T: Float>(angle: T) -> (T, T::Bits, T) {
    let (turns, quadrant) = nearest_integer(angle, T::FRAC_2_PI, T::ZERO);
    let rest = turns.mul_add(-term::<T, 4>(QUARTER_TURN, 0), angle);
    (turns, quadrant, turns.mul_add(-term::<T, 4>(QUARTER_TURN, 1), rest))
}

/// The eight bits of the table of 2/π that start at a bit.
#[device(library)]
fn digit_at(bit: u32) -> u32 {
    let (first, second) = (TWO_OVER_PI[((bit >> 3) & 255) as usize], TWO_OVER_PI[(((bit >> 3) + 1) & 255) as usize]);
    (((first as u32) << 8 | second as u32) >> (8 - (bit & 7))) & 255
}

/// Reduces an angle of any size, by long multiplication of its mantissa with the digits of 2/π that matter.
#[device(library)]
fn reduce_huge<T: Float>(angle: T) -> (Pair<T>, T::Bits) {
    let mantissa = (angle.to_bits() & fraction_mask::<T>()) | T::MIN_POSITIVE.to_bits();
    let exponent = (angle.to_bits() >> fraction_bits::<T>()).cast::<u32>();
    // The digit that gives whole quarter turns. Those before it give whole turns.
    let units = exponent + 56 - (T::MAX_EXP as u32 - 1 + fraction_bits::<T>());
    // Enough for the mantissa, the result, and the leading zeros of the float nearest to a multiple of π/2.
    let digits = if is_single::<T>() { 11 } else { 23 };
    let (mut bit, mut carry, mut fraction) = (units + 8 * digits, T::Bits::ZERO, Pair::exactly(T::ZERO));
    while bit > units {
        // The product's digits are in -128..128, so a fraction just below one becomes a small negative one.
        let sum = mantissa * T::Bits::of(digit_at(bit)) + carry + T::Bits::of(128);
        let next = Pair::ordered_sum(T::of((sum.cast::<i32>() & 255) - 128), fraction.high).plus_small(fraction.low);
        fraction = Pair { high: next.high / T::of(256), low: next.low / T::of(256) };
        carry = sum >> 8;
        bit -= 8;
    }
    let rest = (fraction * Pair::constant(HALF_PI)).normalised();
    let high = if angle < T::INFINITY { rest.high } else { T::NAN };
    (Pair { high, low: rest.low }, mantissa * T::Bits::of(digit_at(units)) + carry)
}

/// A positive angle as a rest within about π/4 of zero, and bits that end in its number of quarter turns.
#[device(library)]
fn reduce<T: Float>(angle: T) -> (T, T::Bits) {
    let (turns, mut quadrant, mut rest) = reduce_roughly(angle);
    rest = turns.mul_add(-term::<T, 4>(QUARTER_TURN, 2), rest);
    rest = turns.mul_add(-term::<T, 4>(QUARTER_TURN, 3), rest);
    if is_huge(angle) {
        let reduced = reduce_huge(angle);
        (rest, quadrant) = (reduced.0.high, reduced.1);
    }
    (rest, quadrant)
}

#[device(library)]
fn is_odd<I: Integer>(number: I) -> bool {
    number & I::ONE != I::ZERO
}

/// The sine of a small angle, or its cosine.
#[device(library)]
fn sin_or_cos<T: Float>(rest: T, is_cos: bool) -> T {
    let square = rest * rest;
    let (for_sin, for_cos) = (polynomial(SIN, square), polynomial(COS, square));
    let (first, series) = if is_cos { (T::ONE, for_cos) } else { (rest, for_sin) };
    (first * square).mul_add(series, first)
}

#[device(library)]
fn reduced_sin<T: Float>(x: T, (rest, quadrant): (T, T::Bits)) -> T {
    flip_sign(sin_or_cos(rest, is_odd(quadrant)), (quadrant << (T::Bits::BITS - 2)) ^ x.to_bits())
}

#[device(library)]
fn reduced_cos<T: Float>((rest, quadrant): (T, T::Bits)) -> T {
    let sign = (quadrant << (T::Bits::BITS - 2)) ^ (quadrant << (T::Bits::BITS - 1));
    flip_sign(sin_or_cos(rest, !is_odd(quadrant)), sign)
}

/// The sine of an angle in radians.
#[device(library)]
pub fn sin<T: Float>(x: T) -> T {
    reduced_sin(x, reduce(x.abs()))
}

/// The cosine of an angle in radians.
#[device(library)]
pub fn cos<T: Float>(x: T) -> T {
    reduced_cos(reduce(x.abs()))
}

/// [`sin`] and [`cos`], for little more than the cost of one.
#[device(library)]
pub fn sin_cos<T: Float>(x: T) -> (T, T) {
    let reduced = reduce(x.abs());
    (reduced_sin(x, reduced), reduced_cos(reduced))
}

/// The tangent of an angle in radians.
#[device(library)]
pub fn tan<T: Float>(x: T) -> T {
    let (turns, mut quadrant, rough) = reduce_roughly(x.abs());
    let missing = Pair::<T> { high: term(QUARTER_TURN, 2), low: term(QUARTER_TURN, 3) }.times(-turns);
    let mut rest = missing.plus(rough).normalised();
    if is_huge(x.abs()) {
        (rest, quadrant) = reduce_huge(x.abs());
    }
    let square = rest.high * rest.high;
    let tail = (rest.high * square).mul_add(polynomial(TAN, square), rest.low.mul_add(square, rest.low));
    let tangent = Pair::ordered_sum(rest.high, tail);
    let cotangent = (Pair::exactly(T::ONE) / tangent).rounded();
    flip_sign(if is_odd(quadrant) { -cotangent } else { tangent.high }, x.to_bits())
}
