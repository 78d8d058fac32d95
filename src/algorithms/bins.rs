//! Finds which of some equal parts of a range a number lies in, with no error from rounding.
//!
//! The host works out the first number of each bin in 128-bit integers. A kernel estimates a number's bin in `f32`, and
//! looks those edges up only where the estimate's error leaves more than one bin.

use std::ops::Range;

use super::order::{is_f64, is_float, precedes};
use super::search::partition_point;
use crate::prelude::*;
use crate::{Queue, Result, bail};

/// The greater end of a range of floats becomes an integer of this many bits, so that the width fits in an `i128`.
const GRID_BITS: i32 = 125;
/// A bound on an estimate's relative error. It takes five roundings of half an epsilon each.
const RELATIVE_ERROR: f32 = 4.0 * f32::EPSILON;
/// A bound on what flushing subnormals adds to that error, in bins.
const FLUSH_ERROR: f32 = 1e-6;

/// Equal parts of a half-open range.
#[derive(DeviceType)]
pub struct Bins<T: Number> {
    start: T,
    end: T,
    /// The least number of each bin. Zero is negative, so that no zero precedes it.
    edges: Array<T>,
    /// The bins to a unit of the range, unless an estimate with that would overflow or underflow.
    scale: Option<T>,
    /// The same for integers, which cannot hold it.
    integer_scale: f32,
}

impl<T: Number> Bins<T> {
    pub fn new(queue: &Queue, count: usize, Range { start, end }: Range<T>) -> Result<Self> {
        if !(T::MIN <= start && start < end && end <= T::MAX) {
            bail!(InvalidArgument, "a histogram needs a finite range that is not empty, not {start}..{end}");
        }
        let mut edges = crate::__private::zeroed_vec::<T>(count)?;
        let (scale, integer_scale) = if is_float::<T>() {
            float_edges(&mut edges, [start.cast(), end.cast()]);
            (float_scale(count, end - start), 0.0)
        } else {
            let exact = |end: T| if end < T::ZERO { end.cast::<i64>().into() } else { i128::from(end.cast::<u64>()) };
            let [low, high] = [start, end].map(exact);
            edges
                .iter_mut()
                .zip(ceilings([low, high], count))
                .for_each(|(edge, ceiling)| *edge = T::of(ceiling as u64));
            (Some(T::ZERO), (count as f64 / (high - low) as f64) as f32)
        };
        let [start, end] = [start, end].map(|end| if end == T::ZERO { T::of(-0.0) } else { end });
        // A kernel converts an estimate to an `i32`, which vectors do in one step.
        let scale = scale.filter(|_| i32::try_from(count).is_ok());
        Ok(Self { start, end, edges: queue.upload(&edges)?, scale, integer_scale })
    }
}

#[device]
impl<T: Number> Bins<T> {
    /// The bin of a number, or -1 if it is in none.
    pub fn find(&self, value: T) -> isize {
        let is_inside = !precedes(value, self.start) & precedes(value, self.end);
        let last = self.edges.len() as isize - 1;
        let (mut low, mut high) = (0, last);
        if let Some(scale) = self.scale {
            let estimate = self.estimate(if is_inside { value } else { self.start }, scale);
            let error = estimate * RELATIVE_ERROR + FLUSH_ERROR;
            (low, high) = ((estimate - error) as i32 as isize, ((estimate + error) as i32 as isize).min(last));
        }
        let bin = partition_point(low..high, |bin| !precedes(value, self.edges[self.edges.clamped([bin + 1])]));
        if is_inside { bin } else { -1 }
    }

    /// How many bins' widths a number of the range lies past its start.
    fn estimate(&self, value: T, scale: T) -> f32 {
        if is_float::<T>() {
            ((value - self.start) * scale).cast()
        } else if T::MAX.cast::<u64>() <= u32::MAX as u64 {
            value.cast::<u32>().wrapping_sub(self.start.cast()) as f32 * self.integer_scale
        } else {
            value.cast::<u64>().wrapping_sub(self.start.cast()) as f32 * self.integer_scale
        }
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

/// Gives each bin the least float that is not below its exact start.
fn float_edges<T: Number>(edges: &mut [T], range: [f64; 2]) {
    let (digits, least_exponent) = if is_f64::<T>() { (53, -1074) } else { (24, -149) };
    let ends = range.map(mantissa_and_exponent);
    let [low, high] = ends.map(|(mantissa, exponent)| bit_length(mantissa) + exponent);
    let unit = low.max(high) - GRID_BITS;
    let on_grid = ends.map(|(mantissa, exponent)| shift_up(mantissa, unit - exponent));
    let ceilings = ceilings(on_grid, edges.len());
    for (edge, ceiling) in edges.iter_mut().zip(ceilings) {
        let shift = (bit_length(ceiling) - digits).max(least_exponent - unit).max(0);
        let rounded = shift_up(ceiling, shift) as i64 as f64 * power_of_two(unit + shift);
        *edge = T::of(if rounded == 0.0 { -0.0 } else { rounded });
    }
}

/// The bins to a unit of a range of floats, if estimates with that keep to the bounds on their error.
fn float_scale<T: Number>(count: usize, width: T) -> Option<T> {
    let (scale, least) =
        (count as f64 / width.cast::<f64>(), if is_f64::<T>() { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() });
    // A flushed operand or difference is off by less than the least normal number.
    (scale >= least && 4.0 * least * scale <= FLUSH_ERROR.into()).then(|| T::of(scale))
}
