//! The one error type of the library.

use std::fmt;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The device asked for is missing, or its cargo feature is off.
    NoDevice,
    /// An argument makes no sense: a wrong shape, an array of another device, a list with duplicates.
    InvalidArgument,
    /// The device lacks a feature, or a size is past one of its limits.
    Unsupported,
    /// There is not enough memory.
    OutOfMemory,
    /// A kernel could not be compiled.
    Compile,
    /// A kernel indexed out of bounds, divided by zero or failed an assertion.
    Fault,
    /// The driver reported a failure.
    Driver,
}

/// An error, with a message that says what happened, where, and what to do.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// Makes an error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

// `main` and `unwrap` print this form, so it reads as a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] of the named [`ErrorKind`] with a formatted message.
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)+)))
    };
}
