//! A compiled kernel, and the choice of the executor for each tile.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use ka_runtime::backend::{Grid, KernelInfo, Program, RawFault};
use ka_runtime::{Result, bail, ir, stack};

use crate::closures::Tree;
use crate::codes::Codes;
use crate::columns::Split;
use crate::ladder::Form;
use crate::launch::{Arguments, FaultRecord, Pointers, Tile};
use crate::native::{self, Llvm, Stores};
use crate::plan::{Plan, Profile};
use crate::schedule::{self, Estimate};
use crate::simd::Simd;
use crate::{Executor, MAX_GROUP_SIZE};

/// The time of a unit of [`Profile::cost`] in native code with 512-bit vectors.
const NATIVE_PICOSECONDS: u64 = 8;
/// How many times as long closures take.
const CLOSURES_SLOWDOWN: u64 = 4;
/// Starting a row costs about as much as this many items.
const ROW_OVERHEAD: u64 = 16;
/// A group size to suggest, for want of any that runs better.
const SUGGESTED_GROUP_SIZE: usize = 256;
/// The most levels of steps that one level of the IR becomes.
const PLAN_LEVELS: usize = 2;

pub struct CpuProgram {
    plan: Plan,
    profile: Profile,
    simd: Simd,
    /// The estimated picoseconds of an item, or of a cooperative kernel's group, in native code.
    item_time: u64,
    item_bytes: u64,
    /// The group shape, if the kernel is cooperative. Its groups are then scheduled as others' items are.
    group: Option<[u32; 3]>,
    shared_bytes: usize,
    param_count: usize,
    closures: OnceLock<Tree>,
    native: Option<Codes>,
    /// Only a kernel with much arithmetic has one.
    split: Option<Split>,
}

impl CpuProgram {
    pub fn new(kernel: &ir::Kernel, executor: Executor, simd: Simd, llvm: Option<&'static Llvm>) -> Result<Self> {
        let plan = Plan::new(kernel)?;
        let profile = plan.profile();
        let native = llvm.filter(|_| profile.steps <= native::MAX_STEPS);
        let native = native.map(|llvm| Codes::new(kernel, &plan, profile, simd, llvm, executor)).transpose()?;
        let lanes = plan.group.map_or(1, |group| group.lanes().max(ROW_OVERHEAD as usize)) as u64;
        let closures = OnceLock::new();
        // Building closures later would recurse on the stack of whichever thread first needs them.
        if stack::to_walk(PLAN_LEVELS * ir::depth(&kernel.body)) > stack::CALLER_BYTES {
            closures.get_or_init(|| Tree::new(&plan, simd));
        }
        Ok(Self {
            group: kernel.group.filter(|_| kernel.cooperative),
            shared_bytes: kernel.shared_bytes(),
            item_time: lanes * profile.cost.max(1) * NATIVE_PICOSECONDS * (512 / simd.register_bits() as u64),
            item_bytes: if kernel.cooperative { 0 } else { plan.item_bytes() },
            param_count: kernel.used_params().iter().map(|&(word, _)| word as usize + 1).max().unwrap_or(0),
            closures,
            split: (!kernel.cooperative && !profile.is_light())
                .then(|| Split::new(kernel, profile.cost, (executor, simd, llvm))),
            plan,
            profile,
            simd,
            native,
        })
    }

    /// Runs the kernel on a grid. `memories` holds the start of each buffer.
    ///
    /// # Safety
    /// As for [`Backend::start`](ka_runtime::backend::Backend::start).
    #[inline]
    pub unsafe fn run(&self, items: [u32; 3], params: &[u64], memories: &mut Pointers) -> Result<Option<RawFault>> {
        if memories.len() != self.plan.buffer_count || params.len() < self.param_count {
            let (name, buffers, words) = (&self.plan.name, self.plan.buffer_count, self.param_count);
            bail!(InvalidArgument, "{name} takes {buffers} buffers and {words} parameter words");
        }
        let items = self.group.map_or(items, |group| Grid { items, group }.groups());
        let (length, rows) = (u64::from(items[0]), u64::from(items[1]) * u64::from(items[2]));
        let parts = self.split.as_ref().and_then(|split| split.parts(length, rows));
        // SAFETY: the caller's promises are the same.
        unsafe {
            let has_run = parts.is_some_and(|parts| parts.run(items, params, memories));
            Ok(if has_run { None } else { self.run_columns(items, 0..length, params, memories) })
        }
    }

    /// Runs some columns of a grid of items, or of a cooperative kernel's groups. `items[0]` tells only how much is
    /// written before it is read again.
    ///
    /// # Safety
    /// As for [`Self::run`], and the kernel takes these parameters and memories.
    #[inline]
    pub unsafe fn run_columns(
        &self,
        items: [u32; 3],
        columns: Range<u64>,
        params: &[u64],
        memories: &mut Pointers,
    ) -> Option<RawFault> {
        let (grain, overhead) = if self.group.is_some() { (1, 0) } else { (schedule::GRAIN, ROW_OVERHEAD) };
        let whole = Tile::of_grid(items, columns);
        let (length, rows) = (whole.length(), whole.rows);
        self.plan.tables.iter().for_each(|table| memories.push(table.as_ptr().cast_mut().cast()));
        let arguments = Arguments { params, memories };
        let nanoseconds = rows.saturating_mul(length + overhead).saturating_mul(self.item_time) / 1000;
        let estimate = |nanos| Estimate {
            time: Duration::from_nanos(nanos),
            is_lower_bound: self.profile.has_loops,
            item_bytes: self.item_bytes,
            has_atomics: self.profile.has_atomics,
        };
        let slow = nanoseconds * CLOSURES_SLOWDOWN;
        let Some(native) = &self.native else {
            // SAFETY: the tiles lie in the grid, for which the caller vouches.
            let work = |tile: &Tile, fault: &mut FaultRecord| unsafe { self.closures().run(arguments, tile, fault) };
            return schedule::run(whole, grain, estimate(slow), work);
        };
        let stores = native.layout.stores_for(items[0].into(), rows, arguments.memories);
        match native.code(&self.plan, stores, slow) {
            Some(first) => {
                let ladder = native.ladder(self.profile, stores, length);
                schedule::run(whole, grain, estimate(nanoseconds), |tile, fault| {
                    let compile = |form: &Form| native.compile(&self.plan, form, stores);
                    // SAFETY: as above.
                    ladder.run(first, tile, compile, |code| unsafe { code.run(arguments, tile, fault) });
                })
            }
            // SAFETY: as above.
            None => schedule::run(whole, grain, estimate(slow), |tile, fault| unsafe {
                self.run_either(native, stores, arguments, tile, fault);
            }),
        }
    }

    /// Both executors give the same bits, so a launch that turns out long can change over between its tiles.
    unsafe fn run_either(
        &self,
        native: &Codes,
        stores: Stores,
        arguments: Arguments<'_>,
        tile: &Tile,
        fault: &mut FaultRecord,
    ) {
        if let Some(code) = native.code(&self.plan, stores, 0) {
            // SAFETY: the caller vouches for the tile.
            return unsafe { code.run(arguments, tile, fault) };
        }
        let start = Instant::now();
        // SAFETY: as above.
        unsafe { self.closures().run(arguments, tile, fault) };
        native.lose_patience(start.elapsed());
    }

    fn closures(&self) -> &Tree {
        self.closures.get_or_init(|| Tree::new(&self.plan, self.simd))
    }
}

impl Program for CpuProgram {
    fn info(&self) -> KernelInfo {
        KernelInfo {
            registers: None,
            shared_bytes: Some(self.shared_bytes),
            spilled_bytes: None,
            max_group_size: MAX_GROUP_SIZE,
        }
    }

    fn code(&self) -> String {
        match self.native.as_ref().filter(|native| !native.has_failed() && Llvm::version().is_ok()) {
            Some(native) => native::module(&self.plan, &native.layout, Stores::Cached, "kernel"),
            None => self.plan.to_string(),
        }
    }

    fn resident_groups(&self, _group_size: usize, _shared_bytes: usize) -> Result<Option<usize>> {
        Ok(Some(1))
    }

    fn suggested_groups(&self) -> Result<(usize, usize)> {
        Ok((SUGGESTED_GROUP_SIZE, rayon::current_num_threads()))
    }
}
