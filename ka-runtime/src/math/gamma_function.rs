//! The gamma function and its logarithm.

use ka_macros::device;

use super::exponential::exp_of_pair;
use super::fits::{LN_GAMMA, SIN_PI, STIRLING, STIRLING_OFFSET};
use super::logarithm::ln_precisely;
use super::pair::Pair;
use super::polynomial::polynomial;
use crate::Float;

#[device(library)]
fn precise_ln<T: Float>(x: Pair<T>) -> Pair<T> {
    ln_precisely(x.high).plus_small(x.low / x.high)
}

/// `ln Γ(x)` for `x >= 6`. If it overflows, its high part is infinite.
#[device(library)]
fn stirling<T: Float>(x: Pair<T>) -> Pair<T> {
    let (inverse, half) = (T::ONE / x.rounded(), T::of(0.5));
    let series = polynomial(STIRLING, inverse * inverse) * inverse;
    // As (x - ½)(ln x - 1), no term is larger than the result.
    let product = x.plus(-half) * precise_ln(x).plus(-T::ONE);
    product + Pair::constant(STIRLING_OFFSET).plus(-half).plus(series)
}

/// `|sin(πx)| / π`.
#[device(library)]
fn sine_over_pi<T: Float>(x: T) -> Pair<T> {
    let distance = (x - x.round_ties_even()).abs();
    let square = Pair::product(distance, distance);
    square.times(distance).times(polynomial(SIN_PI, square.high)).plus(distance)
}

/// `ln |Γ(x)|`, for a finite `x` that is not a pole.
#[device(library)]
fn ln_size<T: Float>(x: T) -> Pair<T> {
    // Γ(x) = π / (sin(πx) Γ(1 - x)), and Γ(x) = Γ(x + 1) / x.
    let is_reflected = x < T::ZERO;
    let mut shifted = if is_reflected { Pair::sum(-x, T::ONE) } else { Pair::exactly(x) };
    let mut product = Pair::exactly(T::ONE);
    while shifted.high < T::of(6) {
        product = product * shifted;
        shifted = shifted.plus(T::ONE);
    }
    let (series, reflection) = (stirling(shifted), sine_over_pi(x) / product);
    let (series, divisor) = if is_reflected { (-series, reflection) } else { (series, product) };
    // Near zero Γ(x) is 1/x, and the divisor could lose bits to underflow.
    let is_tiny = x.abs() < T::EPSILON * T::EPSILON;
    let (series, divisor) = if is_tiny { (Pair::exactly(T::ZERO), Pair::exactly(x.abs())) } else { (series, divisor) };
    let sum = series + -precise_ln(divisor);
    if sum.high.abs() < T::INFINITY { Pair::sum(sum.high, sum.low) } else { Pair::exactly(T::INFINITY) }
}

#[device(library)]
fn is_pole<T: Float>(x: T) -> bool {
    x <= T::ZERO && x.trunc() == x
}

#[device(library)]
fn has_negative_gamma<T: Float>(x: T) -> bool {
    let half = x.floor() / T::of(2);
    if is_pole(x) { x == T::ZERO && x.is_sign_negative() } else { x < T::ZERO && half.trunc() != half }
}

/// The gamma function. It is NaN at the negative integers.
#[device(library)]
pub fn gamma<T: Float>(x: T) -> T {
    let size = exp_of_pair(ln_size(x));
    let size = if x == T::ZERO { T::INFINITY } else { size };
    let signed = if has_negative_gamma(x) { -size } else { size };
    if x.is_nan() || (is_pole(x) && x != T::ZERO) { T::NAN } else { signed }
}

/// The natural logarithm of the gamma function's magnitude, and the function's sign as 1 or -1.
#[device(library)]
pub fn ln_gamma<T: Float>(x: T) -> (T, i32) {
    let offset = x - T::of(1.5);
    let size = if offset.abs() <= T::of(0.75) {
        // The zeros at one and two are factored out, so the relative error stays small there.
        Pair::sum(x, T::of(-2)).times(x - T::ONE).times(polynomial(LN_GAMMA, offset)).rounded()
    } else {
        ln_size(x).high
    };
    let size = if is_pole(x) { T::INFINITY } else { size };
    (if x.is_nan() { x } else { size }, if has_negative_gamma(x) { -1 } else { 1 })
}
