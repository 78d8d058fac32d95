//! Loops. Each has a bound of its own, so none depends on its body to end.

use super::Generator;
use super::scope::{Access, Exit, Holder};
use super::types::{ISIZE, Ty};

/// The base-2 logarithm of how often any code may run. Some drivers cut a shader's loops short.
pub const MAX_REPEATS: u32 = 8;

impl Generator {
    /// Counts a loop of about `2^repeats` iterations, if there is room for it.
    pub(super) fn repeat(&mut self, repeats: u32) -> Option<()> {
        self.scope.repeats += repeats;
        (self.scope.repeats <= MAX_REPEATS).then_some(())
    }

    /// The statements of an iteration. They note the variables from `first` on.
    fn iteration(&mut self, label: &str, value: Option<&Ty>, first: usize) -> String {
        self.scope.exits.push(Exit { label: label.to_owned(), is_loop: true, value: value.cloned() });
        self.scope.is_in_loop_body = true;
        let exit = if self.one_in(3) { self.early_exit() } else { String::new() };
        let statements = self.scoped(|this| this.statements_noting(first));
        if self.one_in(2) { exit + &statements } else { statements + &exit }
    }

    pub(super) fn any_loop(&mut self) -> Option<String> {
        match self.below(12) {
            0 => self.endless_loop(None),
            1 | 2 => self.while_loop(),
            3 => self.while_let(),
            4 => self.for_each(),
            _ => self.for_loop(),
        }
    }

    fn for_loop(&mut self) -> Option<String> {
        self.scoped(|this| {
            let (label, outside, items) = (this.fresh("'l"), this.scope.repeats, this.items(None, 1)?);
            let (mut head, mut iterable) = (String::new(), items.iterable().to_owned());
            if this.one_in(6) {
                // The iterator waits in a variable while other code changes what it was made from.
                let repeats = std::mem::replace(&mut this.scope.repeats, outside);
                (head, iterable) = (format!("let items = {iterable};\n{}\n", this.block()), "items".to_owned());
                this.scope.repeats = repeats;
            }
            let (first, pattern) = (this.scope.variables.len(), this.certain_pattern(&items.shape));
            Some(format!(
                "{{ {head}{label}: for {pattern} in {iterable} {{\n{}}} }}\n",
                this.iteration(&label, None, first)
            ))
        })
    }

    fn while_let(&mut self) -> Option<String> {
        self.scoped(|this| {
            this.repeat(2)?;
            this.scope.is_in_loop_body = false;
            let (label, name, (test, before)) = (this.fresh("'l"), this.fresh("n"), this.let_chain(1));
            let body = this.iteration(&label, None, this.scope.variables.len());
            Some(format!(
                "{{ let mut {name} = 0;\n{label}: while {name} < 3 && {test} {{\n{name} += 1;\n{before}{body}}} }}\n"
            ))
        })
    }

    fn while_loop(&mut self) -> Option<String> {
        self.scoped(|this| {
            this.repeat(3)?;
            let (label, name, start, step) = (this.fresh("'l"), this.fresh("n"), this.index(1), 1 + this.below(3));
            let (relation, sign) = this.pick(&[("<", "+"), ("<=", "+"), (">", "-"), (">=", "-")]);
            let end = format!("{name}_end");
            let head = format!("let mut {name} = {start} % 4096; let {end} = {name} {sign} {};", this.few());
            this.declare(&name, ISIZE, Access::Read, Holder::Value);
            this.scope.is_in_loop_body = false;
            let also = if this.one_in(2) { format!(" && {}", this.condition()) } else { String::new() };
            let body = this.iteration(&label, None, this.scope.variables.len() - 1);
            Some(format!(
                "{{ {head}\n{label}: while {name} {relation} {end}{also} {{\n{name} {sign}= {step};\n{body}}} }}\n"
            ))
        })
    }

    pub(super) fn endless_loop(&mut self, value: Option<&Ty>) -> Option<String> {
        self.scoped(|this| {
            this.repeat(3)?;
            let (label, name, ty, limit) = (this.fresh("'l"), this.fresh("n"), this.integer_type(), this.few());
            this.declare(&name, ty.clone(), Access::Read, Holder::Value);
            this.scope.is_in_loop_body = false;
            let last = value.map(|ty| this.value(ty, 1)).unwrap_or_default();
            let body = this.iteration(&label, value, this.scope.variables.len());
            let test = format!("if {name} > limit {{ break {label} {last}; }}");
            let head = format!("let limit = {limit} as {ty}; let mut {name} = 0{ty};");
            Some(format!("{{ {head}\n{label}: loop {{\n{name} += 1; {test}\n{body}}} }}\n"))
        })
    }
}
