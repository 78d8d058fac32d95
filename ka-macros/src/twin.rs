//! Generates a function's twin.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, FnArg, Pat, ReturnType, Safety, Signature, Type, parse_quote};

use crate::Errors;
use crate::body;
use crate::original::Owner;

/// The name of a method's twin. It is chosen to explain rustc's error when there is none.
pub fn twin_name(method: &Ident) -> Ident {
    format_ident!("{}_marked_as_device", method.unraw(), span = method.span())
}

/// The name of a free function's twin, which an import of the function under another name must not change.
pub fn free_twin_name(function: &Ident) -> Ident {
    Ident::new("marked_as_device", function.span())
}

/// An identifier that cannot clash with the user's variables.
pub fn private_ident(name: impl std::fmt::Display) -> Ident {
    Ident::new(&format!("__ka_{name}"), Span::mixed_site())
}

/// Keeps generated items out of docs and lints: the original gets those.
pub fn hidden() -> TokenStream {
    quote! {
        #[doc(hidden)]
        #[allow(unused, unreachable_code, nonstandard_style, deprecated, irrefutable_let_patterns)]
        #[allow(non_shorthand_field_patterns)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

/// The `#[cfg]`s among some attributes.
pub fn conditions(attributes: &[Attribute]) -> TokenStream {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).map(ToTokens::to_token_stream).collect()
}

/// A type without the invisible brackets of a `macro_rules!` fragment.
pub fn ungrouped(ty: &Type) -> &Type {
    if let Type::Group(group) = ty { ungrouped(&group.elem) } else { ty }
}

/// Whether some tokens have one of these names.
pub fn mentions(tokens: TokenStream, names: &[String]) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(ident) => names.iter().any(|name| ident == name),
        proc_macro2::TokenTree::Group(group) => mentions(group.stream(), names),
        _ => false,
    })
}

/// What matters of the items round a user's body.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The names that stand for any type. With `impl` among them, a parameter's type has no name.
    pub type_params: Vec<String>,
}

impl Surroundings {
    pub fn and_generics(mut self, generics: &syn::Generics) -> Self {
        self.type_params.extend(generics.type_params().map(|param| param.ident.to_string()));
        self
    }

    pub fn and_signature(mut self, signature: &Signature) -> Self {
        let unnamed = ["impl".to_owned()];
        self.type_params
            .extend(unnamed.clone().into_iter().filter(|_| mentions(signature.inputs.to_token_stream(), &unnamed)));
        self.and_generics(&signature.generics)
    }
}

/// What a twin hands to the runtime.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A user's code.
    User(&'a Block, &'a Surroundings),
    /// The library's code: it is never fused, and its faults name the caller's line.
    Library(&'a Block),
    /// An operation that lowering knows.
    Intrinsic(&'a Expr),
}

/// Rejects what no kernel function can be.
pub fn check_signature(signature: &Signature, errors: &mut Errors) {
    if let Some(token) = &signature.asyncness {
        errors.add(token, "kernel code cannot be `async`; launches are already asynchronous");
    }
    if let Some(abi) = &signature.abi {
        errors.add(abi, "kernel code cannot be `extern`; let a plain function call it");
    }
    if let Safety::Unsafe(token) = &signature.safety {
        errors.add(token, "kernel code cannot be `unsafe`; bounds checks are removed where they are proven needless");
    }
    if let ReturnType::Type(_, ty) = &signature.output
        && matches!(**ty, Type::Never(_))
    {
        errors.add(ty, "a device function cannot return `!`; call `panic!` where it is needed");
    }
    Unsupported(errors).visit_signature_mut(&mut signature.clone());
}

/// Finds types that no device has, and attributes that would change the code without the tree's knowing.
pub struct Unsupported<'a>(pub &'a mut Errors);

impl VisitMut for Unsupported<'_> {
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if attribute.path().is_ident("cfg") || attribute.path().is_ident("cfg_attr") {
            self.0.add(attribute, "`#[cfg]` does not work inside kernel code; write `if cfg!(..)`");
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::TraitObject(_) => self.0.add(&ty, "kernels have no `dyn`; use a generic parameter or an enum"),
            Type::FnPtr(_) => self.0.add(&ty, "kernels have no function pointers; use `impl Fn`"),
            Type::Ptr(_) => self.0.add(&ty, "kernels have no raw pointers; use a `View` or a reference"),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

/// Removes `#[unroll]`, which only the twin understands, from the original. It also keeps the original from printing
/// when the `check` device runs it.
pub struct WithoutHints;

impl VisitMut for WithoutHints {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| !attribute.path().is_ident("unroll"));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Macro(call) = expr
            && let Some(once) = printing_once(&call.mac)
        {
            *expr = once;
        }
    }

    fn visit_stmt_mut(&mut self, stmt: &mut syn::Stmt) {
        visit_mut::visit_stmt_mut(self, stmt);
        if let syn::Stmt::Macro(call) = stmt
            && let Some(once) = printing_once(&call.mac)
        {
            let attributes = &call.attrs;
            *stmt = parse_quote!(#(#attributes)* #once;);
        }
    }

    // An inner item has a macro of its own.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// A call of `println!` or its kin that evaluates its arguments always, and prints only outside the `check` device.
fn printing_once(call: &syn::Macro) -> Option<Expr> {
    let (syn::Macro { path, tokens, .. }, text) = (call, private_ident("text"));
    let arguments = if tokens.is_empty() { quote!("") } else { tokens.clone() };
    ["print", "println", "eprint", "eprintln"].contains(&body::last_name(path).as_str()).then(
        || parse_quote!(::ka::__private::print_once(::core::format_args!(#arguments), |#text| #path!("{}", #text))),
    )
}

/// Gives the parameters plain names. Returns their patterns, and an expression for the site of each.
pub fn name_params(signature: &mut Signature) -> Vec<(Pat, TokenStream)> {
    let name = |(number, input): (usize, &mut FnArg)| match input {
        FnArg::Receiver(receiver) => {
            let (mutability, token) = (receiver.mutability.take(), receiver.self_token);
            (parse_quote!(#mutability #token), quote!(::ka::__private::site_of(&#token)))
        }
        FnArg::Typed(typed) => {
            let name = private_ident(format_args!("argument{number}"));
            (std::mem::replace(&mut *typed.pat, parse_quote!(#name)), quote!(::ka::__private::site_of(&#name)))
        }
    };
    signature.inputs.iter_mut().enumerate().map(name).collect()
}

/// The twin of a function, or with no source its declaration in a trait.
pub fn twin(original: &Signature, owner: &Owner, source: Option<Source>, errors: &mut Errors) -> TokenStream {
    let known_errors = errors.0.len();
    check_signature(original, errors);
    let name = if matches!(owner, Owner::None { .. }) { free_twin_name } else { twin_name }(&original.ident);
    let mut signature = Signature { constness: None, asyncness: None, abi: None, ident: name, ..original.clone() };
    let params = name_params(&mut signature);
    let returns: Type = match &signature.output {
        ReturnType::Type(_, ty) if !matches!(**ty, Type::Never(_)) => (**ty).clone(),
        _ => parse_quote!(()),
    };
    let (receiver, opaque) =
        (owner.receiver(original), mentions(quote!(#returns), &["impl".to_owned()]).then(|| quote!(true)));
    let output = quote!(::ka::__private::SignedTwin<impl ::ka::__private::Body, #returns, #receiver, #opaque>);
    signature.output = ReturnType::Type(Default::default(), Box::new(Type::Verbatim(output)));
    let Some(source) = source else { return quote!(#signature;) };
    let mut body = twin_body(original, params, closure_arity(&returns), source, Some(owner), errors);
    if errors.0.len() > known_errors {
        // Its callers then get no further errors.
        body = quote!(::ka::__private::signed_twin(|_| loop {}));
    }
    quote!(#signature { #body })
}

/// How many parameters a result of type `impl Fn(..)` has, unless it names references or lifetimes.
///
/// A function pointer stands for such a result in the twin. The copy's own closure captures sites, and their types may
/// borrow from locals, which the hidden type of an `impl` cannot.
fn closure_arity(returns: &Type) -> Option<usize> {
    let Type::ImplTrait(opaque) = returns else { return None };
    let syn::TypeParamBound::Trait(bound) = opaque.bounds.first()? else { return None };
    let syn::PathArguments::Parenthesized(params) = &bound.path.segments.last()?.arguments else { return None };
    (!returns.to_token_stream().to_string().contains(['&', '\''])).then(|| params.inputs.len())
}

/// An expression of type `Twin` for a function with these parameters, which may return a closure of some arity.
pub fn twin_body(
    original: &Signature,
    params: Vec<(Pat, TokenStream)>,
    closure_arity: Option<usize>,
    source: Source,
    owner: Option<&Owner>,
    errors: &mut Errors,
) -> TokenStream {
    let (patterns, sites): (Vec<Pat>, Vec<TokenStream>) = params.into_iter().unzip();
    let names: Vec<Ident> = (0..sites.len()).map(|number| private_ident(format_args!("param{number}"))).collect();
    let returns = private_ident("returns");
    let first = names.first().unwrap_or(&returns);
    let mut translate =
        |block, type_params| body::function(original, patterns.iter().zip(&names), block, type_params, errors);
    let code = match source {
        Source::Intrinsic(intrinsic) => quote!(__ka::Code::Intrinsic(#intrinsic)),
        Source::User(block, around) => translate(block, Some(&around.type_params[..])).into_code(&returns),
        Source::Library(block) => translate(block, None).into_code(&returns),
    };
    let returning = closure_arity.map(|arity| format_ident!("returning{arity}")).into_iter();
    // Probes in the copy need the result's type before rustc would get it from the twin's.
    let result = match &original.output {
        ReturnType::Type(_, ty) if !mentions(quote!(#ty), &["impl".to_owned()]) => quote!(#ty),
        _ => quote!(_),
    };
    let of = owner.and_then(|owner| owner.original(original, &names));
    let make = if owner.is_some() { quote!(signed_twin) } else { quote!(twin) };
    quote! {
        #(let #names = #sites;)*
        ::ka::__private::#make(move |#returns| {
            use ::ka::__private::{self as __ka, methods::*};
            let #returns: __ka::Site<#result> = #returns;
            #(let #returns = __ka::#returning(#returns);)*
            __ka::callee(#first, #returns, #code) #of
        })
    }
}
