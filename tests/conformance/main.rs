//! What every device must do. Each test runs on all that are present; see `devices.rs`.

#[macro_use]
mod same;

mod abstraction;
mod arguments;
mod arrays;
mod bindings;
mod built_lists;
mod choosing;
mod combinations;
#[cfg(feature = "complex")]
mod complex;
mod control;
mod delayed;
#[path = "../support/devices.rs"]
mod devices;
mod edges;
mod enums;
mod faults;
mod first_example;
mod floats;
mod groups;
#[cfg(feature = "half")]
mod halves;
mod integers;
mod iterators;
mod large;
mod limits;
mod lists;
mod mappings;
mod math;
mod names;
mod printing;
mod proofs;
mod queues;
mod quotients;
mod recordings;
mod regions;
mod rows;
#[cfg(feature = "wgpu")]
mod snapshots;
mod spaces;
#[path = "../support/spans.rs"]
mod spans;
mod standard;
mod threads;
mod transfers;
mod tuning;
mod views;
#[cfg(feature = "wgpu")]
mod wgpu_interop;
