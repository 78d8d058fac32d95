//! A GPU, and the queue of work on it.

use std::ffi::c_int;

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUdevice_attribute, CUstream, CUstream_flags};
use ka_runtime::{Result, bail};

use super::{check, initialize, output, text};

/// A GPU of an initialised driver.
#[derive(Clone, Copy)]
pub struct Device {
    handle: CUdevice,
    /// The newest CUDA version that the driver supports.
    pub driver_version: &'static str,
}

impl Device {
    pub fn count() -> Result<usize> {
        initialize()?;
        // SAFETY: the driver is initialised, and the pointer is to an integer.
        Ok(output("count the devices", |count| unsafe { sys::cuDeviceGetCount(count) })? as usize)
    }

    pub fn get(ordinal: usize) -> Result<Self> {
        let (driver_version, count) = (initialize()?, Self::count()?);
        if ordinal >= count {
            bail!(NoDevice, "the number of CUDA devices is {count}, and they count from 0");
        }
        // SAFETY: the ordinal is in range, and the pointer is to a handle.
        let handle = output("find the device", |handle| unsafe { sys::cuDeviceGet(handle, ordinal as c_int) })?;
        Ok(Self { handle, driver_version })
    }

    pub fn name(self) -> Result<String> {
        let mut name = [0_u8; 256];
        // SAFETY: the buffer has the length given.
        let status = unsafe { sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, self.handle) };
        check("name the device", status)?;
        Ok(text(&name))
    }

    pub fn attribute(self, attribute: CUdevice_attribute) -> Result<u32> {
        // SAFETY: the device exists, and the pointer is to an integer.
        let ask = |value: &mut c_int| unsafe { sys::cuDeviceGetAttribute(value, attribute, self.handle) };
        Ok(output(format_args!("give {attribute:?}"), ask)? as u32)
    }
}

/// A hold on a device's primary context, which other CUDA libraries in the process share, and a stream in it.
pub struct Context {
    device: Device,
    handle: CUcontext,
    /// Null only if it could not be made.
    stream: CUstream,
    /// Whether memory can be allocated and freed in the stream's order, without waiting.
    pub(super) has_memory_pool: bool,
}

// SAFETY: the driver takes its handles from any thread, and from several at once.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    pub fn new(device: Device) -> Result<Self> {
        let has_memory_pool = device.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        // SAFETY: the device exists, and the pointer is to a handle.
        let retain = |handle: &mut CUcontext| unsafe { sys::cuDevicePrimaryCtxRetain(handle, device.handle) };
        let handle = output("open the device", retain)?;
        let mut context = Self { device, handle, stream: std::ptr::null_mut(), has_memory_pool };
        context.enter()?;
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current, and the pointer is to a handle.
        context.stream = output("make a stream", |stream| unsafe { sys::cuStreamCreate(stream, flags) })?;
        Ok(context)
    }

    /// Makes the context current on this thread, as most calls need, and gives the stream.
    pub(super) fn enter(&self) -> Result<CUstream> {
        // SAFETY: the context lives while `self` holds it.
        check("select the device", unsafe { sys::cuCtxSetCurrent(self.handle) })?;
        Ok(self.stream)
    }

    /// Waits until all queued work has ended.
    pub fn wait(&self) -> Result<()> {
        let stream = self.enter()?;
        // SAFETY: the stream lives as long as `self`.
        check("finish the queued work", unsafe { sys::cuStreamSynchronize(stream) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A failure here has no one to be reported to, and must not keep the rest from being released.
        if !self.stream.is_null() {
            let _ = self.wait();
            // SAFETY: nothing else has the stream.
            unsafe { sys::cuStreamDestroy_v2(self.stream) };
        }
        // SAFETY: this undoes the retain in `new`. Allocations and functions keep `self` alive, so none is left.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device.handle) };
    }
}
