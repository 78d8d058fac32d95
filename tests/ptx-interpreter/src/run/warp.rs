//! The registers and control flow of one warp.
//!
//! Each instruction runs for all the threads that have reached it. After a branch splits them, those earliest in
//! the code go first, so they meet again where their paths join.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::access::Memories;
use crate::error::error;
use crate::program::{Action, Lanes, Mask, Register, WARP};
use crate::{Error, Kernel, Module};

/// An error, and the lane of the thread that made it.
pub(super) type Fault = (usize, Error);

/// A fault, and its line.
pub(super) type Stop = (u32, Fault);

#[derive(Clone)]
pub(super) struct Warp<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    /// The lanes that have a thread.
    pub threads: Mask,
    pub values: Vec<Lanes>,
    /// For each register, the threads in which its value comes from nothing but written registers and memory.
    pub defined: Vec<Mask>,
    /// The local memory of each thread in turn.
    pub local: Vec<u8>,
    /// As `defined`, for each byte of a thread's local memory.
    pub local_defined: Vec<Mask>,
    /// What `defined` starts as.
    presets: Vec<Mask>,
    /// Where the threads that are not running will go on, the earliest last.
    waiting: Vec<(usize, Mask)>,
    /// The threads that wait for others, by the position of their barrier or exchange.
    meeting: BTreeMap<usize, Mask>,
}

/// The lanes in a mask, in rising order.
pub(super) fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Takes `new` in the masked lanes and `old` in the rest.
pub(super) fn blend(mask: Mask, new: Mask, old: Mask) -> Mask {
    new & mask | old & !mask
}

impl<'a> Warp<'a> {
    pub fn new(module: &'a Module, kernel: &'a Kernel) -> Self {
        let presets: Vec<_> = kernel.registers.iter().map(|preset| preset.map_or(0, |_| Mask::MAX)).collect();
        Self {
            module,
            kernel,
            values: vec![[0; WARP]; presets.len()],
            defined: presets.clone(),
            local: vec![0; WARP * kernel.locals.size()],
            local_defined: vec![0; kernel.locals.size()],
            presets,
            threads: 0,
            waiting: Vec::new(),
            meeting: BTreeMap::new(),
        }
    }

    /// Puts new threads at the start of the kernel.
    pub fn start(&mut self, threads: Mask) {
        self.defined.copy_from_slice(&self.presets);
        self.local_defined.fill(0);
        self.threads = threads;
        self.go_on(0, threads);
    }

    /// Has threads go on at a position when their turn comes.
    pub fn go_on(&mut self, position: usize, threads: Mask) {
        if threads != 0 {
            match self.waiting.binary_search_by_key(&Reverse(position), |&(position, _)| Reverse(position)) {
                Ok(index) => self.waiting[index].1 |= threads,
                Err(index) => self.waiting.insert(index, (position, threads)),
            }
        }
    }

    /// Runs until every thread has ended, or else waits at the barrier whose position this gives.
    pub fn run(&mut self, memories: &mut Memories<'_>) -> Result<Option<usize>, Stop> {
        let code = &self.kernel.code;
        loop {
            while let Some((mut position, mut active)) = self.waiting.pop() {
                while active != 0 && self.waiting.last().is_none_or(|&(next, _)| position < next) {
                    active &= !self.step(position, active, memories).map_err(|fault| (code[position].line, fault))?;
                    position += 1;
                }
                self.go_on(position, active);
            }
            if !self.release()? {
                break;
            }
        }
        let Some((position, arrived)) = self.meeting.pop_first() else { return Ok(None) };
        let is_barrier = matches!(code[position].action, Action::Barrier(_));
        if is_barrier && arrived == self.threads {
            return Ok(Some(position));
        }
        let (lanes, message) = match is_barrier {
            true => (self.threads & !arrived, "the thread misses this barrier"),
            false => (arrived, "the thread waits for ever for others of its warp"),
        };
        Err((code[position].line, (lanes.trailing_zeros() as usize, error!(LaunchFailed, "{message}"))))
    }

    /// Lets the threads at one exchange go on, if any has all its members.
    fn release(&mut self) -> Result<bool, Stop> {
        let live = self.meeting.values().fold(0, |live, arrived| live | arrived);
        for (position, arrived) in self.meeting.clone() {
            if self.try_exchange(position, arrived, live).map_err(|fault| (self.kernel.code[position].line, fault))? {
                self.meeting.remove(&position);
                self.go_on(position + 1, arrived);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runs one instruction, and returns the threads that do not go on to the next.
    fn step(&mut self, position: usize, active: Mask, memories: &mut Memories<'_>) -> Result<Mask, Fault> {
        let (instruction, mut mask) = (&self.kernel.code[position], active);
        if let Some((predicate, wanted)) = instruction.guard {
            self.require_defined(predicate, active, "the guard")?;
            mask &= if wanted { self.truth(predicate) } else { !self.truth(predicate) };
            if mask == 0 {
                return Ok(0);
            }
        }
        match &instruction.action {
            Action::Compute { result, sources, operation } => {
                let mut values = [0; WARP];
                operation(&mut values, sources.map(|source| &self.values[source]));
                let defined = sources.iter().fold(Mask::MAX, |defined, &source| defined & self.defined[source]);
                self.write(*result, mask, &values, defined);
            }
            &Action::Select { result, sources: [a, b, predicate] } => {
                let first = self.truth(predicate);
                let values = std::array::from_fn(|lane| self.values[if first >> lane & 1 == 1 { a } else { b }][lane]);
                let defined = self.defined[predicate] & blend(first, self.defined[a], self.defined[b]);
                self.write(result, mask, &values, defined);
            }
            Action::Load { place, results, non_coherent } => {
                self.load(place, results, *non_coherent, mask, memories)?
            }
            Action::Store { place, sources } => self.store(place, sources, mask, memories)?,
            Action::Atomic { place, result, sources, update } => {
                self.atomic(place, *result, *sources, update, mask, memories)?;
            }
            &Action::Branch { label, uniform } => {
                if let Some(lane) = lanes(active & !mask).next().filter(|_| uniform) {
                    return Err((lane, error!(LaunchFailed, "the threads of a warp part at a `bra.uni`")));
                }
                self.go_on(self.kernel.labels[label], mask);
                return Ok(mask);
            }
            Action::Barrier(_) | Action::Exchange { .. } => {
                *self.meeting.entry(position).or_default() |= mask;
                return Ok(mask);
            }
            Action::Exit => return Ok(mask),
            Action::Trap => return Err((mask.trailing_zeros() as usize, error!(LaunchFailed, "`trap` was reached"))),
        }
        Ok(0)
    }

    /// The threads in which a predicate is true.
    pub fn truth(&self, predicate: Register) -> Mask {
        self.values[predicate].iter().enumerate().fold(0, |mask, (lane, &value)| mask | (value as Mask) << lane)
    }

    pub fn write(&mut self, register: Register, mask: Mask, values: &Lanes, defined: Mask) {
        // A thread whose register is not defined has nothing to lose.
        if self.defined[register] & !mask == 0 {
            self.values[register] = *values;
        } else {
            lanes(mask).for_each(|lane| self.values[register][lane] = values[lane]);
        }
        self.defined[register] = blend(mask, defined, self.defined[register]);
    }

    pub fn require_defined(&self, register: Register, mask: Mask, role: &str) -> Result<(), Fault> {
        match lanes(mask & !self.defined[register]).next() {
            Some(lane) => Err((lane, error!(LaunchFailed, "{role} comes from a register or local byte never written"))),
            None => Ok(()),
        }
    }
}
