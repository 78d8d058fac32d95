//! Votes of a whole group, which pass through one word of shared memory.

use ka_runtime::ir::Type;
use naga::BinaryOperator::{Add, Equal, NotEqual};
use naga::{Block, Expression, Scalar, Statement};

use super::access::Storage;
use super::code::{Code, Expr, scalar};
use super::unit::Unit;

/// The shared memory that a word of its own takes, as wgpu counts it.
pub(super) const TALLY_BYTES: usize = 16;

/// Where a group's votes are gathered.
#[derive(Clone, Copy)]
pub(super) enum Tally {
    /// A word that goes up by one at each vote that any item says yes to, so that it never needs clearing.
    Own {
        word: Expr,
        /// Each item's copy of the word, from the last vote.
        last: Expr,
    },
    /// The first entry of a buffer, which each vote puts back as it was. That takes more barriers, so it is for a
    /// kernel whose buffers fill the shared memory.
    Borrowed(Storage),
}

impl Code {
    pub fn declare_tally(&mut self) -> Tally {
        let storage = self.declare_shared("tally".to_owned(), Unit { is_atomic: true, ..Unit::plain(Type::I32) }, 4);
        let (last, zero) = (self.scalar_local("last_tally", Scalar::U32), self.word(0));
        let word = self.entry(storage, zero);
        self.store(word, zero);
        self.store(last, zero);
        self.barrier(false);
        Tally::Own { word, last }
    }

    /// Whether a condition holds in any item of the group.
    pub fn any(&mut self, tally: Tally, condition: Expr) -> Expr {
        match tally {
            Tally::Own { word, last } => {
                let before = self.load(last);
                let next = self.binary_with(Add, before, 1);
                self.store_if(condition, word, next);
                let after = self.uniform_load(word, Scalar::U32);
                self.store(last, after);
                self.binary(NotEqual, after, before)
            }
            Tally::Borrowed(storage) => self.any_through(storage, condition),
        }
    }

    /// Each item that says yes gives the entry another high word.
    fn any_through(&mut self, storage: Storage, condition: Expr) -> Expr {
        let (unit, zero) = (storage.unit, self.word(0));
        let entry = self.entry(storage, zero);
        let saved = self.uniform_load(entry, unit.scalar());
        let before = self.high_word(unit, saved);
        // Both are plain numbers as floats too.
        let one = if unit.size() == 4 { Type::F32 } else { Type::F64 }.float_bits(1.0);
        let ([one, nothing], is_zero) =
            ([one, 0].map(|bits| self.constant(unit.ty, bits)), self.binary(Equal, before, zero));
        let other = self.select(is_zero, one, nothing);
        let other = self.reinterpret(other, scalar(unit.ty), unit.scalar());
        self.store_if(condition, entry, other);
        let after = self.uniform_load(entry, unit.scalar());
        self.store_if(condition, entry, saved);
        self.barrier(false);
        let after = self.high_word(unit, after);
        self.binary(NotEqual, after, before)
    }

    fn high_word(&mut self, unit: Unit, value: Expr) -> Expr {
        if unit.size() == 4 {
            return self.reinterpret(value, unit.scalar(), Scalar::U32);
        }
        let value = self.reinterpret(value, unit.scalar(), scalar(unit.ty));
        self.split(unit.ty, value)[1]
    }

    fn store_if(&mut self, condition: Expr, pointer: Expr, value: Expr) {
        let accept = Block::from_vec(vec![Statement::Store { pointer, value }]);
        self.push(Statement::If { condition, accept, reject: Block::new() });
    }

    /// This load has a barrier on each side, and lets WGSL's analysis see that the result is uniform.
    fn uniform_load(&mut self, pointer: Expr, scalar: Scalar) -> Expr {
        let ty = self.scalar_ty(scalar);
        let result = self.expr(Expression::WorkGroupUniformLoadResult { ty });
        self.push(Statement::WorkGroupUniformLoad { pointer, result });
        result
    }
}
