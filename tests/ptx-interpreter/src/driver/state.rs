//! What the driver remembers between calls.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Handle;
use super::module::{Function, Loaded};
use crate::error::{ensure, error};
use crate::{Error, Memory, Result};

/// The handle of the primary context, which is the only one.
pub(super) const PRIMARY: Handle = 0x100;

pub(super) static INITIALIZED: AtomicBool = AtomicBool::new(false);

/// The primary context and how often it is retained. Its last release drops all that it owns.
pub(super) static RETAINED: Mutex<Option<(Arc<Context>, usize)>> = Mutex::new(None);

thread_local! {
    /// The calling thread's context, or zero.
    pub(super) static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

#[derive(Default)]
pub(super) struct Context {
    pub memory: Arc<Memory>,
    pub streams: Handles<()>,
    pub modules: Handles<Arc<Loaded>>,
    pub functions: Handles<Function>,
    /// The error of a launch, which every later call returns.
    pub failure: OnceLock<Error>,
}

pub(super) fn require_initialized() -> Result<()> {
    ensure!(INITIALIZED.load(Ordering::Relaxed), NotInitialized, "cuInit has not been called");
    Ok(())
}

impl Context {
    /// The calling thread's context, if it is still usable.
    pub fn current() -> Result<Arc<Self>> {
        require_initialized()?;
        ensure!(CURRENT.get() == PRIMARY, InvalidContext, "the calling thread has no current context");
        let context = RETAINED.lock().as_ref().map(|(context, _)| Arc::clone(context));
        let context = context.ok_or_else(|| error!(InvalidContext, "the current context has been released"))?;
        match context.failure.get() {
            Some(failure) => Err(failure.clone().at("an earlier launch failed")),
            None => Ok(context),
        }
    }

    /// As [`Self::current`], for work on a stream.
    pub fn of_stream(stream: Handle) -> Result<Arc<Self>> {
        let context = Self::current()?;
        // The null, legacy and per-thread streams always exist.
        if stream > 2 {
            context.streams.get(stream)?;
        }
        Ok(context)
    }
}

/// The live objects of one kind.
pub(super) struct Handles<T>(Mutex<HashMap<Handle, T>>);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Handles<T> {
    pub fn add(&self, object: T) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(2 * PRIMARY);
        let handle = NEXT.fetch_add(16, Ordering::Relaxed);
        self.0.lock().insert(handle, object);
        handle
    }

    pub fn get(&self, handle: Handle) -> Result<T> {
        self.0.lock().get(&handle).cloned().ok_or_else(|| stale(handle))
    }

    pub fn remove(&self, handle: Handle) -> Result<T> {
        self.0.lock().remove(&handle).ok_or_else(|| stale(handle))
    }
}

fn stale(handle: Handle) -> Error {
    error!(InvalidHandle, "handle {handle:#x} names no live object of its kind")
}
