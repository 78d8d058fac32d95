//! Tests, on any host, that what is emitted for 128-bit vectors compiles for aarch64.

#[path = "../../tests/launches/kernels.rs"]
mod kernels;

use super::llvm::Processor;
use super::{Layout, Llvm, Stores, module};
use crate::plan::Plan;
use crate::simd::Simd;

/// An ELF file's `e_machine` for aarch64, and where that lies.
const MACHINE: [u8; 2] = [183, 0];
const MACHINE_OFFSET: usize = 18;

#[test]
fn modules_compile_for_aarch64() {
    let Some(jit) = Llvm::find().and_then(|llvm| llvm.jit().ok()) else {
        let required = std::env::var("KA_REQUIRE_DEVICES").unwrap_or_default();
        return assert!(!required.contains("cpu:native"), "{:?}", Llvm::version());
    };
    // SAFETY: no other test of this library uses LLVM.
    unsafe { jit.api.initialise("AArch64") }.unwrap();
    let processor =
        Processor { triple: "aarch64-unknown-linux-gnu".into(), name: "generic".into(), features: "+neon".into() };
    let plain = [kernels::stencil, kernels::mandelbrot, kernels::pull, kernels::runs, kernels::checked, kernels::tally];
    for kernel in
        plain.map(|make| make()).into_iter().chain([kernels::hash(3), kernels::ladder(5), kernels::odd_gather()])
    {
        for plan in [Plan::new(&kernel), Plan::scalar(&kernel)].map(Result::unwrap) {
            let text = module(&plan, &Layout::choose(&plan, plan.profile(), Simd::BASELINE), Stores::Cached, "kernel");
            assert!(!text.contains("llvm.x86"), "{text}");
            let object = jit.object(&text, &processor).unwrap_or_else(|log| panic!("{log}\n{text}"));
            assert_eq!(object[MACHINE_OFFSET..][..2], MACHINE, "{}", kernel.name);
        }
    }
}
