//! Compiled kernels, for delayed launch.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::call::{Arguments, Call};
use super::instance::Instance;
use super::variant::Variant;
use super::{Purpose, group};
use crate::backend::KernelInfo;
use crate::space::{GroupShape, IndexSpace, Space, padded};
use crate::{Queue, Result, bail, stack};

/// The kernel `K` of rank `N`, compiled for a device. `compile` and every `launch` return one.
///
/// `K` is the kernel function's name, as in `Kernel<diffuse, 2>`. A `Kernel` holds no borrow and is cheap to clone.
///
/// It stands for a family of variants, each compiled for some facts about a launch, such as that no index can be
/// out of bounds. [`info`](Self::info) and [`code`](Self::code) describe the variant for the space and the arguments
/// that this `Kernel` came from; [`launch`](Self::launch) compiles another if it needs one.
pub struct Kernel<K, const N: usize = 1> {
    pub(super) queue: Queue,
    pub(super) variant: Arc<Variant>,
    /// For a cooperative kernel, what its shared memory follows from.
    pub(super) sharing: Option<Arc<Sharing>>,
    pub(super) extent: [i64; N],
    pub(super) fixed_group: Option<[usize; N]>,
    /// The group that [`tune`](Self::tune) found.
    pub(super) tuned: Option<[usize; N]>,
    pub(super) kernel: PhantomData<fn() -> K>,
}

/// A kernel and the words of its arguments.
type Sharing = (Arc<Instance>, Box<[u64]>);

/// The step between the group sizes that are tried.
const SIZE_STEP: usize = 32;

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
        self.variant.info(&self.queue.description().limits)
    }

    /// The code that the device runs: PTX, WGSL, LLVM IR, or the plan of the closures.
    pub fn code(&self) -> String {
        self.print(|variant| variant.program.code())
    }

    /// The IR that the code was made from, with the checks that remain.
    pub fn ir(&self) -> String {
        self.print(|variant| variant.ir.to_string())
    }

    fn print(&self, text: fn(&Variant) -> String) -> String {
        let variant = &*self.variant;
        stack::with(stack::to_compile(&variant.ir), || Ok(text(variant))).unwrap_or_else(|error| format!("// {error}"))
    }

    /// The group that keeps the device busiest, shaped for the space that the kernel was compiled on.
    ///
    /// Shared memory that grows with the group is taken into account, for the arguments that it was compiled with.
    pub fn launch_config(&self) -> Result<LaunchConfig<N>> {
        self.launch_config_up_to(usize::MAX)
    }

    /// As [`launch_config`](Self::launch_config), among groups of at most `max_size` items.
    pub fn launch_config_up_to(&self, max_size: usize) -> Result<LaunchConfig<N>> {
        let (space, backend) = (self.space()?, self.queue.backend());
        self.launch_config_with(max_size, |size| {
            let shape = match self.sharing.as_deref() {
                Some((instance, _)) => instance.shape_of_size(backend, &space, size),
                None => backend.choose_group(&space, size),
            };
            std::array::from_fn(|axis| shape[axis])
        })
    }

    /// As [`launch_config_up_to`](Self::launch_config_up_to), with a rule that gives a shape of about each size.
    pub fn launch_config_with(&self, max_size: usize, rule: impl Fn(usize) -> [usize; N]) -> Result<LaunchConfig<N>> {
        let (limits, (suggested_size, suggested_groups)) =
            (&self.queue.description().limits, self.variant.program.suggested_groups()?);
        let can_tell = self.variant.program.resident_groups(1, 0)?.is_some();
        let largest =
            max_size.min(if can_tell && self.sharing.is_some() { limits.max_group_size } else { suggested_size });
        let sizes = std::iter::successors(Some(largest), |size| {
            (*size > 1).then(|| if *size > SIZE_STEP { (size - 1) / SIZE_STEP * SIZE_STEP } else { size / 2 })
        });
        let (mut best, mut refusal) = (None::<(usize, LaunchConfig<N>)>, None);
        for size in sizes.filter(|size| *size > 0) {
            let group = self.fixed_group.unwrap_or_else(|| rule(size));
            let resident = match self.occupancy(group) {
                Ok(occupancy) => occupancy.resident_groups,
                Err(error) => {
                    refusal = Some(error);
                    continue;
                }
            };
            let group_size: usize = group.iter().product();
            let filling =
                resident.filter(|groups| *groups > 0).zip(limits.compute_units).map(|(groups, units)| groups * units);
            let groups = filling.unwrap_or((suggested_size * suggested_groups).div_ceil(group_size));
            let busy_items = resident.unwrap_or(0) * group_size;
            if group_size <= max_size && best.is_none_or(|(most, _)| busy_items > most) {
                best = Some((busy_items, LaunchConfig { group, group_size, groups }));
            }
        }
        match (best, refusal) {
            (Some((_, config)), _) => Ok(config),
            (None, Some(error)) => Err(error),
            (None, None) => bail!(InvalidArgument, "no group of {} has at most {max_size} items", self.variant.ir.name),
        }
    }

    /// How busy groups of this shape would keep the device.
    pub fn occupancy(&self, shape: impl GroupShape<N>) -> Result<Occupancy> {
        let (limits, shape) = (&self.queue.description().limits, shape.axes());
        let size = group::checked_size(&shape, false, limits)?;
        let shared_bytes = match self.sharing.as_deref() {
            Some((instance, words)) => instance.shared_bytes(&self.space()?, words, &padded(shape), limits)?,
            None => 0,
        };
        let size = self.variant.threads_of_group(size);
        let resident_groups = self.variant.program.resident_groups(size, shared_bytes)?;
        let fraction =
            resident_groups.zip(limits.resident_items).map(|(groups, room)| (groups * size) as f64 / room as f64);
        Ok(Occupancy { resident_groups, fraction })
    }

    fn space(&self) -> Result<Space<'static>> {
        Space::of_ranges(self.extent.map(|extent| 0..extent.into()))
    }

    /// Launches the kernel on its queue, over any space and with any arguments.
    #[inline]
    pub fn launch(&self, space: impl IndexSpace<N>, call: Call<K, impl Arguments, N>) -> Result<Self> {
        self.queue.submit(&space, &call, Purpose::Launch, self.tuned)
    }

    /// Times this launch with each likely group shape, and gives a kernel whose [`launch`](Self::launch) uses the
    /// fastest for any space that has no shape of its own and that it suits.
    ///
    /// The trials run on copies of the views that the kernel may write, so they need that much more memory and
    /// change nothing. They print nothing, and a shape with which the kernel faults is passed over.
    pub fn tune(&self, space: impl IndexSpace<N>, call: Call<K, impl Arguments, N>) -> Result<Self> {
        self.queue.submit(&space, &call, Purpose::Tune, None)
    }

    /// The group shape that [`tune`](Self::tune) found.
    pub fn tuned_group(&self) -> Option<[usize; N]> {
        self.tuned
    }
}

impl<K, const N: usize> Clone for Kernel<K, N> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), variant: self.variant.clone(), sharing: self.sharing.clone(), ..*self }
    }
}

impl<K, const N: usize> fmt::Debug for Kernel<K, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.variant.ir.name).field("device", &self.queue).finish()
    }
}
