//! Finds out by trial what a driver does not promise.

use ka_runtime::backend::{Backend, DeviceKind, Grid};
use ka_runtime::ir::{
    Address, AtomicOp, BinaryOp, Buffer, BufferId, Builder, Kernel, Layout, Op, StmtKind, Stored, Type,
};
use ka_runtime::{Result, bail};
use parking_lot::Mutex;

use crate::WgpuBackend;
use crate::target::Subgroups;

/// What a trial has found on each adapter.
struct Findings(Mutex<Vec<(wgpu::AdapterInfo, bool)>>);

impl Findings {
    fn get(&self, backend: &WgpuBackend, trial: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let (adapter, mut findings) = (backend.device().adapter_info(), self.0.lock());
        match findings.iter().find(|(known, _)| *known == adapter) {
            Some((_, found)) => Ok(*found),
            None => Ok(findings.push_mut((adapter, trial()?)).1),
        }
    }
}

pub(crate) fn refuse_cut_loops(backend: &WgpuBackend) -> Result<()> {
    static FINISHES: Findings = Findings(Mutex::new(Vec::new()));
    let device = backend.description();
    if device.kind == DeviceKind::Software && !FINISHES.get(backend, || finishes_loops(backend))? {
        bail!(
            NoDevice,
            "{} ({}) silently ends loops after 65,535 passes, so kernels would give wrong results; \
             install Mesa 25 or later, or use another device",
            device.name,
            device.summary
        );
    }
    Ok(())
}

/// The lanes of the IR's subgroups, if kernels can rely on them.
pub(crate) fn usable_subgroups(backend: &WgpuBackend) -> Option<usize> {
    static FILLS: Findings = Findings(Mutex::new(Vec::new()));
    let subgroups = backend.queue.context.target.subgroups?;
    (FILLS.get(backend, || fills_subgroups(backend, subgroups)) == Ok(true)).then_some(subgroups.lanes as usize)
}

/// Old versions of Mesa's lavapipe leave a loop after 65,535 passes, and report nothing.
const PASSES: u32 = 70_000;

fn finishes_loops(backend: &impl Backend) -> Result<bool> {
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

/// Whether a row of items makes full subgroups and then one short one, as the numbering of items assumes.
fn fills_subgroups(backend: &impl Backend, subgroups: Subgroups) -> Result<bool> {
    let size = subgroups.lanes as usize;
    let items = subgroups.max_size as usize + size + size / 2;
    let (program, memory) = (backend.compile(&ballots(items as u32))?, backend.allocate(4 * items)?);
    let (shape, mut results) = ([items as u32, 1, 1], vec![0; 4 * items]);
    // SAFETY: the items' indices are clamped to the memory, and nothing else knows the memory.
    unsafe {
        backend.start(&*program, &Grid { items: shape, group: shape }, &[], &[&*memory])?;
        backend.read(&*memory, 0, &mut results)?;
    }
    let expected = (0..items).map(|item| u32::MAX >> (32 - size.min(items - item / size * size)));
    Ok(results.into_iter().eq(expected.flat_map(u32::to_le_bytes)))
}

/// Each item adds the set of its subgroup's lanes to its own word.
fn ballots(items: u32) -> Kernel {
    let buffers = vec![Buffer::global("ballots", true, Layout::of([Stored::I32]))];
    let (name, group) = ("probe".to_owned(), Some([items, 1, 1]));
    let mut b = Builder::new(&Kernel { name, group, cooperative: true, buffers, ..Kernel::default() });
    let (local, yes) = (b.value(Type::I32, Op::Local(0)), b.boolean(true));
    let index = b.binary_with(BinaryOp::MinUnsigned, local, i64::from(items) - 1);
    let lanes = b.value(Type::I32, Op::Ballot(yes));
    let address = Address { buffer: BufferId::new(0), index, displacement: 0, field: 0 };
    b.value(Type::I32, Op::Atomic(AtomicOp::Binary(BinaryOp::Add), address, lanes));
    b.finish()
}
