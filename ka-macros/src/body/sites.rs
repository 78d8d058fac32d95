//! The sites of a body, whose types inference fills in.
//!
//! At each step rustc goes over every type that it has yet to infer, so declaring all sites at the start would take
//! quadratic time. They are the leaves of nested tuples instead, and the copy takes a tuple apart only just before
//! the statement that first needs it.

use ka_syntax::Site;
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;

use super::rivals::Rivals;
use crate::twin::private_ident;

/// The parts of a tuple. A *row* is a tuple of sites, and a *page* is a tuple of rows.
const WIDTH: usize = 16;

#[derive(Default)]
pub struct Sites {
    count: usize,
    /// For each site, a statement that turns it into a tag.
    tags: TokenStream,
    /// For each row, the pattern that takes it apart.
    rows: Vec<TokenStream>,
    opened: Opened,
    /// How many closures are round the present point.
    closure_depth: usize,
    pub rivals: Rivals,
}

/// The rows that the copy has taken apart at one point.
#[derive(Default)]
pub struct Opened {
    /// The last row whose sites are in scope.
    row: Option<usize>,
    /// What must come before the present statement.
    statements: Vec<TokenStream>,
}

/// The variable to which tags are added.
pub fn tag_list() -> Ident {
    private_ident("tags")
}

fn page(number: usize) -> Ident {
    private_ident(format_args!("page{number}"))
}

/// The type of a place with room for some sites. It is `()` if it has none, and left to inference if it is full.
fn tuple_type(sites: usize, room: usize) -> TokenStream {
    if sites == 0 || sites >= room {
        return if sites == 0 { quote!(()) } else { quote!(_) };
    }
    let each = room / WIDTH;
    let parts = (0..WIDTH).map(|place| tuple_type(sites.saturating_sub(place * each), each));
    quote!((#(#parts),*))
}

impl Sites {
    /// A new site and its variable. `tag` is given the variable, and writes the statement that adds the site's tag.
    pub fn add(&mut self, span: Span, tag: impl FnOnce(&Ident) -> TokenStream) -> (Site, Ident) {
        self.open_row(self.count / WIDTH);
        let mut variable = private_ident(self.count);
        // An unmet bound is reported at the argument, so that must point at the user's code.
        variable.set_span(variable.span().located_at(span));
        self.tags.extend(tag(&variable));
        self.count += 1;
        (self.count as Site - 1, variable)
    }

    fn open_row(&mut self, row: usize) {
        let last = self.opened.row.replace(row);
        if last == Some(row) {
            return;
        }
        if row == self.rows.len() {
            let variables = (row * WIDTH..).take(WIDTH).map(private_ident);
            self.rows.push(quote!((#(#variables),*)));
        }
        let (page, field, pattern) = (page(row / WIDTH), Literal::usize_unsuffixed(row % WIDTH), &self.rows[row]);
        if last.is_none_or(|last| last / WIDTH != row / WIDTH) {
            let parts = vec![quote!(_); WIDTH];
            self.opened.statements.push(quote!(let (#(#parts),*) = #page;));
        }
        self.opened.statements.push(quote!(let #pattern = #page.#field;));
    }

    /// A closure that captured a row could contain its own type, so its rows are taken apart outside it.
    pub fn enter_closure(&mut self) {
        self.closure_depth += 1;
    }

    pub fn leave_closure(&mut self) {
        self.closure_depth -= 1;
    }

    /// Starts a block. The result is for `leave_block`.
    pub fn enter_block(&mut self) -> Option<Opened> {
        let is_own = self.closure_depth == 0;
        is_own.then(|| Opened { row: self.opened.row, statements: std::mem::take(&mut self.opened.statements) })
    }

    pub fn leave_block(&mut self, outer: Option<Opened>) {
        if let Some(outer) = outer {
            self.opened = outer;
        }
    }

    /// What must come before the statement that has just been translated.
    pub fn before_statement(&mut self) -> Vec<TokenStream> {
        if self.closure_depth == 0 { std::mem::take(&mut self.opened.statements) } else { Vec::new() }
    }

    /// A block that ties the sites to the statements of the copy, and gives the list of their tags.
    pub fn finish(self, returns: &Ident, copy: &TokenStream) -> TokenStream {
        let (list, before, tags) = (tag_list(), self.opened.statements, self.tags);
        let pages: Vec<Ident> = (0..self.rows.len().div_ceil(WIDTH)).map(page).collect();
        let types = (0..self.count).step_by(WIDTH * WIDTH).map(|first| tuple_type(self.count - first, WIDTH * WIDTH));
        let rows = self.rows.chunks(WIDTH).map(|rows| quote!((#(#rows,)* ..)));
        let rivals = self.rivals.finish();
        // `loop {}` keeps the copy from being borrow-checked or compiled.
        quote!({
            #(let #pages: #types = unsafe { __ka::sites() };)*
            __ka::copy(#returns, || { loop {}; #(#before)* #copy });
            #(let #rows = #pages;)*
            #rivals
            let #list = &mut __ka::tags::List::default();
            #tags
            #list.take()
        })
    }
}
