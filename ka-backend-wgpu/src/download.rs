//! Bytes on their way to the host, and the buffers in which they arrive.

use std::sync::{Arc, OnceLock};

use ka_runtime::backend::Download;
use ka_runtime::{Result, bail};
use parking_lot::Mutex;
use wgpu::BufferUsages;

use crate::context::{Context, Submission};

/// Small downloads all take buffers of this size, and so one another's.
const LEAST_BYTES: u64 = 4 << 10;
/// How many idle buffers are kept, and how many bytes in all.
const MAX_IDLE: (usize, u64) = (64, 64 << 20);

/// The buffers that the host can read and that no download has, oldest first.
pub(crate) struct Staging {
    context: Arc<Context>,
    idle: Mutex<Vec<wgpu::Buffer>>,
}

impl Staging {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        Arc::new(Self { context, idle: Mutex::default() })
    }

    /// A buffer for this many bytes, in whole words.
    pub fn take(self: &Arc<Self>, size: u64) -> Result<Landing> {
        let capacity = size.next_power_of_two().max(LEAST_BYTES).min(self.context.limits.max_buffer_size);
        let mut idle = self.idle.lock();
        let reused = idle.iter().rposition(|buffer| buffer.size() == capacity).map(|place| idle.remove(place));
        drop(idle);
        let new = || self.context.create_buffer(capacity, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let (buffer, staging) = (reused.map_or_else(new, Ok)?, Arc::clone(self));
        Ok(Landing { buffer, size, submission: None, outcome: Arc::default(), staging })
    }

    fn give_back(&self, buffer: wgpu::Buffer) {
        let mut idle = self.idle.lock();
        idle.push(buffer);
        while idle.len() > MAX_IDLE.0 || idle.iter().map(wgpu::Buffer::size).sum::<u64>() > MAX_IDLE.1 {
            idle.remove(0);
        }
    }
}

/// How the mapping of a buffer has ended.
type Outcome = OnceLock<Result<(), wgpu::BufferAsyncError>>;

/// Gives an outcome even if wgpu drops its callback, so that nobody waits for ever.
struct Reporter(Arc<Outcome>);

impl Drop for Reporter {
    fn drop(&mut self) {
        self.0.get_or_init(|| Err(wgpu::BufferAsyncError));
    }
}

/// A staging buffer in use.
pub(crate) struct Landing {
    pub buffer: wgpu::Buffer,
    size: u64,
    submission: Option<Submission>,
    outcome: Arc<Outcome>,
    staging: Arc<Staging>,
}

impl Landing {
    /// Asks for the buffer's contents, which this submission or an earlier one gives it.
    pub fn expect(&mut self, submission: Option<Submission>) -> Result<()> {
        self.submission = submission;
        let reporter = Reporter(Arc::clone(&self.outcome));
        self.staging.context.attempt(ka_runtime::ErrorKind::Driver, "read an array", || {
            self.buffer.map_async(wgpu::MapMode::Read, ..self.size, move |result| {
                reporter.0.get_or_init(|| result);
            });
        })
    }

    fn has_arrived(&self) -> bool {
        self.outcome.get().is_some() || self.staging.context.poll().is_err() || self.outcome.get().is_some()
    }

    /// Waits for the bytes, and shows them to `read`.
    pub fn read<T>(&self, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let context = &self.staging.context;
        if let (None, Some(submission)) = (self.outcome.get(), self.submission) {
            context.wait_for(submission)?;
        }
        // Another thread that waits for the device may be the one to run the callback.
        let outcome = self.outcome.wait();
        context.check()?;
        match outcome.as_ref().map(|()| self.buffer.get_mapped_range(..self.size)) {
            Ok(Ok(view)) => Ok(read(&view)),
            Ok(Err(error)) => bail!(Driver, "wgpu cannot read an array: {error}"),
            Err(error) => bail!(Driver, "wgpu cannot read an array: {error}"),
        }
    }
}

impl Drop for Landing {
    fn drop(&mut self) {
        // wgpu remembers a mapping that is still to come, and would grant it early to the buffer's next user.
        if self.outcome.get().is_some_and(Result::is_ok) {
            self.buffer.unmap();
            self.staging.give_back(self.buffer.clone());
        }
    }
}

/// The device's count of the passes that have ended, on its way to the host.
pub(crate) struct Receipt {
    pub landing: Landing,
    /// How many had been submitted before it.
    pub passes: u32,
}

impl Receipt {
    /// Waits for the count. If it falls short, the device is lost.
    pub fn check(&self) -> Result<()> {
        if self.landing.read(|bytes| *bytes == self.passes.to_le_bytes())? {
            return Ok(());
        }
        let reason = "the system killed some of its work, as a watchdog does when that runs long; \
                      use shorter launches, and flush between them";
        Err(self.landing.staging.context.lose(reason))
    }
}

/// Bytes that start within the first word of a row of landings.
pub(crate) struct WgpuDownload {
    pub landings: Vec<Landing>,
    pub skipped: usize,
    /// Present if only that tells whether the work before the copies has been done.
    pub receipt: Option<Arc<Receipt>>,
}

impl Download for WgpuDownload {
    fn has_arrived(&self) -> bool {
        self.landings.iter().chain(self.receipt.as_ref().map(|receipt| &receipt.landing)).all(Landing::has_arrived)
    }

    fn wait(&self) -> Result<()> {
        self.receipt.as_deref().map_or(Ok(()), Receipt::check)?;
        self.landings.iter().try_for_each(|landing| landing.read(|_| {}))
    }

    fn copy_to(&self, mut bytes: &mut [u8]) -> Result<()> {
        self.receipt.as_deref().map_or(Ok(()), Receipt::check)?;
        let mut skipped = self.skipped;
        for landing in &self.landings {
            let (piece, rest) = bytes.split_at_mut(bytes.len().min(landing.size as usize - skipped));
            landing.read(|arrived| piece.copy_from_slice(&arrived[skipped..][..piece.len()]))?;
            (bytes, skipped) = (rest, 0);
        }
        Ok(())
    }
}
