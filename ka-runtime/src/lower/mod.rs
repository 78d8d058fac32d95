//! Lowers a kernel's tree and tags to the IR, once for each choice of its generic parameters.
//!
//! This is an interpreter that runs all that is known now (calls, closures, patterns, the shapes of aggregates) and
//! emits IR for the rest. rustc has checked the program, so it trusts the types. It redoes one part of rustc's work,
//! the implicit borrows and dereferences: a value may have more references round it than its type has, and they
//! are taken off where the source dereferences it.

mod algorithm;
mod arguments;
mod built_in;
mod call;
mod checking;
mod closure;
mod control;
mod expr;
mod group;
mod holes;
mod intrinsic;
mod iterate;
mod join;
mod length;
mod message;
mod node;
mod pattern;
mod reference;
mod scalar;
mod storage;
mod stream;
mod view;

use std::panic::UnwindSafe;
use std::rc::Rc;

pub use algorithm::AlgorithmIntrinsic;
pub use call::references;
pub use group::{AtomicIntrinsic, GroupIntrinsic, SharedUse};
pub use intrinsic::Intrinsic;
pub use iterate::Adapter;
use ka_syntax::{Function, Local, Site, Stream};
use rustc_hash::FxHashMap;
pub use scalar::{Arithmetic, Comparison};

use self::algorithm::IndexedChecks;
use self::arguments::Constants;
use self::closure::Borrowers;
use self::control::Exit;
use self::holes::Holes;
use self::node::Node;
use crate::backend::Limits;
use crate::check::{Access, Checking, Shadows, watch};
use crate::ir::{self, BufferId, Builder, CheckId, ItemQuery, Label, Location, Op, StmtKind, Type, Value};
use crate::passes::{self, uniformity::Uniformity};
use crate::space::MappingSource;
use crate::twin::CalleeFn;
use crate::twin::tags::{Formatter, Tag};
use crate::types::{Ty, ViewWords};
use crate::{Error, ErrorKind, Result};

/// The most expressions that a kernel can have once every call is inlined.
pub(crate) const MOST_EXPRESSIONS: usize = 2_000_000;

/// What is needed to lower a kernel.
pub(crate) struct Source<'a> {
    pub callee: CalleeFn,
    /// The algorithm that launches it, whose name it takes.
    pub algorithm: Option<&'static str>,
    pub fused: bool,
    pub edges: Edges,
    pub target: &'a Limits,
    pub checking: Option<Checking>,
    /// Whether it is lowered to be compared with its original, and so calls the standard library's math.
    pub is_reference: bool,
    pub rank: usize,
    /// The arguments after the item, as nested pairs.
    pub arguments: fn() -> Ty,
    /// The space's, whose values come after the arguments'.
    pub mapping: Option<MappingSource>,
    /// The variant that each enum among those holds.
    pub variants: &'a [u32],
}

/// What a kernel wants where its groups reach past the space.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Edges {
    /// It has not said, so it is refused if it has shared memory.
    #[default]
    Unsaid,
    PartialGroups,
    WholeGroups,
}

/// A buffer that the runtime passes after the views, if the launch needs it.
#[derive(Clone, Copy)]
pub(crate) enum Service {
    List,
    Faults,
    Print,
}

/// A kernel for any index space and any arrays.
pub(crate) struct Lowered {
    /// Its buffers are its views, then the services, then its shared memory, then their shadows.
    pub kernel: ir::Kernel,
    pub rank: usize,
    /// How many words the arguments take.
    pub words: u32,
    pub views: Vec<ViewWords>,
    pub checks: Vec<Check>,
    /// Only an algorithm's kernel has these.
    pub indexed_checks: Option<IndexedChecks>,
    pub prints: Vec<Print>,
    pub edges: Edges,
    /// Whether the user's code has shared memory of its own.
    pub shares: bool,
    /// Whether its mapping may skip an item.
    pub skips: bool,
    pub shadows: Shadows,
}

impl Lowered {
    pub fn buffer(&self, service: Service) -> BufferId {
        BufferId::new(self.views.len() + service as usize)
    }
}

/// A message that a kernel prints.
pub(crate) struct Print {
    pub stream: Stream,
    pub format: Formatter,
    pub scalars: usize,
}

/// What to tell the user when a check fails. Its details start with the item's global index.
pub(crate) struct Check {
    pub at: Location,
    pub kind: CheckKind,
}

impl Check {
    /// Whether both are of one view's bounds, and would say the same of the same index.
    pub fn is_like(&self, other: &Self) -> bool {
        let subject = |check: &Self| match check.kind {
            CheckKind::ViewBounds { buffer, signed, writes, .. } => Some((buffer, signed, writes, check.at)),
            _ => None,
        };
        subject(self).is_some() && subject(self) == subject(other)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum CheckKind {
    /// The details are the index, and for shared memory then the shape.
    ViewBounds {
        buffer: BufferId,
        rank: usize,
        signed: bool,
        writes: bool,
    },
    /// The detail is the index.
    ArrayBounds {
        len: usize,
    },
    /// The detail is the element's number.
    Unwritten {
        buffer: BufferId,
    },
    /// The details are the element's number and the token of the other access.
    Conflict {
        buffer: BufferId,
        access: Access,
    },
    Text(&'static str),
    /// The details are the scalars of the message's values.
    Message(Formatter),
}

/// Why lowering an expression gave no value.
enum Stop {
    /// Control does not get past it.
    Diverged,
    Failed(Error),
}

type Flow<T = Node> = std::result::Result<T, Stop>;

/// One inlined call of a function or a closure.
#[derive(Default)]
struct Frame {
    code: Code,
    locals: FxHashMap<Local, Node>,
    exits: Vec<Exit>,
}

/// What a function shares with the closures in it.
#[derive(Clone, Default)]
struct Code {
    tags: Rc<[Tag]>,
    /// Empty in the library's code.
    file: &'static str,
}

/// Whether the kernel has a `return`, which its code may ask before one is met.
#[derive(Default)]
struct Returns {
    is_assumed: bool,
    was_asked: bool,
    was_met: bool,
}

struct Lowerer<'a> {
    target: &'a Limits,
    checking: Option<Checking>,
    is_reference: bool,
    edges: Edges,
    returns: Returns,
    holes: Holes,
    constants: Constants,
    borrowers: Borrowers,
    skips: bool,
    /// The global index, once a mapping has given it.
    mapped: Option<Vec<Value>>,
    /// Each shared buffer, and what it is for.
    shared: Vec<(SharedUse, BufferId)>,
    prints: Vec<Print>,
    ir: Builder,
    frame: Frame,
    fused: bool,
    rank: usize,
    words: u32,
    views: Vec<ViewWords>,
    checks: Vec<Check>,
    indexed_checks: Option<IndexedChecks>,
    /// Whether overflow goes unchecked here, even on the `check` device.
    wraps: bool,
    /// Decoded trees, by the address of their bytes.
    functions: FxHashMap<(*const u8, usize), Rc<Function>>,
    /// The text of the conditions on each line of the user's code.
    conditions: FxHashMap<(&'static str, u32), String>,
    call_depth: usize,
    expressions: usize,
    local_scalars: usize,
}

pub(crate) fn lower(source: &Source) -> Result<Lowered> {
    crate::stack::growing(|| {
        let lowerer = Lowerer::run(source)?;
        let Lowerer { ir, rank, words, views, mut checks, prints, shared, edges, conditions, skips, mapped, .. } =
            lowerer;
        let mut kernel = ir.finish();
        kernel.verify()?;
        if kernel.cooperative
            && let Some((meeting, condition)) = Uniformity::of(&kernel).divergent_meeting()
        {
            let text =
                conditions.get(&(condition.file, condition.line)).map(|text| format!(" `{text}`")).unwrap_or_default();
            crate::bail!(
                Compile,
                "the group of {} meets at {meeting}, but the condition{text} at {condition} can differ between its items; \
                 move the barrier or the collective out of it, or let those items `return`",
                kernel.name
            );
        }
        let users_shared = shared.iter().filter(|(user, _)| *user == SharedUse::Kernel).map(|(_, buffer)| *buffer);
        let (shares, mut shadows) = (users_shared.clone().next().is_some(), Shadows::default());
        if source.checking.is_some() {
            let written = (0..views.len()).filter(|view| kernel.buffers[*view].writable).map(BufferId::new);
            (kernel, shadows) = watch(
                &kernel,
                rank,
                views.len(),
                &mapped.unwrap_or_default(),
                &written.chain(users_shared).collect::<Vec<_>>(),
                &mut checks,
            )?;
        }
        // A rewrite numbers the values anew, so this comes after the last use of `mapped`.
        if !kernel.cooperative {
            kernel = passes::count_groups(&kernel);
        }
        Ok(Lowered {
            kernel: passes::optimise(kernel),
            rank,
            words,
            views,
            checks,
            indexed_checks: lowerer.indexed_checks,
            prints,
            edges,
            shares,
            skips,
            shadows,
        })
    })
}

impl<'a> Lowerer<'a> {
    /// Lowers the kernel until it learns nothing that it should have known earlier.
    fn run(source: &Source<'a>) -> Result<Self> {
        let (mut assumes_return, mut holes) = (false, Holes::default());
        loop {
            let mut lowerer = Self::new(source, assumes_return, holes);
            let outcome = lowerer.kernel(source);
            let has_news;
            (holes, has_news) = std::mem::take(&mut lowerer.holes).for_next_lowering();
            match outcome {
                _ if has_news => {}
                Err(Stop::Failed(error)) => return Err(error),
                _ if lowerer.returns.was_asked && lowerer.returns.was_met && !assumes_return => assumes_return = true,
                _ => return Ok(lowerer),
            }
        }
    }

    fn new(source: &Source<'a>, assumes_return: bool, holes: Holes) -> Self {
        Lowerer {
            target: source.target,
            checking: source.checking,
            is_reference: source.is_reference,
            edges: source.edges,
            returns: Returns { is_assumed: assumes_return, ..Returns::default() },
            holes,
            constants: Constants::default(),
            borrowers: Borrowers::default(),
            skips: false,
            mapped: None,
            shared: Vec::new(),
            prints: Vec::new(),
            ir: Builder::new(&ir::Kernel { cooperative: source.edges == Edges::WholeGroups, ..ir::Kernel::default() }),
            frame: Frame::default(),
            fused: source.fused,
            rank: source.rank,
            words: 0,
            views: Vec::new(),
            checks: Vec::new(),
            indexed_checks: source.algorithm.map(|_| Vec::new()),
            wraps: false,
            functions: FxHashMap::default(),
            conditions: FxHashMap::default(),
            call_depth: 0,
            expressions: 0,
            local_scalars: 0,
        }
    }

    fn fail<T>(&self, problem: impl std::fmt::Display) -> Flow<T> {
        let message = format!("{problem} (in {} at {})", self.ir.kernel.name, self.ir.at);
        Err(Stop::Failed(Error::new(ErrorKind::Compile, message)))
    }

    /// For what rustc's checks should have made impossible.
    fn unexpected<T>(&self, what: &str) -> Flow<T> {
        self.fail(format!("kernels do not support this use of {what}"))
    }

    /// Runs a user's plain code.
    fn on_host<T>(&self, work: impl FnOnce() -> T + UnwindSafe) -> Flow<T> {
        std::panic::catch_unwind(work)
            .or_else(|_| self.fail("the host computes this for the kernel, and that panicked"))
    }

    fn site(&self, site: Site) -> &Tag {
        &self.frame.code.tags[site as usize]
    }

    /// Counts work done, and refuses a kernel that has too much.
    fn spend(&mut self, expressions: usize) -> Flow<()> {
        self.expressions = self.expressions.saturating_add(expressions);
        if self.expressions.max(self.ir.kernel.values.len()) > MOST_EXPRESSIONS {
            return self.fail(format!(
                "the kernel has more than {MOST_EXPRESSIONS} expressions once its calls are inlined; use loops or split it"
            ));
        }
        Ok(())
    }

    fn item_query(&mut self, query: fn(u8) -> ItemQuery) -> Vec<Value> {
        (0..self.rank as u8).map(|axis| self.ir.value(Type::I64, Op::Item(query(axis)))).collect()
    }

    /// Faults unless `ok` holds.
    fn check(&mut self, ok: Value, kind: CheckKind, details: &[Value]) -> Flow<()> {
        let truth = self.ir.kernel.constant(ok);
        if truth == Some(1) {
            return Ok(());
        }
        let global = self.mapped.clone().unwrap_or_else(|| self.item_query(ItemQuery::Global));
        let details = [&global, details].concat();
        if details.len() > ir::MAX_CHECK_DETAILS {
            return self.fail(format!("a message can show {} numbers here", ir::MAX_CHECK_DETAILS - self.rank));
        }
        self.checks.push(Check { at: self.ir.at, kind });
        self.ir.check(ok, CheckId::new(self.checks.len() - 1), details);
        if truth == Some(0) { self.end_item() } else { Ok(()) }
    }

    fn end_item<T>(&mut self) -> Flow<T> {
        self.ir.push(StmtKind::Exit(Label::KERNEL));
        Err(Stop::Diverged)
    }
}

/// The value of something that may diverge.
fn unless_diverged<T>(flow: Flow<T>) -> Flow<Option<T>> {
    match flow {
        Err(Stop::Diverged) => Ok(None),
        other => other.map(Some),
    }
}
