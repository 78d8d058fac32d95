//! The backend itself.

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use ka_runtime::backend::{
    Backend, Clock, Description, Download, Graph, Grid, Memory, Offer, Program, RawFault, Start,
};
use ka_runtime::{ErrorKind, Result, bail, ir};
use smallvec::SmallVec;

use crate::bound::Bound;
use crate::clock::Stamp;
use crate::context::Context;
use crate::graph::WgpuGraph;
use crate::memory::{Block, DeviceMemory, NEEDED_USAGES, WORD};
use crate::program::WgpuProgram;
use crate::queue::Queue;
use crate::{Extensions, adapter, probe};

/// A wgpu device, with batches of its own. The backends that open one adapter alike share a wgpu device.
///
/// wgpu's environment variables, such as `WGPU_BACKEND=dx12`, are read once, when adapters are first looked for.
pub struct WgpuBackend {
    description: Description,
    pub(crate) queue: Arc<Queue>,
    /// The kernel for writes of less than a word, once there has been one.
    pub(crate) byte_storer: OnceLock<Box<dyn Program>>,
}

impl WgpuBackend {
    /// How many adapters there are.
    pub fn count() -> usize {
        adapter::all().len()
    }

    /// What each adapter offers, by ordinal. It opens none.
    pub fn offers() -> Vec<Offer> {
        adapter::all().iter().map(adapter::Adapter::offer).collect()
    }

    /// Opens an adapter. Discrete GPUs have the lowest ordinals, then integrated ones, then software.
    ///
    /// The error is [`ErrorKind::NoDevice`] if there is no such adapter, or if its driver cuts long loops short.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::with_extensions(ordinal, Extensions::ALL)
    }

    /// Opens an adapter as if it had at most the `allowed` extensions, to try what other adapters would run.
    pub fn with_extensions(ordinal: usize, allowed: Extensions) -> Result<Self> {
        Self::open(ordinal, allowed, None)
    }

    /// As [`with_extensions`](Self::with_extensions), and with no better limits than these.
    pub fn with_limits(ordinal: usize, allowed: Extensions, limits: wgpu::Limits) -> Result<Self> {
        Self::open(ordinal, allowed, Some(limits))
    }

    /// A backend on the caller's own device and its queue, within the features and limits that it was opened with.
    ///
    /// The device's error handler, error scopes and callback for loss are neither replaced nor given ka's errors.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue) -> Result<Self> {
        Self::on("wgpu".to_owned(), Context::new(device, queue, Extensions::ALL)?)
    }

    /// The wgpu device.
    pub fn device(&self) -> &wgpu::Device {
        &self.queue.context.device
    }

    /// Its queue. Launches reach that in batches, so [flush](Backend::flush) before submitting work that follows them.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.queue.context.queue
    }

    /// A buffer of this device as a memory of `bytes` bytes, with no copy.
    pub fn memory_of(&self, buffer: wgpu::Buffer, bytes: u64) -> Result<Box<Memory>> {
        let (missing, size, least) = (NEEDED_USAGES - buffer.usage(), buffer.size(), bytes.div_ceil(WORD).max(1));
        if !missing.is_empty() {
            bail!(InvalidArgument, "a wgpu buffer needs {missing:?} to be an array");
        }
        if size / WORD < least {
            bail!(InvalidArgument, "the array needs {least} words of 4 bytes, and the wgpu buffer has {size} bytes");
        }
        // wgpu refuses even an empty write to a buffer that is mapped or another device's, and this to a destroyed one.
        self.queue.context.attempt(ErrorKind::InvalidArgument, "use the buffer as an array", || {
            self.queue().write_buffer(&buffer, 0, &[]);
            let mut encoder = self.device().create_command_encoder(&Default::default());
            encoder.clear_buffer(&buffer, 0, Some(0));
            self.queue().submit([encoder.finish()]);
        })?;
        let memory = DeviceMemory::of(buffer, &self.queue.cache);
        memory.block.expose();
        Ok(Box::new(memory))
    }

    /// The buffer that holds a memory from its first byte on. The next [wait](Backend::wait) covers what the caller
    /// has submitted by then.
    pub fn buffer_of<'a>(&self, memory: &'a Memory) -> Result<&'a wgpu::Buffer> {
        self.queue.owe_submission();
        Ok(block(memory)?.expose())
    }

    fn open(ordinal: usize, allowed: Extensions, most: Option<wgpu::Limits>) -> Result<Self> {
        match adapter::all() {
            [] => bail!(NoDevice, "wgpu found no adapter; install a Vulkan, Metal or Direct3D 12 driver"),
            all if ordinal >= all.len() => {
                bail!(NoDevice, "there is no wgpu:{ordinal}; the last is wgpu:{}", all.len() - 1)
            }
            all => Self::on(format!("wgpu:{ordinal}"), all[ordinal].open(allowed, most)?),
        }
    }

    pub(crate) fn on(name: String, context: Context) -> Result<Self> {
        let limits = &context.limits;
        if limits.max_compute_invocations_per_workgroup == 0 || limits.max_storage_buffers_per_shader_stage == 0 {
            bail!(Unsupported, "the limits of this wgpu device allow no compute shaders with storage buffers");
        }
        let description = adapter::describe(name, &context);
        let mut backend = Self { description, queue: Arc::new(Queue::new(context)?), byte_storer: OnceLock::new() };
        probe::refuse_cut_loops(&backend)?;
        backend.description.limits.subgroup_size = probe::usable_subgroups(&backend);
        Ok(backend)
    }

    #[inline]
    pub(crate) fn bind(&self, program: &dyn Program, buffers: &[&Memory]) -> Result<Arc<Bound>> {
        let (program, mut blocks) = (downcast::<WgpuProgram>(program)?, SmallVec::<[_; 12]>::new());
        for need in &program.needs.buffers {
            blocks.push(block(buffers[need.buffer.index()])?);
        }
        let bound = self.queue.cache.bind(&self.queue.context, program, &blocks)?;
        if !bound.packs.is_empty() {
            self.queue.limit_held_memory()?;
        }
        Ok(bound)
    }
}

#[inline]
fn downcast<T: Any>(value: &dyn Any) -> Result<&T> {
    match value.downcast_ref() {
        Some(own) => Ok(own),
        None => bail!(InvalidArgument, "a wgpu device was given an array or a kernel of another backend"),
    }
}

#[inline]
pub(crate) fn block(memory: &Memory) -> Result<&Arc<Block>> {
    Ok(&downcast::<DeviceMemory>(memory)?.block)
}

// SAFETY: its memories are wgpu's buffers, its shaders make only the kernel's accesses, and all its work goes through
// one queue. It gives no address.
unsafe impl Backend for WgpuBackend {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        Ok(Box::new(self.queue.allocate(bytes)?))
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.write_bytes(memory, offset, bytes) }
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.queue.read(block(memory)?, offset, bytes)
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        Ok(Box::new(WgpuProgram::new(&self.queue.context, kernel)?))
    }

    unsafe fn start(
        &self,
        program: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        let bound = self.bind(program, buffers)?;
        self.queue.record(|batch| batch.launch(bound, grid, params)).map(|()| None)
    }

    fn wait(&self) -> Result<()> {
        self.queue.wait()
    }

    fn flush(&self) -> Result<()> {
        self.queue.flush()
    }

    unsafe fn clear(&self, memory: &Memory, bytes: usize) -> Result<()> {
        let block = block(memory)?;
        self.queue.record(|batch| batch.clear(block, (bytes as u64).next_multiple_of(WORD)))
    }

    unsafe fn copy(&self, to: (&Memory, usize), from: (&Memory, usize), bytes: usize) -> Result<bool> {
        let (target, source) = (block(to.0)?, block(from.0)?);
        let numbers @ [to, from, bytes] = [to.1, from.1, bytes].map(|number| number as u64);
        let is_possible = target.buffer != source.buffer && numbers.iter().all(|number| number.is_multiple_of(WORD));
        if is_possible {
            self.queue.record(|batch| batch.copy((target, to), (source, from), bytes))?;
        }
        Ok(is_possible)
    }

    unsafe fn download(&self, memory: &Memory, offset: usize, len: usize) -> Result<Box<dyn Download>> {
        Ok(Box::new(self.queue.download(block(memory)?, offset, len)?))
    }

    fn clock(&self) -> Result<Box<dyn Clock>> {
        if self.queue.context.target.has_timestamps {
            return Ok(Box::new(Stamp::new(&self.queue)?));
        }
        self.wait()?;
        Ok(Box::new(Instant::now()))
    }

    fn graph(&self, starts: &[Start]) -> Result<Option<Box<dyn Graph>>> {
        Ok(WgpuGraph::new(self, starts)?.map(|graph| Box::new(graph) as _))
    }
}
