//! Makes a plan from the IR: control flow and masks.
//!
//! Lanes that part from the others wait at the end of an arm, a scope or a loop. When no lane is left active, the
//! plan jumps to the nearest place where some may be waiting.

use ka_runtime::ir::{
    BinaryOp, Block, CheckId, CompareOp, Counter, Kernel, Label, Op, Stmt, StmtKind, Type, UnaryOp, Value, always_exits,
};
use ka_runtime::passes::uniformity::{Uniformity, arms_in_order};
use rustc_hash::FxHashSet;

use super::lower::Lowering;
use super::{Reg, Step};

/// The end of a construct.
#[derive(Clone, Copy)]
pub(super) struct Join {
    label: Label,
    /// Whether lanes may wait here while others still run.
    waits: bool,
    /// The lanes that have come. `None` if they are sure to be all that entered.
    arrived: Option<Reg>,
}

/// The statements that only some of the lanes may come out of.
pub(super) struct Thinning {
    statements: FxHashSet<*const Stmt>,
    label_depths: Vec<usize>,
}

impl Thinning {
    pub fn of(kernel: &Kernel, shapes: &Uniformity) -> Self {
        let mut thinning = Self { statements: FxHashSet::default(), label_depths: vec![0; kernel.last_label + 1] };
        thinning.block(shapes, &kernel.body, 1);
        thinning
    }

    /// The depth of the outermost label that some lanes may leave from the block without the others.
    fn block(&mut self, shapes: &Uniformity, block: &[Stmt], depth: usize) -> Option<usize> {
        let outermost = |stmt: &Stmt| {
            let left = match stmt.kind {
                StmtKind::Exit(label) => Some(label),
                StmtKind::Check { .. } => Some(Label::KERNEL),
                StmtKind::Scope(label, _) | StmtKind::Loop { label, .. } => {
                    self.label_depths[label.index()] = depth;
                    None
                }
                _ => None,
            };
            let own = left.filter(|&label| !shapes.label(label).is_uniform()).map(|it| self.label_depths[it.index()]);
            let outermost = stmt.blocks().filter_map(|inner| self.block(shapes, inner, depth + 1)).chain(own).min();
            if outermost.is_some_and(|outermost| outermost < depth) {
                self.statements.insert(stmt);
            }
            outermost
        };
        block.iter().filter_map(outermost).min()
    }
}

impl Lowering<'_> {
    pub(super) fn branch(&mut self, stmt: &Stmt, condition: Value, then: &Block, otherwise: &Block) {
        let condition = self.whole(condition);
        let arms = arms_in_order(then, otherwise);
        let [(first_when, first), (_, second)] = arms;
        if always_exits(first) {
            let leaving = self.equals(condition, first_when);
            match first[..] {
                [Stmt { kind: StmtKind::Exit(label), .. }] => self.exit_where(leaving, label),
                _ => self.divert(leaving, |lowering| lowering.block(first)),
            }
            return self.block(second);
        }
        let waits = self.plan.register(condition).wide;
        let join = self.open(stmt, Label::KERNEL, waits);
        let arm = |lowering: &mut Self, arm| {
            lowering.block(arm);
            lowering.arrive(join, lowering.mask);
        };
        if waits {
            for (when, block) in arms {
                let chosen = self.equals(condition, when);
                let lanes = self.binary(BinaryOp::And, self.mask, chosen);
                match block[..] {
                    [] => self.arrive(join, lanes),
                    _ => self.under(lanes, |lowering| arm(lowering, block)),
                }
            }
        } else {
            let [then, otherwise] = [then, otherwise].map(|block| self.nested(|lowering| arm(lowering, block)));
            self.steps.push(Step::If { condition, rare: false, then, otherwise });
        }
        self.close(join);
    }

    pub(super) fn scope(&mut self, stmt: &Stmt, label: Label, body: impl FnOnce(&mut Self)) {
        let join = self.open(stmt, label, !self.shapes.label(label).is_uniform());
        let step = self.within(join, |lowering| {
            body(lowering);
            lowering.arrive(join, lowering.mask);
        });
        self.steps.push(step);
        self.close(join);
    }

    pub(super) fn repeat(&mut self, stmt: &Stmt, label: Label, counter: Option<Counter>, body: &[Stmt]) {
        let next = counter.map(|counter| self.declare(self.shapes.value(counter.value), counter.start));
        let loses_lanes = self.thins(stmt) || !self.shapes.label(label).is_uniform();
        let running = loses_lanes.then(|| self.variable(Type::Bool, true));
        if let Some(running) = running {
            self.steps.push(Step::Copy(running, self.mask));
        }
        let pass = |lowering: &mut Self| {
            lowering.mask = running.unwrap_or(lowering.mask);
            match counter.zip(next) {
                Some((counter, next)) => lowering.counted_pass(label, counter, next, body),
                None => lowering.block(body),
            }
            lowering.steps.extend(running.map(|running| Step::Copy(running, lowering.mask)));
        };
        self.scope(stmt, label, |lowering| {
            let steps = lowering.nested(pass);
            lowering.steps.push(Step::Loop(steps));
        });
    }

    fn counted_pass(&mut self, label: Label, counter: Counter, next: Reg, body: &[Stmt]) {
        let now = self.snapshot(next);
        self.bind(counter.value, now);
        let reached = if counter.signed { CompareOp::Le } else { CompareOp::LeUnsigned };
        let done = self.compute(Type::Bool, Op::Compare(reached, self.whole(counter.end), self.whole(counter.value)));
        self.exit_where(done, label);
        self.block(body);
        let one = self.constant(self.kernel.ty(counter.value), 1);
        let after = self.binary(BinaryOp::Add, now, one);
        self.steps.push(Step::Copy(next, after));
    }

    pub(super) fn exit(&mut self, label: Label) {
        self.arrive_at(label, self.mask);
        if self.shapes.label(label).is_uniform() { self.steps.push(Step::Exit(label)) } else { self.abandon() }
    }

    pub(super) fn check(&mut self, ok: Value, check: CheckId, details: &[Value]) {
        let (ok, details) = (self.whole(ok), details.iter().map(|&detail| self.whole(detail)).collect());
        let failed = self.equals(ok, false);
        if !self.plan.register(ok).wide {
            return self.when(failed, true, |lowering| {
                lowering.steps.push(Step::Fault { lanes: lowering.mask, check, details });
                lowering.abandon();
            });
        }
        let lanes = self.binary(BinaryOp::And, self.mask, failed);
        self.mask = self.binary(BinaryOp::And, self.mask, ok);
        let any_failed = self.any(lanes);
        self.when(any_failed, true, |lowering| {
            lowering.steps.push(Step::Fault { lanes, check, details });
            lowering.abandon_if_idle();
        });
    }

    /// Leaves `label` in the lanes where `leaving` holds. Unlike [`Self::divert`] it needs no branch for them.
    fn exit_where(&mut self, leaving: Reg, label: Label) {
        if !self.plan.register(leaving).wide {
            return self.when(leaving, false, |lowering| lowering.exit(label));
        }
        let lanes = self.binary(BinaryOp::And, self.mask, leaving);
        self.arrive_at(label, lanes);
        self.go_on_without(leaving);
    }

    /// Runs an arm that always exits in the lanes where `leaving` holds.
    fn divert(&mut self, leaving: Reg, arm: impl FnOnce(&mut Self)) {
        if !self.plan.register(leaving).wide {
            return self.when(leaving, false, arm);
        }
        let lanes = self.binary(BinaryOp::And, self.mask, leaving);
        self.under(lanes, arm);
        let staying = self.equals(leaving, false);
        let left = self.binary(BinaryOp::And, self.mask, staying);
        // Only if some lanes have left can the rest be idle, which spares the usual way a test.
        let some_left = self.any(lanes);
        self.mask = left;
        self.when(some_left, false, Self::abandon_if_idle);
    }

    fn go_on_without(&mut self, leaving: Reg) {
        let staying = self.equals(leaving, false);
        self.mask = self.binary(BinaryOp::And, self.mask, staying);
        self.abandon_if_idle();
    }

    /// Runs an arm in `lanes`, if there are any, while the others wait.
    fn under(&mut self, lanes: Reg, arm: impl FnOnce(&mut Self)) {
        let join = Join { label: Label::new(self.plan.label_count), waits: true, arrived: None };
        self.plan.label_count += 1;
        let condition = self.any(lanes);
        let step = self.within(join, |lowering| {
            lowering.mask = lanes;
            arm(lowering);
        });
        self.steps.push(Step::If { condition, rare: false, then: vec![step], otherwise: Vec::new() });
    }

    fn within(&mut self, join: Join, body: impl FnOnce(&mut Self)) -> Step {
        self.joins.push(join);
        let steps = self.nested(body);
        self.joins.pop();
        Step::Scope(join.label, steps)
    }

    fn thins(&self, stmt: &Stmt) -> bool {
        !self.in_row && self.thinning.statements.contains(&std::ptr::from_ref(stmt))
    }

    fn open(&mut self, stmt: &Stmt, label: Label, waits: bool) -> Join {
        let arrived = self.thins(stmt).then(|| self.variable(Type::Bool, true));
        if let Some(arrived) = arrived {
            let nobody = self.constant(Type::Bool, 0);
            self.steps.push(Step::Copy(arrived, nobody));
        }
        Join { label, waits, arrived }
    }

    fn close(&mut self, join: Join) {
        if let Some(arrived) = join.arrived {
            self.mask = arrived;
            if join.waits {
                self.abandon_if_idle();
            }
        }
    }

    fn arrive_at(&mut self, label: Label, lanes: Reg) {
        if let Some(&join) = self.joins.iter().rev().find(|join| join.label == label) {
            self.arrive(join, lanes);
        }
    }

    fn arrive(&mut self, join: Join, lanes: Reg) {
        if let Some(arrived) = join.arrived {
            let all = if join.waits { self.binary(BinaryOp::Or, arrived, lanes) } else { lanes };
            self.steps.push(Step::Copy(arrived, all));
        }
    }

    /// Goes on with whichever lanes wait nearest.
    fn abandon(&mut self) {
        let nearest = self.joins.iter().rev().find(|join| join.waits);
        self.steps.push(Step::Exit(nearest.map_or(Label::KERNEL, |join| join.label)));
    }

    fn abandon_if_idle(&mut self) {
        let condition = self.any(self.mask);
        let otherwise = self.nested(Self::abandon);
        self.steps.push(Step::If { condition, rare: false, then: Vec::new(), otherwise });
    }

    fn when(&mut self, condition: Reg, rare: bool, body: impl FnOnce(&mut Self)) {
        let then = self.nested(body);
        self.steps.push(Step::If { condition, rare, then, otherwise: Vec::new() });
    }

    pub(super) fn any(&mut self, lanes: Reg) -> Reg {
        let to = self.temporary(Type::Bool, false);
        self.steps.push(Step::Any(to, lanes));
        to
    }

    fn equals(&mut self, condition: Reg, truth: bool) -> Reg {
        if truth {
            return condition;
        }
        let negated = self.negations.get(&condition).copied();
        negated.unwrap_or_else(|| self.compute(Type::Bool, Op::Unary(UnaryOp::Not, condition)))
    }
}
