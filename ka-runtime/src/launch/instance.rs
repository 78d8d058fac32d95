//! A kernel with its generic parameters chosen, and the variants that have been compiled of it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::group;
use super::pattern::PatternForm;
use super::threads::{Threads, row_words, spreading_size};
use super::variant::{Form, Variant};
use crate::array::Allocation;
use crate::backend::{Backend, Limits};
use crate::check::Reference;
use crate::ir::{self, BufferId, ItemQuery, Op};
use crate::lower::{Edges, Lowered};
use crate::passes::proof::{Claims, Interval, Proof, Proven};
use crate::passes::specialise::{Facts, MOST_SMALL_ELEMENTS, Word};
use crate::queue::Settings;
use crate::space::{Pattern, Shape, Space};
use crate::stack::{self, Nested};
use crate::types::ShortList;
use crate::{Result, bail};

/// Past this many variants of one form, a new one claims only what they all do, so that compiling comes to an end.
const MOST_VARIANTS: usize = 8;
/// How many launches' plans are remembered.
const MOST_PLANS: usize = 1024;
/// How many earlier views each view's layout is compared with.
const MOST_COMPARED_VIEWS: usize = 16;

/// A lowered kernel on one device.
pub struct Instance {
    pub(crate) lowered: Nested<Lowered>,
    /// On the `check` device, what its launches are compared through, or why they cannot be.
    pub(crate) reference: OnceLock<Result<Box<Reference>, String>>,
    proof: Proof,
    /// Sets of facts about the views' layouts, each of which holds or fails as a whole.
    layout_facts: Vec<Vec<(u32, Word)>>,
    /// The words that a plan depends on.
    key_words: Vec<u32>,
    uses_group_shape: bool,
    settings: Settings,
    plans: RwLock<FxHashMap<Box<[u64]>, Plan>>,
    variants: Mutex<Vec<(Form, Assumptions, Arc<Variant>)>>,
}

/// One launch's arguments and space.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(crate) space: &'a Space<'a>,
    pub(crate) words: &'a [u64],
    pub(crate) arrays: &'a [&'a Arc<Allocation>],
}

/// How to run a launch.
#[derive(Clone)]
pub struct Plan {
    pub(crate) variant: Arc<Variant>,
    pub(crate) raw_group: [u32; 3],
    /// The group shape of a cooperative kernel.
    pub(crate) cooperating: Option<Shape>,
}

/// What a variant relies on. Less would do too, more slowly.
#[derive(Clone, PartialEq)]
struct Assumptions {
    claims: Claims,
    layouts: Vec<bool>,
    small_buffers: bool,
}

impl Instance {
    pub(crate) fn new(lowered: Lowered, settings: Settings) -> Result<Self> {
        let lowered = Nested::new(lowered, |lowered| &lowered.kernel);
        let kernel = &lowered.kernel;
        let proof = stack::with(lowered.stack_bytes(), || Ok(Proof::new(kernel)))?;
        let views: Vec<_> =
            kernel.used_buffers().iter().filter_map(|buffer| lowered.views.get(buffer.index()).copied()).collect();
        let mut layout_facts = Vec::new();
        for (number, view) in views.iter().enumerate() {
            let placement = |view: &crate::types::ViewWords| {
                (0..view.rank).map(|axis| view.stride(axis)).chain([view.base]).collect::<Vec<_>>()
            };
            let alike = views[..number].iter().filter(|earlier| earlier.rank == view.rank && view.rank > 1);
            for earlier in alike.take(MOST_COMPARED_VIEWS) {
                layout_facts
                    .push(placement(view).into_iter().zip(placement(earlier).into_iter().map(Word::Like)).collect());
            }
            layout_facts.push(vec![(view.base, Word::Constant(0))]);
            // Every other element is what multigrid and interleaved fields take.
            for (last, stride) in view.rank.checked_sub(1).into_iter().flat_map(|last| [(last, 1), (last, 2)]) {
                layout_facts.push(vec![(view.stride(last), Word::Constant(stride))]);
            }
        }
        let mut key_words: Vec<u32> =
            layout_facts.iter().flatten().map(|(word, _)| *word).chain(proof.words.iter().copied()).collect();
        key_words.extend(views.iter().flat_map(|view| (0..view.rank).map(|axis| view.stride(axis))));
        key_words.extend(lowered.views.iter().flat_map(row_words));
        key_words.sort_unstable();
        key_words.dedup();
        let uses_group_shape =
            kernel.live_values().iter().any(|value| matches!(kernel.op(*value), Op::Item(ItemQuery::GroupShape(_))));
        Ok(Self {
            lowered,
            reference: OnceLock::new(),
            proof,
            layout_facts,
            key_words,
            uses_group_shape,
            settings,
            plans: RwLock::default(),
            variants: Mutex::default(),
        })
    }

    /// The plan for a launch, compiling a variant if none fits.
    #[inline]
    pub(crate) fn plan(&self, backend: &(impl Backend + ?Sized), request: &Request) -> Result<Plan> {
        let Request { space, words, arrays } = request;
        let list = space.list.map_or(0, |list| 1 + u64::from(list.form.in_runs) + u64::from(list.form.ty.size()));
        let pattern = space.pattern.map_or(0, |_| 1 + u64::from(space.is_listed()));
        let mut key = ShortList::<u64, 64>::default();
        key.push(
            list | u64::from(are_small(arrays)) << 8
                | u64::from(space.group.is_some()) << 9
                | u64::from(space.is_static) << 10
                | pattern << 11,
        );
        if let Some(Pattern::Steps(steps)) = space.pattern {
            key.append(steps.map(|step| step as u64));
        }
        for axis in 0..space.rank {
            let (low, high) = space.bounds(axis);
            let size = space.group.as_ref().map_or(0, |group| group[axis] as u64);
            key.append([low as u64, high as u64, space.extent[axis] as u64, size]);
        }
        self.key_words.iter().for_each(|word| key.push(words[*word as usize]));
        (0..arrays.len()).for_each(|view| key.push(self.buffer_for(arrays, view) as u64));
        if let Some(plan) = self.plans.read().get(&key[..]) {
            return Ok(plan.clone());
        }
        let plan = self.new_plan(backend, request)?;
        let mut plans = self.plans.write();
        if plans.len() == MOST_PLANS {
            plans.clear();
        }
        plans.insert(key[..].into(), plan.clone());
        Ok(plan)
    }

    /// When each variant was last used. Eviction passes over an instance that is compiling, so that it never waits.
    pub(super) fn last_uses(&self) -> Vec<u64> {
        let Some(variants) = self.variants.try_lock() else { return Vec::new() };
        variants.iter().map(|(.., variant)| variant.last_use.load(Relaxed)).collect()
    }

    /// Forgets the variants that were last used before this time, and the plans that have them.
    pub(super) fn evict_before(&self, time: u64) {
        let stays = |variant: &Variant| variant.last_use.load(Relaxed) >= time;
        if let Some(mut variants) = self.variants.try_lock() {
            self.plans.write().retain(|_, plan| stays(&plan.variant));
            variants.retain(|(.., variant)| stays(variant));
        }
    }

    pub(super) fn has_no_variant(&self) -> bool {
        self.variants.try_lock().is_some_and(|variants| variants.is_empty())
    }

    /// Views of one memory share a buffer if any of them is written, so that backends can assume no aliasing.
    #[inline]
    fn buffer_for(&self, arrays: &[&Arc<Allocation>], view: usize) -> usize {
        let is_same = |other: &usize| Arc::ptr_eq(arrays[*other], arrays[view]);
        let first = (0..view).find(is_same).unwrap_or(view);
        let is_written =
            || (first..arrays.len()).filter(is_same).any(|other| self.lowered.kernel.buffers[other].writable);
        if first != view && is_written() { first } else { view }
    }

    #[cold]
    fn new_plan(&self, backend: &(impl Backend + ?Sized), request: &Request) -> Result<Plan> {
        let (space, limits) = (request.space, &backend.description().limits);
        if !limits.f64
            && self.lowered.kernel.live_values().iter().any(|value| self.lowered.kernel.ty(*value) == ir::Type::F64)
        {
            let (kernel, device) = (&self.lowered.kernel.name, &backend.description().name);
            bail!(
                Unsupported,
                "{kernel} computes in f64, which {device} does not have; use f32, or `Device::auto_with(Needs::F64)`"
            );
        }
        let (kernel, rank) = (&self.lowered.kernel, space.rank);
        let shape = space.group.unwrap_or_else(|| self.default_shape(backend, request));
        let size = group::checked_size(&shape[..rank], space.is_listed(), limits)?;
        let raw_group = group::raw_group(&shape[..rank], kernel.cooperative, limits)?;
        let is_ragged = kernel.cooperative && group::dividing(space, shape) != shape && !space.is_empty();
        if is_ragged && self.needs_dividing_groups() {
            bail!(
                InvalidArgument,
                "{} has shared memory, and groups of {:?} do not divide {:?}; mark it `#[kernel(whole_groups)]` to run \
                 the spare items too, or `#[kernel(partial_groups)]` to do without them",
                kernel.name,
                &shape[..rank],
                &space.extent[..rank]
            );
        }
        if self.lowered.skips && self.needs_dividing_groups() {
            bail!(
                InvalidArgument,
                "{} has shared memory, and its space may skip items; mark it `#[kernel(whole_groups)]` to run them as \
                 spare items, or `#[kernel(partial_groups)]` to do without them",
                kernel.name
            );
        }
        let proven = self.prove(space, request.words, &shape)?;
        let buffer_for =
            |buffer| if buffer < request.arrays.len() { self.buffer_for(request.arrays, buffer) } else { buffer };
        let mut form = Form {
            list: space.list.map(|list| list.form),
            pattern: PatternForm::of(space, limits.runs_rows && !kernel.cooperative),
            extent: space.is_static.then_some(space.extent),
            group_shape: self.can_tell_its_group().then_some(shape),
            raw_group: (limits.compiles_group_shape || kernel.cooperative).then_some(raw_group),
            buffers: (0..kernel.buffers.len()).map(|buffer| BufferId::new(buffer_for(buffer))).collect(),
            shared: self.shared_memory(&proven, limits)?.0,
            is_ragged,
            threads: Threads::most_for(space, kernel.cooperative.then_some(&shape), raw_group, limits),
        };
        if !kernel.cooperative {
            form.is_ragged = !form.threads.cover_exactly(space, raw_group, limits);
        }
        if limits.joins_accesses && !kernel.cooperative {
            form.threads = form.threads.in_runs(space, &self.lowered.views, request.words);
        }
        let assumptions = self.assumptions(request, proven.claims);
        let mut variant = self.variant(backend, &form, assumptions.clone())?;
        if size > variant.info(limits).max_group_size {
            // Told the group, the device's compiler uses few enough registers for it.
            form.raw_group = Some(raw_group);
            variant = self.variant(backend, &form, assumptions)?;
        }
        Ok(Plan { variant, raw_group, cooperating: kernel.cooperative.then_some(shape) })
    }

    fn needs_dividing_groups(&self) -> bool {
        self.lowered.shares && self.lowered.edges == Edges::Unsaid
    }

    pub(crate) fn can_tell_its_group(&self) -> bool {
        self.uses_group_shape || self.lowered.kernel.cooperative
    }

    /// Whether a space can be launched in groups of this shape, if the device can run them.
    pub(crate) fn suits(&self, space: &Space, shape: &Shape) -> bool {
        let lies_along_last_axis = shape[..space.rank.saturating_sub(1)].iter().all(|size| *size == 1);
        let divides = || space.extent.iter().zip(shape).all(|(extent, size)| extent % *size as i64 == 0);
        (!space.is_listed() || lies_along_last_axis) && (!self.needs_dividing_groups() || divides())
    }

    /// The device's choice of a group of at most `size` items, made smaller if it must divide the space.
    pub(crate) fn shape_of_size(&self, backend: &(impl Backend + ?Sized), space: &Space, size: usize) -> Shape {
        let shape = backend.choose_group(space, size);
        if self.needs_dividing_groups() { group::dividing(space, shape) } else { shape }
    }

    /// The usual group, halved until its shared memory fits.
    pub(crate) fn default_shape(
        &self,
        backend: &(impl Backend + ?Sized),
        Request { space, words, .. }: &Request,
    ) -> Shape {
        let limits = &backend.description().limits;
        // A kernel that can tell its group gets the same on every device.
        let usual = if self.can_tell_its_group() { group::DEFAULT_SIZE } else { spreading_size(space, limits) };
        let sizes =
            std::iter::successors(Some(usual.min(limits.max_group_size)), |size| (*size > 1).then_some(size / 2));
        let mut shapes = sizes.map(|size| self.shape_of_size(backend, space, size));
        shapes.find(|shape| self.shared_bytes(space, words, shape, limits).is_ok()).unwrap_or([1; _])
    }

    /// The shared memory of a group of this shape, or why the device cannot give it.
    pub(crate) fn shared_bytes(&self, space: &Space, words: &[u64], shape: &Shape, limits: &Limits) -> Result<usize> {
        if self.lowered.kernel.cooperative {
            Ok(self.shared_memory(&self.prove(space, words, shape)?, limits)?.1)
        } else {
            Ok(0)
        }
    }

    /// The length of each buffer that is shared, and their bytes in all.
    fn shared_memory(&self, proven: &Proven, limits: &Limits) -> Result<(Vec<Option<u32>>, usize)> {
        let (kernel, mut lens, mut bytes) = (&self.lowered.kernel, Vec::new(), 0_u128);
        let users_buffers = kernel.buffers.len() - self.lowered.shadows.buffers.len();
        for (buffer, len) in kernel.buffers.iter().zip(&proven.shared) {
            let Some(len) = len else {
                bail!(
                    InvalidArgument,
                    "the shape of \"{}\" in {} is negative, or is not computed from scalar arguments and the group shape",
                    buffer.name,
                    kernel.name
                );
            };
            lens.push(buffer.shared.map(|_| (*len).clamp(1, u32::MAX.into()) as u32));
            if lens.len() <= users_buffers {
                bytes += (u128::from(*len) * u128::from(buffer.element.size)).next_multiple_of(16);
            }
        }
        if bytes > limits.max_shared_bytes as u128 {
            let most = limits.max_shared_bytes;
            bail!(
                Unsupported,
                "a group of {} needs {bytes} bytes of shared memory, and the device has {most}",
                kernel.name
            );
        }
        Ok((lens, bytes as usize))
    }

    fn prove(&self, space: &Space, words: &[u64], shape: &Shape) -> Result<Proven> {
        // The proof may run on another thread, with which a user's mapping cannot be shared.
        let Space { rank, first, extent, list, pattern, .. } = *space;
        let space = || Space { rank, first, extent, list, pattern, ..Space::ONE };
        let last = |axis: u8| (extent[usize::from(axis)] - 1).max(0);
        let size = |axis: u8| shape[usize::from(axis)] as i64;
        let spare =
            |axis| if self.lowered.edges == Edges::WholeGroups { size(axis) - 1 - last(axis) % size(axis) } else { 0 };
        // The indices of spare items can wrap.
        let up_to = |low, high: i64, spare| {
            let high = high.checked_add(spare).filter(|_| spare < i64::MAX);
            high.map_or(Interval::any(ir::Type::I64), |high| Interval::new(low, high))
        };
        self.proof.prove(words, &|query| match query {
            ItemQuery::Global(axis) => {
                let space = space();
                let (low, high) = space.bounds(axis.into());
                up_to(
                    low,
                    high,
                    if space.is_listed() { 0 } else { spare(axis).saturating_mul(space.step(axis.into())) },
                )
            }
            ItemQuery::Coordinate(axis) => up_to(0, last(axis), spare(axis)),
            ItemQuery::Local(axis) => Interval::new(0, size(axis) - 1),
            ItemQuery::Group(axis) => Interval::new(0, last(axis) / size(axis)),
            ItemQuery::Extent(axis) => Interval::exactly(extent[usize::from(axis)]),
            ItemQuery::GroupShape(axis) => Interval::exactly(size(axis)),
            ItemQuery::IsList => Interval::exactly(space().is_listed().into()),
            ItemQuery::EveryoneRemains => Interval::new(0, 1),
        })
    }

    fn assumptions(&self, Request { words, arrays, .. }: &Request, claims: Claims) -> Assumptions {
        let holds = |&(word, known): &(u32, Word)| {
            words[word as usize]
                == match known {
                    Word::Constant(bits) => bits,
                    Word::Like(earlier) => words[earlier as usize],
                }
        };
        let layouts = self.layout_facts.iter().map(|facts| facts.iter().all(holds)).collect();
        Assumptions { claims, layouts, small_buffers: are_small(arrays) }
    }

    fn variant(
        &self,
        backend: &(impl Backend + ?Sized),
        form: &Form,
        mut assumptions: Assumptions,
    ) -> Result<Arc<Variant>> {
        // The lock is held while compiling, so that threads that want the same variant compile it once.
        let mut variants = self.variants.lock();
        let of_form = || variants.iter().filter(|(known, ..)| known == form);
        let find =
            |wanted: &Assumptions| of_form().find(|(_, known, _)| known == wanted).map(|(.., variant)| variant.clone());
        if find(&assumptions).is_none() && of_form().count() >= MOST_VARIANTS {
            for (_, known, _) in of_form() {
                assumptions.claims.weaken(&known.claims);
                assumptions.layouts.iter_mut().zip(&known.layouts).for_each(|(ours, theirs)| *ours &= theirs);
                assumptions.small_buffers &= known.small_buffers;
            }
        }
        if let Some(variant) = find(&assumptions) {
            return Ok(variant);
        }
        let variant = Arc::new(self.compile(backend, form, &assumptions)?);
        variants.push((form.clone(), assumptions, variant.clone()));
        Ok(variant)
    }

    fn compile(&self, backend: &(impl Backend + ?Sized), form: &Form, assumptions: &Assumptions) -> Result<Variant> {
        let holding = self.layout_facts.iter().zip(&assumptions.layouts).filter(|(_, holds)| **holds);
        let facts = Facts {
            claims: &assumptions.claims,
            words: holding.flat_map(|(facts, _)| facts.iter().copied()).collect(),
            small_buffers: assumptions.small_buffers,
            buffers: &form.buffers,
            group_shape: form.group_shape.as_ref().map_or(&[], |shape| shape),
            extent: form.extent.as_ref().map_or(&[], |extent| extent),
        };
        let (kernel, device) = (&self.lowered.kernel.name, &backend.description().name);
        let _span = tracing::debug_span!(target: "ka", "compile", kernel, device).entered();
        stack::with(stack::to_compile(&self.lowered.kernel), || {
            let variant = Variant::compile(backend, &self.lowered, form, &facts)?;
            self.settings.dump(&variant.ir, &**variant.program)?;
            Ok(variant)
        })
    }
}

#[inline]
fn are_small(arrays: &[&Arc<Allocation>]) -> bool {
    arrays.iter().all(|array| array.len <= MOST_SMALL_ELEMENTS)
}
