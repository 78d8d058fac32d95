//! What both executors are given to run a part of a launch. Native code reads these structs by their layout.

use std::cell::Cell;
use std::ops::Range;

use ka_runtime::backend::{RawFault, ShortList};
use ka_runtime::ir::{CheckId, MAX_CHECK_DETAILS};

use crate::memory::ALIGNMENT;

/// The start of each of a launch's memories. Few kernels have so many that the list needs the heap.
pub type Pointers = ShortList<*mut u8, 64>;

/// The arguments of a launch.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub params: &'a [u64],
    pub memories: &'a [*mut u8],
}

// SAFETY: only the executors go through the pointers, by accesses for which a race gives some value and no worse.
unsafe impl Sync for Arguments<'_> {}

/// The items `start..end` of each of `rows` successive rows, of which the first is at `y` and `z`. It is not empty.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tile {
    pub start: u64,
    pub end: u64,
    pub y: u64,
    pub z: u64,
    pub rows: u64,
    /// Where `y` wraps round and `z` rises.
    pub height: u64,
}

impl Tile {
    /// Some columns of all the rows of a grid.
    #[inline]
    pub fn of_grid(items: [u32; 3], Range { start, end }: Range<u64>) -> Self {
        let [_, height, depth] = items.map(u64::from);
        Self { start, end, y: 0, z: 0, rows: height * depth, height }
    }

    /// The items of each row.
    #[inline]
    pub fn length(&self) -> u64 {
        self.end - self.start
    }
}

/// The first fault of a tile.
#[derive(Default)]
#[repr(C)]
pub struct FaultRecord {
    /// Zero for no fault, else one more than the number of details.
    pub length: u32,
    pub check: u32,
    pub details: [i64; MAX_CHECK_DETAILS],
}

impl FaultRecord {
    #[inline]
    pub fn fault(&self) -> Option<RawFault> {
        let details = self.details[..self.length.checked_sub(1)? as usize].to_vec();
        Some(RawFault { check: CheckId::new(self.check as usize), details })
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; ALIGNMENT]);

/// Calls `run` with aligned, initialised room for `bytes`. The thread keeps it, so a warm launch allocates nothing.
pub fn with_scratch(bytes: usize, run: impl FnOnce(*mut u8)) {
    thread_local!(static SCRATCH: Cell<Vec<Line>> = const { Cell::new(Vec::new()) });
    let mut lines = SCRATCH.try_with(Cell::take).unwrap_or_default();
    if lines.len() * ALIGNMENT < bytes {
        lines.resize(bytes.div_ceil(ALIGNMENT), Line([0; ALIGNMENT]));
    }
    run(lines.as_mut_ptr().cast());
    // This fails only while the thread ends.
    let _ = SCRATCH.try_with(|scratch| scratch.set(lines));
}
