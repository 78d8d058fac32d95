//! Finds the statements that a group must go through together.

use ka_runtime::ir::{Kernel, Stmt};
use rustc_hash::FxHashSet;

/// The barriers and collectives of a kernel, and the statements that hold one.
pub struct Meetings(FxHashSet<*const Stmt>);

impl Meetings {
    pub fn of(kernel: &Kernel) -> Self {
        let mut meetings = Self(FxHashSet::default());
        meetings.note(kernel, &kernel.body);
        meetings
    }

    fn note(&mut self, kernel: &Kernel, block: &[Stmt]) -> bool {
        let mut found = false;
        for stmt in block {
            if stmt.blocks().fold(kernel.is_meeting(stmt), |holds, inner| holds | self.note(kernel, inner)) {
                self.0.insert(stmt);
                found = true;
            }
        }
        found
    }

    pub fn contains(&self, stmt: &Stmt) -> bool {
        self.0.contains(&std::ptr::from_ref(stmt))
    }
}
