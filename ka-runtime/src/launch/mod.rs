//! From a call and a space to work on a device.

mod cache;
pub(crate) mod call;
mod checked;
pub(crate) mod fault;
pub(crate) mod group;
pub(crate) mod instance;
mod kernel;
pub(crate) mod mapping;
mod pattern;
pub(crate) mod pieces;
pub(crate) mod print;
mod recording;
mod start;
mod threads;
mod tune;
mod variant;

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::Arc;

pub(crate) use cache::Cache;
pub use call::Call;
pub use kernel::{Kernel, LaunchConfig, Occupancy};
pub use recording::Recording;
pub(crate) use recording::{Recorders, Turn};

use self::call::Arguments;
use self::instance::{Instance, Request};
use self::start::Launch;
use self::variant::Variant;
use crate::array::{Allocation, CopyView, Storage};
use crate::check::Reference;
use crate::lower::{Source, lower};
use crate::space::{AnyMapping, IndexSpace, Shape, Space, padded};
use crate::types::{Flat, LaunchWords, ShortList};
use crate::{Error, ErrorKind, Queue, Result, bail};

/// What is to be done with a call.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Launch,
    /// A launch that leaves nothing of what its array held, so that a fault's mark goes.
    Overwrite,
    Compile,
    Tune,
}

impl Queue {
    /// Runs a kernel once for each item of a space. It may return before the launch ends.
    ///
    /// An error means that the launch did not start. A fault is reported when its arrays are read, or by
    /// [`synchronize`](Self::synchronize). A launch on host memory has ended when it returns, and as nothing can
    /// mark such memory, a fault that spoils it is returned here.
    #[inline]
    pub fn launch<K, const N: usize>(
        &self,
        space: impl IndexSpace<N>,
        call: Call<K, impl Arguments, N>,
    ) -> Result<Kernel<K, N>> {
        self.submit(&space, &call, Purpose::Launch, None)
    }

    /// Compiles a kernel for this launch, and runs nothing.
    pub fn compile<K, const N: usize>(
        &self,
        space: impl IndexSpace<N>,
        call: Call<K, impl Arguments, N>,
    ) -> Result<Kernel<K, N>> {
        self.submit(&space, &call, Purpose::Compile, None)
    }

    /// Launches a fill or a copy, which `overwrites` all its array or not.
    pub(crate) fn launch_writing<K, const N: usize>(
        &self,
        overwrites: bool,
        space: impl IndexSpace<N>,
        call: Call<K, impl Arguments, N>,
    ) -> Result<()> {
        self.submit(&space, &call, if overwrites { Purpose::Overwrite } else { Purpose::Launch }, None).map(drop)
    }

    /// `tuned` is the group for a space that has none and that it suits.
    #[inline]
    fn submit<K, A: Arguments, const N: usize>(
        &self,
        space: &impl IndexSpace<N>,
        call: &Call<K, A, N>,
        purpose: Purpose,
        mut tuned: Option<[usize; N]>,
    ) -> Result<Kernel<K, N>> {
        // Neither is moved, as both are large.
        let mut space = space.space();
        let space = space.as_mut().map_err(|error| error.clone())?;
        let mut flat = Flat::default();
        if purpose == Purpose::Tune {
            flat.copiers = Some(Vec::new());
        }
        call.arguments.flatten(&mut flat);
        let mapping = space.mapping.inspect(|mapping| mapping.flatten(&mut flat)).map(AnyMapping::source);
        let source = Source {
            callee: call.callee,
            algorithm: call.algorithm,
            fused: call.fused,
            edges: call.edges,
            target: &self.description().limits,
            checking: self.device.checking,
            is_reference: false,
            rank: N,
            arguments: A::ty,
            mapping,
            variants: &flat.variants,
        };
        let instance = self.instance(call.id, &source)?;
        if flat.too_far.is_some() || space.rank != N {
            return Err(misfit(&instance, space, flat.too_far));
        }
        if let Some(fixed) = call.group {
            fix_group(&instance, space, padded(fixed))?;
        }
        if let (Some(tuned), None) = (tuned, space.group) {
            space.group = Some(padded(tuned)).filter(|shape| instance.suits(space, shape));
        }
        let variant = if self.device.checking.is_some() && purpose == Purpose::Launch {
            let reference = Reference::of(&instance, &source);
            // SAFETY: each public function that launches owns its call, and of `flat` only the words are used below.
            unsafe { self.run_compared(&instance, reference, space, &mut flat, call) }?
        } else {
            self.run(&instance, space, &mut flat, purpose)?
        };
        if purpose == Purpose::Tune {
            tuned = space.group.map(|shape| std::array::from_fn(|axis| shape[axis]));
        }
        let extent = std::array::from_fn(|axis| space.extent[axis]);
        let sharing = instance.lowered.kernel.cooperative.then(|| Arc::new((instance, flat.words[..].into())));
        Ok(Kernel {
            queue: self.clone(),
            variant,
            extent,
            sharing,
            fixed_group: call.group,
            tuned,
            kernel: PhantomData,
        })
    }

    #[inline]
    fn instance(&self, id: TypeId, source: &Source) -> Result<Arc<Instance>> {
        self.device.cache.instance(id, source).map_or_else(|| self.new_instance(id, source), Ok)
    }

    #[cold]
    fn new_instance(&self, id: TypeId, source: &Source) -> Result<Arc<Instance>> {
        let span = tracing::debug_span!(target: "ka", "lower", kernel = tracing::field::Empty).entered();
        let instance = Arc::new(Instance::new(lower(source)?, self.device.settings.clone())?);
        span.record("kernel", &instance.lowered.kernel.name);
        Ok(self.device.cache.insert(id, source, instance))
    }

    fn run(
        &self,
        instance: &Arc<Instance>,
        space: &mut Space,
        flat: &mut Flat,
        purpose: Purpose,
    ) -> Result<Arc<Variant>> {
        if !flat.host_views.is_empty() {
            return self.run_on_host_memory(instance, space, flat, purpose);
        }
        let mut arrays = ShortList::<_, 16>::default();
        for storage in flat.views.iter() {
            if let Storage::Device(allocation) = storage {
                arrays.push(allocation);
            }
        }
        self.run_on(instance, space, &mut flat.words, &arrays, purpose, flat.copiers.as_deref())
    }

    #[inline(never)]
    fn run_on_host_memory(
        &self,
        instance: &Arc<Instance>,
        space: &mut Space,
        flat: &mut Flat,
        purpose: Purpose,
    ) -> Result<Arc<Variant>> {
        self.refuse_while_recording("launch on host memory")?;
        let (lowered, mut host_views) = (&instance.lowered, flat.host_views.iter());
        let (mut arrays, mut written) = (Vec::new(), Vec::new());
        for (number, storage) in flat.views.iter().enumerate() {
            if let Storage::Device(allocation) = storage {
                arrays.push(allocation.clone());
            } else if let Some(view) = host_views.next() {
                let words = lowered.views[number].all();
                let words = &mut flat.words[words.start as usize..words.end as usize];
                arrays.push(view.bring_to(self, words)?);
                written.extend(lowered.kernel.buffers[number].writable.then_some((view, number)));
            }
        }
        let variant =
            self.run_on(instance, space, &mut flat.words, &Vec::from_iter(&arrays), purpose, flat.copiers.as_deref())?;
        if matches!(purpose, Purpose::Launch | Purpose::Overwrite) {
            // SAFETY: the call borrows these views uniquely, since the kernel may write them.
            written.into_iter().try_for_each(|(view, number)| unsafe { view.take_back(&arrays[number]) })?;
        }
        Ok(variant)
    }

    #[inline(always)]
    fn run_on(
        &self,
        instance: &Arc<Instance>,
        space: &mut Space,
        words: &mut LaunchWords,
        arrays: &[&Arc<Allocation>],
        purpose: Purpose,
        copiers: Option<&[CopyView]>,
    ) -> Result<Arc<Variant>> {
        let kernel = &instance.lowered.kernel;
        for (array, buffer) in arrays.iter().zip(&kernel.buffers) {
            array.require_device(self, format_args!("\"{}\" of {}", buffer.name, kernel.name))?;
        }
        if let Some(list) = space.list {
            list.memory.require_device(self, format_args!("the index list of {}", kernel.name))?;
            if kernel.cooperative {
                space.list = Some(list.plain(space.rank)?);
            }
        }
        if let (Some(copiers), None) = (copiers, space.group) {
            space.group = Some(self.fastest_group(instance, &Request { space, words, arrays }, copiers)?);
        }
        let plan = self.backend().prepare(instance, &Request { space, words, arrays });
        plan.iter().for_each(|plan| self.device.cache.note_use(&plan.variant));
        // Moving a plan that has just been written would stall the processor.
        if let (Ok(plan), Purpose::Launch | Purpose::Overwrite, false) = (&plan, purpose, space.is_empty()) {
            let launch = Launch { instance, plan, space, arrays, overwrites: purpose == Purpose::Overwrite };
            if !self.device.recorders.take(&launch, words) {
                self.start(&launch, words, false)?;
            }
        }
        plan.map(|plan| plan.variant)
    }
}

/// The error for a view whose indices go too far, or else for a user's space that stands for one of another rank.
#[cold]
fn misfit(instance: &Instance, space: &Space, view: Option<usize>) -> Error {
    let kernel = &instance.lowered.kernel;
    let message = match view.map(|view| &kernel.buffers[view].name) {
        Some(view) => {
            format!("the indices of \"{view}\" of {} reach `isize::MAX`; give it a lower origin", kernel.name)
        }
        None => format!("{} has rank {}, and its space has {}", kernel.name, instance.lowered.rank, space.rank),
    };
    Error::new(ErrorKind::InvalidArgument, message)
}

/// Gives a space the group shape that its kernel has fixed.
fn fix_group(instance: &Instance, space: &mut Space, fixed: Shape) -> Result<()> {
    if let Some(given) = space.group.replace(fixed).filter(|given| *given != fixed) {
        let (name, fixed, given) = (&instance.lowered.kernel.name, &fixed[..space.rank], &given[..space.rank]);
        bail!(InvalidArgument, "{name} has groups of {fixed:?}, so it cannot be launched in groups of {given:?}");
    }
    Ok(())
}
