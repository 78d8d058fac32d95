//! Something to compute on: a warm patch in a field of eddies, over ridges. It wraps around to the north and east.

use std::f64::consts::TAU;

use ka::prelude::*;
use ka::{HostCopy, Result};

use super::advection::Advection;
use super::grid::{Grid, Index, Rectilinear, Regular, Stretched};
use super::model::{Diffusion, Model, Restoring};

/// As wide as the widest advection scheme reaches.
const HALO: usize = 2;

/// Layers that thicken with depth, under square cells.
pub type BasinGrid<'a, T> = Rectilinear<'a, Stretched<'a, T>, Regular<T>, Regular<T>>;

/// Which copy of the basin a model reads.
#[derive(Clone, Copy)]
pub enum Side {
    /// For kernels.
    Device,
    /// For calling the same functions directly.
    Host,
}

/// The physics that a model has besides advection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Physics {
    /// None.
    Bare,
    /// Diffusion.
    Mixed,
    /// Diffusion and restoring.
    Forced,
}

/// An array with a halo, and its copy on the host.
struct Field<T, const N: usize>(Array<T, N>, HostCopy<T, N>);

impl<T: Number, const N: usize> Field<T, N> {
    fn new(device: &Device, shape: [usize; N], value: impl Fn([isize; N]) -> f64) -> Result<Self> {
        let with_halo = Region::new(shape.map(|extent| extent + 2 * HALO)).offset([-(HALO as isize); N]);
        let wrapped = |at: [isize; N]| std::array::from_fn(|axis| at[axis].rem_euclid(shape[axis] as isize));
        let array = device.tabulate(with_halo, |at| T::of(value(wrapped(at))))?;
        let copy = array.read()?;
        Ok(Self(array, copy))
    }

    fn on(&self, side: Side) -> &View<T, N> {
        match side {
            Side::Device => &self.0,
            Side::Host => &self.1,
        }
    }
}

/// The arrays that a [`Model`] borrows.
pub struct Basin<T> {
    /// All the cells, wet or not.
    pub cells: Region<3>,
    thickness: Field<T, 1>,
    climate: Field<T, 1>,
    floor: Field<i32, 2>,
    temperature: Field<T, 3>,
    velocity: [Field<T, 3>; 3],
}

impl<T: Float> Basin<T> {
    /// A basin with this many layers, rows and columns.
    pub fn new(device: &Device, shape @ [layers, rows, columns]: [usize; 3]) -> Result<Self> {
        let depth = |k: isize| 1.0 - (k as f64 + 0.5) / layers as f64;
        let north = |j: isize| TAU * j as f64 / rows as f64;
        let east = |i: isize| TAU * i as f64 / columns as f64;
        let climate = |k| 2.0 + 18.0 * (-4.0 * depth(k)).exp();
        let ridges = |j, i| 0.4 + 0.4 * (2.0 * east(i)).sin() + 0.3 * north(j).cos();
        let field = |value: &dyn Fn(Index) -> f64| Field::new(device, shape, value);
        Ok(Self {
            cells: Region::new(shape),
            thickness: Field::new(device, [layers], |[k]| 10.0 + 200.0 * depth(k).powi(2))?,
            climate: Field::new(device, [layers], |[k]| climate(k))?,
            floor: Field::new(device, [rows, columns], |[j, i]| (layers as f64 * ridges(j, i)).max(0.0))?,
            temperature: field(&|[k, j, i]| climate(k) + (north(j).sin() + east(i).cos() - depth(k)).exp())?,
            velocity: [
                field(&|[k, j, i]| 1e-3 * depth(k) * (north(j) + east(i)).sin())?,
                field(&|[k, j, i]| (depth(k) - 1.0) * (3.0 * north(j)).sin() * (3.0 * east(i)).cos())?,
                field(&|[k, j, i]| (1.0 - depth(k)) * (3.0 * north(j)).cos() * (3.0 * east(i)).sin())?,
            ],
        })
    }

    /// Its grid.
    pub fn grid(&self, side: Side) -> BasinGrid<'_, T> {
        let (z, across) = (Stretched(self.thickness.on(side)), Regular(T::of(10_000.0)));
        Rectilinear { z, y: across, x: across, floor: self.floor.on(side), layers: self.cells.axis(0).end }
    }

    /// The cells that hold water.
    pub fn wet_cells(&self) -> Vec<Index> {
        let grid = self.grid(Side::Host);
        self.cells.indices().filter(|&at| grid.is_wet(at)).collect()
    }

    /// A model of its temperature.
    pub fn model<A: Advection>(&self, side: Side, advection: A, physics: Physics) -> Model<'_, T, BasinGrid<'_, T>, A> {
        let diffusion = Diffusion { horizontal: T::of(500.0), vertical: T::of(1e-3) };
        let restoring = Restoring { target: self.climate.on(side), rate: T::of(1e-6) };
        Model {
            grid: self.grid(side),
            tracer: self.temperature.on(side),
            velocity: self.velocity.each_ref().map(|field| field.on(side)),
            advection,
            diffusion: (physics != Physics::Bare).then_some(diffusion),
            restoring: (physics == Physics::Forced).then_some(restoring),
        }
    }
}
