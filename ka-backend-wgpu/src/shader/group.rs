//! An item's place in its group, and what the items of a group do together.

use ka_runtime::ir::{self, Op, Type};
use naga::BinaryOperator::{Add, Divide, Modulo, Multiply, NotEqual};
use naga::{AddressSpace, Barrier, Block, BuiltIn, Expression, GatherMode, Scalar, Statement, TypeInner, VectorSize};

use super::code::{Code, Expr};

/// The shared memory that [`Op::Any`] takes, as wgpu counts it.
pub(crate) const RESERVED_SHARED_BYTES: u32 = 16;

/// The group of a cooperative kernel.
#[derive(Clone, Copy)]
pub(super) struct Group {
    /// The shape that the shader declares.
    pub shape: [u32; 3],
    /// The item's coordinates in the group.
    pub local: [Expr; 3],
    /// The group's coordinates in the grid, as a vector.
    pub id: Expr,
    /// Present if the kernel has an [`Op::Any`].
    tally: Option<Tally>,
}

/// A shared word that goes up by one at each vote that any item says yes to, so that it never needs clearing.
#[derive(Clone, Copy)]
struct Tally {
    word: Expr,
    /// Each item's copy of the word, from the last vote.
    last: Expr,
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
    pub fn enter_group(&mut self, kernel: &ir::Kernel, shape: [u32; 3]) -> Group {
        let ops: Vec<Op> = kernel.live_values().into_iter().map(|value| kernel.op(value)).collect();
        let id = self.built_in("group", BuiltIn::WorkGroupId);
        let tally = ops.iter().any(|op| matches!(op, Op::Any(_))).then(|| self.declare_tally());
        if ops.iter().any(|op| matches!(op, Op::Ballot(_) | Op::Shuffle(..))) {
            return Group { shape: [shape.iter().product(), 1, 1], local: self.local_by_subgroup(shape), id, tally };
        }
        let local = self.built_in("local", BuiltIn::LocalInvocationId);
        Group { shape, local: [0, 1, 2].map(|axis| self.component(local, axis)), id, tally }
    }

    /// Numbers the items subgroup by subgroup. WGSL does not say which local indices a subgroup has, and naga gives
    /// the subgroup's number only in a group of one row.
    fn local_by_subgroup(&mut self, [width, height, _]: [u32; 3]) -> [Expr; 3] {
        let subgroup = self.built_in("subgroup", BuiltIn::SubgroupId);
        let size = self.built_in("subgroup_size", BuiltIn::SubgroupSize);
        let lane = self.built_in("lane", BuiltIn::SubgroupInvocationId);
        let first = self.binary(Multiply, subgroup, size);
        let position = self.binary(Add, first, lane);
        let row = self.binary_with(Divide, position, width);
        [(Modulo, position, width), (Modulo, row, height), (Divide, row, height)]
            .map(|(op, a, b)| self.binary_with(op, a, b))
    }

    fn declare_tally(&mut self) -> Tally {
        let ty = self.ty(TypeInner::Atomic(Scalar::U32));
        let word = self.global("tally".to_owned(), AddressSpace::WorkGroup, None, ty);
        let (last, zero) = (self.scalar_local("last_tally", Scalar::U32), self.constant(Type::I32, 0));
        self.store(word, zero);
        self.store(last, zero);
        self.barrier(false);
        Tally { word, last }
    }

    /// A barrier for shared memory, and perhaps for storage buffers, which costs more.
    pub fn barrier(&mut self, orders_storage: bool) {
        let storage = if orders_storage { Barrier::STORAGE } else { Barrier::empty() };
        self.push(Statement::ControlBarrier(Barrier::WORK_GROUP | storage));
    }

    pub fn any(&mut self, group: Group, condition: Expr) -> Expr {
        let Tally { word, last } = group.tally.expect("a kernel that votes has a tally");
        let before = self.load(last);
        let value = self.binary_with(Add, before, 1);
        let accept = Block::from_vec(vec![Statement::Store { pointer: word, value }]);
        self.push(Statement::If { condition, accept, reject: Block::new() });
        // This load has a barrier on each side, and lets WGSL's analysis see that the result is uniform.
        let ty = self.scalar_ty(Scalar::U32);
        let result = self.expr(Expression::WorkGroupUniformLoadResult { ty });
        self.push(Statement::WorkGroupUniformLoad { pointer: word, result });
        self.store(last, result);
        self.binary(NotEqual, result, before)
    }

    pub fn ballot(&mut self, condition: Expr) -> Expr {
        let result = self.expr(Expression::SubgroupBallotResult);
        self.push(Statement::SubgroupBallot { result, predicate: Some(condition) });
        self.component(result, 0)
    }

    pub fn shuffle(&mut self, argument: Expr, lane: Expr) -> Expr {
        let ty = self.scalar_ty(Scalar::U32);
        let result = self.expr(Expression::SubgroupOperationResult { ty });
        self.push(Statement::SubgroupGather { mode: GatherMode::Shuffle(lane), argument, result });
        result
    }
}
