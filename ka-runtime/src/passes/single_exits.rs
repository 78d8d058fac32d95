//! Rewrites control flow for languages that have `break`, `continue` and `return`, but no labels.

use crate::ir::{Block, Definition, Kernel, Label, Location, Op, Stmt, StmtKind, Type, Value, Var, always_exits};

/// The same kernel, in which no exit passes through a loop other than to end the item.
///
/// Afterwards a `Scope` is always the whole body of a loop, and an `Exit` names [`Label::KERNEL`] (`return`), the
/// innermost loop (`break`) or that loop's scope (`continue`). Other scopes become loops of one pass, and an exit
/// that has further to go sets a flag, which is tested after each loop on its way.
pub fn single_exits(mut kernel: Kernel) -> Kernel {
    let labels = kernel.last_label + 1;
    let (same_as, is_left) = ((0..labels).map(Label::new).collect(), vec![false; labels]);
    let mut pruner = Pruner { same_as, is_left, keeps_joins: kernel.cooperative };
    let pruned = pruner.block(std::mem::take(&mut kernel.body), Some(Label::KERNEL));
    let labels = pruner.is_left.len();
    kernel.last_label = labels - 1;

    let mut body = Block::new();
    let truth = [0, 1].map(|bits| define(&mut kernel, Op::Const(bits), Location::default(), &mut body));
    let mut flagger = Flagger { kernel, truth, flags: vec![None; labels], loops: Vec::new() };
    body.extend(flagger.block(pruned));
    Kernel { body, ..flagger.kernel }
}

fn define(kernel: &mut Kernel, op: Op, at: Location, out: &mut Block) -> Value {
    let value = Value::new(kernel.values.len());
    kernel.values.push(Definition { ty: Type::Bool, op });
    out.push(Stmt { kind: StmtKind::Let(value), at });
    value
}

/// Removes the exits that go where control would go anyway, and then the scopes that nothing leaves.
struct Pruner {
    /// For each label, the outermost one that ends at the same point.
    same_as: Vec<Label>,
    is_left: Vec<bool>,
    /// Whether the items that part in a scope must meet again at its own end. A `continue` that only some take
    /// would make the barriers of the next pass divergent.
    keeps_joins: bool,
}

impl Pruner {
    /// To reach the end of `block` is to leave `end`.
    fn block(&mut self, block: Block, end: Option<Label>) -> Block {
        let mut out = Block::with_capacity(block.len());
        let count = block.len();
        for (place, stmt) in block.into_iter().enumerate() {
            self.stmt(stmt, end.filter(|_| place + 1 == count), &mut out);
            if always_exits(&out) {
                break;
            }
        }
        out
    }

    fn stmt(&mut self, Stmt { kind, at }: Stmt, end: Option<Label>, out: &mut Block) {
        let kind = match kind {
            StmtKind::Exit(label) => {
                let label = self.same_as[label.index()];
                if Some(label) == end {
                    return;
                }
                self.is_left[label.index()] = true;
                StmtKind::Exit(label)
            }
            StmtKind::If { condition, then, otherwise } => {
                StmtKind::If { condition, then: self.block(then, end), otherwise: self.block(otherwise, end) }
            }
            StmtKind::Scope(label, body) => {
                let end = end.filter(|&end| end == Label::KERNEL || !self.keeps_joins).unwrap_or(label);
                self.same_as[label.index()] = end;
                let body = self.block(body, Some(end));
                return out.extend(self.scope_if_left(label, body, at));
            }
            StmtKind::Loop { label, counter, body } => {
                let pass = Label::new(self.is_left.len());
                self.is_left.push(false);
                let body = self.block(body, Some(pass));
                StmtKind::Loop { label, counter, body: self.scope_if_left(pass, body, at) }
            }
            other => other,
        };
        out.push(Stmt { kind, at });
    }

    fn scope_if_left(&self, label: Label, body: Block, at: Location) -> Block {
        if self.is_left[label.index()] { vec![Stmt { kind: StmtKind::Scope(label, body), at }] } else { body }
    }
}

/// Turns the remaining scopes into loops, and long exits into chains of short ones.
struct Flagger {
    kernel: Kernel,
    /// The constants false and true.
    truth: [Value; 2],
    /// For each label, the variable that is true while an exit is on its way there.
    flags: Vec<Option<Var>>,
    loops: Vec<OpenLoop>,
}

struct OpenLoop {
    label: Label,
    /// The scope round the whole body.
    pass: Option<Label>,
    /// Where the exits that pass through this loop are going.
    passing: Vec<Label>,
}

impl Flagger {
    fn block(&mut self, block: Block) -> Block {
        let mut out = Block::with_capacity(block.len());
        for Stmt { kind, at } in block {
            match kind {
                StmtKind::Exit(label) => {
                    let first_step = self.step_towards(label);
                    if first_step != label {
                        out.push(Stmt { kind: StmtKind::Set(self.flag(label), self.truth[1]), at });
                    }
                    out.push(Stmt { kind: StmtKind::Exit(first_step), at });
                }
                StmtKind::If { condition, then, otherwise } => {
                    let (then, otherwise) = (self.block(then), self.block(otherwise));
                    out.push(Stmt { kind: StmtKind::If { condition, then, otherwise }, at });
                }
                StmtKind::Scope(label, mut body) => {
                    if !always_exits(&body) {
                        body.push(Stmt { kind: StmtKind::Exit(label), at });
                    }
                    let (body, passing) = self.loop_body(label, None, body);
                    self.close_loop(
                        label,
                        Stmt { kind: StmtKind::Loop { label, counter: None, body }, at },
                        passing,
                        &mut out,
                    );
                }
                StmtKind::Loop { label, counter, mut body } => {
                    let (body, passing) = if let [Stmt { kind: StmtKind::Scope(pass, inner), .. }] = &mut body[..] {
                        let (inner, passing) = self.loop_body(label, Some(*pass), std::mem::take(inner));
                        let inner = self.declare_flag(*pass, at).into_iter().chain(inner).collect();
                        (vec![Stmt { kind: StmtKind::Scope(*pass, inner), at }], passing)
                    } else {
                        self.loop_body(label, None, body)
                    };
                    self.close_loop(
                        label,
                        Stmt { kind: StmtKind::Loop { label, counter, body }, at },
                        passing,
                        &mut out,
                    );
                }
                kind => out.push(Stmt { kind, at }),
            }
        }
        out
    }

    /// The rewritten body, and the labels of the exits that pass through the loop.
    fn loop_body(&mut self, label: Label, pass: Option<Label>, body: Block) -> (Block, Vec<Label>) {
        self.loops.push(OpenLoop { label, pass, passing: Vec::new() });
        let body = self.block(body);
        (body, self.loops.pop().expect("pushed above").passing)
    }

    fn close_loop(&mut self, label: Label, stmt: Stmt, passing: Vec<Label>, out: &mut Block) {
        let at = stmt.at;
        out.extend(self.declare_flag(label, at));
        out.push(stmt);
        for target in passing {
            let flag = self.flag(target);
            let condition = define(&mut self.kernel, Op::Get(flag), at, out);
            let then = vec![Stmt { kind: StmtKind::Exit(self.step_towards(target)), at }];
            out.push(Stmt { kind: StmtKind::If { condition, then, otherwise: Block::new() }, at });
        }
    }

    /// What to leave from here, on the way to leaving `target`.
    fn step_towards(&mut self, target: Label) -> Label {
        match self.loops.last_mut() {
            Some(open) if target != Label::KERNEL && target != open.label && Some(target) != open.pass => {
                if !open.passing.contains(&target) {
                    open.passing.push(target);
                }
                open.label
            }
            _ => target,
        }
    }

    fn flag(&mut self, label: Label) -> Var {
        *self.flags[label.index()].get_or_insert_with(|| {
            self.kernel.vars.push(Type::Bool);
            Var::new(self.kernel.vars.len() - 1)
        })
    }

    fn declare_flag(&self, label: Label, at: Location) -> Option<Stmt> {
        self.flags[label.index()].map(|flag| Stmt { kind: StmtKind::Declare(flag, self.truth[0]), at })
    }
}
