//! Kernels whose time goes into arithmetic.

use ka::Result;
use ka::prelude::*;
use rayon::prelude::*;

use crate::race::{Times, is_close, noise, race};

#[device]
fn mixed(mut x: u64) -> u64 {
    for _ in 0..3 {
        x = (x ^ x >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    }
    x ^ x >> 32
}

/// The bucket of each 64-bit key.
pub fn hash(device: &Device, count: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item, out: &mut View<u32>, keys: &View<u64>, buckets: u64) {
        out[item.global()] = (mixed(keys[item.global()]) % buckets) as u32;
    }
    let (keys, buckets) = (Vec::from_iter(noise(count).into_iter().map(f64::to_bits)), count as u64 + 7);
    let on_device = device.upload(&keys)?;
    let plain =
        |out: &mut [u32]| out.par_iter_mut().zip(&keys).for_each(|(out, key)| *out = (mixed(*key) % buckets) as u32);
    race(device, device.zeros([count])?, u32::eq, plain, |out| device.launch(count, run(out, &on_device, buckets)))
}

/// How far a ray goes to a floor or a lattice of spheres.
#[device]
fn depth(row: usize, column: usize, side: usize) -> f32 {
    let [u, v] = [column, row].map(|pixel| pixel as f32 / side as f32 - 0.5);
    let (scale, mut travelled) = ((u * u + v * v + 1.0).sqrt().recip(), 0.0_f32);
    for _ in 0..64 {
        let [x, y, z] = [u, v, 1.0].map(|part| part * scale * travelled);
        let [dx, dz] = [x, z].map(|part| part - 3.0 * (part / 3.0).floor() - 1.5);
        let distance = ((dx * dx + y * y + dz * dz).sqrt() - 0.8).min(y + 1.0);
        if distance < 1e-3 || travelled > 30.0 {
            break;
        }
        travelled += distance;
    }
    travelled
}

pub fn march(device: &Device, side: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item<2>, out: &mut View<f32, 2>) {
        let [row, column] = item.global();
        out[[row, column]] = depth(row as usize, column as usize, out.shape()[0]);
    }
    let plain = |out: &mut [f32]| {
        out.par_chunks_mut(side).enumerate().for_each(|(row, line)| {
            line.iter_mut().enumerate().for_each(|(column, out)| *out = depth(row, column, side));
        });
    };
    race(device, device.zeros([side; 2])?, is_close, plain, |out| device.launch([side; 2], run(out)))
}

#[device]
fn formula(x: f64) -> f64 {
    (20.0 * x).sin() * (-x).exp() + (x + 0.5).ln().tanh() + (x + 1.0).powf(1.7) + x.atan2(0.3)
}

pub fn transcend(device: &Device, count: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item, out: &mut View<f64>, x: &View<f64>) {
        out[item.global()] = formula(x[item.global()]);
    }
    let x = noise(count);
    let on_device = device.upload(&x)?;
    let plain = |out: &mut [f64]| out.par_iter_mut().zip(&x).for_each(|(out, x)| *out = formula(*x));
    race(device, device.zeros([count])?, is_close, plain, |out| device.launch(count, run(out, &on_device)))
}
