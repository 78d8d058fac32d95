//! Finds what the items of one bundle have in common.

use rustc_hash::FxHashSet;

use crate::ir::{Kernel, Label, Op, Stmt, StmtKind, Value, Var};

/// What may differ among the items of a bundle.
#[derive(Default)]
pub struct Variance {
    pub values: FxHashSet<Value>,
    pub vars: FxHashSet<Var>,
    /// The labels that some items may leave without the others.
    labels: FxHashSet<Label>,
}

impl Variance {
    /// `coordinate` is what tells the items apart. Checks and the `guard` part none, since all give up if one does.
    pub fn of(kernel: &Kernel, coordinate: Op, guard: Option<&Stmt>) -> Self {
        let mut variance = Self::default();
        variance.values.extend(kernel.live_values().into_iter().filter(|value| kernel.op(*value) == coordinate));
        loop {
            let known = variance.count();
            for stmt in kernel.body.iter().filter(|stmt| guard.is_none_or(|guard| !std::ptr::eq(*stmt, guard))) {
                variance.visit(kernel, stmt, false);
            }
            if variance.count() == known {
                return variance;
            }
        }
    }

    fn count(&self) -> usize {
        self.values.len() + self.vars.len() + self.labels.len()
    }

    fn visit(&mut self, kernel: &Kernel, stmt: &Stmt, is_apart: bool) {
        let differs = is_apart || self.differs(kernel, stmt);
        match stmt.kind {
            StmtKind::Let(value) if differs => drop(self.values.insert(value)),
            StmtKind::Declare(var, _) | StmtKind::Set(var, _) if differs => drop(self.vars.insert(var)),
            StmtKind::Exit(label) if differs => drop(self.labels.insert(label)),
            _ => stmt.blocks().flatten().for_each(|inner| self.visit(kernel, inner, differs)),
        }
    }

    /// Whether each item must run a statement for itself, with all that is inside it.
    pub fn differs(&self, kernel: &Kernel, stmt: &Stmt) -> bool {
        let mut has_varying_operand = false;
        kernel.for_each_operand(stmt, |operand| has_varying_operand |= self.values.contains(&operand));
        match stmt.kind {
            StmtKind::Let(value) => match kernel.op(value) {
                Op::Any(_) => false,
                Op::Get(var) => self.vars.contains(&var),
                Op::Ballot(_) | Op::Shuffle(..) => true,
                op => has_varying_operand || op.has_effect() || self.values.contains(&value),
            },
            StmtKind::Declare(var, _) | StmtKind::Set(var, _) => has_varying_operand || self.vars.contains(&var),
            StmtKind::Scope(label, _) | StmtKind::Loop { label, .. } => has_varying_operand || self.parts_at(label),
            _ => has_varying_operand,
        }
    }

    /// Whether some items may leave a label without the others.
    pub fn parts_at(&self, label: Label) -> bool {
        self.labels.contains(&label)
    }
}
