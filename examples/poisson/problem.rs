//! A domain like a flower with a hole, and a problem on it whose solution is known.

use ka::algorithms::{maximum, tabulate};
use ka::prelude::*;
use ka::{Result, func};

use super::solver::solve;

/// It leaves the solver's error far below the grid's.
const TOLERANCE: f64 = 1e-10;

#[device]
fn is_inside([y, x]: [f64; 2]) -> bool {
    x.hypot(y) < 0.74 + 0.2 * (5.0 * y.atan2(x)).sin() && (x - 0.15).hypot(y + 0.1) > 0.2
}

#[device]
fn exact([y, x]: [f64; 2]) -> f64 {
    (5.0 * x).sin() * (4.0 * y).cos()
}

/// Minus the Laplacian of [`exact`].
#[device]
fn source(point: [f64; 2]) -> f64 {
    (5.0 * 5.0 + 4.0 * 4.0) * exact(point)
}

#[device]
fn point_of(at: [isize; 2], width: f64) -> [f64; 2] {
    at.map(|index| index as f64 * width)
}

/// The solution on one grid.
pub struct Solution {
    /// The domain.
    pub cells: IndexList<2>,
    /// The values, on the square from -1 to 1.
    pub u: Array<f64, 2>,
    /// How many the solver took.
    pub iterations: usize,
    /// The greatest distance from the exact solution.
    pub error: f64,
}

/// Solves the problem with this many cells to a unit of length.
pub fn solution(device: &Device, resolution: u16) -> Result<Solution> {
    let (reach, width) = (resolution as isize, 1.0 / f64::from(resolution));
    let square = Region::new([2 * reach as usize + 1; 2]).offset([-reach; 2]);
    let cells = device.index_list_where(square, func!(|at| is_inside(point_of(at, width))))?;

    // The cells round the domain hold the boundary's values.
    let first_guess = func!(|at| if is_inside(point_of(at, width)) { 0.0 } else { exact(point_of(at, width)) });
    let mut u = tabulate(device, square, first_guess)?;
    let load = tabulate(device, square, func!(|at| width * width * source(point_of(at, width))))?;
    let iterations = solve(device, &cells, &mut u, &load, TOLERANCE)?;

    let distances = tabulate(device, square, func!(|at| (u[at] - exact(point_of(at, width))).abs()))?;
    // With `max`, a solution that had become NaN would have no error.
    let error = maximum(device, &distances)?.unwrap_or(0.0);
    Ok(Solution { cells, u, iterations, error })
}

/// The power of the cells' width with which the error falls, from a grid and one twice as fine.
pub fn order(coarse: &Solution, fine: &Solution) -> f64 {
    (coarse.error / fine.error).log2()
}
