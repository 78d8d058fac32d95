//! The devices that tests run on.
//!
//! A device that is missing is skipped with a note, unless the comma-separated `KA_REQUIRE_DEVICES` names it.
//! `KA_TEST_DEVICES` lists other devices to try than the usual ones.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ka::{Device, Result};

const USUAL: &str = "cpu:closures,cpu:native,cuda,wgpu,wgpu:32-bit";

fn listed(variable: &str, default: &str) -> Vec<String> {
    let text = std::env::var(variable).unwrap_or_else(|_| default.to_owned());
    text.split(',').map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).collect()
}

/// Opens a device for one test, which so has its faults to itself.
fn open(name: &str) -> Result<Device> {
    #[cfg(feature = "wgpu")]
    if name == "wgpu:32-bit" {
        return Device::from_backend(ka_backend_wgpu::WgpuBackend::with_types(0, ka_backend_wgpu::WideTypes::NONE)?);
    }
    Device::named(name.trim_end_matches(":32-bit"))
}

/// The devices that are present. One of each stays open, so that its driver starts only once.
fn present() -> &'static [(String, Device)] {
    static PRESENT: std::sync::OnceLock<Vec<(String, Device)>> = std::sync::OnceLock::new();
    PRESENT.get_or_init(|| {
        let (mut names, required) = (listed("KA_TEST_DEVICES", USUAL), listed("KA_REQUIRE_DEVICES", ""));
        names.extend(required.iter().filter(|name| !names.contains(name)).cloned().collect::<Vec<_>>());
        let mut present = Vec::new();
        for name in names {
            match open(&name) {
                Ok(device) => present.push((name, device)),
                Err(error) if required.contains(&name) => panic!("KA_REQUIRE_DEVICES names {name}, but: {error}"),
                // Written past the test harness, which would hide it.
                Err(error) => drop(writeln!(std::io::stderr(), "skipping {name}: {error}")),
            }
        }
        assert!(!present.is_empty(), "there is no device to test on");
        present
    })
}

/// Runs a test on each device in turn.
pub fn on_each_device(test: impl Fn(&Device) -> Result<()>) {
    for (name, _) in present() {
        match catch_unwind(AssertUnwindSafe(|| test(&open(name)?))) {
            Ok(result) => result.unwrap_or_else(|error| panic!("on {name}: {error}")),
            Err(panic) => {
                eprintln!("on {name}");
                resume_unwind(panic);
            }
        }
    }
}

/// Whether the device's floats are IEEE 754's to the last bit, subnormals included.
pub fn is_exact(device: &Device) -> bool {
    !device.description().name.starts_with("wgpu")
}
