//! Whether the twin that a call reaches belongs to the function that rustc reaches.
//!
//! The copy finds a twin by another name than its original's, so a plain function can hide the original alone.

use std::any::TypeId;
use std::marker::PhantomData;

use super::{Body, Callee, Closure, Site, Twin};

/// What a twin stands for.
#[derive(Clone, Copy)]
pub(crate) enum Original {
    /// Something that is not the macros' to see, such as a method of the standard library.
    Standard,
    /// An inherent method, which nothing with the same receiver can hide.
    Inherent,
    /// A free function.
    Function(TypeId),
    /// A method of the `#[device]` trait of this name, which an inherent method with no twin may hide.
    OfTrait { id: TypeId, name: &'static str, is_hidden: bool },
    /// An inherent method of some integers, which generic code lacks.
    OfIntegers { exists: bool },
}

/// Each notes what the twin stands for.
#[allow(missing_docs)]
impl Callee {
    pub fn inherent(self) -> Self {
        Self { original: Original::Inherent, ..self }
    }

    pub fn function<F>(self, _: F) -> Self {
        Self { original: Original::Function(typeid::of::<F>()), ..self }
    }

    pub fn of_trait<F>(self, _: F, name: &'static str, is_hidden: bool) -> Self {
        Self { original: Original::OfTrait { id: typeid::of::<F>(), name, is_hidden }, ..self }
    }

    pub fn of_integers(self, exists: bool) -> Self {
        Self { original: Original::OfIntegers { exists }, ..self }
    }
}

/// How a user's code names a function.
#[derive(Clone, Copy)]
pub struct Route {
    pub(super) name: &'static str,
    /// The type of the function that rustc finds, which only a path reveals.
    pub(super) id: Option<TypeId>,
    /// Whether rustc sees the type whose member it is, and not just a parameter's bounds.
    pub(super) is_named: bool,
    /// False if a trait with a method of this name is not in scope, though its twins always are.
    pub(super) is_imported: bool,
}

impl Route {
    /// What to tell the user if rustc reaches another function than this one.
    pub(crate) fn conflict(self, original: Original) -> Option<String> {
        let name = self.name;
        match (original, self.id) {
            (Original::Function(own), Some(id)) if own != id => Some(format!(
                "this `{name}` is not `#[device]`, and hides a function of that name which is; put `#[device]` on it"
            )),
            (Original::OfTrait { id: own, name: of_trait, is_hidden }, id)
                if id.map_or(is_hidden && self.is_named, |id| id != own) =>
            {
                Some(format!(
                    "this `{name}` is not `#[device]`, and hides that of `{of_trait}`; \
                     put `#[device]` on its impl, or write `{of_trait}::{name}(..)`"
                ))
            }
            (Original::Standard, _) if self.is_named && !self.is_imported => Some(Self::of_plain_trait(name)),
            (Original::OfIntegers { exists }, _) if !(self.is_named && exists) => Some(Self::of_plain_trait(name)),
            _ => None,
        }
    }

    fn of_plain_trait(name: &str) -> String {
        format!("this `{name}` is not the one that kernels know; put `#[device]` on its trait, under another name")
    }
}

/// The body `B`, with what calls must know of its signature: the type of `self` (`Self` if it has no such
/// parameter), and whether its result has an `impl` in it.
pub struct Signed<B, Receiver: ?Sized, const OPAQUE: bool = false>(PhantomData<fn() -> (B, *const Receiver)>);

impl<B: Body, Receiver: ?Sized, const OPAQUE: bool> Body for Signed<B, Receiver, OPAQUE> {
    fn callee() -> Callee {
        B::callee()
    }
}

/// What the twin of a `#[device]` function returns.
pub type SignedTwin<B, R, Receiver, const OPAQUE: bool = false> = Twin<Signed<B, Receiver, OPAQUE>, R>;

/// As [`twin`](super::twin), for a `#[device]` function.
#[inline(always)]
pub fn signed_twin<F: Fn(Site<R>) -> Callee + Copy, R, Receiver: ?Sized, const OPAQUE: bool>(
    _: F,
) -> SignedTwin<Closure<F, R>, R, Receiver, OPAQUE> {
    Twin(PhantomData)
}

/// Implemented by what a twin returns, if its original returns `R`.
pub trait StandsFor<R> {}

impl<B, Receiver: ?Sized, R> StandsFor<R> for Twin<Signed<B, Receiver, false>, R> {}

// Each `impl` is a type of its own.
impl<B, Receiver: ?Sized, R, Other> StandsFor<Other> for Twin<Signed<B, Receiver, true>, R> {}

/// The types of a user's call: what the twin returns, and the receiver or else the function that rustc finds.
pub struct Calling<T, Real: ?Sized>(PhantomData<fn() -> (T, *const Real)>);
