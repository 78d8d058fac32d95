//! Makes the atomic operations that a device lacks from compare-and-swap.

use std::borrow::Cow;

use super::dead_code::remove_dead_code;
use super::rewrite::{Copier, Rewrite};
use crate::ir::{
    Address, AtomicOp, Builder, CompareOp, Conversion, Kernel, Op, Stmt, StmtKind, Type, UnaryOp, Value, Var,
};

/// The least `f32` addend for which flushing changes no sum. A subnormal is too small to round it, and what is left
/// when it cancels is a multiple of 2^-125.
const LEAST_SAFE_ADDEND: f32 = f32::MIN_POSITIVE * (1 << 25) as f32;

/// What a device has for an atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicInstruction {
    /// An instruction that does it.
    Exact,
    /// An `f32` addition that takes subnormal operands and sums as zero.
    Flushing,
    /// Only compare-and-swap.
    Missing,
}

/// The same kernel, with an [`Op::Atomic`] only where the device's instruction gives the right result.
pub fn expand_atomics(
    kernel: &Kernel,
    instruction: impl Fn(AtomicOp, Address) -> AtomicInstruction,
) -> Cow<'_, Kernel> {
    let is_lacking = |value| match kernel.op(value) {
        Op::Atomic(op, address, _) => instruction(op, address) != AtomicInstruction::Exact,
        _ => false,
    };
    if !kernel.live_values().into_iter().any(is_lacking) {
        return Cow::Borrowed(kernel);
    }
    let mut expander = Expander { copier: Copier::new(kernel), instruction };
    expander.append(&kernel.body);
    let mut expanded = expander.copier.ir.finish();
    // A result that nothing wants must stay unused, so that the device need not wait for it.
    remove_dead_code(&mut expanded);
    Cow::Owned(expanded)
}

struct Expander<'a, F> {
    copier: Copier<'a>,
    instruction: F,
}

impl<'a, F: Fn(AtomicOp, Address) -> AtomicInstruction> Rewrite<'a> for Expander<'a, F> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let StmtKind::Let(value) = stmt.kind else { return self.copy(stmt) };
        let atomic @ Op::Atomic(op, address, operand) = self.copier.op(self.copier.old.op(value)) else {
            return self.copy(stmt);
        };
        let instruction = (self.instruction)(op, address);
        if instruction == AtomicInstruction::Exact {
            return self.copy(stmt);
        }
        let (ty, ir) = (self.copier.old.ty(value), &mut self.copier.ir);
        let zero = ir.constant(ty, 0);
        let result = ir.declare(zero);
        if instruction == AtomicInstruction::Flushing {
            let magnitude = ir.unary(UnaryOp::Abs, operand);
            let least = ir.constant(ty, LEAST_SAFE_ADDEND.to_bits().into());
            let is_tiny = ir.compare(CompareOp::Lt, magnitude, least);
            let slow = ir.block(|ir| swap_until_done(ir, op, address, operand, result));
            let fast = ir.block(|ir| {
                let old = ir.value(ty, atomic);
                ir.push(StmtKind::Set(result, old));
            });
            ir.branch(is_tiny, slow, fast);
        } else {
            swap_until_done(ir, op, address, operand, result);
        }
        let old = ir.get(result);
        self.copier.set_value(value, old);
    }
}

/// Appends a loop that does the operation, and leaves the scalar's old value in `result`.
///
/// It first guesses zero: a plain load would race with the other items' updates, and a failed swap reads as well.
fn swap_until_done(ir: &mut Builder, op: AtomicOp, address: Address, operand: Value, result: Var) {
    let ty = ir.kernel.ty(operand);
    let updated = |ir: &mut Builder, old| match op {
        AtomicOp::Swap => operand,
        AtomicOp::Binary(op) => ir.binary(op, old, operand),
    };
    let zero = ir.constant(ty, 0);
    let (guess, label) = (ir.declare(zero), ir.label());
    let body = ir.block(|ir| {
        let expected = ir.get(guess);
        let new = updated(ir, expected);
        let seen = ir.value(ty, Op::CompareSwap(address, expected, new));
        ir.push(StmtKind::Set(result, seen));
        let is_swapped = have_same_bits(ir, seen, expected);
        ir.exit_if(is_swapped, label);
        // An update that changes nothing is done once it has read, however busy the scalar is.
        let next = updated(ir, seen);
        let is_idle = have_same_bits(ir, seen, next);
        ir.exit_if(is_idle, label);
        ir.push(StmtKind::Set(guess, seen));
    });
    ir.push(StmtKind::Loop { label, counter: None, body });
}

fn have_same_bits(ir: &mut Builder, a: Value, b: Value) -> Value {
    let [a, b] = [a, b].map(|value| match ir.kernel.ty(value) {
        Type::F32 => ir.convert(Conversion::Bitcast, Type::I32, value),
        Type::F64 => ir.convert(Conversion::Bitcast, Type::I64, value),
        _ => value,
    });
    ir.compare(CompareOp::Eq, a, b)
}
