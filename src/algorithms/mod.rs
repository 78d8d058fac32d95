//! Parallel algorithms on arrays, each written once in the kernel language.
//!
//! ```
//! use ka::algorithms::{map_reduce, sum};
//! use ka::prelude::*;
//!
//! let device = Device::auto()?;
//! let x = device.upload(&[3, -4, 5])?;
//! assert_eq!(sum(&device, &x)?, 4);
//! assert_eq!(map_reduce(&device, 0..2, 0, ka::func!(|at| x[at] * x[at]), ka::func!(|a, b| a + b))?, 25);
//! # Ok::<(), ka::Error>(())
//! ```
//!
//! Each takes the [`Queue`](crate::Queue) to run on, which a `&Device` derefs to, and views of any rank and strides.
//! A function that gives a number waits for it. One whose name ends in `_into` writes to an array and does not wait.

mod along;
mod audit;
mod bins;
mod compact;
mod extremes;
mod histogram;
mod keys;
mod map;
mod merge;
mod order;
mod radix;
mod reduce;
mod scan;
mod search;
mod segments;
mod sort;
mod sums;
mod support;
mod tiles;

pub use along::{reduce_along, reduce_along_into, sum_along};
pub(crate) use audit::Audit;
pub use compact::{compact, compact_into, find_all, find_indices};
pub(crate) use compact::{passing_indices, select};
pub use extremes::{argmax, argmin, max, max_into, maximum, maximum_into, min, min_into, minimum, minimum_into};
pub use histogram::{bincount, histogram, histogram_by, histogram_by_into};
pub use keys::SortKey;
pub use map::{for_each, map, map_into, tabulate, tabulate_into};
pub use merge::sort_by;
pub(crate) use reduce::reduce_space;
pub use reduce::{all, any, count, count_into, map_reduce, map_reduce_into, reduce, reduce_into};
pub use scan::{
    exclusive_scan, exclusive_scan_into, exclusive_sum, exclusive_sum_into, inclusive_scan, inclusive_scan_into,
    inclusive_sum, inclusive_sum_into, reduce_in_order, reduce_in_order_into,
};
pub use search::{lower_bounds, partition_point, upper_bounds};
pub use sort::{argsort, sort, sort_by_key, sort_pairs};
pub use sums::{Additive, Multiplicative, dot, dot_into, sum, sum_into, sum_over, sum_over_into};
pub(crate) use support::{function, named, read_one, require_countable};
#[cfg(feature = "mpi")]
pub(crate) use {
    sums::{sum_of_part, widening},
    support::itself,
};
