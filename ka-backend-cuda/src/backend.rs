//! The `Backend` trait, on the driver.

use std::any::Any;
use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::*;
use ka_runtime::backend::{Backend, Description, DeviceKind, Grid, Limits, Memory, Program, RawFault};
use ka_runtime::{Error, ErrorKind, Result, bail, ir};

use crate::driver::{Allocation, Context, Device};
use crate::program::CudaProgram;
use crate::ptx::{MAX_PARAM_BYTES, ParamSource, WARP};

/// Maxwell's compute capability, times ten.
const OLDEST_CAPABILITY: u32 = 50;

/// An NVIDIA GPU, with one stream that runs its work in order.
///
/// It uses the device's primary context, and leaves that current on each thread that calls it.
pub struct CudaBackend {
    context: Arc<Context>,
    /// The compute capability, times ten.
    capability: u32,
    description: Description,
}

impl CudaBackend {
    /// How many GPUs the driver offers; none if it is missing or too old.
    pub fn count() -> usize {
        Device::count().unwrap_or(0)
    }

    /// Opens a GPU by its number, from 0.
    ///
    /// # Errors
    /// [`ErrorKind::NoDevice`] with the cause, if the driver or the GPU is missing, too old or out of order.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::open(ordinal)
            .map_err(|error| Error::new(ErrorKind::NoDevice, format!("cannot use cuda:{ordinal}: {error}")))
    }

    fn open(ordinal: usize) -> Result<Self> {
        let device = Device::get(ordinal)?;
        let name = device.name()?;
        let major = device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let capability = major * 10 + minor;
        if capability < OLDEST_CAPABILITY {
            let needed = OLDEST_CAPABILITY / 10;
            bail!(NoDevice, "{name} has compute capability {major}.{minor}, but {needed}.0 is needed");
        }
        let kind = if name.to_lowercase().contains("interpreter") {
            DeviceKind::Software
        } else if device.attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0 {
            DeviceKind::IntegratedGpu
        } else {
            DeviceKind::DiscreteGpu
        };
        let description = Description {
            name: format!("cuda:{ordinal}"),
            summary: format!("{name} (sm_{capability}, CUDA {})", device.driver_version).into(),
            kind,
            limits: limits(device)?,
        };
        Ok(Self { context: Arc::new(Context::new(device)?), capability, description })
    }
}

fn limits(device: Device) -> Result<Limits> {
    let axes = |x, y, z| Ok::<_, Error>([device.attribute(x)?, device.attribute(y)?, device.attribute(z)?]);
    let usual_shared_bytes = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
    let compute_units = device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
    let resident_items = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? as usize;
    Ok(Limits {
        max_group_size: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as usize,
        max_group_shape: axes(
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        )?,
        max_groups: axes(
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        )?,
        resident_items: Some(resident_items),
        filling_threads: Some(compute_units * resident_items),
        f64: true,
        queued: true,
        compiles_group_shape: false,
        max_shared_bytes: usual_shared_bytes
            .max(device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
            as usize,
        subgroup_size: Some(WARP as usize),
        compute_units: Some(compute_units),
        runs_rows: false,
    })
}

/// A memory or a program as the type that this backend made it as.
fn own<T: Any>(object: &dyn Any) -> Result<&T> {
    let Some(object) = object.downcast_ref() else {
        bail!(InvalidArgument, "CUDA was given a memory or a program of another device");
    };
    Ok(object)
}

impl Backend for CudaBackend {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        Ok(Box::new(Allocation::zeroed(&self.context, bytes)?))
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { own::<Allocation>(memory)?.write(offset, bytes) }
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { own::<Allocation>(memory)?.read(offset, bytes) }
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        Ok(Box::new(CudaProgram::new(&self.context, self.capability, &self.description.limits, kernel)?))
    }

    unsafe fn start(
        &self,
        program: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        let program = own::<CudaProgram>(program)?.launched();
        let mut packed = Packed([0; MAX_PARAM_BYTES]);
        for (source, place) in &program.module.params.places {
            let word = match *source {
                ParamSource::Buffer(id) => own::<Allocation>(buffers[id.index()])?.address(),
                ParamSource::Word(number) => params[number as usize],
            };
            packed.0[place.clone()].copy_from_slice(&word.to_le_bytes()[..place.len()]);
        }
        // SAFETY: the bytes follow the entry's layout, and the caller vouches for the kernel's accesses.
        unsafe {
            program.function.launch(grid, program.module.shared_bytes, program.module.starts_early, &mut packed.0)?
        };
        Ok(None)
    }

    fn wait(&self) -> Result<()> {
        self.context.wait()
    }
}

/// Room for any entry's parameter, aligned as that is declared.
#[repr(align(8))]
struct Packed([u8; MAX_PARAM_BYTES]);
