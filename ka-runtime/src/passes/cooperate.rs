//! Makes every item of a group pass every barrier, whatever has happened to it.
//!
//! An item that returns, faults or lies outside the space has left its group, but devices need it at the barriers.
//! So the statements that hold barriers form a *spine* that all items walk. The code between them runs only in
//! *active* items. An exit that some items take alone makes them wait for its label instead: for ever, if that is
//! the kernel's.
//!
//! A waiting item has not loaded what the others have. A condition on the spine is *trusted* if it follows from the
//! arguments and the group alone, and any other is put to a vote among the active items.

use rustc_hash::{FxHashMap, FxHashSet};

use super::rewrite::{Copier, Rewrite};
use super::simplify::exits_in;
use crate::ir::{
    Address, Barrier, BinaryOp, Block, BufferId, CompareOp, Counter, Kernel, Label, Op, Stmt, StmtKind, Type, UnaryOp,
    Value, Var, walk,
};

/// What earlier attempts have found, which bears on statements before the place where it shows.
#[derive(Default)]
struct Findings {
    untrusted_vars: FxHashSet<Var>,
    awaited_labels: FxHashSet<Label>,
    has_votes: bool,
}

impl Findings {
    fn count(&self) -> usize {
        self.untrusted_vars.len() + self.awaited_labels.len() + usize::from(self.has_votes)
    }
}

struct Spine<'a> {
    copier: Copier<'a>,
    found: &'a mut Findings,
    /// The statements that are or hold a barrier or a collective.
    meetings: &'a FxHashSet<*const Stmt>,
    /// The label that a failed check leaves. Little follows it, so waiting for it is as good as for ever.
    failure: Option<Label>,
    /// Zero in an active item, and otherwise one more than the number of the old label that it waits for.
    state: Var,
    trusted: FxHashSet<Value>,
    /// The old labels round this point of the spine, and whether items may be waiting for each.
    open: Vec<(Label, bool)>,
    /// Round the code between barriers that is being copied.
    stretch: Option<Label>,
    /// How many times the text fills each shared buffer with zeros, where a loop counts twice.
    fills: FxHashMap<BufferId, usize>,
}

/// Rewrites a cooperative kernel, whose checks are recorded, into the form that backends take.
pub fn cooperate(kernel: &Kernel, failure: Option<Label>) -> Kernel {
    let (mut meetings, mut fills) = (FxHashSet::default(), FxHashMap::default());
    survey(kernel, &kernel.body, 1, &mut meetings, &mut fills);
    let mut found = Findings::default();
    loop {
        let known = found.count();
        let mut copier = Copier::new(kernel);
        let zero = copier.ir.integer(Type::I32, 0);
        let (state, open, trusted) =
            (copier.ir.declare(zero), vec![(Label::KERNEL, found.has_votes)], FxHashSet::default());
        let mut spine = Spine {
            copier,
            found: &mut found,
            meetings: &meetings,
            failure,
            state,
            trusted,
            open,
            stretch: None,
            fills: fills.clone(),
        };
        spine.spine(&kernel.body);
        let result = spine.copier.ir.finish();
        if found.count() == known {
            return result;
        }
    }
}

/// Whether a block has a meeting.
fn survey(
    kernel: &Kernel,
    block: &[Stmt],
    repeats: usize,
    meetings: &mut FxHashSet<*const Stmt>,
    fills: &mut FxHashMap<BufferId, usize>,
) -> bool {
    let mut any = false;
    for stmt in block {
        if let StmtKind::Share { buffer, .. } = stmt.kind {
            *fills.entry(buffer).or_default() += repeats;
        }
        let repeats = if matches!(stmt.kind, StmtKind::Loop { .. }) { 2 } else { repeats };
        if stmt
            .blocks()
            .fold(kernel.is_meeting(stmt), |meets, inner| survey(kernel, inner, repeats, meetings, fills) | meets)
        {
            meetings.insert(stmt);
            any = true;
        }
    }
    any
}

impl<'a> Rewrite<'a> for Spine<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    /// Copies a statement between barriers.
    fn stmt(&mut self, stmt: &'a Stmt) {
        match stmt.kind {
            StmtKind::Exit(label) if let (Some(place), Some(stretch)) = (self.depth_of(label), self.stretch) => {
                self.open[place].1 = true;
                self.found.awaited_labels.insert(label);
                let waiting = self.waiting_for(label);
                self.copier.ir.push(StmtKind::Set(self.state, waiting));
                self.copier.ir.push(StmtKind::Exit(stretch));
            }
            StmtKind::Set(var, _) => {
                self.found.untrusted_vars.insert(var);
                self.copy(stmt);
            }
            StmtKind::Share { .. } => {}
            _ => self.copy(stmt),
        }
    }
}

/// Statements of one block that wait to be copied for the active items.
struct Stretch<'a> {
    statements: Vec<&'a Stmt>,
    values: FxHashSet<Value>,
    /// For each value, the place of the last statement of the block that uses it.
    last_uses: FxHashMap<Value, usize>,
}

impl<'a> Spine<'a> {
    fn depth_of(&self, label: Label) -> Option<usize> {
        self.open.iter().position(|(open, _)| *open == label)
    }

    fn waiting_for(&mut self, label: Label) -> Value {
        self.copier.ir.integer(Type::I32, label.index() as i64 + 1)
    }

    fn some_wait(&self) -> bool {
        self.open.iter().any(|(_, awaited)| *awaited)
    }

    /// Whether some items may be waiting that will read their variables again.
    fn some_return(&self) -> bool {
        self.open[1..].iter().any(|(label, awaited)| *awaited && Some(*label) != self.failure)
    }

    /// A new condition, made false in the items that wait.
    fn and_active(&mut self, condition: Value) -> Value {
        if !self.some_wait() {
            return condition;
        }
        let state = self.copier.ir.get(self.state);
        let is_active = self.copier.ir.compare_with(CompareOp::Eq, state, 0);
        self.copier.ir.binary(BinaryOp::And, is_active, condition)
    }

    fn vote(&mut self, condition: Value) -> Value {
        let votes = self.and_active(condition);
        self.copier.ir.value(Type::Bool, Op::Any(votes))
    }

    /// A vote on a condition that the active items should share.
    ///
    /// They differ only after a race. An item that is outvoted then ends, since proofs rely on its own condition.
    fn agree_on(&mut self, condition: Value) -> Value {
        self.found.has_votes = true;
        let (result, ended) = (self.vote(condition), self.waiting_for(Label::KERNEL));
        let differs = self.copier.ir.binary(BinaryOp::Xor, result, condition);
        let (is_outvoted, ir) = (self.and_active(differs), &mut self.copier.ir);
        let state = ir.get(self.state);
        let state = ir.select(is_outvoted, ended, state);
        ir.push(StmtKind::Set(self.state, state));
        result
    }

    fn spine_block(&mut self, block: &'a [Stmt]) -> Block {
        let mark = self.copier.ir.mark();
        self.spine(block);
        self.copier.ir.take(mark)
    }

    fn spine(&mut self, block: &'a [Stmt]) {
        let mut stretch =
            Stretch { statements: Vec::new(), values: FxHashSet::default(), last_uses: FxHashMap::default() };
        for place in 0..block.len() {
            walk(&block[place..=place], &mut |stmt| {
                self.copier.old.for_each_operand(stmt, |value| stretch.last_uses.extend([(value, place)]))
            });
        }
        for (place, stmt) in block.iter().enumerate() {
            if let StmtKind::Let(value) = stmt.kind
                && self.is_harmless(value, &stretch)
            {
                self.copy_for_all(stmt);
                continue;
            }
            if self.may_be_on_spine(stmt) {
                self.flush(&mut stretch, place);
                if self.append_to_spine(stmt) {
                    continue;
                }
            }
            stretch.values.extend(if let StmtKind::Let(value) = stmt.kind { Some(value) } else { None });
            stretch.statements.push(stmt);
        }
        self.flush(&mut stretch, block.len());
    }

    /// Whether every item can compute a value, and before the stretch.
    fn is_harmless(&self, value: Value, stretch: &Stretch) -> bool {
        let (old, op) = (self.copier.old, self.copier.old.op(value));
        match op {
            Op::Get(var) => stretch.statements.is_empty() || !self.found.untrusted_vars.contains(&var),
            Op::Load(address) => {
                !old.buffers[address.buffer.index()].writable && stretch.statements.is_empty() && !self.some_wait()
            }
            _ => op.is_pure() && !op.operands().any(|operand| stretch.values.contains(&operand)),
        }
    }

    fn copy_for_all(&mut self, stmt: &'a Stmt) {
        self.copier.ir.at = stmt.at;
        self.copy(stmt);
        let StmtKind::Let(value) = stmt.kind else { return };
        let is_trusted = match self.copier.old.op(value) {
            Op::Local(_) => false,
            Op::Get(var) => !self.found.untrusted_vars.contains(&var),
            op => op.operands().all(|operand| self.trusted.contains(&operand)),
        };
        self.trusted.extend(is_trusted.then_some(value));
    }

    fn may_be_on_spine(&self, stmt: &Stmt) -> bool {
        let leaves_spine = |block: &Block| matches!(block.last(), Some(Stmt { kind: StmtKind::Exit(label), .. }) if self.depth_of(*label).is_some());
        match stmt.kind {
            _ if self.meetings.contains(&std::ptr::from_ref(stmt)) => true,
            StmtKind::Declare(..) | StmtKind::Exit(_) => true,
            StmtKind::Set(var, value) => self.trusted.contains(&value) && !self.found.untrusted_vars.contains(&var),
            StmtKind::If { condition, .. } => self.trusted.contains(&condition) && stmt.blocks().any(leaves_spine),
            _ => false,
        }
    }

    /// Copies the stretch, for the active items. Values that are used from `end` on get out through variables.
    fn flush(&mut self, stretch: &mut Stretch<'a>, end: usize) {
        let statements = std::mem::take(&mut stretch.statements);
        stretch.values.clear();
        let leaves = |stmt: &&Stmt| {
            exits_in(std::slice::from_ref(*stmt)).into_iter().any(|label| self.depth_of(label).is_some())
        };
        if !self.some_wait() && !statements.iter().any(leaves) {
            return statements.into_iter().for_each(|stmt| self.append(std::slice::from_ref(stmt)));
        }
        let always = self.copier.ir.boolean(true);
        let (is_active, label, mark) = (self.and_active(always), self.copier.ir.label(), self.copier.ir.mark());
        let mut escaping = Vec::new();
        self.stretch = Some(label);
        for stmt in statements {
            self.append(std::slice::from_ref(stmt));
            if let StmtKind::Let(value) = stmt.kind
                && stretch.last_uses.get(&value).is_some_and(|last| *last >= end)
            {
                let var = self.copier.ir.var(self.copier.old.ty(value));
                self.copier.ir.push(StmtKind::Set(var, self.copier.value(value)));
                escaping.push((value, var));
            }
        }
        self.stretch = None;
        let ir = &mut self.copier.ir;
        let body = ir.take(mark);
        for (_, var) in &escaping {
            let zero = ir.constant(ir.kernel.vars[var.index()], 0);
            ir.push(StmtKind::Declare(*var, zero));
        }
        let then = ir.block(|ir| ir.push(StmtKind::Scope(label, body)));
        ir.branch(is_active, then, Block::new());
        for (value, var) in escaping {
            let new = self.copier.ir.get(var);
            self.copier.set_value(value, new);
        }
    }

    /// Appends a statement for every item, unless those that wait would come to harm.
    fn append_to_spine(&mut self, stmt: &'a Stmt) -> bool {
        self.copier.ir.at = stmt.at;
        match &stmt.kind {
            StmtKind::Set(..) if self.some_return() => return false,
            StmtKind::Exit(label)
                if self.open.iter().skip_while(|(open, _)| open != label).skip(1).any(|(_, awaited)| *awaited) =>
            {
                return false;
            }
            StmtKind::Declare(var, value) => {
                self.found.untrusted_vars.extend((!self.trusted.contains(value)).then_some(*var));
                self.copy(stmt);
            }
            StmtKind::Let(value) => {
                let op = match self.copier.op(self.copier.old.op(*value)) {
                    Op::Any(condition) => Op::Any(self.and_active(condition)),
                    Op::Ballot(condition) => Op::Ballot(self.and_active(condition)),
                    op => op,
                };
                self.trusted.extend(matches!(op, Op::Any(_)).then_some(*value));
                let new = self.copier.ir.value(self.copier.old.ty(*value), op);
                self.copier.set_value(*value, new);
            }
            StmtKind::If { condition, then, otherwise } => {
                let new = self.copier.value(*condition);
                let new = if self.trusted.contains(condition) { new } else { self.agree_on(new) };
                let (then, otherwise) = (self.spine_block(then), self.spine_block(otherwise));
                self.copier.ir.branch(new, then, otherwise);
            }
            StmtKind::Scope(label, body) => {
                self.labelled(*label, |this, new| StmtKind::Scope(new, this.spine_block(body)))
            }
            StmtKind::Loop { label, counter, body } => self.repeat(*label, *counter, body),
            StmtKind::Share { buffer, .. } => self.fill_with_zeros(*buffer),
            _ => self.copy(stmt),
        }
        true
    }

    /// Appends a scope or a loop, and wakes the items that wait for it.
    fn labelled(&mut self, label: Label, build: impl FnOnce(&mut Self, Label) -> StmtKind) {
        let new = self.copier.renew_label(label);
        self.open.push((label, false));
        let statement = build(self, new);
        self.copier.ir.push(statement);
        if self.open.pop().is_some_and(|(_, awaited)| awaited) {
            let (waiting, ir) = (self.waiting_for(label), &mut self.copier.ir);
            let (state, zero) = (ir.get(self.state), ir.integer(Type::I32, 0));
            let wakes = ir.compare(CompareOp::Eq, state, waiting);
            let state = ir.select(wakes, zero, state);
            ir.push(StmtKind::Set(self.state, state));
        }
    }

    /// A loop must end when no item is active, since what would have ended it is then not computed.
    fn repeat(&mut self, label: Label, counter: Option<Counter>, body: &'a [Stmt]) {
        let old = self.copier.old;
        let ends = counter.iter().flat_map(|counter| [counter.start, counter.end]);
        let is_trusted = ends.clone().all(|end| self.trusted.contains(&end));
        let is_fixed = counter.is_some() && ends.clone().all(|end| old.constant(end).is_some());
        let always = self.copier.ir.boolean(true);
        let is_entered = if self.some_wait() && !is_fixed { self.vote(always) } else { always };
        let mark = self.copier.ir.mark();
        let count =
            counter.filter(|_| !is_trusted).map(|counter| self.copier.ir.declare(self.copier.value(counter.start)));

        self.labelled(label, |this, new| {
            let (exits, mut loses_items) = (exits_in(body), false);
            for (open, awaited) in this
                .open
                .iter_mut()
                .filter(|(open, _)| exits.contains(open) && this.found.awaited_labels.contains(open))
            {
                *awaited = true;
                loses_items |= counter.is_none() || Some(*open) != this.failure;
            }
            let (mark, mut goes_on, mut new_counter) = (this.copier.ir.mark(), loses_items.then_some(always), None);
            match (counter, count) {
                (Some(counter), Some(count)) => goes_on = Some(this.count_by_hand(counter, count)),
                (Some(counter), None) => {
                    this.trusted.insert(counter.value);
                    new_counter = Some(this.copier.renew_counter(counter));
                }
                (None, _) => {}
            }
            if let Some(goes_on) = goes_on {
                let some_go_on = if count.is_some() { this.agree_on(goes_on) } else { this.vote(goes_on) };
                let ends = this.copier.ir.unary(UnaryOp::Not, some_go_on);
                this.copier.ir.exit_if(ends, new);
            }
            this.spine(body);
            StmtKind::Loop { label: new, counter: new_counter, body: this.copier.ir.take(mark) }
        });
        let then = self.copier.ir.take(mark);
        self.copier.ir.branch(is_entered, then, Block::new());
    }

    /// Steps a counter that is kept in a variable, and gives whether it is still below its end.
    fn count_by_hand(&mut self, counter: Counter, count: Var) -> Value {
        let (end, ir) = (self.copier.value(counter.end), &mut self.copier.ir);
        let value = ir.get(count);
        let next = ir.binary_with(BinaryOp::Add, value, 1);
        ir.push(StmtKind::Set(count, next));
        self.copier.set_value(counter.value, value);
        self.copier.ir.compare(if counter.signed { CompareOp::Lt } else { CompareOp::LtUnsigned }, value, end)
    }

    fn fill_with_zeros(&mut self, buffer: BufferId) {
        let (old, ir) = (self.copier.old, &mut self.copier.ir);
        let (shared, group) = (&old.buffers[buffer.index()], old.group.unwrap_or([1; 3]));
        let (len, size) = (shared.shared.unwrap_or(0), group.iter().product::<u32>());
        if self.fills[&buffer] > 1 {
            ir.push(StmtKind::Barrier(Barrier::Internal));
        }
        let zero = ir.integer(Type::I32, 0);
        let place = (0..3).rev().filter(|axis| group[usize::from(*axis)] > 1).fold(zero, |place, axis| {
            let (rows, local) = (
                ir.binary_with(BinaryOp::Mul, place, group[usize::from(axis)].into()),
                ir.value(Type::I32, Op::Local(axis)),
            );
            ir.binary(BinaryOp::Add, rows, local)
        });
        let rounds = ir.integer(Type::I32, len.div_ceil(size).into());
        let (counter, label) = (ir.counter(zero, rounds, true), ir.label());
        let body = ir.block(|ir| {
            let start = ir.binary_with(BinaryOp::Mul, counter.value, size.into());
            let index = ir.binary(BinaryOp::Add, start, place);
            let is_inside =
                if len % size == 0 { ir.boolean(true) } else { ir.compare_with(CompareOp::Lt, index, len.into()) };
            let stores = ir.block(|ir| {
                for (field, scalar) in (0..).zip(&shared.element.fields) {
                    let zero = ir.constant(scalar.ty.value_type(), 0);
                    ir.push(StmtKind::Store(Address { buffer, index, displacement: 0, field }, zero));
                }
            });
            ir.branch(is_inside, stores, Block::new());
        });
        ir.push(StmtKind::Loop { label, counter: Some(counter), body });
        ir.push(StmtKind::Barrier(Barrier::Internal));
    }
}
