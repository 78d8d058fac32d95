//! Kernels on dense grids.

use ka::Result;
use ka::prelude::*;
use rayon::prelude::*;

use crate::race::{Times, is_close, noise, race};

/// The loop is the machine's copy bandwidth.
pub fn copy(device: &Device, count: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item, to: &mut View<f32>, from: &View<f32>) {
        to[item.global()] = from[item.global()];
    }
    let (from, share) = (noise(count), count.div_ceil(rayon::current_num_threads()));
    let on_device = device.upload(&from)?;
    let plain = |to: &mut [f32]| {
        to.par_chunks_mut(share).zip(from.par_chunks(share)).for_each(|(to, from)| to.copy_from_slice(from));
    };
    race(device, device.zeros([count])?, f32::eq, plain, |to| device.launch(count, run(to, &on_device)))
}

const EAST: [isize; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const NORTH: [isize; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const WEIGHTS: [f32; 9] = [16.0, 4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 1.0, 1.0];

#[device]
fn collide(f: [f32; 9]) -> [f32; 9] {
    let density: f32 = f.iter().sum();
    let (u, v) =
        ((f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) / density, (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) / density);
    std::array::from_fn(|q| {
        let along = 3.0 * (EAST[q] as f32 * u + NORTH[q] as f32 * v);
        let settled = WEIGHTS[q] / 36.0 * density * (1.0 + along + 0.5 * along * along - 1.5 * (u * u + v * v));
        f[q] + 1.2 * (settled - f[q])
    })
}

/// A step of lattice Boltzmann on nine speeds, indexed by row, speed and column.
pub fn boltzmann(device: &Device, side: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item<2>, next: &mut View<f32, 3>, now: &View<f32, 3>) {
        let [j, i] = item.global();
        let f = collide(std::array::from_fn(|q| now[[j - NORTH[q], q as isize, i - EAST[q]]]));
        for q in 0..9 {
            next[[j, q as isize, i]] = f[q];
        }
    }
    let (shape, now) = ([side, 9, side], noise(9 * side * side));
    let on_device = device.upload_shaped(shape, &now)?;
    let plain = |next: &mut [f32]| {
        next.par_chunks_mut(9 * side).enumerate().take(side - 1).skip(1).for_each(|(j, row)| {
            for i in 1..side - 1 {
                let from =
                    |q: usize| (j.wrapping_add_signed(-NORTH[q]) * 9 + q) * side + i.wrapping_add_signed(-EAST[q]);
                for (q, f) in collide(std::array::from_fn(|q| now[from(q)])).into_iter().enumerate() {
                    row[q * side + i] = f;
                }
            }
        });
    };
    let inner = || [1..side - 1, 1..side - 1];
    race(device, device.zeros(shape)?, is_close, plain, |next| device.launch(inner(), run(next, &on_device)))
}

const LEVELS: usize = 50;

/// A tridiagonal system in each column, indexed by row, level and column.
pub fn columns(device: &Device, side: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item<2>, x: &mut View<f64, 3>, mixing: &View<f64, 3>) {
        let ([j, i], mut factors) = (item.global(), [0.0; LEVELS]);
        x[[j, 0, i]] = 1.0;
        for k in 1..LEVELS as isize {
            let m = mixing[[j, k, i]];
            let pivot = 1.0 / (1.0 + 2.0 * m - m * factors[k as usize - 1]);
            factors[k as usize] = m * pivot;
            x[[j, k, i]] = (1.0 + m * x[[j, k - 1, i]]) * pivot;
        }
        for k in (0..LEVELS as isize - 1).rev() {
            x[[j, k, i]] += factors[k as usize] * x[[j, k + 1, i]];
        }
    }
    let (shape, plane, mixing) = ([side, LEVELS, side], LEVELS * side, noise(LEVELS * side * side));
    let on_device = device.upload_shaped(shape, &mixing)?;
    let plain = |x: &mut [f64]| {
        let planes = x.par_chunks_mut(plane).zip(mixing.par_chunks(plane));
        planes.for_each_init(
            || vec![0.0; plane],
            |factors, (x, mixing)| {
                x[..side].fill(1.0);
                for at in side..plane {
                    let m = mixing[at];
                    let pivot = 1.0 / (1.0 + 2.0 * m - m * factors[at - side]);
                    factors[at] = m * pivot;
                    x[at] = (1.0 + m * x[at - side]) * pivot;
                }
                for at in (0..plane - side).rev() {
                    x[at] += factors[at] * x[at + side];
                }
            },
        );
    };
    race(device, device.zeros(shape)?, is_close, plain, |x| device.launch([side; 2], run(x, &on_device)))
}

/// A 3 x 3 blur of the pixels that `pixel` gives, repeating those at the edges.
#[device]
fn blurred([j, i]: [isize; 2], side: isize, pixel: impl Fn(isize, isize) -> u8) -> u8 {
    let mut sum = 8_u32;
    for dj in -1..2_isize {
        for di in -1..2_isize {
            sum += (4 >> (dj * dj + di * di)) * pixel((j + dj).clamp(0, side - 1), (i + di).clamp(0, side - 1)) as u32;
        }
    }
    (sum / 16) as u8
}

pub fn blur(device: &Device, side: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item<2>, out: &mut View<u8, 2>, image: &View<u8, 2>) {
        out[item.global()] = blurred(item.global(), image.axis(0).end, |j, i| image[[j, i]]);
    }
    let image = Vec::from_iter(noise(side * side).into_iter().map(|x: f32| (256.0 * x) as u8));
    let on_device = device.upload_shaped([side; 2], &image)?;
    let plain = |out: &mut [u8]| {
        out.par_chunks_mut(side).enumerate().for_each(|(j, row)| {
            for (i, out) in row.iter_mut().enumerate() {
                *out = blurred([j as isize, i as isize], side as isize, |j, i| image[j as usize * side + i as usize]);
            }
        });
    };
    race(device, device.zeros([side; 2])?, u8::eq, plain, |out| device.launch([side; 2], run(out, &on_device)))
}

/// A launch whose rows have three items.
pub fn short_rows(device: &Device, count: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item<2>, out: &mut View<f32, 2>, forces: &View<f32, 2>, masses: &View<f32>) {
        let at @ [body, _] = item.global();
        out[at] = forces[at] / masses[body];
    }
    let (forces, masses) = (noise(3 * count), Vec::from_iter(noise(count).into_iter().map(|x: f32| 1.0 + x)));
    let on_device = (device.upload_shaped([count, 3], &forces)?, device.upload(&masses)?);
    let plain = |out: &mut [f32]| {
        out.par_chunks_mut(3).zip(forces.par_chunks(3)).zip(&masses).for_each(|((out, forces), mass)| {
            out.iter_mut().zip(forces).for_each(|(out, force)| *out = force / mass);
        });
    };
    race(device, device.zeros([count, 3])?, is_close, plain, |out| {
        device.launch([count, 3], run(out, &on_device.0, &on_device.1))
    })
}

const LAYERS: usize = 34;

/// Diffusion in a few layers, each of which can be larger than the caches.
pub fn layers(device: &Device, side: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item<3>, next: &mut View<f32, 3>, u: &View<f32, 3>) {
        let at @ [k, j, i] = item.global();
        let in_layer = u[[k, j, i - 1]] + u[[k, j, i + 1]] + u[[k, j - 1, i]] + u[[k, j + 1, i]];
        next[at] = 0.4 * u[at] + 0.1 * (in_layer + u[[k - 1, j, i]] + u[[k + 1, j, i]]);
    }
    let (shape, u) = ([LAYERS, side, side], noise(LAYERS * side * side));
    let on_device = device.upload_shaped(shape, &u)?;
    let plain = |next: &mut [f32]| {
        let is_inner = |row: usize| (1..LAYERS - 1).contains(&(row / side)) && (1..side - 1).contains(&(row % side));
        next.par_chunks_mut(side).enumerate().filter(|(row, _)| is_inner(*row)).for_each(|(row, next)| {
            let [here, south, north, below, above] =
                [row, row - 1, row + 1, row - side, row + side].map(|row| &u[row * side..][..side]);
            for i in 1..side - 1 {
                next[i] = 0.4 * here[i] + 0.1 * (here[i - 1] + here[i + 1] + south[i] + north[i] + below[i] + above[i]);
            }
        });
    };
    let inner = || shape.map(|extent| 1..extent - 1);
    race(device, device.zeros(shape)?, is_close, plain, |next| device.launch(inner(), run(next, &on_device)))
}
