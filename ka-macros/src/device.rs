//! `#[device]` on functions, impls and traits.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Expr, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Signature, TraitItem, parse_quote};

use crate::Errors;
use crate::mirror::{AddMirrors, mirror_of};
use crate::twin::{Source, WithoutHints, conditions, hidden, twin, twin_name};

/// Whose code an item is. Only the runtime uses other than `User`.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    User,
    Library,
    /// Library code whose originals are the standard library's, so only the twins are kept.
    Mirror,
}

impl Role {
    /// A user's trait stays usable as `dyn` on the host. The library's must also serve slices and views.
    fn needs_sized(self, signature: &Signature) -> bool {
        self == Self::User || signature.receiver().is_some_and(|this| matches!(this.kind, syn::ReceiverKind::Value))
    }
}

struct Expansion {
    role: Role,
    errors: Errors,
}

pub fn expand(options: TokenStream, item: Item) -> TokenStream {
    let (mut errors, option) = (Errors::default(), options.to_string());
    let role = match option.as_str() {
        "" => Role::User,
        "library" => Role::Library,
        "mirror" | "extension" => Role::Mirror,
        _ => {
            errors.add(options, "`#[device]` has no options; `float` and `group` go on the `#[kernel]`");
            Role::User
        }
    };
    let mut expansion = Expansion { role, errors };
    let items = match item {
        Item::Fn(function) => expansion.function(function),
        Item::Impl(block) if option == "extension" => {
            let definition = expansion.definition(trait_for(&block));
            [definition, expansion.implementation(block)].into_iter().collect()
        }
        Item::Impl(block) => expansion.implementation(block),
        Item::Trait(definition) => expansion.definition(definition),
        other => {
            let message = "`#[device]` goes on a `fn`, an `impl` or a `trait`; a type takes `#[derive(DeviceType)]`";
            expansion.errors.0.push(syn::Error::new(proc_macro2::Span::call_site(), message));
            quote!(#other)
        }
    };
    let errors = expansion.errors;
    quote!(#items #errors)
}

impl Expansion {
    /// Makes the twin of a function, and leaves the original with only what rustc understands.
    fn twin(
        &mut self,
        attributes: &mut Vec<Attribute>,
        mut signature: Signature,
        body: Option<&mut Block>,
    ) -> TokenStream {
        let is_intrinsic =
            |attribute: &mut Attribute| self.role != Role::User && attribute.path().is_ident("intrinsic");
        let intrinsic: Option<Expr> = attributes.extract_if(.., is_intrinsic).next().and_then(|a| a.parse_args().ok());
        let source = match (&intrinsic, body.as_deref()) {
            (Some(intrinsic), _) => Some(Source::Intrinsic(intrinsic)),
            (None, Some(block)) if self.role == Role::User => Some(Source::User(block)),
            (None, block) => block.map(Source::Library),
        };
        signature.inputs.iter_mut().for_each(|input| AddMirrors.visit_fn_arg_mut(input));
        AddMirrors.visit_generics_mut(&mut signature.generics);
        let twin = twin(&signature, twin_name(&signature.ident), source, &mut self.errors);
        body.into_iter().for_each(|block| WithoutHints.visit_block_mut(block));
        twin
    }

    /// The twin hangs on a type with the function's name, so that one `use` imports both.
    fn function(&mut self, mut function: ItemFn) -> TokenStream {
        let twin = self.twin(&mut function.attrs, function.sig.clone(), Some(&mut function.block));
        let (name, visibility, hidden) = (&function.sig.ident, &function.vis, hidden());
        // A function that only kernels call is not dead.
        let original = (self.role != Role::Mirror).then(|| quote!(#[allow(dead_code)] #function));
        quote! {
            #original
            #hidden #visibility enum #name {}
            #hidden impl #name { #visibility #twin }
        }
    }

    fn implementation(&mut self, mut block: ItemImpl) -> TokenStream {
        let mirror = block.trait_.as_ref().and_then(|(path, _)| mirror_of(path));
        let trait_name = block.trait_.as_ref().and_then(|(path, _)| path.segments.last()).map(|last| &last.ident);
        if trait_name.is_some_and(|name| name == "Default") {
            // Kernels get a default value from the host.
            return quote!(#block);
        }
        let joins_trait = block.trait_.is_some() && mirror.is_none();
        let mut twins = Vec::new();
        for member in &mut block.items {
            let ImplItem::Fn(method) = member else { continue };
            let mut signature = method.sig.clone();
            if joins_trait && self.role.needs_sized(&signature) {
                require_sized(&mut signature);
            }
            let twin = self.twin(&mut method.attrs, signature, Some(&mut method.block));
            let (conditions, hidden, visibility) = (conditions(&method.attrs), hidden(), &method.vis);
            twins.push(ImplItem::Verbatim(quote!(#conditions #hidden #visibility #twin)));
        }
        let mut with_twins = block.clone();
        if self.role == Role::User {
            AddMirrors.visit_generics_mut(&mut with_twins.generics);
        }
        if joins_trait {
            if self.role == Role::Mirror {
                with_twins.items.retain(|member| !matches!(member, ImplItem::Fn(_)));
            }
            with_twins.items.extend(twins);
            with_twins.items.extend((self.role == Role::User).then(|| ImplItem::Verbatim(marker(quote!({})))));
            return quote!(#with_twins);
        }
        with_twins.items = twins;
        with_twins.attrs.retain(|attribute| attribute.path().is_ident("cfg"));
        if let (Some((path, _)), Some(mirror)) = (&mut with_twins.trait_, mirror) {
            *path = mirror;
        }
        let original = (self.role != Role::Mirror).then(|| quote!(#[allow(dead_code)] #block));
        quote!(#original #with_twins)
    }

    fn definition(&mut self, mut definition: ItemTrait) -> TokenStream {
        let mut twins = Vec::new();
        for member in &mut definition.items {
            let TraitItem::Fn(method) = member else { continue };
            let mut signature = method.sig.clone();
            if self.role.needs_sized(&signature) {
                require_sized(&mut signature);
            }
            let twin = self.twin(&mut method.attrs, signature, method.default.as_mut());
            let (conditions, hidden) = (conditions(&method.attrs), hidden());
            twins.push(TraitItem::Verbatim(quote!(#conditions #hidden #twin)));
        }
        match self.role {
            Role::User => {
                AddMirrors.visit_item_trait_mut(&mut definition);
                twins.push(TraitItem::Verbatim(marker(quote!(;))));
            }
            Role::Library => {}
            Role::Mirror => definition.items.retain(|member| !matches!(member, TraitItem::Fn(_))),
        }
        definition.items.extend(twins);
        quote!(#[allow(dead_code)] #definition)
    }
}

/// The trait that an impl implements, with the impl's methods. It gives twins to a standard type's own methods.
fn trait_for(block: &ItemImpl) -> ItemTrait {
    let name = block.trait_.as_ref().and_then(|(path, _)| path.segments.last());
    let arguments = quote!(#name).to_string();
    let params = block.generics.params.iter().filter(|param| match param {
        syn::GenericParam::Type(param) => arguments.split([' ', ',']).any(|word| param.ident == word),
        _ => true,
    });
    let signatures = block.items.iter().filter_map(|member| match member {
        ImplItem::Fn(method) => Some(&method.sig),
        _ => None,
    });
    let name = name.map(|last| &last.ident);
    parse_quote!(#[doc(hidden)] pub trait #name<#(#params),*> { #(#signatures;)* })
}

fn require_sized(signature: &mut Signature) {
    signature.generics.make_where_clause().predicates.push(parse_quote!(Self: ::core::marker::Sized));
}

/// A required method that only `#[device]` writes. A plain impl could override a method and leave its twin behind.
fn marker(body: TokenStream) -> TokenStream {
    let (name, hidden) = (format_ident!("this_impl_must_be_marked_as_device"), hidden());
    quote!(#hidden fn #name() where Self: ::core::marker::Sized #body)
}
