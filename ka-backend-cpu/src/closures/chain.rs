//! Turns wide arithmetic into chains of [links](super::link). A result reaches memory only if some step other than
//! the next one needs it.

use ka_runtime::ir::{BinaryOp, Conversion, Op};
use smallvec::SmallVec;

use super::Builder;
use super::arithmetic::{self, Function, Maker};
use super::frame::{Closure, Lane};
use super::link::{self, Apply, Code, HELD, Kind, Link, Put, SCALAR, WIDE};
use crate::plan::{Plan, Reg, Step};
use crate::simd::Simd;

/// The most steps in a chain. Each can take stack in a debug build, and has its loads made before the chain starts.
pub const MAX_STEPS: usize = 48;

/// The bytes of the step's widest lanes, if it can be in a chain. Those in one chain must agree.
pub fn lane_bytes(plan: &Plan, step: &Step) -> Option<usize> {
    let to = match *step {
        Step::Compute(to, op) if !arithmetic::is_division(op, plan.register(to).ty) => to,
        Step::Copy(to, _) => to,
        _ => return None,
    };
    let mut bits = plan.register(to).ty.bits().max(32);
    step.for_each_operand(|operand| bits = bits.max(plan.register(operand).ty.bits()));
    plan.register(to).wide.then_some(bits as usize / 8)
}

impl Builder<'_> {
    pub(super) fn chain(&self, steps: &[&Step], lane_bytes: usize) -> Closure {
        let mut chain = Chain { builder: self, lane_bytes, links: Vec::new(), held: Vec::new(), unwritten: None };
        for step in steps {
            match **step {
                Step::Copy(to, from) | Step::Compute(to, Op::Convert(Conversion::Bitcast, from)) => {
                    chain.copy(to, from)
                }
                Step::Compute(to, op) => chain.compute(to, op),
                _ => unreachable!("only arithmetic has lane bytes"),
            }
        }
        chain.write_unless_used_up(0);
        // SAFETY: each link's code was chosen for this level, and by the registers whose places it names.
        unsafe { link::chain(self.simd, chain.links, lane_bytes) }
    }
}

struct Chain<'a> {
    builder: &'a Builder<'a>,
    lane_bytes: usize,
    links: Vec<Link>,
    /// The places whose contents the vectors hold.
    held: Vec<usize>,
    /// The last result, while only the vectors have it.
    unwritten: Option<Reg>,
}

impl Chain<'_> {
    fn copy(&mut self, to: Reg, from: Reg) {
        self.hold(from, 1);
        self.held.push(self.builder.storage.place(to));
        self.unwritten = Some(to);
    }

    fn compute(&mut self, to: Reg, op: Op) {
        let builder = self.builder;
        let (operands, ty): (SmallVec<[Reg; 3]>, _) = (op.operands().collect(), builder.ty(to));
        let mut kinds = [HELD; 3];
        kinds.iter_mut().zip(&operands).for_each(|(kind, &operand)| *kind = self.kind(operand));
        let chosen = operands.iter().position(|&operand| self.holds(operand));
        let chosen = chosen.or_else(|| kinds.iter().position(|&kind| kind == WIDE)).unwrap_or(0);
        let is_square = matches!(op, Op::Fma(a, b, _) | Op::Binary(BinaryOp::Mul, a, b) if a == b) && chosen == 0;
        let count = 1 + usize::from(is_square);
        kinds[chosen..][..count].fill(HELD);
        self.hold(operands[chosen], count);
        let code = arithmetic::make(Linker { simd: builder.simd, kinds }, op, builder.ty(operands[0]), ty);
        self.push(code, operands.iter().zip(kinds).filter(|&(_, kind)| kind != HELD).map(|(&operand, _)| operand));
        self.held = vec![builder.storage.place(to)];
        self.unwritten = Some(to);
    }

    fn kind(&self, reg: Reg) -> Kind {
        if self.builder.plan.register(reg).wide { WIDE } else { SCALAR }
    }

    fn holds(&self, reg: Reg) -> bool {
        self.held.contains(&self.builder.storage.place(reg))
    }

    /// Brings a register into the vectors, for a step that reads it there so many times.
    fn hold(&mut self, reg: Reg, reads: usize) {
        self.write_unless_used_up(if self.unwritten == Some(reg) { reads } else { 0 });
        if !self.holds(reg) {
            let (simd, kind) = (self.builder.simd, self.kind(reg));
            let code = match (self.builder.ty(reg).bits(), self.lane_bytes) {
                (64, _) => get::<u64, u64>(simd, kind),
                (_, 8) => get::<u32, u64>(simd, kind),
                _ => get::<u32, u32>(simd, kind),
            };
            self.push(code, [reg]);
            self.held = vec![self.builder.storage.place(reg)];
        }
    }

    fn write_unless_used_up(&mut self, reads: usize) {
        let Some(reg) = self.unwritten.take().filter(|&reg| self.builder.reads(reg) != Some(reads)) else { return };
        let simd = self.builder.simd;
        let code = match (self.builder.ty(reg).bits(), self.lane_bytes) {
            (64, _) => link::code::<Put<u64, u64>>(simd),
            (_, 8) => link::code::<Put<u32, u64>>(simd),
            _ => link::code::<Put<u32, u32>>(simd),
        };
        self.push(code, [reg]);
    }

    fn push(&mut self, code: Code, operands: impl IntoIterator<Item = Reg>) {
        let mut places = [0; 3];
        places.iter_mut().zip(operands).for_each(|(place, reg)| *place = self.builder.storage.place(reg) as u32);
        self.links.push(Link { code, places });
    }
}

/// Code for a function of three lanes, for whichever of the listed kinds of operands are wanted.
macro_rules! code {
    ($linker:expr, $function:expr; $([$x:ident, $y:ident, $z:ident] $(| $same:pat_param)?),+) => {{
        let (Linker { simd, kinds }, function) = ($linker, $function);
        match kinds {
            $([$x, $y, $z] $(| $same)? => code_of::<_, _, _, _, $x, $y, $z>(simd, function),)+
            _ => unreachable!("a chain asks for no other kinds"),
        }
    }};
}

fn code_of<F: Function<A, B, R>, A: Lane, B: Lane, R: Lane, const X: Kind, const Y: Kind, const Z: Kind>(
    simd: Simd,
    _: F,
) -> Code {
    link::code::<Apply<F, A, B, R, X, Y, Z>>(simd)
}

/// Reads lanes of `T` in a chain whose widest lanes are `W`.
fn get<T: Lane, W: Lane>(simd: Simd, kind: Kind) -> Code {
    code!(Linker { simd, kinds: [kind, HELD, HELD] }, |a: T, _: W, _| a; [WIDE, HELD, HELD], [SCALAR, HELD, HELD])
}

/// Makes the code of a link. An operand that the operation lacks counts as held.
struct Linker {
    simd: Simd,
    kinds: [Kind; 3],
}

impl Maker for Linker {
    type Made = Code;

    fn unary<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Code {
        code!(self, function; [HELD, HELD, HELD])
    }

    fn binary<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Code {
        code!(self, function; [HELD, WIDE, HELD], [HELD, SCALAR, HELD], [WIDE, HELD, HELD], [SCALAR, HELD, HELD])
    }

    fn symmetric<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Code {
        code!(self, function; [HELD, WIDE, HELD] | [WIDE, HELD, HELD], [HELD, SCALAR, HELD] | [SCALAR, HELD, HELD])
    }

    fn division<A: Lane>(self, _: impl Function<A, A, A>) -> Code {
        unreachable!("no chain divides integers")
    }

    fn fma<A: Lane>(self, function: impl Function<A, A, A>) -> Code {
        code!(self, function;
            [HELD, WIDE, WIDE] | [WIDE, HELD, WIDE], [HELD, WIDE, SCALAR] | [WIDE, HELD, SCALAR],
            [HELD, SCALAR, WIDE] | [SCALAR, HELD, WIDE], [HELD, SCALAR, SCALAR] | [SCALAR, HELD, SCALAR],
            [HELD, HELD, WIDE], [HELD, HELD, SCALAR],
            [WIDE, WIDE, HELD], [WIDE, SCALAR, HELD], [SCALAR, WIDE, HELD], [SCALAR, SCALAR, HELD]
        )
    }

    fn select<A: Lane>(self, function: impl Function<i32, A, A>) -> Code {
        code!(self, function;
            [HELD, WIDE, WIDE], [HELD, WIDE, SCALAR], [HELD, SCALAR, WIDE], [HELD, SCALAR, SCALAR],
            [WIDE, HELD, WIDE], [WIDE, HELD, SCALAR], [SCALAR, HELD, WIDE], [SCALAR, HELD, SCALAR],
            [WIDE, WIDE, HELD], [WIDE, SCALAR, HELD], [SCALAR, WIDE, HELD], [SCALAR, SCALAR, HELD]
        )
    }
}
