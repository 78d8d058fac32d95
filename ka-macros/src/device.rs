//! `#[device]` on functions, impls and traits.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Expr, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Signature, TraitItem, parse_quote};

use crate::body::last_name;
use crate::mirror::{AddMirrors, is_standard, is_unmirrored, mirror_of, provided_methods, require_standard_traits};
use crate::original::{Owner, impl_marker};
use crate::twin::{Source, Surroundings, WithoutHints, conditions, hidden, mentions, private_ident, twin};
use crate::{Errors, hiding, misplaced};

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
    surroundings: Surroundings,
    owner: Owner,
}

pub fn expand(options: TokenStream, mut item: Item) -> TokenStream {
    let (mut errors, option) = (Errors::default(), options.to_string());
    let role = match option.as_str() {
        "" => Role::User,
        "library" => Role::Library,
        "mirror" | "extension" | "integers" => Role::Mirror,
        _ => {
            errors.add(options, "`#[device]` has no options; `float` and `group` go on the `#[kernel]`");
            Role::User
        }
    };
    let owner = if option == "integers" { Owner::Integers } else { Owner::None { has_original: role != Role::Mirror } };
    let mut expansion = Expansion { role, errors, surroundings: Surroundings::default(), owner };
    let checks = (role == Role::User).then(|| require_standard_traits(&mut item));
    let items = match item {
        Item::Fn(mut method) if method.sig.receiver().is_some() => {
            WithoutHints.visit_block_mut(&mut method.block);
            return misplaced(
                quote!(#method),
                "`#[device]` goes on the whole `impl` or `trait`, not on one of its methods",
            );
        }
        Item::Fn(function) => expansion.function(function),
        Item::Impl(block) if option == "extension" => {
            let definition = expansion.definition(trait_for(&block));
            [definition, expansion.implementation(block)].into_iter().collect()
        }
        Item::Impl(block) => expansion.implementation(block),
        Item::Trait(definition) => expansion.definition(definition),
        other => {
            let message = "`#[device]` goes on a `fn`, an `impl` or a `trait`; a type takes `#[derive(DeviceType)]`";
            misplaced(quote!(#other), message)
        }
    };
    let errors = expansion.errors;
    quote!(#items #checks #errors)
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
        let hides_condition = |attribute: &&Attribute| {
            attribute.path().is_ident("cfg_attr") && mentions(quote!(#attribute), &["cfg".to_owned()])
        };
        if let Some(attribute) = attributes.iter().find(hides_condition) {
            self.errors.add(attribute, "a kernel cannot see this `cfg`; write `#[cfg(..)]` by itself");
        }
        let surroundings = self.surroundings.clone().and_signature(&signature);
        let source = match (&intrinsic, body.as_deref()) {
            (Some(intrinsic), _) => Some(Source::Intrinsic(intrinsic)),
            (None, Some(block)) if self.role == Role::User => Some(Source::User(block, &surroundings)),
            (None, block) => block.map(Source::Library),
        };
        signature.inputs.iter_mut().for_each(|input| AddMirrors.visit_fn_arg_mut(input));
        AddMirrors.visit_generics_mut(&mut signature.generics);
        let twin = twin(&signature, &self.owner, source, &mut self.errors);
        body.into_iter().for_each(|block| WithoutHints.visit_block_mut(block));
        twin
    }

    fn owner_for(&self, of_trait: &syn::Path) -> Owner {
        match self.role {
            Role::User if mirror_of(of_trait).is_none() => Owner::Trait(of_trait.clone()),
            _ => {
                Owner::Standard { compares: ["PartialEq", "PartialOrd", "Ord"].contains(&last_name(of_trait).as_str()) }
            }
        }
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
            return without_hints(block);
        }
        if let Some(name) = trait_name.filter(|name| is_unmirrored(name)) {
            self.errors.add(name, format!("kernels cannot use an impl of `{name}`; give the type a method of its own"));
            return without_hints(block);
        }
        let mut mirrored = trait_name.map(provided_methods).unwrap_or_default();
        let joins_trait = block.trait_.is_some() && mirror.is_none();
        self.surroundings = Surroundings::default().and_generics(&block.generics);
        self.owner = block.trait_.as_ref().map_or(Owner::Type, |(path, _)| self.owner_for(path));
        if self.surroundings.type_params.contains(&block.self_ty.to_token_stream().to_string()) {
            self.surroundings.type_params.push("Self".to_owned());
        }
        let mut twins = Vec::new();
        for member in &mut block.items {
            if let (ImplItem::Macro(call), Some(_)) = (&member, &block.trait_) {
                self.errors
                    .add(call, "a kernel cannot see the methods that this macro writes; let it write the whole impl");
            }
            let ImplItem::Fn(method) = member else { continue };
            let mut signature = method.sig.clone();
            if joins_trait && self.role.needs_sized(&signature) {
                require_sized(&mut signature);
            }
            let twin = self.twin(&mut method.attrs, signature, Some(&mut method.block));
            let (conditions, hidden, visibility) = (conditions(&method.attrs), hidden(), &method.vis);
            twins.push(ImplItem::Verbatim(quote!(#conditions #hidden #visibility #twin)));
            if block.trait_.is_none() {
                let mark = hiding::mark_of(&method.sig.ident);
                twins.push(ImplItem::Verbatim(quote!(#conditions #hidden #visibility const #mark: bool = true;)));
            } else if !mirrored.contains(&method.sig.ident) {
                mirrored.push(method.sig.ident.clone());
            }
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
            if self.role != Role::User {
                return quote!(#with_twins);
            }
            let (answer, method) = (hiding::ask_trait(&with_twins), private_ident("method"));
            let is_hidden = quote!({ __ka_is_hidden(#method, ::core::any::type_name::<Self>()) });
            with_twins.items.push(ImplItem::Verbatim(marker(is_hidden)));
            return quote!(const _: () = { #answer #with_twins };);
        }
        with_twins.items = twins;
        with_twins.attrs.retain(|attribute| attribute.path().is_ident("cfg"));
        if let (Some((path, _)), Some(mirror)) = (&mut with_twins.trait_, mirror) {
            *path = mirror;
            // The library's impls and their bounds mean nothing to users, except that an index has the wrong rank.
            if self.role != Role::User && !last_name(path).starts_with("Index") {
                with_twins.attrs.push(parse_quote!(#[diagnostic::do_not_recommend]));
            }
        }
        let original = (self.role != Role::Mirror).then(|| quote!(#[allow(dead_code)] #block));
        let is_checked = self.role == Role::User && block.trait_.is_some();
        let no_hiding = is_checked.then(|| hiding::refuse_hiding(&mirrored, &block.generics, &block.self_ty));
        quote!(#original #with_twins #no_hiding)
    }

    fn definition(&mut self, mut definition: ItemTrait) -> TokenStream {
        let (name, (_, arguments, _)) = (&definition.ident, definition.generics.split_for_impl());
        if self.role == Role::User && is_standard(name) {
            self.errors
                .add(name, format!("in kernels, `{name}` is the standard library's trait; give this one another name"));
        }
        if !matches!(self.owner, Owner::Integers) {
            self.owner = self.owner_for(&parse_quote!(#name #arguments));
        }
        let surroundings = Surroundings { type_params: vec!["Self".to_owned()] };
        self.surroundings = surroundings.and_generics(&definition.generics);
        let method_list = (self.role == Role::User).then(|| hiding::method_list(&definition));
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
        quote!(#[allow(dead_code)] #definition #method_list)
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

fn without_hints(mut block: ItemImpl) -> TokenStream {
    WithoutHints.visit_item_impl_mut(&mut block);
    quote!(#block)
}

fn marker(body: TokenStream) -> TokenStream {
    let (name, method, hidden) = (impl_marker(), private_ident("method"), hidden());
    quote!(#hidden fn #name(#method: &str) -> bool where Self: ::core::marker::Sized #body)
}
