//! Allocation and copies.

use ka_runtime::backend::{Backend, Memory};

use crate::target::{Target, targets};

/// A memory that knows its size, so that its copies are safe.
struct Allocation<'a> {
    backend: &'a dyn Backend,
    memory: Box<Memory>,
    len: usize,
}

impl<'a> Allocation<'a> {
    fn new(target: &'a Target, len: usize) -> Self {
        Self { backend: &*target.backend, memory: target.backend.allocate(len).unwrap(), len }
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.len);
        // SAFETY: the range is in the memory, which is borrowed exclusively.
        unsafe { self.backend.write(&*self.memory, offset, bytes) }.unwrap();
    }

    fn read(&self, offset: usize, len: usize) -> Vec<u8> {
        assert!(offset + len <= self.len);
        let mut bytes = vec![0xee; len];
        // SAFETY: the range is in the memory, and a write would need an exclusive borrow.
        unsafe { self.backend.read(&*self.memory, offset, &mut bytes) }.unwrap();
        bytes
    }
}

#[test]
fn reused_memory_starts_as_zeros() {
    for target in targets() {
        for len in [1, 3, 64, 1001, (4 << 20) + 5].repeat(2) {
            let mut allocation = Allocation::new(target, len);
            assert!(allocation.read(0, len) == vec![0; len], "{}, {len} bytes", target.name);
            allocation.write(0, &vec![0xff; len]);
        }
    }
}

#[test]
fn empty_copies_change_nothing() {
    for target in targets() {
        for len in [0, 5] {
            let mut allocation = Allocation::new(target, len);
            allocation.write(len, &[]);
            allocation.read(len, 0);
            assert_eq!(allocation.read(0, len), vec![0; len], "{}", target.name);
        }
        target.backend.wait().unwrap();
    }
}

#[test]
fn unaligned_copies_touch_only_their_range() {
    const LEN: usize = 43;
    for target in targets() {
        let mut rng = fastrand::Rng::with_seed(0);
        let (mut allocation, mut expected) = (Allocation::new(target, LEN), [0; LEN]);
        for _ in 0..100 {
            let [written, read] = [(); 2].map(|()| {
                let start = rng.usize(..LEN);
                start..rng.usize(start..=LEN.min(start + 13))
            });
            rng.fill(&mut expected[written.clone()]);
            allocation.write(written.start, &expected[written]);
            assert_eq!(allocation.read(read.start, read.len()), expected[read], "{}", target.name);
        }
        assert_eq!(allocation.read(0, LEN), expected, "{}", target.name);
    }
}

#[test]
fn impossible_allocation_is_an_error() {
    for target in targets() {
        for bytes in [1 << 60, usize::MAX] {
            assert!(target.backend.allocate(bytes).is_err(), "{}", target.name);
        }
        assert_eq!(Allocation::new(target, 2).read(0, 2), [0, 0], "{} stays usable", target.name);
    }
}
