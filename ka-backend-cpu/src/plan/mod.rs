//! The lane plan: how a strip of neighbouring items runs a kernel in lockstep.
//!
//! The IR says what one item does. A plan says what a strip does, with every decision about vectors already made,
//! so that an executor only translates steps. A register is a scalar or is *wide*, with a lane for each item.
//! Branches test scalars only: where items part, both ways run under masks, which are wide `Bool`s.
//!
//! Two rules make that safe. No step runs unless some lane is active, so scalar work needs no mask. And arithmetic
//! never traps, so only memory accesses need one.
//!
//! A cooperative kernel has a grid of groups, and a "strip" of that grid is one group: scalar steps round
//! [`Step::Items`], whose own strips may hold several of the group's rows.

mod access;
mod control;
mod group;
mod hoist;
mod liveness;
mod lower;
mod print;
mod prune;

use ka_runtime::ir::{AtomicOp, BinaryOp, CheckId, Label, Op, Stored, Type, UnaryOp};

pub use group::{Group, MARGIN_BYTES};
pub use liveness::{Liveness, Span};

/// A place in [`Plan::registers`]. Sharing the IR's handle lets steps share its operations.
pub type Reg = ka_runtime::ir::Value;

/// A kernel, arranged for strips of any width.
#[derive(Clone)]
pub struct Plan {
    pub name: String,
    pub registers: Vec<Register>,
    /// Scalar steps that run before the first row.
    pub launch: Vec<Step>,
    /// Scalar steps that run before each row. To leave [`Label::KERNEL`] skips the row.
    pub row: Vec<Step>,
    /// The steps of each strip. To leave [`Label::KERNEL`] ends the strip.
    pub strip: Vec<Step>,
    /// The register that reads [`Source::Present`].
    pub present: Reg,
    pub buffer_count: usize,
    /// The constant arrays, packed as in memory. They follow the buffers among a launch's memories.
    pub tables: Vec<Vec<u64>>,
    /// The bytes that each lane needs for its private arrays.
    pub slot_bytes: usize,
    pub label_count: usize,
    /// Whether a strip must have one item, because what differs among items is in scalars too.
    pub is_scalar: bool,
    /// Present if the kernel is cooperative.
    pub group: Option<Group>,
}

#[derive(Clone, Copy)]
pub struct Register {
    pub ty: Type,
    pub wide: bool,
    /// Whether it is wide only because a strip holds several rows. An executor may then hold a scalar for each.
    pub by_row: bool,
    /// Whether [`Step::Copy`] writes it again and again. Other registers are written by one step.
    pub mutable: bool,
    pub level: Level,
}

/// For how long a register stays the same and in reach.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Launch,
    Row,
    Local,
}

/// A step writes the register that it names first. A scalar operand of a wide step stands for the same in each lane.
#[derive(Clone)]
pub enum Step {
    Read(Reg, Source),
    /// Arithmetic: an operation from `Unary` to `Convert`.
    Compute(Reg, Op),
    Copy(Reg, Reg),
    /// Whether a mask has an active lane.
    Any(Reg, Reg),
    Load(Reg, Access),
    Store(Access, Reg),
    /// Updates a scalar for each active lane in turn, and gives what was there if that is wanted. The access is
    /// `Scattered`, and its index may be a scalar.
    Atomic(Option<Reg>, Access, Update),
    /// Runs the strips of a group, one after another. Those from lane `limit` on, an `I64`, may be skipped.
    Items {
        limit: Option<Reg>,
        body: Vec<Step>,
    },
    /// Saves a wide register for later `Items`, at this offset of the thread's room. A lane takes at least 4 bytes.
    Keep(usize, Reg),
    Recall(Reg, usize),
    /// Ends the row before the item whose `Id(0)` is this `I64`, and skips it if nothing is left.
    Shorten(Reg),
    /// Reports the details of the first of `lanes`, unless a fault is already on record.
    Fault {
        lanes: Reg,
        check: CheckId,
        details: Vec<Reg>,
    },
    If {
        condition: Reg,
        rare: bool,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    Scope(Label, Vec<Step>),
    /// Repeats until an `Exit` leaves a scope round it.
    Loop(Vec<Step>),
    Exit(Label),
}

/// What an atomic step makes of a scalar.
#[derive(Clone, Copy)]
pub struct Update {
    pub op: AtomicOp,
    pub value: Reg,
    /// With this, a swap happens only where the scalar has these bits.
    pub expected: Option<Reg>,
}

/// What an executor supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Const(u64),
    Param(u32),
    /// `Id` or `Group` on axis 1 or 2.
    RowId(u8),
    /// `Id(0)` of the first lane, or outside `Items` `Group(0)`, as an `I64`.
    First,
    /// `Id(0)` or `Local(0)` of each lane, as an `I32`.
    LaneIds,
    /// Which of the group's rows each lane is in, as an `I32`.
    RowNumber,
    /// The most lanes that a strip has, as an `I64`.
    Width,
    /// The mask of the lanes that have an item.
    Present,
}

/// Reaches the scalars at `base + offset + element * stride`, with wrapping.
#[derive(Clone, Copy)]
pub struct Access {
    pub base: Base,
    pub offset: i64,
    pub stride: u32,
    pub ty: Stored,
    /// An `I64`, or an `I32` to sign-extend.
    pub index: Reg,
    pub pattern: Pattern,
    /// The elements from one lane to the next of a `Consecutive` access. Outside groups it is one or two.
    pub spacing: u32,
    /// A guess at how many bytes further on the next group reaches, or zero.
    pub slope: i64,
    /// Whether a `Scattered` index is likely to rise by one from lane to lane, as one that is clamped or wrapped does.
    pub is_often_run: bool,
    /// The lanes that take part. A `Uniform` access with a scalar index ignores it.
    pub mask: Reg,
    /// Whether the memory may change during the launch.
    pub writable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The launch's memory with this number.
    Memory(usize),
    /// The thread's room for private arrays.
    Slots,
    /// The same room, for shared buffers. They have a margin, so all of a row's consecutive scalars can be reached
    /// if one of them is in bounds.
    Shared,
}

/// How an index gives the element of each lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// One scalar access at the index, or one for each row.
    Uniform,
    /// The row's extended index plus `Id(0)` times the spacing. An `I32` cannot have wrapped, as
    /// the sum is below 2^30 and the product at most 2^31.
    Consecutive,
    /// The lane's own index.
    Scattered,
}

impl Register {
    /// Whether the lanes of one row can differ.
    pub fn is_vector(self) -> bool {
        self.wide && !self.by_row
    }
}

impl Access {
    /// Whether another thread may write the memory meanwhile.
    pub fn may_race(&self) -> bool {
        self.writable && matches!(self.base, Base::Memory(_))
    }

    /// Whether the lanes' scalars lie side by side.
    pub fn is_contiguous(&self) -> bool {
        self.pattern == Pattern::Consecutive && self.spacing == 1 && self.stride == self.ty.size()
    }
}

impl Step {
    /// The register that the step writes.
    pub fn target(&self) -> Option<Reg> {
        match *self {
            Self::Read(to, _) | Self::Compute(to, _) | Self::Copy(to, _) | Self::Any(to, _) | Self::Load(to, _) => {
                Some(to)
            }
            Self::Recall(to, _) => Some(to),
            Self::Atomic(to, ..) => to,
            _ => None,
        }
    }

    /// The memory that the step reaches.
    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load(_, access) | Self::Store(access, _) | Self::Atomic(_, access, _) => Some(access),
            _ => None,
        }
    }

    /// Calls `visit` on each register that the step reads itself.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Reg)) {
        match self {
            Self::Compute(_, op) => op.operands().for_each(visit),
            Self::Copy(_, from) | Self::Any(_, from) | Self::Shorten(from) | Self::Keep(_, from) => visit(*from),
            Self::Items { limit, .. } => limit.iter().copied().for_each(visit),
            Self::Load(_, access) => [access.index, access.mask].into_iter().for_each(visit),
            Self::Store(access, value) => [access.index, access.mask, *value].into_iter().for_each(visit),
            Self::Atomic(_, access, update) => {
                [access.index, access.mask, update.value].into_iter().chain(update.expected).for_each(visit);
            }
            Self::Fault { lanes, details, .. } => details.iter().chain([lanes]).copied().for_each(visit),
            Self::If { condition, .. } => visit(*condition),
            Self::Read(..) | Self::Recall(..) | Self::Scope(..) | Self::Loop(_) | Self::Exit(_) => {}
        }
    }

    /// The lists of steps directly inside this one.
    pub fn blocks(&self) -> [&[Step]; 2] {
        match self {
            Self::If { then, otherwise, .. } => [then, otherwise],
            Self::Scope(_, body) | Self::Loop(body) | Self::Items { body, .. } => [body, &[]],
            _ => [&[], &[]],
        }
    }
}

/// Calls `visit` on every step at any depth, each before those inside it.
pub fn walk<'a>(steps: &'a [Step], visit: &mut impl FnMut(&'a Step)) {
    for step in steps {
        visit(step);
        step.blocks().into_iter().for_each(|inner| walk(inner, visit));
    }
}

/// Rough measures of a plan, for choosing vector counts, threads and executors.
#[derive(Clone, Copy, Default)]
pub struct Profile {
    /// How many steps there are.
    pub steps: usize,
    /// The work of one item in 32-bit additions, with each loop taken once.
    pub cost: u64,
    pub has_loops: bool,
    pub has_scatters: bool,
    pub has_atomics: bool,
    /// Whether some step is one that processors do lane by lane, or nearly, other than a look into a table.
    pub has_slow_lanes: bool,
}

impl Profile {
    /// Whether there is so little arithmetic that memory sets the pace.
    pub fn is_light(self) -> bool {
        self.cost <= 128
    }
}

impl Plan {
    pub fn register(&self, reg: Reg) -> Register {
        self.registers[reg.index()]
    }

    /// Calls `visit` on every step of the three parts.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Step)) {
        [&self.launch, &self.row, &self.strip].into_iter().for_each(|part| walk(part, &mut visit));
    }

    /// The bytes of a thread's room, with strips of this width.
    pub fn room(&self, width: usize) -> usize {
        self.group.map_or(self.slot_bytes * width, |group| group.bytes)
    }

    pub fn profile(&self) -> Profile {
        let [launch, row, strip] = [&self.launch, &self.row, &self.strip].map(|part| self.profile_of(part));
        Profile { steps: launch.steps + row.steps + strip.steps, has_loops: row.has_loops || strip.has_loops, ..strip }
    }

    fn is_slow_in_lanes(&self, step: &Step) -> bool {
        use BinaryOp::{Div, DivUnsigned, Mul, Rem, RemUnsigned};
        match *step {
            Step::Compute(to, Op::Binary(Mul | Div | DivUnsigned | Rem | RemUnsigned, ..)) => {
                self.register(to).wide && self.register(to).ty == Type::I64
            }
            Step::Load(_, Access { base: Base::Memory(number), .. }) if number >= self.buffer_count => false,
            _ => step.access().is_some_and(|access| access.pattern != Pattern::Uniform && !access.is_contiguous()),
        }
    }

    /// The bytes of one element of each memory that items go through in step.
    pub fn item_bytes(&self) -> u64 {
        let mut strides = rustc_hash::FxHashMap::default();
        self.walk(|step| {
            let access = step.access().filter(|access| access.pattern == Pattern::Consecutive);
            strides.extend(access.map(|access| (access.base, u64::from(access.stride))));
        });
        strides.values().sum()
    }

    /// Whether an item can run twice to no other effect, because the kernel reads nothing that it writes.
    pub fn is_repeatable(&self) -> bool {
        let mut is_repeatable = true;
        self.walk(|step| {
            if let Step::Load(_, access) | Step::Atomic(_, access, _) = step {
                is_repeatable &= !access.writable || access.base == Base::Slots;
            }
        });
        is_repeatable
    }

    pub fn profile_of(&self, steps: &[Step]) -> Profile {
        let mut profile = Profile::default();
        walk(steps, &mut |step| {
            profile.steps += 1;
            profile.has_loops |= matches!(step, Step::Loop(_));
            profile.has_atomics |= matches!(step, Step::Atomic(..));
            profile.has_slow_lanes |= self.is_slow_in_lanes(step);
            let words = |reg| u64::from(self.register(reg).ty.bits().div_ceil(32));
            profile.cost += match *step {
                _ if step.access().is_some_and(|access| access.pattern == Pattern::Scattered) => {
                    profile.has_scatters = true;
                    48
                }
                Step::Load(reg, _) | Step::Store(_, reg) => 3 * words(reg),
                Step::Compute(to, Op::Binary(BinaryOp::Div, ..) | Op::Unary(UnaryOp::Sqrt, _)) => 8 * words(to),
                Step::Compute(to, _) => words(to),
                _ => 0,
            };
        });
        profile
    }
}
