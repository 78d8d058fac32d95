//! Makes a plan from the IR: values, variables and memory.

use ka_runtime::ir::{
    Address, AtomicOp, BinaryOp, Conversion, Kernel, Op, SlotId, Stmt, StmtKind, Stored, Table, Type, UnaryOp, Value,
    Var,
};
use ka_runtime::passes::uniformity::{Shape, Uniformity};
use ka_runtime::{Result, bail};
use rustc_hash::FxHashMap;

use super::control::{Join, Thinning};
use super::hoist::{self, Placement};
use super::{Access, Base, Level, Pattern, Plan, Reg, Register, Source, Step, Update};

/// The most bytes of private arrays for one item. A thread holds a strip's worth.
const MAX_SLOT_BYTES: usize = 1 << 20;

/// The registers of an IR value.
#[derive(Clone, Copy)]
struct Lowered {
    /// The value itself.
    whole: Reg,
    /// Its offset from `Id(0)` if it is consecutive, else the value again.
    offset: Reg,
}

pub(super) struct Lowering<'a> {
    pub kernel: &'a Kernel,
    pub shapes: &'a Uniformity,
    pub thinning: Thinning,
    pub plan: Plan,
    /// The block being written.
    pub steps: Vec<Step>,
    /// The active lanes.
    pub mask: Reg,
    /// The constructs round the block, outermost first.
    pub joins: Vec<Join>,
    /// Whether the block belongs to [`Plan::row`].
    pub in_row: bool,
    /// The operand of each `Not`.
    pub negations: FxHashMap<Reg, Reg>,
    lane_ids: Reg,
    values: Vec<Lowered>,
    vars: Vec<Reg>,
    /// Where each slot starts among the bytes of one lane.
    slot_starts: Vec<usize>,
    invariants: FxHashMap<(Type, Source), Reg>,
}

impl Plan {
    /// Plans a verified kernel.
    pub fn new(kernel: &Kernel) -> Result<Self> {
        let is_foreign = |&value: &Value| kernel.cooperative || matches!(kernel.op(value), Op::Item(_));
        if let Some(value) = kernel.live_values().into_iter().find(is_foreign) {
            bail!(Compile, "{} was not lowered for the CPU: it uses {:?}", kernel.name, kernel.op(value));
        }
        let shapes = Uniformity::of(kernel);
        let mut lowering = Lowering::new(kernel, &shapes);
        let bytes = lowering.plan.slot_bytes;
        if bytes > MAX_SLOT_BYTES {
            let name = &kernel.name;
            bail!(Unsupported, "{name} has {bytes} bytes of local arrays, and the CPU allows {MAX_SLOT_BYTES} an item");
        }
        for (stmt, placement) in kernel.body.iter().zip(hoist::placements(kernel, &shapes)) {
            match placement {
                Placement::Strip => lowering.stmt(stmt),
                Placement::Row => lowering.hoist(stmt),
                Placement::Guard { length, signed } => lowering.shorten(length, signed),
            }
        }
        let mut plan = Plan { strip: lowering.steps, ..lowering.plan };
        plan.prune();
        Ok(plan)
    }
}

impl<'a> Lowering<'a> {
    fn new(kernel: &'a Kernel, shapes: &'a Uniformity) -> Self {
        let (mut slot_starts, mut slot_bytes) = (Vec::new(), 0);
        for slot in &kernel.slots {
            slot_starts.push(slot_bytes);
            slot_bytes += (slot.len as usize * stored(slot.ty).size() as usize).next_multiple_of(8);
        }
        let (present, lane_ids) = (Reg::new(0), Reg::new(1));
        let wide = |ty| Register { ty, wide: true, mutable: false, level: Level::Local };
        Self {
            kernel,
            shapes,
            thinning: Thinning::of(kernel, shapes),
            plan: Plan {
                name: kernel.name.clone(),
                registers: vec![wide(Type::Bool), wide(Type::I32)],
                launch: Vec::new(),
                row: Vec::new(),
                strip: Vec::new(),
                present,
                tables: kernel.tables.iter().map(packed).collect(),
                slot_bytes,
                label_count: kernel.last_label + 1,
            },
            steps: vec![Step::Read(present, Source::Present), Step::Read(lane_ids, Source::LaneIds)],
            mask: present,
            joins: Vec::new(),
            in_row: false,
            negations: FxHashMap::default(),
            lane_ids,
            values: vec![Lowered { whole: present, offset: present }; kernel.values.len()],
            vars: vec![present; kernel.vars.len()],
            slot_starts,
            invariants: FxHashMap::default(),
        }
    }

    fn hoist(&mut self, stmt: &Stmt) {
        self.in_row = true;
        let steps = self.nested(|lowering| lowering.stmt(stmt));
        self.in_row = false;
        self.plan.row.extend(steps);
        if let StmtKind::Let(value) = stmt.kind {
            let offset = self.offset(value);
            let level = &mut self.plan.registers[offset.index()].level;
            *level = Level::Row.min(*level);
            self.bind(value, offset);
        }
    }

    fn shorten(&mut self, length: Value, signed: bool) {
        let mut length = self.whole(length);
        if self.plan.register(length).ty == Type::I32 {
            let extension = if signed { Conversion::SignExtend } else { Conversion::ZeroExtend };
            length = self.compute(Type::I64, Op::Convert(extension, length));
        } else if !signed {
            let longest = self.constant(Type::I64, i64::MAX as u64);
            length = self.binary(BinaryOp::MinUnsigned, length, longest);
        }
        self.plan.row.push(Step::Shorten(length));
    }

    pub fn stmt(&mut self, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Let(value) => {
                let reg = self.evaluate(*value);
                self.bind(*value, reg);
            }
            StmtKind::Declare(var, value) => self.vars[var.index()] = self.declare(self.shapes.var(*var), *value),
            StmtKind::Set(var, value) => self.assign(*var, *value),
            StmtKind::SetSlot { slot, index, value } => {
                let access = self.slot_access(*slot, *index);
                self.steps.push(Step::Store(access, self.whole(*value)));
            }
            StmtKind::Store(address, value) => {
                let mut access = self.buffer_access(*address);
                if access.pattern == Pattern::Uniform && !self.shapes.value(*value).is_uniform() {
                    access = Access { pattern: Pattern::Scattered, mask: self.mask, ..access };
                }
                self.steps.push(Step::Store(access, self.whole(*value)));
            }
            StmtKind::If { condition, then, otherwise } => self.branch(stmt, *condition, then, otherwise),
            StmtKind::Scope(label, body) => self.scope(stmt, *label, |lowering| lowering.block(body)),
            StmtKind::Loop { label, counter, body } => self.repeat(stmt, *label, *counter, body),
            StmtKind::Exit(label) => self.exit(*label),
            StmtKind::Barrier(_) | StmtKind::Share { .. } => {}
            StmtKind::Check { ok, id, details } => self.check(*ok, *id, details),
        }
    }

    pub fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.stmt(stmt));
    }

    /// The steps that `build` writes. The mask is afterwards as it was before.
    pub fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Step> {
        let (outer, mask) = (std::mem::take(&mut self.steps), self.mask);
        build(self);
        self.mask = mask;
        std::mem::replace(&mut self.steps, outer)
    }

    pub fn whole(&self, value: Value) -> Reg {
        self.values[value.index()].whole
    }

    pub fn offset(&self, value: Value) -> Reg {
        self.values[value.index()].offset
    }

    /// The register that gives `value` to something of this shape.
    fn operand(&self, shape: Shape, value: Value) -> Reg {
        if shape == Shape::Varying { self.whole(value) } else { self.offset(value) }
    }

    /// Records the register of a value, which for a consecutive one holds its offset.
    pub fn bind(&mut self, value: Value, offset: Reg) {
        let mut whole = offset;
        if self.shapes.value(value) == Shape::Consecutive && !self.in_row {
            whole = self.lane_ids;
            if self.kernel.ty(value) == Type::I64 {
                whole = self.compute(Type::I64, Op::Convert(Conversion::ZeroExtend, whole));
            }
            if self.kernel.op(value) != Op::Id(0) {
                whole = self.binary(BinaryOp::Add, whole, offset);
            }
        }
        self.values[value.index()] = Lowered { whole, offset };
    }

    fn evaluate(&mut self, value: Value) -> Reg {
        let (ty, shape) = (self.kernel.ty(value), self.shapes.value(value));
        let access = match self.kernel.op(value) {
            Op::Const(bits) => return self.constant(ty, bits),
            Op::Param(word) => return self.invariant(ty, Source::Param(word)),
            Op::Id(0) => return self.constant(ty, 0),
            Op::Id(axis) => return self.invariant(ty, Source::RowId(axis)),
            Op::Get(var) => return self.snapshot(self.vars[var.index()]),
            Op::GetSlot(slot, index) => self.slot_access(slot, index),
            Op::Lookup(table, index) => {
                self.array_access(Base::Memory(self.kernel.buffers.len() + table.index()), stored(ty), index)
            }
            Op::Load(address) => self.buffer_access(address),
            Op::Atomic(op, address, value) => return self.atomic(address, op, value, None),
            Op::CompareSwap(address, expected, value) => {
                return self.atomic(address, AtomicOp::Swap, value, Some(expected));
            }
            op => return self.compute(ty, op.map_operands(|operand| self.operand(shape, operand))),
        };
        let to = self.temporary(ty, access.pattern != Pattern::Uniform);
        self.steps.push(Step::Load(to, access));
        to
    }

    fn atomic(&mut self, address: Address, op: AtomicOp, value: Value, expected: Option<Value>) -> Reg {
        let (index, mask) = (self.whole(address.index), self.mask);
        let access = Access { index, pattern: Pattern::Scattered, mask, ..self.buffer_access(address) };
        let update = Update { op, value: self.whole(value), expected: expected.map(|it| self.whole(it)) };
        let to = self.temporary(self.kernel.ty(value), true);
        self.steps.push(Step::Atomic(Some(to), access, update));
        to
    }

    /// A mutable register that starts as `value`.
    pub fn declare(&mut self, shape: Shape, value: Value) -> Reg {
        let reg = self.variable(self.kernel.ty(value), shape == Shape::Varying);
        self.steps.push(Step::Copy(reg, self.operand(shape, value)));
        reg
    }

    fn assign(&mut self, var: Var, value: Value) {
        let to = self.vars[var.index()];
        let mut from = self.operand(self.shapes.var(var), value);
        if self.shapes.is_partial(var, value) {
            from = self.compute(self.kernel.ty(value), Op::Select(self.mask, from, to));
        }
        self.steps.push(Step::Copy(to, from));
    }

    /// The present contents of a mutable register.
    pub fn snapshot(&mut self, from: Reg) -> Reg {
        let Register { ty, wide, .. } = self.plan.register(from);
        let to = self.temporary(ty, wide);
        self.steps.push(Step::Copy(to, from));
        to
    }

    /// An access to a constant array of scalars.
    fn array_access(&mut self, base: Base, ty: Stored, index: Value) -> Access {
        let (pattern, mask) = match self.shapes.value(index) {
            Shape::PerLaunch | Shape::PerGroup | Shape::PerRow => (Pattern::Uniform, self.constant(Type::Bool, 1)),
            Shape::Consecutive => (Pattern::Consecutive, self.mask),
            Shape::Varying => (Pattern::Scattered, self.mask),
        };
        Access { base, offset: 0, stride: ty.size(), ty, index: self.offset(index), pattern, mask, writable: false }
    }

    fn buffer_access(&mut self, address: Address) -> Access {
        let (buffer, field) = (&self.kernel.buffers[address.buffer.index()], self.kernel.field(address));
        Access {
            offset: i64::from(address.displacement) * i64::from(buffer.element.size) + i64::from(field.offset),
            stride: buffer.element.size,
            writable: buffer.writable,
            ..self.array_access(Base::Memory(address.buffer.index()), field.ty, address.index)
        }
    }

    /// The lanes' copies of one entry lie side by side, so a uniform index gives a contiguous access.
    fn slot_access(&mut self, slot: SlotId, index: Value) -> Access {
        let ty = stored(self.kernel.slots[slot.index()].ty);
        let start = self.constant(Type::I32, self.slot_starts[slot.index()] as u64 / u64::from(ty.size()));
        let (width, first) = (self.invariant(Type::I64, Source::Width), self.temporary(Type::I64, false));
        self.steps.push(Step::Read(first, Source::First));
        let entry = self.binary(BinaryOp::Add, self.whole(index), start);
        let (pattern, index) = if self.shapes.value(index).is_uniform() {
            let entry = self.compute(Type::I64, Op::Convert(Conversion::SignExtend, entry));
            let element = self.binary(BinaryOp::Mul, entry, width);
            (Pattern::Consecutive, self.binary(BinaryOp::Sub, element, first))
        } else {
            let [width, first] =
                [width, first].map(|it| self.compute(Type::I32, Op::Convert(Conversion::Truncate, it)));
            let element = self.binary(BinaryOp::Mul, entry, width);
            let lane = self.binary(BinaryOp::Sub, self.lane_ids, first);
            (Pattern::Scattered, self.binary(BinaryOp::Add, element, lane))
        };
        Access { base: Base::Slots, offset: 0, stride: ty.size(), ty, index, pattern, mask: self.mask, writable: true }
    }

    fn register(&mut self, register: Register) -> Reg {
        self.plan.registers.push(register);
        Reg::new(self.plan.registers.len() - 1)
    }

    pub fn temporary(&mut self, ty: Type, wide: bool) -> Reg {
        self.register(Register { ty, wide, mutable: false, level: Level::Local })
    }

    pub fn variable(&mut self, ty: Type, wide: bool) -> Reg {
        self.register(Register { ty, wide, mutable: true, level: Level::Local })
    }

    /// Appends a step that writes a new register to the part of the plan for its level.
    fn define(&mut self, ty: Type, wide: bool, level: Level, step: impl FnOnce(Reg) -> Step) -> Reg {
        let reg = self.register(Register { ty, wide, mutable: false, level });
        match level {
            Level::Launch => self.plan.launch.push(step(reg)),
            Level::Row => self.plan.row.push(step(reg)),
            Level::Local => self.steps.push(step(reg)),
        }
        reg
    }

    fn invariant(&mut self, ty: Type, source: Source) -> Reg {
        if let Some(&reg) = self.invariants.get(&(ty, source)) {
            return reg;
        }
        let level = if matches!(source, Source::RowId(_)) { Level::Row } else { Level::Launch };
        let reg = self.define(ty, false, level, |to| Step::Read(to, source));
        self.invariants.insert((ty, source), reg);
        reg
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Reg {
        self.invariant(ty, Source::Const(bits))
    }

    /// Computes `op` as seldom as its operands allow.
    pub fn compute(&mut self, ty: Type, op: Op) -> Reg {
        let operands = || op.operands().map(|operand| self.plan.register(operand));
        let wide = operands().any(|operand| operand.wide);
        let level = match operands().map(|operand| operand.level).max() {
            // Already in the row, and perhaps in a rare branch of it.
            Some(Level::Row) if self.in_row => Level::Local,
            level => level.unwrap_or(Level::Local),
        };
        let reg = self.define(ty, wide, level, |to| Step::Compute(to, op));
        if let Op::Unary(UnaryOp::Not, operand) = op {
            self.negations.insert(reg, operand);
        }
        reg
    }

    pub fn binary(&mut self, op: BinaryOp, a: Reg, b: Reg) -> Reg {
        self.compute(self.plan.register(a).ty, Op::Binary(op, a, b))
    }
}

fn stored(ty: Type) -> Stored {
    match ty {
        Type::Bool | Type::I32 => Stored::I32,
        Type::I64 => Stored::I64,
        Type::F32 => Stored::F32,
        Type::F64 => Stored::F64,
    }
}

/// A table's entries side by side, little-endian, in words that align them.
fn packed(table: &Table) -> Vec<u64> {
    let word = |entries: &[u64]| entries.iter().rev().fold(0_u64, |word, entry| word.unbounded_shl(32) | entry);
    table.bits.chunks(64 / table.ty.bits() as usize).map(word).collect()
}
