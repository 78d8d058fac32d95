//! The GPUs that the driver poses as.

use std::ffi::c_int;
use std::sync::LazyLock;

use crate::Result;
use crate::error::{ensure, error};

/// Names the first device's architecture, such as `sm_120`.
const VARIABLE: &str = "KA_INTERPRETER_ARCH";
pub(super) const DEVICES: usize = 2;

/// Whether the comma-separated `KA_INTERPRETER_POSE` has a word: `hardware` for GPUs with an ordinary name, `busy:N`
/// for one that another process holds in exclusive mode, or `stub` for the toolkit's library of that name.
pub(super) fn poses_as(word: &str) -> bool {
    std::env::var("KA_INTERPRETER_POSE").is_ok_and(|words| words.split(',').any(|other| other == word))
}

/// What differs from one GPU to another.
#[derive(Clone, Copy)]
pub(super) struct Model {
    /// The compute capability, times ten.
    pub capability: u32,
    pub multiprocessors: u32,
    /// This and the next two are for each multiprocessor.
    pub threads: u32,
    pub blocks: u32,
    pub shared_bytes: u32,
    pub memory_bytes: usize,
    pub has_memory_pools: bool,
}

impl Model {
    /// The first device is a large one, by default an H100. The second is old and small, and has no memory pools.
    pub fn of(device: c_int) -> Result<Self> {
        static FIRST: LazyLock<Result<Model>> = LazyLock::new(Model::first);
        ensure!((0..DEVICES as c_int).contains(&device), InvalidDevice, "there is no device {device}");
        if device == 0 {
            return FIRST.clone();
        }
        Ok(Self { memory_bytes: 256 << 20, has_memory_pools: false, ..Self::named("sm_75")? })
    }

    fn first() -> Result<Self> {
        let model = Self::named(&std::env::var(VARIABLE).unwrap_or_else(|_| "sm_90".to_owned()))?;
        let Ok(text) = std::env::var("KA_INTERPRETER_MIB") else { return Ok(model) };
        let mib: u32 =
            text.parse().map_err(|_| error!(InvalidValue, "KA_INTERPRETER_MIB is {text:?}, and no number"))?;
        Ok(Self { memory_bytes: (mib as usize) << 20, ..model })
    }

    /// A T4, an A100, an A10, an L40S, an H100, a B200 or an RTX 5090.
    fn named(name: &str) -> Result<Self> {
        let (capability, multiprocessors, threads, blocks, shared_kib) = match name {
            "sm_75" => (75, 40, 1024, 16, 64),
            "sm_80" => (80, 108, 2048, 32, 164),
            "sm_86" => (86, 72, 1536, 16, 100),
            "sm_89" => (89, 142, 1536, 24, 100),
            "sm_90" => (90, 132, 2048, 32, 228),
            "sm_100" => (100, 148, 2048, 32, 228),
            "sm_120" => (120, 170, 1536, 24, 100),
            _ => return Err(error!(NotSupported, "{VARIABLE} is {name:?}, and not sm_75, 80, 86, 89, 90, 100 or 120")),
        };
        let (shared_bytes, memory_bytes) = (shared_kib << 10, crate::Memory::CAPACITY);
        Ok(Self { capability, multiprocessors, threads, blocks, shared_bytes, memory_bytes, has_memory_pools: true })
    }

    /// The shared memory that the system takes in each block.
    fn reserved_shared_bytes(self) -> u32 {
        if self.capability < 80 { 0 } else { 1 << 10 }
    }

    /// The most shared memory that a block can ask for.
    pub fn opt_in_shared_bytes(self) -> u32 {
        self.shared_bytes - self.reserved_shared_bytes()
    }

    /// The blocks whose shared memory fits on a multiprocessor, by the rules of `cuda_occupancy.h`.
    pub fn blocks_sharing(self, bytes: u32) -> u32 {
        let unit = if self.capability < 80 { 256 } else { 128 };
        self.shared_bytes / (bytes + self.reserved_shared_bytes()).next_multiple_of(unit).max(1)
    }
}
