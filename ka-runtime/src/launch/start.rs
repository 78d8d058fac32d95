//! Starts a prepared launch, and sees to its order, its faults and its output.

use std::sync::Arc;

use super::fault::{Effect, Fault};
use super::instance::{Instance, Plan};
use super::print::{BUFFER_WORDS, print_messages};
use crate::array::Allocation;
use crate::backend::{Backend, Memory, RawFault};
use crate::passes::record_faults::{RECORD_WORDS, read_record};
use crate::queue::{Access, Effects, RECORD_BYTES};
use crate::space::Space;
use crate::types::{LaunchWords, ShortList};
use crate::{Queue, Result};

/// A launch that is ready to start, but for its words.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub instance: &'a Arc<Instance>,
    pub plan: &'a Plan,
    pub space: &'a Space<'a>,
    pub arrays: &'a [&'a Arc<Allocation>],
    /// Whether it is a fill or a copy that leaves nothing of what its array held.
    pub overwrites: bool,
}

/// The zeroed buffers that one launch has to itself. Most launches need none.
#[derive(Default)]
pub(super) struct Extras {
    record: Option<Box<Memory>>,
    output: Option<Box<Memory>>,
    /// Each with its buffer's number.
    shadows: Vec<(usize, Box<Memory>)>,
}

impl<'a> Launch<'a> {
    /// Whether the runtime has nothing to do between the launch and the next.
    pub fn stands_alone(&self) -> bool {
        !self.plan.variant.prints && self.instance.lowered.shadows.buffers.is_empty()
    }

    #[inline(always)]
    pub fn extras(&self, backend: &dyn Backend, has_own_record: bool) -> Result<Extras> {
        let (lowered, variant, mut extras) = (&self.instance.lowered, &self.plan.variant, Extras::default());
        if has_own_record && variant.records_faults {
            extras.record = Some(backend.allocate(RECORD_BYTES)?);
        }
        if variant.prints {
            extras.output = Some(backend.allocate(4 * BUFFER_WORDS)?);
        }
        for (watched, shadow) in &lowered.shadows.buffers {
            let Some(array) = self.arrays.get(watched.index()) else { continue };
            let size = lowered.kernel.buffers[shadow.index()].element.size as usize;
            extras.shadows.push((shadow.index(), backend.allocate(array.len.saturating_mul(size))?));
        }
        for (_, flags) in &lowered.shadows.flags {
            let size = lowered.kernel.buffers[flags.index()].element.size as usize;
            extras.shadows.push((flags.index(), backend.allocate(size)?));
        }
        Ok(extras)
    }

    /// Lists a memory for each of the kernel's buffers, and gives the words the place of the fault record.
    #[inline(always)]
    pub fn bind(
        &self,
        queue: &'a Queue,
        record: Option<(&'a Memory, usize)>,
        extras: &'a Extras,
        words: &mut LaunchWords,
        buffers: &mut ShortList<&'a Memory, 32>,
    ) {
        let record = extras.record.as_deref().map(|memory| (memory, 0)).or(record);
        let record = record.filter(|_| self.plan.variant.records_faults);
        words.push(record.map_or(0, |(_, number)| (number * RECORD_WORDS) as u64));
        self.arrays.iter().for_each(|array| buffers.push(array.memory()));
        let list = self.space.list.map(|list| list.memory.memory());
        let nothing = &*queue.device.nothing;
        let services = [list, record.map(|(memory, _)| memory), extras.output.as_deref()];
        buffers.append(services.map(|memory| memory.unwrap_or(nothing)));
        (buffers.len()..self.instance.lowered.kernel.buffers.len()).for_each(|_| buffers.push(nothing));
        extras.shadows.iter().for_each(|(buffer, memory)| buffers[*buffer] = &**memory);
        for (view, flags) in &self.instance.lowered.shadows.flags {
            if let Some(memory) = self.arrays[view.index()].written_flags().and_then(|flags| flags.memory()) {
                buffers[flags.index()] = memory;
            }
        }
    }

    /// Gives the launch to the backend.
    ///
    /// # Safety
    /// No other thread writes what the launch uses, or uses what it writes, during the call.
    #[inline(always)]
    pub unsafe fn run(
        &self,
        queue: &Queue,
        record: Option<(&Memory, usize)>,
        extras: &Extras,
        words: &mut LaunchWords,
    ) -> Result<Option<RawFault>> {
        let mut buffers = ShortList::default();
        self.bind(queue, record, extras, words, &mut buffers);
        // SAFETY: the plan is this launch's, and the caller vouches for the rest.
        unsafe { queue.backend().launch(self.plan, self.space, words, &buffers) }
    }

    fn written(&self) -> impl Iterator<Item = &'a Arc<Allocation>> {
        let buffers = self.arrays.iter().zip(&self.instance.lowered.kernel.buffers);
        buffers.filter(|(_, buffer)| buffer.writable).map(|(array, _)| *array)
    }

    /// With `is_pending`, the launch's fault is to come from its record.
    pub fn effect(&self, words: &[u64], is_pending: bool) -> Effect {
        let (instance, variant) = (self.instance, &self.plan.variant);
        Effect {
            checked: (is_pending && variant.records_faults)
                .then(|| (instance.clone(), words[..instance.lowered.words as usize].into())),
            reads: variant.reads.iter().map(|view| self.arrays[*view].mark.clone()).collect(),
            writes: self.written().map(|array| array.mark.clone()).collect(),
            overwrites: self.overwrites,
        }
    }

    pub fn accesses(&self, words: &[u64]) -> Vec<Access<'a>> {
        let list = self.space.list.map(|list| &*list.memory);
        self.instance.accesses(self.arrays.iter().copied(), list, words).collect()
    }

    #[inline]
    fn has_marked_array(&self) -> bool {
        self.arrays.iter().any(|array| array.mark.is_set())
    }
}

impl Instance {
    /// What a launch with these arrays, this list and these words reads and writes.
    pub(super) fn accesses<'a>(
        &self,
        arrays: impl Iterator<Item = &'a Arc<Allocation>>,
        list: Option<&'a Allocation>,
        words: &[u64],
    ) -> impl Iterator<Item = Access<'a>> {
        let views = arrays.zip(&self.lowered.views).zip(&self.lowered.kernel.buffers);
        let views = views.map(|((array, view), buffer)| array.access(view.footprint(words), buffer.writable));
        views.chain(list.map(|list| list.block.whole(false)))
    }
}

impl Extras {
    /// The fault in the launch's own record, if it has one.
    #[inline]
    pub fn fault(&self, backend: &dyn Backend) -> Result<Option<RawFault>> {
        self.record.as_deref().map_or(Ok(None), |record| Ok(read_record(&read(backend, record, RECORD_BYTES)?)))
    }
}

fn read(backend: &dyn Backend, memory: &Memory, len: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    // SAFETY: these are the bytes of a launch's own memory.
    unsafe { backend.read(memory, 0, &mut bytes) }?;
    Ok(bytes)
}

impl Queue {
    /// Starts a launch whose call borrows each array as the kernel uses it, or whose recording is being replayed.
    pub(super) fn start(&self, launch: &Launch, words: &mut LaunchWords, is_replayed: bool) -> Result<()> {
        let (backend, lowered, is_queued) =
            (self.backend(), &launch.instance.lowered, self.description().limits.queued);
        let _span =
            tracing::trace_span!(target: "ka", "launch", kernel = lowered.kernel.name, items = launch.space.count())
                .entered();
        let extras = launch.extras(backend, !is_queued)?;
        if is_queued {
            // The lock keeps the log in the order of the launches.
            let mut log = if is_replayed {
                self.device.loans.lock_for_replay(|| self.log(), || launch.accesses(words))?
            } else {
                self.log()
            };
            let records_faults = launch.plan.variant.records_faults;
            log.begin(self, records_faults.into(), || launch.accesses(words))?;
            // SAFETY: the log is locked, and puts the launch in order with all other work on its arrays.
            unsafe { launch.run(self, log.next_record(), &extras, words) }?;
            let matters = records_faults || !log.is_settled() || launch.has_marked_array();
            log.end(self, matters.then(|| Effects::One(launch.effect(words, true))), || launch.accesses(words))?;
        } else {
            let turn = if is_replayed {
                let lock = || self.device.recorders.turns.write();
                (Some(self.device.loans.lock_for_replay(lock, || launch.accesses(words))?), None)
            } else {
                (None, self.between_replays())
            };
            // SAFETY: a replayed launch has the device to itself. Any other borrows its arrays, and keeps those away.
            let mut fault = unsafe { launch.run(self, None, &extras, words) }?;
            drop(turn);
            if extras.record.is_some() {
                fault = extras.fault(backend)?;
            }
            if fault.is_some() || launch.has_marked_array() {
                let launched = Some((launch.space, launch.plan.cooperating));
                let fault = fault.map(|raw| Fault::new(lowered, words, launched, &raw));
                fault.iter().for_each(|fault| self.log().found(fault));
                launch.effect(words, false).apply(fault);
            }
        }
        if let Some(output) = &extras.output {
            print_messages(lowered, &read(backend, &**output, 4 * BUFFER_WORDS)?);
        }
        if self.device.settings.is_synchronous { self.synchronize() } else { Ok(()) }
    }
}
