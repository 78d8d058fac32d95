//! Analyses and rewrites of the IR that backends share.

mod single_exits;

pub use single_exits::single_exits;
