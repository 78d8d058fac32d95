//! The hyperbolic functions and their inverses.

use ka_macros::device;

use super::exponential::{exp, exp_limit, exp_unscaled};
use super::fits::{SINH, TANH};
use super::logarithm::ln_of_pair;
use super::pair::Pair;
use super::parts::{at_most, power_of_two, scale};
use super::polynomial::odd_polynomial;
use crate::Float;

/// `(exp(a) + sign * exp(-a)) / 2` for a positive `a`. It is scaled last, so it overflows no sooner than it must.
#[device(library)]
fn mean_of_powers<T: Float>(a: T, sign: T) -> T {
    let (mantissa, exponent) = exp_unscaled(Pair::exactly(at_most(a, exp_limit())));
    let inverse = sign * power_of_two(T::of(-2) * at_most(exponent, T::of(40))) / mantissa.high;
    scale(mantissa.high + (mantissa.low + inverse), exponent - T::ONE)
}

/// The hyperbolic sine.
#[device(library)]
pub fn sinh<T: Float>(x: T) -> T {
    let a = x.abs();
    let (near, far) = (odd_polynomial(SINH, a), mean_of_powers(a, -T::ONE));
    (if a < T::ONE { near } else { far }).copysign(x)
}

/// The hyperbolic cosine.
#[device(library)]
pub fn cosh<T: Float>(x: T) -> T {
    mean_of_powers(x.abs(), T::ONE)
}

/// The hyperbolic tangent.
#[device(library)]
pub fn tanh<T: Float>(x: T) -> T {
    let a = at_most(x.abs(), T::of(20));
    let (near, far) = (odd_polynomial(TANH, a), T::ONE - T::of(2) / (exp(a + a) + T::ONE));
    (if a < T::of(0.75) { near } else { far }).copysign(x)
}

/// `ln(1 + first + second)`, or `ln(2a)` where `a` is so large that the two agree and the terms may have overflowed.
#[device(library)]
fn area<T: Float>(a: T, first: T, second: T) -> T {
    let sum = Pair::sum(first, second).plus(T::ONE);
    let (argument, doublings) = if a > T::ONE / T::EPSILON { (Pair::exactly(a), T::ONE) } else { (sum, T::ZERO) };
    let result = ln_of_pair(argument, doublings);
    if a < T::INFINITY { result } else { a }
}

/// The inverse of [`sinh`].
#[device(library)]
pub fn asinh<T: Float>(x: T) -> T {
    let a = x.abs();
    let result = area(a, a, a * a / (a.mul_add(a, T::ONE).sqrt() + T::ONE));
    if a * a < T::EPSILON / T::of(2) { x } else { result.copysign(x) }
}

/// The inverse of [`cosh`].
#[device(library)]
pub fn acosh<T: Float>(x: T) -> T {
    let excess = x - T::ONE;
    let result = area(x, excess, excess.mul_add(excess, excess + excess).sqrt());
    if x < T::ONE { T::NAN } else { result }
}

/// The inverse of [`tanh`].
#[device(library)]
pub fn atanh<T: Float>(x: T) -> T {
    let a = x.abs();
    let inside = area(a, a + a, (a + a) * a / (T::ONE - a)) / T::of(2);
    let outside = if a == T::ONE { T::INFINITY } else { T::NAN };
    let result = if a < T::ONE { inside } else { outside };
    if a * a < T::EPSILON / T::of(2) { x } else { result.copysign(x) }
}
