//! Compares a launch with the kernel as rustc compiled it, the *original*.
//!
//! The device's results alone will not do: its math functions have other last bits than the standard library's, it may
//! fuse, and its items reach an atomic in any order. So the kernel is lowered once more as a *reference*, which does
//! not fuse and calls the standard library's math. One item at a time, the reference is interpreted on one copy of the
//! arrays and the original runs on another, and what they wrote must have the same bits. Where none of the three
//! causes applies, the device's own results must have those bits too.

mod budget;
mod copies;
mod interpreter;
mod items;
mod original;
mod reference;
mod std_math;

use std::sync::Arc;
use std::sync::atomic::Ordering;

pub use self::copies::Codec;
pub use self::original::print_once;
pub(crate) use self::original::{Original, copied_element, is_running_original};
pub(crate) use self::reference::Reference;
pub(crate) use self::std_math::StdFunction;

use self::budget::BYTES_PER_STEP;
use self::copies::ViewCopy;
use self::interpreter::{Interpreter, Stop};
use self::items::Items;
use self::original::{Host, Panic};
use crate::Queue;
use crate::array::Allocation;
use crate::ir::Location;
use crate::launch::instance::{Instance, Request};
use crate::space::Space;
use crate::types::Flat;

/// The most that is copied for one launch. It takes up to three times as much memory.
const MAX_BYTES: usize = 1 << 30;

/// Why a launch, or the rest of it, is not compared.
type Skipped = String;

/// What a launch is given, copied before it runs.
pub(crate) struct Comparison<'a> {
    reference: &'a Reference,
    items: Items<'a>,
    views: Vec<ViewCopy>,
    /// The arguments' words, for the copies.
    words: Vec<u64>,
}

fn note_skipped(kernel: &str, reason: &str) {
    tracing::info!(target: "ka", kernel, reason, "not compared with rustc's build");
}

impl<'a> Comparison<'a> {
    /// Copies the arguments of a launch that is about to start, unless it cannot be compared.
    pub fn prepare(
        queue: &Queue,
        instance: &Instance,
        reference: Result<&'a Reference, &Skipped>,
        space: &Space<'a>,
        flat: &Flat,
    ) -> Option<Self> {
        let prepare = || {
            let reference = reference?;
            if reference.has_aborted.load(Ordering::Relaxed) {
                return Err("it has panicked on the host, and this build cannot unwind".to_owned());
            }
            if !reference.budget.lock().admit() {
                return Err("its earlier launches took long to compare".to_owned());
            }
            let request = Request { space, words: &flat.words, arrays: &[] };
            let group = space.group.unwrap_or_else(|| instance.default_shape(queue.backend(), &request));
            let items = Items::new(space, group, instance.lowered.edges).map_err(|error| error.to_string())?;
            let (mut words, mut room) = (flat.words.to_vec(), MAX_BYTES);
            let views = reference.views.iter().zip(flat.views.iter());
            let views = views.map(|(ty, storage)| ViewCopy::new(queue, ty, storage, &mut words, &mut room));
            let views = views.collect::<Result<_, Skipped>>()?;
            reference.budget.lock().spend((MAX_BYTES - room) / BYTES_PER_STEP);
            Ok(Self { reference, items, views, words })
        };
        prepare().inspect_err(|reason| note_skipped(&instance.lowered.kernel.name, reason)).ok()
    }

    /// Describes the first difference, if there is one. With `has_run`, the device has run the launch.
    ///
    /// # Safety
    /// `original` is the launch's call, and its arguments are not used until this returns.
    pub unsafe fn finish(mut self, original: &dyn Original, has_run: bool) -> Option<String> {
        let reference = self.reference;
        let (is_exact, is_spoilt) = (has_run && reference.is_exact, self.views.iter().any(ViewCopy::is_marked));
        let outcome = if has_run && is_spoilt {
            Err("it has a fault already".to_owned())
        } else {
            // SAFETY: the device types among the arguments are numbers, arrays and references to these, as are the
            // captures of a `func!` and the fields of a mapping. None is tied to a thread.
            unsafe { original::on_own_thread(reference, move |host| self.run(host, original, is_exact)) }
        };
        outcome.unwrap_or_else(|reason| {
            note_skipped(&reference.kernel.name, &reason);
            None
        })
    }

    /// Gives the allocations that the launch may write, and `None` for a view of host memory.
    pub fn written(&self) -> Vec<Option<Arc<Allocation>>> {
        self.views.iter().filter(|view| view.ty.is_writable).map(|view| view.allocation().cloned()).collect()
    }

    fn run(&mut self, host: &Host, original: &dyn Original, mut is_exact: bool) -> Result<Option<String>, Skipped> {
        let Self { reference, items, views, words } = self;
        let (mut interpreter, mut touched, mut excused) = (Interpreter::new(reference, words), Vec::new(), 0_usize);
        host.serve(reference, views);
        let first = reference.budget.lock().next_item % items.count;
        for number in (first..items.count).chain(0..first) {
            let place = items.place(number);
            let ending = interpreter.run(&place, views);
            touched.clear();
            touched.extend(interpreter.stores.iter().map(|&(view, element, _)| (view, element)));
            match ending {
                Err(Stop::OutOfSteps) => {
                    reference.budget.lock().next_item = number;
                    return Err(format!("it is too long, so only the items from number {first} to {number} were"));
                }
                Err(Stop::Fault) => {
                    // In another order of items, or with other last bits, the device need not have met this fault.
                    touched.iter().for_each(|&(view, element)| views[view].take_from_host(element));
                    (is_exact, excused) = (false, excused + 1);
                    continue;
                }
                Ok(()) => is_exact &= !interpreter.is_in_doubt,
            }
            // SAFETY: `finish` has the caller's promise.
            let panic = unsafe { host.run(original, items, place, interpreter.is_in_doubt, &mut touched) }.err();
            let has_difference = || touched.iter().find(|&&(view, element)| views[view].differs_on_host(element));
            if panic.is_none() && has_difference().is_none() {
                touched.iter().for_each(|&(view, element)| views[view].note_writer(element, number));
                continue;
            }
            if !interpreter.is_in_doubt && !panic.as_ref().is_some_and(Panic::is_overflow) {
                return Ok(Some(match (panic, has_difference()) {
                    (None, Some(&(view, element))) => {
                        let mut stores = interpreter.stores.iter().rev();
                        let at = stores.find(|store| (store.0, store.1) == (view, element)).map(|store| store.2);
                        let item = host.global_index(items, place);
                        reference.blame(&views[view].describe_on_host(element), item.as_deref(), at)
                    }
                    (panic, _) => panic.map(|panic| panic.describe(&reference.kernel.name)).unwrap_or_default(),
                }));
            }
            for &(view, element) in &touched {
                views[view].give_to_host(element);
                views[view].note_writer(element, number);
            }
            excused += 1;
        }
        if excused > 0 {
            let reason = format!("{excused} of its items fault, overflow, or use what Rust leaves unspecified");
            note_skipped(&reference.kernel.name, &reason);
        }
        for view in views.iter().filter(|view| is_exact && view.ty.is_writable) {
            if let Some((difference, writer)) = view.difference_on_device().map_err(|error| error.to_string())? {
                let item = writer.and_then(|number| host.global_index(items, items.place(number)));
                return Ok(Some(reference.blame(&difference, item.as_deref(), None)));
            }
        }
        Ok(None)
    }
}

impl Reference {
    /// A fault's message. Without a line of its own, it gives the kernel's.
    fn blame(&self, what: &str, item: Option<&[isize]>, at: Option<Location>) -> String {
        let item = item.map_or("an item".to_owned(), |index| format!("item {index:?}"));
        format!("{what}, in {item} of {} at {}", self.kernel.name, at.unwrap_or(self.at))
    }
}
