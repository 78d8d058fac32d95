//! What each rank of a job runs.

use ka::ErrorKind::{self, Fault, InvalidArgument};
use ka::Result;
use ka::mpi::mpi::topology::SimpleCommunicator;
use ka::mpi::mpi::traits::{Communicator, Destination, Source};
use ka::mpi::{Decomposition, Layout, World, run, run_on};
use ka::prelude::*;

#[track_caller]
fn assert_error<T>(result: Result<T>, kind: ErrorKind, part: &str) {
    let Err(error) = result else { panic!("expected an error with {part:?}") };
    assert!(error.kind() == kind && error.to_string().contains(part), "{error:?}");
}

#[test]
#[ignore = "it runs under mpirun"]
fn everything() -> Result<()> {
    run(|world| {
        let device = world.device()?;
        assert_eq!(world.all_gather((world.rank(), true))?, Vec::from_iter((0..world.size()).map(|rank| (rank, true))));
        assert_eq!(world.reduce(world.rank(), |a, b| 10 * a + b)?, (0..world.size()).fold(0, |a, b| 10 * a + b));
        bad_steps_are_errors_on_every_rank(world, &device)?;
        random_halos::<1>(world, &device)?;
        random_halos::<2>(world, &device)?;
        random_halos::<3>(world, &device)?;
        for periodic in [[false; 3], [true, false, true]] {
            let alone = run_on(&SimpleCommunicator::self_comm(), |alone| waves(alone, &device, periodic, false))?;
            for overlaps in [false, true] {
                assert!(waves(world, &device, periodic, overlaps)? == alone.clone().filter(|_| world.rank() == 0));
            }
        }
        red_and_black_in_place(world, &device)
    })
}

/// Each index's own value, but for a wrap round a periodic axis.
fn name<const N: usize>(grid: &Decomposition<N>, index: [isize; N]) -> i32 {
    let (global, periodic) = (grid.global(), grid.layout().periodic);
    (0..N).fold(1, |name, axis| {
        let place = index[axis] - global.origin()[axis];
        100 * name + if periodic[axis] { place.rem_euclid(global.shape()[axis] as isize) } else { place } as i32
    })
}

fn random_halos<const N: usize>(world: &World, device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(N as u64);
    for _ in 0..6 {
        let mut blocks = [1; N];
        for factor in [2, 2, 2, 3] {
            blocks[random.usize(..N)] *=
                if (world.size() / blocks.iter().product::<usize>()).is_multiple_of(factor) { factor } else { 1 };
        }
        let shape = blocks.map(|count| 3 * count + random.usize(..4));
        let global = Region::new(shape).offset([(); N].map(|()| random.isize(-5..5)));
        let grid = world.decompose(global, Layout { periodic: [(); N].map(|()| random.bool()), blocks })?;
        let mut margins = || {
            Region::from(std::array::from_fn(|axis| {
                grid.block().axis(axis).start - random.isize(0..4)..grid.block().axis(axis).end + random.isize(0..4)
            }))
        };
        let (first, second) = (margins(), margins());
        let own = |region, index| if grid.owned(region).contains(index) { name(&grid, index) } else { -1 };
        let mut numbers = device.tabulate(first, |index| own(first, index))?;
        let mut pairs = device.tabulate(second, |index| (true, own(second, index)))?;
        for _ in 0..2 {
            grid.update_halos((&mut numbers, &mut pairs))?;
            assert_eq!(
                numbers.to_vec()?,
                Vec::from_iter(first.indices().map(|index| name(&grid, index))),
                "{grid:?} {first:?}"
            );
            assert_eq!(pairs.to_vec()?, Vec::from_iter(second.indices().map(|index| (true, name(&grid, index)))));
        }

        let names = Vec::from_iter(global.indices().map(|index| name(&grid, index)));
        assert_eq!(grid.sum(&numbers)?, names.iter().fold(0_i32, |sum, name| sum.wrapping_add(*name)));
        assert_eq!(grid.gather(&numbers, global)?, (world.rank() == 0).then(|| names.clone()));
        let face = global.face(N - 1, Side::High, 1);
        let expected =
            (world.rank() == 0).then(|| Vec::from_iter(face.indices().map(|index| (true, name(&grid, index)))));
        assert_eq!(grid.gather(&pairs, face)?, expected);

        let whole = View::from_shaped(shape, &names)?.with_origin(global.origin());
        numbers.fill(0)?;
        grid.scatter(&mut numbers, (world.rank() == 0).then_some(&whole))?;
        let expected = first.indices().map(|index| if global.contains(index) { name(&grid, index) } else { 0 });
        assert_eq!(numbers.to_vec()?, Vec::from_iter(expected));
    }
    Ok(())
}

/// On the faces across the first axis, of which there is one more than there are cells.
#[kernel]
fn accelerate(item: Item<3>, speed: &mut View<f32, 3>, pressure: &View<f32, 3>) {
    let [k, j, i] = item.global();
    speed[[k, j, i]] -= 0.2 * (pressure[[k, j, i]] - pressure[[k - 1, j, i]]);
}

/// It reaches across corners, and two cells on the middle axis.
#[kernel]
fn compress(item: Item<3>, next: &mut View<f32, 3>, count: &mut View<u8, 3>, now: &View<f32, 3>, speed: &View<f32, 3>) {
    let at @ [k, j, i] = item.global();
    let around = now[[k - 1, j - 2, i - 1]] + now[[k + 1, j + 2, i + 1]] + now[[k, j + 1, i - 1]];
    next[at] = 0.7 * now[at] + 0.1 * around - 0.2 * (speed[[k + 1, j, i]] - speed[at]);
    count[at] += 1;
}

/// The bits of the pressures and the speeds after some steps over the wet cells, and how often each cell was stepped.
fn waves(world: &World, device: &Device, periodic: [bool; 3], overlaps: bool) -> Result<Option<(Vec<u32>, Vec<u8>)>> {
    let global = Region::from([-3..24, 0..21, 0..70]);
    let blocks = if world.size() == 8 {
        [2, 2, 2]
    } else {
        [0, 1, usize::from(periodic[2]) * world.size().min(2 + world.size() % 2)]
    };
    let grid = world.decompose(global, Layout { periodic, blocks })?;
    let (block, with_last_face) =
        (grid.block(), |cells: Region<3>| cells.grow([1, 0, 0]).intersect(cells.grow([1, 0, 0]).offset([1, 0, 0])));
    let mut now = device.tabulate(block.grow([1, 2, 1]), |at| (name(&grid, at) % 17) as f32)?;
    let (mut next, mut count, mut speed) =
        (now.to_array()?, device.zeros_over(block)?, device.zeros_over(with_last_face(block))?);
    let wet = device.index_list(&Vec::from_iter(block.indices().filter(|[k, j, i]| (k + j + i / 4) % 5 != 0)))?;
    let faces = if periodic[0] { global } else { with_last_face(global) };
    for _ in 0..4 {
        if overlaps {
            grid.overlap(grid.owned(faces), &mut speed, |part, speed| device.launch(part, accelerate(speed, &now)))?;
            grid.overlap(&wet, (&mut next, &mut count), |part, (next, count)| {
                device.launch(part, compress(next, count, &now, &speed))
            })?;
        } else {
            device.launch(grid.owned(faces), accelerate(&mut speed, &now))?;
            grid.update_halos(&mut speed)?;
            device.launch(&wet, compress(&mut next, &mut count, &now, &speed))?;
            grid.update_halos([&mut next])?;
        }
        std::mem::swap(&mut now, &mut next);
    }
    let (pressures, speeds, counts) =
        (grid.gather(&now, global)?, grid.gather(&speed, faces)?, grid.gather(&count, global)?);
    assert!(counts.iter().all(|counts| counts.contains(&0) && counts.iter().all(|count| [0, 4].contains(count))));
    Ok(pressures
        .into_iter()
        .chain(speeds)
        .reduce(|a, b| [a, b].concat())
        .map(|all| Vec::from_iter(all.into_iter().map(f32::to_bits)))
        .zip(counts))
}

#[kernel]
fn relax(item: Item<2>, u: &mut View<u32, 2>, colour: isize) {
    let [j, i] = item.global();
    if (j + i) & 1 == colour {
        u[[j, i]] = u[[j - 1, i]].wrapping_mul(3) ^ u[[j, i + 1]].wrapping_add(u[[j + 1, i]]);
    }
}

/// The kernel reads the array that it writes, and the interior is large enough to run in slabs.
fn red_and_black_in_place(world: &World, device: &Device) -> Result<()> {
    let global = Region::new([1000, if world.size() == 2 { 300 } else { 8 }]);
    let grid = world.decompose(global, Layout { blocks: [0, 1], ..Layout::default() })?;
    let start = |region: Region<2>| device.tabulate(region.grow(1), |[j, i]| (7 * j + i) as u32);
    let (mut ours, mut whole) = (start(grid.block())?, start(global)?);
    for colour in [0, 1, 0] {
        grid.overlap(grid.block(), &mut ours, |part, u| device.launch(part, relax(u, colour)))?;
        device.launch(global, relax(&mut whole, colour))?;
    }
    assert!(ours.to_vec()? == whole.slice(ours.region())?.to_vec()?);
    Ok(())
}

#[kernel]
fn poke(_item: Item<0>, u: &mut View<f32>, at: isize) {
    u[at] = 1.0;
}

#[kernel]
fn write_ahead(item: Item, u: &mut View<f32>, distance: isize) {
    u[item.global()[0] + distance] = 1.0;
}

fn bad_steps_are_errors_on_every_rank(world: &World, device: &Device) -> Result<()> {
    let (is_last, size) = (world.rank() + 1 == world.size(), world.size());
    let grid = world.decompose(8 * size, Layout::periodic([true]))?;
    let array = |width: usize| device.zeros_over::<f32, 1>(grid.block().grow(width));
    assert_error(grid.update_halos(&mut array(9)?), InvalidArgument, "a halo of 9 on axis 0 is thicker than a block");
    assert_error(world.decompose(size - 1, Layout::default()), InvalidArgument, "cannot be cut");
    assert_error(
        world.decompose([9, 9], Layout { blocks: [5, 1], periodic: [false; 2] }),
        InvalidArgument,
        "as [5, 1]",
    );
    assert_error(
        grid.update_halos(&mut device.zeros::<f32, 1>([1])?),
        InvalidArgument,
        "lacks some of its rank's block",
    );
    assert_error(grid.gather(&array(1)?, grid.global().grow(1)), InvalidArgument, "periodic axis");
    assert_error(grid.scatter(&mut array(1)?, None), InvalidArgument, "on rank 0: there is nothing");
    assert_error(
        grid.overlap(grid.block().step_by(2), &mut array(1)?, |_, _| Ok(())),
        InvalidArgument,
        "a box or an index list",
    );
    if size == 1 {
        return Ok(());
    }

    assert_error(world.decompose(50 + world.rank(), Layout::default()), InvalidArgument, "rank 0 makes [0..50]");
    let (mut thin, mut thick) = (array(1)?, array(2)?);
    assert_error(if is_last { grid.sum(&thin) } else { world.reduce(1.0, f32::max) }, InvalidArgument, "sums `f32`");
    let mut large = device.zeros_over(grid.block())?;
    large.fill(u32::MAX / 8)?;
    assert_eq!(grid.sum(&large)?, (u32::MAX / 8).wrapping_mul(8 * size as u32));
    #[cfg(feature = "half")]
    {
        // A `bf16` holds the sum of all, and not that of the first rank.
        let (first, last) = (grid.global().origin()[0], grid.global().axis(0).end - 1);
        let term = |[at]: [isize; 1]| {
            if at == first {
                4096.0
            } else if at == last {
                -4096.0
            } else {
                1.0
            }
        };
        let halves = device.tabulate(grid.block(), |at| half::bf16::from_f32(term(at)))?;
        assert_eq!(grid.sum(&halves)?.to_f32(), (8 * size - 2) as f32);
    }
    // The second time, each rank has the buffers for both.
    for _ in 0..2 {
        assert_error(
            grid.update_halos(if is_last { &mut thick } else { &mut thin }),
            InvalidArgument,
            "margins [[2, 2]]",
        );
        grid.update_halos([&mut thin, &mut thick])?;
    }
    assert_error(
        if is_last { world.barrier() } else { grid.update_halos(&mut thin) },
        InvalidArgument,
        "is at a barrier",
    );

    device.launch((), poke(&mut thin, if is_last { -99 } else { grid.block().origin()[0] }))?;
    assert_error(grid.update_halos(&mut thin), Fault, &format!("on rank {}: index [-99]", size - 1));
    assert_error(grid.gather(&thin, grid.global()), Fault, "index [-99]");
    // An item of the interior must not write a cell that is on its way.
    thin.fill(0.0)?;
    let ahead = grid.overlap(grid.block().shrink(2), &mut thin, |part, u| device.launch(part, write_ahead(u, 2)));
    assert_error(ahead.and_then(|()| grid.sum(&thin)), Fault, "is outside \"u\"");
    Ok(())
}

#[test]
#[ignore = "it runs under mpirun"]
fn the_interior_runs_in_slabs_until_all_ranks_have_voted() -> Result<()> {
    run(|world| {
        let (device, everyone) = (world.device()?, SimpleCommunicator::world());
        let grid = world.decompose([2048, 1024], Layout { blocks: [2, 1], ..Layout::default() })?;
        // With no halo there is no message, and rank 1 votes only when rank 0 has been through its block.
        let mut u = device.zeros_over::<u8, 2>(grid.block())?;
        let (mut left, mut parts) = (grid.block().len(), 0);
        if world.rank() == 1 {
            everyone.process_at_rank(0).receive::<u8>();
        }
        grid.overlap(grid.block(), &mut u, |part, _| {
            (left, parts) = (left - part.item_count()?, parts + 1);
            if world.rank() == 0 && left == 0 {
                everyone.process_at_rank(1).send(&0_u8);
            }
            Ok(())
        })?;
        assert!(world.rank() == 1 || parts == 8, "{parts} parts");
        Ok(())
    })
}

#[test]
#[ignore = "it runs under mpirun"]
fn a_fault_in_another_array_leaves_an_exchange_alone() -> Result<()> {
    on_two_ranks(|world, device, grid| {
        let mut u = device.tabulate(grid.block().grow(1), |_| world.rank())?;
        device.launch((), poke(&mut device.zeros([1])?, 99))?;
        grid.update_halos(&mut u)?;
        assert_eq!([u.get(7)?, u.get(8)?], [0, 1]);
        assert_error(device.synchronize(), Fault, "index [99]");
        Ok(())
    })
}

/// If the program fails, every rank prints its error.
fn on_two_ranks(program: impl FnOnce(&World, &Device, &Decomposition<1>) -> Result<()>) -> Result<()> {
    run(|world| program(world, &world.device()?, &world.decompose(16, Layout::default())?))
}

#[test]
#[ignore = "it runs under mpirun"]
fn one_rank_reads_its_fault() -> Result<()> {
    on_two_ranks(|world, device, grid| {
        let mut u = device.zeros_over(grid.block().grow(1))?;
        device.launch((), poke(&mut u, 99 * world.rank() as isize))?;
        u.to_vec()?;
        grid.update_halos(&mut u)
    })
}

#[test]
#[ignore = "it runs under mpirun"]
fn one_rank_ends_early() -> Result<()> {
    on_two_ranks(|world, _, _| if world.rank() == 0 { world.barrier().or_else(|_| world.barrier()) } else { Ok(()) })
}

#[test]
#[ignore = "it runs under mpirun"]
fn one_rank_panics_in_an_exchange() -> Result<()> {
    on_two_ranks(|world, device, grid| {
        let mut u = device.zeros_over::<f32, 1>(grid.block().grow(1))?;
        grid.overlap(grid.block(), &mut u, |_, u| {
            assert!(world.rank() == 0 || u.len() == 10, "in the interior");
            Ok(())
        })
    })
}

#[test]
#[ignore = "it runs under mpirun"]
fn one_rank_fails_while_another_is_stuck() -> Result<()> {
    on_two_ranks(|world, _, _| {
        while world.rank() == 0 {
            std::thread::park();
        }
        Err(ka::Error::new(InvalidArgument, "no input"))
    })
}
