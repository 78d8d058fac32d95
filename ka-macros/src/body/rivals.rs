//! Refuses a call of a method if lookup finds one of that name before it comes to the twin's receiver.
//!
//! The twin has another name, so a plain method that takes `self` would hide only the original of one that takes
//! `&self`. The name is therefore called on each earlier receiver, beside a *rival* trait that every type has. Any
//! other method is then ambiguous, or gives the wrong type.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;

use crate::twin::private_ident;

#[derive(Default)]
pub struct Rivals {
    /// The site and the name of each call.
    calls: Vec<(Ident, Ident)>,
}

impl Rivals {
    pub fn add(&mut self, site: &Ident, name: Ident) {
        self.calls.push((site.clone(), name));
    }

    /// A statement that never runs, for after the copy.
    pub fn finish(self) -> TokenStream {
        if self.calls.is_empty() {
            return TokenStream::new();
        }
        let mut names: Vec<&Ident> = self.calls.iter().map(|(_, name)| name).collect();
        names.sort_by_key(|name| name.unraw());
        names.dedup_by_key(|name| name.unraw());
        let [mut receivers, mut borrowed, mut plain] = <[TokenStream; 3]>::default();
        // A trait object's own methods come before those of any blanket impl.
        let filler = quote!(&mut dyn __ka_rivals::AMethodThatIsNotDeviceComesFirst);
        for (site, name) in &self.calls {
            let [a, b, c, d] = ["a", "b", "c", "d"].map(|place| {
                let mut variable = private_ident(format_args!("{site}{place}"));
                variable.set_span(variable.span().located_at(name.span()));
                variable
            });
            receivers.extend(quote!(let (#a, #b, #c, #d) = (&#site).earlier::<#filler>();));
            let ask = |x, y| quote_spanned!(name.span()=> __ka::earlier::all_clear(#x.#name(), #y.#name()););
            borrowed.extend(ask(a, b));
            plain.extend(ask(c, d));
        }
        let clear = quote!(::ka::__private::earlier::NoMethodThatIsNotDeviceComesFirst);
        quote!(if false {
            loop {};
            mod __ka_rivals {
                pub trait AMethodThatIsNotDeviceComesFirst { #(fn #names(&mut self) -> #clear { loop {} })* }
                impl<T> AMethodThatIsNotDeviceComesFirst for T {}
                pub trait AMethodThatIsNotDeviceHidesIt: Sized { #(fn #names(self) -> #clear { loop {} })* }
                impl<T> AMethodThatIsNotDeviceHidesIt for T {}
            }
            #receivers
            { use __ka_rivals::AMethodThatIsNotDeviceComesFirst as _; #borrowed }
            { use __ka_rivals::AMethodThatIsNotDeviceHidesIt as _; #plain }
        })
    }
}
