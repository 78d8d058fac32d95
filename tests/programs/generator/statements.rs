//! Statements and blocks.

use super::Generator;
use super::scope::{Access, Holder};
use super::types::Ty;
use crate::runner::record::Floats;

impl Generator {
    /// Variables of each type, statements that use up the budget, and notes of every variable.
    pub(super) fn body(&mut self, mut statement: impl FnMut(&mut Self) -> String) -> String {
        let (first, mut text) = (self.scope.variables.len(), String::new());
        for ty in self.types.clone() {
            let value = match self.pick(&["input", "input", "own", "arg", ""]) {
                record if ty.is_scalar() && !record.is_empty() => format!("{record}.{ty}"),
                _ => self.leaf(&ty),
            };
            text += &format!("let {} = {value};\n", self.bind(&ty, Access::Write));
        }
        if self.one_in(2) {
            text += &self.reading();
        }
        while self.budget > 0 {
            text += &statement(self);
        }
        text + &self.notes_from(first)
    }

    /// A few statements, and notes of the variables from `first` on.
    pub(super) fn statements_noting(&mut self, first: usize) -> String {
        let mut statements = self.statement();
        while self.budget > 0 && self.one_in(2) {
            statements += &self.statement();
        }
        statements + &self.notes_from(first.max(self.scope.variables.len().saturating_sub(2)))
    }

    pub(super) fn block(&mut self) -> String {
        self.scoped(|this| format!("{{\n{}}}", this.statements_noting(this.scope.variables.len())))
    }

    pub(super) fn statement(&mut self) -> String {
        self.budget -= 1;
        if self.budget <= 0 {
            // One more operation, so that it is more than a copy.
            let spent = std::mem::replace(&mut self.budget, 1);
            let assignment = self.assignment(1).unwrap_or_default();
            self.budget = spent;
            return assignment;
        }
        self.retry(|this| {
            Some(match this.below(35) {
                0..3 => {
                    let access = this.pick(&[Access::Read, Access::Write]);
                    this.declaration(access, 3)
                }
                3..12 => this.assignment(3)?,
                12..14 => format!("if {} {}\n", this.condition(), this.block()),
                14..16 => format!("if {} {} else {}\n", this.condition(), this.block(), this.block()),
                16..18 => this.choice(1, &mut Self::block) + "\n",
                18..23 => this.any_loop()?,
                23..26 if !this.scope.exits.is_empty() || this.one_in(4) => this.early_exit(),
                26 => this.with_reference()?,
                27 => this.with_closure(),
                28 => this.exchange()?,
                29 => this.rare_statement()?,
                30 | 31 => this.call_statement()?,
                32.. if this.scope.has_inputs => this.reading(),
                _ => return None,
            })
        })
    }

    /// A read of a view, kept in a variable.
    fn reading(&mut self) -> String {
        let (ty, depth) = (self.integer_type(), self.random.u32(..2));
        let read = self.view_read(depth).expect("the views are in scope");
        format!("let {} = {read} as {ty};\n", self.bind(&ty, Access::Read))
    }

    pub(super) fn declaration(&mut self, access: Access, depth: u32) -> String {
        let ty = self.ty();
        let value = self.value(&ty, depth);
        format!("let {}: {ty} = {value};\n", self.bind(&ty, access))
    }

    pub(super) fn assignment(&mut self, depth: u32) -> Option<String> {
        let wanted = self.ty();
        let preferred = if self.one_in(4) { None } else { self.place_of(&wanted, Access::Write) };
        let place = preferred.or_else(|| self.place(Access::Write, |_| true))?;
        let (operator, value) = match &place.ty {
            Ty::Integer(_) if !self.one_in(3) => self.integer_operation(&place.ty, depth - 1),
            Ty::Float(_) if self.floats == Floats::Rounded => {
                (self.pick(&["", "+", "-", "*", "/"]), self.value(&place.ty, depth))
            }
            Ty::Bool => (self.pick(&["", "&", "|", "^"]), self.value(&place.ty, depth)),
            ty => ("", self.value(ty, depth)),
        };
        Some(format!("{} {operator}= {value};\n", place.text))
    }

    /// A `break`, a `continue` or a `return`.
    fn jump(&mut self) -> String {
        let number = self.below(self.scope.exits.len().max(1));
        let Some(exit) = self.scope.exits.get(number).cloned().filter(|_| !self.one_in(8)) else {
            let value = self.scope.returns.clone().map(|ty| self.value(&ty, 1));
            return format!("return {};", value.unwrap_or_default());
        };
        let needs_label = !self.scope.is_in_loop_body || number + 1 < self.scope.exits.len();
        let label = if needs_label || self.one_in(3) { &exit.label } else { "" };
        if exit.is_loop && self.one_in(2) {
            return format!("continue {label};");
        }
        format!("break {label} {};", exit.value.as_ref().map(|ty| self.value(ty, 1)).unwrap_or_default())
    }

    pub(super) fn early_exit(&mut self) -> String {
        self.budget -= 1;
        let (condition, before) = (self.condition(), if self.one_in(2) { self.assignment(1) } else { None });
        format!("if {condition} {{ {}{} }}\n", before.unwrap_or_default(), self.jump())
    }

    /// A block that works through a reference, which may be to either of two places.
    fn with_reference(&mut self) -> Option<String> {
        self.scoped(|this| {
            let (access, condition) = (this.pick(&[Access::Read, Access::Write, Access::Write]), this.condition());
            let (ty, borrow) = (this.ty(), if access == Access::Write { "&mut " } else { "&" });
            let first = this.place_of(&ty, access)?;
            this.borrow(first.variable, access);
            let reference = match this.place_of(&ty, access).filter(|_| !this.one_in(3)) {
                None if this.one_in(2) => {
                    format!("if {condition} {{ {borrow}{} }} else {{ {borrow}{{ {} }} }}", first.text, this.leaf(&ty))
                }
                None => format!("{borrow}{}", first.text),
                Some(second) => {
                    this.borrow(second.variable, access);
                    let (first, second) = (first.text, second.text);
                    if access == Access::Write && this.one_in(2) {
                        format!("either({condition}, &mut {first}, &mut {second})")
                    } else {
                        format!("if {condition} {{ {borrow}{first} }} else {{ {borrow}{second} }}")
                    }
                }
            };
            let (name, number) = (this.bind_reference(&ty, access), this.scope.variables.len() - 1);
            Some(format!("{{\nlet {name} = {reference};\n{}}}\n", this.statements_noting(number)))
        })
    }

    /// Writes two places at once.
    fn exchange(&mut self) -> Option<String> {
        let ty = self.ty();
        let first = self.place_of(&ty, Access::Write)?;
        if self.one_in(2) {
            let (second, value) = (self.place_of(&ty, Access::Write)?.text, self.value(&ty, 2));
            return Some(format!("({0}, {second}) = ({value}, {0});\n", first.text));
        }
        self.scoped(|this| {
            this.borrow(first.variable, Access::Write);
            Some(format!("std::mem::swap(&mut {}, &mut {});\n", first.text, this.place_of(&ty, Access::Write)?.text))
        })
    }

    fn rare_statement(&mut self) -> Option<String> {
        let ty = self.ty();
        Some(match self.below(5) {
            0 if self.is_reckless => format!("assert!({} || {});\n", self.condition(), self.condition()),
            1 => {
                let (name, condition) = (self.fresh("v"), self.condition());
                let (then, otherwise) = (self.value(&ty, 2), self.value(&ty, 1));
                self.declare(&name, ty.clone(), Access::Read, Holder::Value);
                format!("let {name}: {ty};\nif {condition} {{ {name} = {then}; }} else {{ {name} = {otherwise}; }}\n")
            }
            // An array or a `Choice` can give a pattern that binds inside `|`, which a kernel's `let` refuses.
            2 if !ty.is_scalar() && !["[", "Choice"].iter().any(|part| ty.to_string().contains(part)) => {
                let (value, jump) = (self.value(&ty, 2), self.jump());
                let pattern = self.pattern(&ty, Some(super::patterns::Binding::ByValue));
                format!("let {pattern} = {value} else {{ {jump} }};\n")
            }
            3 => {
                let place = self.place(Access::Write, |ty| matches!(ty, Ty::Array(..)))?;
                let Ty::Array(entry, len) = &place.ty else { return None };
                self.scoped(|this| {
                    this.borrow(place.variable, Access::Write);
                    match this.below(3) {
                        0 => format!("{}.fill({});\n", place.text, this.value(entry, 1)),
                        _ => format!("{}.swap({}, {});\n", place.text, this.array_index(*len), this.array_index(*len)),
                    }
                })
            }
            4 => {
                let is_plain = |variable: &&super::scope::Variable| {
                    variable.holder == Holder::Value && variable.access == Access::Write
                };
                let shadowed = self.scope.variables.iter().rfind(is_plain)?.clone();
                format!("{{ let mut {} = {};\n{} }}\n", shadowed.text, self.value(&shadowed.ty, 2), self.block())
            }
            _ => return None,
        })
    }
}
