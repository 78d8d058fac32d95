//! Launches that are recorded once and replayed.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::fault::Effect;
use super::instance::{Instance, Plan};
use super::pieces::for_each_piece;
use super::start::{Extras, Launch};
use crate::array::Allocation;
use crate::backend::{Graph, Memory, Start};
use crate::queue::{Caller, Effects, RECORD_BYTES, RECORDS, run_apart};
use crate::space::KeptSpace;
use crate::types::{LaunchWords, ShortList};
use crate::{Queue, Result, bail};

/// A sequence of launches, fills and copies that can run again and again. [`Queue::record`] makes one.
///
/// It keeps its arrays alive and borrows nothing, so they can be read and written between replays.
pub struct Recording {
    parts: Vec<Part>,
    queue: Queue,
}

/// Steps that are replayed together.
struct Part {
    /// Before the steps, whose programs and memories it uses.
    fused: Option<Fused>,
    steps: Vec<Step>,
}

/// Steps as the device's graph.
struct Fused {
    graph: Box<dyn Graph>,
    effects: Arc<[Effect]>,
    /// The steps' fault records, which are moved to the log's after each replay, and their number.
    records: Option<(Arc<Allocation>, usize)>,
}

/// A launch that owns what it needs.
#[derive(Clone)]
struct Step {
    instance: Arc<Instance>,
    plan: Plan,
    space: KeptSpace,
    arrays: Vec<Arc<Allocation>>,
    words: Box<[u64]>,
    overwrites: bool,
}

/// The recordings that threads are making on a device.
#[derive(Default)]
pub(crate) struct Recorders {
    /// Lets a launch see that there is none without taking the lock.
    count: AtomicUsize,
    steps: Mutex<Vec<(Caller, Vec<Step>)>>,
    /// Whether a device that runs its work on the callers' threads has ever recorded.
    may_replay_in_place: AtomicBool,
    /// A replay borrows nothing, so on such a device each of its steps has this to itself. Other work shares it.
    pub(super) turns: RwLock<()>,
}

/// Keeps the steps of other threads' replays away. Its holder asks for no other, and runs no code of the user's.
pub(crate) type Turn<'a> = Option<RwLockReadGuard<'a, ()>>;

impl Recorders {
    /// Calls `change` on this caller's steps, if it is recording.
    #[inline]
    fn own<R>(&self, change: impl FnOnce(&mut Vec<Step>) -> R) -> Option<R> {
        if self.count.load(Ordering::Relaxed) == 0 {
            return None;
        }
        let own = Caller::current();
        self.steps.lock().iter_mut().find(|(caller, _)| *caller == own).map(|(_, steps)| change(steps))
    }

    /// Adds a launch to this caller's recording, and tells whether there is one.
    #[inline]
    pub(super) fn take(&self, launch: &Launch, words: &[u64]) -> bool {
        let step = || Step {
            instance: launch.instance.clone(),
            plan: launch.plan.clone(),
            space: launch.space.keep(),
            arrays: launch.arrays.iter().copied().cloned().collect(),
            words: words.into(),
            overwrites: launch.overwrites,
        };
        self.own(|steps| steps.push(step())).is_some()
    }
}

/// Ends this caller's recording, after a panic too.
struct Recorder<'a>(&'a Recorders);

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        let own = Caller::current();
        self.0.steps.lock().retain(|(caller, _)| *caller != own);
        self.0.count.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Step {
    fn with_launch<R>(&self, work: impl FnOnce(&Launch, &mut LaunchWords) -> R) -> R {
        let (mut arrays, mut words) = (ShortList::<_, 16>::default(), LaunchWords::default());
        self.arrays.iter().for_each(|array| arrays.push(array));
        self.words.iter().for_each(|word| words.push(*word));
        work(&self.launch(&self.space.get(), &arrays), &mut words)
    }

    fn launch<'a>(&'a self, space: &'a crate::space::Space, arrays: &'a [&'a Arc<Allocation>]) -> Launch<'a> {
        Launch { instance: &self.instance, plan: &self.plan, space, arrays, overwrites: self.overwrites }
    }

    fn stands_alone(&self) -> bool {
        self.with_launch(|launch, _| launch.stands_alone())
    }
}

impl Queue {
    /// Records, and does not run, the launches, fills, writes and copies that a closure gives this device from this
    /// thread. They are replayed in order on this queue, with the same arrays, spaces and scalar arguments.
    ///
    /// A replay is one CUDA graph, one submission on wgpu, and a loop on the CPU. Reading an array, waiting, and
    /// launching on host memory cannot be recorded, and are errors in the closure.
    ///
    /// On a rayon worker the closure runs on a pool of its own, since a worker that waits runs unrelated tasks, whose
    /// launches must not be recorded.
    pub fn record<R>(&self, work: impl FnOnce() -> Result<R> + Send) -> Result<Recording> {
        self.refuse_while_recording("make another")?;
        let recorders = &self.device.recorders;
        recorders.steps.lock().push((Caller::current(), Vec::new()));
        recorders.count.fetch_add(1, Ordering::Relaxed);
        recorders.may_replay_in_place.store(!self.description().limits.queued, Ordering::Relaxed);
        let recorder = Recorder(recorders);
        run_apart(|| work().map(drop))?;
        let steps = recorders.own(std::mem::take).unwrap_or_default();
        drop(recorder);

        let (mut parts, mut records) = (Vec::<Part>::new(), 0);
        for step in steps {
            let own = usize::from(step.plan.variant.records_faults);
            let joins =
                |part: &&mut Part| records + own <= RECORDS && step.stands_alone() && part.steps[0].stands_alone();
            match parts.last_mut().filter(joins) {
                Some(part) => (_, records) = (part.steps.push(step), records + own),
                None => (_, records) = (parts.push(Part { fused: None, steps: vec![step] }), own),
            }
        }
        if self.description().limits.queued && !self.device.settings.is_synchronous {
            for part in parts.iter_mut().filter(|part| part.steps[0].stands_alone()) {
                part.fused = self.fuse(&part.steps)?;
            }
        }
        Ok(Recording { parts, queue: self.clone() })
    }

    fn fuse(&self, steps: &[Step]) -> Result<Option<Fused>> {
        let count = steps.iter().filter(|step| step.plan.variant.records_faults).count();
        let records = (count > 0).then(|| Allocation::new(self, count, RECORD_BYTES, true)).transpose()?;
        let spaces: Vec<_> = steps.iter().map(|step| step.space.get()).collect();
        let arrays: Vec<Vec<_>> = steps.iter().map(|step| step.arrays.iter().collect()).collect();
        let (extras, mut starts, mut effects, mut number) = (Extras::default(), Vec::new(), Vec::new(), 0);
        for ((step, space), arrays) in steps.iter().zip(&spaces).zip(&arrays) {
            let (launch, variant) = (step.launch(space, arrays), &*step.plan.variant);
            let (mut words, mut buffers) = (LaunchWords::default(), ShortList::<&Memory, 32>::default());
            step.words.iter().for_each(|word| words.push(*word));
            launch.bind(
                self,
                records.as_ref().map(|records| (records.memory(), number)),
                &extras,
                &mut words,
                &mut buffers,
            );
            number += usize::from(variant.records_faults);
            effects.push(launch.effect(&words, true));
            for_each_piece(space, &step.plan, &self.description().limits, &mut words, |grid, params| {
                starts.push(Start {
                    program: &**variant.program,
                    grid: *grid,
                    params: params.to_vec(),
                    buffers: buffers.to_vec(),
                });
                Ok(())
            })?;
        }
        let graph = self.backend().graph(&starts)?;
        Ok(graph.map(|graph| Fused {
            graph,
            effects: effects.into(),
            records: records.clone().map(|records| (records, count)),
        }))
    }

    /// Whether a replay on another thread could touch this device's arrays while the host does.
    ///
    /// A thread that borrows a recorded array got it after the recording did, so it sees the flag.
    #[inline]
    pub(crate) fn may_replay_in_place(&self) -> bool {
        self.device.recorders.may_replay_in_place.load(Ordering::Relaxed)
    }

    /// To be held while borrowed elements are used.
    #[inline]
    pub(crate) fn between_replays(&self) -> Turn<'_> {
        self.may_replay_in_place().then(|| self.device.recorders.turns.read())
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.device.recorders.own(|_| ()).is_some()
    }

    #[inline]
    pub(crate) fn refuse_while_recording(&self, what: &str) -> Result<()> {
        if self.is_recording() {
            bail!(InvalidArgument, "a recording cannot {what}; do that before `record`, or after `replay`");
        }
        Ok(())
    }
}

impl Recording {
    /// Runs the recorded work once more. As with a launch, that may end after this returns, and faults mark arrays.
    ///
    /// If another thread uses the arrays during this call, its work is in no order with the replay's. Where another
    /// thread has [lent](Queue::lend) them, the replay waits.
    pub fn replay(&self) -> Result<()> {
        let (queue, all) = (&self.queue, self.parts.iter().flat_map(|part| &part.steps));
        if queue.device.recorders.own(|steps| steps.extend(all.cloned())).is_some() {
            return Ok(());
        }
        let _span = tracing::trace_span!(target: "ka", "replay", launches = self.len()).entered();
        self.parts.iter().try_for_each(|part| match &part.fused {
            Some(fused) => fused.replay(queue, &part.steps),
            None => part
                .steps
                .iter()
                .try_for_each(|step| step.with_launch(|launch, words| queue.start(launch, words, true))),
        })
    }

    /// How many launches it holds. A fill, a write or a copy is one.
    pub fn len(&self) -> usize {
        self.parts.iter().map(|part| part.steps.len()).sum()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}

impl Fused {
    fn replay(&self, queue: &Queue, steps: &[Step]) -> Result<()> {
        let accesses = || {
            let of_steps = steps.iter().flat_map(|step| {
                let list = step.space.get().list.map(|list| &*list.memory);
                step.instance.accesses(step.arrays.iter(), list, &step.words)
            });
            of_steps.collect()
        };
        let (backend, mut log) = (queue.backend(), queue.device.loans.lock_for_replay(|| queue.log(), accesses)?);
        log.begin(queue, self.records.as_ref().map_or(0, |(_, count)| *count), accesses)?;
        // SAFETY: the steps keep the programs and the memories alive, and were prepared for these arguments.
        unsafe { self.graph.replay() }?;
        if let Some(((own, count), (logged, number))) = self.records.as_ref().zip(log.next_record()) {
            // SAFETY: `begin` has made room for the records, and both buffers are used only under the log's lock.
            unsafe {
                if !backend.copy((logged, number * RECORD_BYTES), (own.memory(), 0), count * RECORD_BYTES)? {
                    bail!(Driver, "{queue:?} makes graphs, but cannot copy their fault records");
                }
                backend.clear(own.memory(), count * RECORD_BYTES)?;
            }
        }
        log.end(queue, Some(Effects::Several(self.effects.clone())), accesses)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("launches", &self.len()).field("device", &self.queue).finish()
    }
}
