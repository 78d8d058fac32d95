//! The CPU backend of `kernel-abstractions`.
//!
//! A kernel becomes one *lane plan*, which runs neighbouring items in the lanes of vectors. Two [`Executor`]s take
//! that plan and give the same bits. Large launches are shared out among the threads of the caller's rayon pool.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `KA_LLVM` | The path of the libLLVM to load, version 15 or later. No other is then tried. |
//! | `KA_SIMD` | The widest vectors to use: `avx512`, `avx2`, `baseline`, or for native code `none`. |
//! | `KA_UNROLL` | `1`, `2` or `4` times the usual vectors in flight, for native code. Unset, timing chooses. |
//! | `RAYON_NUM_THREADS` | How many threads run a launch that is not made inside a pool. |

mod closures;
mod codes;
mod columns;
mod crew;
mod ladder;
mod launch;
mod memory;
mod native;
mod plan;
mod program;
mod race;
mod schedule;
mod simd;
mod tiling;

use std::any::Any;

use ka_runtime::backend::{Backend, Description, DeviceKind, Grid, Limits, Memory, Program, RawFault, Summary};
use ka_runtime::{Result, bail, ir};

use crate::launch::Pointers;
use crate::memory::HostMemory;
use crate::native::Llvm;
use crate::program::CpuProgram;
use crate::simd::Simd;

const MAX_GROUP_SIZE: usize = 1024;
/// Shared memory is ordinary memory here. This much still fits the second-level cache of many processors.
const MAX_SHARED_BYTES: usize = 1 << 20;

/// What runs a kernel's lane plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Executor {
    /// A tree of closures, which needs nothing installed and starts in microseconds.
    Closures,
    /// Machine code, compiled by a libLLVM that is loaded at run time.
    ///
    /// A kernel whose plan has over 10,000 steps would take seconds to compile, and runs as closures all the same.
    Native,
    /// Closures until a kernel's work repays compiling it, then machine code. Without LLVM, closures alone.
    Both,
}

/// Runs kernels on the host's processor. A launch has ended when it returns.
pub struct CpuBackend {
    description: Description,
    executor: Executor,
    simd: Simd,
    llvm: Option<&'static Llvm>,
}

impl CpuBackend {
    /// Makes a backend with this executor.
    ///
    /// # Errors
    /// [`Executor::Native`] fails with `NoDevice` if there is no usable LLVM. An unknown `KA_SIMD` or `KA_UNROLL` is
    /// an error too.
    pub fn new(executor: Executor) -> Result<Self> {
        let simd = Simd::choose()?;
        let simd = if executor == Executor::Closures { simd.without_avx512() } else { simd };
        let (name, llvm) = match executor {
            Executor::Closures => ("cpu:closures", None),
            Executor::Native if let Err(why) = Llvm::version() => bail!(NoDevice, "cpu:native needs LLVM, but {why}"),
            Executor::Native => ("cpu:native", Llvm::find()),
            Executor::Both => ("cpu", Llvm::find()),
        };
        let limits = Limits {
            max_group_size: MAX_GROUP_SIZE,
            max_group_shape: [MAX_GROUP_SIZE as u32; 3],
            max_groups: [1 << 30; 3],
            resident_items: None,
            filling_threads: None,
            joins_accesses: false,
            f64: true,
            queued: false,
            compiles_group_shape: false,
            max_shared_bytes: MAX_SHARED_BYTES,
            subgroup_size: None,
            compute_units: Some(rayon::current_num_threads()),
            runs_rows: true,
        };
        let summary = Summary::deferred(move || summarise(executor, simd));
        let description = Description { name: name.to_owned(), summary, kind: DeviceKind::Cpu, limits };
        Ok(Self { description, executor, simd, llvm })
    }
}

/// Says what runs kernels, for which it may have to load LLVM.
fn summarise(executor: Executor, simd: Simd) -> String {
    let (simd, how) = match (executor != Executor::Closures).then(Llvm::version) {
        None => (simd, "closures".to_owned()),
        Some(Err(why)) => (simd.without_avx512(), format!("closures only, because {why}")),
        Some(Ok(version)) if executor == Executor::Native => (simd, format!("native code from LLVM {version}")),
        Some(Ok(version)) => (simd, format!("closures, then native code from LLVM {version}")),
    };
    format!("{} processor with {simd}: {how}", std::env::consts::ARCH)
}

#[inline]
fn address(memory: &Memory) -> Result<*mut u8> {
    match memory.downcast_ref::<HostMemory>() {
        Some(memory) => Ok(memory.start()),
        None => bail!(InvalidArgument, "the memory belongs to a device other than the CPU"),
    }
}

// SAFETY: its memories are zeroed host allocations, both executors make only the plan's accesses, and all work has
// ended when its call returns.
unsafe impl Backend for CpuBackend {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        Ok(Box::new(HostMemory::zeroed(bytes)?))
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller keeps the range in the memory and to this thread.
        unsafe { memory::copy(address(memory)?.add(offset), bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller keeps the range in the memory and free of writers.
        unsafe { memory::copy(bytes.as_mut_ptr(), address(memory)?.add(offset), bytes.len()) };
        Ok(())
    }

    unsafe fn clear(&self, memory: &Memory, bytes: usize) -> Result<()> {
        // SAFETY: as in `write`.
        unsafe { memory::clear(address(memory)?, bytes) };
        Ok(())
    }

    unsafe fn copy(&self, to: (&Memory, usize), from: (&Memory, usize), bytes: usize) -> Result<bool> {
        // SAFETY: as in `write` and `read`, and the ranges do not overlap.
        unsafe { memory::copy(address(to.0)?.add(to.1), address(from.0)?.add(from.1), bytes) };
        Ok(true)
    }

    fn address(&self, memory: &Memory) -> Option<u64> {
        Some(address(memory).ok()?.expose_provenance() as u64)
    }

    unsafe fn borrow(&self, start: *mut u8) -> Option<Box<Memory>> {
        Some(Box::new(HostMemory::borrowed(start)?))
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        Ok(Box::new(CpuProgram::new(kernel, self.executor, self.simd, self.llvm)?))
    }

    unsafe fn start(
        &self,
        program: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        let Some(program) = (program as &dyn Any).downcast_ref::<CpuProgram>() else {
            bail!(InvalidArgument, "the kernel was compiled for a device other than the CPU");
        };
        let mut memories = Pointers::default();
        for &buffer in buffers {
            memories.push(address(buffer)?);
        }
        // SAFETY: the caller's promises are those that `run` needs.
        unsafe { program.run(grid.items, params, &mut memories) }
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
