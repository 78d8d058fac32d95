//! Runs programs whose items have nothing to do with each other.
//!
//! A kernel holds several programs, one for each row of its space.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use ka::prelude::*;

use super::devices::on_each_device;
use super::inputs::{Inputs, Launch, Outcome};
use super::record::{Floats, Record, first_difference};
use super::{quietly, report_count, report_running, report_verdict};

/// rustc's build of a program. It takes the item's index, its own record, a record from memory that is only read, a
/// record that is an argument, and two tables.
pub type Program = fn(isize, &mut Record, &Record, &Record, &View<i32>, &View<u8, 2>);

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

fn inputs(case: &Case) -> Inputs {
    let mut random = Rng::with_seed(case.number);
    // Some spaces cross the end of a 32-bit type.
    let first_item = [0, 0, 0, 0, 2, 2, -1, -9, (1 << 31) - 9, (1 << 32) - 9, -(1 << 31) - 9][random.usize(..11)];
    let items = random.usize(12..42);
    Inputs::new(random, &case.seeds, case.floats, first_item, items)
}

fn on_host(case: &Case, inputs: &Inputs) -> Outcome {
    let ((line, grid), mut records, mut faults) = (inputs.tables(), inputs.written.clone(), 0);
    for (place, (written, read)) in records.iter_mut().zip(&inputs.read).enumerate() {
        let (program, index) =
            (case.programs[place / inputs.items], inputs.first_item + (place % inputs.items) as isize);
        let run = AssertUnwindSafe(|| program(index, written, read, &inputs.argument, &line, &grid));
        faults += usize::from(catch_unwind(run).is_err());
    }
    Outcome { records, faults }
}

/// Compares each device with the host. An item that faults must have written what it had on the host when it panicked.
pub fn compare(cases: &[Case]) {
    let inputs: Vec<Inputs> = cases.iter().map(inputs).collect();
    let outcomes: Vec<Outcome> = quietly(|| cases.iter().zip(&inputs).map(|(case, all)| on_host(case, all)).collect());
    report_count("items", outcomes.iter().map(|outcome| outcome.records.len()).sum());
    report_count("items that fault", outcomes.iter().map(|outcome| outcome.faults).sum());
    on_each_device(|device| {
        let all = cases.iter().zip(&inputs).zip(&outcomes);
        for ((case, inputs), expected) in all.filter(|((case, _), _)| case.floats.suit(device)) {
            report_running(&case.seeds);
            let space = Region::new([case.programs.len(), inputs.items]).offset([0, inputs.first_item]);
            match inputs.on_device(device, space, case.launch, expected) {
                Err(problem) => report_verdict(device, case.seeds.clone(), Some(problem)),
                Ok(records) => {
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
