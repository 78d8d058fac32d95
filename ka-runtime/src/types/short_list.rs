//! The lists that a launch builds.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

/// A list that needs no allocation for up to `N` items.
///
/// Unlike a `SmallVec` it has its length in one place and branches on it, so no write waits to learn its address.
/// A small launch is mostly such writes.
pub struct ShortList<T, const N: usize> {
    len: usize,
    /// Holds the items if there are more than `N`.
    heap: Vec<T>,
    inline: [MaybeUninit<T>; N],
}

impl<T: Copy, const N: usize> ShortList<T, N> {
    /// Adds an item at the end.
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        let len = self.len;
        match self.inline.get_mut(len) {
            Some(room) => _ = room.write(item),
            None => self.spill(item),
        }
        self.len = len + 1;
    }

    /// Adds items at the end.
    #[inline(always)]
    pub fn append<const K: usize>(&mut self, items: [T; K]) {
        let len = self.len;
        let Some(room) = self.inline.get_mut(len..).and_then(<[_]>::first_chunk_mut::<K>) else {
            std::hint::cold_path();
            return items.into_iter().for_each(|item| self.push(item));
        };
        *room = items.map(MaybeUninit::new);
        self.len = len + K;
    }

    #[cold]
    fn spill(&mut self, item: T) {
        if self.len == N {
            self.heap = self.to_vec();
        }
        self.heap.push(item);
    }

    /// Keeps at most the first `len` items.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        if self.len > N {
            self.heap.truncate(len);
            self.inline.iter_mut().zip(&self.heap).for_each(|(room, &item)| _ = room.write(item));
        }
        self.len = self.len.min(len);
    }
}

impl<T, const N: usize> Default for ShortList<T, N> {
    #[inline(always)]
    fn default() -> Self {
        Self { len: 0, heap: Vec::new(), inline: [const { MaybeUninit::uninit() }; N] }
    }
}

impl<T, const N: usize> Deref for ShortList<T, N> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        let Some(items) = self.inline.get(..self.len) else {
            std::hint::cold_path();
            return &self.heap;
        };
        // SAFETY: while the items fit here, they have been written here.
        unsafe { items.assume_init_ref() }
    }
}

impl<T, const N: usize> DerefMut for ShortList<T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        self.inline.get_mut(..self.len).map_or(&mut self.heap, |items| unsafe { items.assume_init_mut() })
    }
}

#[cfg(test)]
mod tests {
    use super::ShortList;

    #[test]
    fn it_holds_what_a_vec_does_on_both_sides_of_its_room() {
        let (mut random, mut list, mut vec) = (fastrand::Rng::with_seed(1), ShortList::<u32, 5>::default(), Vec::new());
        for number in 0..2000 {
            match (random.u8(..4), random.usize(..9)) {
                (0, _) => (list.push(number), vec.push(number)),
                (1, _) => (list.append([number, 7, 8]), vec.extend([number, 7, 8])),
                (2, _) => (list.reverse(), vec.reverse()),
                (_, len) => (list.truncate(len), vec.truncate(len)),
            };
            assert_eq!(*list, vec);
        }
    }
}
