//! Gives each stored enum room for every variant that is written to it.
//!
//! Generic code that makes a `None` cannot tell what a `Some` would hold, so it leaves a *hole*. A write to the hole
//! shows its shape, and the kernel is then lowered again with holes of that type filled from the start.

use std::any::TypeId;

use ka_syntax::Primitive;
use rustc_hash::{FxHashMap, FxHashSet};

use super::node::{Cell, Kind, Node, ir_type};
use super::storage::MOST_LOCAL_SCALARS;
use super::{Flow, Lowerer};
use crate::types::{Declaration, RecordKind, Ty};

/// The fields of one variant of a type, or with no variant the whole type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hole {
    pub ty: TypeId,
    pub variant: Option<usize>,
}

#[derive(Default)]
pub struct Holes {
    /// A value for each hole that an earlier lowering wrote to. Its cells mean nothing.
    shapes: FxHashMap<Hole, Node>,
    /// The same for this lowering, whose result is wrong unless there are none.
    found: FxHashMap<Hole, Node>,
    /// The holes that are part of a variable.
    pub stored: FxHashSet<Hole>,
}

impl Holes {
    /// What the next lowering starts with, and whether that knows more than this one did.
    pub fn for_next_lowering(mut self) -> (Self, bool) {
        let has_news = !self.found.is_empty();
        self.shapes.extend(self.found);
        (Self { shapes: self.shapes, ..Self::default() }, has_news)
    }
}

impl Lowerer<'_> {
    /// The value that stands for a type before anything is assigned, if it is made of scalars that an item can hold.
    pub(super) fn zeros(&mut self, ty: &Ty) -> Option<Node> {
        let fits = ty.size() <= MOST_LOCAL_SCALARS;
        fits.then(|| Node::of_type(ty, &mut |primitive| self.zero(primitive)))?
    }

    fn zero(&mut self, primitive: Primitive) -> Cell {
        Cell::Value(self.ir.constant(ir_type(primitive), 0))
    }

    /// A node with the same shape, zeros for scalars, and its holes filled where their shapes are known.
    pub(super) fn filled(&mut self, node: &Node) -> Node {
        match node {
            Node::Missing(Some(hole)) if let Some(shape) = self.holes.shapes.get(hole).cloned() => self.filled(&shape),
            Node::Scalar(primitive, _) => Node::Scalar(*primitive, self.zero(*primitive)),
            _ => node.with_parts(node.parts().iter().map(|part| self.filled(part))),
        }
    }

    /// A struct, or an enum that holds the given variant. The others get room if `types` or `id` tell how much.
    pub(super) fn record(
        &mut self,
        declaration: &'static Declaration,
        (types, id): (Option<&[Vec<Ty>]>, Option<TypeId>),
        held: usize,
        fields: Node,
    ) -> Node {
        let mut parts = vec![Node::NOTHING; 1 + declaration.variants.len()];
        if declaration.kind == RecordKind::Enum {
            parts[0] = Node::scalar(Primitive::U32, self.ir.integer(crate::ir::Type::I32, held as i64));
        }
        for (number, variant) in declaration.variants.iter().enumerate().filter(|(number, _)| *number != held) {
            parts[1 + number] = match types.and_then(|types| self.zeros(&Ty::Tuple(types[number].clone()))) {
                Some(zeros) => zeros,
                None if variant.fields.is_empty() => Node::unit(),
                None => self.filled(&Node::Missing(id.map(|ty| Hole { ty, variant: Some(number) }))),
            };
        }
        parts[1 + held] = fields;
        Node::group(Kind::Record(declaration), parts)
    }

    /// Notes that a hole needs room for such a value.
    pub(super) fn make_room(&mut self, hole: Option<Hole>, value: &Node) -> Flow<()> {
        let value = shape_of(value);
        match hole.filter(|hole| !self.holes.shapes.contains_key(hole) && value.plain_size(&|_| true).is_some()) {
            Some(hole) => {
                self.holes.found.insert(hole, value);
                Ok(())
            }
            None => self.fail(super::storage::ASSIGNS_REFERENCE),
        }
    }

    /// Notes the room that two places need to be chosen between, since a write may then reach either.
    pub(super) fn make_alike(&mut self, a: &Node, b: &Node, are_places: bool) -> Flow<()> {
        match (a, b) {
            _ if self.holes.stored.is_empty() => Ok(()),
            (Node::Missing(_), Node::Missing(_)) => Ok(()),
            (Node::Missing(Some(hole)), other) | (other, Node::Missing(Some(hole))) => {
                // Such a hole stays, and a write of its variant is refused.
                let is_written = are_places && self.holes.stored.contains(hole) && !holds_reference(other);
                if is_written { self.make_room(Some(*hole), other) } else { Ok(()) }
            }
            _ => {
                let are_places = are_places || a.referent().is_some();
                a.parts().iter().zip(b.parts()).try_for_each(|(a, b)| self.make_alike(a, b, are_places))
            }
        }
    }
}

/// The form that the value in a place has. Its cells mean nothing.
fn shape_of(place: &Node) -> Node {
    match place {
        Node::Group(Kind::Indexed(len), entry) => {
            Node::group(Kind::Array, std::iter::repeat_n(shape_of(&entry[0]), *len))
        }
        _ => place.with_parts(place.parts().iter().map(shape_of)),
    }
}

fn holds_reference(node: &Node) -> bool {
    matches!(node, Node::View(_) | Node::Group(Kind::Reference, _)) || node.parts().iter().any(holds_reference)
}
