//! The work of a backend, in order. Its lock is never held while the host waits for the device.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ka_runtime::{ErrorKind, Result};
use parking_lot::{Mutex, MutexGuard};

use crate::batch::Batch;
use crate::bound::BoundCache;
use crate::context::{Context, Submission};
use crate::download::{Receipt, Staging};
use crate::memory::{Block, DeviceMemory};
use crate::params::max_param_bytes;
use crate::watchdog::PassCounter;

/// The host stays at most this many submissions ahead of the device.
const MAX_SUBMISSIONS: usize = 16;
/// It also waits when queued work may be all that keeps this many bytes allocated.
const MAX_HELD_BYTES: u64 = 128 << 20;
/// Roughly what wgpu and the driver spend on a buffer besides its contents.
const ALLOCATION_OVERHEAD: u64 = 16 << 10;

pub(crate) struct Queue {
    pub context: Arc<Context>,
    pub cache: Arc<BoundCache>,
    pub staging: Arc<Staging>,
    /// Present if wgpu would not tell of work that the system has killed.
    pub counter: Option<PassCounter>,
    state: Mutex<State>,
}

struct State {
    batch: Batch,
    /// The latest submissions, oldest first.
    submissions: VecDeque<Submission>,
    /// Whether even an empty batch must be submitted: wgpu holds back writes until then, and the user may have
    /// submitted work that a wait should cover.
    owes_submission: bool,
    /// The size of what its writes have held since the host last waited for all work.
    staged_bytes: u64,
    /// The latest receipt.
    receipt: Option<Arc<Receipt>>,
}

impl Queue {
    pub fn new(context: Context) -> Result<Self> {
        let state = State {
            batch: Batch::new(&context)?,
            submissions: VecDeque::new(),
            owes_submission: false,
            staged_bytes: 0,
            receipt: None,
        };
        let counter = context.target.hides_killed_work.then(|| PassCounter::new(&context)).transpose()?;
        let context = Arc::new(context);
        Ok(Self {
            staging: Staging::new(Arc::clone(&context)),
            context,
            cache: Arc::default(),
            counter,
            state: state.into(),
        })
    }

    pub fn allocate(&self, bytes: usize) -> Result<DeviceMemory> {
        let allocate = || DeviceMemory::allocate(&self.context, &self.cache, bytes);
        self.limit_held_memory()?;
        let memory = match allocate() {
            // Queued work may hold memories that have been dropped.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.wait().and_then(|()| allocate())?,
            result => result?,
        };
        // wgpu clears the padding of a vertex buffer by a write, which holds the buffer until it is submitted.
        let mut state = self.state.lock();
        state.owes_submission = true;
        state.staged_bytes += ALLOCATION_OVERHEAD;
        Ok(memory)
    }

    /// Adds to the batch, and submits it if it is then full.
    #[inline]
    pub fn record<T>(&self, add: impl FnOnce(&mut Batch) -> T) -> Result<T> {
        self.context.check()?;
        let mut state = self.state.lock();
        let result = add(&mut state.batch);
        if state.batch.is_full() {
            self.submit(&mut state)?;
        }
        self.keep_pace(state).map(|()| result)
    }

    /// Submits the batch, and does not wait.
    pub fn flush(&self) -> Result<()> {
        self.context.check()?;
        self.submit(&mut self.state.lock())
    }

    /// Adds to the batch and submits it, and does not wait. It gives the last submission, if there has been one, and
    /// the receipt to check before the results are trusted, if the device needs one.
    pub fn flush_with_receipt(
        &self,
        add: impl FnOnce(&mut Batch),
    ) -> Result<(Option<Submission>, Option<Arc<Receipt>>)> {
        self.context.check()?;
        let mut state = self.state.lock();
        add(&mut state.batch);
        let receipt = self.submit_with_receipt(&mut state)?;
        Ok((state.submissions.back().copied(), receipt))
    }

    pub fn owe_submission(&self) {
        self.state.lock().owes_submission = true;
    }

    /// Waits until all queued work has ended.
    pub fn wait(&self) -> Result<()> {
        self.context.check()?;
        let mut state = self.state.lock();
        self.cache.dropped_bytes.store(0, Relaxed);
        let receipt = self.submit_with_receipt(&mut state)?;
        // Only the last is kept, for others who wait meanwhile.
        let last = state.submissions.pop_back();
        state.submissions.clear();
        state.submissions.extend(last);
        state.staged_bytes = 0;
        drop(state);
        last.map_or(Ok(()), |last| self.context.wait_for(last))?;
        receipt.map_or(Ok(()), |receipt| receipt.check())
    }

    /// Waits for the device if that may free much memory.
    pub fn limit_held_memory(&self) -> Result<()> {
        let held = self.state.lock().staged_bytes + self.cache.dropped_bytes.load(Relaxed);
        if held > MAX_HELD_BYTES { self.wait() } else { Ok(()) }
    }

    /// Queues a copy of whole words from the host.
    pub fn write_words(&self, block: &Block, offset: u64, bytes: &[u8]) -> Result<()> {
        // wgpu's own copy takes a staging buffer, and goes ahead of the whole batch.
        if bytes.len() as u64 <= max_param_bytes(&self.context.limits) && self.state.lock().batch.uses(block) {
            return self.record(|batch| batch.write(block, offset, bytes));
        }
        self.limit_held_memory()?;
        let mut state = self.state.lock();
        if state.batch.uses(block) {
            self.submit(&mut state)?;
        }
        self.context.write_buffer(&block.buffer, offset, bytes)?;
        block.change();
        state.owes_submission = true;
        state.staged_bytes += bytes.len() as u64 + ALLOCATION_OVERHEAD;
        self.keep_pace(state)
    }

    /// Submits the batch. If passes are counted, it gives a receipt for all of them so far.
    fn submit_with_receipt(&self, state: &mut State) -> Result<Option<Arc<Receipt>>> {
        let is_covered = |counter: &&PassCounter| {
            state.batch.is_empty() && state.receipt.as_ref().is_some_and(|last| last.passes == counter.encoded())
        };
        let Some(counter) = self.counter.as_ref().filter(|counter| !is_covered(counter)) else {
            return self.submit(state).map(|()| state.receipt.clone());
        };
        let mut landing = self.staging.take(PassCounter::BYTES)?;
        state.batch.copy_count(&landing.buffer, counter);
        self.submit(state)?;
        landing.expect(state.submissions.back().copied())?;
        state.receipt = Some(Arc::new(Receipt { landing, passes: counter.encoded() }));
        Ok(state.receipt.clone())
    }

    fn submit(&self, state: &mut State) -> Result<()> {
        if state.batch.is_empty() && !state.owes_submission {
            return Ok(());
        }
        let submission =
            self.context.submit(|encoder| state.batch.encode(&self.context.queue, self.counter.as_ref(), encoder));
        state.batch.stamps.submitted(submission.clone());
        state.owes_submission = false;
        // A caller that only flushes is never made to wait, so the list is cut here too.
        if state.submissions.len() > MAX_SUBMISSIONS {
            state.submissions.pop_front();
        }
        state.submissions.push_back(submission?);
        Ok(())
    }

    /// Gives up the lock, and waits if the host is too far ahead.
    #[inline]
    fn keep_pace(&self, mut state: MutexGuard<State>) -> Result<()> {
        let oldest = if state.submissions.len() > MAX_SUBMISSIONS { state.submissions.pop_front() } else { None };
        drop(state);
        oldest.map_or(Ok(()), |oldest| self.context.wait_for(oldest))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // The user may hold a buffer that the work writes. There is no one left to tell of a failure.
        let _ = self.wait();
    }
}
