//! Runs hand-built and random IR on every backend, through the required methods of `Backend` alone, and compares the
//! results with those of a reference evaluator.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `KA_REQUIRE_DEVICES` | Backends, separated by commas, whose absence is a failure |
//! | `KA_RAW_PROGRAMS` | How many random programs to run |
//! | `KA_RAW_SEED` | The seed of the first random program |

mod backends;
mod generator;
mod job;
mod launches;
mod memory;
mod operations;
mod programs;
mod reference;
mod target;
mod values;
