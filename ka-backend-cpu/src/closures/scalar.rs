//! Closures for the arithmetic that takes one lane at a time.

use ka_runtime::ir::Op;

use super::Builder;
use super::arithmetic::{self, Function, Maker};
use super::frame::{Closure, Lane, Operand, vectorised};
use crate::plan::Reg;
use crate::simd::Simd;

impl Builder<'_> {
    /// Computes a scalar, or divides wide integers.
    pub(super) fn compute(&self, to: Reg, op: Op) -> Closure {
        let operands = [0, 1, 2].map(|number| op.operands().take(number + 1).last().unwrap_or(to));
        let maker = OneLane { simd: self.simd, to: self.operand(to), operands: operands.map(|reg| self.operand(reg)) };
        arithmetic::make(maker, op, self.ty(operands[0]), self.ty(to))
    }
}

struct OneLane {
    simd: Simd,
    to: Operand,
    /// The last one stands in for those that the operation lacks.
    operands: [Operand; 3],
}

impl OneLane {
    fn scalar<A: Lane, B: Lane, R: Lane>(self, function: impl Function<A, B, R>) -> Closure {
        let Self { simd, to, operands: [a, b, c] } = self;
        vectorised(
            simd,
            // SAFETY: the operands fit, since their types chose the function.
            #[inline(always)]
            move |frame| unsafe {
                frame.view(to).set_lane(0, function(frame.lane(a, 0), frame.lane(b, 0), frame.lane(c, 0)))
            },
        )
    }
}

impl Maker for OneLane {
    type Made = Closure;

    fn unary<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Closure {
        self.scalar(function)
    }

    fn binary<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Closure {
        self.scalar(function)
    }

    fn symmetric<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Closure {
        self.scalar(function)
    }

    fn division<A: Lane>(self, function: impl Function<A, A, A>) -> Closure {
        let Self { to, operands: [a, b, _], .. } = self;
        // SAFETY: as in `scalar`, and a wide register has the strip's lanes.
        Box::new(move |frame| unsafe {
            let (results, a, b) = (frame.view(to), frame.view(a), frame.view(b));
            for lane in 0..if to.is_wide() { frame.lanes() } else { 1 } {
                results.set_lane(lane, function(a.lane(lane), b.lane(lane), A::default()));
            }
            None
        })
    }

    fn fma<A: Lane>(self, function: impl Function<A, A, A>) -> Closure {
        self.scalar(function)
    }

    fn select<A: Lane>(self, function: impl Function<i32, A, A>) -> Closure {
        self.scalar(function)
    }
}
