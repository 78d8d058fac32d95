//! The methods of arrays, ranges and iterators.

use std::any::type_name;
use std::cmp::Ordering;
use std::iter::{
    Chain, Cloned, Copied, Enumerate, Filter, FilterMap, FlatMap, Flatten, Map, Product, Rev, Skip, SkipWhile, StepBy,
    Sum, Take, TakeWhile, Zip,
};
use std::ops::{Range, RangeInclusive};
use std::slice;

use ka_macros::device;

use crate::lower::{Adapter, Intrinsic, references};
use crate::twin::tags::Constant;
use crate::types::{Element, Number};

/// An array of up to this length is sorted by a fixed network, which needs no index at run time.
const LONGEST_NETWORK: usize = 32;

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
            *entry = cloned(&value);
        }
    }

    fn get(&self, place: usize) -> Option<&T> {
        if place < self.len() { Some(&self[place]) } else { None }
    }

    fn first(&self) -> Option<&T> {
        self.get(0)
    }

    fn last(&self) -> Option<&T> {
        self.get(self.len().wrapping_sub(1))
    }

    fn contains(&self, value: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|entry| *entry == *value)
    }

    fn reverse(&mut self) {
        for (place, _) in self.iter().enumerate().take(self.len() / 2) {
            self.swap(place, self.len() - 1 - place);
        }
    }

    fn sort(&mut self)
    where
        T: PartialOrd,
    {
        insertion_sort(self, |a, b| *a < *b);
    }

    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        let mut compare = compare;
        insertion_sort(self, |a, b| compare(a, b).is_lt());
    }

    fn sort_by_key<K: PartialOrd, F: FnMut(&T) -> K>(&mut self, key: F) {
        let mut key = key;
        insertion_sort(self, |a, b| key(a) < key(b));
    }

    fn sort_unstable(&mut self)
    where
        T: PartialOrd,
    {
        self.sort();
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.sort_by(compare);
    }

    fn sort_unstable_by_key<K: PartialOrd, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.sort_by_key(key);
    }
}

#[device(mirror)]
#[intrinsic(Intrinsic::Clone)]
fn cloned<T: Copy>(value: &T) -> T {}

#[device(mirror)]
fn insertion_sort<T>(entries: &mut [T], mut is_less: impl FnMut(&T, &T) -> bool) {
    if entries.len() <= LONGEST_NETWORK {
        #[unroll]
        for end in 1..entries.len() {
            // The entry stops at the first that is no greater, even if the order is not total, as with a NaN.
            let mut moves = true;
            #[unroll]
            for place in (0..end).rev() {
                let (a, b) = (entries[place], entries[place + 1]);
                moves = moves && is_less(&b, &a);
                (entries[place], entries[place + 1]) = if moves { (b, a) } else { (a, b) };
            }
        }
    } else {
        for end in 1..entries.len() {
            for place in (0..end).rev() {
                if !is_less(&entries[place + 1], &entries[place]) {
                    break;
                }
                entries.swap(place, place + 1);
            }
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

    #[intrinsic(Intrinsic::Adapt(Adapter::Copied { depth: references(type_name::<T>()).0 }))]
    fn copied<'a, T: Copy + 'a>(self) -> Copied<I>
    where
        I: Iterator<Item = &'a T>,
    {
    }

    #[intrinsic(Intrinsic::Adapt(Adapter::Cloned))]
    fn cloned<'a, T: Element>(self) -> Cloned<I>
    where
        I: Iterator<Item = &'a T>,
    {
    }

    #[intrinsic(Intrinsic::Adapt(Adapter::Map))]
    fn map<U, F: FnMut(I::Item) -> U>(self, map: F) -> Map<I, F> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Skip))]
    fn skip(self, count: usize) -> Skip<I> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Chain))]
    fn chain<U: IntoIterator<Item = I::Item>>(self, other: U) -> Chain<I, U::IntoIter> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Filter))]
    fn filter<P: FnMut(&I::Item) -> bool>(self, keep: P) -> Filter<I, P> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::FlatMap))]
    fn filter_map<U, F: FnMut(I::Item) -> Option<U>>(self, map: F) -> FilterMap<I, F> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::FlatMap))]
    fn flat_map<U: IntoIterator, F: FnMut(I::Item) -> U>(self, map: F) -> FlatMap<I, U, F> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::Flatten))]
    fn flatten(self) -> Flatten<I>
    where
        I::Item: IntoIterator,
    {
    }

    #[intrinsic(Intrinsic::Adapt(Adapter::SkipWhile))]
    fn skip_while<P: FnMut(&I::Item) -> bool>(self, skips: P) -> SkipWhile<I, P> {}

    #[intrinsic(Intrinsic::Adapt(Adapter::TakeWhile))]
    fn take_while<P: FnMut(&I::Item) -> bool>(self, takes: P) -> TakeWhile<I, P> {}

    fn reduce<F: FnMut(I::Item, I::Item) -> I::Item>(self, combine: F) -> Option<I::Item> {
        reduce_or(self, combine, None)
    }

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
        for item in temporary(self) {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(I::Item) -> bool>(&mut self, test: F) -> bool {
        let mut test = test;
        for item in temporary(self) {
            if !test(item) {
                return false;
            }
        }
        true
    }

    fn count(self) -> usize {
        self.fold(0, |count, _| count + 1)
    }

    fn find_map<U, F: FnMut(I::Item) -> Option<U>>(&mut self, map: F) -> Option<U> {
        let mut map = map;
        for item in temporary(self) {
            if let Some(found) = map(item) {
                return Some(found);
            }
        }
        None
    }

    fn find<P: FnMut(&I::Item) -> bool>(&mut self, test: P) -> Option<I::Item> {
        let mut test = test;
        for item in temporary(self) {
            if test(&item) {
                return Some(item);
            }
        }
        None
    }

    fn position<P: FnMut(I::Item) -> bool>(&mut self, test: P) -> Option<usize> {
        let mut test = test;
        temporary(self).enumerate().find_map(|(place, item)| test(item).then_some(place))
    }

    fn last(self) -> Option<I::Item> {
        self.reduce(|_, item| item)
    }

    fn min(self) -> Option<I::Item>
    where
        I::Item: Ord,
    {
        self.reduce(|least, item| if least.compares_as_greater(&item) { item } else { least })
    }

    fn max(self) -> Option<I::Item>
    where
        I::Item: Ord,
    {
        self.reduce(|most, item| if most.compares_as_greater(&item) { most } else { item })
    }

    fn min_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, compare: F) -> Option<I::Item> {
        let mut compare = compare;
        self.reduce(|least, item| if compare(&least, &item).is_gt() { item } else { least })
    }

    fn max_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, compare: F) -> Option<I::Item> {
        let mut compare = compare;
        self.reduce(|most, item| if compare(&most, &item).is_gt() { most } else { item })
    }

    fn min_by_key<K: Ord, F: FnMut(&I::Item) -> K>(self, key: F) -> Option<I::Item> {
        let mut key = key;
        let keyed = self.map(|item| (key(&item), item));
        Some(keyed.reduce(|least, next| if least.0.compares_as_greater(&next.0) { next } else { least })?.1)
    }

    fn max_by_key<K: Ord, F: FnMut(&I::Item) -> K>(self, key: F) -> Option<I::Item> {
        let mut key = key;
        let keyed = self.map(|item| (key(&item), item));
        Some(keyed.reduce(|most, next| if most.0.compares_as_greater(&next.0) { most } else { next })?.1)
    }

    fn sum<S: Number + Sum<I::Item>>(self) -> S
    where
        I::Item: Term<S>,
    {
        self.fold(empty_sum(), |total: S, item| total + number(item))
    }

    fn product<P: Number + Product<I::Item>>(self) -> P
    where
        I::Item: Term<P>,
    {
        self.fold(P::ONE, |total, item| total * number(item))
    }
}

#[device(mirror)]
#[intrinsic(Intrinsic::Reduce)]
fn reduce_or<I: Iterator, F>(items: I, combine: F, none: Option<I::Item>) -> Option<I::Item> {}

/// The iterator of a method that takes `&mut self`. It must be a temporary, since it has no state to advance.
#[device(mirror)]
#[intrinsic(Intrinsic::Temporary)]
fn temporary<I>(items: &mut I) -> I {}

/// An item for which the standard library has `Sum` and `Product`. Any other would go through a user's impl.
#[diagnostic::on_unimplemented(
    message = "in a kernel, `sum` and `product` take numbers of the result's type; use `fold`"
)]
pub trait Term<S> {}

#[diagnostic::do_not_recommend]
impl<S: Number> Term<S> for S {}
#[diagnostic::do_not_recommend]
impl<S: Number> Term<S> for &S {}

/// For floats this is negative zero.
#[device(mirror)]
#[intrinsic(Intrinsic::Constant(|| Constant::of(&std::iter::empty::<S>().sum::<S>())))]
fn empty_sum<S: Number>() -> S {}

/// A number, from itself or a reference to it.
#[device(mirror)]
#[intrinsic(Intrinsic::Cast)]
fn number<T, S>(item: T) -> S {}
