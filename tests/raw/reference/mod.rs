//! The plainest evaluator of the IR: one item after another, one statement after another.

mod group;

use std::cell::RefCell;
use std::ops::ControlFlow::{self, Break, Continue};

use ka_runtime::backend::{Grid, RawFault};
use ka_runtime::ir::{Address, AtomicOp, CompareOp, Counter, Label, Op, Stmt, StmtKind, Type, Value};

use crate::job::{Job, Outcome};

/// Runs a job, and gives every fault. Panics if it breaks the IR's rules for accesses.
pub fn run(job: &Job) -> Outcome {
    let outcome = RefCell::new(Outcome { contents: job.contents.clone(), faults: Vec::new() });
    let (kernel, Grid { items, group }) = (&job.kernel, job.grid);
    for params in &job.launches {
        let item = |id| Item {
            job,
            params,
            id,
            values: vec![0; kernel.values.len()],
            vars: vec![0; kernel.vars.len()],
            slots: kernel.slots.iter().map(|slot| vec![None; slot.len as usize]).collect(),
            outcome: &outcome,
        };
        if !kernel.cooperative {
            coordinates(items).for_each(|id| _ = item(id).block(&kernel.body));
            continue;
        }
        for place in coordinates(job.grid.groups()) {
            let ids = coordinates(group).map(|local| [0, 1, 2].map(|axis| place[axis] * group[axis] + local[axis]));
            let _ = group::block(&mut Vec::from_iter(ids.map(item)), &kernel.body);
            for (number, _) in kernel.buffers.iter().enumerate().filter(|(_, buffer)| buffer.shared.is_some()) {
                outcome.borrow_mut().contents[number] = job.contents[number].clone();
            }
        }
    }
    outcome.into_inner()
}

/// The points of a box, x fastest.
fn coordinates([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..width * height * depth).map(move |place| [place % width, place / width % height, place / width / height])
}

/// How control goes on after the scope or loop with this label.
fn within(label: Label, flow: ControlFlow<Label>) -> ControlFlow<Label> {
    if flow == Break(label) { Continue(()) } else { flow }
}

/// The result of type `ty` of an arithmetic operation, given the type and bits of each operand.
pub fn arithmetic(op: Op, ty: Type, operand: impl Fn(Value) -> (Type, u64)) -> u64 {
    let bits = |value| operand(value).1;
    match op {
        Op::Unary(op, a) => op.apply(ty, bits(a)),
        Op::Binary(op, a, b) => op.apply(ty, bits(a), bits(b)),
        Op::Compare(op, a, b) => op.apply(operand(a).0, bits(a), bits(b)).into(),
        Op::Fma(a, b, c) => ty.fma(bits(a), bits(b), bits(c)),
        Op::Select(condition, a, b) => bits(if bits(condition) == 1 { a } else { b }),
        Op::Convert(conversion, a) => conversion.apply(operand(a).0, ty, bits(a)),
        _ => panic!("{op:?} is not arithmetic"),
    }
}

struct Item<'a> {
    job: &'a Job,
    params: &'a [u64],
    id: [u32; 3],
    values: Vec<u64>,
    vars: Vec<u64>,
    slots: Vec<Vec<Option<u64>>>,
    outcome: &'a RefCell<Outcome>,
}

impl Item<'_> {
    fn bits(&self, value: Value) -> u64 {
        self.values[value.index()]
    }

    fn signed(&self, value: Value) -> i64 {
        self.job.kernel.ty(value).signed(self.bits(value))
    }

    fn block(&mut self, block: &[Stmt]) -> ControlFlow<Label> {
        block.iter().try_for_each(|stmt| self.stmt(&stmt.kind))
    }

    fn stmt(&mut self, kind: &StmtKind) -> ControlFlow<Label> {
        match kind {
            StmtKind::Let(value) => self.values[value.index()] = self.evaluate(*value),
            StmtKind::Declare(var, value) | StmtKind::Set(var, value) => self.vars[var.index()] = self.bits(*value),
            StmtKind::SetSlot { slot, index, value } => {
                let index = self.bits(*index) as usize;
                self.slots[slot.index()][index] = Some(self.bits(*value));
            }
            StmtKind::Store(address, value) => _ = self.update(*address, |_| self.bits(*value)),
            StmtKind::If { condition, then, otherwise } => {
                self.block(if self.bits(*condition) == 1 { then } else { otherwise })?;
            }
            StmtKind::Scope(label, body) => within(*label, self.block(body))?,
            StmtKind::Loop { label, counter, body } => within(*label, self.repeat(*counter, body))?,
            StmtKind::Exit(label) => return Break(*label),
            StmtKind::Barrier(_) | StmtKind::Share { .. } => panic!("an item cannot do {kind:?} alone"),
            StmtKind::Check { ok, .. } if self.bits(*ok) == 1 => {}
            StmtKind::Check { id, details, .. } => {
                let details = details.iter().map(|&detail| self.signed(detail)).collect();
                self.outcome.borrow_mut().faults.push(RawFault { check: *id, details });
                return Break(Label::KERNEL);
            }
        }
        Continue(())
    }

    fn repeat(&mut self, counter: Option<Counter>, body: &[Stmt]) -> ControlFlow<Label> {
        (0..).map_while(|pass| self.begins_pass(counter, pass).then(|| self.block(body))).try_for_each(|flow| flow)
    }

    /// Sets a loop's counter for the pass with this number, and says whether that pass runs.
    fn begins_pass(&mut self, counter: Option<Counter>, pass: u64) -> bool {
        let Some(Counter { value, start, end, signed }) = counter else { return true };
        let (ty, less) = (self.job.kernel.ty(value), if signed { CompareOp::Lt } else { CompareOp::LtUnsigned });
        self.values[value.index()] = self.bits(start).wrapping_add(pass) & ty.mask();
        less.apply(ty, self.bits(value), self.bits(end))
    }

    fn evaluate(&mut self, value: Value) -> u64 {
        let ty = self.job.kernel.ty(value);
        match self.job.kernel.op(value) {
            Op::Const(bits) => bits,
            Op::Param(word) => self.params[word as usize] & ty.mask(),
            Op::Id(axis) => self.id[usize::from(axis)].into(),
            Op::Local(axis) => (self.id[usize::from(axis)] % self.job.grid.group[usize::from(axis)]).into(),
            Op::Group(axis) => (self.id[usize::from(axis)] / self.job.grid.group[usize::from(axis)]).into(),
            Op::Get(var) => self.vars[var.index()],
            Op::GetSlot(slot, index) => self.slots[slot.index()][self.bits(index) as usize].expect("it was written"),
            Op::Lookup(table, index) => self.job.kernel.tables[table.index()].bits[self.bits(index) as usize],
            Op::Load(address) => self.load(address),
            Op::Atomic(AtomicOp::Swap, address, new) => self.update(address, |_| self.bits(new)),
            Op::Atomic(AtomicOp::Binary(op), address, a) => self.update(address, |old| op.apply(ty, old, self.bits(a))),
            Op::CompareSwap(address, expected, new) => {
                self.update(address, |old| if old == self.bits(expected) { self.bits(new) } else { old })
            }
            op => arithmetic(op, ty, |operand| (self.job.kernel.ty(operand), self.bits(operand))),
        }
    }

    fn element(&self, address: Address) -> usize {
        self.signed(address.index).wrapping_add(address.displacement.into()) as usize
    }

    fn load(&self, address: Address) -> u64 {
        self.outcome.borrow().contents[address.buffer.index()]
            .get(self.element(address), self.job.kernel.field(address))
    }

    /// Replaces a scalar, and gives the old one.
    fn update(&self, address: Address, new: impl FnOnce(u64) -> u64) -> u64 {
        let (old, field) = (self.load(address), self.job.kernel.field(address));
        self.outcome.borrow_mut().contents[address.buffer.index()].set(self.element(address), field, new(old));
        old
    }
}
