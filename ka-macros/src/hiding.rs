//! Finds the inherent methods that hide a trait's and have no twin.
//!
//! rustc would call the inherent method and a kernel the trait's, since only that has a twin. The question is put
//! in a module that sees no trait but one of its own, where `<Type>::name` is the inherent method or else a
//! constant of that trait. Such a module cannot name an impl's bounds, so it asks about the first primitive that
//! meets them, and then with `_` for the parameters, which finds the impls for all other arguments.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Generics, ItemImpl, ItemTrait, TraitItem, Type, Visibility, WherePredicate, parse_quote};

use crate::body::last_name;
use crate::twin::{hidden, mentions, private_ident, ungrouped};

const PRIMITIVES: [&str; 12] = ["f32", "f64", "i32", "u32", "i8", "u8", "i16", "u16", "i64", "u64", "isize", "usize"];

/// The standard types that kernels have, each with the inherent methods that cannot be asked about: they have
/// parameters to infer, or only some arguments of the type have them.
const STANDARD: [(&str, &str, &str); 8] = [
    ("bool", "bool", "then then_some"),
    ("Ordering", "::core::cmp::Ordering", "then_with"),
    ("Range", "::core::ops::Range<i32>", "contains"),
    ("RangeInclusive", "::core::ops::RangeInclusive<i32>", "contains"),
    ("[;]", "[i32; 1]", "map"),
    (
        "Option",
        "::core::option::Option<i32>",
        "and and_then as_deref as_deref_mut cloned copied filter flatten get_or_insert_with inspect is_none_or \
         is_some_and map map_or map_or_else ok_or ok_or_else or_else take_if transpose unwrap_or_else unzip zip",
    ),
    (
        "Result",
        "::core::result::Result<i32, i32>",
        "and and_then as_deref as_deref_mut cloned copied flatten inspect inspect_err is_err_and is_ok_and map \
         map_err map_or map_or_else or or_else transpose unwrap_or_else",
    ),
    (
        "[]",
        "[i32]",
        "align_to align_to_mut array_windows as_array as_chunks as_chunks_mut as_chunks_unchecked \
         as_chunks_unchecked_mut as_flattened as_flattened_mut as_mut_array as_rchunks as_rchunks_mut binary_search_by \
         binary_search_by_key chunk_by chunk_by_mut concat connect copy_within eq_ignore_ascii_case escape_ascii \
         fill_with first_chunk first_chunk_mut get get_disjoint_mut get_disjoint_unchecked_mut get_mut get_unchecked \
         get_unchecked_mut is_ascii is_sorted_by is_sorted_by_key join last_chunk last_chunk_mut make_ascii_lowercase \
         make_ascii_uppercase partition_point rsplit rsplit_mut rsplitn rsplitn_mut select_nth_unstable_by \
         select_nth_unstable_by_key sort_by sort_by_cached_key sort_by_key sort_unstable_by sort_unstable_by_key split \
         split_first_chunk split_first_chunk_mut split_inclusive split_inclusive_mut split_last_chunk \
         split_last_chunk_mut split_mut split_off split_off_mut splitn splitn_mut strip_prefix strip_suffix trim_ascii \
         trim_ascii_end trim_ascii_start",
    ),
];

/// The constant by which an inherent method says that it has a twin.
pub fn mark_of(method: &Ident) -> Ident {
    format_ident!("__ka_{}_has_twin", method.unraw())
}

/// Some items, and for each name an expression beside them that says whether it is hidden.
#[derive(Default)]
struct Probe {
    items: TokenStream,
    answers: Vec<TokenStream>,
}

/// A module that sees no trait with these names but its own.
fn module(names: &[Ident], contents: TokenStream) -> TokenStream {
    let (marks, hidden) = (names.iter().map(mark_of), hidden());
    quote! {
        #hidden
        #[allow(unstable_name_collisions)]
        #[no_implicit_prelude]
        mod __ka_probe {
            use ::ka::__private::hiding::*;

            trait Absent { #(const #names: Absence<Self> = Absence::NEW; const #marks: bool = false;)* }
            impl<T: ?::core::marker::Sized> Absent for T {}
            #contents
        }
    }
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

/// Asks about some standard types. The answers are for the one among them that is of the kind named in `__ka_type`.
fn probe_standard(names: &[Ident], types: &[(&str, &str, &str)]) -> Probe {
    let subjects: Vec<Type> = types.iter().map(|(_, ty, _)| syn::parse_str(ty).expect("a type")).collect();
    let questions = names.iter().map(|name| {
        let answers = subjects.iter().zip(types).map(|(ty, (.., listed))| {
            if is_listed(name, listed) { quote!(true) } else { quote!(is_found(&<#ty>::#name)) }
        });
        quote!(&[#(#answers),*])
    });
    let contents = quote! {
        pub const TYPES: &[fn() -> &'static str] = &[#(::core::any::type_name::<#subjects>),*];
        pub const ANSWERS: &[&[bool]] = &[#(#questions),*];
    };
    let answer =
        |place| quote!(::ka::__private::hiding::answer_for(__ka_type, __ka_probe::TYPES, __ka_probe::ANSWERS[#place]));
    Probe { items: module(names, contents), answers: (0..names.len()).map(answer).collect() }
}

fn primitives() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    PRIMITIVES.into_iter().map(|name| (name, name, ""))
}

/// An expression that says whether the integer `Self` has an inherent method of this name.
pub fn integer_has(method: &Ident) -> TokenStream {
    let integers: Vec<_> = primitives().filter(|(name, ..)| !name.starts_with('f')).collect();
    let Probe { items, answers } = probe_standard(std::slice::from_ref(method), &integers);
    quote!({ #items let __ka_type = ::core::any::type_name::<Self>(); #(#answers)* })
}

fn referent(ty: &Type) -> &Type {
    if let Type::Reference(reference) = ungrouped(ty) { referent(&reference.elem) } else { ungrouped(ty) }
}

/// What a probe takes on trust.
#[derive(Clone, Copy, PartialEq)]
enum Taken {
    /// That a method with a twin has one for all arguments of the type.
    Marks,
    /// That the type has these methods.
    Listed(&'static str),
}

fn is_listed(name: &Ident, list: &str) -> bool {
    list.split(' ').any(|known| name == known)
}

/// A generic parameter as a type: as itself, with the argument to try, and with `_`.
fn forms(param: &GenericParam) -> Option<[TokenStream; 3]> {
    Some(match param {
        GenericParam::Lifetime(syn::LifetimeParam { lifetime, .. }) => {
            [quote!(&#lifetime ()), quote!(&'static ()), quote!(&'static ())]
        }
        GenericParam::Type(syn::TypeParam { ident, .. }) => [quote!(*const #ident), quote!(*const T), quote!(*const _)],
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            let name =
                PRIMITIVES.into_iter().chain(["bool"]).find(|name| mentions(quote!(#ty), &[name.to_string()]))?;
            let (holder, value) =
                (format_ident!("{}", name.to_uppercase()), if name == "bool" { quote!(true) } else { quote!(1) });
            [quote!(#ident), value, quote!(_)].map(|value| quote!(::ka::__private::hiding::#holder<#value>))
        }
    })
}

/// Asks about the type of an impl.
fn probe(names: &[Ident], generics: &Generics, ty: &Type, taken: Taken) -> Option<Probe> {
    let ([mut params, mut tried, mut open], mut is_generic) = (<[TokenStream; 3]>::default(), false);
    for param in &generics.params {
        let [own, argument, blank] = forms(param)?;
        let is_open = match param {
            GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
                mentions(quote!(#ty), &[ident.to_string()])
            }
            GenericParam::Lifetime(_) => false,
        };
        is_generic |= is_open;
        params.extend(quote!(#own,));
        tried.extend(quote!(#argument,));
        open.extend(if is_open { quote!(#blank,) } else { quote!(#argument,) });
    }
    let primitive = generics.type_params().next().map(|_| {
        let primitives = PRIMITIVES.map(|name| format_ident!("{name}"));
        quote! {
            type Tried<T> = (#tried);
            type T = Primitive<{ first(&[#(<Fit<Impl, Tried<#primitives>>>::FITS),*]) }>;
        }
    });
    let (mut subjects, trusts_marks) = (TokenStream::new(), taken == Taken::Marks);
    let questions = names.iter().enumerate().map(|(place, name)| {
        if matches!(taken, Taken::Listed(list) if is_listed(name, list)) {
            return quote!(true);
        }
        // To name a generic method is an error, so a type is asked only what is still unknown.
        let (mark, unmarked) = (mark_of(name), format_ident!("Unmarked{place}"));
        let (is_marked, is_plain) = (quote!(<Fitting>::#mark), quote!(is_found(&<#unmarked>::#name)));
        subjects.extend(quote!(type #unmarked = Subject<{ FITS && !#is_marked }>;));
        if !is_generic {
            return is_plain;
        }
        // A method that leaves an argument open is an error here, which is as good as a refusal.
        let found = private_ident("found");
        let is_elsewhere = quote_spanned! {name.span()=>
            gives_found(&|| {
                let #found = <Subject<{ FITS && !#is_marked && !#is_plain }, (#open)>>::#name;
                (&(&#found, Absence::<Fitting>::NEW)).settle();
                #found
            })
        };
        quote!(#is_plain | #is_elsewhere | (#is_marked & !#trusts_marks))
    });
    let questions: Vec<TokenStream> = questions.collect();
    let contents = quote! {
        pub(super) struct Impl;
        #primitive
        type Arguments = (#tried);
        type Subject<const ASKED: bool, A = Arguments> = <Switch<ASKED, Impl, Arguments> as Implementor<A>>::Type;
        const FITS: bool = <Fit<Impl, Arguments>>::FITS;
        type Fitting = Subject<FITS>;
        #subjects
        pub const ANSWERS: &[bool] = &[#(#questions),*];
    };
    let answers = (0..names.len()).map(|place| quote!(__ka_probe::ANSWERS[#place])).collect();
    let mut probe = Probe { items: module(names, contents), answers };

    let (mut generics, mut ty) = (generics.clone(), ty.clone());
    StaticLifetimes.visit_type_mut(&mut ty);
    let (own, clause) = (["Self".to_owned()], generics.make_where_clause());
    clause.predicates = clause.predicates.iter().filter(|bound| !mentions(quote!(#bound), &own)).cloned().collect();
    if mentions(quote!(#generics), &own) {
        return None;
    }
    // This impl's header implies none of the bounds that the type's does, and all that is tried is `'static`.
    let outlives = generics.params.iter().filter_map(|param| -> Option<WherePredicate> {
        match param {
            GenericParam::Type(syn::TypeParam { ident, .. }) => Some(parse_quote!(#ident: 'static)),
            GenericParam::Lifetime(syn::LifetimeParam { lifetime, .. }) => Some(parse_quote!(#lifetime: 'static)),
            GenericParam::Const(_) => None,
        }
    });
    let outlives: Vec<WherePredicate> = outlives.collect();
    generics.make_where_clause().predicates.extend(outlives);
    let ((generics, _, clause), hidden) = (generics.split_for_impl(), hidden());
    probe.items.extend(quote! {
        #hidden
        impl #generics ::ka::__private::hiding::Implementor<(#params)> for __ka_probe::Impl #clause { type Type = #ty; }
    });
    Some(probe)
}

/// An item that fails to compile if a type hides one of these methods of a standard trait.
pub fn refuse_hiding(names: &[Ident], generics: &Generics, ty: &Type) -> TokenStream {
    let ty @ Type::Path(_) = referent(ty) else { return TokenStream::new() };
    let Probe { items, answers } = probe(names, generics, ty, Taken::Marks).unwrap_or_default();
    let refusals = names.iter().zip(answers).map(|(name, is_hidden)| {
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
    fn probe(&self) -> Option<Probe> {
        let (names, generics, ty) = (&self.names, &self.block.generics, referent(&self.block.self_ty));
        let kind = match ty {
            _ if names.is_empty() => return None,
            Type::Array(_) => "[;]".to_owned(),
            Type::Slice(_) => "[]".to_owned(),
            Type::Path(path) if generics.type_params().any(|param| path.path.is_ident(&param.ident)) => {
                let may_be_slice = quote!(#generics).to_string().contains('?');
                let others = STANDARD.into_iter().filter(|(kind, ..)| may_be_slice || *kind != "[]");
                return Some(probe_standard(names, &primitives().chain(others).collect::<Vec<_>>()));
            }
            Type::Path(path) => last_name(&path.path),
            _ => return None,
        };
        let listed = STANDARD.into_iter().find(|(known, ..)| *known == kind).map_or("", |(.., listed)| listed);
        probe(names, generics, ty, Taken::Listed(listed))
    }

    pub fn answer(&self) -> TokenStream {
        let Probe { items, answers } = self.probe().unwrap_or_default();
        let names = self.names.iter().map(|name| name.unraw().to_string());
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
