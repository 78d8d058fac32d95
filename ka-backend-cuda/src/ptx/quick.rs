//! Divisions and square roots without a branch each.
//!
//! `div.rn` and `sqrt.rn` each branch to a slow path for extreme operands, and the assembler moves nothing across a
//! branch, so a thread would wait for each in turn. Here a whole *run* of statements takes the quick way:
//! Newton's and Markstein's steps from the hardware's estimate, which round correctly unless something is extreme.
//! One branch at the end computes the run again with the exact instructions if anything was.

use ka_runtime::Result;
use ka_runtime::ir::{BinaryOp, Kernel, Op, Stmt, StmtKind, Type, UnaryOp, Value};
use rustc_hash::FxHashSet;

use super::operand::{Operand, untyped};
use super::{Writer, emit};

/// Unrolling stops at this many passes, or this many statements in all.
const MOST_UNROLLED: (usize, usize) = (16, 512);

fn has_quick_way(kernel: &Kernel, stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Let(value) if kernel.ty(value) == Type::F32
        && matches!(kernel.op(value), Op::Binary(BinaryOp::Div, ..) | Op::Unary(UnaryOp::Sqrt, _)))
}

/// The first statements of a block that do nothing but compute values and assign them. None reads such an assignment.
fn run<'a>(kernel: &Kernel, block: &'a [Stmt]) -> &'a [Stmt] {
    let mut assigned = FxHashSet::default();
    let belongs = |stmt: &&Stmt| match stmt.kind {
        StmtKind::Let(value) => match kernel.op(value) {
            Op::Get(var) => !assigned.contains(&var),
            op => !op.has_effect() && !op.is_collective(),
        },
        StmtKind::Declare(var, _) | StmtKind::Set(var, _) => {
            assigned.insert(var);
            true
        }
        _ => false,
    };
    &block[..block.iter().take_while(belongs).count()]
}

/// How many passes of a loop with this body to put in one run. The assembler unrolls other loops itself.
pub fn passes_in_a_run(kernel: &Kernel, body: &[Stmt]) -> Option<u32> {
    let passes = (MOST_UNROLLED.1 / body.len().max(1)).min(MOST_UNROLLED.0);
    let gains = run(kernel, body).len() == body.len() && body.iter().any(|stmt| has_quick_way(kernel, stmt));
    (gains && passes > 1).then(|| 1 << passes.ilog2())
}

fn float(number: f32) -> Operand {
    Operand::Constant(Type::F32, number.to_bits().into())
}

impl Writer<'_> {
    /// Writes the run that starts a block, and gives how many statements that is.
    pub(super) fn run(&mut self, block: &[Stmt]) -> Result<usize> {
        let (kernel, run) = (self.kernel, run(self.kernel, block));
        if run.iter().filter(|stmt| has_quick_way(kernel, stmt)).count() < 2 {
            return run.iter().try_for_each(|stmt| self.stmt(&stmt.kind)).map(|()| run.len());
        }
        let (mut is_extreme, mut doubtful, mut are_doubtful) = (None, Vec::new(), FxHashSet::default());
        let addresses = self.addresses.mark();
        for stmt in run {
            let StmtKind::Let(value) = stmt.kind else { continue };
            let is_quick = has_quick_way(kernel, stmt);
            let result = if is_quick { self.quickly(value, &mut is_extreme) } else { self.evaluate(value)? };
            self.values[value.index()] = Some(result);
            if is_quick || kernel.op(value).operands().any(|operand| are_doubtful.contains(&operand)) {
                are_doubtful.insert(value);
                doubtful.push((value, result));
            }
        }
        let (is_extreme, number) = (is_extreme.expect("the run has a quick way"), self.branches);
        self.branches += 1;
        emit!(self, "@!{is_extreme} bra $sure{number}");
        self.addresses.forget_since(addresses);
        for (value, register) in doubtful {
            let exact = self.evaluate(value)?;
            emit!(self, "mov.{} {register}, {exact}", untyped(register.ty()));
        }
        self.addresses.forget_since(addresses);
        self.line(format_args!("$sure{number}:"));
        let mut assignments = run.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Let(_)));
        assignments.try_for_each(|stmt| self.stmt(&stmt.kind)).map(|()| run.len())
    }

    fn quickly(&mut self, value: Value, is_extreme: &mut Option<Operand>) -> Operand {
        match self.kernel.op(value) {
            Op::Binary(_, a, b) if self.operand(a) == float(1.0) => self.reciprocal(b, is_extreme),
            Op::Binary(_, a, b) => {
                let (reciprocal, a, b) = (self.reciprocal(b, is_extreme), self.register(a), self.register(b));
                let rough = self.compute(Type::F32, "mul.rn.f32", &[a, reciprocal]);
                let quotient = self.corrected(rough, [a, b, rough], reciprocal);
                self.doubt_below(a, -100, is_extreme);
                self.doubt_below(quotient, -125, is_extreme);
                quotient
            }
            op => {
                let x = self.register(op.operands().next().expect("a square root has an operand"));
                let estimate = self.compute(Type::F32, "rsqrt.approx.ftz.f32", &[x]);
                let rough = self.compute(Type::F32, "mul.rn.f32", &[estimate, x]);
                // A negative subnormal's estimate is minus infinity, with whose sign the step would not give NaN.
                let size = self.compute(Type::F32, "abs.f32", &[estimate]);
                let half = self.compute(Type::F32, "mul.rn.f32", &[size, float(0.5)]);
                let root = self.corrected(rough, [x, rough, rough], half);
                self.doubt_below(root, -50, is_extreme);
                root
            }
        }
    }

    fn reciprocal(&mut self, x: Value, is_extreme: &mut Option<Operand>) -> Operand {
        let x = self.register(x);
        let rough = self.compute(Type::F32, "rcp.approx.ftz.f32", &[x]);
        let reciprocal = self.corrected(rough, [float(1.0), x, rough], rough);
        self.doubt_below(reciprocal, -125, is_extreme);
        reciprocal
    }

    /// `rough + (whole - a * b) * slope`.
    fn corrected(&mut self, rough: Operand, [whole, a, b]: [Operand; 3], slope: Operand) -> Operand {
        let negated = self.compute(Type::F32, "neg.f32", &[a]);
        let rest = self.compute(Type::F32, "fma.rn.f32", &[negated, b, whole]);
        self.compute(Type::F32, "fma.rn.f32", &[rest, slope, rough])
    }

    /// Notes whether a float is so small that a step may have underflowed, or is NaN, which the steps make of a zero,
    /// an infinity or an overflow.
    fn doubt_below(&mut self, x: Operand, exponent: i32, is_extreme: &mut Option<Operand>) {
        let size = self.compute(Type::F32, "abs.f32", &[x]);
        let is_small = self.compute(Type::Bool, "setp.ltu.f32", &[size, float(2_f32.powi(exponent))]);
        *is_extreme =
            Some(is_extreme.map_or(is_small, |earlier| self.compute(Type::Bool, "or.pred", &[earlier, is_small])));
    }
}
