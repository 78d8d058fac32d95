//! The methods of arrays, ranges and iterators.

use std::iter::{Cloned, Copied, Enumerate, Map, Product, Rev, StepBy, Sum, Take, Zip};
use std::ops::{Range, RangeInclusive};
use std::slice;

use ka_macros::device;

use crate::lower::{Adapter, Intrinsic};
use crate::twin::tags::Constant;
use crate::types::{Element, Integer, Number};

#[device(extension)]
impl<T, const K: usize> ArrayMethods<T, K> for [T; K] {
    #[intrinsic(Intrinsic::MapArray)]
    fn map<F: FnMut(T) -> U, U>(self, map: F) -> [U; K] {}
}

#[device(extension)]
impl<T> SliceMethods<T> for [T] {
    #[intrinsic(Intrinsic::Len)]
    fn len(&self) -> usize {}

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[intrinsic(Intrinsic::Adapt(Adapter::Whole))]
    fn iter(&self) -> slice::Iter<'_, T> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Whole))]
    fn iter_mut(&mut self) -> slice::IterMut<'_, T> {}

    fn swap(&mut self, a: usize, b: usize) {
        (self[a], self[b]) = (self[b], self[a]);
    }

    fn fill(&mut self, value: T)
    where
        T: Copy,
    {
        for entry in self {
            *entry = value;
        }
    }
}

#[doc(hidden)]
#[device(mirror)]
pub trait RangeMethods<T> {
    fn contains(&self, value: &T) -> bool;
    fn is_empty(&self) -> bool;
}

#[device(mirror)]
impl<T: Number> RangeMethods<T> for Range<T> {
    fn contains(&self, value: &T) -> bool {
        self.start <= *value && *value < self.end
    }

    fn is_empty(&self) -> bool {
        !(self.start < self.end)
    }
}

#[device(mirror)]
impl<T: Number> RangeMethods<T> for RangeInclusive<T> {
    fn contains(&self, value: &T) -> bool {
        let (start, end) = ends(self);
        start <= *value && *value <= end
    }

    fn is_empty(&self) -> bool {
        let (start, end) = ends(self);
        !(start <= end)
    }
}

#[device(mirror)]
#[intrinsic(Intrinsic::Fields)]
fn ends<T>(range: &RangeInclusive<T>) -> (T, T) {}

#[device(extension)]
impl<I: IntoIterator> IntoIteratorMethods<I> for I {
    #[intrinsic(Intrinsic::Adapt(Adapter::Whole))]
    fn into_iter(self) -> I::IntoIter {}
}

#[device(extension)]
impl<I: Iterator> IteratorMethods<I> for I {
    #[intrinsic(Intrinsic::Adapt(Adapter::Rev))]
    fn rev(self) -> Rev<I> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::StepBy))]
    fn step_by(self, step: usize) -> StepBy<I> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Take))]
    fn take(self, count: usize) -> Take<I> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Enumerate))]
    fn enumerate(self) -> Enumerate<I> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Zip))]
    fn zip<U: IntoIterator>(self, other: U) -> Zip<I, U::IntoIter> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Copied))]
    fn copied(self) -> Copied<I> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Copied))]
    fn cloned<'a, T: Element>(self) -> Cloned<I>
    where
        I: Iterator<Item = &'a T>,
    {
    }

    #[intrinsic(Intrinsic::Adapt(Adapter::Map))]
    fn map<U, F: FnMut(I::Item) -> U>(self, map: F) -> Map<I, F> {}

    fn fold<A, F: FnMut(A, I::Item) -> A>(self, initial: A, combine: F) -> A {
        let (mut total, mut combine) = (initial, combine);
        for item in self {
            total = combine(total, item);
        }
        total
    }

    fn for_each<F: FnMut(I::Item)>(self, visit: F) -> () {
        let mut visit = visit;
        for item in self {
            visit(item);
        }
    }

    fn any<F: FnMut(I::Item) -> bool>(&mut self, test: F) -> bool {
        let mut test = test;
        for item in *self {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(I::Item) -> bool>(&mut self, test: F) -> bool {
        let mut test = test;
        for item in *self {
            if !test(item) {
                return false;
            }
        }
        true
    }

    fn count(self) -> usize {
        self.fold(0, |count, _| count + 1)
    }

    fn min(self) -> Option<I::Item>
    where
        I::Item: Integer,
    {
        self.fold(None, |least: Option<I::Item>, item| Some(least.unwrap_or(item).min(item)))
    }

    fn max(self) -> Option<I::Item>
    where
        I::Item: Integer,
    {
        self.fold(None, |most: Option<I::Item>, item| Some(most.unwrap_or(item).max(item)))
    }

    fn sum<S: Number + Sum<I::Item>>(self) -> S {
        self.fold(empty_sum(), |total: S, item| total + number(item))
    }

    fn product<P: Number + Product<I::Item>>(self) -> P {
        self.fold(P::ONE, |total, item| total * number(item))
    }
}

/// For floats this is negative zero.
#[device(mirror)]
#[intrinsic(Intrinsic::Constant(|| Constant::of(&std::iter::empty::<S>().sum::<S>())))]
fn empty_sum<S: Number>() -> S {}

/// A number, from itself or a reference to it.
#[device(mirror)]
#[intrinsic(Intrinsic::Cast)]
fn number<T, S>(item: T) -> S {}
