//! Makes a plan from the IR: memory.

use ka_runtime::ir::{Address, AtomicOp, BinaryOp, Conversion, Op, SlotId, Stored, Type, Value};
use ka_runtime::passes::uniformity::Shape;

use super::lower::Lowering;
use super::{Access, Base, Level, Pattern, Reg, Register, Source, Step, Update};

/// How many operations back an index is looked at.
const LOOK_BACK: u32 = 8;

impl Lowering<'_> {
    pub(super) fn load(&mut self, ty: Type, access: Access) -> Reg {
        let to = match access.pattern {
            Pattern::Uniform => {
                self.register(Register { ty, mutable: false, level: Level::Local, ..self.plan.register(access.index) })
            }
            _ => self.temporary(ty, true),
        };
        self.steps.push(Step::Load(to, access));
        to
    }

    pub(super) fn store(&mut self, address: Address, value: Value) {
        let (mut access, value) = (self.buffer_access(address), self.whole(value));
        if access.pattern == Pattern::Uniform && [access.index, value].iter().any(|&reg| self.plan.register(reg).wide) {
            access = Access { pattern: Pattern::Scattered, mask: self.mask, ..access };
        }
        self.steps.push(Step::Store(access, value));
    }

    pub(super) fn atomic(&mut self, address: Address, op: AtomicOp, value: Value, expected: Option<Value>) -> Reg {
        let (index, mask) = (self.whole(address.index), self.mask);
        let access = Access { index, pattern: Pattern::Scattered, mask, ..self.buffer_access(address) };
        let update = Update { op, value: self.whole(value), expected: expected.map(|it| self.whole(it)) };
        let to = self.temporary(self.kernel.ty(value), true);
        self.steps.push(Step::Atomic(Some(to), access, update));
        to
    }

    /// An access to a constant array of scalars.
    pub(super) fn array_access(&mut self, base: Base, ty: Stored, index: Value) -> Access {
        let is_often_run = self.is_often_consecutive(index, LOOK_BACK);
        let (shape, index) = (self.shapes.value(index), self.index(index));
        let spaced = self.spaced.get(&index).copied();
        let (index, spacing) = spaced.map_or((index, 1), |spaced| (spaced.offset, spaced.spacing));
        let (pattern, mask) = match shape {
            _ if spaced.is_some() => (Pattern::Consecutive, self.mask),
            Shape::Consecutive => (Pattern::Consecutive, self.mask),
            Shape::Varying => (Pattern::Scattered, self.mask),
            _ if self.plan.register(index).wide => (Pattern::Uniform, self.mask),
            _ => (Pattern::Uniform, self.constant(Type::Bool, 1)),
        };
        let stride = ty.size();
        Access { base, offset: 0, stride, ty, index, pattern, spacing, slope: 0, is_often_run, mask, writable: false }
    }

    /// The register of an index. In a scalar plan a consecutive one is put as a sum that is seen not to wrap.
    fn index(&mut self, index: Value) -> Reg {
        let is_consecutive = self.row_shapes.as_ref().is_some_and(|shapes| shapes.value(index) == Shape::Consecutive);
        if !is_consecutive || self.kernel.ty(index) != Type::I32 {
            return self.offset(index);
        }
        let first = self.first();
        let id = self.compute(Type::I32, Op::Convert(Conversion::Truncate, first));
        let offset = self.binary(BinaryOp::Sub, self.offset(index), id);
        let offset = self.compute(Type::I64, Op::Convert(Conversion::SignExtend, offset));
        self.binary(BinaryOp::Add, offset, first)
    }

    /// Whether an index is a consecutive one that has been clamped or wrapped, within `depth` operations.
    fn is_often_consecutive(&self, index: Value, depth: u32) -> bool {
        use BinaryOp::{Add, And, Max, MaxUnsigned, Min, MinUnsigned, Rem, RemUnsigned, Sub};
        let is_so = |value| depth > 0 && self.is_often_consecutive(value, depth - 1);
        let is_uniform = |value| self.shapes.value(value).is_uniform();
        match self.kernel.op(index) {
            _ if self.shapes.value(index) != Shape::Varying => !is_uniform(index),
            Op::Binary(Sub | Rem | RemUnsigned, a, b) => is_uniform(b) && is_so(a),
            Op::Binary(Add | And | Min | Max | MinUnsigned | MaxUnsigned, a, b) => {
                is_uniform(b) && is_so(a) || is_uniform(a) && is_so(b)
            }
            Op::Select(_, a, b) => is_so(a) || is_so(b),
            Op::Convert(Conversion::SignExtend | Conversion::ZeroExtend | Conversion::Truncate, a) => is_so(a),
            _ => false,
        }
    }

    pub(super) fn buffer_access(&mut self, address: Address) -> Access {
        let (buffer, field) = (&self.kernel.buffers[address.buffer.index()], self.kernel.field(address));
        let (base, start) = match self.shared_starts.get(&address.buffer) {
            Some(&start) => (Base::Shared, start as i64),
            None => (Base::Memory(address.buffer.index()), 0),
        };
        let slope = self.slopes.get(address.index.index()).filter(|_| base != Base::Shared);
        Access {
            slope: slope.map_or(0, |slope| slope.wrapping_mul(buffer.element.size.into())),
            offset: start + i64::from(address.displacement) * i64::from(buffer.element.size) + i64::from(field.offset),
            stride: buffer.element.size,
            writable: buffer.writable,
            ..self.array_access(base, field.ty, address.index)
        }
    }

    /// The lanes' copies of one entry lie side by side, so a uniform index gives a contiguous access.
    pub(super) fn slot_access(&mut self, slot: SlotId, index: Value) -> Access {
        let ty = stored(self.kernel.slots[slot.index()].ty);
        let start = self.constant(Type::I32, self.slot_starts[slot.index()] as u64 / u64::from(ty.size()));
        let (width, first) = self.slot_lanes();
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
        let (base, stride, mask) = (Base::Slots, ty.size(), self.mask);
        let is_often_run = false;
        Access { base, offset: 0, stride, ty, index, pattern, spacing: 1, slope: 0, is_often_run, mask, writable: true }
    }

    /// How many copies an entry has, and by how much a lane's id exceeds the number of its copy.
    fn slot_lanes(&mut self) -> (Reg, Reg) {
        let Some(group) = self.plan.group else { return (self.invariant(Type::I64, Source::Width), self.first()) };
        let row = self.compute(Type::I64, Op::Convert(Conversion::ZeroExtend, self.row_number));
        let back = self.constant(Type::I64, (group.pitch as u64).wrapping_neg());
        (self.constant(Type::I64, group.padded_lanes() as u64), self.binary(BinaryOp::Mul, row, back))
    }
}

/// How a value lies in a private or a constant array.
pub(super) fn stored(ty: Type) -> Stored {
    match ty {
        Type::Bool | Type::I32 => Stored::I32,
        Type::I64 => Stored::I64,
        Type::F32 => Stored::F32,
        Type::F64 => Stored::F64,
    }
}
