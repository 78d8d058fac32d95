//! Runs a kernel as rustc compiled it, on a thread where views index their copies and nothing is printed.

use std::cell::{Cell, RefCell};
use std::fmt::Arguments;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, mpsc};

use super::copies::{HostView, ViewCopy};
use super::items::Items;
use super::{Reference, Skipped};
use crate::array::Storage;
use crate::item::ItemPlace;

/// A debug build keeps several copies of a kernel's local arrays, which can take half a megabyte.
const STACK_BYTES: usize = 32 << 20;

/// A call of a kernel, whatever its rank and its arguments.
pub(crate) trait Original {
    /// Runs one item with a bitwise copy of the arguments, which it drops.
    ///
    /// # Safety
    /// Nothing else uses the arguments meanwhile, and each `Array` that they own has one count to spare.
    unsafe fn run(&self, item: &ItemPlace);
}

/// The first difference, or why the comparison stopped.
type Outcome = Result<Option<String>, Skipped>;

thread_local! {
    /// Set while the user's code runs.
    static HOST: Cell<*const Host> = const { Cell::new(std::ptr::null()) };
}

/// What the user's code reaches through `HOST`.
pub(super) struct Host {
    views: RefCell<Box<[HostView]>>,
    /// The views and the elements that the item has borrowed mutably.
    touched: RefCell<Vec<(usize, usize)>>,
    /// The item that is running, with its rank and whether it is in doubt.
    item: Cell<(ItemPlace, usize, bool)>,
    /// The kernel's name, and its `has_aborted`.
    kernel: RefCell<(String, Arc<AtomicBool>)>,
    /// Where the last panic was.
    location: Cell<Option<String>>,
    /// Takes the outcome, and whether the thread will end.
    done: mpsc::Sender<(Outcome, bool)>,
}

pub(super) struct Panic {
    message: String,
    location: Option<String>,
    item: Vec<isize>,
}

impl Panic {
    /// Whether a release build would have wrapped and gone on.
    pub fn is_overflow(&self) -> bool {
        let operation = self.message.strip_prefix("attempt to ").and_then(|rest| rest.strip_suffix(" with overflow"));
        operation.is_some_and(|operation| !["divide", "calculate the remainder"].contains(&operation))
    }

    pub fn describe(&self, kernel: &str) -> String {
        let Self { message, location, item } = self;
        let at = location.as_ref().map(|location| format!(" at {location}")).unwrap_or_default();
        format!("only rustc's build of the kernel panics ({message}), in item {item:?} of {kernel}{at}")
    }
}

/// Runs `work` on a new thread, with more stack for the nesting of `reference`, and waits for it.
///
/// # Safety
/// All that `work` holds can be sent to another thread.
pub(super) unsafe fn on_own_thread(reference: &Reference, work: impl FnOnce(&Host) -> Outcome) -> Outcome {
    struct Sent<F>(F);
    // SAFETY: the caller vouches for that.
    unsafe impl<F> Send for Sent<F> {}

    let ((done, outcome), work) = (mpsc::channel(), Sent(work));
    let run = move || {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                with_host(|host| host.on_panic(info)).unwrap_or_else(|| earlier(info))
            }));
        });
        let (views, touched, item, kernel, location) = Default::default();
        let (host, work) = (Host { views, touched, item, kernel, location, done }, work);
        // The receiver waits for this.
        let _ = host.done.send((work.0(&host), true));
    };
    let builder = std::thread::Builder::new()
        .name("ka check".to_owned())
        .stack_size(STACK_BYTES + reference.kernel.stack_bytes());
    // SAFETY: before this returns, the thread has been joined or has stopped for good.
    let thread = unsafe { builder.spawn_unchecked(run) }.map_err(|error| format!("it has no thread: {error}"))?;
    let outcome = outcome.recv();
    if !matches!(outcome, Ok((_, false))) {
        thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
    }
    outcome.map_or(Ok(None), |(outcome, _)| outcome)
}

fn with_host<R>(work: impl FnOnce(&Host) -> R) -> Option<R> {
    // SAFETY: `Host::enter` sets the pointer only while it borrows the `Host`.
    unsafe { HOST.get().as_ref() }.map(work)
}

/// Whether this thread is running a kernel's original.
#[inline]
pub(crate) fn is_running_original() -> bool {
    !HOST.get().is_null()
}

/// What `println!` and its kin become in an original, as the device has printed already.
#[inline]
pub fn print_once(text: Arguments, print: impl FnOnce(Arguments)) {
    if !is_running_original() {
        print(text);
    }
}

/// The copy of a view's element, if the view is an argument of the original that is running.
#[cold]
#[track_caller]
pub(crate) fn copied_element(storage: &Storage, index: &[i128], writes: bool) -> Option<*mut u8> {
    // SAFETY: as in `with_host`.
    let host = unsafe { HOST.get().as_ref() }?;
    let (views, address) = (host.views.borrow(), std::ptr::from_ref(storage).addr());
    // These loops run for each access, often in a debug build, where iterators are slow.
    let (views, mut number): (&[HostView], _) = (&views, 0);
    let view = loop {
        match (views.get(number)?, storage) {
            (view @ HostView { owned: None, .. }, _) if view.address == address => break view,
            (view @ HostView { owned: Some(own), .. }, Storage::Device(other)) if Arc::ptr_eq(own, other) => {
                break view;
            }
            _ => number += 1,
        }
    };
    let (mut element, mut axis) = (0, 0);
    while axis < view.axes.len() {
        let (origin, extent) = view.axes[axis];
        let steps = index[axis] - origin as i128;
        assert!(0 <= steps && steps < extent as i128, "index {index:?} is outside its view");
        (element, axis) = (element * extent + steps as usize, axis + 1);
    }
    if writes {
        let mut touched = host.touched.borrow_mut();
        if touched.last() != Some(&(number, element)) {
            touched.push((number, element));
        }
    }
    Some(view.start.wrapping_add(element * view.size))
}

impl Host {
    /// Makes these the copies that the original indexes. They must outlive its runs.
    pub fn serve(&self, reference: &Reference, views: &[ViewCopy]) {
        self.views.replace(views.iter().map(ViewCopy::host_view).collect());
        self.kernel.replace((reference.kernel.name.clone(), reference.has_aborted.clone()));
    }

    /// Runs one item, and adds the elements that it may have written to `touched`.
    ///
    /// # Safety
    /// The copies are those of the call's arguments, which nothing else uses meanwhile.
    pub unsafe fn run(
        &self,
        original: &dyn Original,
        items: &Items,
        place: ItemPlace,
        is_in_doubt: bool,
        touched: &mut Vec<(usize, usize)>,
    ) -> Result<(), Panic> {
        self.item.set((place, items.rank(), is_in_doubt));
        let outcome = self.enter(|| {
            let Some(item) = items.mapped(place) else { return };
            self.item.set((item, items.rank(), is_in_doubt));
            for owned in self.views.borrow().iter().filter_map(|view| view.owned.clone()) {
                std::mem::forget(owned);
            }
            // SAFETY: the caller vouches for the arguments, and each owned array has just got a count.
            unsafe { original.run(&item) }
        });
        touched.append(&mut self.touched.borrow_mut());
        outcome
    }

    /// The index that an item sees.
    pub fn global_index(&self, items: &Items, place: ItemPlace) -> Option<Vec<isize>> {
        Some(self.enter(|| items.mapped(place)).ok()??.global[..items.rank()].to_vec())
    }

    fn enter<R>(&self, users_code: impl FnOnce() -> R) -> Result<R, Panic> {
        HOST.set(self);
        let outcome = panic::catch_unwind(AssertUnwindSafe(users_code));
        HOST.set(std::ptr::null());
        outcome.map_err(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            self.panic(text.or(payload.downcast_ref::<&str>().copied()))
        })
    }

    fn panic(&self, message: Option<&str>) -> Panic {
        let (place, rank, _) = self.item.get();
        let message = message.unwrap_or("with no message").to_owned();
        Panic { message, location: self.location.take(), item: place.global[..rank].to_vec() }
    }

    /// Stands in for the panic hook. If returning would abort the process, it hands over the outcome and never returns.
    fn on_panic(&self, info: &PanicHookInfo) {
        self.location.set(info.location().map(|at| format!("{}:{}", at.file(), at.line())));
        if cfg!(panic = "unwind") {
            return;
        }
        let (panic, (kernel, has_aborted)) = (self.panic(info.payload_as_str()), &*self.kernel.borrow());
        has_aborted.store(true, Ordering::Relaxed);
        let outcome = match panic.is_overflow() || self.item.get().2 {
            true => Err(panic.describe(kernel)),
            false => Ok(Some(panic.describe(kernel))),
        };
        // The receiver waits for this.
        let _ = self.done.send((outcome, false));
        loop {
            std::thread::park();
        }
    }
}
