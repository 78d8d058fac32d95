//! Analyses and rewrites of the IR that backends share.

mod single_exits;
mod split_i64;
pub mod uniformity;

pub use single_exits::single_exits;
pub use split_i64::{split_i64, split_param};
