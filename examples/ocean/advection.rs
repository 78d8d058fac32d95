//! Advection schemes: ways to estimate a tracer on a face from the cells around it.

use ka::prelude::*;

use super::grid::{Axis, Grid, Index};

/// An advection scheme.
#[device]
pub trait Advection: Copy + DeviceType {
    /// How many cells it reads on each side of a face.
    const REACH: isize;

    /// The tracer on a face. `cell(-1)` and `cell(0)` are its values just below and above.
    fn face_value<T: Float>(&self, velocity: T, cell: impl Fn(isize) -> T) -> T;

    /// What a velocity carries through a unit of an open face. Where the stencil would reach out of the water,
    /// [`Upwind`] stands in.
    fn flux<T: Float>(&self, grid: impl Grid<T>, axis: Axis, face: Index, velocity: T, tracer: &View<T, 3>) -> T {
        let cell = |n| tracer[axis.shift(face, n)];
        let upwind = Upwind.face_value(velocity, cell);
        let fits = grid.is_wet(axis.shift(face, -Self::REACH)) && grid.is_wet(axis.shift(face, Self::REACH - 1));
        velocity * if fits { self.face_value(velocity, cell) } else { upwind }
    }
}

/// First order: the cell that the water comes from.
#[derive(Clone, Copy, DeviceType)]
pub struct Upwind;

#[device]
impl Advection for Upwind {
    const REACH: isize = 1;

    fn face_value<T: Float>(&self, velocity: T, cell: impl Fn(isize) -> T) -> T {
        let (below, above) = (cell(-1), cell(0));
        if velocity > T::ZERO { below } else { above }
    }
}

/// Second order: the mean of the two cells.
#[derive(Clone, Copy, DeviceType)]
pub struct Centred;

#[device]
impl Advection for Centred {
    const REACH: isize = 1;

    fn face_value<T: Float>(&self, _: T, cell: impl Fn(isize) -> T) -> T {
        T::of(0.5) * (cell(-1) + cell(0))
    }
}

/// Third order where the spacing is regular: a parabola through two cells upstream and one downstream.
#[derive(Clone, Copy, DeviceType)]
pub struct UpwindBiased;

#[device]
impl Advection for UpwindBiased {
    const REACH: isize = 2;

    fn face_value<T: Float>(&self, velocity: T, cell: impl Fn(isize) -> T) -> T {
        let [far, near, past] =
            if velocity > T::ZERO { [cell(-2), cell(-1), cell(0)] } else { [cell(1), cell(0), cell(-1)] };
        (T::of(5.0) * near + T::of(2.0) * past - far) * T::of(1.0 / 6.0)
    }
}
