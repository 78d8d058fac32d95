//! A kernel as it is lowered for comparing, and what is worked out about it once.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ka_syntax::Function;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::Budget;
use super::copies::ViewType;
use super::{Skipped, StdFunction};
use crate::ir::{AtomicOp, Block, BufferId, Kernel, Location, Op, StmtKind, Value, walk};
use crate::launch::instance::Instance;
use crate::lower::{Lowered, Service, Source, lower};
use crate::stack::{self, Nested};
use crate::twin::Code;
use crate::types::{RecordKind, Ty};

pub(crate) struct Reference {
    /// Its body lacks the `invariants`.
    pub(super) kernel: Nested<Kernel>,
    /// The values that are the same for all items, in order.
    pub(super) invariants: Vec<Value>,
    /// For each value, whether rustc's optimiser might know it.
    pub(super) may_be_constant: Vec<bool>,
    pub(super) views: Vec<Arc<ViewType>>,
    pub(super) print_buffer: BufferId,
    /// Where the kernel's body starts.
    pub(super) at: Location,
    /// Whether the device must give the reference's bits.
    pub(super) is_exact: bool,
    pub(super) budget: Mutex<Budget>,
    /// Whether the original has panicked in a build that cannot unwind.
    pub(super) has_aborted: Arc<AtomicBool>,
}

impl Reference {
    /// That of an instance, which is lowered on first use.
    #[cold]
    pub fn of<'a>(instance: &'a Instance, source: &Source) -> Result<&'a Self, &'a Skipped> {
        let lowered = &instance.lowered;
        let new = || stack::with(stack::to_compile(&lowered.kernel), || Ok(Self::new(source, lowered).map(Box::new)));
        instance.reference.get_or_init(|| new().map_err(|error| error.to_string())?).as_deref()
    }

    fn new(source: &Source, lowered: &Lowered) -> Result<Self, Skipped> {
        let mut cooperates = false;
        walk(&lowered.kernel.body, &mut |stmt| {
            cooperates |= lowered.kernel.is_meeting(stmt) || matches!(stmt.kind, StmtKind::Share { .. });
        });
        if cooperates {
            return Err("it has barriers, collectives or shared memory".to_owned());
        }
        let own = lower(&Source { fused: false, checking: None, is_reference: true, ..*source });
        let own = own.map_err(|error| error.to_string())?;
        let (print_buffer, Lowered { mut kernel, views, .. }) = (own.buffer(Service::Print), own);

        let (mut found, mut variants) = (Vec::new(), source.variants);
        let types = [Some((source.arguments)()), source.mapping.map(|mapping| (mapping.ty)())];
        types.iter().flatten().for_each(|ty| find_views(ty, true, &mut variants, &mut found));
        let views = found.into_iter().zip(views).zip(&kernel.buffers);
        let views = views.map(|(((ty, is_owned), words), buffer)| ViewType::new(ty, is_owned, words, buffer));
        let views = views.map(Arc::new).collect();

        let at = match (source.callee)().code {
            Code::Source { syntax, file, .. } => {
                Function::decode(syntax).map(|own| Location { file, line: own.body.line })
            }
            Code::Intrinsic(_) => None,
        };
        let is_exact = !source.fused && is_reproducible(&kernel, print_buffer);
        let may_be_constant = may_be_constant(&kernel, print_buffer);
        let (mut body, mut invariants) = (std::mem::take(&mut kernel.body), Vec::new());
        extract_invariants(&kernel, &mut body, &mut vec![false; kernel.values.len()], &mut invariants);
        Ok(Self {
            kernel: Nested::new(Kernel { body, ..kernel }, |kernel| kernel),
            invariants,
            may_be_constant,
            views,
            print_buffer,
            at: at.unwrap_or_default(),
            is_exact,
            budget: Mutex::default(),
            has_aborted: Arc::default(),
        })
    }
}

/// Lists the views in a value in the order of `flatten`, each with whether the value owns it.
fn find_views<'a>(ty: &'a Ty, is_owned: bool, variants: &mut &[u32], found: &mut Vec<(&'a Ty, bool)>) {
    match ty {
        Ty::Scalar(_) => {}
        Ty::Tuple(parts) => parts.iter().for_each(|part| find_views(part, is_owned, variants, found)),
        Ty::Array(part, len) => (0..*len).for_each(|_| find_views(part, is_owned, variants, found)),
        Ty::Record(declaration, fields) => {
            let held = if declaration.kind == RecordKind::Enum { variants.split_off_first() } else { None };
            let fields = &fields[held.map_or(0, |held| *held as usize)];
            fields.iter().for_each(|field| find_views(field, is_owned, variants, found));
        }
        Ty::Reference(_, target) => find_views(target, false, variants, found),
        Ty::Function(_, captures) => find_views(captures, is_owned, variants, found),
        Ty::View(..) => found.push((ty, is_owned)),
    }
}

/// Whether the results depend neither on the last bits of math functions nor on the order of items.
///
/// Atomics commute if each buffer has one integer operation, whose results nothing uses.
fn is_reproducible(kernel: &Kernel, print_buffer: BufferId) -> bool {
    let (mut used, mut operations) = (FxHashSet::default(), FxHashMap::default());
    walk(&kernel.body, &mut |stmt| kernel.for_each_operand(stmt, |operand| used.extend([operand])));
    kernel.live_values().into_iter().all(|value| match kernel.op(value) {
        op if op.address().is_some_and(|address| address.buffer == print_buffer) => true,
        Op::CompareSwap(address, ..) => {
            address.buffer > print_buffer && !StdFunction::numbered(address.displacement).replaces_twin()
        }
        Op::Atomic(AtomicOp::Binary(op), address, _) => {
            let is_only_operation = *operations.entry(address.buffer).or_insert(op) == op;
            is_only_operation && kernel.ty(value).is_integer() && !used.contains(&value)
        }
        Op::Atomic(AtomicOp::Swap, ..) => false,
        _ => true,
    })
}

/// Variables and counters may be constants once rustc has unrolled a loop, and so may either side of a choice.
fn may_be_constant(kernel: &Kernel, print_buffer: BufferId) -> Vec<bool> {
    let mut may_be = vec![true; kernel.values.len()];
    for value in kernel.live_values() {
        may_be[value.index()] = match kernel.op(value) {
            Op::Param(_) | Op::Item(_) => false,
            op if op.address().is_some_and(|address| address.buffer <= print_buffer) => false,
            Op::Select(_, then, otherwise) => may_be[then.index()] || may_be[otherwise.index()],
            op => op.operands().all(|operand| may_be[operand.index()]),
        };
    }
    may_be
}

fn extract_invariants(kernel: &Kernel, block: &mut Block, is_invariant: &mut [bool], invariants: &mut Vec<Value>) {
    block.retain_mut(|stmt| {
        stmt.blocks_mut().for_each(|inner| extract_invariants(kernel, inner, is_invariant, invariants));
        let StmtKind::Let(value) = stmt.kind else { return true };
        let op = kernel.op(value);
        if !op.is_pure() || matches!(op, Op::Item(_)) || !op.operands().all(|operand| is_invariant[operand.index()]) {
            return true;
        }
        is_invariant[value.index()] = true;
        invariants.push(value);
        false
    });
}
