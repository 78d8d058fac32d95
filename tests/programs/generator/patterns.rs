//! Patterns, and what tests them.

use super::Generator;
use super::scope::Access;
use super::types::{Ty, U8};
use crate::runner::record::sample_bits;

/// How a pattern's variables hold what they match.
#[derive(Clone, Copy)]
pub enum Binding {
    ByValue,
    /// The matched value is a reference that allows this.
    Through(Access),
}

impl Generator {
    /// A pattern that takes a value apart or tests it. It declares its variables, if it may have any.
    pub(super) fn pattern(&mut self, ty: &Ty, binding: Option<Binding>) -> String {
        match (ty, self.below(4)) {
            (Ty::Integer(_), form) => {
                let [a, b] = [(); 2].map(|()| ty.wrap(sample_bits(&mut self.random)));
                match form {
                    0 => a.to_string(),
                    1 => format!("({a} | {b})"),
                    2 => format!("({a}..)"),
                    _ => format!("({}..={})", a.min(b), a.max(b)),
                }
            }
            (Ty::Bool, form) => (form < 2).to_string(),
            (Ty::Option(_), 0) => "None".to_owned(),
            (Ty::Option(inner), _) => format!("Some({})", self.inner_pattern(inner, binding)),
            (Ty::Choice(_), 0) => "Choice::Empty".to_owned(),
            (Ty::Choice(inner), 1) => format!("Choice::One({})", self.inner_pattern(inner, binding)),
            (Ty::Choice(inner), 2) => {
                let (value, flag) = (self.inner_pattern(inner, binding), self.inner_pattern(&U8, binding));
                format!("Choice::Both {{ flag: {flag}, value: {value} }}")
            }
            (Ty::Choice(inner), _) => {
                let value = self.variable_pattern(inner, binding);
                format!("(Choice::One({value}) | Choice::Both {{ value: {value}, .. }})")
            }
            (Ty::Tuple(first, second), _) => {
                format!("({}, {})", self.inner_pattern(first, binding), self.inner_pattern(second, binding))
            }
            (Ty::Pair(first, second), _) => {
                let (first, second) = (self.inner_pattern(first, binding), self.inner_pattern(second, binding));
                format!("Pair {{ second: {second}, first: {first} }}")
            }
            (Ty::Array(entry, 2..), 0 | 1) => {
                format!("[{}, .., {}]", self.inner_pattern(entry, binding), self.inner_pattern(entry, binding))
            }
            // Both alternatives match.
            (Ty::Array(entry, _), 2) => {
                let value = self.variable_pattern(entry, binding);
                format!("([{value}, ..] | [.., {value}])")
            }
            (Ty::Array(entry, _), _) => format!("[.., {}]", self.inner_pattern(entry, binding)),
            _ => self.variable_pattern(ty, binding),
        }
    }

    fn inner_pattern(&mut self, ty: &Ty, binding: Option<Binding>) -> String {
        if self.one_in(3) { self.pattern(ty, binding) } else { self.variable_pattern(ty, binding) }
    }

    fn variable_pattern(&mut self, ty: &Ty, binding: Option<Binding>) -> String {
        match binding {
            None => "_".to_owned(),
            Some(Binding::Through(access)) => self.bind_reference(ty, access),
            Some(Binding::ByValue) => {
                let access = self.pick(&[Access::Read, Access::Read, Access::Write]);
                self.bind(ty, access)
            }
        }
    }

    /// Something to match, which stays borrowed until the scope ends if it is a reference.
    pub(super) fn matched(&mut self, depth: u32) -> (String, Ty, Binding) {
        let access = self.pick(&[Access::Read, Access::Write, Access::Write]);
        if self.one_in(3)
            && let Some(place) = self.place(access, |ty| !ty.is_scalar())
        {
            self.borrow(place.variable, access);
            let borrow = if access == Access::Write { "&mut " } else { "&" };
            return (format!("({borrow}{})", place.text), place.ty, Binding::Through(access));
        }
        let ty =
            self.type_where(|ty| !ty.is_scalar()).filter(|_| !self.one_in(3)).unwrap_or_else(|| self.integer_type());
        (self.value(&ty, depth), ty, Binding::ByValue)
    }

    /// A `match` or an `if let`.
    pub(super) fn choice(&mut self, depth: u32, body: &mut dyn FnMut(&mut Self) -> String) -> String {
        self.scoped(|this| {
            let (value, ty, binding) = this.matched(depth);
            if this.one_in(3) {
                let then = this.scoped(|this| {
                    let pattern = this.pattern(&ty, Some(binding));
                    let also = if this.one_in(3) { format!(" && {}", this.condition()) } else { String::new() };
                    format!("if let {pattern} = {value}{also} {{ {} }}", body(this))
                });
                return format!("{then} else {{ {} }}", body(this));
            }
            let mut arms = String::new();
            for _ in 0..1 + this.below(3) {
                arms += &this.scoped(|this| {
                    let pattern = this.pattern(&ty, Some(binding));
                    let guard =
                        if this.one_in(3) { format!(" if {}", this.frozen(Self::condition)) } else { String::new() };
                    format!("{pattern}{guard} => {},\n", body(this))
                });
            }
            format!("match {value} {{\n{arms}_ => {},\n}}", body(this))
        })
    }
}
