//! `half::f16` and `half::bf16` in kernels.
//!
//! To lowering each is a tuple of its 16 bits, which no built-in operator takes.
//! As in that crate, an operation works in `f32` and rounds once.

use std::cmp::Ordering;

use half::{bf16, f16};
use ka_macros::device;

use super::algorithms::reinterpret;
use super::operators::{by_reference, compound};
use crate::types::{Bytes, DeviceType, Element, Flat, Ty, Words};

const SIGN: u16 = 0x8000;

/// What differs between the two formats.
#[doc(hidden)]
#[device(mirror)]
pub trait HalfFormat: Element {
    const INFINITY_BITS: u16;
    const MIN_POSITIVE_BITS: u16;

    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
    fn to_f32(self) -> f32;
}

/// The bits without their last `count`, rounded to nearest and on a tie to even.
#[device(mirror)]
fn shift_rounding(bits: u32, count: u32) -> u32 {
    (bits + ((1 << (count - 1)) - 1) + (bits >> count & 1)) >> count
}

/// What turns the exponent field of an `f16` into that of an `f32`.
const BIAS_GAP: u32 = ((f32::MAX_EXP - f16::MAX_EXP) as u32) << 23;

#[device(mirror)]
impl HalfFormat for f16 {
    const INFINITY_BITS: u16 = Self::INFINITY.to_bits();
    const MIN_POSITIVE_BITS: u16 = Self::MIN_POSITIVE.to_bits();

    fn from_f32(value: f32) -> Self {
        let size = value.to_bits() & 0x7fff_ffff;
        let normal = shift_rounding(size - BIAS_GAP, 13).min(Self::INFINITY_BITS as u32);
        // The last place of a half is the least subnormal, so this sum does the rounding.
        let subnormal = (value.abs() + 0.5).to_bits() - 0.5_f32.to_bits();
        let number = if size < BIAS_GAP + (1 << 23) { subnormal } else { normal };
        let bits = if value.is_nan() { 0x7e00 | (size >> 13 & 0x3ff) } else { number };
        Self::from_bits(bits as u16 | (value.to_bits() >> 16) as u16 & SIGN)
    }

    fn from_f64(value: f64) -> Self {
        // Twice rounded, as the crate does on x86 with F16C. On other hosts it can differ in the last bit.
        Self::from_f32(value as f32)
    }

    fn to_f32(self) -> f32 {
        let size = magnitude(self) as u32;
        let subnormal = (size as i32 as f32 / 16_777_216.0).to_bits();
        let finite = if size < Self::MIN_POSITIVE_BITS as u32 { subnormal } else { (size << 13) + BIAS_GAP };
        let other = size << 13 | if self.is_nan() { 0x7fc0_0000 } else { 0x7f80_0000 };
        f32::from_bits(((self.to_bits() & SIGN) as u32) << 16 | if self.is_finite() { finite } else { other })
    }
}

#[device(mirror)]
impl HalfFormat for bf16 {
    const INFINITY_BITS: u16 = Self::INFINITY.to_bits();
    const MIN_POSITIVE_BITS: u16 = Self::MIN_POSITIVE.to_bits();

    fn from_f32(value: f32) -> Self {
        let bits = value.to_bits();
        Self::from_bits(if value.is_nan() { bits >> 16 | 0x40 } else { shift_rounding(bits, 16) } as u16)
    }

    fn from_f64(value: f64) -> Self {
        // The crate ignores the low word. What is left is rounded to odd first, so that it is not rounded twice.
        let cut = f64::from_bits(value.to_bits() >> 32 << 32);
        let near = cut as f32;
        let towards_zero = near.to_bits() - ((near as f64).abs() > cut.abs()) as u32;
        let odd = f32::from_bits(towards_zero | (near as f64 != cut) as u32);
        Self::from_f32(if value.is_nan() { value as f32 } else { odd })
    }

    fn to_f32(self) -> f32 {
        f32::from_bits((self.to_bits() as u32 | if self.is_nan() { 0x40 } else { 0 }) << 16)
    }
}

#[device(mirror)]
fn magnitude<H: HalfFormat>(x: H) -> u16 {
    x.to_bits() & !SIGN
}

/// An integer that orders numbers as they are ordered, with both zeros as one.
#[device(mirror)]
fn rank<H: HalfFormat>(x: H) -> i32 {
    if x.is_sign_negative() { -(magnitude(x) as i32) } else { magnitude(x) as i32 }
}

#[device(mirror)]
fn are_ordered<H: HalfFormat>(a: H, b: H) -> bool {
    !a.is_nan() && !b.is_nan()
}

#[device(mirror)]
fn is_less<H: HalfFormat>(a: H, b: H) -> bool {
    are_ordered(a, b) & (rank(a) < rank(b))
}

#[doc(hidden)]
#[device(mirror)]
pub trait HalfMethods: HalfFormat {
    fn from_bits(bits: u16) -> Self {
        reinterpret((bits,))
    }

    fn to_bits(self) -> u16 {
        reinterpret::<Self, (u16,)>(self).0
    }

    fn to_f64(self) -> f64 {
        self.to_f32() as f64
    }

    fn is_nan(self) -> bool {
        magnitude(self) > Self::INFINITY_BITS
    }

    fn is_infinite(self) -> bool {
        magnitude(self) == Self::INFINITY_BITS
    }

    fn is_finite(self) -> bool {
        magnitude(self) < Self::INFINITY_BITS
    }

    fn is_normal(self) -> bool {
        self.is_finite() && magnitude(self) >= Self::MIN_POSITIVE_BITS
    }

    fn is_sign_negative(self) -> bool {
        self.to_bits() >= SIGN
    }

    fn is_sign_positive(self) -> bool {
        self.to_bits() < SIGN
    }

    fn copysign(self, sign: Self) -> Self {
        Self::from_bits(magnitude(self) | sign.to_bits() & SIGN)
    }

    fn signum(self) -> Self {
        if self.is_nan() { self } else { Self::from_f32(1.0).copysign(self) }
    }

    fn min(self, other: Self) -> Self {
        if self.is_nan() | is_less(other, self) { other } else { self }
    }

    fn max(self, other: Self) -> Self {
        if self.is_nan() | is_less(self, other) { other } else { self }
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(are_ordered(min, max) && rank(min) <= rank(max), "min > max, or either was NaN");
        if self.is_nan() { self } else { self.max(min).min(max) }
    }

    fn total_cmp(&self, other: &Self) -> Ordering {
        let place = |x: Self| rank(x) - x.is_sign_negative() as i32;
        place(*self).cmp(&place(*other))
    }
}

impl<H: HalfFormat> HalfMethods for H {}

macro_rules! half {
    ($ty:ident) => {
        // SAFETY: it flattens one word.
        unsafe impl DeviceType for $ty {
            fn ty() -> Ty {
                <(u16,)>::ty()
            }

            #[inline]
            fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
                flat.words.push(self.to_bits().into());
            }
        }

        // SAFETY: it is `repr(transparent)` over a `u16`, and any bits are a value.
        unsafe impl Element for $ty {
            const SAME_LAYOUT: bool = u16::SAME_LAYOUT;
            const IS_HALF: bool = true;
            const IS_BF16: bool = Self::MANTISSA_DIGITS == bf16::MANTISSA_DIGITS;

            #[inline]
            fn from_words(words: &mut Words) -> Self {
                Self::from_bits(u16::from_words(words))
            }

            #[inline]
            fn to_bytes(value: Option<&Self>, bytes: &mut Bytes) {
                u16::to_bytes(value.map(|number| number.to_bits()).as_ref(), bytes);
            }
        }

        half!(@operators $ty: Add add AddAssign add_assign +, Sub sub SubAssign sub_assign -,
            Mul mul MulAssign mul_assign *, Div div DivAssign div_assign /, Rem rem RemAssign rem_assign %);
        half!(@conversions $ty: f32 to_f32 i8, f64 to_f64 u8);

        #[device(mirror)]
        impl Neg for $ty {
            fn neg(self) -> Self {
                Self::from_bits(self.to_bits() ^ SIGN)
            }
        }

        #[device(mirror)]
        impl Neg for &$ty {
            fn neg(self) -> $ty {
                -*self
            }
        }

        #[device(mirror)]
        impl PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool {
                are_ordered(*self, *other) & (rank(*self) == rank(*other))
            }
        }

        #[device(mirror)]
        impl PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                are_ordered(*self, *other).then_some(rank(*self).cmp(&rank(*other)))
            }
        }
    };
    (@operators $ty:ident: $($name:ident $method:ident $assign:ident $assign_method:ident $operator:tt),*) => {$(
        #[device(mirror)]
        impl $name for $ty {
            fn $method(self, right: Self) -> Self {
                Self::from_f32(self.to_f32() $operator right.to_f32())
            }
        }

        by_reference!([] $name $method: $ty, $operator, $ty);
        compound!([] $assign $assign_method: $ty, $operator, $ty);
    )*};
    (@conversions $ty:ident: $($float:ident $widen:ident $byte:ident),*) => {$(
        #[device(mirror)]
        impl From<$ty> for $float {
            fn from(value: $ty) -> Self {
                value.$widen()
            }
        }

        #[device(mirror)]
        impl From<$byte> for $ty {
            fn from(value: $byte) -> Self {
                Self::from_f32(value as f32)
            }
        }
    )*};
}

half!(f16);
half!(bf16);
