//! Forwards variables to their reads, turns small branches into selects, and unrolls short loops.

use super::rewrite::{Copier, Rewrite};
use crate::ir::{BinaryOp, Block, Counter, Kernel, Label, Op, Stmt, StmtKind, UnaryOp, Value, Var, always_exits, walk};

/// A branch whose two sides together cost no more than this is computed on both sides.
const MOST_SPECULATED: usize = 16;
/// What a division or a square root costs, where other operations cost one.
const SLOW_OPERATION: usize = 8;
/// The most passes, and the most statements in all, of a loop that is unrolled.
const MOST_UNROLLED: (u64, u64) = (32, 512);

struct Simplifier<'a> {
    copier: Copier<'a>,
    /// What each new variable is known to hold here.
    known: Vec<Option<Value>>,
    /// The earlier contents of `known`, oldest first.
    trail: Vec<(Var, Option<Value>)>,
    /// Unrolling stops once the new kernel has this many values.
    most_values: usize,
}

pub fn simplify(kernel: &Kernel) -> Kernel {
    let most_values = 4 * kernel.values.len() + 4096;
    let mut simplifier = Simplifier { copier: Copier::new(kernel), known: Vec::new(), trail: Vec::new(), most_values };
    simplifier.append(&kernel.body);
    simplifier.copier.ir.finish()
}

/// The variables from outside a block that it sets.
pub fn outer_vars_set_in(block: &[Stmt]) -> Vec<Var> {
    let (mut set, mut declared) = (Vec::new(), rustc_hash::FxHashSet::default());
    walk(block, &mut |stmt| match stmt.kind {
        StmtKind::Declare(var, _) => drop(declared.insert(var)),
        StmtKind::Set(var, _) if declared.insert(var) => set.push(var),
        _ => {}
    });
    set
}

/// The labels that a block has an exit to.
pub fn exits_in(block: &[Stmt]) -> rustc_hash::FxHashSet<Label> {
    let mut labels = rustc_hash::FxHashSet::default();
    walk(block, &mut |stmt| labels.extend(if let StmtKind::Exit(label) = stmt.kind { Some(label) } else { None }));
    labels
}

impl<'a> Rewrite<'a> for Simplifier<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Let(value) if let Op::Get(var) = self.copier.old.op(*value) => {
                let new = self.get(self.copier.var(var));
                self.copier.set_value(*value, new);
            }
            StmtKind::Declare(var, value) | StmtKind::Set(var, value) => {
                self.copy(stmt);
                self.learn(self.copier.var(*var), Some(self.copier.value(*value)));
            }
            StmtKind::If { condition, then, otherwise }
                if self.copier.ir.kernel.constant(self.copier.value(*condition)).is_none() =>
            {
                let (then, otherwise) = (self.side(*condition, true, then), self.side(*condition, false, otherwise));
                self.branch(self.copier.value(*condition), then, otherwise);
            }
            StmtKind::Loop { label, counter: Some(counter), body }
                if let Some(passes) = self.unrolled_passes(counter, body) =>
            {
                self.unroll(*label, counter, passes, body);
                self.forget_old(body);
            }
            StmtKind::Loop { label, counter, body } => {
                let is_unrolled = counter.is_none() && self.unroll_to_exit(*label, body);
                self.forget_old(body);
                if !is_unrolled {
                    self.copy(stmt);
                }
            }
            StmtKind::Scope(_, body) => {
                self.copy(stmt);
                self.forget_old(body);
            }
            _ => self.copy(stmt),
        }
    }

    /// What is learnt inside a block ends with it.
    fn block(&mut self, block: &'a [Stmt]) -> Block {
        self.nested(|this| this.append(block))
    }
}

impl<'a> Simplifier<'a> {
    fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let (mark, at, trail) = (self.copier.ir.mark(), self.copier.ir.at, self.trail.len());
        build(self);
        for (var, earlier) in self.trail.drain(trail..).rev() {
            self.known[var.index()] = earlier;
        }
        self.copier.ir.at = at;
        self.copier.ir.take(mark)
    }

    /// What one side of a branch becomes, given that the old condition, and so what it negates, is settled there.
    fn side(&mut self, condition: Value, truth: bool, block: &'a [Stmt]) -> Block {
        let (outside, inside) = (self.copier.value(condition), self.copier.ir.boolean(truth));
        self.copier.set_value(condition, inside);
        let side = match self.copier.old.op(condition) {
            Op::Unary(UnaryOp::Not, negated) => self.side(negated, !truth, block),
            _ => self.block(block),
        };
        self.copier.set_value(condition, outside);
        side
    }

    fn learn(&mut self, var: Var, value: Option<Value>) {
        self.known.resize(self.copier.ir.kernel.vars.len(), None);
        self.trail.push((var, std::mem::replace(&mut self.known[var.index()], value)));
    }

    fn forget_old(&mut self, old: &[Stmt]) {
        outer_vars_set_in(old).into_iter().for_each(|var| self.learn(self.copier.var(var), None));
    }

    fn get(&mut self, var: Var) -> Value {
        self.known[var.index()].unwrap_or_else(|| {
            let value = self.copier.ir.get(var);
            self.learn(var, Some(value));
            value
        })
    }

    fn branch(&mut self, condition: Value, mut then: Block, mut otherwise: Block) {
        let costs = [&then, &otherwise].map(|side| side.iter().map(|stmt| self.cost(stmt)).sum::<Option<usize>>());
        if costs.into_iter().sum::<Option<usize>>().is_some_and(|cost| cost <= MOST_SPECULATED) {
            return self.select(condition, &then, &otherwise);
        }
        for side in [&then, &otherwise].into_iter().filter(|side| !always_exits(side)) {
            outer_vars_set_in(side).into_iter().for_each(|var| self.learn(var, None));
        }
        // Where one side leaves, the other follows the branch, so that it nests no deeper.
        let mut condition = condition;
        if then.is_empty() || always_exits(&otherwise) && !always_exits(&then) {
            (condition, then, otherwise) = (self.copier.ir.unary(UnaryOp::Not, condition), otherwise, then);
        }
        let rest = if always_exits(&then) { std::mem::take(&mut otherwise) } else { Block::new() };
        self.copier.ir.branch(condition, then, otherwise);
        rest.into_iter().for_each(|stmt| self.push(stmt));
    }

    fn push(&mut self, stmt: Stmt) {
        self.copier.ir.at = stmt.at;
        self.copier.ir.push(stmt.kind);
    }

    /// What it costs to run a new statement where it was not asked for, if that is harmless.
    fn cost(&self, stmt: &Stmt) -> Option<usize> {
        let StmtKind::Let(value) = stmt.kind else {
            return matches!(stmt.kind, StmtKind::Declare(..) | StmtKind::Set(..)).then_some(0);
        };
        use BinaryOp::{Div, DivUnsigned, Rem, RemUnsigned};
        match self.copier.ir.kernel.op(value) {
            Op::Get(_) => Some(0),
            Op::Binary(Div | DivUnsigned | Rem | RemUnsigned, ..) | Op::Unary(UnaryOp::Sqrt, _) => Some(SLOW_OPERATION),
            op => op.is_pure().then_some(1),
        }
    }

    /// Computes both sides, and gives each variable the value from the side that was meant.
    fn select(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) {
        let mut results = std::collections::BTreeMap::<Var, [Option<Value>; 2]>::new();
        for (side, block) in [then, otherwise].into_iter().enumerate() {
            let outer: rustc_hash::FxHashSet<Var> = outer_vars_set_in(block).into_iter().collect();
            for stmt in block {
                match stmt.kind {
                    // Reads after a write were forwarded, so those that remain want the value from before.
                    StmtKind::Let(_) => self.push(stmt.clone()),
                    StmtKind::Set(var, value) if outer.contains(&var) => {
                        results.entry(var).or_default()[side] = Some(value)
                    }
                    _ => {}
                }
            }
        }
        for (var, sides) in results {
            let [then, otherwise] = sides.map(|side| side.unwrap_or_else(|| self.get(var)));
            let value = self.copier.ir.select(condition, then, otherwise);
            self.copier.ir.push(StmtKind::Set(var, value));
            self.learn(var, Some(value));
        }
    }

    /// The first counter value and the number of passes, if the loop is to be unrolled.
    fn unrolled_passes(&self, counter: &Counter, body: &[Stmt]) -> Option<(u64, u64)> {
        let (kernel, ty) = (&self.copier.ir.kernel, self.copier.old.ty(counter.value));
        let (start, end) =
            (kernel.constant(self.copier.value(counter.start))?, kernel.constant(self.copier.value(counter.end))?);
        let is_empty = if counter.signed { ty.signed(start) >= ty.signed(end) } else { start >= end };
        let passes = if is_empty { 0 } else { end.wrapping_sub(start) & ty.mask() };
        (passes <= self.most_passes(body).max(1)).then_some((start, passes))
    }

    /// How many copies of a loop's body there is room for.
    fn most_passes(&self, body: &[Stmt]) -> u64 {
        if self.copier.ir.kernel.values.len() >= self.most_values {
            return 0;
        }
        let mut size = 0_u64;
        // Checks and their conditions are mostly proven away, so they do not count.
        walk(body, &mut |stmt| size += u64::from(is_work(self.copier.old, stmt)));
        MOST_UNROLLED.0.min(MOST_UNROLLED.1 / size.max(1))
    }

    /// Unrolls a loop without a counter if constants alone decide when it ends, and tells whether they do.
    fn unroll_to_exit(&mut self, label: Label, body: &'a [Stmt]) -> bool {
        let is_known = |var: Var| {
            let known = self.known.get(self.copier.var(var).index()).copied().flatten();
            known.is_some_and(|value| self.copier.ir.kernel.constant(value).is_some())
        };
        if !outer_vars_set_in(body).into_iter().any(is_known) {
            return false;
        }
        let (most, label, mut passes) = (self.most_passes(body), self.copier.renew_label(label), 0);
        let unrolled = self.nested(|this| {
            let mut pass = this.copier.ir.mark();
            while passes < most
                && this.copier.ir.is_reachable()
                && !exits_in(this.copier.ir.since(pass)).contains(&label)
            {
                (pass, passes) = (this.copier.ir.mark(), passes + 1);
                this.append(body);
            }
        });
        let has_ended = always_exits(&unrolled);
        if has_ended {
            self.copier.ir.push(StmtKind::Scope(label, unrolled));
        }
        has_ended
    }

    fn unroll(&mut self, label: Label, counter: &Counter, (start, passes): (u64, u64), body: &'a [Stmt]) {
        let label = self.copier.renew_label(label);
        let body = self.nested(|this| {
            for pass in 0..passes {
                let value = this.copier.ir.constant(this.copier.old.ty(counter.value), start.wrapping_add(pass));
                this.copier.set_value(counter.value, value);
                this.append(body);
            }
        });
        self.copier.ir.push(StmtKind::Scope(label, body));
    }
}

fn is_work(kernel: &Kernel, stmt: &Stmt) -> bool {
    match stmt.kind {
        StmtKind::Let(value) => !matches!(kernel.op(value), Op::Compare(..) | Op::Select(..) | Op::Get(_)),
        StmtKind::Check { .. } | StmtKind::Declare(..) | StmtKind::Set(..) => false,
        _ => true,
    }
}
