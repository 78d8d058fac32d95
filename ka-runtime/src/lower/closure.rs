//! Closures and their captures.
//!
//! Without `move`, rustc decides from types whether a closure borrows a variable or takes its value. The two differ
//! only if the variable is assigned again before the closure runs. Lowering copies the value where that serves for
//! both, and otherwise borrows it and refuses such an assignment.

use std::cell::Cell as Shared;
use std::rc::Rc;

use ka_syntax::{Capture, Closure, Site};

use super::call::references;
use super::node::{Cell, Kind, Node};
use super::{Code, Flow, Frame, Lowerer};

const REPLACED: &str = "a variable is assigned again after a closure took its value; write `move` before the closure";

/// One evaluation of a closure expression. Times are counts of lowered expressions.
pub struct ClosureCode {
    pub(super) syntax: Rc<Closure>,
    pub(super) code: Code,
    made_at: usize,
    last_called_at: Shared<usize>,
    is_running: Shared<bool>,
    /// Whether a place that it refers to has been given a new value that is not `Copy`.
    is_stale: Shared<bool>,
}

#[derive(Default)]
pub struct Borrowers {
    /// Each `mut` variable that a closure refers to.
    places: Vec<(Node, Rc<ClosureCode>)>,
    /// When each open loop began.
    pub loops: Vec<usize>,
}

impl Lowerer<'_> {
    /// A closure holds a copy of each variable that it moves, and a reference to each other.
    pub(super) fn closure(&mut self, syntax: &Rc<Closure>) -> Flow {
        let code = Rc::new(ClosureCode {
            syntax: syntax.clone(),
            code: self.frame.code.clone(),
            made_at: self.expressions,
            last_called_at: Shared::new(0),
            is_running: Shared::new(false),
            is_stale: Shared::new(false),
        });
        let mut captures = Vec::new();
        for capture in &syntax.captures {
            let place = self.local(capture.local)?;
            captures.push(match syntax.moves {
                true => self.read(&place),
                false if self.may_be_consumed(capture, &place)? => self.read(&place).reference(),
                false => {
                    self.borrowers.places.extend(capture.mutable.then(|| (place.clone(), code.clone())));
                    place.reference()
                }
            });
        }
        Ok(Node::group(Kind::Closure(code), captures))
    }

    /// Notes an assignment to a place whose old value may have been moved. rustc allows a call of a closure that
    /// uses the place after this only if that closure took the value.
    pub(super) fn note_replacement(&mut self, place: &Node) -> Flow<()> {
        let Some(storage) = first_storage(place) else { return Ok(()) };
        for (captured, closure) in &self.borrowers.places {
            if closure.is_running.get() || !captured.has_cell(&|cell| cell == storage) {
                continue;
            }
            closure.is_stale.set(true);
            let calls_again = |start: &usize| (closure.made_at..=closure.last_called_at.get()).contains(start);
            if self.borrowers.loops.iter().any(calls_again) {
                return self.fail(REPLACED);
            }
        }
        Ok(())
    }

    /// Whether a closure without `move` may take the variable's value, which can then be replaced before it runs.
    /// If it only borrows the value, that cannot change meanwhile, so a copy serves in either case.
    fn may_be_consumed(&self, capture: &Capture, place: &Node) -> Flow<bool> {
        let is_small = !place.has_cell(&|cell| matches!(cell, Cell::Slot(..)));
        let is_candidate = capture.mutable && !capture.may_change && matches!(place, Node::Group(..)) && is_small;
        let only_reads = |so_far, site: &Site| Ok(so_far && !references(self.callee(*site)?.receiver).1);
        capture.receiver_at.iter().try_fold(is_candidate, only_reads)
    }

    /// A function value with storage for the captures that it may change.
    pub(super) fn allocate_captures(&mut self, function: &Node) -> Flow {
        let Node::Group(Kind::Closure(closure), captures) = function else { return Ok(function.clone()) };
        let stored = captures.iter().zip(&closure.syntax.captures).map(|(capture, &Capture { mutable, .. })| {
            if mutable { self.allocate(capture) } else { Ok(capture.clone()) }
        });
        Ok(function.with_parts(stored.collect::<Flow<Vec<_>>>()?))
    }

    pub(super) fn call_value(&mut self, function: &Node, arguments: Vec<Node>) -> Flow {
        match self.allocate_captures(function.target())? {
            Node::Group(Kind::Function(callee), _) => self.call(callee(), arguments),
            Node::Group(Kind::Closure(closure), captures) => {
                let ClosureCode { syntax, code, .. } = &*closure;
                if closure.is_stale.get() {
                    return self.fail(REPLACED);
                }
                closure.last_called_at.set(self.expressions);
                let places = captures.iter().map(|capture| match capture.referent() {
                    Some(place) if !syntax.moves => place.clone(),
                    _ => capture.clone(),
                });
                let locals = syntax.captures.iter().map(|capture| capture.local).zip(places).collect();
                let frame = Frame { code: code.clone(), locals, exits: Vec::new() };
                let was_running = closure.is_running.replace(true);
                let result = self.inline(frame, syntax.params.iter().zip(arguments), &syntax.body);
                closure.is_running.set(was_running);
                result
            }
            _ => self.unexpected("a function"),
        }
    }
}

/// A cell that belongs to this place alone.
fn first_storage(place: &Node) -> Option<&Cell> {
    match place {
        Node::Scalar(_, cell) => Some(cell),
        Node::Group(Kind::Reference, _) => None,
        _ => place.parts().iter().find_map(first_storage),
    }
}
