//! The functions that have no body in the kernel language.

use ka_syntax::{Literal, Primitive};

use super::algorithm::AlgorithmIntrinsic;
use super::call::references;
use super::group::{AtomicIntrinsic, GroupIntrinsic};
use super::iterate::Adapter;
use super::node::{Kind, Node, ir_type};
use super::scalar::{Arithmetic, Comparison};
use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Conversion, Op, UnaryOp};
use crate::twin::tags::Constant;

/// A function that lowering knows.
#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// An operator on two numbers.
    Arithmetic(Arithmetic),
    /// An operator that assigns to its first operand.
    Compound(Arithmetic),
    /// A comparison of built-in types.
    Compare(Comparison),
    /// `Ord::min` or `Ord::max` of built-in types.
    Extreme(Arithmetic),
    /// `==` or `!=` on an enum with no fields, by the host's answer for each pair of variants.
    SameVariant(fn(usize, usize) -> bool),
    /// `-`.
    Neg,
    /// `!`.
    Not,
    /// An operation on an integer's bits.
    Bits(UnaryOp),
    /// An operation on a float.
    Float(UnaryOp),
    /// `mul_add`.
    Fma,
    /// `as`, to the function's result type.
    Cast,
    /// The same bits, as the function's result type.
    Bitcast,
    /// The argument, for a result type that lowering holds in the same way.
    Same,
    /// `clone` of a `Copy` value.
    Clone,
    /// An iterator that a method would advance. A temporary comes by value, and any other is refused.
    Temporary,
    /// A value from the host.
    Constant(fn() -> Constant),
    /// A struct's fields as a tuple.
    Fields,
    /// A reference to an entry of an array or a view.
    Index {
        /// Whether it is `index_mut`.
        writes: bool,
    },
    /// The length of an array.
    Len,
    /// `array::from_fn` for this length.
    FromFn(usize),
    /// `map` on an array.
    MapArray,
    /// Makes an iterator.
    Adapt(Adapter),
    /// `reduce` on an iterator, given the `None` of its result type.
    Reduce,
    /// A view's first index.
    Origin,
    /// A view's shape.
    Shape,
    /// Whether a view has an index.
    Contains,
    /// Any index of a view as `[isize; N]`.
    SignedIndex,
    /// Ends an item that a mapping skips.
    SkipItem,
    /// Something that a group does.
    Group(GroupIntrinsic),
    /// An atomic operation.
    Atomic(AtomicIntrinsic),
    /// Something that only the algorithms do.
    Algorithm(AlgorithmIntrinsic),
}

impl Lowerer<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Node], returns: &str) -> Flow {
        let truth = |value| Node::scalar(Primitive::Bool, value);
        match (intrinsic, arguments) {
            (Intrinsic::SkipItem, _) => {
                (self.skips, self.returns.was_met) = (true, true);
                self.end_item()
            }
            (Intrinsic::Arithmetic(op), [a, b]) => self.arithmetic(op, a, b),
            (Intrinsic::Compound(op), [place, operand]) => {
                let result = self.arithmetic(op, place, operand)?;
                self.write(place.target(), &result).map(|()| Node::unit())
            }
            (Intrinsic::Compare(comparison), [a, b]) => self.compare(comparison, a, b).map(truth),
            (Intrinsic::Extreme(op), [a @ Node::Scalar(ty, _), b]) if *ty != Primitive::Bool => {
                self.arithmetic(op, a, b)
            }
            (Intrinsic::Extreme(op), [a, b]) => {
                let (is_swapped, [first, second]) =
                    (self.compare(Comparison::Less, b, a)?, if op == Arithmetic::Min { [a, b] } else { [b, a] });
                self.branch(is_swapped, |_| Ok(second.clone()), |_| Ok(first.clone()))
            }
            (Intrinsic::SameVariant(holds_for), [a, b]) => self.same_variant(holds_for, a.target(), b.target()),
            (Intrinsic::Neg, [a]) => self.negate(a),
            (Intrinsic::Not, [a]) => self.bits(UnaryOp::Not, a),
            (Intrinsic::Bits(op), [a]) => self.bits(op, a),
            (Intrinsic::Float(op), [a]) => self.scalar(a).map(|(ty, a)| Node::scalar(ty, self.ir.unary(op, a))),
            (Intrinsic::Fma, [a, b, c]) => {
                let ((ty, a), (_, b), (_, c)) = (self.scalar(a)?, self.scalar(b)?, self.scalar(c)?);
                Ok(Node::scalar(ty, self.ir.value(ir_type(ty), Op::Fma(a, b, c))))
            }
            (Intrinsic::Cast, [a]) => self.cast(a, self.primitive(returns)?),
            (Intrinsic::Bitcast, [a]) => {
                let (to, (_, a)) = (self.primitive(returns)?, self.scalar(a)?);
                Ok(Node::scalar(to, self.ir.convert(Conversion::Bitcast, ir_type(to), a)))
            }
            (Intrinsic::Same, [a]) => Ok(a.clone()),
            (Intrinsic::Constant(value), []) => {
                let [a, b] = [self.on_host(value)?, self.on_host(value)?];
                if (a.words, a.variants) != (b.words, b.variants) {
                    return self.fail("the host computes this once for the kernel, so it must always be the same");
                }
                self.constant(value)
            }
            (Intrinsic::Clone, [value]) => self.cloned(value, references(returns).0),
            (Intrinsic::Temporary, [items]) if items.depth() == 0 => Ok(items.clone()),
            (Intrinsic::Temporary, _) => {
                self.fail("a kernel cannot advance an iterator that is kept in a variable; make it where it is used")
            }
            (Intrinsic::Fields, [record]) => Ok(self.read(&Node::tuple(record.target().fields().iter().cloned()))),
            (Intrinsic::Index { writes }, [base, index]) => Ok(self.index(base.target(), index, writes)?.reference()),
            (Intrinsic::Len, [array]) if let Some(len) = array.target().len() => Ok(self.usize(len)),
            (Intrinsic::FromFn(len), [make]) => self.array_from(len, make, |this, number| this.usize(number)),
            (Intrinsic::MapArray, [array, map]) => {
                self.array_from(array.parts().len(), map, |_, n| array.parts()[n].clone())
            }
            (Intrinsic::Adapt(adapter), _) => self.adapt(adapter, arguments),
            (Intrinsic::Reduce, [items, combine, none]) => self.reduce(items, combine, none, returns),
            (Intrinsic::Group(intrinsic), _) => self.group_intrinsic(intrinsic, arguments),
            (Intrinsic::Atomic(intrinsic), _) => self.atomic(intrinsic, arguments),
            (Intrinsic::Algorithm(intrinsic), _) => self.algorithm_intrinsic(intrinsic, arguments),
            (Intrinsic::SignedIndex, [index]) => self.signed_index(index),
            (_, [view, rest @ ..]) if let Node::View(view) = view.target() => match (intrinsic, rest) {
                (Intrinsic::Origin, []) => Ok(view.each_axis(Primitive::ISIZE, |axis| axis.origin)),
                (Intrinsic::Shape, []) => Ok(view.each_axis(Primitive::USIZE, |axis| axis.extent)),
                (Intrinsic::Contains, [index]) => self.view_contains(view, index),
                _ => self.unexpected("a view"),
            },
            _ => self.unexpected("a built-in function"),
        }
    }

    pub(super) fn usize(&mut self, value: usize) -> Node {
        self.literal(Literal::Integer(value as i128), Primitive::USIZE)
    }

    /// A copy of what is behind a reference, if that is what `clone` gives. Its type has `depth` references.
    pub(super) fn cloned(&mut self, reference: &Node, depth: usize) -> Flow {
        fn own_clone(node: &Node) -> Option<&'static str> {
            match node {
                Node::Group(Kind::Record(declaration), _) if !declaration.derives_clone => Some(declaration.name),
                Node::Group(Kind::Reference, _) => None,
                _ => node.parts().iter().find_map(own_clone),
            }
        }
        let place = reference.at_depth(depth);
        match own_clone(place) {
            Some(name) => {
                self.fail(format!("a kernel clones only types that derive `Clone`; copy this `{name}` instead"))
            }
            None => Ok(self.read(place)),
        }
    }

    fn index(&mut self, base: &Node, index: &Node, writes: bool) -> Flow {
        if let Node::View(view) = base {
            return self.view_element(view, index, writes);
        }
        let (_, index) = self.scalar(index)?;
        self.checked_entry(base, index)
    }

    fn array_from(&mut self, len: usize, function: &Node, mut argument: impl FnMut(&mut Self, usize) -> Node) -> Flow {
        self.spend(len)?;
        let function = self.allocate_captures(function)?;
        self.aggregate(Kind::Array, len, |this, number| {
            let argument = argument(this, number);
            this.call_value(&function, vec![argument])
        })
    }

    fn same_variant(&mut self, holds_for: fn(usize, usize) -> bool, left: &Node, right: &Node) -> Flow {
        let (Some(a), Some(b)) = (self.tag(left), self.tag(right)) else { return self.unexpected("`==`") };
        let count = left.parts().len() - 1;
        let is_equality = self.on_host(|| holds_for(0, 0))?;
        let mut result = self.ir.compare(if is_equality { CompareOp::Eq } else { CompareOp::Ne }, a, b);
        for (i, j) in (0..count).flat_map(|i| (0..count).map(move |j| (i, j))) {
            if self.on_host(|| holds_for(i, j))? != ((i == j) == is_equality) {
                let both =
                    [(a, i), (b, j)].map(|(tag, number)| self.ir.compare_with(CompareOp::Eq, tag, number as i64));
                let is_this_pair = self.all(both);
                result = self.ir.binary(BinaryOp::Xor, result, is_this_pair);
            }
        }
        Ok(Node::scalar(Primitive::Bool, result))
    }
}
