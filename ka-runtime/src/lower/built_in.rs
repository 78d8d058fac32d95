//! Operators that have no site, because the text shows their operands to be primitives.

use ka_syntax::{Expr, ExprKind, LiteralType};

use super::intrinsic::Intrinsic;
use super::node::Node;
use super::scalar::{Arithmetic, Comparison};
use super::{Flow, Lowerer};
use crate::twin::{Callee, Code};

/// The operator whose trait's method has this name.
fn operator(method: &str) -> Option<Intrinsic> {
    use Arithmetic::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    let arithmetic = [
        ("add", Add),
        ("sub", Sub),
        ("mul", Mul),
        ("div", Div),
        ("rem", Rem),
        ("bitand", BitAnd),
        ("bitor", BitOr),
        ("bitxor", BitXor),
        ("shl", Shl),
        ("shr", Shr),
    ];
    let comparisons =
        [("eq", Equal), ("ne", NotEqual), ("lt", Less), ("le", LessOrEqual), ("gt", Greater), ("ge", GreaterOrEqual)];
    let find = |method| arithmetic.iter().find(|(name, _)| *name == method).map(|(_, op)| *op);
    match method.strip_suffix("_assign") {
        Some(method) => find(method).map(Intrinsic::Compound),
        None if let Some(op) = find(method) => Some(Intrinsic::Arithmetic(op)),
        None => comparisons.iter().find(|(name, _)| *name == method).map(|(_, op)| Intrinsic::Compare(*op)),
    }
}

impl Lowerer<'_> {
    pub(super) fn built_in(&mut self, method: &str, operands: &[Expr; 2]) -> Flow {
        let Some(operator) = operator(method) else { return self.unexpected("an operator") };
        let literal = |expr: &Expr| {
            if let ExprKind::Literal(literal, LiteralType::Beside) = *expr.kind { Some(literal) } else { None }
        };
        // On primitives, a compound assignment evaluates its right side first.
        let assigns = matches!(operator, Intrinsic::Compound(_));
        let mut values = [Node::NOTHING, Node::NOTHING];
        for side in if assigns { [1, 0] } else { [0, 1] }.into_iter().filter(|side| literal(&operands[*side]).is_none())
        {
            values[side] =
                if assigns && side == 0 { self.borrow(&operands[0], true) } else { self.value(&operands[side]) }?;
        }
        for side in 0..2 {
            let Node::Scalar(ty, _) =
                *values[if literal(&operands[side]).is_some() { 1 - side } else { side }].target()
            else {
                return self.fail("an operand here has the name of a number type and is none; rename its type");
            };
            if let Some(literal) = literal(&operands[side]) {
                values[side] = self.literal(literal, ty);
            }
        }
        self.call(
            Callee {
                receiver: "",
                returns: "",
                code: Code::Intrinsic(operator),
                original: crate::twin::Original::Standard,
            },
            values.into(),
        )
    }
}
