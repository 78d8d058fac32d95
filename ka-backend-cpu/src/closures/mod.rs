//! The executor that needs no compiler: a closure for each step of the plan, each a vector loop over a strip.

mod access;
mod arithmetic;
mod atomics;
mod frame;
mod group;
mod storage;

use ka_runtime::ir::{CheckId, Label, Type};

use self::frame::{CHUNK, Closure, Frame, Operand};
use self::storage::Storage;
use crate::launch::{self, Arguments, FaultRecord, Tile};
use crate::plan::{Plan, Reg, Source, Step};
use crate::simd::Simd;

/// A plan as closures.
pub struct Tree {
    launch: Vec<Closure>,
    row: Vec<Closure>,
    strip: Vec<Closure>,
    storage: Storage,
    /// How much of a row one run of `strip` covers: a strip's items, or one group.
    stride: usize,
}

impl Tree {
    pub fn new(plan: &Plan, simd: Simd) -> Self {
        let storage = Storage::assign(plan);
        let builder = Builder { plan, storage: &storage, simd };
        let [launch, row, strip] = [&plan.launch, &plan.row, &plan.strip].map(|steps| builder.block(steps));
        Self { launch, row, strip, stride: if plan.group.is_some() { 1 } else { storage.width }, storage }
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
                (frame.row_ids, frame.end) = ([y, z], tile.end as i64);
                if run_block(&self.row, &mut frame).is_none() {
                    self.run_row(&mut frame, tile.start as i64);
                }
                (y, z) = if y + 1 == tile.height { (0, z + 1) } else { (y + 1, z) };
            }
        });
    }

    fn run_row(&self, frame: &mut Frame<'_>, start: i64) {
        for first in (start..frame.end).step_by(self.stride) {
            (frame.first, frame.lanes) = (first, self.stride.min((frame.end - first) as usize));
            run_block(&self.strip, frame);
        }
    }
}

#[inline]
fn run_block(block: &[Closure], frame: &mut Frame<'_>) -> Option<Label> {
    block.iter().find_map(|closure| closure(frame))
}

struct Builder<'a> {
    plan: &'a Plan,
    storage: &'a Storage,
    simd: Simd,
}

impl Builder<'_> {
    fn operand(&self, reg: Reg) -> Operand {
        Operand::new(self.storage.place(reg), self.plan.register(reg).wide)
    }

    fn ty(&self, reg: Reg) -> Type {
        self.plan.register(reg).ty
    }

    fn block(&self, steps: &[Step]) -> Vec<Closure> {
        let is_needless = |step: &&Step| match **step {
            Step::Copy(to, from) => self.storage.place(to) == self.storage.place(from),
            _ => false,
        };
        steps.iter().filter(|step| !is_needless(step)).map(|step| self.step(step)).collect()
    }

    fn step(&self, step: &Step) -> Closure {
        match *step {
            Step::Read(to, source) => self.read(to, source),
            Step::Compute(to, op) => self.compute(to, op),
            Step::Copy(to, from) => self.copy(to, from),
            Step::Any(to, mask) => self.any(to, mask),
            Step::Load(to, access) => self.load(to, access),
            Step::Store(access, value) => self.store(access, value),
            Step::Atomic(to, access, update) => self.atomic(to, access, update),
            Step::Items { limit, ref body } => self.items(limit, body),
            Step::Keep(offset, from) => self.keep(offset, from),
            Step::Recall(to, offset) => self.recall(to, offset),
            Step::Fault { lanes, check, ref details } => self.fault(lanes, check, details),
            Step::Exit(label) => Box::new(move |_| Some(label)),
            Step::Shorten(length) => {
                let length = self.operand(length);
                Box::new(move |frame| {
                    frame.end = frame.end.min(frame.lane(length, 0));
                    None
                })
            }
            Step::If { condition, ref then, ref otherwise, .. } => {
                let (condition, then, otherwise) = (self.operand(condition), self.block(then), self.block(otherwise));
                Box::new(move |frame| {
                    run_block(if frame.lane::<u32>(condition, 0) != 0 { &then } else { &otherwise }, frame)
                })
            }
            Step::Scope(label, ref body) => {
                let body = self.block(body);
                Box::new(move |frame| run_block(&body, frame).filter(|&left| left != label))
            }
            Step::Loop(ref body) => {
                let body = self.block(body);
                Box::new(move |frame| std::iter::repeat(()).find_map(|()| run_block(&body, frame)))
            }
        }
    }

    fn read(&self, to: Reg, source: Source) -> Closure {
        let width = self.storage.width as u64;
        match source {
            Source::Const(1) if self.ty(to) == Type::Bool => self.scalar(to, |_| u64::MAX),
            Source::Const(bits) => self.scalar(to, move |_| bits),
            Source::Param(word) => self.scalar(to, move |frame| frame.arguments.params[word as usize]),
            Source::RowId(axis) => self.scalar(to, move |frame| frame.row_ids[usize::from(axis) - 1]),
            Source::First => self.scalar(to, |frame| frame.first as u64),
            Source::Width => self.scalar(to, move |_| width),
            Source::LaneIds | Source::Present if self.plan.group.is_some() => self.read_in_group(to, source),
            Source::RowNumber => self.read_in_group(to, source),
            Source::LaneIds => self.by_lane(to, |frame, lane| (frame.first as u32).wrapping_add(lane)),
            Source::Present => self.by_lane(to, |frame, lane| arithmetic::mask(lane < frame.lanes as u32)),
        }
    }

    /// Sets a scalar to the low bits of what `bits` gives.
    fn scalar(&self, to: Reg, bits: impl Fn(&Frame<'_>) -> u64 + Send + Sync + 'static) -> Closure {
        let (is_long, to) = (self.ty(to).bits() == 64, self.operand(to));
        frame::vectorised(
            self.simd,
            #[inline(always)]
            move |frame| match bits(frame) {
                bits if is_long => frame.view(to).set(0, [bits; CHUNK]),
                bits => frame.view(to).set(0, [bits as u32; CHUNK]),
            },
        )
    }

    fn by_lane(&self, to: Reg, value: impl Fn(&Frame<'_>, u32) -> u32 + Send + Sync + 'static) -> Closure {
        let to = self.operand(to);
        frame::vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                frame.fill(to, |chunk| (chunk * CHUNK) as u32, |start, lane| value(frame, start | lane as u32))
            },
        )
    }

    fn any(&self, to: Reg, mask: Reg) -> Closure {
        let (to, mask) = (self.operand(to), self.operand(mask));
        frame::vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                let lanes = frame.view::<u32>(mask);
                let any = (0..frame.chunks(mask)).any(|chunk| lanes.get(chunk).iter().fold(0, |a, b| a | b) != 0);
                frame.view(to).set(0, [arithmetic::mask(any); CHUNK]);
            },
        )
    }

    fn fault(&self, lanes: Reg, check: CheckId, details: &[Reg]) -> Closure {
        let lanes = self.operand(lanes);
        let details: Vec<_> = details.iter().map(|&detail| (self.operand(detail), self.ty(detail))).collect();
        Box::new(move |frame| {
            let lane = (0..frame.lanes).find(|&lane| frame.lane::<u32>(lanes, lane) != 0);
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
