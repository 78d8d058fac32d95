//! The ocean example, with its operators in another crate than its kernels.

#[path = "../../examples/ocean/basin.rs"]
pub mod basin;
#[path = "../../examples/ocean/check.rs"]
pub mod check;
#[path = "../../examples/ocean/flat.rs"]
pub mod flat;
#[path = "../../examples/ocean/model.rs"]
pub mod model;

use ka::prelude::*;
use ocean_operators::{advection, grid, operators};

use crate::devices::{is_exact, on_each_device};
use advection::{Advection, Centred, Upwind, UpwindBiased};
use basin::{Basin, Physics, Side};
use check::{check, require_same};
use flat::flat_tendency;
use grid::{Axis, Rectilinear, Regular, Stretched};
use model::compute_tendency;

const SHAPE: [usize; 3] = [7, 10, 19];

#[test]
fn each_scheme_agrees_with_the_host_and_keeps_the_tracer() {
    on_each_device(|device| {
        let basin = Basin::<f32>::new(device, SHAPE)?;
        assert!((100..1000).contains(&basin.wet_cells().len()));
        check(device, &basin, Upwind, Physics::Bare).unwrap();
        check(device, &basin, Centred, Physics::Forced).unwrap();
        check(device, &basin, UpwindBiased, Physics::Mixed).unwrap();
        if device.description().limits.f64 {
            check(device, &Basin::<f64>::new(device, SHAPE)?, Centred, Physics::Mixed).unwrap();
        }
        Ok(())
    });
}

#[test]
fn the_composed_kernel_is_the_flat_one() {
    on_each_device(|device| {
        let basin = Basin::<f32>::new(device, SHAPE)?;
        let model = basin.model(Side::Device, UpwindBiased, Physics::Mixed);
        let (mut out, mut flat_out) = (device.zeros(SHAPE)?, device.zeros(SHAPE)?);
        let composed = device.launch(SHAPE, compute_tendency(&mut out, &model))?;
        let flat = device.launch(SHAPE, flat_tendency(&mut flat_out, &model))?;
        let (found, expected) = (out.to_vec()?, flat_out.to_vec()?);
        require_same("the kernels", &found, &expected).unwrap();
        assert!(found == expected || !is_exact(device));

        let [composed, flat] = [composed.ir(), flat.ir()].map(|ir| ir.lines().count());
        assert!(composed * 100 <= flat * 105, "{composed} lines of IR against {flat}");
        Ok(())
    });
}

#[test]
fn physics_that_is_off_compiles_away() {
    on_each_device(|device| {
        let (basin, mut out) = (Basin::<f32>::new(device, SHAPE)?, device.zeros(SHAPE)?);
        let [bare, mixed, forced] = [Physics::Bare, Physics::Mixed, Physics::Forced].map(|physics| {
            device.compile(SHAPE, compute_tendency(&mut out, &basin.model(Side::Device, Upwind, physics))).unwrap().ir()
        });
        assert!(bare.lines().count() < mixed.lines().count());
        assert!(forced.contains("restoring") && !mixed.contains("restoring"));
        Ok(())
    });
}

#[test]
fn schemes_are_exact_for_polynomials_below_their_order() {
    // The means of 1, x and x² over the cell from n to n + 1, with the face at zero.
    let line = |n: isize| 3.0 + (n as f64 + 0.5);
    let parabola = |n: isize| line(n) + (n * n + n) as f64 + 1.0 / 3.0;
    assert_eq!([1.0, -1.0].map(|velocity| Upwind.face_value(velocity, line)), [2.5, 3.5]);
    for velocity in [1.0, -1.0] {
        assert_eq!(Centred.face_value(velocity, line), 3.0);
        assert!((UpwindBiased.face_value(velocity, parabola) - 3.0).abs() < 1e-14);
    }
}

#[test]
fn the_divergence_of_a_gradient_is_the_laplacian() {
    let floor = View::from_shaped([3, 3], &[0; 9]).unwrap();
    let grid = Rectilinear { z: Regular(0.5), y: Regular(2.0), x: Regular(4.0), floor: &floor, layers: 3 };
    let bowl = |[k, j, i]: [isize; 3]| (0.5 * k as f64).powi(2) + (2.0 * j as f64).powi(2) + (4.0 * i as f64).powi(2);
    let gradient = |axis: Axis, face| operators::derivative(grid, axis, bowl)(face);
    assert_eq!(operators::divergence(grid, gradient)([1, 1, 1]), 6.0);
}

#[test]
fn another_crates_kernel_launches() {
    on_each_device(|device| {
        let (floor, widths) = (device.zeros([1, 2])?, device.upload(&[1.0_f32, 2.0])?);
        let grid = Rectilinear { z: Regular(3.0), y: Regular(5.0), x: Stretched(&widths), floor: &floor, layers: 1 };
        let mut out = device.zeros([1, 1, 2])?;
        ocean_operators::weigh(device, &mut out, &grid, 1000.0)?;
        assert_eq!(out.to_vec()?, [15_000.0, 30_000.0]);
        device.launch([1, 1, 2], ocean_operators::map_volumes(&mut out, &grid, ka::func!(|volume| volume + 1.0)))?;
        assert_eq!(out.to_vec()?, [16.0, 31.0]);
        Ok(())
    });
}
