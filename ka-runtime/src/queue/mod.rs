//! A device's queues, and what they share.

mod caller;
mod footprint;
mod loans;
mod log;
mod order;
mod pool;
mod settings;
mod timing;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};

pub(crate) use self::caller::{Caller, run_apart};
pub(crate) use self::footprint::Footprint;
use self::loans::Loans;
pub(crate) use self::log::{Effects, Log, RECORD_BYTES, RECORDS, Verdict};
pub(crate) use self::order::Access;
pub(crate) use self::pool::Block;
pub use self::pool::MemoryUse;
use self::pool::Pool;
pub(crate) use self::settings::Settings;
pub use self::settings::switch;
pub use self::timing::Timestamp;
use crate::Result;
use crate::backend::{Backend, Description, Memory, Priority};
use crate::check::{Checked, Checking};
use crate::launch::{Cache, Recorders};

/// Queues of one priority take turns at this many streams, so that asking for queues uses nothing up.
const STREAMS_OF_PRIORITY: usize = 4;
/// The stream that copies to the host once there are several, so that a read waits for no queue's other work.
const READER: usize = 1;
/// The device's own stream, the reader, and those of each priority.
const STREAMS: usize = 2 + 3 * STREAMS_OF_PRIORITY;

/// Work for a device, which runs in order. A `Device` derefs to its own queue, and [`queue`](Self::queue) gives more.
///
/// It is cheap to clone, and any thread may use it.
#[derive(Clone)]
pub struct Queue {
    pub(crate) device: Arc<Shared>,
    stream: usize,
}

/// What the queues of one device share.
pub(crate) struct Shared {
    pub cache: Cache,
    pub loans: Loans,
    pub recorders: Recorders,
    pub checking: Option<Checking>,
    pub settings: Settings,
    /// Stands in for the buffers that a launch does not use.
    pub nothing: Box<Memory>,
    log: Mutex<Log>,
    pool: Mutex<Pool>,
    /// Whether there are several streams, whose work must be put in order. It changes under the log's lock.
    is_branched: AtomicBool,
    /// How many queues of each priority have been given out.
    turns: Mutex<[usize; 3]>,
    /// By stream. The backends come last, so that they outlive their programs and their memory.
    siblings: [OnceLock<Box<dyn Backend>>; STREAMS],
    backend: Box<dyn Backend>,
}

impl Shared {
    #[inline]
    fn backend(&self, stream: usize) -> &dyn Backend {
        &**self.siblings[stream].get().unwrap_or(&self.backend)
    }

    fn wait_for_siblings(&self) -> Result<()> {
        self.siblings.iter().filter_map(OnceLock::get).try_for_each(|sibling| sibling.wait())
    }

    #[inline]
    fn wait(&self) -> Result<()> {
        if self.is_branched.load(Ordering::Acquire) {
            self.wait_for_siblings()?;
        }
        self.backend.wait()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Programs and memories know only the stream that made them. Nobody is left to tell of a failure.
        let _ = self.wait_for_siblings();
    }
}

impl Queue {
    /// The queue of a backend's device.
    #[doc(hidden)]
    pub fn new(backend: impl Backend) -> Result<Self> {
        Self::with_checks(Box::new(backend), None)
    }

    /// A queue whose kernels look for their own races and overflow, and are far slower for it.
    #[doc(hidden)]
    pub fn checking(backend: impl Backend, checking: Checking) -> Result<Self> {
        Self::with_checks(Box::new(Checked::new(backend, checking)), Some(checking))
    }

    fn with_checks(backend: Box<dyn Backend>, checking: Option<Checking>) -> Result<Self> {
        let device = Shared {
            cache: Cache::default(),
            loans: Loans::default(),
            recorders: Recorders::default(),
            checking,
            settings: Settings::from_environment()?,
            nothing: backend.allocate(0)?,
            log: Mutex::default(),
            pool: Mutex::default(),
            is_branched: AtomicBool::new(false),
            turns: Mutex::default(),
            siblings: Default::default(),
            backend,
        };
        Ok(Self { device: Arc::new(device), stream: 0 })
    }

    /// Another queue of this device, whose work may overlap with that of the others. All take one another's arrays.
    ///
    /// Work on different queues is ordered, as it was submitted, where its views have an element in common and one
    /// of them writes. A device that runs all work in one order, as the CPU and wgpu do, gives its own queue again.
    /// On others the first call waits for the work so far.
    pub fn queue(&self, priority: Priority) -> Result<Self> {
        let (device, mut turns) = (&self.device, self.device.turns.lock());
        let turn = &mut turns[priority as usize];
        let stream = READER + 1 + STREAMS_OF_PRIORITY * priority as usize + *turn % STREAMS_OF_PRIORITY;
        for (stream, priority) in [(READER, Priority::High), (stream, priority)] {
            if device.siblings[stream].get().is_none() {
                let Some(sibling) = device.backend.sibling(priority)? else { return Ok(self.clone()) };
                device.siblings[stream].get_or_init(|| sibling);
            }
        }
        if !self.is_branched() {
            // Nothing is known of which elements the work so far uses.
            let _log = self.log();
            device.backend.wait()?;
            device.is_branched.store(true, Ordering::Release);
        }
        *turn += 1;
        Ok(Self { device: device.clone(), stream })
    }

    /// The device's name and limits.
    #[inline]
    pub fn description(&self) -> &Description {
        self.device.backend.description()
    }

    /// Waits for this queue's work, and returns the first fault that has not been returned yet.
    ///
    /// A device's own queue waits for the work of all its queues.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_while_recording("wait")?;
        if self.stream == 0 {
            self.device.wait()?;
        } else {
            self.backend().wait()?;
        }
        self.first_unreported_fault()
    }

    /// Starts the work that the device has held back for batching, and does not wait for it.
    pub fn flush(&self) -> Result<()> {
        self.backend().flush()
    }

    /// The backend that does this queue's work. As a `&dyn Any` it downcasts to its own type.
    #[inline]
    pub fn backend(&self) -> &dyn Backend {
        self.device.backend(self.stream)
    }

    /// Whether both are queues of one device.
    #[inline]
    pub fn is_same_device(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.device, &other.device)
    }

    /// The queue on which to copy to the host.
    pub(crate) fn reader(&self) -> Self {
        Self { device: self.device.clone(), stream: if self.is_branched() { READER } else { 0 } }
    }

    #[inline]
    fn is_branched(&self) -> bool {
        self.device.is_branched.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn log(&self) -> MutexGuard<'_, Log> {
        self.device.log.lock()
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description().name)
    }
}
