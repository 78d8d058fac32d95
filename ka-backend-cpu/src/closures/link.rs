//! Functions that hand a block of lanes from one to the next in the processor's vector registers.
//!
//! A closure that loops over a strip writes each result to memory, which takes longer than computing it. A *link*
//! takes eight vectors as arguments, changes them, and ends by calling the next link. The compiler makes that call a
//! jump. Nothing but speed depends on it, as chains are short.
//!
//! A wide operand may lie in an array of the launch, so its loads and stores are [racy] ones.

use std::marker::PhantomData;

use super::frame::{Closure, Lane};
use super::racy::{self, VECTORS, Vector, for_each_vector};
use crate::simd::{Level, Simd};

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
    unsafe fn apply<V: Vector>(held: [V; VECTORS], operand: impl Fn(usize) -> *mut u8, first: usize) -> [V; VECTORS];
}

/// Holds what `F`, which has no data, makes of each lane of three operands of these kinds.
///
/// The widest type fills the vectors, and a narrower one their first half.
pub struct Apply<F, A, B, R, const X: Kind, const Y: Kind, const Z: Kind>(PhantomData<(F, A, B, R)>);

impl<F: Fn(A, B, B) -> R + Copy, A: Lane, B: Lane, R: Lane, const X: Kind, const Y: Kind, const Z: Kind> Action
    for Apply<F, A, B, R, X, Y, Z>
{
    #[inline(always)]
    unsafe fn apply<V: Vector>(held: [V; VECTORS], operand: impl Fn(usize) -> *mut u8, first: usize) -> [V; VECTORS] {
        const { assert!(size_of::<F>() == 0) };
        let start = |kind, number| if kind == HELD { std::ptr::null() } else { operand(number).cast_const() };
        let (second, third) = (usize::from(X != HELD), usize::from(X != HELD) + usize::from(Y != HELD));
        let (a, b, c) = (start(X, 0), start(Y, second), start(Z, third));
        let lanes = size_of::<[V; VECTORS]>() / size_of::<A>().max(size_of::<B>()).max(size_of::<R>());
        let ([mut x, mut y, mut z], mut result) = ([held; 3], held);
        // SAFETY: `F` has no bytes and can be copied. The caller vouches for the operands, and the vectors hold this
        // many lanes of each type.
        unsafe {
            for_each_vector!(|NUMBER| {
                fetch::<V, A, NUMBER>(X, &mut x, a, first, lanes);
                fetch::<V, B, NUMBER>(Y, &mut y, b, first, lanes);
                fetch::<V, B, NUMBER>(Z, &mut z, c, first, lanes);
            });
            let function = std::ptr::dangling::<F>().read();
            for lane in 0..lanes {
                let value = function(read(X, &x, a, lane), read(Y, &y, b, lane), read(Z, &z, c, lane));
                (&raw mut result).cast::<R>().wrapping_add(lane).write(value);
            }
        }
        result
    }
}

/// Loads one vector of a block of `lanes` from lane `first` on, if the operand is wide and fills that vector.
///
/// # Safety
/// An operand of this kind starts here, and has the block.
#[inline(always)]
unsafe fn fetch<V: Vector, T, const NUMBER: usize>(
    kind: Kind,
    vectors: &mut [V; VECTORS],
    start: *const u8,
    first: usize,
    lanes: usize,
) {
    if kind == WIDE && NUMBER * size_of::<V>() < lanes * size_of::<T>() {
        // SAFETY: the caller vouches for the block.
        vectors[NUMBER] = unsafe { V::load::<T, NUMBER>(start.cast::<T>().wrapping_add(first)) };
    }
}

/// # Safety
/// The vectors have the lane, or else the operand is a scalar that starts here.
#[inline(always)]
unsafe fn read<V, T>(kind: Kind, vectors: &[V; VECTORS], start: *const u8, lane: usize) -> T {
    let place = if kind == SCALAR { start.cast() } else { vectors.as_ptr().cast::<T>().wrapping_add(lane) };
    // SAFETY: the caller vouches for the lane.
    unsafe { place.read() }
}

/// Writes what is held to a place, as lanes of `T` in a chain whose widest lanes are `W`.
pub struct Put<T, W>(PhantomData<(T, W)>);

impl<T, W> Action for Put<T, W> {
    #[inline(always)]
    unsafe fn apply<V: Vector>(held: [V; VECTORS], operand: impl Fn(usize) -> *mut u8, first: usize) -> [V; VECTORS] {
        let to = operand(0).cast::<T>().wrapping_add(first);
        // SAFETY: the caller vouches for the place.
        unsafe { racy::store_vectors(to, held, VECTORS * size_of::<T>() / size_of::<W>()) };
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
                    while first < frame.lanes() {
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
        level!(baseline, "sysv64", racy::Baseline);
        level!(avx2, "sysv64", racy::Avx2, "avx2,fma");
    }
    _ => {
        level!(baseline, "C", racy::Baseline);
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
