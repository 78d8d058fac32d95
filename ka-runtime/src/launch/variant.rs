//! Compiles one variant of a lowered kernel.

use std::sync::atomic::AtomicU64;

use smallvec::SmallVec;

use super::mapping::GridMapping;
use super::pattern::PatternForm;
use super::threads::Threads;
use crate::Result;
use crate::backend::{Backend, KernelInfo, Limits, Program};
use crate::ir::{self, BufferId};
use crate::lower::{Edges, Lowered, Service};
use crate::passes::specialise::{Facts, specialise};
use crate::passes::{self, cooperate::cooperate, record_faults::record_faults};
use crate::space::{ListForm, MAX_RANK, Shape};
use crate::stack::Nested;

/// Compiled code for launches of one form, about which some things are assumed.
pub(crate) struct Variant {
    pub program: Nested<Box<dyn Program>>,
    /// The kernel before its checks are turned into records.
    pub ir: Nested<ir::Kernel>,
    /// Whether it writes its faults to a buffer.
    pub records_faults: bool,
    pub prints: bool,
    /// The views that it reads.
    pub reads: Vec<usize>,
    pub threads: Threads,
    pub pattern: Option<PatternForm>,
    /// By the clock of the device's [cache](super::Cache).
    pub last_use: AtomicU64,
}

/// What a variant must match exactly.
#[derive(Clone, PartialEq)]
pub(crate) struct Form {
    pub list: Option<ListForm>,
    pub pattern: Option<PatternForm>,
    /// That of a space whose extent is static.
    pub extent: Option<[i64; MAX_RANK]>,
    pub group_shape: Option<Shape>,
    pub raw_group: Option<[u32; 3]>,
    /// For each buffer, the one through which its memory is reached.
    pub buffers: SmallVec<[BufferId; 8]>,
    /// For each buffer, its length if it is shared.
    pub shared: Vec<Option<u32>>,
    /// Whether some groups may reach past the space.
    pub is_ragged: bool,
    /// The most that the launch can give each thread.
    pub threads: Threads,
}

impl Variant {
    /// The last use of one that has had none.
    pub const UNUSED: u64 = 0;

    pub fn compile(backend: &(impl Backend + ?Sized), lowered: &Lowered, form: &Form, facts: &Facts) -> Result<Self> {
        let (limits, cooperative) = (&backend.description().limits, lowered.kernel.cooperative);
        let mut kernel = specialise(&lowered.kernel, facts);
        kernel.group = form.raw_group;
        kernel.buffers.iter_mut().zip(&form.shared).for_each(|(buffer, len)| buffer.shared = *len);

        let has_spare_items =
            form.is_ragged && if cooperative { lowered.edges != Edges::WholeGroups } else { !limits.runs_rows };
        let mapping = GridMapping {
            rank: lowered.rank,
            list: form.list.map(|list| (list, lowered.buffer(Service::List))),
            // The word after the arguments' holds the place of the launch's fault record.
            pattern: form.pattern.map(|pattern| (pattern, lowered.words + 1)),
            first_word: lowered.words + 1 + form.pattern.map_or(0, |pattern| pattern.word_count(lowered.rank)),
            has_spare_items,
            groups: form.group_shape.zip(form.raw_group).filter(|_| cooperative),
            everyone_remains: !has_spare_items && !kernel.may_end_early(),
        };
        let mut kernel = passes::optimise(backend.map_indices(&kernel, mapping));
        if passes::has_lone_items(&kernel) {
            kernel = passes::alone(&kernel);
        }
        passes::merge_checks(&mut kernel, &|a, b| lowered.checks[a.index()].is_like(&lowered.checks[b.index()]));
        passes::hoist(&mut kernel);
        if let Some(batched) = limits.joins_accesses.then(|| passes::batch_checks(&kernel, &lowered.views)).flatten() {
            kernel = batched;
        }

        let loaded: Vec<_> =
            kernel.live_values().iter().filter_map(|value| Some(kernel.op(*value).address()?.buffer)).collect();
        let reads = (0..lowered.views.len()).filter(|view| loaded.contains(&form.buffers[*view])).collect();
        let prints = loaded.contains(&lowered.buffer(Service::Print));

        // A faulty item of a cooperative kernel must still come to the barriers, so it cannot just end.
        let recording = (limits.queued || cooperative)
            .then(|| record_faults(&kernel, lowered.buffer(Service::Faults), lowered.words, limits.runs_rows));
        let (recording, failure) = recording.flatten().unzip();
        let cooperating =
            cooperative.then(|| passes::optimise(cooperate(recording.as_ref().unwrap_or(&kernel), failure)));
        let started = cooperating.as_ref().or(recording.as_ref()).unwrap_or(&kernel);
        let (threads, threaded) = form.threads.fit(&kernel, started, mapping, &lowered.views);
        let started = threaded.as_ref().unwrap_or(started);
        started.verify()?;
        let program = Nested::like(started, backend.compile(started)?);
        Ok(Self {
            program,
            records_faults: failure.is_some(),
            prints,
            reads,
            threads,
            pattern: form.pattern,
            last_use: Self::UNUSED.into(),
            ir: Nested::new(kernel, |kernel| kernel),
        })
    }

    /// How many items of a group each thread stands for.
    fn group_items_per_thread(&self) -> usize {
        if self.ir.cooperative { self.threads.items() } else { 1 }
    }

    /// As [`Program::info`], in items of a group.
    pub fn info(&self, limits: &Limits) -> KernelInfo {
        let info = self.program.info();
        let max_group_size = limits.max_group_size.min(info.max_group_size * self.group_items_per_thread());
        KernelInfo { max_group_size, ..info }
    }

    /// The threads that run a group of this size.
    pub fn threads_of_group(&self, group_size: usize) -> usize {
        group_size.div_ceil(self.group_items_per_thread())
    }
}
