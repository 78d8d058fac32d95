//! The executor that runs machine code: the plan as LLVM IR with explicit vectors, compiled in this process.

#[cfg(test)]
mod aarch64;
mod access;
mod api;
mod arithmetic;
mod atomics;
mod deferred;
mod emit;
mod exit;
mod gather;
mod group;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod imports;
mod layout;
mod llvm;
mod loading;
mod locate;
mod masks;
mod prefetch;
mod rows;
mod ternary_bug;
mod types;

use std::sync::atomic::{AtomicU64, Ordering};

use ka_runtime::{Error, ErrorKind, Result};

pub use self::exit::has_begun as is_exiting;
pub use self::layout::{Layout, Stores};
pub use self::loading::Llvm;
pub use self::rows::module;
use crate::launch::{self, Arguments, FaultRecord, Tile};
use crate::plan::Plan;

/// Larger plans run as closures: LLVM's time grows faster than they do.
pub const MAX_STEPS: usize = 10_000;

/// The function that [`module`] defines: parameters, memories, the thread's room, the tile and its fault.
type Entry = unsafe extern "C" fn(*const u64, *const *mut u8, *mut u8, &Tile, &mut FaultRecord);

/// A plan as machine code, which is freed on drop.
pub struct Code {
    entry: Entry,
    room: usize,
    _linked: llvm::Linked,
}

impl Code {
    /// Gives `Unsupported` for code that needs more stack than every thread has.
    pub fn compile(llvm: &'static Llvm, plan: &Plan, layout: &Layout, stores: Stores) -> Result<Self> {
        static COMPILED: AtomicU64 = AtomicU64::new(0);
        let symbol = format!("kernel{}", COMPILED.fetch_add(1, Ordering::Relaxed));
        let failed = |log: String| {
            let kind = if log.contains(llvm::LARGE_FRAME) { ErrorKind::Unsupported } else { ErrorKind::Compile };
            Error::new(kind, format!("{llvm} could not compile {}: {log}", plan.name))
        };
        let linked = llvm.compile(&module(plan, layout, stores, &symbol), &symbol, layout.simd).map_err(failed)?;
        // SAFETY: the module defines the symbol with this signature, and `linked` lives as long as the pointer.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(linked.address) };
        Ok(Self { entry, room: plan.room(layout.width()), _linked: linked })
    }

    /// Runs the items of a tile.
    ///
    /// # Safety
    /// The arguments are the kernel's, and every access that an item of the tile reaches is in bounds.
    #[inline]
    pub unsafe fn run(&self, arguments: Arguments<'_>, tile: &Tile, fault: &mut FaultRecord) {
        let (params, memories) = (arguments.params.as_ptr(), arguments.memories.as_ptr());
        // SAFETY: the caller vouches for the accesses to buffers, and the thread's room is as large as the plan asks.
        let mut run = |slots| unsafe { (self.entry)(params, memories, slots, tile, fault) };
        if self.room == 0 { run(std::ptr::null_mut()) } else { launch::with_scratch(self.room, run) }
    }
}
