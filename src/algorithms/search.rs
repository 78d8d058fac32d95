//! Search in sorted arrays.

use std::ops::Range;

use super::keys::SortKey;
use super::map::map_elements;
use super::support::{named, new_over};
use crate::prelude::*;
use crate::{Queue, Result, func};

/// The first index of a range that fails a test, or its end. All that pass must come before all that fail.
///
/// It is for kernels, and works on the host too.
#[device]
pub fn partition_point(range: Range<isize>, passes: impl Fn(isize) -> bool) -> isize {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low.wrapping_add((high.wrapping_sub(low) as usize / 2) as isize);
        (low, high) = if passes(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}

/// For each key, the first index of `sorted` whose element is not less, or the index past its end.
///
/// `sorted` is in the order that [`sort`](super::sort) gives.
pub fn lower_bounds<K: SortKey, const N: usize>(
    queue: &Queue,
    sorted: &View<K>,
    keys: &View<K, N>,
) -> Result<Array<isize, N>> {
    let bound = func!(|key: K| partition_point(sorted.axis(0), |at| sorted[at].rank() < key.rank()));
    new_over(queue, keys.region(), |out| map_elements(&named(queue, "lower_bounds"), out, keys, bound))
}

/// As [`lower_bounds`], for the first element that is greater.
pub fn upper_bounds<K: SortKey, const N: usize>(
    queue: &Queue,
    sorted: &View<K>,
    keys: &View<K, N>,
) -> Result<Array<isize, N>> {
    let bound = func!(|key: K| partition_point(sorted.axis(0), |at| sorted[at].rank() <= key.rank()));
    new_over(queue, keys.region(), |out| map_elements(&named(queue, "upper_bounds"), out, keys, bound))
}
