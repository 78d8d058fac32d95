//! The device's arithmetic rate, from a launch that is just large enough to fill it.

use std::time::Instant;

use anyhow::ensure;
use clap::Parser;
use ka::prelude::*;

/// Independent chains of arithmetic in each item, to hide the latency of one.
const CHAINS: usize = 8;
/// How many times the launch fills the device.
const WAVES: usize = 16;

/// Measures fused multiply-adds in f32.
#[derive(Parser)]
struct Options {
    /// How many multiply-adds each chain has
    #[arg(default_value_t = 5000)]
    steps: u32,
}

#[device]
fn iterate(start: f32, factor: f32, steps: u32) -> f32 {
    let mut chains: [f32; CHAINS] = std::array::from_fn(|chain| start + chain as f32);
    for _ in 0..steps {
        chains = chains.map(|x| x.mul_add(factor, 1.0));
    }
    chains.into_iter().sum()
}

#[kernel]
fn work(item: Item, values: &mut View<f32>, factor: f32, steps: u32) {
    values[item.global()] = iterate(values[item.global()], factor, steps);
}

fn main() -> anyhow::Result<()> {
    let (steps, factor, device) = (Options::parse().steps, 0.999, Device::auto()?);

    // The size of the launch depends on the compiled kernel, so it is compiled on a stand-in first.
    let kernel = device.compile(1, work(&mut device.zeros([1])?, factor, steps))?;
    let config = kernel.launch_config()?;
    let items = WAVES * config.groups * config.group_size;
    let (mut values, mut seconds) = (device.zeros([items])?, f64::INFINITY);
    for _ in 0..5 {
        values.fill(0.0)?;
        device.synchronize()?;
        let start = Instant::now();
        kernel.launch(items.group(config.group), work(&mut values, factor, steps))?;
        device.synchronize()?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }

    let expected = iterate(0.0, factor, steps);
    ensure!(
        values.to_vec()?.iter().all(|value| (value - expected).abs() <= 1e-3 * expected),
        "a result is not {expected}"
    );
    let operations = 2.0 * (items * CHAINS) as f64 * f64::from(steps);
    println!("{device}\n{config:?}\n{:?}", kernel.occupancy(config.group)?);
    println!("{:.1} GFLOP/s", operations / seconds / 1e9);
    Ok(())
}
