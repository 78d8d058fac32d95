//! Rewrites a cooperative kernel so that the way of the whole group is plain to see.
//!
//! Afterwards a branch that holds a meeting tests an `Any`, and a loop that holds one has no counter. The only exits
//! from such a statement are `exit` and `if Any(..) { exit }`, directly in a block of another one. So the uniformity
//! analysis finds what the runtime has promised, and all items come out of every other statement.

use ka_runtime::ir::{
    BinaryOp, Block, CompareOp, Counter, Definition, Kernel, Label, Location, Op, Stmt, StmtKind, Type, Value, Var,
    always_exits,
};
use rustc_hash::FxHashSet;

use super::SHORTEST_ROW;
use super::meetings::Meetings;

/// The kernel in that form, with its group's axes arranged for long rows.
pub fn normalise(kernel: &Kernel, shape: [u32; 3]) -> Kernel {
    let new = Kernel { body: Block::new(), ..kernel.clone() };
    let mut normaliser = Normaliser { meetings: Meetings::of(kernel), new, out: Block::new(), targets: Vec::new() };
    normaliser.arrange_axes(shape);
    normaliser.labelled(Label::KERNEL, &kernel.body);
    Kernel { body: normaliser.out, ..normaliser.new }
}

/// A scope that holds a meeting, with none between here and its end. Some items may leave it without the others.
struct Target {
    label: Label,
    /// True in the items that are on their way to its end.
    left: Option<Var>,
}

struct Normaliser {
    meetings: Meetings,
    new: Kernel,
    /// The block being written.
    out: Block,
    /// The targets in reach of the end of the block, outermost first.
    targets: Vec<Target>,
}

impl Normaliser {
    /// Drops the axes of one item. If rows are then still short, the group becomes one row.
    fn arrange_axes(&mut self, shape: [u32; 3]) {
        let kept: Vec<_> = (0..3).filter(|&axis| shape[axis] > 1).collect();
        let flattens = kept.len() > 1 && shape[kept[0]] < SHORTEST_ROW;
        let old_values = self.new.values.len();
        let mut ops = [Op::Const(0); 3];
        if flattens {
            let mut rest = self.value(Type::I32, Op::Local(0));
            for &axis in &kept {
                let extent = self.value(Type::I32, Op::Const(shape[axis].into()));
                ops[axis] = Op::Binary(BinaryOp::RemUnsigned, rest, extent);
                rest = self.value(Type::I32, Op::Binary(BinaryOp::DivUnsigned, rest, extent));
            }
            self.new.group = Some([shape.iter().product(), 1, 1]);
        } else {
            kept.iter().zip(0..).for_each(|(&old, new)| ops[old] = Op::Local(new));
            self.new.group = Some(std::array::from_fn(|new| kept.get(new).map_or(1, |&old| shape[old])));
        }
        for definition in &mut self.new.values[..old_values] {
            if let Op::Local(axis) = definition.op {
                definition.op = ops[usize::from(axis)];
            }
        }
    }

    /// Appends the block of a scope.
    fn labelled(&mut self, label: Label, block: &[Stmt]) {
        self.targets.push(Target { label, left: None });
        let body = self.nested(|this| this.block(block));
        if let Some(Target { left: Some(left), .. }) = self.targets.pop() {
            self.lower_flag(left);
        }
        self.out.extend(body);
    }

    fn block(&mut self, block: &[Stmt]) {
        let count = block.iter().rposition(|stmt| self.meetings.contains(stmt)).map_or(0, |last| last + 1);
        let (head, tail) = block.split_at(count);
        let mut tail = tail.to_vec();
        if let Some((last, earlier)) = head.split_last() {
            let targets = std::mem::take(&mut self.targets);
            earlier.iter().for_each(|stmt| self.stmt(stmt));
            self.targets = targets;
            self.stmt(last);
            if !tail.is_empty() {
                let passing = self.nested(Self::pass_on_those_that_left);
                tail.splice(0..0, passing);
            }
        }
        let may_part = |stmt: &Stmt| {
            let labels = outward_exits(std::slice::from_ref(stmt));
            self.targets.iter().any(|target| labels.contains(&target.label))
        };
        let parting = tail.split_off(tail.iter().position(may_part).unwrap_or(tail.len()));
        tail.into_iter().for_each(|stmt| self.ordinary(stmt));
        if !parting.is_empty() {
            self.contain(parting);
        }
    }

    fn pass_on_those_that_left(&mut self) {
        let flags: Vec<_> = self.targets.iter().filter_map(|target| Some((target.label, target.left?))).collect();
        for (label, left) in flags {
            let condition = self.value(Type::Bool, Op::Get(left));
            self.exit_if(condition, label);
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match &stmt.kind {
            _ if !self.meetings.contains(stmt) => self.ordinary(stmt.clone()),
            StmtKind::If { condition, then, otherwise } => {
                let condition = self.value(Type::Bool, Op::Any(*condition));
                let [then, otherwise] = [then, otherwise].map(|arm| self.nested(|this| this.block(arm)));
                self.push(StmtKind::If { condition, then, otherwise });
            }
            StmtKind::Scope(label, body) => {
                let body = self.nested(|this| this.labelled(*label, body));
                self.push(StmtKind::Scope(*label, body));
            }
            StmtKind::Loop { label, counter, body } => {
                let targets = std::mem::take(&mut self.targets);
                let next = counter.map(|counter| self.declare(counter.start));
                let body = self.nested(|this| {
                    counter.zip(next).into_iter().for_each(|(counter, next)| this.count(*label, counter, next));
                    this.block(body);
                });
                self.targets = targets;
                self.push(StmtKind::Loop { label: *label, counter: None, body });
            }
            _ => self.out.push(stmt.clone()),
        }
    }

    /// Starts a pass of a counted loop.
    fn count(&mut self, label: Label, counter: Counter, next: Var) {
        let ty = self.new.ty(counter.value);
        self.new.values[counter.value.index()].op = Op::Get(next);
        self.push(StmtKind::Let(counter.value));
        let reached = if counter.signed { CompareOp::Le } else { CompareOp::LeUnsigned };
        let is_done = self.value(Type::Bool, Op::Compare(reached, counter.end, counter.value));
        self.exit_together_if(is_done, label);
        let one = self.value(ty, Op::Const(1));
        let after = self.value(ty, Op::Binary(BinaryOp::Add, counter.value, one));
        self.push(StmtKind::Set(next, after));
    }

    /// Appends a statement that holds no meeting, and that all items leave in the same way.
    fn ordinary(&mut self, stmt: Stmt) {
        match stmt.kind {
            StmtKind::If { condition, ref then, ref otherwise }
                if let ([Stmt { kind: StmtKind::Exit(label), .. }], []) = (&then[..], &otherwise[..]) =>
            {
                self.exit_together_if(condition, *label);
            }
            StmtKind::Exit(_) => self.out.push(stmt),
            _ if outward_exits(std::slice::from_ref(&stmt)).is_empty() => self.out.push(stmt),
            _ => self.contain(vec![stmt]),
        }
    }

    /// Puts statements in a scope that their outward exits leave in place of their own, raising a flag.
    fn contain(&mut self, mut block: Block) {
        let mut labels: Vec<_> = outward_exits(&block).into_iter().collect();
        labels.sort_unstable();
        let (mut flags, mut common) = (Vec::new(), Vec::new());
        for label in labels {
            let place = self.targets.iter().position(|target| target.label == label);
            let flag = place.and_then(|place| self.targets[place].left).unwrap_or_else(|| self.var(Type::Bool));
            match place {
                Some(place) => self.targets[place].left = Some(flag),
                None => {
                    self.lower_flag(flag);
                    common.push((label, flag));
                }
            }
            flags.push((label, flag));
        }
        let truth = self.value(Type::Bool, Op::Const(1));
        self.new.last_label += 1;
        let scope = Label::new(self.new.last_label);
        redirect(&mut block, &flags, truth, scope);
        self.push(StmtKind::Scope(scope, block));
        for (label, flag) in common {
            let condition = self.value(Type::Bool, Op::Get(flag));
            self.exit_together_if(condition, label);
        }
    }

    fn lower_flag(&mut self, flag: Var) {
        let falsehood = self.value(Type::Bool, Op::Const(0));
        self.push(StmtKind::Declare(flag, falsehood));
    }

    fn exit_together_if(&mut self, condition: Value, label: Label) {
        let condition = self.value(Type::Bool, Op::Any(condition));
        self.exit_if(condition, label);
    }

    fn exit_if(&mut self, condition: Value, label: Label) {
        let then = self.nested(|this| this.push(StmtKind::Exit(label)));
        self.push(StmtKind::If { condition, then, otherwise: Block::new() });
    }

    fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.out);
        build(self);
        std::mem::replace(&mut self.out, outer)
    }

    fn push(&mut self, kind: StmtKind) {
        if !always_exits(&self.out) {
            self.out.push(Stmt { kind, at: Location::default() });
        }
    }

    fn value(&mut self, ty: Type, op: Op) -> Value {
        let value = Value::new(self.new.values.len());
        self.new.values.push(Definition { ty, op });
        self.push(StmtKind::Let(value));
        value
    }

    fn var(&mut self, ty: Type) -> Var {
        self.new.vars.push(ty);
        Var::new(self.new.vars.len() - 1)
    }

    fn declare(&mut self, initial: Value) -> Var {
        let var = self.var(self.new.ty(initial));
        self.push(StmtKind::Declare(var, initial));
        var
    }
}

/// The labels outside a block that it leaves.
pub fn outward_exits(block: &[Stmt]) -> FxHashSet<Label> {
    let (mut inner, mut outer) = (FxHashSet::default(), FxHashSet::default());
    ka_runtime::ir::walk(block, &mut |stmt| match stmt.kind {
        StmtKind::Scope(label, _) | StmtKind::Loop { label, .. } => _ = inner.insert(label),
        StmtKind::Exit(label) if !inner.contains(&label) => _ = outer.insert(label),
        _ => {}
    });
    outer
}

fn redirect(block: &mut Block, flags: &[(Label, Var)], truth: Value, scope: Label) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| redirect(inner, flags, truth, scope));
    if let Some(&Stmt { kind: StmtKind::Exit(label), at }) = block.last()
        && let Some(&(_, flag)) = flags.iter().find(|&&(known, _)| known == label)
    {
        block.pop();
        block.extend([StmtKind::Set(flag, truth), StmtKind::Exit(scope)].map(|kind| Stmt { kind, at }));
    }
}
