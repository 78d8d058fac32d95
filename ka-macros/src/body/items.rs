//! The items of a block, which hide the variables outside it.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Item, Stmt, UseTree};

use super::Translator;
use crate::twin::{mentions, private_ident};

/// The names of the values that a block's items declare.
#[derive(Default)]
pub struct Declared<'a> {
    pub names: Vec<&'a Ident>,
    /// Whether a glob or an attribute may declare others.
    is_open: bool,
}

impl<'a> Declared<'a> {
    pub fn by(block: &'a syn::Block) -> Self {
        let mut declared = Self::default();
        for statement in &block.stmts {
            let Stmt::Item(item) = statement else { continue };
            declared.is_open |= item.to_token_stream().into_iter().next().is_some_and(|first| first.to_string() == "#");
            match item {
                Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
                | Item::Const(syn::ItemConst { ident, .. })
                | Item::Static(syn::ItemStatic { ident, .. }) => declared.names.push(ident),
                Item::Struct(record) if !matches!(record.fields, syn::Fields::Named(_)) => {
                    declared.names.push(&record.ident);
                }
                Item::Use(import) => declared.import(&import.tree),
                Item::ForeignMod(_) | Item::Macro(_) | Item::Verbatim(_) => declared.is_open = true,
                _ => {}
            }
        }
        declared
    }

    fn import(&mut self, tree: &'a UseTree) {
        match tree {
            UseTree::Path(path) => self.import(&path.tree),
            UseTree::Name(name) if name.ident == "self" => {}
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { rename: ident, .. }) => {
                self.names.push(ident);
            }
            UseTree::Glob(_) => self.is_open = true,
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.import(tree)),
        }
    }
}

impl Translator<'_> {
    /// The statements of a block's copy, which fail to compile if an item that no macro can see hides a variable.
    pub(super) fn refusing_hidden_variables(&self, declared: &Declared, copy: TokenStream) -> TokenStream {
        if !declared.is_open {
            return copy;
        }
        let is_used = |name: &&Ident| !declared.names.contains(name) && mentions(copy.clone(), &[name.to_string()]);
        let (mut outside, mut inside) = (TokenStream::new(), TokenStream::new());
        for (number, name) in self.scopes.visible().into_iter().filter(is_used).enumerate() {
            let site = private_ident(format_args!("outer{number}"));
            outside.extend(quote!(let #site = __ka::site_of(&#name);));
            // A function has another type, and `let` takes no static, nor a constant that may not match.
            inside
                .extend(quote_spanned!(name.span()=> __ka::at(#site, &#name); { let #name = __ka::value_at(#site); }));
        }
        quote!(#outside { #inside #copy })
    }
}
