//! Finds the storage buffers through which the items of a group can pass values.
//!
//! Only those need barriers that order storage, and [coherence](crate::target::Coherence), both of which cost time.

use std::collections::BTreeSet;

use ka_runtime::ir::{self, Barrier, BufferId, Stmt, StmtKind};

/// The storage buffers that a kernel writes, and accesses both before and after one of the user's barriers.
pub(super) fn buffers_across_barriers(kernel: &ir::Kernel) -> BTreeSet<BufferId> {
    let (mut written, mut accessed, mut before_barrier, mut across): (
        BTreeSet<_>,
        BTreeSet<_>,
        BTreeSet<_>,
        BTreeSet<_>,
    ) = Default::default();
    ir::walk(&kernel.body, &mut |stmt| {
        if let Some(buffer) = accessed_buffer(kernel, stmt) {
            let is_load = matches!(stmt.kind, StmtKind::Let(value) if !kernel.op(value).has_effect());
            written.extend((!is_load).then_some(buffer));
            accessed.insert(buffer);
            across.extend(before_barrier.get(&buffer).copied());
        } else if is_users_barrier(stmt) {
            before_barrier.append(&mut accessed);
        } else if let Some(body) = repeated_body(stmt) {
            let mut has_barrier = false;
            ir::walk(body, &mut |inner| has_barrier |= is_users_barrier(inner));
            if has_barrier {
                ir::walk(body, &mut |inner| across.extend(accessed_buffer(kernel, inner)));
            }
        }
    });
    &across & &written
}

fn is_users_barrier(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Barrier(Barrier::Written))
}

/// The storage buffer that a statement itself accesses.
pub(super) fn accessed_buffer(kernel: &ir::Kernel, stmt: &Stmt) -> Option<BufferId> {
    let address = match stmt.kind {
        StmtKind::Let(value) => kernel.op(value).address(),
        StmtKind::Store(address, _) => Some(address),
        _ => None,
    };
    address.map(|address| address.buffer).filter(|buffer| kernel.buffers[buffer.index()].shared.is_none())
}

/// The body of a loop, all of which comes before the barriers of its next iteration, unless that is another group.
pub(super) fn repeated_body(stmt: &Stmt) -> Option<&[Stmt]> {
    let StmtKind::Loop { body, .. } = &stmt.kind else { return None };
    let runs_groups = matches!(body.last(), Some(Stmt { kind: StmtKind::Barrier(Barrier::NextGroup), .. }));
    (!runs_groups).then_some(body)
}
