//! Questions whose answer depends on whether a bound holds.
//!
//! Each is asked of a `&Site`. Method lookup tries the impl for `Site` first, and takes that for `&Site` only if the
//! first one's bounds do not hold.

use super::tags::Indexing;
use super::{CalleeFn, Calling, HasBody, Signed, Site, Twin, conjure};
use crate::library::mirrors;
use crate::types::{DeviceType, Element, Record, Ty, Words};

macro_rules! probe {
    ($yes:ident $no:ident fn $method:ident() -> $result:ty {
        [$($strong:tt)*] $strong_site:ty => $if_so:expr, [$($weak:tt)*] $weak_site:ty => $if_not:expr
    }) => {
        #[doc(hidden)]
        pub trait $yes {
            fn $method(&self) -> $result;
        }

        impl<$($strong)*> $yes for Site<$strong_site> {
            fn $method(&self) -> $result {
                $if_so
            }
        }

        #[doc(hidden)]
        pub trait $no {
            fn $method(&self) -> $result;
        }

        impl<$($weak)*> $no for &Site<$weak_site> {
            fn $method(&self) -> $result {
                $if_not
            }
        }
    };
}

probe!(KnownType UnknownType fn ty_if_known() -> Option<fn() -> Ty> {
    [T: DeviceType] T => Some(T::ty), [T] T => None
});

probe!(PrimitiveOperands OtherOperands fn has_primitive_operands() -> bool {
    [L: Concrete, R: Concrete] (L, R) => true, [T] T => false
});

probe!(MutableIndex SharedIndex fn index_mut_if_any() -> Option<CalleeFn> {
    [A: mirrors::IndexMut<I> + ?Sized, I] Indexing<A, I> => Some(A::index_mut_marked_as_device.body()), [T] T => None
});

probe!(CopyType OtherType fn is_copy() -> bool {
    [T: Copy] T => true, [T] T => false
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

probe!(ConvertedError KeptError fn error_conversion() -> Option<CalleeFn> {
    [T, E, U, F: mirrors::From<E>] (Result<T, E>, Result<U, F>) => Some(F::from_marked_as_device.body()),
    [T] T => None
});

probe!(ElementVariant OtherVariant fn variant_if_element() -> fn() -> Option<usize> {
    [T: Element + Record, F: Fn(&T) -> bool + Copy] (T, F) => || {
        let passes = |tag: &usize| conjure::<F>()(&T::from_words(&mut Words::Wide(&[*tag as u64])));
        (0..T::DECLARATION.variants.len()).find(passes)
    },
    [T] T => || None
});

probe!(NamedReceiver OtherReceiver fn is_named() -> bool {
    [B, T: Named + ?Sized, const OPAQUE: bool, R, Real: ?Sized] Calling<Twin<Signed<B, T, OPAQUE>, R>, Real> => true,
    [T] T => false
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
