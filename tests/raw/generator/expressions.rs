//! Random values.

use ka_runtime::ir::BinaryOp::{self, And, Div, DivUnsigned, Or, Rem, RemUnsigned, ShrUnsigned, Xor};
use ka_runtime::ir::{CompareOp, Conversion, Op, SlotId, TableId, Type, UnaryOp, Value};

use super::{FLOAT_BOUND, Generator, Spread};
use crate::operations::operations;

impl Generator<'_> {
    /// A visible value that varies no more than `spread`, most often a recent one; or a constant.
    pub(super) fn operand(&mut self, ty: Type, spread: Spread) -> Value {
        if ty == Type::Bool && self.one_in(2) {
            return self.condition(spread);
        }
        let kernel = &self.draft.ir.kernel;
        let fitting: Vec<_> = self.values.iter().filter(|&&(v, own)| kernel.ty(v) == ty && own <= spread).collect();
        if fitting.is_empty() || self.rng.usize(..8) == 0 {
            let bits = self.bits(ty);
            return self.draft.ir.constant(ty, bits);
        }
        fitting[self.rng.usize(..fitting.len()).max(self.rng.usize(..fitting.len()))].0
    }

    /// A `Bool` that is likely to go both ways.
    pub(super) fn condition(&mut self, spread: Spread) -> Value {
        match self.rng.u8(..6) {
            0 if spread == Spread::Item => {
                let x = self.draft.ir.value(Type::I32, Op::Id(0));
                let op = self.rng.choice([CompareOp::Lt, CompareOp::LtUnsigned, CompareOp::Eq, CompareOp::Ne]).unwrap();
                self.draft.ir.compare_with(op, x, self.rng.u32(..=self.draft.grid.items[0]).into())
            }
            0..3 => {
                let ty = self.integer_type();
                let value = self.operand(ty, spread);
                let bit = self.draft.ir.binary_with(And, value, 1 << self.rng.u8(..3));
                self.draft.ir.compare_with(CompareOp::Ne, bit, 0)
            }
            _ => {
                let ty = self.number_type();
                let (a, b) = (self.operand(ty, spread), self.operand(ty, spread));
                self.draft.ir.compare(self.rng.choice([CompareOp::Lt, CompareOp::Le]).unwrap(), a, b)
            }
        }
    }

    /// A `Bool` that holds for few items.
    pub(super) fn rare_condition(&mut self) -> Value {
        let remainder = self.draft.ir.binary_with(RemUnsigned, self.draft.position, self.rng.i64(5..12));
        let is_chosen = self.draft.ir.compare_with(CompareOp::Eq, remainder, self.rng.i64(0..5));
        let condition = self.condition(Spread::Item);
        self.draft.ir.binary(And, is_chosen, condition)
    }

    /// An integer in `0..end`.
    pub(super) fn below(&mut self, ty: Type, end: usize, spread: Spread) -> Value {
        if self.one_in(4) {
            return self.draft.ir.constant(ty, self.rng.usize(..end) as u64);
        }
        let value = self.operand(ty, spread);
        self.draft.ir.binary_with(RemUnsigned, value, end as i64)
    }

    /// An `I32` that depends on a value, but not on a NaN's payload or the sign of a zero.
    pub(super) fn as_word(&mut self, value: Value) -> Value {
        let ir = &mut self.draft.ir;
        match ir.kernel.ty(value) {
            Type::I32 => value,
            Type::Bool => {
                let [yes, no] = [3, 5].map(|number| ir.integer(Type::I32, number));
                ir.select(value, yes, no)
            }
            Type::I64 => {
                let high = ir.binary_with(ShrUnsigned, value, 29);
                let both = ir.binary(Xor, value, high);
                ir.resize(both, Type::I32, false)
            }
            ty => {
                let factor = ir.constant(ty, ty.float_bits(4096.0));
                let scaled = ir.binary(BinaryOp::Mul, value, factor);
                ir.convert(Conversion::FloatToSigned, Type::I32, scaled)
            }
        }
    }

    /// Computes something new, and makes it visible.
    pub(super) fn expression(&mut self) {
        let spread = self.spread();
        let (value, spread) = match self.rng.u8(..12) {
            0..3 => (self.load_input(spread), spread),
            3 => (self.load_output(), Spread::Item),
            4 | 5 if let Some(&(var, spread)) = self.rng.choice(&self.vars) => (self.draft.ir.get(var), spread),
            6 if self.rng.bool() => {
                let (slot, ty, index) = self.slot_entry(spread);
                (self.draft.ir.value(ty, Op::GetSlot(slot, index)), Spread::Item)
            }
            6 => {
                let tables = &self.draft.ir.kernel.tables;
                let table = self.rng.usize(..tables.len());
                let (ty, len) = (tables[table].ty, tables[table].bits.len());
                let index = self.below(Type::I32, len, spread);
                (self.draft.ir.value(ty, Op::Lookup(TableId::new(table), index)), spread)
            }
            _ => (self.arithmetic(spread), spread),
        };
        self.values.push((value, spread));
        if self.rng.bool() {
            self.observe(value);
        }
    }

    /// A slot, its type, and an index within it.
    pub(super) fn slot_entry(&mut self, spread: Spread) -> (SlotId, Type, Value) {
        let number = self.rng.usize(..self.draft.ir.kernel.slots.len());
        let slot = self.draft.ir.kernel.slots[number];
        (SlotId::new(number), slot.ty, self.below(Type::I32, slot.len as usize, spread))
    }

    pub(super) fn arithmetic(&mut self, spread: Spread) -> Value {
        let ty = self.any_type();
        let mut choices = operations(ty, &self.numbers);
        choices.retain(|&(op, _)| match op {
            // A float's bits would show a NaN's payload.
            Op::Convert(Conversion::Bitcast, _) => self.exact_floats && ty.is_integer(),
            Op::Binary(Div, ..) | Op::Unary(UnaryOp::Sqrt, _) => self.exact_floats || ty.is_integer(),
            _ => true,
        });
        let (op, result) = self.rng.choice(choices).unwrap();
        let mut is_condition = matches!(op, Op::Select(..));
        let op =
            op.map_operands(|_| self.operand(if std::mem::take(&mut is_condition) { Type::Bool } else { ty }, spread));
        let op = match op {
            Op::Binary(op @ (Div | Rem | DivUnsigned | RemUnsigned), a, b) if ty.is_integer() => {
                // Bit 0 set and bit 1 clear make a divisor neither 0 nor -1.
                let odd = self.draft.ir.binary_with(Or, b, 1);
                Op::Binary(op, a, self.draft.ir.binary_with(And, odd, !2))
            }
            _ => op,
        };
        let value = self.draft.ir.value(result, op);
        if result.is_float() && !self.exact_floats { self.bounded(value) } else { value }
    }

    /// A float itself if it is small, else one.
    pub(super) fn bounded(&mut self, value: Value) -> Value {
        let ir = &mut self.draft.ir;
        let ty = ir.kernel.ty(value);
        let [bound, one] = [FLOAT_BOUND, 1].map(|number| ir.constant(ty, ty.float_bits(number.into())));
        let magnitude = ir.unary(UnaryOp::Abs, value);
        let is_small = ir.compare(CompareOp::Le, magnitude, bound);
        ir.select(is_small, value, one)
    }
}
