//! Whose work a thread is doing, for recordings and loans, which belong to the code that made them.
//!
//! A thread's identity alone does not tell: a rayon worker that waits for a parallel iterator runs unrelated tasks of
//! its pool meanwhile.

use std::cell::Cell;
use std::thread::{self, ThreadId};

use crate::{Error, ErrorKind, Result};

/// The most threads of a private pool. Every worker of a large pool may ask for one at once.
const MAX_THREADS: usize = 8;
/// As much as a main thread usually has, since the caller's own size cannot be asked for.
const STACK_BYTES: usize = 8 << 20;

thread_local!(static ACTING_FOR: Cell<Option<Caller>> = const { Cell::new(None) });

/// A thread, together with any that is running a closure while that one waits in [`run_apart`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Caller(ThreadId);

impl Caller {
    pub fn current() -> Self {
        ACTING_FOR.get().unwrap_or_else(|| Self(thread::current().id()))
    }
}

/// Runs `work` as the current caller, on a thread that runs no unrelated task meanwhile.
///
/// That is this thread, unless it is a rayon worker. Then `work` gets a private pool, because it could wait for ever
/// on one whose workers are all blocked here.
pub(crate) fn run_apart<R: Send>(work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    if rayon_core::current_thread_index().is_none() {
        return work();
    }
    let no_thread = |why: String| Error::new(ErrorKind::OutOfMemory, format!("no thread to record on: {why}"));
    let threads = rayon_core::current_num_threads().min(MAX_THREADS);
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    let (pool, caller) = (pool.map_err(|error| no_thread(error.to_string()))?, Caller::current());
    let as_caller = move || {
        ACTING_FOR.set(Some(caller));
        work()
    };
    thread::scope(|scope| {
        // A worker that called `install` itself would run its own pool's tasks while it waited.
        let waiter = thread::Builder::new().spawn_scoped(scope, || pool.install(as_caller));
        waiter
            .map_err(|error| no_thread(error.to_string()))?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
