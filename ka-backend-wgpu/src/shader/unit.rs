//! Chooses the one scalar type that each buffer is an array of.
//!
//! WGSL cannot view memory as two types, and the type decides which atomic operations there are.

use std::collections::BTreeMap;

use ka_runtime::ir::{self, Address, AtomicOp, BinaryOp, BufferId, Layout, Op, StmtKind, Stored, Type};
use naga::Scalar;

use super::code::scalar;
use super::coherence::buffers_across_barriers;
use super::integer::signed_scalar;
use crate::target::{Coherence, Target};

/// An entry of the array that stands for a buffer. A field is one unit, two, or a part of one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Unit {
    pub ty: Type,
    /// Whether it is a signed integer, for the sake of atomic minima and maxima.
    pub is_signed: bool,
    pub is_atomic: bool,
}

impl Unit {
    pub fn plain(ty: Type) -> Self {
        Self { ty, is_signed: false, is_atomic: false }
    }

    pub fn size(self) -> u32 {
        self.ty.bits() / 8
    }

    pub fn scalar(self) -> Scalar {
        if self.is_signed { signed_scalar(self.ty) } else { scalar(self.ty) }
    }

    /// Whether one instruction does an atomic operation on a field.
    pub fn has(self, op: AtomicOp, field: Stored) -> bool {
        field.size() == self.size()
            && match op {
                AtomicOp::Binary(BinaryOp::Min | BinaryOp::Max) => self.is_signed,
                AtomicOp::Binary(BinaryOp::MinUnsigned | BinaryOp::MaxUnsigned) => !self.is_signed,
                AtomicOp::Binary(_) => field.value_type() == self.ty,
                AtomicOp::Swap => true,
            }
    }
}

/// What a kernel does to a buffer.
#[derive(Default)]
pub(crate) struct Usage {
    pub is_written: bool,
    has_narrow_store: bool,
    /// Whether a barrier must order the accesses to it.
    crosses_barrier: bool,
    /// The distinct atomic operations, with `None` for compare-and-swap, and their fields' types.
    atomics: Vec<(Option<AtomicOp>, Stored)>,
}

impl Usage {
    /// The usage of each buffer that the body uses.
    pub fn of(kernel: &ir::Kernel) -> BTreeMap<BufferId, Self> {
        let mut usages: BTreeMap<_, _> = kernel.used_buffers().into_iter().map(|id| (id, Self::default())).collect();
        let mut write = |address: Address, atomic| {
            let (usage, ty) = (usages.entry(address.buffer).or_default(), kernel.field(address).ty);
            usage.is_written = true;
            usage.has_narrow_store |= ty.size() < 4;
            if let Some(op) = atomic
                && !usage.atomics.contains(&(op, ty))
            {
                usage.atomics.push((op, ty));
            }
        };
        ir::walk(&kernel.body, &mut |stmt| match stmt.kind {
            StmtKind::Store(address, _) => write(address, None),
            StmtKind::Let(value) => match kernel.op(value) {
                Op::Atomic(op, address, _) => write(address, Some(Some(op))),
                Op::CompareSwap(address, ..) => write(address, Some(None)),
                _ => {}
            },
            _ => {}
        });
        buffers_across_barriers(kernel).into_iter().for_each(|id| usages.entry(id).or_default().crosses_barrier = true);
        usages
    }

    pub fn unit(&self, buffer: &ir::Buffer, target: Target) -> Unit {
        let Layout { fields, .. } = &buffer.element;
        let common = fields.iter().all(|field| field.ty == fields[0].ty).then(|| fields[0].ty.value_type());
        let needs_atomic_access = self.crosses_barrier && target.coherence == Coherence::Atomics;
        if self.atomics.is_empty() && !self.has_narrow_store && !needs_atomic_access {
            return Unit::plain(common.unwrap_or(Type::I32));
        }
        // Atomic floats have no compare-and-swap, and no place in shared memory.
        let takes_floats =
            target.extensions.f32_atomics && buffer.shared.is_none() && self.atomics.iter().all(|(op, _)| op.is_some());
        let ty = match common {
            Some(Type::F32) if takes_floats => Type::F32,
            _ if self.atomics.iter().any(|(_, field)| field.size() == 8) => Type::I64,
            _ => Type::I32,
        };
        let count =
            |unit: &Unit| self.atomics.iter().filter(|(op, field)| op.is_some_and(|op| unit.has(op, *field))).count();
        let [unsigned, signed] = [false, true].map(|is_signed| Unit { ty, is_signed, is_atomic: true });
        if count(&signed) > count(&unsigned) { signed } else { unsigned }
    }
}
