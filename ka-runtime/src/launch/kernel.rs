//! Compiled kernels, for delayed launch.

use std::fmt;
use std::marker::PhantomData;

use super::call::{Arguments, Call};
use super::instance::Variant;
use super::{Queue, group};
use crate::Result;
use crate::backend::KernelInfo;
use crate::space::{GroupShape, IndexSpace, Space};

/// The kernel `K` of rank `N`, compiled for a device. `compile` and every `launch` return one.
///
/// `K` is the kernel function's name, as in `Kernel<diffuse, 2>`. A `Kernel` holds no borrow and is cheap to clone.
///
/// It stands for a family of variants, each compiled for some facts about a launch, such as that no index can be
/// out of bounds. [`info`](Self::info) and [`code`](Self::code) describe the variant for the space and the arguments
/// that this `Kernel` came from; [`launch`](Self::launch) compiles another if it needs one.
pub struct Kernel<K, const N: usize = 1> {
    pub(super) queue: Queue,
    pub(super) variant: std::sync::Arc<Variant>,
    pub(super) extent: [i64; N],
    pub(super) fixed_group: Option<[usize; N]>,
    pub(super) kernel: PhantomData<fn() -> K>,
}

/// A suggested way to launch a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchConfig<const N: usize = 1> {
    /// The group shape, for [`IndexSpace::group`]. Every variant of the kernel can be launched with it.
    pub group: [usize; N],
    /// The items in such a group.
    pub group_size: usize,
    /// The fewest such groups that fill the device.
    pub groups: usize,
}

/// How busy a kernel keeps one compute unit. A figure is `None` where the device cannot tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    /// The groups that the unit runs at once.
    pub resident_groups: Option<usize>,
    /// Their items, as a share of all that the unit can hold.
    pub fraction: Option<f64>,
}

impl<K, const N: usize> Kernel<K, N> {
    /// The resources that the compiled code needs.
    pub fn info(&self) -> KernelInfo {
        self.variant.program.info()
    }

    /// The code that the device runs: PTX, WGSL, LLVM IR, or the plan of the closures.
    pub fn code(&self) -> String {
        self.variant.program.code()
    }

    /// The IR that the code was made from, with the checks that remain.
    pub fn ir(&self) -> String {
        self.variant.ir.to_string()
    }

    /// The group that keeps the device busiest, shaped for the space that the kernel was compiled on.
    pub fn launch_config(&self) -> Result<LaunchConfig<N>> {
        let (size, groups) = self.variant.program.suggested_groups()?;
        let space = Space::of_ranges(self.extent.map(|extent| 0..extent.into()))?;
        let shape = self.queue.backend().choose_group(&space, size);
        let group = self.fixed_group.unwrap_or(std::array::from_fn(|axis| shape[axis]));
        let group_size = group.iter().product();
        Ok(LaunchConfig { group, group_size, groups: (size * groups).div_ceil(group_size) })
    }

    /// How busy groups of this shape would keep the device.
    pub fn occupancy(&self, shape: impl GroupShape<N>) -> Result<Occupancy> {
        let limits = &self.queue.description().limits;
        let size = group::checked_size(&shape.axes(), false, limits)?;
        let resident_groups = self.variant.program.resident_groups(size, 0)?;
        let fraction =
            resident_groups.zip(limits.resident_items).map(|(groups, room)| (groups * size) as f64 / room as f64);
        Ok(Occupancy { resident_groups, fraction })
    }

    /// Launches the kernel on its device, over any space and with any arguments.
    #[inline]
    pub fn launch(&self, space: impl IndexSpace<N>, call: Call<K, impl Arguments, N>) -> Result<Self> {
        self.queue.launch(space, call)
    }
}

impl<K, const N: usize> Clone for Kernel<K, N> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), variant: self.variant.clone(), ..*self }
    }
}

impl<K, const N: usize> fmt::Debug for Kernel<K, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.variant.ir.name).field("device", &self.queue).finish()
    }
}
