//! The kernels. One source serves every device, with bounds checks on and sizes known only at run time.

use ka::prelude::*;

#[kernel(float = "fused")]
pub fn saxpy(item: Item, y: &mut View<f32>, x: &View<f32>) {
    let i = item.global();
    y[i] = 0.5 * y[i] + x[i];
}

#[kernel(float = "fused")]
pub fn triad(item: Item, a: &mut View<f32>, b: &View<f32>, c: &View<f32>) {
    let i = item.global();
    a[i] = b[i] + 0.4 * c[i];
}

#[kernel(float = "fused")]
pub fn heat2d(item: Item<2>, v: &mut View<f32, 2>, u: &View<f32, 2>) {
    let [j, i] = item.global();
    v[[j, i]] = u[[j, i]] + 0.1 * (u[[j, i - 1]] + u[[j, i + 1]] + u[[j - 1, i]] + u[[j + 1, i]] - 4.0 * u[[j, i]]);
}

#[kernel(float = "fused")]
pub fn heat3d(item: Item<3>, v: &mut View<f64, 3>, u: &View<f64, 3>) {
    let at @ [k, j, i] = item.global();
    let in_layer = u[[k, j, i - 1]] + u[[k, j, i + 1]] + u[[k, j - 1, i]] + u[[k, j + 1, i]];
    v[at] = u[at] + 0.1 * (in_layer + u[[k - 1, j, i]] + u[[k + 1, j, i]] - 6.0 * u[at]);
}

#[device]
fn square(x: f64) -> f64 {
    x * x
}

/// The fifth-order WENO value at the far face of the middle one of five cells.
#[device]
fn weno5([a, b, c, d, e]: [f64; 5]) -> f64 {
    let w0 = 0.1 / square(1e-6 + 13.0 / 12.0 * square(a - 2.0 * b + c) + 0.25 * square(a - 4.0 * b + 3.0 * c));
    let w1 = 0.6 / square(1e-6 + 13.0 / 12.0 * square(b - 2.0 * c + d) + 0.25 * square(b - d));
    let w2 = 0.3 / square(1e-6 + 13.0 / 12.0 * square(c - 2.0 * d + e) + 0.25 * square(3.0 * c - 4.0 * d + e));
    (w0 * (2.0 * a - 7.0 * b + 11.0 * c) + w1 * (5.0 * c - b + 2.0 * d) + w2 * (2.0 * c + 5.0 * d - e))
        / (6.0 * (w0 + w1 + w2))
}

/// `u(n)` is the value `n` cells along one axis.
#[device]
fn flux_difference(u: impl Fn(isize) -> f64) -> f64 {
    weno5([u(-2), u(-1), u(0), u(1), u(2)]) - weno5([u(-3), u(-2), u(-1), u(0), u(1)])
}

#[kernel(float = "fused")]
pub fn weno(item: Item<3>, v: &mut View<f64, 3>, u: &View<f64, 3>) {
    let at @ [k, j, i] = item.global();
    let divergence = flux_difference(|n| u[[k, j, i + n]])
        + flux_difference(|n| u[[k, j + n, i]])
        + flux_difference(|n| u[[k + n, j, i]]);
    v[at] = u[at] - 0.1 * divergence;
}

#[kernel(float = "fused")]
pub fn mandelbrot(item: Item<2>, out: &mut View<i32, 2>) {
    let [row, column] = item.global();
    let pixel = 2.5 / out.shape()[1] as f32;
    let (cr, ci) = (-2.0 + column as f32 * pixel, -1.25 + row as f32 * pixel);
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < 256 && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + cr, 2.0 * x * y + ci);
        steps += 1;
    }
    out[[row, column]] = steps;
}

#[device]
#[expect(clippy::excessive_precision, reason = "the digits are those of Abramowitz and Stegun, 26.2.17")]
fn normal_cdf(d: f32) -> f32 {
    let k = 1.0 / (1.0 + 0.2316419 * d.abs());
    let series = 0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)));
    let tail = 0.39894228 * (-0.5 * d * d).exp() * k * series;
    if d > 0.0 { 1.0 - tail } else { tail }
}

#[kernel(float = "fused")]
pub fn blackscholes(item: Item, call: &mut View<f32>, spot: &View<f32>, strike: &View<f32>, years: &View<f32>) {
    let i = item.global();
    let spread = 0.3 * years[i].sqrt();
    let d1 = ((spot[i] / strike[i]).ln() + 0.065 * years[i]) / spread;
    call[i] = spot[i] * normal_cdf(d1) - strike[i] * (-0.02 * years[i]).exp() * normal_cdf(d1 - spread);
}

#[kernel(float = "fused")]
pub fn haversine(item: Item<2>, out: &mut View<f32, 2>, lat: &View<f32>, lon: &View<f32>) {
    let [i, j] = item.global();
    let (p, q) = ((0.5 * (lat[j] - lat[i])).sin(), (0.5 * (lon[j] - lon[i])).sin());
    out[[i, j]] = 12742.0 * (p * p + lat[i].cos() * lat[j].cos() * q * q).sqrt().asin();
}

#[kernel(float = "fused")]
pub fn nbody(item: Item, out: &mut View<f32>, x: &View<f32>, y: &View<f32>, z: &View<f32>) {
    let i = item.global();
    let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
    for j in 0..x.len() {
        let (dx, dy, dz) = (x[j] - x[i], y[j] - y[i], z[j] - z[i]);
        let r2 = dx * dx + dy * dy + dz * dz + 0.01;
        let w = 1.0 / (r2 * r2.sqrt());
        ax += dx * w;
        ay += dy * w;
        az += dz * w;
    }
    out[i] = (ax * ax + ay * ay + az * az).sqrt();
}

/// A group of 8 rows moves a tile of 32.
#[kernel(float = "fused", group = [8, 32])]
pub fn transpose(item: Item<2>, out: &mut View<f32, 2>, input: &View<f32, 2>) {
    let tile = item.shared_uninit::<f32, 2>([32, 33]);
    let ([y, x], [j, i]) = (item.local(), item.group());
    for r in 0..4 {
        tile[[y + 8 * r, x]] = input[[32 * j + y + 8 * r, 32 * i + x]];
    }
    item.barrier();
    for r in 0..4 {
        out[[32 * i + y + 8 * r, 32 * j + x]] = tile[[x, y + 8 * r]];
    }
}

#[kernel(float = "fused", group = [16, 16])]
pub fn matmul(item: Item<2>, c: &mut View<f32, 2>, a: &View<f32, 2>, b: &View<f32, 2>) {
    let (tile_a, tile_b) = (item.shared_uninit::<f32, 2>([16, 16]), item.shared_uninit::<f32, 2>([16, 16]));
    let ([y, x], [row, column]) = (item.local(), item.global());
    let mut sum = 0.0;
    for tile in 0..a.shape()[1] as isize / 16 {
        tile_a[[y, x]] = a[[row, 16 * tile + x]];
        tile_b[[y, x]] = b[[16 * tile + y, column]];
        item.barrier();
        for k in 0..16 {
            sum += tile_a[[y, k]] * tile_b[[k, x]];
        }
        item.barrier();
    }
    c[[row, column]] = sum;
}

#[kernel(float = "fused", group = 256)]
pub fn reduce(item: Item, partial: &mut View<f32>, x: &View<f32>) {
    let (sums, [l]) = (item.shared_uninit::<f32, 1>([256]), item.local());
    sums[l] = x[item.global()];
    item.barrier();
    let mut s = 128;
    while s > 0 {
        if l < s {
            sums[l] += sums[l + s];
        }
        item.barrier();
        s /= 2;
    }
    if l == 0 {
        partial[item.group()] = sums[0];
    }
}

#[kernel(float = "fused", group = 256)]
pub fn histogram(item: Item, bins: &mut View<i32>, keys: &View<i32>) {
    let (counts, [l], [group]) = (item.shared::<i32, 1>([256]), item.local(), item.group());
    for r in 0..16 {
        atomic_add(&mut counts[keys[group * 4096 + r * 256 + l]], 1);
    }
    item.barrier();
    atomic_add(&mut bins[l], counts[l]);
}
