//! Iterators that cannot tell how many items they have, such as those of `filter`.
//!
//! Such a *stream* is the loop over what it is made from, with its adapters at the head of the body.

use ka_syntax::Target;

use super::iterate::{Adapter, Visit, has_map, is_made_from};
use super::node::{Cell, Kind, Node, ir_type};
use super::{Flow, Lowerer, unless_diverged};
use crate::ir::{BinaryOp, CompareOp, StmtKind, Type, Value, Var};
use crate::types::Record;

/// For an `Option` or a `Result`, the variant that has an item.
fn variant_with_item(node: &Node) -> Option<usize> {
    let Node::Group(Kind::Record(declaration), _) = node.target() else { return None };
    [Result::<(), ()>::DECLARATION, Option::<()>::DECLARATION].iter().position(|known| known == declaration)
}

pub(super) fn is_stream(items: &Node) -> bool {
    use Adapter::{Chain, Filter, FlatMap, Flatten, Skip, SkipWhile, Take, TakeWhile};
    is_made_from(items, &|inner| match inner {
        Node::Group(Kind::Iterator(Chain | Filter | FlatMap | Flatten | SkipWhile | TakeWhile), _) => true,
        // The closure runs for just the items that Rust asks it for.
        Node::Group(Kind::Iterator(Skip | Take), parts) => has_map(&parts[0]),
        _ => variant_with_item(inner).is_some(),
    })
}

impl Lowerer<'_> {
    /// A target that neither the source nor any open exit has.
    fn unused_target(&self) -> Target {
        Target::MAX - 1 - self.frame.exits.len() as Target
    }

    fn visit_all(&mut self, items: &Node, unroll: bool, visit: Visit) -> Flow {
        self.each(self.unused_target(), items, unroll, visit)
    }

    pub(super) fn stream(&mut self, items: &Node, unroll: bool, visit: Visit) -> Flow {
        let Node::Group(Kind::Iterator(adapter), parts) = items else { return self.visit_option(items, visit) };
        let (inner, done) = (&parts[0], self.unused_target());
        let nothing = |_: &mut Lowerer| Ok(Node::unit());
        let passes = |this: &mut Lowerer, item: &Node| {
            let answer = this.call_value(&parts[1], vec![item.clone().reference()])?;
            Ok(this.scalar(&answer)?.1)
        };
        match adapter {
            Adapter::Chain => {
                self.visit_all(inner, unroll, visit)?;
                self.visit_all(&parts[1], unroll, visit)
            }
            Adapter::Filter => self.visit_all(inner, unroll, &mut |this, item| {
                let is_kept = passes(this, &item)?;
                this.branch(is_kept, |this| visit(this, item), |this| nothing(this))
            }),
            Adapter::FlatMap => self.visit_all(inner, unroll, &mut |this, item| {
                let items = this.call_value(&parts[1], vec![item])?;
                this.visit_all(&items, unroll, visit)
            }),
            Adapter::Flatten => self.visit_all(inner, unroll, &mut |this, items| this.visit_all(&items, unroll, visit)),
            Adapter::TakeWhile => self.scope(done, |this| {
                this.visit_all(inner, unroll, &mut |this, item| {
                    let goes_on = passes(this, &item)?;
                    this.unless(goes_on, |this| this.leave(done, &Node::unit()))?;
                    visit(this, item)
                })
            }),
            Adapter::SkipWhile => {
                let truth = self.ir.boolean(true);
                let is_skipping = self.ir.declare(truth);
                self.visit_all(inner, unroll, &mut |this, item| {
                    let was_skipping = this.ir.get(is_skipping);
                    this.when(was_skipping, |this| {
                        passes(this, &item).map(|skips| this.ir.push(StmtKind::Set(is_skipping, skips)))
                    })?;
                    let skips = this.ir.get(is_skipping);
                    this.branch(skips, |this| nothing(this), |this| visit(this, item))
                })
            }
            Adapter::Take => self.scope(done, |this| {
                let ((_, count), places) = (this.scalar(&parts[1])?, this.declare_places());
                let takes_any = this.ir.compare_with(CompareOp::Ne, count, 0);
                this.unless(takes_any, |this| this.leave(done, &Node::unit()))?;
                this.visit_all(inner, unroll, &mut |this, item| {
                    visit(this, item)?;
                    let (place, last) = (this.next_place(places), this.ir.binary_with(BinaryOp::Sub, count, 1));
                    let goes_on = this.ir.compare(CompareOp::Ne, place, last);
                    this.unless(goes_on, |this| this.leave(done, &Node::unit())).map(|()| Node::unit())
                })
            }),
            Adapter::Skip => {
                let ((_, count), places) = (self.scalar(&parts[1])?, self.declare_places());
                self.visit_all(inner, unroll, &mut |this, item| {
                    let place = this.next_place(places);
                    let skips = this.ir.compare(CompareOp::LtUnsigned, place, count);
                    this.branch(skips, |this| nothing(this), |this| visit(this, item))
                })
            }
            _ => {
                let places = self.declare_places();
                self.visit_all(inner, unroll, &mut |this, item| {
                    let place = this.next_place(places);
                    this.adapted(*adapter, parts, place, item).and_then(|item| visit(this, item))
                })
            }
        }
    }

    fn declare_places(&mut self) -> Var {
        let zero = self.ir.integer(Type::I64, 0);
        self.ir.declare(zero)
    }

    /// Counts an item, and gives the number of those before it.
    fn next_place(&mut self, places: Var) -> Value {
        let place = self.ir.get(places);
        let next = self.ir.binary_with(BinaryOp::Add, place, 1);
        self.ir.push(StmtKind::Set(places, next));
        place
    }

    fn visit_option(&mut self, items: &Node, visit: Visit) -> Flow {
        let (option, variant) = (items.target(), variant_with_item(items).unwrap_or_default());
        if let (Some(tag), Some(payload)) = (self.tag(option), option.parts()[1 + variant].parts().first()) {
            let is_some = self.ir.compare_with(CompareOp::Eq, tag, variant as i64);
            self.when(is_some, |this| {
                let item = if items.depth() > 0 { payload.clone().reference() } else { this.read(payload) };
                visit(this, item).map(drop)
            })?;
        }
        Ok(Node::unit())
    }

    /// `Iterator::reduce`, whose result has the type of this name.
    ///
    /// No variable can hold a reference, so the item so far refers to a copy, which a shared borrow cannot tell.
    pub(super) fn reduce(&mut self, items: &Node, combine: &Node, none: &Node, returns: &str) -> Flow {
        if returns.contains("&mut ") {
            return self.fail("a kernel cannot pick among `&mut` items; pick among their indices");
        }
        let (combine, [no, yes]) =
            (self.allocate_captures(combine)?, [false, true].map(|truth| self.ir.boolean(truth)));
        let (has_any, mark) = (self.ir.declare(no), self.ir.mark());
        let (mut kept, mut vars) = (None, Vec::new());
        let walk = self.visit_all(items, false, &mut |this, item| {
            let item = this.copy_through_references(&item)?;
            let kept: &Node = kept.get_or_insert_with(|| {
                item.map_cells(&mut |primitive, _| Cell::Var(*vars.push_mut(this.ir.var(ir_type(primitive)))))
            });
            let with_earlier = |this: &mut Lowerer| {
                let so_far = this.copy_through_references(kept)?;
                let combined = this.call_value(&combine, vec![so_far, item.clone()])?;
                this.write_through_references(kept, &combined).map(|()| Node::unit())
            };
            let as_first = |this: &mut Lowerer| this.write_through_references(kept, &item).map(|()| Node::unit());
            let has_earlier = this.ir.get(has_any);
            this.branch(has_earlier, |this| with_earlier(this), |this| as_first(this))?;
            this.ir.push(StmtKind::Set(has_any, yes));
            Ok(Node::unit())
        });
        // Only the loop's body shows which variables it needs.
        let (ends, body) = (unless_diverged(walk)?.is_some(), self.ir.take(mark));
        for var in vars {
            let zero = self.ir.constant(self.ir.kernel.vars[var.index()], 0);
            self.ir.push(StmtKind::Declare(var, zero));
        }
        let label = self.ir.label();
        self.ir.push(StmtKind::Scope(label, body));
        if !ends {
            return self.end_item();
        }
        let Some(kept) = kept else { return Ok(none.clone()) };
        let (has_any, fields) = (self.ir.get(has_any), Node::tuple([self.copy_through_references(&kept)?]));
        let some = self.record(Option::<()>::DECLARATION, (None, None), 1, fields);
        self.branch(has_any, |_| Ok(some), |_| Ok(none.clone()))
    }

    fn copy_through_references(&mut self, node: &Node) -> Flow {
        if let Node::Group(Kind::Reference | Kind::Tuple, parts) = node {
            let parts = parts.iter().map(|part| self.copy_through_references(part));
            return Ok(node.with_parts(parts.collect::<Flow<Vec<_>>>()?));
        }
        match self.read(node) {
            value if value.plain_size(&|_| true).is_some() => Ok(value),
            _ => self.fail("a kernel cannot pick among items that hold arrays or functions; pick among their indices"),
        }
    }

    fn write_through_references(&mut self, place: &Node, value: &Node) -> Flow<()> {
        if let Node::Group(Kind::Tuple, places) = place.target() {
            let mut pairs = places.iter().zip(value.target().parts());
            return pairs.try_for_each(|(place, value)| self.write_through_references(place, value));
        }
        let value = self.read(value.target());
        self.write(place.target(), &value)
    }
}
