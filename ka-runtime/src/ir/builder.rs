//! Builds a kernel, folding constants and sharing common subexpressions as it goes.

use rustc_hash::FxHashMap;

use super::{
    Address, BinaryOp, Block, CheckId, CompareOp, Conversion, Counter, Definition, Kernel, Label, Location, Op, Slot,
    SlotId, Stmt, StmtKind, Table, TableId, Type, UnaryOp, Value, Var, always_exits,
};

/// Appends statements to a kernel.
///
/// A nested block is built in place: take a [`mark`](Self::mark), append, and [`take`](Self::take) what came since.
/// Statements appended where control cannot reach are dropped.
pub struct Builder {
    /// The kernel so far, without its body.
    pub kernel: Kernel,
    /// The line given to statements as they are appended.
    pub at: Location,
    /// Values without operands, which start the body so that they are visible everywhere.
    leaves: Block,
    statements: Block,
    visible: FxHashMap<Definition, Value>,
    /// The keys of `visible` other than leaves, oldest first.
    history: Vec<Definition>,
    reachable: bool,
}

/// A point in a [`Builder`]'s statements.
#[derive(Clone, Copy)]
pub struct Mark {
    statements: usize,
    history: usize,
    reachable: bool,
}

impl Builder {
    /// Starts an empty body for a kernel that has the name, group, buffers, slots and tables of `like`.
    pub fn new(like: &Kernel) -> Self {
        let kernel = Kernel {
            name: like.name.clone(),
            group: like.group,
            cooperative: like.cooperative,
            buffers: like.buffers.clone(),
            slots: like.slots.clone(),
            tables: like.tables.clone(),
            ..Kernel::default()
        };
        Self {
            kernel,
            at: Location::default(),
            leaves: Block::new(),
            statements: Block::new(),
            visible: FxHashMap::default(),
            history: Vec::new(),
            reachable: true,
        }
    }

    /// The finished kernel.
    pub fn finish(mut self) -> Kernel {
        self.leaves.append(&mut self.statements);
        Kernel { body: self.leaves, ..self.kernel }
    }

    /// Whether control can reach the next statement.
    pub fn is_reachable(&self) -> bool {
        self.reachable
    }

    /// The present point.
    pub fn mark(&self) -> Mark {
        Mark { statements: self.statements.len(), history: self.history.len(), reachable: self.reachable }
    }

    /// The statements appended since `mark`.
    pub(crate) fn since(&self, mark: Mark) -> &[Stmt] {
        &self.statements[mark.statements..]
    }

    /// Removes the statements appended since `mark`, to become a nested block.
    pub fn take(&mut self, mark: Mark) -> Block {
        for definition in self.history.drain(mark.history..) {
            self.visible.remove(&definition);
        }
        self.reachable = mark.reachable;
        self.statements.split_off(mark.statements)
    }

    /// The statements that `build` appends, as a nested block.
    pub fn block(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let mark = self.mark();
        build(self);
        self.take(mark)
    }

    /// Appends a statement as it is.
    pub fn push(&mut self, kind: StmtKind) {
        if self.reachable {
            self.statements.push(Stmt { kind, at: self.at });
            self.reachable = !always_exits(&self.statements);
        }
    }

    /// A value computed here, or an equal one that is already visible.
    pub fn value(&mut self, ty: Type, op: Op) -> Value {
        if let Some(simpler) = self.simplify(ty, op) {
            return simpler;
        }
        let definition = Definition { ty, op };
        if let Some(&value) = self.visible.get(&definition) {
            return value;
        }
        let value = self.define(definition);
        if matches!(op, Op::Const(_) | Op::Param(_) | Op::Id(_) | Op::Local(_) | Op::Group(_) | Op::Item(_)) {
            self.leaves.push(Stmt { kind: StmtKind::Let(value), at: Location::default() });
            self.visible.insert(definition, value);
            return value;
        }
        self.push(StmtKind::Let(value));
        if self.is_repeatable(op) {
            self.visible.insert(definition, value);
            self.history.push(definition);
        }
        value
    }

    fn is_repeatable(&self, op: Op) -> bool {
        match op {
            Op::Load(address) => !self.kernel.buffers[address.buffer.index()].writable,
            Op::Lookup(..) => true,
            _ => op.is_pure(),
        }
    }

    fn define(&mut self, definition: Definition) -> Value {
        self.kernel.values.push(definition);
        Value::new(self.kernel.values.len() - 1)
    }

    /// A constant with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.value(ty, Op::Const(bits & ty.mask()))
    }

    /// An integer constant.
    pub fn integer(&mut self, ty: Type, value: i64) -> Value {
        self.constant(ty, value as u64)
    }

    /// A `Bool` constant.
    pub fn boolean(&mut self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    /// See [`Op::Unary`].
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.value(self.kernel.ty(a), Op::Unary(op, a))
    }

    /// See [`Op::Binary`].
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.value(self.kernel.ty(a), Op::Binary(op, a, b))
    }

    /// An integer operation whose second operand is a constant.
    pub fn binary_with(&mut self, op: BinaryOp, a: Value, b: i64) -> Value {
        let b = self.integer(self.kernel.ty(a), b);
        self.binary(op, a, b)
    }

    /// See [`Op::Compare`].
    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.value(Type::Bool, Op::Compare(op, a, b))
    }

    /// Compares an integer with a constant.
    pub fn compare_with(&mut self, op: CompareOp, a: Value, b: i64) -> Value {
        let b = self.integer(self.kernel.ty(a), b);
        self.compare(op, a, b)
    }

    /// See [`Op::Select`].
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.value(self.kernel.ty(then), Op::Select(condition, then, otherwise))
    }

    /// See [`Op::Convert`].
    pub fn convert(&mut self, conversion: Conversion, to: Type, a: Value) -> Value {
        self.value(to, Op::Convert(conversion, a))
    }

    /// An integer as one of type `to`: truncated, extended or as it is.
    pub fn resize(&mut self, a: Value, to: Type, signed: bool) -> Value {
        match (self.kernel.ty(a), to) {
            (Type::I64, Type::I32) => self.convert(Conversion::Truncate, to, a),
            (Type::I32, Type::I64) if signed => self.convert(Conversion::SignExtend, to, a),
            (Type::I32, Type::I64) => self.convert(Conversion::ZeroExtend, to, a),
            _ => a,
        }
    }

    /// The low and the high `I32` of an integer. An `I32` is extended by its sign.
    pub fn halves(&mut self, a: Value) -> [Value; 2] {
        let high = self.binary_with(BinaryOp::Shr, a, if self.kernel.ty(a) == Type::I32 { 31 } else { 32 });
        [a, high].map(|half| self.resize(half, Type::I32, true))
    }

    /// Reads from a buffer.
    pub fn load(&mut self, address: Address) -> Value {
        self.value(self.kernel.field(address).ty.value_type(), Op::Load(address))
    }

    /// A variable that is still to be declared.
    pub fn var(&mut self, ty: Type) -> Var {
        self.kernel.vars.push(ty);
        Var::new(self.kernel.vars.len() - 1)
    }

    /// Declares a new variable here.
    pub fn declare(&mut self, initial: Value) -> Var {
        let var = self.var(self.kernel.ty(initial));
        self.push(StmtKind::Declare(var, initial));
        var
    }

    /// Reads a variable.
    pub fn get(&mut self, var: Var) -> Value {
        self.value(self.kernel.vars[var.index()], Op::Get(var))
    }

    /// A new slot.
    pub fn slot(&mut self, slot: Slot) -> SlotId {
        self.kernel.slots.push(slot);
        SlotId::new(self.kernel.slots.len() - 1)
    }

    /// A table with these entries.
    pub fn table(&mut self, table: Table) -> TableId {
        let tables = &mut self.kernel.tables;
        TableId::new(tables.iter().position(|known| *known == table).unwrap_or_else(|| {
            tables.push(table);
            tables.len() - 1
        }))
    }

    /// A new label.
    pub fn label(&mut self) -> Label {
        self.kernel.last_label += 1;
        Label::new(self.kernel.last_label)
    }

    /// A counter for a loop that is still to be appended.
    pub fn counter(&mut self, start: Value, end: Value, signed: bool) -> Counter {
        Counter { value: self.define(Definition { ty: self.kernel.ty(start), op: Op::Counter }), start, end, signed }
    }

    /// Appends an `If`.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        if !then.is_empty() || !otherwise.is_empty() {
            self.push(StmtKind::If { condition, then, otherwise });
        }
    }

    /// Leaves `label` if `condition` holds.
    pub fn exit_if(&mut self, condition: Value, label: Label) {
        match self.kernel.constant(condition) {
            Some(0) => {}
            Some(_) => self.push(StmtKind::Exit(label)),
            None => {
                let then = self.block(|builder| builder.push(StmtKind::Exit(label)));
                self.branch(condition, then, Block::new());
            }
        }
    }

    /// Appends a check, unless it is sure to pass.
    pub fn check(&mut self, ok: Value, id: CheckId, details: Vec<Value>) {
        // A passed check makes its condition known to all that follows, and so makes its repeats needless.
        let passed = Definition { ty: Type::Bool, op: Op::Select(ok, ok, ok) };
        if self.kernel.constant(ok) != Some(1) && self.visible.insert(passed, ok).is_none() {
            self.history.push(passed);
            self.push(StmtKind::Check { ok, id, details });
        }
    }
}
