//! Operators, places and aggregates.

use ka_syntax::{ExprKind, LiteralType, RecordPath};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, RangeLimits, Type, UnOp};

use super::known::Known;
use super::literal::as_literal;
use super::variant::Fields;
use super::{Both, Translator, member_name, node};

enum OperatorKind {
    Arithmetic,
    Comparison,
    Compound,
}

/// The trait method behind an operator.
fn operator_method(op: &BinOp) -> Option<(&'static str, OperatorKind)> {
    use OperatorKind::{Arithmetic, Comparison, Compound};
    Some(match op {
        BinOp::Add(_) => ("add", Arithmetic),
        BinOp::Sub(_) => ("sub", Arithmetic),
        BinOp::Mul(_) => ("mul", Arithmetic),
        BinOp::Div(_) => ("div", Arithmetic),
        BinOp::Rem(_) => ("rem", Arithmetic),
        BinOp::BitAnd(_) => ("bitand", Arithmetic),
        BinOp::BitOr(_) => ("bitor", Arithmetic),
        BinOp::BitXor(_) => ("bitxor", Arithmetic),
        BinOp::Shl(_) => ("shl", Arithmetic),
        BinOp::Shr(_) => ("shr", Arithmetic),
        BinOp::Eq(_) => ("eq", Comparison),
        BinOp::Ne(_) => ("ne", Comparison),
        BinOp::Lt(_) => ("lt", Comparison),
        BinOp::Le(_) => ("le", Comparison),
        BinOp::Gt(_) => ("gt", Comparison),
        BinOp::Ge(_) => ("ge", Comparison),
        BinOp::AddAssign(_) => ("add_assign", Compound),
        BinOp::SubAssign(_) => ("sub_assign", Compound),
        BinOp::MulAssign(_) => ("mul_assign", Compound),
        BinOp::DivAssign(_) => ("div_assign", Compound),
        BinOp::RemAssign(_) => ("rem_assign", Compound),
        BinOp::BitAndAssign(_) => ("bitand_assign", Compound),
        BinOp::BitOrAssign(_) => ("bitor_assign", Compound),
        BinOp::BitXorAssign(_) => ("bitxor_assign", Compound),
        BinOp::ShlAssign(_) => ("shl_assign", Compound),
        BinOp::ShrAssign(_) => ("shr_assign", Compound),
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Both {
        self.literal_or_expr(expr, None)
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> (Vec<ka_syntax::Expr>, Vec<TokenStream>) {
        exprs.into_iter().map(|expr| self.expr(expr)).unzip()
    }

    pub(super) fn optional(&mut self, expr: Option<&Expr>) -> (Option<ka_syntax::Expr>, Option<TokenStream>) {
        expr.map(|expr| self.expr(expr)).unzip()
    }

    /// Any expression but a literal.
    pub(super) fn other_expr(&mut self, expr: &Expr) -> Both {
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) => {
                let (tree, tokens) = self.expr(expr);
                (tree, quote!((#tokens)))
            }
            // A fragment of `macro_rules!` binds as tightly as parentheses do.
            Expr::Group(group) if matches!(*group.expr, Expr::Path(_)) => self.expr(&group.expr),
            Expr::Group(group) => {
                let (tree, tokens) = self.expr(&group.expr);
                (tree, quote!((#tokens)))
            }
            Expr::Path(path) => self.path(path),
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => self.assign(assign),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Reference(syn::ExprReference { and_token, mutability, expr, .. }) => {
                let (tree, tokens) = self.expr(expr);
                if mutability.is_some() {
                    self.scopes.note_change(&tree, None);
                }
                (
                    node(ExprKind::Borrow(mutability.is_some(), tree), and_token.span),
                    quote!(#and_token #mutability #tokens),
                )
            }
            Expr::Field(syn::ExprField { base, dot_token, member, .. }) => {
                let (tree, tokens) = self.expr(base);
                (node(ExprKind::Field(tree, member_name(member)), dot_token.span), quote!(#tokens #dot_token #member))
            }
            Expr::Index(index) => self.index(index),
            Expr::Tuple(tuple) => {
                let (span, (trees, tokens)) = (tuple.paren_token.span.join(), self.exprs(&tuple.elems));
                (node(ExprKind::Tuple(trees), span), quote_spanned!(span=> (#(#tokens,)*)))
            }
            Expr::Array(array) => {
                let (span, (trees, tokens)) = (array.bracket_token.span.join(), self.exprs(&array.elems));
                (node(ExprKind::Array(trees), span), quote_spanned!(span=> [#(#tokens),*]))
            }
            Expr::Repeat(syn::ExprRepeat { bracket_token, expr, len, .. }) => {
                let (span, (tree, tokens)) = (bracket_token.span.join(), self.expr(expr));
                let (site, variable) = self.site("length", span);
                let tokens = quote_spanned!(span=> __ka::is(#variable, __ka::repeat::<_, { #len }>(#tokens)));
                (node(ExprKind::Repeat(site, tree), span), tokens)
            }
            Expr::Struct(record) => self.record(record),
            Expr::Range(range) => self.range(range),
            Expr::Const(block) => self.constant(block),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Unsafe(block) => {
                self.block(&block.block);
                self.reject(
                    block.unsafe_token,
                    "kernel code cannot be `unsafe`; bounds checks are removed where they are proven needless",
                )
            }
            Expr::RawAddr(_) => self.reject(expr, "kernels have no raw pointers; use a `View` or a reference"),
            Expr::Async(_) | Expr::Await(_) => {
                self.reject(expr, "kernel code cannot be `async`; launches are already asynchronous")
            }
            _ => self.control(expr),
        }
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Both {
        let (op, span) = (&unary.op, unary.op.span());
        let (tree, tokens) = self.expr(&unary.expr);
        if matches!(op, UnOp::Deref(_)) {
            let (site, variable) = self.site("type_name", span);
            return (node(ExprKind::Deref(site, tree), span), quote_spanned!(span=> (**__ka::at(#variable, &#tokens))));
        }
        let (site, variable) = self.site(if matches!(op, UnOp::Neg(_)) { "neg" } else { "not" }, span);
        (node(ExprKind::Operator(site, vec![tree]), span), quote_spanned!(span=> (#op __ka::is(#variable, #tokens))))
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Both {
        let (op, span) = (&binary.op, binary.op.span());
        let Some((method, kind)) = operator_method(op) else {
            let ((left, left_tokens), (right, right_tokens)) = (self.expr(&binary.left), self.expr(&binary.right));
            let kind = if matches!(op, BinOp::And(_)) { ExprKind::And(left, right) } else { ExprKind::Or(left, right) };
            return (node(kind, span), quote!(#left_tokens #op #right_tokens));
        };
        // A literal waits for its type to be found, so the other operands come first.
        let sides = [&*binary.left, &*binary.right];
        let [left, right] = sides.map(|side| as_literal(side).is_none().then(|| self.expr(side)));
        let known =
            [&left, &right].map(|side| side.as_ref().map_or(Known::Concrete, |(tree, _)| self.knowledge.of(tree)));
        let (is_concrete, is_compound) =
            (known == [Known::Concrete, Known::Concrete], matches!(kind, OperatorKind::Compound));
        if let Some((place, _)) = left.as_ref().filter(|_| is_compound) {
            self.scopes.note_change(place, None);
        }
        if is_concrete || !is_compound && known.iter().all(Known::is_number) {
            let beside =
                (!method.starts_with("sh") && (left.is_some() || right.is_some())).then_some(LiteralType::Beside);
            let [(left, a), (right, b)] = [(left, sides[0]), (right, sides[1])]
                .map(|(done, side)| done.unwrap_or_else(|| self.literal_or_expr(side, beside)));
            let kind = ExprKind::BuiltIn { method: method.to_owned(), operands: [left, right], is_concrete };
            return (node(kind, span), quote_spanned!(span=> (#a #op #b)));
        }
        let (site, variable) = self.operator_site(method, is_compound.then_some("has_primitive_operands"), span);
        let [(left, a), (right, b)] = [(left, 0), (right, 1)].map(|(done, side)| {
            done.unwrap_or_else(|| {
                self.literal_or_expr(sides[usize::from(side)], Some(LiteralType::Operand(site, side)))
            })
        });
        let (kind, tokens) = match kind {
            OperatorKind::Arithmetic => (
                ExprKind::Operator(site, vec![left, right]),
                quote_spanned!(span=> (__ka::left(#variable, #a) #op __ka::right(#variable, #b))),
            ),
            OperatorKind::Comparison => (
                ExprKind::Compare(site, left, right),
                quote_spanned!(span=> (*__ka::left_at(#variable, &#a) #op *__ka::right_at(#variable, &#b))),
            ),
            OperatorKind::Compound => (
                ExprKind::Compound(site, left, right),
                quote_spanned!(span=> (*__ka::left_at(#variable, &#a) #op __ka::right(#variable, #b))),
            ),
        };
        (node(kind, span), tokens)
    }

    fn assign(&mut self, assign: &syn::ExprAssign) -> Both {
        let ((value, value_tokens), (pattern, place_tokens)) = (self.expr(&assign.right), self.assignee(&assign.left));
        let equals = assign.eq_token;
        (node(ExprKind::Assign(pattern, value), equals.span), quote!(#place_tokens #equals #value_tokens))
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> Both {
        let (ty, span) = (&cast.ty, cast.as_token.span);
        let (site, variable) = self.site("type_name", span);
        // The cast's type reaches a literal through `!`, `-` and braces, so the copy must leave that path as it is.
        let is_reached = ends_in_literal(&cast.expr) && !is_inferred(ty);
        self.knowledge.note_cast(site, ty);
        let (tree, tokens) = if is_reached { self.cast_operand(&cast.expr, site) } else { self.expr(&cast.expr) };
        (node(ExprKind::Cast(site, tree), span), quote_spanned!(span=> __ka::is(#variable, (#tokens) as #ty)))
    }

    /// An operand for which `ends_in_literal` holds.
    fn cast_operand(&mut self, operand: &Expr, cast: ka_syntax::Site) -> Both {
        match operand {
            _ if as_literal(operand).is_some() => self.literal_or_expr(operand, Some(LiteralType::Cast(cast))),
            Expr::Unary(syn::ExprUnary { op, expr, .. }) => {
                let (span, (tree, tokens)) = (op.span(), self.cast_operand(expr, cast));
                let method = Ident::new(if matches!(op, UnOp::Neg(_)) { "neg" } else { "not" }, span);
                // Any primitive serves to find the built-in operator.
                let list = super::tag_list();
                let (site, _) = self.sites.add(span, |site| quote!(__ka::tags::#method::<i32>(#site, #list);));
                (node(ExprKind::Operator(site, vec![tree]), span), quote!(#op (#tokens)))
            }
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.cast_operand(expr, cast)
            }
            Expr::Block(syn::ExprBlock { label: None, block, .. }) => {
                self.block_ending(block, |this, tail| this.cast_operand(tail, cast))
            }
            _ => self.reject(operand, "give the number that ends this block a suffix, such as `1_u32`"),
        }
    }

    fn index(&mut self, index: &syn::ExprIndex) -> Both {
        let span = index.bracket_token.span.join();
        let (base, base_tokens) = self.expr(&index.expr);
        if let Expr::Range(range) = &*index.index {
            return self.reject(range, "kernels cannot slice by a range; pass the start and the end beside the array");
        }
        let (at, at_tokens) = self.expr(&index.index);
        let (site, variable) = self.operator_site("index", Some("index_mut_if_any"), span);
        let tokens = quote_spanned!(span=> (*(&#base_tokens).index_in_a_kernel(#variable, #at_tokens)));
        (node(ExprKind::Index(site, base, at), span), tokens)
    }

    /// A site for a value that is being built from its fields.
    pub(super) fn record_site(&mut self, span: Span) -> (ka_syntax::Site, Ident) {
        self.probed_site("record", "ty_if_known", span)
    }

    fn record(&mut self, record: &syn::ExprStruct) -> Both {
        let (path, span) = (&record.path, record.path.span());
        let members: Vec<&syn::Member> = record.fields.iter().map(|field| &field.member).collect();
        let (values, value_tokens) = self.exprs(record.fields.iter().map(|field| &field.expr));
        let (rest, rest_tokens) = self.optional(record.rest.as_deref());
        let (site, variable) = self.record_site(span);
        let fields = members.iter().copied().map(member_name).zip(values).collect();
        let dots = &record.dot2_token;
        let (tree, check) = self.record_path(path, Fields::Braces, &variable);
        let value = quote_spanned!(span=> #path { #(#members: #value_tokens,)* #dots #rest_tokens });
        let tokens = quote_spanned!(span=> __ka::is({ #check #variable }, #value));
        (node(ExprKind::Record { site, path: tree, fields, rest }, span), tokens)
    }

    fn range(&mut self, range: &syn::ExprRange) -> Both {
        let Some(start) = &range.start else { return self.reject(range, "a range in a kernel needs its start") };
        let (limits, span): (&RangeLimits, Span) = (&range.limits, range.limits.span());
        let ((start, start_tokens), (end, end_tokens)) = (self.expr(start), self.optional(range.end.as_deref()));
        let (site, variable) = self.record_site(span);
        let fields = ["start", "end"].map(str::to_owned).into_iter().zip([start].into_iter().chain(end)).collect();
        let end_tokens = end_tokens.map(|tokens| quote_spanned!(span=> (#tokens)));
        let tokens = quote_spanned!(span=> __ka::is(#variable, (#start_tokens) #limits #end_tokens));
        (node(ExprKind::Record { site, path: RecordPath::default(), fields, rest: None }, span), tokens)
    }
}

fn is_inferred(ty: &Type) -> bool {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => is_inferred(elem),
        _ => matches!(ty, Type::Infer(_)),
    }
}

/// Whether an expression is a literal without a suffix, under `!`, `-`, parentheses and braces.
fn ends_in_literal(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(syn::ExprLit { lit: lit @ (syn::Lit::Int(_) | syn::Lit::Float(_)), .. }) => lit.suffix().is_empty(),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_) | UnOp::Not(_), expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. }) => ends_in_literal(expr),
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Const(syn::ExprConst { block, .. }) => {
            matches!(block.stmts.last(), Some(syn::Stmt::Expr(tail, None)) if ends_in_literal(tail))
        }
        _ => false,
    }
}
