//! The optional features that shaders use.

use naga::valid::Capabilities;
use wgpu::Features;

use crate::shader::MAX_IMMEDIATE_BYTES;

/// Which of wgpu's optional features shaders may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extensions {
    /// Double-precision floats.
    pub f64: bool,
    /// 64-bit integers. Without them, kernels compute theirs as pairs of 32-bit ones.
    pub i64: bool,
    /// Atomic operations on 64-bit integers, from which those on `f64` are made. They need `i64`.
    pub i64_atomics: bool,
    /// Atomic addition of `f32`. Without it, kernels use compare-and-swap.
    pub f32_atomics: bool,
    /// Subgroup instructions. Without them, kernels make subgroups from shared memory.
    pub subgroups: bool,
    /// Parameters in the dispatch itself. Without them, or where there are many, they are copied to a buffer.
    pub immediates: bool,
    /// Storage buffers marked `@coherent`, as Vulkan needs for a barrier to order them. Without that, kernels reach
    /// such buffers by atomic loads and stores.
    pub coherent: bool,
}

impl Extensions {
    /// All of them.
    pub const ALL: Self = Self {
        f64: true,
        i64: true,
        i64_atomics: true,
        f32_atomics: true,
        subgroups: true,
        immediates: true,
        coherent: true,
    };
    /// None of them, as in core WebGPU.
    pub const NONE: Self = Self {
        f64: false,
        i64: false,
        i64_atomics: false,
        f32_atomics: false,
        subgroups: false,
        immediates: false,
        coherent: false,
    };

    fn table(&mut self) -> [(&mut bool, Features, Capabilities); 7] {
        [
            (&mut self.f64, Features::SHADER_F64, Capabilities::FLOAT64),
            (&mut self.i64, Features::SHADER_INT64, Capabilities::SHADER_INT64),
            (&mut self.i64_atomics, Features::SHADER_INT64_ATOMIC_ALL_OPS, Capabilities::SHADER_INT64_ATOMIC_ALL_OPS),
            (&mut self.f32_atomics, Features::SHADER_FLOAT32_ATOMIC, Capabilities::SHADER_FLOAT32_ATOMIC),
            (&mut self.subgroups, Features::SUBGROUP, Capabilities::SUBGROUP),
            (&mut self.immediates, Features::IMMEDIATES, Capabilities::IMMEDIATES),
            (&mut self.coherent, Features::MEMORY_DECORATION_COHERENT, Capabilities::MEMORY_DECORATION_COHERENT),
        ]
    }

    /// Those of these that a device with these features and limits has.
    pub(crate) fn within(mut self, features: Features, limits: &wgpu::Limits) -> Self {
        self.immediates &= limits.max_immediate_size >= MAX_IMMEDIATE_BYTES;
        self.table().into_iter().for_each(|(is_on, feature, _)| *is_on &= features.contains(feature));
        Self { i64_atomics: self.i64_atomics && self.i64, ..self }
    }

    pub(crate) fn features(mut self) -> Features {
        let wanted = self.table().into_iter().filter_map(|(is_on, feature, _)| is_on.then_some(feature));
        wanted.fold(Features::empty(), Features::union)
    }

    pub(crate) fn capabilities(mut self) -> Capabilities {
        self.table().into_iter().filter_map(|(is_on, _, capability)| is_on.then_some(capability)).collect()
    }
}
