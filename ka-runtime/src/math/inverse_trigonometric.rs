//! The inverses of sine, cosine and tangent.

use ka_macros::device;

use super::fits::{ASIN, ATAN, HALF_PI};
use super::polynomial::{polynomial, term};
use crate::Float;

/// The arcsine, in `-π/2..=π/2`.
#[device(library)]
pub fn asin<T: Float>(x: T) -> T {
    // Above a half, asin(a) = π/2 - 2 asin(√((1 - a) / 2)).
    let (a, half) = (x.abs(), T::of(0.5));
    let is_small = a <= half;
    let square = if is_small { a * a } else { a.mul_add(-half, half) };
    let root = square.sqrt() * T::of(-2);
    let (first, offset, low) =
        if is_small { (a, T::ZERO, T::ZERO) } else { (root, T::FRAC_PI_4, -term::<T, 2>(HALF_PI, 1)) };
    // With π/2 added in halves, the first sum is exact where its error would show. The low part of π/2 counts in full
    // at a half, where the root is -1, and fades out so that asin(1) is the float π/2.
    (first.mul_add(square.mul_add(polynomial(ASIN, square), low), offset + first) + offset).copysign(x)
}

/// The arccosine, in `0..=π`.
#[device(library)]
pub fn acos<T: Float>(x: T) -> T {
    let (a, half) = (x.abs(), T::of(0.5));
    let is_small = a <= half;
    let square = if is_small { a * a } else { a.mul_add(-half, half) };
    let root = (square.sqrt() * T::of(2)).copysign(x);
    let (first, quarter_turns) = if is_small { (-x, T::ONE) } else { (root, T::ONE - T::ONE.copysign(x)) };
    let tail = (first * square).mul_add(polynomial(ASIN, square), quarter_turns * term(HALF_PI, 1));
    quarter_turns.mul_add(T::FRAC_PI_2, first + tail)
}

/// The angle of a point in the first quadrant, as a number of eighth turns and the tangent of the rest, as a ratio.
#[device(library)]
fn nearest_eighth<T: Float>(y: T, x: T) -> (T, T, T) {
    if y + y <= x {
        (T::ZERO, y, x)
    } else if x + x <= y {
        (T::of(2), -x, y)
    } else {
        (T::ONE, y - x, y + x)
    }
}

/// So many eighth turns, plus the arctangent of a number within a half of zero.
#[device(library)]
fn angle<T: Float>(eighths: T, tangent: T) -> T {
    let square = tangent * tangent;
    let low = eighths * (term::<T, 2>(HALF_PI, 1) / T::of(2));
    eighths.mul_add(T::FRAC_PI_4, tangent) + (tangent * square).mul_add(polynomial(ATAN, square), low)
}

/// The arctangent, in `-π/2..=π/2`.
#[device(library)]
pub fn atan<T: Float>(x: T) -> T {
    let (eighths, above, below) = nearest_eighth(x.abs(), T::ONE);
    angle(eighths, above / below).copysign(x)
}

/// The angle of the point `(x, y)`, in `-π..=π`.
#[device(library)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    let (mut rise, mut run) = (y.abs(), x.abs());
    if rise == run {
        // Two zeros and two infinities have no ratio.
        (rise, run) = (if rise == T::ZERO { T::ZERO } else { T::ONE }, T::ONE);
    }
    // Their sum must not overflow, nor their difference be a subnormal that a device could flush.
    let unless_large = if rise < T::ONE && run < T::ONE { T::ONE / T::EPSILON } else { T::ONE };
    let factor = if rise > T::ONE && run > T::ONE { T::of(0.25) } else { unless_large };
    let (eighths, above, below) = nearest_eighth(rise * factor, run * factor);
    let tangent = above / below;
    let (eighths, tangent) = if x.is_sign_negative() { (T::of(4) - eighths, -tangent) } else { (eighths, tangent) };
    angle(eighths, tangent).copysign(y)
}
