//! Moves what does not change in a loop out of it.

use rustc_hash::FxHashSet;

use crate::ir::{Block, CompareOp, Counter, Definition, Kernel, Op, Stmt, StmtKind, Type, Value, walk};

pub fn hoist(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    hoist_in(kernel, &mut body);
    kernel.body = body;
}

fn hoist_in(kernel: &mut Kernel, block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().for_each(|inner| hoist_in(kernel, inner));
        let StmtKind::Loop { counter, body, .. } = &mut stmt.kind else {
            block.push(stmt);
            continue;
        };
        let counter = *counter;
        let mut mover = Mover {
            kernel,
            changing: counter.iter().map(|counter| counter.value).collect(),
            moved: Block::new(),
            is_certain: true,
        };
        mover.take_from(body);
        let mut moved = mover.moved;
        let reads_memory =
            moved.iter().any(|stmt| matches!(stmt.kind, StmtKind::Let(value) if !kernel.op(value).is_pure()));
        let at = stmt.at;
        moved.push(stmt);
        match counter.filter(|_| reads_memory) {
            // A loop with no passes promises nothing about its addresses.
            Some(Counter { start, end, signed, .. }) => {
                let op = Op::Compare(if signed { CompareOp::Lt } else { CompareOp::LtUnsigned }, start, end);
                let condition = Value::new(kernel.values.len());
                kernel.values.push(Definition { ty: Type::Bool, op });
                let kinds =
                    [StmtKind::Let(condition), StmtKind::If { condition, then: moved, otherwise: Block::new() }];
                block.extend(kinds.map(|kind| Stmt { kind, at }));
            }
            None => block.append(&mut moved),
        }
    }
}

struct Mover<'a> {
    kernel: &'a Kernel,
    /// The values that stay in the loop.
    changing: FxHashSet<Value>,
    moved: Block,
    /// Whether the first pass is sure to get here.
    is_certain: bool,
}

impl Mover<'_> {
    /// Branches are left alone: what they compute may be rare, and would hold a register throughout the loop.
    fn take_from(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            match &mut stmt.kind {
                StmtKind::Let(value) if self.can_move(self.kernel.op(*value)) => {
                    self.moved.push(stmt);
                    continue;
                }
                StmtKind::Let(value) => drop(self.changing.insert(*value)),
                StmtKind::Scope(_, body) => self.take_from(body),
                _ if self.is_certain => walk(std::slice::from_ref(&stmt), &mut |inner| {
                    self.is_certain &= !matches!(inner.kind, StmtKind::Exit(_) | StmtKind::Check { .. });
                }),
                _ => {}
            }
            block.push(stmt);
        }
    }

    fn can_move(&self, op: Op) -> bool {
        let is_fixed = matches!(op, Op::Load(address) if !self.kernel.buffers[address.buffer.index()].writable);
        (op.is_pure() || is_fixed && self.is_certain) && !op.operands().any(|operand| self.changing.contains(&operand))
    }
}
