//! Faults: what they say, and how they follow the arrays that they spoil.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::instance::Instance;
use crate::backend::{Backend, Memory, RawFault};
use crate::check::{Launched, describe_conflict};
use crate::lower::{CheckKind, Lowered};
use crate::passes::record_faults::{RECORD_WORDS, read_record};
use crate::types::Words;
use crate::{Error, ErrorKind, Result};

/// How many queued launches can have a fault record. The next one waits for them.
const RECORDS: usize = 512;
/// How many events can wait for those launches.
const MOST_EVENTS: usize = 16 * RECORDS;
/// How many faults wait for `synchronize`. Later ones are still found by reading their arrays.
const MOST_UNREPORTED: usize = 64;

pub(crate) struct Fault {
    error: Error,
    reported: AtomicBool,
}

impl Fault {
    /// Says what went wrong in a launch with these argument words.
    pub fn new(lowered: &Lowered, words: &[u64], launched: Option<Launched>, raw: &RawFault) -> Arc<Self> {
        let (check, (item, details)) = (&lowered.checks[raw.check.index()], raw.details.split_at(lowered.rank));
        let what = match check.kind {
            CheckKind::ViewBounds { buffer, rank, signed, writes } => {
                let (name, view) = (&lowered.kernel.buffers[buffer.index()].name, lowered.views.get(buffer.index()));
                let number = |bits: &i64| if signed { bits.to_string() } else { (*bits as u64).to_string() };
                let index: Vec<String> = details[..rank].iter().map(number).collect();
                let bounds = (0..rank).map(|axis| {
                    let Some(view) = view else { return format!("0..{}", details[rank + axis]) };
                    let [origin, extent] =
                        [view.origin(axis), view.extent(axis)].map(|word| i128::from(words[word as usize] as i64));
                    format!("{origin}..{}", origin + extent)
                });
                let (index, bounds) = (index.join(", "), bounds.collect::<Vec<_>>().join(", "));
                format!(
                    "index [{index}] is outside \"{name}\" ({bounds}), {} by",
                    if writes { "written" } else { "read" }
                )
            }
            CheckKind::ArrayBounds { len } => {
                format!("index {} is outside an array of length {len}, in", details[0] as u64)
            }
            CheckKind::Unwritten { buffer } => {
                format!(
                    "element {} of \"{}\", which nobody has written, is read by",
                    details[0],
                    lowered.kernel.buffers[buffer.index()].name
                )
            }
            CheckKind::Conflict { buffer, access } => {
                describe_conflict(lowered, words, launched, (buffer, access), [details[0], details[1]])
            }
            CheckKind::Text(text) => format!("{text}, in"),
            CheckKind::Message(format) => {
                format!("{}, in", format(&mut Words(&mut details.iter().map(|detail| *detail as u64))))
            }
        };
        let message = format!("{what} item {item:?} of {} at {}", lowered.kernel.name, check.at);
        Arc::new(Self { error: Error::new(ErrorKind::Fault, message), reported: AtomicBool::new(false) })
    }

    /// The error, which `synchronize` then no longer returns.
    pub fn report(&self) -> Error {
        self.reported.store(true, Ordering::Relaxed);
        self.error.clone()
    }
}

/// The fault that has spoilt an array, if one has.
#[derive(Default)]
pub(crate) struct Mark {
    /// Lets a launch see that there is none without taking the lock.
    is_set: AtomicBool,
    fault: Mutex<Option<Arc<Fault>>>,
}

impl Mark {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.is_set.load(Ordering::Acquire)
    }

    pub fn get(&self) -> Option<Arc<Fault>> {
        if self.is_set() { self.fault.lock().clone() } else { None }
    }

    fn set(&self, fault: Option<&Arc<Fault>>) {
        let mut held = self.fault.lock();
        *held = fault.map(|fault| held.take().unwrap_or_else(|| fault.clone()));
        self.is_set.store(held.is_some(), Ordering::Release);
    }
}

/// Marks what a launch wrote with the fault of something that it read, which is the cause, or else with its own.
pub(crate) fn spread<'a>(
    own: Option<Arc<Fault>>,
    mut reads: impl Iterator<Item = &'a Arc<Mark>>,
    writes: impl Iterator<Item = &'a Arc<Mark>>,
) {
    if let Some(fault) = reads.find_map(|mark| mark.get()).or(own) {
        writes.for_each(|mark| mark.set(Some(&fault)));
    }
}

/// Something that happened to marks after a launch whose outcome is not known yet.
pub(crate) enum Event {
    Launch {
        /// For a launch that has the next record: its kernel and its argument words.
        record: Option<(Arc<Instance>, Box<[u64]>)>,
        reads: Vec<Arc<Mark>>,
        writes: Vec<Arc<Mark>>,
    },
    Clear(Arc<Mark>),
}

/// A device's faults, and the launches that may yet turn out to have one.
#[derive(Default)]
pub(crate) struct FaultLog {
    events: Vec<Event>,
    /// The buffer of records, made for the first launch that needs one.
    records: Option<Box<Memory>>,
    records_used: usize,
    unreported: VecDeque<Arc<Fault>>,
}

impl FaultLog {
    pub fn is_settled(&self) -> bool {
        self.events.is_empty()
    }

    /// Makes room for one more launch.
    pub fn reserve(&mut self, backend: &dyn Backend, needs_record: bool) -> Result<()> {
        if self.records_used == RECORDS || self.events.len() >= MOST_EVENTS {
            self.settle(backend)?;
        }
        if needs_record && self.records.is_none() {
            self.records = Some(backend.allocate(4 * RECORD_WORDS * RECORDS)?);
        }
        Ok(())
    }

    /// The buffer of records, and the place in it of the next one.
    pub fn next_record(&self) -> Option<(&Memory, u64)> {
        Some((self.records.as_deref()?, (RECORD_WORDS * self.records_used) as u64))
    }

    pub fn push(&mut self, event: Event) {
        self.records_used += usize::from(matches!(event, Event::Launch { record: Some(_), .. }));
        self.events.push(event);
    }

    pub fn clear(&mut self, mark: &Arc<Mark>) {
        match self.events.last() {
            None => mark.set(None),
            Some(Event::Clear(last)) if Arc::ptr_eq(last, mark) => {}
            Some(_) => self.events.push(Event::Clear(mark.clone())),
        }
    }

    pub fn found(&mut self, fault: &Arc<Fault>) {
        self.unreported.retain(|fault| !fault.reported.load(Ordering::Relaxed));
        if self.unreported.len() < MOST_UNREPORTED {
            self.unreported.push_back(fault.clone());
        }
    }

    #[inline]
    pub fn first_unreported(&mut self) -> Option<Error> {
        let mut faults = std::iter::from_fn(|| self.unreported.pop_front());
        faults.find(|fault| !fault.reported.load(Ordering::Relaxed)).map(|fault| fault.report())
    }

    /// Waits for the launches that have records, and brings every mark up to date.
    #[inline]
    pub fn settle(&mut self, backend: &dyn Backend) -> Result<()> {
        if self.is_settled() { Ok(()) } else { self.replay(backend) }
    }

    fn replay(&mut self, backend: &dyn Backend) -> Result<()> {
        let Some(records) = self.records.as_deref() else { return Ok(()) };
        let mut bytes = vec![0; 4 * RECORD_WORDS * self.records_used];
        // SAFETY: the records lie in the buffer, which is used only under the log's lock.
        unsafe { backend.read(records, 0, &mut bytes) }?;
        if bytes.iter().any(|byte| *byte != 0) {
            // SAFETY: as above.
            unsafe { backend.write(records, 0, &vec![0; bytes.len()]) }?;
        }
        let mut records = bytes.chunks(4 * RECORD_WORDS);
        self.records_used = 0;
        for event in std::mem::take(&mut self.events) {
            match event {
                Event::Launch { record, reads, writes } => {
                    let own = record.and_then(|(instance, words)| {
                        Some(Fault::new(&instance.lowered, &words, None, &read_record(records.next()?)?))
                    });
                    own.iter().for_each(|fault| self.found(fault));
                    spread(own, reads.iter(), writes.iter());
                }
                Event::Clear(mark) => mark.set(None),
            }
        }
        Ok(())
    }
}
