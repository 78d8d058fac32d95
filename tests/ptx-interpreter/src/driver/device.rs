//! The one device, which has an H100's limits.

use std::ffi::{c_char, c_int, c_uint};
use std::sync::atomic::Ordering;

use super::state::{INITIALIZED, require_initialized};
use super::{Out, Status, put, put_text, status};
use crate::error::{ensure, error};
use crate::program::WARP;
use crate::run::{MAX_BLOCK, MAX_GRID, MAX_THREADS};
use crate::{Memory, Result};

pub(super) const MULTIPROCESSORS: u32 = 132;
pub(super) const THREADS_PER_MULTIPROCESSOR: u32 = 2048;
pub(super) const BLOCKS_PER_MULTIPROCESSOR: u32 = 32;
pub(super) const REGISTERS_PER_MULTIPROCESSOR: u32 = 1 << 16;
pub(super) const SHARED_BYTES_PER_BLOCK: u32 = 48 << 10;
pub(super) const SHARED_BYTES_PER_MULTIPROCESSOR: u32 = 228 << 10;
/// The shared memory that the system takes in each block.
pub(super) const RESERVED_SHARED_BYTES: u32 = 1 << 10;
pub(super) const OPT_IN_SHARED_BYTES: u32 = SHARED_BYTES_PER_MULTIPROCESSOR - RESERVED_SHARED_BYTES;

pub(super) fn require_device(device: c_int) -> Result<()> {
    require_initialized()?;
    ensure!(device == 0, InvalidDevice, "there is no device {device}");
    Ok(())
}

/// The value of a `CUdevice_attribute`.
fn attribute(number: usize) -> Option<u32> {
    Some(match number {
        1 => MAX_THREADS,
        2..=4 => MAX_BLOCK[number - 2],
        5..=7 => MAX_GRID[number - 5],
        8 => SHARED_BYTES_PER_BLOCK,
        9 => 64 << 10, // TOTAL_CONSTANT_MEMORY
        10 => WARP as u32,
        12 | 82 => REGISTERS_PER_MULTIPROCESSOR, // One block may use them all.
        16 => MULTIPROCESSORS,
        17 | 18 | 20 => 0, // KERNEL_EXEC_TIMEOUT, INTEGRATED, COMPUTE_MODE
        38 => 50 << 20,    // L2_CACHE_SIZE
        39 => THREADS_PER_MULTIPROCESSOR,
        41 | 115 => 1, // UNIFIED_ADDRESSING, MEMORY_POOLS_SUPPORTED
        75 => 9,       // COMPUTE_CAPABILITY_MAJOR
        76 => 0,       // COMPUTE_CAPABILITY_MINOR
        81 => SHARED_BYTES_PER_MULTIPROCESSOR,
        97 => OPT_IN_SHARED_BYTES,
        106 => BLOCKS_PER_MULTIPROCESSOR,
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
    status(|| put(version, 13_000))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<'_, c_int>) -> Status {
    status(|| require_initialized().and_then(|()| put(count, 1)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<'_, c_int>, ordinal: c_int) -> Status {
    status(|| require_device(ordinal).and_then(|()| put(device, ordinal)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, size: c_int, device: c_int) -> Status {
    status(|| {
        require_device(device)?;
        ensure!(!name.is_null() && size > 0, InvalidValue, "no room for the device's name");
        // SAFETY: the caller gives room for `size` bytes.
        unsafe { put_text(name, size as usize, "PTX interpreter (sm_90)") };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<'_, u32>, number: c_uint, device: c_int) -> Status {
    status(|| {
        require_device(device)?;
        put(value, attribute(number as usize).ok_or_else(|| error!(NotSupported, "unknown device attribute {number}"))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<'_, usize>, device: c_int) -> Status {
    status(|| require_device(device).and_then(|()| put(bytes, Memory::CAPACITY)))
}
