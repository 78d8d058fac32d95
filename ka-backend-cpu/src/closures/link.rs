//! Functions that hand a block of lanes from one to the next in the processor's vector registers.
//!
//! A closure that loops over a strip writes each result to memory, which takes longer than computing it. A *link*
//! takes eight vectors as arguments, changes them, and ends by calling the next link. The compiler makes that call a
//! jump. Nothing but speed depends on it, as chains are short.

use std::marker::PhantomData;

use super::frame::{Closure, Lane};
use crate::simd::{Level, Simd};

/// As many as the calling conventions pass in registers.
const VECTORS: usize = 8;

/// Where an operand is.
pub type Kind = u8;
/// In the vectors that the link is handed.
pub const HELD: Kind = 0;
pub const WIDE: Kind = 1;
pub const SCALAR: Kind = 2;

/// A link's function, without its level's signature.
#[derive(Clone, Copy)]
pub struct Code(unsafe fn());

pub struct Link {
    pub code: Code,
    /// The places of the operands that are not held, in order.
    pub places: [u32; 3],
}

/// What a link does to a block.
pub trait Action {
    /// `operand` gives the start of each of the link's places, and `first` is the block's first lane.
    ///
    /// # Safety
    /// The places have the action's types and kinds, and hold the block.
    unsafe fn apply<V: Copy>(held: [V; VECTORS], operand: impl Fn(usize) -> *mut u8, first: usize) -> [V; VECTORS];
}

/// Holds what `F`, which has no data, makes of each lane of three operands of these kinds.
///
/// The widest type fills the vectors, and a narrower one their first half.
pub struct Apply<F, A, B, R, const X: Kind, const Y: Kind, const Z: Kind>(PhantomData<(F, A, B, R)>);

impl<F: Fn(A, B, B) -> R + Copy, A: Lane, B: Lane, R: Lane, const X: Kind, const Y: Kind, const Z: Kind> Action
    for Apply<F, A, B, R, X, Y, Z>
{
    #[inline(always)]
    unsafe fn apply<V: Copy>(held: [V; VECTORS], operand: impl Fn(usize) -> *mut u8, first: usize) -> [V; VECTORS] {
        const { assert!(size_of::<F>() == 0) };
        let start = |kind, number| if kind == HELD { (&raw const held).cast() } else { operand(number).cast_const() };
        let (second, third) = (usize::from(X != HELD), usize::from(X != HELD) + usize::from(Y != HELD));
        let (a, b, c) = (start(X, 0), start(Y, second), start(Z, third));
        let mut result = held;
        // SAFETY: `F` has no bytes and can be copied. The caller vouches for the operands, and the vectors hold this
        // many lanes of each type.
        unsafe {
            let function = std::ptr::dangling::<F>().read();
            for lane in 0..size_of::<[V; VECTORS]>() / size_of::<A>().max(size_of::<B>()).max(size_of::<R>()) {
                let value = function(read(X, a, first, lane), read(Y, b, first, lane), read(Z, c, first, lane));
                (&raw mut result).cast::<R>().wrapping_add(lane).write(value);
            }
        }
        result
    }
}

/// # Safety
/// An operand of this kind starts here, and has the lane.
#[inline(always)]
unsafe fn read<T>(kind: Kind, start: *const u8, first: usize, lane: usize) -> T {
    let start = start.cast::<T>();
    // SAFETY: the caller vouches for the lane.
    unsafe {
        match kind {
            HELD => start.wrapping_add(lane).read(),
            WIDE => start.wrapping_add(first).wrapping_add(lane).read(),
            _ => start.read(),
        }
    }
}

/// Writes what is held to a place, as lanes of `T` in a chain whose widest lanes are `W`.
pub struct Put<T, W>(PhantomData<(T, W)>);

impl<T, W> Action for Put<T, W> {
    #[inline(always)]
    unsafe fn apply<V: Copy>(held: [V; VECTORS], operand: impl Fn(usize) -> *mut u8, first: usize) -> [V; VECTORS] {
        let to = operand(0).cast::<T>().wrapping_add(first).cast::<V>();
        for (number, &vector) in held[..VECTORS * size_of::<T>() / size_of::<W>()].iter().enumerate() {
            // SAFETY: the caller vouches for the place.
            unsafe { to.wrapping_add(number).write_unaligned(vector) };
        }
        held
    }
}

macro_rules! level {
    ($name:ident, $abi:literal, $vector:ty $(, $features:literal)?) => {
        #[allow(improper_ctypes_definitions, reason = "only Rust calls these; its own ABI passes vectors in memory")]
        mod $name {
            use super::*;

            type V = $vector;
            type Function = unsafe extern $abi fn(*const Link, *const *mut u8, usize, V, V, V, V, V, V, V, V);

            pub const BLOCK_BYTES: usize = size_of::<[V; VECTORS]>();

            pub fn code<A: Action>() -> Code {
                erase(act::<A>)
            }

            fn erase(function: Function) -> Code {
                // SAFETY: `call` gives it its signature back.
                Code(unsafe { std::mem::transmute::<Function, unsafe fn()>(function) })
            }

            /// # Safety
            /// The link is in a chain of this level, whose places the table holds.
            #[inline]
            $(#[target_feature(enable = $features)])?
            unsafe fn call(link: *const Link, table: *const *mut u8, first: usize, held: [V; VECTORS]) {
                let [a, b, c, d, e, f, g, h] = held;
                // SAFETY: the caller vouches for the link, whose code `erase` made.
                unsafe {
                    let function = std::mem::transmute::<unsafe fn(), Function>(link.read().code.0);
                    function(link, table, first, a, b, c, d, e, f, g, h);
                }
            }

            $(#[target_feature(enable = $features)])?
            unsafe extern $abi fn act<A: Action>(
                link: *const Link, table: *const *mut u8, first: usize, a: V, b: V, c: V, d: V, e: V, f: V, g: V, h: V,
            ) {
                // SAFETY: as for `call`, and `end` comes after every other link.
                unsafe {
                    let places = link.read().places;
                    let operand = |number: usize| table.wrapping_add(places[number] as usize).read();
                    call(link.wrapping_add(1), table, first, A::apply([a, b, c, d, e, f, g, h], operand, first));
                }
            }

            $(#[target_feature(enable = $features)])?
            unsafe extern $abi fn end(
                _: *const Link, _: *const *mut u8, _: usize, _: V, _: V, _: V, _: V, _: V, _: V, _: V, _: V,
            ) {
            }

            /// # Safety
            /// The processor has this level, and the links are of it.
            $(#[target_feature(enable = $features)])?
            pub unsafe fn chain(mut links: Vec<Link>, lane_bytes: usize) -> Closure {
                links.push(Link { code: erase(end), places: [0; 3] });
                let lanes = BLOCK_BYTES / lane_bytes;
                Box::new(move |frame| {
                    let mut first = 0;
                    while first < frame.lanes {
                        // SAFETY: the chain was built for the frame's storage, whose wide places hold whole blocks.
                        unsafe { call(links.as_ptr(), frame.table(), first, std::mem::zeroed()) };
                        first += lanes;
                    }
                    None
                })
            }
        }
    };
}

cfg_select! {
    target_arch = "x86_64" => {
        level!(baseline, "sysv64", std::arch::x86_64::__m128);
        level!(avx2, "sysv64", std::arch::x86_64::__m256, "avx2,fma");
    }
    target_arch = "aarch64" => {
        level!(baseline, "C", std::arch::aarch64::float32x4_t);
        use baseline as avx2;
    }
    _ => {
        level!(baseline, "C", [u64; 2]);
        use baseline as avx2;
    }
}

/// The bytes of a block of the widest lanes.
pub fn block_bytes(simd: Simd) -> usize {
    if simd.level() == Level::Baseline { baseline::BLOCK_BYTES } else { avx2::BLOCK_BYTES }
}

pub fn code<A: Action>(simd: Simd) -> Code {
    if simd.level() == Level::Baseline { baseline::code::<A>() } else { avx2::code::<A>() }
}

/// A closure that takes each block of a strip through the links. The widest lanes among them have `lane_bytes`.
///
/// # Safety
/// The links' code was made for `simd`, and fits the types and kinds of their places.
pub unsafe fn chain(simd: Simd, links: Vec<Link>, lane_bytes: usize) -> Closure {
    // SAFETY: a `Simd` holds only a level that the processor has, and the caller vouches for the links.
    unsafe {
        if simd.level() == Level::Baseline {
            baseline::chain(links, lane_bytes)
        } else {
            avx2::chain(links, lane_bytes)
        }
    }
}
