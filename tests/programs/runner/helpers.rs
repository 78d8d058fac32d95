//! Generic types and functions that programs call, from another crate.

use std::cmp::Ordering;
use std::num::TryFromIntError;
use std::ops::{Add, Index, IndexMut};

use ka::Integer;
use ka::prelude::*;

/// A generic struct.
#[derive(Clone, Copy, Debug, Default, DeviceType)]
#[allow(missing_docs)]
pub struct Pair<A, B> {
    pub first: A,
    pub second: B,
}

#[device]
impl<A: Element, B: Element> Pair<A, B> {
    /// The fields in the other order.
    pub fn flipped(&self) -> Pair<B, A> {
        Pair { second: self.first, first: self.second }
    }
}

#[device]
impl<A: Element, B: Element> Add for Pair<A, B> {
    type Output = Self;

    /// One field from each side.
    fn add(self, other: Self) -> Self {
        Self { first: other.first, ..self }
    }
}

/// An enum with each form of variant.
#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceType)]
#[allow(missing_docs)]
pub enum Choice<T> {
    #[default]
    Empty,
    One(T),
    Both {
        value: T,
        flag: u8,
    },
}

/// Folds a value into 32 bits, so that a wrong bit shows.
#[device]
pub trait Digest: Copy {
    /// The digest.
    fn digest(self) -> u32;
}

macro_rules! digests {
    ($($($ty:ty),* => |$value:ident| $digest:expr;)*) => {$($(
        #[device]
        impl Digest for $ty {
            fn digest(self) -> u32 {
                let $value = self;
                $digest
            }
        }
    )*)*};
}

digests! {
    bool, u8, u16 => |value| u32::from(value);
    i8, i16, i32 => |value| value as u32;
    u32 => |value| value;
    Ordering => |value| value as u32;
    TryFromIntError => |_error| 5;
    i64, u64, isize, usize => |value| mix((value >> 32) as u32, value as u32);
    f32 => |value| if value.is_nan() { 1 } else if value == 0.0 { 0 } else { value.to_bits() };
    f64 => |value| if value.is_nan() { 1 } else if value == 0.0 { 0 } else { value.to_bits().digest() };
}

#[device]
impl Digest for () {
    fn digest(self) -> u32 {
        3
    }
}

#[device]
impl<T: Digest> Digest for Option<T> {
    fn digest(self) -> u32 {
        self.map_or(0, |value| mix(1, value.digest()))
    }
}

#[device]
impl<T: Digest, E: Digest> Digest for Result<T, E> {
    fn digest(self) -> u32 {
        match self {
            Ok(value) => mix(1, value.digest()),
            Err(error) => mix(2, error.digest()),
        }
    }
}

#[device]
impl<T: Digest> Digest for Choice<T> {
    fn digest(self) -> u32 {
        match self {
            Self::Empty => 0,
            Self::One(value) => mix(256, value.digest()),
            Self::Both { value, flag } => mix(flag.into(), value.digest()),
        }
    }
}

#[device]
impl<A: Digest, B: Digest> Digest for (A, B) {
    fn digest(self) -> u32 {
        mix(self.0.digest(), self.1.digest())
    }
}

#[device]
impl<A: Digest, B: Digest> Digest for Pair<A, B> {
    fn digest(self) -> u32 {
        (self.first, self.second).digest()
    }
}

#[device]
impl<T: Digest, const N: usize> Digest for [T; N] {
    fn digest(self) -> u32 {
        let mut digest = 0;
        for entry in self {
            note(entry, &mut digest);
        }
        digest
    }
}

/// Joins two digests.
#[device]
pub fn mix(earlier: u32, next: u32) -> u32 {
    earlier.wrapping_mul(0x0100_0193).wrapping_add(next)
}

/// Adds a value to a log.
#[device]
pub fn note<T: Digest>(value: T, log: &mut u32) {
    *log = mix(*log, value.digest());
}

/// Counts on, and gives the earlier count.
#[device]
pub fn bump<T: Integer>(count: &mut T) -> T {
    *count += T::ONE;
    *count - T::ONE
}

/// One of two places.
#[device]
pub fn either<'a, T>(first: bool, a: &'a mut T, b: &'a mut T) -> &'a mut T {
    if first { a } else { b }
}

/// Applies a function two times.
#[device]
pub fn twice<T>(value: T, mut function: impl FnMut(T) -> T) -> T {
    let once = function(value);
    function(once)
}

/// Calls a function.
#[device]
pub fn apply<A, R>(argument: A, function: impl FnOnce(A) -> R) -> R {
    function(argument)
}

/// A function that gives each result of another one call late.
#[device]
pub fn delayed<A, R>(mut earlier: R, mut function: impl FnMut(A) -> R) -> impl FnMut(A) -> R {
    move |argument| std::mem::replace(&mut earlier, function(argument))
}

/// The only value of its type.
#[device]
pub fn conversion_error() -> TryFromIntError {
    let Err(error) = u8::try_from(-1_i32) else { unreachable!() };
    error
}

/// Coerces its argument to a shared reference.
#[device]
pub fn shared<T>(reference: &T) -> &T {
    reference
}

/// Coerces its argument to a mutable reference.
#[device]
pub fn unique<T>(reference: &mut T) -> &mut T {
    reference
}

/// Coerces its argument to a slice.
#[device]
pub fn slice<T>(entries: &[T]) -> &[T] {
    entries
}

/// Coerces its argument to a mutable slice.
#[device]
pub fn slice_mut<T>(entries: &mut [T]) -> &mut [T] {
    entries
}

/// Tells which impl a call chose.
#[device]
pub trait Tagged {
    /// The impl's number.
    fn tag(self) -> u8;
}

/// Tells `Index` from `IndexMut`, by giving one place to each.
#[derive(DeviceType)]
#[allow(missing_docs)]
pub struct Split<'a, T> {
    pub read: &'a mut T,
    pub written: &'a mut T,
}

#[device]
impl<'a, T: 'a> Index<usize> for Split<'a, T> {
    type Output = &'a mut T;

    fn index(&self, _: usize) -> &Self::Output {
        &self.read
    }
}

#[device]
impl<'a, T: 'a> IndexMut<usize> for Split<'a, T> {
    fn index_mut(&mut self, _: usize) -> &mut Self::Output {
        &mut self.written
    }
}
