//! Loops. Each has a bound of its own, so none depends on its body to end.

use super::Generator;
use super::scope::{Access, Exit, Holder};
use super::types::{ISIZE, Ty, USIZE};

/// The base-2 logarithm of how often any code may run. Some drivers cut a shader's loops short.
const MOST_REPEATS: u32 = 8;

impl Generator {
    /// Counts a loop of about `2^repeats` passes, if there is room for it.
    fn repeat(&mut self, repeats: u32) -> Option<()> {
        self.scope.repeats += repeats;
        (self.scope.repeats <= MOST_REPEATS).then_some(())
    }

    /// The statements of a pass. They note the variables from `first` on.
    fn pass(&mut self, label: &str, value: Option<&Ty>, first: usize) -> String {
        self.scope.exits.push(Exit { label: label.to_owned(), is_loop: true, value: value.cloned() });
        self.scope.is_in_loop_body = true;
        let exit = if self.one_in(3) { self.early_exit() } else { String::new() };
        let statements = self.scoped(|this| this.statements_noting(first));
        if self.one_in(2) { exit + &statements } else { statements + &exit }
    }

    pub(super) fn any_loop(&mut self) -> Option<String> {
        match self.below(8) {
            0 => self.endless_loop(None),
            1 | 2 => self.while_loop(),
            _ => self.scoped(|this| {
                let (label, first) = (this.fresh("'l"), this.scope.variables.len());
                let (pattern, items) = if this.one_in(3) { this.array_items()? } else { this.range_items()? };
                Some(format!("{label}: for {pattern} in {items} {{\n{}}}\n", this.pass(&label, None, first)))
            }),
        }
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
            let pass = this.pass(&label, None, this.scope.variables.len() - 1);
            Some(format!(
                "{{ {head}\n{label}: while {name} {relation} {end}{also} {{\n{name} {sign}= {step};\n{pass}}} }}\n"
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
            let pass = this.pass(&label, value, this.scope.variables.len());
            let test = format!("if {name} > limit {{ break {label} {last}; }}");
            let head = format!("let limit = {limit} as {ty}; let mut {name} = 0{ty};");
            Some(format!("{{ {head}\n{label}: loop {{\n{name} += 1; {test}\n{pass}}} }}\n"))
        })
    }

    /// An `isize` from 0 to 7, which may be constant, the same for all items, or neither.
    fn few(&mut self) -> String {
        match self.below(4) {
            0 if self.scope.has_inputs => "arg.few".to_owned(),
            1 if self.scope.has_inputs => "input.few".to_owned(),
            0..3 => format!("({} & 7)", self.index(1)),
            _ => format!("({}isize)", self.below(6)),
        }
    }

    /// A short range, and the type of its items.
    fn range(&mut self) -> Option<(String, Ty)> {
        self.repeat(3)?;
        let (ty, dots) = (self.integer_type(), self.pick(&["..", "..", "..="]));
        let (range, ty) = match self.below(8) {
            0 | 1 => (format!("({}{ty}{dots}{})", self.below(3), self.below(6)), ty),
            2 | 3 => (format!("(({} as {ty}){dots}({} as {ty}))", self.below(3), self.few()), ty),
            4 => (format!("(({} % 4){dots}{})", self.index(1), self.few()), ISIZE),
            5 if self.scope.has_inputs => (format!("(i - {}{dots}i + 2)", self.below(4)), ISIZE),
            6 if self.scope.has_inputs => ("grid.axis(1)".to_owned(), ISIZE),
            _ => {
                let (start, len) = (self.value(&ty, 1), self.few());
                (format!("({{ let start = {start}; start{dots}start.saturating_add({len} as {ty}) }})"), ty)
            }
        };
        let adapter = match self.below(10) {
            0 | 1 => ".rev()".to_owned(),
            2 => format!(".step_by({})", 1 + self.below(3)),
            3 => format!(".rev().step_by(1 + {} as usize)", self.few()),
            4 => format!(".take({} as usize)", self.few()),
            _ => String::new(),
        };
        Some((range + &adapter, ty))
    }

    fn range_items(&mut self) -> Option<(String, String)> {
        let (range, ty) = self.range()?;
        let access = self.pick(&[Access::Read, Access::Read, Access::Write]);
        Some((self.bind(&ty, access), range))
    }

    fn array_items(&mut self) -> Option<(String, String)> {
        let access = self.pick(&[Access::Read, Access::Write]);
        let place = self.place(access, |ty| matches!(ty, Ty::Array(..)))?;
        let Ty::Array(entry, len) = &place.ty else { return None };
        self.repeat(len.ilog2() + 1)?;
        // The body is copied for each entry of a short array.
        self.budget -= if *len <= 32 { 2 * *len as i32 } else { 0 };
        let (pattern, method) = if self.one_in(3) {
            (self.bind(entry, access), "into_iter")
        } else {
            self.borrow(place.variable, access);
            (self.bind_reference(entry, access), if access == Access::Write { "iter_mut" } else { "iter" })
        };
        let items = format!("{}.{method}(){}", place.text, self.pick(&["", "", ".rev()", ".step_by(2)"]));
        Some(match self.below(4) {
            0 => (format!("({}, {pattern})", self.bind(&USIZE, Access::Read)), format!("{items}.enumerate()")),
            1 => (format!("({pattern}, {})", self.bind(&ISIZE, Access::Read)), format!("{items}.zip(-1isize..4)")),
            _ => (pattern, items),
        })
    }

    pub(super) fn fold(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        self.scoped(|this| {
            let (range, item) = this.range()?;
            Some(match ty {
                Ty::Integer(_) if this.one_in(2) => {
                    format!("{range}.map({}).sum::<{ty}>()", this.closure(&[&item], ty, depth))
                }
                _ => {
                    format!("{range}.fold({}, {})", this.value(ty, depth), this.closure(&[ty, &item], ty, depth.max(1)))
                }
            })
        })
    }
}
