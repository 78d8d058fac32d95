//! Runs a kernel as two, of which the first does once for each column what all rows have in common.

use std::sync::OnceLock;

use ka_runtime::backend::RawFault;
use ka_runtime::passes::{Columns, split_columns};
use ka_runtime::{Result, ir};

use crate::Executor;
use crate::launch::Pointers;
use crate::memory::HostMemory;
use crate::native::Llvm;
use crate::plan::Plan;
use crate::program::CpuProgram;
use crate::simd::Simd;

/// The second kernel may have at most this much of the work of the whole.
const MOST_PERCENT: u64 = 90;
/// A smaller launch does not repay a second one, or the memory between the two.
const LEAST_ROWS: u64 = 16;
const LEAST_ITEMS: u64 = 1 << 14;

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
    /// The floats that the first hands on for each column.
    kept: usize,
}

impl Split {
    pub fn new(kernel: &ir::Kernel, cost: u64, device: (Executor, Simd, Option<&'static Llvm>)) -> Self {
        Self { kernel: kernel.clone(), cost, device, parts: OnceLock::new() }
    }

    /// The two programs, if they are worth running for a grid of this size.
    pub fn parts(&self, length: u64, rows: u64) -> Option<&Parts> {
        let is_large = rows >= LEAST_ROWS && length.saturating_mul(rows) >= LEAST_ITEMS;
        is_large.then(|| self.parts.get_or_init(|| self.compile()).as_deref())?
    }

    fn compile(&self) -> Option<Box<Parts>> {
        let (Columns { first, rest }, (executor, simd, llvm)) = (split_columns(&self.kernel)?, self.device);
        Plan::new(&rest).ok().filter(|plan| 100 * plan.profile().cost <= MOST_PERCENT * self.cost)?;
        let kept = first.buffers.len() - self.kernel.buffers.len();
        let [first, rest] = [first, rest].map(|kernel| CpuProgram::new(&kernel, executor, simd, llvm).ok());
        Some(Box::new(Parts { first: first?, rest: rest?, kept }))
    }
}

impl Parts {
    /// # Safety
    /// As for [`CpuProgram::run`] of the whole kernel.
    pub unsafe fn run(&self, items: [u32; 3], params: &[u64], memories: &mut Pointers) -> Result<Option<RawFault>> {
        let bytes = items[0] as usize * size_of::<f64>();
        let kept = HostMemory::zeroed(self.kept * bytes)?;
        (0..self.kept).for_each(|number| memories.push(kept.start().wrapping_add(number * bytes)));
        let mut copy = Pointers::default();
        memories.iter().for_each(|&memory| copy.push(memory));
        // SAFETY: both make some of the whole kernel's accesses, and reach the float of a column in the new memory.
        unsafe {
            self.first.run([items[0], 1, 1], params, &mut copy)?;
            self.rest.run(items, params, memories)
        }
    }
}
