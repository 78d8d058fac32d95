//! The CUDA backend of kernel-abstractions.
