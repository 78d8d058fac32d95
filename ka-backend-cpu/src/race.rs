//! Finds out by timing which of two codes with the same results is the faster.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

/// How many times each side is timed. The medians decide, so a thread that is interrupted now and then does no harm.
const LAPS: usize = 63;
/// The second side must take less than this share of the first one's time, so that noise seldom decides.
const MARGIN: f64 = 0.98;

#[derive(Default)]
pub struct Race {
    turns: AtomicUsize,
    /// The seconds an item of each side's laps.
    laps: Mutex<[Vec<f64>; 2]>,
    winner: OnceLock<usize>,
}

impl Race {
    #[inline]
    pub fn winner(&self) -> Option<usize> {
        self.winner.get().copied()
    }

    /// The side to time next. The order has no period, with which a pattern in the work could fall in step.
    pub fn next_side(&self) -> usize {
        self.turns.fetch_add(1, Ordering::Relaxed).count_ones() as usize % 2
    }

    pub fn record(&self, side: usize, time: Duration, items: u64) {
        let mut laps = self.laps.lock();
        laps[side].push(time.as_secs_f64() / items as f64);
        if laps.iter().all(|laps| laps.len() >= LAPS) {
            let [first, second] = laps.each_mut().map(|laps| {
                laps.sort_by(f64::total_cmp);
                laps[laps.len() / 2]
            });
            self.winner.get_or_init(|| usize::from(second < MARGIN * first));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_side_that_is_usually_faster_wins_whatever_the_pattern_of_the_work() {
        for faster in [0, 1] {
            let race = Race::default();
            for turn in 0..2 * LAPS + 2 {
                let (side, items) = (race.next_side(), [10, 1000][turn % 2]);
                let interruption = if side == faster && turn % 5 == 0 { 1_000_000 } else { 0 };
                race.record(
                    side,
                    Duration::from_nanos(items * if side == faster { 2 } else { 3 } + interruption),
                    items,
                );
            }
            assert_eq!(race.winner(), Some(faster));
        }
    }
}
