//! Makes random programs whose results are fully specified: no race, no endless loop, no access out of bounds.

mod accesses;
mod expressions;
mod statements;

use fastrand::Rng;
use ka_runtime::backend::{Grid, Limits};
use ka_runtime::ir::{BinaryOp, Label, Op, Slot, StmtKind, Table, Type, Value, Var};

use self::accesses::Buffers;
use crate::job::{Draft, Job};
use crate::target::number_types;
use crate::values::edges;

/// Which items a value is meant to be the same for. It only steers the mix: no result depends on its being true.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    Launch,
    Row,
    Item,
}

/// Where floats are not exact, they are whole numbers up to this, on which every device's arithmetic is exact.
const FLOAT_BOUND: i32 = 1000;

struct Generator<'a> {
    rng: Rng,
    draft: Draft,
    limits: &'a Limits,
    exact_floats: bool,
    wide_atomics: bool,
    numbers: Vec<Type>,
    buffers: Buffers,
    params: Vec<u64>,
    /// The values, variables and labels that are visible here.
    values: Vec<(Value, Spread)>,
    vars: Vec<(Var, Spread)>,
    labels: Vec<Label>,
    /// Gathers values that would otherwise go unobserved.
    digest: Var,
    /// How many more statements to make.
    budget: usize,
}

/// The program with this seed, for a device with these limits.
pub fn generate(seed: u64, limits: &Limits, exact_floats: bool, wide_atomics: bool) -> Job {
    let mut rng = Rng::with_seed(seed);
    let mut draft = Draft::new("zufällig", grid(&mut rng, limits), limits);
    if !limits.compiles_group_shape && rng.bool() {
        draft.ir.kernel.group = None;
    }
    let digest = draft.ir.declare(draft.position);
    let mut generator = Generator {
        budget: rng.usize(10..90),
        rng,
        draft,
        limits,
        exact_floats,
        wide_atomics,
        numbers: number_types(limits),
        buffers: Buffers::default(),
        params: Vec::new(),
        values: Vec::new(),
        vars: Vec::new(),
        labels: Vec::new(),
        digest,
    };
    generator.add_buffers();
    generator.add_leaves();
    generator.add_private_arrays();
    generator.body();
    generator.draft.finish(vec![generator.params])
}

fn grid(rng: &mut Rng, limits: &Limits) -> Grid {
    let width = rng.choice([1, 3, 8, 13, 16, 33, 64, 71, 131, 259]).unwrap();
    let most = if width > 64 { 2 } else { 5 };
    let shapes = [[1, 1, 1], [32, 1, 1], [64, 2, 1], [8, 4, 2], [5, 3, 1], [2, 2, 3], [16, 1, 4]];
    let fits = |shape: &[u32; 3]| {
        shape.iter().product::<u32>() as usize <= limits.max_group_size
            && shape.iter().zip(limits.max_group_shape).all(|(&extent, most)| extent <= most)
    };
    let shapes: Vec<_> = shapes.into_iter().filter(fits).collect();
    Grid { items: [width, rng.u32(1..=most), rng.u32(1..=most.min(3))], group: rng.choice(shapes).unwrap() }
}

impl Generator<'_> {
    fn one_in(&mut self, n: usize) -> bool {
        self.rng.usize(..n) == 0
    }

    fn spread(&mut self) -> Spread {
        self.rng.choice([Spread::Launch, Spread::Launch, Spread::Row, Spread::Item, Spread::Item]).unwrap()
    }

    fn number_type(&mut self) -> Type {
        if self.one_in(3) { Type::I32 } else { *self.rng.choice(&self.numbers).unwrap() }
    }

    fn integer_type(&mut self) -> Type {
        if self.one_in(3) { Type::I64 } else { Type::I32 }
    }

    fn any_type(&mut self) -> Type {
        if self.one_in(5) { Type::Bool } else { self.number_type() }
    }

    /// The bits of a random scalar.
    fn bits(&mut self, ty: Type) -> u64 {
        let bits = match self.rng.u8(..4) {
            _ if ty.is_float() && !self.exact_floats => ty.float_bits(self.rng.i32(-40..=40).into()),
            0 => self.rng.choice(edges(ty)).unwrap(),
            _ if ty.is_float() => ty.float_bits(self.rng.f64() * 200.0 - 100.0),
            1 => self.rng.u64(..),
            _ => self.rng.i64(-4..12) as u64,
        };
        bits & ty.mask()
    }

    /// A new parameter. A narrow one has noise in the rest of its word, and some words go unused.
    fn param(&mut self, ty: Type, bits: u64) -> Value {
        if self.one_in(4) {
            self.params.push(self.rng.u64(..));
        }
        self.params.push(bits | self.rng.u64(..) & !ty.mask());
        self.draft.ir.value(ty, Op::Param(self.params.len() as u32 - 1))
    }

    fn add_leaves(&mut self) {
        for ty in self.numbers.repeat(2) {
            let bits = self.bits(ty);
            let param = self.param(ty, bits);
            self.values.push((param, Spread::Launch));
        }
        for (axis, spread) in [(0, Spread::Item), (1, Spread::Row), (2, Spread::Row)] {
            self.values.push((self.draft.ir.value(Type::I32, Op::Id(axis)), spread));
        }
        self.values.push((self.draft.position, Spread::Item));
    }

    fn add_private_arrays(&mut self) {
        for _ in 0..2 {
            let (ty, len) = (self.number_type(), self.rng.u32(1..7));
            let bits = (0..len).map(|_| self.bits(ty)).collect();
            self.draft.ir.table(Table { ty, bits });
        }
        for _ in 0..2 {
            let (ty, len) = (self.number_type(), self.rng.u32(1..6));
            let slot = self.draft.ir.slot(Slot { ty, len });
            for entry in 0..len {
                let (index, value) = (self.draft.ir.integer(Type::I32, entry.into()), self.operand(ty, Spread::Item));
                self.draft.ir.push(StmtKind::SetSlot { slot, index, value });
            }
        }
    }

    /// Makes the final contents of memory depend on a value.
    fn observe(&mut self, value: Value) {
        let word = self.as_word(value);
        let ir = &mut self.draft.ir;
        let digest = ir.get(self.digest);
        let scaled = ir.binary_with(BinaryOp::Mul, digest, 0x0100_0193);
        let mixed = ir.binary(BinaryOp::Add, scaled, word);
        ir.push(StmtKind::Set(self.digest, mixed));
    }
}
