//! Turns checks into code that writes the first fault to a buffer.
//!
//! A record is a row of `I32`s: a flag, the check's number, and the two halves of each detail.

use super::rewrite::{Copier, Rewrite};
use crate::backend::RawFault;
use crate::ir::{
    Address, AtomicOp, Block, BufferId, Builder, CheckId, CompareOp, Kernel, Label, MAX_CHECK_DETAILS, Op, Slot,
    SlotId, Stmt, StmtKind, Type, UnaryOp, Value, Var, walk,
};

/// The `I32`s in a record.
pub const RECORD_WORDS: usize = 2 + 2 * MAX_CHECK_DETAILS;

/// The fault in a record's bytes, if it holds one.
pub fn read_record(bytes: &[u8]) -> Option<RawFault> {
    let (head, details) = bytes.split_at(8);
    let [flag, check] = [0, 1].map(|word| u32::from_le_bytes(head.as_chunks().0[word]));
    let details = details.as_chunks().0.iter().map(|detail| i64::from_le_bytes(*detail));
    (flag != 0).then(|| RawFault { check: CheckId::new(check as usize), details: details.collect() })
}

struct Recorder<'a> {
    copier: Copier<'a>,
    /// What a failed check leaves, to reach the code that writes the record.
    failure: Label,
    words: Words,
}

/// Where the record's words after the flag wait to be written.
enum Words {
    Vars(Vec<Var>),
    Slot(SlotId),
}

impl Words {
    fn get(&self, ir: &mut Builder, place: usize) -> Value {
        match *self {
            Self::Vars(ref vars) => ir.get(vars[place]),
            Self::Slot(slot) => {
                let index = ir.integer(Type::I32, place as i64);
                ir.value(Type::I32, Op::GetSlot(slot, index))
            }
        }
    }

    fn set(&self, ir: &mut Builder, place: usize, value: Value) {
        let statement = match *self {
            Self::Vars(ref vars) => StmtKind::Set(vars[place], value),
            Self::Slot(slot) => StmtKind::SetSlot { slot, index: ir.integer(Type::I32, place as i64), value },
        };
        ir.push(statement);
    }
}

/// The parameter word `record` holds the place in `buffer` of this launch's record. With `in_slot` the details
/// wait in a private array, which unlike variables costs a vector of items nothing until one fails.
///
/// Gives the label that a failed check leaves too, or `None` for a kernel with no checks.
pub fn record_faults(kernel: &Kernel, buffer: BufferId, record: u32, in_slot: bool) -> Option<(Kernel, Label)> {
    let mut most_details = None;
    walk(&kernel.body, &mut |stmt| {
        if let StmtKind::Check { details, .. } = &stmt.kind {
            most_details = most_details.max(Some(details.len()));
        }
    });
    let mut copier = Copier::new(kernel);
    let zero = copier.ir.integer(Type::I32, 0);
    let len = 1 + 2 * most_details?;
    let words = match in_slot {
        true => Words::Slot(copier.ir.slot(Slot { ty: Type::I32, len: len as u32 })),
        false => Words::Vars((0..len).map(|_| copier.ir.declare(zero)).collect()),
    };
    let mut recorder = Recorder { failure: copier.ir.label(), copier, words };

    let mark = recorder.copier.ir.mark();
    recorder.append(&kernel.body);
    let Recorder { copier: Copier { mut ir, .. }, failure, words } = recorder;
    ir.push(StmtKind::Exit(Label::KERNEL));
    let body = ir.take(mark);
    ir.push(StmtKind::Scope(failure, body));

    let index = ir.value(Type::I32, Op::Param(record));
    let address = |displacement| Address { buffer, index, displacement, field: 0 };
    let one = ir.integer(Type::I32, 1);
    let earlier = ir.value(Type::I32, Op::Atomic(AtomicOp::Swap, address(0), one));
    let is_first = ir.compare_with(CompareOp::Eq, earlier, 0);
    let stores = ir.block(|ir| {
        for place in 0..len {
            let word = words.get(ir, place);
            ir.push(StmtKind::Store(address(1 + place as i32), word));
        }
    });
    ir.branch(is_first, stores, Block::new());
    Some((ir.finish(), failure))
}

impl<'a> Rewrite<'a> for Recorder<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let StmtKind::Check { ok, id, details } = &stmt.kind else { return self.copy(stmt) };
        let details: Vec<Value> = details.iter().map(|detail| self.copier.value(*detail)).collect();
        let fails = self.copier.ir.unary(UnaryOp::Not, self.copier.value(*ok));
        let failure = self.copier.ir.block(|ir| {
            let mut words = vec![ir.integer(Type::I32, id.index() as i64)];
            words.extend(details.into_iter().flat_map(|detail| ir.halves(detail)));
            words.into_iter().enumerate().for_each(|(place, word)| self.words.set(ir, place, word));
            ir.push(StmtKind::Exit(self.failure));
        });
        self.copier.ir.branch(fails, failure, Block::new());
    }
}
