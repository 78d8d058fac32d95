//! Format strings. The device passes on the values, and the host formats them with Rust's own `format!`.

use ka_syntax::Format;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Lit, LitStr, parse_quote};

use super::{Both, Translator};
use crate::twin::private_ident;

/// A format string with its arguments, which may both be absent, between two fixed texts.
pub struct Message<'a> {
    pub prefix: &'a str,
    pub arguments: &'a [Expr],
    pub suffix: &'a str,
}

/// The parts of a message, as they are gathered.
#[derive(Default)]
struct Values {
    trees: Vec<(ka_syntax::Site, ka_syntax::Expr)>,
    /// Statements of the copy that give each value's site its type.
    copy: TokenStream,
    /// Statements of the formatter that decode the values.
    decode: TokenStream,
}

pub fn as_text(expr: &Expr) -> Option<&LitStr> {
    match expr {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text),
        Expr::Group(group) => as_text(&group.expr),
        _ => None,
    }
}

impl Translator<'_> {
    /// Translates a message. `operands` are the two sides of `assert_eq!`, to be shown after it, or nothing.
    pub(super) fn format(&mut self, message: &Message, operands: &[Expr], span: Span) -> syn::Result<Both<Format>> {
        let mut values = Values::default();
        let text = match message.arguments.split_first() {
            None => quote!(""),
            Some((template, arguments)) => {
                let message = "in a kernel, a format string is a string literal";
                let template = as_text(template).ok_or_else(|| syn::Error::new_spanned(template, message))?;
                let arguments = self.format_arguments(template, arguments, &mut values);
                quote!(::core::format_args!(#template, #(#arguments),*))
            }
        };
        let operands: Vec<TokenStream> =
            operands.iter().map(|operand| self.format_value(operand, &mut values)).collect();
        let template = if operands.is_empty() { "{}{}{}" } else { "{}{}{} (left: {:?}, right: {:?})" };
        let (Values { trees, copy, decode }, Message { prefix, suffix, .. }) = (values, message);
        let ((site, variable), words) = (self.site("formatter", span), private_ident("words"));
        let formatter =
            quote!(move |#words| { #decode ::std::format!(#template, #prefix, #text, #suffix, #(#operands),*) });
        Ok((Format { site, arguments: trees }, quote!({ #copy __ka::formatter(#variable, #formatter) })))
    }

    /// The arguments for the formatter: those written, then the variables that the template names.
    fn format_arguments(&mut self, template: &LitStr, written: &[Expr], values: &mut Values) -> Vec<TokenStream> {
        let (mut arguments, mut named) = (Vec::new(), Vec::new());
        for argument in written {
            arguments.push(match argument {
                Expr::Assign(assign) => {
                    let (name, value) = (&assign.left, self.format_value(&assign.right, values));
                    named.push(quote!(#name).to_string());
                    quote!(#name = #value)
                }
                _ => self.format_value(argument, values),
            });
        }
        for name in template_names(&template.value()) {
            let Ok(mut ident) = syn::parse_str::<Ident>(&name) else { continue };
            ident.set_span(template.span());
            if !named.contains(&name) && self.scopes.find_or_capture(&ident).is_some() {
                let value = self.format_value(&parse_quote!(#ident), values);
                arguments.push(quote!(#ident = #value));
                named.push(name);
            }
        }
        arguments
    }

    /// An expression by which the formatter can use a value.
    fn format_value(&mut self, value: &Expr, values: &mut Values) -> TokenStream {
        if let Some(text) = as_text(value) {
            return quote!(#text);
        }
        let (span, (tree, tokens)) = (value.span(), self.expr(value));
        let (site, variable) = self.site("printed", span);
        let (decoded, words) = (private_ident(format_args!("value{site}")), private_ident("words"));
        values.trees.push((site, tree));
        values.copy.extend(quote_spanned!(span=> __ka::at(#variable, &(#tokens));));
        values.decode.extend(quote_spanned!(span=> let #decoded = __ka::decode(#variable, #words);));
        quote!(#decoded)
    }
}

/// The names in a template's placeholders: of values, and of widths and precisions.
fn template_names(template: &str) -> Vec<String> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut names = Vec::new();
    let unescaped = template.replace("{{", "");
    for placeholder in unescaped.split('{').skip(1).filter_map(|rest| rest.split('}').next()) {
        let (value, style) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        names.push(value.trim().to_owned());
        for (end, _) in style.match_indices('$') {
            let name = style[..end].rsplit(|c| !is_name(c)).next().unwrap_or_default();
            names.push(name.trim_start_matches('0').to_owned());
        }
    }
    names
}
