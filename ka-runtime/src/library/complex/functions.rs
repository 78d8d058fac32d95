//! The functions of complex floats.

use ka_macros::device;
use num_complex::Complex;
use num_traits::Num;

use crate::Float;

#[device(mirror)]
fn real<T: Float + Num>(value: i32) -> Complex<T> {
    Complex::from(T::of(value))
}

/// A root of a number on an axis is exact in its zeros, so only others go by way of the angle.
#[device(mirror)]
fn is_on_an_axis<T: Float>(z: Complex<T>) -> bool {
    z.re == T::ZERO || z.im == T::ZERO
}

#[device(extension)]
impl<T: Float + Num> ComplexFunctions<T> for Complex<T> {
    fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    fn is_infinite(self) -> bool {
        !self.is_nan() && !self.is_finite()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    fn is_normal(self) -> bool {
        self.re.is_normal() && self.im.is_normal()
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn cis(angle: T) -> Complex<T> {
        let (im, re) = angle.sin_cos();
        Complex { re, im }
    }

    fn from_polar(radius: T, angle: T) -> Complex<T> {
        Complex::cis(angle) * radius
    }

    fn finv(self) -> Complex<T> {
        self.conj() / self.norm() / self.norm()
    }

    fn fdiv(self, divisor: Complex<T>) -> Complex<T> {
        self * divisor.finv()
    }

    fn exp(self) -> Complex<T> {
        let (general, has_no_angle) = (Complex::from_polar(self.re.exp(), self.im), !self.im.is_finite());
        if self.re == T::NEG_INFINITY && has_no_angle {
            real(0)
        } else if self.re == T::INFINITY && has_no_angle {
            Complex::new(self.re, T::NAN)
        } else if self.im == T::ZERO && (self.re == T::INFINITY || self.re.is_nan()) {
            self
        } else {
            general
        }
    }

    fn exp2(self) -> Complex<T> {
        Complex::from_polar(self.re.exp2(), self.im * T::LN_2)
    }

    fn expf(self, base: T) -> Complex<T> {
        Complex::from_polar(base.powf(self.re), self.im * base.ln())
    }

    fn ln(self) -> Complex<T> {
        Complex::new(self.norm().ln(), self.arg())
    }

    fn log(self, base: T) -> Complex<T> {
        self.ln() / base.ln()
    }

    fn log2(self) -> Complex<T> {
        self.ln() / T::LN_2
    }

    fn log10(self) -> Complex<T> {
        self.ln() / T::LN_10
    }

    fn powf(self, exponent: T) -> Complex<T> {
        if exponent == T::ZERO {
            real(1)
        } else {
            Complex::from_polar(self.norm().powf(exponent), self.arg() * exponent)
        }
    }

    fn powc(self, exponent: Complex<T>) -> Complex<T> {
        if exponent == real(0) { real(1) } else { (exponent * self.ln()).exp() }
    }

    fn sqrt(self) -> Complex<T> {
        if !is_on_an_axis(self) {
            return Complex::from_polar(self.norm().sqrt(), self.arg() / T::of(2));
        }
        let is_real = self.im == T::ZERO;
        let size = (if is_real { self.re.abs() } else { self.im.abs() / T::of(2) }).sqrt();
        let (re, im) = match (is_real, self.re.is_sign_positive()) {
            (true, true) => (size, T::ZERO),
            (true, false) => (T::ZERO, size),
            (false, _) => (size, size),
        };
        Complex::new(re, im.copysign(self.im))
    }

    fn cbrt(self) -> Complex<T> {
        let size = self.norm().cbrt();
        if !is_on_an_axis(self) {
            return Complex::from_polar(size, self.arg() / T::of(3));
        }
        let short = size / T::of(2);
        let long = T::of(3).sqrt() * short;
        let (re, im) = match (self.im == T::ZERO, self.re.is_sign_positive()) {
            (true, true) => (size, T::ZERO),
            (true, false) => (short, long),
            (false, _) => (long, short),
        };
        Complex::new(re, im.copysign(self.im))
    }

    fn sin(self) -> Complex<T> {
        let (sin, cos) = self.re.sin_cos();
        Complex::new(sin * self.im.cosh(), cos * self.im.sinh())
    }

    fn cos(self) -> Complex<T> {
        let (sin, cos) = self.re.sin_cos();
        Complex::new(cos * self.im.cosh(), -sin * self.im.sinh())
    }

    fn tan(self) -> Complex<T> {
        let twice = self + self;
        let (sin, cos) = twice.re.sin_cos();
        Complex::new(sin, twice.im.sinh()) / (cos + twice.im.cosh())
    }

    fn sinh(self) -> Complex<T> {
        mirrored(mirrored(self).sin())
    }

    fn cosh(self) -> Complex<T> {
        mirrored(self).cos().conj()
    }

    fn tanh(self) -> Complex<T> {
        mirrored(mirrored(self).tan())
    }

    fn asin(self) -> Complex<T> {
        let i = Complex::<T>::i();
        -i * (complement(self) + i * self).ln()
    }

    fn acos(self) -> Complex<T> {
        let i = Complex::<T>::i();
        -i * (i * complement(self) + self).ln()
    }

    fn atan(self) -> Complex<T> {
        let i = Complex::<T>::i();
        let is_pole = self.re == T::ZERO && self.im.abs() == T::ONE;
        if is_pole { Complex::new(T::ZERO, self.im * T::INFINITY) } else { ln_ratio(i * self) / (real::<T>(2) * i) }
    }

    fn asinh(self) -> Complex<T> {
        (self + (real::<T>(1) + self * self).sqrt()).ln()
    }

    fn acosh(self) -> Complex<T> {
        let (one, two) = (real::<T>(1), real::<T>(2));
        two * (((self + one) / two).sqrt() + ((self - one) / two).sqrt()).ln()
    }

    fn atanh(self) -> Complex<T> {
        let is_pole = self.im == T::ZERO && self.re.abs() == T::ONE;
        if is_pole { Complex::from(self.re * T::INFINITY) } else { ln_ratio(self) / real::<T>(2) }
    }
}

/// The number with its parts exchanged.
#[device(mirror)]
fn mirrored<T: Float>(z: Complex<T>) -> Complex<T> {
    Complex::new(z.im, z.re)
}

/// `√(1 - z²)`.
#[device(mirror)]
fn complement<T: Float + Num>(z: Complex<T>) -> Complex<T> {
    (real::<T>(1) - z * z).sqrt()
}

/// `ln(1 + z) - ln(1 - z)`.
#[device(mirror)]
fn ln_ratio<T: Float + Num>(z: Complex<T>) -> Complex<T> {
    (real::<T>(1) + z).ln() - (real::<T>(1) - z).ln()
}
