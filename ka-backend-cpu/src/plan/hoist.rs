//! Chooses the statements at the top of a kernel that run once for a row and not once for each strip.
//!
//! Whole statements move, so a uniform `sin` goes with its branches and variables.

use ka_runtime::ir::{self, CompareOp, Conversion, Kernel, Label, Op, Stmt, StmtKind, Value, Var};
use ka_runtime::passes::uniformity::{Shape, Uniformity};
use rustc_hash::FxHashSet;

/// After this many attempts every variable stays in the strip, which settles the choice.
const MAX_ATTEMPTS: usize = 8;

/// Where a statement runs.
#[derive(Clone, Copy)]
pub enum Placement {
    Row,
    Strip,
    /// It turns away the items whose `Id(0)` reaches `length`, so the row ends there.
    Guard {
        length: Value,
        signed: bool,
    },
}

/// What bears on moving a statement, with all that is inside it.
#[derive(Default)]
struct Summary {
    needs_lanes: bool,
    /// It may trap or never end in a row where no item reaches it.
    must_be_reached: bool,
    /// Some items may not come out of it.
    may_stop: bool,
    exits_kernel: bool,
    stores: bool,
    inputs: Vec<Value>,
    vars: Vec<Var>,
}

/// A placement for each statement of the body.
pub fn placements(kernel: &Kernel, shapes: &Uniformity) -> Vec<Placement> {
    let summaries: Vec<_> = kernel.body.iter().map(|stmt| summarise(kernel, shapes, stmt)).collect();
    let mut pinned = vec![false; kernel.vars.len()];
    for attempt in 1.. {
        if attempt == MAX_ATTEMPTS {
            pinned.fill(true);
        }
        if let Some(placements) = place(kernel, shapes, &summaries, &mut pinned) {
            return placements;
        }
    }
    unreachable!("an attempt fails only by pinning a variable")
}

/// Fails if the strip turns out to use a variable that was not yet `pinned` there.
fn place(kernel: &Kernel, shapes: &Uniformity, summaries: &[Summary], pinned: &mut [bool]) -> Option<Vec<Placement>> {
    let mut in_row = vec![false; kernel.values.len()];
    let (mut all_arrive, mut has_stored, mut settled) = (true, false, true);
    let mut placements = Vec::with_capacity(summaries.len());
    for (stmt, summary) in kernel.body.iter().zip(summaries) {
        let may_end_row = all_arrive && !has_stored;
        let moves = !summary.needs_lanes
            && (all_arrive || !summary.must_be_reached)
            && (may_end_row || !summary.exits_kernel)
            && summary.inputs.iter().all(|input| in_row[input.index()])
            && summary.vars.iter().all(|var| !pinned[var.index()]);
        let bounds_row =
            |&(length, _): &(Value, bool)| may_end_row && in_row[length.index()] && shapes.value(length).is_uniform();
        placements.push(if let Some((length, signed)) = guard(kernel, stmt).filter(bounds_row) {
            Placement::Guard { length, signed }
        } else if moves {
            if let StmtKind::Let(value) = stmt.kind {
                in_row[value.index()] = true;
            }
            Placement::Row
        } else {
            all_arrive &= !summary.may_stop;
            has_stored |= summary.stores;
            summary.vars.iter().for_each(|var| settled &= std::mem::replace(&mut pinned[var.index()], true));
            Placement::Strip
        });
    }
    settled.then_some(placements)
}

/// Recognises `if length <= Id(0) { exit KERNEL }`, and tells whether the comparison is signed.
fn guard(kernel: &Kernel, stmt: &Stmt) -> Option<(Value, bool)> {
    let StmtKind::If { condition, then, otherwise } = &stmt.kind else { return None };
    let ([Stmt { kind: StmtKind::Exit(Label::KERNEL), .. }], []) = (&then[..], &otherwise[..]) else { return None };
    let Op::Compare(op @ (CompareOp::Le | CompareOp::LeUnsigned), length, id) = kernel.op(*condition) else {
        return None;
    };
    let id = match kernel.op(id) {
        Op::Convert(Conversion::SignExtend | Conversion::ZeroExtend, narrow) => narrow,
        _ => id,
    };
    (kernel.op(id) == Op::Id(0)).then_some((length, op == CompareOp::Le))
}

fn summarise(kernel: &Kernel, shapes: &Uniformity, stmt: &Stmt) -> Summary {
    let mut summary = Summary::default();
    let mut inner = FxHashSet::default();
    ir::walk(std::slice::from_ref(stmt), &mut |stmt| {
        kernel.for_each_operand(stmt, |value| summary.inputs.extend((!inner.contains(&value)).then_some(value)));
        match &stmt.kind {
            StmtKind::Barrier(_) | StmtKind::Share { .. } => summary.needs_lanes = true,
            StmtKind::Let(value) => {
                inner.insert(*value);
                summary.needs_lanes |= shapes.value(*value) == Shape::Varying;
                match kernel.op(*value) {
                    Op::Id(0) => summary.needs_lanes |= shapes.value(*value).is_uniform(),
                    Op::Get(var) => summary.vars.push(var),
                    op if op.has_effect() => summary.stores = true,
                    Op::Lookup(..) => summary.must_be_reached = true,
                    Op::Load(address) => {
                        summary.must_be_reached = true;
                        summary.needs_lanes |= kernel.buffers[address.buffer.index()].writable;
                    }
                    _ => {}
                }
            }
            StmtKind::Declare(var, _) | StmtKind::Set(var, _) => {
                summary.vars.push(*var);
                summary.needs_lanes |= shapes.var(*var) == Shape::Varying;
            }
            StmtKind::Loop { label, counter, .. } => {
                inner.extend(counter.map(|counter| counter.value));
                summary.needs_lanes |= !shapes.label(*label).is_uniform();
                summary.must_be_reached = true;
                summary.may_stop |= counter.is_none();
            }
            StmtKind::Scope(label, _) => summary.needs_lanes |= !shapes.label(*label).is_uniform(),
            StmtKind::Exit(Label::KERNEL) => (summary.exits_kernel, summary.may_stop) = (true, true),
            StmtKind::Check { .. } => (summary.needs_lanes, summary.may_stop) = (true, true),
            StmtKind::Store(..) => (summary.needs_lanes, summary.stores) = (true, true),
            StmtKind::SetSlot { .. } => summary.needs_lanes = true,
            StmtKind::If { .. } | StmtKind::Exit(_) => {}
        }
    });
    summary
}
