//! Kernels of many kinds, each beside the plain rayon loop that does the same, at a small, an odd and a large size.
//!
//! `cargo bench --bench beside_rayon -- [KERNEL...]` runs those named, or all, on the device that `KA_DEVICE` selects.

mod arithmetic;
mod grids;
mod irregular;
mod race;

use ka::Device;
use race::Times;

/// Sets a kernel and its loop up for a size, and times both.
type Case = fn(&Device, usize) -> ka::Result<Times>;

const LENGTHS: [usize; 3] = [1000, 100_003, 1 << 22];
const SIDES: [usize; 3] = [32, 317, 2048];

const CASES: &[(&str, Case, [usize; 3])] = &[
    ("copy", grids::copy, [1000, 100_003, 1 << 25]),
    ("boltzmann", grids::boltzmann, [32, 317, 1024]),
    ("columns", grids::columns, [8, 61, 256]),
    ("blur", grids::blur, SIDES),
    ("layers", grids::layers, [8, 61, 1800]),
    ("short-rows", grids::short_rows, LENGTHS),
    ("sparse", irregular::sparse, [1000, 100_003, 1 << 20]),
    ("particles", irregular::particles, LENGTHS),
    ("tally", irregular::tally, LENGTHS),
    ("shuffled", irregular::shuffled, SIDES),
    ("runs", irregular::runs, SIDES),
    ("hash", arithmetic::hash, LENGTHS),
    ("march", arithmetic::march, [32, 317, 1024]),
    ("transcend", arithmetic::transcend, [1000, 100_003, 1 << 20]),
];

fn main() -> ka::Result<()> {
    // `cargo test --benches` runs this too.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let device = Device::auto()?;
    let asked = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    println!("{device}\nsize: microseconds of the loop / of the kernel");
    for (name, case, sizes) in CASES.iter().filter(|(name, ..)| asked.is_empty() || asked.iter().any(|it| it == name)) {
        print!("{name:11}");
        for &size in sizes {
            let [plain, kernel] = case(&device, size)?.map(|seconds| 1e6 * seconds);
            print!("{size:9}: {plain:8.1} / {kernel:7.1} = {:5.2}x", plain / kernel);
        }
        println!();
    }
    Ok(())
}
