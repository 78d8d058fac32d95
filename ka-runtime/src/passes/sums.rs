//! Shares integers that are the same sum of products, however they were computed.
//!
//! `(j + 1) * stride` and `j * stride + stride` then become one value, and so do the loads at those indices.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::rewrite::{Copier, Rewrite};
use crate::ir::{BinaryOp, Block, Kernel, Op, Stmt, StmtKind, Type, Value};

/// Indices are short sums of short products. Anything longer is left as it is.
const MOST_TERMS: usize = 16;
const MOST_FACTORS: usize = 4;

/// The coefficient of each product, whose factors are in rising order. No coefficient is zero.
type Sum = BTreeMap<SmallVec<[Value; MOST_FACTORS]>, i32>;

struct Sharer<'a> {
    copier: Copier<'a>,
    /// What each old `I32` is, in old values that are not sums or products.
    sums: FxHashMap<Value, Sum>,
    /// For a sum with no constant, a visible new value and how much greater that is.
    known: FxHashMap<Sum, (Value, i32)>,
    /// The keys of `known`, oldest first.
    history: Vec<Sum>,
}

pub fn share_sums(kernel: &Kernel) -> Kernel {
    let (sums, known) = Default::default();
    let mut sharer = Sharer { copier: Copier::new(kernel), sums, known, history: Vec::new() };
    sharer.append(&kernel.body);
    sharer.copier.ir.finish()
}

impl Sharer<'_> {
    fn sum(&self, value: Value) -> Sum {
        self.sums.get(&value).cloned().unwrap_or_else(|| match self.copier.old.constant(value) {
            Some(bits) => Sum::from([(SmallVec::new(), bits as i32)]),
            None => Sum::from([(SmallVec::from_slice(&[value]), 1)]),
        })
    }

    fn expand(&self, value: Value) -> Option<Sum> {
        let old = self.copier.old;
        let (Type::I32, Op::Binary(op, a, b)) = (old.ty(value), old.op(value)) else { return None };
        let (a, b, mut sum) = (self.sum(a), self.sum(b), Sum::new());
        let mut add = |factors, coefficient: i32| {
            let total = sum.entry(factors).or_default();
            *total = total.wrapping_add(coefficient);
        };
        match op {
            BinaryOp::Add => a.into_iter().chain(b).for_each(|(factors, coefficient)| add(factors, coefficient)),
            BinaryOp::Sub => {
                let negated = b.into_iter().map(|(factors, coefficient)| (factors, coefficient.wrapping_neg()));
                a.into_iter().chain(negated).for_each(|(factors, coefficient)| add(factors, coefficient));
            }
            BinaryOp::Mul => {
                for (left, right) in a.iter().flat_map(|left| b.iter().map(move |right| (left, right))) {
                    let mut factors: SmallVec<_> = left.0.iter().chain(right.0).copied().collect();
                    factors.sort_unstable();
                    add(factors, left.1.wrapping_mul(*right.1));
                }
            }
            _ => return None,
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        (sum.len() <= MOST_TERMS && sum.keys().all(|factors| factors.len() <= MOST_FACTORS)).then_some(sum)
    }
}

impl<'a> Rewrite<'a> for Sharer<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let StmtKind::Let(value) = stmt.kind else { return self.copy(stmt) };
        let Some(mut sum) = self.expand(value) else { return self.copy(stmt) };
        self.sums.insert(value, sum.clone());
        let constant = sum.remove(&[][..]).unwrap_or(0);
        if let Some(&(earlier, its_constant)) = self.known.get(&sum) {
            let new = self.copier.ir.binary_with(BinaryOp::Add, earlier, constant.wrapping_sub(its_constant).into());
            return self.copier.set_value(value, new);
        }
        self.copy(stmt);
        self.history.push(sum.clone());
        self.known.insert(sum, (self.copier.value(value), constant));
    }

    fn block(&mut self, block: &'a [Stmt]) -> Block {
        let (mark, at, history) = (self.copier.ir.mark(), self.copier.ir.at, self.history.len());
        self.append(block);
        for sum in self.history.drain(history..) {
            self.known.remove(&sum);
        }
        self.copier.ir.at = at;
        self.copier.ir.take(mark)
    }
}
