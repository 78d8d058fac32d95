//! Makes the threads of a cooperative kernel run several groups, one after another.

use super::rewrite::{Copier, Rewrite};
use crate::ir::{Barrier, BinaryOp, Kernel, Label, Op, Stmt, StmtKind, Type, Value};

struct Rounds<'a> {
    copier: Copier<'a>,
    group: Value,
}

/// Each group of the raw grid runs `rounds` neighbours on x. The parameter word `groups` tells how many there are in
/// all. The kernel is in the form that backends take.
pub fn in_rounds(kernel: &Kernel, rounds: u32, groups: u32) -> Kernel {
    let mut copier = Copier::new(kernel);
    let ir = &mut copier.ir;
    let [raw_group, groups] = [Op::Group(0), Op::Param(groups)].map(|op| ir.value(Type::I32, op));
    let first = ir.binary_with(BinaryOp::Mul, raw_group, rounds.into());
    let end = ir.binary_with(BinaryOp::Add, first, rounds.into());
    let end = ir.binary(BinaryOp::Min, end, groups);
    let (counter, label, mark) = (ir.counter(first, end, true), ir.label(), ir.mark());

    let mut rounds = Rounds { copier, group: counter.value };
    let (end_of_group, body) = (rounds.copier.renew_label(Label::KERNEL), rounds.block(&kernel.body));
    let mut ir = rounds.copier.ir;
    ir.push(StmtKind::Scope(end_of_group, body));
    // The next group gets the same shared memory.
    ir.push(StmtKind::Barrier(Barrier::NextGroup));
    let body = ir.take(mark);
    ir.push(StmtKind::Loop { label, counter: Some(counter), body });
    ir.finish()
}

impl<'a> Rewrite<'a> for Rounds<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match stmt.kind {
            StmtKind::Let(value) if self.copier.old.op(value) == Op::Group(0) => {
                self.copier.set_value(value, self.group)
            }
            _ => self.copy(stmt),
        }
    }
}
