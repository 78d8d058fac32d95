//! The operators of complex numbers, with each other and with real ones.

use ka_macros::device;
use num_complex::Complex;
use num_traits::{Num, NumAssign};

use crate::library::operators::{by_reference, compound};
use crate::types::Number;

/// The quotient with each part rounded towards zero.
#[device(mirror)]
fn whole_quotient<T: Number + Num>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    let quotient = a / b;
    quotient - quotient % T::ONE
}

/// Each operator has three results: for two complex numbers, for a real `b`, and for a real `a`.
macro_rules! operators {
    ($(
        $name:ident $method:ident $assign:ident $assign_method:ident: |$a:ident $operator:tt $b:ident|
        $both:tt $real_right:tt $real_left:tt
    )*) => {$(
        operators!(@one [T: Number + Num] $name $method: $a, Complex<T>, $operator, $b, Complex<T>, $both);
        operators!(@one [T: Number + Num] $name $method: $a, Complex<T>, $operator, $b, T, $real_right);
        operators!(@one [] $name $method: $a, f32, $operator, $b, Complex<f32>, $real_left);
        operators!(@one [] $name $method: $a, f64, $operator, $b, Complex<f64>, $real_left);
        compound!([T: Number + NumAssign] $assign $assign_method: Complex<T>, $operator, Complex<T>);
        compound!([T: Number + NumAssign] $assign $assign_method: Complex<T>, $operator, T);
    )*};
    (
        @one [$($generics:tt)*] $name:ident $method:ident:
        $a:ident, $left:ty, $operator:tt, $b:ident, $right:ty, { $($result:tt)* }
    ) => {
        #[device(mirror)]
        impl<$($generics)*> $name<$right> for $left {
            fn $method(self, $b: $right) -> Self::Output {
                let $a = self;
                $($result)*
            }
        }

        by_reference!([$($generics)*] $name $method: $left, $operator, $right);
    };
}

operators! {
    Add add AddAssign add_assign: |a + b|
        { Complex::new(a.re + b.re, a.im + b.im) }
        { Complex::new(a.re + b, a.im) }
        { b + a }
    Sub sub SubAssign sub_assign: |a - b|
        { Complex::new(a.re - b.re, a.im - b.im) }
        { Complex::new(a.re - b, a.im) }
        { Complex::new(a, 0.0) - b }
    Mul mul MulAssign mul_assign: |a * b|
        { Complex::new(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re) }
        { Complex::new(a.re * b, a.im * b) }
        { b * a }
    Div div DivAssign div_assign: |a / b|
        { Complex::new(a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im) / b.norm_sqr() }
        { Complex::new(a.re / b, a.im / b) }
        { Complex::new(a * b.re / b.norm_sqr(), 0.0 - a * b.im / b.norm_sqr()) }
    Rem rem RemAssign rem_assign: |a % b|
        { a - b * whole_quotient(a, b) }
        { Complex::new(a.re % b, a.im % b) }
        { Complex::new(a, 0.0) % b }
}

#[device(mirror)]
impl<T: Number + Num + std::ops::Neg<Output = T>> Neg for Complex<T> {
    fn neg(self) -> Self {
        Complex::new(-self.re, -self.im)
    }
}

#[device(mirror)]
impl<T: Number + Num + std::ops::Neg<Output = T>> Neg for &Complex<T> {
    fn neg(self) -> Complex<T> {
        -*self
    }
}

#[device(mirror)]
impl<T: Number> PartialEq for Complex<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.re, self.im) == (other.re, other.im)
    }
}

#[device(mirror)]
impl<T: Number + Num> From<T> for Complex<T> {
    fn from(re: T) -> Self {
        Complex::new(re, T::ZERO)
    }
}
