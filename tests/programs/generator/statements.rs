//! Statements and blocks.

use super::Generator;
use super::scope::Access;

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
            Some(match this.below(48) {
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
                26 | 27 => this.with_reference()?,
                28 => this.exchange()?,
                29 if this.is_reckless && this.one_in(3) => {
                    format!("assert!({} || {});\n", this.condition(), this.condition())
                }
                29 => this.shadowing()?,
                30 | 31 => this.call_statement()?,
                32..35 if this.scope.has_inputs => this.reading(),
                35..38 => this.destructuring_let()?,
                38 => this.destructuring_assignment(),
                39 => this.deferred(),
                40 | 41 => this.rearrangement()?,
                42 | 43 => this.with_item()?,
                44 => {
                    this.labelled(None, |this| format!("{}{}{}", this.block(), this.early_exit(), this.block())) + ";\n"
                }
                45 => this.with_closure(),
                46 | 47 => this.scoped(|this| {
                    this.choose_focus();
                    this.assignment(3)
                })?,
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

    /// A `break`, a `continue` or a `return`.
    pub(super) fn jump(&mut self) -> String {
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
}
