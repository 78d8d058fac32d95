//! The methods of `Result`.

use ka_macros::device;

use crate::types::DeviceType;

#[device(extension)]
impl<T, E> ResultMethods<T, E> for Result<T, E> {
    fn ok(self) -> Option<T> {
        if let Ok(value) = self { Some(value) } else { None }
    }

    /// The macros write `expect` with this.
    fn __ka_expect(self) -> Option<T> {
        self.ok()
    }

    fn is_ok(&self) -> bool {
        matches!(self, Ok(_))
    }

    fn is_err(&self) -> bool {
        !self.is_ok()
    }

    fn err(self) -> Option<E> {
        if let Err(error) = self { Some(error) } else { None }
    }

    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.ok().is_some_and(test)
    }

    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool {
        self.err().is_some_and(test)
    }

    fn unwrap(self) -> T {
        let Ok(value) = self else { panic!("called `Result::unwrap()` on an `Err` value") };
        value
    }

    fn unwrap_or(self, default: T) -> T {
        self.ok().unwrap_or(default)
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self, default: F) -> T {
        match self {
            Ok(value) => value,
            Err(error) => default(error),
        }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default + DeviceType,
    {
        self.unwrap_or(T::default())
    }

    fn map<U, F: FnOnce(T) -> U>(self, map: F) -> Result<U, E> {
        self.and_then(|value| Ok(map(value)))
    }

    fn map_err<F, O: FnOnce(E) -> F>(self, map: O) -> Result<T, F> {
        self.or_else(|error| Err(map(error)))
    }

    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, next: F) -> Result<U, E> {
        next(self?)
    }

    fn or_else<F, O: FnOnce(E) -> Result<T, F>>(self, other: O) -> Result<T, F> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => other(error),
        }
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, map: F) -> U {
        self.ok().map_or(default, map)
    }
}
