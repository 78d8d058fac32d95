//! Makes one check of neighbours that report the same fault, as the two ends of an axis do.
//!
//! They are apart until then so that a launch can prove each alone.

use crate::ir::{BinaryOp, Block, CheckId, Definition, Kernel, Op, Stmt, StmtKind, Type, Value};

/// `is_same` tells whether two checks say the same of the same details.
pub fn merge_checks(kernel: &mut Kernel, is_same: &impl Fn(CheckId, CheckId) -> bool) {
    let mut body = std::mem::take(&mut kernel.body);
    merge_in(kernel, &mut body, is_same);
    kernel.body = body;
}

fn merge_in(kernel: &mut Kernel, block: &mut Block, is_same: &impl Fn(CheckId, CheckId) -> bool) {
    // The place of the last check, while only pure values have followed it.
    let mut last = None::<usize>;
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().for_each(|inner| merge_in(kernel, inner, is_same));
        match &mut stmt.kind {
            StmtKind::Let(value) if kernel.op(*value).is_pure() => {}
            StmtKind::Check { ok, id, details } => {
                if let Some(place) = last
                    && let StmtKind::Check { ok: earlier_ok, id: earlier_id, details: earlier } = &block[place].kind
                    && (earlier == details && is_same(*earlier_id, *id))
                {
                    kernel.values.push(Definition { ty: Type::Bool, op: Op::Binary(BinaryOp::And, *earlier_ok, *ok) });
                    *ok = Value::new(kernel.values.len() - 1);
                    block.remove(place);
                    block.push(Stmt { kind: StmtKind::Let(*ok), at: stmt.at });
                }
                last = Some(block.len());
            }
            _ => last = None,
        }
        block.push(stmt);
    }
}
