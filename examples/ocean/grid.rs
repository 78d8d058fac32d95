//! A staggered grid over a sea floor.
//!
//! Tracers live in cells and velocities on faces. On each axis, face `n` lies between the cells `n - 1` and `n`.

use ka::prelude::*;

/// The index of a cell, or of one of its lower faces: up, north and east.
pub type Index = [isize; 3];

/// A direction in the grid.
#[derive(Clone, Copy, Debug, DeviceType)]
pub enum Axis {
    /// Up.
    Z,
    /// North.
    Y,
    /// East.
    X,
}

#[device]
impl Axis {
    /// The index that lies `steps` further along this axis.
    pub fn shift(self, mut at: Index, steps: isize) -> Index {
        at[self as usize] += steps;
        at
    }
}

/// How cells are spaced along an axis.
#[device]
pub trait Spacing<T>: Copy + DeviceType {
    /// The size of cell `n`.
    fn width(&self, n: isize) -> T;

    /// The distance between the centres on either side of face `n`.
    fn gap(&self, n: isize) -> T;
}

/// Cells of one size.
#[derive(Clone, Copy, DeviceType)]
pub struct Regular<T>(pub T);

#[device]
impl<T: Float> Spacing<T> for Regular<T> {
    fn width(&self, _: isize) -> T {
        self.0
    }

    fn gap(&self, _: isize) -> T {
        self.0
    }
}

/// Cells of the listed sizes.
#[derive(Clone, Copy, DeviceType)]
pub struct Stretched<'a, T: Float>(pub &'a View<T>);

#[device]
impl<T: Float> Spacing<T> for Stretched<'_, T> {
    fn width(&self, n: isize) -> T {
        self.0[n]
    }

    fn gap(&self, n: isize) -> T {
        T::of(0.5) * (self.0[n - 1] + self.0[n])
    }
}

/// What operators ask of a grid.
#[device]
pub trait Grid<T: Float>: Copy + DeviceType {
    /// A cell's size along an axis.
    fn width(&self, axis: Axis, at: Index) -> T;

    /// The distance between the centres on either side of a face.
    fn gap(&self, axis: Axis, at: Index) -> T;

    /// Whether a cell holds water.
    fn is_wet(&self, at: Index) -> bool;

    /// Whether a face has water on both sides.
    fn is_open(&self, axis: Axis, at: Index) -> bool {
        self.is_wet(axis.shift(at, -1)) && self.is_wet(at)
    }

    /// The area of a face.
    fn area(&self, axis: Axis, at: Index) -> T {
        match axis {
            Axis::Z => self.width(Axis::Y, at) * self.width(Axis::X, at),
            Axis::Y => self.width(Axis::Z, at) * self.width(Axis::X, at),
            Axis::X => self.width(Axis::Z, at) * self.width(Axis::Y, at),
        }
    }

    /// The volume of a cell.
    fn volume(&self, at: Index) -> T {
        self.area(Axis::Z, at) * self.width(Axis::Z, at)
    }
}

/// A grid of boxes between an uneven floor and a flat lid. Each axis has a spacing of its own.
#[derive(Clone, Copy, DeviceType)]
pub struct Rectilinear<'a, Z, Y, X> {
    /// The layers.
    pub z: Z,
    /// The rows.
    pub y: Y,
    /// The columns.
    pub x: X,
    /// The lowest wet layer at each place.
    pub floor: &'a View<i32, 2>,
    /// How many layers lie under the lid.
    pub layers: isize,
}

#[device]
impl<T: Float, Z: Spacing<T>, Y: Spacing<T>, X: Spacing<T>> Grid<T> for Rectilinear<'_, Z, Y, X> {
    fn width(&self, axis: Axis, [k, j, i]: Index) -> T {
        match axis {
            Axis::Z => self.z.width(k),
            Axis::Y => self.y.width(j),
            Axis::X => self.x.width(i),
        }
    }

    fn gap(&self, axis: Axis, [k, j, i]: Index) -> T {
        match axis {
            Axis::Z => self.z.gap(k),
            Axis::Y => self.y.gap(j),
            Axis::X => self.x.gap(i),
        }
    }

    fn is_wet(&self, [k, j, i]: Index) -> bool {
        self.floor[[j, i]] as isize <= k && k < self.layers
    }
}
