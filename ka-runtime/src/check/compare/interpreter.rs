//! Runs the items of a reference one by one, on the copies of its views.

use super::budget::MAX_STEPS;
use super::copies::ViewCopy;
use super::{Reference, StdFunction};
use crate::ir::{
    Address, AtomicOp, BinaryOp, CompareOp, Counter, Definition, ItemQuery, Label, Location, Op, Stmt, StmtKind, Value,
};
use crate::item::ItemPlace;
use crate::launch::print::BUFFER_WORDS;

/// Why an item did not come to its end.
pub(super) enum Stop {
    Fault,
    OutOfSteps,
}

pub(super) struct Interpreter<'a> {
    reference: &'a Reference,
    words: &'a [u64],
    // These are slices because a debug build indexes a `Vec` through several calls.
    definitions: &'a [Definition],
    values: Box<[u64]>,
    vars: Box<[u64]>,
    slots: Box<[Box<[u64]>]>,
    steps: usize,
    /// The view, the element and the line of each of the last item's stores.
    pub stores: Vec<(usize, usize, Location)>,
    /// Whether Rust leaves some result of the last item open.
    pub is_in_doubt: bool,
}

impl<'a> Interpreter<'a> {
    pub fn new(reference: &'a Reference, words: &'a [u64]) -> Self {
        let (kernel, zeros) = (&reference.kernel, |len: usize| vec![0; len].into_boxed_slice());
        let mut interpreter = Self {
            reference,
            words,
            definitions: &kernel.values,
            values: zeros(kernel.values.len()),
            vars: zeros(kernel.vars.len()),
            slots: kernel.slots.iter().map(|slot| zeros(slot.len as usize)).collect(),
            steps: 0,
            stores: Vec::new(),
            is_in_doubt: false,
        };
        for &value in &reference.invariants {
            interpreter.define(value, Location::default(), &ItemPlace::default(), &mut []);
        }
        interpreter
    }

    pub fn run(&mut self, item: &ItemPlace, views: &mut [ViewCopy]) -> Result<(), Stop> {
        self.stores.clear();
        self.is_in_doubt = false;
        self.block(&self.reference.kernel.body, item, views).map(drop)
    }

    /// Gives the label that the block exits to, if it does.
    fn block(&mut self, block: &[Stmt], item: &ItemPlace, views: &mut [ViewCopy]) -> Result<Option<Label>, Stop> {
        self.steps += 1 + block.len();
        if self.steps > MAX_STEPS {
            return Err(Stop::OutOfSteps);
        }
        let mut rest = block;
        while let [stmt, later @ ..] = rest {
            rest = later;
            match &stmt.kind {
                StmtKind::Let(value) => self.define(*value, stmt.at, item, views),
                StmtKind::Declare(var, value) | StmtKind::Set(var, value) => self.vars[var.index()] = self.get(*value),
                StmtKind::SetSlot { slot, index, value } => {
                    self.slots[slot.index()][self.get(*index) as usize] = self.get(*value);
                }
                StmtKind::Store(address, value) => self.store(*address, self.get(*value), stmt.at, views),
                StmtKind::Check { ok, .. } if self.get(*ok) == 0 => return Err(Stop::Fault),
                StmtKind::Check { .. } => {}
                StmtKind::Exit(label) => return Ok(Some(*label)),
                StmtKind::If { condition, then, otherwise } => {
                    let taken = if self.get(*condition) == 0 { otherwise } else { then };
                    if let exit @ Some(_) = self.block(taken, item, views)? {
                        return Ok(exit);
                    }
                }
                StmtKind::Scope(label, body) | StmtKind::Loop { label, body, .. } => {
                    let exit = match stmt.kind {
                        StmtKind::Loop { counter, .. } => self.repeat(counter, body, item, views)?,
                        _ => self.block(body, item, views)?,
                    };
                    if exit.is_some_and(|exit| exit != *label) {
                        return Ok(exit);
                    }
                }
                StmtKind::Barrier(_) | StmtKind::Share { .. } => unreachable!("a reference has no groups"),
            }
        }
        Ok(None)
    }

    fn repeat(
        &mut self,
        counter: Option<Counter>,
        body: &[Stmt],
        item: &ItemPlace,
        views: &mut [ViewCopy],
    ) -> Result<Option<Label>, Stop> {
        let mut next = counter.map_or(0, |counter| self.get(counter.start));
        loop {
            if let Some(Counter { value, end, signed, .. }) = counter {
                let ty = self.definitions[value.index()].ty;
                if !if signed { CompareOp::Lt } else { CompareOp::LtUnsigned }.apply(ty, next, self.get(end)) {
                    return Ok(None);
                }
                self.values[value.index()] = next;
                next = BinaryOp::Add.apply(ty, next, 1);
            }
            if let exit @ Some(_) = self.block(body, item, views)? {
                return Ok(exit);
            }
        }
    }

    #[inline(always)]
    fn get(&self, value: Value) -> u64 {
        self.values[value.index()]
    }

    fn define(&mut self, value: Value, at: Location, item: &ItemPlace, views: &mut [ViewCopy]) {
        let (Definition { ty, op }, reference) = (self.definitions[value.index()], self.reference);
        self.values[value.index()] = match op {
            Op::Const(bits) => bits,
            Op::Param(word) => self.words[word as usize] & ty.mask(),
            Op::Item(query) => answer(query, item) as u64,
            Op::Unary(op, a) => op.apply(ty, self.get(a)),
            Op::Binary(op, a, b) => op.apply(ty, self.get(a), self.get(b)),
            Op::Compare(op, a, b) => op.apply(self.definitions[a.index()].ty, self.get(a), self.get(b)).into(),
            Op::Fma(a, b, c) => ty.fma(self.get(a), self.get(b), self.get(c)),
            Op::Select(condition, a, b) => self.get(if self.get(condition) == 0 { b } else { a }),
            Op::Convert(conversion, a) => conversion.apply(self.definitions[a.index()].ty, ty, self.get(a)),
            Op::Get(var) => self.vars[var.index()],
            Op::GetSlot(slot, index) => self.slots[slot.index()][self.get(index) as usize],
            Op::Lookup(table, index) => reference.kernel.tables[table.index()].bits[self.get(index) as usize],
            Op::Load(address) => self.load(address, views),
            // The output counts as full, so nothing is printed.
            Op::Atomic(_, address, _) if address.buffer == reference.print_buffer => BUFFER_WORDS as u64,
            Op::Atomic(op, address, operand) => {
                let (old, operand) = (self.load(address, views), self.get(operand));
                let new = if let AtomicOp::Binary(op) = op { op.apply(ty, old, operand) } else { operand };
                self.store(address, new, at, views);
                old
            }
            Op::CompareSwap(address, x, y) if address.buffer > reference.print_buffer => {
                let operands = [f64::from_bits(self.get(x)), f64::from_bits(self.get(y))];
                let known = [reference.may_be_constant[x.index()], reference.may_be_constant[y.index()]];
                let (result, is_in_doubt) = StdFunction::numbered(address.displacement).call(operands, known);
                self.is_in_doubt |= is_in_doubt;
                result.to_bits()
            }
            Op::CompareSwap(address, expected, new) => {
                let old = self.load(address, views);
                if old == self.get(expected) {
                    self.store(address, self.get(new), at, views);
                }
                old
            }
            _ => unreachable!("a reference has no groups, and its indices are not mapped to a grid"),
        };
    }

    fn element(&self, address: Address) -> usize {
        let index = self.definitions[address.index.index()].ty.signed(self.get(address.index));
        index.wrapping_add(address.displacement as i64) as usize
    }

    fn load(&self, address: Address, views: &[ViewCopy]) -> u64 {
        views[address.buffer.index()].load(self.element(address), address.field as usize)
    }

    fn store(&mut self, address: Address, bits: u64, at: Location, views: &mut [ViewCopy]) {
        let (view, element) = (address.buffer.index(), self.element(address));
        views[view].store(element, address.field as usize, bits);
        match self.stores.last_mut() {
            Some(last) if last.0 == view && last.1 == element => last.2 = at,
            _ => self.stores.push((view, element, at)),
        }
    }
}

impl Drop for Interpreter<'_> {
    fn drop(&mut self) {
        self.reference.budget.lock().spend(self.steps);
    }
}

fn answer(query: ItemQuery, item: &ItemPlace) -> isize {
    match query {
        ItemQuery::Global(axis) => item.global[axis as usize],
        ItemQuery::Coordinate(axis) => item.coordinate[axis as usize],
        ItemQuery::Local(axis) => item.coordinate[axis as usize] % item.group_shape[axis as usize],
        ItemQuery::Group(axis) => item.coordinate[axis as usize] / item.group_shape[axis as usize],
        ItemQuery::Extent(axis) => item.extent[axis as usize],
        ItemQuery::GroupShape(axis) => item.group_shape[axis as usize],
        ItemQuery::IsList => item.is_listed.into(),
        ItemQuery::EveryoneRemains => 0,
    }
}
