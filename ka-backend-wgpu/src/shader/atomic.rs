//! Atomic operations on the fields of a buffer.

use ka_runtime::ir::{AtomicOp, BinaryOp, Type};
use naga::BinaryOperator::{And, InclusiveOr, NotEqual};
use naga::{AtomicFunction, Block, Expression, PredeclaredType, Statement};

use super::access::{Part, Place};
use super::code::{Code, Expr, scalar};
use super::unit::Unit;

impl Code {
    /// An operation that the place's unit [has](Unit::has).
    pub fn atomic(&mut self, op: AtomicOp, place: Place, value: Expr) -> Expr {
        let fun = match op {
            AtomicOp::Swap => AtomicFunction::Exchange { compare: None },
            AtomicOp::Binary(BinaryOp::And) => AtomicFunction::And,
            AtomicOp::Binary(BinaryOp::Or) => AtomicFunction::InclusiveOr,
            AtomicOp::Binary(BinaryOp::Xor) => AtomicFunction::ExclusiveOr,
            AtomicOp::Binary(BinaryOp::Min | BinaryOp::MinUnsigned) => AtomicFunction::Min,
            AtomicOp::Binary(BinaryOp::Max | BinaryOp::MaxUnsigned) => AtomicFunction::Max,
            AtomicOp::Binary(_) => AtomicFunction::Add,
        };
        let (unit, field) = (place.storage.unit, scalar(place.field.ty.value_type()));
        let (pointer, value) = (self.unit_pointer(place, 0), self.reinterpret(value, field, unit.scalar()));
        let ty = self.scalar_ty(unit.scalar());
        let old = self.expr(Expression::AtomicResult { ty, comparison: false });
        self.push(Statement::Atomic { pointer, fun, value, result: Some(old) });
        self.reinterpret(old, unit.scalar(), field)
    }

    /// Tries until it swaps or finds other bits in the field. WGSL's compare-exchange may fail for no reason, and
    /// also fails while the guess at the rest of a wider unit is wrong.
    pub fn compare_swap(&mut self, place: Place, expected: Expr, new: Expr) -> Expr {
        let (unit, ty) = (place.storage.unit, place.field.ty.value_type());
        let bits = scalar(if ty.bits() == 32 { Type::I32 } else { Type::I64 });
        let [expected, new] = [expected, new].map(|value| self.reinterpret(value, scalar(ty), bits));
        let found = self.scalar_local("found", bits);
        let part = (place.field.ty.size() < unit.size()).then(|| {
            let (rest, zero) = (self.scalar_local("rest", scalar(unit.ty)), self.constant(unit.ty, 0));
            self.store(rest, zero);
            (self.part(place), rest)
        });
        let pointer = self.unit_pointer(place, 0);

        let outer = self.open();
        let units = [expected, new].map(|value| part.map_or(value, |(part, rest)| self.with_rest(part, value, rest)));
        let (mut old, is_swapped) = self.try_swap(unit, pointer, units);
        if let Some((part, rest)) = part {
            let others = self.others(part);
            let others = self.binary(And, old, others);
            self.store(rest, others);
            old = self.extract(part, old);
        }
        self.store(found, old);
        let differs = self.binary(NotEqual, old, expected);
        let condition = self.binary(InclusiveOr, is_swapped, differs);
        self.break_if(condition);
        let body = self.close(outer);
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });

        let old = self.load(found);
        self.reinterpret(old, bits, scalar(ty))
    }

    /// The unit with `bits` in a part of it, and the contents of the variable `rest` elsewhere.
    fn with_rest(&mut self, part: Part, bits: Expr, rest: Expr) -> Expr {
        let (placed, rest) = (self.deposit(part, bits), self.load(rest));
        self.binary(InclusiveOr, placed, rest)
    }

    /// One weak compare-exchange of unsigned units. It gives the old unit, and whether that was replaced.
    fn try_swap(&mut self, unit: Unit, pointer: Expr, expected_and_new: [Expr; 2]) -> (Expr, Expr) {
        let [expected, value] = expected_and_new.map(|bits| self.reinterpret(bits, scalar(unit.ty), unit.scalar()));
        let ty = self.module.generate_predeclared_type(PredeclaredType::AtomicCompareExchangeWeakResult(unit.scalar()));
        let result = self.expr(Expression::AtomicResult { ty, comparison: true });
        let fun = AtomicFunction::Exchange { compare: Some(expected) };
        self.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
        let old = self.component(result, 0);
        (self.reinterpret(old, unit.scalar(), scalar(unit.ty)), self.component(result, 1))
    }
}
