//! Difference operators. Each takes a field, which is a function of the index, and gives another, so they compose.

use ka::prelude::*;

use super::grid::{Axis, Grid, Index};

/// From faces to cells: the upper face's value less the lower one's.
#[device]
pub fn difference<T: Float>(axis: Axis, field: impl Fn(Index) -> T) -> impl Fn(Index) -> T {
    move |at| field(axis.shift(at, 1)) - field(at)
}

/// From cells to faces: the slope across the face.
#[device]
pub fn derivative<T: Float>(grid: impl Grid<T>, axis: Axis, field: impl Fn(Index) -> T) -> impl Fn(Index) -> T {
    move |at| (field(at) - field(axis.shift(at, -1))) / grid.gap(axis, at)
}

/// From faces to cells: what leaves a unit of volume, given what passes a unit of area. Closed faces pass nothing.
#[device]
pub fn divergence<T: Float>(grid: impl Grid<T>, flux: impl Fn(Axis, Index) -> T) -> impl Fn(Index) -> T {
    move |at| {
        let transport =
            |axis, face| if grid.is_open(axis, face) { grid.area(axis, face) * flux(axis, face) } else { T::ZERO };
        let outflow = |axis| difference(axis, |face| transport(axis, face))(at);
        (outflow(Axis::X) + outflow(Axis::Y) + outflow(Axis::Z)) / grid.volume(at)
    }
}
