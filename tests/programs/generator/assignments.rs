//! Assignments: plain, compound, destructuring, and the first of a variable that was declared without a value.

use super::Generator;
use super::scope::{Access, Holder};
use super::types::Ty;
use super::variants::{Form, Variant};
use crate::runner::record::Floats;

impl Generator {
    pub(super) fn assignment(&mut self, depth: u32) -> Option<String> {
        let wanted = self.ty();
        let preferred = if self.one_in(4) { None } else { self.place_of(&wanted, Access::Write) };
        let place = preferred.or_else(|| self.place(Access::Write, Ty::is_value))?;
        let (operator, value) = match &place.ty {
            Ty::Integer(_) if !self.one_in(3) => self.integer_operation(&place.ty, depth - 1),
            Ty::Float(_) if self.floats == Floats::Rounded => {
                (self.pick(&["", "+", "-", "*", "/"]), self.value(&place.ty, depth))
            }
            Ty::Bool => (self.pick(&["", "&", "|", "^"]), self.value(&place.ty, depth)),
            Ty::Own(_)
                if depth > 1
                    && self.one_in(4)
                    && let Some((operator, right)) = self.own_compound(&place.ty) =>
            {
                (operator, self.borrowing(&place, Access::Write, |this| this.value(&right, depth - 1)))
            }
            ty => ("", self.value(ty, depth)),
        };
        Some(format!("{} {operator}= {value};\n", place.text))
    }

    /// A short assignment to the variable in focus.
    pub(super) fn overwrite_focus(&mut self) -> Option<String> {
        let focus = self.scope.focus?;
        self.scoped(|this| {
            this.scope.focus = None;
            let place = this.place_in(focus, Access::Write, Ty::is_value)?;
            Some(match place.ty {
                Ty::Integer(_) => format!("{} {}= {};\n", place.text, this.pick(&["+", "^"]), 1 + this.below(7)),
                Ty::Bool => format!("{} ^= true;\n", place.text),
                _ if place.ty.has_constants() => format!("{} = {};\n", place.text, this.constant_value(&place.ty)),
                _ => format!("{} = {};\n", place.text, this.leaf(&place.ty)),
            })
        })
    }

    /// Writes two places at once.
    pub(super) fn exchange(&mut self) -> Option<String> {
        let ty = self.ty();
        let first = self.place_of(&ty, Access::Write)?;
        if self.one_in(2) {
            let (second, value) = (self.place_of(&ty, Access::Write)?.text, self.value(&ty, 2));
            return Some(format!("({0}, {second}) = ({value}, {0});\n", first.text));
        }
        let second = self.borrowing(&first, Access::Write, |this| this.place_of(&ty, Access::Write))?;
        Some(format!("std::mem::swap(&mut {}, &mut {});\n", first.text, second.text))
    }

    pub(super) fn destructuring_assignment(&mut self) -> String {
        let (first, second) = (self.ty().into(), self.ty().into());
        let ty = match self.type_where(|ty| ty.is_struct() || matches!(ty, Ty::Array(..))) {
            Some(ty) if !self.one_in(3) => ty,
            _ if self.one_in(3) => Ty::Array(first, 1 + self.below(3)),
            _ => Ty::Tuple(first, second),
        };
        let value = if self.one_in(2) { self.built(&ty, &mut Self::leaf) } else { self.value(&ty, 2) };
        format!("{} = {value};\n", self.assignees(&ty))
    }

    /// A left side that takes a struct, a tuple or an array apart.
    fn assignees(&mut self, ty: &Ty) -> String {
        let Ty::Array(entry, len) = ty else {
            return match ty.variants().remove(0) {
                // A kernel cannot have a unit struct here.
                Variant { form: Form::Unit, .. } => "_".to_owned(),
                _ => self.taken_apart(ty, &mut Self::assignee),
            };
        };
        let count = self.below(len.min(&3) + 1).max(self.below(len.min(&3) + 1));
        let mut entries: Vec<String> = (0..count).map(|_| self.assignee(entry)).collect();
        if count < *len || self.one_in(4) {
            entries.insert(self.below(count + 1), "..".to_owned());
        }
        format!("[{}]", entries.join(", "))
    }

    fn assignee(&mut self, ty: &Ty) -> String {
        match self.place_of(ty, Access::Write) {
            _ if (ty.is_struct() || matches!(ty, Ty::Array(..))) && self.one_in(2) => self.assignees(ty),
            Some(place) if !self.one_in(8) => place.text,
            _ => "_".to_owned(),
        }
    }

    /// A variable that gets its value after its `let`, on each of several paths.
    pub(super) fn deferred(&mut self) -> String {
        let (name, ty, access) = (self.fresh("v"), self.ty(), self.pick(&[Access::Read, Access::Write]));
        let mut set = |this: &mut Self| match this.below(4) {
            0 => format!("{{ ({name}, _) = ({}, {}); }}", this.value(&ty, 1), this.leaf(&ty)),
            1 => this.scoped(|this| format!("{{ {name} = {};\n{}}}", this.value(&ty, 1), this.statement())),
            _ => format!("{{ {name} = {}; }}", this.value(&ty, 2)),
        };
        let paths = self.scoped(|this| {
            // The variable's own exits are not in the scope, so that nothing else takes them before it has a value.
            let (label, form) = (this.fresh("'d"), this.below(5));
            this.scope.is_in_loop_body &= form > 1;
            match form {
                0 => format!("{label}: {{ if {} {{ {} break {label}; }} {} }}", this.condition(), set(this), set(this)),
                1 if this.repeat(2).is_some() => {
                    let test = format!("{} || {name}_tries > 2", this.condition());
                    let body = format!("if {test} {{ {} break; }} {name}_tries += 1; {}", set(this), this.block());
                    format!("let mut {name}_tries = 0; loop {{ {body} }}")
                }
                2 => this.choice(1, &mut set),
                _ => format!("if {} {} else {}", this.condition(), set(this), set(this)),
            }
        });
        self.declare(&name, ty.clone(), access, Holder::Value);
        let (mutable, annotation) = (if access == Access::Write { "mut " } else { "" }, self.one_in(2));
        format!("let {mutable}{name}{};\n{paths}\n", if annotation { format!(": {ty}") } else { String::new() })
    }
}
