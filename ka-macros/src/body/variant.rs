//! Finds out which variant a path means. An import can give a variant any name, even that of another.

use ka_syntax::RecordPath;
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::call::{is_capitalised, last_name};
use super::{MAX_PROBED_ARITY, Translator};
use crate::twin::private_ident;

/// What follows the path of a struct or a variant.
#[derive(Clone, Copy)]
pub enum Fields {
    None,
    /// Parentheses, with at least this many fields.
    Numbered(usize),
    Braces,
}

/// A path that is taken at its word.
pub fn by_name(path: &Path) -> RecordPath {
    RecordPath { name: last_name(path), ..RecordPath::default() }
}

impl Translator<'_> {
    /// The tree of a path, and statements that make rustc confirm it. `record` is the site of the value's type.
    pub(super) fn record_path(&mut self, path: &Path, fields: Fields, record: &Ident) -> (RecordPath, TokenStream) {
        let (span, first) = (path.span(), path.segments[0].ident.to_string());
        let Some(type_params) = self.type_params else { return (by_name(path), quote!()) };
        // Before braces, what follows these is a variant under its own name, or an associated type.
        let is_in_type = matches!(fields, Fields::Braces) && (first == "Self" || type_params.contains(&first));
        if is_in_type || path.is_ident("Self") {
            return (by_name(path), quote!());
        }
        if path.segments.iter().nth_back(1).is_some_and(|owner| is_capitalised(&owner.ident.to_string())) {
            let mut check = path.clone();
            *check.segments.last_mut().expect("a path has a name") = Ident::new("has_this_variant", span).into();
            return (by_name(path), quote_spanned!(span=> #check(#record);));
        }
        let ((site, variable), tie, witness) = match fields {
            Fields::None => (self.site("unit_variant", span), "unit_variant", quote!(|| #path)),
            Fields::Numbered(..=MAX_PROBED_ARITY) => (self.site("tuple_variant", span), "tuple_variant", quote!(#path)),
            _ => {
                let value = private_ident("value");
                let test = quote!(|#value| match #value { #path { .. } => true, _ => false });
                (self.probed_site("tested_variant", "variant_that_passes", span), "tested_variant", test)
            }
        };
        let tie = Ident::new(tie, span);
        (
            RecordPath { site: Some(site), ..by_name(path) },
            quote_spanned!(span=> __ka::#tie(#variable, #record, #witness);),
        )
    }
}
