//! The wgpu backend of `kernel-abstractions`: kernels on Vulkan, Metal and Direct3D 12.
//!
//! A kernel's IR becomes a naga module, which wgpu translates for the driver and [`wgsl`] shows as text. Launches
//! are gathered into batches, which reach the device when they are full or a result is wanted.

mod adapter;
mod backend;
mod batch;
mod bound;
mod clock;
mod context;
mod download;
mod extensions;
mod graph;
mod layout;
mod memory;
mod params;
mod pipeline;
mod probe;
mod program;
mod queue;
mod shader;
mod target;
#[cfg(test)]
mod tests;
mod transfer;
mod watchdog;

pub use backend::WgpuBackend;
pub use extensions::Extensions;
pub use shader::wgsl;
pub use wgpu;
