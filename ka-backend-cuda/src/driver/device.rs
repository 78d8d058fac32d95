//! Finding a GPU, and asking about it.

use std::ffi::c_int;

use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute};
use ka_runtime::{Result, bail};

use super::{Version, check, initialize, output, text};

/// A GPU of an initialised driver.
#[derive(Clone, Copy)]
pub struct Device {
    handle: CUdevice,
    pub ordinal: usize,
    /// The newest CUDA version that the driver supports.
    pub driver_version: Version,
}

impl Device {
    pub fn count() -> Result<usize> {
        if initialize()?.is_none() {
            return Ok(0);
        }
        // SAFETY: the driver is initialised, and the pointer is to an integer.
        Ok(output("count the devices", |count| unsafe { sys::cuDeviceGetCount(count) })? as usize)
    }

    pub fn get(ordinal: usize) -> Result<Self> {
        let Some(driver_version) = initialize()? else {
            bail!(NoDevice, "no CUDA driver was found, or it sees no GPU; install NVIDIA's driver");
        };
        let count = Self::count()?;
        if ordinal >= count {
            bail!(NoDevice, "the number of CUDA devices is {count}, and they count from 0");
        }
        // SAFETY: the ordinal is in range, and the pointer is to a handle.
        let handle = output("find the device", |handle| unsafe { sys::cuDeviceGet(handle, ordinal as c_int) })?;
        Ok(Self { handle, ordinal, driver_version })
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
