//! Bounds the time that comparing adds to a long simulation.
//!
//! Work is counted in *steps*: statements of the reference. A kernel has a credit, which each launch adds to. A launch
//! is compared while there is credit left, and may run into debt. So small launches are always compared, and large ones
//! at first and then now and again.

/// A kernel's first credit, and the most that it can save.
const MAX_CREDIT: isize = 1 << 27;
const CREDIT_PER_LAUNCH: isize = 1 << 18;
/// The most steps for one launch.
pub(super) const MAX_STEPS: usize = 1 << 26;
/// Copying this many bytes of a view takes about a step.
pub(super) const BYTES_PER_STEP: usize = 16;

pub(super) struct Budget {
    credit: isize,
    /// The item at which the last launch that was too long stopped, and the next starts.
    pub next_item: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { credit: MAX_CREDIT, next_item: 0 }
    }
}

impl Budget {
    /// Counts a launch, and tells whether to compare it.
    pub fn admit(&mut self) -> bool {
        self.credit = MAX_CREDIT.min(self.credit + CREDIT_PER_LAUNCH);
        self.credit > 0
    }

    pub fn spend(&mut self, steps: usize) {
        self.credit = self.credit.saturating_sub_unsigned(steps);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(launches: usize, steps: usize) -> Vec<usize> {
        let mut budget = Budget::default();
        (0..launches).filter(|_| budget.admit().then(|| budget.spend(steps)).is_some()).collect()
    }

    #[test]
    fn small_launches_are_all_compared_and_large_ones_now_and_again() {
        assert_eq!(compared(100_000, 1 << 18).len(), 100_000);
        assert_eq!(compared(600, MAX_STEPS), [0, 1, 2, 257, 513]);
    }
}
