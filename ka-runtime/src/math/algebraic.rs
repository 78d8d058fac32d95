//! Roots and remainders.

use ka_macros::device;

use super::fits::CBRT_GUESS;
use super::pair::Pair;
use super::parts::{at_most, bias, decompose, nearest_integer, power_of_two, scale};
use super::polynomial::horner;
use crate::{Float, Number};

/// The cube root.
#[device(library)]
pub fn cbrt<T: Float>(x: T) -> T {
    let (a, three) = (x.abs(), T::of(3));
    let (mantissa, exponent) = decompose(a, T::ONE);
    let third = nearest_integer(exponent, T::ONE / three, T::ZERO).0;
    let reduced = mantissa * power_of_two(third.mul_add(-three, exponent));
    // Halley's step triples the guess's ten bits, and Newton's doubles those.
    let guess = horner(CBRT_GUESS, reduced);
    let cube = guess * guess * guess;
    let root = guess.mul_add((reduced - cube) / cube.mul_add(T::of(2), reduced), guess);
    let square = Pair::product(root, root);
    let excess = square.low.mul_add(root, square.high.mul_add(root, -reduced));
    let result = (root - excess / (three * square.high)) * power_of_two(third);
    if a > T::ZERO && a < T::INFINITY { result.copysign(x) } else { x }
}

/// `√(x² + y²)`, with no overflow or underflow on the way.
#[device(library)]
pub fn hypot<T: Float>(x: T, y: T) -> T {
    let (a, b) = (x.abs(), y.abs());
    let (long, short) = if a < b { (b, a) } else { (a, b) };
    let (limit, up) = (power_of_two(bias::<T>() * T::of(0.375)), power_of_two(bias::<T>() * T::of(0.75)));
    let down = T::ONE / up;
    let (factor, inverse) = if long > limit {
        (down, up)
    } else if long < T::ONE / limit {
        (up, down)
    } else {
        (T::ONE, T::ONE)
    };
    let (long, short) = (long * factor, short * factor);
    let length = long.mul_add(long, short * short).sqrt() * inverse;
    if a == T::INFINITY || b == T::INFINITY { T::INFINITY } else { length }
}

/// What `%` does for floats. It is exact, and needs neither an exact division nor a fused `mul_add` for that.
#[device(library)]
pub fn remainder<T: Float>(x: T, y: T) -> T {
    let ((mut rest, exponent), (divisor, unit)) = (decompose(x.abs(), T::ONE), decompose(y.abs(), T::ONE));
    let is_defined = x.abs() < T::INFINITY && y.abs() > T::ZERO;
    let mut gap = if is_defined { exponent - unit } else { T::ZERO };
    // Long division, with digits so short that their products with each half of the divisor are exact.
    let (half_width, inverse) = (T::MANTISSA_DIGITS / 2, T::ONE / divisor);
    let upper = T::from_bits(divisor.to_bits() & (T::Bits::MAX << (T::MANTISSA_DIGITS - half_width)));
    loop {
        let step = at_most(gap, T::of(half_width - 3));
        rest *= power_of_two(step);
        let digit = nearest_integer(rest, inverse, T::ZERO).0;
        rest = digit.mul_add(upper - divisor, digit.mul_add(-upper, rest));
        gap -= step;
        if gap == T::ZERO {
            break;
        }
    }
    let size = scale(if rest < T::ZERO { rest + divisor } else { rest }, unit);
    let result = if x.abs() < y.abs() { x } else { size.copysign(x) };
    if is_defined { result } else { T::NAN }
}
