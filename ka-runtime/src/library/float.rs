//! The `Float` trait, and the twins of the floats' methods.

use std::ops::Neg;

use ka_macros::device;

use crate::ir::UnaryOp;
use crate::lower::Intrinsic;
use crate::types::{Integer, Number};

macro_rules! float_trait {
    (
        constants { $($constant:ident = $value:expr;)* }
        methods { $($method:ident($($param:ident: $ty:ty),*) -> $result:ty;)* }
    ) => {
        /// `f32` or `f64`, for generic kernels. Its methods are those of the standard library.
        pub trait Float: Number + Neg<Output = Self> + FloatBits {
            $(
                #[doc = concat!("As `", stringify!($value), "`.")]
                const $constant: Self;
            )*
            $(
                #[doc = concat!("As [`f64::", stringify!($method), "`].")]
                fn $method(self, $($param: $ty),*) -> $result;
            )*
        }

        float_trait!(@impl f32 { $($constant = $value;)* } { $($method($($param: $ty),*) -> $result;)* });
        float_trait!(@impl f64 { $($constant = $value;)* } { $($method($($param: $ty),*) -> $result;)* });
    };
    (@impl $float:ident { $($constant:ident = $value:expr;)* } { $($method:ident($($param:ident: $ty:ty),*) -> $result:ty;)* }) => {
        const _: () = {
            use std::$float::consts;

            impl Float for $float {
                $(const $constant: Self = $value;)*
                $(
                    #[inline]
                    fn $method(self, $($param: $ty),*) -> $result {
                        $float::$method(self, $($param),*)
                    }
                )*
            }
        };
    };
}

float_trait! {
    constants {
        INFINITY = Self::INFINITY;
        NEG_INFINITY = Self::NEG_INFINITY;
        NAN = Self::NAN;
        EPSILON = Self::EPSILON;
        MIN_POSITIVE = Self::MIN_POSITIVE;
        PI = consts::PI;
    }
    methods {
        abs() -> Self;
        sqrt() -> Self;
        floor() -> Self;
        ceil() -> Self;
        trunc() -> Self;
        round_ties_even() -> Self;
        mul_add(a: Self, b: Self) -> Self;
        min(other: Self) -> Self;
        max(other: Self) -> Self;
        is_nan() -> bool;
    }
}

#[doc(hidden)]
#[device(mirror)]
pub trait FloatBits: Sized {
    type Bits: Integer;

    #[intrinsic(Intrinsic::Bitcast)]
    fn to_bits(self) -> Self::Bits;

    #[intrinsic(Intrinsic::Bitcast)]
    fn from_bits(bits: Self::Bits) -> Self;
}

impl FloatBits for f32 {
    type Bits = u32;
}

impl FloatBits for f64 {
    type Bits = u64;
}

#[doc(hidden)]
#[device(mirror)]
pub trait FloatMethods: Float {
    #[intrinsic(Intrinsic::Float(UnaryOp::Abs))]
    fn abs(self) -> Self;

    #[intrinsic(Intrinsic::Float(UnaryOp::Sqrt))]
    fn sqrt(self) -> Self;

    #[intrinsic(Intrinsic::Float(UnaryOp::Floor))]
    fn floor(self) -> Self;

    #[intrinsic(Intrinsic::Float(UnaryOp::Ceil))]
    fn ceil(self) -> Self;

    #[intrinsic(Intrinsic::Float(UnaryOp::Trunc))]
    fn trunc(self) -> Self;

    #[intrinsic(Intrinsic::Float(UnaryOp::RoundEven))]
    fn round_ties_even(self) -> Self;

    #[intrinsic(Intrinsic::Fma)]
    fn mul_add(self, a: Self, b: Self) -> Self;

    fn is_nan(self) -> bool {
        self != self
    }

    fn min(self, other: Self) -> Self {
        if other < self || self.is_nan() { other } else { self }
    }

    fn max(self, other: Self) -> Self {
        if other > self || self.is_nan() { other } else { self }
    }
}

impl<T: Float> FloatMethods for T {}

/// What `%` does for floats.
#[device(mirror)]
pub(crate) fn remainder<T: Float>(dividend: T, divisor: T) -> T {
    dividend - (dividend / divisor).trunc() * divisor
}
