//! Runs a kernel's skeleton on intervals.

use smallvec::SmallVec;

use super::super::simplify::outer_vars_set_in;
use super::{Claim, Claims, Interval, Proven, is_traced, narrowable};
use crate::ir::{
    BinaryOp, Conversion, Counter, ItemQuery, Kernel, Label, Op, Stmt, StmtKind, Stored, Type, UnaryOp, Value,
};

/// How many operations back a value is worked out again, in the light of conditions learnt since its definition.
const LOOK_BACK: u32 = 3;
/// Loops nested deeper than this get no second run to find which way their variables move.
const MOST_ITERATED_DEPTH: usize = 3;

struct Run<'a> {
    kernel: &'a Kernel,
    words: &'a [u64],
    item: &'a dyn Fn(ItemQuery) -> Interval,
    values: Vec<Interval>,
    /// All that each variable has been given so far.
    vars: Vec<Interval>,
    /// The intervals that conditions have narrowed, as they were before.
    trail: Vec<(Value, Interval)>,
    /// Whether an exit to each label has been reached.
    left: Vec<bool>,
    loop_depth: usize,
    claims: Claims,
    shared: Vec<Option<u64>>,
}

/// `None` where control cannot get past.
type Reached = Option<()>;

pub fn run(kernel: &Kernel, words: &[u64], item: &dyn Fn(ItemQuery) -> Interval, claims: Claims) -> Proven {
    let mut run = Run {
        kernel,
        words,
        item,
        values: kernel.values.iter().map(|definition| Interval::any(definition.ty)).collect(),
        vars: kernel.vars.iter().map(|ty| Interval::any(*ty)).collect(),
        trail: Vec::new(),
        left: vec![false; kernel.last_label + 1],
        loop_depth: 0,
        claims,
        shared: vec![Some(0); kernel.buffers.len()],
    };
    run.block(&kernel.body);
    Proven { claims: run.claims, shared: run.shared }
}

fn width_32(signed: bool) -> Interval {
    if signed { Interval::any(Type::I32) } else { Interval::UNSIGNED_32 }
}

impl Run<'_> {
    fn block(&mut self, block: &[Stmt]) -> Reached {
        block.iter().try_for_each(|stmt| self.stmt(stmt))
    }

    /// Runs something, and then forgets the conditions that it learnt.
    fn apart<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let trail = self.trail.len();
        let result = inside(self);
        for (value, earlier) in self.trail.drain(trail..).rev() {
            self.values[value.index()] = earlier;
        }
        result
    }

    fn stmt(&mut self, stmt: &Stmt) -> Reached {
        match &stmt.kind {
            StmtKind::Let(value) => {
                self.values[value.index()] = self.evaluate(*value, LOOK_BACK);
                if let Some(signed) = narrowable(self.kernel, self.kernel.op(*value)) {
                    let fits = self.operands_fit(self.kernel.op(*value), signed);
                    self.claims.refute_unless(fits, Claim::Narrow(*value));
                }
            }
            StmtKind::Declare(var, value) => self.vars[var.index()] = self.range(*value),
            StmtKind::Set(var, value) => self.vars[var.index()] = self.vars[var.index()].union(self.range(*value)),
            StmtKind::If { condition, then, otherwise } => {
                let mut side =
                    |truth, block| self.apart(|run| run.assume(*condition, truth).and_then(|()| run.block(block)));
                match (side(true, then), side(false, otherwise)) {
                    (None, None) => return None,
                    (Some(()), Some(())) => {}
                    (then, _) => return self.assume(*condition, then.is_some()),
                }
            }
            StmtKind::Scope(label, body) => {
                self.left[label.index()] = false;
                return self.apart(|run| run.block(body)).or(self.left[label.index()].then_some(()));
            }
            StmtKind::Loop { counter, body, .. } => self.repeat(*counter, body),
            StmtKind::Exit(label) => {
                self.left[label.index()] = *label != Label::KERNEL;
                return None;
            }
            StmtKind::Check { ok, id, details } => {
                let passes = self.range(*ok).low == 1;
                let fits = passes || details.iter().all(|detail| self.range(*detail).is_within(width_32(true)));
                self.claims.refute_unless(passes, Claim::Passes(*id));
                self.claims.refute_unless(fits, Claim::NarrowDetails(*id));
                return self.assume(*ok, true);
            }
            StmtKind::Store(..) | StmtKind::SetSlot { .. } | StmtKind::Barrier(_) => {}
            StmtKind::Share { buffer, extents, .. } => {
                let len = extents.iter().try_fold(1_u64, |len, extent| {
                    let extent = self.range(*extent);
                    extent.is_natural().then(|| len.saturating_mul(extent.high as u64))
                });
                self.shared[buffer.index()] = self.shared[buffer.index()].zip(len).map(|(known, len)| known.max(len));
            }
        }
        Some(())
    }

    fn operands_fit(&mut self, op: Op, signed: bool) -> bool {
        let is_exception = match op {
            Op::Binary(BinaryOp::Div | BinaryOp::Rem, dividend, _) => self.range(dividend).low == i32::MIN.into(),
            Op::Binary(BinaryOp::Shr | BinaryOp::ShrUnsigned, _, count) => {
                !self.range(count).is_within(Interval::new(0, 31))
            }
            _ => false,
        };
        !is_exception && op.operands().all(|operand| self.range(operand).is_within(width_32(signed)))
    }

    /// Runs a loop's body until its variables stop growing. An end that moves goes to its type's limit at once.
    fn repeat(&mut self, counter: Option<Counter>, body: &[Stmt]) {
        if let Some(Counter { value, start, end, signed }) = counter {
            let (start, end, ty) = (self.range(start), self.range(end), self.kernel.ty(value));
            self.claims.refute_unless(start.union(end).is_within(width_32(signed)), Claim::Narrow(value));
            let is_ordered = signed || start.union(end).is_natural();
            if is_ordered && start.low >= end.high {
                return;
            }
            self.values[value.index()] =
                if is_ordered { Interval::new(start.low, end.high - 1) } else { Interval::any(ty) };
        }
        let carried = outer_vars_set_in(body);
        self.loop_depth += 1;
        for round in 0.. {
            let gives_up = round == 2 || self.loop_depth > MOST_ITERATED_DEPTH;
            for var in carried.iter().filter(|_| gives_up) {
                self.vars[var.index()] = Interval::any(self.kernel.vars[var.index()]);
            }
            let before: Vec<Interval> = carried.iter().map(|var| self.vars[var.index()]).collect();
            self.apart(|run| run.block(body));
            let mut grew = false;
            for (var, before) in carried.iter().zip(before) {
                let (now, limits) = (&mut self.vars[var.index()], Interval::any(self.kernel.vars[var.index()]));
                grew |= *now != before;
                now.low = if now.low < before.low { limits.low } else { now.low };
                now.high = if now.high > before.high { limits.high } else { now.high };
            }
            if !grew {
                break;
            }
        }
        self.loop_depth -= 1;
    }

    fn range(&mut self, value: Value) -> Interval {
        self.range_within(value, LOOK_BACK)
    }

    fn range_within(&mut self, value: Value, steps: u32) -> Interval {
        let known = self.values[value.index()];
        let is_cheap =
            matches!(self.kernel.op(value), Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::Convert(..));
        if steps == 0 || known.low == known.high || !is_cheap {
            return known;
        }
        known.intersection(self.evaluate(value, steps - 1)).unwrap_or(known)
    }

    fn evaluate(&mut self, value: Value, steps: u32) -> Interval {
        let (ty, op) = (self.kernel.ty(value), self.kernel.op(value));
        match op {
            Op::Load(address) if let narrow @ (Stored::I8 | Stored::I16) = self.kernel.field(address).ty => {
                Interval::new(0, (1 << (8 * narrow.size())) - 1)
            }
            _ if !is_traced(self.kernel, value) => Interval::any(ty),
            Op::Const(bits) => Interval::constant(ty, bits),
            Op::Param(word) => Interval::constant(ty, self.words[word as usize]),
            Op::Item(query) => (self.item)(query),
            Op::Get(var) => self.vars[var.index()],
            Op::Unary(op, a) => self.range_within(a, steps).unary(op, ty),
            Op::Binary(op, a, b) => self.range_within(a, steps).binary(op, self.range_within(b, steps), ty),
            Op::Compare(op, a, b) => self.range_within(a, steps).compare(op, self.range_within(b, steps)),
            Op::Convert(conversion, a) => self.range_within(a, steps).convert(conversion, ty),
            Op::Select(condition, then, otherwise) => {
                let sides = [(true, then), (false, otherwise)].map(|(truth, side)| {
                    self.apart(|run| run.assume(condition, truth).map(|()| run.range_within(side, steps)))
                });
                sides.into_iter().flatten().reduce(Interval::union).unwrap_or(Interval::any(ty))
            }
            _ => Interval::any(ty),
        }
    }

    /// Learns that a condition has this truth. Its operands wait in a list, since a chain of `&&` can be of any length.
    fn assume(&mut self, condition: Value, truth: bool) -> Reached {
        let mut pending = SmallVec::<[_; 16]>::new();
        pending.push((condition, truth));
        while let Some((condition, truth)) = pending.pop() {
            let known = self.values[condition.index()];
            if known.low == known.high {
                (known.low == truth.into()).then_some(())?;
                continue;
            }
            self.narrow(condition, Interval::exactly(truth.into()))?;
            match self.kernel.op(condition) {
                _ if !is_traced(self.kernel, condition) => {}
                Op::Unary(UnaryOp::Not, inner) => pending.push((inner, !truth)),
                Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if truth == (op == BinaryOp::And) => {
                    pending.extend_from_slice(&[(b, truth), (a, truth)]);
                }
                Op::Compare(op, a, b) => {
                    let (op, a, b) = if truth { (op, a, b) } else { (op.negated_and_swapped(), b, a) };
                    let (left, right) = self.range(a).given(op, self.range(b))?;
                    self.narrow(a, left).and_then(|()| self.narrow(b, right))?;
                }
                _ => {}
            }
        }
        Some(())
    }

    /// Learns that a value lies in an interval, and what that says of the values that it was made from.
    fn narrow(&mut self, value: Value, interval: Interval) -> Reached {
        let mut next = Some((value, interval));
        while let Some((value, interval)) = next {
            let (known, ty) = (self.values[value.index()], self.kernel.ty(value));
            let narrowed = known.intersection(interval)?;
            self.values[value.index()] = narrowed;
            self.trail.push((value, known));
            next = match self.kernel.op(value) {
                Op::Binary(BinaryOp::Add, rest, last) if let Some(bits) = self.kernel.constant(last) => {
                    let addend = Interval::constant(ty, bits);
                    let never_wraps = self.values[rest.index()].corners(addend, ty, i64::checked_add).is_some();
                    narrowed.corners(addend, ty, i64::checked_sub).filter(|_| never_wraps).map(|before| (rest, before))
                }
                Op::Convert(Conversion::SignExtend, inner) => Some((inner, interval)),
                Op::Convert(Conversion::Truncate, inner) if self.values[inner.index()].is_within(Interval::any(ty)) => {
                    Some((inner, narrowed))
                }
                _ => None,
            };
        }
        Some(())
    }
}
