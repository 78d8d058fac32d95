//! A histogram whose groups count in shared memory, launched with just enough groups to fill the device.

use anyhow::ensure;
use clap::Parser;
use ka::prelude::*;

/// Counts the sums of random dice.
#[derive(Parser)]
struct Options {
    /// How many throws of four dice
    #[arg(default_value_t = 10_000_000)]
    throws: u32,
}

/// Each group takes an equal share of the keys, whatever the number of groups.
#[kernel]
fn count(item: Item, bins: &mut View<u32>, keys: &View<u8>) {
    let (counts, local, size) =
        (item.shared::<u32, 1>(bins.shape()), item.local_position() as usize, item.group_size() as usize);
    let share = keys.len().div_ceil(item.group_counts()[0] as usize);
    let start = item.group_position() as usize * share;
    for place in (start + local..keys.len().min(start + share)).step_by(size) {
        atomic_add(&mut counts[keys[place]], 1);
    }
    item.barrier();
    for bin in (local..bins.len()).step_by(size) {
        atomic_add(&mut bins[bin], counts[bin]);
    }
}

fn main() -> anyhow::Result<()> {
    let (throws, device, mut random) = (Options::parse().throws, Device::auto()?, fastrand::Rng::with_seed(1));
    let sums = Vec::from_iter((0..throws).map(|_| (0..4).map(|_| random.u8(1..=6)).sum::<u8>()));
    let (keys, mut bins) = (device.upload(&sums)?, device.zeros([25])?);

    let kernel = device.compile(1024, count(&mut bins, &keys))?;
    let config = kernel.launch_config()?;
    kernel.launch((config.groups * config.group_size).group(config.group), count(&mut bins, &keys))?;

    let (bins, mut expected) = (bins.to_vec()?, [0; 25]);
    sums.iter().for_each(|sum| expected[usize::from(*sum)] += 1);
    ensure!(bins == expected, "the counts are {bins:?}, not {expected:?}");
    println!("{device}\n{} groups of {} items", config.groups, config.group_size);
    for (sum, count) in bins.iter().enumerate().skip(4) {
        println!("{sum:2} {count:9} {}", "#".repeat((500 * u64::from(*count) / u64::from(throws.max(1))) as usize));
    }
    Ok(())
}
