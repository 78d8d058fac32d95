//! Starts a prepared launch, and sees to its faults and its output.

use std::sync::Arc;

use super::Queue;
use super::fault::{Event, Fault, spread};
use super::instance::{Instance, Plan};
use super::print::{BUFFER_WORDS, print_messages};
use crate::Result;
use crate::array::Allocation;
use crate::backend::Memory;
use crate::passes::record_faults::{RECORD_WORDS, read_record};
use crate::space::Space;
use crate::types::{LaunchWords, ShortList};

/// A buffer of zeroed words for one launch, which is read when that ends.
struct Report {
    memory: Box<Memory>,
    words: usize,
}

impl Queue {
    pub(super) fn start(
        &self,
        instance: &Arc<Instance>,
        plan: &Plan,
        space: &Space,
        words: &mut LaunchWords,
        arrays: &[&Allocation],
    ) -> Result<()> {
        let (backend, variant, lowered) = (self.backend(), &*plan.variant, &instance.lowered);
        // On a device that queues, the lock keeps the log in the order of the launches.
        let mut log = self.description().limits.queued.then(|| self.faults());
        if let Some(log) = &mut log {
            log.reserve(backend, variant.records_faults)?;
        }
        let report = |is_needed: bool, words| {
            is_needed.then(|| Ok(Report { memory: backend.allocate(4 * words)?, words })).transpose()
        };
        let (own_record, output) =
            (report(variant.records_faults && log.is_none(), RECORD_WORDS)?, report(variant.prints, BUFFER_WORDS)?);
        let logged = log.as_ref().filter(|_| variant.records_faults).and_then(|log| log.next_record());
        let record = logged.or(own_record.as_ref().map(|record| (&*record.memory, 0)));
        words.push(record.map_or(0, |(_, place)| place));

        let mut shadows = Vec::new();
        for (watched, shadow) in lowered.shadows.buffers.iter().filter(|(watched, _)| watched.index() < arrays.len()) {
            let size = lowered.kernel.buffers[shadow.index()].element.size as usize;
            shadows.push((shadow, backend.allocate(arrays[watched.index()].len.saturating_mul(size))?));
        }
        let mut buffers = ShortList::<&Memory, 32>::default();
        arrays.iter().for_each(|array| buffers.push(&*array.memory));
        let services = [
            space.list.map(|list| &*list.memory.memory),
            record.map(|(memory, _)| memory),
            output.as_ref().map(|output| &*output.memory),
        ];
        buffers.append(services.map(|memory| memory.unwrap_or(&*self.0.nothing)));
        (buffers.len()..lowered.kernel.buffers.len()).for_each(|_| buffers.push(&*self.0.nothing));
        shadows.iter().for_each(|(shadow, memory)| buffers[shadow.index()] = &**memory);
        // SAFETY: the plan is this launch's. Its call borrows each array as the kernel uses it, and the log is locked.
        let mut fault = unsafe { backend.launch(plan, space, words, &buffers) }?;
        drop(buffers);
        if let Some(record) = &own_record {
            fault = read_record(&self.read_report(record)?);
        }

        let reads = variant.reads.iter().map(|view| &arrays[*view].mark);
        let writes = arrays
            .iter()
            .zip(&lowered.kernel.buffers)
            .filter(|(_, buffer)| buffer.writable)
            .map(|(array, _)| &array.mark);
        match &mut log {
            Some(log) if variant.records_faults || !log.is_settled() => {
                let record = variant.records_faults.then(|| (instance.clone(), words[..lowered.words as usize].into()));
                log.push(Event::Launch { record, reads: reads.cloned().collect(), writes: writes.cloned().collect() });
            }
            _ if fault.is_none() && !arrays.iter().any(|array| array.mark.is_set()) => {}
            _ => {
                let fault = fault.map(|raw| Fault::new(lowered, words, Some((space, plan.cooperating)), &raw));
                fault.iter().for_each(|fault| self.faults().found(fault));
                spread(fault, reads, writes);
            }
        }
        drop(log);
        output.iter().try_for_each(|output| self.read_report(output).map(|bytes| print_messages(lowered, &bytes)))
    }

    fn read_report(&self, report: &Report) -> Result<Vec<u8>> {
        let mut bytes = vec![0; 4 * report.words];
        // SAFETY: these are the memory's bytes, and only this thread has it.
        unsafe { self.backend().read(&*report.memory, 0, &mut bytes) }?;
        Ok(bytes)
    }
}
