//! Turns early exits from scopes into `if` and `else`, and removes the scopes that are then never left.

use crate::ir::{Block, Kernel, Label, Stmt, StmtKind, depth, walk};

/// How many early exits of one scope become nested branches. Shader compilers limit nesting.
const MOST_NESTING: usize = 12;
/// A scope this deep keeps its early exits, so that the branches of scopes within scopes do not add up without bound.
const MAX_DEPTH: usize = 256;

pub fn flatten_scopes(kernel: &mut Kernel) {
    let mut exits = vec![0_usize; kernel.last_label + 1];
    walk(&kernel.body, &mut |stmt| {
        if let StmtKind::Exit(label) = stmt.kind {
            exits[label.index()] += 1;
        }
    });
    flatten(&mut kernel.body, &mut exits);
}

fn flatten(block: &mut Block, exits: &mut [usize]) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().for_each(|inner| flatten(inner, exits));
        if let StmtKind::Scope(label, body) = &mut stmt.kind {
            let nesting = if depth(body) < MAX_DEPTH { MOST_NESTING } else { 0 };
            remove_exits(body, *label, &mut exits[label.index()], nesting);
            if exits[label.index()] == 0 {
                block.append(body);
                if matches!(block.last(), Some(Stmt { kind: StmtKind::Exit(_), .. })) {
                    return;
                }
                continue;
            }
        }
        block.push(stmt);
    }
}

/// Whether every path through a block ends by leaving something, and one by leaving `label`.
fn ends_by_leaving(block: &[Stmt], label: Label) -> bool {
    match block.last().map(|stmt| &stmt.kind) {
        Some(StmtKind::Exit(left)) => *left == label,
        Some(StmtKind::If { then, otherwise, .. }) => {
            crate::ir::always_exits(block) && (ends_by_leaving(then, label) || ends_by_leaving(otherwise, label))
        }
        _ => false,
    }
}

/// Removes exits to `label` from a block whose end is the end of that scope.
fn remove_exits(block: &mut Block, label: Label, exits: &mut usize, nesting: usize) {
    let leaves_on_one_side = |stmt: &Stmt| {
        matches!(stmt.kind, StmtKind::If { .. }) && stmt.blocks().any(|side| ends_by_leaving(side, label))
    };
    if nesting > 0
        && let Some(first) = block.iter().position(leaves_on_one_side)
    {
        let mut rest = block.split_off(first + 1);
        if let Some(side) = block[first].blocks_mut().find(|side| !crate::ir::always_exits(side)) {
            side.append(&mut rest);
        }
    }
    match block.last_mut() {
        Some(Stmt { kind: StmtKind::Exit(left), .. }) if *left == label => {
            block.pop();
            *exits -= 1;
        }
        Some(last @ Stmt { kind: StmtKind::If { .. }, .. }) => {
            last.blocks_mut().for_each(|side| remove_exits(side, label, exits, nesting.saturating_sub(1)));
        }
        _ => {}
    }
}
