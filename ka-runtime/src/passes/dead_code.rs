//! Removes what has no effect on memory, faults or control flow.

use crate::ir::{Block, Kernel, Op, Stmt, StmtKind, Value, walk};

/// What some roots depend on.
pub struct Needed {
    values: Vec<bool>,
    vars: Vec<bool>,
    slots: Vec<bool>,
}

impl Needed {
    /// Follows `roots` back through operands, variables and slots, but not past a value for which `stops` holds.
    pub fn by(kernel: &Kernel, mut roots: Vec<Value>, stops: impl Fn(Value) -> bool) -> Self {
        let (mut var_sources, mut slot_sources) =
            (vec![Vec::new(); kernel.vars.len()], vec![Vec::new(); kernel.slots.len()]);
        walk(&kernel.body, &mut |stmt| match stmt.kind {
            StmtKind::Declare(var, value) | StmtKind::Set(var, value) => var_sources[var.index()].push(value),
            StmtKind::SetSlot { slot, index, value } => slot_sources[slot.index()].extend([index, value]),
            _ => {}
        });
        let [values, vars, slots] =
            [kernel.values.len(), kernel.vars.len(), kernel.slots.len()].map(|len| vec![false; len]);
        let mut needed = Self { values, vars, slots };
        while let Some(value) = roots.pop() {
            if std::mem::replace(&mut needed.values[value.index()], true) || stops(value) {
                continue;
            }
            roots.extend(kernel.op(value).operands());
            match kernel.op(value) {
                Op::Get(var) => {
                    needed.vars[var.index()] = true;
                    roots.append(&mut var_sources[var.index()]);
                }
                Op::GetSlot(slot, _) => {
                    needed.slots[slot.index()] = true;
                    roots.append(&mut slot_sources[slot.index()]);
                }
                _ => {}
            }
        }
        needed
    }

    /// Removes the definitions and assignments that are not needed, and the branches that are then empty.
    /// A counted loop that is empty goes too, unless `keeps_loops`.
    pub fn prune(&self, block: &mut Block, keeps_loops: bool) {
        block.retain_mut(|stmt| {
            stmt.blocks_mut().for_each(|inner| self.prune(inner, keeps_loops));
            match stmt.kind {
                StmtKind::Let(value) => self.values[value.index()],
                StmtKind::Declare(var, _) | StmtKind::Set(var, _) => self.vars[var.index()],
                StmtKind::SetSlot { slot, .. } => self.slots[slot.index()],
                StmtKind::Loop { .. } if keeps_loops => true,
                // A loop without a counter may never end.
                StmtKind::If { .. } | StmtKind::Scope(..) | StmtKind::Loop { counter: Some(_), .. } => {
                    stmt.blocks().any(|inner| !inner.is_empty())
                }
                _ => true,
            }
        });
    }
}

pub fn remove_dead_code(kernel: &mut Kernel) {
    let mut roots = Vec::new();
    walk(&kernel.body, &mut |stmt: &Stmt| match stmt.kind {
        StmtKind::Let(value) => roots.extend(kernel.op(value).has_effect().then_some(value)),
        StmtKind::Declare(..) | StmtKind::Set(..) | StmtKind::SetSlot { .. } => {}
        _ => kernel.for_each_operand(stmt, |operand| roots.push(operand)),
    });
    Needed::by(kernel, roots, |_| false).prune(&mut kernel.body, false);
}
