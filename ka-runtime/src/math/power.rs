//! A float to the power of a float.

use ka_macros::device;

use super::exponential::exp_of_pair;
use super::logarithm::{ln_precisely, with_edges};
use super::pair::Pair;
use crate::Float;

/// `x` to the power of `y`, with the special cases of C's `pow`.
#[device(library)]
pub fn powf<T: Float>(x: T, y: T) -> T {
    let base = x.abs();
    // The product's error is the result's relative error, so the logarithm needs more bits than a float has.
    let logarithm = ln_precisely(base);
    let size = exp_of_pair(Pair { high: with_edges(base, logarithm.high), low: logarithm.low }.times(y));
    let size = if base == T::ONE && !y.is_nan() { T::ONE } else { size };

    let (is_whole, half) = (y.trunc() == y, y / T::of(2));
    let signed = if is_whole && half.trunc() != half { size.copysign(x) } else { size };
    let is_complex = !is_whole && x < T::ZERO && x > T::NEG_INFINITY;
    let result = if is_complex { T::NAN } else { signed };
    if y == T::ZERO || x == T::ONE { T::ONE } else { result }
}
