//! Keeps replays away from elements that are in use outside the log's lock.
//!
//! Borrows keep all other work away from a lent view. A replay borrows nothing, so it asks here.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::{Access, Caller, Footprint};
use crate::{Result, bail};

/// The loans that are open on a device.
#[derive(Default)]
pub(crate) struct Loans {
    open: Mutex<Vec<Arc<Lent>>>,
    has_ended: Condvar,
}

struct Lent {
    borrower: Caller,
    /// The address of each block, its lent elements, and whether they may be written.
    parts: Vec<(usize, Footprint, bool)>,
}

/// Ends a loan when it is dropped.
pub(crate) struct OpenLoan<'a>(&'a Loans, Arc<Lent>);

fn block_address(access: &Access) -> usize {
    std::ptr::from_ref(access.block).addr()
}

impl Lent {
    fn conflicts_with(&self, access: &Access) -> bool {
        self.parts.iter().any(|(block, footprint, writes)| {
            *block == block_address(access) && (*writes || access.writes) && footprint.overlaps(&access.footprint)
        })
    }
}

impl Loans {
    /// Holds off the steps of other callers' replays that conflict with these accesses, and have not begun.
    pub fn open(&self, accesses: Vec<Access>) -> OpenLoan<'_> {
        let parts = accesses.into_iter().map(|access| (block_address(&access), access.footprint, access.writes));
        let lent = Arc::new(Lent { borrower: Caller::current(), parts: parts.collect() });
        self.open.lock().push(lent.clone());
        OpenLoan(self, lent)
    }

    /// Takes the lock under which a replayed step starts, at a time when no loan holds the step off.
    pub fn lock_for_replay<'a, G>(&self, lock: impl Fn() -> G, accesses: impl Fn() -> Vec<Access<'a>>) -> Result<G> {
        loop {
            let (guard, mut open) = (lock(), self.open.lock());
            if open.is_empty() {
                return Ok(guard);
            }
            let (caller, accesses) = (Caller::current(), accesses());
            let mut others = open.iter().filter(|lent| lent.borrower != caller);
            if !others.any(|lent| accesses.iter().any(|access| lent.conflicts_with(access))) {
                return Ok(guard);
            }
            // Two borrowers could wait for each other.
            if open.iter().any(|lent| lent.borrower == caller) {
                bail!(
                    InvalidArgument,
                    "a replay inside `lend` needs an array that another thread has lent; replay after `lend`"
                );
            }
            drop(guard);
            self.has_ended.wait(&mut open);
        }
    }
}

impl Drop for OpenLoan<'_> {
    fn drop(&mut self) {
        self.0.open.lock().retain(|lent| !Arc::ptr_eq(lent, &self.1));
        self.0.has_ended.notify_all();
    }
}
