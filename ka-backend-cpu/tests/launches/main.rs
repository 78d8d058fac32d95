//! Launches that reach what only this backend has: tiles, aligned and streamed rows, shortened rows, and the change
//! from one executor to the other. The operations themselves are tested with those of every backend.

mod groups;
mod kernels;

use ka_backend_cpu::{CpuBackend, Executor};
use ka_runtime::ErrorKind;
use ka_runtime::backend::{Backend, Grid, Memory, RawFault};
use ka_runtime::ir::{CheckId, Kernel, Slot, Type};

/// A backend for each executor that this machine can run.
fn backends() -> Vec<CpuBackend> {
    let required = std::env::var("KA_REQUIRE_DEVICES").unwrap_or_default().contains("cpu:native");
    let open = |executor| match CpuBackend::new(executor) {
        Err(error) if executor == Executor::Native && !required => {
            assert_eq!(error.kind(), ErrorKind::NoDevice);
            None
        }
        backend => Some(backend.unwrap()),
    };
    [Executor::Closures, Executor::Native, Executor::Both].into_iter().filter_map(open).collect()
}

fn assert_gives(kernel: &Kernel, items: [u32; 3], params: &[u64], inputs: &[&[u32]], expected: &[u32]) {
    assert_faults(kernel, items, params, inputs, expected, None);
}

/// Launches a kernel on every executor, and expects these words in its first buffer and this fault.
fn assert_faults(
    kernel: &Kernel,
    items: [u32; 3],
    params: &[u64],
    inputs: &[&[u32]],
    expected: &[u32],
    fault: Option<RawFault>,
) {
    kernel.verify().unwrap();
    for backend in backends() {
        let name = &backend.description().name;
        let mut memories = vec![backend.allocate(size_of_val(expected)).unwrap()];
        for input in inputs {
            let memory = backend.allocate(size_of_val(*input)).unwrap();
            // SAFETY: the memory has this size, and no other thread knows it.
            unsafe { backend.write(&*memory, 0, bytemuck::cast_slice(input)).unwrap() };
            memories.push(memory);
        }
        let buffers: Vec<&Memory> = memories.iter().map(|memory| &**memory).collect();
        let (program, grid) = (backend.compile(kernel).unwrap(), Grid { items, group: kernel.group.unwrap_or([1; 3]) });
        let mut actual = vec![0_u32; expected.len()];
        // SAFETY: each test sizes its buffers for its grid.
        unsafe {
            assert_eq!(backend.start(&*program, &grid, params, &buffers).unwrap(), fault, "{name}");
            backend.read(buffers[0], 0, bytemuck::cast_slice_mut(&mut actual)).unwrap();
        }
        assert!(actual == expected, "{name} differs at {:?}", actual.iter().zip(expected).position(|(a, b)| a != b));
    }
}

fn noise(len: usize) -> Vec<f32> {
    (0..len as u32).map(|number| (number.wrapping_mul(0x9E37_79B1) >> 8) as f32 / 16_777_216.0).collect()
}

fn assert_stencil_is_right(width: usize, height: usize) {
    let stride = width + 2;
    let now = noise(stride * (height + 2));
    let mut next = vec![0; now.len()];
    for row in 1..=height {
        for at in row * stride + 1..=row * stride + width {
            let around = now[at - 1] + now[at + 1] + now[at - stride] + now[at + stride];
            next[at] = 0.25_f32.mul_add(around, now[at]).to_bits();
        }
    }
    let (items, params) = ([width as u32, height as u32, 1], [stride as u64]);
    assert_gives(&kernels::stencil(), items, &params, &[bytemuck::cast_slice(&now)], &next);
}

#[test]
fn rows_of_any_length_and_alignment_leave_the_halo_alone() {
    for (width, height) in [(1, 40), (15, 17), (129, 33), (1001, 300), (100_003, 2)] {
        assert_stencil_is_right(width, height);
    }
}

#[test]
fn an_output_large_enough_to_stream_is_complete() {
    assert_stencil_is_right(4099, 2050);
}

#[test]
fn lanes_leave_a_loop_at_their_own_times() {
    let side = 301;
    let escape = |cr: f32, ci: f32| {
        let orbit = std::iter::successors(Some((0.0, 0.0)), |(x, y)| Some((x * x - y * y + cr, 2.0 * x * y + ci)));
        orbit.take(256).take_while(|(x, y)| x * x + y * y <= 4.0).count() as u32
    };
    let coordinate = |number: u32| number as f32 * 0.01 - 2.0;
    let expected: Vec<_> = (0..side * side).map(|at| escape(coordinate(at % side), coordinate(at / side))).collect();
    assert_gives(&kernels::mandelbrot(), [side, side, 1], &[side.into()], &[], &expected);
}

#[test]
fn only_what_outlives_a_divergent_loop_is_blended() {
    let plan = CpuBackend::new(Executor::Closures).unwrap().compile(&kernels::mandelbrot()).unwrap().code();
    assert_eq!(plan.matches("Select").count(), 1, "{plan}");
}

#[test]
fn a_launch_that_turns_out_long_is_complete() {
    let places = noise(3001);
    let pull = |own: f32| {
        let term = |other: &f32| (other - own) / ((other - own) * (other - own) + 0.01).sqrt();
        places.iter().map(term).fold(0.0, |sum, term| sum + term).to_bits()
    };
    let expected: Vec<_> = places.iter().map(|&own| pull(own)).collect();
    assert_gives(&kernels::pull(), [3001, 1, 1], &[3001], &[bytemuck::cast_slice(&places)], &expected);
}

#[test]
fn rows_end_at_their_own_lengths() {
    let (mut runs, mut expected) = (Vec::new(), Vec::new());
    for length in (0..400).map(|run| run * 37 % 700) {
        runs.extend([expected.len() as u32, length]);
        expected.extend((1..=length).chain([0]));
    }
    assert_gives(&kernels::runs(), [700, 400, 1], &[], &[&runs], &expected);
}

#[test]
fn a_guard_bounds_the_row_and_needs_no_mask() {
    let plan = CpuBackend::new(Executor::Closures).unwrap().compile(&kernels::runs()).unwrap().code();
    let (row, strip) = plan.split_once("each strip:").unwrap();
    assert!(row.contains("end the row") && !strip.contains("load") && !strip.contains("any"), "{plan}");
}

#[test]
fn failing_items_stop_and_the_first_is_reported() {
    let expected: Vec<_> = (0..200_000).map(|item| if item % 1000 == 777 { 0 } else { item }).collect();
    let fault = RawFault { check: CheckId::new(3), details: vec![777] };
    assert_faults(&kernels::checked(), [200_000, 1, 1], &[], &[], &expected, Some(fault));
}

#[test]
fn kernels_of_any_size_run() {
    for rounds in [1000, 34_000] {
        let hash = |item: u32| (0..rounds).fold(item, |state, _| (state ^ state >> 7).wrapping_mul(0x2C1B_3C6D));
        assert_gives(&kernels::hash(rounds), [37, 1, 1], &[], &[], &(0..37).map(hash).collect::<Vec<_>>());
    }
}

#[test]
fn huge_private_arrays_are_an_error() {
    let kernel = Kernel { slots: vec![Slot { ty: Type::F64, len: u32::MAX }], ..Kernel::default() };
    for backend in backends() {
        assert_eq!(backend.compile(&kernel).err().map(|error| error.kind()), Some(ErrorKind::Unsupported));
    }
}

#[test]
fn a_kernels_name_stays_text() {
    let kernel = Kernel { name: "a\"\n}\0ü".to_owned(), ..kernels::hash(0) };
    assert_gives(&kernel, [3, 1, 1], &[], &[], &[0, 1, 2]);
}

#[test]
fn kernels_with_many_branches_run() {
    for count in [120, 20_000] {
        let expected: Vec<_> = (0..99).map(|item: u32| item.saturating_sub(1).min(count as u32)).collect();
        assert_gives(&kernels::ladder(count), [99, 1, 1], &[], &[], &expected);
    }
}

#[test]
fn atomics_lose_no_update_between_lanes_or_threads() {
    let count = 60_006;
    assert_gives(
        &kernels::tally(),
        [count, 1, 1],
        &[],
        &[],
        &[count / 3, count / 3, count, count, count / 2 * (count - 1)],
    );
}

/// Another thread may be writing the elements that no item reaches. Here they are not even mapped.
#[test]
fn idle_lanes_of_a_gather_read_only_what_active_lanes_do() {
    let bytes = Vec::from_iter(0..100_u8);
    for backend in backends() {
        let (program, mut out) = (backend.compile(&kernels::odd_gather()).unwrap(), [0_u32; 100]);
        let (grid, first) = (Grid { items: [100, 1, 1], group: [1; 3] }, bytes.as_ptr().addr() as u64 - 1);
        // SAFETY: the items reach only `out` and `bytes`, which lie `first` past the address 1.
        unsafe {
            let starts = [out.as_mut_ptr().cast(), bytes.as_ptr().cast_mut().with_addr(1)];
            let [to, from] = starts.map(|start| backend.borrow(start).unwrap());
            backend.start(&*program, &grid, &[first], &[&*to, &*from]).unwrap();
        }
        assert!(out.into_iter().zip(0..).all(|(found, x)| found == x % 2 * (x ^ 2)), "{out:?}");
    }
}

#[test]
fn a_thread_with_a_small_stack_can_make_a_kernel_worth_compiling() {
    let (backend, items) = (CpuBackend::new(Executor::Both).unwrap(), 16 << 20);
    let (program, memory) = (backend.compile(&kernels::hash(100)).unwrap(), backend.allocate(4 * items).unwrap());
    let (grid, mut last) = (Grid { items: [items as u32, 1, 1], group: [1; 3] }, [0; 4]);
    // SAFETY: the memory has a word for each item, and no other thread uses it.
    let launch = || unsafe {
        backend.start(&*program, &grid, &[], &[&*memory]).unwrap();
        backend.read(&*memory, 4 * (items - 1), &mut last).unwrap();
    };
    std::thread::scope(|scope| {
        drop(std::thread::Builder::new().stack_size(32 << 10).spawn_scoped(scope, launch).unwrap())
    });
    let hash = (0..100).fold(items as u32 - 1, |state, _| (state ^ state >> 7).wrapping_mul(0x2C1B_3C6D));
    assert_eq!(u32::from_le_bytes(last), hash);
}
