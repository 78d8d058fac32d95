//! What a device must do, and what is then done for it.

mod order;
mod raw;

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

pub use order::{Clock, Download, Fence, Graph, Priority, Start};
pub use raw::{Description, DeviceKind, Grid, KernelInfo, Limits, Memory, Offer, Program, RawFault, Summary};

pub use crate::array::array_bytes;
pub use crate::launch::instance::{Instance, Plan, Request};
pub use crate::launch::mapping::GridMapping;
use crate::launch::{group, mapping, pieces};
pub use crate::space::{Shape, Space};
pub use crate::types::{LaunchWords, ShortList};
use crate::{Result, ir};

/// A device that runs kernels.
///
/// The last four provided methods turn index spaces into raw grids, once for all devices. The others are built on the
/// required ones, and a backend replaces those that its device does better.
///
/// A backend writes the required methods, which know nothing of index spaces. Any thread may call them, and
/// several at once. Reads, writes, copies and starts take effect in the order of the calls. The runtime passes a backend
/// only memories and programs of its own making, and may drop them while work that uses them is still queued.
///
/// ```compile_fail,E0200
/// # use ka_runtime::{Result, backend::*, ir::Kernel};
/// # struct Mine;
/// impl Backend for Mine {
/// #   fn description(&self) -> &Description { loop {} }
/// #   fn allocate(&self, _: usize) -> Result<Box<Memory>> { loop {} }
/// #   unsafe fn write(&self, _: &Memory, _: usize, _: &[u8]) -> Result<()> { loop {} }
/// #   unsafe fn read(&self, _: &Memory, _: usize, _: &mut [u8]) -> Result<()> { loop {} }
/// #   fn compile(&self, _: &Kernel) -> Result<Box<dyn Program>> { loop {} }
/// #   unsafe fn start(&self, _: &dyn Program, _: &Grid, _: &[u64], _: &[&Memory]) -> Result<Option<RawFault>> { loop {} }
/// #   fn wait(&self) -> Result<()> { loop {} }
///     // Without `unsafe impl` this does not compile: `upload` would write to the address.
///     fn address(&self, _: &Memory) -> Option<u64> {
///         Some(1)
///     }
/// }
/// ```
///
/// # Safety
/// The runtime makes unchecked accesses on a backend's word, so each method, provided or not, does what its
/// documentation says, and so do the [`Program`]s, [`Fence`]s, [`Download`]s and [`Graph`]s that it returns. Above all:
/// - the description never changes, and its limits are true;
/// - a memory has the bytes that were asked for, all initialised, and shares none with another;
/// - an address is that of the memory, and stays valid until the memory is dropped;
/// - a program makes only the accesses of its kernel, and a race between its items gives no worse than some value;
/// - work keeps its order, and has ended once a wait for it returns;
/// - if it [queues](Limits::queued), a start may come while another thread reads or writes the same memory, and the
///   two take effect in some order.
pub unsafe trait Backend: Any + Send + Sync {
    /// The device's name and limits, which never change.
    fn description(&self) -> &Description;

    /// Allocates memory filled with zeros. `bytes` may be zero.
    fn allocate(&self, bytes: usize) -> Result<Box<Memory>>;

    /// Copies bytes from the host to any byte offset. The source is free again on return.
    ///
    /// # Safety
    /// The range lies in the memory, and no other thread uses that range during the call.
    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()>;

    /// Waits for earlier work, and copies bytes to the host from any byte offset.
    ///
    /// # Safety
    /// The range lies in the memory, and no other thread writes that range during the call.
    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Compiles a verified kernel whose indices are already mapped.
    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>>;

    /// Runs the program's body once for each item of the grid, or queues that. An `Err` means that nothing started.
    ///
    /// `params` holds the words that [`ir::Op::Param`] reads, and `buffers` a memory for each of
    /// [`ir::Kernel::buffers`]. Unless the backend [queues](Limits::queued), it returns one of the faults, if
    /// there were any; the other items still run.
    ///
    /// # Safety
    /// The grid is within the limits and not empty, every access that an item reaches is in bounds, and no other
    /// thread writes what the launch uses or uses what it writes during the call.
    unsafe fn start(
        &self,
        program: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>>;

    /// Waits until all queued work has ended.
    fn wait(&self) -> Result<()>;

    /// Hands the device any work that has been held back for batching, and does not wait.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Gives the first `bytes` of a memory the value zero. It may clear the rest too.
    ///
    /// # Safety
    /// The memory has that many bytes, and no other thread uses it during the call.
    unsafe fn clear(&self, memory: &Memory, bytes: usize) -> Result<()> {
        let zeros = vec![0; bytes.min(1 << 20)];
        (0..bytes).step_by(zeros.len().max(1)).try_for_each(|offset| {
            // SAFETY: the piece lies in the caller's range.
            unsafe { self.write(memory, offset, &zeros[..zeros.len().min(bytes - offset)]) }
        })
    }

    /// Queues a copy between two memories, each with a byte offset. They may be one memory.
    ///
    /// It gives `false`, and does nothing, if a kernel should make this copy instead.
    ///
    /// # Safety
    /// The ranges lie in the memories and do not overlap, and are kept from other threads as for `write` and `read`.
    unsafe fn copy(&self, _to: (&Memory, usize), _from: (&Memory, usize), _bytes: usize) -> Result<bool> {
        Ok(false)
    }

    /// Queues a copy to the host, and does not wait for it.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn download(&self, memory: &Memory, offset: usize, len: usize) -> Result<Box<dyn Download>> {
        let mut bytes = vec![0; len];
        // SAFETY: the caller's promises are passed on.
        unsafe { self.read(memory, offset, &mut bytes) }?;
        Ok(Box::new(bytes))
    }

    /// The address of a memory's first byte, as the device's own libraries take it, if it has one.
    fn address(&self, _memory: &Memory) -> Option<u64> {
        None
    }

    /// The host's memory from `start` on as a memory of this device, if its kernels can use that in place.
    /// Such a device does not [queue](Limits::queued), and its [addresses](Self::address) are the host's.
    ///
    /// # Safety
    /// What is reached through the memory stays allocated while it is used, and is aligned for its scalars.
    unsafe fn borrow(&self, _start: *mut u8) -> Option<Box<Memory>> {
        None
    }

    /// A *sibling*: a backend for the same device whose work is in no order with this one's. `None` if the device
    /// runs all work in one order.
    ///
    /// Siblings take one another's memories, programs, fences and clocks. Before the runtime drops a memory, it makes
    /// the sibling that allocated it [follow](Self::follow) the others' work on it.
    fn sibling(&self, _priority: Priority) -> Result<Option<Box<dyn Backend>>> {
        Ok(None)
    }

    /// The point after the work so far.
    fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.wait()?;
        Ok(Arc::new(order::Reached))
    }

    /// Makes later work wait for a sibling's fence.
    fn follow(&self, fence: &dyn Fence) -> Result<()> {
        fence.wait()
    }

    /// Notes the time at which the work so far ends.
    fn clock(&self) -> Result<Box<dyn Clock>> {
        self.wait()?;
        Ok(Box::new(Instant::now()))
    }

    /// Makes starts, which are not empty, ready to run in order as one. `None` if that gains nothing over a loop.
    /// Only a backend that [queues](Limits::queued) is asked.
    fn graph(&self, _starts: &[Start]) -> Result<Option<Box<dyn Graph>>> {
        Ok(None)
    }

    /// A group shape of at most `size` items for a space that has none.
    fn choose_group(&self, space: &Space, size: usize) -> Shape {
        group::shape_for(space, size)
    }

    /// Rewrites a kernel so that it finds its item's indices, with offsets or from a list, in the raw grid.
    fn map_indices(&self, kernel: &ir::Kernel, mapping: GridMapping) -> ir::Kernel {
        mapping::map_indices(kernel, mapping)
    }

    /// Does all that a launch needs before it starts: checks its group, proves what it can of its bounds, and
    /// compiles the variant for that. Delayed launch stops here.
    fn prepare(&self, instance: &Instance, request: &Request) -> Result<Plan> {
        instance.plan(self, request)
    }

    /// Starts a prepared launch, as several raw grids if the space is too large for one.
    ///
    /// # Safety
    /// The plan was prepared for this space and for the arguments that `words` and `buffers` hold, and no other
    /// thread writes what the launch uses or uses what it writes during the call.
    unsafe fn launch(
        &self,
        plan: &Plan,
        space: &Space,
        words: &mut LaunchWords,
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        let mut fault = None;
        pieces::for_each_piece(space, plan, &self.description().limits, words, |grid, params| {
            // SAFETY: pieces keep to the limits, and the plan's variant checks each access that is not proven.
            match unsafe { self.start(&**plan.variant.program, grid, params, buffers) } {
                Ok(None) => Ok(()),
                outcome => outcome.map(|found| fault = fault.take().or(found)),
            }
        })?;
        if fault.is_some() { Ok(fault) } else { Ok(None) }
    }
}
