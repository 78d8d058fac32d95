//! For each standard trait that kernels use, a subtrait that holds its twins. `#[device]` on an impl writes both.

use std::cmp::Ordering;
use std::{cmp, convert, ops};

use ka_macros::device;

use super::Builtin;
use crate::array::{View, ViewIndex};
use crate::lower::{Arithmetic, Comparison, Intrinsic};
use crate::twin::Site;
use crate::twin::tags::{Constant, Indexing};
use crate::types::{DeviceType, Element, Number};

/// Declares a mirror, with the message that a user gets who has a plain impl of its trait.
macro_rules! mirror {
    ($($definition:tt)*) => {
        #[doc(hidden)]
        #[diagnostic::on_unimplemented(
            message = "this operation on `{Self}` is not available in kernels",
            label = "this needs an impl that is marked `#[device]`",
            note = "put `#[device]` on the impl; where the trait is derived, write the impl by hand"
        )]
        #[device(mirror)]
        $($definition)*
    };
}

macro_rules! arithmetic {
    ($($name:ident $method:ident $assign:ident $assign_method:ident,)*) => {$(
        mirror! {
            pub trait $name<R = Self>: ops::$name<R> + Sized {
                fn $method(self, right: R) -> Self::Output;
            }
        }

        #[device(mirror)]
        impl<L: Builtin + ops::$name<R>, R: Builtin> ops::$name<R> for L {
            #[intrinsic(Intrinsic::Arithmetic(Arithmetic::$name))]
            fn $method(self, right: R) -> Self::Output {}
        }

        mirror! {
            pub trait $assign<R = Self>: ops::$assign<R> {
                fn $assign_method(&mut self, right: R);
            }
        }

        #[device(mirror)]
        impl<L: Builtin + ops::$assign<R>, R: Builtin> ops::$assign<R> for L {
            #[intrinsic(Intrinsic::Compound(Arithmetic::$name))]
            fn $assign_method(&mut self, right: R) {}
        }
    )*};
}

arithmetic! {
    Add add AddAssign add_assign, Sub sub SubAssign sub_assign, Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign, Rem rem RemAssign rem_assign, BitAnd bitand BitAndAssign bitand_assign,
    BitOr bitor BitOrAssign bitor_assign, BitXor bitxor BitXorAssign bitxor_assign, Shl shl ShlAssign shl_assign,
    Shr shr ShrAssign shr_assign,
}

macro_rules! unary {
    ($($name:ident $method:ident),*) => {$(
        mirror! {
            pub trait $name: ops::$name + Sized {
                fn $method(self) -> Self::Output;
            }
        }

        #[device(mirror)]
        impl<T: Builtin + ops::$name> ops::$name for T {
            #[intrinsic(Intrinsic::$name)]
            fn $method(self) -> Self::Output {}
        }
    )*};
}
unary!(Neg neg, Not not);

mirror! {
    pub trait PartialEq<R = Self>: cmp::PartialEq<R> + Sized {
        fn eq(&self, other: &R) -> bool;

        fn ne(&self, other: &R) -> bool {
            !(*self == *other)
        }
    }
}

#[device(mirror)]
impl<L: Builtin + cmp::PartialEq<R>, R: Builtin> cmp::PartialEq<R> for L {
    #[intrinsic(Intrinsic::Compare(Comparison::Equal))]
    fn eq(&self, other: &R) -> bool {}

    #[intrinsic(Intrinsic::Compare(Comparison::NotEqual))]
    fn ne(&self, other: &R) -> bool {}
}

mirror! {
    pub trait PartialOrd<R = Self>: cmp::PartialOrd<R> + Sized {
        fn partial_cmp(&self, other: &R) -> Option<Ordering>;

        fn lt(&self, other: &R) -> bool {
            matches!(self.partial_cmp(other), Some(Ordering::Less))
        }

        fn le(&self, other: &R) -> bool {
            matches!(self.partial_cmp(other), Some(Ordering::Less | Ordering::Equal))
        }

        fn gt(&self, other: &R) -> bool {
            matches!(self.partial_cmp(other), Some(Ordering::Greater))
        }

        fn ge(&self, other: &R) -> bool {
            matches!(self.partial_cmp(other), Some(Ordering::Greater | Ordering::Equal))
        }
    }
}

#[device(mirror)]
impl<L: Builtin + cmp::PartialOrd<R>, R: Builtin> cmp::PartialOrd<R> for L {
    fn partial_cmp(&self, other: &R) -> Option<Ordering> {
        if *self < *other {
            Some(Ordering::Less)
        } else if *self > *other {
            Some(Ordering::Greater)
        } else if *self == *other {
            Some(Ordering::Equal)
        } else {
            None
        }
    }

    #[intrinsic(Intrinsic::Compare(Comparison::Less))]
    fn lt(&self, other: &R) -> bool {}

    #[intrinsic(Intrinsic::Compare(Comparison::LessOrEqual))]
    fn le(&self, other: &R) -> bool {}

    #[intrinsic(Intrinsic::Compare(Comparison::Greater))]
    fn gt(&self, other: &R) -> bool {}

    #[intrinsic(Intrinsic::Compare(Comparison::GreaterOrEqual))]
    fn ge(&self, other: &R) -> bool {}
}

mirror! {
    pub trait Ord: cmp::Ord + PartialOrd {
        fn cmp(&self, other: &Self) -> Ordering;

        fn min(self, other: Self) -> Self {
            if other < self { other } else { self }
        }

        fn max(self, other: Self) -> Self {
            if other < self { self } else { other }
        }

        fn clamp(self, min: Self, max: Self) -> Self {
            assert!(min <= max);
            if self < min {
                min
            } else if self > max {
                max
            } else {
                self
            }
        }

        /// Whether `cmp` gives `Greater`. For built-in types that takes one comparison.
        fn compares_as_greater(&self, other: &Self) -> bool {
            self.cmp(other).is_gt()
        }
    }
}

#[device(mirror)]
impl<T: Builtin + cmp::Ord> cmp::Ord for T {
    fn cmp(&self, other: &Self) -> Ordering {
        if *self < *other {
            Ordering::Less
        } else if *self > *other {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
    }

    #[intrinsic(Intrinsic::Extreme(Arithmetic::Min))]
    fn min(self, other: Self) -> Self {}

    #[intrinsic(Intrinsic::Extreme(Arithmetic::Max))]
    fn max(self, other: Self) -> Self {}

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max);
        // This order keeps `self` on a tie with either bound.
        min.max(self).min(max)
    }

    #[intrinsic(Intrinsic::Compare(Comparison::Greater))]
    fn compares_as_greater(&self, other: &Self) -> bool {}
}

mirror! {
    pub trait Index<I>: ops::Index<I> {
        fn index(&self, index: I) -> &Self::Output;
    }
}

/// What `base[index]` is in the copy of a body. As a method it goes through references as indexing does.
pub trait Indexed<I>: ops::Index<I> {
    /// Gives the site the types.
    fn index_in_a_kernel(&self, _: Site<Indexing<Self, I>>, index: I) -> &Self::Output {
        &self[index]
    }
}

impl<A: ops::Index<I> + ?Sized, I> Indexed<I> for A {}

mirror! {
    pub trait IndexMut<I>: ops::IndexMut<I> + Index<I> {
        fn index_mut(&mut self, index: I) -> &mut Self::Output;
    }
}

macro_rules! indexed {
    ($([$($generics:tt)*] $ty:ty, $index:ty;)*) => {$(
        #[device(mirror)]
        impl<$($generics)*> ops::Index<$index> for $ty {
            #[intrinsic(Intrinsic::Index { writes: false })]
            fn index(&self, index: $index) -> &Self::Output {}
        }

        #[device(mirror)]
        impl<$($generics)*> ops::IndexMut<$index> for $ty {
            #[intrinsic(Intrinsic::Index { writes: true })]
            fn index_mut(&mut self, index: $index) -> &mut Self::Output {}
        }
    )*};
}

indexed! {
    [T] [T], usize;
    [T, const K: usize] [T; K], usize;
    [T: Element, I: ViewIndex<N>, const N: usize] View<T, N>, I;
}

mirror! {
    pub trait From<T>: convert::From<T> {
        fn from(value: T) -> Self;
    }
}

/// A primitive that `From` can make a number of.
pub trait Widens {}
impl<T: Number> Widens for T {}
impl Widens for bool {}

#[device(mirror)]
impl<T: Widens, U: Number + convert::From<T>> convert::From<T> for U {
    #[intrinsic(Intrinsic::Cast)]
    fn from(value: T) -> Self {}
}

mirror! {
    pub trait Into<T>: convert::Into<T> {
        fn into(self) -> T;
    }
}

#[device(mirror)]
impl<T: convert::Into<U>, U: From<T>> convert::Into<U> for T {
    fn into(self) -> U {
        U::from(self)
    }
}

mirror! {
    pub trait Default: std::default::Default + DeviceType {
        #[intrinsic(Intrinsic::Constant(|| Constant::of(&<Self as std::default::Default>::default())))]
        fn default() -> Self;
    }
}

impl<T: std::default::Default + DeviceType> Default for T {}

mirror! {
    pub trait Clone: Element {
        #[intrinsic(Intrinsic::Clone)]
        fn clone(&self) -> Self;
    }
}

impl<T: Element> Clone for T {}
