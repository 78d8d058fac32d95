//! Views: their bounds checks and their addresses.

use std::rc::Rc;

use ka_syntax::Primitive;

use super::node::{Cell, Kind, Node};
use super::{CheckKind, Flow, Lowerer};
use crate::ir::{Address, BinaryOp, Buffer, BufferId, CompareOp, Op, Type, Value};
use crate::types::{Ty, ViewWords, layout};

pub struct ViewNode {
    /// Its place among the kernel's views, and so among its buffers.
    number: usize,
    element: Ty,
    words: ViewWords,
}

/// An index into a view.
struct Index {
    /// An `I64` for each axis.
    axes: Vec<Value>,
    ty: Primitive,
}

impl Lowerer {
    pub(super) fn view(&mut self, name: &str, element: &Ty, rank: usize, writable: bool) -> Flow {
        if rank > crate::space::MAX_RANK {
            return self.fail(format!("\"{name}\" has {rank} axes, and the most is {}", crate::space::MAX_RANK));
        }
        let words = ViewWords { base: self.words, rank };
        self.words = words.all().end;
        self.views.push(words);
        self.ir.kernel.buffers.push(Buffer::global(name, writable, layout(element)));
        Ok(Node::View(Rc::new(ViewNode { number: self.views.len() - 1, element: element.clone(), words })))
    }

    fn word(&mut self, word: u32) -> Value {
        self.ir.value(Type::I64, Op::Param(word))
    }

    /// One of a view's numbers for each axis, as an array.
    pub(super) fn view_words(
        &mut self,
        view: &ViewNode,
        primitive: Primitive,
        word: fn(ViewWords, usize) -> u32,
    ) -> Node {
        let axes = (0..view.words.rank).map(|axis| Node::scalar(primitive, self.word(word(view.words, axis))));
        Node::group(Kind::Array, axes)
    }

    fn view_index(&mut self, index: &Node) -> Flow<Index> {
        let parts = if index.len().is_some() { index.parts() } else { std::slice::from_ref(index) };
        let mut index = Index { axes: Vec::new(), ty: Primitive::ISIZE };
        for part in parts {
            let (ty, value) = self.scalar(part)?;
            index.axes.push(self.ir.resize(value, Type::I64, ty.is_signed()));
            index.ty = ty;
        }
        Ok(index)
    }

    /// The conditions for an index to be in bounds. Each stands alone, so that a proof can remove it alone.
    fn bounds(&mut self, view: &ViewNode, index: &Index) -> Vec<Value> {
        let mut conditions = Vec::new();
        for (axis, &at) in index.axes.iter().enumerate() {
            let (origin, extent) = (self.word(view.words.origin(axis)), self.word(view.words.extent(axis)));
            let end = self.ir.binary(BinaryOp::Add, origin, extent);
            let mut start = origin;
            if index.ty == Primitive::USIZE {
                // A value past `i64::MAX` looks negative, and must not reach a halo.
                start = self.ir.binary_with(BinaryOp::Max, origin, 0);
            }
            conditions.extend([self.ir.compare(CompareOp::Le, start, at), self.ir.compare(CompareOp::Lt, at, end)]);
        }
        conditions
    }

    pub(super) fn view_contains(&mut self, view: &ViewNode, index: &Node) -> Flow {
        let index = self.view_index(index)?;
        let conditions = self.bounds(view, &index);
        Ok(Node::scalar(Primitive::Bool, self.all(conditions)))
    }

    /// An index as an array of `isize`.
    pub(super) fn signed_index(&mut self, index: &Node) -> Flow {
        let axes = self.view_index(index)?.axes.into_iter();
        Ok(Node::group(Kind::Array, axes.map(|value| Node::scalar(Primitive::ISIZE, value))))
    }

    /// The place of a view's element, after checking the index.
    pub(super) fn view_element(&mut self, view: &ViewNode, index: &Node, writes: bool) -> Flow {
        let index = self.view_index(index)?;
        for ok in self.bounds(view, &index) {
            self.check(
                ok,
                CheckKind::ViewBounds { view: view.number, signed: index.ty.is_signed(), writes },
                &index.axes,
            )?;
        }
        // Neighbours share the sum for their centre, and add to it what is the same for every item.
        let (mut centre, mut steps) = (self.word(view.words.base), Vec::new());
        for (axis, &at) in index.axes.iter().enumerate() {
            let (stride, (varying, constant)) = (self.word(view.words.stride(axis)), self.ir.split_constant(at));
            let term = self.ir.binary(BinaryOp::Mul, varying, stride);
            centre = self.ir.binary(BinaryOp::Add, centre, term);
            steps.push(self.ir.binary_with(BinaryOp::Mul, stride, constant));
        }
        let index = steps.into_iter().fold(centre, |sum, step| self.ir.binary(BinaryOp::Add, sum, step));
        let (buffer, mut fields) = (BufferId::new(view.number), 0..);
        let mut cell =
            |_| Cell::Element(Address { buffer, index, displacement: 0, field: fields.next().unwrap_or_default() });
        Node::of_type(&view.element, &mut cell).map_or_else(|| self.unexpected("an element"), Ok)
    }
}
