//! Faults: what they say, and how they follow the arrays that they spoil.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::instance::Instance;
use crate::backend::RawFault;
use crate::check::{Launched, describe_conflict, describe_place};
use crate::lower::{CheckKind, Lowered};
use crate::types::Words;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Fault {
    pub error: Error,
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
                format!("{}, which nobody has written, is read by", describe_place(lowered, words, buffer, details[0]))
            }
            CheckKind::Conflict { buffer, access } => {
                describe_conflict(lowered, words, launched, (buffer, access), [details[0], details[1]])
            }
            CheckKind::Text(text) => format!("{text}, in"),
            CheckKind::Message(format) => {
                format!(
                    "{}, in",
                    format(&mut Words::Wide(&Vec::from_iter(details.iter().map(|detail| *detail as u64))))
                )
            }
        };
        let is_indexed = |indexed: &Vec<Range<usize>>| indexed.iter().any(|checks| checks.contains(&raw.check.index()));
        let names_item =
            lowered.indexed_checks.as_ref().is_none_or(is_indexed) || matches!(check.kind, CheckKind::Conflict { .. });
        let item = if names_item { format!("item {item:?} of ") } else { String::new() };
        Self::with_message(format!("{what} {item}{} at {}", lowered.kernel.name, check.at))
    }

    pub fn with_message(message: String) -> Arc<Self> {
        Arc::new(Self { error: Error::new(ErrorKind::Fault, message), reported: AtomicBool::new(false) })
    }

    pub fn is_reported(&self) -> bool {
        self.reported.load(Ordering::Relaxed)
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

    /// Its fault, as the error.
    pub fn report(&self) -> Result<()> {
        self.get().map_or(Ok(()), |fault| Err(fault.report()))
    }

    pub fn set(&self, fault: Option<&Arc<Fault>>) {
        let mut held = self.fault.lock();
        *held = fault.map(|fault| held.take().unwrap_or_else(|| fault.clone()));
        self.is_set.store(held.is_some(), Ordering::Release);
    }
}

/// What a launch or a copy does to the marks of arrays.
pub(crate) struct Effect {
    /// For a launch that has a fault record: its kernel and its argument words.
    pub checked: Option<(Arc<Instance>, Box<[u64]>)>,
    pub reads: SmallVec<[Arc<Mark>; 4]>,
    pub writes: SmallVec<[Arc<Mark>; 2]>,
    /// Whether nothing is left of what the written arrays held.
    pub overwrites: bool,
}

impl Effect {
    pub fn of_copy(from: Option<&Arc<Mark>>, to: &Arc<Mark>, overwrites: bool) -> Self {
        Self {
            checked: None,
            reads: from.into_iter().cloned().collect(),
            writes: [to.clone()].into_iter().collect(),
            overwrites,
        }
    }

    /// Marks what was written with the fault of something that was read, which is the cause, or else with its own.
    pub fn apply(&self, own: Option<Arc<Fault>>) {
        let fault = self.reads.iter().find_map(|mark| mark.get()).or(own);
        for mark in &self.writes {
            if self.overwrites && mark.is_set() {
                mark.set(None);
            }
            fault.iter().for_each(|fault| mark.set(Some(fault)));
        }
    }
}
