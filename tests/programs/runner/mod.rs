//! The library of the generated executables: what programs use, and what compares the devices with the host.
//!
//! It reports on standard output, one tab-separated line at a time.

#[path = "../../support/devices.rs"]
mod devices;
pub mod groups;
pub mod helpers;
pub mod inputs;
pub mod lone_items;
pub mod model;
pub mod record;

use std::ops::Range;

use ka::Device;

/// Says which programs are to blame if the process ends here.
fn report_running(seeds: &Range<u64>) {
    println!("running\t{}\t{}", seeds.start, seeds.end);
}

fn report_count(what: &str, count: usize) {
    println!("count\t{what}\t{count}");
}

/// Counts programs as agreed on a device, unless there is a difference.
fn report_verdict(device: &Device, seeds: Range<u64>, difference: Option<String>) {
    let description = device.description();
    let name = format!("{}{}", description.name, if description.limits.f64 { "" } else { " without f64" });
    match difference {
        Some(difference) => {
            println!("differs\t{}\t{}\ton {name}, {}", seeds.start, seeds.end, difference.replace('\n', " "))
        }
        None => report_count(&name, seeds.count()),
    }
}

/// Runs the host's side, whose panics are faults and need no message.
fn quietly<T>(run: impl FnOnce() -> T) -> T {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let result = run();
    std::panic::set_hook(hook);
    result
}
