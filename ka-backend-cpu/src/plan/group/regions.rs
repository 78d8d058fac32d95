//! Sorts the statements of a normalised kernel into those that the group runs once and those that its items run.

use ka_runtime::ir::{self, Kernel, Label, Op, Stmt, StmtKind, Value, Var};
use ka_runtime::passes::uniformity::{Shape, Uniformity};
use rustc_hash::FxHashSet;

use super::meetings::Meetings;
use super::normalise::outward_exits;

/// The most operations that each region repeats so that a value need not be kept. Indices seldom take more.
const MOST_REPEATED: usize = 24;
/// How many of those an operation on vectors counts as.
const VECTOR_COST: usize = 4;

/// A piece of a group's work.
pub enum Part<'a> {
    /// It is the same for all items, and has no effect on memory.
    Once(&'a Stmt),
    Region(Region<'a>),
    If(Value, [Vec<Part<'a>>; 2]),
    Scope(Label, Vec<Part<'a>>),
    Loop(Label, Vec<Part<'a>>),
    Exit(Label),
}

/// Statements that one strip runs to their end before the next starts. Only the last can be an `Any`.
#[derive(Default)]
pub struct Region<'a> {
    pub number: usize,
    pub statements: Vec<&'a Stmt>,
}

/// Where a value or a variable comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// From within the statement that uses it.
    Inside,
    /// From a [`Part::Once`].
    Group,
    /// Each region that uses it computes it, at this cost.
    Repeated(usize),
    Region {
        number: usize,
        is_kept: bool,
    },
}

pub struct Origins {
    pub values: Vec<Origin>,
    pub vars: Vec<Origin>,
}

/// The values and variables that a statement uses, at any depth.
#[derive(Default)]
pub struct Uses {
    pub values: Vec<Value>,
    /// Each with whether it is assigned.
    pub vars: Vec<(Var, bool)>,
}

impl Uses {
    pub fn of(kernel: &Kernel, stmt: &Stmt) -> Self {
        let mut uses = Self::default();
        ir::walk(std::slice::from_ref(stmt), &mut |stmt| {
            kernel.for_each_operand(stmt, |value| uses.values.push(value));
            match stmt.kind {
                StmtKind::Let(value) if let Op::Get(var) = kernel.op(value) => uses.vars.push((var, false)),
                StmtKind::Set(var, _) => uses.vars.push((var, true)),
                _ => {}
            }
        });
        uses
    }
}

pub fn sort<'a>(kernel: &'a Kernel, shapes: &Uniformity) -> (Vec<Part<'a>>, Origins) {
    let [values, vars] = [kernel.values.len(), kernel.vars.len()].map(|len| vec![Origin::Inside; len]);
    let mut sorter = Sorter {
        kernel,
        shapes,
        meetings: Meetings::of(kernel),
        origins: Origins { values, vars },
        open: Region::default(),
        open_vars: FxHashSet::default(),
    };
    (sorter.block(&kernel.body), sorter.origins)
}

struct Sorter<'a, 's> {
    kernel: &'a Kernel,
    shapes: &'s Uniformity,
    meetings: Meetings,
    origins: Origins,
    /// The region that is being filled. What the group runs once goes ahead of it if it can.
    open: Region<'a>,
    open_vars: FxHashSet<Var>,
}

impl<'a> Sorter<'a, '_> {
    fn block(&mut self, block: &'a [Stmt]) -> Vec<Part<'a>> {
        let mut parts = Vec::new();
        for stmt in block {
            match stmt.kind {
                StmtKind::Barrier(_) => self.close(&mut parts),
                StmtKind::Let(value) if let Op::Any(condition) = self.kernel.op(value) => {
                    if self.is_common(condition) {
                        parts.push(Part::Once(stmt));
                    } else {
                        self.add(stmt);
                        self.close(&mut parts);
                    }
                    self.define(stmt, Origin::Group);
                }
                _ if self.meetings.contains(stmt) || !outward_exits(std::slice::from_ref(stmt)).is_empty() => {
                    self.close(&mut parts);
                    parts.extend(self.control(stmt));
                }
                _ if self.runs_once(stmt) => {
                    if Uses::of(self.kernel, stmt).vars.iter().any(|(var, _)| self.open_vars.contains(var)) {
                        self.close(&mut parts);
                    }
                    self.define(stmt, Origin::Group);
                    parts.push(Part::Once(stmt));
                }
                StmtKind::Let(value) if let Some(cost) = self.cost_of_repeating(value) => {
                    self.define(stmt, Origin::Repeated(cost));
                }
                _ => self.add(stmt),
            }
        }
        self.close(&mut parts);
        parts
    }

    fn control(&mut self, stmt: &'a Stmt) -> Option<Part<'a>> {
        Some(match &stmt.kind {
            StmtKind::If { condition, then, otherwise } => {
                Part::If(*condition, [then, otherwise].map(|it| self.block(it)))
            }
            StmtKind::Scope(label, body) => Part::Scope(*label, self.block(body)),
            StmtKind::Loop { label, body, .. } => Part::Loop(*label, self.block(body)),
            StmtKind::Exit(label) => Part::Exit(*label),
            _ => return None,
        })
    }

    fn add(&mut self, stmt: &'a Stmt) {
        let (uses, current) = (Uses::of(self.kernel, stmt), self.open.number);
        let note = |origin: &mut Origin| {
            if let Origin::Region { number, is_kept } = origin {
                *is_kept |= *number != current;
            }
        };
        uses.values.iter().for_each(|value| note(&mut self.origins.values[value.index()]));
        uses.vars.iter().for_each(|(var, _)| note(&mut self.origins.vars[var.index()]));
        self.open_vars.extend(uses.vars.iter().map(|&(var, _)| var));
        self.define(stmt, Origin::Region { number: current, is_kept: false });
        self.open.statements.push(stmt);
    }

    fn close(&mut self, parts: &mut Vec<Part<'a>>) {
        if !self.open.statements.is_empty() {
            let next = Region { number: self.open.number + 1, statements: Vec::new() };
            parts.push(Part::Region(std::mem::replace(&mut self.open, next)));
            self.open_vars = FxHashSet::default();
        }
    }

    fn define(&mut self, stmt: &Stmt, origin: Origin) {
        match stmt.kind {
            StmtKind::Let(value) => self.origins.values[value.index()] = origin,
            StmtKind::Declare(var, _) => self.origins.vars[var.index()] = origin,
            _ => {}
        }
    }

    fn is_common(&self, value: Value) -> bool {
        self.shapes.value(value) <= Shape::PerGroup
    }

    fn runs_once(&self, stmt: &Stmt) -> bool {
        let mut once = true;
        ir::walk(std::slice::from_ref(stmt), &mut |stmt| {
            self.kernel.for_each_operand(stmt, |value| once &= self.is_common(value));
            once &= match stmt.kind {
                StmtKind::Let(value) => self.is_common(value),
                StmtKind::Declare(var, _) | StmtKind::Set(var, _) => self.shapes.var(var) <= Shape::PerGroup,
                StmtKind::Scope(label, _) | StmtKind::Loop { label, .. } => self.shapes.label(label).is_uniform(),
                StmtKind::If { .. } | StmtKind::Exit(_) => true,
                _ => false,
            };
        });
        once
    }

    fn cost_of_repeating(&self, value: Value) -> Option<usize> {
        let op = Some(self.kernel.op(value)).filter(|op| op.is_pure())?;
        let costs = op.operands().map(|operand| match self.origins.values[operand.index()] {
            Origin::Group => Some(0),
            Origin::Repeated(cost) => Some(cost),
            _ => None,
        });
        let own = if self.shapes.value(value) == Shape::Varying { VECTOR_COST } else { 1 };
        Some(own + costs.sum::<Option<usize>>()?).filter(|&cost| cost <= MOST_REPEATED)
    }
}
