//! Batches must not show in the order of effects.

use ka_backend_wgpu::Extensions;
use ka_runtime::backend::Backend;
use ka_runtime::ir::{BinaryOp, Kernel, Op, Stored, Type};

use crate::{Array, at, kernel, launch, open, store};

/// `hash = (hash * 31) ^ input ^ param`, which depends on the order of the launches.
fn mix() -> Kernel {
    kernel(&[Stored::I32; 2], |b, id| {
        let (hash, input, param) = (b.load(at(0, id)), b.load(at(1, id)), b.value(Type::I32, Op::Param(0)));
        let product = b.binary_with(BinaryOp::Mul, hash, 31);
        let mixed = [input, param].into_iter().fold(product, |mixed, more| b.binary(BinaryOp::Xor, mixed, more));
        store(b, 0, id, mixed);
    })
}

fn mixed(steps: u32, input: impl Fn(u32) -> u32) -> u64 {
    (0..steps).fold(0_u32, |hash, step| hash.wrapping_mul(31) ^ input(step) ^ step).into()
}

#[test]
fn launches_and_writes_keep_their_order_across_batches() {
    const STEPS: u32 = 6000;
    let Some(backend) = open(Extensions::ALL) else { return };
    let (program, [hash, input]) =
        (backend.compile(&mix()).unwrap(), [0; 2].map(|x| Array::new(&backend, Stored::I32, &[x])));
    for step in 0..STEPS {
        if step % 700 == 0 {
            input.write(&[(step / 700).into()]);
        }
        launch(&*program, &[step.into()], &[&hash, &input]).unwrap();
    }
    assert_eq!(hash.read(), [mixed(STEPS, |step| step / 700)]);
}

#[test]
fn more_bind_groups_than_are_kept() {
    const STEPS: u32 = 1500;
    let Some(backend) = open(Extensions::ALL) else { return };
    let (program, hash) = (backend.compile(&mix()).unwrap(), Array::new(&backend, Stored::I32, &[0]));
    let inputs: Vec<_> = (0..STEPS).map(|step| Array::new(&backend, Stored::I32, &[(step * step).into()])).collect();
    for (step, input) in (0..).zip(&inputs) {
        launch(&*program, &[step], &[&hash, input]).unwrap();
    }
    drop(inputs);
    assert_eq!(hash.read(), [mixed(STEPS, |step| step * step)]);
}

#[test]
fn backends_on_several_threads_are_independent() {
    std::thread::scope(|scope| {
        for seed in 0..3_u32 {
            scope.spawn(move || {
                let Some(backend) = open(Extensions::ALL) else { return };
                let [hash, input] = [0, seed].map(|x| Array::new(&backend, Stored::I32, &[x.into()]));
                let program = backend.compile(&mix()).unwrap();
                (0..300).for_each(|step| launch(&*program, &[step], &[&hash, &input]).unwrap());
                assert_eq!(hash.read(), [mixed(300, |_| seed)]);
            });
        }
    });
}

#[test]
fn unaligned_copy_of_several_pieces() {
    let Some(backend) = open(Extensions::ALL) else { return };
    let bytes = (0..251).collect::<Vec<u8>>().repeat(150_001);
    let (memory, mut copy) = (backend.allocate(bytes.len() + 4).unwrap(), vec![1; bytes.len() + 2]);
    // SAFETY: both ranges lie in the memory, which only this thread uses.
    unsafe {
        backend.write(&*memory, 3, &bytes).unwrap();
        backend.read(&*memory, 2, &mut copy).unwrap();
    }
    assert!(copy == [&[0], &bytes[..], &[0]].concat());
}
