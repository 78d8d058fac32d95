//! `#[kernel]`.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    Expr, FnArg, GenericParam, Generics, ItemFn, LitStr, Pat, PathArguments, ReturnType, Signature, Type,
    TypeParamBound, WherePredicate, parse_quote,
};

use crate::Errors;
use crate::mirror::{AddMirrors, require_standard_traits};
use crate::twin::{self, Source, Surroundings, WithoutHints, hidden, private_ident, ungrouped};

#[derive(Default)]
struct Options {
    group: Option<Expr>,
    fused: bool,
    /// `partial_groups` or `whole_groups`.
    edges: Option<Ident>,
}

impl Options {
    fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("group") {
                options.group = Some(option.value()?.parse()?);
            } else if option.path.is_ident("float") {
                let mode: LitStr = option.value()?.parse()?;
                options.fused = match mode.value().as_str() {
                    "strict" => false,
                    "fused" | "fast" => true,
                    _ => return Err(syn::Error::new(mode.span(), r#"`float` is "strict", "fused" or "fast""#)),
                };
            } else if option.path.is_ident("partial_groups") || option.path.is_ident("whole_groups") {
                if options.edges.replace(option.path.require_ident()?.clone()).is_some() {
                    return Err(option.error("a kernel has either `partial_groups` or `whole_groups`"));
                }
            } else {
                return Err(
                    option.error("a kernel's options are `group`, `float`, `partial_groups` and `whole_groups`")
                );
            }
            Ok(())
        });
        errors.0.extend(parser.parse2(tokens).err());
        options
    }
}

pub fn expand(options: TokenStream, mut function: ItemFn) -> TokenStream {
    let mut errors = Errors::default();
    let Options { group, fused, edges } = Options::parse(options, &mut errors);
    let Some((item_type, rank)) = item_param(&function.sig) else {
        let message = "a kernel's first parameter is its work item, such as `item: Item<2>`";
        errors.add(
            function.sig.inputs.first().map_or(quote_spanned!(function.sig.ident.span()=> _), |i| quote!(#i)),
            message,
        );
        WithoutHints.visit_block_mut(&mut function.block);
        return quote!(#function #errors);
    };
    if let ReturnType::Type(_, ty) = &function.sig.output {
        errors.add(ty, "a kernel returns nothing; write results to a `&mut View`");
    }
    twin::check_signature(&function.sig, &mut errors);

    let (name, signature) = (function.sig.ident.clone(), &function.sig);
    let checks = require_standard_traits(&mut parse_quote!(#signature {}));
    let mut host = Signature { asyncness: None, ..function.sig.clone() };
    AddMirrors.visit_signature_mut(&mut host);
    let mut params = twin::name_params(&mut host);
    params[0].1 = quote!(::ka::__private::Site::<#item_type>(::ka::__private::Unknown));
    host.inputs = host.inputs.into_iter().skip(1).collect();
    let original = private_ident("original");
    let mut run_original = call_of_original(&original, &host);
    let arguments = host_params(&mut host, &mut params[1..]);
    host.output = parse_quote!(-> ::ka::Call<#name, impl ::ka::__private::Arguments, #rank>);

    let surroundings = Surroundings::default().and_signature(&function.sig);
    let mut body =
        twin::twin_body(&function.sig, params, None, Source::User(&function.block, &surroundings), None, &mut errors);
    if !errors.0.is_empty() {
        (body, run_original) = (quote!(::ka::__private::twin(|_| loop {})), quote!(|_, _| ()));
    }
    let group = group.map(|group| quote_spanned!(group.span()=> .in_groups_of(#group)));
    let edges = edges.map(|edges| quote!(.#edges()));
    let ItemFn { attrs, vis, .. } = function.clone();
    let (hidden, twin) = (hidden(), private_ident("twin"));
    let allowances = hidden.clone().into_iter().skip(2).collect::<TokenStream>();
    function.attrs.clear();
    function.vis = syn::Visibility::Inherited;
    function.sig.ident = Ident::new(&original.to_string(), name.span());
    WithoutHints.visit_block_mut(&mut function.block);
    quote! {
        #(#attrs)*
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #vis #host {
            // rustc checks the body as the user wrote it, borrows included, and the `check` device runs it.
            #[allow(dead_code)] #function
            #allowances
            let #twin: ::ka::__private::Twin<_, ()> = { #body };
            ::ka::__private::kernel_call::<#name, _, _, #rank>(#twin, #fused, #arguments, #run_original) #group #edges
        }
        #hidden #vis enum #name {}
        #checks
        #errors
    }
}

/// A closure that calls the user's function with an item and the nested pairs of `host_params`.
fn call_of_original(original: &Ident, host: &Signature) -> TokenStream {
    let (item, mut pairs, mut arguments) = (private_ident("item"), quote!(()), Vec::new());
    for (number, input) in host.inputs.iter().enumerate().rev() {
        let FnArg::Typed(typed) = input else { continue };
        let name = private_ident(format_args!("value{number}"));
        pairs = quote!((#name, #pairs));
        let is_function = function_params(&typed.ty, &host.generics).is_some();
        arguments.insert(0, if is_function { quote!(::ka::__private::host_function(#name)) } else { quote!(#name) });
    }
    let generics = host.generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    quote!(|#item, #pairs| #original::<#(#generics),*>(#item, #(#arguments),*))
}

/// The type of the first parameter and its rank, if it is an `Item`.
fn item_param(signature: &Signature) -> Option<(Type, TokenStream)> {
    let FnArg::Typed(first) = signature.inputs.first()? else { return None };
    let Type::Path(path) = ungrouped(&first.ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Item")?;
    let rank = match &last.arguments {
        PathArguments::AngleBracketed(list) => list.args.first().map(|rank| quote!(#rank))?,
        _ => quote!(1),
    };
    Some(((*first.ty).clone(), rank))
}

/// Makes the parameters fit for the host, and returns their values as nested pairs.
fn host_params(host: &mut Signature, params: &mut [(Pat, TokenStream)]) -> TokenStream {
    let mut arguments = quote!(());
    for (input, (pattern, site)) in host.inputs.iter_mut().zip(params).rev() {
        let FnArg::Typed(typed) = input else { continue };
        // Docs and editors show the user's names.
        if let Pat::Ident(binding) = pattern {
            let name = &binding.ident;
            *typed.pat = parse_quote!(#name);
        }
        let (name, ty) = (&typed.pat, &mut *typed.ty);
        if let Some(params) = function_params(ty, &host.generics) {
            *ty = parse_quote!(::ka::Func<(#(#params,)*), #ty, impl ::ka::DeviceType>);
            *site = quote!(::ka::__private::site_of(&*#name));
        } else {
            require_device_type(ty, &mut host.generics);
            *site = quote!(::ka::__private::site_of(&#name));
        }
        let argument = quote_spanned!(ty.span()=> ::ka::__private::argument::<_>(#name));
        arguments = quote!((#argument, #arguments));
    }
    arguments
}

/// The types of the parameters, if a type is bounded by `Fn`.
fn function_params(ty: &Type, generics: &Generics) -> Option<Vec<Type>> {
    let bounds: Vec<&TypeParamBound> = match (ungrouped(ty), type_param(ty, generics)) {
        (Type::ImplTrait(ty), _) => ty.bounds.iter().collect(),
        (_, name) => {
            let own = generics.type_params().filter(|param| Some(&param.ident) == name).flat_map(|param| &param.bounds);
            let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
            let in_clause = predicates.filter_map(|predicate| match predicate {
                WherePredicate::Type(bounded)
                    if name.is_some() && type_param(&bounded.bounded_ty, generics) == name =>
                {
                    Some(&bounded.bounds)
                }
                _ => None,
            });
            own.chain(in_clause.flatten()).collect()
        }
    };
    bounds.into_iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        let PathArguments::Parenthesized(list) = &bound.path.segments.last()?.arguments else { return None };
        let mut params: Vec<Type> = list.inputs.iter().map(|input| input.ty.clone()).collect();
        params.iter_mut().for_each(|param| ElidedLifetimes.visit_type_mut(param));
        Some(params)
    })
}

struct ElidedLifetimes;

impl VisitMut for ElidedLifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = parse_quote!('_);
    }
}

fn type_param<'a>(ty: &Type, generics: &'a Generics) -> Option<&'a Ident> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    generics.type_params().map(|param| &param.ident).find(|name| path.path.is_ident(*name))
}

/// Spares the user the bound on generic arguments, which they can never do without.
fn require_device_type(ty: &mut Type, generics: &mut Generics) {
    if let Some(name) = type_param(ty, generics).cloned() {
        generics.make_where_clause().predicates.push(parse_quote!(#name: ::ka::DeviceType));
    }
    match ty {
        Type::ImplTrait(inner) => {
            inner.bounds.push(parse_quote!(::ka::DeviceType));
            *ty = parse_quote!((#inner));
        }
        Type::Reference(syn::TypeReference { elem, .. })
        | Type::Array(syn::TypeArray { elem, .. })
        | Type::Paren(syn::TypeParen { elem, .. })
        | Type::Group(syn::TypeGroup { elem, .. }) => require_device_type(elem, generics),
        Type::Tuple(tuple) => tuple.elems.iter_mut().for_each(|part| require_device_type(part, generics)),
        Type::Path(path) => {
            if let Some(last) = path.path.segments.last_mut().filter(|last| last.ident == "Option")
                && let PathArguments::AngleBracketed(list) = &mut last.arguments
                && let Some(syn::GenericArgument::Type(inner)) = list.args.first_mut()
            {
                require_device_type(inner, generics);
            }
        }
        _ => {}
    }
}
