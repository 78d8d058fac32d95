//! Write a compute kernel once, as an ordinary Rust function, and run it on CUDA, wgpu and the CPU.
//!
//! ```
//! use ka::prelude::*;
//!
//! #[kernel]
//! fn scale(item: Item, out: &mut View<f32>, x: &View<f32>, factor: f32) {
//!     let at = item.global();
//!     out[at] = factor * x[at];
//! }
//!
//! let device = Device::auto()?;
//! let x = device.upload(&[1.0, 2.0, 3.0])?;
//! let mut out = device.zeros([3])?;
//! device.launch(3, scale(&mut out, &x, 10.0))?;
//! assert_eq!(out.to_vec()?, [10.0, 20.0, 30.0]);
//! # Ok::<(), ka::Error>(())
//! ```
//!
//! Start at [`Device`] and [`kernel`].
//!
//! | Feature | Adds |
//! |---|---|
//! | `cpu` (the default), `cuda`, `wgpu` | that backend |
//! | `cuda-any-version` | the CUDA backend, for a program that names a version among cudarc's features itself |
//! | `half`, `complex` | `half`'s and `num-complex`'s numbers, in kernels and arrays |
//! | `ndarray` | views of `ndarray`'s arrays |
//! | `full` | all of those |
//! | `mpi` | distributed runs; it needs an MPI to build |

// The macros name what they need by the path that users have.
extern crate self as ka;

pub mod algorithms;
mod choice;
#[cfg(feature = "cuda-any-version")]
pub mod cuda;
mod lists;
#[cfg(feature = "mpi")]
pub mod mpi;
pub mod random;
#[cfg(feature = "wgpu")]
pub mod wgpu;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/arrays.md")]
#[doc = include_str!("../docs/spaces.md")]
#[doc = include_str!("../docs/queues.md")]
#[doc = include_str!("../docs/language.md")]
#[doc = include_str!("../docs/groups.md")]
#[doc = include_str!("../docs/coming-from.md")]
#[doc = include_str!("../docs/algorithms.md")]
struct Manual;

#[cfg(all(doctest, feature = "cuda", feature = "wgpu"))]
#[doc = include_str!("../docs/interop.md")]
struct Interop;

#[cfg(all(doctest, feature = "mpi"))]
#[doc = include_str!("../docs/distributed.md")]
struct Distributed;

pub use choice::{Device, Needs};
#[doc(hidden)]
pub use ka_runtime::__private;
pub use ka_runtime::backend::{self, KernelInfo};
use ka_runtime::bail;
pub use ka_runtime::{
    Array, Atomic, Axis, Call, Checkerboard, DeviceType, Element, Error, ErrorKind, Float, Func, GroupShape, Grouped,
    HostCopy, IndexList, IndexSpace, Integer, Item, Kernel, LaunchConfig, LaunchIndex, Loan, LowerRank, MAX_RANK,
    Mapping, MemoryUse, Number, Occupancy, PerAxis, Priority, Queue, RawView, Reading, Recording, Region, Result,
    Shell, Side, Slice, SliceMut, StaticExtent, Stepped, Subgroup, Timestamp, View, ViewIndex, device, func, kernel,
    math,
};
pub use ka_runtime::{
    atomic_add, atomic_and, atomic_compare_exchange, atomic_max, atomic_min, atomic_or, atomic_sub, atomic_swap,
    atomic_xor,
};
pub use lists::{BuildList, ListParts};

/// What most programs need.
pub mod prelude {
    pub use crate::{
        Array, BuildList, Device, DeviceType, Element, Float, IndexList, IndexSpace, Integer, Item, Kernel, ListParts,
        Mapping, Needs, Number, Region, Side, View, atomic_add, atomic_and, atomic_compare_exchange, atomic_max,
        atomic_min, atomic_or, atomic_sub, atomic_swap, atomic_xor, device, func, kernel,
    };
}
