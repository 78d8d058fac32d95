//! The IR, compiler passes, arrays and launch logic of `kernel-abstractions`.
//!
//! Users depend on `kernel-abstractions`. A backend depends on this crate and implements [`backend::Backend`].

pub mod backend;
mod error;
pub mod ir;
pub mod passes;

pub use error::{Error, ErrorKind, Result};
