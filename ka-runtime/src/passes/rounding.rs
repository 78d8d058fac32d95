//! Rounds `f64`s to whole numbers by adding and subtracting, for drivers whose own instructions are wrong.

use std::borrow::Cow;

use super::rewrite::{Copier, Rewrite};
use crate::ir::{BinaryOp, Builder, CompareOp, Conversion, Kernel, Op, Stmt, StmtKind, Type, UnaryOp, Value};

/// From here on an `f64` has no fraction, so adding this rounds a smaller one.
const LEAST_WHOLE: f64 = (1_u64 << 52) as f64;

/// The same kernel, with no `Floor`, `Ceil`, `Trunc` or `RoundEven` of an `F64`.
pub fn expand_f64_rounding(kernel: &Kernel) -> Cow<'_, Kernel> {
    if !kernel.live_values().into_iter().any(|value| rounding(kernel, value).is_some()) {
        return Cow::Borrowed(kernel);
    }
    let mut expander = Expander(Copier::new(kernel));
    expander.append(&kernel.body);
    Cow::Owned(expander.0.ir.finish())
}

fn rounding(kernel: &Kernel, value: Value) -> Option<(UnaryOp, Value)> {
    use UnaryOp::{Ceil, Floor, RoundEven, Trunc};
    match kernel.op(value) {
        Op::Unary(op @ (Floor | Ceil | Trunc | RoundEven), x) if kernel.ty(value) == Type::F64 => Some((op, x)),
        _ => None,
    }
}

struct Expander<'a>(Copier<'a>);

impl<'a> Rewrite<'a> for Expander<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.0
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let StmtKind::Let(value) = stmt.kind else { return self.copy(stmt) };
        let Some((op, x)) = rounding(self.0.old, value) else { return self.copy(stmt) };
        let x = self.0.value(x);
        let rounded = round(&mut self.0.ir, op, x);
        self.0.set_value(value, rounded);
    }
}

fn round(ir: &mut Builder, op: UnaryOp, x: Value) -> Value {
    let [least_whole, one] = [LEAST_WHOLE, 1.0].map(|number| ir.constant(Type::F64, number.to_bits()));
    let magnitude = ir.unary(UnaryOp::Abs, x);
    let shifted = ir.binary(BinaryOp::Add, magnitude, least_whole);
    let mut whole = ir.binary(BinaryOp::Sub, shifted, least_whole);
    if matches!(op, UnaryOp::Floor | UnaryOp::Ceil) {
        whole = with_sign_of(ir, whole, x);
    }
    let correction = match op {
        UnaryOp::Trunc => Some((magnitude, whole, BinaryOp::Sub)),
        UnaryOp::Floor => Some((x, whole, BinaryOp::Sub)),
        UnaryOp::Ceil => Some((whole, x, BinaryOp::Add)),
        _ => None,
    };
    if let Some((less, greater, step)) = correction {
        let (went_past, corrected) = (ir.compare(CompareOp::Lt, less, greater), ir.binary(step, whole, one));
        whole = ir.select(went_past, corrected, whole);
    }
    let (has_fraction, whole) = (ir.compare(CompareOp::Lt, magnitude, least_whole), with_sign_of(ir, whole, x));
    ir.select(has_fraction, whole, x)
}

/// `whole` is not negative unless `x` is.
fn with_sign_of(ir: &mut Builder, whole: Value, x: Value) -> Value {
    let [whole, x] = [whole, x].map(|float| ir.convert(Conversion::Bitcast, Type::I64, float));
    let sign = ir.binary_with(BinaryOp::And, x, i64::MIN);
    let bits = ir.binary(BinaryOp::Or, whole, sign);
    ir.convert(Conversion::Bitcast, Type::F64, bits)
}
