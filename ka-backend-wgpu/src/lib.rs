//! The wgpu backend of kernel-abstractions.
