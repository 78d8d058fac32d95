//! Barriers, votes and shuffles. A subgroup is a warp.

use ka_runtime::ir::{Op, Type, Value};

use super::operand::Operand;
use super::{Writer, emit};

/// The threads in a warp, which takes consecutive threads of a block, counted x first.
pub const WARP: u32 = 32;

/// The member mask that names the first `count` lanes.
fn first_lanes(count: u32) -> Operand {
    Operand::Constant(Type::I32, (1 << count) - 1)
}

impl Writer<'_> {
    /// Reads one axis of a special register.
    pub(super) fn special(&mut self, name: &str, axis: u8) -> Operand {
        let result = self.registers.add(Type::I32);
        emit!(self, "mov.u32 {result}, %{name}.{}", ["x", "y", "z"][usize::from(axis)]);
        result
    }

    /// Works out the lanes of the thread's warp, if votes or shuffles need them and the group's last warp is short.
    pub(super) fn find_members(&mut self) {
        let kernel = self.kernel;
        let [width, height, depth] = kernel.group.unwrap_or([WARP, 1, 1]);
        let size = width * height * depth;
        let needs_members = |value| matches!(kernel.op(value), Op::Ballot(_) | Op::Shuffle(..));
        if size.is_multiple_of(WARP) || !kernel.live_values().into_iter().any(needs_members) {
            return;
        }
        let constant = |number: u32| Operand::Constant(Type::I32, number.into());
        let [x, y, z] = [0, 1, 2].map(|axis| self.special("tid", axis));
        let row = self.compute(Type::I32, "mad.lo.s32", &[z, constant(height), y]);
        let position = self.compute(Type::I32, "mad.lo.s32", &[row, constant(width), x]);
        let is_full = self.compute(Type::Bool, "setp.lt.u32", &[position, constant(size - size % WARP)]);
        self.members =
            Some(self.compute(Type::I32, "selp.b32", &[first_lanes(WARP), first_lanes(size % WARP), is_full]));
    }

    fn members(&self) -> Operand {
        self.members.unwrap_or(first_lanes(WARP))
    }

    pub(super) fn any(&mut self, condition: Value) -> Operand {
        let barrier = Operand::Constant(Type::I32, 0);
        self.compute(Type::Bool, "bar.red.or.pred", &[barrier, self.operand(condition)])
    }

    pub(super) fn ballot(&mut self, condition: Value) -> Operand {
        self.compute(Type::I32, "vote.sync.ballot.b32", &[self.operand(condition), self.members()])
    }

    pub(super) fn shuffle(&mut self, value: Value, lane: Value) -> Operand {
        let (value, last_lane) = (self.register(value), Operand::Constant(Type::I32, (WARP - 1).into()));
        self.compute(Type::I32, "shfl.sync.idx.b32", &[value, self.operand(lane), last_lane, self.members()])
    }
}
