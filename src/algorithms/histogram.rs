//! Histograms. A group counts in shared memory where the bins fit there, and adds its counts to the result.

use std::ops::Range;

use super::bins::Bins;
use super::map::tabulate_into;
use super::segments::{Segments, Teams};
use super::support::{NamedQueue, as_line, function, named, new_over, require_countable};
use crate::prelude::*;
use crate::{Integer, Queue, Result, func};

/// A group takes at least this many elements for each bin, which it must clear and add to the result.
const ELEMENTS_PER_BIN: usize = 64;
/// More shared memory than this leaves a GPU too few groups.
const MOST_SHARED_BYTES: usize = 32 << 10;

/// Counts one more in a bin, if there is such a bin.
#[device]
fn tally(counts: &mut View<u32>, bin: isize) {
    if (bin as usize) < counts.len() {
        atomic_add(&mut counts[bin], 1);
    }
}

#[kernel]
fn count_in_groups(item: Item, counts: &mut View<u32>, segments: Segments, bin: impl Fn(isize) -> isize) {
    let own = item.shared::<u32, 1>(counts.shape());
    segments.team(item).sweep(bin, |row, bin| tally(own, if row.is_inside { bin } else { -1 }));
    item.barrier();
    for round in 0..counts.len().div_ceil(item.group_size() as usize) as isize {
        let bin = round * item.group_size() + item.local_position();
        if counts.contains(bin) && own[bin] > 0 {
            atomic_add(&mut counts[bin], own[bin]);
        }
    }
}

#[kernel]
fn count_directly<T: Element>(item: Item, counts: &mut View<u32>, values: &View<T>, bin: impl Fn(T) -> isize) {
    tally(counts, bin(values[item.global()]));
}

/// How many elements fall in each bin of `0..bins`. A function gives the bin, and any other number is not counted.
pub fn histogram_by<T: Element, I: Integer, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    bins: usize,
    bin: function!((T) -> I),
) -> Result<Array<u32>> {
    new_over(queue, Region::new([bins]), |counts| count_bins(&named(queue, "histogram_by"), counts, values, bin))
}

/// As [`histogram_by`], with a bin for each index of `counts`, which may be negative.
pub fn histogram_by_into<T: Element, I: Integer, const N: usize>(
    queue: &Queue,
    counts: &mut View<u32>,
    values: &View<T, N>,
    bin: function!((T) -> I),
) -> Result<()> {
    count_bins(&named(queue, "histogram_by_into"), counts, values, bin)
}

fn count_bins<T: Element, I: Integer, const N: usize>(
    queue: &NamedQueue,
    counts: &mut View<u32>,
    values: &View<T, N>,
    bin: function!((T) -> I),
) -> Result<()> {
    require_countable("a histogram", values.len())?;
    let (bins, [first]) = (counts.len(), counts.origin());
    let counts = &mut *counts.flat_mut()?;
    tabulate_into(queue, counts, func!(|_: [isize; 1]| 0))?;
    let bin = func!(|value: T| {
        let bin: isize = (bin)(value).cast();
        if I::SIGNED || bin >= 0 { bin.wrapping_sub(first) } else { -1 }
    });
    as_line(queue, values, |line| {
        if bins * size_of::<u32>() > MOST_SHARED_BYTES.min(queue.description().limits.max_shared_bytes) {
            return queue.launch(line.len(), count_directly(counts, line, bin));
        }
        let teams = Teams::of(queue);
        let segment = (bins * ELEMENTS_PER_BIN / teams.per_group).max(1).next_multiple_of(teams.segment);
        let (space, segments) = Teams { segment, ..teams }.share(line.len());
        queue.launch(space, count_in_groups(counts, segments, func!(|place: isize| (bin)(line[place]))))
    })
}

/// How often each number in `0..bins` comes. Others are not counted.
pub fn bincount<I: Integer, const N: usize>(queue: &Queue, values: &View<I, N>, bins: usize) -> Result<Array<u32>> {
    new_over(queue, Region::new([bins]), |counts| {
        count_bins(&named(queue, "bincount"), counts, values, func!(|value: I| value))
    })
}

/// How many elements fall in each of some equal parts of a range. NaN and those outside the range are not counted.
///
/// A number's bin is `(number - start) * bins / (end - start)` in exact arithmetic, rounded down.
pub fn histogram<T: Number, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    bins: usize,
    range: Range<T>,
) -> Result<Array<u32>> {
    new_over(queue, Region::new([bins]), |counts| {
        let bins = Bins::new(queue, bins, range)?;
        count_bins(&named(queue, "histogram"), counts, values, func!(|value: T| bins.find(value)))
    })
}
