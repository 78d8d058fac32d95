//! Analyses and rewrites of the IR that backends share.
