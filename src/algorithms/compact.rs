//! Compaction: one pass counts what each segment keeps, and a second writes it from the segment's offset on.

use super::map::set_one;
use super::scan::{Prefix, running_counts};
use super::segments::{Segments, Teams};
use super::sums::addition;
use super::support::{
    NamedQueue, as_line, evaluate, function, indexed, named, require_countable, require_one_element, total,
};
use super::tiles::reduce_runs;
use crate::backend::Space;
use crate::prelude::*;
use crate::{Queue, Result, func};

#[kernel]
fn keep_segments<T: Element>(
    item: Item,
    out: &mut View<T>,
    ends: &View<u32>,
    segments: Segments,
    value: impl Fn(isize) -> T,
    keeps: impl Fn(T) -> bool,
) {
    let team = segments.team(item);
    let end = (ends[team.number.min(ends.len() as isize - 1)] as usize).min(out.len());
    let mut next = team.offset(Some(ends), 0) as usize;
    team.sweep(value, |row, value| {
        let is_kept = row.is_inside & keeps(value);
        let keepers = item.native_subgroup().ballot(is_kept) as u32;
        let to = next + team.count_before(keepers) as usize;
        // A lone item writes what it will overwrite too, to spare a branch that no processor could predict.
        if (is_kept | (team.lanes == 1)) & (to < end) {
            out[to] = value;
        }
        next += keepers.count_ones() as usize;
    });
}

/// For each segment of `0..len`, how many places are kept up to its end.
fn count_kept<T: Element>(
    queue: &NamedQueue,
    len: usize,
    value: function!((isize) -> T),
    keeps: function!((T) -> bool),
) -> Result<Array<u32>> {
    require_countable("compaction", len)?;
    let kept = func!(|[place]: [isize; 1]| (keeps)((value)(place)) as u32);
    let counts = reduce_runs(queue, [len, Teams::of(queue).segment], 0, kept, addition())?;
    if counts.len() == 1 { Ok(counts) } else { running_counts(queue, &counts, Prefix::Inclusive) }
}

/// Those values of the places `0..len` that are kept.
pub(crate) fn select<T: Element>(
    queue: &NamedQueue,
    len: usize,
    value: function!((isize) -> T),
    keeps: function!((T) -> bool),
) -> Result<Array<T>> {
    let (ends, (space, segments)) = (count_kept(queue, len, value, keeps)?, Teams::of(queue).share(len));
    let mut out = queue.uninit([total(&ends)?])?;
    queue.launch(space, keep_segments(&mut out, &ends, segments, value, keeps))?;
    Ok(out)
}

/// The elements that pass a test, in row-major order. It waits for their number.
pub fn compact<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<Array<T>> {
    as_line(queue, values, |line| select(&named(queue, "compact"), line.len(), func!(|place: isize| line[place]), test))
}

/// As [`compact`], into the start of `out`, with their number in a view of one element.
///
/// Those that `out` has no room for are counted too. The rest of `out` is left as it is.
pub fn compact_into<T: Element, const N: usize, const M: usize>(
    queue: &Queue,
    out: &mut View<T>,
    count: &mut View<usize, M>,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<()> {
    require_one_element(count)?;
    let queue = &named(queue, "compact_into");
    as_line(queue, values, |line| {
        let value = func!(|place: isize| line[place]);
        let (ends, (space, segments)) =
            (count_kept(queue, line.len(), value, test)?, Teams::of(queue).share(line.len()));
        let mut out = out.flat_mut()?;
        queue.launch(space, keep_segments(&mut out, &ends, segments, value, test))?;
        set_one(queue, count, func!(|| ends[ends.len() - 1] as usize))
    })
}

/// Lends a space to one launch, so that it need not be `Clone`.
struct Borrowed<'a, S>(&'a S);

impl<S: IndexSpace<N>, const N: usize> IndexSpace<N> for Borrowed<'_, S> {
    fn space(&self) -> Result<Space<'_>> {
        self.0.space()
    }
}

/// The inclusive sums of `flags` tell each flagged item its place.
#[kernel]
fn gather_indices<const N: usize>(item: Item<N>, out: &mut View<[isize; N]>, flags: &View<u32>, ends: &View<u32>) {
    if flags[item.position()] != 0 {
        out[ends[item.position()] - 1] = item.global();
    }
}

/// The indices of a space that pass a test, in the order of its positions. It waits for their number.
pub fn find_indices<const N: usize>(
    queue: &Queue,
    space: impl IndexSpace<N>,
    test: function!(([isize; N]) -> bool),
) -> Result<Array<[isize; N]>> {
    passing_indices(&named(queue, "find_indices"), space, test)
}

pub(crate) fn passing_indices<const N: usize>(
    queue: &NamedQueue,
    space: impl IndexSpace<N>,
    test: function!(([isize; N]) -> bool),
) -> Result<Array<[isize; N]>> {
    let len = space.item_count()?;
    require_countable("finding indices", len)?;
    let mut flags = if space.may_skip_items() { queue.zeros([len]) } else { queue.uninit([len]) }?;
    queue.launch(Borrowed(&space), evaluate(&mut flags, indexed(func!(|at: [isize; N]| (test)(at) as u32))))?;
    let ends = running_counts(queue, &flags, Prefix::Inclusive)?;
    let mut indices = queue.uninit([total(&ends)?])?;
    queue.launch(space, gather_indices(&mut indices, &flags, &ends))?;
    Ok(indices)
}

/// The indices of the elements that pass a test, in row-major order. It waits for their number.
pub fn find_all<T: Element, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    test: function!((T) -> bool),
) -> Result<Array<[isize; N]>> {
    passing_indices(&named(queue, "find_all"), values.region(), func!(|at: [isize; N]| (test)(values[at])))
}
