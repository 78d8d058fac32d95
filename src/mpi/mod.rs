//! One program on many devices, over MPI: a global box cut into blocks, whose halos travel while the interior runs.
//!
//! Start at [`run`], [`World::decompose`] and [`Decomposition::overlap`]. Every method that is called *collective* must
//! be called by all ranks in the same order. Each checks that it is, and gives every rank the same error if not.

mod agreement;
mod channel;
#[cfg(feature = "cuda-any-version")]
mod cuda;
mod decomposition;
mod device;
mod exchange;
mod fields;
mod gather;
mod messages;
mod world;

/// The `mpi` crate, in the version that this one uses.
pub use ::mpi;
pub use decomposition::{Decomposition, Layout};
pub use exchange::Part;
pub use fields::{Field, Fields};
pub use world::{World, run, run_on};
