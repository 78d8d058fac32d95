//! Makes one thread of a GPU run a *bundle* of items.
//!
//! The items take each statement in turn, so their loads are in flight together, and what they have in common is
//! computed or loaded once. A branch or a loop in which they may part runs for one item after another.
//!
//! In a kernel that is not cooperative, an item may lie outside the space or fail a check. All that is found out
//! before anything is written, and the thread then starts again with one item at a time.

mod survey;
mod variance;

pub(super) use self::variance::Variance;
use super::rewrite::{Copier, Rewrite};
use crate::ir::{BinaryOp, Builder, Kernel, Label, Op, Stmt, StmtKind, Type, UnaryOp, Value};

/// Threads that are neighbours on x take neighbouring items, this many at a time, so that they read whole cache
/// lines. It is a multiple of every subgroup size.
pub const LANES: u32 = 32;

/// Which items one thread runs.
///
/// In a cooperative kernel they are a thread's worth of the group apart, on its slowest axis. In another they are
/// neighbours on y or z, or [`LANES`] apart on x.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bundle {
    /// The raw axis on which they differ.
    pub axis: u8,
    pub items: u32,
}

impl Bundle {
    /// A bundle of a power of two, if that is more than one.
    pub fn of_at_most(axis: u8, items: usize) -> Option<Self> {
        (items > 1).then(|| Self { axis, items: 1 << items.ilog2() })
    }

    /// The threads that run a raw grid of a kernel that is not cooperative.
    #[inline]
    pub fn threads_of_grid(self, mut items: [u32; 3]) -> [u32; 3] {
        let (on_axis, lanes) = (&mut items[usize::from(self.axis)], self.step());
        *on_axis = on_axis.div_ceil(lanes * self.items) * lanes;
        items
    }

    /// The threads that run a group of a cooperative kernel.
    pub fn threads_of_group(self, mut items: [u32; 3]) -> [u32; 3] {
        items[usize::from(self.axis)] /= self.items;
        items
    }

    #[inline]
    fn step(self) -> u32 {
        if self.axis == 0 { LANES } else { 1 }
    }

    /// What an item asks for to learn its place on the axis.
    fn coordinate(self, kernel: &Kernel) -> Op {
        if kernel.cooperative { Op::Local(self.axis) } else { Op::Id(self.axis) }
    }

    /// That place, for the thread's item with this number.
    fn place(self, ir: &mut Builder, number: Value) -> Value {
        let thread = ir.value(Type::I32, self.coordinate(&ir.kernel));
        let (first, step) = match ir.kernel.group {
            Some(threads) if ir.kernel.cooperative => (thread, threads[usize::from(self.axis)]),
            _ => {
                let row = ir.binary_with(BinaryOp::And, thread, -i64::from(self.step()));
                let skipped = ir.binary_with(BinaryOp::Mul, row, (self.items - 1).into());
                (ir.binary(BinaryOp::Add, thread, skipped), self.step())
            }
        };
        let offset = ir.binary_with(BinaryOp::Mul, number, step.into());
        ir.binary(BinaryOp::Add, first, offset)
    }
}

/// The kernel for threads that run the largest bundle, up to `most`, by which it gains; and that bundle.
///
/// A cooperative kernel is in the form that backends take. Another starts by turning spare items away and still has
/// its checks; `alone` is the same with its faults recorded.
pub fn bundle(kernel: &Kernel, alone: &Kernel, most: Bundle) -> Option<(Kernel, Bundle)> {
    let guard = kernel.body.iter().find(|stmt| !matches!(stmt.kind, StmtKind::Let(_)));
    let guard = guard.filter(|stmt| !kernel.cooperative && only_ends_items(stmt));
    let variance = Variance::of(kernel, most.coordinate(kernel), guard);
    let bundle = Bundle::of_at_most(most.axis, survey::most_items(kernel, &variance).min(most.items as usize))?;

    let mut first = Item::new(kernel, bundle);
    if kernel.cooperative {
        first.copier.ir.kernel.group = kernel.group.map(|group| bundle.threads_of_group(group));
    }
    let give_up = first.copier.ir.label();
    let others = (1..bundle.items).map(|_| Item::new(kernel, bundle));
    let mut items: Vec<_> = std::iter::once(first).chain(others).collect();
    for number in 0..items.len() {
        let constant = items[0].copier.ir.integer(Type::I32, number as i64);
        (items[number].number, items[number].give_up) = (constant, give_up);
    }
    let mut bundler = Bundler { items, variance: &variance, guard };
    let mark = bundler.copier().ir.mark();
    bundler.append(&kernel.body);
    let mut ir = bundler.items.swap_remove(0).copier.ir;
    if kernel.cooperative {
        return Some((ir.finish(), bundle));
    }
    ir.push(StmtKind::Exit(Label::KERNEL));
    let body = ir.take(mark);
    ir.push(StmtKind::Scope(give_up, body));
    Some((one_at_a_time(ir, alone, bundle), bundle))
}

/// Appends a loop that runs the kernel for each item of the thread.
fn one_at_a_time(mut ir: Builder, kernel: &Kernel, bundle: Bundle) -> Kernel {
    let [start, end] = [0, bundle.items].map(|number| ir.integer(Type::I32, number.into()));
    let (counter, label, mark) = (ir.counter(start, end, true), ir.label(), ir.mark());
    let mut item = Item { number: counter.value, ..Item::new(kernel, bundle) };
    item.copier.ir = ir;
    let (end_of_item, body) = (item.copier.renew_label(Label::KERNEL), item.block(&kernel.body));
    let mut ir = item.copier.ir;
    ir.push(StmtKind::Scope(end_of_item, body));
    let body = ir.take(mark);
    ir.push(StmtKind::Loop { label, counter: Some(counter), body });
    ir.finish()
}

fn only_ends_items(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::If { then, otherwise, .. }
        if otherwise.is_empty() && matches!(then[..], [Stmt { kind: StmtKind::Exit(Label::KERNEL), .. }]))
}

/// Copies statements for one item of the bundle.
struct Item<'a> {
    copier: Copier<'a>,
    bundle: Bundle,
    /// Its place in the bundle.
    number: Value,
    /// What it leaves when it fails a check.
    give_up: Label,
}

impl<'a> Item<'a> {
    fn new(kernel: &'a Kernel, bundle: Bundle) -> Self {
        Self { copier: Copier::new(kernel), bundle, number: Value::new(0), give_up: Label::KERNEL }
    }
}

impl<'a> Rewrite<'a> for Item<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let copier = &mut self.copier;
        match stmt.kind {
            StmtKind::Let(value) if copier.old.op(value) == self.bundle.coordinate(copier.old) => {
                let place = self.bundle.place(&mut copier.ir, self.number);
                copier.set_value(value, place);
            }
            StmtKind::Check { ok, .. } => {
                let fails = copier.ir.unary(UnaryOp::Not, copier.value(ok));
                copier.ir.exit_if(fails, self.give_up);
            }
            _ => self.copy(stmt),
        }
    }
}

/// Copies statements for all the items. The first holds the new kernel, and lends it to the others.
struct Bundler<'a> {
    items: Vec<Item<'a>>,
    variance: &'a Variance,
    guard: Option<&'a Stmt>,
}

impl<'a> Rewrite<'a> for Bundler<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.items[0].copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let old = self.copier().old;
        match stmt.kind {
            StmtKind::If { condition, .. } if self.guard.is_some_and(|guard| std::ptr::eq(guard, stmt)) => {
                // If any item is spare, the last is.
                let (is_spare, give_up) =
                    (self.items[self.items.len() - 1].copier.value(condition), self.items[0].give_up);
                self.copier().ir.exit_if(is_spare, give_up);
            }
            StmtKind::Check { ok, .. } => {
                let (fails, give_up) =
                    (self.in_any_item(ok, |ir, ok| ir.unary(UnaryOp::Not, ok)), self.items[0].give_up);
                self.copier().ir.exit_if(fails, give_up);
            }
            StmtKind::Let(value) if let Op::Any(condition) = old.op(value) => {
                let votes = self.in_any_item(condition, |_, vote| vote);
                let result = self.copier().ir.value(Type::Bool, Op::Any(votes));
                self.items.iter_mut().for_each(|item| item.copier.set_value(value, result));
            }
            _ if self.variance.differs(old, stmt) => {
                let (first, others) = self.items.split_first_mut().expect("a bundle has items");
                first.append(std::slice::from_ref(stmt));
                for other in others {
                    std::mem::swap(&mut first.copier.ir, &mut other.copier.ir);
                    other.append(std::slice::from_ref(stmt));
                    std::mem::swap(&mut first.copier.ir, &mut other.copier.ir);
                }
            }
            StmtKind::Scope(label, ref body) => {
                let new = self.copier().renew_label(label);
                self.share(stmt);
                let body = self.block(body);
                self.copier().ir.push(StmtKind::Scope(new, body));
            }
            StmtKind::Loop { label, counter, ref body } => {
                let counter = counter.map(|counter| self.copier().renew_counter(counter));
                let label = self.copier().renew_label(label);
                self.share(stmt);
                let body = self.block(body);
                self.copier().ir.push(StmtKind::Loop { label, counter, body });
            }
            _ => {
                self.copy(stmt);
                self.share(stmt);
            }
        }
    }
}

impl Bundler<'_> {
    /// Gives the other items what the first has made of the handles that a statement defines.
    fn share(&mut self, stmt: &Stmt) {
        let (first, others) = self.items.split_first_mut().expect("a bundle has items");
        others.iter_mut().for_each(|other| other.copier.adopt(&first.copier, stmt));
    }

    fn in_any_item(&mut self, old: Value, test: impl Fn(&mut Builder, Value) -> Value) -> Value {
        let values: Vec<_> = self.items.iter().map(|item| item.copier.value(old)).collect();
        let ir = &mut self.copier().ir;
        values.into_iter().fold(ir.boolean(false), |any, value| {
            let holds = test(ir, value);
            ir.binary(BinaryOp::Or, any, holds)
        })
    }
}
