//! Gathers launches into batches, because a submission costs hundreds of times what a dispatch does.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ka_runtime::backend::Grid;
use ka_runtime::{ErrorKind, Result};
use wgpu::BufferUsages;

use crate::context::Context;
use crate::memory::{DeviceMemory, Pool};
use crate::program::WgpuProgram;
use crate::shader::{BUFFER_GROUP, PARAM_GROUP};

/// A batch is submitted when it has this many launches.
const BATCH_LAUNCHES: usize = 256;
/// It is also submitted when it has this many items, so that large launches start at once.
const BATCH_ITEMS: u64 = 1 << 24;
/// The host waits for the device after this many submissions, so that it cannot run ahead without end.
const MAX_SUBMISSIONS: usize = 16;
/// It also waits when queued work may be all that keeps this many bytes allocated.
const MAX_HELD_BYTES: u64 = 128 << 20;

/// The most bytes of parameters in a launch, and about the most in a batch.
pub(crate) fn max_param_bytes(limits: &wgpu::Limits) -> u64 {
    limits.max_uniform_buffer_binding_size.min(64 << 10)
}

/// The layout of the parameters' bind group, which is the same for every program.
pub(crate) fn param_layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    let ty = wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Uniform,
        has_dynamic_offset: true,
        min_binding_size: None,
    };
    let entry = wgpu::BindGroupLayoutEntry { binding: 0, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None };
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &[entry] })
}

struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    buffers: wgpu::BindGroup,
    param_offset: u32,
    groups: [u32; 3],
}

/// The work of a device, in order.
pub(crate) struct Queue {
    pub context: Arc<Context>,
    pool: Arc<Pool>,
    /// The number of the batch being gathered, from 1.
    batch: u64,
    dispatches: Vec<Dispatch>,
    items: u64,
    /// The batch's parameters. Each submission starts by copying them over those of the one before.
    params: Vec<u8>,
    param_buffer: wgpu::Buffer,
    param_group: wgpu::BindGroup,
    /// Submissions since the device was last idle.
    submissions: usize,
    /// The size of the copies of the host's data made since then.
    staged_bytes: u64,
    /// Where reads arrive, once there has been one.
    pub readback: Option<wgpu::Buffer>,
}

impl Queue {
    pub fn new(context: Arc<Context>, pool: Arc<Pool>) -> Result<Self> {
        // The binding is a window of half the buffer, and each launch moves it to its own parameters.
        let window = max_param_bytes(&context.limits);
        let param_buffer = context.create_buffer(2 * window, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
        let param_group = context.attempt(ErrorKind::Driver, "bind the buffer of parameters", || {
            let binding = wgpu::BufferBinding { buffer: &param_buffer, offset: 0, size: wgpu::BufferSize::new(window) };
            let entries = &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::Buffer(binding) }];
            let layout = &param_layout(&context.device);
            context.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
        })?;
        Ok(Self {
            context,
            pool,
            batch: 1,
            dispatches: Vec::new(),
            items: 0,
            params: Vec::new(),
            param_buffer,
            param_group,
            submissions: 0,
            staged_bytes: 0,
            readback: None,
        })
    }

    /// Queues a launch on these memories, each with whether it is written.
    pub fn launch(
        &mut self,
        program: &WgpuProgram,
        grid: &Grid,
        params: &[u64],
        memories: &[(&DeviceMemory, bool)],
    ) -> Result<()> {
        self.context.check()?;
        let buffers = self.pool.bind_group(&self.context, &program.buffer_layout, memories, self.batch)?;
        let (interface, limits) = (&program.shader.interface, &self.context.limits);
        let start = self.params.len();
        let size = interface.param_bytes.next_multiple_of(limits.min_uniform_buffer_offset_alignment);
        self.params.resize(start + size as usize, 0);
        interface.pack_params(params, &mut self.params[start..]);
        let pipeline = program.pipeline.clone();
        self.dispatches.push(Dispatch { pipeline, buffers, param_offset: start as u32, groups: grid.groups() });
        self.items += grid.items.into_iter().map(u64::from).fold(1, u64::saturating_mul).min(BATCH_ITEMS);

        let is_full = self.dispatches.len() == BATCH_LAUNCHES
            || self.items >= BATCH_ITEMS
            || self.params.len() as u64 >= max_param_bytes(limits);
        if is_full { self.submit(|_| {}) } else { Ok(()) }
    }

    /// Queues a copy of whole words from the host.
    pub fn write_words(&mut self, memory: &DeviceMemory, offset: usize, bytes: &[u8]) -> Result<()> {
        /// Roughly what wgpu and the driver spend on a staging buffer besides its contents.
        const OVERHEAD: u64 = 16 << 10;
        // wgpu puts the copy at the start of the next submission, ahead of the launches there.
        if memory.last_batch.load(Relaxed) == self.batch {
            self.submit(|_| {})?;
        }
        self.limit_held_memory()?;
        self.context.queue.write_buffer(&memory.buffer, offset as u64, bytes);
        self.staged_bytes += bytes.len() as u64 + OVERHEAD;
        self.context.check()
    }

    /// Waits for the device if that may free much memory.
    pub fn limit_held_memory(&mut self) -> Result<()> {
        if self.staged_bytes + self.pool.dropped_bytes.load(Relaxed) > MAX_HELD_BYTES {
            self.finish(|_| {})
        } else {
            Ok(())
        }
    }

    /// Runs all queued work and then the commands of `last`, and waits for them.
    pub fn finish(&mut self, last: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        self.pool.dropped_bytes.store(0, Relaxed);
        self.submit(last)?;
        (self.submissions, self.staged_bytes) = (0, 0);
        self.context.wait_for_submitted()
    }

    /// Waits until all queued work has ended.
    pub fn wait(&mut self) -> Result<()> {
        let is_idle = self.dispatches.is_empty() && self.submissions == 0 && self.staged_bytes == 0;
        if is_idle { self.context.check() } else { self.finish(|_| {}) }
    }

    fn submit(&mut self, last: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        let mut encoder = self.context.device.create_command_encoder(&Default::default());
        if !self.dispatches.is_empty() {
            self.context.queue.write_buffer(&self.param_buffer, 0, &self.params);
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for Dispatch { pipeline, buffers, param_offset, groups: [x, y, z] } in self.dispatches.drain(..) {
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(BUFFER_GROUP, &buffers, &[]);
                pass.set_bind_group(PARAM_GROUP, &self.param_group, &[param_offset]);
                pass.dispatch_workgroups(x, y, z);
            }
        }
        self.params.clear();
        self.items = 0;
        self.batch += 1;
        last(&mut encoder);
        let commands = encoder.finish();

        // With the next batch ready, the device is idle only for as long as it takes to hand it over.
        if self.submissions == MAX_SUBMISSIONS {
            self.submissions = 0;
            self.context.wait_for_submitted()?;
        }
        self.context.queue.submit([commands]);
        self.submissions += 1;
        self.context.check()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Nothing can read the results any more, so there is no one to tell of a failure.
        let _ = self.context.wait_for_submitted();
    }
}
