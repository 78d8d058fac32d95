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

/// Implements the impl's type if `ASKED`. Otherwise that is a type with no methods, and the arguments are `Tried`.
pub struct Switch<const ASKED: bool, I, Tried>(PhantomData<(I, Tried)>);

impl<I: Implementor<A>, Tried, A> Implementor<A> for Switch<true, I, Tried> {
    type Type = I::Type;
}

impl<I, Tried> Implementor<Tried> for Switch<false, I, Tried> {
    type Type = ();
}

/// The place of the first answer that is true, or zero.
pub const fn first(answers: &[bool]) -> usize {
    let mut place = 0;
    while place < answers.len() && !answers[place] {
        place += 1;
    }
    place % answers.len()
}

/// The primitive at a place in the macros' list.
pub type Primitive<const PLACE: usize> = <() as Implementor<USIZE<PLACE>>>::Type;

macro_rules! primitives {
    ($($place:literal $ty:ident)*) => {$(impl Implementor<USIZE<$place>> for () { type Type = $ty; })*};
}
primitives!(0 f32 1 f64 2 i32 3 u32 4 i8 5 u8 6 i16 7 u16 8 i64 9 u64 10 isize 11 usize);

macro_rules! holders {
    ($($holder:ident $ty:ident)*) => {$(
        /// A const argument as a type.
        pub struct $holder<const VALUE: $ty>;
    )*};
}
holders!(BOOL bool I8 i8 I16 i16 I32 i32 I64 i64 ISIZE isize U8 u8 U16 u16 U32 u32 U64 u64 USIZE usize);

/// What a name gives that is no inherent method of `T`. Unlike a function, it has a size.
pub struct Absence<T: ?Sized>(#[allow(dead_code)] u8, PhantomData<*const T>);

impl<T: ?Sized> Absence<T> {
    /// The only value.
    pub const NEW: Self = Self(0, PhantomData);
}

/// Whether a name gave a method.
pub const fn is_found<T>(_: &T) -> bool {
    size_of::<T>() == 0
}

/// As [`is_found`], for what a closure gives.
pub const fn gives_found<T>(_: &impl Fn() -> T) -> bool {
    size_of::<T>() == 0
}

/// Infers the arguments that were left open, if no method was found to do that.
pub trait Settle {
    /// Nothing but that.
    fn settle(&self) {}
}

impl<T: ?Sized> Settle for (&Absence<T>, Absence<T>) {}
impl<T, U> Settle for &(T, U) {}

/// The answer for the one among some standard types that differs at most in its arguments from the type of this name.
pub fn answer_for(name: &str, types: &[fn() -> &'static str], answers: &[bool]) -> bool {
    fn kind(name: &str) -> &str {
        match name.strip_prefix("&mut ").or(name.strip_prefix('&')) {
            Some(referent) => kind(referent),
            None if !name.starts_with('[') => name.split('<').next().unwrap_or(name),
            None if name[..name.len() - 1].trim_end_matches(char::is_numeric).ends_with("; ") => "array",
            None => "slice",
        }
    }
    types.iter().zip(answers).any(|(ty, &answer)| answer && kind(ty()) == kind(name))
}
