//! Resolves variables and labels.
//!
//! In code from `macro_rules!`, names that look alike can differ by hygiene. A macro can only guess at that, so each
//! guess leaves a statement in the copy that rustc refuses if it resolves the name otherwise.

use std::collections::{HashMap, HashSet};

use ka_syntax::{Capture, Expr, ExprKind, Local, Site, Target};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::Lifetime;
use syn::ext::IdentExt;

use crate::twin::private_ident;

struct Variable {
    name: Ident,
    /// `None` for an item, which hides the variables outside its block.
    local: Option<Local>,
    mutable: bool,
    /// How many closures were open at its binding.
    closure_depth: usize,
}

struct Breakable {
    target: Target,
    label: Option<Lifetime>,
    is_loop: bool,
}

/// The names that are visible at a point of a body.
#[derive(Default)]
pub struct Scopes {
    /// The variables of each name, innermost last.
    variables: HashMap<String, Vec<Variable>>,
    /// The visible variables' names, oldest first.
    order: Vec<Ident>,
    locals: Local,
    /// What each open closure captures.
    closures: Vec<Vec<Capture>>,
    /// Whether an open closure has a `ref mut` binding, through which it may change anything.
    binds_mutably: bool,
    /// The `mut` variables that a closure without `move` has captured.
    captured: HashSet<Local>,
    breakables: Vec<Breakable>,
    targets: Target,
    /// In the closure of `func!`, the host's variables that it has used so far.
    host: Option<Vec<(Ident, Local)>>,
    /// The statements that check the guesses about hygiene.
    pub checks: TokenStream,
}

/// Whether two names come from the same expansion, if that is known. rustc prints a span as `#expansion bytes(..)`.
fn origins_are_same(a: &Ident, b: &Ident) -> Option<bool> {
    let [a, b] = [a, b].map(|name| format!("{:?}", name.span()));
    a.starts_with('#').then(|| a.split(' ').next() == b.split(' ').next())
}

/// Which of some declarations that look like `name`, innermost last, it probably means, and whether that is sure.
fn guess<'a>(name: &Ident, declared: impl DoubleEndedIterator<Item = &'a Ident> + ExactSizeIterator) -> (usize, bool) {
    let innermost = declared.len() - 1;
    let alike = declared
        .enumerate()
        .rfind(|(_, declared)| origins_are_same(declared, name) == Some(true))
        .map(|(place, _)| place);
    (alike.unwrap_or(innermost), alike == Some(innermost))
}

impl Scopes {
    pub fn inside_host(captures: bool) -> Self {
        Self { host: captures.then(Vec::new), ..Self::default() }
    }

    pub fn host_captures(&mut self) -> Vec<(Ident, Local)> {
        self.host.take().unwrap_or_default()
    }

    /// The present point, for `close`.
    pub fn open(&self) -> usize {
        self.order.len()
    }

    /// Ends the variables bound since `open`.
    pub fn close(&mut self, opened: usize) {
        for name in self.order.drain(opened..) {
            self.variables.get_mut(&name.unraw().to_string()).and_then(Vec::pop);
        }
    }

    pub fn bound_since(&self, opened: usize) -> Vec<Ident> {
        self.order[opened..].to_vec()
    }

    /// The variables that no item hides.
    pub fn visible(&self) -> Vec<&Ident> {
        let unhidden =
            self.variables.values().flat_map(|alike| alike.iter().rev().take_while(|each| each.local.is_some()));
        let mut visible: Vec<&Variable> = unhidden.filter(|variable| variable.name != "self").collect();
        visible.sort_by_key(|variable| variable.local);
        visible.into_iter().map(|variable| &variable.name).collect()
    }

    fn new_local(&mut self) -> Local {
        self.locals += 1;
        self.locals - 1
    }

    fn declare(&mut self, name: &Ident, local: Option<Local>, mutable: bool) {
        let variable = Variable { name: name.clone(), local, mutable, closure_depth: self.closures.len() };
        self.variables.entry(name.unraw().to_string()).or_default().push(variable);
        self.order.push(name.clone());
    }

    /// Notes an item of the block that starts here.
    pub fn declare_item(&mut self, name: &Ident) {
        self.declare(name, None, false);
    }

    /// Binds a name, unless an earlier alternative of the pattern that began at `pattern_start` already has.
    pub fn bind(&mut self, name: &Ident, mutable: bool, pattern_start: usize) -> (Local, Ident) {
        let earlier: Vec<&Ident> = self.order[pattern_start..].iter().filter(|other| *other == name).collect();
        if !earlier.iter().any(|other| origins_are_same(other, name).unwrap_or(true)) {
            self.checks
                .extend(earlier.iter().map(|other| quote!({ let #other = (); let #name = 0; let () = #other; })));
            let local = self.new_local();
            self.declare(name, Some(local), mutable);
        }
        self.find(name).expect("the name was just bound")
    }

    /// The variable that a name means here, and its name in the copy.
    pub fn find(&mut self, name: &Ident) -> Option<(Local, Ident)> {
        let alike = self.variables.get(&name.unraw().to_string()).filter(|alike| !alike.is_empty())?;
        let (place, is_sure) = guess(name, alike.iter().map(|variable| &variable.name));
        let Variable { name: declared, local, mutable, closure_depth } = &alike[place];
        // Items have no hygiene.
        let local = local.filter(|_| alike[place..].iter().all(|variable| variable.local.is_some()))?;
        if !is_sure && name != "self" {
            let inner = alike[place + 1..].iter().map(|variable| &variable.name);
            self.checks.extend(quote!({ let #declared = (); #(let #inner = 0;)* let () = #name; }));
        }
        for captures in &mut self.closures[*closure_depth..] {
            if captures.iter().all(|capture| capture.local != local) {
                captures.push(Capture { local, mutable: *mutable, may_change: false, receiver_at: Vec::new() });
            }
        }
        Some((local, if name == "self" { private_ident("self") } else { name.clone() }))
    }

    /// As `find`, but in `func!` an unknown name in lower case is a variable of the host.
    pub fn find_or_capture(&mut self, name: &Ident) -> Option<(Local, Ident)> {
        let text = name.unraw().to_string();
        let is_unknown = self.variables.get(&text).is_none_or(Vec::is_empty);
        if self.host.is_some() && is_unknown && !text.starts_with(char::is_uppercase) && text != "self" {
            let local = self.new_local();
            let variable = Variable { name: name.clone(), local: Some(local), mutable: false, closure_depth: 0 };
            self.variables.insert(text, vec![variable]);
            self.host.as_mut()?.push((name.clone(), local));
        }
        self.find(name)
    }

    pub fn open_closure(&mut self) {
        self.binds_mutably &= !self.closures.is_empty();
        self.closures.push(Vec::new());
    }

    /// What the closure that ends here captures.
    pub fn close_closure(&mut self, moves: bool) -> Vec<Capture> {
        let mut captures = self.closures.pop().unwrap_or_default();
        captures.iter_mut().for_each(|capture| capture.may_change |= self.binds_mutably);
        self.captured.extend(captures.iter().filter(|capture| capture.mutable && !moves).map(|capture| capture.local));
        captures
    }

    /// Whether an earlier closure may have taken the value out of a place.
    pub fn may_be_consumed(&self, place: &Expr) -> bool {
        match &*place.kind {
            ExprKind::Field(base, _) => self.may_be_consumed(base),
            ExprKind::Local(local) => self.captured.contains(local),
            _ => false,
        }
    }

    /// Notes that the open closures may change a place, or that they do if the method at a site takes `&mut self`.
    pub fn note_change(&mut self, place: &Expr, method: Option<Site>) {
        match &*place.kind {
            ExprKind::Field(base, _) | ExprKind::Index(_, base, _) | ExprKind::Deref(_, base) => {
                self.note_change(base, method);
            }
            ExprKind::Local(local) => {
                for capture in self.closures.iter_mut().flatten().filter(|capture| capture.local == *local) {
                    capture.may_change |= method.is_none();
                    capture.receiver_at.extend(method);
                }
            }
            _ => {}
        }
    }

    pub fn note_mutable_binding(&mut self) {
        self.binds_mutably = true;
    }

    pub fn open_breakable(&mut self, label: Option<&syn::Label>, is_loop: bool) -> Target {
        self.targets += 1;
        let label = label.map(|label| label.name.clone());
        self.breakables.push(Breakable { target: self.targets, label, is_loop });
        self.targets
    }

    pub fn close_breakable(&mut self) {
        self.breakables.pop();
    }

    /// What `break` or `continue` with this label leaves. If there is none, rustc says so for the original.
    pub fn target(&mut self, label: Option<&Lifetime>) -> Target {
        let Some(label) = label else {
            return self.breakables.iter().rfind(|breakable| breakable.is_loop).map_or(0, |inner| inner.target);
        };
        let labelled = self.breakables.iter().filter_map(|each| Some((each.label.as_ref()?, each.target)));
        let alike: Vec<(&Lifetime, Target)> = labelled.filter(|(own, _)| own.ident == label.ident).collect();
        if alike.is_empty() {
            return 0;
        }
        let (place, _) = guess(&label.ident, alike.iter().map(|(own, _)| &own.ident));
        let (declared, target) = alike[place];
        for (other, _) in &alike[place + 1..] {
            self.checks.extend(quote!(#declared: { let _: u8 = #other: { break #label (); }; };));
        }
        if origins_are_same(&declared.ident, &label.ident) != Some(true) {
            self.checks.extend(quote!(#declared: { break #label; };));
        }
        target
    }
}
