//! Atomic operations on every type, in global and shared memory.

use ka_runtime::backend::Grid;
use ka_runtime::ir::BinaryOp::{Add, And, Max, MaxUnsigned, Min, MinUnsigned, Or, RemUnsigned, Xor};
use ka_runtime::ir::{
    Address, AtomicOp, Barrier, BinaryOp, Builder, CompareOp, Conversion, Layout, Op, StmtKind, Stored, Type, Value,
};

use crate::job::{Draft, Job, element, row};
use crate::programs::compare;
use crate::target::{Target, number_types, targets};
use crate::values::{Contents, edges, stored};

pub const INTEGER_OPS: [BinaryOp; 8] = [Add, And, Or, Xor, Min, Max, MinUnsigned, MaxUnsigned];

fn atomic_types(target: &Target) -> Vec<Type> {
    number_types(target.limits()).into_iter().filter(|ty| ty.bits() == 32 || target.has_wide_atomics).collect()
}

fn ops(ty: Type) -> &'static [BinaryOp] {
    if ty.is_float() { &[Add] } else { &INTEGER_OPS }
}

/// A small `I32` as a number of another type.
fn as_type(ir: &mut Builder, number: Value, ty: Type) -> Value {
    if ty.is_float() { ir.convert(Conversion::SignedToFloat, ty, number) } else { ir.resize(number, ty, true) }
}

fn bits_of(number: i32, ty: Type) -> u64 {
    if ty.is_float() { ty.float_bits(number.into()) } else { number as u64 & ty.mask() }
}

#[test]
fn each_operation_gives_the_old_value_and_leaves_the_new() {
    for target in targets() {
        for ty in atomic_types(target) {
            let mut values = edges(ty);
            if ty == Type::F32 {
                // Round the least addend that can be trusted to an instruction that flushes subnormals.
                let tiny = (0..30).step_by(4).chain(23..28).map(|exponent| f32::MIN_POSITIVE * (1 << exponent) as f32);
                let near = |x: f32| [x, -x, -x.next_up(), -x.next_down()].map(|x| u64::from(x.to_bits()));
                values.extend(tiny.flat_map(near));
            }
            if !target.has_exact_floats() && ty.is_float() {
                values = [0, 1, -1, 7, 100].map(|number| bits_of(number, ty)).to_vec();
            }
            let (count, layout) = (values.len(), Layout::of([stored(ty)]));
            let (pairs, columns) = (count * count, ops(ty).len() + 2);
            let table = |len, step| Contents::new(layout.clone(), len, |place, _| values[place / step % count]);
            let mut draft = Draft::new("operations", row(pairs), target.limits());
            let operands = draft.buffer("operands", false, table(pairs, count));
            let [cells, olds] = ["cells", "olds"].map(|name| draft.buffer(name, true, table(columns * pairs, 1)));
            let (ir, position) = (&mut draft.ir, draft.position);
            let (operand, new) = (ir.load(element(operands, position, 0)), ir.constant(ty, bits_of(42, ty)));
            for column in 0..columns {
                let cell = element(cells, position, column * pairs);
                let op = match ops(ty).get(column) {
                    Some(&op) => Op::Atomic(AtomicOp::Binary(op), cell, operand),
                    None if column + 1 < columns => Op::Atomic(AtomicOp::Swap, cell, operand),
                    None => Op::CompareSwap(cell, operand, new),
                };
                let old = ir.value(ty, op);
                ir.push(StmtKind::Store(element(olds, position, column * pairs), old));
            }
            assert_eq!(compare(&draft.finish(vec![vec![]]), target), Ok(()), "{ty} on {}", target.name);
        }
    }
}

/// All items update each wide field of an element for each of `chosen`, while one of them writes its narrow fields.
/// In shared memory they then copy the elements out.
fn contention(target: &Target, scalars: &[Stored], chosen: &[BinaryOp], is_shared: bool) -> Job {
    let (layout, limits) = (Layout::of(scalars.iter().copied()), target.limits());
    let contents = Contents::new(layout.clone(), chosen.len(), |_, scalar| bits_of(21, scalar.value_type()));
    let mut draft = match is_shared {
        true => Draft::cooperative("contention", Grid { items: [75, 1, 1], group: [75, 1, 1] }, limits),
        false => Draft::new("contention", row(700), limits),
    };
    let totals = draft.buffer("totals", true, contents);
    let cells = if is_shared { draft.shared("cells", layout, chosen.len()) } else { totals };
    let (ir, position) = (&mut draft.ir, draft.position);
    let (zero, is_first) = (ir.integer(Type::I32, 0), ir.compare_with(CompareOp::Eq, position, 0));
    let places = || (0..chosen.len()).flat_map(|cell| (0..scalars.len() as u32).map(move |field| (cell, field)));
    let copy = |ir: &mut Builder, from, to| {
        let copies = ir.block(|ir| {
            for (cell, field) in places() {
                let value = ir.load(Address { field, ..element(from, zero, cell) });
                ir.push(StmtKind::Store(Address { field, ..element(to, zero, cell) }, value));
            }
        });
        ir.push(StmtKind::Barrier(Barrier::Written));
        ir.branch(is_first, copies, Vec::new());
        ir.push(StmtKind::Barrier(Barrier::Written));
    };
    if is_shared {
        copy(ir, totals, cells);
    }
    let residue = ir.binary_with(RemUnsigned, position, 61);
    let number = ir.binary_with(Add, residue, -25);
    for (cell, field) in places() {
        let (address, scalar) = (Address { field, ..element(cells, zero, cell) }, scalars[field as usize]);
        let ty = scalar.value_type();
        if scalar.size() < 4 {
            let is_writer = ir.compare_with(CompareOp::Eq, position, 40 + i64::from(field));
            let write = ir.block(|ir| ir.push(StmtKind::Store(address, position)));
            ir.branch(is_writer, write, Vec::new());
        } else if ops(ty).contains(&chosen[cell]) {
            let operand = as_type(ir, number, ty);
            ir.value(ty, Op::Atomic(AtomicOp::Binary(chosen[cell]), address, operand));
        }
    }
    if is_shared {
        copy(ir, cells, totals);
    }
    draft.finish(vec![vec![]])
}

fn check_contention(is_shared: bool) {
    for target in targets() {
        let wide: Vec<Stored> = atomic_types(target).into_iter().map(stored).collect();
        let mut layouts: Vec<Vec<Stored>> = wide.iter().map(|&scalar| vec![scalar]).collect();
        layouts.push(vec![Stored::I8, Stored::I16, Stored::F32, Stored::I32]);
        layouts.push([&[Stored::I16, Stored::I8][..], &wide, &[Stored::I32, Stored::I8]].concat());
        // Some devices cannot take signed and unsigned extremes in the same way in one buffer.
        for (scalars, chosen) in layouts.iter().flat_map(|it| [&INTEGER_OPS[..], &[Add, Min, Max]].map(|ops| (it, ops)))
        {
            let job = contention(target, scalars, chosen, is_shared);
            assert_eq!(compare(&job, target), Ok(()), "{chosen:?} of {scalars:?} on {}", target.name);
        }
    }
}

#[test]
fn contended_fields_lose_no_update() {
    check_contention(false);
}

#[test]
fn contended_shared_fields_lose_no_update() {
    check_contention(true);
}

/// Every item does an operation on one scalar that starts as zero. Gives the old values and the last, in order.
fn contended(target: &Target, ty: Type, items: usize, op: impl Fn(&mut Builder, Address, Value) -> Op) -> Vec<u64> {
    let zeros = |len| Contents::new(Layout::of([stored(ty)]), len, |_, _| 0);
    let mut draft = Draft::new("contended", row(items), target.limits());
    let (cell, seen) = (draft.buffer("cell", true, zeros(1)), draft.buffer("seen", true, zeros(items)));
    let (ir, position) = (&mut draft.ir, draft.position);
    let (zero, number) = (ir.integer(Type::I32, 0), ir.binary_with(Add, position, 1));
    let number = as_type(ir, number, ty);
    let op = op(ir, element(cell, zero, 0), number);
    let old = ir.value(ty, op);
    ir.push(StmtKind::Store(element(seen, position, 0), old));
    let outcome = draft.finish(vec![vec![]]).run(&*target.backend).unwrap();
    let mut values: Vec<u64> = (outcome.contents.iter())
        .flat_map(|words| (0..words.len()).map(|word| words.get(word, words.layout.fields[0])))
        .collect();
    values.sort_unstable();
    values
}

#[test]
fn contended_operations_take_turns() {
    const ITEMS: usize = 500;
    for target in targets() {
        for ty in atomic_types(target) {
            let (name, one) = (target.name, bits_of(1, ty));
            let each_once: Vec<u64> = (0..=ITEMS as i32).map(|number| bits_of(number, ty)).collect();
            let swapped = contended(target, ty, ITEMS, |_, cell, number| Op::Atomic(AtomicOp::Swap, cell, number));
            assert_eq!(swapped, each_once, "swaps of {ty} on {name}");
            let add_one = |ir: &mut Builder, cell, _| Op::Atomic(AtomicOp::Binary(Add), cell, ir.constant(ty, one));
            assert_eq!(contended(target, ty, ITEMS, add_one), each_once, "sums of {ty} on {name}");
            let claims = contended(target, ty, ITEMS, |ir, cell, own| Op::CompareSwap(cell, ir.constant(ty, 0), own));
            let has_one_winner = claims[0] == 0 && claims[1] != 0 && claims[1] == claims[ITEMS];
            assert!(has_one_winner, "claims of {ty} on {name}: {claims:?}");
        }
    }
}
