//! Unrolls counted loops of any length, for backends that overlap neighbouring passes.

use std::borrow::Cow;

use super::rewrite::{Copier, Rewrite};
use crate::ir::{BinaryOp, CompareOp, Counter, Kernel, Stmt, StmtKind, walk};

/// Makes each counted loop for whose body `passes` gives a number take that many passes at a time, and a second
/// loop take those that are left.
pub fn unroll_loops(kernel: &Kernel, passes: impl Fn(&[Stmt]) -> Option<u32>) -> Cow<'_, Kernel> {
    let mut has_any = false;
    walk(&kernel.body, &mut |stmt| {
        has_any |= matches!(&stmt.kind, StmtKind::Loop { counter: Some(_), body, .. } if passes(body).is_some());
    });
    if !has_any {
        return Cow::Borrowed(kernel);
    }
    let mut unroller = Unroller { copier: Copier::new(kernel), passes };
    unroller.append(&kernel.body);
    Cow::Owned(super::optimise(unroller.copier.ir.finish()))
}

struct Unroller<'a, F> {
    copier: Copier<'a>,
    passes: F,
}

impl<'a, F: Fn(&[Stmt]) -> Option<u32>> Rewrite<'a> for Unroller<'a, F> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Loop { label, counter: Some(counter), body } if let Some(passes) = (self.passes)(body) => {
                let (label, mark) = (self.copier.renew_label(*label), self.copier.ir.mark());
                self.unroll(*counter, passes, body);
                let loops = self.copier.ir.take(mark);
                self.copier.ir.push(StmtKind::Scope(label, loops));
            }
            _ => self.copy(stmt),
        }
    }
}

impl<'a, F: Fn(&[Stmt]) -> Option<u32>> Unroller<'a, F> {
    fn unroll(&mut self, old: Counter, passes: u32, body: &'a [Stmt]) {
        let (start, end, ir) = (self.copier.value(old.start), self.copier.value(old.end), &mut self.copier.ir);
        let runs = ir.compare(if old.signed { CompareOp::Lt } else { CompareOp::LtUnsigned }, start, end);
        let (zero, length) = (ir.integer(ir.kernel.ty(start), 0), ir.binary(BinaryOp::Sub, end, start));
        let length = ir.select(runs, length, zero);
        let rounds = ir.binary_with(BinaryOp::DivUnsigned, length, passes.into());
        let start_of = |ir: &mut crate::ir::Builder, round| {
            let done = ir.binary_with(BinaryOp::Mul, round, passes.into());
            ir.binary(BinaryOp::Add, start, done)
        };

        let (round, label, mark) = (ir.counter(zero, rounds, false), ir.label(), ir.mark());
        let first = start_of(ir, round.value);
        for pass in 0..passes {
            let count = self.copier.ir.binary_with(BinaryOp::Add, first, pass.into());
            self.copier.set_value(old.value, count);
            self.append(body);
        }
        let ir = &mut self.copier.ir;
        let unrolled = ir.take(mark);
        ir.push(StmtKind::Loop { label, counter: Some(round), body: unrolled });

        let rest = start_of(ir, rounds);
        let (counter, label) = (ir.counter(rest, end, old.signed), ir.label());
        self.copier.set_value(old.value, counter.value);
        let body = self.block(body);
        self.copier.ir.push(StmtKind::Loop { label, counter: Some(counter), body });
    }
}
