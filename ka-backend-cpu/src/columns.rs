//! Runs a kernel as two, of which the first does once for each column what all rows have in common.

use std::sync::OnceLock;

use ka_runtime::passes::{Columns, split_columns};
use ka_runtime::{ir, stack};

use crate::Executor;
use crate::launch::Pointers;
use crate::memory::HostMemory;
use crate::native::Llvm;
use crate::plan::Plan;
use crate::program::CpuProgram;
use crate::schedule::GRAIN;
use crate::simd::Simd;

/// The second kernel may have at most this much of the work of the whole.
const MOST_PERCENT: u64 = 90;
/// A smaller launch does not repay a second one, or the memory between the two.
const LEAST_ROWS: u64 = 16;
const LEAST_ITEMS: u64 = 1 << 14;
/// Long rows are run in blocks of columns whose floats take about this much, and so stay in a cache for all rows.
const BLOCK_BYTES: usize = 4 << 20;

pub struct Split {
    kernel: ir::Kernel,
    /// The [cost](crate::plan::Profile::cost) of the whole.
    cost: u64,
    device: (Executor, Simd, Option<&'static Llvm>),
    parts: OnceLock<Option<Box<Parts>>>,
}

pub struct Parts {
    first: CpuProgram,
    rest: CpuProgram,
    /// The size of each float that the first hands on for a column.
    kept: Vec<usize>,
}

impl Split {
    pub fn new(kernel: &ir::Kernel, cost: u64, device: (Executor, Simd, Option<&'static Llvm>)) -> Self {
        Self { kernel: kernel.clone(), cost, device, parts: OnceLock::new() }
    }

    /// The two programs, if they are worth running for a grid of this size.
    pub fn parts(&self, length: u64, rows: u64) -> Option<&Parts> {
        let is_large = rows >= LEAST_ROWS && length.saturating_mul(rows) >= LEAST_ITEMS;
        let compile = || stack::with(stack::to_compile(&self.kernel), || Ok(self.compile())).ok()?;
        is_large.then(|| self.parts.get_or_init(compile).as_deref())?
    }

    fn compile(&self) -> Option<Box<Parts>> {
        let (Columns { first, rest }, (executor, simd, llvm)) = (split_columns(&self.kernel)?, self.device);
        Plan::new(&rest).ok().filter(|plan| 100 * plan.profile().cost <= MOST_PERCENT * self.cost)?;
        let kept = first.buffers[self.kernel.buffers.len()..].iter().map(|it| it.element.size as usize).collect();
        let [first, rest] = [first, rest].map(|kernel| CpuProgram::new(&kernel, executor, simd, llvm).ok());
        Some(Box::new(Parts { first: first?, rest: rest?, kept }))
    }
}

impl Parts {
    /// Gives `false`, and runs nothing, if there is no memory for the floats. Neither kernel has a check that could fail.
    ///
    /// # Safety
    /// As for [`CpuProgram::run`] of the whole kernel.
    pub unsafe fn run(&self, items: [u32; 3], params: &[u64], memories: &Pointers) -> bool {
        let (length, column_bytes) = (items[0] as usize, self.kept.iter().sum::<usize>());
        let blocks = length.div_ceil((BLOCK_BYTES / column_bytes).max(1));
        let block = length.div_ceil(blocks).next_multiple_of(GRAIN as usize);
        let Ok(scratch) = HostMemory::zeroed(block * column_bytes) else { return false };
        for start in (0..length).step_by(block) {
            for (program, items) in [(&self.first, [block as u32, 1, 1]), (&self.rest, items)] {
                let (mut all, mut floats) = (Pointers::default(), scratch.start());
                memories.iter().for_each(|&memory| all.push(memory));
                for size in &self.kept {
                    // The kernels index the floats by their column in the whole row.
                    all.push(floats.wrapping_sub(start * size));
                    floats = floats.wrapping_add(block * size);
                }
                let columns = start as u64..length.min(start + block) as u64;
                // SAFETY: both make some of the whole kernel's accesses, and reach the floats of the block's columns.
                unsafe { program.run_columns(items, columns, params, &mut all) };
            }
        }
        true
    }
}
