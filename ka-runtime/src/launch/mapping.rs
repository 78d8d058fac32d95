//! Index mapping: how the items of a raw grid become the items of an index space.
//!
//! The last axis of a box lies along x and the one before it along y. All earlier axes are folded into z, and taken
//! apart again by multiplying and shifting. A box that is too large for one grid is cut into pieces.
//! A list lies along x; or, stored as runs, has a run on each row.

use crate::Result;
use crate::backend::{Grid, Limits};
use crate::ir::{
    Address, BinaryOp, Buffer, BufferId, Builder, CompareOp, Conversion, ItemQuery, Kernel, Label, Layout, Op, Stmt,
    StmtKind, Type, Value,
};
use crate::passes::rewrite::{Copier, Rewrite};
use crate::space::{ListForm, MAX_RANK, Space};
use crate::types::LaunchWords;

/// The most items on one axis of a raw grid.
const MOST_ITEMS: i64 = 1 << 30;

/// The parameter words that a launch adds for each axis.
#[derive(Clone, Copy)]
enum AxisWord {
    /// The global index of the piece's first item.
    First,
    /// The coordinate of the piece's first item.
    Start,
    /// The size of the piece.
    Size,
    /// The size of the whole space.
    Extent,
    /// With `Shift`, divides by `Size`.
    Multiplier,
    Shift,
}

const AXIS_WORDS: usize = 6;

/// How a kernel's indices are found.
#[derive(Clone, Copy)]
pub struct GridMapping {
    pub(crate) rank: usize,
    pub(crate) list: Option<ListForm>,
    /// The first of the parameter words that [`for_each_piece`] appends.
    pub(crate) first_word: u32,
    /// Whether the device runs items beyond the grid, to fill its groups.
    pub(crate) has_spare_items: bool,
}

/// Where an index counts from.
#[derive(Clone, Copy)]
enum Start {
    Word(u32),
    Loaded(Value),
}

struct Mapper<'a> {
    copier: Copier<'a>,
    mapping: GridMapping,
    /// For each axis, the item's distance from the start of its piece or run.
    steps: [Value; MAX_RANK],
    /// For each axis, where the global index and the coordinate count from.
    first: [Start; MAX_RANK],
    start: [Start; MAX_RANK],
}

/// Replaces a kernel's questions about its item by arithmetic on the raw grid. A list becomes a last buffer.
pub(crate) fn map_indices(kernel: &Kernel, mapping: GridMapping) -> Kernel {
    let mut copier = Copier::new(kernel);
    let zero = copier.ir.integer(Type::I32, 0);
    let words = |word| std::array::from_fn(|axis| Start::Word(mapping.word(axis, word)));
    let mut mapper = Mapper {
        copier,
        mapping,
        steps: [zero; MAX_RANK],
        first: words(AxisWord::First),
        start: words(AxisWord::Start),
    };
    match mapping.list {
        None => mapper.map_box(),
        Some(form) => mapper.map_list(form),
    }
    mapper.append(&kernel.body);
    mapper.copier.ir.finish()
}

impl GridMapping {
    fn word(self, axis: usize, word: AxisWord) -> u32 {
        self.first_word + (AXIS_WORDS * axis) as u32 + word as u32
    }

    fn read(self, ir: &mut Builder, axis: usize, word: AxisWord) -> Value {
        ir.value(Type::I32, Op::Param(self.word(axis, word)))
    }
}

impl Mapper<'_> {
    /// Ends the items that have reached one of these limits.
    fn leave_at(&mut self, limits: &[(Value, Value)]) {
        let ir = &mut self.copier.ir;
        let mut is_outside = ir.boolean(false);
        for &(step, limit) in limits {
            let is_past = ir.compare(CompareOp::Le, limit, step);
            is_outside = ir.binary(BinaryOp::Or, is_outside, is_past);
        }
        ir.exit_if(is_outside, Label::KERNEL);
    }

    fn map_box(&mut self) {
        let (ir, mapping) = (&mut self.copier.ir, self.mapping);
        let mut limits = Vec::new();
        let mut folded = None;
        for (axis, id) in (0..mapping.rank).rev().zip(0..) {
            let step = folded.unwrap_or_else(|| ir.value(Type::I32, Op::Id(id)));
            let size = mapping.read(ir, axis, AxisWord::Size);
            if id < 2 || axis == 0 {
                self.steps[axis] = step;
                limits.push((step, size));
                continue;
            }
            let (multiplier, shift) =
                (mapping.read(ir, axis, AxisWord::Multiplier), mapping.read(ir, axis, AxisWord::Shift));
            let high = ir.binary(BinaryOp::MulHigh, step, multiplier);
            let sum = ir.binary(BinaryOp::Add, high, step);
            let quotient = ir.binary(BinaryOp::ShrUnsigned, sum, shift);
            let whole = ir.binary(BinaryOp::Mul, quotient, size);
            (self.steps[axis], folded) = (ir.binary(BinaryOp::Sub, step, whole), Some(quotient));
        }
        if mapping.has_spare_items {
            self.leave_at(&limits);
        }
    }

    fn map_list(&mut self, form: ListForm) {
        let (mapping, last) = (self.mapping, self.mapping.rank - 1);
        let ir = &mut self.copier.ir;
        let (x, size) = (ir.value(Type::I32, Op::Id(0)), mapping.read(ir, last, AxisWord::Size));
        if mapping.has_spare_items {
            self.leave_at(&[(x, size)]);
        }
        let ir = &mut self.copier.ir;
        let (buffer, fields) =
            (BufferId::new(ir.kernel.buffers.len()), mapping.rank + if form.in_runs { 2 } else { 0 });
        ir.kernel.buffers.push(Buffer::global("index list", false, Layout::of(vec![form.ty; fields])));
        let step = ir.value(Type::I32, Op::Id(form.in_runs.into()));
        let index = offset(ir, Start::Word(mapping.word(last, AxisWord::Start)), step, form.ty.value_type());
        let mut load = |field: usize| ir.load(Address { buffer, index, displacement: 0, field: field as u32 });
        for axis in 0..mapping.rank {
            self.first[axis] = Start::Loaded(load(axis));
        }
        self.steps[last] = x;
        if form.in_runs {
            let (place, length) = (load(mapping.rank), load(mapping.rank + 1));
            self.start[last] = Start::Loaded(place);
            let length = ir.resize(length, Type::I32, true);
            self.leave_at(&[(x, length)]);
        }
    }

    fn answer(&mut self, query: ItemQuery, ty: Type) -> Value {
        let ir = &mut self.copier.ir;
        match query {
            ItemQuery::Global(axis) => {
                let is_listed = self.mapping.list.is_some_and(|form| !form.in_runs);
                let step = if is_listed { ir.integer(Type::I32, 0) } else { self.steps[usize::from(axis)] };
                offset(ir, self.first[usize::from(axis)], step, ty)
            }
            ItemQuery::Coordinate(axis) => offset(ir, self.start[usize::from(axis)], self.steps[usize::from(axis)], ty),
            ItemQuery::Extent(axis) => ir.value(ty, Op::Param(self.mapping.word(axis.into(), AxisWord::Extent))),
            _ => ir.value(ty, Op::Item(query)),
        }
    }
}

fn offset(ir: &mut Builder, start: Start, step: Value, ty: Type) -> Value {
    let start = match start {
        Start::Word(word) => ir.value(ty, Op::Param(word)),
        Start::Loaded(value) => ir.resize(value, ty, true),
    };
    let step = ir.resize(step, ty, true);
    ir.binary(BinaryOp::Add, start, step)
}

impl<'a> Rewrite<'a> for Mapper<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let (old, StmtKind::Let(value)) = (self.copier.old, &stmt.kind) else { return self.copy(stmt) };
        let query = match old.op(*value) {
            Op::Item(query) => query,
            Op::Convert(Conversion::Truncate, wide) if let Op::Item(query) = old.op(wide) => query,
            _ => return self.copy(stmt),
        };
        let answer = self.answer(query, old.ty(*value));
        self.copier.set_value(*value, answer);
    }
}

/// The multiplier and the shift that divide any number below 2^31 by `divisor`, as Granlund and Montgomery give them.
fn reciprocal(divisor: i64) -> [u64; 2] {
    let (divisor, shift) = (divisor as u64, (divisor as u64).next_power_of_two().ilog2());
    [(((1 << shift) - divisor) << 32) / divisor + 1, shift.into()]
}

/// Calls `start` for each raw grid of a space that is not empty, with the mapping's words appended to `words`.
#[inline]
pub(crate) fn for_each_piece(
    space: &Space,
    group: [u32; 3],
    limits: &Limits,
    words: &mut LaunchWords,
    mut start: impl FnMut(&Grid, &[u64]) -> Result<()>,
) -> Result<()> {
    let (rank, first_word) = (space.rank, words.len());
    let mut room: [i64; 3] =
        std::array::from_fn(|id| MOST_ITEMS.min(i64::from(limits.max_groups[id]) * i64::from(group[id])));
    // Runs are cut along y, and take the place of the last axis.
    let runs = space.list.filter(|list| list.form.in_runs).map(|list| list.runs);
    let id_of = |axis: usize| if runs.is_some() { 1 } else { (rank - 1 - axis).min(2) };
    let mut whole = space.extent;
    if let Some((count, _)) = runs {
        whole[rank - 1] = count;
    }
    let mut most = [1; MAX_RANK];
    for axis in (0..rank).rev() {
        most[axis] = whole[axis].min(room[id_of(axis)]);
        if axis > 0 && id_of(axis) == 2 {
            room[2] /= most[axis];
        }
    }

    let mut corner = [0; MAX_RANK];
    loop {
        let mut items = [runs.map_or(1, |(_, longest)| longest as u32), 1, 1];
        words.truncate(first_word);
        for axis in 0..rank {
            let size = most[axis].min(whole[axis] - corner[axis]);
            items[id_of(axis)] *= size as u32;
            let [multiplier, shift] = if axis > 0 && id_of(axis) == 2 { reciprocal(size) } else { [0; 2] };
            let [first, start, size, extent] =
                [space.first[axis] + corner[axis], corner[axis], size, space.extent[axis]].map(|n| n as u64);
            words.extend_from_slice(&[first, start, size, extent, multiplier, shift]);
        }
        start(&Grid { items, group }, words)?;
        let Some(axis) = (0..rank).rfind(|&axis| whole[axis] - corner[axis] > most[axis]) else { return Ok(()) };
        corner[axis] += most[axis];
        corner[axis + 1..].fill(0);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reciprocal_divides_exactly() {
        let mut random = fastrand::Rng::with_seed(2);
        for divisor in (1..200).chain((0..200).map(|_| random.u64(1..=1 << 30))).chain([1 << 30]).collect::<Vec<_>>() {
            let [multiplier, shift] = super::reciprocal(divisor as i64);
            let multiple = ((1 << 31) - 1) / divisor * divisor;
            for number in [0, divisor - 1, divisor, multiple - 1, multiple, (1 << 31) - 1, random.u64(..1 << 31)] {
                let high = (number * u64::from(multiplier as u32)) >> 32;
                assert_eq!(u64::from((high + number) as u32) >> shift, number / divisor, "{number} / {divisor}");
            }
        }
    }
}
