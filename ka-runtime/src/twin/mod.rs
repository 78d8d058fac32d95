//! What the macros' twins are made of.
//!
//! A twin is never called. Its return type names a closure with no data, which is made from nothing and run to get
//! the function's tree and tags. The closure holds a copy of the body that never runs either: its calls of the
//! functions in [`copy`] only give each [`Site`] a type.

mod copy;
pub mod earlier;
mod func;
pub mod gate;
pub mod hiding;
pub mod imports;
mod original;
pub mod probes;
pub mod tags;

use std::any::type_name;
use std::marker::PhantomData;

pub use copy::*;
pub use func::*;
pub use original::*;

use self::tags::Tag;
use crate::lower::Intrinsic;

/// Holds a type and no data.
pub struct Site<T: ?Sized>(pub PhantomData<fn() -> *const T>);

impl<T: ?Sized> Clone for Site<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Site<T> {}

/// The site of a value's type.
#[inline(always)]
pub fn site_of<T>(_: &T) -> Site<T> {
    Site(PhantomData)
}

/// Some of the sites of one body.
///
/// # Safety
/// `S` is made of tuples and sites alone.
#[inline(always)]
pub unsafe fn sites<S>() -> S {
    // SAFETY: such a type has no bytes.
    unsafe { std::mem::zeroed() }
}

/// What a twin returns: the original's result type, and a type that leads to its body.
pub struct Twin<B, R>(PhantomData<fn() -> (B, R)>);

/// A type that leads to a function's body.
pub trait Body {
    /// The body.
    fn callee() -> Callee;
}

/// Gives a function's body.
pub type CalleeFn = fn() -> Callee;

/// A function, with all its generic parameters chosen.
pub struct Callee {
    /// The name of its first parameter's type.
    pub(crate) receiver: &'static str,
    /// The name of its result's type.
    pub(crate) returns: &'static str,
    pub(crate) code: Code,
    pub(crate) original: Original,
}

/// What a function does.
pub enum Code {
    /// What its source says.
    Source {
        /// The encoded tree.
        syntax: &'static [u8],
        /// The user's file, or nothing for the library's code.
        file: &'static str,
        /// One for each site.
        tags: Vec<Tag>,
    },
    /// Something that lowering knows.
    Intrinsic(Intrinsic),
}

/// The [`Body`] that a closure of a twin is.
pub struct Closure<F, R>(PhantomData<fn() -> (F, R)>);

impl<F: Fn(Site<R>) -> Callee + Copy, R> Body for Closure<F, R> {
    fn callee() -> Callee {
        conjure::<F>()(Site(PhantomData))
    }
}

/// Makes a closure that captures only sites. It is `Copy`, so no destructor runs for a value that never was.
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "kernel code captured a variable of the host") };
    // SAFETY: the type has no bytes, and `zeroed` aborts if it has no values either. The macros pass only closures
    // that capture sites, which any code can make.
    unsafe { std::mem::zeroed() }
}

/// The twin whose body a closure gives.
#[inline(always)]
pub fn twin<F: Fn(Site<R>) -> Callee + Copy, R>(_: F) -> Twin<Closure<F, R>, R> {
    Twin(PhantomData)
}

/// A function with this first parameter, this result and this code.
pub fn callee<First, R>(_: Site<First>, _: Site<R>, code: Code) -> Callee {
    Callee { receiver: type_name::<First>(), returns: type_name::<R>(), code, original: Original::Standard }
}

/// The twin of `==` for an enum with no fields.
pub fn variant_equality<T, F: Fn() -> Intrinsic + Copy>(_: F) -> SignedTwin<impl Body, bool, earlier::Compared<T>> {
    signed_twin(|returns| callee(Site::<&()>(PhantomData), returns, Code::Intrinsic(conjure::<F>()())))
}
