//! Writes random programs that rustc accepts and that end.
//!
//! Every expression comes in brackets or as one token, so precedence needs no thought. Every type is `Copy`, and
//! `scope` keeps track of borrows.

mod arrays;
mod assignments;
mod calls;
mod closures;
mod comparisons;
mod conditions;
mod constants;
mod groups;
mod impls;
mod indices;
mod iterators;
mod lone_items;
mod loops;
mod matching;
mod names;
mod numbers;
mod options;
mod own_types;
mod patterns;
mod places;
mod ranges;
mod reductions;
mod references;
mod scope;
mod shapes;
mod statements;
mod types;
mod values;
mod variants;

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
pub use groups::GROUPS;
pub use lone_items::LONE_ITEMS;

use self::calls::Function;
use self::scope::Scope;
use self::types::Ty;
use crate::runner::record::{Floats, sample_bits};

/// A kind of program.
pub struct Family {
    /// Also the name of its module in the runner.
    pub name: &'static str,
    pub programs_in_kernel: u64,
    /// The source of the program with a seed.
    pub program: fn(u64) -> String,
    /// An expression for the runner's `Case` with these programs.
    case: fn(Range<u64>) -> String,
}

impl Family {
    /// The source of an executable that tries these programs.
    pub fn executable(&self, seeds: Range<u64>) -> String {
        let programs: String = seeds.clone().map(self.program).collect();
        let cases: Vec<String> = aligned_parts(seeds, self.programs_in_kernel).map(self.case).collect();
        let (name, cases) = (self.name, cases.join(",\n"));
        format!(
            "use std::{{cmp::Ordering, num::TryFromIntError}};\nuse ka::prelude::*;\n\
             use runner::{{helpers::*, inputs::*, record::*, {name}::*}};\n\
             {programs}fn main() {{ compare(&[\n{cases}\n]) }}\n"
        )
    }
}

/// Cuts a range at the multiples of a length, so that a seed has the same neighbours in every run.
pub fn aligned_parts(seeds: Range<u64>, len: u64) -> impl Iterator<Item = Range<u64>> {
    let parts = seeds.start / len..seeds.end.div_ceil(len);
    parts.map(move |part| (part * len).max(seeds.start)..((part + 1) * len).min(seeds.end))
}

/// The state of writing one program.
struct Generator {
    random: Rng,
    seed: u64,
    floats: Floats,
    /// Whether it may leave out guards, and so fault.
    is_reckless: bool,
    /// The types that it prefers, so that its variables meet.
    types: Vec<Ty>,
    /// The bits of the integers that it prefers.
    favourites: [i64; 2],
    scope: Scope,
    /// The source of its types, impls, constants and functions.
    items: String,
    /// The header of each impl, and whether it is finished.
    impls: BTreeMap<String, bool>,
    functions: Vec<Function>,
    names: usize,
    /// How many more operations and statements it is to have.
    budget: i32,
}

impl Generator {
    fn new(seed: u64, floats: Floats, may_fault: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let is_reckless = random.bool() && may_fault;
        let mut generator = Self {
            favourites: [random.i64(0..3), sample_bits(&mut random)],
            random,
            seed,
            floats,
            is_reckless,
            types: Vec::new(),
            scope: Scope::default(),
            items: String::new(),
            impls: BTreeMap::new(),
            functions: Vec::new(),
            names: 0,
            budget: 0,
        };
        generator.choose_types();
        generator
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    fn below(&mut self, end: usize) -> usize {
        self.random.usize(..end)
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    fn pick_any<T: Clone>(&mut self, options: &[T]) -> Option<T> {
        (!options.is_empty()).then(|| self.pick(options))
    }

    /// Whether to leave out a guard here.
    fn dares(&mut self) -> bool {
        self.is_reckless && self.one_in(3)
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// A name that no other program has.
    fn global(&mut self, prefix: &str) -> String {
        self.fresh(&format!("{prefix}{}_", self.seed))
    }

    /// Leaves no trace if it gets nothing.
    fn attempt<T>(&mut self, inside: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (scope, impls, len, budget) = (self.scope.clone(), self.impls.clone(), self.items.len(), self.budget);
        let result = inside(self);
        if result.is_none() {
            (self.scope, self.impls, self.budget) = (scope, impls, budget);
            self.items.truncate(len);
        }
        result
    }

    /// Tries until it gets something: many forms need a variable or a type that is not at hand.
    fn retry<T>(&mut self, mut inside: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            if let Some(result) = self.attempt(&mut inside) {
                return result;
            }
        }
    }
}
