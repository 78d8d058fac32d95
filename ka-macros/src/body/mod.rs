//! Translates a body into a tree for the runtime and a tagged copy for rustc.

mod call;
mod control;
mod expr;
mod format;
mod items;
mod known;
mod literal;
mod macros;
mod pattern;
mod rivals;
mod scope;
mod sites;
mod variant;

use ka_syntax::{Expr, ExprKind, Function, Pattern, Site};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;

pub use self::call::last_name;
use self::known::Knowledge;
use self::pattern::Probe;
use self::scope::Scopes;
use self::sites::{Sites, tag_list};
use crate::Errors;
use crate::twin::Unsupported;

/// The most parameters of a function or a constructor that the runtime's probes take.
const MAX_PROBED_ARITY: usize = 12;

/// A translated function.
pub struct Translation {
    function: Function,
    /// The statements of the copy.
    copy: TokenStream,
    sites: Sites,
    is_users: bool,
}

impl Translation {
    /// An expression of type `Code` that holds the tree, the copy and the tags.
    pub fn into_code(self, returns: &Ident) -> TokenStream {
        let syntax = Literal::byte_string(&self.function.encode());
        let file = if self.is_users { quote!(::core::file!()) } else { quote!("") };
        let tags = self.sites.finish(returns, &self.copy);
        quote!(__ka::Code::Source { syntax: #syntax, file: #file, tags: #tags })
    }
}

/// Something as a tree and as tokens of the copy.
type Both<T = Expr> = (T, TokenStream);

struct Translator<'a> {
    errors: &'a mut Errors,
    scopes: Scopes,
    /// In a user's code, the names that stand for any type.
    type_params: Option<&'a [String]>,
    sites: Sites,
    knowledge: Knowledge,
    conditions: Vec<(u32, String)>,
    /// Those of the pattern that is being read.
    probes: Vec<Probe>,
}

/// Translates a function whose parameters have these patterns and these sites.
pub fn function<'a>(
    signature: &syn::Signature,
    params: impl Iterator<Item = (&'a syn::Pat, &'a Ident)>,
    block: &syn::Block,
    type_params: Option<&[String]>,
    errors: &mut Errors,
) -> Translation {
    Unsupported(errors).visit_block_mut(&mut block.clone());
    let mut translator = Translator::new(errors, Scopes::default(), type_params);
    let (mut trees, mut copy) = (Vec::new(), TokenStream::new());
    let is_number = |bound: &syn::TypeParamBound| ["Float", "Number"].contains(&quote!(#bound).to_string().as_str());
    let numbers = signature.generics.type_params().filter(|param| param.bounds.iter().any(is_number));
    translator.knowledge.number_params = numbers.map(|param| param.ident.to_string()).collect();
    for ((pattern, site), input) in params.zip(&signature.inputs) {
        let ((tree, tokens), ties) = translator.irrefutable(pattern);
        if let syn::FnArg::Typed(typed) = input {
            translator.knowledge.note_binding(&tree, translator.knowledge.of_type(&typed.ty));
        }
        let name =
            if let syn::Pat::Ident(binding) = pattern { binding.ident.to_token_stream() } else { quote!(#pattern) };
        trees.push((name.to_string(), tree));
        copy.extend(quote!(let #tokens = __ka::value_at(#site); #ties));
    }
    let (body, tokens) = translator.block(block);
    translator.finish(signature.ident.unraw().to_string(), trees, body, quote!(#copy #tokens))
}

/// Translates the argument of `func!` into a function from its captures to itself. Returns the captures too.
pub fn host_function(
    function: &syn::Expr,
    original: &Ident,
    captured: &Ident,
    errors: &mut Errors,
) -> (Translation, Vec<Ident>) {
    Unsupported(errors).visit_expr_mut(&mut function.clone());
    let closure = if let syn::Expr::Closure(closure) = function { Some(closure) } else { None };
    let mut translator = Translator::new(errors, Scopes::inside_host(closure.is_some()), Some(&[]));
    let (body, tokens) = translator.expr(function);
    let copy = match closure {
        Some(closure) => {
            let like = format_ident!("like{}", closure.inputs.len());
            quote!(__ka::#like(#original, #tokens);)
        }
        None => quote!(__ka::is(#original, #tokens);),
    };
    let by_reference = closure.is_some_and(|closure| closure.capture.is_none());
    let captures = translator.scopes.host_captures();
    let (mut params, mut tokens) = (Vec::new(), quote!(_));
    for (name, local) in captures.iter().rev() {
        let (binding, sign) = if by_reference {
            (ka_syntax::Binding::Borrowed, quote!(&))
        } else {
            (ka_syntax::Binding::Plain, quote!())
        };
        params.insert(0, (name.unraw().to_string(), Pattern::Bind(*local, binding, None, Box::new(Pattern::Any))));
        tokens = quote!((#sign #name, #tokens));
    }
    let translation =
        translator.finish("func!".to_owned(), params, body, quote!(let #tokens = __ka::value_at(#captured); #copy));
    (translation, captures.into_iter().map(|(name, _)| name).collect())
}

/// A field's name as the tree spells it.
pub fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(number) => number.index.to_string(),
    }
}

fn node(kind: ExprKind, span: Span) -> Expr {
    Expr { kind: Box::new(kind), line: span.start().line as u32 }
}

fn unit(span: Span) -> Expr {
    node(ExprKind::Tuple(Vec::new()), span)
}

impl<'a> Translator<'a> {
    fn new(errors: &'a mut Errors, scopes: Scopes, type_params: Option<&'a [String]>) -> Self {
        Self {
            errors,
            scopes,
            type_params,
            sites: Sites::default(),
            knowledge: Knowledge::default(),
            conditions: Vec::new(),
            probes: Vec::new(),
        }
    }

    fn finish(self, name: String, params: Vec<(String, Pattern)>, body: Expr, copy: TokenStream) -> Translation {
        let function = Function { name, params, conditions: self.conditions, body };
        let copy = [self.scopes.checks, copy].into_iter().collect();
        Translation { function, copy, sites: self.sites, is_users: self.type_params.is_some() }
    }

    /// A new site whose tag the runtime's function of this name makes.
    fn site(&mut self, tag: &str, span: Span) -> (Site, Ident) {
        let (tag, list) = (Ident::new(tag, span), tag_list());
        self.sites.add(span, |site| quote_spanned!(site.span()=> __ka::tags::#tag(#site, #list);))
    }

    /// As `site`, for a function that also takes the answer of one of the runtime's probes.
    fn probed_site(&mut self, tag: &str, probe: &str, span: Span) -> (Site, Ident) {
        let (tag, probe, list) = (Ident::new(tag, span), Ident::new(probe, span), tag_list());
        self.sites.add(span, |site| quote_spanned!(site.span()=> __ka::tags::#tag(#site, (&#site).#probe(), #list);))
    }

    /// As `site`, for a tag that needs a mirror of an operator's trait, and may take a probe's answer.
    fn operator_site(&mut self, tag: &str, probe: Option<&str>, span: Span) -> (Site, Ident) {
        let (tag, list) = (Ident::new(tag, span), tag_list());
        // The library's code has no original to agree with, so its mirrors may infer types.
        let mut gate = if self.type_params.is_some() { Literal::i32_unsuffixed(0) } else { Literal::i32_suffixed(0) };
        self.sites.add(span, |site| {
            gate.set_span(site.span());
            let answer = probe
                .map(|probe| Ident::new(probe, span))
                .map(|probe| quote_spanned!(site.span()=> (&#site).#probe(),));
            quote_spanned!(site.span()=> __ka::tags::#tag(#site, #gate, #answer #list);)
        })
    }

    /// Reports unsupported code, and goes on so as to find more.
    fn reject(&mut self, tokens: impl ToTokens, message: &str) -> Both {
        let span = tokens.span();
        self.errors.add(tokens, message);
        (unit(span), quote!(()))
    }
}
