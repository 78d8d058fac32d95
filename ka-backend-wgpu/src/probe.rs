//! Finds out whether a driver runs long loops to their end.

use ka_runtime::Result;
use ka_runtime::backend::{Backend, Grid};
use ka_runtime::ir::{Address, BinaryOp, Buffer, BufferId, Builder, Kernel, Layout, Op, StmtKind, Stored, Type};

/// Old versions of Mesa's lavapipe leave a loop after 65,535 passes, and report nothing.
const PASSES: u32 = 70_000;

pub(crate) fn finishes_loops(backend: &impl Backend) -> Result<bool> {
    let (program, memory) = (backend.compile(&hash_of_counters())?, backend.allocate(4)?);
    let mut result = [0; 4];
    // SAFETY: one item writes the four bytes of a memory that nothing else knows.
    unsafe {
        backend.start(&*program, &Grid { items: [1; 3], group: [1; 3] }, &[PASSES.into()], &[&*memory])?;
        backend.read(&*memory, 0, &mut result)?;
    }
    Ok(u32::from_le_bytes(result) == (0..PASSES).fold(0_u32, |hash, counter| hash.wrapping_mul(31) ^ counter))
}

/// A loop that no compiler can replace by a formula.
fn hash_of_counters() -> Kernel {
    let buffers = vec![Buffer::global("hash", true, Layout::of([Stored::I32]))];
    let mut b = Builder::new(&Kernel { name: "probe".to_owned(), group: Some([1; 3]), buffers, ..Kernel::default() });
    let (zero, passes) = (b.integer(Type::I32, 0), b.value(Type::I32, Op::Param(0)));
    let (hash, label, counter) = (b.declare(zero), b.label(), b.counter(zero, passes, false));
    let body = b.block(|b| {
        let old = b.get(hash);
        let product = b.binary_with(BinaryOp::Mul, old, 31);
        let new = b.binary(BinaryOp::Xor, product, counter.value);
        b.push(StmtKind::Set(hash, new));
    });
    b.push(StmtKind::Loop { label, counter: Some(counter), body });
    let result = b.get(hash);
    b.push(StmtKind::Store(Address { buffer: BufferId::new(0), index: zero, displacement: 0, field: 0 }, result));
    b.finish()
}
