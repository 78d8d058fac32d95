//! Allocation and copies. Each call without a stream is the stream-ordered one on the null stream.

use super::state::Context;
use super::{Handle, Out, Status, put, status};
use crate::error::ensure;
use crate::{Memory, Result};

/// Lends out device bytes. As with the driver, an empty range may be anywhere.
fn with_bytes(stream: Handle, address: u64, size: usize, visit: impl FnOnce(&mut [u8])) -> Result<()> {
    let context = Context::of_stream(stream)?;
    if size == 0 { Ok(()) } else { context.memory.with_bytes(address, size, visit) }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<'_, usize>, total: Out<'_, usize>) -> Status {
    status(|| {
        put(free, Memory::CAPACITY - Context::current()?.memory.used())?;
        put(total, Memory::CAPACITY)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<'_, u64>, size: usize, stream: Handle) -> Status {
    status(|| put(address, Context::of_stream(stream)?.memory.allocate(size)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<'_, u64>, size: usize) -> Status {
    cuMemAllocAsync(address, size, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: u64, stream: Handle) -> Status {
    status(|| Context::of_stream(stream)?.memory.free(address))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    cuMemFreeAsync(address, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(address: u64, value: u8, size: usize, stream: Handle) -> Status {
    status(|| with_bytes(stream, address, size, |bytes| bytes.fill(value)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8_v2(address: u64, value: u8, size: usize) -> Status {
    cuMemsetD8Async(address, value, size, 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(address: u64, host: *const u8, size: usize, stream: Handle) -> Status {
    status(|| {
        ensure!(size == 0 || !host.is_null(), InvalidValue, "a copy from a null pointer");
        // SAFETY: the caller gives `size` readable bytes, and no pointer of theirs reaches device memory.
        with_bytes(stream, address, size, |bytes| unsafe { host.copy_to_nonoverlapping(bytes.as_mut_ptr(), size) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoD_v2(address: u64, host: *const u8, size: usize) -> Status {
    // SAFETY: both calls ask the same of `host`.
    unsafe { cuMemcpyHtoDAsync_v2(address, host, size, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(host: *mut u8, address: u64, size: usize, stream: Handle) -> Status {
    status(|| {
        ensure!(size == 0 || !host.is_null(), InvalidValue, "a copy to a null pointer");
        // SAFETY: the caller gives `size` writable bytes, and no pointer of theirs reaches device memory.
        with_bytes(stream, address, size, |bytes| unsafe { host.copy_from_nonoverlapping(bytes.as_ptr(), size) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoH_v2(host: *mut u8, address: u64, size: usize) -> Status {
    // SAFETY: both calls ask the same of `host`.
    unsafe { cuMemcpyDtoHAsync_v2(host, address, size, 0) }
}
