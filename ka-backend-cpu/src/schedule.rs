//! Shares the tiles of a grid out among threads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ka_runtime::backend::RawFault;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::crew;
use crate::launch::{FaultRecord, Tile};
use crate::tiling::Tiling;

/// Each thread that takes part needs this much work to repay its waking.
const WORK_PER_THREAD: Duration = Duration::from_micros(6);
/// The least work that repays fetching a tile.
const WORK_PER_TILE: Duration = Duration::from_micros(2);
const WORK_PER_ATOMIC_TILE: Duration = Duration::from_micros(30);
/// With this many, a thread that ends early waits for under 2% of the launch.
const TILES_PER_THREAD: u64 = 64;
/// Rows of items are cut at multiples of this, which fill whole vectors.
pub const GRAIN: u64 = 64;

/// How long a launch takes on one thread.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub time: Duration,
    /// Whether it may take far longer, as a kernel with loops can.
    pub is_lower_bound: bool,
    /// The bytes of the arrays that belong to each item; zero if it is a group.
    pub item_bytes: u64,
    /// Whether each tile ends by making the atomic updates that it has gathered.
    pub has_atomics: bool,
}

/// Calls `work` on tiles that cover `whole`, and returns the fault of the earliest tile that has one. Rows are
/// cut at multiples of `grain`.
#[inline]
pub fn run(
    whole: Tile,
    grain: u64,
    estimate: Estimate,
    work: impl Fn(&Tile, &mut FaultRecord) + Sync,
) -> Option<RawFault> {
    let is_one_tile = whole.rows == 1 && whole.length() <= grain;
    if is_one_tile || estimate.time < 2 * WORK_PER_THREAD && !estimate.is_lower_bound {
        let mut record = FaultRecord::default();
        work(&whole, &mut record);
        return record.fault();
    }
    run_in_tiles(whole, grain, estimate, &work)
}

fn run_in_tiles(
    whole: Tile,
    grain: u64,
    estimate: Estimate,
    work: &(dyn Fn(&Tile, &mut FaultRecord) + Sync),
) -> Option<RawFault> {
    let pool = rayon::current_num_threads() as u64;
    let least_work = if estimate.has_atomics { WORK_PER_ATOMIC_TILE } else { WORK_PER_TILE };
    let most = if estimate.is_lower_bound { u64::MAX } else { ratio(estimate.time, least_work).max(pool) };
    let tiling = Tiling::new(whole, grain, estimate.item_bytes, most.min(pool * TILES_PER_THREAD));
    let earliest = Mutex::new(None::<([u64; 3], RawFault)>);
    let run_tile = |number| {
        let mut record = FaultRecord::default();
        tiling.for_each_tile(number, |tile| {
            record.length = 0;
            work(tile, &mut record);
            if let Some(fault) = record.fault() {
                let (mut earliest, place) = (earliest.lock(), [tile.z, tile.y, tile.start]);
                if earliest.as_ref().is_none_or(|&(known, _)| place < known) {
                    *earliest = Some((place, fault));
                }
            }
        });
    };
    let mut tiles = 0..tiling.count;
    let mut time = estimate.time;
    if time < 2 * WORK_PER_THREAD {
        time = run_while_short(&mut tiles, run_tile);
    }
    match ratio(time, WORK_PER_THREAD).min(pool).min(tiles.end - tiles.start) {
        threads @ 2.. if estimate.is_lower_bound || crew::is_worth_asking(time) => share(tiles, threads, run_tile),
        _ => tiles.for_each(run_tile),
    }
    earliest.into_inner().map(|(_, fault)| fault)
}

fn ratio(time: Duration, unit: Duration) -> u64 {
    time.div_duration_f32(unit) as u64
}

/// Runs tiles until the clock shows that the rest are worth sharing, and returns the time that those will take.
fn run_while_short(tiles: &mut Range<u64>, run_tile: impl Fn(u64)) -> Duration {
    let start = Instant::now();
    while let Some(number) = tiles.next() {
        run_tile(number);
        let (done, spent) = (number + 1, start.elapsed());
        let rest = spent.mul_f64((tiles.end - done) as f64 / done as f64);
        if spent >= WORK_PER_TILE && rest >= 2 * WORK_PER_THREAD {
            return rest;
        }
    }
    Duration::ZERO
}

/// The tiles that one thread starts on. It has cache lines of its own.
#[repr(align(128))]
struct Portion {
    next: AtomicU64,
    end: u64,
}

/// Each thread works through its own portion, where neighbouring tiles share cached data, and then helps with the rest.
fn share(tiles: Range<u64>, threads: u64, run_tile: impl Fn(u64) + Sync) {
    let boundary = |thread| tiles.start + (tiles.end - tiles.start) * thread / threads;
    let portion = |thread| Portion { next: AtomicU64::new(boundary(thread)), end: boundary(thread + 1) };
    let portions: SmallVec<[Portion; 16]> = (0..threads).map(portion).collect();
    let arrivals = AtomicUsize::new(0);
    crew::run(portions.len() - 1, &|| {
        let own = arrivals.fetch_add(1, Ordering::Relaxed);
        for portion in portions.iter().cycle().skip(own).take(portions.len()) {
            let claims = std::iter::repeat_with(|| portion.next.fetch_add(1, Ordering::Relaxed));
            claims.take_while(|&number| number < portion.end).for_each(&run_tile);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first column of the grids.
    const FIRST: u64 = 128;

    fn assert_each_item_runs_once(items: [u32; 3], estimate: Estimate) {
        let visits: Vec<_> = (0..items.iter().product()).map(|_| AtomicUsize::new(0)).collect();
        run(Tile::of_grid(items, FIRST..FIRST + u64::from(items[0])), GRAIN, estimate, |tile, _| {
            assert!(tile.rows > 0 && tile.start < tile.end);
            for row in (0..tile.rows).map(|row| tile.z * tile.height + tile.y + row) {
                for x in tile.start..tile.end {
                    visits[(row * u64::from(items[0]) + x - FIRST) as usize].fetch_add(1, Ordering::Relaxed);
                }
            }
        });
        assert!(visits.iter().all(|count| count.load(Ordering::Relaxed) == 1), "{items:?}");
    }

    fn assert_all_grids_are_covered() {
        for items in [[1, 1, 1], [65, 1, 1], [20_001, 1, 1], [1000, 3, 2], [7, 31, 17], [1, 1, 1000], [9, 150, 131]] {
            for (micros, is_lower_bound) in [(0, false), (0, true), (20, false), (100_000, false)] {
                assert_each_item_runs_once(
                    items,
                    Estimate {
                        time: Duration::from_micros(micros),
                        is_lower_bound,
                        item_bytes: 2000,
                        has_atomics: false,
                    },
                );
            }
        }
    }

    #[test]
    fn each_item_runs_once() {
        assert_all_grids_are_covered();
    }

    #[test]
    fn launches_work_inside_the_tasks_of_a_busy_pool() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        pool.scope(|scope| (0..6).for_each(|_| scope.spawn(|_| assert_all_grids_are_covered())));
    }

    #[test]
    fn a_launch_stays_in_the_callers_pool() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let estimate =
            Estimate { time: Duration::from_secs(1), is_lower_bound: false, item_bytes: 4, has_atomics: false };
        pool.install(|| {
            run(Tile::of_grid([64, 1000, 1], 0..64), GRAIN, estimate, |_, _| {
                assert!(pool.current_thread_index().is_some())
            })
        });
    }

    #[test]
    fn the_earliest_fault_is_reported() {
        let estimate =
            Estimate { time: Duration::from_secs(1), is_lower_bound: false, item_bytes: 4, has_atomics: false };
        let fault = run(Tile::of_grid([64, 1000, 1], 0..64), GRAIN, estimate, |tile, record| {
            (record.length, record.details[0]) = (2, tile.y as i64);
        });
        assert_eq!(fault.unwrap().details, [0]);
    }
}
