//! Loads LLVM when it is first needed. That takes some milliseconds, which small launches would not repay.

use std::fmt;
use std::sync::LazyLock;

use super::llvm::{Jit, Linked};
use super::locate;
use crate::simd::Simd;

/// The process's one LLVM, or a clause that says why there is none.
pub struct Llvm(LazyLock<Result<Jit, String>>);

// SAFETY: `first_usable` offers only files that the user has named or trusts for other libraries, or that no other
// user can have written.
static LLVM: Llvm = Llvm(LazyLock::new(|| locate::first_usable(|path| unsafe { Jit::load(path) })));

impl Llvm {
    /// `None` if it is plain, without loading anything, that there is no usable library.
    pub fn find() -> Option<&'static Self> {
        LazyLock::get(&LLVM.0).map_or_else(|| locate::first_usable(|_| Ok(())).is_ok(), Result::is_ok).then_some(&LLVM)
    }

    /// Loads the library, and tells its major version.
    pub fn version() -> Result<u32, &'static str> {
        LLVM.jit().map(|jit| jit.version)
    }

    pub(super) fn jit(&'static self) -> Result<&'static Jit, &'static str> {
        self.0.as_ref().map_err(String::as_str)
    }

    /// As [`Jit::compile`].
    pub(super) fn compile(&'static self, module: &str, symbol: &str, simd: Simd) -> Result<Linked, String> {
        self.jit()?.compile(module, symbol, simd)
    }
}

impl fmt::Display for Llvm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LLVM")?;
        Self::version().map_or(Ok(()), |version| write!(f, " {version}"))
    }
}
