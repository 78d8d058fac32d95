//! The backends under test.

use ka_runtime::backend::Backend;
use ka_runtime::{Result, bail};

pub const NAMES: [&str; 5] = ["cpu:closures", "cpu:native", "cuda", "wgpu", "wgpu:32-bit"];

pub fn open(name: &str) -> Result<Box<dyn Backend>> {
    match name {
        // The host's processor.
        #[cfg(feature = "cpu")]
        "cpu:closures" => Ok(Box::new(ka_backend_cpu::CpuBackend::new(ka_backend_cpu::Executor::Closures)?)),
        #[cfg(feature = "cpu")]
        "cpu:native" => Ok(Box::new(ka_backend_cpu::CpuBackend::new(ka_backend_cpu::Executor::Native)?)),

        // NVIDIA's driver, or the PTX interpreter in its place.
        #[cfg(feature = "cuda")]
        "cuda" => Ok(Box::new(ka_backend_cuda::CudaBackend::new(0)?)),

        // Vulkan, Metal or Direct3D.
        #[cfg(feature = "wgpu")]
        "wgpu" => Ok(Box::new(ka_backend_wgpu::WgpuBackend::new(0)?)),
        #[cfg(feature = "wgpu")]
        "wgpu:32-bit" => {
            Ok(Box::new(ka_backend_wgpu::WgpuBackend::with_extensions(0, ka_backend_wgpu::Extensions::NONE)?))
        }

        // All others.
        _ => bail!(NoDevice, "its cargo feature is off"),
    }
}
