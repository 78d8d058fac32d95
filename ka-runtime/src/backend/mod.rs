//! What a device must do, and what is then done for it.

mod raw;

pub use raw::{Description, DeviceKind, Grid, KernelInfo, Limits, Memory, Program, RawFault, Summary};

pub use crate::launch::instance::{Instance, Plan, Request};
pub use crate::launch::mapping::GridMapping;
use crate::launch::{group, mapping, pieces};
pub use crate::space::{Shape, Space};
pub use crate::types::{LaunchWords, ShortList};
use crate::{Result, ir};

/// A device that runs kernels.
///
/// The provided methods turn index spaces into raw grids, once for all devices.
///
/// A backend writes the required methods, which know nothing of index spaces. Any thread may call them, and
/// several at once. Reads, writes and starts take effect in the order of the calls. The runtime passes a backend
/// only memories and programs of its own making, and may drop them while work that uses them is still queued.
pub trait Backend: Send + Sync + 'static {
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
            match unsafe { self.start(&*plan.variant.program, grid, params, buffers) } {
                Ok(None) => Ok(()),
                outcome => outcome.map(|found| fault = fault.take().or(found)),
            }
        })?;
        if fault.is_some() { Ok(fault) } else { Ok(None) }
    }
}
