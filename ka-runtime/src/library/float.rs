//! The `Float` trait, and the twins of the floats' methods.

use std::cmp::Ordering;
use std::ops::Neg;

use ka_macros::device;

use crate::ir::UnaryOp;
use crate::lower::Intrinsic;
use crate::math;
use crate::types::{Integer, Number};

macro_rules! float_trait {
    (
        limits { $($limit:ident: $limit_ty:ty),* }
        constants { $($constant:ident)* }
        unary { $($unary:ident)* }
        binary { $($binary:ident($operand:ident))* }
        tests { $($test:ident)* }
        others { $($method:ident($($param:ident: $ty:ty),*) -> $result:ty;)* }
    ) => {
        float_trait!(@both { $($limit: $limit_ty),* } { $($constant)* } {
            $($unary() -> Self;)*
            $($binary($operand: Self) -> Self;)*
            $($test() -> bool;)*
            $($method($($param: $ty),*) -> $result;)*
        });
    };
    (@both $limits:tt $constants:tt $methods:tt) => {
        float_trait!(@define $limits $constants $methods);
        float_trait!(@implement f32 $limits $constants $methods);
        float_trait!(@implement f64 $limits $constants $methods);
    };
    (
        @define { $($limit:ident: $limit_ty:ty),* } { $($constant:ident)* }
        { $($method:ident($($param:ident: $ty:ty),*) -> $result:ty;)* }
    ) => {
        /// `f32` or `f64`, for generic kernels.
        ///
        /// On the host its methods are those of the standard library. In kernels they are those of [`math`].
        pub trait Float: Number + Neg<Output = Self> + FloatBits {
            $(
                #[doc = concat!("As [`f64::", stringify!($limit), "`].")]
                const $limit: $limit_ty;
            )*
            $(
                #[doc = concat!("As [`std::f64::consts::", stringify!($constant), "`].")]
                const $constant: Self;
            )*
            $(
                #[doc = concat!("As [`f64::", stringify!($method), "`].")]
                fn $method(self, $($param: $ty),*) -> $result;
            )*

            /// As [`f64::from_bits`].
            fn from_bits(bits: Self::Bits) -> Self;

            /// As [`f64::total_cmp`].
            fn total_cmp(&self, other: &Self) -> Ordering;

            /// See [`math::erf()`].
            fn erf(self) -> Self {
                math::erf(self)
            }

            /// See [`math::erfc()`].
            fn erfc(self) -> Self {
                math::erfc(self)
            }

            /// See [`math::gamma()`].
            fn gamma(self) -> Self {
                math::gamma(self)
            }

            /// See [`math::ln_gamma()`].
            fn ln_gamma(self) -> (Self, i32) {
                math::ln_gamma(self)
            }

            #[doc(hidden)]
            fn is_float_imported(self) -> bool {
                true
            }
        }
    };
    (
        @implement $float:ident { $($limit:ident: $limit_ty:ty),* } { $($constant:ident)* }
        { $($method:ident($($param:ident: $ty:ty),*) -> $result:ty;)* }
    ) => {
        impl Float for $float {
            $(const $limit: $limit_ty = $float::$limit;)*
            $(const $constant: Self = std::$float::consts::$constant;)*
            $(
                #[inline]
                fn $method(self, $($param: $ty),*) -> $result {
                    $float::$method(self, $($param),*)
                }
            )*

            #[inline]
            fn from_bits(bits: Self::Bits) -> Self {
                $float::from_bits(bits)
            }

            #[inline]
            fn total_cmp(&self, other: &Self) -> Ordering {
                $float::total_cmp(self, other)
            }
        }
    };
}

float_trait! {
    limits {
        INFINITY: Self, NEG_INFINITY: Self, NAN: Self, EPSILON: Self, MIN_POSITIVE: Self,
        MANTISSA_DIGITS: u32, MIN_EXP: i32, MAX_EXP: i32
    }
    constants {
        PI TAU E SQRT_2 LN_2 LN_10 LOG2_E LOG2_10 LOG10_E LOG10_2 FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8
        FRAC_1_PI FRAC_2_PI FRAC_2_SQRT_PI FRAC_1_SQRT_2
    }
    unary {
        abs signum recip sqrt cbrt floor ceil trunc round round_ties_even fract next_up next_down to_degrees to_radians
        exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    }
    binary {
        min(other) max(other) midpoint(other) copysign(sign) hypot(other) atan2(other) powf(exponent) log(base)
        div_euclid(divisor) rem_euclid(divisor)
    }
    tests { is_nan is_infinite is_finite is_normal is_subnormal is_sign_positive is_sign_negative }
    others {
        mul_add(a: Self, b: Self) -> Self;
        clamp(min: Self, max: Self) -> Self;
        powi(exponent: i32) -> Self;
        sin_cos() -> (Self, Self);
        to_bits() -> Self::Bits;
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

/// The bits without the sign. Tests of these hold where a device flushes subnormals or assumes finite floats.
#[device(mirror)]
fn magnitude<T: Float>(x: T) -> T::Bits {
    x.to_bits() & (T::Bits::MAX >> 1)
}

/// An integer that orders floats as `total_cmp` does.
#[device(mirror)]
fn rank<T: Float>(x: T) -> T::Bits {
    if x.is_sign_negative() { !x.to_bits() } else { x.to_bits() | !(T::Bits::MAX >> 1) }
}

/// The neighbour of `x` on the way to an infinity.
#[device(mirror)]
fn next_towards<T: Float>(x: T, end: T) -> T {
    let bits = if magnitude(x) == T::Bits::ZERO { x.copysign(end).to_bits() } else { x.to_bits() };
    let grows = !(bits ^ end.to_bits()).cast_signed().is_negative();
    let next = T::from_bits(if grows { bits + T::Bits::ONE } else { bits - T::Bits::ONE });
    if x.is_nan() || bits == end.to_bits() { x } else { next }
}

macro_rules! from_math {
    ($($name:ident($($param:ident)?) -> $result:ty;)*) => {
        #[doc(hidden)]
        #[device(mirror)]
        pub trait MathMethods: Float {
            $(
                fn $name(self $(, $param: Self)?) -> $result {
                    math::$name(self $(, $param)?)
                }
            )*
        }
    };
}

from_math! {
    cbrt() -> Self; hypot(other) -> Self; powf(exponent) -> Self;
    exp() -> Self; exp2() -> Self; exp_m1() -> Self;
    ln() -> Self; log(base) -> Self; log2() -> Self; log10() -> Self; ln_1p() -> Self;
    sin() -> Self; cos() -> Self; tan() -> Self; sin_cos() -> (Self, Self);
    asin() -> Self; acos() -> Self; atan() -> Self; atan2(other) -> Self;
    sinh() -> Self; cosh() -> Self; tanh() -> Self; asinh() -> Self; acosh() -> Self; atanh() -> Self;
    erf() -> Self; erfc() -> Self; gamma() -> Self; ln_gamma() -> (Self, i32);
}

impl<T: Float> MathMethods for T {}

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

    fn is_infinite(self) -> bool {
        magnitude(self) == Self::INFINITY.to_bits()
    }

    fn is_finite(self) -> bool {
        magnitude(self) < Self::INFINITY.to_bits()
    }

    fn is_normal(self) -> bool {
        magnitude(self) >= Self::MIN_POSITIVE.to_bits() && self.is_finite()
    }

    fn is_subnormal(self) -> bool {
        magnitude(self) < Self::MIN_POSITIVE.to_bits() && magnitude(self) != Self::Bits::ZERO
    }

    fn is_sign_negative(self) -> bool {
        self.to_bits().cast_signed().is_negative()
    }

    fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }

    fn copysign(self, sign: Self) -> Self {
        Self::from_bits(magnitude(self) | (sign.to_bits() & !(Self::Bits::MAX >> 1)))
    }

    fn signum(self) -> Self {
        if self.is_nan() { Self::NAN } else { Self::ONE.copysign(self) }
    }

    fn total_cmp(&self, other: &Self) -> Ordering {
        rank(*self).cmp(&rank(*other))
    }

    fn min(self, other: Self) -> Self {
        if other < self || self.is_nan() { other } else { self }
    }

    fn max(self, other: Self) -> Self {
        if other > self || self.is_nan() { other } else { self }
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max, "min > max, or either was NaN");
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }

    fn midpoint(self, other: Self) -> Self {
        let (half, limit) = (Self::of(0.5), Self::MAX * Self::of(0.5));
        if self.abs() <= limit && other.abs() <= limit { (self + other) * half } else { self * half + other * half }
    }

    fn next_up(self) -> Self {
        next_towards(self, Self::INFINITY)
    }

    fn next_down(self) -> Self {
        next_towards(self, Self::NEG_INFINITY)
    }

    fn round(self) -> Self {
        // With a whole half added, the float just below a half would round up.
        (self.abs() + Self::of(0.5).next_down()).trunc().copysign(self)
    }

    fn fract(self) -> Self {
        self - self.trunc()
    }

    fn recip(self) -> Self {
        Self::ONE / self
    }

    fn to_degrees(self) -> Self {
        self * Self::of(180.0 / std::f64::consts::PI)
    }

    fn to_radians(self) -> Self {
        self * (Self::PI / Self::of(180))
    }

    fn div_euclid(self, divisor: Self) -> Self {
        let quotient = (self / divisor).trunc();
        if self % divisor < Self::ZERO { quotient - Self::ONE.copysign(divisor) } else { quotient }
    }

    fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        if remainder < Self::ZERO { remainder + divisor.abs() } else { remainder }
    }

    fn powi(self, exponent: i32) -> Self {
        let (mut power, mut square, count) = (Self::ONE, self, exponent.unsigned_abs());
        for bit in 0..32 - count.leading_zeros() {
            if count >> bit & 1 != 0 {
                power *= square;
            }
            square *= square;
        }
        if exponent < 0 { power.recip() } else { power }
    }
}

impl<T: Float> FloatMethods for T {}
