//! The WGSL that users are shown is valid WGSL.

use ka_backend_wgpu::wgsl;
use ka_runtime::ir::{BinaryOp, CompareOp, Kernel, Label, Op, Slot, StmtKind, Stored, Table, Type};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::{kernel, store};

/// A kernel's text, once naga has parsed and validated it.
fn valid_text(kernel: &Kernel) -> String {
    let text = wgsl(kernel).unwrap();
    let module = naga::front::wgsl::parse_str(&text).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&text)));
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::FLOAT64 | Capabilities::SHADER_INT64);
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
