//! Closures for loads and stores.

use ka_runtime::ir::{Stored, Type};

use super::Builder;
use super::frame::{CHUNK, Closure, Frame, Lane, Operand, vectorised};
use super::group::Rows;
use crate::plan::{Access, Base, Pattern, Reg};

/// The bits of a scalar in memory.
trait Bits: Copy + 'static {
    type Lane: Lane;
    fn widen(self) -> Self::Lane;
    fn narrow(lane: Self::Lane) -> Self;
}

macro_rules! bits {
    ($($stored:ty => $lane:ty),*) => {$(
        impl Bits for $stored {
            type Lane = $lane;

            #[inline(always)]
            fn widen(self) -> $lane {
                self.into()
            }

            #[inline(always)]
            fn narrow(lane: $lane) -> Self {
                lane as Self
            }
        }
    )*};
}

bits!(u8 => u32, u16 => u32, u32 => u32, u64 => u64);

/// An access, as a closure remembers it.
#[derive(Clone, Copy)]
pub struct Site {
    access: Access,
    pub index: Operand,
    pub index_type: Type,
    pub mask: Operand,
    rows: Rows,
}

impl Site {
    /// The address of element zero. It need not be in bounds.
    #[inline(always)]
    pub fn origin(&self, frame: &Frame<'_>) -> *mut u8 {
        let base = match self.access.base {
            Base::Memory(number) => frame.arguments.memories[number],
            Base::Slots | Base::Shared => frame.slots,
        };
        base.wrapping_offset(self.access.offset as isize)
    }

    #[inline(always)]
    pub fn element<S>(&self, origin: *mut u8, element: i64) -> *mut S {
        origin.wrapping_offset(element.wrapping_mul(self.access.stride.into()) as isize).cast()
    }

    /// The address for the first lane of an access with a scalar index, in a strip within one row.
    #[inline(always)]
    fn start<S>(&self, frame: &Frame<'_>) -> *mut S {
        let first = if self.access.pattern == Pattern::Consecutive { frame.first } else { 0 };
        self.element(self.origin(frame), frame.integer(self.index, self.index_type, 0).wrapping_add(first))
    }

    /// Calls `whole` on each chunk whose lanes are all active and in one row, if their scalars lie side by side or
    /// are the same one. Calls `single` on other active lanes.
    #[inline(always)]
    fn visit<S>(&self, frame: &Frame<'_>, whole: impl Fn(usize, *mut S), single: impl Fn(usize, usize, *mut S)) {
        let (masks, origin) = (frame.view::<u32>(self.mask), self.origin(frame));
        let pattern = self.access.pattern;
        let has_runs = self.rows.fill_chunks() && (self.access.is_contiguous() || pattern == Pattern::Uniform);
        let mut first = self.rows.column_of(frame.first as usize);
        for chunk in 0..frame.chunks(self.mask) {
            let mask = masks.get(chunk);
            let address = |lane| {
                let column = if pattern == Pattern::Consecutive { first + self.rows.within_chunk(lane) } else { 0 };
                let index = frame.integer(self.index, self.index_type, chunk * CHUNK + lane);
                self.element(origin, index.wrapping_add((column as i64).wrapping_mul(self.access.spacing.into())))
            };
            if has_runs && mask.iter().fold(u32::MAX, |a, b| a & b) != 0 {
                whole(chunk, address(0));
            } else if mask.iter().fold(0, |a, b| a | b) != 0 {
                (0..CHUNK).filter(|&lane| mask[lane] != 0).for_each(|lane| single(chunk, lane, address(lane)));
            }
            first = self.rows.next_chunk(first);
        }
    }
}

impl Builder<'_> {
    pub(super) fn load(&self, to: Reg, access: Access) -> Closure {
        match access.ty {
            Stored::I8 => self.load_as::<u8>(to, access),
            Stored::I16 => self.load_as::<u16>(to, access),
            Stored::I32 | Stored::F32 => self.load_as::<u32>(to, access),
            Stored::I64 | Stored::F64 => self.load_as::<u64>(to, access),
        }
    }

    pub(super) fn store(&self, access: Access, value: Reg) -> Closure {
        match access.ty {
            Stored::I8 => self.store_as::<u8>(access, value),
            Stored::I16 => self.store_as::<u16>(access, value),
            Stored::I32 | Stored::F32 => self.store_as::<u32>(access, value),
            Stored::I64 | Stored::F64 => self.store_as::<u64>(access, value),
        }
    }

    pub(super) fn site(&self, access: Access) -> Site {
        let (index, mask) = (self.operand(access.index), self.operand(access.mask));
        Site { access, index, index_type: self.ty(access.index), mask, rows: Rows::of(self.plan) }
    }

    fn load_as<S: Bits>(&self, to: Reg, access: Access) -> Closure {
        let (to, site) = (self.operand(to), self.site(access));
        let is_uniform = access.pattern == Pattern::Uniform;
        if is_uniform && !self.plan.register(access.index).wide {
            return vectorised(
                self.simd,
                #[inline(always)]
                // SAFETY: some lane is active, and its access is in bounds.
                move |frame| frame.view(to).set(0, [unsafe { site.start::<S>(frame).read() }.widen(); CHUNK]),
            );
        }
        // Lanes with no item are then only those past the strip's end.
        let is_one_row = self.plan.group.is_none_or(|group| group.rows == 1 && group.length == group.pitch);
        let is_unmasked = access.mask == self.plan.present && is_one_row && !self.plan.register(access.index).wide;
        let may_borrow = access.is_contiguous() && is_unmasked && !access.writable && size_of::<S>() >= 4;
        vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                if may_borrow && frame.lanes.is_multiple_of(CHUNK) {
                    // SAFETY: every lane of every chunk is active and so in bounds, nothing writes the memory, and
                    // only this step writes the register.
                    return unsafe { frame.borrow(to, site.start(frame)) };
                }
                frame.go_home(to);
                let lanes = frame.view(to);
                site.visit::<S>(
                    frame,
                    #[inline(always)]
                    // SAFETY: the accesses of active lanes are in bounds.
                    |chunk, from| unsafe {
                        let scalars = if is_uniform { [from.read(); CHUNK] } else { from.cast::<[S; CHUNK]>().read() };
                        lanes.set(chunk, scalars.map(S::widen));
                    },
                    // SAFETY: as above.
                    |chunk, lane, from| lanes.set_lane(chunk, lane, unsafe { from.read() }.widen()),
                );
            },
        )
    }

    fn store_as<S: Bits>(&self, access: Access, value: Reg) -> Closure {
        let (value, site) = (self.operand(value), self.site(access));
        if access.pattern == Pattern::Uniform {
            return Box::new(move |frame| {
                // SAFETY: some lane is active, and its access is in bounds.
                unsafe { site.start::<S>(frame).write(S::narrow(frame.lane(value, 0))) };
                None
            });
        }
        vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                let lanes = frame.view(value);
                site.visit::<S>(
                    frame,
                    // SAFETY: the accesses of active lanes are in bounds.
                    |chunk, to| unsafe { to.cast::<[S; CHUNK]>().write(lanes.get(chunk).map(S::narrow)) },
                    // SAFETY: as above.
                    |chunk, lane, to| unsafe { to.write(S::narrow(lanes.lane(chunk, lane))) },
                );
            },
        )
    }
}
