//! Logarithms.
//!
//! Each splits its argument into a power of two and a mantissa between √½ and √2.

use ka_macros::device;

use super::fits::{LN_2, LN_DOUBLE, LN_PRECISE, LN_SINGLE, LOG10_E, TWO_THIRDS};
use super::pair::Pair;
use super::parts::decompose;
use super::polynomial::{horner, is_single, polynomial, term};
use crate::Float;

/// The mantissa less one, and the exponent.
#[device(library)]
fn reduce<T: Float>(x: T) -> (T, T) {
    let (mantissa, exponent) = decompose(x, T::FRAC_1_SQRT_2);
    (mantissa - T::ONE, exponent)
}

/// `ln(1 + rest) - rest + addend`.
#[device(library)]
fn add_curve<T: Float>(rest: T, addend: T) -> T {
    if is_single::<T>() {
        (rest * rest).mul_add(horner(LN_SINGLE, rest), addend)
    } else {
        // The division saves more than a dozen terms.
        let ratio = rest / (rest + T::of(2));
        let square = ratio * ratio;
        ratio.mul_add(square.mul_add(horner(LN_DOUBLE, square), -rest), addend)
    }
}

/// A logarithm of `x`, given what it is if `x` is positive and finite.
#[device(library)]
pub fn with_edges<T: Float>(x: T, ordinary: T) -> T {
    let unless_positive = if x == T::ZERO { T::NEG_INFINITY } else { T::NAN };
    let if_positive = if x < T::INFINITY { ordinary } else { x };
    if x > T::ZERO { if_positive } else { unless_positive }
}

/// The natural logarithm.
#[device(library)]
pub fn ln<T: Float>(x: T) -> T {
    let (rest, exponent) = reduce(x);
    with_edges(x, exponent.mul_add(T::LN_2, add_curve(rest, rest)))
}

/// The logarithm to base two.
#[device(library)]
pub fn log2<T: Float>(x: T) -> T {
    let (rest, exponent) = reduce(x);
    with_edges(x, rest.mul_add(T::LOG2_E, add_curve(rest, T::ZERO) * T::LOG2_E) + exponent)
}

/// The logarithm to base ten.
#[device(library)]
pub fn log10<T: Float>(x: T) -> T {
    with_edges(x, (ln_precisely(x) * Pair::constant(LOG10_E)).rounded())
}

/// The logarithm to any base: as in the standard library, the quotient of two natural ones.
#[device(library)]
pub fn log<T: Float>(x: T, base: T) -> T {
    ln(x) / ln(base)
}

/// `ln(x) + doublings * ln(2)`, for a positive and finite pair.
#[device(library)]
pub fn ln_of_pair<T: Float>(x: Pair<T>, doublings: T) -> T {
    let (rest, exponent) = reduce(x.high);
    let exponent = exponent + doublings;
    let tail = add_curve(rest, exponent.mul_add(term(LN_2, 1), x.low / x.high));
    exponent.mul_add(term(LN_2, 0), rest + tail)
}

/// `ln(1 + x)`, accurate also near zero.
#[device(library)]
pub fn ln_1p<T: Float>(x: T) -> T {
    let sum = Pair::sum(x, T::ONE);
    let result = with_edges(sum.high, ln_of_pair(sum, T::ZERO));
    if x.abs() < T::EPSILON / T::of(4) { x } else { result }
}

/// The logarithm of a positive and finite float, with about twelve more bits than a float.
#[device(library)]
pub fn ln_precisely<T: Float>(x: T) -> Pair<T> {
    let (rest, exponent) = reduce(x);
    let ratio = Pair::exactly(rest) / Pair::ordered_sum(T::of(2), rest);
    let square = ratio * ratio;
    let two_thirds = Pair::<T>::constant(TWO_THIRDS);
    let higher = square.rounded().mul_add(polynomial(LN_PRECISE, square.rounded()), two_thirds.low);
    let curve = square * ratio * Pair::ordered_sum(two_thirds.high, higher);
    let line = Pair::ordered_sum(exponent * term(LN_2, 0), ratio.high + ratio.high);
    let low = exponent.mul_add(term(LN_2, 1), ratio.low.mul_add(T::of(2), curve.low) + line.low);
    Pair::ordered_sum(line.high, curve.high).plus_small(low).normalised()
}
