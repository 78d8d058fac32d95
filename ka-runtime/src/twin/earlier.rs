//! The receivers that method lookup tries before it comes to a twin's.
//!
//! For a value of type `X` it tries `X`, `&X` and `&mut X`, and then the same for `*X`. A method of the original's
//! name for one of those would hide it, so the macros call that name on each, beside a rival that must be the only
//! candidate.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{Calling, Signed, Site, Twin};
use crate::View;

/// The receiver of a standard trait's comparison. References pass those on, so only `T` itself can hide one.
pub struct Compared<T: ?Sized>(Site<T>);

/// What a rival returns. The name explains rustc's error.
pub struct NoMethodThatIsNotDeviceComesFirst;

/// Both methods are a rival's.
pub fn all_clear(_: NoMethodThatIsNotDeviceComesFirst, _: NoMethodThatIsNotDeviceComesFirst) {}

/// The questions for one call. `N` fills the places that need none.
pub trait Earlier {
    /// Two types that must lack the method even when borrowed, and two that must lack it as they are.
    type Receivers<N>;

    /// Values of those types.
    fn earlier<N>(&self) -> Self::Receivers<N> {
        unreachable!("the copy of a kernel's body never runs")
    }
}

macro_rules! earlier {
    ($([$($generics:tt)*] $value:ty => $receiver:ty: $receivers:ty;)*) => {$(
        impl<$($generics)*, B, R, const OPAQUE: bool> Earlier
            for Site<Calling<Twin<Signed<B, $receiver, OPAQUE>, R>, $value>>
        {
            type Receivers<N> = $receivers;
        }
    )*};
}

/// The cases that are alike behind either kind of reference.
macro_rules! behind {
    ($($mut:ident)?) => {earlier! {
        ['a, T] &'a $($mut)? T => T: (&'a $($mut)? T, N, N, N);
        ['a, 'b, T] &'a $($mut)? &'b T => T: (&'a $($mut)? &'b T, &'b T, N, N);
        ['a, 'b, T] &'a $($mut)? &'b mut T => T: (&'a $($mut)? &'b mut T, &'b mut T, N, N);
        ['a, 'b, T] &'a $($mut)? &'b mut T => &'b T: (&'a $($mut)? &'b mut T, &'b mut T, T, N);
        ['a, T, const K: usize] &'a $($mut)? [T; K] => &'a [T]: (&'a $($mut)? [T; K], [T; K], N, N);
    }};
}

/// The cases of a type that no method can take by value.
macro_rules! without_size {
    ([$($generics:tt)*] $ty:ty) => {earlier! {
        ['a, $($generics)*] $ty => &'a $ty: (N, N, N, N);
        ['a, $($generics)*] $ty => &'a mut $ty: (N, N, &'a $ty, N);
        ['a, $($generics)*] &'a mut $ty => &'a $ty: (&'a mut $ty, N, N, N);
    }};
}

without_size!([T][T]);
without_size!([T, const K: usize] View<T, K>);
behind!();
behind!(mut);

earlier! {
    [T: ?Sized] T => T: (N, N, N, N);
    ['a, T] T => &'a T: (N, N, T, N);
    ['a, T] T => &'a mut T: (N, N, T, &'a T);
    [T] T => Compared<T>: (N, N, T, N);
    ['a, T] &'a T => Compared<T>: (N, N, N, N);
    ['a, T] &'a mut T => &'a T: (&'a mut T, N, T, N);
    ['a, T, const K: usize] [T; K] => &'a [T]: ([T; K], N, N, N);
    ['a, T, const K: usize] [T; K] => &'a mut [T]: ([T; K], N, &'a [T], N);
    ['a, T, const K: usize] &'a mut [T; K] => &'a mut [T]: (&'a mut [T; K], [T; K], &'a [T], N);
}

// Behind more references than are listed, the last two are asked about. A blanket impl has those as well.
impl<T, X: Deref + ?Sized> Deref for Site<Calling<T, X>> {
    type Target = Site<Calling<T, X::Target>>;

    fn deref(&self) -> &Self::Target {
        &Site(PhantomData)
    }
}
