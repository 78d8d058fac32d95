//! A tiled matrix product of any size, with the largest square tile that the device suggests.

use std::time::Instant;

use anyhow::ensure;
use clap::Parser;
use ka::prelude::*;

/// Multiplies two random matrices.
#[derive(Parser)]
struct Options {
    /// The rows of the product. Its columns and the inner size are a little more, so that no tile divides all three
    #[arg(default_value_t = 1000)]
    rows: usize,
}

/// An element, or zero beyond the matrix.
#[device]
fn padded(matrix: &View<f32, 2>, at: [isize; 2]) -> f32 {
    if matrix.contains(at) { matrix[at] } else { 0.0 }
}

/// `c = a * b`, in square groups. The spare items at the edges help to load the tiles.
#[kernel(whole_groups, float = "fused")]
fn multiply(item: Item<2>, c: &mut View<f32, 2>, a: &View<f32, 2>, b: &View<f32, 2>) {
    let ([row, column], [y, x], [side, _]) = (item.global(), item.local(), item.group_shape());
    let (tile_a, tile_b) = (item.shared_uninit::<f32, 2>([side, side]), item.shared_uninit::<f32, 2>([side, side]));
    let mut sum = 0.0;
    for start in a.axis(1).step_by(side as usize) {
        tile_a[[y, x]] = padded(a, [row, start + x]);
        tile_b[[y, x]] = padded(b, [start + y, column]);
        item.barrier();
        for k in 0..side {
            sum += tile_a[[y, k]] * tile_b[[k, x]];
        }
        item.barrier();
    }
    if !item.is_spare() {
        c[[row, column]] = sum;
    }
}

fn main() -> anyhow::Result<()> {
    let (rows, device, mut random) = (Options::parse().rows, Device::auto()?, fastrand::Rng::with_seed(1));
    let (inner, columns) = (rows.saturating_add(1), rows.saturating_add(3));
    let mut c = device.zeros([rows, columns])?;
    let a = device.tabulate(Region::new([rows, inner]), |_| random.f32() - 0.5)?;
    let b = device.tabulate(Region::new([inner, columns]), |_| random.f32() - 0.5)?;

    let kernel = device.compile(c.region().group([8, 8]), multiply(&mut c, &a, &b))?;
    let group = kernel.launch_config_with(usize::MAX, |size| [1 << (size.ilog2() / 2); 2])?.group;
    let mut seconds = f64::INFINITY;
    for _ in 0..3 {
        let start = Instant::now();
        kernel.launch(c.region().group(group), multiply(&mut c, &a, &b))?;
        device.synchronize()?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }

    let (a, b, c) = (a.read()?, b.read()?, c.read()?);
    for [row, column] in c.region().indices().step_by((c.len() / 1000) | 1) {
        let expected: f32 = a.axis(1).map(|k| a[[row, k]] * b[[k, column]]).sum();
        ensure!(
            (c[[row, column]] - expected).abs() < 1e-3,
            "c[{row}, {column}] is {}, not {expected}",
            c[[row, column]]
        );
    }
    let rate = 2.0 * (rows * inner * columns) as f64 / seconds / 1e9;
    println!("{device}\n{rows} x {inner} x {columns} in tiles of {group:?}: {rate:.1} GFLOP/s");
    Ok(())
}
