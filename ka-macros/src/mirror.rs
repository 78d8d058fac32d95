//! The standard traits that kernels can use.
//!
//! They cannot be given twins, so the runtime has a *mirror* of each, a subtrait that holds only twins.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Item, Path, PathArguments, Token, TypeParamBound, parse_quote};

use crate::body::last_name;
use crate::twin::hidden;

const OPERATORS: [&str; 10] = ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"];
const OTHER_OPERATORS: [&str; 6] = ["Neg", "Not", "Index", "IndexMut", "PartialOrd", "Ord"];
/// These are often supertraits for the host's sake alone, so a trait does not demand their mirrors.
const CONVENIENCES: [&str; 3] = ["PartialEq", "From", "Into"];

fn is_operator(name: &Ident) -> bool {
    let name = name.to_string();
    OPERATORS.contains(&name.strip_suffix("Assign").unwrap_or(&name)) || OTHER_OPERATORS.contains(&name.as_str())
}

/// Whether a trait is a standard one that kernels cannot use an impl of.
pub fn is_unmirrored(name: &Ident) -> bool {
    ["Clone", "Drop", "Deref", "DerefMut", "Iterator", "IntoIterator", "Debug", "Display"]
        .iter()
        .any(|known| name == known)
}

/// Whether the macros take a trait with this name for the standard library's.
pub fn is_standard(name: &Ident) -> bool {
    name == "Default" || is_unmirrored(name) || mirror_of(&name.clone().into()).is_some()
}

/// The methods of a mirror that an impl need not write.
pub fn provided_methods(name: &Ident) -> Vec<Ident> {
    let methods: &[&str] = match name.to_string().as_str() {
        "PartialEq" => &["ne"],
        "PartialOrd" => &["lt", "le", "gt", "ge"],
        "Ord" => &["min", "max", "clamp"],
        _ => &[],
    };
    methods.iter().map(|method| Ident::new(method, name.span())).collect()
}

/// The mirror of a standard trait, with the same type arguments.
pub fn mirror_of(path: &Path) -> Option<Path> {
    let mut last = path.segments.last()?.clone();
    if !is_operator(&last.ident) && !CONVENIENCES.iter().any(|name| last.ident == name) {
        return None;
    }
    if let PathArguments::AngleBracketed(list) = &mut last.arguments {
        list.args = list.args.iter().filter(|argument| matches!(argument, GenericArgument::Type(_))).cloned().collect();
    }
    Some(parse_quote!(::ka::__private::mirrors::#last))
}

/// A statement that fails to compile unless a path names the item of that name in a module of the standard library.
pub fn require_standard(path: &Path, module: TokenStream) -> TokenStream {
    let mut path = path.clone();
    path.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
    let name = &path.segments.last().expect("a path has a name").ident;
    // A name from a glob is ambiguous if it means something else further out.
    let alias = format_ident!("the_standard_{name}_or_another", span = name.span());
    quote_spanned! {name.span()=> {
        use #path as #alias;
        mod __ka_standard { pub use #module::#name as #alias; }
        { use __ka_standard::*; use #alias as _; }
    };}
}

/// The module that has a mirrored trait.
fn home_of(path: &Path) -> TokenStream {
    match last_name(path).as_str() {
        "PartialEq" | "PartialOrd" | "Ord" => quote!(::core::cmp),
        "From" | "Into" => quote!(::core::convert),
        _ => quote!(::core::ops),
    }
}

/// An item that fails to compile if a bound or an impl has a mirrored trait's name for another trait.
pub fn require_standard_traits(item: &mut Item) -> TokenStream {
    struct Traits(Vec<Path>);

    impl VisitMut for Traits {
        fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
            self.0.push(bound.path.clone());
            visit_mut::visit_trait_bound_mut(self, bound);
        }

        // An inner item has a macro of its own.
        fn visit_block_mut(&mut self, _: &mut syn::Block) {}
    }

    let implemented = if let Item::Impl(block) = item { block.trait_.clone().map(|(path, _)| path) } else { None };
    let mut traits = Traits(implemented.into_iter().collect());
    traits.visit_item_mut(item);
    let mirrored = traits.0.iter().filter(|path| mirror_of(path).is_some());
    let checks: TokenStream = mirrored.map(|path| require_standard(path, home_of(path))).collect();
    let hidden = hidden();
    if checks.is_empty() { checks } else { quote!(#hidden const _: () = { #checks };) }
}

/// Adds its mirror beside each bound by a standard trait, so that generic code finds the twins.
pub struct AddMirrors;

fn add_mirrors(bounds: &mut Punctuated<TypeParamBound, Token![+]>, operators_only: bool) {
    for bound in bounds.clone() {
        if let TypeParamBound::Trait(mut bound) = bound
            && let Some(mirror) = mirror_of(&bound.path)
            && (!operators_only || bound.path.segments.last().is_some_and(|last| is_operator(&last.ident)))
        {
            bound.path = mirror;
            bounds.push(TypeParamBound::Trait(bound));
        }
    }
}

impl VisitMut for AddMirrors {
    fn visit_type_param_mut(&mut self, param: &mut syn::TypeParam) {
        add_mirrors(&mut param.bounds, false);
    }

    fn visit_predicate_type_mut(&mut self, predicate: &mut syn::PredicateType) {
        add_mirrors(&mut predicate.bounds, false);
    }

    fn visit_type_impl_trait_mut(&mut self, ty: &mut syn::TypeImplTrait) {
        add_mirrors(&mut ty.bounds, false);
    }

    fn visit_item_trait_mut(&mut self, item: &mut syn::ItemTrait) {
        add_mirrors(&mut item.supertraits, true);
        visit_mut::visit_generics_mut(self, &mut item.generics);
        for member in &mut item.items {
            if let syn::TraitItem::Type(ty) = member {
                add_mirrors(&mut ty.bounds, true);
            }
        }
    }
}
