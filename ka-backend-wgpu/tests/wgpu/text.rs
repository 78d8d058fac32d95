//! The WGSL that users are shown is valid WGSL.

use ka_backend_wgpu::wgsl;
use ka_runtime::ir::{
    Address, AtomicOp, Barrier, BinaryOp, Buffer, Builder, CompareOp, Kernel, Label, Layout, Op, Slot, StmtKind,
    Stored, Table, Type, UnaryOp, Value,
};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::{at, kernel, store};

/// A kernel's text, once naga has parsed and validated it.
fn valid_text(kernel: &Kernel) -> String {
    let text = wgsl(kernel).unwrap();
    let module = naga::front::wgsl::parse_str(&text).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&text)));
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    validator.validate(&module).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&text)));
    text
}

#[test]
fn constants_that_wgsl_refuses_are_worked_round() {
    let scalars = [Stored::F32, Stored::F64, Stored::I32, Stored::I64, Stored::I8, Stored::I16];
    valid_text(&kernel(&scalars, |b, id| {
        for (buffer, ty) in scalars.map(Stored::value_type).into_iter().enumerate() {
            let sign = 1 << (ty.bits() - 1);
            let param = b.value(ty, Op::Param(0));
            for bits in [0, 1, 65, sign, u64::MAX, ty.float_bits(f64::INFINITY)] {
                let (constant, index) = (b.constant(ty, bits), b.constant(Type::I64, bits));
                store(b, buffer, index, constant);
                let ops = [BinaryOp::Div, BinaryOp::Add, BinaryOp::Rem, BinaryOp::Shl, BinaryOp::Shr, BinaryOp::Min];
                for op in ops.into_iter().take(if ty.is_float() { 2 } else { ops.len() }) {
                    for (left, right) in [(param, constant), (constant, param)] {
                        let result = b.binary(op, left, right);
                        store(b, buffer, id, result);
                    }
                }
            }
        }
        let (slot, past_the_end) = (b.slot(Slot { ty: Type::I32, len: 2 }), b.integer(Type::I32, 5));
        b.push(StmtKind::SetSlot { slot, index: past_the_end, value: id });
        let table = b.table(Table { ty: Type::F64, bits: vec![f64::NAN.to_bits(); 2] });
        let entry = b.value(Type::F64, Op::Lookup(table, id));
        store(b, 1, id, entry);
    }));
}

#[test]
fn names_stay_names() {
    let names = ["", "select", "fn", "größe", "*/ }\n@compute", "a.0[1]", "\0"];
    let mut kernel =
        kernel(&names.map(|_| Stored::I32), |b, id| (0..names.len()).for_each(|buffer| store(b, buffer, id, id)));
    kernel.buffers.iter_mut().zip(names).for_each(|(buffer, name)| buffer.name = name.to_owned());
    let text = valid_text(&kernel);
    assert_eq!((text.matches("var<storage").count(), text.matches("@compute").count()), (names.len(), 1));
}

/// Two nested loops, whose inner one leaves what `choose` picks from its own pass, itself and the outer loop.
fn leaving(choose: impl FnOnce([Label; 3]) -> Label) -> String {
    valid_text(&kernel(&[Stored::I32], |b, id| {
        let (zero, labels @ [pass, inner, outer]) = (b.integer(Type::I32, 0), [(); 3].map(|()| b.label()));
        let mut body = b.block(|b| {
            let is_chosen = b.compare_with(CompareOp::Eq, id, 3);
            b.exit_if(is_chosen, choose(labels));
            store(b, 0, id, id);
        });
        body = b.block(|b| b.push(StmtKind::Scope(pass, body)));
        let [inner_counter, outer_counter] = [(); 2].map(|()| Some(b.counter(zero, id, false)));
        body = b.block(|b| b.push(StmtKind::Loop { label: inner, counter: inner_counter, body }));
        b.push(StmtKind::Loop { label: outer, counter: outer_counter, body });
    }))
}

#[test]
fn only_exits_through_a_loop_need_a_flag() {
    let loops_and_flags = |text: String| (text.matches("loop {").count(), text.matches(": bool;").count());
    assert_eq!(loops_and_flags(leaving(|[pass, ..]| pass)), (2, 0));
    assert_eq!(loops_and_flags(leaving(|[_, inner, _]| inner)), (2, 0));
    assert_eq!(loops_and_flags(leaving(|_| Label::KERNEL)), (2, 0));
    assert_eq!(loops_and_flags(leaving(|[.., outer]| outer)), (2, 1));
}

/// A kernel in groups of 8 by 4 with a shared buffer 0 and a storage buffer 1. `build` gets the item's column.
fn cooperative(scalars: &[Stored], build: impl FnOnce(&mut Builder, Value)) -> String {
    let global = Buffer::global("array", true, Layout::of(scalars.iter().copied()));
    let buffers = vec![Buffer { shared: Some(8), ..global.clone() }, global];
    let mut b = Builder::new(&Kernel { group: Some([8, 4, 1]), cooperative: true, buffers, ..Kernel::default() });
    let column = b.value(Type::I32, Op::Local(0));
    build(&mut b, column);
    valid_text(&b.finish())
}

#[test]
fn collectives_and_atomics_are_valid() {
    let scalars = [Stored::I8, Stored::I32, Stored::F32, Stored::I64, Stored::F64];
    cooperative(&scalars, |b, column| {
        let is_chosen = b.compare_with(CompareOp::Eq, column, 3);
        let any = b.value(Type::Bool, Op::Any(is_chosen));
        let lanes = b.value(Type::I32, Op::Ballot(any));
        let shuffled = b.value(Type::I32, Op::Shuffle(lanes, column));
        for buffer in 0..2 {
            store(b, buffer, column, shuffled);
            for (field, ty) in (0..).zip(scalars.map(Stored::value_type)).skip(1) {
                let (address, operand) = (Address { field, ..at(buffer, column) }, b.constant(ty, u64::MAX));
                let op = if ty.is_float() { BinaryOp::Add } else { BinaryOp::Min };
                b.value(ty, Op::Atomic(AtomicOp::Binary(op), address, operand));
            }
        }
    });
}

#[test]
fn only_barriers_after_a_use_of_storage_order_it() {
    let orders_storage = |in_loop: bool| {
        let text = cooperative(&[Stored::I32], |b, column| {
            let body = b.block(|b| {
                store(b, 0, column, column);
                b.push(StmtKind::Barrier(Barrier::Written));
                store(b, 1, column, column);
            });
            let [zero, two] = [0, 2].map(|number| b.integer(Type::I32, number));
            let (label, counter) = (b.label(), Some(b.counter(zero, two, false)));
            b.push(if in_loop { StmtKind::Loop { label, counter, body } } else { StmtKind::Scope(label, body) });
        });
        assert!(text.contains("workgroupBarrier()"), "{text}");
        text.contains("storageBarrier()")
    };
    assert_eq!([false, true].map(orders_storage), [false, true]);
}

#[test]
fn items_that_skip_the_end_of_a_pass_meet_again_before_the_next() {
    let text = cooperative(&[Stored::I32], |b, column| {
        let ([zero, two], [label, rest]) = ([0, 2].map(|number| b.integer(Type::I32, number)), [b.label(), b.label()]);
        let (counter, is_chosen) = (Some(b.counter(zero, two, false)), b.compare_with(CompareOp::Eq, column, 3));
        let body = b.block(|b| {
            b.push(StmtKind::Barrier(Barrier::Written));
            let tail = b.block(|b| {
                b.exit_if(is_chosen, rest);
                store(b, 0, column, column);
            });
            b.push(StmtKind::Scope(rest, tail));
        });
        b.push(StmtKind::Loop { label, counter, body });
    });
    assert!(!text.contains("continue;"), "{text}");
}

#[test]
fn only_a_buffer_that_items_share_across_a_barrier_is_coherent() {
    let orders = |barrier, is_read_after: bool| {
        let text = cooperative(&[Stored::I32], |b, column| {
            store(b, 1, column, column);
            b.push(StmtKind::Barrier(barrier));
            let neighbour = b.binary_with(BinaryOp::Xor, column, 1);
            let value = if is_read_after { b.load(at(1, neighbour)) } else { neighbour };
            store(b, 0, column, value);
        });
        ["storageBarrier()", "@coherent"].map(|words| text.contains(words))
    };
    assert_eq!(orders(Barrier::Written, true), [true; 2]);
    assert_eq!(orders(Barrier::Written, false), [false; 2]);
    assert_eq!(orders(Barrier::Internal, true), [false; 2]);
}

#[test]
fn a_product_that_is_a_factor_is_hidden_from_the_driver() {
    let hidden = |build: &dyn Fn(&mut Builder, [Value; 3]) -> Value| {
        let text = valid_text(&kernel(&[Stored::F32], |b, id| {
            let params = [0, 1, 2].map(|word| b.value(Type::F32, Op::Param(word)));
            let result = build(b, params);
            store(b, 0, id, result);
        }));
        text.matches("^ zero").count()
    };
    let ways: [fn(&mut Builder, Value) -> Value; 4] = [
        |_, value| value,
        |b, value| b.unary(UnaryOp::Neg, value),
        |b, value| {
            let (id, other) = (b.value(Type::I32, Op::Id(0)), b.value(Type::F32, Op::Param(3)));
            let is_chosen = b.compare_with(CompareOp::Eq, id, 3);
            b.select(is_chosen, value, other)
        },
        |b, value| {
            let var = b.declare(value);
            b.get(var)
        },
    ];
    for inner in [BinaryOp::Mul, BinaryOp::Div] {
        assert_eq!(hidden(&|b, [x, y, _]| b.binary(inner, x, y)), 0);
        for (outer, way) in [BinaryOp::Mul, BinaryOp::Div].into_iter().flat_map(|outer| ways.map(|way| (outer, way))) {
            let nested = |b: &mut Builder, [x, y, z]: [Value; 3]| {
                let first = b.binary(inner, x, y);
                let factor = way(b, first);
                b.binary(outer, factor, z)
            };
            assert_eq!(hidden(&nested), 1, "{inner:?} in {outer:?}");
        }
    }
    let horner =
        |b: &mut Builder, [x, y, z]: [Value; 3]| (0..4).fold(z, |sum, _| b.value(Type::F32, Op::Fma(sum, x, y)));
    assert_eq!(hidden(&horner), 0);
}
