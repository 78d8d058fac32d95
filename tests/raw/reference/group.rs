//! Takes the items of a group together through the statements that hold a barrier or a collective.

use std::ops::ControlFlow::{self, Continue};

use ka_runtime::ir::{Label, Op, Stmt, StmtKind, Value, walk};

use super::{Item, within};

/// What all the items give. Panics if they differ.
fn uniform<T: PartialEq + std::fmt::Debug>(items: &mut [Item], ask: impl FnMut(&mut Item) -> T) -> T {
    let mut answers: Vec<T> = items.iter_mut().map(ask).collect();
    answers.dedup();
    assert_eq!(answers.len(), 1, "the items of a group part: {answers:?}");
    answers.remove(0)
}

pub(super) fn block(items: &mut [Item], block: &[Stmt]) -> ControlFlow<Label> {
    block.iter().try_for_each(|inner| stmt(items, inner))
}

fn stmt(items: &mut [Item], stmt: &Stmt) -> ControlFlow<Label> {
    let mut meets = false;
    walk(std::slice::from_ref(stmt), &mut |inner| meets |= items[0].job.kernel.is_meeting(inner));
    match &stmt.kind {
        kind if !meets => uniform(items, |item| item.stmt(kind))?,
        StmtKind::Let(value) => collective(items, *value),
        StmtKind::If { condition, then, otherwise } => {
            let holds = uniform(items, |item| item.bits(*condition)) == 1;
            block(items, if holds { then } else { otherwise })?;
        }
        StmtKind::Scope(label, body) => within(*label, block(items, body))?,
        StmtKind::Loop { label, counter, body } => {
            let mut passes = (0..)
                .map_while(|pass| uniform(items, |item| item.begins_pass(*counter, pass)).then(|| block(items, body)));
            within(*label, passes.try_for_each(|flow| flow))?;
        }
        _ => {}
    }
    Continue(())
}

fn collective(items: &mut [Item], value: Value) {
    let (job, op) = (items[0].job, items[0].job.kernel.op(value));
    let size = if let Op::Any(_) = op { items.len() } else { job.subgroup_size.expect("the device has subgroups") };
    for members in items.chunks_mut(size) {
        let result = |item: &Item| match op {
            Op::Any(condition) => members.iter().any(|other| other.bits(condition) == 1).into(),
            Op::Ballot(condition) => members.iter().rfold(0, |lanes, other| lanes << 1 | other.bits(condition)),
            Op::Shuffle(source, lane) => members.get(item.bits(lane) as usize).map_or(0, |other| other.bits(source)),
            _ => panic!("{op:?} is no collective"),
        };
        let results: Vec<u64> = members.iter().map(result).collect();
        members.iter_mut().zip(results).for_each(|(item, result)| item.values[value.index()] = result);
    }
}
