//! Blocks and control flow.

use ka_syntax::{Arm, ExprKind, Stmt};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Pat};

use super::items::Declared;
use super::pattern::{Probe, probed};
use super::{Both, Translator, node};
use crate::twin::private_ident;

impl Translator<'_> {
    pub(super) fn control(&mut self, expr: &Expr) -> Both {
        match expr {
            Expr::Block(syn::ExprBlock { label, block, .. }) => {
                let target = self.scopes.open_breakable(label.as_ref(), false);
                let (tree, tokens) = self.block(block);
                self.scopes.close_breakable();
                let tree = if label.is_some() { node(ExprKind::Labelled(target, tree), label.span()) } else { tree };
                (tree, quote!(#label #tokens))
            }
            Expr::If(branch) => self.branch(branch),
            Expr::Let(test) => {
                let (value, value_tokens) = self.expr(&test.expr);
                let ((pattern, pattern_tokens), probes) = self.refutable(&test.pat);
                let (token, value_tokens) = (test.let_token, probed(value_tokens, probes));
                (node(ExprKind::Let(pattern, value), token.span), quote!(#token #pattern_tokens = #value_tokens))
            }
            Expr::Match(choice) => self.choice(choice),
            Expr::Loop(syn::ExprLoop { attrs, label, loop_token, body }) => {
                self.check_loop_attributes(attrs);
                let target = self.scopes.open_breakable(label.as_ref(), true);
                let (tree, tokens) = self.block(body);
                self.scopes.close_breakable();
                (node(ExprKind::Loop(target, tree), loop_token.span), quote!(#label #loop_token #tokens))
            }
            Expr::While(repeat) => self.while_loop(repeat),
            Expr::ForLoop(repeat) => self.for_loop(repeat),
            Expr::Break(syn::ExprBreak { break_token, label, expr, .. }) => {
                let (value, tokens) = self.optional(expr.as_deref());
                let kind = ExprKind::Break(self.scopes.target(label.as_ref()), value);
                (node(kind, break_token.span), quote!(#break_token #label #tokens))
            }
            Expr::Continue(syn::ExprContinue { continue_token, label, .. }) => {
                let kind = ExprKind::Continue(self.scopes.target(label.as_ref()));
                (node(kind, continue_token.span), quote!(#continue_token #label))
            }
            Expr::Return(syn::ExprReturn { return_token, expr, .. }) => {
                let (value, tokens) = self.optional(expr.as_deref());
                (node(ExprKind::Return(value), return_token.span), quote!(#return_token #tokens))
            }
            Expr::Try(syn::ExprTry { expr, question_token, .. }) => {
                let (value, tokens) = self.tried(expr);
                let (site, variable) = self.probed_site("question", "error_conversion", question_token.span);
                let returned = quote!(if false { return __ka::returned(#variable); });
                let tokens = quote!(({ #returned __ka::left(#variable, #tokens) }) #question_token);
                (node(ExprKind::Try(site, value), question_token.span), tokens)
            }
            _ => self.reject(expr, "kernels do not support this kind of expression"),
        }
    }

    pub(super) fn block(&mut self, block: &syn::Block) -> Both {
        self.block_ending(block, Self::expr)
    }

    /// A block whose last expression `ending` translates.
    pub(super) fn block_ending(&mut self, block: &syn::Block, ending: impl Fn(&mut Self, &Expr) -> Both) -> Both {
        let (opened, outer_rows) = (self.scopes.open(), self.sites.enter_block());
        let (mut statements, mut tail, mut copy) = (Vec::new(), None, TokenStream::new());
        let declared = Declared::by(block);
        declared.names.iter().for_each(|name| self.scopes.declare_item(name));
        for (number, statement) in block.stmts.iter().enumerate() {
            let ((tree, tokens), semicolon) = match statement {
                syn::Stmt::Local(local) => {
                    let tokens = self.local(local, &mut statements);
                    copy.extend(self.sites.before_statement().into_iter().chain([tokens]));
                    continue;
                }
                syn::Stmt::Item(item) => {
                    copy.extend(quote!(#item));
                    continue;
                }
                syn::Stmt::Expr(expr, semicolon @ None) if number + 1 == block.stmts.len() => {
                    (ending(self, expr), semicolon)
                }
                syn::Stmt::Expr(expr, semicolon) => (self.expr(expr), semicolon),
                syn::Stmt::Macro(call) => (self.macro_call(&call.mac), &call.semi_token),
            };
            copy.extend(self.sites.before_statement());
            if semicolon.is_none() && number + 1 == block.stmts.len() {
                tail = Some(tree);
                copy.extend(tokens);
            } else {
                statements.push(Stmt::Expr(tree));
                // A block without a semicolon must be `()`, which inference may rely on.
                copy.extend(if semicolon.is_some() { quote!(#tokens;) } else { quote!(let () = #tokens;) });
            }
        }
        self.scopes.close(opened);
        self.sites.leave_block(outer_rows);
        let (span, copy) = (block.brace_token.span.join(), self.refusing_hidden_variables(&declared, copy));
        (node(ExprKind::Block(statements, tail), span), quote_spanned!(span=> { #copy }))
    }

    fn local(&mut self, local: &syn::Local, statements: &mut Vec<Stmt>) -> TokenStream {
        let token = local.let_token;
        let Some(init) = &local.init else { return self.declaration(local, statements) };
        let (value, value_tokens) = self.expr(&init.expr);
        let (otherwise, otherwise_tokens) = self.optional(init.diverge.as_ref().map(|(_, block)| &**block));
        let ((pattern, pattern_tokens), probes, ties) = if otherwise.is_some() {
            let (pattern, probes) = self.refutable(&local.pat);
            (pattern, probes, quote!())
        } else {
            let (pattern, ties) = self.irrefutable(&local.pat);
            (pattern, Vec::new(), ties)
        };
        if pattern.binds_in_alternatives() {
            self.errors.add(&local.pat, "in a kernel, `let` cannot bind inside `|` alternatives; use `match`");
        }
        let known = if let Pat::Type(typed) = &local.pat {
            self.knowledge.of_type(&typed.ty)
        } else {
            self.knowledge.of(&value)
        };
        self.knowledge.note_binding(&pattern, known);
        statements.push(Stmt::Let(pattern, value, otherwise));
        let Some(otherwise) = otherwise_tokens else { return quote!(#token #pattern_tokens = #value_tokens; #ties) };
        let value = match &local.pat {
            // The probes must see the value after its coercion.
            Pat::Type(syn::PatType { ty, .. }) => {
                let coerced = private_ident("coerced");
                quote!({ let #coerced: #ty = #value_tokens; #coerced })
            }
            _ => value_tokens,
        };
        let value = probed(value, probes);
        quote!(#token #pattern_tokens = (#value) else #otherwise;)
    }

    /// `let` without a value.
    fn declaration(&mut self, local: &syn::Local, statements: &mut Vec<Stmt>) -> TokenStream {
        let opened = self.scopes.open();
        let ((_, pattern_tokens), ties) = self.irrefutable(&local.pat);
        let mut copy = quote!(let #pattern_tokens; #ties);
        for name in self.scopes.bound_since(opened) {
            let Some((variable, spelling)) = self.scopes.find(&name) else { continue };
            let (site, site_variable) = self.probed_site("declared", "ty_if_known", name.span());
            statements.push(Stmt::Declare(variable, site));
            copy.extend(quote!(__ka::at(#site_variable, &#spelling);));
        }
        copy
    }

    fn branch(&mut self, branch: &syn::ExprIf) -> Both {
        let opened = self.scopes.open();
        self.note_condition(branch.if_token.span, &branch.cond);
        let (condition, condition_tokens) = self.expr(&branch.cond);
        let (then, then_tokens) = self.block(&branch.then_branch);
        self.scopes.close(opened);
        let (otherwise, otherwise_tokens) = self.optional(branch.else_branch.as_ref().map(|(_, block)| &**block));
        let (token, otherwise_tokens) = (branch.if_token, otherwise_tokens.map(|tokens| quote!(else #tokens)));
        let tokens = quote!(#token #condition_tokens #then_tokens #otherwise_tokens);
        (node(ExprKind::If(condition, then, otherwise), token.span), tokens)
    }

    fn choice(&mut self, choice: &syn::ExprMatch) -> Both {
        self.note_condition(choice.match_token.span, &choice.expr);
        let (value, value_tokens) = self.expr(&choice.expr);
        let (mut arms, mut arm_tokens, mut probes) = (Vec::new(), Vec::new(), Vec::new());
        for arm in &choice.arms {
            let (arm, tokens) = self.arm(arm, &mut probes);
            arms.push(arm);
            arm_tokens.push(tokens);
        }
        let (token, value_tokens) = (choice.match_token, probed(value_tokens, probes));
        (node(ExprKind::Match(value, arms), token.span), quote!(#token #value_tokens { #(#arm_tokens,)* }))
    }

    /// One arm. Its pattern's probes are added to `probes`.
    fn arm(&mut self, arm: &syn::Arm, probes: &mut Vec<Probe>) -> Both<Arm> {
        let opened = self.scopes.open();
        let (pattern, guard) = match &arm.pat {
            Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
            pattern => (pattern, None),
        };
        let ((pattern, pattern_tokens), own) = self.refutable(pattern);
        probes.extend(own);
        let ((guard, guard_tokens), (body, body_tokens)) = (self.optional(guard), self.expr(&arm.body));
        self.scopes.close(opened);
        let guard_tokens = guard_tokens.map(|tokens| quote!(if #tokens));
        (Arm { pattern, guard, body }, quote!(#pattern_tokens #guard_tokens => #body_tokens))
    }

    fn note_condition(&mut self, keyword: proc_macro2::Span, condition: &Expr) {
        self.conditions.push((keyword.start().line as u32, super::macros::source_text(condition)));
    }

    fn check_loop_attributes(&mut self, attributes: &[syn::Attribute]) {
        if let Some(hint) = attributes.iter().find(|attribute| attribute.path().is_ident("unroll")) {
            self.errors.add(hint, "only a `for` loop can be unrolled");
        }
    }

    fn while_loop(&mut self, repeat: &syn::ExprWhile) -> Both {
        let syn::ExprWhile { attrs, label, while_token, cond, body } = repeat;
        self.check_loop_attributes(attrs);
        self.note_condition(while_token.span, cond);
        let (opened, span) = (self.scopes.open(), while_token.span);
        let target = self.scopes.open_breakable(label.as_ref(), true);
        let ((condition, condition_tokens), (body, body_tokens)) = (self.expr(cond), self.block(body));
        self.scopes.close_breakable();
        self.scopes.close(opened);
        let pass = node(ExprKind::If(condition, body, Some(node(ExprKind::Break(target, None), span))), span);
        (node(ExprKind::Loop(target, pass), span), quote!(#label #while_token #condition_tokens #body_tokens))
    }

    fn for_loop(&mut self, repeat: &syn::ExprForLoop) -> Both {
        let syn::ExprForLoop { attrs, label, for_token, pat, expr, body, .. } = repeat;
        self.note_condition(for_token.span, expr);
        let (items, items_tokens) = self.expr(expr);
        let opened = self.scopes.open();
        let target = self.scopes.open_breakable(label.as_ref(), true);
        let (((pattern, pattern_tokens), ties), (body, body_tokens)) = (self.irrefutable(pat), self.block(body));
        self.scopes.close_breakable();
        self.scopes.close(opened);
        let unroll = attrs.iter().any(|attribute| attribute.path().is_ident("unroll"));
        let tokens = quote!(#label #for_token #pattern_tokens in #items_tokens { #ties #body_tokens });
        (node(ExprKind::For { target, pattern, items, body, unroll }, for_token.span), tokens)
    }
}
