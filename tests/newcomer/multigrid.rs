//! Poisson's equation on the unit square, by V-cycles.

use ka::algorithms::{dot, maximum, tabulate};
use ka::prelude::*;

use crate::devices::on_each_device;

#[device]
fn neighbours<T: Float>(u: &View<T, 2>, [j, i]: [isize; 2]) -> T {
    [[j - 1, i], [j + 1, i], [j, i - 1], [j, i + 1]].iter().map(|&at| u[at]).sum()
}

#[kernel]
fn relax<T: Float>(item: Item<2>, u: &mut View<T, 2>, f: &View<T, 2>, h: T) {
    let at = item.global();
    u[at] = (neighbours(u, at) + h * h * f[at]) / T::of(4.0);
}

#[kernel]
fn residual<T: Float>(item: Item<2>, r: &mut View<T, 2>, u: &View<T, 2>, f: &View<T, 2>, h: T) {
    let at = item.global();
    r[at] = f[at] + (neighbours(u, at) - T::of(4.0) * u[at]) / h.powi(2);
}

/// Full weighting.
#[kernel]
fn restrict<T: Float>(item: Item<2>, coarse: &mut View<T, 2>, fine: &View<T, 2>) {
    let [j, i] = item.global();
    let weight = |step: isize| T::of(0.5) / T::of(1 + step.abs());
    coarse[[j, i]] =
        (-1..=1).flat_map(|dj| (-1..=1).map(move |di| weight(dj) * weight(di) * fine[[2 * j + dj, 2 * i + di]])).sum();
}

#[kernel]
fn prolong<T: Float>(item: Item<2>, fine: &mut View<T, 2>, coarse: &View<T, 2>) {
    let at = item.global();
    let ([j0, i0], [j1, i1]) = (at.map(|x| x / 2), at.map(|x| (x + 1) / 2));
    fine[at] += T::of(0.25) * (coarse[[j0, i0]] + coarse[[j0, i1]] + coarse[[j1, i0]] + coarse[[j1, i1]]);
}

#[derive(Debug)]
struct Level<T: Float> {
    u: Array<T, 2>,
    f: Array<T, 2>,
    r: Array<T, 2>,
    h: T,
}

impl<T: Float> Level<T> {
    fn new(device: &Device, cells: usize) -> ka::Result<Self> {
        let zeros = || device.zeros([cells + 1; 2]);
        Ok(Self { u: zeros()?, f: zeros()?, r: zeros()?, h: T::ONE / T::of(cells) })
    }

    fn interior(&self) -> Region<2> {
        self.u.region().shrink(1)
    }

    fn smooth(&mut self, device: &Device) -> ka::Result<()> {
        for colour in [0, 1, 0, 1] {
            device.launch(self.interior().checkerboard(colour), relax(&mut self.u, &self.f, self.h))?;
        }
        Ok(())
    }

    fn find_residual(&mut self, device: &Device) -> ka::Result<()> {
        device.launch(self.interior(), residual(&mut self.r, &self.u, &self.f, self.h))?;
        Ok(())
    }
}

fn v_cycle<T: Float>(device: &Device, levels: &mut [Level<T>]) -> ka::Result<()> {
    let [fine, coarser @ ..] = levels else { return Ok(()) };
    fine.smooth(device)?;
    if let Some(coarse) = coarser.first_mut() {
        fine.find_residual(device)?;
        device.launch(coarse.interior(), restrict(&mut coarse.f, &fine.r))?;
        coarse.u.fill(T::ZERO)?;
        v_cycle(device, coarser)?;
        device.launch(fine.interior(), prolong(&mut fine.u, &coarser[0].u))?;
    }
    fine.smooth(device)
}

fn solve<T: Float>(device: &Device) -> ka::Result<()> {
    let mut levels =
        [32, 16, 8, 4, 2].into_iter().map(|cells| Level::<T>::new(device, cells)).collect::<ka::Result<Vec<_>>>()?;
    let h = levels[0].h;
    let exact = func!(move |[j, i]: [isize; 2]| (T::PI * h * T::of(j)).sin() * (T::PI * h * T::of(i)).sin());
    levels[0].f = tabulate(device, levels[0].f.region(), func!(|at| T::of(2.0) * T::PI * T::PI * (exact)(at)))?;

    let cycle = device.record(|| {
        v_cycle(device, &mut levels)?;
        levels[0].find_residual(device)
    })?;
    let Level { u, f, r, .. } = &levels[0];
    let mut norm = dot(device, f, f)?.sqrt();
    for _ in 0..3 {
        cycle.replay()?;
        let next = dot(device, r, r)?.sqrt();
        assert!(next < T::of(0.15) * norm, "the residual went from {norm:.3e} to {next:.3e}");
        norm = next;
    }
    let error =
        maximum(device, &*tabulate(device, u.region(), func!(|at| (u[at] - (exact)(at)).abs()))?)?.unwrap_or(T::ZERO);
    assert!(error < h * h, "the error is {error}");
    Ok(())
}

#[test]
fn each_v_cycle_gains_a_digit() {
    on_each_device(|device| {
        solve::<f32>(device)?;
        if device.supports(Needs::F64) { solve::<f64>(device) } else { Ok(()) }
    });
}
