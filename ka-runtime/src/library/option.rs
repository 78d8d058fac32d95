//! The methods of `Option` and `Ordering`.

use std::cmp::Ordering;
use std::option;

use ka_macros::device;

use crate::lower::{Adapter, Intrinsic};
use crate::types::DeviceType;

#[device(extension)]
impl<T> OptionMethods<T> for Option<T> {
    fn is_some(&self) -> bool {
        matches!(self, Some(_))
    }

    fn is_none(&self) -> bool {
        !self.is_some()
    }

    /// The macros write `expect` with this.
    fn __ka_expect(self) -> Option<T> {
        self
    }

    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, test)
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn as_mut(&mut self) -> Option<&mut T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    #[intrinsic(Intrinsic::Adapt(Adapter::Whole))]
    fn iter(&self) -> option::Iter<'_, T> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Whole))]
    fn iter_mut(&mut self) -> option::IterMut<'_, T> {}

    fn unwrap(self) -> T {
        let Some(value) = self else { panic!("called `Option::unwrap()` on a `None` value") };
        value
    }

    fn unwrap_or(self, default: T) -> T {
        if let Some(value) = self { value } else { default }
    }

    fn unwrap_or_else<F: FnOnce() -> T>(self, default: F) -> T {
        if let Some(value) = self { value } else { default() }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default + DeviceType,
    {
        self.unwrap_or(T::default())
    }

    fn map<U, F: FnOnce(T) -> U>(self, map: F) -> Option<U> {
        Some(map(self?))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, map: F) -> U {
        if let Some(value) = self { map(value) } else { default }
    }

    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, default: D, map: F) -> U {
        if let Some(value) = self { map(value) } else { default() }
    }

    fn and_then<U, F: FnOnce(T) -> Option<U>>(self, next: F) -> Option<U> {
        next(self?)
    }

    fn filter<P: FnOnce(&T) -> bool>(self, keep: P) -> Option<T> {
        let value = self?;
        if keep(&value) { Some(value) } else { None }
    }

    fn or(self, other: Option<T>) -> Option<T> {
        if self.is_some() { self } else { other }
    }

    fn or_else<F: FnOnce() -> Option<T>>(self, other: F) -> Option<T> {
        if self.is_some() { self } else { other() }
    }

    fn and<U>(self, other: Option<U>) -> Option<U> {
        if self.is_some() { other } else { None }
    }

    fn ok_or<E>(self, error: E) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error) }
    }

    fn ok_or_else<E, F: FnOnce() -> E>(self, error: F) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error()) }
    }

    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    fn take(&mut self) -> Option<T> {
        std::mem::replace(self, None)
    }

    fn replace(&mut self, value: T) -> Option<T> {
        std::mem::replace(self, Some(value))
    }
}

#[device(extension)]
impl<T: Copy> BorrowedOptionMethods<T> for Option<&T> {
    fn copied(self) -> Option<T> {
        Some(*self?)
    }
}

#[device(extension)]
impl OrderingMethods for Ordering {
    fn is_lt(self) -> bool {
        self == Ordering::Less
    }

    fn is_le(self) -> bool {
        self != Ordering::Greater
    }

    fn is_eq(self) -> bool {
        self == Ordering::Equal
    }

    fn is_ne(self) -> bool {
        self != Ordering::Equal
    }

    fn is_ge(self) -> bool {
        self != Ordering::Less
    }

    fn is_gt(self) -> bool {
        self == Ordering::Greater
    }

    fn then(self, other: Ordering) -> Ordering {
        if self.is_eq() { other } else { self }
    }

    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering {
        if self.is_eq() { other() } else { self }
    }

    fn reverse(self) -> Ordering {
        0_i8.cmp(&(self as i8))
    }
}
