//! Numbers with about twice a float's precision.

use std::ops::{Add, Div, Mul, Neg};

use ka_macros::{DeviceType, device};

use super::polynomial::term;
use crate::Float;

/// The sum of a float and a much smaller one.
#[derive(Clone, Copy, DeviceType)]
pub struct Pair<T> {
    pub high: T,
    pub low: T,
}

#[device(library)]
impl<T: Float> Pair<T> {
    pub fn exactly(x: T) -> Self {
        Self { high: x, low: T::ZERO }
    }

    pub fn constant(terms: ([f32; 2], [f64; 2])) -> Self {
        Self { high: term(terms, 0), low: term(terms, 1) }
    }

    /// The exact sum, where `large` is zero or has no smaller exponent than `small`.
    pub fn ordered_sum(large: T, small: T) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }

    pub fn sum(a: T, b: T) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    pub fn product(a: T, b: T) -> Self {
        let high = a * b;
        Self { high, low: a.mul_add(b, -high) }
    }

    pub fn plus(self, x: T) -> Self {
        Self::sum(self.high, x).plus_small(self.low)
    }

    /// Adds a term of about the low part's size.
    pub fn plus_small(self, x: T) -> Self {
        Self { high: self.high, low: self.low + x }
    }

    pub fn times(self, x: T) -> Self {
        let product = Self::product(self.high, x);
        Self { high: product.high, low: self.low.mul_add(x, product.low) }
    }

    /// The same number, with the nearest float as its high part.
    pub fn normalised(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    pub fn rounded(self) -> T {
        self.high + self.low
    }
}

#[device(library)]
impl<T: Float> Neg for Pair<T> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

#[device(library)]
impl<T: Float> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.plus(other.high).plus_small(other.low)
    }
}

#[device(library)]
impl<T: Float> Mul for Pair<T> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = self.times(other.high);
        Self { high: product.high, low: self.high.mul_add(other.low, product.low) }
    }
}

#[device(library)]
impl<T: Float> Div for Pair<T> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let inverse = T::ONE / divisor.high;
        let high = self.high * inverse;
        let rest = (-high).mul_add(divisor.high, self.high) + (-high).mul_add(divisor.low, self.low);
        Self { high, low: rest * inverse }
    }
}
