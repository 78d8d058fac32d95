//! `#[derive(DeviceType)]`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields, Generics, Member, Type, parse_quote};

use crate::derives::derives_clone;
use crate::hiding::refuse_hiding;
use crate::twin::{hidden, mentions, private_ident};

/// A variant, or a struct as its only one.
struct Variant<'a> {
    name: &'a Ident,
    path: TokenStream,
    members: Vec<Member>,
    types: Vec<&'a Type>,
    is_tuple: bool,
}

impl<'a> Variant<'a> {
    fn new(name: &'a Ident, path: TokenStream, fields: &'a Fields) -> Self {
        let (members, types) = (fields.members().collect(), fields.iter().map(|field| &field.ty).collect());
        Self { name, path, members, types, is_tuple: matches!(fields, Fields::Unnamed(_)) }
    }
}

struct Derive<'a> {
    input: &'a DeriveInput,
    variants: Vec<Variant<'a>>,
    is_enum: bool,
}

pub fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let variants: Vec<Variant> = match &input.data {
        Data::Struct(data) => vec![Variant::new(&input.ident, quote!(Self), &data.fields)],
        Data::Enum(data) if data.variants.is_empty() => {
            return Err(syn::Error::new_spanned(&input.ident, "an enum needs a variant to be a `DeviceType`"));
        }
        Data::Enum(data) => {
            let variants = data.variants.iter();
            variants
                .map(|syn::Variant { ident, fields, .. }| Variant::new(ident, quote!(Self::#ident), fields))
                .collect()
        }
        Data::Union(data) => {
            return Err(syn::Error::new_spanned(data.union_token, "kernels have no unions; use an enum or `to_bits`"));
        }
    };
    let derive = Derive { input, variants, is_enum: matches!(input.data, Data::Enum(_)) };
    let (hidden, parts) = (hidden(), [derive.record(), derive.device_type(), derive.element(), derive.equality()]);
    let refusals = derive.refusals();
    Ok(quote! {
        #hidden
        const _: () = {
            use ::ka::__private as __ka;
            #(#parts)*
            #refusals
        };
    })
}

impl Derive<'_> {
    /// `impl ... for ... where ...`
    fn header(&self, generics: &Generics, implemented: TokenStream) -> TokenStream {
        let (name, (params, arguments, clause)) = (&self.input.ident, generics.split_for_impl());
        quote!(impl #params #implemented for #name #arguments #clause)
    }

    fn field_types(&self) -> impl Iterator<Item = &Type> {
        self.variants.iter().flat_map(|variant| variant.types.iter().copied())
    }

    fn is_plain_enum(&self) -> bool {
        let is_unit = |variant: &syn::Variant| matches!(variant.fields, Fields::Unit);
        matches!(&self.input.data, Data::Enum(data) if data.variants.iter().all(is_unit))
    }

    /// Whether `as` gives its discriminant.
    fn can_be_cast(&self) -> bool {
        let allows = |variant: &syn::Variant| {
            matches!(variant.fields, Fields::Unit) || variant.fields.is_empty() && variant.discriminant.is_none()
        };
        matches!(&self.input.data, Data::Enum(data) if data.variants.iter().all(allows))
    }

    /// The methods that tell variants apart.
    fn variant_numbers(&self) -> TokenStream {
        let (paths, numbers) = (self.variants.iter().map(|variant| &variant.path), 0..self.variants.len());
        let constructors =
            self.variants.iter().map(|variant| if variant.is_tuple { variant.path.clone() } else { quote!(()) });
        let constructor = private_ident("constructor");
        quote! {
            #[inline]
            fn variant(&self) -> usize {
                match self { #(#paths { .. } => #numbers),* }
            }

            fn variant_made_by(#constructor: ::core::any::TypeId) -> ::core::option::Option<usize> {
                __ka::place_among(&[#(__ka::type_id_of(#constructors)),*], #constructor)
            }
        }
    }

    /// Has no bounds, so that a local of this type can hold what no argument can, such as a closure.
    fn record(&self) -> TokenStream {
        let variants = self.variants.iter().map(|Variant { name, path, members, .. }| {
            let name = name.unraw().to_string();
            let fields = members.iter().map(crate::body::member_name);
            let discriminant = if self.can_be_cast() { quote!(#path {} as i128) } else { quote!(0) };
            quote!(__ka::Variant { name: #name, fields: &[#(#fields),*], discriminant: #discriminant })
        });
        let name = self.input.ident.unraw().to_string();
        let kind = if self.is_enum { quote!(Enum) } else { quote!(Struct) };
        let header = self.header(&self.input.generics, quote!(__ka::Record));
        let named = self.header(&self.input.generics, quote!(__ka::probes::Named));
        let derived = self.header(&self.input.generics, quote!(__ka::gate::Derived));
        let (derives_clone, variant_numbers) = (derives_clone(self.input), self.variant_numbers());
        quote! {
            #named {}
            #derived {}
            #[diagnostic::do_not_recommend]
            #header {
                const DECLARATION: &'static __ka::Declaration = &__ka::Declaration {
                    derives_clone: #derives_clone,
                    ..__ka::Declaration::new(#name, __ka::RecordKind::#kind, &[#(#variants),*])
                };

                #variant_numbers
            }
        }
    }

    fn device_type(&self) -> TokenStream {
        let mut generics = self.input.generics.clone();
        let params: Vec<String> = generics.type_params().map(|param| param.ident.to_string()).collect();
        for ty in self.field_types().filter(|ty| mentions(quote!(#ty), &params)) {
            generics.make_where_clause().predicates.push(parse_quote!(#ty: ::ka::DeviceType));
        }
        let types = self.variants.iter().map(|variant| {
            let types = variant.types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as ::ka::DeviceType>::ty()));
            quote!(::std::vec![#(#types),*])
        });
        let flat = private_ident("flat");
        let arms = self.variants.iter().enumerate().map(|(number, Variant { path, members, types, .. })| {
            let names: Vec<Ident> = (0..members.len()).map(|n| private_ident(format_args!("field{n}"))).collect();
            let choose = self.is_enum.then(|| quote!(#flat.variant(#number);));
            let fields = types
                .iter()
                .zip(&names)
                .map(|(ty, name)| quote_spanned!(ty.span()=> <#ty as ::ka::DeviceType>::flatten(#name, #flat);));
            quote!(#path { #(#members: #names),* } => { #choose #(#fields)* })
        });
        let header = self.header(&generics, quote!(::ka::DeviceType));
        let (acyclic, fields) = (format_ident!("A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF"), self.field_types());
        let fields = fields.map(|ty| quote_spanned!(ty.span()=> <#ty as ::ka::DeviceType>::#acyclic;));
        quote! {
            unsafe #header {
                const #acyclic: () = { #(#fields)* };

                fn ty() -> __ka::Ty {
                    <Self as ::ka::DeviceType>::#acyclic;
                    __ka::Ty::Record(<Self as __ka::Record>::DECLARATION, ::std::vec![#(#types),*])
                }

                #[inline]
                fn flatten<'__ka>(&'__ka self, #flat: &mut __ka::Flat<'__ka>) {
                    match self { #(#arms)* }
                }
            }
        }
    }

    fn element(&self) -> TokenStream {
        let mut generics = self.input.generics.clone();
        // Under `for<..>` a bound that cannot hold switches the impl off, where it would otherwise be an error.
        let bounds =
            self.field_types().map(|ty| -> syn::WherePredicate { parse_quote!(for<'__ka> #ty: ::ka::Element) });
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.extend(bounds);
        predicates.push(parse_quote!(for<'__ka> Self: ::core::marker::Copy + 'static));
        let (words, tag) = (private_ident("words"), private_ident("tag"));
        let values = self.variants.iter().map(|Variant { path, members, types, .. }| {
            quote!(#path { #(#members: <#types as ::ka::Element>::from_words(#words)),* })
        });
        let last = self.variants.len() - 1;
        let read_tag = if self.is_enum { quote!(<u32 as ::ka::Element>::from_words(#words)) } else { quote!(0) };
        let [value, bytes, field] = ["value", "bytes", "field"].map(private_ident);
        let write_tag = self.is_enum.then(|| {
            quote!(<u32 as ::ka::Element>::to_bytes(#value.map(|#field| __ka::Record::variant(#field) as u32).as_ref(), #bytes);)
        });
        let writes = self
            .variants
            .iter()
            .flat_map(|variant| variant.members.iter().zip(&variant.types).map(|field| (&variant.path, field)));
        let writes = writes.map(|(path, (member, ty))| {
            let (some, none) = (quote!(::core::option::Option::Some), quote!(::core::option::Option::None));
            let part = quote!(if let #some(#path { #member: #field, .. }) = #value { #some(#field) } else { #none });
            quote!(<#ty as ::ka::Element>::to_bytes(#part, #bytes);)
        });
        let header = self.header(&generics, quote!(::ka::Element));
        quote! {
            unsafe #header {
                #[inline]
                fn to_bytes(#value: ::core::option::Option<&Self>, #bytes: &mut __ka::Bytes) {
                    #write_tag
                    #(#writes)*
                }

                #[inline]
                fn from_words(#words: &mut __ka::Words) -> Self {
                    let #tag = #read_tag as usize;
                    [#(#values),*][::core::cmp::min(#tag, #last)]
                }
            }
        }
    }

    /// A derive cannot see whether `PartialEq` is derived too, so the host is asked about each pair of variants.
    fn equality(&self) -> TokenStream {
        if !self.is_plain_enum() {
            return TokenStream::new();
        }
        let mut generics = self.input.generics.clone();
        generics.make_where_clause().predicates.push(parse_quote!(for<'__ka> Self: ::core::cmp::PartialEq));
        let paths: Vec<&TokenStream> = self.variants.iter().map(|variant| &variant.path).collect();
        let header = self.header(&generics, quote!(__ka::mirrors::PartialEq));
        let twin = quote!(__ka::SignedTwin<impl __ka::Body, bool, __ka::earlier::Compared<Self>>);
        quote! {
            #header {
                fn eq_marked_as_device(&self, _: &Self) -> #twin {
                    __ka::variant_equality(|| __ka::Intrinsic::SameVariant(|a, b| [#(#paths),*][a] == [#(#paths),*][b]))
                }

                fn ne_marked_as_device(&self, _: &Self) -> #twin {
                    __ka::variant_equality(|| __ka::Intrinsic::SameVariant(|a, b| [#(#paths),*][a] != [#(#paths),*][b]))
                }
            }
        }
    }

    /// Kernels would skip a destructor or a `deref`, so either makes two impls of a trait conflict.
    fn refusals(&self) -> TokenStream {
        let refusal = |name: TokenStream, refused: TokenStream| {
            let header = self.header(&self.input.generics, name.clone());
            quote! {
                trait #name {}
                #[allow(drop_bounds)]
                impl<T: #refused> #name for T {}
                #header {}
            }
        };
        let no_drop = refusal(quote!(ADeviceTypeCannotImplementDrop), quote!(::core::ops::Drop));
        let no_deref = refusal(quote!(ADeviceTypeCannotImplementDeref), quote!(::core::ops::Deref));
        // Any device type may have the twins of these methods.
        let (name, (_, arguments, _)) = (&self.input.ident, self.input.generics.split_for_impl());
        let methods = ["clone", "default", "into"].iter().chain(["eq", "ne"].iter().filter(|_| self.is_plain_enum()));
        let methods: Vec<Ident> = methods.map(|method| Ident::new(method, name.span())).collect();
        let no_hiding = refuse_hiding(&methods, &self.input.generics, &parse_quote!(#name #arguments));
        quote!(#no_drop #no_deref #no_hiding)
    }
}
