//! The standard macros that kernels can call.

use ka_syntax::{ExprKind, Stream};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, Macro, Pat, Token, parse_quote_spanned};

use super::call::last_name;
use super::format::Message;
use super::{Both, Translator, node};
use crate::twin::{Unsupported, private_ident};

/// The macros that the host evaluates as they are written.
const HOST_MACROS: [&str; 3] = ["cfg", "line", "column"];

impl Translator<'_> {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Both {
        // Until now the arguments were only tokens.
        let arguments = &call.tokens;
        if let Ok(mut parsed) = syn::parse2(quote!((#arguments))).or_else(|_| matches_as_match(call)) {
            Unsupported(self.errors).visit_expr_mut(&mut parsed);
        }
        let (tree, tokens) = self.known_macro(call).unwrap_or_else(|error| {
            self.errors.0.push(error);
            (super::unit(call.span()), quote!(()))
        });
        // A name is ambiguous if the macro or the crate is a user's.
        let (first, span) = (&call.path.segments[0].ident, call.path.span());
        let check = match first.to_string().as_str() {
            _ if call.path.leading_colon.is_some() => return (tree, tokens),
            // `use` would also take these names for an attribute's or a variable's.
            "cfg" => quote_spanned!(span=> #first!(all());),
            "line" | "column" => quote_spanned!(span=> #first!();),
            "matches" => quote_spanned!(span=> #first!((), ());),
            _ => quote_spanned!(span=> use #first as _;),
        };
        (tree, quote_spanned!(span=> { { use __ka::macros::*; #check } #tokens }))
    }

    fn known_macro(&mut self, call: &Macro) -> syn::Result<Both> {
        let (name, span, tokens) = (last_name(&call.path), call.path.span(), &call.tokens);
        let arguments = || -> syn::Result<Vec<Expr>> {
            Ok(Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens.clone())?.into_iter().collect())
        };
        let too_few = || syn::Error::new(span, format!("`{name}!` needs more arguments"));
        let first = &call.path.segments[0].ident;
        let is_standard = call.path.segments.len() == 1 || first == "std" || first == "core";
        Ok(match if is_standard { name.as_str() } else { "" } {
            known if HOST_MACROS.contains(&known) => self.constant(call),
            "matches" => self.expr(&matches_as_match(call)?),
            "print" | "println" | "eprint" | "eprintln" => {
                let stream = if name.starts_with('e') { Stream::Error } else { Stream::Out };
                let suffix = if name.ends_with("ln") { "\n" } else { "" };
                let (format, tokens) = self.format(&Message { prefix: "", arguments: &arguments()?, suffix }, &[], span)?;
                (node(ExprKind::Print(stream, format), span), tokens)
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let arguments = arguments()?;
                let prefix = match (name.as_str(), arguments.is_empty()) {
                    ("panic", true) => "explicit panic",
                    ("panic", false) => "",
                    ("unreachable", true) => "entered unreachable code",
                    ("unreachable", false) => "entered unreachable code: ",
                    ("todo", true) => "not yet implemented",
                    ("todo", false) => "not yet implemented: ",
                    (_, true) => "not implemented",
                    (_, false) => "not implemented: ",
                };
                let (format, tokens) = self.format(&Message { prefix, arguments: &arguments, suffix: "" }, &[], span)?;
                (node(ExprKind::Assert(None, format), span), quote_spanned!(span=> { #tokens; loop {} }))
            }
            "assert" => {
                let arguments = arguments()?;
                let (condition, message) = arguments.split_first().ok_or_else(too_few)?;
                let default = format!("assertion failed: {}", source_text(condition));
                let prefix = if message.is_empty() { default.as_str() } else { "" };
                self.assertion(condition, &Message { prefix, arguments: message, suffix: "" }, &[], span)?
            }
            "assert_eq" | "assert_ne" => match arguments()?.as_slice() {
                [left, right, message @ ..] => self.comparing_assertion([left, right], name == "assert_eq", message, span)?,
                _ => return Err(too_few()),
            },
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let assert = syn::Ident::new(&name["debug_".len()..], span);
                let is_on = quote_spanned!(span=> ::core::cfg!(debug_assertions));
                self.expr(&parse_quote_spanned!(span=> if #is_on { ::core::#assert!(#tokens); }))
            }
            "vec" | "format" => self.reject(&call.path, "kernels have no heap; use an array such as `[0.0; 8]`, or a `View`"),
            _ => self.reject(
                &call.path,
                "a kernel cannot see inside this macro; use a `#[device]` function, or let the macro write the whole kernel",
            ),
        })
    }

    fn assertion(&mut self, condition: &Expr, message: &Message, operands: &[Expr], span: Span) -> syn::Result<Both> {
        let (condition, condition_tokens) = self.expr(condition);
        let (format, format_tokens) = self.format(message, operands, span)?;
        let tokens = quote_spanned!(span=> if #condition_tokens { #format_tokens });
        Ok((node(ExprKind::Assert(Some(condition), format), span), tokens))
    }

    fn comparing_assertion(
        &mut self,
        sides: [&Expr; 2],
        equal: bool,
        message: &[Expr],
        span: Span,
    ) -> syn::Result<Both> {
        let ([left, right], [a, b]) = (sides, ["left", "right"].map(private_ident));
        let (sides, sides_tokens) = self.expr(&parse_quote_spanned!(span=> (&(#left), &(#right))));
        let opened = self.scopes.open();
        let ((pattern, pattern_tokens), _) = self.irrefutable(&parse_quote_spanned!(span=> (#a, #b)));
        let op = if equal { quote_spanned!(span=> ==) } else { quote_spanned!(span=> !=) };
        let prefix = format!("assertion `left {op} right` failed{}", if message.is_empty() { "" } else { ": " });
        let message = Message { prefix: &prefix, arguments: message, suffix: "" };
        let operands: [Expr; 2] = [parse_quote_spanned!(span=> #a), parse_quote_spanned!(span=> #b)];
        let assertion = self.assertion(&parse_quote_spanned!(span=> *#a #op *#b), &message, &operands, span);
        self.scopes.close(opened);
        let (assertion, assertion_tokens) = assertion?;
        let block = ExprKind::Block(vec![ka_syntax::Stmt::Let(pattern, sides, None)], Some(assertion));
        Ok((node(block, span), quote!({ let #pattern_tokens = #sides_tokens; #assertion_tokens })))
    }
}

fn matches_as_match(call: &Macro) -> syn::Result<Expr> {
    call.parse_body_with(|input: ParseStream| {
        let (value, _, pattern): (Expr, Token![,], Pat) =
            (input.parse()?, input.parse()?, Pat::parse_multi_with_leading_vert(input)?);
        let guard: Option<TokenStream> = match input.parse::<Option<Token![if]>>()? {
            Some(token) => Some(input.parse().map(|guard: Expr| quote!(#token #guard))?),
            None => None,
        };
        input.parse::<Option<Token![,]>>()?;
        Ok(parse_quote_spanned!(call.path.span()=> match (#value) { #pattern #guard => true, _ => false }))
    })
}

/// An expression as the user wrote it, near enough.
pub fn source_text(expr: &Expr) -> String {
    let text = expr.to_token_stream().to_string();
    [(" [", "["), (" (", "("), (" . ", "."), (" :: ", "::"), (" .. ", "..")].iter().fold(
        text,
        |text, (loose, tight)| {
            let after_name = |at: usize| text[..at].ends_with(|c: char| c.is_alphanumeric() || "_)]".contains(c));
            let mut tidy = text.clone();
            for (at, _) in text.rmatch_indices(loose).filter(|&(at, _)| after_name(at)) {
                tidy.replace_range(at..at + loose.len(), tight);
            }
            tidy
        },
    )
}
