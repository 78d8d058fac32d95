//! Device memory.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUdeviceptr};
use ka_runtime::{Result, bail};

use super::{Context, check, output};

/// Device memory that only its context's stream uses.
pub struct Allocation {
    context: Arc<Context>,
    /// Zero if there are no bytes, which the driver refuses to allocate.
    address: CUdeviceptr,
}

impl Allocation {
    pub fn zeroed(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let mut allocation = Self { context: Arc::clone(context), address: 0 };
        if bytes == 0 {
            return Ok(allocation);
        }
        if isize::try_from(bytes).is_err() {
            bail!(OutOfMemory, "{bytes} bytes are more than a device can address");
        }
        let stream = context.enter()?;
        // SAFETY: the context is current, and the pointer is to an address.
        allocation.address = output(format_args!("allocate {bytes} bytes"), |address| unsafe {
            if context.has_memory_pool {
                sys::cuMemAllocAsync(address, bytes, stream)
            } else {
                sys::cuMemAlloc_v2(address, bytes)
            }
        })?;
        // SAFETY: the range is the new allocation.
        check("clear new memory", unsafe { sys::cuMemsetD8Async(allocation.address, 0, bytes, stream) })?;
        Ok(allocation)
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Copies bytes from the host, after the queued work.
    ///
    /// # Safety
    /// The range lies in the allocation.
    pub unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (stream, to) = (self.context.enter()?, self.address + offset as u64);
        // SAFETY: the caller vouches for the range, and the source stays borrowed until the wait has ended the copy.
        let status = unsafe { sys::cuMemcpyHtoDAsync_v2(to, bytes.as_ptr().cast(), bytes.len(), stream) };
        check("copy to the device", status)?;
        self.context.wait()
    }

    /// Copies bytes to the host, after the queued work.
    ///
    /// # Safety
    /// The range lies in the allocation.
    pub unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        if !bytes.is_empty() {
            let (stream, from) = (self.context.enter()?, self.address + offset as u64);
            // SAFETY: as in `write`.
            let status = unsafe { sys::cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), from, bytes.len(), stream) };
            check("copy from the device", status)?;
        }
        self.context.wait()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.address == 0 {
            return;
        }
        // These calls fail only in a broken context, and then its next user gets the error.
        let Ok(stream) = self.context.enter() else { return };
        if self.context.has_memory_pool {
            // SAFETY: the memory is freed after the work that is queued, and nothing can queue more on it.
            unsafe { sys::cuMemFreeAsync(self.address, stream) };
        } else {
            let _ = self.context.wait();
            // SAFETY: the work that used the memory has ended.
            unsafe { sys::cuMemFree_v2(self.address) };
        }
    }
}
