//! Fetches ahead for loads that checks hold back.
//!
//! A load cannot be moved above a check, which may be what keeps it in bounds, so an unrolled loop with a check in
//! each pass would wait for memory in each. A prefetch is harmless at any address.

use ka_runtime::ir::{Address, Kernel, Op, Stmt, StmtKind};

use super::{Writer, emit};

/// Neighbouring threads mostly fetch what is nearer than this to a load anyway.
const LINE_BYTES: i64 = 128;

fn global_load(kernel: &Kernel, stmt: &Stmt) -> Option<Address> {
    let StmtKind::Let(value) = stmt.kind else { return None };
    let Op::Load(address) = kernel.op(value) else { return None };
    kernel.buffers[address.buffer.index()].shared.is_none().then_some(address)
}

/// The loads of a block that a thread makes unless it leaves early.
fn expected_loads(kernel: &Kernel, block: &[Stmt], loads: &mut Vec<Address>) {
    let only_leaves = |stmt: &Stmt| match stmt.kind {
        StmtKind::Let(value) => kernel.op(value).is_pure(),
        ref kind => matches!(kind, StmtKind::Set(..) | StmtKind::Exit(_)),
    };
    for stmt in block {
        match &stmt.kind {
            StmtKind::Scope(_, body) => expected_loads(kernel, body, loads),
            StmtKind::If { then, otherwise, .. } if then.iter().all(only_leaves) => {
                expected_loads(kernel, otherwise, loads)
            }
            _ => loads.extend(global_load(kernel, stmt)),
        }
    }
}

impl Writer<'_> {
    /// Prefetches for the `later` loads that differ from one in the statements just `written` only by a constant.
    pub(super) fn prefetch(&mut self, written: &[Stmt], later: &[Stmt]) {
        let kernel = self.kernel;
        let line_of = |address: Address| {
            let bytes =
                i64::from(address.displacement) * i64::from(kernel.buffers[address.buffer.index()].element.size);
            (address.buffer, address.index, bytes / LINE_BYTES)
        };
        let mut loaded = Vec::from_iter(written.iter().filter_map(|stmt| global_load(kernel, stmt)));
        loaded.retain(|address| self.fetched.insert(line_of(*address)));
        if loaded.is_empty() {
            return;
        }
        let mut expected = Vec::new();
        expected_loads(kernel, later, &mut expected);
        for address in expected {
            let is_known = loaded.iter().any(|known| (known.buffer, known.index) == (address.buffer, address.index));
            if is_known && self.fetched.insert(line_of(address)) {
                let place = self.buffer_place(address);
                emit!(self, "prefetch.global.L2 {place}");
            }
        }
    }
}
