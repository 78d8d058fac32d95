//! Chooses how a plan's strips lie in vectors and along a row.

use ka_runtime::ir::Type;

use crate::plan::{self, Access, Base, Group, Level, Liveness, Plan, Profile, Reg, Step};
use crate::simd::Simd;

/// Four vectors in flight cover the latency of floating-point arithmetic.
const MAX_VECTORS: usize = 4;
/// The most steps in an unmasked strip, counting each once for every vector. It bounds the time to compile.
const MAX_UNROLLED_STEPS: usize = 800;
/// The same for all the regions of a group together.
const MAX_GROUP_STEPS: usize = 3200;
/// Larger plans get the masked strip alone. Masks cost them little, and a second copy would double compiling.
const MAX_DUPLICATED_STEPS: usize = 1500;
/// Up to this [`Profile::cost`] memory sets the pace, so an aligned store is worth an extra strip in a short row.
const LIGHT_COST: u64 = 128;
/// Outputs from this size on would push themselves out of the cache before they are read.
const STREAMED_BYTES: u64 = 32 << 20;
/// The ends of a row are written through the cache, so it needs a long middle to gain by streaming.
const STREAMED_ROW_BYTES: u64 = 4096;

/// How the outputs that can bypass the cache are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stores {
    Cached,
    Streamed,
}

pub struct Layout {
    pub simd: Simd,
    /// The lanes of a vector.
    pub lanes: usize,
    /// The lanes from one row of a group to the next. Outside groups a strip stays in one row.
    pub pitch: usize,
    /// The vectors of an unmasked strip; zero if there are only masked strips, which have one.
    pub vectors: usize,
    /// The store that unmasked strips are aligned to.
    pub anchor: Option<Access>,
    /// The shortest row that is worth aligning.
    pub aligned_length: usize,
    /// The memories that are never read, and are written only at the anchor's elements.
    pub streamable: Vec<Base>,
    /// The steps of the plan.
    steps: usize,
}

impl Layout {
    pub fn choose(plan: &Plan, profile: Profile, simd: Simd) -> Self {
        let lanes = simd.register_bits() / prevailing_bits(plan);
        let lanes = plan.group.map_or(lanes, |group| lanes.min(group.lanes().next_power_of_two()));
        let pitch = plan.group.map_or(usize::MAX, |group| group.pitch);
        let vectors = if plan.group.is_some() { 0 } else { vector_count(plan, profile, simd, lanes) };
        let anchor = plan.strip.iter().find_map(|step| match *step {
            Step::Store(access, _) if is_alignable(plan, &access) => Some(access),
            _ => None,
        });
        let anchor = anchor.filter(|_| vectors > 0 && !profile.has_loops);
        let aligned_length = lanes * if profile.cost <= LIGHT_COST { 8 } else { 64 };
        // The grid does not tell how long shortened rows are.
        let may_stream = cfg!(target_arch = "x86_64") && !plan.row.iter().any(|step| matches!(step, Step::Shorten(_)));
        let streamable = anchor.filter(|_| may_stream).map(|anchor| streamable(plan, &anchor));
        Self {
            simd,
            lanes,
            pitch,
            vectors,
            anchor,
            aligned_length,
            streamable: streamable.unwrap_or_default(),
            steps: profile.steps.max(1),
        }
    }

    /// The most lanes that a strip has.
    pub fn width(&self) -> usize {
        self.lanes * self.vectors.max(1)
    }

    /// The lanes of a *segment*: those of one vector that are in one row.
    pub fn segment(&self) -> usize {
        self.lanes.min(self.pitch)
    }

    /// The vectors of each strip of a region. Strips cover the group exactly, and are whole rows or divide one.
    pub fn vectors_in(&self, plan: &Plan, group: Group, region: &[Step], is_limited: bool) -> usize {
        let profile = plan.profile_of(region);
        let useful = match profile.has_loops {
            false if profile.has_scatters || is_limited => 1,
            // Rows share what they read at the same columns.
            _ if group.rows > 1 => 2 * MAX_VECTORS,
            _ => MAX_VECTORS,
        };
        let fitting = fitting_vectors(plan, &Liveness::within(plan, region), self.simd, self.lanes);
        let affordable = (MAX_UNROLLED_STEPS / profile.steps.max(1)).min(MAX_GROUP_STEPS / self.steps);
        let suits = |&vectors: &usize| {
            let width = vectors * self.lanes;
            let suits_rows = width.is_multiple_of(group.pitch) || group.pitch.is_multiple_of(width);
            suits_rows && group.lanes().div_ceil(self.lanes).is_multiple_of(vectors)
        };
        (1..=useful.min(fitting).min(affordable)).rfind(suits).unwrap_or(1)
    }

    /// The better kind of stores for a grid.
    #[inline]
    pub fn stores_for(&self, length: u64, rows: u64) -> Stores {
        let row_bytes = self.anchor.map_or(0, |anchor| length * u64::from(anchor.stride));
        let bytes = row_bytes.saturating_mul(rows).saturating_mul(self.streamable.len() as u64);
        if row_bytes >= STREAMED_ROW_BYTES && bytes >= STREAMED_BYTES { Stores::Streamed } else { Stores::Cached }
    }
}

/// The size of most of the wide values, going by floats if there are any: integers are often only indices.
fn prevailing_bits(plan: &Plan) -> usize {
    let mut types = Vec::new();
    plan::walk(&plan.strip, &mut |step| {
        let reg = if let Step::Store(_, value) = step { Some(*value) } else { step.target() };
        types.extend(reg.map(|reg| plan.register(reg)).filter(|it| it.is_vector()).map(|it| it.ty));
    });
    let count = |ty| types.iter().filter(|&&it| it == ty).count();
    let has_floats = types.iter().any(|ty| ty.is_float());
    let (short, long) = if has_floats { (Type::F32, Type::F64) } else { (Type::I32, Type::I64) };
    if count(long) > count(short) { 64 } else { 32 }
}

/// As many vectors as the processor's registers hold, where their latency could otherwise show.
fn vector_count(plan: &Plan, profile: Profile, simd: Simd, lanes: usize) -> usize {
    if profile.steps > MAX_DUPLICATED_STEPS {
        return 0;
    }
    // Gathers are slow enough to hide all latency.
    if profile.has_scatters && !profile.has_loops {
        return 1;
    }
    let fitting = fitting_vectors(plan, &Liveness::of(plan), simd, lanes);
    let useful = if profile.has_loops || profile.cost > LIGHT_COST { MAX_VECTORS } else { 2 };
    1 << fitting.min(MAX_UNROLLED_STEPS / profile.steps.max(1)).clamp(1, useful).ilog2()
}

fn fitting_vectors(plan: &Plan, liveness: &Liveness, simd: Simd, lanes: usize) -> usize {
    let registers = |reg: Reg| match plan.register(reg) {
        register if !register.is_vector() || register.ty == Type::Bool => 0,
        register => (register.ty.bits() as usize * lanes).div_ceil(simd.register_bits()),
    };
    simd.register_count() / liveness.peak(registers).max(1)
}

/// Whether a store is contiguous, with a place that is known when the row starts.
fn is_alignable(plan: &Plan, access: &Access) -> bool {
    let is_known = plan.register(access.index).level != Level::Local;
    access.base != Base::Slots && access.is_contiguous() && access.stride >= 4 && is_known
}

fn streamable(plan: &Plan, anchor: &Access) -> Vec<Base> {
    let elements = |access: &Access| (access.index, access.offset, access.stride, access.is_contiguous());
    let mut suits = rustc_hash::FxHashMap::default();
    plan.walk(|step| match step {
        Step::Load(_, access) | Step::Atomic(_, access, _) => *suits.entry(access.base).or_default() = false,
        Step::Store(access, _) => {
            *suits.entry(access.base).or_insert(true) &=
                elements(access) == elements(anchor) && access.mask == plan.present;
        }
        _ => {}
    });
    suits.into_iter().filter_map(|(base, suits)| suits.then_some(base)).collect()
}
