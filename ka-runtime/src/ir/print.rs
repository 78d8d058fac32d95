//! The IR as text, for people and snapshots.

use std::fmt::{self, Display, Formatter};

use super::{Address, Counter, Kernel, Location, Op, Stmt, StmtKind, Type, Value};

impl Display for Location {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let group = self.group.map(|group| format!(" in groups of {group:?}")).unwrap_or_default();
        writeln!(f, "kernel {}{group} {{", self.name)?;
        for id in self.used_buffers() {
            let buffer = &self.buffers[id.index()];
            let fields: Vec<_> = buffer.element.fields.iter().map(|field| field.ty).collect();
            let access = buffer
                .shared
                .map_or(if buffer.writable { "mut " } else { "" }.to_owned(), |len| format!("shared {len} x "));
            writeln!(f, "  {id}: {access}{fields:?} = {:?}", buffer.name)?;
        }
        for (number, slot) in self.slots.iter().enumerate() {
            writeln!(f, "  slot{number}: [{}; {}]", slot.ty, slot.len)?;
        }
        for (number, table) in self.tables.iter().enumerate() {
            writeln!(f, "  table{number}: [{}] = {:x?}", table.ty, table.bits)?;
        }
        self.print_block(f, &self.body, 1)?;
        writeln!(f, "}}")
    }
}

impl Kernel {
    fn print_block(&self, f: &mut Formatter<'_>, block: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for stmt in block {
            let Some(line) = self.first_line(stmt) else { continue };
            writeln!(f, "{indent}{line}")?;
            for (number, inner) in stmt.blocks().enumerate() {
                if number > 0 && !inner.is_empty() {
                    writeln!(f, "{indent}}} else {{")?;
                }
                self.print_block(f, inner, depth + 1)?;
            }
            if stmt.blocks().next().is_some() {
                writeln!(f, "{indent}}}")?;
            }
        }
        Ok(())
    }

    /// Constants have no line: they are printed where they are used.
    fn first_line(&self, stmt: &Stmt) -> Option<String> {
        let name = |value: &Value| self.operand(*value);
        Some(match &stmt.kind {
            StmtKind::Let(value) => format!("{value}: {} = {}", self.ty(*value), self.operation(self.op(*value))?),
            StmtKind::Declare(var, value) => format!("declare {var}: {} = {}", self.ty(*value), name(value)),
            StmtKind::Set(var, value) => format!("{var} = {}", name(value)),
            StmtKind::SetSlot { slot, index, value } => format!("{slot}[{}] = {}", name(index), name(value)),
            StmtKind::Store(address, value) => format!("{} = {}", self.place(*address), name(value)),
            StmtKind::If { condition, .. } => format!("if {} {{", name(condition)),
            StmtKind::Scope(label, _) => format!("{label}: {{"),
            StmtKind::Loop { label, counter: None, .. } => format!("{label}: loop {{"),
            StmtKind::Loop { label, counter: Some(Counter { value, start, end, signed }), .. } => {
                let sign = if *signed { "" } else { "unsigned " };
                format!("{label}: for {value} in {sign}{}..{} {{", name(start), name(end))
            }
            StmtKind::Exit(label) => format!("exit {label}"),
            StmtKind::Barrier(_) => "barrier".to_owned(),
            StmtKind::Share { buffer, extents, zeroed } => {
                let extents: Vec<String> = extents.iter().map(name).collect();
                format!("share {}{buffer} [{}]", if *zeroed { "zeroed " } else { "" }, extents.join(", "))
            }
            StmtKind::Check { ok, id, details } => {
                let details: Vec<String> = details.iter().map(name).collect();
                format!("{id} {} else fault({}) at {}", name(ok), details.join(", "), stmt.at)
            }
        })
    }

    fn operation(&self, op: Op) -> Option<String> {
        let name = match op {
            Op::Const(_) => return None,
            Op::Param(_) | Op::Id(_) | Op::Local(_) | Op::Group(_) | Op::Counter => format!("{op:?}"),
            Op::Item(query) => format!("{query:?}"),
            Op::Get(var) => var.to_string(),
            Op::GetSlot(slot, index) => return Some(format!("{slot}[{}]", self.operand(index))),
            Op::Lookup(table, index) => return Some(format!("{table}[{}]", self.operand(index))),
            Op::Load(address) => return Some(self.place(address)),
            Op::Atomic(op, address, a) => {
                return Some(format!("Atomic {op:?} {} {}", self.place(address), self.operand(a)));
            }
            Op::CompareSwap(address, a, b) => {
                return Some(format!("CompareSwap {} {} {}", self.place(address), self.operand(a), self.operand(b)));
            }
            Op::Any(_) => "Any".to_owned(),
            Op::Ballot(_) => "Ballot".to_owned(),
            Op::Shuffle(..) => "Shuffle".to_owned(),
            Op::Unary(op, _) => format!("{op:?}"),
            Op::Binary(op, ..) => format!("{op:?}"),
            Op::Compare(op, ..) => format!("{op:?}"),
            Op::Convert(conversion, _) => format!("{conversion:?}"),
            Op::Fma(..) => "Fma".to_owned(),
            Op::Select(..) => "Select".to_owned(),
        };
        Some(op.operands().fold(name, |text, operand| format!("{text} {}", self.operand(operand))))
    }

    fn place(&self, Address { buffer, index, displacement, field }: Address) -> String {
        let displacement = if displacement == 0 { String::new() } else { format!("{displacement:+}") };
        let has_fields = self.buffers[buffer.index()].element.fields.len() > 1;
        let field = if has_fields { format!(".{field}") } else { String::new() };
        format!("{buffer}[{}{displacement}]{field}", self.operand(index))
    }

    fn operand(&self, value: Value) -> String {
        match (self.constant(value), self.ty(value)) {
            (None, _) => value.to_string(),
            (Some(bits), Type::Bool) => (bits != 0).to_string(),
            (Some(bits), Type::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Some(bits), Type::F64) => format!("{:?}", f64::from_bits(bits)),
            (Some(bits), ty) => ty.signed(bits).to_string(),
        }
    }
}
