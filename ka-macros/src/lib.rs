//! The macros of kernel-abstractions.
