//! Finds the inherent methods that hide a trait's and have no twin.
//!
//! rustc would call the inherent method and a kernel the trait's, since only that has a twin. The question is put
//! in a module that sees no trait but one of its own, where `<Type>::name` is the inherent method or else a
//! constant of that trait. Such a module cannot name an impl's bounds, so it tries numbers for the type parameters.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Generics, ItemImpl, ItemTrait, TraitItem, Type, Visibility, parse_quote};

use crate::twin::{hidden, mentions, ungrouped};

const PRIMITIVES: [&str; 12] = ["f32", "f64", "i32", "u32", "i8", "u8", "i16", "u16", "i64", "u64", "isize", "usize"];
/// How many of the primitives are tried as the parameters of a generic type.
const TRIED_AS_PARAMETERS: usize = 3;

/// The constant by which an inherent method says that it has a twin.
pub fn mark_of(method: &Ident) -> Ident {
    format_ident!("__ka_{}_has_twin", method.unraw())
}

/// Some items, and for each name an expression beside them that says whether it is hidden.
#[derive(Default)]
struct Probe {
    items: TokenStream,
    answers: Vec<(Ident, TokenStream)>,
}

struct StaticLifetimes;

impl VisitMut for StaticLifetimes {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| parse_quote!('_));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = parse_quote!('static);
        }
    }
}

fn probe(names: &[Ident], generics: &Generics, ty: &Type) -> Option<Probe> {
    let path = match ungrouped(ty) {
        Type::Reference(reference) => return probe(names, generics, &reference.elem),
        Type::Path(path) if !names.is_empty() => &path.path,
        _ => return None,
    };
    // Naming a generic method is an error, and these types have many.
    let has_generic_methods = ["Option", "Range", "RangeInclusive", "bool"];
    if path.segments.last().is_some_and(|last| has_generic_methods.iter().any(|name| last.ident == name)) {
        return None;
    }
    let is_blanket = generics.type_params().any(|param| path.is_ident(&param.ident));
    let tried = match generics.type_params().next() {
        None => 1,
        Some(_) if is_blanket => PRIMITIVES.len(),
        Some(_) => TRIED_AS_PARAMETERS,
    };
    let params = arguments(generics, None)?;
    let (mut subjects, mut answers) = (TokenStream::new(), vec![quote!(false); names.len()]);
    let marks: Vec<Ident> = names.iter().map(mark_of).collect();
    for primitive in &PRIMITIVES[..tried] {
        let (tried, hidden) =
            (arguments(generics, Some(&format_ident!("{primitive}")))?, format_ident!("IN_{primitive}"));
        subjects.extend(quote! {
            pub const #hidden: &[bool] = &[#(
                ::core::mem::size_of_val(&<Subject<{
                    <Fit<Impl, #tried>>::FITS && !<Subject<{ <Fit<Impl, #tried>>::FITS }, Impl, #tried>>::#marks
                }, Impl, #tried>>::#names) == 0
            ),*];
        });
        let is_self = is_blanket
            .then(|| quote!(&& __ka_type.rsplit(['&', ' ']).next() == ::core::option::Option::Some(#primitive)));
        for (place, answer) in answers.iter_mut().enumerate() {
            answer.extend(quote!(|| __ka_probe::#hidden[#place] #is_self));
        }
    }
    let (mut generics, mut ty) = (generics.clone(), Type::Path(parse_quote!(#path)));
    StaticLifetimes.visit_type_mut(&mut ty);
    let (own, clause) = (["Self".to_owned()], generics.make_where_clause());
    clause.predicates = clause.predicates.iter().filter(|bound| !mentions(quote!(#bound), &own)).cloned().collect();
    if mentions(quote!(#generics), &own) {
        return None;
    }
    let ((generics, _, clause), hidden) = (generics.split_for_impl(), hidden());
    let items = quote! {
        #hidden
        #[allow(unstable_name_collisions)]
        #[no_implicit_prelude]
        mod __ka_probe {
            use ::ka::__private::hiding::{Fit, Misfit as _, Subject};

            pub(super) struct Impl;
            trait Absent { #(const #names: u8 = 0; const #marks: bool = false;)* }
            impl<T: ?::core::marker::Sized> Absent for T {}
            #subjects
        }
        #hidden
        impl #generics ::ka::__private::hiding::Implementor<#params> for __ka_probe::Impl #clause { type Type = #ty; }
    };
    Some(Probe { items, answers: names.iter().cloned().zip(answers).collect() })
}

/// Some generic parameters as one type, or with a primitive the arguments to try for them.
fn arguments(generics: &Generics, primitive: Option<&Ident>) -> Option<TokenStream> {
    let parts = generics.params.iter().map(|param| {
        Some(match (param, primitive) {
            (GenericParam::Lifetime(syn::LifetimeParam { lifetime, .. }), None) => quote!(&#lifetime ()),
            (GenericParam::Lifetime(_), Some(_)) => quote!(&'static ()),
            (GenericParam::Type(syn::TypeParam { ident, .. }), None) => quote!(*const #ident),
            (GenericParam::Type(_), Some(primitive)) => quote!(*const #primitive),
            (GenericParam::Const(param), _) if !mentions(quote!(#param), &["usize".to_owned()]) => return None,
            (GenericParam::Const(syn::ConstParam { ident, .. }), None) => quote!([(); #ident]),
            (GenericParam::Const(_), Some(_)) => quote!([(); 1]),
        })
    });
    parts.collect::<Option<Vec<_>>>().map(|parts| quote!((#(#parts,)*)))
}

/// An item that fails to compile if a type hides one of these methods of a standard trait.
pub fn refuse_hiding(names: &[Ident], generics: &Generics, ty: &Type) -> TokenStream {
    let Some(Probe { items, answers }) = probe(names, generics, ty) else { return TokenStream::new() };
    let refusals = answers.iter().map(|(name, is_hidden)| {
        let message = format!(
            "this type has its own `{name}`, which is not `#[device]`, so kernels would call the standard trait's; \
             put `#[device]` on the impl that has it, or rename it"
        );
        quote_spanned!(name.span()=> if #is_hidden { ::core::panic!(#message) })
    });
    quote!(const _: () = { #items #(#refusals)* };)
}

/// A macro with the name of a trait, which hands the names of its methods to its impls.
pub fn method_list(definition: &ItemTrait) -> TokenStream {
    let names = definition.items.iter().filter_map(|member| match member {
        TraitItem::Fn(method) => Some(&method.sig.ident),
        _ => None,
    });
    // Exported macros share one namespace, and `macro_rules!` can write the same trait in many modules.
    static TRAITS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let (name, visibility) = (&definition.ident, &definition.vis);
    let unique = format_ident!("__ka_{}_{}", name.unraw(), TRAITS.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    let export = matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    quote! {
        #[doc(hidden)]
        #[allow(unused, non_local_definitions)]
        #export
        macro_rules! #unique {
            ($($question:tt)*) => { ::ka::__private::is_hidden! { $($question)* #(#names)* } };
        }
        #[doc(hidden)]
        #[allow(unused)]
        #visibility use #unique as #name;
    }
}

/// Defines `__ka_is_hidden(method, type_name)` for an impl of a user's trait. It must lie outside the impl, inside
/// which even a module sees the trait.
pub fn ask_trait(block: &ItemImpl) -> TokenStream {
    let Some((mut path, _)) = block.trait_.clone() else { return TokenStream::new() };
    path.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
    let (ty, (generics, _, clause)) = (&block.self_ty, block.generics.split_for_impl());
    quote!(#path! { impl #generics #ty #clause {} })
}

/// What [`ask_trait`] asks, and the names that the trait's macro adds.
pub struct Question {
    block: ItemImpl,
    names: Vec<Ident>,
}

impl Parse for Question {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut question = Self { block: input.parse()?, names: Vec::new() };
        while !input.is_empty() {
            let name = input.parse()?;
            // `#[cfg]` can give two methods one name.
            if !question.names.contains(&name) {
                question.names.push(name);
            }
        }
        Ok(question)
    }
}

impl Question {
    pub fn answer(&self) -> TokenStream {
        let Probe { items, answers } =
            probe(&self.names, &self.block.generics, &self.block.self_ty).unwrap_or_default();
        let (names, answers): (Vec<String>, Vec<TokenStream>) =
            answers.into_iter().map(|(name, is_hidden)| (name.unraw().to_string(), is_hidden)).unzip();
        let hidden = hidden();
        quote! {
            #items
            #hidden
            fn __ka_is_hidden(__ka_method: &str, __ka_type: &str) -> bool {
                match __ka_method { #(#names => #answers,)* _ => false }
            }
        }
    }
}
