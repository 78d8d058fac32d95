//! Patterns, and the left sides of assignments.

use ka_syntax::{Binding, Pattern, Sequence};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Pat, RangeLimits};

use super::call::{is_capitalised, last_name};
use super::literal::as_literal;
use super::{Both, Translator, member_name};

/// What is the same throughout one pattern.
#[derive(Clone, Copy)]
struct Context {
    /// Whether the pattern may fail, so that a capitalised name is a constant or a variant.
    refutable: bool,
    /// The scopes as they were before it.
    start: usize,
}

impl Translator<'_> {
    pub(super) fn refutable(&mut self, pattern: &Pat) -> Both<Pattern> {
        self.pattern(pattern, Context { refutable: true, start: self.scopes.open() })
    }

    pub(super) fn irrefutable(&mut self, pattern: &Pat) -> Both<Pattern> {
        self.pattern(pattern, Context { refutable: false, start: self.scopes.open() })
    }

    fn pattern(&mut self, pattern: &Pat, context: Context) -> Both<Pattern> {
        let as_written = pattern.to_token_stream();
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => (Pattern::Any, as_written),
            Pat::Ident(binding) => self.binding(binding, context),
            Pat::Lit(literal) => (Pattern::Literal(self.literal_value(&literal.lit, false).0), as_written),
            Pat::Path(path) => (self.named_pattern(&last_name(&path.path), path), as_written),
            Pat::Range(range) => {
                let [start, end] = [&range.start, &range.end].map(|end| end.as_deref().map(|end| self.range_end(end)));
                (Pattern::Range(start, end, matches!(range.limits, RangeLimits::Closed(_))), as_written)
            }
            Pat::Paren(inner) => {
                let (tree, tokens) = self.pattern(&inner.pat, context);
                (tree, quote!((#tokens)))
            }
            Pat::Type(syn::PatType { pat, ty, .. }) => {
                let (tree, tokens) = self.pattern(pat, context);
                (tree, quote!(#tokens: #ty))
            }
            Pat::Reference(syn::PatReference { mutability, pat, .. }) => {
                let (tree, tokens) = self.pattern(pat, context);
                (Pattern::Reference(Box::new(tree)), quote!(&#mutability #tokens))
            }
            Pat::Or(or) => {
                let (sequence, tokens) = self.sequence(&or.cases, context);
                (Pattern::Or(sequence.parts), quote!(#(#tokens)|*))
            }
            Pat::Tuple(tuple) => {
                let (sequence, tokens) = self.sequence(&tuple.elems, context);
                (Pattern::Sequence(None, sequence), quote!((#(#tokens,)*)))
            }
            Pat::Slice(slice) => {
                let (sequence, tokens) = self.sequence(&slice.elems, context);
                (Pattern::Sequence(None, sequence), quote!([#(#tokens),*]))
            }
            Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
                let (sequence, tokens) = self.sequence(elems, context);
                (Pattern::Sequence(Some(last_name(path)), sequence), quote!(#path(#(#tokens),*)))
            }
            Pat::Struct(syn::PatStruct { path, fields, rest, .. }) => {
                let members: Vec<&syn::Member> = fields.iter().map(|field| &field.member).collect();
                let (sequence, tokens) = self.sequence(fields.iter().map(|field| &*field.pat), context);
                let fields = members.iter().copied().map(member_name).zip(sequence.parts).collect();
                (Pattern::Record(last_name(path), fields), quote!(#path { #(#members: #tokens,)* #rest }))
            }
            _ => (Pattern::Any, self.reject(pattern, "kernels do not support this kind of pattern").1),
        }
    }

    fn binding(&mut self, binding: &syn::PatIdent, context: Context) -> Both<Pattern> {
        let syn::PatIdent { by_ref, mutability, ident, subpat, .. } = binding;
        let is_bare = by_ref.is_none() && mutability.is_none() && subpat.is_none();
        if is_bare && context.refutable && is_capitalised(&ident.to_string()) {
            return (self.named_pattern(&ident.to_string(), ident), quote!(#ident));
        }
        let mode = match (by_ref, mutability) {
            (None, None) => Binding::Plain,
            (None, Some(_)) => Binding::Mutable,
            (Some(_), None) => Binding::Reference,
            (Some(_), Some(_)) => Binding::MutableReference,
        };
        if mode == Binding::MutableReference {
            self.scopes.note_mutable_binding();
        }
        let (local, name) = self.scopes.bind(ident, mode == Binding::Mutable, context.start);
        let (inner, inner_tokens) = match subpat {
            Some((at, inner)) => {
                let (tree, tokens) = self.pattern(inner, context);
                (tree, quote!(#at #tokens))
            }
            // With `@`, rustc refuses a name that is really a constant.
            None => (Pattern::Any, if context.refutable { quote!(@ _) } else { quote!() }),
        };
        (Pattern::Bind(local, mode, Box::new(inner)), quote!(#by_ref #mutability #name #inner_tokens))
    }

    /// A unit variant, which lowering finds by name, or a constant.
    fn named_pattern(&mut self, name: &str, path: &impl ToTokens) -> Pattern {
        if is_capitalised(name) && name.contains(char::is_lowercase) {
            return Pattern::Record(name.to_owned(), Vec::new());
        }
        let (tree, tokens) = self.constant(path);
        self.pattern_constants.extend(quote!(#tokens;));
        if let ka_syntax::ExprKind::Constant(site) = *tree.kind { Pattern::Constant(site) } else { Pattern::Any }
    }

    fn range_end(&mut self, end: &Expr) -> Box<Pattern> {
        Box::new(match as_literal(end) {
            Some((literal, negated)) => Pattern::Literal(self.literal_value(literal, negated).0),
            None => self.named_pattern("", end),
        })
    }

    fn sequence<'p>(
        &mut self,
        parts: impl IntoIterator<Item = &'p Pat>,
        context: Context,
    ) -> (Sequence, Vec<TokenStream>) {
        let parts: Vec<&Pat> = parts.into_iter().collect();
        let is_rest = |part: &&Pat| match part {
            Pat::Ident(binding) => binding.subpat.as_ref().is_some_and(|(_, inner)| matches!(**inner, Pat::Rest(_))),
            part => matches!(part, Pat::Rest(_)),
        };
        let rest = parts.iter().position(is_rest).map(|place| place as u32);
        let (parts, tokens) = parts.into_iter().map(|part| self.pattern(part, context)).unzip();
        (Sequence { parts, rest }, tokens)
    }

    /// The left side of `=`.
    pub(super) fn assignee(&mut self, left: &Expr) -> Both<Pattern> {
        match left {
            Expr::Infer(_) => (Pattern::Any, left.to_token_stream()),
            _ if is_dots(left) => (Pattern::Any, left.to_token_stream()),
            Expr::Tuple(tuple) => {
                let (sequence, tokens) = self.assignees(&tuple.elems);
                (Pattern::Sequence(None, sequence), quote!((#(#tokens,)*)))
            }
            Expr::Array(array) => {
                let (sequence, tokens) = self.assignees(&array.elems);
                (Pattern::Sequence(None, sequence), quote!([#(#tokens),*]))
            }
            Expr::Call(call) if let Expr::Path(path) = &*call.func => {
                let (sequence, tokens) = self.assignees(&call.args);
                (Pattern::Sequence(Some(last_name(&path.path)), sequence), quote!(#path(#(#tokens),*)))
            }
            Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
                let members: Vec<&syn::Member> = fields.iter().map(|field| &field.member).collect();
                let (sequence, tokens) = self.assignees(fields.iter().map(|field| &field.expr));
                let fields = members.iter().copied().map(member_name).zip(sequence.parts).collect();
                (Pattern::Record(last_name(path), fields), quote!(#path { #(#members: #tokens,)* #dot2_token }))
            }
            _ => {
                let (place, tokens) = self.expr(left);
                self.scopes.note_change(&place, None);
                (Pattern::Place(place), tokens)
            }
        }
    }

    fn assignees<'e>(&mut self, parts: impl IntoIterator<Item = &'e Expr>) -> (Sequence, Vec<TokenStream>) {
        let parts: Vec<&Expr> = parts.into_iter().collect();
        let rest = parts.iter().copied().position(is_dots).map(|place| place as u32);
        let (parts, tokens) = parts.into_iter().map(|part| self.assignee(part)).unzip();
        (Sequence { parts, rest }, tokens)
    }
}

fn is_dots(expr: &Expr) -> bool {
    matches!(expr, Expr::Range(range) if range.start.is_none() && range.end.is_none())
}
