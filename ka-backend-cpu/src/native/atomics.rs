//! Writes atomic operations as LLVM IR.
//!
//! Processors have none for vectors, so the lanes take turns. Lanes with one address
//! share one atomic instruction, and a thread's own memory needs none. An atomic instruction can race with another
//! item's plain store, so its results are [frozen](Emitter::freeze) too.

use ka_runtime::ir::{AtomicOp, BinaryOp, Type};

use super::deferred::Deferred;
use super::emit::{Emitter, define, emit};
use super::types::{Scalar, Ty, Val};
use crate::plan::{Access, Base, Reg, Update};

/// The operands of one vector of an atomic step. Each is a vector, or a scalar for all lanes.
struct Turns {
    op: AtomicOp,
    ty: Type,
    /// The active lanes, unless all are.
    mask: Option<Val>,
    value: Val,
    expected: Option<Val>,
    /// The stack slot for what each lane found.
    results: Option<String>,
}

impl Emitter<'_> {
    pub fn atomic(&mut self, access: &Access, update: Update, has_result: bool) -> Vec<Val> {
        let ty = access.ty.value_type();
        let has_one_address = !self.plan.register(access.index).wide;
        let is_contended = matches!(access.base, Base::Memory(_));
        if let AtomicOp::Binary(op) = update.op
            && (has_one_address && ty.is_integer() && !has_result)
        {
            self.combined(access, op, update.value, is_contended);
            return Vec::new();
        }
        let (origin, vector_type) = (self.origin(access), Ty::of(ty).times(self.layout.lanes));
        let mut found = Vec::new();
        for (vector, mask) in self.masks(access).into_iter().enumerate() {
            let index = self.lanes_of(access.index, vector);
            let turns = Turns {
                op: update.op,
                ty,
                mask,
                value: self.lanes_of(update.value, vector),
                expected: update.expected.map(|expected| self.lanes_of(expected, vector)),
                results: has_result.then(|| self.stacked(&vector_type.zero(), "found")),
            };
            if let Some(table) = self.table_for(access) {
                self.for_each_lane(turns.mask.as_ref(), true, |emitter, lane| {
                    let [index, value] = [&index, &turns.value].map(|operand| emitter.lane(operand, lane));
                    let address = emitter.element(access, &origin, &index);
                    emitter.defer(table, &address, &value);
                });
            } else if has_one_address && is_contended {
                let address = self.row_address(access);
                self.in_one_swap(&turns, &address);
            } else {
                self.in_turn(&turns, !is_contended, |emitter, lane| {
                    let index = emitter.lane(&index, lane);
                    (emitter.element(access, &origin, &index), is_contended)
                });
            }
            found.extend(turns.results.map(|results| self.load(vector_type, &results)));
        }
        found
    }

    /// Combines the strip's integers, and updates the scalar once.
    fn combined(&mut self, access: &Access, op: BinaryOp, value: Reg, is_contended: bool) {
        let ty = access.ty.value_type();
        let greatest = (ty.mask() >> 1) as i64;
        let (name, neutral) = match op {
            BinaryOp::And => ("and", -1),
            BinaryOp::Or => ("or", 0),
            BinaryOp::Xor => ("xor", 0),
            BinaryOp::Min => ("smin", greatest),
            BinaryOp::Max => ("smax", !greatest),
            BinaryOp::MinUnsigned => ("umin", -1),
            BinaryOp::MaxUnsigned => ("umax", 0),
            _ => ("add", 0),
        };
        let (values, masks) = (self.vectors(value), self.vectors(access.mask));
        let nothing = values[0].ty.constant(neutral);
        let all = values.iter().zip(&masks).fold(nothing.clone(), |all, (value, mask)| {
            let value = self.select(mask, value, &nothing);
            self.binary(op, ty, [&all, &value], None)
        });
        let total = self.call(Some(Ty::of(ty)), &format!("vector.reduce.{name}.{}", all.ty.suffix()), &[&all]);
        let address = self.row_address(access);
        match self.table_for(access) {
            Some(table) => self.defer(table, &address, &total),
            None => drop(self.update(AtomicOp::Binary(op), ty, &address, total, None, is_contended)),
        }
    }

    fn table_for(&self, access: &Access) -> Option<Deferred> {
        self.deferred.iter().copied().find(|table| access.base == Base::Memory(table.memory))
    }

    /// Lets the lanes update a copy of the scalar, and swaps that in unless another thread came between.
    fn in_one_swap(&mut self, turns: &Turns, address: &Val) {
        let (ty, size) = (Ty { scalar: Scalar::Int(turns.ty.bits()), lanes: 0 }, turns.ty.bits() / 8);
        let [again, done] = ["swap", "swapped"].map(|stem| self.fresh(stem));
        self.fall_into(&again);
        let before = define!(self, ty, "load atomic {ty}, {address} monotonic, align {size}");
        let before = self.freeze(&before);
        let copy = Ty::POINTER.constant(self.stacked(&before, "copy"));
        self.in_turn(turns, true, |_, _| (copy.clone(), false));
        let after = self.load(ty, &copy.name);
        let outcome = define!(self, ty, "cmpxchg {address}, {before}, {after} monotonic monotonic");
        let is_swapped = define!(self, Ty::BOOL, "extractvalue {{ {ty}, i1 }} {outcome:#}, 1");
        let is_swapped = self.freeze(&is_swapped);
        emit!(self, "br {is_swapped}, label %{done}, label %{again}");
        self.block(&done);
    }

    /// Updates the scalar of each active lane. `place` gives its address, and whether other threads reach it.
    fn in_turn(&mut self, turns: &Turns, unrolls: bool, place: impl Fn(&mut Self, &Val) -> (Val, bool)) {
        let turn = |emitter: &mut Self, lane: &Val| {
            let (address, is_contended) = place(emitter, lane);
            let value = emitter.lane(&turns.value, lane);
            let expected = turns.expected.as_ref().map(|expected| emitter.lane(expected, lane));
            let found = emitter.update(turns.op, turns.ty, &address, value, expected, is_contended);
            if let Some(results) = &turns.results {
                let result = emitter.entry(results, found.ty, lane);
                emit!(emitter, "store {found}, {result}");
            }
        };
        self.for_each_lane(turns.mask.as_ref(), unrolls, turn);
    }

    /// Writes a loop over the active lanes and, if it `unrolls`, straight code for when all are.
    fn for_each_lane(&mut self, mask: Option<&Val>, unrolls: bool, turn: impl Fn(&mut Self, &Val)) {
        let lanes = self.layout.lanes;
        let bits = self.bits(&mask.cloned().unwrap_or_else(|| Ty::BOOL.times(lanes).constant(true)));
        let is_full = if unrolls { self.compare("icmp eq", &bits, &bits.ty.constant(-1)) } else { Ty::BOOL.zero() };
        let unrolled = |emitter: &mut Self| {
            (0..if unrolls { lanes } else { 0 }).for_each(|lane| turn(emitter, &Ty::I32.constant(lane)));
        };
        self.branch(&is_full, false, unrolled, |emitter| emitter.for_each_bit(&bits, &turn));
    }

    fn for_each_bit(&mut self, bits: &Val, body: impl FnOnce(&mut Self, &Val)) {
        let bits = self.resize(bits, Ty::I32, false);
        let waiting = self.stacked(&bits, "waiting");
        let [next, turn, done] = ["next", "turn", "turned"].map(|stem| self.fresh(stem));
        self.fall_into(&next);
        let bits = self.load(Ty::I32, &waiting);
        let is_over = self.compare("icmp eq", &bits, &Ty::I32.zero());
        emit!(self, "br {is_over}, label %{done}, label %{turn}");
        self.block(&turn);
        let lane = self.intrinsic("cttz", &[&bits, &Ty::BOOL.zero()]);
        body(self, &lane);
        let below = self.instruction("sub", &bits, &Ty::I32.constant(1));
        let rest = self.instruction("and", &bits, &below);
        emit!(self, "store {rest}, ptr {waiting}");
        emit!(self, "br label %{next}");
        self.block(&done);
    }

    /// Updates one scalar, and gives what was there.
    pub fn update(
        &mut self,
        op: AtomicOp,
        ty: Type,
        address: &Val,
        value: Val,
        expected: Option<Val>,
        is_contended: bool,
    ) -> Val {
        let word = Ty { scalar: Scalar::Int(ty.bits()), lanes: 0 };
        let value = if op == AtomicOp::Swap { self.cast("bitcast", &value, word) } else { value };
        let expected = expected.map(|expected| self.cast("bitcast", &expected, word));
        let found = match (is_contended, expected) {
            (true, Some(expected)) => {
                let outcome = define!(self, word, "cmpxchg {address}, {expected}, {value} monotonic monotonic");
                define!(self, word, "extractvalue {{ {word}, i1 }} {outcome:#}, 0")
            }
            (true, None) => define!(self, value.ty, "atomicrmw {} {address}, {value} monotonic", instruction(op, ty)),
            (false, expected) => {
                let found = self.load(value.ty, &address.name);
                let new = match (op, expected) {
                    (AtomicOp::Binary(op), _) => self.binary(op, ty, [&found, &value], None),
                    (AtomicOp::Swap, None) => value,
                    (AtomicOp::Swap, Some(expected)) => {
                        let matches = self.compare("icmp eq", &found, &expected);
                        self.select(&matches, &value, &found)
                    }
                };
                emit!(self, "store {new}, {address}");
                found
            }
        };
        let found = if is_contended { self.freeze(&found) } else { found };
        self.cast("bitcast", &found, Ty::of(ty))
    }

    fn lanes_of(&mut self, reg: Reg, vector: usize) -> Val {
        if self.plan.register(reg).wide { self.vectors(reg).swap_remove(vector) } else { self.scalar(reg) }
    }

    /// Stores a value in the stack slot that all atomic steps use for this role.
    fn stacked(&mut self, value: &Val, role: &str) -> String {
        let slot = self.stack_slot(format!("%{role}.{}", value.ty.suffix()), value.ty);
        emit!(self, "store {value}, ptr {slot}");
        slot
    }

    fn lane(&mut self, operand: &Val, lane: &Val) -> Val {
        if operand.ty.lanes == 0 {
            return operand.clone();
        }
        define!(self, operand.ty.times(0), "extractelement {operand}, {lane}")
    }

    fn entry(&mut self, slot: &str, ty: Ty, lane: &Val) -> Val {
        define!(self, Ty::POINTER, "getelementptr {ty}, ptr {slot}, {lane}")
    }
}

/// What `atomicrmw` calls an operation.
fn instruction(op: AtomicOp, ty: Type) -> &'static str {
    match op {
        AtomicOp::Swap => "xchg",
        AtomicOp::Binary(BinaryOp::Add) if ty.is_float() => "fadd",
        AtomicOp::Binary(BinaryOp::Add) => "add",
        AtomicOp::Binary(BinaryOp::And) => "and",
        AtomicOp::Binary(BinaryOp::Or) => "or",
        AtomicOp::Binary(BinaryOp::Xor) => "xor",
        AtomicOp::Binary(BinaryOp::Min) => "min",
        AtomicOp::Binary(BinaryOp::Max) => "max",
        AtomicOp::Binary(BinaryOp::MinUnsigned) => "umin",
        AtomicOp::Binary(BinaryOp::MaxUnsigned) => "umax",
        AtomicOp::Binary(_) => unreachable!("a verified kernel has no other atomic operation"),
    }
}
