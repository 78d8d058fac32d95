//! What the `check` device looks for in a reduction or a scan.
//!
//! The parallel passes combine runs that no result consists of, so they let integers wrap. A further pass then goes
//! through the values of each result in their order, and finds the overflow that is real and an identity that is none.

use super::sums::negative_zero;
use super::support::{NamedQueue, function};
use crate::__private::algorithms::{integer_bits, integer_limits, is_unchanged, needs_audit, wrapping};
use crate::Result;
use crate::prelude::*;

/// An integer of 128 bits, as its high and its low half.
type Wide = (i64, u64);

/// What is checked.
#[derive(Clone, Copy, DeviceType)]
pub enum Audit {
    /// The operator is the library's, and cannot overflow.
    Nothing,
    /// The identity changes no value, and a `fold` of the values does not overflow.
    Fold,
    /// The exact sum of the values, which are integers, lies between these.
    Sum { least: Wide, greatest: Wide },
}

impl Audit {
    /// For the total of some values, as opposed to their running sums, which are all results.
    pub fn of_sum<T: Element>() -> Self {
        let wide = |number: i128| ((number >> 64) as i64, number as u64);
        match integer_limits::<T>() {
            Some([least, greatest]) => Self::Sum { least: wide(least), greatest: wide(greatest) },
            None => Self::of_running_sums::<T>(),
        }
    }

    pub fn of_running_sums<T: Element>() -> Self {
        if negative_zero::<T>().is_some() { Self::Nothing } else { Self::Fold }
    }

    /// Checks the one result of a region's values.
    pub fn whole<T: Element, U: Element, const N: usize, const M: usize>(
        self,
        queue: &NamedQueue,
        out: &mut View<U, M>,
        region: Region<N>,
        identity: T,
        value: function!(([isize; N]) -> T),
        op: function!((T, T) -> T),
    ) -> Result<()> {
        self.each(queue, out, (Region::new([1; N]).offset(region.origin()), region.shape()), identity, value, op)
    }

    /// Checks one result for each index of `starts`, whose values are those of a box of the shape `run` from there.
    ///
    /// A fault is that of `out`, which holds the results.
    pub fn each<T: Element, U: Element, const N: usize, const M: usize>(
        self,
        queue: &NamedQueue,
        out: &mut View<U, M>,
        (starts, run): (Region<N>, [usize; N]),
        identity: T,
        value: function!(([isize; N]) -> T),
        op: function!((T, T) -> T),
    ) -> Result<()> {
        if matches!(self, Self::Nothing) || !needs_audit(queue, out) || starts.is_empty() || run.contains(&0) {
            return Ok(());
        }
        queue.launch(starts, fold_in_order(out, self, run, identity, value, op))
    }
}

/// The index that lies some steps into a box, in row-major order.
#[device]
fn index_in<const N: usize>(origin: [isize; N], shape: [usize; N], steps: usize) -> [isize; N] {
    let (mut index, mut steps) = (origin, steps);
    for axis in (0..N).rev() {
        index[axis] += (steps % shape[axis]) as isize;
        steps /= shape[axis];
    }
    index
}

#[kernel]
fn fold_in_order<T: Element, U: Element, const N: usize, const M: usize>(
    item: Item<N>,
    _out: &mut View<U, M>,
    audit: Audit,
    run: [usize; N],
    identity: T,
    value: impl Fn([isize; N]) -> T,
    op: impl Fn(T, T) -> T,
) {
    let len = run.into_iter().fold(1, |len, extent| len * extent);
    if let Audit::Sum { least, greatest } = audit {
        let mut total: Wide = (0, 0);
        for step in 0..len {
            let term = integer_bits(value(index_in(item.global(), run, step)));
            let (low, carries) = total.1.overflowing_add(term);
            let is_negative = least.0 < 0 && (term as i64) < 0;
            total = (total.0 + carries as i64 - is_negative as i64, low);
        }
        assert!(least <= total && total <= greatest, "addition with overflow");
    } else {
        let mut total = identity;
        for step in 0..len {
            let term = value(index_in(item.global(), run, step));
            let (left, right) = (wrapping(|| op(identity, term)), wrapping(|| op(term, identity)));
            assert!(
                is_unchanged(term, left) && is_unchanged(term, right),
                "the identity changes a value that it is combined with"
            );
            total = op(total, term);
        }
    }
}
