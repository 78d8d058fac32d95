//! Lends a thread the help of its rayon pool without making it wait for a worker to wake.
//!
//! `rayon::scope` and `join` return only when every spawned task has been picked up, and outside a pool they put
//! the caller to sleep. For a launch of some microseconds that costs more than it gains. Here the caller starts at
//! once, and waits at the end only for those helpers that came in time. A helper then lingers for a moment, so that
//! the next launch of a series needs no system call and no allocation.

use std::cell::Cell;
use std::hint::spin_loop;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::RwLock;

/// How often the caller polls for its helpers' last tiles before it sleeps: some tens of microseconds.
const POLLS: usize = 2000;
/// How long a helper waits for another job before it goes back to its pool: about what waking it would take.
const LINGERING: Duration = Duration::from_micros(20);
/// A sleeping worker costs its waker a system call and comes late, which only this much work repays.
const WORK_TO_WAKE: Duration = Duration::from_micros(35);

type Job<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Crew {
    /// Helpers hold a read lock while they work.
    job: RwLock<Option<Job<'static>>>,
    /// How many more helpers the job takes.
    seats: AtomicUsize,
    /// How many jobs have been posted.
    posts: AtomicU64,
    /// The helpers that were spawned and have not left. Counting them keeps a busy pool's queue from growing.
    members: AtomicUsize,
}

impl Crew {
    fn help(&self) {
        loop {
            let seen = self.posts.load(SeqCst);
            if let Some(job) = *self.job.read()
                && self.seats.try_update(Relaxed, Relaxed, |seats| seats.checked_sub(1)).is_ok()
            {
                job();
            }
            if !self.stays_after(seen) {
                return;
            }
        }
    }

    /// Lingers, and tells whether a later job came.
    fn stays_after(&self, seen: u64) -> bool {
        let (has_news, start) = (|| self.posts.load(SeqCst) != seen, Instant::now());
        while start.elapsed() < LINGERING {
            if has_news() {
                return true;
            }
            spin_loop();
        }
        // A caller that has just counted this helper spawns no other, so its job must not be missed.
        self.members.fetch_sub(1, SeqCst);
        has_news().then(|| self.members.fetch_add(1, SeqCst)).is_some()
    }
}

/// Withdraws the job when dropped, and waits for those who are in it.
struct Posted<'a>(&'a Crew);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let poll = |_| {
            self.0.job.try_write().or_else(|| {
                spin_loop();
                None
            })
        };
        *(0..POLLS).find_map(poll).unwrap_or_else(|| self.0.job.write()) = None;
    }
}

/// Whether to ask for help with so much work: if it repays waking a worker, or follows so soon on the last that a
/// helper lingers, or would for the next.
pub fn is_worth_asking(work: Duration) -> bool {
    thread_local!(static LAST: Cell<Option<Instant>> = const { Cell::new(None) });
    let now = Instant::now();
    let is_in_series = LAST.replace(Some(now + work)).is_some_and(|last_end| now < last_end + WORK_TO_WAKE + LINGERING);
    work >= WORK_TO_WAKE || is_in_series
}

/// Runs `job` on this thread, and up to `helpers` times on others if they come before it has returned here.
///
/// The job must not call this function.
pub fn run(helpers: usize, job: Job<'_>) {
    thread_local!(static CREW: Arc<Crew> = Arc::default());
    let crew = CREW.try_with(Arc::clone).unwrap_or_default();
    crew.seats.store(helpers, Relaxed);
    // SAFETY: helpers use the reference only under the read lock, and `Posted` takes it away under the write lock
    // before this function returns or unwinds.
    *crew.job.write() = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
    let _posted = Posted(&crew);
    crew.posts.fetch_add(1, SeqCst);
    for _ in crew.members.load(SeqCst)..helpers {
        crew.members.fetch_add(1, SeqCst);
        let crew = Arc::clone(&crew);
        rayon::spawn(move || crew.help());
    }
    job();
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn a_helper_comes_however_soon_a_job_follows_the_last() {
        let both = Barrier::new(2);
        pool(2).install(|| {
            for pause in (0..400).map(|step| LINGERING * step / 200) {
                let start = Instant::now();
                while start.elapsed() < pause {}
                run(1, &|| _ = both.wait());
            }
        });
    }

    #[test]
    fn helpers_go_back_to_their_pool() {
        let (pool, all) = (pool(3), Barrier::new(3));
        pool.install(|| run(2, &|| _ = all.wait()));
        assert_eq!(pool.broadcast(|thread| thread.index()), [0, 1, 2]);
    }
}
