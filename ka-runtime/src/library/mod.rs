//! The standard library's methods, written in the kernel language.
//!
//! Most of these have no original: `#[device(mirror)]` keeps only the twin, since the host has the standard library.

pub mod algorithms;
#[cfg(feature = "complex")]
mod complex;
mod float;
#[cfg(feature = "half")]
mod half;
mod integer;
pub mod mirrors;
#[cfg(any(feature = "complex", feature = "half"))]
mod operators;
mod option;
mod result;
mod sequence;

pub use float::Float;

/// A type whose operators lowering knows: a primitive, or a reference, tuple, array, `Option` or `Result` of
/// such types.
pub trait Builtin {}

impl<T: Builtin> Builtin for &T {}
impl<T: Builtin> Builtin for &mut T {}
impl<T: Builtin, const K: usize> Builtin for [T; K] {}
impl<T: Builtin> Builtin for Option<T> {}
impl<T: Builtin, E: Builtin> Builtin for Result<T, E> {}
impl Builtin for std::cmp::Ordering {}

/// The traits that every twin imports.
pub mod methods {
    #[cfg(feature = "complex")]
    pub use super::complex::{ComplexConstructor as _, ComplexFunctions as _, ComplexMethods as _};
    pub use super::float::{FloatBits as _, FloatMethods as _, MathMethods as _};
    #[cfg(feature = "half")]
    pub use super::half::{HalfFormat as _, HalfMethods as _};
    pub use super::integer::{BoolMethods as _, ByteMethods as _, IntegerMethods as _, NumberMethods as _};
    pub use super::mirrors::{
        Add as _, AddAssign as _, Clone as _, Default as _, Div as _, DivAssign as _, From as _, Index as _,
        IndexMut as _, Indexed as _, Into as _, Mul as _, MulAssign as _, Neg as _, Not as _, Ord as _, PartialEq as _,
        PartialOrd as _, Rem as _, Sub as _, SubAssign as _,
    };
    pub use super::option::{BorrowedOptionMethods as _, OptionMethods as _, OrderingMethods as _};
    pub use super::result::ResultMethods as _;
    pub use super::sequence::{
        ArrayMethods as _, IntoIteratorMethods as _, IteratorMethods as _, RangeMethods as _, SliceMethods as _,
    };
    pub use crate::twin::Variants as _;
    pub use crate::twin::earlier::Earlier as _;
    pub use crate::twin::imports::NotImported as _;
    pub use crate::twin::probes::{
        ConvertedError as _, CopiedCall as _, CopyType as _, ElementVariant as _, KeptError as _, KnownType as _,
        MovedCall as _, MutableCall as _, MutableIndex as _, MutableLiteral as _, NamedReceiver as _,
        OptionVariant as _, OtherOperands as _, OtherReceiver as _, OtherType as _, OtherVariant as _,
        PrimitiveOperands as _, SharedIndex as _, SharedLiteral as _, UnknownType as _,
    };
}

/// The standard library's macros that kernels can call, and the crates that have them.
pub mod macros {
    pub use ::{core, std};
    pub use std::{
        assert, assert_eq, assert_ne, cfg, column, debug_assert, debug_assert_eq, debug_assert_ne, eprint, eprintln,
        line, matches, panic, print, println, todo, unimplemented, unreachable,
    };
}

/// The standard library's free functions.
pub mod functions {
    use ka_macros::device;

    use crate::lower::Intrinsic;

    #[device(mirror)]
    #[intrinsic(Intrinsic::FromFn(N))]
    pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(make: F) -> [T; N] {}

    #[device(mirror)]
    pub fn min<T: Ord>(a: T, b: T) -> T {
        a.min(b)
    }

    #[device(mirror)]
    pub fn max<T: Ord>(a: T, b: T) -> T {
        a.max(b)
    }

    #[device(mirror)]
    pub fn replace<T>(place: &mut T, value: T) -> T {
        let old = *place;
        *place = value;
        old
    }

    #[device(mirror)]
    pub fn take<T: Default + crate::DeviceType>(place: &mut T) -> T {
        replace(place, T::default())
    }

    #[device(mirror)]
    pub fn swap<T>(a: &mut T, b: &mut T) {
        (*a, *b) = (*b, *a);
    }
}
