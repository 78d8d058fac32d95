//! Finds the machine's adapters, opens them and describes them.

use std::cmp::Reverse;
use std::sync::LazyLock;

use ka_runtime::backend::{Description, DeviceKind, Limits, Offer};
use ka_runtime::{Result, bail};
use parking_lot::Mutex;

use crate::Extensions;
use crate::context::Context;
use crate::shader::causes;

/// wgpu tells nothing of compute units. This many threads are about what the largest GPUs hold at once.
pub(crate) const GPU_THREADS: usize = 1 << 18;
/// A software driver has a vector's lanes on each of a few cores.
const SOFTWARE_THREADS: usize = 64;

/// An adapter of this machine.
pub(crate) struct Adapter {
    handle: wgpu::Adapter,
    info: wgpu::AdapterInfo,
    /// Its devices, each with the limits that were asked for.
    opened: Mutex<Vec<(wgpu::Limits, Context)>>,
}

/// Every adapter that can run kernels, best first.
pub(crate) fn all() -> &'static [Adapter] {
    static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(enumerate);
    &ADAPTERS
}

pub(crate) fn instance_descriptor() -> wgpu::InstanceDescriptor {
    wgpu::InstanceDescriptor {
        // Any other crate that depends on wgpu may switch OpenGL on, which kernels are not tested on.
        backends: wgpu::Backends::PRIMARY,
        // Unlike wgpu's default, these flags leave the driver's slow validation off in debug builds too.
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    }
}

fn enumerate() -> Vec<Adapter> {
    // On a platform with none of the interfaces, `Instance::new` panics.
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let instance = wgpu::Instance::new(instance_descriptor().with_env());
    let mut found: Vec<_> = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
        .into_iter()
        .filter(|handle| handle.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS))
        .map(|handle| Adapter { info: handle.get_info(), handle, opened: Mutex::default() })
        .collect();
    // Vulkan goes first because it alone has f64.
    found.sort_by_key(|adapter| (Reverse(kind(&adapter.info)), adapter.info.backend != wgpu::Backend::Vulkan));

    let mut adapters: Vec<Adapter> = Vec::new();
    for adapter in found {
        if !adapters.iter().any(|known| known.is_other_interface_to(&adapter)) {
            adapters.push(adapter);
        }
    }
    adapters
}

impl Adapter {
    pub fn offer(&self) -> Offer {
        Offer { kind: kind(&self.info), f64: self.handle.features().contains(wgpu::Features::SHADER_F64) }
    }

    /// A device with those of the `allowed` extensions that the adapter has, and at most the `most` limits.
    ///
    /// It is opened once and kept: NVIDIA's Vulkan driver deadlocks when threads open and close devices at once.
    pub fn open(&self, allowed: Extensions, most: Option<wgpu::Limits>) -> Result<Context> {
        let own = self.handle.limits();
        let mut limits = most.map_or(own.clone(), |most| most.or_worse_values_from(&own));
        // wgpu raises the limit for all stages to that of any one.
        for of_stage in
            [&mut limits.max_storage_buffers_in_vertex_stage, &mut limits.max_storage_buffers_in_fragment_stage]
        {
            *of_stage = limits.max_storage_buffers_per_shader_stage.min(*of_stage);
        }
        let (extensions, mut opened) = (allowed.within(self.handle.features(), &limits), self.opened.lock());
        opened.retain(|(_, context)| context.check().is_ok());
        let (_, context) =
            match opened.iter().position(|(asked, known)| *asked == limits && known.target.extensions == extensions) {
                Some(place) => &opened[place],
                None => opened.push_mut((limits.clone(), self.request(extensions, limits)?)),
            };
        Context::new(context.device.clone(), context.queue.clone(), extensions)
    }

    fn request(&self, extensions: Extensions, limits: wgpu::Limits) -> Result<Context> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: extensions.features() | (self.handle.features() & wgpu::Features::TIMESTAMP_QUERY),
            required_limits: limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        match pollster::block_on(self.handle.request_device(&descriptor)) {
            Ok((device, queue)) => Context::new(device, queue, extensions),
            Err(error) => bail!(Driver, "wgpu cannot open {}: {}", summary(&self.info), causes(&error)),
        }
    }

    /// Whether the two are one model of GPU, as Vulkan and Direct3D each list it.
    fn is_other_interface_to(&self, other: &Self) -> bool {
        let (this, other) = (&self.info, &other.info);
        this.backend != other.backend && (this.vendor, this.device) == (other.vendor, other.device)
    }
}

fn kind(info: &wgpu::AdapterInfo) -> DeviceKind {
    match info.device_type {
        wgpu::DeviceType::DiscreteGpu => DeviceKind::DiscreteGpu,
        wgpu::DeviceType::Cpu => DeviceKind::Software,
        _ => DeviceKind::IntegratedGpu,
    }
}

fn summary(info: &wgpu::AdapterInfo) -> String {
    let wgpu::AdapterInfo { name, backend, driver, driver_info, .. } = info;
    format!("{name} through {backend:?} {driver} {driver_info}").trim_end().to_owned()
}

pub(crate) fn describe(name: String, context: &Context) -> Description {
    let (device, info) = (&context.limits, &context.device.adapter_info());
    let limits = Limits {
        max_group_size: device.max_compute_invocations_per_workgroup as usize,
        max_group_shape: [
            device.max_compute_workgroup_size_x,
            device.max_compute_workgroup_size_y,
            device.max_compute_workgroup_size_z,
        ],
        max_groups: [device.max_compute_workgroups_per_dimension; 3],
        resident_items: None,
        filling_threads: Some(if kind(info) == DeviceKind::Software { SOFTWARE_THREADS } else { GPU_THREADS }),
        joins_accesses: false,
        f64: context.target.extensions.f64,
        queued: true,
        compiles_group_shape: true,
        max_shared_bytes: context.target.max_shared_bytes,
        subgroup_size: context.target.subgroups.map(|subgroups| subgroups.lanes as usize),
        compute_units: None,
        runs_rows: false,
    };
    Description { name, summary: summary(info).into(), kind: kind(info), limits }
}
