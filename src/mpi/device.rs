//! Each rank's device, and the buffers for its messages.

use ka_runtime::backend::DeviceKind;
use ka_runtime::{Array, Element, Queue, Result};

use super::World;
use crate::{Device, Needs};

impl World {
    /// As [`Device::auto`], but the ranks on one machine take its GPUs in turn, unless `KA_DEVICE` has a number.
    ///
    /// A rank opens no GPU but its own, and if that fails so does this.
    pub fn device(&self) -> Result<Device> {
        self.device_with(Needs::default())
    }

    /// As [`device`](Self::device), among those that meet some needs.
    pub fn device_with(&self, needs: Needs) -> Result<Device> {
        let device = Device::choose(needs, Some(self.local_rank))?;
        #[cfg(feature = "cuda-any-version")]
        super::cuda::hold_context(&device);
        Ok(device)
    }
}

/// An array for messages, and its address if MPI can use it in place.
pub(super) fn message_buffer<T: Element>(queue: &Queue, len: usize) -> Result<(Array<T>, Option<u64>)> {
    let with_address =
        |array: Array<T>| queue.lend([array.loan()], |[raw]| raw.address()).map(|address| (array, address));
    #[cfg(feature = "cuda-any-version")]
    if let Some(array) = super::cuda::shareable_buffer(queue, len)? {
        return with_address(array);
    }
    let (array, description) = (queue.uninit([len])?, queue.description());
    if description.kind == DeviceKind::Cpu && !description.limits.queued {
        with_address(array)
    } else {
        Ok((array, None))
    }
}
