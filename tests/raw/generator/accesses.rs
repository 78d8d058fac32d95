//! Random buffers, and accesses to them.

use ka_runtime::ir::BinaryOp::{Add, Mul, Sub};
use ka_runtime::ir::{Address, AtomicOp, BufferId, CompareOp, Layout, Op, StmtKind, Stored, Type, Value};

use super::{Generator, Spread};
use crate::atomics::INTEGER_OPS;
use crate::job::element;
use crate::values::{Contents, stored};

/// How many elements of each output belong to each item.
const CELLS: usize = 3;
/// How many elements an input has beyond the longest stride's reach.
const MARGIN: usize = 8;
const MAX_STRIDE: usize = 3;

/// Which elements of an output belong to which item.
#[derive(Clone, Copy)]
enum Ownership {
    /// Neighbouring items own neighbouring elements.
    Consecutive,
    /// As `Consecutive`, backwards.
    Reversed,
    /// An item's elements lie together.
    Strided,
    /// As `Consecutive`, in an order that is read from a buffer.
    Shuffled(BufferId),
    /// The item at this position owns them all, so its addresses can be uniform.
    Single(usize),
}

#[derive(Default)]
pub struct Buffers {
    inputs: Vec<BufferId>,
    outputs: Vec<(BufferId, Ownership)>,
}

impl Generator<'_> {
    fn items(&self) -> usize {
        self.draft.grid.items.iter().product::<u32>() as usize
    }

    fn input_len(&self) -> usize {
        MAX_STRIDE * self.items() + MARGIN
    }

    /// With the digests, the body uses at most seven, which is within WebGPU's default limit.
    pub(super) fn add_buffers(&mut self) {
        let items = self.items();
        self.add_buffer("unused", true, 0);
        for name in ["naïve \"input\"\n*/ }", "input"] {
            let input = self.add_buffer(name, false, self.input_len());
            self.buffers.inputs.push(input);
        }
        let mut order: Vec<u64> = (0..items as u64).collect();
        self.rng.shuffle(&mut order);
        let order = self.draft.buffer("order", false, Contents::new(Layout::of([Stored::I32]), items, |i, _| order[i]));
        let rarer = [Ownership::Reversed, Ownership::Shuffled(order), Ownership::Single(self.rng.usize(..items))];
        for ownership in [Ownership::Consecutive, Ownership::Strided, self.rng.choice(rarer).unwrap()] {
            let output = self.add_buffer("output", true, CELLS * items);
            self.buffers.outputs.push((output, ownership));
        }
    }

    fn add_buffer(&mut self, name: &str, writable: bool, len: usize) -> BufferId {
        let mut scalars = vec![Stored::I8, Stored::I16, Stored::I32];
        scalars.extend(self.numbers.iter().map(|&ty| stored(ty)));
        let count = if self.rng.bool() { 1 } else { self.rng.usize(2..5) };
        let layout = Layout::of((0..count).map(|_| *self.rng.choice(&scalars).unwrap()));
        let contents = Contents::new(layout, len, |_, scalar| self.bits(scalar.value_type()));
        self.draft.buffer(name, writable, contents)
    }

    /// Some field of the element with this number, which is split at random into index and displacement.
    fn address(&mut self, buffer: BufferId, number: Value) -> Address {
        let displacement = self.rng.choice([0, 0, 0, 1, -1, 5, 1000, (1 << 24) - 1, 1 - (1 << 24)]).unwrap();
        let (ty, widens_first) = (self.integer_type(), self.rng.bool());
        let ir = &mut self.draft.ir;
        let number = if widens_first && ty == Type::I64 { ir.resize(number, ty, self.rng.bool()) } else { number };
        let index = ir.binary_with(Sub, number, displacement.into());
        let index = if ty == Type::I64 { ir.resize(index, ty, true) } else { index };
        let field = self.rng.usize(..ir.kernel.buffers[buffer.index()].element.fields.len()) as u32;
        Address { buffer, index, displacement, field }
    }

    /// `value * factor`, with the factor as a constant or a parameter.
    fn times(&mut self, value: Value, factor: usize) -> Value {
        let bits = factor as u64;
        let factor = if self.one_in(4) { self.param(Type::I32, bits) } else { self.draft.ir.constant(Type::I32, bits) };
        self.draft.ir.binary(Mul, value, factor)
    }

    pub(super) fn load_input(&mut self, spread: Spread) -> Value {
        let buffer = *self.rng.choice(&self.buffers.inputs).unwrap();
        let number = if spread == Spread::Item && !self.one_in(3) {
            let stride = self.rng.choice([1, 1, 2, MAX_STRIDE]).unwrap();
            let (start, shift) = (self.times(self.draft.position, stride), self.below(Type::I32, MARGIN, Spread::Row));
            self.draft.ir.binary(Add, start, shift)
        } else {
            let ty = self.integer_type();
            self.below(ty, self.input_len(), spread)
        };
        let address = self.address(buffer, number);
        self.draft.ir.load(address)
    }

    /// Loads under a bounds test, so that the items which skip the load hold wild addresses.
    pub(super) fn guarded_load(&mut self) {
        let (buffer, len) = (*self.rng.choice(&self.buffers.inputs).unwrap(), self.input_len() as i64);
        let number = if self.rng.bool() {
            let (ty, spread) = (self.integer_type(), self.spread());
            self.operand(ty, spread)
        } else {
            let shift = self.rng.choice([-5, len - 5, 1 << 29]).unwrap();
            self.draft.ir.binary_with(Add, self.draft.position, shift)
        };
        let is_inside = self.draft.ir.compare_with(CompareOp::LtUnsigned, number, len);
        let then = self.nested(|this| {
            let address = this.address(buffer, number);
            let value = this.draft.ir.load(address);
            this.observe(value);
        });
        self.draft.ir.branch(is_inside, then, Vec::new());
    }

    /// One of the item's own scalars in an output.
    fn own_address(&mut self, buffer: BufferId, ownership: Ownership) -> Address {
        let (position, items, spread) = (self.draft.position, self.items(), self.spread());
        let cell = self.below(Type::I32, CELLS, spread);
        let (major, extent, minor) = match ownership {
            Ownership::Single(_) => return self.address(buffer, cell),
            Ownership::Strided => (position, CELLS, cell),
            Ownership::Consecutive => (cell, items, position),
            Ownership::Shuffled(order) => (cell, items, self.draft.ir.load(element(order, position, 0))),
            Ownership::Reversed => {
                let last = self.draft.ir.constant(Type::I32, items as u64 - 1);
                (cell, items, self.draft.ir.binary(Sub, last, position))
            }
        };
        let start = self.times(major, extent);
        let number = self.draft.ir.binary(Add, start, minor);
        self.address(buffer, number)
    }

    pub(super) fn load_output(&mut self) -> Value {
        let shared = self.buffers.outputs.iter().filter(|(_, ownership)| !matches!(ownership, Ownership::Single(_)));
        let (buffer, ownership) = *self.rng.choice(shared.collect::<Vec<_>>()).unwrap();
        let address = self.own_address(buffer, ownership);
        self.draft.ir.load(address)
    }

    pub(super) fn store(&mut self) {
        let (buffer, ownership) = *self.rng.choice(&self.buffers.outputs).unwrap();
        let write = |this: &mut Self| {
            let (address, spread) = (this.own_address(buffer, ownership), this.spread());
            let scalar = this.draft.ir.kernel.field(address).ty;
            let value = this.operand(scalar.value_type(), spread);
            if (scalar.size() == 4 || scalar.size() == 8 && this.wide_atomics) && this.one_in(3) {
                this.atomic(address, value);
            } else {
                this.draft.ir.push(StmtKind::Store(address, value));
            }
        };
        let Ownership::Single(owner) = ownership else { return write(self) };
        let is_owner = self.draft.ir.compare_with(CompareOp::Eq, self.draft.position, owner as i64);
        let then = self.nested(write);
        self.draft.ir.branch(is_owner, then, Vec::new());
    }

    fn atomic(&mut self, address: Address, value: Value) {
        let ty = self.draft.ir.kernel.ty(value);
        let op = match self.rng.u8(..5) {
            0 if ty.is_integer() => Op::CompareSwap(address, self.draft.ir.load(address), value),
            1 if ty.is_integer() => Op::CompareSwap(address, self.operand(ty, Spread::Item), value),
            2 | 3 if ty.is_integer() => {
                Op::Atomic(AtomicOp::Binary(self.rng.choice(INTEGER_OPS).unwrap()), address, value)
            }
            // A sum could outgrow the floats on which every device is exact.
            0..4 if self.exact_floats => Op::Atomic(AtomicOp::Binary(Add), address, value),
            _ => Op::Atomic(AtomicOp::Swap, address, value),
        };
        let old = self.draft.ir.value(ty, op);
        if !self.one_in(3) {
            self.observe(old);
        }
    }

    pub(super) fn store_digest(&mut self) {
        let contents = Contents::new(Layout::of([Stored::I32]), self.items(), |_, _| 0);
        let buffer = self.draft.buffer("digests", true, contents);
        let digest = self.draft.ir.get(self.digest);
        self.draft.ir.push(StmtKind::Store(element(buffer, self.draft.position, 0), digest));
    }
}
