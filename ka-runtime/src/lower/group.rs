//! Shared memory, barriers, collectives and atomics.

use ka_syntax::{Literal, Primitive};

use super::node::{Cell, Node, ir_type};
use super::scalar::Arithmetic;
use super::{Flow, Lowerer};
use crate::ir::{
    AtomicOp, Barrier, BinaryOp, Buffer, BufferId, CompareOp, Conversion, ItemQuery, Op, StmtKind, Type, Value,
};
use crate::types::{Ty, layout};

/// What a group's items can do together.
#[derive(Clone, Copy)]
pub enum GroupIntrinsic {
    /// A view of shared memory; the last argument is its shape.
    Share {
        /// The type of its elements.
        element: fn() -> Ty,
        /// Whether the group fills it with zeros.
        zeroed: bool,
        /// Whose it is.
        user: SharedUse,
    },
    /// A barrier.
    Barrier(Barrier),
    /// [`Op::Any`] of the last argument.
    Any,
    /// [`Op::Ballot`].
    Ballot,
    /// [`Op::Shuffle`] of each scalar of a value.
    Shuffle,
    /// The size of the device's subgroups, or zero.
    SubgroupSize,
    /// Whether the kernel has a `return`.
    KernelReturns,
    /// [`ItemQuery::EveryoneRemains`].
    EveryoneRemains,
}

/// What shared memory is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharedUse {
    /// The user's kernel.
    Kernel,
    /// The values that collectives exchange.
    Values,
    /// The flags and votes of collectives.
    Flags,
}

/// An atomic operation, whose first argument is the place.
#[derive(Clone, Copy)]
pub enum AtomicIntrinsic {
    /// Applies an operator.
    Combine(Arithmetic),
    /// Replaces.
    Swap,
    /// Replaces if equal.
    CompareSwap,
    /// Whether two numbers have the same bits, as `CompareSwap` decides.
    SameBits,
}

impl Lowerer<'_> {
    pub(super) fn group_intrinsic(&mut self, intrinsic: GroupIntrinsic, arguments: &[Node]) -> Flow {
        let truth = |value| Node::scalar(Primitive::Bool, value);
        match (intrinsic, arguments) {
            (GroupIntrinsic::SubgroupSize, []) => {
                Ok(self.literal(Literal::Integer(self.target.subgroup_size.unwrap_or(0) as i128), Primitive::U32))
            }
            (GroupIntrinsic::KernelReturns, []) => {
                self.returns.was_asked = true;
                Ok(truth(self.ir.boolean(self.returns.is_assumed)))
            }
            (GroupIntrinsic::EveryoneRemains, []) => {
                let answer = self.ir.value(Type::I64, Op::Item(ItemQuery::EveryoneRemains));
                Ok(truth(self.ir.compare_with(CompareOp::Ne, answer, 0)))
            }
            _ => {
                self.ir.kernel.cooperative = true;
                self.meeting(intrinsic, arguments)
            }
        }
    }

    fn meeting(&mut self, intrinsic: GroupIntrinsic, arguments: &[Node]) -> Flow {
        match (intrinsic, arguments) {
            (GroupIntrinsic::Share { element, zeroed, user }, [.., shape]) => {
                self.share(&element(), zeroed, user, shape)
            }
            (GroupIntrinsic::Barrier(barrier), _) => {
                self.ir.push(StmtKind::Barrier(barrier));
                Ok(Node::unit())
            }
            (GroupIntrinsic::Any, [.., condition]) => self
                .scalar(condition)
                .map(|(ty, condition)| Node::scalar(ty, self.ir.value(Type::Bool, Op::Any(condition)))),
            (GroupIntrinsic::Ballot, [condition]) => self
                .scalar(condition)
                .map(|(_, condition)| Node::scalar(Primitive::U32, self.ir.value(Type::I32, Op::Ballot(condition)))),
            (GroupIntrinsic::Shuffle, [value, lane]) => {
                let (_, lane) = self.scalar(lane)?;
                Ok(value.map_cells(&mut |_, cell| cell.map_values(&mut |value| self.shuffle(value, lane))))
            }
            _ => self.unexpected("a group"),
        }
    }

    fn share(&mut self, element: &Ty, zeroed: bool, user: SharedUse, shape: &Node) -> Flow {
        let (layout, extents) = (layout(element), self.view_index(shape)?.axes);
        if extents.len() > crate::space::MAX_RANK {
            return self.fail(format!("shared memory can have {} axes", crate::space::MAX_RANK));
        }
        let buffers = &mut self.ir.kernel.buffers;
        let is_reusable = |&&(other, buffer): &&(SharedUse, BufferId)| {
            user != SharedUse::Kernel && other == user && buffers[buffer.index()].element == layout
        };
        let buffer = self.shared.iter().find(is_reusable).map(|(_, buffer)| *buffer).unwrap_or_else(|| {
            let name = if user == SharedUse::Kernel {
                format!("shared at line {}", self.ir.at.line)
            } else {
                "collectives".to_owned()
            };
            buffers.push(Buffer { name, writable: true, element: layout, shared: Some(1) });
            self.shared.push((user, BufferId::new(buffers.len() - 1)));
            BufferId::new(buffers.len() - 1)
        });
        self.ir.push(StmtKind::Share { buffer, extents: extents.clone(), zeroed });
        Ok(self.shared_view(buffer, element, extents, user == SharedUse::Kernel).reference())
    }

    fn shuffle(&mut self, value: Value, lane: Value) -> Value {
        match self.ir.kernel.ty(value) {
            _ if self.ir.kernel.constant(value).is_some() => value,
            Type::I32 => self.ir.value(Type::I32, Op::Shuffle(value, lane)),
            Type::I64 => {
                let [low, high] = self.ir.halves(value).map(|half| {
                    let half = self.shuffle(half, lane);
                    self.ir.resize(half, Type::I64, false)
                });
                let high = self.ir.binary_with(BinaryOp::Shl, high, 32);
                self.ir.binary(BinaryOp::Or, low, high)
            }
            ty => {
                let bits = self.as_integer(value);
                let bits = self.shuffle(bits, lane);
                if ty == Type::Bool {
                    self.ir.compare_with(CompareOp::Ne, bits, 0)
                } else {
                    self.ir.convert(Conversion::Bitcast, ty, bits)
                }
            }
        }
    }

    pub(super) fn atomic(&mut self, intrinsic: AtomicIntrinsic, arguments: &[Node]) -> Flow {
        match (intrinsic, arguments) {
            (AtomicIntrinsic::SameBits, [a, b]) => self.same_bits(a, b).map(|same| Node::scalar(Primitive::Bool, same)),
            (_, [place, operands @ ..]) if let Node::Scalar(ty, cell) = place.target() => {
                self.atomic_on(intrinsic, *ty, cell, operands)
            }
            _ => self.unexpected("an atomic"),
        }
    }

    fn same_bits(&mut self, a: &Node, b: &Node) -> Flow<Value> {
        let [a, b] = [self.scalar(a)?, self.scalar(b)?].map(|(_, value)| self.as_integer(value));
        Ok(self.ir.compare(CompareOp::Eq, a, b))
    }

    fn atomic_on(&mut self, intrinsic: AtomicIntrinsic, ty: Primitive, cell: &Cell, operands: &[Node]) -> Flow {
        let address = match cell {
            Cell::Element(address) => *address,
            Cell::Choice(index, cells) => return self.atomic_on_choice(intrinsic, ty, *index, cells, operands),
            _ => return self.atomic_on_private(intrinsic, &Node::Scalar(ty, cell.clone()), operands),
        };
        let op = match (intrinsic, operands) {
            (AtomicIntrinsic::Combine(Arithmetic::Sub), [operand]) => {
                let negated = self.negate(operand)?;
                Op::Atomic(AtomicOp::Binary(BinaryOp::Add), address, self.scalar(&negated)?.1)
            }
            (AtomicIntrinsic::Combine(op), [operand]) => {
                Op::Atomic(AtomicOp::Binary(op.on(ty)), address, self.scalar(operand)?.1)
            }
            (AtomicIntrinsic::Swap, [new]) => Op::Atomic(AtomicOp::Swap, address, self.scalar(new)?.1),
            (_, [expected, new]) => Op::CompareSwap(address, self.scalar(expected)?.1, self.scalar(new)?.1),
            _ => return self.unexpected("an atomic"),
        };
        Ok(Node::scalar(ty, self.ir.value(ir_type(ty), op)))
    }

    fn atomic_on_choice(
        &mut self,
        intrinsic: AtomicIntrinsic,
        ty: Primitive,
        index: Value,
        cells: &[Cell],
        operands: &[Node],
    ) -> Flow {
        let Some((last, earlier)) = cells.split_last().filter(|(_, earlier)| !earlier.is_empty()) else {
            return self.atomic_on(intrinsic, ty, &cells[0], operands);
        };
        let is_last = self.ir.compare_with(CompareOp::Eq, index, earlier.len() as i64);
        self.branch(
            is_last,
            |this| this.atomic_on(intrinsic, ty, last, operands),
            |this| this.atomic_on_choice(intrinsic, ty, index, earlier, operands),
        )
    }

    /// No other item can see a local, so plain operations do.
    fn atomic_on_private(&mut self, intrinsic: AtomicIntrinsic, place: &Node, operands: &[Node]) -> Flow {
        let old = self.read(place);
        let new = match (intrinsic, operands) {
            (AtomicIntrinsic::Combine(op), [operand]) => self.arithmetic(op, &old, operand)?,
            (_, [expected, new]) => {
                let is_expected = self.same_bits(&old, expected)?;
                self.branch(is_expected, |_| Ok(new.clone()), |_| Ok(old.clone()))?
            }
            _ => operands[0].clone(),
        };
        self.write(place, &new).map(|()| old)
    }
}
