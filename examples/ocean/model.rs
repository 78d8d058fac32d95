//! The equation of a tracer, such as heat or salt, and the kernel that evaluates it.

use ka::prelude::*;

use super::advection::Advection;
use super::grid::{Axis, Grid, Index};
use super::operators::{derivative, divergence};

/// Mixing by eddies too small for the grid, in square metres a second.
#[derive(Clone, Copy, DeviceType)]
pub struct Diffusion<T> {
    /// Within a layer.
    pub horizontal: T,
    /// Between layers.
    pub vertical: T,
}

/// A pull towards a known profile.
#[derive(Clone, Copy, DeviceType)]
pub struct Restoring<'a, T: Float> {
    /// The value for each layer.
    pub target: &'a View<T>,
    /// The share of the difference that goes in a second.
    pub rate: T,
}

/// All that the tendency depends on. Physics that is `None` leaves nothing in the compiled kernel.
#[derive(Clone, Copy, DeviceType)]
pub struct Model<'a, T: Float, G, A> {
    /// The cells.
    pub grid: G,
    /// The tracer in each.
    pub tracer: &'a View<T, 3>,
    /// The flow through the faces of each [`Axis`].
    pub velocity: [&'a View<T, 3>; 3],
    /// How the flow carries the tracer.
    pub advection: A,
    /// How it mixes.
    pub diffusion: Option<Diffusion<T>>,
    /// What it is pulled towards.
    pub restoring: Option<Restoring<'a, T>>,
}

#[device]
impl<T: Float, G: Grid<T>, A: Advection> Model<'_, T, G, A> {
    /// How fast the tracer changes in a cell.
    pub fn tendency(&self, at: Index) -> T {
        if !self.grid.is_wet(at) {
            return T::ZERO;
        }
        let transported = -divergence(self.grid, |axis, face| self.flux(axis, face))(at);
        match self.restoring {
            Some(Restoring { target, rate }) => transported + rate * (target[at[0]] - self.tracer[at]),
            None => transported,
        }
    }

    fn flux(&self, axis: Axis, face: Index) -> T {
        let velocity = self.velocity[axis as usize][face];
        let carried = self.advection.flux(self.grid, axis, face, velocity, self.tracer);
        let Some(Diffusion { horizontal, vertical }) = self.diffusion else { return carried };
        let diffusivity = if let Axis::Z = axis { vertical } else { horizontal };
        carried - diffusivity * derivative(self.grid, axis, |at| self.tracer[at])(face)
    }
}

/// Computes the tendency in each cell of a box or of a list.
#[kernel]
pub fn compute_tendency<T: Float, G: Grid<T>, A: Advection>(
    item: Item<3>,
    out: &mut View<T, 3>,
    model: &Model<T, G, A>,
) {
    out[item.global()] = model.tendency(item.global());
}
