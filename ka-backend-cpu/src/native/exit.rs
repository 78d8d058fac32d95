//! Keeps threads out of LLVM while the process exits.
//!
//! `exit` runs the destructors of LLVM's static objects, and other threads go on meanwhile. So before those run, the
//! exiting thread waits for the calls in progress, and refuses all later ones.
//!
//! Exit handlers run in the reverse order of their registration, and LLVM registers a destructor whenever it first uses
//! an object. So the wait is registered again after LLVM's work, and with glibc LLVM registers nothing once it is loaded.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
/// How many calls are in progress.
static CALLS: AtomicUsize = AtomicUsize::new(0);
/// The process that makes them. A forked child has the count, but not the threads.
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local!(static OWN_CALLS: Cell<usize> = const { Cell::new(0) });

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Makes the exit wait until it is dropped, on the thread that made it.
pub struct Delay(());

impl Delay {
    /// An error if the process is exiting.
    pub fn new() -> Result<Self, String> {
        PROCESS.store(std::process::id(), SeqCst);
        CALLS.fetch_add(1, SeqCst);
        OWN_CALLS.set(OWN_CALLS.get() + 1);
        let delay = Self(());
        if has_begun() { Err("the process is exiting".to_owned()) } else { Ok(delay) }
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        precede_destructors();
        OWN_CALLS.set(OWN_CALLS.get() - 1);
        CALLS.fetch_sub(1, SeqCst);
    }
}

pub fn has_begun() -> bool {
    HAS_BEGUN.load(SeqCst)
}

extern "C" fn begin() {
    HAS_BEGUN.store(true, SeqCst);
    // LLVM itself exits on a fatal error, so this thread's calls never end.
    while CALLS.load(SeqCst) > OWN_CALLS.get() && PROCESS.load(SeqCst) == std::process::id() {
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Puts the wait ahead of the destructors that LLVM has registered so far.
///
/// A handler cannot be removed, so only the early calls and ever fewer of the later ones add one.
pub fn precede_destructors() {
    const EARLY_CALLS: usize = 64;
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let count = COUNT.fetch_add(1, SeqCst);
    if count < EARLY_CALLS || count.is_power_of_two() {
        atexit(begin);
    }
}

/// Sees to the destructors of a library that has just been loaded. It is an error if some may have run already.
///
/// # Safety
/// The address is in the library, which stays loaded.
#[allow(unused_variables, reason = "only some systems need the address")]
pub unsafe fn guard_library(address: usize) -> Result<(), String> {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
    {
        extern "C" fn ignore(_destructor: usize, _object: usize, _library: usize) -> c_int {
            0
        }
        // SAFETY: it has that function's signature, and an object that is never destroyed does no harm.
        unsafe { super::imports::redirect(address, c"__cxa_atexit", ignore as *const () as usize) };
    }
    precede_destructors();
    Delay::new().map(drop)
}

/// The exiting thread's thread-local destructors run before every exit handler, even those that a library registers
/// while it is being loaded. The main thread may never use this crate, so it gets its destructor before `main`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[used]
#[unsafe(link_section = ".init_array")]
static WATCH_MAIN_THREAD: extern "C" fn() = {
    struct Watch;

    impl Drop for Watch {
        fn drop(&mut self) {
            begin();
        }
    }

    extern "C" fn watch() {
        thread_local!(static WATCH: Watch = const { Watch });
        // In a shared library it is the loading thread that gets here, whose end need not be the process's.
        if nix::unistd::gettid() == nix::unistd::getpid() {
            WATCH.with(|_| ());
        }
    }
    watch
};
