//! Paths, calls and closures.
//!
//! A macro cannot resolve names, so it goes by Rust's naming conventions. Where code breaks them, the copy does not
//! compile.

use std::rc::Rc;

use ka_syntax::{Closure, ExprKind, Primitive, Site};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Path, PathSegment, parse_quote_spanned};

use super::{Both, Translator, node};
use crate::twin::twin_name;

/// The standard library's free functions that have a twin in the runtime, by module.
const STANDARD_FUNCTIONS: [(&str, &[&str]); 3] =
    [("array", &["from_fn"]), ("cmp", &["min", "max"]), ("mem", &["swap", "replace"])];

/// Types that are named like primitives.
const HALVES: [&str; 2] = ["f16", "bf16"];

pub fn last_name(path: &Path) -> String {
    path.segments.last().map(|last| last.ident.unraw().to_string()).unwrap_or_default()
}

/// Whether a name is that of a type, a variant or a constant.
pub fn is_capitalised(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

/// The path of a function's twin.
fn twin_path(function: &ExprPath) -> TokenStream {
    let mut twin = function.clone();
    let names: Vec<String> = function.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let Some(last) = twin.path.segments.last_mut() else { return twin.to_token_stream() };
    let method = PathSegment { ident: twin_name(&last.ident), arguments: std::mem::take(&mut last.arguments) };
    let (name, span) = (last.ident.clone(), last.ident.span());
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    match names[..] {
        ["std" | "core", module, function] | [module, function]
            if STANDARD_FUNCTIONS.iter().any(|(known, all)| *known == module && all.contains(&function))
                && (names.len() == 3 || module != "cmp") =>
        {
            quote_spanned!(span=> __ka::functions::#name::#method)
        }
        [.., "Default", "default"] => quote_spanned!(span=> __ka::mirrors::Default::#method),
        [.., owner, _] if is_capitalised(owner) || Primitive::named(owner).is_some() || HALVES.contains(&owner) => {
            *last = method;
            twin.to_token_stream()
        }
        _ if function.qself.is_some() => {
            *last = method;
            twin.to_token_stream()
        }
        _ => quote_spanned!(span=> <#twin>::#method),
    }
}

impl Translator<'_> {
    pub(super) fn path(&mut self, path: &ExprPath) -> Both {
        let (span, name) = (path.span(), last_name(&path.path));
        if let Some(ident) = path.path.get_ident().filter(|_| path.qself.is_none())
            && let Some((local, spelling)) = self.scopes.find_or_capture(ident)
        {
            return (node(ExprKind::Local(local), span), spelling.to_token_stream());
        }
        if name == "None" {
            return self.tuple_record(path, None);
        }
        if is_capitalised(&name) {
            return self.constant(path);
        }
        let ((site, variable), twin) = (self.site("callee", span), twin_path(path));
        (node(ExprKind::Function(site), span), quote_spanned!(span=> __ka::function(#variable, #path, #twin)))
    }

    /// A value that the host evaluates when the kernel is lowered.
    pub(super) fn constant(&mut self, value: &impl ToTokens) -> Both {
        let span = value.span();
        let (site, variable) = self.site("constant", span);
        (node(ExprKind::Constant(site), span), quote_spanned!(span=> __ka::constant(#variable, || #value)))
    }

    fn tuple_record(&mut self, path: &ExprPath, call: Option<&syn::ExprCall>) -> Both {
        let span = path.span();
        let (values, tokens) = self.exprs(call.iter().flat_map(|call| &call.args));
        let (site, variable) = self.record_site(span);
        let fields = (0..).map(|number: usize| number.to_string()).zip(values).collect();
        let arguments = call.map(|call| quote_spanned!(call.paren_token.span.join()=> (#(#tokens),*)));
        let kind = ExprKind::Record { site, variant: last_name(&path.path), fields, rest: None };
        (node(kind, span), quote_spanned!(span=> __ka::is(#variable, #path #arguments)))
    }

    fn call_site(&mut self, span: Span) -> (Site, Ident) {
        self.probed_site("call", "result_if_known", span)
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Both {
        let parentheses = call.paren_token.span.join();
        let mut function = &*call.func;
        while let Expr::Group(group) = function {
            function = &group.expr;
        }
        let path = match function {
            Expr::Path(path) if path.path.get_ident().is_none_or(|name| self.scopes.find(name).is_none()) => path,
            _ => {
                let ((callee, callee_tokens), (arguments, tokens)) = (self.expr(function), self.exprs(&call.args));
                let tokens = quote_spanned!(parentheses=> #callee_tokens(#(#tokens),*));
                return (node(ExprKind::CallValue(callee, arguments), parentheses), tokens);
            }
        };
        let span = path.span();
        if let Some(owner) = path.path.segments.iter().rev().nth(1)
            && ["Vec", "Box", "String", "Rc", "Arc", "HashMap"].iter().any(|heap| owner.ident == heap)
        {
            return self.reject(path, "kernels have no heap; use an array such as `[0.0; 8]`, or a `View`");
        }
        if is_capitalised(&last_name(&path.path)) {
            return self.tuple_record(path, Some(call));
        }
        let (arguments, tokens) = self.exprs(&call.args);
        let ((site, variable), twin) = (self.call_site(span), twin_path(path));
        let tokens = quote_spanned!(parentheses=> #twin(#(#tokens),*));
        (node(ExprKind::Call(site, arguments), span), quote_spanned!(span=> __ka::call(#variable, #tokens)))
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Both {
        let (span, method, turbofish) = (call.method.span(), twin_name(&call.method), &call.turbofish);
        let ((receiver, receiver_tokens), (arguments, tokens)) = (self.expr(&call.receiver), self.exprs(&call.args));
        let (site, variable) = self.call_site(span);
        let tokens = quote_spanned!(span=> __ka::call(#variable, #receiver_tokens.#method #turbofish(#(#tokens),*)));
        (node(ExprKind::Method(site, receiver, arguments), span), tokens)
    }

    pub(super) fn closure(&mut self, closure: &syn::ExprClosure) -> Both {
        let span = closure.inputs_begin.span;
        if let Some(token) = closure.asyncness {
            return self.reject(token, "kernel code cannot be `async`; launches are already asynchronous");
        }
        let opened = self.scopes.open();
        self.scopes.open_closure();
        self.sites.enter_closure();
        let (params, param_tokens): (Vec<_>, Vec<_>) =
            closure.inputs.iter().map(|input| self.irrefutable(input)).unzip();
        let (body, body_tokens) = self.expr(&closure.body);
        self.sites.leave_closure();
        let captures = self.scopes.close_closure();
        self.scopes.close(opened);
        let syn::ExprClosure { lifetimes, capture, output, .. } = closure;
        // A closure is borrow-checked apart from the function round it.
        let never_run: Expr = parse_quote_spanned!(span=> loop {});
        let tokens = quote!(#lifetimes #capture |#(#param_tokens),*| #output { #never_run; #body_tokens });
        (node(ExprKind::Closure(Rc::new(Closure { moves: capture.is_some(), captures, params, body })), span), tokens)
    }
}
