//! Patterns, and the left sides of assignments.
//!
//! A pattern has no room for a call that ties a site to a type. So the copy first matches the value with *probes*,
//! each of which is the pattern with one part named and all beside it left out.

use ka_syntax::{Binding, Pattern, RecordPath, Sequence};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Pat, Path, RangeLimits};

use super::call::{is_capitalised, last_name};
use super::literal::as_literal;
use super::variant::{Fields, by_name};
use super::{Both, Translator, member_name};
use crate::twin::private_ident;

/// What a part of a pattern knows of the whole.
#[derive(Clone, Copy)]
struct Context {
    /// Whether the pattern may fail, so that a capitalised name is a constant or a variant.
    refutable: bool,
    /// The scopes as they were before it.
    start: usize,
    is_under_reference: bool,
}

/// A pattern that names one part of a value, and the statements that use that name.
pub struct Probe {
    pattern: TokenStream,
    statements: TokenStream,
}

/// A value of the copy, which is first matched with some probes. It is still a place.
pub fn probed(value: TokenStream, probes: Vec<Probe>) -> TokenStream {
    if probes.is_empty() {
        return value;
    }
    let matched = private_ident("matched");
    let tests = probes
        .iter()
        .map(|Probe { pattern, statements }| quote!(match *#matched { #pattern => { #statements } _ => {} }));
    quote!((*{ let #matched = &(#value); #(#tests)* #matched }))
}

impl Translator<'_> {
    /// A pattern, and the probes that its value needs.
    pub(super) fn refutable(&mut self, pattern: &Pat) -> (Both<Pattern>, Vec<Probe>) {
        let context = Context { refutable: true, start: self.scopes.open(), is_under_reference: false };
        (self.pattern(pattern, context), std::mem::take(&mut self.probes))
    }

    /// A pattern, and the statements that must follow it.
    pub(super) fn irrefutable(&mut self, pattern: &Pat) -> (Both<Pattern>, TokenStream) {
        let context = Context { refutable: false, start: self.scopes.open(), is_under_reference: false };
        (self.pattern(pattern, context), self.probes.drain(..).map(|probe| probe.statements).collect())
    }

    /// An inner pattern. `around` puts its probes where it stands.
    fn part(&mut self, pattern: &Pat, context: Context, around: impl Fn(&TokenStream) -> TokenStream) -> Both<Pattern> {
        let (earlier, both) = (self.probes.len(), self.pattern(pattern, context));
        self.probes[earlier..].iter_mut().for_each(|probe| probe.pattern = around(&probe.pattern));
        both
    }

    fn pattern(&mut self, pattern: &Pat, context: Context) -> Both<Pattern> {
        let as_written = pattern.to_token_stream();
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => (Pattern::Any, as_written),
            Pat::Ident(binding) => self.binding(binding, context),
            Pat::Lit(literal) => (Pattern::Literal(self.literal_value(&literal.lit, false).0), as_written),
            Pat::Path(path) if path.qself.is_some() => (self.constant_pattern(path), as_written),
            Pat::Path(path) => (self.named_pattern(&path.path, context), as_written),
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
                let context = Context { is_under_reference: true, ..context };
                let (tree, tokens) = self.part(pat, context, |inner| quote!(&#mutability (#inner)));
                (Pattern::Reference(Box::new(tree)), quote!(&#mutability #tokens))
            }
            Pat::Or(or) => {
                let (cases, tokens): (_, Vec<_>) = or.cases.iter().map(|case| self.pattern(case, context)).unzip();
                (Pattern::Or(cases), quote!(#(#tokens)|*))
            }
            Pat::Tuple(tuple) => self.sequence(None, &tuple.elems, context, |parts| quote!((#(#parts,)*))),
            Pat::Slice(slice) => self.sequence(None, &slice.elems, context, |parts| quote!([#(#parts),*])),
            Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
                let tree = self.matched_path(path, Fields::Numbered(elems.len()), context);
                self.sequence(Some(tree), elems, context, |parts| quote!(#path(#(#parts),*)))
            }
            Pat::Struct(syn::PatStruct { path, fields, rest, .. }) => {
                let tree = self.matched_path(path, Fields::Braces, context);
                let fields = fields.iter().map(|syn::FieldPat { member, pat, .. }| {
                    let (tree, tokens) = self.part(pat, context, |inner| quote!(#path { #member: #inner, .. }));
                    ((member_name(member), tree), quote!(#member: #tokens))
                });
                let (fields, tokens): (_, Vec<_>) = fields.unzip();
                (Pattern::Record(tree, fields), quote!(#path { #(#tokens,)* #rest }))
            }
            _ => (Pattern::Any, self.reject(pattern, "kernels do not support this kind of pattern").1),
        }
    }

    fn binding(&mut self, binding: &syn::PatIdent, context: Context) -> Both<Pattern> {
        let syn::PatIdent { by_ref, mutability, ident, subpat, .. } = binding;
        let is_bare = by_ref.is_none() && mutability.is_none() && subpat.is_none();
        if is_bare && context.refutable && is_capitalised(&ident.to_string()) {
            return (self.named_pattern(&ident.clone().into(), context), quote!(#ident));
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
        // A coercion may have taken references off the value, and only the type tells whether this binding copies.
        // A capitalised name may be a unit struct, which goes through references too.
        let may_copy = context.is_under_reference || is_bare && is_capitalised(&ident.to_string());
        let site = (may_copy && by_ref.is_none()).then(|| {
            let (site, variable) = self.site("type_name", ident.span());
            let inner = if binds_rest(binding) { quote!(..) } else { quote!(_) };
            let (pattern, statements) = (quote!(#mutability #name @ #inner), quote!(__ka::at(#variable, &#name);));
            self.probes.push(Probe { pattern, statements });
            site
        });
        let (inner, inner_tokens) = match subpat {
            Some((at, inner)) => {
                let (tree, tokens) = self.pattern(inner, context);
                (tree, quote!(#at #tokens))
            }
            // With `@`, rustc refuses a name that is really a constant.
            None => (Pattern::Any, if context.refutable { quote!(@ _) } else { quote!() }),
        };
        (Pattern::Bind(local, mode, site, Box::new(inner)), quote!(#by_ref #mutability #name #inner_tokens))
    }

    /// The path of a struct or a variant. A pattern that cannot fail has no other variant to mean.
    fn matched_path(&mut self, path: &Path, fields: Fields, context: Context) -> RecordPath {
        if !context.refutable {
            return by_name(path);
        }
        let (part, record) = (private_ident("part"), private_ident("record"));
        let (tree, check) = self.record_path(path, fields, &record);
        if !check.is_empty() {
            let braces = (!matches!(fields, Fields::None)).then(|| quote!({ .. }));
            let statements = quote_spanned!(path.span()=> let #record = #part.is_a_device_type(); #check);
            self.probes.push(Probe { pattern: quote!(#part @ #path #braces), statements });
        }
        tree
    }

    /// A unit variant, or a constant.
    fn named_pattern(&mut self, path: &Path, context: Context) -> Pattern {
        let name = last_name(path);
        if is_capitalised(&name) && name.contains(char::is_lowercase) {
            let path = RecordPath { is_alone: true, ..self.matched_path(path, Fields::None, context) };
            return Pattern::Record(path, Vec::new());
        }
        self.constant_pattern(path)
    }

    fn constant_pattern(&mut self, path: &impl ToTokens) -> Pattern {
        let (tree, tokens) = self.constant(path);
        self.probes.push(Probe { pattern: quote!(_), statements: quote!(#tokens;) });
        if let ka_syntax::ExprKind::Constant(site) = *tree.kind { Pattern::Constant(site) } else { Pattern::Any }
    }

    fn range_end(&mut self, end: &Expr) -> Box<Pattern> {
        Box::new(match as_literal(end) {
            Some((literal, negated)) => Pattern::Literal(self.literal_value(literal, negated).0),
            None => self.constant_pattern(end),
        })
    }

    /// A tuple, an array or a tuple struct, which `whole` writes from its parts.
    fn sequence<'p>(
        &mut self,
        path: Option<RecordPath>,
        parts: impl IntoIterator<Item = &'p Pat>,
        context: Context,
        whole: impl Fn(&[TokenStream]) -> TokenStream,
    ) -> Both<Pattern> {
        let parts: Vec<&Pat> = parts.into_iter().collect();
        let is_rest =
            |part: &&Pat| matches!(part, Pat::Rest(_)) || matches!(part, Pat::Ident(name) if binds_rest(name));
        let rest = parts.iter().position(is_rest);
        let among_blanks = |place: usize, inner: &TokenStream| {
            let blank = |other| if Some(other) == rest { quote!(..) } else { quote!(_) };
            whole(&Vec::from_iter(
                (0..parts.len()).map(|other| if other == place { inner.clone() } else { blank(other) }),
            ))
        };
        let translated =
            parts.iter().enumerate().map(|(place, part)| self.part(part, context, |inner| among_blanks(place, inner)));
        let (parts, tokens): (_, Vec<_>) = translated.unzip();
        (Pattern::Sequence(path, Sequence { parts, rest: rest.map(|place| place as u32) }), whole(&tokens))
    }

    /// The left side of `=`.
    pub(super) fn assignee(&mut self, left: &Expr) -> Both<Pattern> {
        match left {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                let (tree, tokens) = self.assignee(expr);
                (tree, quote!((#tokens)))
            }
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
                (Pattern::Sequence(Some(by_name(&path.path)), sequence), quote!(#path(#(#tokens),*)))
            }
            Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
                let members: Vec<&syn::Member> = fields.iter().map(|field| &field.member).collect();
                let (sequence, tokens) = self.assignees(fields.iter().map(|field| &field.expr));
                let fields = members.iter().copied().map(member_name).zip(sequence.parts).collect();
                (Pattern::Record(by_name(path), fields), quote!(#path { #(#members: #tokens,)* #dot2_token }))
            }
            _ => {
                let (place, tokens) = self.expr(left);
                self.scopes.note_change(&place, None);
                if !self.scopes.may_be_consumed(&place) {
                    return (Pattern::Place(place, None), tokens);
                }
                let (site, variable) = self.probed_site("truth", "is_copy", left.span());
                (Pattern::Place(place, Some(site)), quote!((*__ka::at(#variable, &#tokens))))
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

fn binds_rest(binding: &syn::PatIdent) -> bool {
    binding.subpat.as_ref().is_some_and(|(_, inner)| matches!(**inner, Pat::Rest(_)))
}

fn is_dots(expr: &Expr) -> bool {
    matches!(expr, Expr::Range(range) if range.start.is_none() && range.end.is_none())
}
