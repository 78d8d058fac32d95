//! Keeps mirrors from inferring types.
//!
//! If a user's type has a `#[device]` `Mul<f32>` and a plain `Mul<f64>`, the mirror's one impl would make `2.0` an
//! `f32`, where rustc makes it an `f64`. So the bound by the mirror waits for a *gate*: an integer literal whose type
//! is open while several impls fit, until rustc settles all literals. Each bound that waits slows rustc down, so only
//! those on users' types do.

/// Gives the first operand's type back once `Self` is settled.
pub trait Gate<L: ?Sized, R> {
    /// `L`.
    type Same: ?Sized;
}

impl<L: ?Sized, R> Gate<L, R> for i32 {
    type Same = L;
}

impl<L: Derived + ?Sized, R> Gate<L, R> for u8 {
    type Same = L;
}

impl<L: ?Sized, R: Derived> Gate<L, R> for u16 {
    type Same = L;
}

/// A type with `#[derive(DeviceType)]`, or a reference to one.
pub trait Derived {}

impl<T: Derived> Derived for &T {}
impl<T: Derived> Derived for &mut T {}
