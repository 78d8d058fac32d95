//! Rust's operators and casts on primitives.

use ka_syntax::{Literal, Primitive};

use super::node::{Kind, Node, ir_type};
use super::{CheckKind, Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Conversion, Op, Type, UnaryOp, Value};
use crate::math::remainder;
use crate::twin::HasBody;

/// An operation on two numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Min,
    Max,
    MulHigh,
}

/// A comparison.
#[derive(Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Arithmetic {
    /// The operation for integers of this type.
    pub(super) fn on(self, ty: Primitive) -> BinaryOp {
        let by_sign = |signed, unsigned| if ty.is_signed() { signed } else { unsigned };
        match self {
            Self::Add => BinaryOp::Add,
            Self::Sub => BinaryOp::Sub,
            Self::Mul => BinaryOp::Mul,
            Self::MulHigh => BinaryOp::MulHigh,
            Self::BitAnd => BinaryOp::And,
            Self::BitOr => BinaryOp::Or,
            Self::BitXor => BinaryOp::Xor,
            Self::Shl => BinaryOp::Shl,
            Self::Shr => by_sign(BinaryOp::Shr, BinaryOp::ShrUnsigned),
            Self::Div => by_sign(BinaryOp::Div, BinaryOp::DivUnsigned),
            Self::Rem => by_sign(BinaryOp::Rem, BinaryOp::RemUnsigned),
            Self::Min => by_sign(BinaryOp::Min, BinaryOp::MinUnsigned),
            Self::Max => by_sign(BinaryOp::Max, BinaryOp::MaxUnsigned),
        }
    }
}

/// The least and the greatest value of an integer type.
fn limits(ty: Primitive) -> (i64, i64) {
    let unused = 64 - ty.bits();
    if ty.is_signed() { (i64::MIN >> unused, i64::MAX >> unused) } else { (0, (u64::MAX >> unused) as i64) }
}

impl Lowerer<'_> {
    /// The primitive of this name, behind any references.
    pub(super) fn primitive(&self, type_name: &str) -> Flow<Primitive> {
        let name = type_name.replace("&mut ", "").replace('&', "");
        Primitive::named(&name).map_or_else(|| self.fail(format!("kernels have no type `{name}`")), Ok)
    }

    /// The number behind any references.
    pub(super) fn scalar(&mut self, node: &Node) -> Flow<(Primitive, Value)> {
        let Node::Scalar(primitive, cell) = node.target() else { return self.unexpected("a value that is no number") };
        Ok((*primitive, self.read_cell(*primitive, cell)))
    }

    pub(super) fn literal(&mut self, literal: Literal, ty: Primitive) -> Node {
        let bits = match literal {
            Literal::Bool(truth) => truth.into(),
            Literal::Integer(value) => value as u64,
            Literal::Float(single, _) if ty.bits() == 32 => single.to_bits().into(),
            Literal::Float(_, double) => double.to_bits(),
        };
        let value = self.ir.constant(ir_type(ty), bits);
        Node::scalar(ty, self.wrap(ty, value))
    }

    /// Brings a result back into the range of a type narrower than 32 bits.
    pub(super) fn wrap(&mut self, ty: Primitive, value: Value) -> Value {
        match ty {
            Primitive::Unsigned(..32) => self.ir.binary_with(BinaryOp::And, value, limits(ty).1),
            Primitive::Signed(bits @ ..32) => {
                let at_top = self.ir.binary_with(BinaryOp::Shl, value, (32 - bits).into());
                self.ir.binary_with(BinaryOp::Shr, at_top, (32 - bits).into())
            }
            _ => value,
        }
    }

    pub(super) fn bool_to_integer(&mut self, truth: Value, ty: Type) -> Value {
        let (one, zero) = (self.ir.constant(ty, 1), self.ir.constant(ty, 0));
        self.ir.select(truth, one, zero)
    }

    /// The bits of any scalar.
    pub(super) fn as_integer(&mut self, value: Value) -> Value {
        match self.ir.kernel.ty(value) {
            Type::Bool => self.bool_to_integer(value, Type::I32),
            Type::F32 => self.ir.convert(Conversion::Bitcast, Type::I32, value),
            Type::F64 => self.ir.convert(Conversion::Bitcast, Type::I64, value),
            Type::I32 | Type::I64 => value,
        }
    }

    pub(super) fn all(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let truth = self.ir.boolean(true);
        conditions.into_iter().fold(truth, |all, next| self.ir.binary(BinaryOp::And, all, next))
    }

    pub(super) fn arithmetic(&mut self, op: Arithmetic, left: &Node, right: &Node) -> Flow {
        let ((ty, a), (_, mut b)) = (self.scalar(left)?, self.scalar(right)?);
        if ty.is_float() {
            return self.float_arithmetic(op, ty, a, b);
        }
        if matches!(op, Arithmetic::Shl | Arithmetic::Shr) {
            b = self.ir.resize(b, ir_type(ty), false);
            if ty.bits() < 32 || self.ir.kernel.constant(b).is_some() {
                b = self.ir.binary_with(BinaryOp::And, b, i64::from(ty.bits()) - 1);
            }
        }
        if matches!(op, Arithmetic::Div | Arithmetic::Rem) {
            self.check_division(op, ty, a, b)?;
        }
        let result = self.ir.binary(op.on(ty), a, b);
        let may_overflow = matches!(op, Arithmetic::Add | Arithmetic::Sub | Arithmetic::Mul | Arithmetic::Shl);
        Ok(Node::scalar(ty, if may_overflow { self.wrap(ty, result) } else { result }))
    }

    fn check_division(&mut self, op: Arithmetic, ty: Primitive, dividend: Value, divisor: Value) -> Flow<()> {
        let [by_zero, overflow] = match op {
            Arithmetic::Div => ["division by zero", "division with overflow"],
            _ => ["remainder by zero", "remainder with overflow"],
        };
        let is_nonzero = self.ir.compare_with(CompareOp::Ne, divisor, 0);
        self.check(is_nonzero, CheckKind::Text(by_zero), &[])?;
        if ty.is_signed() {
            let (a, b) = (
                self.ir.compare_with(CompareOp::Ne, dividend, limits(ty).0),
                self.ir.compare_with(CompareOp::Ne, divisor, -1),
            );
            let fits = self.ir.binary(BinaryOp::Or, a, b);
            self.check(fits, CheckKind::Text(overflow), &[])?;
        }
        Ok(())
    }

    fn float_arithmetic(&mut self, op: Arithmetic, ty: Primitive, a: Value, b: Value) -> Flow {
        let value = match op {
            Arithmetic::Add | Arithmetic::Sub if let Some(fused) = self.fuse(op == Arithmetic::Sub, a, b) => fused,
            Arithmetic::Add => self.ir.binary(BinaryOp::Add, a, b),
            Arithmetic::Sub => self.ir.binary(BinaryOp::Sub, a, b),
            Arithmetic::Mul => self.ir.binary(BinaryOp::Mul, a, b),
            Arithmetic::Div => self.ir.binary(BinaryOp::Div, a, b),
            _ => {
                let single = <remainder>::marked_as_device::<f32>.body();
                let double = <remainder>::marked_as_device::<f64>.body();
                return self.call(
                    if ty.bits() == 32 { single() } else { double() },
                    vec![Node::scalar(ty, a), Node::scalar(ty, b)],
                );
            }
        };
        Ok(Node::scalar(ty, value))
    }

    /// A sum or a difference as one multiply-add, if the kernel allows that and one side is a product.
    ///
    /// It is decided here, before any pass, so that every device and every variant rounds alike.
    fn fuse(&mut self, subtracts: bool, a: Value, b: Value) -> Option<Value> {
        if !self.fused || self.frame.code.file.is_empty() {
            return None;
        }
        let (left, right) = (self.ir.kernel.op(a), self.ir.kernel.op(b));
        // Of two products the first is fused, as C compilers do, unless it is a doubling: that is exact, and is a sum.
        let is_two =
            |factor| self.ir.kernel.constant(factor).is_some_and(|bits| self.ir.kernel.ty(a).float(bits) == 2.0);
        let prefers_right = matches!((left, right), (Op::Binary(_, _, y), Op::Binary(BinaryOp::Mul, ..)) if is_two(y));
        let mut signed = |value| if subtracts { self.ir.unary(UnaryOp::Neg, value) } else { value };
        let op = match (left, right) {
            (Op::Binary(BinaryOp::Mul, x, y), _) if !prefers_right => Op::Fma(x, y, signed(b)),
            (_, Op::Binary(BinaryOp::Mul, x, y)) => Op::Fma(x, signed(y), a),
            _ => return None,
        };
        Some(self.ir.value(self.ir.kernel.ty(a), op))
    }

    pub(super) fn negate(&mut self, operand: &Node) -> Flow {
        let (ty, value) = self.scalar(operand)?;
        if ty.is_float() {
            return Ok(Node::scalar(ty, self.ir.unary(UnaryOp::Neg, value)));
        }
        let zero = self.literal(Literal::Integer(0), ty);
        self.arithmetic(Arithmetic::Sub, &zero, &Node::scalar(ty, value))
    }

    /// `count_ones`, `leading_zeros`, `reverse_bits` or `!`.
    pub(super) fn bits(&mut self, op: UnaryOp, operand: &Node) -> Flow {
        let (ty, value) = self.scalar(operand)?;
        let unused = i64::from(32_u32.saturating_sub(ty.bits()));
        let unsigned = if op == UnaryOp::Not { value } else { self.wrap(Primitive::Unsigned(ty.bits() as u8), value) };
        let mut result = self.ir.unary(op, unsigned);
        match op {
            UnaryOp::LeadingZeros => result = self.ir.binary_with(BinaryOp::Sub, result, unused),
            UnaryOp::ReverseBits => result = self.ir.binary_with(BinaryOp::ShrUnsigned, result, unused),
            _ => {}
        }
        Ok(match op {
            UnaryOp::Not | UnaryOp::ReverseBits => Node::scalar(ty, self.wrap(ty, result)),
            _ => Node::scalar(Primitive::U32, self.ir.resize(result, Type::I32, false)),
        })
    }

    /// Compares numbers, or aggregates of them part by part.
    pub(super) fn compare(&mut self, comparison: Comparison, left: &Node, right: &Node) -> Flow<Value> {
        let (left, right) = (left.target(), right.target());
        match comparison {
            Comparison::Greater => return self.compare(Comparison::Less, right, left),
            Comparison::GreaterOrEqual => return self.compare(Comparison::LessOrEqual, right, left),
            _ if !matches!(left, Node::Scalar(..)) => return self.compare_parts(comparison, left, right),
            _ => {}
        }
        let ((ty, mut a), (_, mut b)) = (self.scalar(left)?, self.scalar(right)?);
        if ty == Primitive::Bool {
            (a, b) = (self.bool_to_integer(a, Type::I32), self.bool_to_integer(b, Type::I32));
        }
        let op = match (comparison, matches!(ty, Primitive::Unsigned(_))) {
            (Comparison::Equal, _) => CompareOp::Eq,
            (Comparison::NotEqual, _) => CompareOp::Ne,
            (Comparison::Less, false) => CompareOp::Lt,
            (Comparison::Less, true) => CompareOp::LtUnsigned,
            (_, false) => CompareOp::Le,
            (_, true) => CompareOp::LeUnsigned,
        };
        Ok(self.ir.compare(op, a, b))
    }

    /// The lexicographic order, in which an enum's tag comes before the fields of the variant that it holds.
    fn compare_parts(&mut self, comparison: Comparison, left: &Node, right: &Node) -> Flow<Value> {
        if comparison == Comparison::NotEqual {
            let equal = self.compare_parts(Comparison::Equal, left, right)?;
            return Ok(self.ir.unary(UnaryOp::Not, equal));
        }
        let (left, right) = (self.read(left), self.read(right));
        let tags =
            if matches!(left, Node::Group(Kind::Record(_), _)) { self.tag(&left).zip(self.tag(&right)) } else { None };
        // Slices that agree as far as both go are ordered by their lengths.
        let lengths = left.parts().len().cmp(&right.parts().len());
        let mut result = self.ir.boolean(match comparison {
            Comparison::Equal => lengths.is_eq(),
            Comparison::Less => lengths.is_lt(),
            _ => lengths.is_le(),
        });
        for (place, (a, b)) in left.parts().iter().zip(right.parts()).enumerate().rev() {
            if matches!(a, Node::Missing(_)) || matches!(b, Node::Missing(_)) {
                continue;
            }
            // Where the tags differ they decide, so a variant matters only if both sides hold it.
            let held = tags.filter(|_| place > 0).into_iter().flat_map(<[Value; 2]>::from);
            let held: Vec<Value> = held.map(|tag| self.ir.compare_with(CompareOp::Eq, tag, place as i64 - 1)).collect();
            let is_held = self.all(held);
            let with_part = self.ask_if_held(is_held, &[a, b], |this| {
                let equal = this.compare(Comparison::Equal, a, b)?;
                let decided = match comparison {
                    Comparison::Equal => this.ir.boolean(false),
                    _ => this.compare(Comparison::Less, a, b)?,
                };
                Ok(this.ir.select(equal, result, decided))
            })?;
            result = self.ir.select(is_held, with_part, result);
        }
        Ok(result)
    }

    /// `operand as to`.
    pub(super) fn cast(&mut self, operand: &Node, to: Primitive) -> Flow {
        let (from, value) = match operand.target() {
            record @ Node::Group(Kind::Record(_), _) => (Primitive::ISIZE, self.discriminant(record)?),
            _ => self.scalar(operand)?,
        };
        let ty = ir_type(to);
        let by_sign = |ty: Primitive, signed, unsigned| if ty.is_signed() { signed } else { unsigned };
        let result = match (from.is_float(), to.is_float()) {
            _ if from == to => value,
            _ if from == Primitive::Bool => {
                let integer = self.bool_to_integer(value, Type::I32);
                return self.cast(&Node::scalar(Primitive::U32, integer), to);
            }
            (true, true) => self.ir.convert(Conversion::FloatToFloat, ty, value),
            (false, true) => {
                self.ir.convert(by_sign(from, Conversion::SignedToFloat, Conversion::UnsignedToFloat), ty, value)
            }
            (true, false) if to.bits() < 32 => {
                let wide = self.ir.convert(Conversion::FloatToSigned, ty, value);
                let at_least = self.ir.binary_with(BinaryOp::Max, wide, limits(to).0);
                self.ir.binary_with(BinaryOp::Min, at_least, limits(to).1)
            }
            (true, false) => {
                self.ir.convert(by_sign(to, Conversion::FloatToSigned, Conversion::FloatToUnsigned), ty, value)
            }
            (false, false) => {
                let resized = self.ir.resize(value, ty, from.is_signed());
                self.wrap(to, resized)
            }
        };
        Ok(Node::scalar(to, result))
    }

    fn discriminant(&mut self, record: &Node) -> Flow<Value> {
        let (Node::Group(Kind::Record(declaration), _), Some(tag)) = (record, self.tag(record)) else {
            return self.unexpected("`as`");
        };
        let first = declaration.variants[0].discriminant;
        let wide_tag = self.ir.resize(tag, Type::I64, false);
        let mut result = self.ir.binary_with(BinaryOp::Add, wide_tag, first as i64);
        for (number, variant) in (0..).zip(declaration.variants) {
            if variant.discriminant != first.wrapping_add(number.into()) {
                let (is_held, value) = (
                    self.ir.compare_with(CompareOp::Eq, tag, number),
                    self.ir.integer(Type::I64, variant.discriminant as i64),
                );
                result = self.ir.select(is_held, value, result);
            }
        }
        Ok(result)
    }
}
