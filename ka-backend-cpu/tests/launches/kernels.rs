//! Kernels in the form that the runtime hands to a backend. Each writes its first buffer.

use ka_runtime::ir::BinaryOp::{Add, And, Div, Mul, RemUnsigned, ShrUnsigned, Sub, Xor};
use ka_runtime::ir::{
    Address, AtomicOp, Buffer, BufferId, Builder, CheckId, CompareOp, Conversion, Kernel, Label, Layout, Op, StmtKind,
    Stored, Type, UnaryOp, Value,
};

fn start(name: &str, elements: &[&[Stored]]) -> (Builder, [Value; 2]) {
    let buffer = |(number, fields): (usize, &&[Stored])| {
        Buffer::global(format!("array{number}"), number == 0, Layout::of(fields.iter().copied()))
    };
    let buffers = elements.iter().enumerate().map(buffer).collect();
    let mut ir = Builder::new(&Kernel { name: name.to_owned(), buffers, ..Kernel::default() });
    let ids = [0, 1].map(|axis| ir.value(Type::I32, Op::Id(axis)));
    (ir, ids)
}

pub fn at(buffer: usize, index: Value, displacement: i32) -> Address {
    Address { buffer: BufferId::new(buffer), index, displacement, field: 0 }
}

fn float(ir: &mut Builder, value: f32) -> Value {
    ir.constant(Type::F32, value.to_bits().into())
}

fn finish(mut ir: Builder, address: Address, value: Value) -> Kernel {
    ir.push(StmtKind::Store(address, value));
    ir.finish()
}

/// A five-point stencil inside a halo of one. Its parameter is the stride.
pub fn stencil() -> Kernel {
    let (mut ir, [x, y]) = start("stencil", &[&[Stored::F32], &[Stored::F32]]);
    let stride = ir.value(Type::I32, Op::Param(0));
    let row = ir.binary(Mul, y, stride);
    let above = ir.binary(Add, row, x);
    let here = ir.binary(Add, above, stride);
    let below = ir.binary(Add, here, stride);
    let around = [at(1, here, 0), at(1, here, 2), at(1, above, 1), at(1, below, 1)].map(|address| ir.load(address));
    let around = around.into_iter().reduce(|sum, next| ir.binary(Add, sum, next)).unwrap();
    let (quarter, middle) = (float(&mut ir, 0.25), ir.load(at(1, here, 1)));
    let next = ir.value(Type::F32, Op::Fma(quarter, around, middle));
    finish(ir, at(0, here, 1), next)
}

/// Escape times. Its parameter is the stride.
pub fn mandelbrot() -> Kernel {
    let (mut ir, ids) = start("mandelbrot", &[&[Stored::I32]]);
    let [zero, step, two, four] = [0.0, 0.01, 2.0, 4.0].map(|value| float(&mut ir, value));
    let [cr, ci] = ids.map(|id| {
        let number = ir.convert(Conversion::SignedToFloat, Type::F32, id);
        let scaled = ir.binary(Mul, number, step);
        ir.binary(Sub, scaled, two)
    });
    let none = ir.integer(Type::I32, 0);
    let (vars, label) = ([zero, zero, none].map(|initial| ir.declare(initial)), ir.label());
    let body = ir.block(|ir| {
        let [x, y, count] = vars.map(|var| ir.get(var));
        let (xx, yy) = (ir.binary(Mul, x, x), ir.binary(Mul, y, y));
        let norm = ir.binary(Add, xx, yy);
        let (is_early, is_near) = (ir.compare_with(CompareOp::Lt, count, 256), ir.compare(CompareOp::Le, norm, four));
        let goes_on = ir.binary(And, is_early, is_near);
        let is_done = ir.unary(UnaryOp::Not, goes_on);
        ir.exit_if(is_done, label);
        let (real, twice) = (ir.binary(Sub, xx, yy), ir.binary(Mul, two, x));
        let imaginary = ir.binary(Mul, twice, y);
        let next = [ir.binary(Add, real, cr), ir.binary(Add, imaginary, ci), ir.binary_with(Add, count, 1)];
        vars.into_iter().zip(next).for_each(|(var, value)| ir.push(StmtKind::Set(var, value)));
    });
    ir.push(StmtKind::Loop { label, counter: None, body });
    let stride = ir.value(Type::I32, Op::Param(0));
    let row = ir.binary(Mul, ids[1], stride);
    let (index, count) = (ir.binary(Add, row, ids[0]), ir.get(vars[2]));
    finish(ir, at(0, index, 0), count)
}

/// The pull of all places on each. Its parameter is their number.
pub fn pull() -> Kernel {
    let (mut ir, [x, _]) = start("pull", &[&[Stored::F32], &[Stored::F32]]);
    let (own, zero, softening) = (ir.load(at(1, x, 0)), float(&mut ir, 0.0), float(&mut ir, 0.01));
    let (first, count) = (ir.integer(Type::I32, 0), ir.value(Type::I32, Op::Param(0)));
    let (sum, label, counter) = (ir.declare(zero), ir.label(), ir.counter(first, count, true));
    let body = ir.block(|ir| {
        let other = ir.load(at(1, counter.value, 0));
        let gap = ir.binary(Sub, other, own);
        let square = ir.binary(Mul, gap, gap);
        let softened = ir.binary(Add, square, softening);
        let distance = ir.unary(UnaryOp::Sqrt, softened);
        let (before, term) = (ir.get(sum), ir.binary(Div, gap, distance));
        let after = ir.binary(Add, before, term);
        ir.push(StmtKind::Set(sum, after));
    });
    ir.push(StmtKind::Loop { label, counter: Some(counter), body });
    let total = ir.get(sum);
    finish(ir, at(0, x, 0), total)
}

/// Numbers the items of each run from one. The second buffer holds each run's start and length.
pub fn runs() -> Kernel {
    let (mut ir, [x, run]) = start("runs", &[&[Stored::I32], &[Stored::I32, Stored::I32]]);
    let length = ir.load(Address { field: 1, ..at(1, run, 0) });
    let is_spare = ir.compare(CompareOp::Le, length, x);
    ir.exit_if(is_spare, Label::KERNEL);
    let first = ir.load(at(1, run, 0));
    let (index, number) = (ir.binary(Add, first, x), ir.binary_with(Add, x, 1));
    finish(ir, at(0, index, 0), number)
}

/// Writes each item's number, unless that ends in 777.
pub fn checked() -> Kernel {
    let (mut ir, [x, _]) = start("checked", &[&[Stored::I32]]);
    let ending = ir.binary_with(RemUnsigned, x, 1000);
    let ok = ir.compare_with(CompareOp::Ne, ending, 777);
    ir.check(ok, CheckId::new(3), vec![x]);
    finish(ir, at(0, x, 0), x)
}

/// Mixes each item's number, with three statements a round.
pub fn hash(rounds: usize) -> Kernel {
    let (mut ir, [x, _]) = start("hash", &[&[Stored::I32]]);
    let hash = (0..rounds).fold(x, |state, _| {
        let high = ir.binary_with(ShrUnsigned, state, 7);
        let mixed = ir.binary(Xor, state, high);
        ir.binary_with(Mul, mixed, 0x2C1B_3C6D)
    });
    finish(ir, at(0, x, 0), hash)
}

/// Counts the thresholds `1..=count` that each item's number exceeds, with a branch and a passing check for each.
pub fn ladder(count: usize) -> Kernel {
    let (mut ir, [x, _]) = start("ladder", &[&[Stored::I32]]);
    for threshold in 1..=count as i64 {
        let (before, stays) = (ir.load(at(0, x, 0)), ir.compare_with(CompareOp::Le, x, threshold));
        let ok = ir.compare_with(CompareOp::LtUnsigned, before, threshold);
        ir.check(ok, CheckId::new(0), vec![before]);
        let otherwise = ir.block(|ir| {
            let after = ir.binary_with(Add, before, 1);
            ir.push(StmtKind::Store(at(0, x, 0), after));
        });
        ir.branch(stays, Vec::new(), otherwise);
    }
    ir.finish()
}

/// Counts items in five words: two thirds of them in the first two by parity, and all in the third. Each item draws
/// a ticket from the fourth, and the fifth gets the sum of the tickets.
pub fn tally() -> Kernel {
    let (mut ir, [x, _]) = start("tally", &[&[Stored::I32]]);
    let add = |ir: &mut Builder, address, value| ir.value(Type::I32, Op::Atomic(AtomicOp::Binary(Add), address, value));
    let [zero, one] = [0, 1].map(|value| ir.integer(Type::I32, value));
    let (third, parity) = (ir.binary_with(RemUnsigned, x, 3), ir.binary(And, x, one));
    let is_counted = ir.compare(CompareOp::Ne, third, zero);
    let then = ir.block(|ir| _ = add(ir, at(0, parity, 0), one));
    ir.branch(is_counted, then, Vec::new());
    add(&mut ir, at(0, zero, 2), one);
    let ticket = add(&mut ir, at(0, zero, 3), one);
    add(&mut ir, at(0, zero, 4), ticket);
    ir.finish()
}

/// Each odd item reads a byte at an index of its own. Its parameter is added to the indices.
pub fn odd_gather() -> Kernel {
    let (mut ir, [x, _]) = start("odd_gather", &[&[Stored::I32], &[Stored::I8]]);
    let parity = ir.binary_with(And, x, 1);
    let is_even = ir.compare_with(CompareOp::Eq, parity, 0);
    ir.exit_if(is_even, Label::KERNEL);
    let (place, first) = (ir.binary_with(Xor, x, 2), ir.value(Type::I64, Op::Param(0)));
    let place = ir.convert(Conversion::ZeroExtend, Type::I64, place);
    let index = ir.binary(Add, first, place);
    let byte = ir.load(at(1, index, 0));
    finish(ir, at(0, x, 0), byte)
}
