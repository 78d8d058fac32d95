//! A kernel with all that it takes to run it.

use ka_runtime::Result;
use ka_runtime::backend::{Backend, Grid, Limits, Memory, RawFault};
use ka_runtime::ir::{Address, BinaryOp, Buffer, BufferId, Builder, CompareOp, Kernel, Label, Layout, Op, Type, Value};

use crate::values::Contents;

/// A kernel, the first contents of its buffers, and its launches.
pub struct Job {
    pub kernel: Kernel,
    pub grid: Grid,
    pub contents: Vec<Contents>,
    /// The parameter words of each launch.
    pub launches: Vec<Vec<u64>>,
    /// That of the device which the job is for.
    pub subgroup_size: Option<usize>,
}

/// What a job leaves behind.
pub struct Outcome {
    pub contents: Vec<Contents>,
    pub faults: Vec<RawFault>,
}

/// A job whose kernel is being built.
pub struct Draft {
    pub ir: Builder,
    pub grid: Grid,
    /// The item's row-major place in the grid, as an `I32`.
    pub position: Value,
    contents: Vec<Contents>,
    subgroup_size: Option<usize>,
}

impl Draft {
    /// Starts a kernel that turns spare items away where the device runs them.
    pub fn new(name: &str, grid: Grid, limits: &Limits) -> Self {
        let mut ir = Builder::new(&Kernel { name: name.to_owned(), group: Some(grid.group), ..Kernel::default() });
        let mut position = ir.integer(Type::I32, 0);
        for axis in (0..3).rev() {
            let (id, extent) = (ir.value(Type::I32, Op::Id(axis)), grid.items[usize::from(axis)].into());
            if !limits.runs_rows {
                let end = ir.integer(Type::I32, extent);
                let is_spare = ir.compare(CompareOp::Le, end, id);
                ir.exit_if(is_spare, Label::KERNEL);
            }
            let rows = ir.binary_with(BinaryOp::Mul, position, extent);
            position = ir.binary(BinaryOp::Add, rows, id);
        }
        Self { ir, grid, position, contents: Vec::new(), subgroup_size: None }
    }

    /// Starts a cooperative kernel, for a grid of whole groups.
    pub fn cooperative(name: &str, grid: Grid, limits: &Limits) -> Self {
        let kernel = Kernel { name: name.to_owned(), group: Some(grid.group), cooperative: true, ..Kernel::default() };
        let mut ir = Builder::new(&kernel);
        let mut position = ir.integer(Type::I32, 0);
        for (axis, (groups, size)) in (0..3).zip(grid.groups().into_iter().zip(grid.group)).rev() {
            for (count, op) in [(groups, Op::Group(axis)), (size, Op::Local(axis))] {
                let (start, own) = (ir.binary_with(BinaryOp::Mul, position, count.into()), ir.value(Type::I32, op));
                position = ir.binary(BinaryOp::Add, start, own);
            }
        }
        Self { ir, grid, position, contents: Vec::new(), subgroup_size: limits.subgroup_size }
    }

    /// A shared buffer. The reference starts it with these contents, and a device must leave their memory alone.
    pub fn shared(&mut self, name: &str, layout: Layout, len: usize) -> BufferId {
        let buffer = self.buffer(name, true, Contents::new(layout, len, |_, _| 0x5A5A_5A5A));
        self.ir.kernel.buffers[buffer.index()].shared = Some(len as u32);
        buffer
    }

    pub fn buffer(&mut self, name: &str, writable: bool, contents: Contents) -> BufferId {
        self.ir.kernel.buffers.push(Buffer::global(name, writable, contents.layout.clone()));
        self.contents.push(contents);
        BufferId::new(self.contents.len() - 1)
    }

    pub fn finish(self, launches: Vec<Vec<u64>>) -> Job {
        let kernel = self.ir.finish();
        kernel.verify().unwrap_or_else(|error| panic!("{error}\n{kernel}"));
        Job { kernel, grid: self.grid, contents: self.contents, launches, subgroup_size: self.subgroup_size }
    }
}

/// The first scalar of element `index + displacement`.
pub fn element(buffer: BufferId, index: Value, displacement: usize) -> Address {
    Address { buffer, index, displacement: displacement.try_into().unwrap(), field: 0 }
}

/// A grid of one row.
pub fn row(items: usize) -> Grid {
    Grid { items: [items.try_into().unwrap(), 1, 1], group: [32, 1, 1] }
}

impl Job {
    /// Runs the job on a device.
    pub fn run(&self, backend: &dyn Backend) -> Result<Outcome> {
        // The reference panics at an access out of bounds, which on a device would be undefined.
        crate::reference::run(self);
        let program = backend.compile(&self.kernel)?;
        let mut memories = Vec::new();
        for Contents { bytes, .. } in &self.contents {
            let memory = backend.allocate(bytes.len())?;
            // SAFETY: the memory has this size, and no other thread knows it.
            unsafe { backend.write(&*memory, 0, bytes)? };
            memories.push(memory);
        }
        let buffers: Vec<&Memory> = memories.iter().map(|memory| &**memory).collect();
        let mut faults = Vec::new();
        for params in &self.launches {
            // SAFETY: the grids are small, the reference made the same accesses, and the memories are this thread's.
            faults.extend(unsafe { backend.start(&*program, &self.grid, params, &buffers)? });
        }
        // The launches may still be queued, which a backend must allow for.
        drop(program);
        let mut contents = self.contents.clone();
        for (memory, Contents { bytes, .. }) in buffers.into_iter().zip(&mut contents) {
            // SAFETY: as for the write.
            unsafe { backend.read(memory, 0, bytes)? };
        }
        Ok(Outcome { contents, faults })
    }
}
