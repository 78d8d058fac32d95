//! The types that a backend's required methods take and give.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use crate::Result;
use crate::ir::CheckId;

/// An allocation on a device. Its backend downcasts it, and dropping it frees it.
pub type Memory = dyn Any + Send + Sync;

/// A compiled kernel. Its backend downcasts it.
pub trait Program: Any + Send + Sync {
    /// The resources that it needs.
    fn info(&self) -> KernelInfo;

    /// The code that the device runs, as text.
    fn code(&self) -> String;

    /// How many groups of this size and this much shared memory one compute unit runs at once; `None` if the device
    /// cannot tell. The figures are for code like this with any group, whichever group it was compiled for.
    fn resident_groups(&self, group_size: usize, shared_bytes: usize) -> Result<Option<usize>>;

    /// The group size that keeps the device busiest, and the fewest such groups that fill it.
    fn suggested_groups(&self) -> Result<(usize, usize)>;
}

/// What a compiled kernel needs. A figure is `None` where the device has no such thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelInfo {
    /// Registers for each item.
    pub registers: Option<usize>,
    /// Bytes of shared memory for each group.
    pub shared_bytes: Option<usize>,
    /// Bytes for each item that did not fit in registers.
    pub spilled_bytes: Option<usize>,
    /// The most items that a group of this code can have.
    pub max_group_size: usize,
}

/// What a device is.
#[derive(Clone, Debug)]
pub struct Description {
    /// The name that selects it, such as `cpu:native` or `cuda:0`.
    pub name: String,
    /// The hardware and the software that drives it, for people.
    pub summary: Summary,
    /// What runs the kernels.
    pub kind: DeviceKind,
    /// What it can do.
    pub limits: Limits,
}

/// Text that can be left unwritten until somebody reads it. It derefs to a `str`, and is made from a `String`.
#[derive(Clone)]
pub struct Summary(Arc<LazyLock<String, Box<dyn FnOnce() -> String + Send>>>);

impl Summary {
    /// For what takes long to find out.
    pub fn deferred(write: impl FnOnce() -> String + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(write))))
    }
}

impl From<String> for Summary {
    fn from(text: String) -> Self {
        Self::deferred(|| text)
    }
}

impl Deref for Summary {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl fmt::Debug for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

/// What runs a device's kernels, from the least to the most preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    /// A GPU interface that runs on the CPU.
    Software,
    /// The host's processor.
    Cpu,
    /// A GPU that shares the host's memory.
    IntegratedGpu,
    /// A GPU with its own memory.
    DiscreteGpu,
}

/// What can be told of a device without opening it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    /// What would run the kernels.
    pub kind: DeviceKind,
    /// Whether they could use `f64`.
    pub f64: bool,
}

/// What a device can do, and how it wants its kernels. Arrays of three hold x, the fastest axis, first.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The most items in a group.
    pub max_group_size: usize,
    /// The most items on each axis of a group.
    pub max_group_shape: [u32; 3],
    /// The most groups on each axis of a raw grid.
    pub max_groups: [u32; 3],
    /// The most [shared bytes](crate::ir::Kernel::shared_bytes) of a group.
    pub max_shared_bytes: usize,
    /// How many consecutive items one subgroup instruction reaches, if the device has those: a power of two up to 32.
    /// A kernel's own subgroups always have 32 items, and use shared memory where this falls short.
    pub subgroup_size: Option<usize>,
    /// How many compute units it has, if it can tell.
    pub compute_units: Option<usize>,
    /// How many items one compute unit holds at once, if the device can tell.
    pub resident_items: Option<usize>,
    /// About how many threads fill the device, if it runs items as threads. The threads of a launch with far more
    /// items then run several each, and a launch with few gets small groups.
    pub filling_threads: Option<usize>,
    /// Whether its threads gain by accesses that stand together: loads wait as one, and neighbours become one
    /// [wide access](crate::passes::wide_accesses), for which its memories are aligned.
    pub joins_accesses: bool,
    /// Whether kernels can use `f64`.
    pub f64: bool,
    /// Whether launches may end after `start` returns. Kernels then record their faults in a buffer.
    pub queued: bool,
    /// Whether every kernel must be compiled for one group shape.
    pub compiles_group_shape: bool,
    /// Whether the device runs the grid of a kernel that is not cooperative row by row, with neighbours on x in the lanes of a vector.
    ///
    /// It then runs exactly [`Grid::items`], and gets index lists as rows of neighbours: such a body starts by
    /// leaving when `Id(0)` reaches a length that is the same for the whole row.
    /// Other devices round the grid up to whole groups, and their kernels turn the spare items away.
    pub runs_rows: bool,
}

/// A box of items, x first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The items on each axis, from 1 to 2^30.
    pub items: [u32; 3],
    /// The group shape.
    pub group: [u32; 3],
}

impl Grid {
    /// The groups on each axis that cover the items.
    pub fn groups(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.items[axis].div_ceil(self.group[axis]))
    }
}

/// A failed check, as a device reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawFault {
    /// Which check failed.
    pub check: CheckId,
    /// The check's details in the item that failed.
    pub details: Vec<i64>,
}
