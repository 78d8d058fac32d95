//! What a device offers, and where its interface to the driver needs help.

use wgpu::Backend;

use crate::Extensions;

/// The most lanes whose ballot fits in a word.
const MAX_LANES: u32 = 32;
/// The deepest nesting of control flow that SPIR-V allows.
const MAX_DEPTH: usize = 1023;
/// Mesa's llvmpipe ignores conditions past `LP_MAX_TGSI_NESTING`, which is 80. The backend's passes add a few levels.
const MAX_LLVMPIPE_DEPTH: usize = 72;

/// All that shaders and commands depend on, besides the bindings.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub extensions: Extensions,
    pub subgroups: Option<Subgroups>,
    pub coherence: Coherence,
    pub max_shared_bytes: usize,
    /// How deeply a kernel's branches and loops may nest.
    pub max_depth: usize,
    /// Whether timestamp queries can be trusted. On Metal a pass with no dispatch writes zeros to them.
    pub has_timestamps: bool,
    /// Whether wgpu reports work that the system has killed as done, as it does on Metal.
    pub hides_killed_work: bool,
}

/// How the IR's subgroups lie in the hardware's.
///
/// A driver may choose another size for each pipeline. Every such size is a multiple of `lanes`, so a shader divides
/// whichever subgroup it gets into segments of that many.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Subgroups {
    pub lanes: u32,
    /// The greatest size that the driver may choose.
    pub max_size: u32,
}

/// What it takes for a barrier to order the group's accesses to a storage buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coherence {
    /// Nothing, on Metal and Direct3D.
    Implicit,
    /// The decoration `Coherent`, without which SPIR-V and GLSL let each item cache the buffer for itself.
    Decoration,
    /// Atomic loads and stores, on such a device that was opened without the decoration.
    Atomics,
}

impl Target {
    /// A Vulkan device that has everything.
    pub const BEST: Self = Self {
        extensions: Extensions::ALL,
        subgroups: Some(Subgroups { lanes: MAX_LANES, max_size: MAX_LANES }),
        coherence: Coherence::Decoration,
        max_shared_bytes: usize::MAX,
        max_depth: MAX_DEPTH,
        has_timestamps: true,
        hides_killed_work: false,
    };

    /// A device's, with those of the `allowed` extensions that it has.
    pub fn new(info: &wgpu::AdapterInfo, features: wgpu::Features, limits: &wgpu::Limits, allowed: Extensions) -> Self {
        let extensions = allowed.within(features, limits);
        let coherence = match info.backend {
            Backend::Metal | Backend::Dx12 => Coherence::Implicit,
            _ if extensions.coherent => Coherence::Decoration,
            _ => Coherence::Atomics,
        };
        Self {
            extensions,
            subgroups: Subgroups::of(info, limits).filter(|_| extensions.subgroups),
            coherence,
            max_shared_bytes: limits.max_compute_workgroup_storage_size as usize,
            max_depth: if info.name.contains("llvmpipe") { MAX_LLVMPIPE_DEPTH } else { MAX_DEPTH },
            has_timestamps: features.contains(wgpu::Features::TIMESTAMP_QUERY) && info.backend != Backend::Metal,
            hides_killed_work: info.backend == Backend::Metal,
        }
    }
}

impl Subgroups {
    /// `None` unless any group can be laid out as a row, which numbering its items by subgroup needs.
    fn of(info: &wgpu::AdapterInfo, limits: &wgpu::Limits) -> Option<Self> {
        // On Metal wgpu reports 4 to 64 whatever the GPU. No pipeline of Apple's or AMD's has fewer than 32.
        let is_wide = info.backend == Backend::Metal && ["Apple", "AMD"].iter().any(|name| info.name.starts_with(name));
        let lanes = if is_wide { MAX_LANES } else { info.subgroup_min_size.min(MAX_LANES) };
        let takes_rows = limits.max_compute_workgroup_size_x >= limits.max_compute_invocations_per_workgroup;
        (lanes.is_power_of_two() && takes_rows).then_some(Self { lanes, max_size: info.subgroup_max_size })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(backend: Backend, name: &str, sizes: [u32; 2], features: wgpu::Features) -> Target {
        let [subgroup_min_size, subgroup_max_size] = sizes;
        let plain = wgpu::AdapterInfo::new(wgpu::DeviceType::DiscreteGpu, backend);
        let info = wgpu::AdapterInfo { name: name.to_owned(), subgroup_min_size, subgroup_max_size, ..plain };
        Target::new(&info, features, &wgpu::Limits::default(), Extensions::ALL)
    }

    #[test]
    fn a_range_of_subgroup_sizes_gives_the_lanes_that_every_pipeline_has() {
        let adapters = [
            (Backend::Vulkan, "AMD Radeon RX 7900", [32, 64], 32),
            (Backend::Vulkan, "AMD Radeon VII", [64, 64], 32),
            (Backend::Dx12, "Intel Arc A770", [8, 32], 8),
            (Backend::Metal, "Apple M2", [4, 64], 32),
            (Backend::Metal, "Intel Iris Plus", [4, 64], 4),
        ];
        for (backend, name, sizes, lanes) in adapters {
            let found = target(backend, name, sizes, wgpu::Features::SUBGROUP).subgroups;
            assert_eq!(found, Some(Subgroups { lanes, max_size: sizes[1] }), "{name}");
        }
    }

    #[test]
    fn each_interface_gets_the_help_that_it_needs() {
        let help = |backend, features| {
            let target = target(backend, "GPU", [32; 2], features | wgpu::Features::TIMESTAMP_QUERY);
            (target.coherence, target.has_timestamps, target.hides_killed_work)
        };
        let coherent = wgpu::Features::MEMORY_DECORATION_COHERENT;
        assert_eq!(help(Backend::Vulkan, coherent), (Coherence::Decoration, true, false));
        assert_eq!(help(Backend::Vulkan, wgpu::Features::empty()), (Coherence::Atomics, true, false));
        assert_eq!(help(Backend::Dx12, coherent), (Coherence::Implicit, true, false));
        assert_eq!(help(Backend::Metal, coherent), (Coherence::Implicit, false, true));
    }
}
