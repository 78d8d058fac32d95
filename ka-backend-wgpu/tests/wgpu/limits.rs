//! What is past a limit is an error that names it, and what is within one works.

use ka_backend_wgpu::{Extensions, WgpuBackend};
use ka_runtime::ErrorKind;
use ka_runtime::backend::Backend;
use ka_runtime::ir::{
    AtomicOp, BinaryOp, Builder, CompareOp, Conversion, Kernel, Op, Slot, StmtKind, Stored, Type, Value,
};

use crate::{Array, assert_fails, at, kernel, launch, open, store};

/// The first elements of a kernel's one buffer of `I32`s after a launch.
fn run(backend: &WgpuBackend, kernel: &Kernel, params: &[u64], len: usize) -> Vec<u64> {
    let (program, array) = (backend.compile(kernel).unwrap(), Array::new(backend, Stored::I32, &vec![0; len]));
    assert!(program.code().contains("@compute"));
    launch(&*program, params, &[&array]).unwrap();
    array.read()
}

#[test]
fn ordinal_past_the_last_is_no_device() {
    assert_fails(WgpuBackend::new(WgpuBackend::count()), ErrorKind::NoDevice, "wgpu");
}

#[test]
fn missing_f64_is_named() {
    let Some(backend) = open(Extensions::NONE) else { return };
    let kernel = kernel(&[Stored::F64], |b, id| {
        let value = b.convert(Conversion::SignedToFloat, Type::F64, id);
        store(b, 0, id, value);
    });
    assert!(!backend.description().limits.f64);
    assert_fails(backend.compile(&kernel), ErrorKind::Unsupported, "SHADER_F64");
}

#[test]
fn huge_array_names_the_limit() {
    let Some(backend) = open(Extensions::ALL) else { return };
    assert_fails(backend.allocate(usize::MAX), ErrorKind::Unsupported, "max_buffer_size");
}

#[test]
fn aliased_write_is_refused_and_harms_nothing() {
    let Some(backend) = open(Extensions::ALL) else { return };
    let copy = kernel(&[Stored::I32; 2], |b, id| {
        let value = b.load(at(0, id));
        store(b, 1, id, value);
    });
    let (program, [from, to]) =
        (backend.compile(&copy).unwrap(), [7, 0].map(|x| Array::new(&backend, Stored::I32, &[x])));
    launch(&*program, &[], &[&from, &to]).unwrap();
    assert_fails(launch(&*program, &[], &[&from, &from]), ErrorKind::InvalidArgument, "one array");
    assert_eq!(to.read(), [7]);
}

#[test]
fn parameters_may_pass_four_kibibytes() {
    let Some(backend) = open(Extensions::ALL) else { return };
    let sum_of = |count: u32| {
        kernel(&[Stored::I32], |b, id| {
            let sum = (0..count).fold(id, |sum, word| {
                let param = b.value(Type::I32, Op::Param(word));
                b.binary(BinaryOp::Add, sum, param)
            });
            store(b, 0, id, sum);
        })
    };
    let params: Vec<u64> = (0..1500).collect();
    assert_eq!(run(&backend, &sum_of(1500), &params, 1), [params.iter().sum()]);
    assert_fails(backend.compile(&sum_of(20_000)), ErrorKind::Unsupported, "bytes of arguments");
}

#[test]
fn local_arrays_have_a_limit() {
    let Some(backend) = open(Extensions::ALL) else { return };
    let with_slot = |len: u32| {
        kernel(&[Stored::I32], |b, id| {
            let (slot, label) = (b.slot(Slot { ty: Type::I32, len }), b.label());
            let [start, end] = [0, len].map(|bound| b.integer(Type::I32, bound.into()));
            let counter = b.counter(start, end, false);
            let body = b.block(|b| b.push(StmtKind::SetSlot { slot, index: counter.value, value: counter.value }));
            b.push(StmtKind::Loop { label, counter: Some(counter), body });
            let entry = b.value(Type::I32, Op::GetSlot(slot, id));
            store(b, 0, id, entry);
        })
    };
    assert_eq!(run(&backend, &with_slot(1 << 10), &[], 3), [0, 1, 2]);
    assert_fails(backend.compile(&with_slot(1 << 20)), ErrorKind::Unsupported, "local arrays");
}

#[test]
fn long_chain_of_else_ifs_runs_up_to_the_adapters_limit() {
    fn chain(b: &mut Builder, id: Value, arms: std::ops::Range<i64>) {
        let (is_this_arm, square) =
            (b.compare_with(CompareOp::Eq, id, arms.start), b.integer(Type::I32, arms.start.pow(2)));
        let then = b.block(|b| store(b, 0, id, square));
        let otherwise = b.block(|b| {
            if arms.start + 1 < arms.end {
                chain(b, id, arms.start + 1..arms.end);
            }
        });
        b.branch(is_this_arm, then, otherwise);
    }
    let Some(backend) = open(Extensions::NONE) else { return };
    let with_arms = |arms: u64| kernel(&[Stored::I32], |b, id| chain(b, id, 0..arms as i64));
    let is_lavapipe = backend.description().summary.contains("llvmpipe");
    let arms = if is_lavapipe { 72 } else { 200 };
    assert!(run(&backend, &with_arms(arms), &[], arms as usize).into_iter().eq((0..arms).map(|x| x * x)));
    if is_lavapipe {
        assert_fails(backend.compile(&with_arms(arms + 1)), ErrorKind::Unsupported, "73 deep");
    }
}

#[test]
fn missing_wide_atomics_are_named() {
    let Some(backend) = open(Extensions { i64_atomics: false, ..Extensions::ALL }) else { return };
    let counting = kernel(&[Stored::I64], |b, id| {
        let one = b.integer(Type::I64, 1);
        b.value(Type::I64, Op::Atomic(AtomicOp::Swap, at(0, id), one));
    });
    let error = backend.compile(&counting).map(drop).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains("SHADER_INT64_ATOMIC_ALL_OPS"),
        "{error}"
    );
}

#[test]
fn subgroups_are_offered_only_where_allowed() {
    let size = |extensions| open(extensions).map(|backend| backend.description().limits.subgroup_size);
    let Some(denied) = size(Extensions { subgroups: false, ..Extensions::ALL }) else { return };
    assert_eq!(denied, None);
    // Lavapipe has subgroups of one size. Were they turned down, no test would reach their instructions.
    let is_lavapipe = open(Extensions::ALL).is_some_and(|backend| backend.description().summary.contains("llvmpipe"));
    assert!(!is_lavapipe || size(Extensions::ALL).flatten().is_some());
}
