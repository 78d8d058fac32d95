//! Kernels whose neighbouring items do not touch neighbouring scalars.

use ka::Result;
use ka::prelude::*;
use rayon::prelude::*;

use crate::race::{Times, in_turn, is_close, noise, race};

/// A product with a matrix in compressed rows of 3 to 20 entries near the diagonal.
pub fn sparse(device: &Device, rows: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item, y: &mut View<f64>, starts: &View<u32>, columns: &View<u32>, values: &View<f64>, x: &View<f64>) {
        let [row] = item.global();
        y[row] = (starts[row]..starts[row + 1]).map(|entry| values[entry] * x[columns[entry]]).sum();
    }
    let (mut random, mut starts, mut columns) = (fastrand::Rng::with_seed(1), vec![0], Vec::new());
    for row in 0..rows {
        columns.extend((0..random.usize(3..=20)).map(|_| ((row + random.usize(..500)) % rows) as u32));
        starts.push(columns.len() as u32);
    }
    let (values, x) = (noise(columns.len()), noise(rows));
    let (indices, floats) =
        ([device.upload(&starts)?, device.upload(&columns)?], [device.upload(&values)?, device.upload(&x)?]);
    let plain = |y: &mut [f64]| {
        y.par_iter_mut().enumerate().for_each(|(row, y)| {
            let entries = starts[row] as usize..starts[row + 1] as usize;
            *y = entries.map(|entry| values[entry] * x[columns[entry] as usize]).sum();
        });
    };
    race(device, device.zeros([rows])?, is_close, plain, |y| {
        device.launch(rows, run(y, &indices[0], &indices[1], &floats[0], &floats[1]))
    })
}

#[derive(Clone, Copy, PartialEq, DeviceType)]
struct Particle {
    place: [f32; 3],
    velocity: [f32; 3],
    bounces: u32,
}

#[device]
impl Particle {
    fn advance(&mut self, step: f32) {
        self.velocity[2] -= 9.8 * step;
        for axis in 0..3 {
            self.place[axis] += step * self.velocity[axis];
        }
        if self.place[2] < 0.0 {
            (self.place[2], self.velocity[2]) = (-self.place[2], -self.velocity[2]);
            self.bounces += 1;
        }
    }
}

/// Elements that are structs.
pub fn particles(device: &Device, count: usize) -> Result<Times> {
    #[kernel]
    fn run(item: Item, particles: &mut View<Particle>, step: f32) {
        particles[item.global()].advance(step);
    }
    let start =
        Vec::from_iter(noise(count).into_iter().map(|x| Particle { place: [x; 3], velocity: [-x; 3], bounces: 0 }));
    let plain = |all: &mut [Particle]| all.par_iter_mut().for_each(|particle| particle.advance(0.01));
    race(device, device.upload(&start)?, Particle::eq, plain, |all| device.launch(count, run(all, 0.01)))
}

#[kernel]
fn relax(item: Item<2>, next: &mut View<f64, 2>, u: &View<f64, 2>) {
    let [j, i] = item.global();
    next[[j, i]] = 0.25 * (u[[j, i - 1]] + u[[j, i + 1]] + u[[j - 1, i]] + u[[j + 1, i]]);
}

/// The inner cells of a square, in order.
fn inner_cells(side: usize) -> Vec<[u32; 2]> {
    let inner = 1..side as u32 - 1;
    inner.clone().flat_map(|j| inner.clone().map(move |i| [j, i])).collect()
}

/// A list in no order. In the place of a loop stands a kernel that reads its index by hand.
pub fn shuffled(device: &Device, side: usize) -> Result<Times> {
    #[kernel]
    fn by_hand(item: Item, next: &mut View<f64, 2>, u: &View<f64, 2>, cells: &View<[u32; 2]>) {
        let [j, i] = cells[item.global()];
        next[[j, i]] = 0.25 * (u[[j, i - 1]] + u[[j, i + 1]] + u[[j - 1, i]] + u[[j + 1, i]]);
    }
    let mut cells = inner_cells(side);
    fastrand::Rng::with_seed(1).shuffle(&mut cells);
    let cells_on_device = device.upload(&cells)?;
    list_beside(device, side, &cells, |next, u| device.launch(cells.len(), by_hand(next, u, &cells_on_device)))
}

/// A list of whole rows. In the place of a loop stands the launch over their box.
pub fn runs(device: &Device, side: usize) -> Result<Times> {
    list_beside(device, side, &inner_cells(side), |next, u| device.launch([1..side - 1, 1..side - 1], relax(next, u)))
}

fn list_beside<K>(
    device: &Device,
    side: usize,
    cells: &[[u32; 2]],
    other: impl Fn(&mut View<f64, 2>, &View<f64, 2>) -> Result<K>,
) -> Result<Times> {
    let (list, u) = (device.index_list(cells)?, device.upload_shaped([side; 2], &noise(side * side))?);
    let (mut theirs, mut ours) = (device.zeros([side; 2])?, device.zeros([side; 2])?);
    let times = in_turn(
        || other(&mut theirs, &u).and_then(|_| device.synchronize()),
        || device.launch(&list, relax(&mut ours, &u)).and_then(|_| device.synchronize()),
    )?;
    assert!(ours.to_vec()? == theirs.to_vec()?, "the two launches disagree");
    Ok(times)
}

/// Counts by atomics, beside a loop whose threads count apart.
pub fn tally(device: &Device, count: usize) -> Result<Times> {
    const BINS: usize = 100;
    #[kernel]
    fn run(item: Item, bins: &mut View<u32>, x: &View<f32>) {
        atomic_add(&mut bins[(x[item.global()] * BINS as f32) as usize], 1);
    }
    let x = noise(count);
    let on_device = device.upload(&x)?;
    let plain = |bins: &mut [u32]| {
        let count = |mut own: Vec<u32>, x: &f32| {
            own[(x * BINS as f32) as usize] += 1;
            own
        };
        for own in x.par_iter().fold(|| vec![0; BINS], count).collect::<Vec<_>>() {
            bins.iter_mut().zip(own).for_each(|(bin, own)| *bin = bin.wrapping_add(own));
        }
    };
    race(device, device.zeros([BINS])?, u32::eq, plain, |bins| device.launch(count, run(bins, &on_device)))
}
