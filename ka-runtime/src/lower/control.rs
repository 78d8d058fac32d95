//! Branches, loops and early exits.

use ka_syntax::{Arm, Expr, ExprKind, Literal, Pattern, Primitive, Site, Target};

use super::join::Join;
use super::node::{Cell, Kind, Node};
use super::storage::CHOOSES_ARRAYS;
use super::{Flow, Lowerer, Stop, unless_diverged};
use crate::ir::{Block, CompareOp, Counter, Label, StmtKind, UnaryOp, Value};
use crate::twin::tags::Tag;
use crate::types::Record;

/// The target that `return` leaves. Those of the source count from one.
pub const RETURN: Target = 0;
/// The target that a branch of `match` or `if let` leaves. It is always the innermost.
const CHOICE: Target = Target::MAX;
/// The most ways that the `|`s of one pattern can be combined, where each way needs its own copy of the arm.
const MOST_ALTERNATIVES: usize = 256;

/// Something that control can leave early.
pub struct Exit {
    target: Target,
    /// Whether this is one pass of the loop, which `continue` leaves.
    is_pass: bool,
    label: Label,
    join: Join,
}

/// What to do, on the path where a condition has held.
type Body<'a> = &'a mut dyn FnMut(&mut Lowerer) -> Flow<()>;

impl Lowerer<'_> {
    fn arrive(&mut self, join: &mut Join, value: &Node) -> Flow<()> {
        let value = self.ready_to_join(&join.form(), value)?;
        join.arrive(&mut self.ir, &value).map_or_else(|| self.fail(CHOOSES_ARRAYS), Ok)
    }

    fn ready_to_join(&mut self, form: &Node, value: &Node) -> Flow {
        let value = self.in_form_of(form, value)?;
        self.make_alike(form, &value, false).map(|()| value)
    }

    /// The same value, with each large array that it refers to held as the other paths have theirs: whole or by entry.
    fn in_form_of(&mut self, form: &Node, value: &Node) -> Flow {
        Ok(match (form, value) {
            // Their type has no more references than either has.
            _ if form.depth() > 0 && value.depth() > form.depth() => {
                self.in_form_of(form, value.at_depth(form.depth()))?
            }
            _ if value.depth() > 0 && value.depth() < form.depth() => {
                self.in_form_of(form, &value.clone().reference())?
            }
            // A table's index may be unchecked here, in a variant that is not held.
            (Node::Group(Kind::Indexed(_), _), Node::Group(Kind::Array, _))
                if !value.has_cell(&|cell| cell.may_be(&|cell| matches!(cell, Cell::Table(..)))) =>
            {
                self.allocate(value)?
            }
            (Node::Group(Kind::Array, _), Node::Group(Kind::Indexed(len), _)) => {
                let entries = Node::group(Kind::Array, (0..*len).map(|number| self.entry(value, number)));
                self.in_form_of(form, &entries)?
            }
            (_, Node::Group(_, parts)) if form.has_root_of(value) => {
                let parts = form.parts().iter().zip(parts.iter()).map(|(form, part)| self.in_form_of(form, part));
                value.with_parts(parts.collect::<Flow<Vec<_>>>()?)
            }
            _ => value.clone(),
        })
    }

    /// Lowers `inside` with an exit open, and gives that exit and the value, unless it diverged.
    fn with_exit(
        &mut self,
        target: Target,
        is_pass: bool,
        inside: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow<(Exit, Option<Node>)> {
        let exit = Exit { target, is_pass, label: self.ir.label(), join: Join::new(&self.ir) };
        self.frame.exits.push(exit);
        let value = inside(self);
        let exit = self.frame.exits.pop().expect("exits are opened and closed in pairs");
        Ok((exit, unless_diverged(value)?))
    }

    /// Lowers something that [`leave`](Self::leave) can end early.
    pub(super) fn scope(&mut self, target: Target, inside: impl FnOnce(&mut Self) -> Flow) -> Flow {
        self.scope_or_pass(target, false, inside)
    }

    fn scope_or_pass(&mut self, target: Target, is_pass: bool, inside: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let mark = self.ir.mark();
        let (Exit { label, mut join, .. }, value) = self.with_exit(target, is_pass, inside)?;
        if !join.is_reached() {
            return value.ok_or(Stop::Diverged);
        }
        if let Some(value) = value {
            self.arrive(&mut join, &value)?;
        }
        let body = self.ir.take(mark);
        self.close(join, StmtKind::Scope(label, body))
    }

    /// Appends the statement whose paths meet at `join`.
    fn close(&mut self, join: Join, statement: StmtKind) -> Flow {
        join.declare(&mut self.ir);
        self.ir.push(statement);
        join.finish(&mut self.ir).ok_or(Stop::Diverged)
    }

    pub(super) fn leave<T>(&mut self, target: Target, value: &Node) -> Flow<T> {
        if target == RETURN && self.call_depth == 1 {
            self.returns.was_met = true;
            return self.end_item();
        }
        self.leave_exit(target, false, value)
    }

    pub(super) fn continue_loop(&mut self, target: Target) -> Flow {
        self.leave_exit(target, true, &Node::unit())
    }

    fn leave_exit<T>(&mut self, target: Target, is_pass: bool, value: &Node) -> Flow<T> {
        let is_meant = |exit: &Exit| exit.target == target && exit.is_pass == is_pass;
        let Some(place) = self.frame.exits.iter().rposition(is_meant) else { return self.unexpected("`break`") };
        let value = self.ready_to_join(&self.frame.exits[place].join.form(), value)?;
        let exit = &mut self.frame.exits[place];
        if exit.join.arrive(&mut self.ir, &value).is_none() {
            return self.fail(CHOOSES_ARRAYS);
        }
        self.ir.push(StmtKind::Exit(exit.label));
        Err(Stop::Diverged)
    }

    /// One pass of a loop.
    pub(super) fn pass(&mut self, target: Target, inside: impl FnOnce(&mut Self) -> Flow) -> Flow {
        self.scope_or_pass(target, true, inside)
    }

    /// A loop whose passes `inside` lowers. A counted one ends with `()`.
    pub(super) fn ir_loop(
        &mut self,
        target: Target,
        counter: Option<Counter>,
        inside: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let mark = self.ir.mark();
        self.borrowers.loops.push(self.expressions);
        let (Exit { label, mut join, .. }, _) = self.with_exit(target, false, |this| this.pass(target, inside))?;
        self.borrowers.loops.pop();
        let body = self.ir.take(mark);
        if counter.is_some() {
            self.arrive(&mut join, &Node::unit())?;
        }
        self.close(join, StmtKind::Loop { label, counter, body })
    }

    pub(super) fn repeat_until_break(&mut self, target: Target, body: &Expr) -> Flow {
        self.ir_loop(target, None, |this| this.value(body))
    }

    pub(super) fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow,
        otherwise: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        match self.ir.kernel.constant(condition) {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        let mut join = Join::new(&self.ir);
        let (then, otherwise) = (self.path(&mut join, then)?, self.path(&mut join, otherwise)?);
        self.close(join, StmtKind::If { condition, then, otherwise })
    }

    fn path(&mut self, join: &mut Join, inside: impl FnOnce(&mut Self) -> Flow) -> Flow<Block> {
        let mark = self.ir.mark();
        if let Some(value) = unless_diverged(inside(self))? {
            self.arrive(join, &value)?;
        }
        Ok(self.ir.take(mark))
    }

    /// Lowers `body` for where the condition holds.
    pub(super) fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        self.branch(condition, |this| body(this).map(|()| Node::unit()), |_| Ok(Node::unit())).map(drop)
    }

    /// Lowers `body`, which diverges, for where the condition does not hold.
    pub(super) fn unless(&mut self, condition: Value, body: impl FnOnce(&mut Self) -> Flow) -> Flow<()> {
        let fails = self.ir.unary(UnaryOp::Not, condition);
        self.when(fails, |this| body(this).map(drop))
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Flow<Value> {
        let value = self.value(expr)?;
        Ok(self.scalar(&value)?.1)
    }

    /// `left && right`, or with `decisive` true `left || right`.
    pub(super) fn short_circuit(&mut self, left: &Expr, right: &Expr, decisive: bool) -> Flow {
        let (left, decided) = (self.condition(left)?, self.literal(Literal::Bool(decisive), Primitive::Bool));
        match decisive {
            true => self.branch(left, |_| Ok(decided), |this| this.value(right)),
            false => self.branch(left, |this| this.value(right), |_| Ok(decided)),
        }
    }

    pub(super) fn conditional(&mut self, condition: &Expr, then: &Expr, otherwise: Option<&Expr>) -> Flow {
        if !has_let(condition) {
            let condition = self.condition(condition)?;
            return self.branch(condition, |this| this.value(then), |this| this.value_or_unit(otherwise));
        }
        self.scope(CHOICE, |this| {
            this.guarded(condition, &mut |this| this.take_branch(then))?;
            this.value_or_unit(otherwise)
        })
    }

    fn take_branch(&mut self, body: &Expr) -> Flow<()> {
        let value = self.value(body)?;
        self.leave(CHOICE, &value)
    }

    /// Lowers `body` for where a condition holds, with the variables that it binds.
    fn guarded(&mut self, condition: &Expr, body: Body) -> Flow<()> {
        match &*condition.kind {
            ExprKind::And(left, right) if has_let(condition) => {
                self.guarded(left, &mut |this| this.guarded(right, body))
            }
            ExprKind::Let(pattern, value) => {
                let place = self.matched_place(value, [pattern])?;
                // Only the first alternative that matches is taken, even if the rest of a chain then fails.
                let (mut cases, mut is_open) = (Vec::new(), self.ir.boolean(true));
                for case in self.cases(pattern, false)? {
                    let matches = self.test(&case, &place)?;
                    let fails = self.ir.unary(UnaryOp::Not, matches);
                    cases.push((self.all([is_open, matches]), case));
                    is_open = self.all([is_open, fails]);
                }
                cases.iter().try_for_each(|(is_taken, case)| {
                    self.when(*is_taken, |this| this.bind(case, &place).and_then(|()| body(this)))
                })
            }
            _ => {
                let holds = self.condition(condition)?;
                self.when(holds, body)
            }
        }
    }

    /// The patterns to try in turn. Alternatives are taken apart where they bind, and where a guard runs for each.
    fn cases(&self, pattern: &Pattern, has_guard: bool) -> Flow<Vec<Pattern>> {
        if !has_guard && !pattern.binds_in_alternatives() {
            return Ok(vec![pattern.clone()]);
        }
        let too_many = || self.fail(format!("this pattern has more than {MOST_ALTERNATIVES} alternatives"));
        pattern.alternatives(MOST_ALTERNATIVES).map_or_else(too_many, Ok)
    }

    pub(super) fn choice(&mut self, value: &Expr, arms: &[Arm]) -> Flow {
        let place = self.matched_place(value, arms.iter().map(|arm| &arm.pattern))?;
        let mut cases = Vec::new();
        for arm in arms {
            for pattern in self.cases(&arm.pattern, arm.guard.is_some())? {
                let matches = self.test(&pattern, &place)?;
                cases.extend((self.ir.kernel.constant(matches) != Some(0)).then_some((matches, pattern, arm)));
            }
        }
        // The arms cover every value, so the last that can match and has no guard needs no test.
        let Some(last) = cases.iter().rposition(|(.., arm)| arm.guard.is_none()) else { return self.end_item() };
        self.scope(CHOICE, |this| {
            for (matches, pattern, arm) in &cases[..last] {
                this.when(*matches, |this| {
                    this.bind(pattern, &place)?;
                    match &arm.guard {
                        Some(guard) => this.guarded(guard, &mut |this| this.take_branch(&arm.body)),
                        None => this.take_branch(&arm.body),
                    }
                })?;
            }
            let (_, pattern, arm) = &cases[last];
            this.bind(pattern, &place)?;
            this.value(&arm.body)
        })
    }

    /// `operand?`.
    pub(super) fn question(&mut self, site: Site, operand: &Expr) -> Flow {
        let operand = self.value(operand)?;
        let (
            Node::Group(Kind::Record(declaration), parts),
            Some(tag),
            &Tag::Question { returns, conversion, keeps_error },
        ) = (&operand, self.tag(&operand), self.site(site))
        else {
            return self.unexpected("`?`");
        };
        let (success, failure) = if *declaration == Option::<()>::DECLARATION { (1, 0) } else { (0, 1) };
        let payload = parts[1 + success].parts().first();
        let succeeds = match (payload, &parts[1 + failure]) {
            (None, _) => self.ir.boolean(false),
            (_, Node::Missing(_)) => self.ir.boolean(true),
            _ => self.ir.compare_with(CompareOp::Eq, tag, success as i64),
        };
        self.unless(succeeds, |this| {
            let fields = match conversion {
                _ if keeps_error => parts[1 + failure].clone(),
                Some(from) => Node::tuple([this.call(from(), parts[1 + failure].parts().to_vec())?]),
                None => return this.fail("this `?` needs an impl of `From` that is marked `#[device]`"),
            };
            let failed = this.record(declaration, (None, Some(returns)), failure, fields);
            this.leave(RETURN, &failed)
        })?;
        payload.cloned().ok_or(Stop::Diverged)
    }
}

fn has_let(condition: &Expr) -> bool {
    match &*condition.kind {
        ExprKind::And(left, right) => has_let(left) || has_let(right),
        kind => matches!(kind, ExprKind::Let(..)),
    }
}
