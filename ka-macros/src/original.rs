//! What a twin says of its original, so that a call can be refused if rustc reaches another function.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{GenericParam, Path, ReceiverKind, Signature};

use crate::body::last_name;
use crate::hiding;
use crate::twin::{mentions, private_ident};

/// What a function is a member of.
pub enum Owner {
    None {
        has_original: bool,
    },
    Type,
    /// A user's trait.
    Trait(Path),
    /// Another trait, or a standard type.
    Standard {
        compares: bool,
    },
    /// The integers, of which not each has each method.
    Integers,
}

/// A required method of each `#[device]` trait, which only `#[device]` writes: a plain impl could override a method
/// and leave its twin behind. It says whether an inherent method without a twin hides the method of some name.
pub fn impl_marker() -> Ident {
    format_ident!("this_impl_must_be_marked_as_device")
}

impl Owner {
    /// The `Receiver` of the twin's `Signed`.
    pub fn receiver(&self, signature: &Signature) -> TokenStream {
        match (self, signature.receiver().map(|this| &this.kind)) {
            (Self::None { .. }, _) => quote!(()),
            (Self::Standard { compares: true }, _)
                if !["min", "max", "clamp"].iter().any(|name| signature.ident == name) =>
            {
                quote!(::ka::__private::earlier::Compared<Self>)
            }
            (_, Some(ReceiverKind::Reference(_, lifetime, mutability))) => quote!(&#lifetime #mutability Self),
            (_, Some(ReceiverKind::Typed(_, ty))) => quote!(#ty),
            _ => quote!(Self),
        }
    }

    /// The call that tells a `Callee` its original, unless that is a standard one. `params` are sites.
    pub fn original(&self, signature: &Signature, params: &[Ident]) -> Option<TokenStream> {
        let (method, name) = (&signature.ident, signature.ident.unraw().to_string());
        Some(match self {
            Self::None { has_original: true } => {
                let function = instance(quote!(#method), signature, params);
                quote!(.function(#function))
            }
            Self::Type => quote!(.inherent()),
            Self::Trait(path) => {
                let function = instance(quote!(<Self as #path>::#method), signature, params);
                let (of_trait, marker) = (last_name(path), impl_marker());
                quote!(.of_trait(#function, #of_trait, <Self as #path>::#marker(#name)))
            }
            // `TryFrom` and `TryInto` are in the prelude.
            Self::Integers if !name.starts_with("try_") => {
                let exists = hiding::integer_has(method);
                quote!(.of_integers(#exists))
            }
            _ => return None,
        })
    }
}

/// A function, with the generic arguments of its twin.
fn instance(path: TokenStream, signature: &Signature, params: &[Ident]) -> TokenStream {
    let generics = signature.generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    let (path, function) = (quote!(#path::<#(#generics),*>), private_ident("function"));
    if !mentions(signature.inputs.to_token_stream(), &["impl".to_owned()]) {
        return path;
    }
    // Only a call can give an `impl` its type.
    quote!({
        let #function = #path;
        if false { loop {}; #function(#(__ka::value_at(#params)),*); }
        #function
    })
}
