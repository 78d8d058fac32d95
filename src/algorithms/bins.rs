//! Finds which of some equal parts of a range a number lies in, with no error from rounding.
//!
//! The host works out the first number of each bin in 128-bit integers. A kernel estimates a number's bin in `f32`, never
//! too low, and goes down until the number is not below the bin's edge.

use std::ops::Range;

use super::order::{is_f64, is_float, ordinal};
use super::search::partition_point;
use crate::__private::zeroed_vec;
use crate::prelude::*;
use crate::{Queue, Result, bail};

/// The greater end of a range of floats becomes an integer of this many bits, so that the width fits in an `i128`.
const GRID_BITS: i32 = 125;
/// It raises an estimate by more than its six roundings, of half an epsilon each, can lower it.
const BIAS: f64 = 1.0 + 4.0 * f32::EPSILON as f64;
/// The most bins that are estimated. The bias then makes an estimate at most 16 bins too high.
const MAX_ESTIMATED: usize = 1 << 24;
/// It raises an estimate by more than flushing subnormals can lower it.
const FLUSH_BIAS: f32 = 1e-6;

/// Equal parts of a half-open range. Numbers are compared by their *offsets*: their ordinals less that of the start.
#[derive(DeviceType)]
pub(super) struct Bins<T: Number> {
    start: T,
    start_ordinal: u64,
    end_offset: u64,
    /// The offset of each bin's least number.
    edges: Array<u64>,
    scale: Scale<T>,
}

/// The bins to a unit of the range, with the bias.
#[derive(Clone, Copy, DeviceType)]
enum Scale<T: Number> {
    Floats(T),
    Integers(f32),
    /// An estimate would overflow, underflow or be too coarse.
    Unusable,
}

impl<T: Number> Bins<T> {
    pub fn new(queue: &Queue, count: usize, Range { start, end }: Range<T>) -> Result<Self> {
        if !(T::MIN <= start && start < end && end <= T::MAX) {
            bail!(InvalidArgument, "a histogram needs a finite range that is not empty, not {start}..{end}");
        }
        // Neither zero is below an edge at -0.0.
        let edge_ordinal = |edge: T| ordinal(if edge == T::ZERO { T::of(-0.0) } else { edge });
        let (start_ordinal, mut edges) = (edge_ordinal(start), zeroed_vec::<u64>(count)?);
        let end_offset = edge_ordinal(end) - start_ordinal;
        let scale = if is_float::<T>() {
            let later = edges.iter_mut().zip(float_edges(start, end, count)).skip(1);
            later.for_each(|(offset, edge)| *offset = edge_ordinal(edge) - start_ordinal);
            float_scale(count, end - start)
        } else {
            let ceilings = ceilings([0, end_offset.into()], count);
            edges.iter_mut().zip(ceilings).for_each(|(offset, ceiling)| *offset = ceiling as u64);
            Scale::Integers((BIAS * count as f64 / end_offset as f64) as f32)
        };
        let scale = if (1..=MAX_ESTIMATED).contains(&count) { scale } else { Scale::Unusable };
        Ok(Self { start, start_ordinal, end_offset, edges: queue.upload(&edges)?, scale })
    }
}

#[device]
impl<T: Number> Bins<T> {
    /// The bin of a number, or -1 if it is in none.
    pub fn find(&self, value: T) -> isize {
        let offset = ordinal(value).wrapping_sub(self.start_ordinal);
        let bin = match self.scale {
            Scale::Floats(scale) => self.below(((value - self.start) * scale).cast::<f32>() + FLUSH_BIAS, offset),
            Scale::Integers(scale) => self.below(offset as f32 * scale, offset),
            Scale::Unusable => partition_point(self.edges.axis(0), |bin| self.edges[bin] <= offset) - 1,
        };
        if offset < self.end_offset { bin } else { -1 }
    }

    /// The last bin, up to an estimate, whose edge is not past an offset.
    fn below(&self, estimate: f32, offset: u64) -> isize {
        // The bounds show that no access needs a check.
        let bounded = |bin: u32| bin.min(self.edges.len() as u32 - 1);
        let mut bin = bounded(estimate as u32);
        // Nearly every estimate is right, and a test outside the loop costs a processor a quarter less.
        if self.edges[bin] > offset {
            while self.edges[bounded(bin)] > offset {
                bin -= 1;
            }
        }
        bin as isize
    }
}

/// The starts of `count` equal parts of a range, each rounded up.
fn ceilings([start, end]: [i128; 2], count: usize) -> impl Iterator<Item = i128> {
    let count = count.max(1) as i128;
    let (step, step_rest) = ((end - start) / count, (end - start) % count);
    let next = move |&(whole, rest): &(i128, i128)| {
        let carries = rest + step_rest >= count;
        Some((whole + step + i128::from(carries), rest + step_rest - if carries { count } else { 0 }))
    };
    std::iter::successors(Some((start, 0)), next).map(|(whole, rest)| whole + i128::from(rest > 0))
}

/// `number / 2^shift`, rounded up.
fn shift_up(number: i128, shift: i32) -> i128 {
    if shift <= 0 { number << -shift } else { -(-number >> shift.min(127)) }
}

/// The bits of a number without its sign.
fn bit_length(number: i128) -> i32 {
    (i128::BITS - number.unsigned_abs().leading_zeros()) as i32
}

/// A finite float as an integer times a power of two.
fn mantissa_and_exponent(number: f64) -> (i128, i32) {
    let (field, fraction) = ((number.to_bits() >> 52 & 0x7ff) as i32, i128::from(number.to_bits() & ((1 << 52) - 1)));
    let size = if field == 0 { fraction } else { fraction | 1 << 52 };
    (if number < 0.0 { -size } else { size }, field.max(1) - 1075)
}

/// The power of two for an exponent of at least -1074.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(if exponent < -1022 { 1 << (exponent + 1074) } else { ((exponent + 1023) as u64) << 52 })
}

/// For each of `count` equal parts of a range, the least float that is not below its exact start.
fn float_edges<T: Number>(start: T, end: T, count: usize) -> impl Iterator<Item = T> {
    let (digits, least_exponent) = if is_f64::<T>() { (53, -1074) } else { (24, -149) };
    let ends = [start, end].map(|end| mantissa_and_exponent(end.cast()));
    let [low, high] = ends.map(|(mantissa, exponent)| bit_length(mantissa) + exponent);
    let unit = low.max(high) - GRID_BITS;
    let on_grid = ends.map(|(mantissa, exponent)| shift_up(mantissa, unit - exponent));
    ceilings(on_grid, count).map(move |ceiling| {
        let shift = (bit_length(ceiling) - digits).max(least_exponent - unit).max(0);
        T::of(shift_up(ceiling, shift) as i64 as f64 * power_of_two(unit + shift))
    })
}

fn float_scale<T: Number>(count: usize, width: T) -> Scale<T> {
    let scale = BIAS * count as f64 / width.cast::<f64>();
    let least = if is_f64::<T>() { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    // Each of two operands and their difference loses less than the least normal number if it is flushed.
    if scale >= least && 4.0 * least * scale <= FLUSH_BIAS.into() {
        Scale::Floats(T::of(scale))
    } else {
        Scale::Unusable
    }
}
