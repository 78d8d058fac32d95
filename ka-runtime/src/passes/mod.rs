//! Analyses and rewrites of the IR that backends share.

mod alone;
mod atomics;
mod bound_loops;
mod columns;
mod gather_loads;
mod rounding;
mod single_exits;
mod split_i64;
pub mod uniformity;
mod unroll;
mod wide;
mod windows;

pub use alone::{alone, has_lone_items};
pub use atomics::{AtomicInstruction, expand_atomics};
pub use bound_loops::bound_loops;
pub use columns::{Columns, split_columns};
pub use gather_loads::gather_loads;
pub use rounding::expand_f64_rounding;
pub use single_exits::single_exits;
pub use split_i64::{split_i64, split_param};
pub use unroll::unroll_loops;
pub use wide::{WIDE_BYTES, Wide, wide_accesses};
pub use windows::{Windows, through_windows};

mod batch_checks;
pub(crate) mod bundle;
pub(crate) mod cooperate;
mod dead_code;
mod flatten;
mod hoist;
mod loose_groups;
mod merge_checks;
pub(crate) mod proof;
pub(crate) mod record_faults;
pub(crate) mod rewrite;
pub(crate) mod rounds;
mod simplify;
pub(crate) mod specialise;
pub(crate) mod sums;

pub(crate) use batch_checks::batch_checks;
pub(crate) use dead_code::remove_dead_code;
pub(crate) use hoist::hoist;
pub(crate) use loose_groups::count_groups;
pub(crate) use merge_checks::merge_checks;

use crate::ir::Kernel;

/// The passes that make any kernel smaller and simpler.
pub(crate) fn optimise(mut kernel: Kernel) -> Kernel {
    // Unrolling and forwarding make work for each other, and a second round finds nearly all of it.
    for _ in 0..2 {
        flatten::flatten_scopes(&mut kernel);
        remove_dead_code(&mut kernel);
        kernel = simplify::simplify(&kernel);
    }
    flatten::flatten_scopes(&mut kernel);
    remove_dead_code(&mut kernel);
    kernel
}
