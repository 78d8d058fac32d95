//! What groups mean, with a thread for each item. A kernel's text compiles against this too.
//!
//! Collectives fold from left to right, so they agree with a device's tree only for associative operators.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};

use ka::Atomic;

use super::groups::Operation;

/// The most shared arrays of a program.
pub const MOST_SHARED: usize = 3;

/// What each item brought to a meeting, by its local position.
type Offers = Vec<Option<Box<dyn Any + Send + Sync>>>;

#[derive(Default)]
struct Meeting {
    remaining: usize,
    offers: Offers,
    number: usize,
    last: Arc<Offers>,
}

/// What the threads of a group share.
pub(super) struct Group {
    size: usize,
    subgroup_size: usize,
    meeting: Mutex<Meeting>,
    ended: Condvar,
    shared: [OnceLock<Box<dyn Any + Send + Sync>>; MOST_SHARED],
}

impl Group {
    pub fn new(size: usize, remaining: usize, subgroup_size: usize) -> Self {
        let meeting = Meeting { remaining, offers: (0..size).map(|_| None).collect(), ..Meeting::default() };
        Self { size, subgroup_size, meeting: meeting.into(), ended: Condvar::new(), shared: Default::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Meeting> {
        self.meeting.lock().expect("no program runs under the lock")
    }

    fn end_if_all_came(&self, meeting: &mut Meeting) {
        if meeting.offers.iter().flatten().count() == meeting.remaining {
            meeting.last = Arc::new(meeting.offers.iter_mut().map(Option::take).collect());
            meeting.number += 1;
            self.ended.notify_all();
        }
    }
}

/// Stands for an `Item`. It leaves its group when it is dropped.
pub struct Member<'a> {
    group: &'a Group,
    place: usize,
    shared_count: Cell<usize>,
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let mut meeting = self.group.lock();
        meeting.remaining -= 1;
        self.group.end_if_all_came(&mut meeting);
    }
}

/// A value that threads can exchange.
pub trait Sent: Copy + Send + Sync + 'static {}
impl<T: Copy + Send + Sync + 'static> Sent for T {}

// The methods are those of `Item`.
#[allow(missing_docs)]
impl<'a> Member<'a> {
    pub(super) fn new(group: &'a Group, place: usize) -> Self {
        Self { group, place, shared_count: Cell::new(0) }
    }

    /// Waits for the others, and gives the values of those at some places.
    fn meet<T: Sent>(&self, value: T, places: Range<usize>) -> impl Iterator<Item = (usize, T)> + use<T> {
        let mut meeting = self.group.lock();
        let number = meeting.number;
        meeting.offers[self.place] = Some(Box::new(value));
        self.group.end_if_all_came(&mut meeting);
        let meeting = self.group.ended.wait_while(meeting, |meeting| meeting.number == number);
        let offers = meeting.expect("no program runs under the lock").last.clone();
        places.filter_map(move |place| Some((place, *offers.get(place)?.as_ref()?.downcast_ref()?)))
    }

    fn fold<T: Sent>(&self, value: T, places: Range<usize>, op: impl Fn(T, T) -> T) -> Option<T> {
        self.meet(value, places).map(|(_, value)| value).reduce(op)
    }

    pub fn local_position(&self) -> isize {
        self.place as isize
    }

    pub fn group_size(&self) -> isize {
        self.group.size as isize
    }

    pub fn shared<T: Sent + Default, const M: usize>(&self, shape: [isize; M]) -> &'a Shared<T> {
        let number = self.shared_count.replace(self.shared_count.get() + 1);
        let array = self.group.shared[number].get_or_init(|| Box::new(Shared::<T>::new(shape.iter().product())));
        array.downcast_ref().expect("every item asks for the same arrays")
    }

    pub fn barrier(&self) {
        drop(self.meet((), 0..0));
    }

    pub fn is_first(&self) -> bool {
        self.fold((), 0..self.place, |(), ()| ()).is_none()
    }

    pub fn group_reduce<T: Sent>(&self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.fold(value, 0..self.group.size, op).expect("this item is there")
    }

    pub fn group_scan<T: Sent>(&self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.fold(value, 0..self.place + 1, op).expect("this item is there")
    }

    pub fn group_scan_exclusive<T: Sent>(&self, value: T, op: impl Fn(T, T) -> T) -> Option<T> {
        self.fold(value, 0..self.place, op)
    }

    pub fn group_broadcast<T: Sent>(&self, value: T, source: isize) -> T {
        self.fold(value, source as usize..source as usize + 1, |a, _| a).expect("the source is there")
    }

    pub fn group_any(&self, condition: bool) -> bool {
        self.group_reduce(condition, |a, b| a || b)
    }

    pub fn group_all(&self, condition: bool) -> bool {
        self.group_reduce(condition, |a, b| a && b)
    }

    pub fn subgroup(&self) -> Lanes<'_> {
        let first = self.place - self.place % self.group.subgroup_size;
        Lanes { member: self, places: first..first + self.group.subgroup_size }
    }
}

/// Stands for a `Subgroup`.
pub struct Lanes<'a> {
    member: &'a Member<'a>,
    places: Range<usize>,
}

// The methods are those of `Subgroup`.
#[allow(missing_docs)]
impl Lanes<'_> {
    fn lane(&self) -> isize {
        (self.member.place - self.places.start) as isize
    }

    pub fn ballot(self, condition: bool) -> u64 {
        let first = self.places.start;
        self.member.meet(condition, self.places).map(|(place, holds)| u64::from(holds) << (place - first)).sum()
    }

    pub fn shuffle<T: Sent>(self, value: T, lane: isize) -> T {
        let source = self.places.start.checked_add_signed(lane);
        self.member.meet(value, self.places).find(|(place, _)| Some(*place) == source).map_or(value, |(_, value)| value)
    }

    pub fn shuffle_up<T: Sent>(self, value: T, distance: isize) -> T {
        let lane = self.lane().wrapping_sub(distance);
        self.shuffle(value, lane)
    }

    pub fn shuffle_xor<T: Sent>(self, value: T, bits: isize) -> T {
        let lane = self.lane() ^ bits;
        self.shuffle(value, lane)
    }

    pub fn broadcast<T: Sent>(self, value: T) -> T {
        self.reduce(value, |first, _| first)
    }

    pub fn reduce<T: Sent>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.member.fold(value, self.places, op).expect("this item is there")
    }

    pub fn scan<T: Sent>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.member.fold(value, self.places.start..self.member.place + 1, op).expect("this item is there")
    }
}

/// Stands for a view that the items of a group write.
pub struct Shared<T>(Mutex<Vec<T>>);

impl<T: Sent + Default> Shared<T> {
    pub(super) fn new(len: isize) -> Self {
        Self(vec![T::default(); len as usize].into())
    }

    fn with<R>(&self, place: isize, access: impl FnOnce(&mut T) -> R) -> R {
        access(&mut self.0.lock().expect("programs keep within shared arrays")[place as usize])
    }
}

/// As [`super::groups::load`].
pub fn load<T: Sent + Default>(array: &Shared<T>, place: isize) -> T {
    array.with(place, |entry| *entry)
}

/// As [`super::groups::store`].
pub fn store<T: Sent + Default>(array: &Shared<T>, place: isize, value: T) {
    array.with(place, |entry| *entry = value);
}

/// As [`super::groups::combine`].
pub fn combine<T: Sent + Atomic + ka::Integer>(array: &Shared<T>, place: isize, value: T, operation: Operation) {
    array.with(place, |entry| operation.apply(entry, value));
}
