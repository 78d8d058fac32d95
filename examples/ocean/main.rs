//! The tendency of a tracer, written as an ocean model would write it, and what that style costs.
//!
//! ```text
//! cargo run --release --example ocean
//! ```
//!
//! Start at `model.rs`. Its kernel has one line, and is generic over the precision, the grid (`grid.rs`) and the
//! advection scheme (`advection.rs`), with operators that compose (`operators.rs`). The example checks it against the
//! host, and times it beside the same arithmetic with every call written out (`flat.rs`).

mod advection;
mod basin;
mod check;
mod flat;
mod grid;
mod model;
mod operators;

use std::time::Instant;

use anyhow::Result;
use ka::prelude::*;

use advection::{Centred, Upwind, UpwindBiased};
use basin::{Basin, Physics, Side};
use check::{check, require_same};
use flat::flat_tendency;
use model::compute_tendency;

const ROUNDS: usize = 50;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("device {device}");
    if device.description().limits.f64 { run::<f64>(&device) } else { run::<f32>(&device) }
}

fn run<T: Float>(device: &Device) -> Result<()> {
    let small = Basin::<T>::new(device, [12, 30, 50])?;
    println!("\nLines of IR, for kernels in {} that agree with the host:", std::any::type_name::<T>());
    println!("{:24}{:>10}{:>10}{:>15}", "", "upwind", "centred", "upwind-biased");
    for (name, physics) in
        [("advection", Physics::Bare), ("+ diffusion", Physics::Mixed), ("+ restoring", Physics::Forced)]
    {
        let upwind = check(device, &small, Upwind, physics)?;
        let centred = check(device, &small, Centred, physics)?;
        let biased = check(device, &small, UpwindBiased, physics)?;
        println!("{name:24}{upwind:>10}{centred:>10}{biased:>15}");
    }

    let basin = Basin::<T>::new(device, [48, 192, 256])?;
    let wet = device.index_list(&basin.wet_cells())?;
    println!("\nUpwind-biased with diffusion, on {:?} cells of which {} are wet:", basin.cells.shape(), wet.len());
    println!("{:24}{:>10}{:>10}{:>15}", "", "composed", "flat", "ratio");
    race(device, &basin, "dense", basin.cells)?;
    race(device, &basin, "wet cells", &wet)
}

/// Runs the composed and the flat kernel in turn over a space, and prints the best time of each.
fn race<T: Float>(device: &Device, basin: &Basin<T>, name: &str, space: impl IndexSpace<3> + Copy) -> Result<()> {
    let model = basin.model(Side::Device, UpwindBiased, Physics::Mixed);
    let (mut out, mut flat_out) = (device.zeros_over(basin.cells)?, device.zeros_over(basin.cells)?);
    let composed = device.launch(space, compute_tendency(&mut out, &model))?;
    let flat = device.launch(space, flat_tendency(&mut flat_out, &model))?;
    require_same("the composed and the flat kernel", &out.to_vec()?, &flat_out.to_vec()?)?;

    let (mut composed_ms, mut flat_ms) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..ROUNDS {
        composed_ms =
            composed_ms.min(milliseconds(device, || composed.launch(space, compute_tendency(&mut out, &model)))?);
        flat_ms = flat_ms.min(milliseconds(device, || flat.launch(space, flat_tendency(&mut out, &model)))?);
    }
    let [composed_lines, flat_lines] = [composed.ir(), flat.ir()].map(|ir| ir.lines().count() as f64);
    println!("{:24}{composed_ms:>10.3}{flat_ms:>10.3}{:>15.3}", format!("{name}, ms"), composed_ms / flat_ms);
    println!(
        "{:24}{composed_lines:>10}{flat_lines:>10}{:>15.3}",
        format!("{name}, lines of IR"),
        composed_lines / flat_lines
    );
    Ok(())
}

fn milliseconds<K>(device: &Device, launch: impl FnOnce() -> ka::Result<K>) -> Result<f64> {
    let start = Instant::now();
    launch()?;
    device.synchronize()?;
    Ok(1e3 * start.elapsed().as_secs_f64())
}
