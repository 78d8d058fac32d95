//! Runs what only other adapters need, on an adapter that is made to pose as one of them.

#[path = "../../tests/support/missing.rs"]
mod missing;

use ka_runtime::backend::{Backend, Grid, Memory};
use ka_runtime::ir::{
    Address, BinaryOp, Buffer, BufferId, Builder, CompareOp, Kernel, Layout, Op, StmtKind, Stored, Type, Value,
};
use ka_runtime::{ErrorKind, Result};

use crate::target::{Subgroups, Target};
use crate::{Extensions, WgpuBackend, adapter};

const ITEMS: u32 = 64;

fn posing(change: impl FnOnce(&mut Target)) -> Option<WgpuBackend> {
    missing::unless_missing("wgpu", WgpuBackend::new(0))?;
    let mut context = adapter::all()[0].open(Extensions::ALL, None).unwrap();
    change(&mut context.target);
    Some(WgpuBackend::on("wgpu".to_owned(), context).unwrap())
}

/// Starts one group, whose items each store what `build` makes of their number.
fn start(backend: &WgpuBackend, build: impl FnOnce(&mut Builder, Value) -> Value) -> Result<Box<Memory>> {
    let (shape, buffers) = ([ITEMS, 1, 1], vec![Buffer::global("out", true, Layout::of([Stored::I32]))]);
    let mut b = Builder::new(&Kernel { group: Some(shape), cooperative: true, buffers, ..Kernel::default() });
    let index = b.value(Type::I32, Op::Local(0));
    let value = build(&mut b, index);
    b.push(StmtKind::Store(Address { buffer: BufferId::new(0), index, displacement: 0, field: 0 }, value));
    let (program, memory) = (backend.compile(&b.finish())?, backend.allocate(4 * ITEMS as usize)?);
    // SAFETY: each item writes its own word of a new memory.
    unsafe { backend.start(&*program, &Grid { items: shape, group: shape }, &[], &[&*memory]) }?;
    Ok(memory)
}

fn read(backend: &WgpuBackend, memory: &Memory) -> Result<Vec<u32>> {
    let mut bytes = [0; 4 * ITEMS as usize];
    // SAFETY: that is the memory's size, and no other thread has it.
    unsafe { backend.read(memory, 0, &mut bytes) }?;
    Ok(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

#[test]
fn subgroups_are_segments_of_wider_ones() -> Result<()> {
    let halve = |subgroups: Subgroups| Subgroups { lanes: subgroups.lanes / 2, ..subgroups };
    let Some(backend) = posing(|target| target.subgroups = target.subgroups.map(halve)) else { return Ok(()) };
    let Some(Subgroups { lanes, .. }) = backend.queue.context.target.subgroups else { return Ok(()) };
    assert_eq!(backend.description().limits.subgroup_size, Some(lanes as usize));
    let firsts = || (0..ITEMS).map(|item| item - item % lanes);

    let ballots = start(&backend, |b, item| {
        let rest = b.binary_with(BinaryOp::RemUnsigned, item, 3);
        let is_third = b.compare_with(CompareOp::Eq, rest, 0);
        b.value(Type::I32, Op::Ballot(is_third))
    })?;
    let thirds = |first: u32| (0..lanes).map(|lane| u32::from((first + lane).is_multiple_of(3)) << lane).sum();
    assert_eq!(read(&backend, &*ballots)?, Vec::<u32>::from_iter(firsts().map(thirds)));

    let seconds = start(&backend, |b, item| {
        let lane = b.integer(Type::I32, 1);
        b.value(Type::I32, Op::Shuffle(item, lane))
    })?;
    assert_eq!(read(&backend, &*seconds)?, Vec::from_iter(firsts().map(|first| first + 1)));
    Ok(())
}

#[test]
fn a_pass_that_never_ends_loses_the_device() -> Result<()> {
    let observers: [fn(&WgpuBackend, &Memory) -> Result<()>; 2] =
        [|backend, _| backend.wait(), |backend, memory| read(backend, memory).map(drop)];
    for observe in observers {
        let Some(backend) = posing(|target| target.hides_killed_work = true) else { return Ok(()) };
        let memory = start(&backend, |_, item| item)?;
        (0..3).try_for_each(|_| observe(&backend, &*memory))?;
        assert_eq!(read(&backend, &*memory)?, Vec::from_iter(0..ITEMS));

        // As a killed pass does, this one goes unfinished while wgpu reports nothing.
        let mut encoder = backend.device().create_command_encoder(&Default::default());
        backend.queue.counter.as_ref().unwrap().end_pass(&mut encoder.begin_compute_pass(&Default::default()));
        start(&backend, |_, item| item)?;
        backend.flush()?;
        let error = observe(&backend, &*memory).unwrap_err();
        assert!(error.kind() == ErrorKind::Driver && error.to_string().contains("watchdog"), "{error}");
        assert_eq!(backend.flush(), Err(error));
    }
    Ok(())
}

#[test]
fn without_trusted_timestamps_the_clock_is_the_hosts() -> Result<()> {
    let Some(backend) = posing(|target| target.has_timestamps = false) else { return Ok(()) };
    assert!((&*backend.clock()? as &dyn std::any::Any).is::<std::time::Instant>());
    Ok(())
}

#[test]
fn opengl_is_not_looked_for() {
    assert!(!adapter::instance_descriptor().backends.intersects(wgpu::Backends::GL));
}
