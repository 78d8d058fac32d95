//! Checks of what a device computed.

use anyhow::{Result, ensure};
use ka::prelude::*;

use super::advection::Advection;
use super::basin::{Basin, Physics, Side};
use super::grid::Grid;
use super::model::compute_tendency;

/// Checks a configuration, dense and over the wet cells, and gives how many lines of IR its dense kernel has.
pub fn check<T: Float, A: Advection>(
    device: &Device,
    basin: &Basin<T>,
    advection: A,
    physics: Physics,
) -> Result<usize> {
    let (model, wet) = (basin.model(Side::Device, advection, physics), device.index_list(&basin.wet_cells())?);
    let (mut dense, mut active) = (device.zeros_over(basin.cells)?, device.zeros_over(basin.cells)?);
    let kernel = device.launch(basin.cells, compute_tendency(&mut dense, &model))?;
    device.launch(&wet, compute_tendency(&mut active, &model))?;

    // A `#[device]` function is still an ordinary one, so rustc's build of it is the reference.
    let on_host = basin.model(Side::Host, advection, physics);
    let expected = Vec::from_iter(basin.cells.indices().map(|at| on_host.tendency(at)));
    require_same("the dense kernel and the host", &dense.to_vec()?, &expected)?;
    require_same("the kernel over wet cells and the host", &active.to_vec()?, &expected)?;

    if physics != Physics::Forced {
        let tendency = dense.read()?;
        let gains = || basin.cells.indices().map(|at| (tendency[at] * on_host.grid.volume(at)).cast::<f64>());
        let (net, gross): (f64, f64) = (gains().sum(), gains().map(f64::abs).sum());
        ensure!(net.abs() < tolerance::<T>() * gross, "transport alone made {net:e} of tracer, moving {gross:e}");
    }
    Ok(kernel.ir().lines().count())
}

/// Checks that two results differ by no more than rounding, in which wgpu has some freedom.
pub fn require_same<T: Float>(names: &str, found: &[T], expected: &[T]) -> Result<()> {
    let largest: f64 = expected.iter().fold(T::ZERO, |largest, value| largest.max(value.abs())).cast();
    for (place, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let error: f64 = (found - expected).abs().cast();
        ensure!(error < tolerance::<T>() * largest, "{names} differ in cell {place}: {found:?} and {expected:?}");
    }
    Ok(())
}

fn tolerance<T: Float>() -> f64 {
    100.0 * T::EPSILON.cast::<f64>()
}
