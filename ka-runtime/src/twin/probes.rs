//! Questions whose answer depends on whether a bound holds.
//!
//! Each is asked of a `&Site`. Method lookup tries `&self` on `Site`, then `&self` and `&mut self` on `&Site`, then
//! `self` on `Site`, and takes the first impl whose bounds hold.

use super::tags::Indexing;
use super::{CalleeFn, Calling, HasBody, Signed, Site, Twin, conjure};
use crate::library::mirrors;
use crate::types::{DeviceType, Element, Record, Ty, Words};

/// A question, and a trait for each answer in the order in which lookup tries them.
macro_rules! probe {
    (fn $method:ident() -> $result:ty { $($name:ident($($this:tt)*) [$($generics:tt)*] $site:ty => $answer:expr,)* }) => {$(
        #[doc(hidden)]
        pub trait $name: Sized {
            fn $method($($this)*) -> $result;
        }

        impl<$($generics)*> $name for $site {
            fn $method($($this)*) -> $result {
                $answer
            }
        }
    )*};
}

probe!(fn ty_if_known() -> Option<fn() -> Ty> {
    KnownType(&self) [T: DeviceType] Site<T> => Some(T::ty),
    UnknownType(&self) [T] &Site<T> => None,
});

probe!(fn has_primitive_operands() -> bool {
    PrimitiveOperands(&self) [L: Concrete, R: Concrete] Site<(L, R)> => true,
    OtherOperands(&self) [T] &Site<T> => false,
});

// An index that is still any integer becomes an `i32`, as in the original, whatever types `IndexMut` takes.
probe!(fn index_mut_if_any() -> Option<CalleeFn> {
    MutableLiteral(&self) [A: mirrors::IndexMut<i32> + ?Sized] Site<Indexing<A, i32>> =>
        Some(A::index_mut_marked_as_device.body()),
    SharedLiteral(&self) [A: ?Sized] &Site<Indexing<A, i32>> => None,
    MutableIndex(&mut self) [A: mirrors::IndexMut<I> + ?Sized, I] &Site<Indexing<A, I>> =>
        Some(A::index_mut_marked_as_device.body()),
    SharedIndex(self) [T] Site<T> => None,
});

probe!(fn is_copy() -> bool {
    CopyType(&self) [T: Copy] Site<T> => true,
    OtherType(&self) [T] &Site<T> => false,
});

/// Whether a call runs a copy of a function, whose changes a later call does not see. An `FnMut` runs in place.
#[doc(hidden)]
pub trait MutableCall<Params> {
    fn runs_as_copy(&self) -> bool {
        false
    }
}

/// Any other is an `FnOnce`. A call can take that from a `Copy` value, or from behind a reference, only by copying.
#[doc(hidden)]
pub trait CopiedCall<Marker> {
    fn runs_as_copy(&self) -> bool {
        true
    }
}

impl<T: Copy> CopiedCall<()> for &Site<T> {}
impl<T> CopiedCall<[(); 0]> for &Site<&mut T> {}

/// What is left is moved, and may be a parameter that stands for a `&mut`. Lookup tries `&mut self` last.
#[doc(hidden)]
pub trait MovedCall {
    fn runs_as_copy(&mut self) -> bool {
        false
    }
}

impl<T> MovedCall for &Site<T> {}

probe!(fn error_conversion() -> Option<CalleeFn> {
    ConvertedError(&self) [T, E, U, F: mirrors::From<E>] Site<(Result<T, E>, Result<U, F>)> =>
        Some(F::from_marked_as_device.body()),
    KeptError(&self) [T] &Site<T> => None,
});

// The host can make each variant of an element, and the `None` of any `Option`.
probe!(fn variant_that_passes() -> fn() -> Option<usize> {
    ElementVariant(&self) [T: Element + Record, F: Fn(&T) -> bool + Copy] Site<(T, F)> => || {
        let passes = |tag: &usize| conjure::<F>()(&T::from_words(&mut Words::Wide(&[*tag as u64])));
        (0..T::DECLARATION.variants.len()).find(passes)
    },
    OptionVariant(&self) [T, F: Fn(&Option<T>) -> bool + Copy] &Site<(Option<T>, F)> =>
        || Some(usize::from(!conjure::<F>()(&None))),
    OtherVariant(&mut self) [T] &Site<T> => || None,
});

probe!(fn is_named() -> bool {
    NamedReceiver(&self) [B, T: Named + ?Sized, const OPAQUE: bool, R, Real: ?Sized]
        Site<Calling<Twin<Signed<B, T, OPAQUE>, R>, Real>> => true,
    OtherReceiver(&self) [T] &Site<T> => false,
});

/// A type whose inherent methods rustc can see, as opposed to a type parameter that stands for one.
pub trait Named {}

impl<T: Named + ?Sized> Named for &T {}
impl<T: Named + ?Sized> Named for &mut T {}
impl<T> Named for [T] {}
impl<T, const K: usize> Named for [T; K] {}
impl<T> Named for Option<T> {}
impl<T, E> Named for Result<T, E> {}
impl<T> Named for std::ops::Range<T> {}
impl<T> Named for std::ops::RangeInclusive<T> {}
impl Named for std::cmp::Ordering {}
impl<T, const N: usize> Named for crate::View<T, N> {}
#[cfg(feature = "complex")]
impl<T> Named for num_complex::Complex<T> {}
#[cfg(feature = "half")]
impl Named for half::f16 {}
#[cfg(feature = "half")]
impl Named for half::bf16 {}

/// A primitive that the source names, as opposed to a type parameter that stands for one.
pub trait Concrete {}

macro_rules! concrete {
    ($($ty:ty)*) => { $(impl Concrete for $ty {} impl Named for $ty {})* };
}
concrete!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);
