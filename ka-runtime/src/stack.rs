//! Stack for work that recurses as deeply as a kernel nests.
//!
//! A caller's thread may have as little as 256 KiB. Work that needs more than half of that runs on a thread that is
//! started for it, with a stack sized for that kernel.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Deref;

use tracing::subscriber::NoSubscriber;
use tracing::{Span, dispatcher};

use crate::ir::{self, Kernel};
use crate::{Result, bail};

/// How much of a thread's stack may be used if its size is unknown.
pub const CALLER_BYTES: usize = 128 << 10;
/// What a walk over the IR may use for each level of nesting. The proof's is the largest.
const WALK_LEVEL_BYTES: usize = 4 << 10;
/// What compiling may use before any nesting. LLVM and the drivers' compilers expect a main thread's 8 MiB.
const COMPILE_BYTES: usize = 8 << 20;
/// What compiling may use for each level, which passes and backends can turn into several.
const COMPILE_LEVEL_BYTES: usize = 16 << 10;
/// What compiling may use for each value, since other compilers recurse along chains of operands.
const COMPILE_VALUE_BYTES: usize = 128;

/// The stack of a thread that this module started.
#[derive(Clone, Copy)]
struct Stack {
    /// An address in its first frame.
    start: usize,
    bytes: usize,
    /// Whether [`is_low`] has said so.
    was_low: bool,
}

thread_local!(static STACK: Cell<Option<Stack>> = const { Cell::new(None) });

impl Stack {
    fn used(self) -> usize {
        self.start.abs_diff(frame_address())
    }
}

#[inline(never)]
fn frame_address() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// The bytes of stack to copy, print, interpret or drop blocks that nest this deep.
pub fn to_walk(depth: usize) -> usize {
    depth * WALK_LEVEL_BYTES
}

/// The bytes of stack to run passes, an emitter and the device's compiler on a kernel.
pub fn to_compile(kernel: &Kernel) -> usize {
    COMPILE_BYTES + ir::depth(&kernel.body) * COMPILE_LEVEL_BYTES + kernel.values.len() * COMPILE_VALUE_BYTES
}

/// Runs `work` with so many bytes of stack: on this thread if it is known to have them.
///
/// # Errors
/// `OutOfMemory` if no thread can be started, and otherwise those of `work`.
#[inline]
pub fn with<T: Send>(bytes: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let left = || STACK.get().map_or(0, |stack| stack.bytes.saturating_sub(stack.used()));
    // With a quarter more, the parts of a job that ask for as much again need no further thread.
    if bytes <= CALLER_BYTES || bytes <= left() { work() } else { on_new_thread(bytes + bytes / 4, work) }
}

/// Runs work whose depth cannot be known beforehand. It gives up when [`is_low`], and is then run again with more.
pub(crate) fn growing<T: Send>(work: impl Fn() -> Result<T> + Sync) -> Result<T> {
    let mut bytes = 2 * COMPILE_BYTES;
    loop {
        let attempt = || Ok(Some(work()).filter(|_| STACK.get().is_some_and(|stack| !stack.was_low)));
        if let Some(result) = on_new_thread(bytes, attempt)? {
            return result;
        }
        bytes = bytes.saturating_mul(2);
    }
}

/// Whether the work of [`growing`] has used a quarter of its stack. The rest is for the recursion between two
/// questions, and for passes over what the work has built.
pub(crate) fn is_low() -> bool {
    let low = STACK.get().filter(|stack| stack.used() > stack.bytes / 4);
    low.inspect(|stack| STACK.set(Some(Stack { was_low: true, ..*stack }))).is_some()
}

#[cold]
fn on_new_thread<T: Send>(bytes: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let (subscriber, span) = (dispatcher::get_default(Clone::clone), Span::current());
    let run = || {
        STACK.set(Some(Stack { start: frame_address(), bytes, was_low: false }));
        // Setting any subscriber would stop `tracing` from passing events on to `log`, in the whole process.
        let _default = (!subscriber.is::<NoSubscriber>()).then(|| dispatcher::set_default(&subscriber));
        span.in_scope(work)
    };
    let builder = std::thread::Builder::new().name("ka compiler".to_owned()).stack_size(bytes);
    std::thread::scope(|scope| match builder.spawn_scoped(scope, run) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => bail!(OutOfMemory, "a kernel needs a thread with {} KiB of stack: {error}", bytes >> 10),
    })
}

/// A value with blocks nested in it, which any thread can drop.
pub struct Nested<T: Send> {
    value: ManuallyDrop<T>,
    depth: usize,
}

impl<T: Send> Nested<T> {
    /// Wraps a value that nests about as deeply as this kernel.
    pub fn like(kernel: &Kernel, value: T) -> Self {
        Self { value: ManuallyDrop::new(value), depth: ir::depth(&kernel.body) }
    }

    /// Wraps a value that holds a kernel.
    pub fn new(value: T, kernel: impl FnOnce(&T) -> &Kernel) -> Self {
        Self { depth: ir::depth(&kernel(&value).body), value: ManuallyDrop::new(value) }
    }

    /// The bytes of stack to walk it.
    pub fn stack_bytes(&self) -> usize {
        to_walk(self.depth)
    }
}

impl<T: Send> Deref for Nested<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Send> Drop for Nested<T> {
    fn drop(&mut self) {
        // If no thread can be started, the value leaks.
        let _ = with(self.stack_bytes(), || {
            // SAFETY: nothing uses the value after this `drop`.
            unsafe { ManuallyDrop::drop(&mut self.value) };
            Ok(())
        });
    }
}
