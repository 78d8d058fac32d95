//! A plan as text. Scalars are named `s`, those of each row `r`, other wide registers `v` and masks `m`.

use std::fmt::{self, Display, Formatter};

use ka_runtime::ir::{Op, Type};

use super::{Access, Base, Pattern, Plan, Reg, Register, Source, Step};

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "lane plan of {:?}", self.name)?;
        for (title, steps) in [
            ("launch", &self.launch),
            ("row", &self.row),
            (if self.group.is_some() { "group" } else { "strip" }, &self.strip),
        ] {
            writeln!(f, "each {title}:")?;
            self.print(f, steps, 1)?;
        }
        Ok(())
    }
}

impl Plan {
    fn print(&self, f: &mut Formatter<'_>, steps: &[Step], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for step in steps {
            let target = step.target().map(|to| format!("{}: {} = ", self.name_of(to), self.register(to).ty));
            writeln!(f, "{indent}{}{}", target.unwrap_or_default(), self.action(step))?;
            let [first, second] = step.blocks();
            self.print(f, first, depth + 1)?;
            if !first.is_empty() && !second.is_empty() {
                writeln!(f, "{indent}else:")?;
            }
            self.print(f, second, depth + 1)?;
        }
        Ok(())
    }

    fn action(&self, step: &Step) -> String {
        let name = |reg: &Reg| self.name_of(*reg);
        match step {
            Step::Read(to, Source::Const(bits)) => match self.register(*to).ty {
                Type::Bool => (*bits != 0).to_string(),
                Type::F32 => format!("{:?}", f32::from_bits(*bits as u32)),
                Type::F64 => format!("{:?}", f64::from_bits(*bits)),
                ty => ty.signed(*bits).to_string(),
            },
            Step::Read(_, source) => format!("{source:?}"),
            Step::Compute(_, op) => op.operands().fold(operation(*op), |text, it| format!("{text} {}", name(&it))),
            Step::Copy(_, from) => name(from),
            Step::Any(_, mask) => format!("any {}", name(mask)),
            Step::Load(_, access) => format!("load {}", self.place(access)),
            Step::Store(access, value) => format!("store {} to {}", name(value), self.place(access)),
            Step::Atomic(_, access, update) => {
                let only = update.expected.map(|expected| format!(" if it is {}", name(&expected))).unwrap_or_default();
                format!("atomic {:?} {} at {}{only}", update.op, name(&update.value), self.place(access))
            }
            Step::Items { limit: None, .. } => "each strip of the group:".to_owned(),
            Step::Items { limit: Some(limit), .. } => format!("each strip of the first {} items:", name(limit)),
            Step::Keep(offset, from) => format!("keep {} at {offset}", name(from)),
            Step::Recall(_, offset) => format!("what is kept at {offset}"),
            Step::Shorten(length) => format!("end the row at {}", name(length)),
            Step::Fault { lanes, check, details } => {
                let details: Vec<_> = details.iter().map(name).collect();
                format!("fault {check}({}) in {}", details.join(", "), name(lanes))
            }
            Step::If { condition, then, .. } if then.is_empty() => format!("unless {}:", name(condition)),
            Step::If { condition, .. } => format!("if {}:", name(condition)),
            Step::Scope(label, _) => format!("{label}:"),
            Step::Loop(_) => "loop:".to_owned(),
            Step::Exit(label) => format!("exit {label}"),
        }
    }

    fn place(&self, access: &Access) -> String {
        let base = match access.base {
            Base::Memory(number) => format!("memory{number}"),
            Base::Shared => "shared".to_owned(),
            Base::Slots => "slots".to_owned(),
        };
        let index = self.name_of(access.index);
        let element = match access.pattern {
            Pattern::Uniform => index,
            Pattern::Consecutive if access.spacing == 1 => format!("{index} + x"),
            Pattern::Consecutive => format!("{index} + {} x", access.spacing),
            Pattern::Scattered => format!("each {index}"),
        };
        let offset = if access.offset == 0 { String::new() } else { format!(" {:+} bytes", access.offset) };
        let is_masked = access.pattern != Pattern::Uniform && access.mask != self.present;
        let mask = if is_masked { format!(" in {}", self.name_of(access.mask)) } else { String::new() };
        format!("{base}[{element}]{offset}{mask}")
    }

    fn name_of(&self, reg: Reg) -> String {
        let prefix = match self.register(reg) {
            Register { wide: false, .. } => 's',
            Register { by_row: true, .. } => 'r',
            Register { ty: Type::Bool, .. } => 'm',
            Register { .. } => 'v',
        };
        format!("{prefix}{}", reg.index())
    }
}

fn operation(op: Op) -> String {
    match op {
        Op::Unary(op, _) => format!("{op:?}"),
        Op::Binary(op, ..) => format!("{op:?}"),
        Op::Compare(op, ..) => format!("{op:?}"),
        Op::Convert(conversion, _) => format!("{conversion:?}"),
        Op::Fma(..) => "Fma".to_owned(),
        _ => "Select".to_owned(),
    }
}
