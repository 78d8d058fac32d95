//! Finds work that the system has killed, where wgpu reports it as done.
//!
//! Each compute pass ends with a dispatch that adds one to a counter on the device. A pass that is killed never gets
//! there, so the host compares the counter with the passes that it has encoded before it trusts a result.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ka_runtime::{ErrorKind, Result};
use wgpu::BufferUsages;

use crate::context::Context;

const SHADER: &str = "
    @group(0) @binding(0) var<storage, read_write> passes: u32;
    @compute @workgroup_size(1) fn main() { passes += 1u; }";

/// Counts passes on the host as they are encoded, and on the device as they end. Both counts wrap.
pub(crate) struct PassCounter {
    /// Holds the device's count.
    pub buffer: wgpu::Buffer,
    encoded: AtomicU32,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
}

impl PassCounter {
    pub const BYTES: u64 = size_of::<u32>() as u64;

    pub fn new(context: &Context) -> Result<Self> {
        let buffer = context.create_buffer(Self::BYTES, BufferUsages::STORAGE | BufferUsages::COPY_SRC)?;
        context.attempt(ErrorKind::Driver, "compile the counter of passes", || {
            let (device, source) = (&context.device, wgpu::ShaderSource::Wgsl(SHADER.into()));
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            });
            let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
            });
            Self { buffer, encoded: AtomicU32::new(0), pipeline, group }
        })
    }

    /// The host's count.
    pub fn encoded(&self) -> u32 {
        self.encoded.load(Relaxed)
    }

    /// Records the last dispatch of a pass. In a pass of its own it could outlive the others: each is a command buffer.
    pub fn end_pass(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        self.encoded.fetch_add(1, Relaxed);
    }
}
