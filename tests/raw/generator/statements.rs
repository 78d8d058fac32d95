//! Random control flow and assignments.

use ka_runtime::ir::BinaryOp::{Add, Min, MinUnsigned};
use ka_runtime::ir::{Block, CheckId, CompareOp, Label, MAX_CHECK_DETAILS, StmtKind, Type, UnaryOp};

use super::{Generator, Spread};

const MAX_DEPTH: usize = 5;
const MAX_PASSES: usize = 4;

impl Generator<'_> {
    pub(super) fn body(&mut self) {
        while self.budget > 0 {
            self.statement(0);
        }
        for (var, _) in self.vars.clone() {
            // The others are dead once their last loop ends, which backends may exploit.
            if !self.one_in(4) {
                let value = self.draft.ir.get(var);
                self.observe(value);
            }
        }
        self.store_digest();
    }

    /// The block that `build` appends. What it defines is not visible afterwards.
    pub(super) fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let (mark, values, vars) = (self.draft.ir.mark(), self.values.len(), self.vars.len());
        build(self);
        self.values.truncate(values);
        self.vars.truncate(vars);
        self.draft.ir.take(mark)
    }

    fn labelled(&mut self, build: impl FnOnce(&mut Self, Label)) -> (Label, Block) {
        let label = self.draft.ir.label();
        self.labels.push(label);
        let block = self.nested(|this| build(this, label));
        self.labels.pop();
        (label, block)
    }

    /// A few statements, and at times an exit after them.
    fn statements(&mut self, depth: usize, exits_one_in: usize) {
        for _ in 0..self.rng.usize(1..7) {
            if self.draft.ir.is_reachable() {
                self.statement(depth);
            }
        }
        if self.one_in(exits_one_in)
            && let Some(&label) = self.rng.choice(&self.labels)
        {
            self.draft.ir.push(StmtKind::Exit(label));
        }
    }

    fn statement(&mut self, depth: usize) {
        self.budget = self.budget.saturating_sub(1);
        let (nests, spread) = (depth < MAX_DEPTH && self.budget > 0, self.spread());
        match self.rng.u8(..28) {
            0..3 if nests => self.branch(depth + 1, spread),
            3 if nests => {
                let (label, body) = self.labelled(|this, _| this.statements(depth + 1, 6));
                self.draft.ir.push(StmtKind::Scope(label, body));
            }
            4 | 5 if nests => self.counted_loop(depth + 1, spread),
            6 if nests => self.open_loop(depth + 1, spread),
            7..10 if let Some(&label) = self.rng.choice(&self.labels) => {
                let condition = self.condition(spread);
                let then = self.nested(|this| this.draft.ir.push(StmtKind::Exit(label)));
                let (then, otherwise) = if self.one_in(4) { (Vec::new(), then) } else { (then, Vec::new()) };
                self.draft.ir.branch(condition, then, otherwise);
            }
            10 if self.one_in(3) => self.end_some_items(),
            11 | 12 => {
                let ty = self.any_type();
                let initial = self.operand(ty, spread);
                self.vars.push((self.draft.ir.declare(initial), spread));
            }
            13..16 => self.assign(),
            16 => {
                let (slot, ty, index) = self.slot_entry(spread);
                let value = self.operand(ty, Spread::Item);
                self.draft.ir.push(StmtKind::SetSlot { slot, index, value });
            }
            17..20 => self.store(),
            20 => self.guarded_load(),
            _ => self.expression(),
        }
    }

    /// Sets a variable. Its old value stays visible, which catches a `Get` that does not copy.
    fn assign(&mut self) {
        let Some(&(var, spread)) = self.rng.choice(&self.vars) else { return };
        let old = self.draft.ir.get(var);
        let ty = self.draft.ir.kernel.ty(old);
        let mut new = self.operand(ty, spread);
        if ty != Type::Bool && self.rng.bool() {
            new = self.draft.ir.binary(Add, old, new);
            if ty.is_float() && !self.exact_floats {
                new = self.bounded(new);
            }
        }
        self.draft.ir.push(StmtKind::Set(var, new));
        self.values.push((old, spread));
    }

    fn branch(&mut self, depth: usize, spread: Spread) {
        let condition = if self.one_in(4) { self.operand(Type::Bool, spread) } else { self.condition(spread) };
        let then = self.nested(|this| this.statements(depth, 3));
        let otherwise = if self.rng.bool() { self.nested(|this| this.statements(depth, 5)) } else { Vec::new() };
        self.draft.ir.branch(condition, then, otherwise);
    }

    fn counted_loop(&mut self, depth: usize, spread: Spread) {
        let (ty, signed) = (self.integer_type(), self.rng.bool());
        let start = match self.rng.u8(..4) {
            0 => self.draft.ir.integer(ty, 0),
            // Counts up to the greatest integer, or past the point where the other signedness wraps.
            1 => self.draft.ir.constant(ty, (ty.mask() >> self.rng.u8(..2)) - self.rng.u64(..3)),
            2 => self.operand(ty, Spread::Launch),
            _ => self.operand(ty, spread),
        };
        let passes = self.below(ty, MAX_PASSES + 1, spread);
        let mut end = self.draft.ir.binary(Add, start, passes);
        if self.one_in(4) {
            let other = self.operand(ty, spread);
            end = self.draft.ir.binary(if signed { Min } else { MinUnsigned }, end, other);
        }
        let counter = self.draft.ir.counter(start, end, signed);
        let (label, body) = self.labelled(|this, _| {
            this.values.push((counter.value, spread));
            this.observe(counter.value);
            this.pass(depth);
        });
        self.draft.ir.push(StmtKind::Loop { label, counter: Some(counter), body });
    }

    /// A loop that counts a variable down, and tests it before or after each pass.
    fn open_loop(&mut self, depth: usize, spread: Spread) {
        let passes = self.below(Type::I32, MAX_PASSES + 1, spread);
        let fuel = self.draft.ir.declare(passes);
        let burn = |this: &mut Self, label| {
            let ir = &mut this.draft.ir;
            let left = ir.get(fuel);
            let is_spent = ir.compare_with(CompareOp::Le, left, 0);
            ir.exit_if(is_spent, label);
            let less = ir.binary_with(Add, left, -1);
            ir.push(StmtKind::Set(fuel, less));
            this.values.push((left, spread));
        };
        let (label, body) = self.labelled(|this, label| {
            if this.one_in(3) {
                this.pass(depth);
                burn(this, label);
            } else {
                burn(this, label);
                this.pass(depth);
            }
        });
        self.draft.ir.push(StmtKind::Loop { label, counter: None, body });
        let left = self.draft.ir.get(fuel);
        self.values.push((left, spread));
    }

    /// A loop's statements, at times in the scope that `continue` leaves.
    fn pass(&mut self, depth: usize) {
        if self.one_in(3) {
            let (label, body) = self.labelled(|this, _| this.statements(depth, 8));
            self.draft.ir.push(StmtKind::Scope(label, body));
        } else {
            self.statements(depth, 16);
        }
    }

    fn end_some_items(&mut self) {
        let ends = if self.one_in(8) { self.condition(Spread::Row) } else { self.rare_condition() };
        if self.limits.queued || self.rng.bool() {
            let then = self.nested(|this| this.draft.ir.push(StmtKind::Exit(Label::KERNEL)));
            return self.draft.ir.branch(ends, then, Vec::new());
        }
        let mut details = Vec::new();
        for _ in 0..self.rng.usize(..=MAX_CHECK_DETAILS) {
            let ty = self.integer_type();
            details.push(self.operand(ty, Spread::Item));
        }
        let ok = self.draft.ir.unary(UnaryOp::Not, ends);
        self.draft.ir.check(ok, CheckId::new(self.rng.usize(..1000)), details);
    }
}
