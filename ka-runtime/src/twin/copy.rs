//! What the never-run copy of a body calls. Only the signatures matter: each ties a site to a type.

use super::probes::MutableCall;
use super::tags::Constant;
use super::{Body, CalleeFn, Calling, Func, Site, StandsFor, Twin};
use crate::types::{Record, Words};

macro_rules! never_run {
    ($($(#[$doc:meta])* fn $name:ident[$($generics:tt)*]($($param:ty),*) -> $result:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name<$($generics)*>($(_: $param),*) -> $result {
            unreachable!("the copy of a kernel's body never runs")
        }
    )*};
}

never_run! {
    /// A value of the site's type.
    fn value_at[T](Site<T>) -> T;
    /// The site has this value's type.
    fn is[T](Site<T>, T) -> T;
    /// As [`is`], without moving the value.
    fn at['a, T: ?Sized](Site<T>, &'a T) -> &'a T;
    /// An operator's first operand.
    fn left[L, R](Site<(L, R)>, L) -> L;
    /// An operator's second operand.
    fn right[L, R](Site<(L, R)>, R) -> R;
    /// As [`left`], without moving the value.
    fn left_at['a, L, R](Site<(L, R)>, &'a L) -> &'a L;
    /// As [`right`], without moving the value.
    fn right_at['a, L, R](Site<(L, R)>, &'a R) -> &'a R;
    /// What `?` returns.
    fn returned[T, R](Site<(T, R)>) -> R;
    /// The first site has a closure that gives a unit variant of the second.
    fn unit_variant[T, F: Fn() -> T](Site<(T, F)>, Site<T>, F) -> ();
    /// The first site has the constructor of a tuple variant of the second.
    fn tuple_variant[T, F: Constructor<T, Params>, Params](Site<(T, F)>, Site<T>, F) -> ();
    /// The first site has a closure that tests for a variant of the second.
    fn tested_variant[T, F: Fn(&T) -> bool](Site<(T, F)>, Site<T>, F) -> ();
    /// `[value; N]`.
    fn repeat[T, const N: usize](T) -> [T; N];
    /// The site has the callee of this call.
    fn call[B, R](Site<Twin<B, R>>, Twin<B, R>) -> R;
    /// As [`call`], in a user's code.
    fn users_call[B, R, Real: ?Sized](Site<Calling<Twin<B, R>, Real>>, Twin<B, R>) -> R;
    /// The site has the receiver of a user's call.
    fn receiver['a, T, X: ?Sized](Site<Calling<T, X>>, &'a X) -> &'a X;
    /// The site has this function, and the body of the twin that is given beside it.
    fn function[F, G: TwinOf<F, Params, B>, Params, B](Site<Calling<Twin<B, ()>, F>>, F, G) -> F;
    /// The site has the types of the parameters of a `func!`.
    fn func_at[P, F, C](Site<P>) -> Func<P, F, C>;
    /// The site has a closure that lends a constant, which may be too large for a stack.
    fn constant[T, F: Fn(fn(&T) -> Constant) -> Constant](Site<(T, F)>, F) -> T;
    /// The site has a closure that formats a message.
    fn formatter[F: Fn(&mut Words) -> String](Site<F>, F) -> ();
}

/// The copy has this result type.
#[inline(always)]
pub fn copy<R>(_: Site<R>, _: impl FnOnce() -> R) {}

/// What the copy asks of a struct or an enum. Each name explains rustc's error for another type.
pub trait Variants: Record + Sized {
    /// The site of its type. As a method it goes through references, as a pattern does.
    fn is_a_device_type(&self) -> Site<Self> {
        Site(std::marker::PhantomData)
    }

    /// The path before a variant's name is its type, and so no module that could rename it.
    fn has_this_variant(_: Site<Self>) {}
}

impl<T: Record> Variants for T {}

/// A function that makes a `T`.
pub trait Constructor<T, Params> {}

/// Implemented by the twin of the function `F`.
pub trait TwinOf<F, Params, B> {}

/// A twin, as a function with these parameters.
pub trait HasBody<Params> {
    /// The body that it leads to.
    fn body(self) -> CalleeFn;
}

macro_rules! arities {
    ($($like:ident $taking:ident $returning:ident($($param:ident)*))*) => {$(
        impl<F, G, B, R, $($param),*> TwinOf<F, ($($param,)*), B> for G
        where
            F: Fn($($param),*) -> R,
            G: Fn($($param),*) -> Twin<B, R>,
        {
        }

        impl<F: FnMut($($param),*) -> R, R, $($param),*> MutableCall<($($param,)*)> for Site<F> {}

        impl<F: Fn($($param),*) -> T, T, $($param),*> Constructor<T, ($($param,)*)> for F {}

        impl<G: Fn($($param),*) -> Twin<B, R>, B: Body, R, $($param),*> HasBody<($($param,)*)> for G {
            fn body(self) -> CalleeFn {
                B::callee
            }
        }

        /// The closure, whose parameters have the site's types.
        #[inline(always)]
        pub fn $taking<F: Fn($($param),*) -> R, R, $($param),*>(_: Site<($($param,)*)>, closure: F) -> F {
            closure
        }

        /// The site of a closure with a function pointer's signature.
        #[inline(always)]
        pub fn $returning<F: FnOnce($($param),*) -> R, R, $($param),*>(_: Site<fn($($param),*) -> R>) -> Site<F> {
            Site(std::marker::PhantomData)
        }

        never_run! {
            /// The closure has the signature of the site's closure.
            fn $like[F: Fn($($param),*) -> R, G: Fn($($param),*) -> R, R, $($param),*](Site<F>, G) -> ();
        }
    )*};
}

arities! {
    like0 taking0 returning0()
    like1 taking1 returning1(P1)
    like2 taking2 returning2(P1 P2)
    like3 taking3 returning3(P1 P2 P3)
    like4 taking4 returning4(P1 P2 P3 P4)
    like5 taking5 returning5(P1 P2 P3 P4 P5)
    like6 taking6 returning6(P1 P2 P3 P4 P5 P6)
    like7 taking7 returning7(P1 P2 P3 P4 P5 P6 P7)
    like8 taking8 returning8(P1 P2 P3 P4 P5 P6 P7 P8)
    like9 taking9 returning9(P1 P2 P3 P4 P5 P6 P7 P8 P9)
    like10 taking10 returning10(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10)
    like11 taking11 returning11(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11)
    like12 taking12 returning12(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12)
}

/// Defines a function for each number of parameters.
macro_rules! pairs {
    ([$($param:ident)*] $pair:ident $($next:ident $($rest:ident)*)?) => {
        never_run! {
            /// The site has the function that a path names. It has the generic arguments of the twin beside it.
            fn $pair[F: Fn($($param),*) -> R, G: Fn($($param),*) -> T, T: StandsFor<R>, R, $($param),*]
                (Site<Calling<T, F>>, F, G) -> G;
        }
        pairs!(@more [$($param)*] $($next $($rest)*)?);
    };
    (@more [$($param:ident)*] $next:ident $($rest:ident)*) => { pairs!([$($param)* $next] $($rest)*); };
    (@more [$($param:ident)*]) => {};
}

pairs! {
    [] pair0 P1 pair1 P2 pair2 P3 pair3 P4 pair4 P5 pair5 P6 pair6 P7 pair7 P8 pair8 P9 pair9 P10 pair10 P11 pair11
    P12 pair12 P13 pair13 P14 pair14 P15 pair15 P16 pair16 P17 pair17 P18 pair18 P19 pair19 P20 pair20 P21 pair21
    P22 pair22 P23 pair23 P24 pair24 P25 pair25 P26 pair26 P27 pair27 P28 pair28 P29 pair29 P30 pair30 P31 pair31
    P32 pair32
}
