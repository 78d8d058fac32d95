//! The memory behind an array.

use std::any::Any;
use std::fmt::Arguments;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::backend::{Backend, Memory};
use crate::check::WrittenFlags;
use crate::launch::fault::Mark;
use crate::queue::{Access, Block, Footprint};
use crate::types::{Element, element_bytes, encode, encode_into};
use crate::{Error, ErrorKind, Queue, Result, bail};

/// Elements on a device.
pub(crate) struct Allocation {
    pub block: ManuallyDrop<Block>,
    /// How many elements it holds.
    pub len: usize,
    pub element_bytes: usize,
    pub mark: Arc<Mark>,
    /// What keeps borrowed memory alive, if that is not the caller.
    pub owner: Option<Box<dyn Any + Send + Sync>>,
    /// On the `check` device, what has been written of an `uninit` array.
    pub written: Option<Box<WrittenFlags>>,
    /// The queue that made it, which runs its fills and copies.
    pub queue: Queue,
}

impl Allocation {
    /// Room for elements from the device's pool.
    pub fn new(queue: &Queue, len: usize, element_bytes: usize, is_zeroed: bool) -> Result<Arc<Self>> {
        let Some(bytes) = len.checked_mul(element_bytes).filter(|bytes| isize::try_from(*bytes).is_ok()) else {
            bail!(OutOfMemory, "no device has room for {len} elements of {element_bytes} bytes");
        };
        Ok(Arc::new(Self::of_block(queue, queue.take_block(bytes, is_zeroed)?, len, element_bytes)))
    }

    pub fn of_block(queue: &Queue, block: Block, len: usize, element_bytes: usize) -> Self {
        let (block, queue) = (ManuallyDrop::new(block), queue.clone());
        Self { block, len, element_bytes, mark: Arc::default(), owner: None, written: None, queue }
    }

    pub fn with_values<T: Element>(queue: &Queue, values: &[T]) -> Result<Arc<Self>> {
        Self::new(queue, values.len(), element_bytes::<T>(), false)?.holding(values)
    }

    /// `len` elements, which the values fill.
    pub fn with_parts<T: Element>(queue: &Queue, len: usize, parts: &[T]) -> Result<Arc<Self>> {
        Self::new(queue, len, parts.len().checked_div(len).unwrap_or(0) * element_bytes::<T>(), false)?.holding(parts)
    }

    fn holding<T: Element>(self: Arc<Self>, values: &[T]) -> Result<Arc<Self>> {
        // SAFETY: the values fill the memory, and nothing else has seen it yet.
        let write = |backend: &dyn Backend| unsafe { self.write(backend, 0, values) };
        self.queue.in_order(|| vec![self.block.whole(true)], |()| None, write)?;
        Ok(self)
    }

    /// The host's own elements, if the device can use them in place.
    ///
    /// # Safety
    /// Those of them that are used stay allocated for as long.
    pub unsafe fn borrowing<T>(queue: &Queue, first: *mut T, len: usize) -> Option<Self> {
        // SAFETY: the caller vouches for the elements.
        let memory = unsafe { queue.backend().borrow(first.cast()) }?;
        Some(Self::of_block(queue, Block::foreign(queue, memory), len, size_of::<T>()))
    }

    #[inline]
    pub fn memory(&self) -> &Memory {
        &*self.block.memory
    }

    /// Its written flags. They end with a fault, whose item may have left anything unwritten.
    pub fn written_flags(&self) -> Option<&WrittenFlags> {
        self.written.as_deref().inspect(|flags| {
            if self.mark.is_set() {
                flags.set_all();
            }
        })
    }

    /// The same elements without written flags, so that the `check` device lets those that are unwritten be copied.
    pub fn unwatched(self: &Arc<Self>) -> Arc<Self> {
        let start = self.written.as_ref().and_then(|_| self.host_pointer());
        // SAFETY: the new allocation owns this one.
        let Some(memory) = start.and_then(|start| unsafe { self.queue.backend().borrow(start) }) else {
            return self.clone();
        };
        let mut alias = Self::of_block(&self.queue, Block::foreign(&self.queue, memory), self.len, self.element_bytes);
        alias.owner = Some(Box::new(self.clone()));
        Arc::new(alias)
    }

    /// The host's address of element zero, if the device's memory is the host's.
    pub fn host_pointer(&self) -> Option<*mut u8> {
        let backend = self.queue.backend();
        // SAFETY: the memory is not used. It only shows that the device's addresses are the host's.
        unsafe { backend.borrow(std::ptr::dangling_mut()) }?;
        Some(std::ptr::with_exposed_provenance_mut(backend.address(self.memory())? as usize))
    }

    /// Has a backend overwrite the elements from the numbered one on.
    ///
    /// # Safety
    /// They lie in the allocation, and nothing else uses them during the call.
    pub unsafe fn write<T: Element>(&self, backend: &dyn Backend, first: usize, values: &[T]) -> Result<()> {
        let (offset, len) = (first * self.element_bytes, values.len() * element_bytes::<T>());
        // SAFETY: the caller vouches for the range, whose bytes all have values.
        unsafe {
            match (!T::SAME_LAYOUT).then(|| self.host_pointer()).flatten() {
                Some(start) => encode_into(std::slice::from_raw_parts_mut(start.add(offset), len), values),
                None => backend.write(self.memory(), offset, &encode(values))?,
            }
        }
        Ok(())
    }

    pub fn access(&self, footprint: Footprint, writes: bool) -> Access<'_> {
        Access { block: &self.block, footprint, writes }
    }

    /// Checks that a queue can use it. `what` names it in the error.
    #[inline]
    pub fn require_device(&self, queue: &Queue, what: Arguments) -> Result<()> {
        if queue.is_same_device(&self.queue) { Ok(()) } else { Err(self.foreign(queue, what)) }
    }

    #[cold]
    fn foreign(&self, queue: &Queue, what: Arguments) -> Error {
        let theirs = &self.queue;
        let message = format!(
            "{what} belongs to another device ({theirs:?}) than the queue ({queue:?}); clone one `Device` to share arrays"
        );
        Error::new(ErrorKind::InvalidArgument, message)
    }

    /// Its memory, which the pool then does not get back.
    pub fn into_memory(mut self) -> Result<Box<Memory>> {
        let nothing = Block::foreign(&self.queue, self.queue.backend().allocate(0)?);
        Ok(self.queue.release_block(std::mem::replace(&mut self.block, nothing)))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        self.queue.return_block(unsafe { ManuallyDrop::take(&mut self.block) });
    }
}

/// Where a view's elements are.
#[derive(Clone)]
pub(crate) enum Storage {
    Device(Arc<Allocation>),
    /// The address, with its provenance exposed, of element zero. The view's owner keeps its elements alive.
    Host(usize),
}
