//! An item's place in its group, and what the items of a group do together.

use ka_runtime::ir::{self, Op};
use naga::BinaryOperator::{Add, And, Divide, Modulo, Multiply, ShiftRight};
use naga::{Barrier, BuiltIn, Expression, GatherMode, Scalar, Statement, TypeInner, VectorSize};

use super::code::{Code, Expr};
use crate::target::Subgroups;

/// The group of a cooperative kernel.
#[derive(Clone, Copy)]
pub(super) struct Group {
    /// The shape that the shader declares.
    pub shape: [u32; 3],
    /// The item's coordinates in the group.
    pub local: [Expr; 3],
    /// The group's coordinates in the grid, as a vector.
    pub id: Expr,
    /// Present if the hardware's subgroups may be wider than the IR's.
    segment: Option<Segment>,
}

/// The lanes of the hardware's subgroup that make the item's subgroup in the IR.
#[derive(Clone, Copy)]
struct Segment {
    first: Expr,
    lanes: u32,
}

impl Code {
    /// A new argument of the entry point.
    pub fn built_in(&mut self, name: &str, built_in: BuiltIn) -> Expr {
        let ty = self.ty(match built_in {
            BuiltIn::SubgroupId | BuiltIn::SubgroupSize | BuiltIn::SubgroupInvocationId => {
                TypeInner::Scalar(Scalar::U32)
            }
            _ => TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 },
        });
        let (name, binding) = (Some(name.to_owned()), Some(naga::Binding::BuiltIn(built_in)));
        self.function.arguments.push(naga::FunctionArgument { name, ty, binding });
        self.expr(Expression::FunctionArgument(self.function.arguments.len() as u32 - 1))
    }

    /// Starts a cooperative kernel whose groups have this shape.
    pub fn enter_group(&mut self, kernel: &ir::Kernel, shape: [u32; 3], subgroups: Option<Subgroups>) -> Group {
        let id = self.built_in("group", BuiltIn::WorkGroupId);
        if !kernel.live_values().into_iter().any(|value| matches!(kernel.op(value), Op::Ballot(_) | Op::Shuffle(..))) {
            let local = self.built_in("local", BuiltIn::LocalInvocationId);
            return Group { shape, local: [0, 1, 2].map(|axis| self.component(local, axis)), id, segment: None };
        }
        let lane = self.built_in("lane", BuiltIn::SubgroupInvocationId);
        let segment = subgroups
            .filter(|subgroups| subgroups.max_size > subgroups.lanes)
            .map(|Subgroups { lanes, .. }| Segment { first: self.binary_with(And, lane, !(lanes - 1)), lanes });
        Group { shape: [shape.iter().product(), 1, 1], local: self.local_by_subgroup(shape, lane), id, segment }
    }

    /// Numbers the items subgroup by subgroup. WGSL does not say which local indices a subgroup has, and naga gives
    /// the subgroup's number only in a group of one row.
    fn local_by_subgroup(&mut self, [width, height, _]: [u32; 3], lane: Expr) -> [Expr; 3] {
        let subgroup = self.built_in("subgroup", BuiltIn::SubgroupId);
        let size = self.built_in("subgroup_size", BuiltIn::SubgroupSize);
        let first = self.binary(Multiply, subgroup, size);
        let position = self.binary(Add, first, lane);
        let row = self.binary_with(Divide, position, width);
        [(Modulo, position, width), (Modulo, row, height), (Divide, row, height)]
            .map(|(op, a, b)| self.binary_with(op, a, b))
    }

    /// A barrier for shared memory, and perhaps for storage buffers, which costs more.
    pub fn barrier(&mut self, orders_storage: bool) {
        let storage = if orders_storage { Barrier::STORAGE } else { Barrier::empty() };
        self.push(Statement::ControlBarrier(Barrier::WORK_GROUP | storage));
    }

    pub fn ballot(&mut self, group: Group, condition: Expr) -> Expr {
        let result = self.expr(Expression::SubgroupBallotResult);
        self.push(Statement::SubgroupBallot { result, predicate: Some(condition) });
        let Some(Segment { first, lanes }) = group.segment else { return self.component(result, 0) };
        let (index, shift) = (self.binary_with(Divide, first, u32::BITS), self.binary_with(Modulo, first, u32::BITS));
        let word = self.expr(Expression::Access { base: result, index });
        let bits = self.binary(ShiftRight, word, shift);
        self.binary_with(And, bits, u32::MAX >> (u32::BITS - lanes))
    }

    pub fn shuffle(&mut self, group: Group, argument: Expr, lane: Expr) -> Expr {
        let lane = group.segment.map_or(lane, |segment| self.binary(Add, segment.first, lane));
        let ty = self.scalar_ty(Scalar::U32);
        let result = self.expr(Expression::SubgroupOperationResult { ty });
        self.push(Statement::SubgroupGather { mode: GatherMode::Shuffle(lane), argument, result });
        result
    }
}
