//! Evaluates what `fits` holds.

use ka_macros::device;

use crate::Float;

#[device(library)]
pub fn is_single<T: Float>() -> bool {
    T::MANTISSA_DIGITS == f32::MANTISSA_DIGITS
}

/// The constant that is meant for `T`.
#[device(library)]
pub fn by_width<T: Float>(single: f32, double: f64) -> T {
    if is_single::<T>() { T::of(single) } else { T::of(double) }
}

/// One term of a long constant.
#[device(library)]
pub fn term<T: Float, const N: usize>((single, double): ([f32; N], [f64; N]), place: usize) -> T {
    by_width(single[place], double[place])
}

#[device(library)]
pub fn horner<T: Float, C: Float, const N: usize>(coefficients: [C; N], x: T) -> T {
    let mut sum = T::of(coefficients[N - 1]);
    #[unroll]
    for place in (0..N - 1).rev() {
        sum = sum.mul_add(x, T::of(coefficients[place]));
    }
    sum
}

/// The polynomial that is meant for `T`.
#[device(library)]
pub fn polynomial<T: Float, const S: usize, const D: usize>((single, double): ([f32; S], [f64; D]), x: T) -> T {
    if is_single::<T>() { horner(single, x) } else { horner(double, x) }
}

/// `x + x³ P(x²)`.
#[device(library)]
pub fn odd_polynomial<T: Float, const S: usize, const D: usize>(fit: ([f32; S], [f64; D]), x: T) -> T {
    let square = x * x;
    (x * square).mul_add(polynomial(fit, square), x)
}
