//! Checks that a kernel keeps the IR's rules, so that a faulty pass gives an error and not wrong code.

use super::{
    Address, AtomicOp, BinaryOp, CompareOp, Conversion, Kernel, Label, MAX_CHECK_DETAILS, Op, Stmt, StmtKind, Type,
    UnaryOp, Value, Var,
};
use crate::{Error, ErrorKind, Result};

/// Where a value, variable or label is in its life.
#[derive(Clone, Copy, PartialEq)]
enum Life {
    Unborn,
    Visible,
    Ended,
}

type Verdict<T = ()> = std::result::Result<T, String>;

struct Verifier<'a> {
    kernel: &'a Kernel,
    values: Vec<Life>,
    vars: Vec<Life>,
    labels: Vec<Life>,
}

impl Kernel {
    /// Checks types, visibility and labels.
    pub fn verify(&self) -> Result<()> {
        let mut verifier = Verifier {
            kernel: self,
            values: vec![Life::Unborn; self.values.len()],
            vars: vec![Life::Unborn; self.vars.len()],
            labels: vec![Life::Unborn; self.last_label + 1],
        };
        verifier.scope(Label::KERNEL, &self.body).map_err(|problem| {
            Error::new(ErrorKind::Compile, format!("ka made invalid IR for {}, which is a bug: {problem}", self.name))
        })
    }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(problem()) }
}

fn begin(lives: &mut [Life], index: usize, name: impl std::fmt::Display) -> Verdict {
    require(lives.get(index) == Some(&Life::Unborn), || format!("{name} is unknown or defined twice"))?;
    lives[index] = Life::Visible;
    Ok(())
}

fn visible(lives: &[Life], index: usize, name: impl std::fmt::Display) -> Verdict {
    require(lives.get(index) == Some(&Life::Visible), || format!("{name} is used where it is not visible"))
}

impl Verifier<'_> {
    fn scope(&mut self, label: Label, body: &[Stmt]) -> Verdict {
        begin(&mut self.labels, label.index(), label)?;
        self.block(body)?;
        self.labels[label.index()] = Life::Ended;
        Ok(())
    }

    fn block(&mut self, block: &[Stmt]) -> Verdict {
        for (place, stmt) in block.iter().enumerate() {
            let exits_early = matches!(stmt.kind, StmtKind::Exit(_)) && place + 1 < block.len();
            require(!exits_early, || "a statement follows an exit".to_owned())?;
            self.stmt(stmt)?;
        }
        for stmt in block {
            match stmt.kind {
                StmtKind::Let(value) => self.values[value.index()] = Life::Ended,
                StmtKind::Declare(var, _) => self.vars[var.index()] = Life::Ended,
                _ => {}
            }
        }
        Ok(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Verdict {
        let kernel = self.kernel;
        let mut operands = Ok(());
        kernel.for_each_operand(stmt, |value| {
            operands = operands.clone().and(visible(&self.values, value.index(), value));
        });
        operands?;
        match &stmt.kind {
            StmtKind::Let(value) => {
                let (ty, op) = (kernel.ty(*value), kernel.op(*value));
                require(self.gives(op, ty)?, || format!("{value} = {op:?} cannot be of type {ty}"))?;
                begin(&mut self.values, value.index(), value)
            }
            StmtKind::Declare(var, value) => {
                begin(&mut self.vars, var.index(), var)?;
                self.expect(*value, self.var(*var)?)
            }
            StmtKind::Set(var, value) => self.expect(*value, self.var(*var)?),
            StmtKind::SetSlot { slot, index, value } => {
                self.expect(*index, Type::I32)?;
                self.expect(*value, kernel.slots[slot.index()].ty)
            }
            StmtKind::Store(address, value) => self.expect(*value, self.address(*address, true)?),
            StmtKind::If { condition, then, otherwise } => {
                self.expect(*condition, Type::Bool)?;
                self.block(then)?;
                self.block(otherwise)
            }
            StmtKind::Scope(label, body) | StmtKind::Loop { label, counter: None, body } => self.scope(*label, body),
            StmtKind::Loop { label, counter: Some(counter), body } => {
                let (value, ty) = (counter.value, kernel.ty(counter.value));
                require(ty.is_integer() && kernel.op(value) == Op::Counter, || format!("{value} is no counter"))?;
                self.expect(counter.start, ty)?;
                self.expect(counter.end, ty)?;
                begin(&mut self.values, value.index(), value)?;
                self.scope(*label, body)?;
                self.values[value.index()] = Life::Ended;
                Ok(())
            }
            StmtKind::Exit(label) => visible(&self.labels, label.index(), label),
            StmtKind::Barrier(_) | StmtKind::Share { .. } => {
                require(kernel.cooperative, || "only a cooperative kernel has barriers and shared memory".to_owned())
            }
            StmtKind::Check { ok, id, details } => {
                let fit = details.len() <= MAX_CHECK_DETAILS && details.iter().all(|&d| kernel.ty(d).is_integer());
                require(fit, || format!("{id} has details that cannot be reported"))?;
                self.expect(*ok, Type::Bool)
            }
        }
    }

    fn expect(&self, value: Value, ty: Type) -> Verdict {
        require(self.kernel.ty(value) == ty, || format!("{value} is of type {}, not {ty}", self.kernel.ty(value)))
    }

    fn var(&self, var: Var) -> Verdict<Type> {
        visible(&self.vars, var.index(), var)?;
        Ok(self.kernel.vars[var.index()])
    }

    fn address(&self, address: Address, writes: bool) -> Verdict<Type> {
        let buffer = self.kernel.buffers.get(address.buffer.index()).filter(|buffer| buffer.writable || !writes);
        let field = buffer.and_then(|buffer| buffer.element.fields.get(address.field as usize));
        let field = field.filter(|_| self.kernel.ty(address.index).is_integer());
        field.map(|field| field.ty.value_type()).ok_or_else(|| format!("{address:?} cannot be accessed so"))
    }

    fn is_atomic(&self, address: Address, ty: Type) -> Verdict<bool> {
        Ok(self.address(address, true)? == ty && self.kernel.field(address).ty.size() >= 4)
    }

    /// Whether `op` is well typed with a result of type `ty`.
    fn gives(&self, op: Op, ty: Type) -> Verdict<bool> {
        let kernel = self.kernel;
        let operands_match = op.operands().all(|operand| kernel.ty(operand) == ty);
        Ok(match op {
            Op::Const(bits) => bits <= ty.mask(),
            Op::Param(_) => ty != Type::Bool,
            Op::Id(axis) => !kernel.cooperative && ty == Type::I32 && axis < 3,
            Op::Item(_) => ty == Type::I64,
            Op::Counter => false,
            Op::Unary(op, _) => operands_match && unary_takes(op, ty),
            Op::Binary(op, ..) => operands_match && binary_takes(op, ty),
            Op::Compare(op, a, b) => {
                let is_unsigned = matches!(op, CompareOp::LtUnsigned | CompareOp::LeUnsigned);
                let compared = kernel.ty(a);
                let takes = compared.is_integer() || compared.is_float() && !is_unsigned;
                ty == Type::Bool && compared == kernel.ty(b) && takes
            }
            Op::Fma(..) => operands_match && ty.is_float(),
            Op::Select(condition, a, b) => [condition, a, b].map(|value| kernel.ty(value)) == [Type::Bool, ty, ty],
            Op::Convert(conversion, a) => converts(conversion, kernel.ty(a), ty),
            Op::Get(var) => self.var(var)? == ty,
            Op::GetSlot(slot, index) => kernel.slots[slot.index()].ty == ty && kernel.ty(index) == Type::I32,
            Op::Lookup(table, index) => kernel.tables[table.index()].ty == ty && kernel.ty(index) == Type::I32,
            Op::Load(address) => self.address(address, false)? == ty,
            Op::Atomic(op, address, a) => self.is_atomic(address, ty)? && kernel.ty(a) == ty && atomic_takes(op, ty),
            Op::CompareSwap(address, a, b) => {
                self.is_atomic(address, ty)? && [a, b].map(|value| kernel.ty(value)) == [ty; 2]
            }
            Op::Local(axis) | Op::Group(axis) => kernel.cooperative && ty == Type::I32 && axis < 3,
            Op::Any(_) => kernel.cooperative && operands_match && ty == Type::Bool,
            Op::Ballot(a) => kernel.cooperative && kernel.ty(a) == Type::Bool && ty == Type::I32,
            Op::Shuffle(..) => kernel.cooperative && operands_match && ty == Type::I32,
        })
    }
}

fn unary_takes(op: UnaryOp, ty: Type) -> bool {
    match op {
        UnaryOp::Not => !ty.is_float(),
        UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::ReverseBits => ty.is_integer(),
        _ => ty.is_float(),
    }
}

fn binary_takes(op: BinaryOp, ty: Type) -> bool {
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div => ty != Type::Bool,
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => !ty.is_float(),
        BinaryOp::MulHigh => ty == Type::I32,
        _ => ty.is_integer(),
    }
}

fn atomic_takes(op: AtomicOp, ty: Type) -> bool {
    use BinaryOp::{Add, And, Max, MaxUnsigned, Min, MinUnsigned, Or, Xor};
    match op {
        AtomicOp::Swap | AtomicOp::Binary(Add) => true,
        AtomicOp::Binary(op) => ty.is_integer() && matches!(op, And | Or | Xor | Min | Max | MinUnsigned | MaxUnsigned),
    }
}

fn converts(conversion: Conversion, from: Type, to: Type) -> bool {
    match conversion {
        Conversion::SignExtend | Conversion::ZeroExtend => (from, to) == (Type::I32, Type::I64),
        Conversion::Truncate => (from, to) == (Type::I64, Type::I32),
        Conversion::SignedToFloat | Conversion::UnsignedToFloat => from.is_integer() && to.is_float(),
        Conversion::FloatToSigned | Conversion::FloatToUnsigned => from.is_float() && to.is_integer(),
        Conversion::FloatToFloat => from.is_float() && to.is_float() && from != to,
        Conversion::Bitcast => from.bits() == to.bits() && from != to,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Barrier, Buffer, BufferId, Builder, Layout, Stored};

    /// What the verifier says of a kernel with one read-only buffer.
    fn verdict(build: impl FnOnce(&mut Builder, Value)) -> String {
        let buffers = vec![Buffer::global("input", false, Layout::of([Stored::I32]))];
        let mut ir = Builder::new(&Kernel { buffers, ..Kernel::default() });
        let id = ir.value(Type::I32, Op::Id(0));
        build(&mut ir, id);
        ir.finish().verify().err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn each_rule_is_enforced() {
        type Build = fn(&mut Builder, Value);
        let cases: [(&str, Build); 8] = [
            ("", |ir, id| _ = ir.binary(BinaryOp::Mul, id, id)),
            ("cannot be of type", |ir, id| _ = ir.unary(UnaryOp::Sqrt, id)),
            ("not bool", |ir, id| ir.exit_if(id, Label::KERNEL)),
            ("cannot be accessed", |ir, index| {
                ir.push(StmtKind::Store(Address { buffer: BufferId::new(0), index, displacement: 0, field: 0 }, index));
            }),
            ("not visible", |ir, id| {
                let (mark, label) = (ir.mark(), ir.label());
                let inner = ir.binary(BinaryOp::Mul, id, id);
                let body = ir.take(mark);
                ir.push(StmtKind::Scope(label, body));
                ir.declare(inner);
            }),
            ("not visible", |ir, _| {
                let label = ir.label();
                ir.push(StmtKind::Exit(label));
            }),
            ("defined twice", |ir, id| ir.push(StmtKind::Let(id))),
            ("only a cooperative kernel", |ir, _| ir.push(StmtKind::Barrier(Barrier::Written))),
        ];
        for (expected, build) in cases {
            let found = verdict(build);
            assert!(
                found.contains(expected) && found.is_empty() == expected.is_empty(),
                "{expected:?} is not in {found:?}"
            );
        }
    }
}
