//! Starting the driver, and asking about devices.

use std::ffi::{c_char, c_int, c_uint};
use std::sync::atomic::Ordering;

use super::model::{DEVICES, Model, poses_as};
use super::state::{INITIALIZED, require_initialized};
use super::{Out, Status, put, put_text, status};
use crate::Result;
use crate::error::{ensure, error};
use crate::program::WARP;
use crate::run::{MAX_BLOCK, MAX_GRID, MAX_THREADS};

pub(super) const REGISTERS_PER_MULTIPROCESSOR: u32 = 1 << 16;
pub(super) const SHARED_BYTES_PER_BLOCK: u32 = 48 << 10;

pub(super) fn require_device(device: c_int) -> Result<Model> {
    require_initialized()?;
    Model::of(device)
}

/// The value of a `CUdevice_attribute`.
fn attribute(model: Model, number: usize) -> Option<u32> {
    Some(match number {
        1 => MAX_THREADS,
        2..=4 => MAX_BLOCK[number - 2],
        5..=7 => MAX_GRID[number - 5],
        8 => SHARED_BYTES_PER_BLOCK,
        9 => 64 << 10, // TOTAL_CONSTANT_MEMORY
        10 => WARP as u32,
        12 | 82 => REGISTERS_PER_MULTIPROCESSOR, // One block may use them all.
        16 => model.multiprocessors,
        17 | 18 | 20 => 0, // KERNEL_EXEC_TIMEOUT, INTEGRATED, COMPUTE_MODE
        38 => 50 << 20,    // L2_CACHE_SIZE
        39 => model.threads,
        41 => 1, // UNIFIED_ADDRESSING
        75 => model.capability / 10,
        76 => model.capability % 10,
        81 => model.shared_bytes,
        97 => model.opt_in_shared_bytes(),
        106 => model.blocks,
        115 => model.has_memory_pools.into(),
        _ => return None,
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: c_uint) -> Status {
    status(|| {
        ensure!(flags == 0, InvalidValue, "the flags of cuInit must be zero");
        INITIALIZED.store(true, Ordering::Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<'_, c_int>) -> Status {
    status(|| {
        ensure!(!poses_as("stub"), StubLibrary, "this is a stub");
        put(version, 13_000)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<'_, c_int>) -> Status {
    status(|| require_initialized().and_then(|()| put(count, DEVICES as c_int)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<'_, c_int>, ordinal: c_int) -> Status {
    status(|| require_device(ordinal).and_then(|_| put(device, ordinal)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, size: c_int, device: c_int) -> Status {
    status(|| {
        let model = require_device(device)?;
        ensure!(!name.is_null() && size > 0, InvalidValue, "no room for the device's name");
        let make = if poses_as("hardware") { "GPU" } else { "PTX interpreter" };
        // SAFETY: the caller gives room for `size` bytes.
        unsafe { put_text(name, size as usize, &format!("{make} (sm_{})", model.capability)) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<'_, u32>, number: c_uint, device: c_int) -> Status {
    status(|| {
        let answer = attribute(require_device(device)?, number as usize);
        put(value, answer.ok_or_else(|| error!(NotSupported, "unknown device attribute {number}"))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<'_, usize>, device: c_int) -> Status {
    status(|| require_device(device).and_then(|model| put(bytes, model.memory_bytes)))
}
