//! The algorithms agree with the standard library, on every device that is present; see `devices.rs`.

mod along;
mod cases;
#[path = "../support/devices.rs"]
mod devices;
mod edges;
mod faults;
#[cfg(feature = "half")]
mod halves;
mod histograms;
mod maps;
mod random;
mod recordings;
mod reductions;
mod scans;
mod sorts;
