//! The intermediate representation: what one item of a kernel does.
//!
//! A [`Kernel`] is one function with every call inlined, made of scalars. Control flow is structured: a tree of
//! [`Block`]s with no goto. There are four kinds of storage:
//!
//! - A [`Value`] is computed once, where its [`StmtKind::Let`] stands, and never changes. It is visible to the
//!   statements after that one in the same block, and to the blocks inside them.
//! - A [`Var`] is a mutable scalar, visible in the same way from its [`StmtKind::Declare`].
//! - A [`Slot`] is an array private to the item, and a [`Table`] is a constant array.
//! - A [`Buffer`] is device memory.
//!
//! Integers have no sign; the operations that care about one name it. Integers narrower than 32 bits exist only
//! in memory. Accesses are unchecked: a [`StmtKind::Check`] or a proof comes before each.

mod builder;
mod fold;
mod op;
mod print;
mod simplify;
mod verify;

pub use builder::{Builder, Mark};
pub use op::{Address, AtomicOp, BinaryOp, CompareOp, Conversion, ItemQuery, Op, Type, UnaryOp};
use smallvec::SmallVec;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// The handle with this number.
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("kernels are limited to far fewer handles"))
            }

            /// The handle's number, for tables beside the kernel's own.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    )*};
}

handles! {
    /// An immutable scalar: a place in [`Kernel::values`].
    Value "v",
    /// A mutable scalar: a place in [`Kernel::vars`].
    Var "var",
    /// A place in [`Kernel::slots`].
    SlotId "slot",
    /// A place in [`Kernel::tables`].
    TableId "table",
    /// A place in [`Kernel::buffers`], and in the list of memories that a launch passes.
    BufferId "buffer",
    /// Names a scope or a loop. Each is used by one statement.
    Label "'l",
    /// Identifies a check to the runtime, which knows what to tell the user when it fails.
    CheckId "check",
}

impl Label {
    /// The scope round the whole body: to leave it ends the item.
    pub const KERNEL: Self = Self(0);
}

/// The most details that a [`StmtKind::Check`] has.
pub const MAX_CHECK_DETAILS: usize = 31;

/// A kernel, as lowered from Rust or as handed to a backend.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The Rust function's name. It may hold any Unicode letters.
    pub name: String,
    /// The group shape of every launch of this kernel, x first, if it is compiled for one.
    pub group: Option<[u32; 3]>,
    /// Whether the items of a group work together. Only such a kernel has shared buffers, barriers and collectives.
    ///
    /// As a backend gets it, it has a `group`, its grid is whole groups, and it has no `Check`. Every item of a group
    /// takes the same way through each statement that holds a barrier or a collective, and none leaves the kernel
    /// while others have one still to come.
    pub cooperative: bool,
    /// The memories that a launch passes, in order. Some may be unused.
    pub buffers: Vec<Buffer>,
    /// How each value is computed. Those that no `Let` places are dead.
    pub values: Vec<Definition>,
    /// The type of each variable.
    pub vars: Vec<Type>,
    /// The item's private arrays.
    pub slots: Vec<Slot>,
    /// The constant arrays.
    pub tables: Vec<Table>,
    /// The highest label's number.
    pub last_label: usize,
    /// What an item does.
    pub body: Block,
}

/// The type of a value and the operation that gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// The value's type.
    pub ty: Type,
    /// The operation.
    pub op: Op,
}

/// An array of elements in device memory.
///
/// A memory that a launch writes through one buffer is reached through no other buffer that the body uses.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The user's name for it, for comments and messages. It is arbitrary text.
    pub name: String,
    /// If not, its contents stay the same throughout a launch.
    pub writable: bool,
    /// The layout of one element.
    pub element: Layout,
    /// For shared memory, how many elements each group has: at least one. They start with any contents, and the
    /// memory that a launch passes for the buffer is not used.
    pub shared: Option<u32>,
}

impl Buffer {
    /// A buffer in the device's memory.
    pub fn global(name: impl Into<String>, writable: bool, element: Layout) -> Self {
        Self { name: name.into(), writable, element, shared: None }
    }
}

/// Where an element's scalars lie, little-endian.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Bytes from one element to the next: a multiple of the widest field's size.
    pub size: u32,
    /// The scalars, by rising offset. Each is aligned to its size.
    pub fields: Vec<Field>,
}

impl Layout {
    /// Lays the scalars out in order, as C would.
    pub fn of(scalars: impl IntoIterator<Item = Stored>) -> Self {
        let (mut end, mut alignment) = (0_u32, 1);
        let place = |ty: Stored| {
            let offset = end.next_multiple_of(ty.size());
            end = offset + ty.size();
            alignment = alignment.max(ty.size());
            Field { offset, ty }
        };
        let fields = scalars.into_iter().map(place).collect();
        Self { size: end.next_multiple_of(alignment), fields }
    }
}

/// One scalar of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Bytes from the start of the element.
    pub offset: u32,
    /// What lies there.
    pub ty: Stored,
}

/// The type of a scalar in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stored {
    /// Loads as a zero-extended `I32`; a store keeps the low byte and disturbs no neighbour.
    I8,
    /// As `I8`, with two bytes.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
}

impl Stored {
    /// The size in bytes.
    pub fn size(self) -> u32 {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    /// The type that a load gives and a store takes.
    pub fn value_type(self) -> Type {
        match self {
            Self::I8 | Self::I16 | Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }
}

/// An array private to an item. An entry is written before it is read.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// The entries' type, never `Bool`.
    pub ty: Type,
    /// How many entries there are; at least one.
    pub len: u32,
}

/// A constant array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// The entries' type, never `Bool`.
    pub ty: Type,
    /// The entries, as in [`Op::Const`]; at least one.
    pub bits: Vec<u64>,
}

/// A line of the user's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The file, as `file!()` gives it. Empty in code that the runtime adds.
    pub file: &'static str,
    /// The line, from 1.
    pub line: u32,
}

/// Statements that run in order.
pub type Block = Vec<Stmt>;

/// A statement and where it came from.
#[derive(Clone, Debug)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// The line that it was lowered from.
    pub at: Location,
}

/// What a statement does.
#[derive(Clone, Debug)]
pub enum StmtKind {
    /// Computes a value here.
    Let(Value),
    /// Starts a variable's life with a value. Nothing is carried over from an earlier pass of a loop round it.
    Declare(Var, Value),
    /// Assigns to a variable.
    Set(Var, Value),
    /// Writes an entry of a slot.
    SetSlot {
        /// The slot.
        slot: SlotId,
        /// An `I32` within the slot.
        index: Value,
        /// What is written.
        value: Value,
    },
    /// Writes to a buffer.
    Store(Address, Value),
    /// Runs one of two blocks.
    If {
        /// A `Bool`.
        condition: Value,
        /// Runs if it is true.
        then: Block,
        /// Runs if it is false.
        otherwise: Block,
    },
    /// Runs a block that `Exit` can leave early. `continue` leaves a scope round the loop's body.
    Scope(Label, Block),
    /// Repeats a block until `Exit` leaves it or the counter ends.
    Loop {
        /// What `Exit` names to end the loop.
        label: Label,
        /// Present in a counted loop.
        counter: Option<Counter>,
        /// One pass.
        body: Block,
    },
    /// Goes on after the enclosing scope or loop with this label, at any depth. It is the last in its block.
    Exit(Label),
    /// Waits for every item of the group, and orders their accesses to all buffers.
    Barrier(Barrier),
    /// Gives a shared buffer its shape, from which the runtime works out its length. Backends never see one.
    Share {
        /// The buffer.
        buffer: BufferId,
        /// An `I64` for each axis.
        extents: Vec<Value>,
        /// Whether the group fills it with zeros here.
        zeroed: bool,
    },
    /// Unless `ok` holds, reports a fault and ends the item. Backends that queue launches never see one.
    Check {
        /// A `Bool`.
        ok: Value,
        /// Which check this is.
        id: CheckId,
        /// Integers to report, `I32`s sign-extended; at most [`MAX_CHECK_DETAILS`].
        details: Vec<Value>,
    },
}

/// Whom a barrier is for. A backend may treat all alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// The user's code, which can rely on it.
    Written,
    /// The library's own use of shared memory. Another device may have no barrier here.
    Internal,
    /// Ends a pass of a loop in which each pass is another group. So only shared memory needs order between passes.
    NextGroup,
}

/// Makes a loop run once for each integer of `start..end`, which may be empty or reversed.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    /// The current integer: an [`Op::Counter`], visible in the body, with no `Let`.
    pub value: Value,
    /// The first integer.
    pub start: Value,
    /// One past the last.
    pub end: Value,
    /// Whether the counter is compared with `end` as a signed number.
    pub signed: bool,
}

impl Stmt {
    /// The blocks directly inside this statement.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match &self.kind {
            StmtKind::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            StmtKind::Scope(_, body) | StmtKind::Loop { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// The blocks directly inside this statement, to change.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match &mut self.kind {
            StmtKind::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            StmtKind::Scope(_, body) | StmtKind::Loop { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }
}

/// Calls `visit` on every statement of a block at any depth, each before those inside it.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    walk_levels(block, &mut |stmt, _| visit(stmt));
}

/// How many statements deep the innermost block lies.
pub fn depth(block: &[Stmt]) -> usize {
    let mut depth = 0;
    walk_levels(block, &mut |stmt, level| depth = depth.max(level + usize::from(stmt.blocks().next().is_some())));
    depth
}

/// As [`walk`], with the number of statements around each. It does not recurse, so any thread can call it.
fn walk_levels<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt, usize)) {
    let mut pending = SmallVec::<[_; 16]>::from_iter([(block, 0)]);
    while let Some((mut rest, level)) = pending.pop() {
        while let Some(stmt) = rest.split_off_first() {
            visit(stmt, level);
            let mut blocks = stmt.blocks();
            let Some(first) = blocks.next() else { continue };
            pending.push((rest, level));
            pending.extend(blocks.next().into_iter().chain([first]).map(|inner| (&inner[..], level + 1)));
            break;
        }
    }
}

/// Whether control can never reach the end of a block, going by its last statement.
pub fn always_exits(block: &[Stmt]) -> bool {
    match block.last().map(|stmt| &stmt.kind) {
        Some(StmtKind::Exit(_)) => true,
        Some(StmtKind::If { then, otherwise, .. }) => always_exits(then) && always_exits(otherwise),
        _ => false,
    }
}

impl Kernel {
    /// A value's type.
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].ty
    }

    /// The operation that gives a value.
    pub fn op(&self, value: Value) -> Op {
        self.values[value.index()].op
    }

    /// A value's bits, if it is a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Op::Const(bits) = self.op(value) { Some(bits) } else { None }
    }

    /// The scalar that an address names within its element.
    pub fn field(&self, address: Address) -> Field {
        self.buffers[address.buffer.index()].element.fields[address.field as usize]
    }

    /// Calls `visit` on each value that a statement reads itself, leaving out the blocks inside it.
    pub fn for_each_operand(&self, stmt: &Stmt, mut visit: impl FnMut(Value)) {
        match &stmt.kind {
            StmtKind::Let(value) => self.op(*value).operands().for_each(visit),
            StmtKind::Declare(_, value) | StmtKind::Set(_, value) => visit(*value),
            StmtKind::SetSlot { index, value, .. } | StmtKind::Store(Address { index, .. }, value) => {
                [*index, *value].into_iter().for_each(visit);
            }
            StmtKind::If { condition, .. } => visit(*condition),
            StmtKind::Loop { counter: Some(counter), .. } => [counter.start, counter.end].into_iter().for_each(visit),
            StmtKind::Check { ok, details, .. } => [ok].into_iter().chain(details).copied().for_each(visit),
            StmtKind::Share { extents, .. } => extents.iter().copied().for_each(visit),
            StmtKind::Scope(..) | StmtKind::Loop { .. } | StmtKind::Exit(_) | StmtKind::Barrier(_) => {}
        }
    }

    /// Whether a statement itself is a barrier or a collective, leaving out the blocks inside it.
    pub fn is_meeting(&self, stmt: &Stmt) -> bool {
        match stmt.kind {
            StmtKind::Let(value) => self.op(value).is_collective(),
            StmtKind::Barrier(_) | StmtKind::Share { zeroed: true, .. } => true,
            _ => false,
        }
    }

    /// The buffer that a statement itself writes, leaving out the blocks inside it.
    pub fn writes(&self, stmt: &Stmt) -> Option<BufferId> {
        match stmt.kind {
            StmtKind::Let(value) if self.op(value).has_effect() => Some(self.op(value).address()?.buffer),
            StmtKind::Store(address, _) => Some(address.buffer),
            _ => None,
        }
    }

    /// Whether an item may return or fault before the end of the body.
    pub(crate) fn may_end_early(&self) -> bool {
        let mut may = false;
        walk(&self.body, &mut |stmt| {
            may |= matches!(stmt.kind, StmtKind::Check { .. } | StmtKind::Exit(Label::KERNEL))
        });
        may
    }

    /// The bytes of shared memory that a group needs, with each buffer that the body uses aligned to 16.
    pub fn shared_bytes(&self) -> usize {
        let bytes = |id: BufferId| {
            let buffer = &self.buffers[id.index()];
            (buffer.shared.unwrap_or(0) as usize * buffer.element.size as usize).next_multiple_of(16)
        };
        self.used_buffers().into_iter().map(bytes).sum()
    }

    /// The values that a `Let` computes, in the order of the text.
    pub fn live_values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        walk(&self.body, &mut |stmt| {
            if let StmtKind::Let(value) = stmt.kind {
                values.push(value);
            }
        });
        values
    }

    /// The parameter words that the body reads, each with a type that it is read as. No pair comes twice.
    pub fn used_params(&self) -> Vec<(u32, Type)> {
        let param = |value| if let Op::Param(word) = self.op(value) { Some((word, self.ty(value))) } else { None };
        self.live_values().into_iter().filter_map(param).collect()
    }

    /// The buffers that the body reads or writes, in rising order.
    pub fn used_buffers(&self) -> Vec<BufferId> {
        let mut used = std::collections::BTreeSet::new();
        walk(&self.body, &mut |stmt| match stmt.kind {
            StmtKind::Let(value) => used.extend(self.op(value).address().map(|address| address.buffer)),
            StmtKind::Store(address, _) => used.extend([address.buffer]),
            _ => {}
        });
        used.into_iter().collect()
    }
}
