//! Turns checks into code that writes the first fault to a buffer.
//!
//! A record is a row of `I32`s: a flag, the check's number, and the two halves of each detail.

use super::rewrite::{Copier, Rewrite};
use crate::backend::RawFault;
use crate::ir::{
    Address, AtomicOp, Block, BufferId, CheckId, CompareOp, Kernel, Label, MAX_CHECK_DETAILS, Op, Stmt, StmtKind, Type,
    UnaryOp, Value, Var, walk,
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
    /// The record's words after the flag.
    words: Vec<Var>,
}

/// The parameter word `record` holds the place in `buffer` of this launch's record.
///
/// Gives the label that a failed check leaves too, or `None` for a kernel with no checks.
pub fn record_faults(kernel: &Kernel, buffer: BufferId, record: u32) -> Option<(Kernel, Label)> {
    let mut most_details = None;
    walk(&kernel.body, &mut |stmt| {
        if let StmtKind::Check { details, .. } = &stmt.kind {
            most_details = most_details.max(Some(details.len()));
        }
    });
    let mut copier = Copier::new(kernel);
    let zero = copier.ir.integer(Type::I32, 0);
    let words = (0..=2 * most_details?).map(|_| copier.ir.declare(zero)).collect();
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
        for (displacement, var) in (1..).zip(words) {
            let word = ir.get(var);
            ir.push(StmtKind::Store(address(displacement), word));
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
            self.words.iter().zip(words).for_each(|(var, word)| ir.push(StmtKind::Set(*var, word)));
            ir.push(StmtKind::Exit(self.failure));
        });
        self.copier.ir.branch(fails, failure, Block::new());
    }
}
