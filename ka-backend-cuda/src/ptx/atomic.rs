//! Atomic operations. With no qualifier, PTX's are relaxed and seen by the whole device.

use ka_runtime::ir::{Address, AtomicOp, BinaryOp, Kernel, Stored, Value};
use ka_runtime::passes::AtomicInstruction;

use super::operand::{Operand, signed, unsigned};
use super::{Writer, emit};

/// Pascal's compute capability, times ten: the first with `atom.add.f64`.
const DOUBLE_ADD_TARGET: u32 = 60;

/// What a target has for an operation.
pub fn instruction(kernel: &Kernel, target: u32, op: AtomicOp, address: Address) -> AtomicInstruction {
    let is_global = kernel.buffers[address.buffer.index()].shared.is_none();
    match (op, kernel.field(address).ty) {
        (AtomicOp::Binary(_), Stored::F32) if is_global => AtomicInstruction::Flushing,
        (AtomicOp::Binary(_), Stored::F64) if target < DOUBLE_ADD_TARGET => AtomicInstruction::Missing,
        _ => AtomicInstruction::Exact,
    }
}

impl Writer<'_> {
    /// Does the operation that gives `result`.
    pub(super) fn atomic(&mut self, result: Value, op: AtomicOp, address: Address, value: Value) -> Operand {
        let ty = self.kernel.ty(result);
        let bits = if ty.bits() == 32 { "b32" } else { "b64" };
        let (name, type_name) = match op {
            AtomicOp::Swap => ("exch", bits),
            AtomicOp::Binary(BinaryOp::And) => ("and", bits),
            AtomicOp::Binary(BinaryOp::Or) => ("or", bits),
            AtomicOp::Binary(BinaryOp::Xor) => ("xor", bits),
            AtomicOp::Binary(BinaryOp::Min) => ("min", signed(ty)),
            AtomicOp::Binary(BinaryOp::Max) => ("max", signed(ty)),
            AtomicOp::Binary(BinaryOp::MinUnsigned) => ("min", unsigned(ty)),
            AtomicOp::Binary(BinaryOp::MaxUnsigned) => ("max", unsigned(ty)),
            AtomicOp::Binary(_) => ("add", unsigned(ty)),
        };
        let (space, place, value) = (self.space(address.buffer), self.buffer_place(address), self.register(value));
        let old = self.registers.add(ty);
        if self.is_read[result.index()] || op == AtomicOp::Swap {
            emit!(self, "atom.{space}.{name}.{type_name} {old}, {place}, {value}");
        } else {
            emit!(self, "red.{space}.{name}.{type_name} {place}, {value}");
        }
        old
    }

    pub(super) fn compare_swap(&mut self, address: Address, expected: Value, new: Value) -> Operand {
        let (space, place) = (self.space(address.buffer), self.buffer_place(address));
        let [expected, new] = [expected, new].map(|value| self.register(value));
        let old = self.registers.add(new.ty());
        emit!(self, "atom.{space}.cas.b{} {old}, {place}, {expected}, {new}", new.ty().bits());
        old
    }
}
