//! Copies a kernel statement by statement, so that a pass need only say what it does differently.

use crate::ir::{Address, Block, Builder, Counter, Kernel, Label, Op, Stmt, StmtKind, Value, Var};

/// The most that [`Address::displacement`] can hold, either way.
const MOST_DISPLACEMENT: i64 = (1 << 24) - 1;

/// The new kernel, and what each of the old one's handles has become in it.
pub struct Copier<'a> {
    pub old: &'a Kernel,
    pub ir: Builder,
    values: Vec<Value>,
    vars: Vec<Var>,
    labels: Vec<Label>,
}

impl<'a> Copier<'a> {
    pub fn new(old: &'a Kernel) -> Self {
        Self {
            old,
            ir: Builder::new(old),
            values: vec![Value::new(0); old.values.len()],
            vars: vec![Var::new(0); old.vars.len()],
            labels: vec![Label::KERNEL; old.last_label + 1],
        }
    }

    pub fn value(&self, old: Value) -> Value {
        self.values[old.index()]
    }

    pub fn set_value(&mut self, old: Value, new: Value) {
        self.values[old.index()] = new;
    }

    pub fn var(&self, old: Var) -> Var {
        self.vars[old.index()]
    }

    /// A new label, which the old one means from now on.
    pub fn renew_label(&mut self, old: Label) -> Label {
        self.labels[old.index()] = self.ir.label();
        self.labels[old.index()]
    }

    /// A new counter over the same range, which the old one means from now on.
    pub fn renew_counter(&mut self, old: Counter) -> Counter {
        let new = self.ir.counter(self.value(old.start), self.value(old.end), old.signed);
        self.set_value(old.value, new.value);
        new
    }

    /// Takes over what another copier of the same kernel has made of the handles that a statement defines.
    pub fn adopt(&mut self, other: &Self, stmt: &Stmt) {
        if let StmtKind::Let(value) | StmtKind::Loop { counter: Some(Counter { value, .. }), .. } = stmt.kind {
            self.set_value(value, other.value(value));
        }
        match stmt.kind {
            StmtKind::Declare(var, _) => self.vars[var.index()] = other.var(var),
            StmtKind::Scope(label, _) | StmtKind::Loop { label, .. } => {
                self.labels[label.index()] = other.labels[label.index()];
            }
            _ => {}
        }
    }

    /// The operation on the new kernel's handles.
    pub fn op(&self, old: Op) -> Op {
        match old.map_operands(|value| self.value(value)) {
            Op::Get(var) => Op::Get(self.var(var)),
            op => op.address().map_or(op, |address| op.with_address(self.displaced(address))),
        }
    }

    /// A new address with its index's constant part as the displacement, so that neighbours share an index.
    pub fn displaced(&self, address: Address) -> Address {
        let (index, constant) = self.ir.split_constant(address.index);
        match constant.checked_add(address.displacement.into()) {
            Some(sum) if sum.unsigned_abs() <= MOST_DISPLACEMENT as u64 => {
                Address { index, displacement: sum as i32, ..address }
            }
            _ => address,
        }
    }
}

/// A pass that builds a new kernel from an old one.
pub trait Rewrite<'a>: Sized {
    fn copier(&mut self) -> &mut Copier<'a>;

    /// Appends what a statement becomes.
    fn stmt(&mut self, stmt: &'a Stmt) {
        self.copy(stmt);
    }

    /// Appends what some statements become.
    fn append(&mut self, block: &'a [Stmt]) {
        for stmt in block {
            if !self.copier().ir.is_reachable() {
                break;
            }
            self.copier().ir.at = stmt.at;
            self.stmt(stmt);
        }
    }

    /// What some statements become, as a nested block.
    fn block(&mut self, block: &'a [Stmt]) -> Block {
        let (mark, at) = (self.copier().ir.mark(), self.copier().ir.at);
        self.append(block);
        self.copier().ir.at = at;
        self.copier().ir.take(mark)
    }

    /// Appends a loop whose counter, if it has one, is already mapped.
    fn append_loop(&mut self, label: Label, counter: Option<Counter>, body: &'a [Stmt]) {
        let label = self.copier().renew_label(label);
        let body = self.block(body);
        self.copier().ir.push(StmtKind::Loop { label, counter, body });
    }

    /// Appends the statement as it is, but for what the builder simplifies.
    fn copy(&mut self, stmt: &'a Stmt) {
        let copier = self.copier();
        match &stmt.kind {
            StmtKind::Let(value) => {
                let new = copier.ir.value(copier.old.ty(*value), copier.op(copier.old.op(*value)));
                copier.set_value(*value, new);
            }
            StmtKind::Declare(var, value) => copier.vars[var.index()] = copier.ir.declare(copier.value(*value)),
            StmtKind::Set(var, value) => copier.ir.push(StmtKind::Set(copier.var(*var), copier.value(*value))),
            StmtKind::SetSlot { slot, index, value } => {
                copier.ir.push(StmtKind::SetSlot {
                    slot: *slot,
                    index: copier.value(*index),
                    value: copier.value(*value),
                });
            }
            StmtKind::Store(address, value) => {
                let address = copier.displaced(Address { index: copier.value(address.index), ..*address });
                copier.ir.push(StmtKind::Store(address, copier.value(*value)));
            }
            StmtKind::If { condition, then, otherwise } => {
                let condition = copier.value(*condition);
                if let Some(truth) = copier.ir.kernel.constant(condition) {
                    return self.append(if truth == 0 { otherwise } else { then });
                }
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                self.copier().ir.branch(condition, then, otherwise);
            }
            StmtKind::Scope(label, body) => {
                let (label, body) = (copier.renew_label(*label), self.block(body));
                self.copier().ir.push(StmtKind::Scope(label, body));
            }
            StmtKind::Loop { label, counter, body } => {
                let counter = counter.map(|old| copier.renew_counter(old));
                self.append_loop(*label, counter, body);
            }
            StmtKind::Barrier(_) => copier.ir.push(stmt.kind.clone()),
            StmtKind::Share { buffer, extents, zeroed } => {
                let extents = extents.iter().map(|extent| copier.value(*extent)).collect();
                copier.ir.push(StmtKind::Share { buffer: *buffer, extents, zeroed: *zeroed });
            }
            StmtKind::Exit(label) => copier.ir.push(StmtKind::Exit(copier.labels[label.index()])),
            StmtKind::Check { ok, id, details } => {
                copier.ir.check(copier.value(*ok), *id, details.iter().map(|detail| copier.value(*detail)).collect());
            }
        }
    }
}
