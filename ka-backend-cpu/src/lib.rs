//! The CPU backend of kernel-abstractions.
