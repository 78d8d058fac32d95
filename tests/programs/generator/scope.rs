//! The variables and labels in scope, and what borrows leave of them.

use super::Generator;
use super::types::Ty;
use crate::runner::record::Floats;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    None,
    Read,
    Write,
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
}

/// A variable or a part of one.
#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub ty: Ty,
    pub variable: usize,
}

#[derive(Clone)]
enum Step {
    Field(&'static str),
    Entry(usize),
}

fn parts(ty: &Ty, path: Vec<Step>, visit: &mut impl FnMut(&Ty, &[Step])) {
    if !matches!(ty, Ty::Record | Ty::Closure(..)) {
        visit(ty, &path);
    }
    let then = |step| [&path[..], &[step]].concat();
    ty.fields().into_iter().for_each(|(name, field)| parts(&field, then(Step::Field(name)), visit));
    if let Ty::Array(entry, len) = ty {
        parts(entry, then(Step::Entry(*len)), visit);
    }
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
        *known = if left < *known { left } else { *known };
    }

    /// Writes code that changes no variable from outside it.
    pub(super) fn frozen<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            (0..this.scope.variables.len()).for_each(|variable| this.borrow(variable, Access::Read));
            inside(this)
        })
    }

    pub(super) fn place_of(&mut self, wanted: &Ty, access: Access) -> Option<Place> {
        self.place(access, |ty| ty == wanted)
    }

    /// A place whose type passes a test. Recent variables are the likeliest.
    pub(super) fn place(&mut self, access: Access, test: impl Fn(&Ty) -> bool) -> Option<Place> {
        let mut found = Vec::new();
        for (number, variable) in self.scope.variables.iter().enumerate().filter(|(_, known)| known.access >= access) {
            let mut paths = Vec::new();
            parts(&variable.ty, Vec::new(), &mut |ty, path| {
                if test(ty) && (self.floats != Floats::Single || *ty != Ty::Float("f64")) {
                    paths.push((ty.clone(), path.to_vec()));
                }
            });
            found.extend((!paths.is_empty()).then_some((number, paths)));
        }
        // Scattered accesses take the longest to compile, so most places are locals.
        let is_local = |(number, _): &(usize, _)| self.scope.variables[*number].ty != Ty::Record;
        if found.iter().any(is_local) && self.random.u8(..5) != 0 {
            found.retain(is_local);
        }
        found.first()?;
        let (variable, paths) = &found[self.below(found.len()).max(self.below(found.len()))];
        let ((ty, path), mut text) = (self.pick(paths), self.scope.variables[*variable].text.clone());
        for step in path {
            text += &match step {
                Step::Field(name) => format!(".{name}"),
                Step::Entry(len) => format!("[{}]", self.array_index(len)),
            };
        }
        Some(Place { text, ty, variable: *variable })
    }

    /// Whether the item's record can be written here.
    pub(super) fn can_note(&self) -> bool {
        self.scope.variables.iter().any(|variable| variable.text == "own" && variable.access == Access::Write)
    }

    /// Statements that put in the log the variables from this one on.
    pub(super) fn notes_from(&mut self, first: usize) -> String {
        let is_noted = |variable: &&Variable| {
            self.can_note() && variable.access > Access::None && !matches!(variable.ty, Ty::Record | Ty::Closure(..))
        };
        let noted = self.scope.variables[first..].iter().filter(is_noted);
        noted.map(|variable| format!("note({}, &mut own.log);\n", variable.text)).collect()
    }
}
