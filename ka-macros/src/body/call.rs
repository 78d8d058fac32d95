//! Paths, calls and closures.
//!
//! A macro cannot resolve names, so it goes by Rust's naming conventions. Where code breaks them, the copy does not
//! compile.

use std::rc::Rc;

use ka_syntax::{Closure, ExprKind, Primitive, Site};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Path, PathSegment, parse_quote_spanned};

use super::format::as_text;
use super::known::Known;
use super::variant::Fields;
use super::{Both, MAX_PROBED_ARITY, Translator, node, tag_list};
use crate::mirror::require_standard;
use crate::twin::{free_twin_name, private_ident, twin_name};

/// The standard library's free functions that have a twin in the runtime, by module.
const STANDARD_FUNCTIONS: [(&str, &[&str]); 3] =
    [("array", &["from_fn"]), ("cmp", &["min", "max"]), ("mem", &["swap", "replace", "take"])];

/// Types that are named like primitives.
const HALVES: [&str; 2] = ["f16", "bf16"];

pub fn last_name(path: &Path) -> String {
    path.segments.last().map(|last| last.ident.unraw().to_string()).unwrap_or_default()
}

/// Whether a name is that of a type, a variant or a constant.
pub fn is_capitalised(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

/// How a path names a function.
enum Naming {
    /// As one of the standard library's free functions, in this module.
    Standard(Ident),
    /// As `Default::default`.
    Default,
    /// As a member of a type or a trait.
    Member,
    Free,
}

fn naming(function: &ExprPath) -> Naming {
    let names: Vec<String> = function.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    match names[..] {
        _ if function.qself.is_some() && !names.ends_with(&["Default", "default"]) => Naming::Member,
        ["std" | "core", module, name] | [module, name]
            if STANDARD_FUNCTIONS.iter().any(|(known, all)| *known == module && all.contains(&name)) =>
        {
            Naming::Standard(format_ident!("{module}"))
        }
        [.., "Default", "default"] => Naming::Default,
        [.., owner, _] if is_capitalised(owner) || Primitive::named(owner).is_some() || HALVES.contains(&owner) => {
            Naming::Member
        }
        _ => Naming::Free,
    }
}

/// The path of a function's twin.
fn twin_path(function: &ExprPath) -> TokenStream {
    let mut path = function.clone();
    let last = path.path.segments.last_mut().expect("a path has a name");
    let naming = naming(function);
    let ident =
        if matches!(naming, Naming::Free | Naming::Standard(_)) { free_twin_name } else { twin_name }(&last.ident);
    let twin = PathSegment { ident, arguments: std::mem::take(&mut last.arguments) };
    let (name, at) = (last.ident.clone(), last.ident.span());
    match naming {
        Naming::Standard(module) => {
            let check = require_standard(&path.path, quote!(::core::#module));
            quote_spanned!(at=> ({ #check __ka::functions::#name::#twin }))
        }
        Naming::Default => {
            path.path.segments = path.path.segments.iter().rev().skip(1).rev().cloned().collect();
            let check = require_standard(&path.path, quote!(::core::default));
            let ty = function.qself.as_ref().map_or(quote!(_), |qself| qself.ty.to_token_stream());
            quote_spanned!(at=> ({ #check <#ty as __ka::mirrors::Default>::#twin }))
        }
        Naming::Member => {
            *last = twin;
            path.to_token_stream()
        }
        Naming::Free => {
            quote_spanned!(at=> <__ka::a_function_that_a_kernel_calls_must_be_marked_as_device!(#path)>::#twin)
        }
    }
}

/// The most arguments that the runtime has a `pair` for.
const MAX_ARGUMENTS: usize = 32;

/// An expression that is false if kernels always have twins of this name, but their trait is not in scope.
fn is_imported(name: &Ident) -> TokenStream {
    let operand = match name.unraw().to_string().as_str() {
        "of" | "cast" => return quote!(0_f32.is_number_imported()),
        "erf" | "erfc" | "gamma" | "ln_gamma" => return quote!(0_f32.is_float_imported()),
        "neg" | "not" => quote!(),
        "rem" | "index" | "index_mut" => quote!(()),
        name if ["add", "sub", "mul", "div"].contains(&name.trim_end_matches("_assign")) => quote!(()),
        _ => return quote!(true),
    };
    let witness = private_ident("witness");
    quote!(__ka::imports::is_imported(|mut #witness| { #witness.#name(#operand); }))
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
            return self.tuple_record(path, None, Self::record_site);
        }
        if is_capitalised(&name) {
            return self.constant(path);
        }
        let (twin, (site, variable)) = (twin_path(path), self.path_site(path));
        (node(ExprKind::Function(site), span), quote_spanned!(span=> __ka::function(#variable, #path, #twin)))
    }

    /// A value that the host evaluates when the kernel is lowered.
    pub(super) fn constant(&mut self, value: &impl ToTokens) -> Both {
        let span = value.span();
        let ((site, variable), take) = (self.site("constant", span), private_ident("take"));
        (node(ExprKind::Constant(site), span), quote_spanned!(span=> __ka::constant(#variable, |#take| #take(&#value))))
    }

    /// The operand of `?`. In `Err(error)?` nothing gives `Ok` a type, so no probe may ask for its structure.
    pub(super) fn tried(&mut self, operand: &Expr) -> Both {
        let (path, call) = if let Expr::Call(call) = operand { (&*call.func, Some(call)) } else { (operand, None) };
        match (path, call) {
            (Expr::Path(path), Some(_)) if last_name(&path.path) == "Err" => self.failure(path, call),
            (Expr::Path(path), None) if last_name(&path.path) == "None" => self.failure(path, call),
            _ => self.expr(operand),
        }
    }

    fn failure(&mut self, path: &ExprPath, call: Option<&syn::ExprCall>) -> Both {
        self.tuple_record(path, call, |this, span| this.site("bare_record", span))
    }

    fn tuple_record(
        &mut self,
        path: &ExprPath,
        call: Option<&syn::ExprCall>,
        site: fn(&mut Self, Span) -> (Site, Ident),
    ) -> Both {
        let span = path.span();
        let (values, tokens) = self.exprs(call.iter().flat_map(|call| &call.args));
        let (site, variable) = site(self, span);
        let members = (0..values.len() as u32).map(|index| syn::Index { index, span });
        let fields = (0..).map(|number: usize| number.to_string()).zip(values).collect();
        // With braces, rustc refuses a name that is really a function or a constant.
        let arguments = quote_spanned!(span=> { #(#members: #tokens),* });
        let written = call.map_or(Fields::None, |call| Fields::Numbered(call.args.len()));
        let (tree, check) = self.record_path(&path.path, written, &variable);
        let kind = ExprKind::Record { site, path: tree, fields, rest: None };
        (node(kind, span), quote_spanned!(span=> __ka::is({ #check #variable }, #path #arguments)))
    }

    /// The site of a user's call of a `path` or a `method`, with what tells whether rustc reaches the same function.
    fn routed_site(&mut self, tag: &str, name: &Ident, is_member: bool, span: Span) -> (Site, Ident) {
        let (tag, list, text) = (Ident::new(tag, span), tag_list(), name.unraw().to_string());
        let is_generic = self.type_params.is_some_and(|params| !params.is_empty());
        let is_imported = if is_member { is_imported(name) } else { quote!(true) };
        self.sites.add(span, |site| {
            let is_named = if is_member && is_generic { quote!((&#site).is_named()) } else { quote!(true) };
            quote_spanned!(site.span()=> __ka::tags::#tag(#site, #text, #is_named, #is_imported, #list);)
        })
    }

    fn path_site(&mut self, path: &ExprPath) -> (Site, Ident) {
        let name = &path.path.segments.last().expect("a path has a name").ident;
        self.routed_site("path", name, matches!(naming(path), Naming::Member), path.span())
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Both {
        let parentheses = call.paren_token.span.join();
        let mut function = &*call.func;
        while let Expr::Group(group) = function {
            function = &group.expr;
        }
        let path = match function {
            Expr::Path(path) if path.path.get_ident().is_none_or(|name| self.scopes.find(name).is_none()) => path,
            _ => return self.value_call(function, call),
        };
        let span = path.span();
        if let Some(owner) = path.path.segments.iter().rev().nth(1)
            && ["Vec", "Box", "String", "Rc", "Arc", "HashMap"].iter().any(|heap| owner.ident == heap)
        {
            return self.reject(path, "kernels have no heap; use an array such as `[0.0; 8]`, or a `View`");
        }
        if is_capitalised(&last_name(&path.path)) {
            return self.tuple_record(path, Some(call), Self::record_site);
        }
        let (arguments, tokens) = self.exprs(&call.args);
        let (twin, arguments_tokens) = (twin_path(path), quote_spanned!(parentheses=> (#(#tokens),*)));
        // Generic code has this for each literal, and nothing comes before a parameter's bounds.
        let is_literal = |params: &[String]| {
            let segments = &path.path.segments;
            segments.len() == 2 && segments[1].ident == "of" && params.iter().any(|param| segments[0].ident == param)
        };
        let (site, tokens) = if self.type_params.is_none_or(is_literal) {
            let (site, variable) = self.site("call", span);
            (site, quote_spanned!(span=> __ka::call(#variable, #twin #arguments_tokens)))
        } else if tokens.len() > MAX_ARGUMENTS {
            return self.reject(path, "a call in a kernel has at most 32 arguments; put some in a tuple or a struct");
        } else {
            let ((site, variable), pair) = (self.path_site(path), format_ident!("pair{}", tokens.len(), span = span));
            let function = quote_spanned!(span=> __ka::#pair(#variable, #path, #twin));
            (site, quote_spanned!(span=> __ka::users_call(#variable, #function #arguments_tokens)))
        };
        (node(ExprKind::Call(site, arguments), span), tokens)
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Both {
        let (span, method, turbofish) = (call.method.span(), twin_name(&call.method), &call.turbofish);
        if let (true, Some(text)) = (call.method == "expect", call.args.first().and_then(as_text)) {
            let option = &call.receiver;
            return self.expr(
                &parse_quote_spanned!(span=> #option.__ka_expect().unwrap_or_else(|| ::core::panic!("{}", #text))),
            );
        }
        let ((receiver, receiver_tokens), (arguments, tokens)) = (self.expr(&call.receiver), self.exprs(&call.args));
        let rest = quote_spanned!(span=> .#method #turbofish(#(#tokens),*));
        let (site, tokens) = if self.type_params.is_none() {
            let (site, variable) = self.site("call", span);
            (site, quote_spanned!(span=> __ka::call(#variable, #receiver_tokens #rest)))
        } else {
            let name = if call.method == "__ka_expect" { Ident::new("expect", span) } else { call.method.clone() };
            let (site, variable) = self.routed_site("method", &name, true, span);
            self.sites.rivals.add(&variable, name);
            let receiver = quote_spanned!(span=> (*__ka::receiver(#variable, &#receiver_tokens)));
            (site, quote_spanned!(span=> __ka::users_call(#variable, #receiver #rest)))
        };
        self.scopes.note_change(&receiver, Some(site));
        self.knowledge.note_call(site, &receiver, &call.method.to_string());
        (node(ExprKind::Method(site, receiver, arguments), span), tokens)
    }

    fn value_call(&mut self, function: &Expr, call: &syn::ExprCall) -> Both {
        let span = call.paren_token.span.join();
        let ((callee, mut callee_tokens), (arguments, tokens)) = (self.expr(function), self.exprs(&call.args));
        self.scopes.note_change(&callee, None);
        // The library calls an `FnOnce` once, and rustc has yet to find the traits of this body's own closures.
        let is_asked = self.type_params.is_some() && self.knowledge.of(&callee) != Known::Closure;
        let runs_as_copy = (is_asked && arguments.len() <= MAX_PROBED_ARITY).then(|| {
            let (site, variable) = self.probed_site("truth", "runs_as_copy", span);
            callee_tokens = quote_spanned!(span=> (*__ka::at(#variable, &#callee_tokens)));
            site
        });
        let tokens = quote_spanned!(span=> #callee_tokens(#(#tokens),*));
        (node(ExprKind::CallValue(runs_as_copy, callee, arguments), span), tokens)
    }

    pub(super) fn closure(&mut self, closure: &syn::ExprClosure) -> Both {
        let span = closure.inputs_begin.span;
        if let Some(token) = closure.asyncness {
            return self.reject(token, "kernel code cannot be `async`; launches are already asynchronous");
        }
        let opened = self.scopes.open();
        self.scopes.open_closure();
        self.sites.enter_closure();
        let ((params, param_tokens), ties): ((Vec<_>, Vec<_>), Vec<_>) =
            closure.inputs.iter().map(|input| self.irrefutable(input)).unzip();
        let bound = self.scopes.bound_since(opened);
        let named = |name: Ident| Some((self.scopes.find(&name)?.0, name.unraw().to_string()));
        let names = bound.into_iter().filter_map(named).collect();
        let (body, body_tokens) = self.expr(&closure.body);
        self.sites.leave_closure();
        let captures = self.scopes.close_closure(closure.capture.is_some());
        self.scopes.close(opened);
        let syn::ExprClosure { lifetimes, capture, output, .. } = closure;
        // A closure is borrow-checked apart from the function round it.
        let never_run: Expr = parse_quote_spanned!(span=> loop {});
        let tokens = quote!(#lifetimes #capture |#(#param_tokens),*| #output { #never_run; #(#ties)* #body_tokens });
        (
            node(ExprKind::Closure(Rc::new(Closure { moves: capture.is_some(), captures, params, names, body })), span),
            tokens,
        )
    }
}
