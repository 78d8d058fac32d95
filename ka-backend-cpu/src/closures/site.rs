//! Finds the addresses of an access's lanes.

use std::hint::select_unpredictable;

use ka_runtime::ir::Type;

use super::Builder;
use super::frame::{self, CHUNK, Frame, Operand};
use super::group::Rows;
use crate::plan::{Access, Base, Pattern};

/// An access, as a closure remembers it.
#[derive(Clone, Copy)]
pub struct Site {
    access: Access,
    index: Operand,
    is_index_short: bool,
    pub mask: Operand,
    /// Whether every lane before the strip's end takes part.
    is_unmasked: bool,
    is_one_row: bool,
    rows: Rows,
    /// The bytes from one lane's scalar to the next within a row, unless the access is scattered.
    pub step: isize,
    /// The steps that each lane of a chunk lies past the first, in bytes.
    offsets: [isize; CHUNK],
    /// If a strip's scalars lie as a register's do, the lanes of a block.
    block: Option<usize>,
}

impl Builder<'_> {
    pub(super) fn site(&self, access: Access) -> Site {
        let (index, mask, rows) = (self.operand(access.index), self.operand(access.mask), Rows::of(self.plan));
        let is_one_row = self.plan.group.is_none_or(|group| group.rows == 1) && !index.is_wide();
        let spacing = if access.pattern == Pattern::Consecutive { access.spacing } else { 0 };
        let step = (spacing as isize).wrapping_mul(access.stride as isize);
        let lies_as_register = is_one_row && access.is_contiguous() && access.ty.size() >= 4;
        Site {
            access,
            index,
            is_index_short: self.ty(access.index) == Type::I32,
            mask,
            is_unmasked: access.mask == self.plan.present && self.has_no_gaps(),
            is_one_row,
            rows,
            step,
            offsets: std::array::from_fn(|lane| step.wrapping_mul(rows.within_chunk(lane) as isize)),
            block: lies_as_register.then_some(self.block),
        }
    }
}

/// The address that lies `count` steps of so many bytes further on, with wrapping.
#[inline(always)]
pub fn along<S>(address: *mut S, step: isize, count: usize) -> *mut S {
    address.wrapping_byte_offset(step.wrapping_mul(count as isize))
}

impl Site {
    /// The address of element zero. It need not be in bounds.
    #[inline(always)]
    fn origin(&self, frame: &Frame<'_>) -> *mut u8 {
        let base = match self.access.base {
            Base::Memory(number) => frame.arguments().memories[number],
            Base::Slots | Base::Shared => frame.slots(),
        };
        base.wrapping_offset(self.access.offset as isize)
    }

    /// What gives the address of a lane's index, before its column is added.
    ///
    /// # Safety
    /// The site's operands fit the frame. The result is called only while the frame is alive, on the strip's lanes.
    #[inline(always)]
    pub unsafe fn indexer<S>(&self, frame: &Frame<'_>) -> impl Fn(usize) -> *mut S + use<S> {
        // SAFETY: the operands fit, and only the strip's lanes are read.
        unsafe {
            let (origin, short, long) =
                (self.origin(frame), frame.view::<i32>(self.index), frame.view::<i64>(self.index));
            let (is_short, stride) = (self.is_index_short, self.access.stride as isize);
            #[inline(always)]
            move |lane| {
                along(origin.cast(), stride, if is_short { short.lane(lane).into() } else { long.lane(lane) } as usize)
            }
        }
    }

    /// The address for the first lane of a strip within one row.
    ///
    /// # Safety
    /// The site's operands fit the frame.
    #[inline(always)]
    pub unsafe fn start<S>(&self, frame: &Frame<'_>) -> *mut S {
        // SAFETY: the operands fit, and only the strip's lanes are read.
        unsafe { along(self.indexer(frame)(0), self.step, frame.first() as usize) }
    }

    /// Whether every lane of the strip takes part. It may say no for one that ends within a chunk.
    ///
    /// # Safety
    /// The site's operands fit the frame.
    #[inline(always)]
    pub unsafe fn is_full(&self, frame: &Frame<'_>) -> bool {
        // SAFETY: the operands fit, and only the strip's lanes are read.
        unsafe { self.is_unmasked || (0..frame.chunks()).all(|chunk| frame::all(frame.view(self.mask).get(chunk))) }
    }

    /// Whether the lanes of a chunk are a step apart.
    #[inline(always)]
    pub fn has_runs(&self) -> bool {
        self.access.pattern != Pattern::Scattered && (self.is_one_row || self.rows.fill_chunks())
    }

    pub fn may_be_in_place(&self) -> bool {
        self.block.is_some()
    }

    /// The start of the strip's scalars, if they can stand in for a register.
    ///
    /// # Safety
    /// The site's operands fit the frame.
    #[inline(always)]
    pub unsafe fn in_place(&self, frame: &Frame<'_>) -> Option<*mut u8> {
        // SAFETY: the caller's promise is passed on.
        unsafe { (frame.has_whole_blocks(self.block?) && self.is_full(frame)).then(|| self.start(frame)) }
    }

    /// Calls `run` with the first lane, the length and the first address of runs that cover a strip. The access must
    /// [have runs](Self::has_runs), and the strip [be full](Self::is_full).
    ///
    /// # Safety
    /// The site's operands fit the frame.
    #[inline(always)]
    pub unsafe fn visit_runs<S>(&self, frame: &Frame<'_>, run: impl Fn(usize, usize, *mut S)) {
        // SAFETY: the operands fit, and only the strip's lanes are read.
        unsafe {
            if self.is_one_row {
                return run(0, frame.lanes(), self.start(frame));
            }
            let (indexed, rows, step) = (self.indexer(frame), self.rows, self.step);
            let mut column = rows.column_of(frame.first() as usize);
            for chunk in 0..frame.chunks() {
                let first = chunk.wrapping_mul(CHUNK);
                run(first, CHUNK, along(indexed(first), step, column));
                column = rows.next_chunk(column);
            }
        }
    }

    /// Calls `run` as [`Self::visit_runs`] does, on each chunk whose lanes are all active and a step apart. Calls
    /// `single` on each lane of the other chunks that have an active one. Inactive lanes get the address of a spare
    /// scalar, which costs less than a branch.
    ///
    /// # Safety
    /// The site's operands fit the frame.
    #[inline(always)]
    pub unsafe fn visit_chunks<S: Default>(
        &self,
        frame: &Frame<'_>,
        run: impl Fn(usize, usize, *mut S),
        single: impl Fn(usize, *mut S),
    ) {
        // SAFETY: the operands fit, and only the strip's lanes are read.
        unsafe {
            let (masks, indexed, mut spare) = (frame.view::<u32>(self.mask), self.indexer::<S>(frame), S::default());
            let (step, mut column) = (self.step, self.rows.column_of(frame.first() as usize));
            for chunk in 0..frame.chunks() {
                let (first, mask) = (chunk.wrapping_mul(CHUNK), masks.get(chunk));
                if self.has_runs() && frame::all(mask) {
                    run(first, CHUNK, along(indexed(first), step, column));
                } else if frame::any(mask) {
                    for (number, &offset) in self.offsets.iter().enumerate() {
                        let lane = first | number;
                        let address = along(indexed(lane), step, column).wrapping_byte_offset(offset);
                        single(lane, select_unpredictable(masks.lane(lane) != 0, address, &raw mut spare));
                        frame::stop_vectorising();
                    }
                }
                column = self.rows.next_chunk(column);
            }
        }
    }
}
