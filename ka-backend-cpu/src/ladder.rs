//! Other codes for a kernel, each of which takes over if it proves faster than the best so far.
//!
//! How many vectors hide the latency, and whether gathers beat scalar code, depend on the processor and on the data.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ka_runtime::Result;

use crate::launch::Tile;
use crate::native::{Code, Layout};
use crate::race::Race;

/// A way to compile a kernel.
pub enum Form {
    Vectors(Layout),
    Scalars,
}

pub struct Ladder {
    rungs: Vec<Rung>,
}

struct Rung {
    form: Form,
    /// The nanoseconds that the best code may still take before compiling this one is worth its time.
    patience: AtomicU64,
    claimed: AtomicBool,
    /// `None` if compiling failed.
    code: OnceLock<Option<Code>>,
    /// This code is the second side.
    race: Race,
}

impl Ladder {
    /// The forms are tried in their order, and each takes about `compile_time`.
    pub fn new(forms: impl Iterator<Item = Form>, compile_time: Duration) -> Self {
        let rung = |form| Rung {
            form,
            patience: AtomicU64::new(compile_time.as_nanos() as u64),
            claimed: AtomicBool::new(false),
            code: OnceLock::new(),
            race: Race::default(),
        };
        Self { rungs: forms.map(rung).collect() }
    }

    /// Calls `run` once, on `first` or on another code of the same kernel, and learns from the time of the tile.
    #[inline]
    pub fn run(&self, first: &Code, tile: &Tile, compile: impl FnOnce(&Form) -> Result<Code>, run: impl FnOnce(&Code)) {
        let mut best = first;
        for rung in &self.rungs {
            match (rung.code.get(), rung.race.winner()) {
                (Some(Some(code)), Some(1)) => best = code,
                // Where more vectors did not help, still more will not.
                (Some(None), _) | (_, Some(_)) if matches!(rung.form, Form::Vectors(_)) => break,
                (Some(None), _) | (_, Some(_)) => {}
                (Some(Some(code)), None) => {
                    let side = rung.race.next_side();
                    return rung.race.record(side, timed(run, [best, code][side]), tile.rows * tile.length());
                }
                (None, None) => return rung.lose_patience(timed(run, best), compile),
            }
        }
        run(best);
    }
}

fn timed(run: impl FnOnce(&Code), code: &Code) -> Duration {
    let start = Instant::now();
    run(code);
    start.elapsed()
}

impl Rung {
    fn lose_patience(&self, spent: Duration, compile: impl FnOnce(&Form) -> Result<Code>) {
        let spent = spent.as_nanos() as u64;
        let left = self.patience.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(spent));
        if left <= spent && !self.claimed.swap(true, Ordering::Relaxed) {
            self.code.get_or_init(|| compile(&self.form).ok());
        }
    }
}
