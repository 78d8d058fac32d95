//! The ocean example's grid, operators and advection schemes, built apart from the kernels that call them.

#![forbid(unsafe_code)]

#[path = "../../../examples/ocean/advection.rs"]
pub mod advection;
#[path = "../../../examples/ocean/grid.rs"]
pub mod grid;
#[path = "../../../examples/ocean/operators.rs"]
pub mod operators;

use ka::prelude::*;

use grid::{Grid, Index};

/// Applies a function to the volume of each wet cell: a kernel, too, can be launched from another crate.
#[kernel]
pub fn map_volumes<T: Float, G: Grid<T>>(item: Item<3>, out: &mut View<T, 3>, grid: &G, f: impl Fn(T) -> T) {
    out[item.global()] = volume_of(grid)(item.global()).map_or(T::ZERO, f);
}

/// Before edition 2024, the result has to name the lifetime that it holds.
#[device]
fn volume_of<T: Float>(grid: &impl Grid<T>) -> impl Fn(Index) -> Option<T> + '_ {
    move |at| wet_volume(grid, at)
}

#[device]
fn wet_volume<T: Float>(grid: &impl Grid<T>, at: Index) -> Option<T> {
    grid.is_wet(at).then(|| grid.volume(at))
}

/// Fills an array with the mass of the water in each cell.
pub fn weigh<T: Float>(device: &Device, out: &mut View<T, 3>, grid: &impl Grid<T>, density: T) -> ka::Result<()> {
    device.launch(out.region(), map_volumes(out, grid, ka::func!(move |volume| density * volume))).map(drop)
}
