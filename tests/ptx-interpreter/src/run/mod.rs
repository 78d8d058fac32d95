//! Runs a launch, one block at a time.

mod access;
mod block;
mod global;
mod meeting;
mod shared;
mod warp;

use self::access::Memories;
use self::global::Global;
use self::shared::Shared;
use self::warp::Warp;
use crate::error::ensure;
use crate::memory::read_bits;
use crate::program::{Action, Mask, Preset, WARP};
use crate::{Kernel, Module, Result};

/// The most blocks in a grid, by axis.
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// The most threads in a block, by axis.
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
/// The most threads in a block.
pub(crate) const MAX_THREADS: u32 = 1024;
const MAX_LOCAL_BYTES: usize = 512 << 10;

impl Kernel {
    /// Checks a launch's shape against the limits of the device and the kernel's directives.
    pub(crate) fn check_launch(&self, grid: [u32; 3], block: [u32; 3]) -> Result<()> {
        let within = |shape: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&shape[axis]));
        ensure!(within(grid, MAX_GRID), InvalidValue, "grid {grid:?} is empty or past {MAX_GRID:?}");
        ensure!(within(block, MAX_BLOCK), InvalidValue, "block {block:?} is empty or past {MAX_BLOCK:?}");
        let most = self.max_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS);
        ensure!(block.iter().product::<u32>() <= most, InvalidValue, "block {block:?} has over {most} threads");
        let required = self.required_block.unwrap_or(block);
        ensure!(block == required, InvalidValue, "block {block:?} is not the required {required:?}");
        let local = self.locals.size();
        ensure!(local <= MAX_LOCAL_BYTES, InvalidValue, "{local} bytes of local memory are over {MAX_LOCAL_BYTES}");
        Ok(())
    }
}

/// The coordinates of the thread or block with this number, x fastest.
fn coordinates(number: u64, shape: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = shape.map(u64::from);
    [number % x, number / x % y, number / (x * y)]
}

impl Module {
    /// Runs one of the module's kernels to its end, or to its first error. `params` holds the parameters, each at
    /// its alignment, and `shared_bytes` is the size of each block's dynamic shared memory.
    pub fn launch(
        &self,
        kernel: &Kernel,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: usize,
        params: &[u8],
    ) -> Result<()> {
        kernel.check_launch(grid, block)?;
        let (given, wanted) = (params.len(), kernel.param_bytes());
        ensure!(given == wanted, InvalidValue, "{given} bytes of parameters were given, not {wanted}");

        let mut warp = Warp::new(self, kernel);
        let (mut thread_registers, mut block_registers) = (Vec::new(), Vec::new());
        for (register, preset) in kernel.registers.iter().enumerate() {
            match *preset {
                Some(Preset::Literal(bits)) => warp.values[register].fill(bits),
                Some(Preset::Param { offset, size }) => {
                    warp.values[register].fill(read_bits(&params[offset..][..size]))
                }
                Some(Preset::BlockShape(axis)) => warp.values[register].fill(block[axis].into()),
                Some(Preset::GridShape(axis)) => warp.values[register].fill(grid[axis].into()),
                Some(Preset::Thread(axis)) => thread_registers.push((register, axis)),
                Some(Preset::Block(axis)) => block_registers.push((register, axis)),
                None => {}
            }
        }

        let count = |shape: [u32; 3]| shape.into_iter().map(u64::from).product::<u64>();
        let threads: Vec<_> = (0..count(block)).map(|number| coordinates(number, block)).collect();
        let shared = Shared::new(&kernel.shared, shared_bytes);
        let mut memories = Memories { global: Global::new(&self.memory, kernel), shared };
        // Warps that have nothing to do with each other take turns in one set of registers.
        let has_barrier = kernel.code.iter().any(|instruction| matches!(instruction.action, Action::Barrier(_)));
        let together = if has_barrier || !memories.shared.is_empty() { threads.len().div_ceil(WARP) } else { 1 };
        let mut warps = vec![warp; together];
        for (number, block) in (0..count(grid)).map(|number| (number, coordinates(number, grid))) {
            memories.shared.renew();
            for threads in threads.chunks(together * WARP) {
                for (warp, threads) in warps.iter_mut().zip(threads.chunks(WARP)) {
                    for &(register, axis) in &block_registers {
                        warp.values[register].fill(block[axis]);
                    }
                    for &(register, axis) in &thread_registers {
                        warp.values[register].iter_mut().zip(threads).for_each(|(value, thread)| *value = thread[axis]);
                    }
                    warp.start(Mask::MAX >> (WARP - threads.len()));
                }
                block::run(&mut warps, number % 2 == 0, &mut memories).map_err(|(warp, (line, (lane, error)))| {
                    let thread = threads[warp * WARP + lane];
                    error.at(format_args!("`{}`, line {line}, thread {thread:?} of block {block:?}", kernel.name))
                })?;
            }
        }
        Ok(())
    }
}
