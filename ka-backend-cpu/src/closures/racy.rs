//! Loads and stores of a launch's arrays, on which items of different threads may race.
//!
//! A race on a plain or a volatile access is undefined behaviour in Rust, so scalars go through relaxed atomics. Rust
//! has no atomic vectors, so those go through one line of assembly, which stands for a relaxed access to each scalar.
//! Both are the instruction that a plain access would be, and the compiler may neither repeat nor assume anything of
//! them: a racing load gives some bits, once.

use std::mem::{transmute_copy, zeroed};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::frame::CHUNK;
use crate::simd::Level;

/// The most vectors that are moved together: as many as the calling conventions pass in registers.
pub const VECTORS: usize = 8;

/// Evaluates `$body` with `$atomic` as the atomic integer of the size of `$scalar`.
macro_rules! as_atomic {
    ($scalar:ty, |$atomic:ident| $body:expr) => {
        as_atomic!($scalar, $atomic, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($scalar:ty, $atomic:ident, $body:expr, $($size:literal $ty:ty),*) => {
        match size_of::<$scalar>() {
            $($size => {
                type $atomic = $ty;
                $body
            })*
            _ => unreachable!("a scalar has one of these sizes"),
        }
    };
}

/// # Safety
/// `S` is a number, and `from` is aligned and in bounds.
#[inline(always)]
pub unsafe fn load<S>(from: *const S) -> S {
    // SAFETY: the atomic has the number's size, and a relaxed load also works on read-only memory.
    unsafe { as_atomic!(S, |Atomic| transmute_copy(&Atomic::from_ptr(from.cast_mut().cast()).load(Relaxed))) }
}

/// # Safety
/// As for [`load`], and the scalar can be written.
#[inline(always)]
pub unsafe fn store<S>(to: *mut S, value: S) {
    // SAFETY: the atomic has the number's size.
    unsafe { as_atomic!(S, |Atomic| Atomic::from_ptr(to.cast()).store(transmute_copy(&value), Relaxed)) }
}

/// The contents of a vector register.
pub trait Vector: Copy {
    /// Loads the vector with this number among those that start at `first`.
    ///
    /// # Safety
    /// As for [`load`], for each of its scalars, and the processor has such registers.
    unsafe fn load<S, const NUMBER: usize>(first: *const S) -> Self;

    /// # Safety
    /// As for [`Self::load`], and the scalars can be written.
    unsafe fn store<S, const NUMBER: usize>(self, first: *mut S);
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! vector {
    ($vector:ty, $class:ident, $features:literal, $load:literal, $store:literal) => {
        impl Vector for $vector {
            #[inline]
            #[target_feature(enable = $features)]
            unsafe fn load<S, const NUMBER: usize>(first: *const S) -> Self {
                let vector;
                // SAFETY: the instruction reads the scalars for which the caller vouches, at any alignment.
                unsafe {
                    std::arch::asm!(
                        $load, vector = out($class) vector, first = in(reg) first,
                        offset = const NUMBER * size_of::<Self>(), options(readonly, nostack, preserves_flags),
                    );
                }
                vector
            }

            #[inline]
            #[target_feature(enable = $features)]
            unsafe fn store<S, const NUMBER: usize>(self, first: *mut S) {
                // SAFETY: the instruction writes the scalars for which the caller vouches, at any alignment.
                unsafe {
                    std::arch::asm!(
                        $store, vector = in($class) self, first = in(reg) first,
                        offset = const NUMBER * size_of::<Self>(), options(nostack, preserves_flags),
                    );
                }
            }
        }
    };
}

cfg_select! {
    target_arch = "x86_64" => {
        pub use std::arch::x86_64::{__m128 as Baseline, __m128i as HalfAvx2, __m256 as Avx2};
        vector!(Baseline, xmm_reg, "sse", "movups {vector}, [{first} + {offset}]", "movups [{first} + {offset}], {vector}");
        // Among AVX instructions, one with the older encoding would stall the processor.
        vector!(HalfAvx2, xmm_reg, "avx", "vmovups {vector}, [{first} + {offset}]", "vmovups [{first} + {offset}], {vector}");
        vector!(Avx2, ymm_reg, "avx", "vmovups {vector}, [{first} + {offset}]", "vmovups [{first} + {offset}], {vector}");
    }
    target_arch = "aarch64" => {
        pub use std::arch::aarch64::{float32x4_t as Baseline, float32x4_t as HalfAvx2, float32x4_t as Avx2};
        vector!(Baseline, vreg, "neon", "ldr {vector:q}, [{first}, #{offset}]", "str {vector:q}, [{first}, #{offset}]");
    }
    _ => {
        pub type Baseline = [u64; 2];
        use {Baseline as HalfAvx2, Baseline as Avx2};

        impl Vector for Baseline {
            unsafe fn load<S, const NUMBER: usize>(first: *const S) -> Self {
                let (mut vector, count) = ([0; 2], size_of::<Self>() / size_of::<S>());
                for lane in 0..count {
                    // SAFETY: the caller vouches for the scalars, and the vector has this many.
                    unsafe { (&raw mut vector).cast::<S>().add(lane).write(load(first.add(NUMBER * count + lane))) };
                }
                vector
            }

            unsafe fn store<S, const NUMBER: usize>(self, first: *mut S) {
                let count = size_of::<Self>() / size_of::<S>();
                for lane in 0..count {
                    // SAFETY: as in `load`.
                    unsafe { store(first.add(NUMBER * count + lane), (&raw const self).cast::<S>().add(lane).read()) };
                }
            }
        }
    }
}

/// Runs `$body` with the constant `$number` as each number below [`VECTORS`].
macro_rules! for_each_vector {
    (|$number:ident| $body:expr) => { for_each_vector!($number, $body, 0 1 2 3 4 5 6 7) };
    ($number:ident, $body:expr, $($value:literal)*) => {
        $({
            const $number: usize = $value;
            $body;
        })*
    };
}

pub(super) use for_each_vector;

/// Stores the first `count` vectors.
///
/// # Safety
/// As for [`Vector::store`].
#[inline(always)]
pub unsafe fn store_vectors<V: Vector, S>(to: *mut S, vectors: [V; VECTORS], count: usize) {
    // SAFETY: the caller vouches for these vectors.
    unsafe {
        for_each_vector!(|NUMBER| if count > NUMBER {
            vectors[NUMBER].store::<S, NUMBER>(to)
        });
    }
}

/// Calls a function with the widest vector of a level that divides a chunk of `S`.
macro_rules! by_level {
    ($level:expr, $function:ident($($argument:expr),*)) => {
        match $level {
            Level::Baseline => $function::<Baseline, S>($($argument),*),
            _ if size_of::<[S; CHUNK]>() < size_of::<Avx2>() => $function::<HalfAvx2, S>($($argument),*),
            _ => $function::<Avx2, S>($($argument),*),
        }
    };
}

/// # Safety
/// As for [`load`], for each scalar of the chunk, and the processor has the level.
#[inline(always)]
pub unsafe fn load_chunk<S>(level: Level, from: *const S) -> [S; CHUNK] {
    #[inline(always)]
    unsafe fn in_vectors<V: Vector, S>(from: *const S) -> [S; CHUNK] {
        let count = size_of::<[S; CHUNK]>() / size_of::<V>();
        // SAFETY: the chunk is that many vectors, at most eight, and any bits are numbers.
        unsafe {
            let mut vectors: [V; VECTORS] = zeroed();
            for_each_vector!(|NUMBER| if count > NUMBER {
                vectors[NUMBER] = V::load::<S, NUMBER>(from)
            });
            transmute_copy(&vectors)
        }
    }
    // SAFETY: the caller's promises are passed on.
    unsafe { by_level!(level, in_vectors(from)) }
}

/// # Safety
/// As for [`store`], for each scalar of the chunk, and the processor has the level.
#[inline(always)]
pub unsafe fn store_chunk<S>(level: Level, to: *mut S, chunk: [S; CHUNK]) {
    #[inline(always)]
    unsafe fn in_vectors<V: Vector, S>(to: *mut S, chunk: [S; CHUNK]) {
        // SAFETY: as in `load_chunk`.
        unsafe {
            let mut vectors: [V; VECTORS] = zeroed();
            (&raw mut vectors).cast::<[S; CHUNK]>().write(chunk);
            store_vectors(to, vectors, size_of::<[S; CHUNK]>() / size_of::<V>());
        }
    }
    // SAFETY: the caller's promises are passed on.
    unsafe { by_level!(level, in_vectors(to, chunk)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Simd;

    fn assert_moves_one_chunk<S: Copy + From<u8> + PartialEq + std::fmt::Debug>(level: Level) {
        let (from, mut to) = (Vec::from_iter((1..=18).map(S::from)), [S::from(0); 18]);
        // SAFETY: both have a chunk after their first scalar.
        unsafe { store_chunk(level, to.as_mut_ptr().add(1), load_chunk(level, from.as_ptr().add(1))) };
        assert_eq!((to[0], &to[1..17], to[17]), (S::from(0), &from[1..17], S::from(0)));
    }

    #[test]
    fn an_unaligned_chunk_of_each_size_moves_and_its_neighbours_stay() {
        for level in [Level::Baseline, Simd::choose().unwrap().level()] {
            assert_moves_one_chunk::<u8>(level);
            assert_moves_one_chunk::<u16>(level);
            assert_moves_one_chunk::<u32>(level);
            assert_moves_one_chunk::<u64>(level);
        }
    }
}
