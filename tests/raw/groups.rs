//! Cooperative kernels: shared memory, barriers and collectives.

use ka_runtime::ErrorKind;
use ka_runtime::backend::Grid;
use ka_runtime::ir::BinaryOp::{Add, And, MinUnsigned, Mul, RemUnsigned, Sub, Xor};
use ka_runtime::ir::{
    Address, Barrier, BufferId, Builder, CompareOp, Layout, Op, StmtKind, Stored, Type, UnaryOp, Value,
};

use crate::job::{Draft, Job, element};
use crate::programs::compare;
use crate::target::{Target, number_types, targets};
use crate::values::{Contents, stored};

const SHAPES: [[u32; 3]; 6] = [[1, 1, 1], [5, 3, 1], [32, 1, 1], [33, 1, 1], [8, 4, 2], [7, 5, 3]];

/// A cooperative kernel that is being built, on a grid of several groups.
struct Team {
    draft: Draft,
    /// The item's place in its group, x first.
    local: Value,
    size: i64,
    items: usize,
}

impl Team {
    fn new(target: &Target, group: [u32; 3]) -> Self {
        let grid = Grid { items: [2 * group[0], 3 * group[1], 2 * group[2]], group };
        let mut draft = Draft::cooperative("team", grid, target.limits());
        let ir = &mut draft.ir;
        let local = (0..3).rfold(ir.integer(Type::I32, 0), |rows, axis| {
            let (start, own) =
                (ir.binary_with(Mul, rows, group[usize::from(axis)].into()), ir.value(Type::I32, Op::Local(axis)));
            ir.binary(Add, start, own)
        });
        let [size, items] = [group, grid.items].map(|shape| shape.iter().product::<u32>());
        Self { draft, local, size: size.into(), items: items as usize }
    }

    /// A buffer with an element of whole numbers for each item.
    fn numbers(&mut self, layout: Layout) -> BufferId {
        let mut rng = fastrand::Rng::with_seed(self.items as u64);
        let bits = |_, scalar: Stored| match scalar.value_type() {
            ty if ty.is_float() => ty.float_bits(rng.i32(1..1000).into()),
            _ => rng.u64(..),
        };
        self.draft.buffer("numbers", true, Contents::new(layout, self.items, bits))
    }

    /// Makes the final contents of memory show an `I32`.
    fn show(&mut self, word: Value) {
        let buffer = self.numbers(Layout::of([Stored::I32]));
        self.draft.ir.push(StmtKind::Store(element(buffer, self.draft.position, 0), word));
    }

    fn finish(self) -> Job {
        self.draft.finish(vec![vec![3]])
    }
}

fn for_each_shape(build: impl Fn(&mut Team, &Target)) {
    for (target, shape) in targets().iter().flat_map(|target| SHAPES.map(|shape| (target, shape))) {
        let mut team = Team::new(target, shape);
        build(&mut team, target);
        assert_eq!(compare(&team.finish(), target), Ok(()), "groups of {shape:?} on {}", target.name);
    }
}

fn barrier(ir: &mut Builder) {
    ir.push(StmtKind::Barrier(Barrier::Written));
}

/// Appends a loop of as many passes as the parameter says.
fn repeat(ir: &mut Builder, body: impl FnOnce(&mut Builder, Value)) {
    let (zero, passes) = (ir.integer(Type::I32, 0), ir.value(Type::I32, Op::Param(0)));
    let (label, counter) = (ir.label(), ir.counter(zero, passes, true));
    let body = ir.block(|ir| body(ir, counter.value));
    ir.push(StmtKind::Loop { label, counter: Some(counter), body });
}

fn copy(ir: &mut Builder, from: Address, to: Address) {
    for field in 0..ir.kernel.buffers[from.buffer.index()].element.fields.len() as u32 {
        let value = ir.load(Address { field, ..from });
        ir.push(StmtKind::Store(Address { field, ..to }, value));
    }
}

#[test]
fn shared_buffers_of_any_layout_pass_elements_round() {
    for_each_shape(|team, target| {
        let numbers: Vec<_> = number_types(target.limits()).into_iter().map(stored).collect();
        let mixed = [&[Stored::I8][..], &numbers, &[Stored::I16]].concat();
        let layouts = [&[Stored::I8; 3][..], &[Stored::I16], &numbers[numbers.len() - 1..], &mixed];
        let buffers = layouts.map(|scalars| {
            let layout = Layout::of(scalars.iter().copied());
            (team.numbers(layout.clone()), team.draft.shared("tile", layout, team.size as usize))
        });
        let (position, local, size) = (team.draft.position, team.local, team.size);
        repeat(&mut team.draft.ir, |ir, outer| {
            repeat(ir, |ir, inner| {
                let wide = ir.resize(local, Type::I64, true);
                buffers.iter().for_each(|&(own, tile)| copy(ir, element(own, position, 0), element(tile, wide, 0)));
                barrier(ir);
                let (step, start) = (ir.binary_with(Mul, outer, 13), ir.binary(Add, local, inner));
                let sum = ir.binary(Add, start, step);
                let other = ir.binary_with(RemUnsigned, sum, size);
                // The index alone lies before the buffer.
                let index = ir.binary_with(Sub, other, 1000);
                buffers.iter().for_each(|&(own, tile)| copy(ir, element(tile, index, 1000), element(own, position, 0)));
                barrier(ir);
            });
        });
    });
}

#[test]
fn barriers_in_a_uniform_branch_order_global_memory() {
    for_each_shape(|team, _| {
        let (cells, width) = (team.numbers(Layout::of([Stored::I32])), team.draft.grid.group[0]);
        let (ir, position) = (&mut team.draft.ir, team.draft.position);
        let (x, group) = (ir.value(Type::I32, Op::Local(0)), ir.value(Type::I32, Op::Group(1)));
        let step = ir.binary_with(Mul, x, -2);
        let mirror = ir.binary(Add, position, step);
        repeat(ir, |ir, pass| {
            let takes_part = ir.compare(CompareOp::Ne, pass, group);
            let exchange = ir.block(|ir| {
                let seen = ir.load(element(cells, mirror, width as usize - 1));
                barrier(ir);
                let new = ir.binary(Add, seen, position);
                ir.push(StmtKind::Store(element(cells, position, 0), new));
                barrier(ir);
            });
            ir.branch(takes_part, exchange, Vec::new());
        });
    });
}

#[test]
fn a_loop_runs_while_any_item_has_work() {
    for_each_shape(|team, _| {
        let (ir, position) = (&mut team.draft.ir, team.draft.position);
        let (zero, scaled) = (ir.integer(Type::I32, 0), ir.binary_with(Mul, position, 37));
        let work = ir.binary_with(RemUnsigned, scaled, 101);
        let (passes, label, rest) = (ir.declare(zero), ir.label(), ir.label());
        let body = ir.block(|ir| {
            let done = ir.get(passes);
            let has_work = ir.compare(CompareOp::Lt, done, work);
            let goes_on = ir.value(Type::Bool, Op::Any(has_work));
            let ends = ir.unary(UnaryOp::Not, goes_on);
            ir.exit_if(ends, label);
            let next = ir.binary_with(Add, done, 7);
            ir.push(StmtKind::Set(passes, next));
            // Only some items skip the end of a pass.
            let tail = ir.block(|ir| {
                ir.exit_if(has_work, rest);
                let more = ir.binary_with(Add, next, 1);
                ir.push(StmtKind::Set(passes, more));
            });
            ir.push(StmtKind::Scope(rest, tail));
        });
        ir.push(StmtKind::Loop { label, counter: None, body });
        let total = ir.get(passes);
        team.show(total);
    });
}

#[test]
fn subgroups_are_consecutive_items() {
    for_each_shape(|team, target| {
        let Some(lanes) = target.limits().subgroup_size.map(|size| size as i64) else { return };
        let input = team.numbers(Layout::of([Stored::I32]));
        let (ir, position) = (&mut team.draft.ir, team.draft.position);
        let number = ir.load(element(input, position, 0));
        let (bit, first) = (ir.binary_with(And, number, 64), ir.binary_with(And, team.local, -lanes));
        let is_set = ir.compare_with(CompareOp::Ne, bit, 0);
        let [ballot, all] = [is_set, ir.boolean(true)].map(|vote| ir.value(Type::I32, Op::Ballot(vote)));
        let (last, wanted) = (ir.integer(Type::I32, team.size - 1), ir.binary_with(And, number, lanes - 1));
        let last_lane = ir.binary(Sub, last, first);
        let lane = ir.binary(MinUnsigned, wanted, last_lane);
        let [shuffled, leader] =
            [lane, ir.integer(Type::I32, 0)].map(|lane| ir.value(Type::I32, Op::Shuffle(position, lane)));
        [ballot, all, shuffled, leader].into_iter().for_each(|word| team.show(word));
    });
}

/// The items reverse their numbers through the end of a shared buffer of this size, and then vote.
fn reversing(target: &Target, bytes: usize) -> Job {
    let (mut team, len) = (Team::new(target, [64, 1, 1]), bytes / 4);
    let tile = team.draft.shared("tile", Layout::of([Stored::I32]), len);
    let (ir, position) = (&mut team.draft.ir, team.draft.position);
    ir.push(StmtKind::Store(element(tile, team.local, len - 64), position));
    barrier(ir);
    let mirror = ir.binary_with(Xor, team.local, 63);
    let (seen, is_chosen) = (ir.load(element(tile, mirror, len - 64)), ir.compare_with(CompareOp::Eq, position, 200));
    let has_chosen = ir.value(Type::Bool, Op::Any(is_chosen));
    let shown = ir.select(has_chosen, position, seen);
    team.show(shown);
    team.finish()
}

#[test]
fn a_group_may_have_all_the_shared_memory() {
    for target in targets() {
        let bytes = target.limits().max_shared_bytes.min(1 << 20) / 16 * 16;
        let job = reversing(target, bytes);
        assert_eq!(target.backend.compile(&job.kernel).unwrap().info().shared_bytes, Some(bytes), "{}", target.name);
        assert_eq!(compare(&job, target), Ok(()), "{}", target.name);
    }
}

#[test]
fn more_shared_memory_than_a_gpu_has_is_an_error() {
    for target in targets().iter().filter(|target| target.limits().queued) {
        let most = target.limits().max_shared_bytes;
        let error = target.backend.compile(&reversing(target, most + 16).kernel).map(drop).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(&most.to_string()), "{error}");
    }
}

#[test]
fn occupancy_is_known_for_other_groups_than_the_compiled_one() {
    for target in targets().iter().filter(|target| target.limits().resident_items.is_some()) {
        let program = target.backend.compile(&reversing(target, 256).kernel).unwrap();
        let (resident, most) =
            (|size, bytes| program.resident_groups(size, bytes).unwrap().unwrap(), target.limits().max_shared_bytes);
        assert!(resident(64, 256) > resident(512, 256) && resident(512, 256) > 0, "{}", target.name);
        assert!(resident(64, 256) > resident(64, most) && resident(64, most) > 0, "{}", target.name);
        assert_eq!(resident(64, most + 1), 0, "{}", target.name);
    }
}
