//! A thread's registers, as closures see them.
//!
//! A wide register has room for whole blocks of the [links](super::link), and other closures take it in chunks of
//! [`CHUNK`] lanes. A `Bool` is 32 equal bits.
//!
//! Nothing is checked. The [builder](super::Builder) makes closures and storage from one plan, so each closure can
//! promise that its operands *fit*: they are places of the frame's storage, taken as lanes of their own size.

use ka_runtime::ir::Type;

use super::storage::Storage;
use crate::launch::{Arguments, FaultRecord};
use crate::simd::{Level, Simd};

pub const CHUNK: usize = 16;

/// A step. It returns the position in its list to go on at, unless that is the next.
pub type Closure = Box<dyn Fn(&mut Frame<'_>) -> Option<usize> + Send + Sync>;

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
    wide: bool,
}

impl Operand {
    pub fn new(place: usize, wide: bool) -> Self {
        Self { place: place as u32, wide }
    }

    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.wide
    }
}

pub struct Frame<'a> {
    /// Where each place's contents are now: at its home, or in an array that it has borrowed.
    contents: *mut *mut u8,
    scratch: *mut u8,
    homes: &'a [usize],
    slots: *mut u8,
    arguments: Arguments<'a>,
    pub fault: &'a mut FaultRecord,
    row_ids: [u64; 2],
    end: i64,
    first: i64,
    lanes: usize,
}

impl<'a> Frame<'a> {
    /// # Safety
    /// `scratch` is aligned, initialised, and has [`Storage::bytes`] for this frame alone. Only closures that were
    /// built for `storage` are given the frame, each in its turn of the plan, and `arguments` are the plan's.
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
        // SAFETY: these are the storage's places.
        (0..homes.len()).for_each(|place| unsafe { frame.go_home(Operand::new(place, false)) });
        frame
    }

    /// # Safety
    /// The row's items before `end` are in the launch's grid.
    #[inline(always)]
    pub unsafe fn start_row(&mut self, ids: [u64; 2], end: i64) {
        (self.row_ids, self.end) = (ids, end);
    }

    /// # Safety
    /// The lanes are in the row or in the group, and are no more than the storage's width.
    #[inline(always)]
    pub unsafe fn start_strip(&mut self, first: i64, lanes: usize) {
        (self.first, self.lanes) = (first, lanes);
    }

    #[inline(always)]
    pub fn shorten_row(&mut self, end: i64) {
        self.end = self.end.min(end);
    }

    /// The thread's room for private and shared arrays.
    #[inline(always)]
    pub fn slots(&self) -> *mut u8 {
        self.slots
    }

    #[inline(always)]
    pub fn arguments(&self) -> Arguments<'a> {
        self.arguments
    }

    #[inline(always)]
    pub fn row_ids(&self) -> [u64; 2] {
        self.row_ids
    }

    /// Where the row ends.
    #[inline(always)]
    pub fn end(&self) -> i64 {
        self.end
    }

    /// `Id(0)` of the strip's first lane, or its number among the lanes of a group.
    #[inline(always)]
    pub fn first(&self) -> i64 {
        self.first
    }

    /// How many lanes of the strip have an item.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// Makes a register stand for lanes that lie in an array, in place of a copy of them.
    ///
    /// # Safety
    /// The operand fits, the strip's blocks lie there, and every use of the register until it goes home may be made of
    /// that memory. Only [links](super::link) may use memory that another thread can write.
    #[inline(always)]
    pub unsafe fn borrow(&self, operand: Operand, lanes: *mut u8) {
        // SAFETY: the table has an entry for each place.
        unsafe { self.contents.add(operand.place as usize).write(lanes) };
    }

    /// # Safety
    /// The operand fits.
    #[inline(always)]
    pub unsafe fn go_home(&self, operand: Operand) {
        // SAFETY: a home is the register's own room.
        unsafe { self.borrow(operand, self.scratch.add(self.homes[operand.place as usize])) };
    }

    /// Where each place's contents are.
    #[inline(always)]
    pub fn table(&self) -> *const *mut u8 {
        self.contents
    }

    /// # Safety
    /// The operand fits.
    #[inline(always)]
    pub unsafe fn view<T: Lane>(&self, operand: Operand) -> View<T> {
        // SAFETY: `new` filled the table, which has an entry for each place.
        let start = unsafe { self.contents.add(operand.place as usize).read() };
        View { start: start.cast(), places: usize::from(operand.wide).wrapping_neg() }
    }

    /// How many chunks a wide register has in this strip.
    #[inline(always)]
    pub fn chunks(&self) -> usize {
        self.lanes.div_ceil(CHUNK)
    }

    /// Whether the strip's lanes are a multiple of `block`, a power of two.
    #[inline(always)]
    pub fn has_whole_blocks(&self, block: usize) -> bool {
        self.lanes & (block - 1) == 0
    }

    /// # Safety
    /// The operand fits, and the lane is in one of the strip's chunks.
    #[inline(always)]
    pub unsafe fn lane<T: Lane>(&self, operand: Operand, lane: usize) -> T {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.view(operand).lane(lane) }
    }

    /// A lane of an integer register, sign-extended.
    ///
    /// # Safety
    /// As for [`Self::lane`].
    #[inline(always)]
    pub unsafe fn integer(&self, operand: Operand, ty: Type, lane: usize) -> i64 {
        // SAFETY: the caller's promises are passed on.
        unsafe { if ty == Type::I32 { self.lane::<i32>(operand, lane).into() } else { self.lane(operand, lane) } }
    }

    /// Sets each lane of a wide register from its number within its chunk and the `inputs` of that chunk.
    ///
    /// # Safety
    /// The operand is wide, and fits.
    #[inline(always)]
    pub unsafe fn fill<S, T: Lane>(&self, to: Operand, inputs: impl Fn(usize) -> S, value: impl Fn(&S, usize) -> T) {
        // SAFETY: the operand fits.
        let view = unsafe { self.view(to) };
        for chunk in 0..self.chunks() {
            let (inputs, mut lanes) = (inputs(chunk), [T::default(); CHUNK]);
            for (number, lane) in lanes.iter_mut().enumerate() {
                *lane = value(&inputs, number);
            }
            // SAFETY: it is wide, so it has the strip's chunks.
            unsafe { view.set(chunk, lanes) };
            stop_vectorising();
        }
    }
}

/// The lanes of a register. A scalar stands for the same in each.
#[derive(Clone, Copy)]
pub struct View<T> {
    pub start: *mut T,
    /// Takes a lane's number to its place: all ones, or for a scalar none.
    places: usize,
}

impl<T: Lane> View<T> {
    /// It wraps because a check for overflow would keep a debug build's loops from being vectorised.
    #[inline(always)]
    fn chunk(self, chunk: usize) -> *mut [T; CHUNK] {
        self.start.cast::<[T; CHUNK]>().wrapping_add(chunk)
    }

    /// The view that starts so many lanes later.
    #[inline(always)]
    pub fn skip(self, lanes: usize) -> Self {
        Self { start: self.start.wrapping_add(lanes & self.places), ..self }
    }

    /// # Safety
    /// The view's frame is alive, and its register has this chunk from the view's start on.
    #[inline(always)]
    pub unsafe fn get(self, chunk: usize) -> [T; CHUNK] {
        // SAFETY: the caller vouches for the chunk.
        unsafe { if self.places != 0 { self.chunk(chunk).read() } else { [self.lane(0); CHUNK] } }
    }

    /// # Safety
    /// As for [`Self::get`], and the register is wide and at home.
    #[inline(always)]
    pub unsafe fn set(self, chunk: usize, lanes: [T; CHUNK]) {
        // SAFETY: as for `get`.
        unsafe { self.chunk(chunk).write(lanes) }
    }

    /// # Safety
    /// As for [`Self::get`], for one lane.
    #[inline(always)]
    pub unsafe fn lane(self, lane: usize) -> T {
        // SAFETY: as for `get`.
        unsafe { self.skip(lane).start.read() }
    }

    /// # Safety
    /// As for [`Self::lane`], and the register is at home. A scalar has only lane zero.
    #[inline(always)]
    pub unsafe fn set_lane(self, lane: usize, value: T) {
        // SAFETY: as for `get`.
        unsafe { self.start.wrapping_add(lane).write(value) }
    }
}

/// Keeps the compiler from vectorising a loop over chunks, with gathers, when each is a vector already.
#[inline(always)]
pub fn stop_vectorising() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

/// Whether a chunk of a mask has an active lane.
#[inline(always)]
pub fn any(mask: [u32; CHUNK]) -> bool {
    mask.iter().fold(0, |a, b| a | b) != 0
}

#[inline(always)]
pub fn all(mask: [u32; CHUNK]) -> bool {
    mask.iter().fold(u32::MAX, |a, b| a & b) == u32::MAX
}

/// A closure for `body`, compiled for `simd`. Mark `body` `#[inline(always)]`, or it keeps the baseline's instructions.
pub fn vectorised(simd: Simd, body: impl Fn(&mut Frame<'_>) + Send + Sync + 'static) -> Closure {
    vectorised_by_level(
        simd,
        #[inline(always)]
        move |frame, _| body(frame),
    )
}

/// As [`vectorised`], for a body that takes the level that it is compiled for, as a constant.
pub fn vectorised_by_level(simd: Simd, body: impl Fn(&mut Frame<'_>, Level) + Send + Sync + 'static) -> Closure {
    macro_rules! boxed {
        ($body:ident, $level:expr) => {
            Box::new(move |frame| {
                $body(frame, $level);
                None
            })
        };
    }
    // A closure has the target features of the function that it is written in.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn avx2(body: impl Fn(&mut Frame<'_>, Level) + Send + Sync + 'static) -> Closure {
        boxed!(body, Level::Avx2)
    }
    match simd.level() {
        // SAFETY: a `Simd` holds only a level that the processor has.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 | Level::Avx512 => unsafe { avx2(body) },
        _ => boxed!(body, Level::Baseline),
    }
}
