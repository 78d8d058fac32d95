//! Finds the machine's adapters and describes them.

use std::cmp::Reverse;
use std::sync::{Arc, LazyLock, OnceLock};

use ka_runtime::Result;
use ka_runtime::backend::{Description, DeviceKind, Limits};
use parking_lot::Mutex;

use crate::Extensions;
use crate::context::Context;
use crate::program::max_shared_bytes;

/// wgpu tells nothing of compute units. This many threads are about what the largest GPUs hold at once.
pub(crate) const GPU_THREADS: usize = 1 << 18;
/// A software driver has a vector's lanes on each of a few cores.
const SOFTWARE_THREADS: usize = 64;

/// An adapter of this machine.
pub(crate) struct Adapter {
    pub handle: wgpu::Adapter,
    pub info: wgpu::AdapterInfo,
    /// Whether its loops run to their end, once that has been tried.
    pub finishes_loops: OnceLock<bool>,
    /// Whether it fills each subgroup of a group but the last, once that has been tried.
    pub fills_subgroups: OnceLock<bool>,
    contexts: Mutex<Vec<Arc<Context>>>,
}

/// Every adapter that can run kernels, best first.
pub(crate) fn all() -> &'static [Adapter] {
    static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(enumerate);
    &ADAPTERS
}

fn enumerate() -> Vec<Adapter> {
    // On a platform with none of the interfaces, `Instance::new` panics.
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    // Unlike wgpu's default, these flags leave the driver's slow validation off in debug builds too.
    let flags = wgpu::InstanceFlags::empty();
    let descriptor = wgpu::InstanceDescriptor { flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut found: Vec<_> = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
        .into_iter()
        .filter(|handle| handle.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS))
        .map(|handle| Adapter {
            info: handle.get_info(),
            handle,
            finishes_loops: OnceLock::new(),
            fills_subgroups: OnceLock::new(),
            contexts: Mutex::default(),
        })
        .collect();
    // Vulkan goes first because it alone has f64.
    found.sort_by_key(|adapter| (Reverse(adapter.kind()), adapter.info.backend != wgpu::Backend::Vulkan));

    let mut adapters: Vec<Adapter> = Vec::new();
    for adapter in found {
        if !adapters.iter().any(|known| known.is_other_interface_to(&adapter)) {
            adapters.push(adapter);
        }
    }
    adapters
}

impl Adapter {
    /// The device with those of the `allowed` extensions that the adapter has.
    ///
    /// It is opened once and kept: NVIDIA's Vulkan driver deadlocks when threads open and close devices at once.
    pub fn context(&self, allowed: Extensions) -> Result<Arc<Context>> {
        let (extensions, mut contexts) = (allowed.within(self.handle.features()), self.contexts.lock());
        contexts.retain(|context| context.check().is_ok());
        if let Some(context) = contexts.iter().find(|context| context.extensions == extensions) {
            return Ok(Arc::clone(context));
        }
        Ok(Arc::clone(contexts.push_mut(Arc::new(Context::open(self, extensions)?))))
    }

    pub fn kind(&self) -> DeviceKind {
        match self.info.device_type {
            wgpu::DeviceType::DiscreteGpu => DeviceKind::DiscreteGpu,
            wgpu::DeviceType::Cpu => DeviceKind::Software,
            _ => DeviceKind::IntegratedGpu,
        }
    }

    /// Whether the two are one model of GPU, as Vulkan and Direct3D each list it.
    fn is_other_interface_to(&self, other: &Self) -> bool {
        let (this, other) = (&self.info, &other.info);
        this.backend != other.backend && (this.vendor, this.device) == (other.vendor, other.device)
    }

    pub fn summary(&self) -> String {
        let wgpu::AdapterInfo { name, backend, driver, driver_info, .. } = &self.info;
        format!("{name} through {backend:?} {driver} {driver_info}").trim_end().to_owned()
    }

    /// The one size of its subgroups, if a ballot of one fits in a word and any group can be laid out as a row.
    fn subgroup_size(&self, limits: &wgpu::Limits) -> Option<usize> {
        let size = self.info.subgroup_max_size;
        let takes_rows = limits.max_compute_workgroup_size_x >= limits.max_compute_invocations_per_workgroup;
        (size == self.info.subgroup_min_size && size.is_power_of_two() && size <= 32 && takes_rows)
            .then_some(size as usize)
    }

    pub fn describe(&self, ordinal: usize, context: &Context) -> Description {
        let device = &context.limits;
        let limits = Limits {
            max_group_size: device.max_compute_invocations_per_workgroup as usize,
            max_group_shape: [
                device.max_compute_workgroup_size_x,
                device.max_compute_workgroup_size_y,
                device.max_compute_workgroup_size_z,
            ],
            max_groups: [device.max_compute_workgroups_per_dimension; 3],
            resident_items: None,
            filling_threads: Some(if self.kind() == DeviceKind::Software { SOFTWARE_THREADS } else { GPU_THREADS }),
            f64: context.extensions.f64,
            queued: true,
            compiles_group_shape: true,
            max_shared_bytes: max_shared_bytes(device),
            subgroup_size: self.subgroup_size(device).filter(|_| context.extensions.subgroups),
            compute_units: None,
            runs_rows: false,
        };
        Description { name: format!("wgpu:{ordinal}"), summary: self.summary().into(), kind: self.kind(), limits }
    }
}
