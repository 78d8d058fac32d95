//! A tsunami crosses an ocean.
//!
//! With no arguments the ocean is made up:
//!
//! ```text
//! cargo run --release --example tsunami
//! ```
//!
//! With the Earth's relief, such as NOAA's ETOPO data (public domain), this is the Chilean tsunami of 1960 on its way
//! to Hawaii and Japan. `--help` says how the file is laid out.
//!
//! ```text
//! cargo run --release --example tsunami -- --relief etopo20.npy --source -39.5,-74.5 --hours 25 \
//!     --gauge 19.9,-154.7 --gauge 39.2,142.4
//! ```
//!
//! The kernels are in `model.rs`.

mod canvas;
mod globe;
mod map;
mod model;
mod options;
mod relief;
mod scenario;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use ka::prelude::*;

use model::Tsunami;
use options::Options;
use scenario::Scenario;

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(options: &Options) -> Result<()> {
    let scenario = Scenario::new(options)?;
    let device = Device::auto_with(Needs::F64)?;
    println!("device {device}");

    let mut tsunami = Tsunami::new(&device, &scenario.relief, scenario.source)?;
    let steps = tsunami.steps_in(scenario.hours);
    println!("{} wet cells, {steps} steps of {:.1} s", tsunami.wet_cells(), tsunami.time_step());

    let style = ProgressStyle::with_template("{bar:50.cyan/blue} {percent:>3}%, {eta} left")?;
    let progress = ProgressBar::new(steps).with_style(style);
    let (volume, start) = (tsunami.volume()?, Instant::now());
    for step in 1..=steps {
        tsunami.step()?;
        // A GPU only queues its launches, so the bar would run ahead of the work.
        if step % 100 == 0 || step == steps {
            device.synchronize()?;
            progress.set_position(step);
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    progress.finish_and_clear();
    let updates = tsunami.wet_cells() as f64 * steps as f64;
    println!("{:.0} million cell updates a second, {seconds:.2} s in all", updates / seconds / 1e6);
    println!("{:.1} km³ of water lifted, {:.1} km³ at the end", volume / 1e9, tsunami.volume()? / 1e9);

    let records = tsunami.records()?;
    for &gauge in &scenario.gauges {
        match records.arrival_at(gauge) {
            Some(hours) => println!("gauge {gauge} arrival {hours:.2} h"),
            None => println!("gauge {gauge} no arrival in {} h", scenario.hours),
        }
    }

    let path = options.map.display();
    map::draw(&scenario, &records).save(&options.map).with_context(|| format!("cannot write {path}"))?;
    println!("map {path}");
    Ok(())
}
