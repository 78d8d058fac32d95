//! A backend under the `check` device's name.

use super::Checking;
use crate::Result;
use crate::backend::{Backend, Description, Grid, Memory, Program, RawFault, Summary};
use crate::ir::Kernel;

/// What a GPU gives a group without being asked for more. It leaves the backend room for the shadows.
const SHARED_BYTES: usize = 48 << 10;

pub(crate) struct Checked<B> {
    inner: B,
    description: Description,
}

impl<B: Backend> Checked<B> {
    pub fn new(inner: B, checking: Checking) -> Self {
        let mut description = inner.description().clone();
        description.name = if checking.nan { "check:nan" } else { "check" }.to_owned();
        let summary = description.summary;
        description.summary = Summary::deferred(move || {
            format!("finds races, overflow, unwritten memory and differences from rustc; {summary}")
        });
        description.limits.max_shared_bytes = description.limits.max_shared_bytes.min(SHARED_BYTES);
        Self { inner, description }
    }
}

// SAFETY: the inner backend does all the work, and the limits are no wider than its own.
unsafe impl<B: Backend> Backend for Checked<B> {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        self.inner.allocate(bytes)
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.write(memory, offset, bytes) }
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.inner.read(memory, offset, bytes) }
    }

    fn address(&self, memory: &Memory) -> Option<u64> {
        self.inner.address(memory)
    }

    unsafe fn borrow(&self, start: *mut u8) -> Option<Box<Memory>> {
        // SAFETY: as above.
        unsafe { self.inner.borrow(start) }
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<dyn Program>> {
        self.inner.compile(kernel)
    }

    unsafe fn start(
        &self,
        program: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        // SAFETY: as above.
        unsafe { self.inner.start(program, grid, params, buffers) }
    }

    fn wait(&self) -> Result<()> {
        self.inner.wait()
    }
}
