//! Closures for the regions of a cooperative kernel. A strip holds as many of the group's rows as fit.

use std::cell::Cell;
use std::hint::select_unpredictable;

use super::arithmetic::{by_size, mask};
use super::frame::{CHUNK, Closure, Frame, vectorised};
use super::{Builder, run_block};
use crate::plan::{Plan, Reg, Source, Step};

/// How rows lie in chunks: each fills whole chunks or divides one.
#[derive(Clone, Copy)]
pub struct Rows {
    pitch: usize,
    /// The logarithm of how many lanes of a chunk are in one row.
    shift: u32,
}

impl Rows {
    pub fn of(plan: &Plan) -> Self {
        // Outside groups a strip stays in one row.
        let pitch = plan.group.map_or(1 << 31, |group| group.pitch);
        Self { pitch, shift: pitch.min(CHUNK).ilog2() }
    }

    #[inline(always)]
    pub fn fill_chunks(self) -> bool {
        self.pitch >= CHUNK
    }

    /// The place of a lane in its row.
    #[inline(always)]
    pub fn column_of(self, lane: usize) -> usize {
        if self.pitch.is_power_of_two() { lane & (self.pitch - 1) } else { lane % self.pitch }
    }

    /// How many columns a lane lies past the first of its chunk.
    #[inline(always)]
    pub fn within_chunk(self, lane: usize) -> usize {
        lane & !(usize::MAX << self.shift)
    }

    /// The first column of the chunk after the one that starts at this.
    #[inline(always)]
    pub fn next_chunk(self, column: usize) -> usize {
        select_unpredictable(column + CHUNK < self.pitch, column + CHUNK, 0)
    }
}

impl Builder<'_> {
    pub(super) fn items(&self, limit: Option<Reg>, body: &[Step]) -> Closure {
        let (limit, body, width) = (limit.map(|limit| self.operand(limit)), self.block(body), self.storage.width);
        let lanes = self.plan.group.map_or(0, |group| group.lanes());
        Box::new(move |frame| {
            let (group, outer_lanes) = (frame.first(), frame.lanes());
            // SAFETY: the operand fits.
            let wanted = limit.map_or(lanes, |limit| unsafe { frame.lane::<i64>(limit, 0) }.max(0) as usize);
            let end = lanes.min(wanted.next_multiple_of(CHUNK));
            let mut first = 0;
            while first < end {
                // SAFETY: these lanes are in the group, and within the width.
                unsafe { frame.start_strip(first as i64, width.min(end - first)) };
                run_block(&body, frame);
                first += width;
            }
            // SAFETY: the frame had this strip before.
            unsafe { frame.start_strip(group, outer_lanes) };
            None
        })
    }

    /// Reads `Present`, `RowNumber` or `LaneIds`.
    pub(super) fn read_in_group(&self, to: Reg, source: Source) -> Closure {
        let (length, rows) = self.plan.group.map_or((0, 0), |group| (group.length as u32, group.rows as u32));
        match source {
            Source::Present => self.by_place(to, move |column, row| mask((column < length) & (row < rows))),
            Source::RowNumber => self.by_place(to, |_, row| row),
            _ => self.by_place(to, |column, _| column),
        }
    }

    /// Sets each lane from its column and its row.
    fn by_place(&self, to: Reg, value: impl Fn(u32, u32) -> u32 + Send + Sync + 'static) -> Closure {
        let (to, rows) = (self.operand(to), Rows::of(self.plan));
        let columns: [u32; CHUNK] = std::array::from_fn(|lane| rows.within_chunk(lane) as u32);
        let later_rows: [u32; CHUNK] = std::array::from_fn(|lane| lane as u32 >> rows.shift);
        let pitch = rows.pitch as u32;
        vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                let next = Cell::new((frame.first() as u32 % pitch, frame.first() as u32 / pitch));
                let start = |_| {
                    let (column, row) = next.get();
                    let after = rows.next_chunk(column as usize) as u32;
                    next.replace((after, if after == 0 { row + (CHUNK as u32 >> rows.shift) } else { row }))
                };
                // SAFETY: the operand is wide, and fits.
                unsafe {
                    frame.fill(to, start, |&(column, row), lane| {
                        value(column.wrapping_add(columns[lane]), row.wrapping_add(later_rows[lane]))
                    });
                }
            },
        )
    }

    pub(super) fn keep(&self, offset: usize, from: Reg) -> Closure {
        let operand = self.operand(from);
        by_size!(self.ty(from), |U| vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                // SAFETY: the operand fits, and the thread's room has these chunks for every strip of the group.
                unsafe {
                    frame.view::<U>(operand).start.copy_to(kept::<U>(frame, offset).cast(), frame.chunks() * CHUNK)
                };
            }
        ))
    }

    pub(super) fn recall(&self, to: Reg, offset: usize, may_borrow: bool) -> Closure {
        let (operand, block) = (self.operand(to), self.block);
        by_size!(self.ty(to), |U| vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                let kept = kept::<U>(frame, offset);
                if may_borrow && frame.has_whole_blocks(block) {
                    // SAFETY: the strip's lanes are kept there until the register's one use.
                    return unsafe { frame.borrow(operand, kept.cast()) };
                }
                // SAFETY: as in `keep`.
                unsafe {
                    frame.go_home(operand);
                    frame.fill(operand, |chunk| kept.add(chunk).read(), |lanes, lane| lanes[lane]);
                }
            }
        ))
    }
}

/// The strip's first chunk of what is kept at an offset.
#[inline(always)]
fn kept<T>(frame: &Frame<'_>, offset: usize) -> *mut [T; CHUNK] {
    frame.slots().wrapping_add(offset).cast::<T>().wrapping_offset(frame.first() as isize).cast()
}
