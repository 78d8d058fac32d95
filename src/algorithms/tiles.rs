//! Reduces a box tile by tile, in an order that depends on its shape alone.
//!
//! A group takes a tile in [`STEPS`] steps, in each of which neighbouring items read neighbouring indices. An item folds
//! what it reads, and the group combines its items in a tree. The tiles' results are reduced in the same way.

use super::support::{NamedQueue, function, group_size};
use crate::__private::algorithms::wrapping;
use crate::backend::array_bytes;
use crate::prelude::*;
use crate::{Queue, Result, func};

/// Enough loads in flight for a GPU, and the longest run of float additions that still counts as pairwise.
pub const STEPS: isize = 16;

/// A box as tiles, each side of which is a power of two.
#[derive(Clone, Copy, DeviceType)]
struct Tiles<const N: usize> {
    origin: [isize; N],
    shape: [isize; N],
    /// How many tiles lie wholly in the box, on each axis.
    whole: [isize; N],
    /// How many bits of a step's number move along each axis. The first axis takes those that are left.
    step_bits: [u32; N],
}

impl<const N: usize> Tiles<N> {
    /// The tiles of a region, and their launch: its extent and its group. Later axes are filled first.
    fn of(region: Region<N>, group_size: usize) -> (Self, [usize; N], [usize; N]) {
        let (shape, mut group, mut step_bits) = (region.shape(), [1; N], [0; N]);
        let (mut items, mut steps) = (group_size, STEPS as usize);
        for axis in (0..N).rev() {
            let wanted = if axis == 0 { usize::MAX } else { shape[axis].next_power_of_two() };
            group[axis] = wanted.min(items);
            step_bits[axis] = (wanted / group[axis]).min(steps).ilog2();
            (items, steps) = (items / group[axis], steps >> step_bits[axis]);
        }
        let side = |axis: usize| group[axis] << step_bits[axis];
        let whole = std::array::from_fn(|axis| (shape[axis] / side(axis)) as isize);
        let extent = std::array::from_fn(|axis| shape[axis].div_ceil(side(axis)).max(1) * group[axis]);
        (Self { origin: region.origin(), shape: shape.map(|extent| extent as isize), whole, step_bits }, extent, group)
    }
}

#[device]
impl<const N: usize> Tiles<N> {
    /// How far from the origin an item reads in a step.
    fn place(self, item: Item<N>, step: isize) -> [isize; N] {
        let (mut place, mut step, mut steps) = ([0; N], step, STEPS);
        #[unroll]
        for back in 0..N {
            let axis = N - 1 - back;
            let (here, stride) = (if axis == 0 { steps } else { 1 << self.step_bits[axis] }, item.group_shape()[axis]);
            place[axis] = item.group()[axis] * (here * stride) + (step & (here - 1)) * stride + item.local()[axis];
            (step, steps) = (step >> self.step_bits[axis], steps >> self.step_bits[axis]);
        }
        place
    }

    fn index(self, place: [isize; N]) -> [isize; N] {
        std::array::from_fn(|axis| self.origin[axis] + place[axis])
    }
}

#[device]
pub fn is_before<const N: usize>(index: [isize; N], end: [isize; N]) -> bool {
    index.into_iter().zip(end).fold(true, |all, (at, end)| all & (at < end))
}

/// `out` has an element for each tile, along its last axis.
#[kernel]
fn reduce_tiles<T: Element, const N: usize, const M: usize>(
    item: Item<N>,
    out: &mut View<T, M>,
    tiles: Tiles<N>,
    identity: T,
    value: impl Fn([isize; N]) -> T,
    op: impl Fn(T, T) -> T,
) {
    let (op, mut total) = (|a: T, b: T| wrapping(|| op(a, b)), identity);
    if is_before(item.group(), tiles.whole) {
        for step in 0..STEPS {
            total = op(total, value(tiles.index(tiles.place(item, step))));
        }
    } else {
        for step in 0..STEPS {
            let place = tiles.place(item, step);
            if is_before(place, tiles.shape) {
                total = op(total, value(tiles.index(place)));
            }
        }
    }
    let total = item.group_reduce(total, op);
    if item.is_first() {
        let skipped = |axis: usize| if axis + 1 == M { item.group_position() } else { 0 };
        let at: [isize; M] = std::array::from_fn(|axis| out.origin()[axis] + skipped(axis));
        out[at] = total;
    }
}

/// The usual group size, or less if the tree in which a group combines its values would not fit in shared memory.
fn group_size_for<T: Element>(queue: &Queue) -> Result<usize> {
    let limits = &queue.description().limits;
    // A leaf, which is a subgroup if the device has them, takes two nodes with a flag each.
    let leaves = limits.max_shared_bytes / (2 * (array_bytes::<T>(&[])? + size_of::<u32>()));
    Ok(group_size(queue).min(limits.subgroup_size.unwrap_or(1) << leaves.max(1).ilog2()))
}

/// Writes the result to the one element of `out`, or gives those of the tiles if there are several.
fn reduce_once<T: Element, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    region: Region<N>,
    identity: T,
    value: function!(([isize; N]) -> T),
    op: function!((T, T) -> T),
) -> Result<Option<Array<T>>> {
    let size = group_size_for::<T>(queue)?;
    let (tiles, extent, group) = Tiles::of(region, size);
    let space = extent.group(group);
    let count = space.item_count()? / size;
    if count == 1 {
        return queue.launch(space, reduce_tiles(out, tiles, identity, value, op)).map(|()| None);
    }
    let mut results = queue.uninit([count])?;
    queue.launch(space, reduce_tiles(&mut results, tiles, identity, value, op))?;
    Ok(Some(results))
}

/// Reduces each run of `run` places in `0..len`, of which there is at least one. A run is the tile of some group size.
pub fn reduce_runs<T: Element>(
    queue: &NamedQueue,
    [len, run]: [usize; 2],
    identity: T,
    value: function!(([isize; 1]) -> T),
    op: function!((T, T) -> T),
) -> Result<Array<T>> {
    let (tiles, extent, group) = Tiles::of(Region::new([len]), run / STEPS as usize);
    let mut results = queue.uninit([len.div_ceil(run).max(1)])?;
    queue.launch(extent.group(group), reduce_tiles(&mut results, tiles, identity, value, op))?;
    Ok(results)
}

/// Reduces the values of a region, which has at least one axis, into the one element of `out`.
pub fn reduce_region<T: Element, const N: usize, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    region: Region<N>,
    identity: T,
    value: function!(([isize; N]) -> T),
    op: function!((T, T) -> T),
) -> Result<()> {
    let region = if region.shape().contains(&0) { Region::new([0; N]) } else { region };
    let results = reduce_once(queue, out, region, identity, value, op)?;
    results.map_or(Ok(()), |results| reduce_array(queue, out, &results, identity, op))
}

/// As [`reduce_region`], for the elements of an array.
pub fn reduce_array<T: Element, const M: usize>(
    queue: &NamedQueue,
    out: &mut View<T, M>,
    values: &View<T>,
    identity: T,
    op: function!((T, T) -> T),
) -> Result<()> {
    reduce_region(queue, out, values.region(), identity, func!(|at: [isize; 1]| values[at]), op)
}
