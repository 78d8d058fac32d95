//! Runs programs whose items work together, and compares them with [`model`](super::model).

use std::collections::HashMap;

use fastrand::Rng;
use ka::prelude::*;
use ka::{Atomic, Grouped, Integer};

use super::devices::on_each_device;
use super::inputs::{Inputs, Launch, Outcome};
use super::model::{Group, Member, Shared};
use super::record::{Floats, Record, first_difference};
use super::{quietly, report_count, report_running, report_verdict};

/// Reads an array. Programs go through functions so that the model can have its own.
#[device]
pub fn load<T: Element>(array: &View<T>, place: isize) -> T {
    array[place]
}

/// Writes an array.
#[device]
pub fn store<T: Element>(array: &mut View<T>, place: isize, value: T) {
    array[place] = value;
}

/// Changes an array atomically.
#[device]
pub fn combine<T: Atomic + Integer>(array: &mut View<T>, place: isize, value: T, operation: Operation) {
    operation.apply(&mut array[place], value);
}

/// An atomic operation whose order does not matter.
#[derive(Clone, Copy, DeviceType)]
#[allow(missing_docs)]
pub enum Operation {
    Add,
    Xor,
    Min,
    Max,
}

#[device]
impl Operation {
    pub(super) fn apply<T: Atomic + Integer>(self, place: &mut T, value: T) {
        match self {
            Self::Add => atomic_add(place, value),
            Self::Xor => atomic_xor(place, value),
            Self::Min => atomic_min(place, value),
            Self::Max => atomic_max(place, value),
        };
    }
}

/// The text of a kernel, built against the model. It takes the item, its index on the last axis and its group's
/// position, then the kernel's arguments.
pub type Model = fn(Member, [isize; 2], &mut Record, &Record, &Record, &View<i32>, &View<u8, 2>, &Shared<i32>);

/// A program.
pub struct Case {
    /// Also decides the space and the arguments.
    pub seed: u64,
    /// What it does with floats.
    pub floats: Floats,
    /// Whether it runs the items outside the space.
    pub whole_groups: bool,
    /// The reference.
    pub model: Model,
    /// What is tested.
    pub launch: Launch<Grouped<Region<2>, 2>>,
}

/// A space and its groups. There is a record for each place of each group.
struct Tiling {
    extent: [usize; 2],
    shape: [usize; 2],
    counts: [usize; 2],
}

impl Tiling {
    fn new(random: &mut Rng) -> Self {
        let shapes =
            [[1, 1], [1, 2], [1, 7], [1, 8], [1, 32], [1, 33], [1, 64], [1, 70], [2, 16], [3, 5], [4, 12], [9, 1]];
        let (shape, counts) = (shapes[random.usize(..shapes.len())], [random.usize(1..=2), random.usize(1..=2)]);
        let divides = random.u8(..3) == 0;
        let extent =
            [0, 1].map(|axis| shape[axis] * counts[axis] - if divides { 0 } else { random.usize(..shape[axis]) });
        Self { extent, shape, counts }
    }

    fn size(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    fn coordinates(&self, group: usize, place: usize) -> [usize; 2] {
        let ([rows, columns], across) = (self.shape, self.counts[1]);
        [group / across * rows + place / columns, group % across * columns + place % columns]
    }
}

fn on_host(case: &Case, tiling: &Tiling, inputs: &Inputs, subgroup_size: usize) -> Outcome {
    let (mut records, mut faults, size) = (inputs.written.clone(), 0, tiling.size());
    let board = &Shared::new(inputs.items as isize);
    for (number, records) in records.chunks_mut(size).enumerate() {
        let runs = |place: &usize| {
            case.whole_groups || tiling.coordinates(number, *place).iter().zip(&tiling.extent).all(|(at, end)| at < end)
        };
        let group = &Group::new(size, (0..size).filter(runs).count(), subgroup_size);
        std::thread::scope(|scope| {
            let spawn = |(place, own)| {
                scope.spawn(move || {
                    let ((line, grid), read) = (inputs.tables(), &inputs.read[number * size + place]);
                    let indices = [inputs.first_item + tiling.coordinates(number, place)[1] as isize, number as isize];
                    (case.model)(Member::new(group, place), indices, own, read, &inputs.argument, &line, &grid, board);
                })
            };
            let threads: Vec<_> = records.iter_mut().enumerate().filter(|(place, _)| runs(place)).map(spawn).collect();
            faults += threads.into_iter().filter_map(|thread| thread.join().err()).count();
        });
    }
    Outcome { records, faults }
}

fn subgroup_size(device: &Device) -> ka::Result<usize> {
    #[kernel]
    fn ask(item: Item, size: &mut View<u32>) {
        size[0] = item.subgroup().size() as u32;
    }
    let mut size = device.zeros([1])?;
    device.launch(1, ask(&mut size))?;
    Ok(size.to_vec()?[0] as usize)
}

/// Compares each device with the model. What a group computes after a fault is open, so then only the fault counts.
pub fn compare(cases: &[Case]) {
    let outcomes = std::cell::RefCell::new(HashMap::new());
    on_each_device(|device| {
        let (subgroup_size, mut outcomes) = (subgroup_size(device)?, outcomes.borrow_mut());
        for case in cases.iter().filter(|case| case.floats.suit(device)) {
            let (seeds, mut random) = (case.seed..case.seed + 1, Rng::with_seed(!case.seed));
            report_running(&seeds);
            let (tiling, first_item) = (Tiling::new(&mut random), random.isize(-1..=1));
            let items = tiling.size() * tiling.counts[0] * tiling.counts[1];
            let inputs = Inputs::new(random, &seeds, case.floats, first_item, items);
            let expected: &Outcome = outcomes.entry((case.seed, subgroup_size)).or_insert_with(|| {
                let outcome = quietly(|| on_host(case, &tiling, &inputs, subgroup_size));
                report_count("runs of the model", 1);
                report_count("runs that fault", usize::from(outcome.faults > 0));
                outcome
            });
            let space = Region::new(tiling.extent).offset([0, first_item]).group(tiling.shape);
            let difference = match inputs.on_device(device, space, case.launch, expected) {
                Ok(_) if expected.faults > 0 => None,
                Ok(records) => first_difference(&records, &expected.records, case.floats),
                Err(problem) => Some(problem),
            };
            let Tiling { extent, shape, .. } = tiling;
            report_verdict(device, seeds, difference.map(|how| format!("{extent:?} in groups of {shape:?}: {how}")));
        }
        Ok(())
    });
}
