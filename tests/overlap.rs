//! Queues wait for one another only where their views conflict. A backend that notes each wait shows it.

#![cfg(feature = "cpu")]

use std::any::Any;
use std::sync::{Arc, Mutex};

use ka::backend::{Backend, Description, Fence, Grid, Memory, Program, RawFault};
use ka::prelude::*;
use ka::{Priority, Result};
use ka_backend_cpu::{CpuBackend, Executor};

/// What the siblings have done: the name of the work that the test is submitting, and the work that it waited for.
#[derive(Default)]
struct Notes {
    current: &'static str,
    awaited: Vec<&'static str>,
}

/// The end of the work with this name.
struct End(&'static str);

impl Fence for End {
    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

/// The CPU, posing as a device with streams.
#[derive(Clone)]
struct Noting {
    cpu: Arc<CpuBackend>,
    description: Description,
    notes: Arc<Mutex<Notes>>,
}

// SAFETY: the CPU's backend does all the work, at once.
unsafe impl Backend for Noting {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        self.cpu.allocate(bytes)
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.cpu.write(memory, offset, bytes) }
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.cpu.read(memory, offset, bytes) }
    }

    fn compile(&self, kernel: &ka_runtime::ir::Kernel) -> Result<Box<dyn Program>> {
        self.cpu.compile(kernel)
    }

    unsafe fn start(
        &self,
        program: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        // SAFETY: as above.
        unsafe { self.cpu.start(program, grid, params, buffers) }
    }

    fn wait(&self) -> Result<()> {
        self.notes.lock().unwrap().awaited.push("a whole queue");
        Ok(())
    }

    fn sibling(&self, _: Priority) -> Result<Option<Box<dyn Backend>>> {
        Ok(Some(Box::new(self.clone())))
    }

    fn fence(&self) -> Result<Arc<dyn Fence>> {
        Ok(Arc::new(End(self.notes.lock().unwrap().current)))
    }

    fn follow(&self, fence: &dyn Fence) -> Result<()> {
        self.notes.lock().unwrap().awaited.push((fence as &dyn Any).downcast_ref::<End>().unwrap().0);
        Ok(())
    }
}

/// Its index cannot be proven, so a read must also learn whether it has faulted.
#[kernel]
fn set(item: Item<2>, part: &mut View<i32, 2>, table: &View<i32>) {
    part[item.global()] = table[table[0]];
}

#[test]
fn work_waits_for_what_it_conflicts_with_and_nothing_else() -> Result<()> {
    let (cpu, notes) = (Arc::new(CpuBackend::new(Executor::Closures)?), Arc::<Mutex<Notes>>::default());
    let mut description = cpu.description().clone();
    description.limits.queued = true;
    let device = Device::from_backend(Noting { cpu, description, notes: notes.clone() })?;
    let (mut grid, table) = (device.zeros([6, 6])?, device.upload(&[1, 7])?);
    device.launch([6, 6], set(&mut grid, &table))?;
    let (other, all) = (device.queue(Priority::High)?, grid.region());
    let awaited_by = |name, work: &mut dyn FnMut() -> Result<()>| {
        *notes.lock().unwrap() = Notes { current: name, awaited: Vec::new() };
        work().map(|()| std::mem::take(&mut notes.lock().unwrap().awaited))
    };
    let mut write = |name, queue: &ka::Queue, region| {
        awaited_by(name, &mut || queue.launch(region, set(&mut grid.slice_mut(region)?, &table)).map(drop))
    };

    let (top, left) = (all.face(0, Side::Low, 1), all.shrink([1, 0]).face(1, Side::Low, 1));
    assert!(write("top", &other, top)?.is_empty());
    assert!(write("interior", &device, all.shrink(1))?.is_empty());
    assert!(write("left", &other, left)?.is_empty());
    assert!(write("bottom", &device, all.face(0, Side::High, 1))?.is_empty());
    assert_eq!(write("middle", &other, all.shrink(2))?, ["interior"]);
    assert_eq!(write("corner", &device, Region::new([1, 1]))?, ["top"]);

    let row = top.intersect(all.shrink([0, 1]));
    assert_eq!(
        awaited_by("read", &mut || grid.slice(row)?.to_vec().map(|values| assert_eq!(values, [7; 4])))?,
        ["top"]
    );
    Ok(())
}
