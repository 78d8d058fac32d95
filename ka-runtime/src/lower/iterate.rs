//! `for` loops and iterators.
//!
//! An iterator here has no state: it knows how many items it has, and can make the item at any place. Those that
//! cannot are [streams](super::stream).

use ka_syntax::{Expr, Pattern, Primitive, Target};

use super::length::{Length, is_endless};
use super::node::{Kind, Node, ir_type};
use super::stream::is_stream;
use super::{CheckKind, Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Type, Value};
use crate::types::RecordKind;

/// A loop over an array of up to this length is unrolled, so that its entries can be arrays or closures.
const MOST_UNROLLED_ENTRIES: u64 = 32;

/// What an iterator does to those that it is made from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adapter {
    /// `into_iter`, `iter` and `iter_mut`.
    Whole,
    /// `rev`.
    Rev,
    /// `step_by`.
    StepBy,
    /// `take`.
    Take,
    /// `enumerate`.
    Enumerate,
    /// `zip`.
    Zip,
    /// `copied`.
    Copied {
        /// How many references the type of its items has.
        depth: usize,
    },
    /// `cloned`.
    Cloned,
    /// `map`.
    Map,
    /// `skip`.
    Skip,
    /// `chain`.
    Chain,
    /// `filter`.
    Filter,
    /// `flat_map` and `filter_map`.
    FlatMap,
    /// `flatten`.
    Flatten,
    /// `skip_while`.
    SkipWhile,
    /// `take_while`.
    TakeWhile,
}

/// Lowers what is done with one item.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&mut Lowerer, Node) -> Flow;

/// Whether `test` holds for an iterator or one that it is made from.
pub(super) fn is_made_from(items: &Node, test: &impl Fn(&Node) -> bool) -> bool {
    let inner = if let Node::Group(Kind::Iterator(_), inner) = items { &inner[..] } else { &[] };
    test(items) || inner.iter().any(|inner| is_made_from(inner, test))
}

pub(super) fn has_map(items: &Node) -> bool {
    is_made_from(items, &|inner| matches!(inner, Node::Group(Kind::Iterator(Adapter::Map), _)))
}

impl Lowerer<'_> {
    pub(super) fn adapt(&mut self, adapter: Adapter, arguments: &[Node]) -> Flow {
        if matches!(adapter, Adapter::StepBy | Adapter::Zip) && arguments.iter().any(has_map) {
            // Rust may call the closure for items that are then skipped.
            return self.fail("in a kernel, `map` comes after `step_by` and `zip`");
        }
        if matches!(adapter, Adapter::Rev | Adapter::StepBy | Adapter::Zip) && arguments.iter().any(is_stream) {
            return self.fail(
                "in a kernel, `rev`, `step_by` and `zip` come before what drops or adds items, as `filter` does",
            );
        }
        if let (Adapter::Whole, [items]) = (adapter, arguments)
            && items.is_iterator()
        {
            return Ok(items.clone());
        }
        if let (Adapter::StepBy, [_, step]) = (adapter, arguments) {
            let (_, step) = self.scalar(step)?;
            let is_nonzero = self.ir.compare_with(CompareOp::Ne, step, 0);
            self.check(is_nonzero, CheckKind::Text("a step of zero"), &[])?;
        }
        Ok(Node::group(Kind::Iterator(adapter), arguments.to_vec()))
    }

    pub(super) fn for_loop(
        &mut self,
        target: Target,
        pattern: &Pattern,
        items: &Expr,
        body: &Expr,
        unroll: bool,
    ) -> Flow {
        let items = self.value(items)?;
        self.each(target, &items, unroll, &mut |this, item| this.bind(pattern, &item).and_then(|()| this.value(body)))
    }

    /// A loop over some items, which `break` and `continue` know as `target`.
    pub(super) fn each(&mut self, target: Target, items: &Node, unroll: bool, pass: Visit) -> Flow {
        let items = self.with_stored_closures(items)?;
        if is_stream(&items) {
            return self.scope(target, |this| {
                this.stream(&items, unroll, &mut |this, item| this.pass(target, |this| pass(this, item)))
            });
        }
        if let (Node::Group(Kind::Record(declaration), _), false) = (&items, unroll)
            && declaration.kind == RecordKind::Range
        {
            let ((ty, start), (_, end)) = (self.scalar(&items.fields()[0])?, self.scalar(&items.fields()[1])?);
            let counter = self.ir.counter(start, end, ty.is_signed());
            return self.ir_loop(target, Some(counter), |this| pass(this, Node::scalar(ty, counter.value)));
        }
        let count = self.length(&items)?.count;
        let is_short_array =
            |count| count <= MOST_UNROLLED_ENTRIES && is_made_from(&items, &|inner| inner.target().len().is_some());
        match self.ir.kernel.constant(count) {
            Some(count) if unroll || is_short_array(count) => self.unrolled(target, &items, count, pass),
            None if unroll => self.fail("`#[unroll]` needs a loop whose length is a constant"),
            _ => {
                let zero = self.ir.integer(Type::I64, 0);
                let counter = self.ir.counter(zero, count, false);
                self.ir_loop(target, Some(counter), |this| {
                    this.nth(&items, counter.value).and_then(|item| pass(this, item))
                })
            }
        }
    }

    /// Gives the closures of adapters storage that lasts from one pass to the next.
    fn with_stored_closures(&mut self, items: &Node) -> Flow {
        let Node::Group(Kind::Iterator(_), parts) = items else { return self.allocate_captures(items) };
        Ok(items.with_parts(parts.iter().map(|part| self.with_stored_closures(part)).collect::<Flow<Vec<_>>>()?))
    }

    fn unrolled(&mut self, target: Target, items: &Node, count: u64, pass: Visit) -> Flow {
        self.spend(usize::try_from(count).unwrap_or(usize::MAX))?;
        self.scope(target, |this| {
            for place in 0..count {
                let place = this.ir.constant(Type::I64, place);
                this.pass(target, |this| this.nth(items, place).and_then(|item| pass(this, item)))?;
            }
            Ok(Node::unit())
        })
    }

    /// The item at a place below the count.
    fn nth(&mut self, items: &Node, place: Value) -> Flow {
        if items.target().len().is_some() {
            if items.target().len() == Some(0) {
                return self.end_item();
            }
            let index = self.ir.resize(place, Type::I32, false);
            let entry = self.entry_at(items.target(), index)?;
            return Ok(if items.depth() > 0 { entry.reference() } else { self.read(&entry) });
        }
        let Node::Group(Kind::Iterator(adapter), parts) = items else {
            return self.range_item(items, place, BinaryOp::Add);
        };
        let inner_place = match adapter {
            Adapter::Rev if matches!(&parts[0], Node::Group(Kind::Record(range), _) if range.kind == RecordKind::InclusiveRange) =>
            {
                return self.range_item(&parts[0], place, BinaryOp::Sub);
            }
            Adapter::Rev => {
                let length = self.length(&parts[0])?;
                let remaining = self.ir.binary(BinaryOp::Sub, length.count, place);
                self.last_place(Length { count: remaining, ..length })
            }
            Adapter::StepBy => self.scalar(&parts[1]).map(|(_, step)| self.ir.binary(BinaryOp::Mul, place, step))?,
            Adapter::Skip => {
                self.scalar(&parts[1]).map(|(_, skipped)| self.ir.binary(BinaryOp::Add, place, skipped))?
            }
            _ => place,
        };
        let item = self.nth(&parts[0], inner_place)?;
        self.adapted(*adapter, parts, place, item)
    }

    /// What an adapter with these arguments makes of the item that it gives at a place.
    pub(super) fn adapted(&mut self, adapter: Adapter, parts: &[Node], place: Value, item: Node) -> Flow {
        match adapter {
            Adapter::Enumerate => Ok(Node::tuple([Node::scalar(Primitive::USIZE, place), item])),
            Adapter::Zip => Ok(Node::tuple([item, self.nth(&parts[1], place)?])),
            Adapter::Copied { depth } => Ok(self.read(item.at_depth(depth))),
            Adapter::Cloned => self.cloned(&item, 0),
            Adapter::Map => self.call_value(&parts[1], vec![item]),
            _ => Ok(item),
        }
    }

    /// The integer that lies `distance` from one end of a range.
    fn range_item(&mut self, range: &Node, distance: Value, direction: BinaryOp) -> Flow {
        let (ty, end) = self.scalar(&range.fields()[usize::from(direction == BinaryOp::Sub)])?;
        let distance = self.ir.resize(distance, ir_type(ty), false);
        let item = self.ir.binary(direction, end, distance);
        Ok(Node::scalar(ty, if is_endless(range) { self.wrap(ty, item) } else { item }))
    }
}
