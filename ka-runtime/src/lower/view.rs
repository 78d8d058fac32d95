//! Views: their bounds checks and their addresses.

use std::rc::Rc;

use ka_syntax::Primitive;

use super::node::{Cell, Kind, Node};
use super::{CheckKind, Flow, Lowerer};
use crate::ir::{Address, BinaryOp, Buffer, BufferId, CompareOp, Op, Type, Value};
use crate::space::MAX_RANK;
use crate::types::{Ty, ViewWords, layout};

pub struct ViewNode {
    pub buffer: BufferId,
    element: Ty,
    /// The number of the element at index zero.
    base: Value,
    axes: Vec<ViewAxis>,
    /// The library's own shared memory is not.
    is_checked: bool,
}

#[derive(Clone, Copy)]
pub struct ViewAxis {
    pub origin: Value,
    pub extent: Value,
    stride: Value,
}

/// An index into a view.
pub struct Index {
    /// An `I64` for each axis.
    pub axes: Vec<Value>,
    ty: Primitive,
}

impl ViewNode {
    /// One of its numbers for each axis, as an array.
    pub fn each_axis(&self, primitive: Primitive, number: fn(&ViewAxis) -> Value) -> Node {
        Node::group(Kind::Array, self.axes.iter().map(|axis| Node::scalar(primitive, number(axis))))
    }
}

impl Lowerer<'_> {
    /// The next view among the arguments.
    pub(super) fn view(&mut self, name: &str, element: &Ty, rank: usize, writable: bool) -> Flow {
        if rank > MAX_RANK {
            return self.fail(format!("\"{name}\" has {rank} axes, and the most is {MAX_RANK}"));
        }
        let (words, buffer) = (ViewWords { base: self.words, rank }, BufferId::new(self.views.len()));
        self.words = words.all().end;
        self.views.push(words);
        self.ir.kernel.buffers.push(Buffer::global(name, writable, layout(element)));
        let mut word = |word| self.ir.value(Type::I64, Op::Param(word));
        let base = word(words.base);
        let axes = (0..rank).map(|axis| ViewAxis {
            origin: word(words.origin(axis)),
            extent: word(words.extent(axis)),
            stride: word(words.stride(axis)),
        });
        Ok(Node::View(Rc::new(ViewNode {
            buffer,
            element: element.clone(),
            base,
            axes: axes.collect(),
            is_checked: true,
        })))
    }

    /// A row-major view of a shared buffer.
    pub(super) fn shared_view(
        &mut self,
        buffer: BufferId,
        element: &Ty,
        extents: Vec<Value>,
        is_checked: bool,
    ) -> Node {
        let (zero, one) = (self.ir.integer(Type::I64, 0), self.ir.integer(Type::I64, 1));
        let axes = (0..extents.len()).map(|axis| {
            let stride =
                extents[axis + 1..].iter().fold(one, |stride, extent| self.ir.binary(BinaryOp::Mul, stride, *extent));
            ViewAxis { origin: zero, extent: extents[axis], stride }
        });
        Node::View(Rc::new(ViewNode { buffer, element: element.clone(), base: zero, axes: axes.collect(), is_checked }))
    }

    pub(super) fn view_index(&mut self, index: &Node) -> Flow<Index> {
        let parts = if matches!(index, Node::Group(Kind::Array | Kind::Tuple, _)) {
            index.parts()
        } else {
            std::slice::from_ref(index)
        };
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
        for (axis, &at) in view.axes.iter().zip(&index.axes) {
            let (mut start, end) = (axis.origin, self.ir.binary(BinaryOp::Add, axis.origin, axis.extent));
            if index.ty == Primitive::USIZE {
                // A value past `i64::MAX` looks negative, and must not reach a halo.
                start = self.ir.binary_with(BinaryOp::Max, start, 0);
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

    fn check_index(&mut self, view: &ViewNode, index: &Index, writes: bool) -> Flow<()> {
        let kind =
            CheckKind::ViewBounds { buffer: view.buffer, rank: view.axes.len(), signed: index.ty.is_signed(), writes };
        let mut details = index.axes.clone();
        // The host knows the shape of an argument.
        if view.buffer.index() >= self.views.len() {
            details.extend(view.axes.iter().map(|axis| axis.extent));
        }
        self.bounds(view, index).into_iter().try_for_each(|ok| self.check(ok, kind, &details))
    }

    /// The place of a view's element, after checking the index.
    pub(super) fn view_element(&mut self, view: &ViewNode, index: &Node, writes: bool) -> Flow {
        let index = self.view_index(index)?;
        if view.is_checked {
            self.check_index(view, &index, writes)?;
        }
        // Neighbours share the sum for their centre, and add to it what is the same for every item.
        let (mut centre, mut steps) = (view.base, Vec::new());
        for (axis, &at) in view.axes.iter().zip(&index.axes) {
            let (varying, constant) = self.ir.split_constant(at);
            let term = self.ir.binary(BinaryOp::Mul, varying, axis.stride);
            centre = self.ir.binary(BinaryOp::Add, centre, term);
            steps.push(self.ir.binary_with(BinaryOp::Mul, axis.stride, constant));
        }
        let index = steps.into_iter().fold(centre, |sum, step| self.ir.binary(BinaryOp::Add, sum, step));
        let mut fields = 0..;
        let mut cell = |_| {
            Cell::Element(Address {
                buffer: view.buffer,
                index,
                displacement: 0,
                field: fields.next().unwrap_or_default(),
            })
        };
        Node::of_type(&view.element, &mut cell).map_or_else(|| self.unexpected("an element"), Ok)
    }
}
