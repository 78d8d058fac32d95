//! The backend itself.

use std::any::Any;
use std::sync::Arc;

use ka_runtime::backend::{Backend, Description, DeviceKind, Grid, Memory, Program, RawFault};
use ka_runtime::{ErrorKind, Result, bail, ir};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::context::Context;
use crate::memory::{DeviceMemory, Pool};
use crate::program::WgpuProgram;
use crate::queue::Queue;
use crate::{Extensions, adapter, probe};

/// A wgpu adapter, with batches of its own. The backends of one adapter share a wgpu device.
///
/// wgpu's environment variables, such as `WGPU_BACKEND=dx12`, are read once, when adapters are first looked for.
pub struct WgpuBackend {
    description: Description,
    context: Arc<Context>,
    pool: Arc<Pool>,
    queue: Mutex<Queue>,
}

impl WgpuBackend {
    /// How many adapters there are.
    pub fn count() -> usize {
        adapter::all().len()
    }

    /// Opens an adapter. Discrete GPUs have the lowest ordinals, then integrated ones, then software.
    ///
    /// The error is [`ErrorKind::NoDevice`] if there is no such adapter, or if its driver cuts long loops short.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::with_extensions(ordinal, Extensions::ALL)
    }

    /// Opens an adapter as if it had at most the `allowed` extensions, to try what other adapters would run.
    pub fn with_extensions(ordinal: usize, allowed: Extensions) -> Result<Self> {
        let adapter = match adapter::all() {
            [] => bail!(NoDevice, "wgpu found no adapter; install a Vulkan, Metal or Direct3D 12 driver"),
            all if ordinal >= all.len() => {
                bail!(NoDevice, "there is no wgpu:{ordinal}; the last is wgpu:{}", all.len() - 1)
            }
            all => &all[ordinal],
        };
        let (context, pool) = (adapter.context(allowed)?, Arc::<Pool>::default());
        let queue = Mutex::new(Queue::new(Arc::clone(&context), Arc::clone(&pool))?);
        let mut backend = Self { description: adapter.describe(ordinal, &context), context, pool, queue };

        if adapter.kind() == DeviceKind::Software && adapter.finishes_loops.get().is_none() {
            let verdict = probe::finishes_loops(&backend)?;
            adapter.finishes_loops.get_or_init(|| verdict);
        }
        if adapter.finishes_loops.get() == Some(&false) {
            bail!(
                NoDevice,
                "wgpu:{ordinal} ({}) silently ends loops after 65,535 passes, so kernels would give wrong results; \
                 install Mesa 25 or later, or use another device",
                adapter.summary()
            );
        }
        if let Some(size) = backend.description.limits.subgroup_size
            && !*adapter.fills_subgroups.get_or_init(|| probe::fills_subgroups(&backend, size).unwrap_or(false))
        {
            backend.description.limits.subgroup_size = None;
        }
        Ok(backend)
    }

    fn new_memory(&self, bytes: usize) -> Result<DeviceMemory> {
        self.queue.lock().limit_held_memory()?;
        match self.pool.allocate(&self.context, bytes) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                // Queued work may hold memories that have been dropped.
                self.wait()?;
                self.pool.allocate(&self.context, bytes)
            }
            result => result,
        }
    }
}

fn downcast<T: Any>(value: &dyn Any) -> Result<&T> {
    match value.downcast_ref() {
        Some(own) => Ok(own),
        None => bail!(InvalidArgument, "a wgpu device was given an array or a kernel of another backend"),
    }
}

impl Backend for WgpuBackend {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        Ok(Box::new(self.new_memory(bytes)?))
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        self.queue.lock().write(downcast(memory)?, offset, bytes)
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.queue.lock().read(downcast(memory)?, offset, bytes)
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        let mut program = WgpuProgram::new(&self.context, kernel)?;
        let tables = &program.shader.interface.tables;
        if !tables.is_empty() {
            let memory = self.new_memory(tables.len())?;
            self.queue.lock().write(&memory, 0, tables)?;
            program.tables = Some(memory);
        }
        Ok(Box::new(program))
    }

    unsafe fn start(
        &self,
        program: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        let program: &WgpuProgram = downcast(program)?;
        let mut memories = SmallVec::<[_; 8]>::new();
        for binding in &program.shader.interface.buffers {
            memories.push((downcast(buffers[binding.buffer.index()])?, binding.is_written));
        }
        memories.extend(program.tables.as_ref().map(|tables| (tables, false)));
        self.queue.lock().launch(program, grid, params, &memories)?;
        Ok(None)
    }

    fn wait(&self) -> Result<()> {
        self.queue.lock().wait()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lost_device_gives_errors() {
        // The tests in `tests/` report a missing adapter.
        let Ok(backend) = WgpuBackend::new(0) else { return };
        let memory = backend.allocate(8).unwrap();
        backend.context.device.destroy();
        // SAFETY: the ranges lie in the memory, which only this thread uses.
        let (read, written) = unsafe { (backend.read(&*memory, 0, &mut [0; 8]), backend.write(&*memory, 0, &[0; 8])) };
        for result in
            [read, written, backend.wait(), backend.allocate(8).map(drop), probe::finishes_loops(&backend).map(drop)]
        {
            let error = result.unwrap_err();
            assert!(error.kind() == ErrorKind::Driver && error.to_string().contains("lost"), "{error:?}");
        }
        assert!(probe::finishes_loops(&WgpuBackend::new(0).unwrap()).unwrap(), "opening it again gives a new one");
    }
}
