//! A thread's registers, as closures see them.
//!
//! A register is a series of chunks of [`CHUNK`] lanes. A scalar is one chunk with the same in every lane, which is
//! read again for each chunk of a wide step, so one loop serves every mix of scalar and wide operands. A `Bool` is
//! 32 equal bits.
//!
//! The methods here are safe only within this executor, which builds closures and storage from one plan: an operand
//! is then always viewed at its own size, and within the strip's width.

use ka_runtime::ir::{Label, Type};

use super::storage::Storage;
use crate::launch::{Arguments, FaultRecord};
#[cfg(target_arch = "x86_64")]
use crate::simd::Level;
use crate::simd::Simd;

pub const CHUNK: usize = 16;

/// A step. It returns the label that it leaves, if any.
pub type Closure = Box<dyn Fn(&mut Frame<'_>) -> Option<Label> + Send + Sync>;

/// What a lane can hold: a number, for which any bits are valid.
pub trait Lane: Copy + Default + Send + Sync + 'static {}
impl Lane for u32 {}
impl Lane for i32 {}
impl Lane for f32 {}
impl Lane for u64 {}
impl Lane for i64 {}
impl Lane for f64 {}

/// A register, as a closure remembers it.
#[derive(Clone, Copy)]
pub struct Operand {
    place: u32,
    /// The lanes from one chunk to the next: none for a scalar.
    step: u32,
}

impl Operand {
    pub fn new(place: usize, wide: bool) -> Self {
        Self { place: place as u32, step: if wide { CHUNK as u32 } else { 0 } }
    }
}

pub struct Frame<'a> {
    /// Where each place's contents are now: at its home, or in an array that it has borrowed.
    contents: *mut *mut u8,
    scratch: *mut u8,
    homes: &'a [usize],
    pub slots: *mut u8,
    pub arguments: Arguments<'a>,
    pub fault: &'a mut FaultRecord,
    pub row_ids: [u64; 2],
    /// Where the row ends.
    pub end: i64,
    /// `Id(0)` of the strip's first lane, or its number among the lanes of a group.
    pub first: i64,
    /// How many lanes of the strip have an item.
    pub lanes: usize,
}

impl<'a> Frame<'a> {
    /// # Safety
    /// `scratch` is aligned, initialised, and has [`Storage::bytes`] for this frame alone. Only closures that were
    /// built for `storage` are given the frame.
    pub unsafe fn new(
        storage: &'a Storage,
        scratch: *mut u8,
        arguments: Arguments<'a>,
        fault: &'a mut FaultRecord,
    ) -> Self {
        let (contents, slots) = (scratch.wrapping_add(storage.table).cast(), scratch.wrapping_add(storage.slots));
        let homes = &storage.homes;
        let frame =
            Self { contents, scratch, homes, slots, arguments, fault, row_ids: [0; 2], end: 0, first: 0, lanes: 0 };
        (0..homes.len()).for_each(|place| frame.go_home(Operand::new(place, false)));
        frame
    }

    /// Makes a register stand for lanes that lie in an array, in place of a copy of them.
    ///
    /// # Safety
    /// The strip's chunks can be read there, and stay as they are. The register is not written until it goes home.
    #[inline(always)]
    pub unsafe fn borrow(&self, operand: Operand, lanes: *mut u8) {
        // SAFETY: the table has an entry for each place.
        unsafe { self.contents.add(operand.place as usize).write(lanes) };
    }

    #[inline(always)]
    pub fn go_home(&self, operand: Operand) {
        // SAFETY: a home is the register's own room.
        unsafe { self.borrow(operand, self.scratch.add(self.homes[operand.place as usize])) };
    }

    #[inline(always)]
    pub fn view<T: Lane>(&self, operand: Operand) -> View<T> {
        // SAFETY: `new` filled the table, which has an entry for each place.
        let start = unsafe { self.contents.add(operand.place as usize).read() };
        View { start: start.cast(), step: operand.step as usize }
    }

    /// How many chunks a register has in this strip.
    #[inline(always)]
    pub fn chunks(&self, operand: Operand) -> usize {
        if operand.step == 0 { 1 } else { self.lanes.div_ceil(CHUNK) }
    }

    #[inline(always)]
    pub fn lane<T: Lane>(&self, operand: Operand, lane: usize) -> T {
        self.view(operand).lane(lane / CHUNK, lane % CHUNK)
    }

    /// A lane of an integer register, sign-extended.
    #[inline(always)]
    pub fn integer(&self, operand: Operand, ty: Type, lane: usize) -> i64 {
        if ty == Type::I32 { self.lane::<i32>(operand, lane).into() } else { self.lane(operand, lane) }
    }

    /// Sets each lane from its number within its chunk and the `inputs` of that chunk. Those are read before the chunk
    /// is written, so the register may share its room with an operand.
    #[inline(always)]
    pub fn fill<S, T: Lane>(&self, to: Operand, inputs: impl Fn(usize) -> S, value: impl Fn(&S, usize) -> T) {
        let view = self.view(to);
        for chunk in 0..self.chunks(to) {
            let (inputs, mut lanes) = (inputs(chunk), [T::default(); CHUNK]);
            for (number, lane) in lanes.iter_mut().enumerate() {
                *lane = value(&inputs, number);
            }
            view.set(chunk, lanes);
            // Keeps the compiler from vectorising across chunks, with gathers, when each is a vector already.
            std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        }
    }
}

/// The chunks of a register.
#[derive(Clone, Copy)]
pub struct View<T> {
    start: *mut T,
    step: usize,
}

impl<T: Lane> View<T> {
    /// It wraps because a check for overflow would keep a debug build's loops from being vectorised.
    #[inline(always)]
    fn address(self, chunk: usize) -> *mut [T; CHUNK] {
        self.start.wrapping_add(chunk.wrapping_mul(self.step)).cast()
    }

    #[inline(always)]
    pub fn get(self, chunk: usize) -> [T; CHUNK] {
        // SAFETY: the register has this chunk; see the module's comment.
        unsafe { self.address(chunk).read() }
    }

    #[inline(always)]
    pub fn set(self, chunk: usize, lanes: [T; CHUNK]) {
        // SAFETY: as for `get`, and a register that is written is at home.
        unsafe { self.address(chunk).write(lanes) }
    }

    #[inline(always)]
    pub fn lane(self, chunk: usize, lane: usize) -> T {
        // SAFETY: as for `get`.
        unsafe { (*self.address(chunk))[lane] }
    }

    #[inline(always)]
    pub fn set_lane(self, chunk: usize, lane: usize, value: T) {
        // SAFETY: as for `set`.
        unsafe { (*self.address(chunk))[lane] = value }
    }
}

/// A closure for `body`, compiled for `simd`. Mark `body` `#[inline(always)]`, or it keeps the baseline's instructions.
pub fn vectorised(simd: Simd, body: impl Fn(&Frame<'_>) + Send + Sync + 'static) -> Closure {
    macro_rules! boxed {
        ($body:ident) => {
            Box::new(move |frame| {
                $body(frame);
                None
            })
        };
    }
    // A closure has the target features of the function that it is written in.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
    fn avx512(body: impl Fn(&Frame<'_>) + Send + Sync + 'static) -> Closure {
        boxed!(body)
    }
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn avx2(body: impl Fn(&Frame<'_>) + Send + Sync + 'static) -> Closure {
        boxed!(body)
    }
    match simd.level() {
        // SAFETY: a `Simd` holds only a level that the processor has.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { avx512(body) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { avx2(body) },
        _ => boxed!(body),
    }
}
