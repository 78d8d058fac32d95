//! A compiled kernel, which gains a pipeline whenever its memories need other bindings.

use std::sync::Arc;

use ka_runtime::backend::{KernelInfo, Program};
use ka_runtime::passes::gather_loads;
use ka_runtime::{Result, bail, ir};
use parking_lot::Mutex;

use crate::adapter::GPU_THREADS;
use crate::context::Context;
use crate::layout::Needs;
use crate::memory::new_id;
use crate::pipeline::Pipeline;

/// How many pipelines a program keeps.
const MAX_PIPELINES: usize = 16;

pub(crate) struct WgpuProgram {
    pub id: u64,
    pub needs: Needs,
    kernel: ir::Kernel,
    /// Never empty. The last one is the one that was last asked for.
    pipelines: Mutex<Vec<Arc<Pipeline>>>,
    max_group_size: usize,
    shared_bytes: usize,
}

impl WgpuProgram {
    /// Compiles a kernel for small memories.
    pub fn new(context: &Context, kernel: &ir::Kernel) -> Result<Self> {
        let (name, shared_bytes, most) = (&kernel.name, kernel.shared_bytes(), context.target.max_shared_bytes);
        if shared_bytes > most {
            bail!(Unsupported, "{name} needs {shared_bytes} bytes of shared memory, and the limit is {most}");
        }
        let mut ordered = kernel.clone();
        // A GPU's compiler schedules loads itself. A software driver runs faster with no arithmetic between them.
        if context.device.adapter_info().device_type == wgpu::DeviceType::Cpu {
            gather_loads(&mut ordered, &|buffer| kernel.buffers[buffer.index()].shared.is_none());
        }
        let program = Self {
            id: new_id(),
            needs: Needs::of(kernel, context.target),
            kernel: ordered,
            pipelines: Mutex::default(),
            max_group_size: context.limits.max_compute_invocations_per_workgroup as usize,
            shared_bytes,
        };
        program.pipeline(context, &vec![0; program.needs.buffers.len()])?;
        Ok(program)
    }

    /// The pipeline for memories of these sizes, one for each of [`Needs::buffers`].
    pub fn pipeline(&self, context: &Context, sizes: &[u64]) -> Result<Arc<Pipeline>> {
        let (bindings, mut pipelines) = (self.needs.fit(sizes, &context.limits)?, self.pipelines.lock());
        let pipeline = match pipelines.iter().position(|known| known.shader.interface.bindings == bindings) {
            Some(place) => pipelines.remove(place),
            None => Arc::new(Pipeline::new(context, &self.kernel, bindings)?),
        };
        if pipelines.len() == MAX_PIPELINES {
            pipelines.remove(0);
        }
        Ok(Arc::clone(pipelines.push_mut(pipeline)))
    }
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
        let pipeline = Arc::clone(self.pipelines.lock().last().expect("a program is made with a pipeline"));
        pipeline.shader.wgsl().unwrap_or_else(|error| format!("// {error}"))
    }

    fn resident_groups(&self, _group_size: usize, _shared_bytes: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    fn suggested_groups(&self) -> Result<(usize, usize)> {
        let group_size = self.max_group_size.min(256);
        Ok((group_size, GPU_THREADS / group_size))
    }
}
