//! An open device, whose failures are `Err`s: left to itself, wgpu panics.

use std::sync::{Arc, OnceLock};

use ka_runtime::{Error, ErrorKind, Result, bail};
use wgpu::ErrorFilter;

use crate::adapter::Adapter;
use crate::extensions::Extensions;
use crate::shader::causes;

pub(crate) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: wgpu::Limits,
    pub extensions: Extensions,
    /// Why queued work was lost. No later result could be trusted, so it stays.
    failure: Arc<OnceLock<Error>>,
}

impl Context {
    /// Opens an adapter with all its limits, and with extensions that it has.
    pub fn open(adapter: &Adapter, extensions: Extensions) -> Result<Self> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: extensions.features(),
            required_limits: adapter.handle.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = match pollster::block_on(adapter.handle.request_device(&descriptor)) {
            Ok(opened) => opened,
            Err(error) => bail!(Driver, "wgpu cannot open {}: {}", adapter.summary(), causes(&error)),
        };

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (Arc::clone(&failure), Arc::clone(&failure));
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| describe(ErrorKind::Driver, "run queued work", &error));
        }));
        device.set_device_lost_callback(move |_, message| {
            on_loss.get_or_init(|| lost(&message));
        });
        Ok(Self { limits: device.limits(), device, queue, extensions, failure })
    }

    /// Fails if the device is lost, or any call outside [`attempt`](Self::attempt) has failed.
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Runs calls whose failure leaves the device usable. The message says that wgpu cannot do `what`.
    pub fn attempt<T>(&self, kind: ErrorKind, what: impl std::fmt::Display, calls: impl FnOnce() -> T) -> Result<T> {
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

    /// Waits until all submitted work has ended, and runs the callbacks that waited for it.
    pub fn wait_for_submitted(&self) -> Result<()> {
        // `Device::poll` panics on a lost device; the layer below it returns the error.
        let device = self.device.as_core().expect("native devices are those of wgpu-core");
        if let Err(error) = device.poll(wgpu::wgt::PollType::wait_indefinitely()) {
            self.failure.get_or_init(|| lost(&causes(&error)));
        }
        self.check()
    }
}

fn lost(reason: &str) -> Error {
    Error::new(ErrorKind::Driver, format!("the wgpu device is lost, and its arrays with it; open it again: {reason}"))
}

fn describe(kind: ErrorKind, what: impl std::fmt::Display, error: &wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { .. } => {
            Error::new(ErrorKind::OutOfMemory, format!("wgpu has no memory left to {what}"))
        }
        _ => Error::new(kind, format!("wgpu cannot {what}: {}", error.to_string().trim_end())),
    }
}
