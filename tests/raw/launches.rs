//! What a backend says of a program, and the lives of what a launch uses.

use ka_runtime::backend::{Grid, Limits};
use ka_runtime::ir::{BinaryOp, Layout, StmtKind, Stored};

use crate::job::{Draft, Job, element, row};
use crate::programs::compare;
use crate::target::targets;
use crate::values::Contents;

/// Each item keeps `live` words of buffer 0 at once while it makes one word of buffer 1 from them.
fn mixing(grid: Grid, live: usize, limits: &Limits) -> Job {
    let items = grid.items[0] as usize;
    let words = |len| Contents::new(Layout::of([Stored::I32]), len, |word, _| word as u64 * 7 + 1);
    let mut draft = Draft::new("mixing", grid, limits);
    let (input, output) =
        (draft.buffer("input", true, words(items + live)), draft.buffer("output", true, words(items)));
    let (ir, position) = (&mut draft.ir, draft.position);
    let loaded: Vec<_> = (0..live).map(|step| ir.load(element(input, position, step))).collect();
    let mixed = loaded.iter().chain(&loaded).fold(position, |mixed, &word| {
        let product = ir.binary(BinaryOp::Mul, mixed, word);
        ir.binary(BinaryOp::Xor, product, word)
    });
    ir.push(StmtKind::Store(element(output, position, 0), mixed));
    draft.finish(vec![vec![]])
}

#[test]
fn largest_group_launches_whatever_the_registers() {
    for target in targets() {
        let limits = target.limits();
        let size = limits.max_group_shape[0].min(limits.max_group_size.min(1024) as u32);
        let job = mixing(Grid { items: [size + 1, 1, 1], group: [size, 1, 1] }, 100, limits);
        let info = target.backend.compile(&job.kernel).unwrap().info();
        assert!(info.max_group_size >= size as usize, "{}: {info:?}", target.name);
        assert_eq!(compare(&job, target), Ok(()), "{}", target.name);
    }
}

#[test]
fn suggested_group_fits_the_program() {
    for target in targets() {
        let mut kernel = mixing(row(64), 100, target.limits()).kernel;
        kernel.group.take_if(|_| !target.limits().compiles_group_shape);
        let program = target.backend.compile(&kernel).unwrap();
        let (size, groups) = program.suggested_groups().unwrap();
        assert!((1..=program.info().max_group_size).contains(&size) && groups > 0, "{}", target.name);
        assert_ne!(program.resident_groups(size, 0).unwrap(), Some(0), "{}", target.name);
    }
}

#[test]
fn input_may_be_dropped_while_its_launch_is_queued() {
    for target in targets() {
        let (backend, job) = (&*target.backend, mixing(row(70), 3, target.limits()));
        let expected = crate::reference::run(&job).contents.remove(1).bytes;
        let program = backend.compile(&job.kernel).unwrap();
        let [input, output] = [0, 1].map(|buffer| backend.allocate(job.contents[buffer].bytes.len()).unwrap());
        let mut actual = vec![0; expected.len()];
        // SAFETY: the memories are this thread's and have the job's sizes, within which the reference stayed.
        unsafe {
            backend.write(&*input, 0, &job.contents[0].bytes).unwrap();
            backend.start(&*program, &job.grid, &[], &[&*input, &*output]).unwrap();
            drop(input);
            let _successor = backend.allocate(job.contents[0].bytes.len()).unwrap();
            backend.read(&*output, 0, &mut actual).unwrap();
        }
        assert_eq!(actual, expected, "{}", target.name);
    }
}
