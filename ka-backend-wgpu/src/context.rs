//! An open device, whose failures are `Err`s: left to itself, wgpu panics.
//!
//! The device may be the user's, so its error handler and its callback for loss are left alone. Every call that can
//! fail runs in error scopes instead, which belong to the calling thread.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use ka_runtime::{Error, ErrorKind, Result, bail};
use wgpu::wgt::PollType;
use wgpu::{ErrorFilter, wgc};

use crate::extensions::Extensions;
use crate::shader::causes;
use crate::target::Target;

/// wgpu's number for a submission. They rise.
pub(crate) type Submission = u64;

pub(crate) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: wgpu::Limits,
    pub target: Target,
    /// The layer below, which returns an error where `Device::poll` panics on a lost device.
    core: Arc<wgc::device::Device>,
    core_queue: Arc<wgc::device::queue::Queue>,
    /// Why queued work was lost. No later result could be trusted, so it stays.
    failure: OnceLock<Error>,
}

impl Context {
    /// Shaders will use those of the `allowed` extensions that the device has.
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, allowed: Extensions) -> Result<Self> {
        let (Some(core), Some(core_queue)) = (device.as_core(), queue.as_core()) else {
            bail!(Unsupported, "ka needs a native wgpu device, and this is a browser's or a custom one");
        };
        if !core.get_queue().is_some_and(|own| Arc::ptr_eq(&own, &core_queue)) {
            bail!(InvalidArgument, "the wgpu queue belongs to another device than the one given with it");
        }
        let limits = device.limits();
        let target = Target::new(&device.adapter_info(), device.features(), &limits, allowed);
        Ok(Self { device, queue, limits, target, core, core_queue, failure: OnceLock::new() })
    }

    /// Fails if the device is lost, or queued work has been.
    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.failure.get() {
            Some(error) => Err(error.clone()),
            None if self.core.is_valid() => Ok(()),
            None => Err(lost("it was destroyed, or its driver failed")),
        }
    }

    /// Runs calls whose failure leaves the device usable. The message says that wgpu cannot do `what`.
    pub fn attempt<T>(&self, kind: ErrorKind, what: impl Display, calls: impl FnOnce() -> T) -> Result<T> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = calls();
        // Each scope must be popped, innermost first. A lack of memory explains the other errors, so it is kept.
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        self.check()?;
        errors.first().map_or(Ok(result), |error| Err(describe(kind, what, error)))
    }

    pub fn create_buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.attempt(ErrorKind::Driver, format_args!("allocate {size} bytes"), || {
            self.device.create_buffer(&descriptor)
        })
    }

    /// Copies whole words to a buffer, ahead of all the commands of the next submission.
    pub fn write_buffer(&self, buffer: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        self.attempt(ErrorKind::Driver, "write to an array", || self.queue.write_buffer(buffer, offset, bytes))
    }

    /// Submits the commands that `encode` records. Callers have been told that they will run, so a failure stays.
    pub fn submit(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<Submission> {
        let submitted = self.attempt(ErrorKind::Driver, "run queued work", || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            encode(&mut encoder);
            self.core_queue.submit(&[encoder.as_core()?.finish(&Default::default())])
        });
        let numbered = submitted.and_then(|number| number.ok_or_else(|| lost("it takes no more work")));
        numbered.map_err(|error| self.fail(error))
    }

    /// Waits until a submission has ended, and runs the callbacks that waited for it.
    pub fn wait_for(&self, submission: Submission) -> Result<()> {
        self.poll_with(PollType::Wait { submission_index: Some(submission), timeout: None })
    }

    /// Runs the callbacks of the work that has ended.
    pub fn poll(&self) -> Result<()> {
        self.poll_with(PollType::Poll)
    }

    fn poll_with(&self, how: PollType<Submission>) -> Result<()> {
        self.core.poll(how).map_err(|error| self.lose(&causes(&error)))?;
        self.check()
    }

    /// Gives the device up, so that every later call is the error that this returns.
    pub fn lose(&self, reason: &str) -> Error {
        self.fail(lost(reason))
    }

    fn fail(&self, error: Error) -> Error {
        self.failure.get_or_init(|| error).clone()
    }
}

fn lost(reason: &str) -> Error {
    Error::new(ErrorKind::Driver, format!("the wgpu device is lost, and its arrays with it; open it again: {reason}"))
}

fn describe(kind: ErrorKind, what: impl Display, error: &wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { .. } => {
            Error::new(ErrorKind::OutOfMemory, format!("wgpu has no memory left to {what}"))
        }
        _ => Error::new(kind, format!("wgpu cannot {what}: {}", error.to_string().trim_end())),
    }
}
