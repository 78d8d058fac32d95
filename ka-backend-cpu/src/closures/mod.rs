//! The executor that needs no compiler: a closure for each step of the plan, or for a chain of its arithmetic.

mod access;
mod arithmetic;
mod atomics;
mod chain;
mod control;
mod frame;
mod group;
mod link;
mod order;
mod racy;
mod scalar;
mod site;
mod storage;

use ka_runtime::ir::{CheckId, Conversion, Op, Type};

use self::control::run_block;
use self::frame::{CHUNK, Closure, Frame, Operand};
use self::storage::{MAX_WIDTH, Storage};
use crate::launch::{self, Arguments, FaultRecord, Tile};
use crate::plan::{Access, Plan, Reg, Source, Step};
use crate::simd::Simd;

/// A plan as closures.
pub struct Tree {
    launch: Vec<Closure>,
    row: Vec<Closure>,
    strip: Vec<Closure>,
    storage: Storage,
    /// How much of a row one run of `strip` covers: a strip's items, or one group.
    stride: usize,
    /// The lanes that a strip must be a multiple of to use arrays in place.
    block: usize,
}

impl Tree {
    pub fn new(plan: &Plan, simd: Simd) -> Self {
        let (plan, block) = (&order::for_chains(plan), link::block_bytes(simd) / size_of::<u32>());
        let storage = Storage::assign(plan, block);
        let builder = Builder::new(plan, &storage, simd, block);
        let [launch, row, strip] = [&plan.launch, &plan.row, &plan.strip].map(|steps| builder.block(steps));
        Self { launch, row, strip, stride: if plan.group.is_some() { 1 } else { storage.width }, storage, block }
    }

    /// Runs the items of a tile.
    ///
    /// # Safety
    /// The arguments are the kernel's, and every access that an item of the tile reaches is in bounds.
    pub unsafe fn run(&self, arguments: Arguments<'_>, tile: &Tile, fault: &mut FaultRecord) {
        launch::with_scratch(self.storage.bytes, |scratch| {
            // SAFETY: the room is as large as the storage asks, and the closures were built for that storage.
            let mut frame = unsafe { Frame::new(&self.storage, scratch, arguments, fault) };
            run_block(&self.launch, &mut frame);
            let (mut y, mut z) = (tile.y, tile.z);
            for _ in 0..tile.rows {
                // SAFETY: the caller vouches for the tile's rows.
                unsafe {
                    frame.start_row([y, z], tile.end as i64);
                    if run_block(&self.row, &mut frame) {
                        self.run_row(&mut frame, tile.start as i64);
                    }
                }
                (y, z) = if y + 1 == tile.height { (0, z + 1) } else { (y + 1, z) };
            }
        });
    }

    /// # Safety
    /// The frame is of this tree, and its row's items from `first` on are in the grid.
    unsafe fn run_row(&self, frame: &mut Frame<'_>, mut first: i64) {
        while first < frame.end() {
            let most = self.stride.min((frame.end() - first) as usize);
            let lanes = if most > self.block { most & self.block.wrapping_neg() } else { most };
            // SAFETY: these lanes are in the row, and `stride` is at most the width.
            unsafe { frame.start_strip(first, lanes) };
            run_block(&self.strip, frame);
            first += lanes as i64;
        }
    }
}

struct Builder<'a> {
    plan: &'a Plan,
    storage: &'a Storage,
    simd: Simd,
    block: usize,
    /// For each place, how many operands name it. `None` if it is a variable's.
    reads: Vec<Option<usize>>,
}

impl<'a> Builder<'a> {
    fn new(plan: &'a Plan, storage: &'a Storage, simd: Simd, block: usize) -> Self {
        let mut reads = vec![Some(0); storage.homes.len()];
        plan.walk(|step| {
            step.for_each_operand(|reg| reads[storage.place(reg)].iter_mut().for_each(|count| *count += 1));
            if let Some(variable) = step.target().filter(|&to| plan.register(to).mutable) {
                reads[storage.place(variable)] = None;
            }
        });
        Self { plan, storage, simd, block, reads }
    }

    fn reads(&self, reg: Reg) -> Option<usize> {
        self.reads[self.storage.place(reg)]
    }

    fn operand(&self, reg: Reg) -> Operand {
        Operand::new(self.storage.place(reg), self.plan.register(reg).wide)
    }

    fn ty(&self, reg: Reg) -> Type {
        self.plan.register(reg).ty
    }

    /// The step that reads a register, if it is the only one, and comes soon and before any can write memory.
    fn immediate_user<'s>(&self, reg: Reg, later: &[&'s Step]) -> Option<&'s Step> {
        for &step in later.iter().take(4 * chain::MAX_STEPS) {
            let mut is_user = false;
            step.for_each_operand(|operand| is_user |= operand == reg);
            if is_user || step.target().is_none() || matches!(step, Step::Atomic(..)) {
                return (is_user && self.reads(reg) == Some(1)).then_some(step);
            }
        }
        None
    }

    /// Whether the memory that a load reads can stand in for its register.
    fn may_borrow(&self, to: Reg, access: Access, later: &[&Step]) -> bool {
        let suits = |user| !access.may_race() || chain::lane_bytes(self.plan, user).is_some();
        !access.writable || self.immediate_user(to, later).is_some_and(suits)
    }

    /// `later` are the steps after it in its block.
    fn step(&self, step: &Step, later: &[&Step]) -> Closure {
        match *step {
            Step::Read(to, source) => self.read(to, source),
            Step::Compute(to, op) => self.compute(to, op),
            Step::Copy(to, from) => self.compute(to, Op::Convert(Conversion::Bitcast, from)),
            Step::Any(to, mask) => self.any(to, mask),
            Step::Load(to, access) => self.load(to, access, self.may_borrow(to, access, later)),
            Step::Store(access, value) => self.store(access, value),
            Step::Atomic(to, access, update) => self.atomic(to, access, update),
            Step::Items { limit, ref body } => self.items(limit, body),
            Step::Keep(offset, from) => self.keep(offset, from),
            Step::Recall(to, offset) => self.recall(to, offset, self.immediate_user(to, later).is_some()),
            Step::Fault { lanes, check, ref details } => self.fault(lanes, check, details),
            Step::Shorten(length) => {
                let length = self.operand(length);
                Box::new(move |frame| {
                    // SAFETY: the operand fits.
                    frame.shorten_row(unsafe { frame.lane(length, 0) });
                    None
                })
            }
            Step::If { .. } | Step::Scope(..) | Step::Loop(_) | Step::Exit(_) => unreachable!("these become jumps"),
        }
    }

    fn read(&self, to: Reg, source: Source) -> Closure {
        let width = self.storage.width as u64;
        match source {
            Source::Const(1) if self.ty(to) == Type::Bool => self.scalar(to, |_| u64::MAX),
            Source::Const(bits) => self.scalar(to, move |_| bits),
            Source::Param(word) => self.scalar(to, move |frame| frame.arguments().params[word as usize]),
            Source::RowId(axis) => self.scalar(to, move |frame| frame.row_ids()[usize::from(axis) - 1]),
            Source::First => self.scalar(to, |frame| frame.first() as u64),
            Source::Width => self.scalar(to, move |_| width),
            Source::Present if self.has_no_gaps() => self.present(to),
            Source::LaneIds if self.plan.group.is_none_or(|group| group.rows == 1) => self.lane_ids(to),
            Source::LaneIds | Source::Present | Source::RowNumber => self.read_in_group(to, source),
        }
    }

    /// Whether the only lanes with no item are those past a strip's end.
    fn has_no_gaps(&self) -> bool {
        self.plan.group.is_none_or(|group| group.length == group.pitch)
    }

    /// Sets a scalar to the low bits of what `bits` gives.
    fn scalar(&self, to: Reg, bits: impl Fn(&Frame<'_>) -> u64 + Send + Sync + 'static) -> Closure {
        let (is_long, to) = (self.ty(to).bits() == 64, self.operand(to));
        Box::new(move |frame| {
            let bits = bits(frame);
            // SAFETY: the operand fits.
            unsafe { if is_long { frame.view(to).set_lane(0, bits) } else { frame.view(to).set_lane(0, bits as u32) } }
            None
        })
    }

    fn present(&self, to: Reg) -> Closure {
        static PREFIXES: [[u32; MAX_WIDTH]; 2] = [[u32::MAX; MAX_WIDTH], [0; MAX_WIDTH]];
        let to = self.operand(to);
        Box::new(move |frame| {
            let mask = &PREFIXES.as_flattened()[MAX_WIDTH - frame.lanes()..];
            // SAFETY: it is longer than any strip, and only this step writes the register.
            unsafe { frame.borrow(to, mask.as_ptr().cast_mut().cast()) };
            None
        })
    }

    fn lane_ids(&self, to: Reg) -> Closure {
        let to = self.operand(to);
        frame::vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                let first = frame.first() as u32;
                let start = |chunk: usize| first.wrapping_add(chunk.wrapping_mul(CHUNK) as u32);
                // SAFETY: the operand is wide, and fits.
                unsafe { frame.fill(to, start, |start, lane| start.wrapping_add(lane as u32)) };
            },
        )
    }

    fn any(&self, to: Reg, mask: Reg) -> Closure {
        let (to, mask) = (self.operand(to), self.operand(mask));
        frame::vectorised(
            self.simd,
            // SAFETY: the operands fit, and these are the strip's chunks.
            #[inline(always)]
            move |frame| unsafe {
                let lanes = frame.view(mask);
                let any = (0..frame.chunks()).any(|chunk| frame::any(lanes.get(chunk)));
                frame.view(to).set_lane(0, arithmetic::mask(any));
            },
        )
    }

    fn fault(&self, lanes: Reg, check: CheckId, details: &[Reg]) -> Closure {
        let lanes = self.operand(lanes);
        let details: Vec<_> = details.iter().map(|&detail| (self.operand(detail), self.ty(detail))).collect();
        // SAFETY: the operands fit, and these are the strip's lanes.
        Box::new(move |frame| unsafe {
            let lane = (0..frame.lanes()).find(|&lane| frame.lane::<u32>(lanes, lane) != 0);
            if let (Some(lane), 0) = (lane, frame.fault.length) {
                (frame.fault.length, frame.fault.check) = (details.len() as u32 + 1, check.index() as u32);
                for (number, &(detail, ty)) in details.iter().enumerate() {
                    frame.fault.details[number] = frame.integer(detail, ty, lane);
                }
            }
            None
        })
    }
}
