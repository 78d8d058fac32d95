//! What only CUDA has: cudarc, several GPUs, and the driver's limits. Each test runs on every GPU.

mod choosing;
mod interop;
mod limits;
#[path = "../support/missing.rs"]
mod missing;
#[path = "../conformance/same.rs"]
#[expect(unused, reason = "only the checks of errors are used")]
mod same;

use std::sync::Mutex;

use ka::cuda::CudaBackend;
use ka::prelude::*;

#[kernel]
fn triple_and_add(item: Item, x: &mut View<u32>, term: u32) {
    x[item.global()] = 3 * x[item.global()] + term;
}

/// Runs a test with the GPUs, if there is one. Tests take turns, since one uses up a GPU's memory.
fn with_gpus(test: impl FnOnce(&[Device]) -> anyhow::Result<()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    if let Some(first) = missing::unless_missing("cuda", Device::cuda(0)) {
        let others = (1..CudaBackend::count()).map(|ordinal| Device::cuda(ordinal).unwrap());
        test(&Vec::from_iter([first].into_iter().chain(others))).unwrap();
    }
}

fn on_each_gpu(test: impl Fn(&Device) -> anyhow::Result<()>) {
    with_gpus(|gpus| gpus.iter().try_for_each(|gpu| anyhow::Context::context(test(gpu), gpu.to_string())));
}
