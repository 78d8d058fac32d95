//! Runs programs whose items have nothing to do with each other.
//!
//! A kernel holds several programs, one for each row of its space.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use ka::prelude::*;

use super::devices::on_each_device;
use super::record::{Floats, Record, first_difference, sample_bits};
use super::{quietly, report_count, report_running, report_verdict};

/// rustc's build of a program. It takes the item's index, its own record, a record from memory that is only read, a
/// record that is an argument, and two tables.
pub type Program = fn(isize, &mut Record, &Record, &Record, &View<i32>, &View<u8, 2>);

/// Launches a kernel with the same arguments, but the records of all items.
pub type Launch =
    fn(&Device, Region<2>, &mut View<Record>, &View<Record>, &Record, &View<i32>, &View<u8, 2>) -> ka::Result<()>;

/// A kernel and its programs.
pub struct Case {
    /// Decides the space and the arguments.
    pub number: u64,
    /// One for each program.
    pub seeds: Range<u64>,
    /// What the programs do with floats.
    pub floats: Floats,
    /// The reference.
    pub programs: &'static [Program],
    /// What is tested.
    pub launch: Launch,
}

const GRID_SHAPE: [usize; 2] = [4, 7];
const GRID_ORIGIN: [isize; 2] = [-1, -2];

/// The arguments of a launch.
struct Inputs {
    first_item: isize,
    items: usize,
    written: Vec<Record>,
    read: Vec<Record>,
    argument: Record,
    /// It has an entry for each item, and a halo of two.
    line: Vec<i32>,
    grid: Vec<u8>,
}

/// What a launch leaves.
struct Outcome {
    records: Vec<Record>,
    faults: usize,
}

impl Inputs {
    fn new(case: &Case) -> Self {
        let mut random = Rng::with_seed(case.number);
        // Some spaces cross the end of a 32-bit type.
        let first_item = [0, 0, 0, 0, 2, 2, -1, -9, (1 << 31) - 9, (1 << 32) - 9, -(1 << 31) - 9][random.usize(..11)];
        let items = random.usize(12..42);
        let records = |stream: u64| {
            let streams = case.seeds.clone().map(|seed| Rng::with_seed(2 * seed + stream));
            streams.flat_map(|mut random| (0..items).map(move |_| Record::sample(&mut random, case.floats))).collect()
        };
        Self {
            first_item,
            items,
            written: records(0),
            read: records(1),
            argument: Record::sample(&mut random, case.floats),
            line: (0..items + 4).map(|_| sample_bits(&mut random) as i32).collect(),
            grid: (0..GRID_SHAPE[0] * GRID_SHAPE[1]).map(|_| sample_bits(&mut random) as u8).collect(),
        }
    }

    fn on_host(&self, case: &Case) -> Outcome {
        let line = View::from_slice(&self.line).with_origin([self.first_item - 2]);
        let grid = View::from_shaped(GRID_SHAPE, &self.grid).expect("the grid has its shape").with_origin(GRID_ORIGIN);
        let (mut records, mut faults) = (self.written.clone(), 0);
        for (place, (written, read)) in records.iter_mut().zip(&self.read).enumerate() {
            let (program, index) = (case.programs[place / self.items], self.first_item + (place % self.items) as isize);
            let run = AssertUnwindSafe(|| program(index, written, read, &self.argument, &line, &grid));
            faults += usize::from(catch_unwind(run).is_err());
        }
        Outcome { records, faults }
    }

    /// The records, and the fault that was reported.
    fn on_device(&self, case: &Case, device: &Device) -> ka::Result<(Vec<Record>, Option<ka::Error>)> {
        let line = device.upload(&self.line)?.with_origin([self.first_item - 2]);
        let grid = device.upload_shaped(GRID_SHAPE, &self.grid)?.with_origin(GRID_ORIGIN);
        let (mut written, read) = (device.upload(&self.written)?, device.upload(&self.read)?);
        let space = Region::new([case.programs.len(), self.items]).offset([0, self.first_item]);
        (case.launch)(device, space, &mut written, &read, &self.argument, &line, &grid)?;
        let fault = device.synchronize().err();
        written.clear_fault();
        Ok((written.to_vec()?, fault))
    }
}

/// Compares each device with the host. An item that faults must have written what it had on the host when it panicked.
pub fn compare(cases: &[Case]) {
    let inputs: Vec<Inputs> = cases.iter().map(Inputs::new).collect();
    let outcomes: Vec<Outcome> = quietly(|| inputs.iter().zip(cases).map(|(all, case)| all.on_host(case)).collect());
    report_count("items", outcomes.iter().map(|outcome| outcome.records.len()).sum());
    report_count("items that fault", outcomes.iter().map(|outcome| outcome.faults).sum());
    on_each_device(|device| {
        let all = cases.iter().zip(&inputs).zip(&outcomes);
        for ((case, inputs), expected) in all.filter(|((case, _), _)| case.floats.suit(device)) {
            report_running(&case.seeds);
            let blame_all = |problem: String| report_verdict(device, case.seeds.clone(), Some(problem));
            match inputs.on_device(case, device) {
                Err(error) => blame_all(error.to_string()),
                Ok((_, fault)) if fault.is_some() != (expected.faults > 0) => {
                    blame_all(format!("{} items panic on the host, and the fault is {fault:?}", expected.faults));
                }
                Ok((records, _)) => {
                    let rows = records.chunks(inputs.items).zip(expected.records.chunks(inputs.items));
                    for (seed, (found, expected)) in case.seeds.clone().zip(rows) {
                        report_verdict(device, seed..seed + 1, first_difference(found, expected, case.floats));
                    }
                }
            }
        }
        Ok(())
    });
}
