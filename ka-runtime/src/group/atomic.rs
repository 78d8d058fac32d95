//! Atomic operations on a scalar in an array or in shared memory, a struct's field too.
//!
//! Each gives the old value, and orders no other access. Integers wrap. On the host they are plain operations.

use std::mem::replace;

use ka_macros::device;

use crate::lower::{Arithmetic, AtomicIntrinsic, Intrinsic};
use crate::types::{Flat, Integer, Number};

/// A number that atomic operations work on: an integer or a float of 32 or 64 bits.
#[diagnostic::on_unimplemented(
    message = "there are no atomics on `{Self}`; use an integer or a float of 32 or 64 bits"
)]
pub trait Atomic: Number {
    #[doc(hidden)]
    const IS_FLOAT: bool;

    #[doc(hidden)]
    fn plus(self, other: Self) -> Self;

    #[doc(hidden)]
    fn minus(self, other: Self) -> Self;
}

macro_rules! atomics {
    ($is_float:literal $add:ident $sub:ident: $($ty:ty)*) => {$(
        impl Atomic for $ty {
            const IS_FLOAT: bool = $is_float;

            fn plus(self, other: Self) -> Self {
                self.$add(other)
            }

            fn minus(self, other: Self) -> Self {
                self.$sub(other)
            }
        }
    )*};
}
atomics!(false wrapping_add wrapping_sub: i32 u32 i64 u64 isize usize);
const _: () = {
    use std::ops::{Add, Sub};
    atomics!(true add sub: f32 f64);
};

/// Adds to a place.
#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::Combine(Arithmetic::Add)))]
pub fn atomic_add<T: Atomic>(place: &mut T, value: T) -> T {
    replace(place, place.plus(value))
}

/// Subtracts from a place.
#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::Combine(Arithmetic::Sub)))]
pub fn atomic_sub<T: Atomic>(place: &mut T, value: T) -> T {
    replace(place, place.minus(value))
}

/// Keeps in a place the bits that the value has too.
#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::Combine(Arithmetic::BitAnd)))]
pub fn atomic_and<T: Atomic + Integer>(place: &mut T, value: T) -> T {
    replace(place, *place & value)
}

/// Sets the value's bits in a place.
#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::Combine(Arithmetic::BitOr)))]
pub fn atomic_or<T: Atomic + Integer>(place: &mut T, value: T) -> T {
    replace(place, *place | value)
}

/// Flips the value's bits in a place.
#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::Combine(Arithmetic::BitXor)))]
pub fn atomic_xor<T: Atomic + Integer>(place: &mut T, value: T) -> T {
    replace(place, *place ^ value)
}

/// Writes to a place.
#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::Swap))]
pub fn atomic_swap<T: Atomic>(place: &mut T, value: T) -> T {
    replace(place, value)
}

/// Writes `new` to a place if it has the bits of `expected`. The old value tells whether it had.
#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::CompareSwap))]
pub fn atomic_compare_exchange<T: Atomic>(place: &mut T, expected: T, new: T) -> T {
    if same_bits(*place, expected) { replace(place, new) } else { *place }
}

/// Lowers a place to the value, if that is less. As with `f32::min`, a NaN loses to any number.
#[device(library)]
pub fn atomic_min<T: Atomic>(place: &mut T, value: T) -> T {
    if T::IS_FLOAT { replace_unless(place, value, |old| old <= value) } else { integer_min(place, value) }
}

/// Raises a place to the value, if that is greater. As with `f32::max`, a NaN loses to any number.
#[device(library)]
pub fn atomic_max<T: Atomic>(place: &mut T, value: T) -> T {
    if T::IS_FLOAT { replace_unless(place, value, |old| old >= value) } else { integer_max(place, value) }
}

#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::Combine(Arithmetic::Min)))]
fn integer_min<T: Atomic>(place: &mut T, value: T) -> T {
    replace_unless(place, value, |old| old <= value)
}

#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::Combine(Arithmetic::Max)))]
fn integer_max<T: Atomic>(place: &mut T, value: T) -> T {
    replace_unless(place, value, |old| old >= value)
}

#[device(library)]
fn replace_unless<T: Atomic>(place: &mut T, value: T, stays: impl Fn(T) -> bool) -> T {
    let is_nan = value.partial_cmp(&value).is_none();
    // A plain read would race, so the first exchange starts from a guess.
    let mut old = T::ZERO;
    loop {
        let found = atomic_compare_exchange(place, old, if is_nan || stays(old) { old } else { value });
        if same_bits(found, old) || is_nan || stays(found) {
            return found;
        }
        old = found;
    }
}

#[device(library)]
#[intrinsic(Intrinsic::Atomic(AtomicIntrinsic::SameBits))]
fn same_bits<T: Atomic>(a: T, b: T) -> bool {
    *Flat::of(&a).words == *Flat::of(&b).words
}
