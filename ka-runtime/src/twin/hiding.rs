//! Lets the macros ask about the type of a generic impl from a module that can name neither it nor its bounds.
//!
//! `I` stands for the impl, and `A` is a tuple of arguments for its parameters.

use std::marker::PhantomData;

/// Implemented for the arguments that meet the impl's bounds.
pub trait Implementor<A> {
    /// The type that the impl is for.
    type Type: ?Sized;
}

/// Its `FITS` says whether the arguments meet the bounds: an inherent constant comes before [`Misfit`]'s.
pub struct Fit<I, A>(PhantomData<(I, A)>);

impl<I: Implementor<A>, A> Fit<I, A> {
    /// They do.
    pub const FITS: bool = true;
}

/// See [`Fit`].
pub trait Misfit {
    /// They do not.
    const FITS: bool = false;
}

impl<I, A> Misfit for Fit<I, A> {}

/// The impl's type if `ASKED`, and otherwise a type with no methods.
pub type Subject<const ASKED: bool, I, A> = <Switch<ASKED, I> as Implementor<A>>::Type;

/// See [`Subject`].
pub struct Switch<const ASKED: bool, I>(PhantomData<I>);

impl<I: Implementor<A>, A> Implementor<A> for Switch<true, I> {
    type Type = I::Type;
}

impl<I, A> Implementor<A> for Switch<false, I> {
    type Type = ();
}
