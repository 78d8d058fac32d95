//! Literals.

use ka_syntax::{ExprKind, Literal, LiteralType, Primitive};
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Lit, UnOp};

use super::{Both, Translator, node};

/// The literal that an expression is, and whether it is negated.
pub fn as_literal(expr: &Expr) -> Option<(&Lit, bool)> {
    match expr {
        Expr::Lit(literal) => Some((&literal.lit, false)),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => as_literal(&unary.expr).map(|(lit, n)| (lit, !n)),
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => as_literal(expr),
        _ => None,
    }
}

impl Translator<'_> {
    /// A literal's value, and its type if it says that itself.
    pub(super) fn literal_value(&mut self, lit: &Lit, negated: bool) -> (Literal, Option<Primitive>) {
        let float = |digits: &str| {
            let (single, double): (f32, f64) = (digits.parse().ok()?, digits.parse().ok()?);
            Some(if negated { Literal::Float(-single, -double) } else { Literal::Float(single, double) })
        };
        let suffix = Primitive::named(lit.suffix());
        let value = match lit {
            Lit::Bool(truth) => return (Literal::Bool(truth.value), Some(Primitive::Bool)),
            Lit::Byte(byte) => return (Literal::Integer(byte.value().into()), Some(Primitive::Unsigned(8))),
            _ if suffix.is_none() && !lit.suffix().is_empty() => None,
            Lit::Int(int) if suffix.is_some_and(Primitive::is_float) => float(int.base10_digits()),
            Lit::Int(int) => int.base10_parse().ok().map(|n: i128| Literal::Integer(if negated { -n } else { n })),
            Lit::Float(number) => float(number.base10_digits()),
            _ => {
                self.errors.add(lit, "kernels have no text outside `println!` and `panic!`; use an enum or bytes");
                return (Literal::Bool(false), Some(Primitive::Bool));
            }
        };
        if value.is_none() {
            self.errors.add(lit, "kernels have no such number; integers and floats have up to 64 bits");
        }
        (value.unwrap_or(Literal::Integer(0)), suffix)
    }

    /// Translates an expression. If it is a literal, `context` says where its type can be found without a new site.
    pub(super) fn literal_or_expr(&mut self, expr: &Expr, context: Option<LiteralType>) -> Both {
        let Some((lit, negated)) = as_literal(expr) else { return self.other_expr(expr) };
        let (span, (value, suffix)) = (lit.span(), self.literal_value(lit, negated));
        match suffix.map(LiteralType::Known).or(context) {
            Some(ty) => (node(ExprKind::Literal(value, ty), span), expr.to_token_stream()),
            None => {
                let (site, variable) = self.site("type_name", span);
                let tokens = quote_spanned!(expr.span()=> __ka::is(#variable, #expr));
                (node(ExprKind::Literal(value, LiteralType::Site(site)), span), tokens)
            }
        }
    }
}
