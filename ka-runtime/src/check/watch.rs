//! Rewrites a kernel so that each access leaves a token beside the scalar, and looks at those left by others.
//!
//! Two accesses conflict if different items make them, unless a barrier of their group lies between, both read, or
//! both are atomic. A scalar keeps the token of its last write. For reads, and likewise for atomics, it keeps the
//! last, the last by another item, and the last by another group, which is enough to find any conflict.
//!
//! An access to a view also tests or sets the [`WrittenFlags`](super::WrittenFlags) of its array, if that has any.

use rustc_hash::FxHashSet;

use super::token::{EPOCH_BITS, ITEM_SHIFT, SITE_BITS};
use crate::ir::{
    Address, AtomicOp, Barrier, BinaryOp, Buffer, BufferId, Builder, CheckId, CompareOp, ItemQuery, Kernel, Layout,
    Location, Op, Stmt, StmtKind, Stored, Type, UnaryOp, Value, Var, walk,
};
use crate::lower::{Check, CheckKind};
use crate::passes::remove_dead_code;
use crate::passes::rewrite::{Copier, Rewrite};
use crate::{Result, bail};

/// The tokens of one scalar.
const TOKENS: u32 = 7;
const LAST_EPOCH: i64 = (1 << EPOCH_BITS) - 1;

/// What an item does to a scalar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Write,
    Read,
    Atomic,
}

impl Access {
    /// Where its tokens lie among a scalar's.
    fn places(self) -> std::ops::Range<u32> {
        match self {
            Self::Write => 0..1,
            Self::Read => 1..4,
            Self::Atomic => 4..TOKENS,
        }
    }
}

/// What watching adds to a kernel.
#[derive(Default)]
pub(crate) struct Shadows {
    /// Each watched buffer, and the buffer of its tokens.
    pub buffers: Vec<(BufferId, BufferId)>,
    /// Each view that the kernel uses, and the buffer of its written flags.
    pub flags: Vec<(BufferId, BufferId)>,
    pub sites: Vec<(Access, Location)>,
}

struct Watcher<'a> {
    copier: Copier<'a>,
    shadows: Shadows,
    checks: &'a mut Vec<Check>,
    /// The shared buffers that start with no contents.
    unfilled: Vec<BufferId>,
    /// The values that have an effect on the results. Copying a struct to read one field loads them all.
    needed: FxHashSet<Value>,
    global: Vec<Value>,
    mapped: &'a [Value],
    item: Value,
    /// The first item of the group and their number, in a cooperative kernel.
    group: Option<(Value, Value)>,
    epoch: Var,
}

/// Watches the given buffers for races. The first `views` buffers are views, and `mapped` holds the global index, if a mapping gives it.
pub(crate) fn watch(
    kernel: &Kernel,
    rank: usize,
    views: usize,
    mapped: &[Value],
    watched: &[BufferId],
    checks: &mut Vec<Check>,
) -> Result<(Kernel, Shadows)> {
    let (mut copier, mut shadows, mut unfilled) = (Copier::new(kernel), Shadows::default(), Vec::new());
    let ir = &mut copier.ir;
    for view in kernel.used_buffers().into_iter().filter(|buffer| buffer.index() < views) {
        let (original, flags) = (&kernel.buffers[view.index()], BufferId::new(ir.kernel.buffers.len()));
        let element = Layout::of(vec![Stored::I8; original.element.fields.len()]);
        ir.kernel.buffers.push(Buffer::global(format!("writes to {}", original.name), original.writable, element));
        shadows.flags.push((view, flags));
    }
    for &buffer in kernel.used_buffers().iter().filter(|buffer| watched.contains(buffer)) {
        let (original, shadow) = (&kernel.buffers[buffer.index()], BufferId::new(ir.kernel.buffers.len()));
        let element = Layout::of(vec![Stored::I64; TOKENS as usize * original.element.fields.len()]);
        ir.kernel.buffers.push(Buffer { name: format!("accesses to {}", original.name), element, ..original.clone() });
        shadows.buffers.push((buffer, shadow));
    }
    walk(&kernel.body, &mut |stmt| {
        if let StmtKind::Share { buffer, zeroed: false, .. } = stmt.kind {
            unfilled.push(buffer);
        }
    });
    for (_, shadow) in shadows.buffers.iter().filter(|(buffer, _)| unfilled.contains(buffer)) {
        ir.push(StmtKind::Share { buffer: *shadow, extents: Vec::new(), zeroed: true });
    }
    let global = (0..rank as u8).map(|axis| ir.value(Type::I64, Op::Item(ItemQuery::Global(axis)))).collect();
    let (item, group) = number_item(ir, rank as u8);
    let zero = ir.integer(Type::I64, 0);
    let mut pruned = kernel.clone();
    remove_dead_code(&mut pruned);
    let needed = pruned.live_values().into_iter().collect();
    let mut watcher =
        Watcher { epoch: ir.declare(zero), copier, shadows, checks, unfilled, needed, global, mapped, item, group };
    watcher.append(&kernel.body);
    if watcher.shadows.sites.len() >= 1 << SITE_BITS {
        bail!(
            Unsupported,
            "{} accesses memory on more than {} lines, which is too many to check",
            kernel.name,
            (1 << SITE_BITS) - 1
        );
    }
    Ok((watcher.copier.ir.finish(), watcher.shadows))
}

/// The item's number, and in a cooperative kernel the first number of its group and how many that has.
fn number_item(ir: &mut Builder, rank: u8) -> (Value, Option<(Value, Value)>) {
    let row_major = |ir: &mut Builder, at: fn(u8) -> ItemQuery, size: &dyn Fn(&mut Builder, u8) -> Value| {
        (0..rank).fold([0, 1].map(|start| ir.integer(Type::I64, start)), |[place, count], axis| {
            let (at, size) = (ir.value(Type::I64, Op::Item(at(axis))), size(ir, axis));
            let rows = ir.binary(BinaryOp::Mul, place, size);
            [ir.binary(BinaryOp::Add, rows, at), ir.binary(BinaryOp::Mul, count, size)]
        })
    };
    let extent = |ir: &mut Builder, axis| ir.value(Type::I64, Op::Item(ItemQuery::Extent(axis)));
    let shape = |ir: &mut Builder, axis| ir.value(Type::I64, Op::Item(ItemQuery::GroupShape(axis)));
    let wrapped = |ir: &mut Builder, number| ir.binary_with(BinaryOp::And, number, (1 << (64 - ITEM_SHIFT)) - 1);
    if !ir.kernel.cooperative {
        let [position, _] = row_major(ir, ItemQuery::Coordinate, &extent);
        return (wrapped(ir, position), None);
    }
    let [local, size] = row_major(ir, ItemQuery::Local, &shape);
    let [group, _] = row_major(ir, ItemQuery::Group, &|ir, axis| {
        let (extent, shape) = (extent(ir, axis), shape(ir, axis));
        let last = ir.binary_with(BinaryOp::Sub, extent, 1);
        let last_group = ir.binary(BinaryOp::DivUnsigned, last, shape);
        ir.binary_with(BinaryOp::Add, last_group, 1)
    });
    let first = ir.binary(BinaryOp::Mul, group, size);
    let first = wrapped(ir, first);
    (ir.binary(BinaryOp::Add, first, local), Some((first, size)))
}

impl<'a> Rewrite<'a> for Watcher<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Store(address, _) => {
                self.access(Access::Write, *address, false);
                self.use_flag(*address, false);
            }
            StmtKind::Let(value) if let Some(address) = self.copier.old.op(*value).address() => {
                let op = self.copier.old.op(*value);
                let needs_contents = !matches!(op, Op::Atomic(AtomicOp::Swap, ..));
                self.access(if op.has_effect() { Access::Atomic } else { Access::Read }, address, needs_contents);
                if self.needed.contains(value) {
                    self.use_flag(address, needs_contents);
                }
            }
            StmtKind::Barrier(Barrier::Written) => {
                let ir = &mut self.copier.ir;
                let epoch = ir.get(self.epoch);
                let next = ir.binary_with(BinaryOp::Add, epoch, 1);
                let next = ir.binary_with(BinaryOp::Min, next, LAST_EPOCH);
                ir.push(StmtKind::Set(self.epoch, next));
            }
            StmtKind::Share { buffer, extents, zeroed } if let Some(shadow) = self.shadow(*buffer) => {
                let extents = extents.iter().map(|extent| self.copier.value(*extent)).collect();
                self.copier.ir.push(StmtKind::Share { buffer: shadow, extents, zeroed: *zeroed });
            }
            _ => {}
        }
        self.copy(stmt);
        for (global, mapped) in self.global.iter_mut().zip(self.mapped) {
            if matches!(stmt.kind, StmtKind::Let(value) if value == *mapped) {
                *global = self.copier.value(*mapped);
            }
        }
    }
}

impl Watcher<'_> {
    fn shadow(&self, buffer: BufferId) -> Option<BufferId> {
        self.shadows.buffers.iter().find(|(watched, _)| *watched == buffer).map(|(_, shadow)| *shadow)
    }

    fn access(&mut self, access: Access, address: Address, needs_contents: bool) {
        let Some(shadow) = self.shadow(address.buffer) else { return };
        let index = self.copier.value(address.index);
        let token_at = |place| Address { buffer: shadow, index, field: TOKENS * address.field + place, ..address };
        let own = self.token(access);
        let ir = &mut self.copier.ir;
        // The token goes in first, so that of two threads at least one sees the other's.
        let first = access.places().start;
        let earlier = ir.value(Type::I64, Op::Atomic(AtomicOp::Swap, token_at(first), own));
        let mut others: Vec<Value> = (0..TOKENS)
            .filter(|place| !access.places().contains(place))
            .map(|place| ir.load(token_at(place)))
            .collect();
        let element = ir.binary_with(BinaryOp::Add, index, address.displacement.into());
        if needs_contents && self.unfilled.contains(&address.buffer) {
            let last_atomic =
                if access == Access::Atomic { earlier } else { ir.load(token_at(Access::Atomic.places().start)) };
            let written = ir.binary(BinaryOp::Or, others[0], last_atomic);
            let is_written = ir.compare_with(CompareOp::Ne, written, 0);
            self.check(is_written, CheckKind::Unwritten { buffer: address.buffer }, &[element]);
        }
        if access == Access::Write {
            others.push(earlier);
        } else {
            let (is_others, is_in_group) = self.whose(earlier);
            let ir = &mut self.copier.ir;
            let [then, otherwise] =
                [1, 2].map(|place| ir.block(|ir| ir.push(StmtKind::Store(token_at(first + place), earlier))));
            let keep = ir.block(|ir| ir.branch(is_in_group, then, otherwise));
            ir.branch(is_others, keep, Vec::new());
        }
        let none = self.copier.ir.integer(Type::I64, 0);
        let conflicting = others.into_iter().fold(none, |found, token| {
            let conflicts = self.conflicts(token);
            self.copier.ir.select(conflicts, token, found)
        });
        let is_clear = self.copier.ir.compare(CompareOp::Eq, conflicting, none);
        self.check(is_clear, CheckKind::Conflict { buffer: address.buffer, access }, &[element, conflicting]);
    }

    /// Tests the written flag of a view's scalar, or else sets it.
    fn use_flag(&mut self, address: Address, needs_contents: bool) {
        let Some(&(_, buffer)) = self.shadows.flags.iter().find(|(view, _)| *view == address.buffer) else { return };
        let (index, ir) = (self.copier.value(address.index), &mut self.copier.ir);
        let first = Address { buffer, index: ir.integer(Type::I64, 0), displacement: 0, field: 0 };
        let first = ir.load(first);
        let (has_flags, mark) = (ir.compare_with(CompareOp::Ne, first, 0), ir.mark());
        let flag = Address { buffer, index, displacement: address.displacement + 1, ..address };
        if needs_contents {
            let (flag, element) = (ir.load(flag), ir.binary_with(BinaryOp::Add, index, address.displacement.into()));
            let is_written = ir.compare_with(CompareOp::Ne, flag, 0);
            self.check(is_written, CheckKind::Unwritten { buffer: address.buffer }, &[element]);
        } else {
            let set = ir.integer(Type::I32, 1);
            ir.push(StmtKind::Store(flag, set));
        }
        let then = self.copier.ir.take(mark);
        self.copier.ir.branch(has_flags, then, Vec::new());
    }

    fn token(&mut self, access: Access) -> Value {
        let (ir, sites) = (&mut self.copier.ir, &mut self.shadows.sites);
        let site = sites.iter().position(|known| *known == (access, ir.at)).unwrap_or_else(|| {
            sites.push((access, ir.at));
            sites.len() - 1
        });
        let epoch = ir.get(self.epoch);
        let [item, epoch] = [(self.item, ITEM_SHIFT), (epoch, SITE_BITS)]
            .map(|(field, shift)| ir.binary_with(BinaryOp::Shl, field, shift.into()));
        let both = ir.binary(BinaryOp::Or, item, epoch);
        ir.binary_with(BinaryOp::Or, both, site as i64 + 1)
    }

    /// Whether a token is another item's, and whether it is from this group.
    fn whose(&mut self, token: Value) -> (Value, Value) {
        let ir = &mut self.copier.ir;
        let item = ir.binary_with(BinaryOp::ShrUnsigned, token, ITEM_SHIFT.into());
        let (exists, differs) = (ir.compare_with(CompareOp::Ne, token, 0), ir.compare(CompareOp::Ne, item, self.item));
        let is_in_group = match self.group {
            Some((first, size)) => {
                let local = ir.binary(BinaryOp::Sub, item, first);
                ir.compare(CompareOp::LtUnsigned, local, size)
            }
            None => ir.boolean(false),
        };
        (ir.binary(BinaryOp::And, exists, differs), is_in_group)
    }

    fn conflicts(&mut self, token: Value) -> Value {
        let ((is_others, is_in_group), ir) = (self.whose(token), &mut self.copier.ir);
        let (theirs, ours) = (ir.binary_with(BinaryOp::ShrUnsigned, token, SITE_BITS.into()), ir.get(self.epoch));
        let theirs = ir.binary_with(BinaryOp::And, theirs, LAST_EPOCH);
        let (is_earlier, is_unknown) =
            (ir.compare(CompareOp::Ne, theirs, ours), ir.compare_with(CompareOp::Eq, ours, LAST_EPOCH));
        let has_barrier = ir.binary(BinaryOp::Or, is_earlier, is_unknown);
        let is_ordered = ir.binary(BinaryOp::And, is_in_group, has_barrier);
        let is_unordered = ir.unary(UnaryOp::Not, is_ordered);
        ir.binary(BinaryOp::And, is_others, is_unordered)
    }

    fn check(&mut self, ok: Value, kind: CheckKind, details: &[Value]) {
        self.checks.push(Check { at: self.copier.ir.at, kind });
        self.copier.ir.check(ok, CheckId::new(self.checks.len() - 1), [&self.global, details].concat());
    }
}
