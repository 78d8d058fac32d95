//! The primitive types, and the traits for code that is generic over them.

use std::fmt::{Debug, Display, LowerExp};
use std::iter::{Product, Sum};
use std::ops::{
    Add, AddAssign, BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Div, DivAssign, Mul, MulAssign,
    Not, Rem, RemAssign, Shl, Shr, Sub, SubAssign,
};

use ka_syntax::Primitive;

use super::{Bytes, DeviceType, Element, Flat, Ty, Words};
use crate::library::Builtin;

mod sealed {
    /// The exact forms that a number passes through on the way to another type.
    pub trait Sealed {
        fn from_integer(value: i128) -> Self;
        fn from_float(value: f64) -> Self;
    }
}

/// A primitive integer or float, for generic kernels.
pub trait Number:
    sealed::Sealed
    + Builtin
    + Element
    + Send
    + Sync
    + Debug
    + Display
    + LowerExp
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
    + Sum
    + Product
    + for<'a> Sum<&'a Self>
    + for<'a> Product<&'a Self>
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;

    /// `value as Self`: how generic code writes a constant, as in `T::of(0.5)`.
    #[inline]
    fn of(value: impl Number) -> Self {
        value.cast()
    }

    /// `self as U`.
    fn cast<U: Number>(self) -> U;

    #[doc(hidden)]
    fn is_number_imported(self) -> bool {
        true
    }
}

/// A primitive integer of up to 64 bits.
pub trait Integer:
    Number
    + Ord
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
    + BitAndAssign
    + BitOrAssign
    + BitXorAssign
{
    /// The unsigned type of the same width.
    type Unsigned: Integer;
    /// The signed type of the same width.
    type Signed: Integer;
    /// The width.
    const BITS: u32;
    /// Whether it has negative values.
    const SIGNED: bool;

    /// The value, which no conversion has changed.
    #[doc(hidden)]
    fn exact(self) -> i128;
}

/// The bytes of a primitive on a device, where `isize` and `usize` have eight whatever the host.
const fn stored_size<T>(name: &str) -> usize {
    if matches!(name.as_bytes(), b"isize" | b"usize") { 8 } else { size_of::<T>() }
}

macro_rules! primitive {
    ($ty:ty, $same_layout:literal, |$value:ident| $to_word:expr, |$word:ident| $from_word:expr) => {
        impl Builtin for $ty {}

        // SAFETY: it flattens one word.
        unsafe impl DeviceType for $ty {
            fn ty() -> Ty {
                Ty::Scalar(Primitive::named(stringify!($ty)).expect("a primitive's name"))
            }

            #[inline]
            fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
                let $value = *self;
                flat.words.push($to_word);
            }
        }

        // SAFETY: the layouts are said to be the same only for numbers whose width is the device's.
        unsafe impl Element for $ty {
            const SAME_LAYOUT: bool = $same_layout && cfg!(all(target_endian = "little", target_pointer_width = "64"));

            #[inline]
            fn from_words(words: &mut Words) -> Self {
                let $word = words.next::<{ stored_size::<$ty>(stringify!($ty)) }>();
                $from_word
            }

            #[inline]
            fn to_bytes(value: Option<&Self>, bytes: &mut Bytes) {
                bytes.push::<{ stored_size::<$ty>(stringify!($ty)) }>(value.map(|&$value| $to_word));
            }
        }
    };
}

macro_rules! number {
    ($ty:ty, $convert:ident $exact:ty) => {
        impl sealed::Sealed for $ty {
            #[inline]
            fn from_integer(value: i128) -> Self {
                value as Self
            }

            #[inline]
            fn from_float(value: f64) -> Self {
                value as Self
            }
        }

        impl Number for $ty {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;

            #[inline]
            fn cast<U: Number>(self) -> U {
                U::$convert(self as $exact)
            }
        }
    };
}

macro_rules! integers {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        integers!(@one $signed, $signed, $unsigned);
        integers!(@one $unsigned, $signed, $unsigned);
    )*};
    (@one $ty:ty, $signed:ty, $unsigned:ty) => {
        primitive!($ty, true, |value| value as u64, |word| word as Self);
        number!($ty, from_integer i128);

        impl Integer for $ty {
            type Unsigned = $unsigned;
            type Signed = $signed;
            const BITS: u32 = Self::BITS;
            const SIGNED: bool = Self::MIN != 0;

            #[inline]
            fn exact(self) -> i128 {
                self as i128
            }
        }
    };
}

integers!(i8, u8; i16, u16; i32, u32; i64, u64; isize, usize;);
primitive!(bool, false, |value| value.into(), |word| word as u8 != 0);
primitive!(f32, true, |value| value.to_bits().into(), |word| Self::from_bits(word as u32));
primitive!(f64, true, |value| value.to_bits(), |word| Self::from_bits(word));
number!(f32, from_float f64);
number!(f64, from_float f64);
