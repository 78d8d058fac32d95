//! Random kernel programs give rustc's answers on every device.
//!
//! The generator writes Rust source, rustc builds it with `runner`, and that executable compares each device with
//! the host. `KA_PROGRAMS` sets how many programs each test tries and `KA_FIRST_SEED` the seed of the first, so
//! `KA_FIRST_SEED=1234 KA_PROGRAMS=1 cargo test --test programs` repeats one alone.
//!
//! Programs wrap round on purpose, so this is no test for the `check` device.

mod generator;
// Only the generated executables use most of it. It is here to be formatted and linted.
pub mod runner;
mod rustc;

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use generator::Family;

/// How many kernels one run of rustc builds.
const KERNELS_IN_BATCH: u64 = 32;

#[test]
fn programs_give_rustcs_answers() {
    try_family(&generator::LONE_ITEMS, 96);
}

#[test]
fn groups_do_what_a_thread_for_each_item_does() {
    try_family(&generator::GROUPS, 10);
}

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

fn try_family(family: &Family, usual_count: u64) {
    let first = setting("KA_FIRST_SEED", 0);
    let seeds = first..first + setting("KA_PROGRAMS", usual_count);
    let (mut totals, mut is_clean) = (BTreeMap::new(), true);
    for batch in generator::aligned_parts(seeds, KERNELS_IN_BATCH * family.programs_in_kernel) {
        let problems = try_batch(family, batch.clone(), &mut totals);
        is_clean &= problems.is_empty();
        for (seeds, problem) in problems {
            let source: String = seeds.clone().map(family.program).collect();
            eprintln!("{source}\nKA_FIRST_SEED={} KA_PROGRAMS={}: {problem}\n", seeds.start, seeds.end - seeds.start);
        }
        // Written past the test harness, which would hide it.
        drop(writeln!(std::io::stderr(), "{}, seeds {:?}: {totals:?}", family.name, first..batch.end));
    }
    assert!(is_clean, "some programs did not give the host's results");
}

/// Adds to the runner's counts, and gives what went wrong with which programs.
fn try_batch(family: &Family, seeds: Range<u64>, totals: &mut BTreeMap<String, u64>) -> Vec<(Range<u64>, String)> {
    let output = match rustc::run(family.name, &family.executable(seeds.clone())) {
        Ok(output) => output,
        Err(errors) => return vec![(seeds, errors)],
    };
    let number = |text: &str| text.parse::<u64>().expect("the runner writes numbers");
    let (mut running, mut problems) = (seeds, Vec::new());
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        match line.splitn(4, '\t').collect::<Vec<_>>()[..] {
            ["running", start, end] => running = number(start)..number(end),
            ["count", what, count] => *totals.entry(what.to_owned()).or_default() += number(count),
            ["differs", start, end, how] => problems.push((number(start)..number(end), how.to_owned())),
            _ => panic!("the runner wrote {line:?}"),
        }
    }
    if !output.status.success() {
        problems.push((running, format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr))));
    }
    problems
}
