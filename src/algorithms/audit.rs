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
pub(crate) enum Audit {
    /// The operator is the library's, and cannot overflow.
    Nothing,
    /// The identity changes no value, and a `fold` of the values does not overflow.
    Fold,
    /// The same for integers with these limits, but a prefix may overflow if they are added and their sum fits.
    Total { least: Wide, greatest: Wide },
}

impl Audit {
    /// For a reduction, whose prefixes are no results, unlike those of a scan.
    pub fn of_total<T: Element>() -> Self {
        let wide = |number: i128| ((number >> 64) as i64, number as u64);
        integer_limits::<T>()
            .map_or(Self::Fold, |[least, greatest]| Self::Total { least: wide(least), greatest: wide(greatest) })
    }

    /// For the library's own addition, in which floats have nothing to check.
    pub fn unless_float<T: Element>(self) -> Self {
        if negative_zero::<T>().is_some() { Self::Nothing } else { self }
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
    let len: usize = run.into_iter().product();
    let term = |step: usize| value(index_in(item.global(), run, step));
    let mut is_sum_that_fits = false;
    if let Audit::Total { least, greatest } = audit {
        let (mut total, mut exact, mut adds) = (identity, (0_i64, 0_u64), true);
        for step in 0..len {
            let term = term(step);
            let (low, carries) = exact.1.overflowing_add(integer_bits(term));
            let is_negative = least.0 < 0 && (integer_bits(term) as i64) < 0;
            (total, exact) = (wrapping(|| op(total, term)), (exact.0 + carries as i64 - is_negative as i64, low));
            adds &= (integer_bits(total) ^ low) & greatest.1.wrapping_sub(least.1) == 0;
        }
        is_sum_that_fits = adds && least <= exact && exact <= greatest;
    }
    let mut total = identity;
    for step in 0..len {
        let term = term(step);
        let (left, right) = (wrapping(|| op(identity, term)), wrapping(|| op(term, identity)));
        assert!(
            is_unchanged(term, left) && is_unchanged(term, right),
            "the identity changes a value that it is combined with"
        );
        if !is_sum_that_fits {
            total = op(total, term);
        }
    }
}
