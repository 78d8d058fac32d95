//! What tests a value against patterns: `match`, `if let`, `let` and `matches!`.

use std::rc::Rc;

use super::Generator;
use super::patterns::{Binding, Rules};
use super::scope::{Access, Holder};
use super::shapes::Shape;
use super::types::Ty;

/// What is matched.
struct Subject {
    text: String,
    shape: Shape,
    /// What `ref` may take of it.
    access: Access,
    /// The access that each variable has left while the subject, or a reference into it, is in use.
    left: Vec<Access>,
    /// The variable that it comes from.
    variable: Option<usize>,
    /// Whether references into it outlast a `let`.
    is_lasting: bool,
}

impl Generator {
    fn subject(&mut self, depth: u32, may_fail: bool) -> Subject {
        self.scoped(|this| {
            let mut subject = this.retry(|this| this.lone_subject(depth, may_fail));
            if this.one_in(6) {
                let other = this.retry(|this| this.lone_subject(depth, may_fail));
                subject.text = format!("({}, {})", subject.text, other.text);
                (subject.shape, subject.access) = (Shape::pair(subject.shape, other.shape), Access::None);
                subject.is_lasting &= other.is_lasting;
            }
            Subject { left: this.scope.variables.iter().map(|variable| variable.access).collect(), ..subject }
        })
    }

    /// What it borrows stays borrowed until the scope ends.
    fn lone_subject(&mut self, depth: u32, may_fail: bool) -> Option<Subject> {
        let new = |text, shape| Subject {
            text,
            shape,
            access: Access::None,
            left: Vec::new(),
            variable: None,
            is_lasting: true,
        };
        let (access, form) = (self.pick(&[Access::Read, Access::Write, Access::Write]), self.below(18));
        Some(match form {
            0..7 => {
                let takes_scalar = self.one_in(5);
                let place =
                    self.place(access, |ty| (takes_scalar || !ty.is_scalar()) && (form > 1 || ty.is_value()))?;
                let variable = Some(place.variable);
                if form <= 1 {
                    self.borrow(place.variable, access);
                    return Some(Subject { access, variable, ..new(place.text, Shape::Value(place.ty)) });
                }
                let reference = self.coerced_reference(&place, access);
                Subject { variable, is_lasting: reference.is_lasting, ..new(reference.text, reference.shape) }
            }
            7 if may_fail && self.one_in(2) => {
                let (text, entry) = self.entry_of(None)?;
                new(text, Shape::Optional(Shape::Value(entry).borrowed(Access::Read).into()))
            }
            7 if may_fail => {
                let place = self.place(access, |ty| matches!(ty, Ty::Option(_)))?;
                self.borrow(place.variable, access);
                let text = format!("{}.as_{}()", place.text, if access == Access::Write { "mut" } else { "ref" });
                new(text, Shape::Optional(Shape::Value(place.ty.parts().remove(0)).borrowed(access).into()))
            }
            8 | 9 if may_fail => {
                let (entry, len) = (self.ty().into(), self.below(4));
                let text = format!("slice(&({},).0)", self.value(&Ty::Array(Rc::clone(&entry), len), depth));
                Subject { is_lasting: false, ..new(text, Shape::Value(Ty::Slice(entry, len)).borrowed(Access::Read)) }
            }
            _ => {
                let aggregate = self.type_where(|ty| !ty.is_scalar()).filter(|_| !self.one_in(3));
                let ty = aggregate.unwrap_or_else(|| self.ty());
                // The block makes a copy, so that a guard may change the original.
                new(format!("({{ {} }})", self.value(&ty, depth)), Shape::Value(ty))
            }
        })
    }

    fn keep_borrowed(&mut self, subject: &Subject) {
        for (variable, left) in self.scope.variables.iter_mut().zip(&subject.left) {
            variable.access = variable.access.min(*left);
        }
    }

    /// A pattern for a subject, and whether it binds references, which keep the subject borrowed.
    fn binding_pattern(&mut self, subject: &Subject, rules: Rules) -> (String, bool) {
        let first = self.scope.variables.len();
        let pattern = self.shape_pattern(&subject.shape, rules);
        let borrows = self.scope.variables[first..].iter().any(|variable| variable.holder != Holder::Value);
        if borrows {
            self.keep_borrowed(subject);
        }
        (pattern, borrows)
    }

    fn arm_pattern(&mut self, subject: &Subject) -> String {
        self.binding_pattern(subject, Rules::of_arm(Binding::Copies(subject.access))).0
    }

    /// Tells copies from references: changes the subject, and then notes the variables from `first` on.
    fn after_binding(&mut self, subject: &Subject, first: usize) -> String {
        let change = self.scoped(|this| {
            this.scope.focus = subject.variable.filter(|_| !this.one_in(4));
            this.overwrite_focus()
        });
        change.unwrap_or_default() + &self.notes_from(first.max(self.scope.variables.len().saturating_sub(2)))
    }

    /// A guard may change any variable but the subject's and the pattern's, which start at `first`.
    fn guard(&mut self, subject: &Subject, first: usize) -> String {
        if !self.one_in(3) {
            return String::new();
        }
        self.scoped(|this| {
            this.keep_borrowed(subject);
            (first..this.scope.variables.len()).for_each(|variable| this.borrow(variable, Access::Read));
            if this.one_in(3) {
                this.choose_focus();
            }
            format!(" if {}", this.condition())
        })
    }

    /// A `match` or an `if let`.
    pub(super) fn choice(&mut self, depth: u32, body: &mut dyn FnMut(&mut Self) -> String) -> String {
        if self.one_in(3) {
            let then = self.scoped(|this| {
                let (test, before) = this.let_chain(depth);
                format!("if {test} {{ {before}{} }}", body(this))
            });
            return format!("{then} else {{ {} }}", body(self));
        }
        let (subject, first, mut arms) = (self.subject(depth, true), self.scope.variables.len(), String::new());
        for _ in 0..1 + self.below(3) {
            arms += &self.scoped(|this| {
                let (pattern, guard) = (this.arm_pattern(&subject), this.guard(&subject, first));
                format!("{pattern}{guard} => {{ {}{} }}\n", this.after_binding(&subject, first), body(this))
            });
        }
        format!("match {} {{\n{arms}_ => {},\n}}", subject.text, body(self))
    }

    /// The condition of an `if let` or a `while let`, and the first statements of its block.
    pub(super) fn let_chain(&mut self, depth: u32) -> (String, String) {
        let (subject, first) = (self.subject(depth, true), self.scope.variables.len());
        let test = format!("let {} = {}", self.arm_pattern(&subject), subject.text);
        let (also, before) = match self.below(8) {
            0 | 1 => (format!(" && {}", self.condition()), String::new()),
            2 => {
                let (also, before) = self.let_chain(0);
                (format!(" && {also}"), before)
            }
            _ => Default::default(),
        };
        (test + &also, before + &self.after_binding(&subject, first))
    }

    pub(super) fn matches(&mut self, depth: u32) -> String {
        self.scoped(|this| {
            let (subject, first) = (this.subject(depth, true), this.scope.variables.len());
            let binding = if this.one_in(2) { Binding::Nothing } else { Binding::Copies(subject.access) };
            let pattern = this.shape_pattern(&subject.shape, Rules::of_arm(binding));
            format!("matches!({}, {pattern}{})", subject.text, this.guard(&subject, first))
        })
    }

    /// A `let` with a pattern, and perhaps an `else`. One that binds references gets a block, to end their borrows.
    pub(super) fn destructuring_let(&mut self) -> Option<String> {
        let (may_fail, outside) = (self.one_in(4), self.scope.clone());
        let (subject, first) = (self.subject(2, may_fail), self.scope.variables.len());
        let otherwise = if may_fail { format!(" else {{ {} }}", self.jump()) } else { String::new() };
        let (pattern, borrows) =
            self.binding_pattern(&subject, Rules::of_let(Binding::Copies(subject.access), may_fail));
        let text = format!("let {pattern} = {}{otherwise};\n", subject.text);
        if !borrows {
            return Some(text + &self.after_binding(&subject, first));
        }
        let block = subject.is_lasting.then(|| format!("{{\n{text}{}}}\n", self.statements_noting(first)));
        self.scope = outside;
        block
    }
}
