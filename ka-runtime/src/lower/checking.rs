//! The checks on arithmetic that only the `check` device makes, and only in the user's own code.

use ka_syntax::Primitive;

use super::intrinsic::Intrinsic;
use super::node::Node;
use super::scalar::Arithmetic;
use super::{CheckKind, Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Type, UnaryOp, Value};
use crate::twin::{Callee, Code};

impl Lowerer<'_> {
    /// Calls a function, with the checks that the device wants round it.
    pub(super) fn call(&mut self, callee: Callee, arguments: Vec<Node>) -> Flow {
        if self.is_reference
            && let Some(result) = self.call_std(&callee, &arguments)?
        {
            return Ok(result);
        }
        let is_built_in = !matches!(callee.code, Code::Source { file, .. } if !file.is_empty());
        let Some(checking) = self.checking.filter(|_| is_built_in && !self.frame.code.file.is_empty()) else {
            return self.call_unchecked(callee, arguments);
        };
        let mut operands = arguments.clone();
        let (op, assigned) = match (&callee.code, &mut operands[..]) {
            (Code::Intrinsic(Intrinsic::Compound(op)), [place, _]) => {
                let target = place.target().clone();
                *place = self.read(&target);
                (Some(*op), Some(target))
            }
            (Code::Intrinsic(Intrinsic::Arithmetic(op)), _) => (Some(*op), None),
            (Code::Intrinsic(Intrinsic::Neg), [operand])
                if let Node::Scalar(ty @ Primitive::Signed(_), _) = *operand.target() =>
            {
                operands.insert(0, self.literal(ka_syntax::Literal::Integer(0), ty));
                (Some(Arithmetic::Sub), None)
            }
            _ => (None, None),
        };
        if let (Some(op), [left, right]) = (op, &operands[..]) {
            self.check_overflow(op, left, right)?;
        }
        let result = self.call_unchecked(callee, arguments)?;
        if checking.nan {
            self.check_nan(&operands, assigned.as_ref().unwrap_or(&result))?;
        }
        Ok(result)
    }

    fn check_overflow(&mut self, op: Arithmetic, left: &Node, right: &Node) -> Flow<()> {
        let ((ty, a), (right_ty, b)) = (self.scalar(left)?, self.scalar(right)?);
        let text = match op {
            _ if ty.is_float() || self.wraps => return Ok(()),
            Arithmetic::Add => "addition with overflow",
            Arithmetic::Sub => "subtraction or negation with overflow",
            Arithmetic::Mul => "multiplication with overflow",
            Arithmetic::Shl | Arithmetic::Shr => "shift with overflow",
            _ => return Ok(()),
        };
        let [a, b] = [(a, ty), (b, right_ty)].map(|(value, ty)| self.ir.resize(value, Type::I64, ty.is_signed()));
        let ok = if matches!(op, Arithmetic::Shl | Arithmetic::Shr) {
            self.ir.compare_with(CompareOp::LtUnsigned, b, ty.bits().into())
        } else if ty.bits() < 64 {
            let exact = self.ir.binary(op.on(ty), a, b);
            let wrapped = self.cast(&Node::scalar(Primitive::ISIZE, exact), ty)?;
            let wrapped = self.cast(&wrapped, Primitive::ISIZE)?;
            let (_, wrapped) = self.scalar(&wrapped)?;
            self.ir.compare(CompareOp::Eq, exact, wrapped)
        } else {
            self.fits_64_bits(op, ty, a, b)
        };
        self.check(ok, CheckKind::Text(text), &[])
    }

    fn fits_64_bits(&mut self, op: Arithmetic, ty: Primitive, a: Value, b: Value) -> Value {
        let (ir, less) = (&mut self.ir, if ty.is_signed() { CompareOp::Lt } else { CompareOp::LtUnsigned });
        let result = ir.binary(op.on(ty), a, b);
        if op != Arithmetic::Mul {
            // The result moves the way that the second operand's sign says.
            let moves_back =
                if op == Arithmetic::Add { ir.compare(less, result, a) } else { ir.compare(less, a, result) };
            let is_negative = ir.compare_with(less, b, 0);
            let overflows = ir.binary(BinaryOp::Xor, moves_back, is_negative);
            return ir.unary(UnaryOp::Not, overflows);
        }
        let quotient = ir.binary(Arithmetic::Div.on(ty), result, a);
        let (is_zero, mut divides_back) =
            (ir.compare_with(CompareOp::Eq, a, 0), ir.compare(CompareOp::Eq, quotient, b));
        if ty.is_signed() {
            let (negates, can_be_negated) =
                (ir.compare_with(CompareOp::Eq, a, -1), ir.compare_with(CompareOp::Ne, b, i64::MIN));
            divides_back = ir.select(negates, can_be_negated, divides_back);
        }
        ir.binary(BinaryOp::Or, is_zero, divides_back)
    }

    /// Faults if a float result is NaN and no float operand is.
    fn check_nan(&mut self, operands: &[Node], result: &Node) -> Flow<()> {
        let is_float = |node: &&Node| matches!(node, Node::Scalar(Primitive::Float(_), _));
        if !is_float(&result)
            || !operands.iter().any(|operand| is_float(&operand))
            || operands.iter().any(|operand| operand.depth() > 0)
        {
            return Ok(());
        }
        let (_, result) = self.scalar(result)?;
        let mut ok = self.ir.compare(CompareOp::Eq, result, result);
        for operand in operands.iter().filter(is_float) {
            let (_, operand) = self.scalar(operand)?;
            let is_nan = self.ir.compare(CompareOp::Ne, operand, operand);
            ok = self.ir.binary(BinaryOp::Or, ok, is_nan);
        }
        self.check(ok, CheckKind::Text("an operation on numbers gave NaN"), &[])
    }
}
