//! Rewrites 64-bit integers as pairs of 32-bit ones, for devices that have no others.

mod pairs;

use self::pairs::{Pair, Pairs};
use crate::ir::{
    Address, BinaryOp, Block, Builder, CompareOp, Conversion, Counter, Field, Kernel, Label, Layout, Op, Stmt,
    StmtKind, Stored, Type, Value, Var,
};
use crate::{Result, bail};

/// Set in a parameter's number, it names the high half of that word.
const HIGH_HALF: u32 = 1 << 31;

/// The same kernel with no `I64` in it, for buffers of at most 2^30 elements. Memory keeps its layout.
///
/// The kernel's indices must be mapped and its checks lowered. The result reads its parameters through
/// [`split_param`]. A bitcast between `F64` and `I64` is an `Err`.
pub fn split_i64(kernel: &Kernel) -> Result<Kernel> {
    let mut builder = Builder::new(kernel);
    let new = &mut builder.kernel;
    new.last_label = kernel.last_label;
    let first_fields = new.buffers.iter_mut().map(|buffer| split_fields(&mut buffer.element)).collect();
    for slot in new.slots.iter_mut().filter(|slot| slot.ty == Type::I64) {
        (slot.ty, slot.len) = (Type::I32, slot.len.saturating_mul(2));
    }
    for table in new.tables.iter_mut().filter(|table| table.ty == Type::I64) {
        table.ty = Type::I32;
        table.bits = table.bits.iter().flat_map(|&bits| [bits & Type::I32.mask(), bits >> 32]).collect();
    }
    let (values, vars) = (vec![[Value::new(0); 2]; kernel.values.len()], vec![[Var::new(0); 2]; kernel.vars.len()]);
    let mut splitter = Splitter { old: kernel, builder, first_fields, values, vars };
    kernel.body.iter().try_for_each(|stmt| splitter.stmt(stmt))?;
    Ok(splitter.builder.finish())
}

/// The word that `Op::Param(number)` reads in a kernel from [`split_i64`], given the words of the original's launch.
pub fn split_param(words: &[u64], number: u32) -> u64 {
    let word = words[(number & !HIGH_HALF) as usize];
    if number & HIGH_HALF == 0 { word } else { word >> 32 }
}

/// Splits a layout's fields, and gives the new number of each.
fn split_fields(layout: &mut Layout) -> Vec<u32> {
    let mut numbers = Vec::new();
    for field in std::mem::take(&mut layout.fields) {
        numbers.push(layout.fields.len() as u32);
        match field.ty {
            Stored::I64 => {
                layout.fields.extend([0, 4].map(|more| Field { offset: field.offset + more, ty: Stored::I32 }))
            }
            _ => layout.fields.push(field),
        }
    }
    numbers
}

struct Splitter<'a> {
    old: &'a Kernel,
    builder: Builder,
    /// For each buffer and field, the new field that holds it or its low half.
    first_fields: Vec<Vec<u32>>,
    /// The halves of each `I64`, and any other value twice.
    values: Vec<Pair>,
    vars: Vec<[Var; 2]>,
}

/// How many parts a value of this type has, and their type.
fn parts(ty: Type) -> (usize, Type) {
    if ty == Type::I64 { (2, Type::I32) } else { (1, ty) }
}

/// Makes each part of something of this type, the low half first.
fn each_part<T: Copy>(ty: Type, mut make: impl FnMut(usize) -> T) -> [T; 2] {
    let low = make(0);
    [low, if ty == Type::I64 { make(1) } else { low }]
}

impl Splitter<'_> {
    fn pair(&self, value: Value) -> Pair {
        self.values[value.index()]
    }

    /// The new form of a value other than an `I64`, or the low half of one.
    fn low(&self, value: Value) -> Value {
        self.pair(value)[0]
    }

    fn block(&mut self, block: &[Stmt]) -> Result<Block> {
        let (mark, at) = (self.builder.mark(), self.builder.at);
        block.iter().try_for_each(|stmt| self.stmt(stmt))?;
        self.builder.at = at;
        Ok(self.builder.take(mark))
    }

    fn stmt(&mut self, stmt: &Stmt) -> Result<()> {
        self.builder.at = stmt.at;
        match stmt.kind {
            StmtKind::Let(value) => self.values[value.index()] = self.value(value)?,
            StmtKind::Declare(var, value) => {
                let initial = self.pair(value);
                self.vars[var.index()] = each_part(self.old.ty(value), |part| self.builder.declare(initial[part]));
            }
            StmtKind::Set(var, value) => {
                self.write(value, |this, part, new| StmtKind::Set(this.vars[var.index()][part], new))
            }
            StmtKind::SetSlot { slot, index, value } => self.write(value, |this, part, new| StmtKind::SetSlot {
                slot,
                index: this.entry(this.old.ty(value), index, part),
                value: new,
            }),
            StmtKind::Store(address, value) => {
                self.write(value, |this, part, new| StmtKind::Store(this.address(address, part), new))
            }
            StmtKind::If { condition, ref then, ref otherwise } => {
                let (then, otherwise) = (self.block(then)?, self.block(otherwise)?);
                self.builder.branch(self.low(condition), then, otherwise);
            }
            StmtKind::Scope(label, ref body) => {
                let body = self.block(body)?;
                self.builder.push(StmtKind::Scope(label, body));
            }
            StmtKind::Loop { label, counter: Some(counter), ref body } if self.old.ty(counter.value) == Type::I64 => {
                self.wide_loop(label, counter, body)?;
            }
            StmtKind::Loop { label, counter, ref body } => {
                let counter = counter.map(|old| {
                    let new = self.builder.counter(self.low(old.start), self.low(old.end), old.signed);
                    self.values[old.value.index()] = [new.value; 2];
                    new
                });
                let body = self.block(body)?;
                self.builder.push(StmtKind::Loop { label, counter, body });
            }
            StmtKind::Exit(label) => self.builder.push(StmtKind::Exit(label)),
            StmtKind::Barrier(_) => self.builder.push(stmt.kind.clone()),
            StmtKind::Check { .. } | StmtKind::Share { .. } => bail!(Compile, "{} is not lowered", self.old.name),
        }
        Ok(())
    }

    /// Appends the statement that `write` makes for each part of a value.
    fn write(&mut self, value: Value, write: impl Fn(&mut Self, usize, Value) -> StmtKind) {
        for part in 0..parts(self.old.ty(value)).0 {
            let kind = write(self, part, self.pair(value)[part]);
            self.builder.push(kind);
        }
    }

    fn wide_loop(&mut self, label: Label, counter: Counter, body: &[Stmt]) -> Result<()> {
        let (start, end) = (self.pair(counter.start), self.pair(counter.end));
        let mut pairs = Pairs(&mut self.builder);
        let next = pairs.declare(start);
        let mark = pairs.0.mark();
        let (current, one) = (pairs.get(next), pairs.constant(1));
        let is_done = pairs.compare(if counter.signed { CompareOp::Le } else { CompareOp::LeUnsigned }, end, current);
        pairs.0.exit_if(is_done, label);
        // The step comes first, so that the body is last and its `continue` stays one.
        let following = pairs.binary(BinaryOp::Add, current, one);
        pairs.set(next, following);
        self.values[counter.value.index()] = current;
        body.iter().try_for_each(|stmt| self.stmt(stmt))?;
        let body = self.builder.take(mark);
        self.builder.push(StmtKind::Loop { label, counter: None, body });
        Ok(())
    }

    fn address(&self, address: Address, part: usize) -> Address {
        let field = self.first_fields[address.buffer.index()][address.field as usize] + part as u32;
        Address { index: self.low(address.index), field, ..address }
    }

    /// Where a part of an entry lies in a slot or a table of this type.
    fn entry(&mut self, ty: Type, index: Value, part: usize) -> Value {
        let first = self.builder.binary_with(BinaryOp::Mul, self.low(index), parts(ty).0 as i64);
        self.builder.binary_with(BinaryOp::Add, first, part as i64)
    }

    fn value(&mut self, value: Value) -> Result<Pair> {
        let (old, values) = (self.old, &self.values);
        let (ty, op) = (old.ty(value), old.op(value));
        let (is_wide, pair) = (|value| old.ty(value) == Type::I64, |value: Value| values[value.index()]);
        let mut pairs = Pairs(&mut self.builder);
        Ok(match op {
            Op::Item(_) => bail!(Compile, "the indices of {} are not mapped", old.name),
            Op::Convert(Conversion::Bitcast, _) if ty.bits() == 64 => bail!(
                Unsupported,
                "{} uses the bits of an f64, as most math functions do, and the device has no 64-bit integers for them",
                old.name
            ),
            Op::Const(bits) if is_wide(value) => pairs.constant(bits),
            Op::Unary(op, a) if is_wide(a) => pairs.unary(op, pair(a)),
            Op::Binary(op, a, b) if is_wide(a) => pairs.binary(op, pair(a), pair(b)),
            Op::Compare(op, a, b) if is_wide(a) => [pairs.compare(op, pair(a), pair(b)); 2],
            Op::Select(condition, a, b) if is_wide(a) => pairs.select(pair(condition)[0], pair(a), pair(b)),
            _ if op.has_effect() && is_wide(value) => {
                bail!(Unsupported, "{} has a 64-bit atomic operation, which this device lacks", self.old.name)
            }
            Op::Convert(conversion, a) if is_wide(a) => [pairs.convert_from(conversion, ty, pair(a)); 2],
            Op::Convert(conversion, a) if is_wide(value) => pairs.convert_to(conversion, pair(a)[0]),
            _ => each_part(ty, |part| {
                let op = self.part_of(ty, op, part);
                self.builder.value(parts(ty).1, op)
            }),
        })
    }

    /// The operation that gives a part of a value, where the parts do not depend on each other.
    fn part_of(&mut self, ty: Type, op: Op, part: usize) -> Op {
        match op {
            Op::Param(word) if part == 1 => Op::Param(word | HIGH_HALF),
            Op::Get(var) => Op::Get(self.vars[var.index()][part]),
            Op::GetSlot(slot, index) => Op::GetSlot(slot, self.entry(ty, index, part)),
            Op::Lookup(table, index) => Op::Lookup(table, self.entry(ty, index, part)),
            _ if let Some(address) = op.address() => {
                op.map_operands(|operand| self.low(operand)).with_address(self.address(address, part))
            }
            _ => op.map_operands(|operand| self.low(operand)),
        }
    }
}
