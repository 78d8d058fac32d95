//! The variables and labels in scope, and what borrows leave of them.

use super::Generator;
use super::names::Alias;
use super::types::Ty;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

impl Access {
    /// The operator that borrows with this access.
    pub fn borrow(self) -> &'static str {
        if self == Self::Write { "&mut " } else { "&" }
    }
}

/// How a variable holds its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Value,
    Shared,
    /// Through something that cannot be copied: a `&mut` or a closure.
    Unique,
}

#[derive(Clone)]
pub struct Variable {
    /// As a place: `v1` or `(*r2)`.
    pub text: String,
    pub ty: Ty,
    pub access: Access,
    pub holder: Holder,
}

impl Variable {
    /// Whether it is a name that a `let` or an item can hide.
    pub fn is_plain(&self) -> bool {
        self.text.strip_prefix('v').is_some_and(|number| number.parse::<usize>().is_ok())
    }
}

/// What `break` can leave.
#[derive(Clone)]
pub struct Exit {
    pub label: String,
    pub is_loop: bool,
    pub value: Option<Ty>,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    /// The integers that are the same across a group.
    pub uniform: Vec<Variable>,
    pub exits: Vec<Exit>,
    /// Whether `break` without a label would leave the last exit.
    pub is_in_loop_body: bool,
    pub returns: Option<Ty>,
    /// Whether `i`, `input`, `arg`, `line` and `grid` are here.
    pub has_inputs: bool,
    /// The base-2 logarithm of how often the code here can run.
    pub repeats: u32,
    pub aliases: Vec<Alias>,
    /// A variable that operands often read and change, so that the order of evaluation shows.
    pub focus: Option<usize>,
}

impl Generator {
    /// Forgets afterwards what `inside` declares and borrows.
    pub(super) fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = inside(self);
        self.scope = outer;
        result
    }

    pub(super) fn declare(&mut self, text: &str, ty: Ty, access: Access, holder: Holder) {
        self.scope.variables.push(Variable { text: text.to_owned(), ty, access, holder });
    }

    /// Declares a new variable, and gives its pattern.
    pub(super) fn bind(&mut self, ty: &Ty, access: Access) -> String {
        let name = self.fresh("v");
        self.declare(&name, ty.clone(), access, Holder::Value);
        if access == Access::Write { format!("mut {name}") } else { name }
    }

    /// Declares a new reference, and gives its name.
    pub(super) fn bind_reference(&mut self, ty: &Ty, access: Access) -> String {
        let (name, holder) = (self.fresh("r"), if access == Access::Write { Holder::Unique } else { Holder::Shared });
        self.declare(&format!("(*{name})"), ty.clone(), access, holder);
        name
    }

    /// Borrows a variable until the scope ends.
    pub(super) fn borrow(&mut self, variable: usize, access: Access) {
        let left = if access == Access::Write { Access::None } else { Access::Read };
        let known = &mut self.scope.variables[variable].access;
        *known = left.min(*known);
    }

    /// Writes code that changes no variable from outside it.
    pub(super) fn frozen<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            (0..this.scope.variables.len()).for_each(|variable| this.borrow(variable, Access::Read));
            inside(this)
        })
    }

    pub(super) fn choose_focus(&mut self) {
        let is_writable = |number: &usize| {
            let variable = &self.scope.variables[*number];
            variable.access == Access::Write && variable.ty.is_value()
        };
        self.scope.focus = self.pick_any(&Vec::from_iter((0..self.scope.variables.len()).filter(is_writable)));
    }

    /// Treats each field of a struct as a variable, which is borrowed and captured apart from the others.
    pub(super) fn separate_fields(&mut self) {
        for number in 0..self.scope.variables.len() {
            let Variable { text, ty, access, holder } = self.scope.variables[number].clone();
            if ty.is_struct() && access == Access::Write {
                self.borrow(number, Access::Write);
                ty.fields()
                    .into_iter()
                    .for_each(|(name, ty)| self.declare(&format!("{text}.{name}"), ty, access, holder));
            }
        }
    }

    /// Whether the item's record can be written here.
    pub(super) fn can_note(&self) -> bool {
        self.scope.variables.iter().any(|variable| variable.text == "own" && variable.access == Access::Write)
    }

    /// Statements that put in the log the variables from this one on.
    pub(super) fn notes_from(&mut self, first: usize) -> String {
        let is_noted =
            |variable: &&Variable| self.can_note() && variable.access > Access::None && variable.ty.is_value();
        let noted = self.scope.variables[first..].iter().filter(is_noted);
        noted.map(|variable| format!("note({}, &mut own.log);\n", variable.text)).collect()
    }
}
