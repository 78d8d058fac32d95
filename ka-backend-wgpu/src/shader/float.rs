//! Keeps float arithmetic as it is written.
//!
//! WGSL lets a driver reassociate and fuse, and assume that there is no NaN or infinity. Drivers do: they fold
//! `(x + y) - y` to `x` and `x != x` to false, and Metal's fast math turns `(x * a) * b` into `x * (a * b)`, which may
//! overflow. So NaN is found by its bits, and an operand that a driver could merge into its operation is hidden behind
//! an exclusive or with a zero that is known only at launch.

use ka_runtime::ir::{self, BinaryOp, CompareOp, Conversion, Op, StmtKind, Type, UnaryOp, Value};
use naga::BinaryOperator::{self, And, ExclusiveOr, Greater, InclusiveOr};
use naga::{Expression, Scalar, UnaryOperator};
use rustc_hash::FxHashMap;

use super::code::{Code, Expr, scalar};
use super::integer::{comparison, signed_scalar};

/// For each value, whether it is a float to hide from the driver's compiler.
pub(super) fn values_to_hide(kernel: &ir::Kernel) -> Vec<bool> {
    let mut hidden = nested_products(kernel);
    ir::walk(&kernel.body, &mut |stmt| {
        let user = if let StmtKind::Let(value) = stmt.kind { Some(kernel.op(value)) } else { None };
        kernel.for_each_operand(stmt, |operand| {
            let is_mergeable = match (kernel.op(operand), user) {
                (Op::Const(_), Some(user)) if takes_literal(kernel, user, operand) => false,
                (Op::Const(_), _) => !matches!(stmt.kind, StmtKind::Store(..)),
                (Op::Param(_) | Op::Lookup(..), _) => false,
                (Op::Load(address), _) if !kernel.buffers[address.buffer.index()].writable => false,
                (_, Some(Op::Binary(BinaryOp::Add | BinaryOp::Sub, ..))) => true,
                // A round trip through another type must still round.
                (Op::Convert(..), Some(Op::Convert(..))) => true,
                _ => false,
            };
            hidden[operand.index()] |= is_mergeable && kernel.ty(operand).is_float();
        });
    });
    hidden
}

/// Memory through which a compiler can follow a value from its store to a load.
#[derive(PartialEq, Eq, Hash)]
enum Memory {
    Var(ir::Var),
    Slot(ir::SlotId),
    Buffer(ir::BufferId),
}

/// For each value, whether it is a product, a quotient or a root that becomes a factor of another.
///
/// Such a value is hidden where it is computed, so a load in an inner loop costs nothing more.
fn nested_products(kernel: &ir::Kernel) -> Vec<bool> {
    let (mut factors, mut stored) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
    ir::walk(&kernel.body, &mut |stmt| match stmt.kind {
        StmtKind::Let(value) if kernel.ty(value).is_float() => match kernel.op(value) {
            // A driver may split a fused multiply-add.
            Op::Binary(BinaryOp::Mul | BinaryOp::Div, a, b) | Op::Fma(a, b, _) => factors.extend([a, b]),
            Op::Unary(UnaryOp::Sqrt, a) => factors.push(a),
            _ => {}
        },
        StmtKind::Declare(var, value) | StmtKind::Set(var, value) => {
            stored.entry(Memory::Var(var)).or_default().push(value)
        }
        StmtKind::SetSlot { slot, value, .. } => stored.entry(Memory::Slot(slot)).or_default().push(value),
        StmtKind::Store(address, value) => stored.entry(Memory::Buffer(address.buffer)).or_default().push(value),
        _ => {}
    });
    let [mut is_nested, mut is_seen] = [(); 2].map(|()| vec![false; kernel.values.len()]);
    while let Some(value) = factors.pop() {
        if std::mem::replace(&mut is_seen[value.index()], true) {
            continue;
        }
        let mut follow = |memory| factors.extend(stored.remove(&memory).unwrap_or_default());
        match kernel.op(value) {
            Op::Binary(BinaryOp::Mul | BinaryOp::Div, ..) | Op::Unary(UnaryOp::Sqrt, _) => {
                is_nested[value.index()] = kernel.ty(value).is_float();
            }
            Op::Get(var) => follow(Memory::Var(var)),
            Op::GetSlot(slot, _) => follow(Memory::Slot(slot)),
            Op::Load(address) => follow(Memory::Buffer(address.buffer)),
            Op::Unary(UnaryOp::Neg | UnaryOp::Abs, a) | Op::Convert(Conversion::Bitcast, a) => factors.push(a),
            Op::Select(_, a, b) => factors.extend([a, b]),
            _ => {}
        }
    }
    is_nested
}

/// Whether a constant is best left as an immediate in an operation: a comparison, or a polynomial's step that is not
/// thereby a plain sum.
pub(super) fn takes_literal(kernel: &ir::Kernel, user: Op, operand: Value) -> bool {
    let ty = kernel.ty(operand);
    let Some(bits) = kernel.constant(operand).filter(|bits| ty.is_float() && has_literal(ty, *bits)) else {
        return false;
    };
    match user {
        Op::Compare(..) => true,
        Op::Fma(a, b, _) => ![a, b].contains(&operand) || ![0.0, 1.0].contains(&ty.float(bits).abs()),
        _ => false,
    }
}

/// A comparison with a constant that holds for just one range of a float's bits, which leaves out every NaN.
pub(super) struct BitTest {
    pub float: Value,
    least: u64,
    most: u64,
}

impl BitTest {
    pub fn of(kernel: &ir::Kernel, op: CompareOp, a: Value, b: Value) -> Option<Self> {
        let (ty, gap) = (kernel.ty(a), u64::from(op == CompareOp::Lt));
        let bound = |value| kernel.constant(value).filter(|bits| *bits != 0 && has_literal(ty, *bits));
        let beyond = |float, bits: u64, infinity| Self { float, least: bits + gap, most: ty.float_bits(infinity) };
        match (bound(a), bound(b)) {
            _ if !matches!(op, CompareOp::Lt | CompareOp::Le) => None,
            (Some(bits), None) if ty.float(bits) > 0.0 => Some(beyond(b, bits, f64::INFINITY)),
            (None, Some(bits)) if ty.float(bits) < 0.0 => Some(beyond(a, bits, f64::NEG_INFINITY)),
            (None, Some(bits)) if is_sum_of_squares(kernel, a, 4) => {
                Some(Self { float: a, least: 0, most: bits - gap })
            }
            _ => None,
        }
    }
}

/// A choice that holds an `f32` to a limit on one side of zero, and leaves a NaN as it is.
pub(super) struct Cap {
    pub float: Value,
    limit: u32,
}

impl Cap {
    pub fn of(kernel: &ir::Kernel, condition: Value, limit: Value, float: Value) -> Option<Self> {
        let Op::Compare(op, a, b) = kernel.op(condition) else { return None };
        let caps = kernel.ty(float) == Type::F32 && ([a, b] == [limit, float] || [a, b] == [float, limit]);
        let is_beyond =
            caps && BitTest::of(kernel, op, a, b).is_some_and(|test| test.float == float && test.least != 0);
        Some(Self { float, limit: kernel.constant(limit).filter(|_| is_beyond)? as u32 })
    }
}

/// Such a float has no sign, unless it is NaN.
fn is_sum_of_squares(kernel: &ir::Kernel, value: Value, depth: u32) -> bool {
    let inner = |value| depth > 0 && is_sum_of_squares(kernel, value, depth - 1);
    match kernel.op(value) {
        Op::Binary(BinaryOp::Mul, a, b) => a == b,
        Op::Fma(a, b, c) => a == b && inner(c),
        Op::Binary(BinaryOp::Add, a, b) => inner(a) && inner(b),
        _ => false,
    }
}

/// Whether a literal can stand for a float. There is none for NaN or infinity, and compilers may drop the sign of
/// a zero or flush a subnormal.
pub(super) fn has_literal(ty: Type, bits: u64) -> bool {
    bits == 0
        || if ty == Type::F32 { f32::from_bits(bits as u32).is_normal() } else { f64::from_bits(bits).is_normal() }
}

impl Code {
    /// The same float, as one that the compiler knows nothing about.
    pub fn hide(&mut self, ty: Type, a: Expr, zero: Expr) -> Expr {
        if ty == Type::F64 && !self.extensions.i64 {
            let [low, high] = self.split(ty, a);
            let low = self.binary(ExclusiveOr, low, zero);
            return self.join(ty, [low, high]);
        }
        let (bits_ty, zero) =
            if ty == Type::F32 { (Scalar::U32, zero) } else { (Scalar::U64, self.convert(zero, Scalar::U64)) };
        let bits = self.bitcast(a, bits_ty);
        let bits = self.binary(ExclusiveOr, bits, zero);
        self.bitcast(bits, scalar(ty))
    }

    /// A float with any bits, as one that the compiler knows nothing about.
    pub fn hidden_constant(&mut self, ty: Type, bits: u64, zero: Expr) -> Expr {
        let low = self.binary_with(ExclusiveOr, zero, bits as u32);
        if ty == Type::F32 {
            return self.bitcast(low, Scalar::F32);
        }
        let high = self.binary_with(ExclusiveOr, zero, (bits >> 32) as u32);
        self.join(ty, [low, high])
    }

    /// Whether a float is NaN; `None` for a literal, which never is.
    fn is_nan(&mut self, ty: Type, a: Expr) -> Option<Expr> {
        if matches!(self.function.expressions[a], Expression::Literal(_)) {
            return None;
        }
        let infinity = ty.float_bits(f64::INFINITY);
        let (integer, bits, infinity) = match ty {
            Type::F32 => (Type::I32, self.bitcast(a, Scalar::U32), infinity),
            _ if self.extensions.i64 => (Type::I64, self.bitcast(a, Scalar::U64), infinity),
            _ => {
                // All that matters of the low word is whether it is zero.
                let ([low, high], one) = (self.split(ty, a), self.word(1));
                let any_low = self.math(naga::MathFunction::Min, &[low, one]);
                (Type::I32, self.binary(InclusiveOr, high, any_low), infinity >> 32)
            }
        };
        let [all_but_sign, infinity] = [integer.mask() >> 1, infinity].map(|bits| self.constant(integer, bits));
        let magnitude = self.binary(And, bits, all_but_sign);
        Some(self.binary(Greater, magnitude, infinity))
    }

    /// The shader must have integers as wide as the float.
    pub fn test_bits(&mut self, test: &BitTest, ty: Type, float: Expr) -> Expr {
        let integer = if ty == Type::F32 { Type::I32 } else { Type::I64 };
        let mut bits = self.bitcast(float, scalar(integer));
        if test.least != 0 {
            let least = self.constant(integer, test.least);
            bits = self.binary(BinaryOperator::Subtract, bits, least);
        }
        let span = self.constant(integer, test.most - test.least);
        self.binary(BinaryOperator::LessEqual, bits, span)
    }

    /// Takes the lesser of two integers. Their offset wraps the NaNs beyond the limit round to the low end, and
    /// cancels between the two caps of a clamp.
    pub fn cap(&mut self, cap: &Cap, float: Expr) -> Expr {
        const NANS: u32 = (1 << (f32::MANTISSA_DIGITS - 1)) - 1;
        let op = if cap.limit.cast_signed() < 0 { BinaryOp::MinUnsigned } else { BinaryOp::Min };
        let (bits, limit) = (self.bitcast(float, Scalar::U32), self.word(cap.limit + NANS));
        let bits = self.binary_with(BinaryOperator::Add, bits, NANS);
        let bits = self.integer_binary(op, Type::I32, bits, limit);
        let bits = self.binary_with(BinaryOperator::Subtract, bits, NANS);
        self.bitcast(bits, Scalar::F32)
    }

    /// `may_be_nan` has those of the operands that are not known to be numbers.
    pub fn compare_floats(&mut self, op: CompareOp, ty: Type, operands: [Expr; 2], may_be_nan: &[Expr]) -> Expr {
        let mut result = self.binary(comparison(op), operands[0], operands[1]);
        for &operand in may_be_nan {
            let Some(is_nan) = self.is_nan(ty, operand) else { continue };
            result = if op == CompareOp::Ne {
                self.binary(InclusiveOr, result, is_nan)
            } else {
                let is_number = self.unary(UnaryOperator::LogicalNot, is_nan);
                self.binary(And, result, is_number)
            };
        }
        result
    }

    /// Converts as Rust does. WGSL saturates too, but at the greatest integer that the float type holds exactly.
    pub fn float_to_integer(&mut self, from: Type, to: Type, signed: bool, a: Expr) -> Expr {
        let clamped = if signed {
            let converted = self.convert(a, signed_scalar(to));
            self.bitcast(converted, scalar(to))
        } else {
            self.convert(a, scalar(to))
        };
        let greatest = to.mask() >> u32::from(signed);
        let limit = self.constant(from, from.float_bits((u128::from(greatest) + 1) as f64));
        let (greatest, zero) = (self.constant(to, greatest), self.constant(to, 0));
        let is_too_great = self.binary(BinaryOperator::GreaterEqual, a, limit);
        let saturated = self.select(is_too_great, greatest, clamped);
        self.is_nan(from, a).map_or(saturated, |is_nan| self.select(is_nan, zero, saturated))
    }
}
