//! Closures for atomic operations.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use ka_runtime::ir::{AtomicOp, BinaryOp};

use super::Builder;
use super::arithmetic::{Function, by_size};
use super::frame::{CHUNK, Closure, Lane};
use crate::plan::{Access, Base, Reg, Update};

/// The bits of a scalar that can be updated atomically.
trait Word: Lane {
    /// Replaces a scalar with what `change` makes of it, and returns what was there. `change` may be called again.
    ///
    /// # Safety
    /// The scalar is aligned, and can be written.
    unsafe fn update(scalar: *mut Self, change: impl FnMut(Self) -> Self) -> Self;
}

macro_rules! words {
    ($($word:ty => $atomic:ty),*) => {$(
        impl Word for $word {
            #[inline(always)]
            unsafe fn update(scalar: *mut Self, change: impl FnMut(Self) -> Self) -> Self {
                // SAFETY: the caller vouches for the scalar.
                unsafe { <$atomic>::from_ptr(scalar) }.update(Relaxed, Relaxed, change)
            }
        }
    )*};
}

words!(u32 => AtomicU32, u64 => AtomicU64);

impl Builder<'_> {
    pub(super) fn atomic(&self, to: Option<Reg>, access: Access, update: Update) -> Closure {
        let (ty, step) = (self.ty(update.value), (to, access, update));
        by_size!(ty, |U, I, F| match update.op {
            AtomicOp::Swap if update.expected.is_some() => {
                self.update(step, |old: U, value, expected| if old == expected { value } else { old })
            }
            AtomicOp::Swap => self.update(step, |_: U, value, _| value),
            AtomicOp::Binary(op) => match op {
                BinaryOp::Add if ty.is_float() => {
                    self.update(step, |a: U, b, _| (F::from_bits(a) + F::from_bits(b)).to_bits())
                }
                BinaryOp::Add => self.update(step, |a: U, b, _| a.wrapping_add(b)),
                BinaryOp::And => self.update(step, |a: U, b, _| a & b),
                BinaryOp::Or => self.update(step, |a: U, b, _| a | b),
                BinaryOp::Xor => self.update(step, |a: U, b, _| a ^ b),
                BinaryOp::Min => self.update(step, |a: U, b, _| (a as I).min(b as I) as U),
                BinaryOp::Max => self.update(step, |a: U, b, _| (a as I).max(b as I) as U),
                BinaryOp::MinUnsigned => self.update(step, |a: U, b, _| a.min(b)),
                BinaryOp::MaxUnsigned => self.update(step, |a: U, b, _| a.max(b)),
                _ => unreachable!("a verified kernel has no other atomic operation"),
            },
        })
    }

    /// `change` takes the scalar, the lane's value and what the lane expects.
    fn update<W: Word>(
        &self,
        (to, access, update): (Option<Reg>, Access, Update),
        change: impl Function<W, W, W>,
    ) -> Closure {
        let (to, site) = (to.map(|to| self.operand(to)), self.site(access));
        let [value, expected] = [update.value, update.expected.unwrap_or(update.value)].map(|reg| self.operand(reg));
        let (is_contended, has_one_address) =
            (matches!(access.base, Base::Memory(_)), !self.plan.register(access.index).wide);
        // SAFETY: the operands fit. Some lane of the strip is active, and the accesses of active lanes are in bounds.
        // No other thread reaches this one's own memory.
        Box::new(move |frame| unsafe {
            let (indexed, mask, lanes) = (site.indexer::<W>(frame), frame.view::<u32>(site.mask), frame.lanes());
            let (values, expected, results) = (frame.view(value), frame.view(expected), to.map(|to| frame.view(to)));
            let apply = move |old, lane| change(old, values.lane(lane), expected.lane(lane));
            let active = move |lanes: Range<usize>| lanes.filter(move |&lane| mask.lane(lane) != 0);
            let give = move |lane, old| results.into_iter().for_each(|results| results.set_lane(lane, old));
            if !is_contended {
                for lane in active(0..lanes) {
                    let scalar = indexed(lane);
                    give(lane, scalar.replace(apply(scalar.read(), lane)));
                }
            } else if has_one_address {
                for chunk in (0..lanes).step_by(CHUNK).map(|first| first..lanes.min(first + CHUNK)) {
                    let mut old = W::update(indexed(0), |old| active(chunk.clone()).fold(old, apply));
                    for lane in active(chunk) {
                        let new = apply(old, lane);
                        give(lane, std::mem::replace(&mut old, new));
                    }
                }
            } else {
                for lane in active(0..lanes) {
                    give(lane, W::update(indexed(lane), |old| apply(old, lane)));
                }
            }
            None
        })
    }
}
