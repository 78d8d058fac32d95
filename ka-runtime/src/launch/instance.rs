//! A kernel with its generic parameters chosen, and the variants that have been compiled of it.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::group;
use super::mapping::GridMapping;
use crate::array::Allocation;
use crate::backend::{Backend, Program};
use crate::ir::{self, BufferId, ItemQuery, Op};
use crate::lower::Lowered;
use crate::passes::proof::{Claims, Interval, Proof};
use crate::passes::specialise::{Facts, MOST_SMALL_ELEMENTS, Word, specialise};
use crate::passes::{self, record_faults::record_faults};
use crate::space::{ListForm, Shape, Space};
use crate::{Result, bail};

/// Past this many variants of one form, a new one claims only what they all do, so that compiling comes to an end.
const MOST_VARIANTS: usize = 8;
/// How many launches' plans are remembered.
const MOST_PLANS: usize = 1024;
/// How many earlier views each view's layout is compared with.
const MOST_COMPARED_VIEWS: usize = 16;

/// A lowered kernel on one device.
pub struct Instance {
    pub(crate) lowered: Lowered,
    proof: Proof,
    /// Sets of facts about the views' layouts, each of which holds or fails as a whole.
    layout_facts: Vec<Vec<(u32, Word)>>,
    /// The words that a plan depends on.
    key_words: Vec<u32>,
    uses_group_shape: bool,
    plans: RwLock<FxHashMap<Box<[u64]>, Plan>>,
    variants: Mutex<Vec<(Form, Assumptions, Arc<Variant>)>>,
}

/// One launch's arguments and space.
pub struct Request<'a> {
    pub(crate) space: Space<'a>,
    pub(crate) words: &'a [u64],
    pub(crate) arrays: &'a [&'a Allocation],
}

/// How to run a launch.
#[derive(Clone)]
pub struct Plan {
    pub(crate) variant: Arc<Variant>,
    pub(crate) raw_group: [u32; 3],
}

/// Compiled code for launches of one form, about which some things are assumed.
pub(crate) struct Variant {
    pub program: Box<dyn Program>,
    pub ir: ir::Kernel,
    /// Whether it takes a buffer for faults.
    pub records_faults: bool,
    /// The views that it reads.
    pub reads: Vec<usize>,
}

/// What a variant must match exactly.
#[derive(Clone, PartialEq)]
struct Form {
    list: Option<ListForm>,
    group_shape: Option<Shape>,
    raw_group: Option<[u32; 3]>,
    buffers: SmallVec<[BufferId; 8]>,
}

/// What a variant relies on. Less would do too, more slowly.
#[derive(Clone, PartialEq)]
struct Assumptions {
    claims: Claims,
    layouts: Vec<bool>,
    small_buffers: bool,
}

impl Instance {
    pub(crate) fn new(lowered: Lowered) -> Self {
        let (kernel, proof) = (&lowered.kernel, Proof::new(&lowered.kernel));
        let views: Vec<_> = kernel.used_buffers().iter().map(|buffer| lowered.views[buffer.index()]).collect();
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
            layout_facts.extend(view.rank.checked_sub(1).map(|last| vec![(view.stride(last), Word::Constant(1))]));
        }
        let mut key_words: Vec<u32> =
            layout_facts.iter().flatten().map(|(word, _)| *word).chain(proof.words.iter().copied()).collect();
        key_words.extend(views.iter().flat_map(|view| (0..view.rank).map(|axis| view.stride(axis))));
        key_words.sort_unstable();
        key_words.dedup();
        let uses_group_shape =
            kernel.live_values().iter().any(|value| matches!(kernel.op(*value), Op::Item(ItemQuery::GroupShape(_))));
        Self {
            lowered,
            proof,
            layout_facts,
            key_words,
            uses_group_shape,
            plans: RwLock::default(),
            variants: Mutex::default(),
        }
    }

    /// The plan for a launch, compiling a variant if none fits.
    #[inline]
    pub(crate) fn plan(&self, backend: &(impl Backend + ?Sized), request: &Request) -> Result<Plan> {
        let Request { space, words, arrays } = request;
        let list = space.list.map_or(0, |list| 1 + u64::from(list.form.in_runs) + u64::from(list.form.ty.size()));
        let mut key = SmallVec::<[u64; 64]>::new();
        key.push(list | u64::from(are_small(arrays)) << 8 | u64::from(space.group.is_some()) << 9);
        for axis in 0..space.rank {
            let (low, high) = space.bounds(axis);
            key.extend_from_slice(&[
                low as u64,
                high as u64,
                space.extent[axis] as u64,
                space.group.map_or(0, |group| group[axis] as u64),
            ]);
        }
        key.extend(self.key_words.iter().map(|word| words[*word as usize]));
        key.extend((0..arrays.len()).map(|view| self.buffer_for(arrays, view) as u64));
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

    /// Views of one memory share a buffer if any of them is written, so that backends can assume no aliasing.
    #[inline]
    fn buffer_for(&self, arrays: &[&Allocation], view: usize) -> usize {
        let is_same = |other: &usize| std::ptr::eq(arrays[*other], arrays[view]);
        let first = (0..view).find(is_same).unwrap_or(view);
        let is_written =
            || (first..arrays.len()).filter(is_same).any(|other| self.lowered.kernel.buffers[other].writable);
        if first != view && is_written() { first } else { view }
    }

    #[cold]
    fn new_plan(&self, backend: &(impl Backend + ?Sized), request: &Request) -> Result<Plan> {
        let (space, limits) = (&request.space, &backend.description().limits);
        if !limits.f64
            && self.lowered.kernel.live_values().iter().any(|value| self.lowered.kernel.ty(*value) == ir::Type::F64)
        {
            let (kernel, device) = (&self.lowered.kernel.name, &backend.description().name);
            bail!(
                Unsupported,
                "{kernel} computes in f64, which {device} does not have; use f32, or `Device::auto_with(Needs::F64)`"
            );
        }
        let shape =
            space.group.unwrap_or_else(|| backend.choose_group(space, group::DEFAULT_SIZE.min(limits.max_group_size)));
        let size = group::checked_size(&shape[..space.rank], space.list.is_some(), limits)?;
        let raw_group = group::raw_group(&shape[..space.rank], limits);
        let mut form = Form {
            list: space.list.map(|list| list.form),
            group_shape: self.uses_group_shape.then_some(shape),
            raw_group: limits.compiles_group_shape.then_some(raw_group),
            buffers: (0..request.arrays.len())
                .map(|view| BufferId::new(self.buffer_for(request.arrays, view)))
                .collect(),
        };
        let assumptions = self.assumptions(request, &shape);
        let mut variant = self.variant(backend, &form, assumptions.clone())?;
        if size > variant.program.info().max_group_size {
            // Told the group, the device's compiler uses few enough registers for it.
            form.raw_group = Some(raw_group);
            variant = self.variant(backend, &form, assumptions)?;
        }
        Ok(Plan { variant, raw_group })
    }

    fn assumptions(&self, Request { space, words, arrays }: &Request, shape: &Shape) -> Assumptions {
        let claims = self.proof.claims(words, &|query| match query {
            ItemQuery::Global(axis) => {
                let (low, high) = space.bounds(axis.into());
                Interval::new(low, high)
            }
            ItemQuery::Coordinate(axis) => Interval::new(0, (space.extent[usize::from(axis)] - 1).max(0)),
            ItemQuery::Local(_) | ItemQuery::Group(_) | ItemQuery::IsList => Interval::any(ir::Type::I64),
            ItemQuery::Extent(axis) => Interval::exactly(space.extent[usize::from(axis)]),
            ItemQuery::GroupShape(axis) => Interval::exactly(shape[usize::from(axis)] as i64),
        });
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
        let (lowered, limits) = (&self.lowered, &backend.description().limits);
        let holding = self.layout_facts.iter().zip(&assumptions.layouts).filter(|(_, holds)| **holds);
        let facts = Facts {
            claims: &assumptions.claims,
            words: holding.flat_map(|(facts, _)| facts.iter().copied()).collect(),
            small_buffers: assumptions.small_buffers,
            buffers: &form.buffers,
            group_shape: form.group_shape.as_ref().map_or(&[], |shape| shape),
        };
        // The word after the arguments' holds the place of the launch's fault record.
        let mapping = GridMapping {
            rank: lowered.rank,
            list: form.list,
            first_word: lowered.words + 1,
            has_spare_items: !limits.runs_rows,
        };
        let mut kernel = passes::optimise(backend.map_indices(&specialise(&lowered.kernel, &facts), mapping));
        passes::hoist(&mut kernel);
        kernel.group = form.raw_group;
        let loaded: Vec<_> =
            kernel.live_values().iter().filter_map(|value| Some(kernel.op(*value).address()?.buffer)).collect();
        let reads = (0..lowered.views.len()).filter(|view| loaded.contains(&form.buffers[*view])).collect();

        let recording = if limits.queued { record_faults(&kernel, lowered.words) } else { None };
        let started = recording.as_ref().unwrap_or(&kernel);
        started.verify()?;
        Ok(Variant { program: backend.compile(started)?, records_faults: recording.is_some(), reads, ir: kernel })
    }
}

#[inline]
fn are_small(arrays: &[&Allocation]) -> bool {
    arrays.iter().all(|array| array.len <= MOST_SMALL_ELEMENTS)
}
