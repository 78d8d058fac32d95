//! Closures for loads and stores.

use ka_runtime::ir::Stored;

use super::Builder;
use super::frame::{self, CHUNK, Closure, Lane, Operand, View, vectorised, vectorised_by_level};
use super::racy;
use super::site::{Site, along};
use crate::plan::{Access, Pattern, Reg, Step};
use crate::simd::Level;

/// The bits of a scalar in memory.
trait Bits: Copy + Default + 'static {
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

/// Unlike `for_each`, this is sure to be inlined.
#[inline(always)]
fn each(count: usize, single: impl Fn(usize)) {
    for lane in 0..count {
        single(lane);
        frame::stop_vectorising();
    }
}

/// A way to move lanes between a register and memory.
trait Mover<S: Bits>: 'static {
    /// # Safety
    /// The register has the lane, and the scalar is in bounds.
    unsafe fn single(lanes: View<S::Lane>, lane: usize, address: *mut S);

    /// Moves the first chunk of a view, whose scalars are `step` bytes apart.
    ///
    /// # Safety
    /// As for [`Self::single`] for each lane, and the processor has the level.
    #[inline(always)]
    unsafe fn whole(_: Level, lanes: View<S::Lane>, address: *mut S, step: isize) {
        // SAFETY: the caller vouches for each lane of the chunk.
        each(CHUNK, |lane| unsafe { Self::single(lanes, lane, along(address, step, lane)) });
    }

    /// Moves a run of `count` lanes in chunks, of which the last may overlap the one before. A shorter run goes singly.
    ///
    /// # Safety
    /// As for [`Self::whole`].
    #[inline(always)]
    unsafe fn cover(level: Level, lanes: View<S::Lane>, count: usize, address: *mut S, step: isize) {
        // SAFETY: all these lanes are in the run, for which the caller vouches.
        unsafe {
            let Some(last) = count.checked_sub(CHUNK) else {
                return each(count, |lane| Self::single(lanes, lane, along(address, step, lane)));
            };
            let mut lane = 0;
            while lane < last {
                Self::whole(level, lanes.skip(lane), along(address, step, lane), step);
                lane = lane.wrapping_add(CHUNK);
                frame::stop_vectorising();
            }
            Self::whole(level, lanes.skip(last), along(address, step, last), step);
        }
    }
}

/// Loads scalars that are any step apart.
struct Load;
/// Loads scalars that lie side by side.
struct LoadRun;
/// Loads one scalar into all lanes of a chunk.
struct LoadSame;
struct Store;
struct StoreRun;

impl<S: Bits> Mover<S> for Load {
    #[inline(always)]
    unsafe fn single(lanes: View<S::Lane>, lane: usize, address: *mut S) {
        // SAFETY: the caller vouches for the lane and the scalar.
        unsafe { lanes.set_lane(lane, racy::load(address).widen()) }
    }
}

impl<S: Bits> Mover<S> for Store {
    #[inline(always)]
    unsafe fn single(lanes: View<S::Lane>, lane: usize, address: *mut S) {
        // SAFETY: the caller vouches for the lane and the scalar.
        unsafe { racy::store(address, S::narrow(lanes.lane(lane))) }
    }
}

/// Implements a mover that is as another for one lane, and has a faster way for a chunk.
macro_rules! by_chunks {
    ($($mover:ident like $plain:ident: |$level:pat_param, $lanes:ident, $address:ident| $whole:expr;)*) => {$(
        impl<S: Bits> Mover<S> for $mover {
            #[inline(always)]
            unsafe fn single(lanes: View<S::Lane>, lane: usize, address: *mut S) {
                // SAFETY: the caller's promises are passed on.
                unsafe { $plain::single(lanes, lane, address) }
            }

            #[inline(always)]
            unsafe fn whole($level: Level, $lanes: View<S::Lane>, $address: *mut S, _: isize) {
                // SAFETY: the caller vouches for the chunk, and chose this mover by its step.
                unsafe { $whole }
            }
        }
    )*};
}

by_chunks! {
    LoadRun like Load: |level, lanes, address| lanes.set(0, racy::load_chunk(level, address).map(S::widen));
    LoadSame like Load: |_, lanes, address| lanes.set(0, [racy::load(address).widen(); CHUNK]);
    StoreRun like Store: |level, lanes, address| racy::store_chunk(level, address, lanes.get(0).map(S::narrow));
}

impl Builder<'_> {
    /// With `may_borrow`, the register's uses may read the memory in place of a copy.
    pub(super) fn load(&self, to: Reg, access: Access, may_borrow: bool) -> Closure {
        match access.ty {
            Stored::I8 => self.load_as::<u8>(to, access, may_borrow),
            Stored::I16 => self.load_as::<u16>(to, access, may_borrow),
            Stored::I32 | Stored::F32 => self.load_as::<u32>(to, access, may_borrow),
            Stored::I64 | Stored::F64 => self.load_as::<u64>(to, access, may_borrow),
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

    /// If a chain's last result is only for the store after it, a closure that has the chain write it in place.
    pub(super) fn aim(&self, chain: &[&Step], next: &Step) -> Option<Closure> {
        let Step::Store(access, value) = *next else { return None };
        let place = |reg| self.storage.place(reg);
        let is_mask_ready = chain.iter().filter_map(|step| step.target()).all(|to| place(to) != place(access.mask));
        let is_only_stored = chain.last()?.target() == Some(value) && self.reads(value) == Some(1);
        let (value, site) = (self.operand(value), self.site(access));
        (is_mask_ready && is_only_stored && site.may_be_in_place()).then(|| {
            vectorised(
                self.simd,
                // SAFETY: the operands fit. In place every lane is active and so in bounds, and a link writes the register
                // just before the store.
                #[inline(always)]
                move |frame| unsafe {
                    match site.in_place(frame) {
                        Some(start) => frame.borrow(value, start),
                        None => frame.go_home(value),
                    }
                },
            )
        })
    }

    fn load_as<S: Bits>(&self, to: Reg, access: Access, may_borrow: bool) -> Closure {
        let (to, site) = (self.operand(to), self.site(access));
        if !to.is_wide() {
            return one_scalar::<S, Load>(site, to);
        }
        let copy = if site.step == size_of::<S>() as isize {
            self.transfer::<S, LoadRun>(site, to)
        } else if site.step == 0 {
            self.transfer::<S, LoadSame>(site, to)
        } else {
            self.transfer::<S, Load>(site, to)
        };
        if !may_borrow || !site.may_be_in_place() {
            return copy;
        }
        vectorised(
            self.simd,
            // SAFETY: the operands fit. In place every lane is active and so in bounds, and only this step writes the
            // register. Nothing writes the memory meanwhile, or else a link reads it once, so a checked index cannot change.
            #[inline(always)]
            move |frame| unsafe {
                match site.in_place(frame) {
                    Some(start) => frame.borrow(to, start),
                    None => {
                        frame.go_home(to);
                        copy(frame);
                    }
                }
            },
        )
    }

    fn store_as<S: Bits>(&self, access: Access, value: Reg) -> Closure {
        let (value, site) = (self.operand(value), self.site(access));
        if access.pattern == Pattern::Uniform {
            return one_scalar::<S, Store>(site, value);
        }
        let copy = if site.step == size_of::<S>() as isize {
            self.transfer::<S, StoreRun>(site, value)
        } else {
            self.transfer::<S, Store>(site, value)
        };
        if !site.may_be_in_place() {
            return copy;
        }
        Box::new(move |frame| {
            // SAFETY: the operands fit.
            let is_in_place = unsafe { frame.view::<S::Lane>(value).start == site.start(frame) };
            if is_in_place { None } else { copy(frame) }
        })
    }

    /// A closure that moves the active lanes of a register.
    fn transfer<S: Bits, M: Mover<S>>(&self, site: Site, register: Operand) -> Closure {
        let by_chunks = vectorised_by_level(
            self.simd,
            // SAFETY: the operands fit, and the site visits only active lanes, whose accesses are in bounds.
            #[inline(always)]
            move |frame, level| unsafe {
                let (lanes, step) = (frame.view(register), site.step);
                site.visit_chunks(
                    frame,
                    #[inline(always)]
                    |first, count, address| M::cover(level, lanes.skip(first), count, address, step),
                    |lane, address| M::single(lanes, lane, address),
                );
            },
        );
        if !site.has_runs() {
            return by_chunks;
        }
        vectorised_by_level(
            self.simd,
            // SAFETY: as above.
            #[inline(always)]
            move |frame, level| unsafe {
                if !site.is_full(frame) {
                    by_chunks(frame);
                    return;
                }
                let (lanes, step) = (frame.view(register), site.step);
                site.visit_runs(
                    frame,
                    #[inline(always)]
                    |first, count, address| M::cover(level, lanes.skip(first), count, address, step),
                );
            },
        )
    }
}

/// A closure that moves a scalar register.
fn one_scalar<S: Bits, M: Mover<S>>(site: Site, register: Operand) -> Closure {
    Box::new(move |frame| {
        // SAFETY: the operands fit. Some lane is active, and its access is in bounds.
        unsafe { M::single(frame.view(register), 0, site.indexer(frame)(0)) };
        None
    })
}
