//! Finds how many items of a kernel one thread can run with gain.

use rustc_hash::FxHashSet;

use super::variance::Variance;
use crate::ir::{Kernel, Label, Op, Stmt, StmtKind, Value, Var, walk};

/// A thread with more registers than this leaves room for too few others. They are counted in words of 32 bits.
const MOST_LIVE_WORDS: usize = 96;
/// Compilers start a thread's loads early, and each holds a register meanwhile.
const MOST_LOADED_WORDS: usize = 40;
/// Longer code takes long to compile, and overflows the instruction cache.
const MOST_VALUES: usize = 2048;

/// The most items for a bundle: below two if the kernel cannot be bundled, or its items would mostly run apart.
pub fn most_items(kernel: &Kernel, variance: &Variance) -> usize {
    let mut survey = Survey { kernel, variance, has_written: false, loaded_words: [0; 2], is_fit: true };
    survey.block(&kernel.body, false);
    let [together, apart] = survey.loaded_words;
    if !survey.is_fit || together < apart || variance.parts_at(Label::KERNEL) {
        return 1;
    }
    let mut liveness = Liveness { kernel, variance, live: FxHashSet::default(), words: 0, most_words: 0 };
    liveness.block(&kernel.body);
    let needs = [(MOST_LIVE_WORDS, liveness.most_words), (MOST_LOADED_WORDS, together)];
    needs
        .into_iter()
        .fold(MOST_VALUES / kernel.live_values().len().max(1), |most, (room, need)| most.min(room / need.max(1)))
}

struct Survey<'a> {
    kernel: &'a Kernel,
    variance: &'a Variance,
    has_written: bool,
    /// What an item loads from the device's memory together with the others, and what it loads apart from them.
    loaded_words: [usize; 2],
    is_fit: bool,
}

impl Survey<'_> {
    fn block(&mut self, block: &[Stmt], is_apart: bool) {
        let kernel = self.kernel;
        for stmt in block {
            let differs = is_apart || self.variance.differs(kernel, stmt);
            // In a later pass, or for a later item, the start of a statement follows its end.
            if differs || matches!(stmt.kind, StmtKind::Loop { .. } | StmtKind::Store(..)) {
                walk(std::slice::from_ref(stmt), &mut |inner| self.has_written |= kernel.writes(inner).is_some());
            }
            self.is_fit &= match stmt.kind {
                StmtKind::Check { .. } => !self.has_written,
                // Each item would need its own local arrays.
                StmtKind::SetSlot { .. } => false,
                // The device balances items that take their own time over a loop.
                StmtKind::Loop { .. } => is_apart || !differs,
                _ => !(is_apart && kernel.is_meeting(stmt)),
            };
            if let StmtKind::Let(value) = stmt.kind
                && let Op::Load(address) = kernel.op(value)
                && kernel.buffers[address.buffer.index()].shared.is_none()
                && differs
            {
                self.loaded_words[usize::from(is_apart)] += kernel.ty(value).bits() as usize / 32;
            }
            stmt.blocks().for_each(|inner| self.block(inner, differs));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Register {
    Value(Value),
    Var(Var),
}

/// Goes backwards through a kernel, and counts the registers that each item of a bundle needs for itself.
struct Liveness<'a> {
    kernel: &'a Kernel,
    variance: &'a Variance,
    live: FxHashSet<Register>,
    words: usize,
    most_words: usize,
}

impl Liveness<'_> {
    fn block(&mut self, block: &[Stmt]) {
        let kernel = self.kernel;
        for stmt in block.iter().rev() {
            if let Some(register) = defined_by(stmt).filter(|register| self.live.remove(register)) {
                self.words -= self.words_of(register);
            }
            // What a loop reads lives throughout it. Items that run apart take turns with the registers inside.
            let differs = self.variance.differs(kernel, stmt);
            if differs || matches!(stmt.kind, StmtKind::Loop { .. }) {
                let mut inside = FxHashSet::default();
                walk(std::slice::from_ref(stmt), &mut |inner| {
                    inside.extend(defined_by(inner));
                    let mut read = |register| {
                        if !inside.contains(&register) && self.live.insert(register) {
                            self.words += self.words_of(register);
                        }
                    };
                    kernel.for_each_operand(inner, |operand| read(Register::Value(operand)));
                    if let StmtKind::Let(value) = inner.kind
                        && let Op::Get(var) = kernel.op(value)
                    {
                        read(Register::Var(var));
                    }
                });
            }
            self.most_words = self.most_words.max(self.words);
            stmt.blocks().filter(|_| !differs).for_each(|inner| self.block(inner));
        }
    }

    fn words_of(&self, register: Register) -> usize {
        let (varies, ty) = match register {
            Register::Value(value) => (self.variance.values.contains(&value), self.kernel.ty(value)),
            Register::Var(var) => (self.variance.vars.contains(&var), self.kernel.vars[var.index()]),
        };
        if varies { ty.bits() as usize / 32 } else { 0 }
    }
}

fn defined_by(stmt: &Stmt) -> Option<Register> {
    match stmt.kind {
        StmtKind::Let(value) => Some(Register::Value(value)),
        StmtKind::Declare(var, _) => Some(Register::Var(var)),
        _ => None,
    }
}
