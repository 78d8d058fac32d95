//! The native codes of one kernel: which there can be, and when each is compiled.

use std::iter::successors;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use ka_runtime::{ErrorKind, Result, ir, stack};

use crate::Executor;
use crate::ladder::{Form, Ladder};
use crate::native::{Code, Layout, Llvm, Stores, is_exiting};
use crate::plan::{Plan, Profile};
use crate::simd::Simd;

/// LLVM takes about this long, and as long again for each `STEPS_PER_COMPILE_UNIT` steps.
const COMPILE_UNIT: Duration = Duration::from_millis(8);
const STEPS_PER_COMPILE_UNIT: usize = 100;
/// Rows are told apart by their vectors: none, one, two or three, and so on up to several of the widest strips.
const ROW_KINDS: usize = 7;

pub struct Codes {
    llvm: &'static Llvm,
    pub layout: Layout,
    /// The nanoseconds that closures may still take before compiling is worth its time.
    patience: AtomicU64,
    /// A variant for each kind of [`Stores`].
    variants: [Variant; 2],
    compile_time: Duration,
    /// The stack that compiling needs.
    stack_bytes: usize,
    /// The kernel, unless it is cooperative and so has no scalar form.
    kernel: Option<ir::Kernel>,
    /// A ladder for each kind of [`Stores`], and of rows.
    ladders: [[OnceLock<Ladder>; ROW_KINDS]; 2],
}

#[derive(Default)]
struct Variant {
    claimed: AtomicBool,
    /// Holds `None` if compiling has failed.
    code: OnceLock<Option<Code>>,
}

impl Codes {
    /// For [`Executor::Native`] it compiles the first code at once.
    pub fn new(
        kernel: &ir::Kernel,
        plan: &Plan,
        profile: Profile,
        simd: Simd,
        llvm: &'static Llvm,
        executor: Executor,
    ) -> Result<Self> {
        let compile_time = COMPILE_UNIT.mul_f64(1.0 + profile.steps as f64 / STEPS_PER_COMPILE_UNIT as f64);
        let double = |layout: Layout, _| layout.doubled(profile).unwrap_or(layout);
        let codes = Self {
            llvm,
            layout: (0..simd.doublings.unwrap_or(0)).fold(Layout::choose(plan, profile, simd), double),
            patience: AtomicU64::new(if executor == Executor::Both { compile_time.as_nanos() as u64 } else { 0 }),
            variants: Default::default(),
            compile_time,
            stack_bytes: stack::to_compile(kernel),
            kernel: (!kernel.cooperative).then(|| kernel.clone()),
            ladders: Default::default(),
        };
        if executor == Executor::Native {
            match codes.compile(plan, &codes.first_form(), Stores::Cached) {
                // Closures serve the threads that outlive `main`, which an error might make panic.
                Err(_) if is_exiting() => {}
                // `Unsupported` is for code that needs too much stack, which closures can run.
                Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
                outcome => _ = codes.keep(plan, Stores::Cached, outcome),
            }
        }
        Ok(codes)
    }

    /// Counts time that closures have taken.
    pub fn lose_patience(&self, spent: Duration) {
        self.patience.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(spent.as_nanos() as u64));
    }

    fn first_form(&self) -> Form {
        if self.layout.simd.is_off { Form::Scalars } else { Form::Vectors(self.layout.clone()) }
    }

    pub fn compile(&self, plan: &Plan, form: &Form, stores: Stores) -> Result<Code> {
        stack::with(self.stack_bytes, || match (form, &self.kernel) {
            (Form::Vectors(layout), _) => Code::compile(self.llvm, plan, layout, stores),
            (Form::Scalars, None) => Code::compile(self.llvm, plan, &self.layout, stores),
            (Form::Scalars, Some(kernel)) => {
                let plan = Plan::scalar(kernel)?;
                let layout = Layout::choose(&plan, plan.profile(), self.layout.simd);
                Code::compile(self.llvm, &plan, &layout, Stores::Cached)
            }
        })
    }

    #[inline]
    pub fn ladder(&self, profile: Profile, stores: Stores, length: u64) -> &Ladder {
        let kind =
            (length / self.layout.lanes as u64).checked_ilog2().map_or(0, |log| (1 + log as usize).min(ROW_KINDS - 1));
        self.ladders[stores as usize][kind].get_or_init(|| {
            let (is_short, compile_time) = (kind == 0 && self.kernel.is_some(), self.compile_time);
            let scalars = (is_short || profile.has_slow_lanes && self.kernel.is_some()).then_some(Form::Scalars);
            let wider = successors(self.layout.doubled(profile).filter(|_| !is_short), |last| last.doubled(profile));
            let forms = scalars.into_iter().chain(wider.map(Form::Vectors));
            let is_timed = !self.layout.simd.is_off && self.layout.simd.doublings.is_none();
            Ladder::new(forms.filter(|_| is_timed), compile_time)
        })
    }

    /// The code to run, compiled now if closures have had their time or would exceed it with `nanoseconds` more.
    ///
    /// Nobody waits for another thread's compilation. If one fails, what ran before goes on running.
    #[inline]
    pub fn code(&self, plan: &Plan, stores: Stores, nanoseconds: u64) -> Option<&Code> {
        let Variant { claimed, code } = &self.variants[stores as usize];
        code.get().and_then(Option::as_ref).or_else(|| {
            let is_due = self.patience.load(Ordering::Relaxed) <= nanoseconds && !self.has_failed();
            if is_due
                && !claimed.swap(true, Ordering::Relaxed)
                && let Some(code) = self.keep(plan, stores, self.compile(plan, &self.first_form(), stores))
            {
                return Some(code);
            }
            self.variants[Stores::Cached as usize].code.get()?.as_ref()
        })
    }

    /// Whether the kernel is left to the closures for good.
    pub fn has_failed(&self) -> bool {
        matches!(self.variants[Stores::Cached as usize].code.get(), Some(None))
    }

    #[cold]
    fn keep(&self, plan: &Plan, stores: Stores, outcome: Result<Code>) -> Option<&Code> {
        let code = outcome.inspect_err(|error| {
            tracing::info!(target: "ka", kernel = plan.name, %error, "native code is not used");
        });
        self.variants[stores as usize].code.get_or_init(|| code.ok()).as_ref()
    }
}
