//! Proves at launch which checks cannot fail, and which 64-bit operations can be done in 32 bits.
//!
//! Once for each kernel, everything but its integer skeleton is cut away. For a launch, the host runs that skeleton
//! once, on intervals: exact ones for the arguments, and the space's bounds for the item's indices.

mod interval;
mod run;

use fixedbitset::FixedBitSet;
pub use interval::Interval;

use super::dead_code::Needed;
use crate::Result;
use crate::ir::{BinaryOp, CheckId, CompareOp, Conversion, ItemQuery, Kernel, Op, StmtKind, Type, Value, walk};
use crate::stack::{self, Nested};

/// Something that holds throughout a launch, and that a variant of the kernel can rely on.
#[derive(Clone, Copy)]
pub enum Claim {
    /// The check never fails.
    Passes(CheckId),
    /// The check's details fit in an `i32`.
    NarrowDetails(CheckId),
    /// The operands of this value's operation, or the ends of this counter, fit in 32 bits of the operation's sign.
    Narrow(Value),
}

/// A set of claims about one kernel.
#[derive(Clone, PartialEq, Eq)]
pub struct Claims {
    /// The claims that do not hold. One about code that is never reached does.
    refuted: FixedBitSet,
}

impl Claim {
    fn bit(self) -> usize {
        match self {
            Self::Passes(check) => 3 * check.index(),
            Self::NarrowDetails(check) => 3 * check.index() + 1,
            Self::Narrow(value) => 3 * value.index() + 2,
        }
    }
}

impl Claims {
    pub fn holds(&self, claim: Claim) -> bool {
        !self.refuted.contains(claim.bit())
    }

    /// Keeps only the claims that `other` has too.
    pub fn weaken(&mut self, other: &Self) {
        self.refuted.union_with(&other.refuted);
    }

    fn refute_unless(&mut self, holds: bool, claim: Claim) {
        if !holds {
            self.refuted.insert(claim.bit());
        }
    }
}

/// For a 64-bit operation that looks at the high bits, whether it reads its operands as signed.
pub fn narrowable(kernel: &Kernel, op: Op) -> Option<bool> {
    use BinaryOp::{Div, DivUnsigned, Max, MaxUnsigned, Min, MinUnsigned, Rem, RemUnsigned, Shr, ShrUnsigned};
    op.operands().next().filter(|operand| kernel.ty(*operand) == Type::I64)?;
    match op {
        Op::Compare(op, ..) => Some(!matches!(op, CompareOp::LtUnsigned | CompareOp::LeUnsigned)),
        Op::Binary(Div | Rem | Min | Max | Shr, ..) | Op::Convert(Conversion::SignedToFloat, _) => Some(true),
        Op::Binary(DivUnsigned | RemUnsigned | MinUnsigned | MaxUnsigned | ShrUnsigned, ..)
        | Op::Convert(Conversion::UnsignedToFloat, _) => Some(false),
        _ => None,
    }
}

/// Whether a value's interval can be known from anything but its type.
fn is_traced(kernel: &Kernel, value: Value) -> bool {
    let op = kernel.op(value);
    let is_exact = |value| !kernel.ty(value).is_float();
    (op.is_pure() || matches!(op, Op::Get(_))) && is_exact(value) && op.operands().all(is_exact)
}

/// All that is found out about a launch.
pub struct Proven {
    pub claims: Claims,
    /// For each buffer, the most elements that it is given as shared memory; `None` if an extent may be negative.
    pub shared: Vec<Option<u64>>,
}

/// The part of a kernel that decides its claims.
pub struct Proof {
    skeleton: Nested<Kernel>,
    claim_bits: usize,
    /// The parameter words that the claims depend on.
    pub words: Vec<u32>,
}

impl Proof {
    pub fn new(kernel: &Kernel) -> Self {
        let (mut roots, mut claim_bits) = (Vec::new(), 3 * kernel.values.len());
        walk(&kernel.body, &mut |stmt| match stmt.kind {
            StmtKind::Let(value) if narrowable(kernel, kernel.op(value)).is_some() => {
                roots.extend(kernel.op(value).operands().chain([value]));
            }
            StmtKind::If { .. } | StmtKind::Loop { .. } | StmtKind::Check { .. } | StmtKind::Share { .. } => {
                kernel.for_each_operand(stmt, |operand| roots.push(operand));
                if let StmtKind::Check { id, .. } = stmt.kind {
                    claim_bits = claim_bits.max(3 * id.index() + 3);
                }
            }
            _ => {}
        });
        let mut skeleton = kernel.clone();
        remove_stores(&mut skeleton.body);
        Needed::by(kernel, roots, |value| !is_traced(kernel, value)).prune(&mut skeleton.body, true);
        let params = skeleton.used_params().into_iter().filter(|(_, ty)| ty.is_integer());
        Self { words: params.map(|(word, _)| word).collect(), skeleton: Nested::like(kernel, skeleton), claim_bits }
    }

    /// What holds for a launch with these parameter words, whose items answer queries within `item`.
    pub fn prove(&self, words: &[u64], item: &(dyn Fn(ItemQuery) -> Interval + Sync)) -> Result<Proven> {
        let claims = Claims { refuted: FixedBitSet::with_capacity(self.claim_bits) };
        stack::with(self.skeleton.stack_bytes(), || Ok(run::run(&self.skeleton, words, item, claims)))
    }
}

fn remove_stores(block: &mut crate::ir::Block) {
    block.retain(|stmt| !matches!(stmt.kind, StmtKind::Store(..)));
    block.iter_mut().flat_map(|stmt| stmt.blocks_mut()).for_each(remove_stores);
}
