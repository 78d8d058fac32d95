//! `num_complex::Complex` in kernels.
//!
//! Each operation rounds at the same steps as in that crate, so that the results agree.

mod functions;
mod operators;

pub use functions::ComplexFunctions;
use ka_macros::device;
use num_complex::Complex;
use num_traits::Num;

use crate::types::{Bytes, Declaration, DeviceType, Element, Flat, Number, Record, RecordKind, Ty, Variant, Words};

impl<T> Record for Complex<T> {
    const DECLARATION: &'static Declaration = &Declaration::new(
        "Complex",
        RecordKind::Struct,
        &[Variant { name: "Complex", fields: &["re", "im"], discriminant: 0 }],
    );
}

// SAFETY: it flattens its two fields.
unsafe impl<T: DeviceType> DeviceType for Complex<T> {
    const A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF: () = T::A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF;

    fn ty() -> Ty {
        Ty::Record(Self::DECLARATION, vec![vec![T::ty(); 2]])
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        self.re.flatten(flat);
        self.im.flatten(flat);
    }
}

// SAFETY: it is `repr(C)` with two fields of one type, so it has no padding and lies as they do.
unsafe impl<T: Element> Element for Complex<T> {
    const SAME_LAYOUT: bool = T::SAME_LAYOUT;

    #[inline]
    fn from_words(words: &mut Words) -> Self {
        Self { re: T::from_words(words), im: T::from_words(words) }
    }

    #[inline]
    fn to_bytes(value: Option<&Self>, bytes: &mut Bytes) {
        <[T; 2]>::to_bytes(value.map(|number| [number.re, number.im]).as_ref(), bytes);
    }
}

#[device(extension)]
impl<T> ComplexConstructor<T> for Complex<T> {
    fn new(re: T, im: T) -> Complex<T> {
        Complex { re, im }
    }
}

#[device(extension)]
impl<T: Number + Num> ComplexMethods<T> for Complex<T> {
    fn i() -> Complex<T> {
        Complex::new(T::ZERO, T::ONE)
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn l1_norm(&self) -> T {
        let size = |x: T| if x <= T::ZERO { T::ZERO - x } else { x };
        size(self.re) + size(self.im)
    }

    fn scale(&self, factor: T) -> Complex<T> {
        *self * factor
    }

    fn unscale(&self, divisor: T) -> Complex<T> {
        *self / divisor
    }

    fn conj(&self) -> Complex<T>
    where
        T: std::ops::Neg<Output = T>,
    {
        Complex::new(self.re, -self.im)
    }

    fn inv(&self) -> Complex<T>
    where
        T: std::ops::Neg<Output = T>,
    {
        self.conj() / self.norm_sqr()
    }

    fn powu(&self, exponent: u32) -> Complex<T> {
        let (mut power, mut square) = (Complex::from(T::ONE), *self);
        for bit in 0..32 - exponent.leading_zeros() {
            if exponent >> bit & 1 != 0 {
                // A product with one would turn an infinite part into NaN.
                power = if bit == exponent.trailing_zeros() { square } else { power * square };
            }
            square = square * square;
        }
        power
    }

    fn powi(&self, exponent: i32) -> Complex<T>
    where
        T: std::ops::Neg<Output = T>,
    {
        (if exponent < 0 { self.inv() } else { *self }).powu(exponent.unsigned_abs())
    }
}
