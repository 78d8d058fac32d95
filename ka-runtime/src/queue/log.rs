//! The work that a device has queued: its order, and the faults that it may yet turn out to have.
//!
//! A launch that can fault has a record in one buffer. Until that has been read, what later work does to the marks of
//! arrays waits here, and is then played in order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::order::{Order, Progress};
use super::{Access, Queue, STREAMS};
use crate::Result;
use crate::backend::{Backend, Download, Memory};
use crate::launch::fault::{Effect, Fault, Mark};
use crate::passes::record_faults::{RECORD_WORDS, read_record};

/// How many queued launches can have a fault record. The next one waits for them.
pub(crate) const RECORDS: usize = 512;
pub(crate) const RECORD_BYTES: usize = 4 * RECORD_WORDS;
/// How many events can wait for those launches.
const MOST_EVENTS: usize = 16 * RECORDS;
/// How many faults wait for `synchronize`. Later ones are still found by reading their arrays.
const MOST_UNREPORTED: usize = 64;

/// What one piece of work does to marks.
pub(crate) enum Effects {
    One(Effect),
    Several(Arc<[Effect]>),
}

impl Effects {
    fn iter(&self) -> std::slice::Iter<'_, Effect> {
        match self {
            Self::One(effect) => std::slice::from_ref(effect).iter(),
            Self::Several(effects) => effects.iter(),
        }
    }
}

struct Event {
    stream: usize,
    /// Its number in the stream.
    number: u64,
    /// Those of its effects that have one.
    records: std::ops::Range<usize>,
    effects: Effects,
}

#[derive(Default)]
pub(crate) struct Log {
    order: Order,
    events: Vec<Event>,
    /// The buffer of records, made for the first launch that needs one.
    records: Option<Box<Memory>>,
    records_used: usize,
    /// Whether one of them holds a fault.
    has_spoilt_record: bool,
    /// How often the buffer has been started afresh.
    round: u64,
    unreported: VecDeque<Arc<Fault>>,
}

/// Records on their way to the host, and the work that had ended when they left.
struct Outcomes {
    round: u64,
    first_record: usize,
    records: usize,
    download: Box<dyn Download>,
    ended: Progress,
}

/// Whether an array was spoilt at some point in the queued work.
pub(crate) struct Verdict {
    fault: Option<Arc<Fault>>,
    /// A mark that takes the array's at that point, and what must arrive for the log to get there.
    pending: Option<(Arc<Mark>, Outcomes)>,
}

impl Verdict {
    /// Waits for the work before that point, and for no other.
    pub fn fault(self, queue: &Queue) -> Result<Option<Arc<Fault>>> {
        let Some((mark, outcomes)) = self.pending else { return Ok(self.fault) };
        outcomes.take_in(queue)?;
        Ok(mark.get())
    }

    /// As [`fault`](Self::fault), which is returned as the error.
    pub fn report(self, queue: &Queue) -> Result<()> {
        self.fault(queue)?.map_or(Ok(()), |fault| Err(fault.report()))
    }
}

impl Outcomes {
    fn take_in(self, queue: &Queue) -> Result<()> {
        let mut bytes = vec![0; self.records * RECORD_BYTES];
        self.download.copy_to(&mut bytes)?;
        let mut log = queue.log();
        if log.round == self.round { log.play(queue.backend(), &self.ended, self.first_record, &bytes) } else { Ok(()) }
    }
}

impl Log {
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.events.is_empty()
    }

    /// Gets a queue ready for work with these accesses and this many records.
    #[inline]
    pub fn begin<'a>(&mut self, queue: &Queue, records: usize, accesses: impl Fn() -> Vec<Access<'a>>) -> Result<()> {
        if self.records_used + records > RECORDS || self.events.len() >= MOST_EVENTS {
            self.settle(queue)?;
        }
        if records > 0 && self.records.is_none() {
            self.records = Some(queue.device.backend.allocate(RECORD_BYTES * RECORDS)?);
            // Any stream may be the next to use it.
            queue.device.backend.wait()?;
        }
        if queue.is_branched() { self.order.follow(queue, &accesses()) } else { Ok(()) }
    }

    /// The buffer of records, and the number of the next one.
    #[inline]
    pub fn next_record(&self) -> Option<(&Memory, usize)> {
        Some((self.records.as_deref()?, self.records_used))
    }

    /// Notes work that a queue has just been given, with its effects if they may matter.
    #[inline]
    pub fn end<'a>(
        &mut self,
        queue: &Queue,
        effects: Option<Effects>,
        accesses: impl Fn() -> Vec<Access<'a>>,
    ) -> Result<()> {
        let number = self.order.count(queue);
        if let Some(effects) = effects {
            let first = self.records_used;
            self.records_used += effects.iter().filter(|effect| effect.checked.is_some()).count();
            if self.is_settled() && self.records_used == first {
                effects.iter().for_each(|effect| effect.apply(None));
            } else {
                self.events.push(Event { stream: queue.stream, number, records: first..self.records_used, effects });
            }
        }
        if queue.is_branched() { self.order.remember(queue, accesses()) } else { Ok(()) }
    }

    pub fn found(&mut self, fault: &Arc<Fault>) {
        self.unreported.retain(|fault| !fault.is_reported());
        if self.unreported.len() < MOST_UNREPORTED {
            self.unreported.push_back(fault.clone());
        }
    }

    /// Waits for all work that has a record, and brings every mark up to date.
    pub fn settle(&mut self, queue: &Queue) -> Result<()> {
        let Some(records) = self.records.as_deref().filter(|_| !self.is_settled()) else { return Ok(()) };
        queue.device.wait_for_siblings()?;
        let (backend, mut bytes) = (&*queue.device.backend, vec![0; RECORD_BYTES * self.records_used]);
        // SAFETY: the records lie in the buffer, which is given to work only under the log's lock.
        unsafe { backend.read(records, 0, &mut bytes) }?;
        self.play(backend, &[u64::MAX; STREAMS], 0, &bytes)
    }

    /// Sends for the records of the work that a queue has been given or made to wait for.
    fn outcomes(&self, queue: &Queue) -> Result<Option<Outcomes>> {
        let (Some(buffer), Some(first)) = (self.records.as_deref(), self.events.first()) else { return Ok(None) };
        let (first_record, records) = (first.records.start, self.records_used - first.records.start);
        // SAFETY: as in `settle`. Other streams may be writing some of these records, but those go unread.
        let download =
            unsafe { queue.backend().download(buffer, first_record * RECORD_BYTES, records * RECORD_BYTES) }?;
        Ok(Some(Outcomes { round: self.round, first_record, records, download, ended: self.order.progress(queue) }))
    }

    /// Plays the events that have ended. `bytes` holds their records, from the numbered one on.
    fn play(&mut self, backend: &dyn Backend, ended: &Progress, first_record: usize, bytes: &[u8]) -> Result<()> {
        for event in std::mem::take(&mut self.events) {
            if event.number > ended[event.stream] && !(self.is_settled() && event.records.is_empty()) {
                self.events.push(event);
                continue;
            }
            let mut records =
                event.records.map(|number| &bytes[(number - first_record) * RECORD_BYTES..][..RECORD_BYTES]);
            for effect in event.effects.iter() {
                let own = effect.checked.as_ref().and_then(|(instance, words)| {
                    Some(Fault::new(&instance.lowered, words, None, &read_record(records.next()?)?))
                });
                own.iter().for_each(|fault| self.found(fault));
                self.has_spoilt_record |= own.is_some();
                effect.apply(own);
            }
        }
        if !self.is_settled() {
            return Ok(());
        }
        if let Some(records) = self.records.as_deref().filter(|_| self.has_spoilt_record) {
            // SAFETY: this is the buffer's size, and no queued work has a record.
            unsafe { backend.clear(records, RECORD_BYTES * RECORDS) }?;
            backend.wait()?;
        }
        (self.records_used, self.has_spoilt_record, self.round) = (0, false, self.round + 1);
        Ok(())
    }
}

impl Queue {
    /// Gives the backend work other than a launch, in order with all that conflicts with it.
    ///
    /// The caller has borrowed what is accessed, so the log need not stay locked meanwhile.
    pub(crate) fn in_order<'a, R>(
        &self,
        accesses: impl Fn() -> Vec<Access<'a>>,
        effect: impl FnOnce(&R) -> Option<Effect>,
        work: impl FnOnce(&dyn Backend) -> Result<R>,
    ) -> Result<R> {
        if !self.description().limits.queued {
            return work(self.backend()).inspect(|result| effect(result).iter().for_each(|effect| effect.apply(None)));
        }
        // Until `end` the log does not know of this work, so it could not order a replay on another stream after it.
        let _loan = self.is_branched().then(|| self.device.loans.open(accesses()));
        self.log().begin(self, 0, &accesses)?;
        let result = work(self.backend())?;
        self.log().end(self, effect(&result).map(Effects::One), accesses)?;
        Ok(result)
    }

    /// Makes this queue wait for the writers of some elements, and asks whether their array is spoilt after that.
    pub(crate) fn verdict<'a>(&self, mark: &Arc<Mark>, accesses: impl Fn() -> Vec<Access<'a>>) -> Result<Verdict> {
        let mut log = self.description().limits.queued.then(|| self.log());
        log.iter_mut().try_for_each(|log| log.begin(self, 0, &accesses))?;
        let Some(mut log) = log.filter(|log| !log.is_settled()) else {
            return Ok(Verdict { fault: mark.get(), pending: None });
        };
        let copy = Arc::default();
        log.end(self, Some(Effects::One(Effect::of_copy(Some(mark), &copy, false))), Vec::new)?;
        Ok(Verdict { fault: None, pending: log.outcomes(self)?.map(|outcomes| (copy, outcomes)) })
    }

    /// The first fault that nobody has been told of, among the work that `synchronize` waits for.
    #[inline]
    pub(super) fn first_unreported_fault(&self) -> Result<()> {
        let mut log = self.log();
        if self.stream == 0 {
            log.settle(self)?;
        } else if let Some(outcomes) = log.outcomes(self)? {
            parking_lot::MutexGuard::unlocked(&mut log, || outcomes.take_in(self))?;
        }
        let mut faults = std::iter::from_fn(|| log.unreported.pop_front());
        faults.find(|fault| !fault.is_reported()).map_or(Ok(()), |fault| Err(fault.report()))
    }
}
