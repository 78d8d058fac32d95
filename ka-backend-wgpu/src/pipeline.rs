//! A kernel compiled for one list of bindings.

use std::borrow::Cow;

use ka_runtime::{ErrorKind, Result, bail, ir};
use wgpu::BufferUsages;

use crate::context::Context;
use crate::layout::Binding;
use crate::params::{max_param_bytes, param_layout};
use crate::shader::{Interface, Shader};

pub(crate) struct Pipeline {
    pub shader: Shader,
    pub handle: wgpu::ComputePipeline,
    pub buffer_layout: wgpu::BindGroupLayout,
    /// Holds [`Interface::tables`], unless there are none.
    pub tables: Option<wgpu::Buffer>,
}

impl Pipeline {
    pub fn new(context: &Context, kernel: &ir::Kernel, bindings: Vec<Binding>) -> Result<Self> {
        let (name, shader) = (&kernel.name, Shader::new(kernel, bindings, context.target)?);
        let (bytes, most) = (shader.interface.param_bytes, max_param_bytes(&context.limits));
        if u64::from(bytes) > most {
            bail!(Unsupported, "{name} has {bytes} bytes of arguments, and the limit on wgpu is {most}; pass an array");
        }
        let device = &context.device;
        let (handle, buffer_layout) = shader.with_stack(|| {
            context.attempt(ErrorKind::Compile, format_args!("compile {name}"), || {
                let buffer_layout = buffer_layout(device, &shader.interface);
                let params = (!shader.interface.is_immediate).then(|| param_layout(device));
                let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                    label: None,
                    bind_group_layouts: &Vec::from_iter([&buffer_layout].into_iter().chain(&params).map(Some)),
                    immediate_size: if params.is_none() { bytes } else { 0 },
                });
                let handle = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: None,
                    layout: Some(&layout),
                    module: &shader_module(device, &shader),
                    entry_point: None,
                    compilation_options: wgpu::PipelineCompilationOptions {
                        // Kernels clear the shared memory that they want cleared.
                        zero_initialize_workgroup_memory: false,
                        ..Default::default()
                    },
                    cache: None,
                });
                (handle, buffer_layout)
            })
        })?;
        let tables = &shader.interface.tables;
        let tables = (!tables.is_empty()).then(|| upload(context, tables)).transpose()?;
        Ok(Self { shader, handle, buffer_layout, tables })
    }
}

fn upload(context: &Context, bytes: &[u8]) -> Result<wgpu::Buffer> {
    let buffer = context.create_buffer(bytes.len() as u64, BufferUsages::STORAGE | BufferUsages::COPY_DST)?;
    context.write_buffer(&buffer, 0, bytes)?;
    Ok(buffer)
}

fn buffer_layout(device: &wgpu::Device, interface: &Interface) -> wgpu::BindGroupLayout {
    let entry = |(binding, is_written): (u32, bool)| {
        let ty = wgpu::BufferBindingType::Storage { read_only: !is_written };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
    };
    let entries: Vec<_> = (0..).zip(interface.storage_bindings()).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}

fn shader_module(device: &wgpu::Device, shader: &Shader) -> wgpu::ShaderModule {
    // The guards on division stay, because the IR may divide by zero.
    let checks = wgpu::ShaderRuntimeChecks {
        bounds_checks: false,
        force_loop_bounding: false,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    let source = wgpu::ShaderSource::Naga(Cow::Owned(shader.module.clone()));
    // SAFETY: the module runs only through `Backend::start`, whose caller promises that every access is in bounds.
    // The kernel's loops end, by `bound_loops`. Those added later retry an atomic swap, which only others' progress fails.
    unsafe { device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label: None, source }, checks) }
}
