//! A compiled kernel, and the choice of the executor for each tile.

use std::iter::successors;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ka_runtime::backend::{Grid, KernelInfo, Program, RawFault};
use ka_runtime::passes::bundle_rows;
use ka_runtime::{Result, bail, ir};

use crate::closures::Tree;
use crate::ladder::{Form, Ladder};
use crate::launch::{Arguments, FaultRecord, Pointers, Tile};
use crate::native::{self, Code, Layout, Llvm, Stores};
use crate::plan::{Plan, Profile};
use crate::schedule::{self, Estimate};
use crate::simd::Simd;
use crate::tiling::BUNDLED_ROWS;
use crate::{Executor, MAX_GROUP_SIZE};

/// The time of a unit of [`Profile::cost`] in native code with 512-bit vectors.
const NATIVE_PICOSECONDS: u64 = 8;
/// How many times as long closures take.
const CLOSURES_SLOWDOWN: u64 = 4;
/// Starting a row costs about as much as this many items.
const ROW_OVERHEAD: u64 = 16;
/// LLVM takes about this long, and as long again for each `STEPS_PER_COMPILE_UNIT` steps.
const COMPILE_UNIT: Duration = Duration::from_millis(8);
const STEPS_PER_COMPILE_UNIT: usize = 100;
/// Rows are tried together if that leaves at most this much of their work.
const MOST_BUNDLED_PERCENT: u64 = 93;
/// Rows are told apart by their vectors: none, one, two or three, and so on up to several of the widest strips.
const ROW_KINDS: usize = 7;
/// A group size to suggest, for want of any that runs better.
const SUGGESTED_GROUP_SIZE: usize = 256;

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
    buffer_count: usize,
    param_count: usize,
    closures: OnceLock<Tree>,
    native: Option<Native>,
}

struct Native {
    llvm: &'static Llvm,
    layout: Layout,
    /// The nanoseconds that closures may still take before compiling is worth its time.
    patience: AtomicU64,
    /// A variant for each kind of [`Stores`].
    variants: [Variant; 2],
    compile_time: Duration,
    /// The kernel, unless it is cooperative and so has no scalar form.
    kernel: Option<ir::Kernel>,
    /// A ladder for each kind of [`Stores`], and of rows.
    ladders: [[OnceLock<Ladder>; ROW_KINDS]; 2],
}

#[derive(Default)]
struct Variant {
    claimed: AtomicBool,
    code: OnceLock<Code>,
}

impl CpuProgram {
    pub fn new(kernel: &ir::Kernel, executor: Executor, simd: Simd, llvm: Option<&'static Llvm>) -> Result<Self> {
        let plan = Plan::new(kernel)?;
        let profile = plan.profile();
        let compile_time = COMPILE_UNIT.mul_f64(1.0 + profile.steps as f64 / STEPS_PER_COMPILE_UNIT as f64);
        let native = llvm.filter(|_| profile.steps <= native::MAX_STEPS).map(|llvm| Native {
            llvm,
            layout: Layout::choose(&plan, profile, simd),
            patience: AtomicU64::new(if executor == Executor::Both { compile_time.as_nanos() as u64 } else { 0 }),
            variants: Default::default(),
            compile_time,
            kernel: (!kernel.cooperative).then(|| kernel.clone()),
            ladders: Default::default(),
        });
        if let Some(native) = native.as_ref().filter(|_| executor == Executor::Native) {
            let code = native.compile(&plan, &native.first_form(), Stores::Cached)?;
            native.variants[Stores::Cached as usize].code.get_or_init(|| code);
        }
        let lanes = plan.group.map_or(1, |group| group.lanes().max(ROW_OVERHEAD as usize)) as u64;
        Ok(Self {
            group: kernel.group.filter(|_| kernel.cooperative),
            shared_bytes: kernel.shared_bytes(),
            item_time: lanes * profile.cost.max(1) * NATIVE_PICOSECONDS * (512 / simd.register_bits() as u64),
            item_bytes: if kernel.cooperative { 0 } else { plan.item_bytes() },
            buffer_count: kernel.buffers.len(),
            param_count: kernel.used_params().iter().map(|&(word, _)| word as usize + 1).max().unwrap_or(0),
            closures: OnceLock::new(),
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
        if memories.len() != self.buffer_count || params.len() < self.param_count {
            let (name, buffers, words) = (&self.plan.name, self.buffer_count, self.param_count);
            bail!(InvalidArgument, "{name} takes {buffers} buffers and {words} parameter words");
        }
        self.plan.tables.iter().for_each(|table| memories.push(table.as_ptr().cast_mut().cast()));
        let arguments = Arguments { params, memories };
        let (items, grain, overhead) = match self.group {
            Some(group) => (Grid { items, group }.groups(), 1, 0),
            None => (items, schedule::GRAIN, ROW_OVERHEAD),
        };
        let (length, rows) = (u64::from(items[0]), u64::from(items[1]) * u64::from(items[2]));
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
            return Ok(schedule::run(items, grain, estimate(slow), work));
        };
        let stores = native.layout.stores_for(length, rows);
        Ok(match native.code(&self.plan, stores, slow) {
            Some(first) => {
                let ladder = native.ladder(self.profile, stores, length);
                schedule::run(items, grain, estimate(nanoseconds), |tile, fault| {
                    let compile = |form: &Form| native.compile(&self.plan, form, stores);
                    // SAFETY: as above.
                    ladder.run(first, tile, compile, |code, tile| unsafe { code.run(arguments, tile, fault) });
                })
            }
            // SAFETY: as above.
            None => schedule::run(items, grain, estimate(slow), |tile, fault| unsafe {
                self.run_either(native, stores, arguments, tile, fault);
            }),
        })
    }

    /// Both executors give the same bits, so a launch that turns out long can change over between its tiles.
    unsafe fn run_either(
        &self,
        native: &Native,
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
        let spent = start.elapsed().as_nanos() as u64;
        native.patience.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(spent));
    }

    fn closures(&self) -> &Tree {
        self.closures.get_or_init(|| Tree::new(&self.plan, self.simd))
    }
}

impl Native {
    fn first_form(&self) -> Form {
        if self.layout.simd.is_off { Form::Scalars } else { Form::Vectors(self.layout.clone()) }
    }

    fn compile(&self, plan: &Plan, form: &Form, stores: Stores) -> Result<Code> {
        match (form, &self.kernel) {
            (Form::Vectors(layout), _) => Code::compile(self.llvm, plan, layout, stores),
            (Form::Rows(bundled), _) => {
                let layout = Layout::choose(bundled, bundled.profile(), self.layout.simd).with_one_vector();
                Code::compile(self.llvm, bundled, &layout, Stores::Cached)
            }
            (Form::Scalars, None) => Code::compile(self.llvm, plan, &self.layout, stores),
            (Form::Scalars, Some(kernel)) => {
                let plan = Plan::scalar(kernel)?;
                let layout = Layout::choose(&plan, plan.profile(), self.layout.simd);
                Code::compile(self.llvm, &plan, &layout, Stores::Cached)
            }
        }
    }

    /// The form that runs several rows at once, if they have enough work in common.
    fn bundled(&self, alone: Profile) -> Option<Form> {
        let is_worthwhile = !alone.is_light() && alone.steps * BUNDLED_ROWS as usize <= native::MAX_STRIP_STEPS;
        let kernel = bundle_rows(self.kernel.as_ref().filter(|_| is_worthwhile)?, BUNDLED_ROWS as u32)?;
        let plan = Plan::new(&kernel).ok()?;
        (100 * plan.profile().cost <= MOST_BUNDLED_PERCENT * BUNDLED_ROWS * alone.cost)
            .then(|| Form::Rows(Box::new(plan)))
    }

    #[inline]
    fn ladder(&self, profile: Profile, stores: Stores, length: u64) -> &Ladder {
        let kind =
            (length / self.layout.lanes as u64).checked_ilog2().map_or(0, |log| (1 + log as usize).min(ROW_KINDS - 1));
        self.ladders[stores as usize][kind].get_or_init(|| {
            let (is_short, compile_time) = (kind == 0 && self.kernel.is_some(), self.compile_time);
            let scalars = (is_short || profile.has_slow_lanes() && self.kernel.is_some()).then_some(Form::Scalars);
            let wider = successors(self.layout.doubled(profile).filter(|_| !is_short), |last| last.doubled(profile));
            let forms =
                scalars.into_iter().chain(self.bundled(profile).filter(|_| !is_short)).chain(wider.map(Form::Vectors));
            Ladder::new(forms.filter(|_| !self.layout.simd.is_off), compile_time)
        })
    }

    /// The code to run, compiled now if closures have had their time or would exceed it with `nanoseconds` more.
    ///
    /// Nobody waits for another thread's compilation. If one fails, what ran before goes on running.
    #[inline]
    fn code(&self, plan: &Plan, stores: Stores, nanoseconds: u64) -> Option<&Code> {
        let Variant { claimed, code } = &self.variants[stores as usize];
        code.get().or_else(|| {
            let is_due = self.patience.load(Ordering::Relaxed) <= nanoseconds;
            if is_due
                && !claimed.swap(true, Ordering::Relaxed)
                && let Ok(compiled) = self.compile(plan, &self.first_form(), stores)
            {
                return Some(code.get_or_init(|| compiled));
            }
            self.variants[Stores::Cached as usize].code.get()
        })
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
        match self.native.as_ref().filter(|_| Llvm::version().is_ok()) {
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
