//! A kernel as a compute pipeline.

use std::borrow::Cow;

use ka_runtime::backend::{KernelInfo, Program};
use ka_runtime::{ErrorKind, Result, bail, ir};

use crate::adapter::GPU_THREADS;
use crate::context::Context;
use crate::memory::DeviceMemory;
use crate::queue::{max_param_bytes, param_layout};
use crate::shader::{Interface, RESERVED_SHARED_BYTES, Shader};

pub(crate) struct WgpuProgram {
    pub shader: Shader,
    pub pipeline: wgpu::ComputePipeline,
    pub buffer_layout: wgpu::BindGroupLayout,
    /// Holds [`Interface::tables`], unless there are none.
    pub tables: Option<DeviceMemory>,
    max_group_size: usize,
    shared_bytes: usize,
}

impl WgpuProgram {
    /// Compiles a kernel, all but its tables.
    pub fn new(context: &Context, kernel: &ir::Kernel) -> Result<Self> {
        let (name, shared_bytes, most) = (&kernel.name, kernel.shared_bytes(), max_shared_bytes(&context.limits));
        if shared_bytes > most {
            bail!(Unsupported, "{name} needs {shared_bytes} bytes of shared memory, and the limit is {most}");
        }
        let shader = Shader::new(kernel, context.extensions)?;
        check_limits(kernel, &shader.interface, &context.limits)?;
        let device = &context.device;
        let (pipeline, buffer_layout) = shader.with_stack(|| {
            context.attempt(ErrorKind::Compile, format_args!("compile {}", kernel.name), || {
                let buffer_layout = buffer_layout(device, &shader.interface);
                let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                    label: None,
                    bind_group_layouts: &[Some(&buffer_layout), Some(&param_layout(device))],
                    immediate_size: 0,
                });
                let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: None,
                    layout: Some(&layout),
                    module: &shader_module(device, &shader, kernel),
                    entry_point: None,
                    compilation_options: wgpu::PipelineCompilationOptions {
                        // Kernels clear the shared memory that they want cleared.
                        zero_initialize_workgroup_memory: false,
                        ..Default::default()
                    },
                    cache: None,
                });
                (pipeline, buffer_layout)
            })
        })?;
        let max_group_size = context.limits.max_compute_invocations_per_workgroup as usize;
        Ok(Self { shader, pipeline, buffer_layout, tables: None, max_group_size, shared_bytes })
    }
}

/// The shared memory that is left for a kernel's own buffers.
pub(crate) fn max_shared_bytes(limits: &wgpu::Limits) -> usize {
    limits.max_compute_workgroup_storage_size.saturating_sub(RESERVED_SHARED_BYTES) as usize
}

fn check_limits(kernel: &ir::Kernel, interface: &Interface, limits: &wgpu::Limits) -> Result<()> {
    let name = &kernel.name;
    let buffers = interface.storage_bindings().count();
    // On Metal the parameters take a place among the buffers.
    let all_but_params = limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
    let max_buffers = limits.max_storage_buffers_per_shader_stage.min(all_but_params) as usize;
    if buffers > max_buffers {
        bail!(
            Unsupported,
            "{name} needs {buffers} storage buffers, and this wgpu adapter's limit is {max_buffers} \
             (max_storage_buffers_per_shader_stage); use fewer arrays in one kernel, or an array of structs"
        );
    }
    let (bytes, max_bytes) = (interface.param_bytes, max_param_bytes(limits));
    if u64::from(bytes) > max_bytes {
        bail!(
            Unsupported,
            "{name} has {bytes} bytes of arguments, and the limit on wgpu is {max_bytes}; pass an array"
        );
    }
    Ok(())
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

fn shader_module(device: &wgpu::Device, shader: &Shader, kernel: &ir::Kernel) -> wgpu::ShaderModule {
    let mut may_never_end = false;
    ir::walk(&kernel.body, &mut |stmt| may_never_end |= matches!(stmt.kind, ir::StmtKind::Loop { counter: None, .. }));
    // The guards on division stay, because the IR may divide by zero. So do those on loops that may never end,
    // which a compiler could take as unreachable, along with the bounds checks before them.
    let checks = wgpu::ShaderRuntimeChecks {
        bounds_checks: false,
        force_loop_bounding: may_never_end,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    let source = wgpu::ShaderSource::Naga(Cow::Owned(shader.module.clone()));
    // SAFETY: the module runs only through `Backend::start`, whose caller promises that every access is in bounds.
    // Loops go unbounded only if each has a counter, and so ends.
    unsafe { device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label: None, source }, checks) }
}

impl Program for WgpuProgram {
    fn info(&self) -> KernelInfo {
        KernelInfo {
            registers: None,
            shared_bytes: Some(self.shared_bytes),
            spilled_bytes: None,
            max_group_size: self.max_group_size,
        }
    }

    fn code(&self) -> String {
        self.shader.wgsl().unwrap_or_else(|error| format!("// {error}"))
    }

    fn resident_groups(&self, _group_size: usize, _shared_bytes: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    fn suggested_groups(&self) -> Result<(usize, usize)> {
        let group_size = self.max_group_size.min(256);
        Ok((group_size, GPU_THREADS / group_size))
    }
}
