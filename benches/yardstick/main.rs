//! The workloads on which the library is measured against its peers.
//!
//! `cargo bench --bench yardstick -- [WORKLOAD...]` prints one line of JSON for each workload named, or for all, on
//! the device that `KA_DEVICE` selects.

mod kernels;
mod measure;
mod workloads;

use ka::{Device, ErrorKind};
use measure::Measurement;

fn main() -> ka::Result<()> {
    let device = Device::auto()?;
    let known = Vec::from_iter(workloads::ALL.iter().map(|(name, _)| name.to_string()));
    // Cargo adds `--bench`.
    let asked = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));

    for name in if asked.is_empty() { &known } else { &asked } {
        let Some((_, workload)) = workloads::ALL.iter().chain(workloads::LARGE).find(|(known, _)| known == name) else {
            eprintln!("passing over {name}: the workloads are {}", known.join(", "));
            continue;
        };
        match workload(&device) {
            Ok(Measurement { seconds, checksum }) => {
                println!(r#"{{"peer": "ka", "workload": "{name}", "seconds": {seconds}, "checksum": {checksum}}}"#);
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => eprintln!("passing over {name}: {error}"),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
