//! The `Backend` trait, on the driver.

use std::any::Any;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUdevice_attribute::*;
use ka_runtime::backend::{
    Backend, Clock, Description, DeviceKind, Download, Fence, Graph, Grid, Limits, Memory, Offer, Priority, Program,
    RawFault, Start,
};
use ka_runtime::{Error, ErrorKind, Result, bail, ir};

use crate::driver::{Allocation, Chain, Device, Event, Launch, Params, Stream, Timing};
use crate::program::CudaProgram;
use crate::ptx::{ParamSource, Target, WARP};

/// Maxwell's compute capability, times ten.
const OLDEST_CAPABILITY: u32 = 50;

/// An NVIDIA GPU, with one stream that runs its work in order.
///
/// It leaves its context current on each thread that calls it.
pub struct CudaBackend {
    pub(crate) stream: Arc<Stream>,
    target: Target,
    description: Description,
}

impl CudaBackend {
    /// How many GPUs the driver offers; none if it is missing or too old.
    pub fn count() -> usize {
        Device::count().unwrap_or(0)
    }

    /// What each GPU offers, by ordinal, or why it cannot be used. It opens none, so it takes none from other processes.
    ///
    /// A machine with no driver or no GPU has no entry, and one whose driver is there and fails has that error.
    pub fn offers() -> Vec<Result<Offer>> {
        let offer = |ordinal| {
            let (Description { kind, limits, .. }, _) = describe(Device::get(ordinal)?)?;
            Ok(Offer { kind, f64: limits.f64 })
        };
        let ordinals = 0..Device::count().unwrap_or(1);
        ordinals.map(|ordinal| offer(ordinal).map_err(|error| unusable(ordinal, &error))).collect()
    }

    /// Opens a GPU by its number, from 0, with a new stream in its primary context.
    ///
    /// # Errors
    /// [`ErrorKind::NoDevice`] with the cause, if the driver or the GPU is missing, too old or out of order.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::open(ordinal, Stream::new).map_err(|error| unusable(ordinal, &error))
    }

    /// A backend that puts its work on the caller's stream, in that stream's context.
    ///
    /// # Errors
    /// If the driver or the GPU is too old, or this is the per-thread stream.
    pub fn from_stream(stream: Arc<CudaStream>) -> Result<Self> {
        Self::open(stream.context().ordinal(), |device| Stream::adopt(device, stream))
    }

    fn open(ordinal: usize, stream: impl FnOnce(Device) -> Result<Arc<Stream>>) -> Result<Self> {
        let device = Device::get(ordinal)?;
        let (description, target) = describe(device)?;
        Ok(Self { stream: stream(device)?, target, description })
    }
}

fn unusable(ordinal: usize, cause: &Error) -> Error {
    Error::new(ErrorKind::NoDevice, format!("cannot use cuda:{ordinal}: {cause}"))
}

fn describe(device: Device) -> Result<(Description, Target)> {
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
        name: format!("cuda:{}", device.ordinal),
        summary: format!("{name} (sm_{capability}, CUDA {})", device.driver_version).into(),
        kind,
        limits: limits(device)?,
    };
    Ok((description, Target { capability, driver: device.driver_version }))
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
        joins_accesses: true,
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

/// The address of a byte of a memory.
fn address(memory: &Memory, offset: usize) -> Result<u64> {
    Ok(own::<Allocation>(memory)?.address() + offset as u64)
}

#[inline]
fn launch_of<'a>(program: &'a dyn Program, grid: &Grid, words: &[u64], buffers: &[&Memory]) -> Result<Launch<'a>> {
    let build = own::<CudaProgram>(program)?.launched();
    let (function, module) = (&build.function, &build.module);
    let mut params = Params::from_elem(0, module.params.bytes);
    let bytes = params.as_mut_slice();
    for (source, place) in &module.params.places {
        let word = match *source {
            ParamSource::Buffer(id) => address(buffers[id.index()], 0)?,
            ParamSource::Word(number) => words[number as usize],
        };
        // Copies of a fixed length are single stores.
        match &mut bytes[place.clone()] {
            wide if wide.len() == 8 => wide.copy_from_slice(&word.to_le_bytes()),
            narrow => narrow.copy_from_slice(&(word as u32).to_le_bytes()),
        }
    }
    Ok(Launch { function, grid: *grid, shared_bytes: module.shared_bytes, starts_early: module.starts_early, params })
}

// SAFETY: its memories and addresses are the driver's, its PTX makes only the kernel's accesses, and all its work goes
// through one stream.
unsafe impl Backend for CudaBackend {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        Ok(Box::new(Allocation::zeroed(&self.stream, bytes)?))
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and a memory is freed only after the work on it.
        unsafe { self.stream.write(address(memory, offset)?, bytes) }
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: as for `write`.
        unsafe { self.stream.read(address(memory, offset)?, bytes) }
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        Ok(Box::new(CudaProgram::new(&self.stream.context, self.target, &self.description.limits, kernel)?))
    }

    unsafe fn start(
        &self,
        program: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        // SAFETY: the parameter follows the entry's layout, and the caller vouches for the kernel's accesses.
        unsafe { self.stream.launch(&mut launch_of(program, grid, params, buffers)?) }?;
        Ok(None)
    }

    fn wait(&self) -> Result<()> {
        self.stream.wait()
    }

    unsafe fn clear(&self, memory: &Memory, bytes: usize) -> Result<()> {
        // SAFETY: as for `write`.
        unsafe { self.stream.clear(address(memory, 0)?, bytes) }
    }

    unsafe fn copy(&self, to: (&Memory, usize), from: (&Memory, usize), bytes: usize) -> Result<bool> {
        // SAFETY: as for `write`, and the ranges do not overlap.
        unsafe { self.stream.copy(address(to.0, to.1)?, address(from.0, from.1)?, bytes) }?;
        Ok(true)
    }

    unsafe fn download(&self, memory: &Memory, offset: usize, len: usize) -> Result<Box<dyn Download>> {
        // SAFETY: as for `write`.
        unsafe { self.stream.download(address(memory, offset)?, len) }
    }

    fn address(&self, memory: &Memory) -> Option<u64> {
        address(memory, 0).ok()
    }

    fn sibling(&self, priority: Priority) -> Result<Option<Box<dyn Backend>>> {
        let (stream, description) = (self.stream.sibling(priority)?, self.description.clone());
        Ok(Some(Box::new(Self { stream, target: self.target, description })))
    }

    fn fence(&self) -> Result<Arc<dyn Fence>> {
        Ok(Arc::new(self.stream.event(Timing::Off)?))
    }

    fn follow(&self, fence: &dyn Fence) -> Result<()> {
        (fence as &dyn Any).downcast_ref::<Event>().map_or_else(|| fence.wait(), |event| self.stream.follow(event))
    }

    fn clock(&self) -> Result<Box<dyn Clock>> {
        Ok(Box::new(self.stream.event(Timing::On)?))
    }

    fn graph(&self, starts: &[Start]) -> Result<Option<Box<dyn Graph>>> {
        if starts.len() < 2 || self.target.driver < Chain::DRIVER {
            return Ok(None);
        }
        let launches = starts.iter().map(|start| launch_of(start.program, &start.grid, &start.params, &start.buffers));
        Ok(Some(Box::new(Chain::new(&self.stream, launches)?)))
    }
}
