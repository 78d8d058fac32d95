//! Write a compute kernel once, in Rust, and run it on CUDA, wgpu and the CPU.
