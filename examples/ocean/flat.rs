//! One configuration of the model with every call written out: the yardstick for what the abstractions cost.

#![expect(clippy::int_plus_one, clippy::nonminimal_bool, reason = "each test for water is `is_wet` written out")]

use ka::prelude::*;

use super::advection::UpwindBiased;
use super::basin::BasinGrid;
use super::model::{Diffusion, Model};

/// The arithmetic of `compute_tendency` for third-order advection with diffusion. It only reads the model's fields.
#[kernel]
pub fn flat_tendency<T: Float>(item: Item<3>, out: &mut View<T, 3>, model: &Model<T, BasinGrid<T>, UpwindBiased>) {
    let [k, j, i] = item.global();
    let (dz, dy, dx) = (model.grid.z.0, model.grid.y.0, model.grid.x.0);
    let (floor, layers, c, [w, v, u]) = (model.grid.floor, model.grid.layers, model.tracer, model.velocity);
    let Diffusion { horizontal, vertical } = model.diffusion.unwrap();
    if !(floor[[j, i]] as isize <= k && k < layers) {
        out[[k, j, i]] = T::ZERO;
        return;
    }
    let west = if floor[[j, i - 1]] as isize <= k && k < layers && floor[[j, i]] as isize <= k && k < layers {
        let (velocity, lower, upper) = (u[[k, j, i]], c[[k, j, i - 1]], c[[k, j, i]]);
        let value = if floor[[j, i - 2]] as isize <= k && k < layers && floor[[j, i + 1]] as isize <= k && k < layers {
            let [far, near, past] =
                if velocity > T::ZERO { [c[[k, j, i - 2]], lower, upper] } else { [c[[k, j, i + 1]], upper, lower] };
            (T::of(5.0) * near + T::of(2.0) * past - far) * T::of(1.0 / 6.0)
        } else if velocity > T::ZERO {
            lower
        } else {
            upper
        };
        dz[k] * dy * (velocity * value - horizontal * ((upper - lower) / dx))
    } else {
        T::ZERO
    };
    let east = if floor[[j, i]] as isize <= k && k < layers && floor[[j, i + 1]] as isize <= k && k < layers {
        let (velocity, lower, upper) = (u[[k, j, i + 1]], c[[k, j, i]], c[[k, j, i + 1]]);
        let value = if floor[[j, i - 1]] as isize <= k && k < layers && floor[[j, i + 2]] as isize <= k && k < layers {
            let [far, near, past] =
                if velocity > T::ZERO { [c[[k, j, i - 1]], lower, upper] } else { [c[[k, j, i + 2]], upper, lower] };
            (T::of(5.0) * near + T::of(2.0) * past - far) * T::of(1.0 / 6.0)
        } else if velocity > T::ZERO {
            lower
        } else {
            upper
        };
        dz[k] * dy * (velocity * value - horizontal * ((upper - lower) / dx))
    } else {
        T::ZERO
    };
    let south = if floor[[j - 1, i]] as isize <= k && k < layers && floor[[j, i]] as isize <= k && k < layers {
        let (velocity, lower, upper) = (v[[k, j, i]], c[[k, j - 1, i]], c[[k, j, i]]);
        let value = if floor[[j - 2, i]] as isize <= k && k < layers && floor[[j + 1, i]] as isize <= k && k < layers {
            let [far, near, past] =
                if velocity > T::ZERO { [c[[k, j - 2, i]], lower, upper] } else { [c[[k, j + 1, i]], upper, lower] };
            (T::of(5.0) * near + T::of(2.0) * past - far) * T::of(1.0 / 6.0)
        } else if velocity > T::ZERO {
            lower
        } else {
            upper
        };
        dz[k] * dx * (velocity * value - horizontal * ((upper - lower) / dy))
    } else {
        T::ZERO
    };
    let north = if floor[[j, i]] as isize <= k && k < layers && floor[[j + 1, i]] as isize <= k && k < layers {
        let (velocity, lower, upper) = (v[[k, j + 1, i]], c[[k, j, i]], c[[k, j + 1, i]]);
        let value = if floor[[j - 1, i]] as isize <= k && k < layers && floor[[j + 2, i]] as isize <= k && k < layers {
            let [far, near, past] =
                if velocity > T::ZERO { [c[[k, j - 1, i]], lower, upper] } else { [c[[k, j + 2, i]], upper, lower] };
            (T::of(5.0) * near + T::of(2.0) * past - far) * T::of(1.0 / 6.0)
        } else if velocity > T::ZERO {
            lower
        } else {
            upper
        };
        dz[k] * dx * (velocity * value - horizontal * ((upper - lower) / dy))
    } else {
        T::ZERO
    };
    let below = if floor[[j, i]] as isize <= k - 1 && k - 1 < layers && floor[[j, i]] as isize <= k && k < layers {
        let (velocity, lower, upper) = (w[[k, j, i]], c[[k - 1, j, i]], c[[k, j, i]]);
        let value = if floor[[j, i]] as isize <= k - 2
            && k - 2 < layers
            && floor[[j, i]] as isize <= k + 1
            && k + 1 < layers
        {
            let [far, near, past] =
                if velocity > T::ZERO { [c[[k - 2, j, i]], lower, upper] } else { [c[[k + 1, j, i]], upper, lower] };
            (T::of(5.0) * near + T::of(2.0) * past - far) * T::of(1.0 / 6.0)
        } else if velocity > T::ZERO {
            lower
        } else {
            upper
        };
        dy * dx * (velocity * value - vertical * ((upper - lower) / (T::of(0.5) * (dz[k - 1] + dz[k]))))
    } else {
        T::ZERO
    };
    let above = if floor[[j, i]] as isize <= k && k < layers && floor[[j, i]] as isize <= k + 1 && k + 1 < layers {
        let (velocity, lower, upper) = (w[[k + 1, j, i]], c[[k, j, i]], c[[k + 1, j, i]]);
        let value = if floor[[j, i]] as isize <= k - 1
            && k - 1 < layers
            && floor[[j, i]] as isize <= k + 2
            && k + 2 < layers
        {
            let [far, near, past] =
                if velocity > T::ZERO { [c[[k - 1, j, i]], lower, upper] } else { [c[[k + 2, j, i]], upper, lower] };
            (T::of(5.0) * near + T::of(2.0) * past - far) * T::of(1.0 / 6.0)
        } else if velocity > T::ZERO {
            lower
        } else {
            upper
        };
        dy * dx * (velocity * value - vertical * ((upper - lower) / (T::of(0.5) * (dz[k] + dz[k + 1]))))
    } else {
        T::ZERO
    };
    out[[k, j, i]] = -(((east - west) + (north - south) + (above - below)) / (dy * dx * dz[k]));
}
