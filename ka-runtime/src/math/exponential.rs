//! Powers of e and of two.

use ka_macros::device;

use super::fits::{EXP, EXP_M1, EXP2, LN_2};
use super::pair::Pair;
use super::parts::{at_least, at_most, nearest_exponent, power_of_two, scale, scale_by_bits};
use super::polynomial::{by_width, polynomial, term};
use crate::Float;

/// A little past where `exp` is zero; the other way, it is infinite sooner.
#[device(library)]
pub fn exp_limit<T: Float>() -> T {
    by_width(105.0, 746.0)
}

/// `e` to the power of `x`.
#[device(library)]
pub fn exp<T: Float>(x: T) -> T {
    let x = at_most(at_least(x, -exp_limit::<T>()), exp_limit());
    let (exponent, bits) = nearest_exponent(x, T::LOG2_E);
    let rest = exponent.mul_add(-term::<T, 2>(LN_2, 1), exponent.mul_add(-term::<T, 2>(LN_2, 0), x));
    scale_by_bits(polynomial(EXP, rest).mul_add(rest, T::ONE).mul_add(rest, T::ONE), bits)
}

/// Two to the power of `x`.
#[device(library)]
pub fn exp2<T: Float>(x: T) -> T {
    let limit = by_width::<T>(152.0, 1077.0);
    let x = at_most(at_least(x, -limit), limit);
    let (exponent, bits) = nearest_exponent(x, T::ONE);
    let rest = x - exponent;
    scale_by_bits(polynomial(EXP2, rest).mul_add(rest, T::ONE), bits)
}

/// `(exponent, head, tail)` such that `exp(x)` is `1 + head + tail` times two to that exponent.
#[device(library)]
fn exp_terms<T: Float>(x: Pair<T>) -> (T, T, T) {
    let exponent = nearest_exponent(x.high, T::LOG2_E).0;
    let head = exponent.mul_add(-term::<T, 2>(LN_2, 0), x.high);
    let low = exponent.mul_add(-term::<T, 2>(LN_2, 1), x.low);
    let rest = head + low;
    (exponent, head, (rest * rest).mul_add(polynomial(EXP_M1, rest), low))
}

/// `exp(x)` as a mantissa with a few more bits than a float, and an exponent. `x` is within about [`exp_limit`].
#[device(library)]
pub fn exp_unscaled<T: Float>(x: Pair<T>) -> (Pair<T>, T) {
    let (exponent, head, tail) = exp_terms(x);
    let sum = Pair::ordered_sum(T::ONE, head);
    (Pair::ordered_sum(sum.high, sum.low + tail), exponent)
}

/// `exp` of a pair, whose low part may be anything if the result is out of range.
#[device(library)]
pub fn exp_of_pair<T: Float>(x: Pair<T>) -> T {
    let x = if x.high.abs() > exp_limit() { Pair::exactly(exp_limit::<T>().copysign(x.high)) } else { x };
    let (mantissa, exponent) = exp_unscaled(x);
    scale(mantissa.high, exponent)
}

/// `exp(x) - 1`, accurate also near zero.
#[device(library)]
pub fn exp_m1<T: Float>(x: T) -> T {
    let (exponent, head, tail) = exp_terms(Pair::exactly(at_most(at_least(x, T::of(-40)), by_width(89.0, 710.0))));
    // The whole power may overflow where the result does not.
    let half_power = power_of_two(exponent - T::ONE);
    let half = Pair::sum(half_power - T::of(0.5), half_power * head);
    let half = half.high + half_power.mul_add(tail, half.low);
    if x.abs() < T::EPSILON / T::of(4) { x } else { half + half }
}
