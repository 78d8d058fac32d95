//! Variables and their parts.

use super::Generator;
use super::scope::Access;
use super::types::{Ty, U8};
use crate::runner::record::Floats;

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
    /// Indexing of an own type, and what it gives.
    Index(Ty, Ty),
}

/// The steps to a part, and its type.
type Path = (Vec<Step>, Ty);

fn paths(ty: &Ty, steps: Vec<Step>, found: &mut Vec<Path>) {
    let then = |step| [&steps[..], &[step]].concat();
    ty.fields().into_iter().for_each(|(name, field)| paths(&field, then(Step::Field(name)), found));
    if let Some((entry, len @ 1..)) = ty.sequence() {
        paths(&entry, then(Step::Entry(len)), found);
    }
    if let Ty::Own(definition) = ty
        && let Some(entry) = &definition.indexed
    {
        paths(entry, then(Step::Index(ty.clone(), entry.clone())), found);
    }
    if !matches!(ty, Ty::Record | Ty::Closure(..)) {
        found.push((steps, ty.clone()));
    }
}

impl Generator {
    pub(super) fn place_of(&mut self, wanted: &Ty, access: Access) -> Option<Place> {
        self.place(access, |ty| ty == wanted)
    }

    /// A place whose type passes a test. The variable in focus and recent ones are the likeliest.
    pub(super) fn place(&mut self, access: Access, test: impl Fn(&Ty) -> bool) -> Option<Place> {
        let fits = |variable: &usize| !self.paths_in(*variable, access, &test).is_empty();
        let mut found: Vec<usize> = (0..self.scope.variables.len()).filter(fits).collect();
        // Scattered accesses take the longest to compile, so most places are locals.
        let is_local = |variable: &usize| self.scope.variables[*variable].ty != Ty::Record;
        if found.iter().any(is_local) && self.random.u8(..5) != 0 {
            found.retain(is_local);
        }
        found.first()?;
        let focus = self.scope.focus.filter(|focus| found.contains(focus) && !self.one_in(4));
        let variable = focus.unwrap_or_else(|| found[self.below(found.len()).max(self.below(found.len()))]);
        self.place_in(variable, access, test)
    }

    fn paths_in(&self, variable: usize, access: Access, test: &impl Fn(&Ty) -> bool) -> Vec<Path> {
        let (variable, mut found) = (&self.scope.variables[variable], Vec::new());
        if variable.access >= access {
            paths(&variable.ty, Vec::new(), &mut found);
        }
        found.retain(|(_, ty)| test(ty) && (self.floats != Floats::Single || *ty != Ty::Float("f64")));
        found
    }

    /// A place in this variable whose type passes a test.
    pub(super) fn place_in(&mut self, variable: usize, access: Access, test: impl Fn(&Ty) -> bool) -> Option<Place> {
        let (steps, ty) = self.pick_any(&self.paths_in(variable, access, &test))?;
        let mut text = self.scope.variables[variable].text.clone();
        if !steps.is_empty() && text.ends_with(')') && self.one_in(2) {
            // Fields and indexing go through references by themselves.
            text = text.trim_matches(['(', '*', ')']).to_owned();
        }
        self.scoped(|this| {
            for step in steps {
                text += &match step {
                    Step::Field(name) => format!(".{name}"),
                    Step::Entry(len) => format!("[{}]", this.array_index(len)),
                    Step::Index(ty, entry) => {
                        this.require_index(&ty, &entry);
                        this.borrow(variable, Access::Write);
                        format!("[{} as {U8}]", this.index(1))
                    }
                };
            }
        });
        Some(Place { text, ty, variable })
    }

    /// Writes code that runs while a place is borrowed.
    pub(super) fn borrowing<T>(&mut self, place: &Place, access: Access, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            this.borrow(place.variable, access);
            inside(this)
        })
    }
}
