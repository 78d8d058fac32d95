//! The arguments of a launch, for the host and for a device.

use std::ops::Range;

use fastrand::Rng;
use ka::Slice;
use ka::prelude::*;

use super::record::{Floats, Record, sample_bits};

/// Launches a kernel. It takes a record for each item to write and one to read, a record that is an argument, and
/// two tables.
pub type Launch<Space = Region<2>> =
    fn(&Device, Space, &mut View<Record>, &View<Record>, &Record, &View<i32>, &View<u8, 2>) -> ka::Result<()>;

const GRID_SHAPE: [usize; 2] = [4, 7];
const GRID_ORIGIN: [isize; 2] = [-1, -2];

pub(super) struct Inputs {
    pub first_item: isize,
    /// How many each program has.
    pub items: usize,
    pub written: Vec<Record>,
    pub read: Vec<Record>,
    pub argument: Record,
    /// It has an entry for each item, and a halo of two.
    line: Vec<i32>,
    grid: Vec<u8>,
}

/// What a launch leaves on the host.
pub(super) struct Outcome {
    pub records: Vec<Record>,
    /// How many items panic.
    pub faults: usize,
}

impl Inputs {
    pub fn new(mut random: Rng, seeds: &Range<u64>, floats: Floats, first_item: isize, items: usize) -> Self {
        let records = |stream: u64| {
            let streams = seeds.clone().map(|seed| Rng::with_seed(2 * seed + stream));
            streams.flat_map(|mut random| (0..items).map(move |_| Record::sample(&mut random, floats))).collect()
        };
        Self {
            first_item,
            items,
            written: records(0),
            read: records(1),
            argument: Record::sample(&mut random, floats),
            line: (0..items + 4).map(|_| sample_bits(&mut random) as i32).collect(),
            grid: (0..GRID_SHAPE[0] * GRID_SHAPE[1]).map(|_| sample_bits(&mut random) as u8).collect(),
        }
    }

    /// The line and the grid, on the host.
    pub fn tables(&self) -> (Slice<'_, i32>, Slice<'_, u8, 2>) {
        let grid = View::from_shaped(GRID_SHAPE, &self.grid).expect("the grid has its shape");
        (View::from_slice(&self.line).with_origin([self.first_item - 2]), grid.with_origin(GRID_ORIGIN))
    }

    /// The records that a launch leaves, if it runs, and faults exactly when the host panics.
    pub fn on_device<Space: Copy>(
        &self,
        device: &Device,
        space: Space,
        launch: Launch<Space>,
        expected: &Outcome,
    ) -> Result<Vec<Record>, String> {
        let run = || -> ka::Result<_> {
            let line = device.upload(&self.line)?.with_origin([self.first_item - 2]);
            let grid = device.upload_shaped(GRID_SHAPE, &self.grid)?.with_origin(GRID_ORIGIN);
            let (mut written, read) = (device.upload(&self.written)?, device.upload(&self.read)?);
            launch(device, space, &mut written, &read, &self.argument, &line, &grid)?;
            let ending = device.synchronize();
            written.clear_fault();
            Ok((written.to_vec()?, ending))
        };
        match run().map_err(|error| error.to_string())? {
            (records, Ok(())) if expected.faults == 0 => Ok(records),
            (records, Err(error)) if expected.faults > 0 && error.kind() == ka::ErrorKind::Fault => Ok(records),
            (_, ending) => Err(format!("{} items panic on the host, and the launch gave {ending:?}", expected.faults)),
        }
    }
}
