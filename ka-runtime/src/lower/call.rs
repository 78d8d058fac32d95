//! Inlines calls of functions and closures.

use std::rc::Rc;

use ka_syntax::{Capture, Closure, Expr, ExprKind, Function, Pattern, Site};

use super::control::RETURN;
use super::node::{Cell, Kind, Node};
use super::{Code, Flow, Frame, Lowerer};
use crate::twin::tags::Tag;
use crate::twin::{self, Callee};

/// How deeply calls can nest. Recursion reaches this at once.
const MOST_NESTED_CALLS: usize = 200;

pub struct ClosureCode {
    pub(super) syntax: Rc<Closure>,
    pub(super) code: Code,
}

/// How many references a type has at its start, and whether the first is mutable.
///
/// No trait can tell this about a type parameter, so it is read from the type's name.
pub fn references(type_name: &str) -> (usize, bool) {
    let (mut rest, mut count) = (type_name, 0);
    while let Some(inner) = rest.strip_prefix('&') {
        (rest, count) = (inner.strip_prefix("mut ").unwrap_or(inner), count + 1);
    }
    (count, type_name.starts_with("&mut "))
}

impl Lowerer<'_> {
    pub(super) fn function(&mut self, syntax: &'static [u8], file: &'static str) -> Flow<Rc<Function>> {
        let key = (syntax.as_ptr(), syntax.len());
        if !self.functions.contains_key(&key) {
            let Some(function) = Function::decode(syntax) else {
                return self.fail("this code was made by another version of ka's macros");
            };
            self.conditions.extend(function.conditions.iter().map(|(line, text)| ((file, *line), text.clone())));
            self.functions.insert(key, Rc::new(function));
        }
        Ok(self.functions[&key].clone())
    }

    pub(super) fn callee(&self, site: Site) -> Flow<Callee> {
        match self.site(site) {
            Tag::Call(callee, _, None) | Tag::Operator { callee, .. } => Ok(callee()),
            Tag::Call(callee, _, Some(owner)) => match callee() {
                Callee { hidden: Some((of_trait, method)), .. } if of_trait != *owner => self.fail(format!(
                    "this `{method}` is the type's own, which is not `#[device]` and hides that of `{of_trait}`; \
                     put `#[device]` on its impl, or write `{of_trait}::{method}(..)`"
                )),
                callee => Ok(callee),
            },
            _ => self.unexpected("a call"),
        }
    }

    pub(super) fn call_unchecked(&mut self, callee: Callee, arguments: Vec<Node>) -> Flow {
        match callee.code {
            twin::Code::Intrinsic(intrinsic) => self.intrinsic(intrinsic, &arguments, callee.returns),
            twin::Code::Source { syntax, file, tags } => {
                let function = self.function(syntax, file)?;
                let frame = Frame { code: Code { tags: tags.into(), file }, ..Frame::default() };
                self.inline(frame, function.params.iter().map(|(_, pattern)| pattern).zip(arguments), &function.body)
            }
        }
    }

    fn inline<'p>(&mut self, frame: Frame, mut params: impl Iterator<Item = (&'p Pattern, Node)>, body: &Expr) -> Flow {
        if self.call_depth == MOST_NESTED_CALLS {
            return self.fail(format!(
                "calls nest more than {MOST_NESTED_CALLS} deep; a kernel cannot recurse, so use a loop"
            ));
        }
        self.call_depth += 1;
        let caller = std::mem::replace(&mut self.frame, frame);
        let result = self.scope(RETURN, |this| {
            params.try_for_each(|(pattern, argument)| this.bind(pattern, &argument))?;
            this.value(body)
        });
        self.frame = caller;
        self.call_depth -= 1;
        result
    }

    /// A method call. The receiver is dereferenced and borrowed to suit the method's first parameter.
    pub(super) fn method(&mut self, site: Site, receiver: &Expr, arguments: &[Expr]) -> Flow {
        let callee = self.callee(site)?;
        let (depth, mutable) = references(callee.receiver);
        let place = self.place(receiver, mutable)?;
        let is_kept = place.depth() > 0
            || matches!(
                *receiver.kind,
                ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(..) | ExprKind::Deref(..)
            );
        if mutable
            && is_kept
            && matches!(callee.code, twin::Code::Source { file: "", .. })
            && place.target().is_iterator()
        {
            return self
                .fail("a kernel cannot advance an iterator that is kept in a variable; make it where it is used");
        }
        let target = match depth {
            0 => self.read(place.target()),
            _ if mutable => self.allocate(place.target())?,
            _ => place.target().clone(),
        };
        let mut all = vec![(0..depth).fold(target, |node, _| node.reference())];
        all.extend(self.values(arguments)?);
        let result = self.call(callee, all)?;
        Ok(self.completed(site, result))
    }

    /// A call's result, with room for each variant of its enums.
    ///
    /// Generic code that makes a `None` cannot tell what a `Some` would hold, and the caller may store one there.
    pub(super) fn completed(&mut self, site: Site, result: Node) -> Node {
        match *self.site(site) {
            Tag::Call(_, Some(ty), _) if result.lacks_variant() => match self.zeros(&ty()) {
                Some(zeros) => result.filled_from(&zeros),
                None => result,
            },
            _ => result,
        }
    }

    /// A closure holds a copy of each variable that it moves, and a reference to each other.
    pub(super) fn closure(&mut self, syntax: &Rc<Closure>) -> Flow {
        let mut captures = Vec::new();
        for capture in &syntax.captures {
            let place = self.local(capture.local)?;
            captures.push(match syntax.moves {
                true => self.read(&place),
                false if self.may_be_consumed(capture, &place)? => self.read(&place).reference(),
                false => place.reference(),
            });
        }
        let code = ClosureCode { syntax: syntax.clone(), code: self.frame.code.clone() };
        Ok(Node::group(Kind::Closure(Rc::new(code)), captures))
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
                let ClosureCode { syntax, code } = &*closure;
                let places = captures.iter().map(|capture| match capture.referent() {
                    Some(place) if !syntax.moves => place.clone(),
                    _ => capture.clone(),
                });
                let locals = syntax.captures.iter().map(|capture| capture.local).zip(places).collect();
                let frame = Frame { code: code.clone(), locals, exits: Vec::new() };
                self.inline(frame, syntax.params.iter().zip(arguments), &syntax.body)
            }
            _ => self.unexpected("a function"),
        }
    }
}
