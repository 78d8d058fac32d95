//! The plainest evaluator of the IR: one item after another, one statement after another.

use std::ops::ControlFlow::{self, Break, Continue};

use ka_runtime::backend::RawFault;
use ka_runtime::ir::{Address, AtomicOp, CompareOp, Counter, Kernel, Label, Op, Stmt, StmtKind, Type, Value};

use crate::job::{Job, Outcome};

/// Runs a job, and gives every fault. Panics if it breaks the IR's rules for accesses.
pub fn run(job: &Job) -> Outcome {
    let mut outcome = Outcome { contents: job.contents.clone(), faults: Vec::new() };
    let (kernel, [width, height, depth]) = (&job.kernel, job.grid.items);
    for params in &job.launches {
        for position in 0..width * height * depth {
            let mut item = Item {
                kernel,
                params,
                id: [position % width, position / width % height, position / width / height],
                values: vec![0; kernel.values.len()],
                vars: vec![0; kernel.vars.len()],
                slots: kernel.slots.iter().map(|slot| vec![None; slot.len as usize]).collect(),
                outcome: &mut outcome,
            };
            let _ = item.block(&kernel.body);
        }
    }
    outcome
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
    kernel: &'a Kernel,
    params: &'a [u64],
    id: [u32; 3],
    values: Vec<u64>,
    vars: Vec<u64>,
    slots: Vec<Vec<Option<u64>>>,
    outcome: &'a mut Outcome,
}

impl Item<'_> {
    fn bits(&self, value: Value) -> u64 {
        self.values[value.index()]
    }

    fn signed(&self, value: Value) -> i64 {
        self.kernel.ty(value).signed(self.bits(value))
    }

    fn block(&mut self, block: &[Stmt]) -> ControlFlow<Label> {
        block.iter().try_for_each(|stmt| self.stmt(&stmt.kind))
    }

    fn stmt(&mut self, kind: &StmtKind) -> ControlFlow<Label> {
        let within = |label: &Label, flow| if flow == Break(*label) { Continue(()) } else { flow };
        match kind {
            StmtKind::Let(value) => self.values[value.index()] = self.evaluate(*value),
            StmtKind::Declare(var, value) | StmtKind::Set(var, value) => self.vars[var.index()] = self.bits(*value),
            StmtKind::SetSlot { slot, index, value } => {
                let index = self.bits(*index) as usize;
                self.slots[slot.index()][index] = Some(self.bits(*value));
            }
            StmtKind::Store(address, value) => self.store(*address, *value),
            StmtKind::If { condition, then, otherwise } => {
                self.block(if self.bits(*condition) == 1 { then } else { otherwise })?;
            }
            StmtKind::Scope(label, body) => within(label, self.block(body))?,
            StmtKind::Loop { label, counter, body } => within(label, self.repeat(*counter, body))?,
            StmtKind::Exit(label) => return Break(*label),
            StmtKind::Barrier(_) | StmtKind::Share { .. } => unreachable!("the generator makes no groups"),
            StmtKind::Check { ok, .. } if self.bits(*ok) == 1 => {}
            StmtKind::Check { id, details, .. } => {
                let details = details.iter().map(|&detail| self.signed(detail)).collect();
                self.outcome.faults.push(RawFault { check: *id, details });
                return Break(Label::KERNEL);
            }
        }
        Continue(())
    }

    fn repeat(&mut self, counter: Option<Counter>, body: &[Stmt]) -> ControlFlow<Label> {
        let Some(Counter { value, start, end, signed }) = counter else {
            loop {
                self.block(body)?;
            }
        };
        let (ty, less) = (self.kernel.ty(value), if signed { CompareOp::Lt } else { CompareOp::LtUnsigned });
        let mut count = self.bits(start);
        while less.apply(ty, count, self.bits(end)) {
            self.values[value.index()] = count;
            self.block(body)?;
            count = count.wrapping_add(1) & ty.mask();
        }
        Continue(())
    }

    fn evaluate(&mut self, value: Value) -> u64 {
        let ty = self.kernel.ty(value);
        match self.kernel.op(value) {
            Op::Const(bits) => bits,
            Op::Param(word) => self.params[word as usize] & ty.mask(),
            Op::Id(axis) => self.id[usize::from(axis)].into(),
            Op::Get(var) => self.vars[var.index()],
            Op::GetSlot(slot, index) => self.slots[slot.index()][self.bits(index) as usize].expect("it was written"),
            Op::Lookup(table, index) => self.kernel.tables[table.index()].bits[self.bits(index) as usize],
            Op::Load(address) => self.load(address),
            Op::Atomic(AtomicOp::Swap, address, new) => {
                let old = self.load(address);
                self.store(address, new);
                old
            }
            op => arithmetic(op, ty, |operand| (self.kernel.ty(operand), self.bits(operand))),
        }
    }

    fn element(&self, address: Address) -> usize {
        self.signed(address.index).wrapping_add(address.displacement.into()) as usize
    }

    fn load(&self, address: Address) -> u64 {
        self.outcome.contents[address.buffer.index()].get(self.element(address), self.kernel.field(address))
    }

    fn store(&mut self, address: Address, value: Value) {
        let (element, bits) = (self.element(address), self.bits(value));
        self.outcome.contents[address.buffer.index()].set(element, self.kernel.field(address), bits);
    }
}
