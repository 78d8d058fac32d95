//! Lends a thread the help of its rayon pool without making it wait for a worker to wake.
//!
//! `rayon::scope` and `join` return only when every spawned task has been picked up, and outside a pool they put
//! the caller to sleep. For a launch of some microseconds that costs more than it gains. Here the caller starts at
//! once, and waits at the end only for those helpers that came in time. A late one joins the caller's next job.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;

/// How often the caller polls for its helpers' last tiles before it sleeps: some tens of microseconds.
const POLLS: usize = 2000;

type Job<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Crew {
    /// Helpers hold a read lock while they work.
    job: RwLock<Option<Job<'static>>>,
    /// The helpers that were spawned and have not started. Counting them keeps a busy pool's queue from growing.
    on_the_way: AtomicUsize,
}

/// Withdraws the job when dropped, and waits for those who are in it.
struct Posted<'a>(&'a Crew);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let poll = |_| {
            std::hint::spin_loop();
            self.0.job.try_write()
        };
        *(0..POLLS).find_map(poll).unwrap_or_else(|| self.0.job.write()) = None;
    }
}

/// Runs `job` on this thread, and on as many as `helpers` others if they come before it has returned here.
///
/// The job must not call this function.
pub fn run(helpers: usize, job: Job<'_>) {
    thread_local!(static CREW: Arc<Crew> = Arc::default());
    let crew = CREW.try_with(Arc::clone).unwrap_or_default();
    // SAFETY: helpers use the reference only under the read lock, and `Posted` takes it away under the write lock
    // before this function returns or unwinds.
    *crew.job.write() = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
    let _posted = Posted(&crew);
    for _ in crew.on_the_way.load(Ordering::SeqCst)..helpers {
        crew.on_the_way.fetch_add(1, Ordering::SeqCst);
        let crew = Arc::clone(&crew);
        rayon::spawn(move || {
            crew.on_the_way.fetch_sub(1, Ordering::SeqCst);
            if let Some(job) = *crew.job.read() {
                job();
            }
        });
    }
    job();
}
