//! Resolves variables and labels.

use std::collections::HashMap;

use ka_syntax::{Local, Target};
use proc_macro2::Ident;
use quote::format_ident;
use syn::Lifetime;
use syn::ext::IdentExt;

use crate::twin::private_ident;

#[derive(Clone)]
struct Variable {
    local: Local,
    mutable: bool,
    /// Whether it hides another variable.
    shadows: bool,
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
    closures: Vec<Vec<(Local, bool)>>,
    breakables: Vec<Breakable>,
    targets: Target,
    /// In the closure of `func!`, the host's variables that it has used so far.
    host: Option<Vec<(Ident, Local)>>,
}

impl Variable {
    /// The name in the copy. Hygiene can tell apart names that look alike here, in code from `macro_rules!`.
    /// A name of its own for each shadowing variable makes that an error in the copy, never a wrong variable.
    fn spelling(&self, name: &Ident) -> Ident {
        match name {
            _ if name == "self" => private_ident("self"),
            _ if self.shadows => format_ident!("{}_{}_", name.unraw(), self.local, span = name.span()),
            _ => name.clone(),
        }
    }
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

    /// A variable with no name.
    pub fn temporary(&mut self) -> Local {
        self.locals += 1;
        self.locals - 1
    }

    /// Binds a name, unless an earlier alternative of the pattern that began at `pattern_start` already has.
    pub fn bind(&mut self, name: &Ident, mutable: bool, pattern_start: usize) -> (Local, Ident) {
        let text = name.unraw().to_string();
        if !self.order[pattern_start..].contains(name) {
            let (local, closure_depth) = (self.temporary(), self.closures.len());
            let same_name = self.variables.entry(text).or_default();
            same_name.push(Variable { local, mutable, shadows: !same_name.is_empty(), closure_depth });
            self.order.push(name.clone());
        }
        self.find(name).expect("the name was just bound")
    }

    /// The variable that a name means here, and its name in the copy.
    pub fn find(&mut self, name: &Ident) -> Option<(Local, Ident)> {
        let variable = self.variables.get(&name.unraw().to_string())?.last()?;
        for captures in &mut self.closures[variable.closure_depth..] {
            if !captures.contains(&(variable.local, variable.mutable)) {
                captures.push((variable.local, variable.mutable));
            }
        }
        Some((variable.local, variable.spelling(name)))
    }

    /// As `find`, but in `func!` an unknown name in lower case is a variable of the host.
    pub fn find_or_capture(&mut self, name: &Ident) -> Option<(Local, Ident)> {
        let text = name.unraw().to_string();
        let is_unknown = self.variables.get(&text).is_none_or(Vec::is_empty);
        if self.host.is_some() && is_unknown && !text.starts_with(char::is_uppercase) && text != "self" {
            let local = self.temporary();
            self.variables.insert(text, vec![Variable { local, mutable: false, shadows: false, closure_depth: 0 }]);
            self.host.as_mut()?.push((name.clone(), local));
        }
        self.find(name)
    }

    pub fn open_closure(&mut self) {
        self.closures.push(Vec::new());
    }

    /// What the closure that ends here captures.
    pub fn close_closure(&mut self) -> Vec<(Local, bool)> {
        self.closures.pop().unwrap_or_default()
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
    pub fn target(&self, label: Option<&Lifetime>) -> Target {
        let is_meant = |breakable: &&Breakable| match label {
            Some(label) => breakable.label.as_ref().is_some_and(|own| own.ident == label.ident),
            None => breakable.is_loop,
        };
        self.breakables.iter().rev().find(is_meant).map_or(0, |breakable| breakable.target)
    }
}
