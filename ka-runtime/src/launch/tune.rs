//! Finds the fastest group shape by timing launches on copies of the views that they write.

use std::sync::Arc;
use std::time::Duration;

use super::fault::Fault;
use super::instance::{Instance, Request};
use super::start::Launch;
use crate::array::{Allocation, CopyView};
use crate::space::{MAX_RANK, Shape, Space};
use crate::types::LaunchWords;
use crate::{Queue, Result};

const SIZES: [usize; 6] = [256, 128, 512, 64, 1024, 32];
/// The lengths of a group's rows that are tried, beside the whole group.
const ROWS: [usize; 4] = [16, 32, 64, 128];
/// How often each shape is timed after its first launch, which may be slow for reasons of its own.
const ROUNDS: usize = 3;
/// A copy starts at a multiple of this many elements of its array, so that its rows are aligned as the array's are.
const ALIGNED_ELEMENTS: usize = 128;

/// The arguments of the trials: a launch's own, with scratch memory in place of each array that it may write.
struct Scratch {
    arrays: Vec<Arc<Allocation>>,
    words: Vec<u64>,
}

impl Scratch {
    /// The views of one array share one memory, which reaches from their lowest element to their highest.
    fn new(queue: &Queue, Instance { lowered, .. }: &Instance, request: &Request) -> Result<Self> {
        let mut scratch =
            Self { arrays: request.arrays.iter().copied().cloned().collect(), words: request.words.to_vec() };
        for (number, array) in request.arrays.iter().enumerate() {
            if !lowered.kernel.buffers[number].writable || !Arc::ptr_eq(array, &scratch.arrays[number]) {
                continue;
            }
            let views = || (0..request.arrays.len()).filter(|view| Arc::ptr_eq(request.arrays[*view], array));
            let spans = views().filter_map(|view| lowered.views[view].footprint(request.words).span());
            let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
            let skipped = span.start - span.start % ALIGNED_ELEMENTS;
            let copy = Allocation::new(queue, span.end - skipped, array.element_bytes, false)?;
            for view in views() {
                let base = &mut scratch.words[lowered.views[view].base as usize];
                (scratch.arrays[view], *base) = (copy.clone(), base.wrapping_sub(skipped as u64));
            }
        }
        Ok(scratch)
    }

    /// Gives each view its values. Other elements of the arrays are not read, since other threads may be writing them.
    fn restore(&self, queue: &Queue, instance: &Instance, request: &Request, copiers: &[CopyView]) -> Result<()> {
        for (number, (copy, array)) in self.arrays.iter().zip(request.arrays).enumerate() {
            if !Arc::ptr_eq(copy, array) {
                copiers[number](
                    queue,
                    instance.lowered.views[number],
                    (copy, &self.words),
                    (&array.unwatched(), request.words),
                )?;
            }
        }
        Ok(())
    }
}

/// The shapes that are worth a try, the runtime's own choice first.
fn candidates(queue: &Queue, instance: &Instance, request: &Request) -> Vec<Shape> {
    let (backend, space) = (queue.backend(), request.space);
    let mut shapes = vec![instance.default_shape(backend, request)];
    if queue.description().limits.runs_rows && !instance.can_tell_its_group() {
        return shapes;
    }
    for size in SIZES {
        let mut of_size = vec![instance.shape_of_size(backend, space, size)];
        if space.rank > 1 && !space.is_listed() {
            of_size.extend(ROWS.into_iter().filter(|row| *row < size).chain([size]).map(|row| {
                let mut shape = [1; MAX_RANK];
                (shape[space.rank - 2], shape[space.rank - 1]) = (size / row, row);
                shape
            }));
        }
        of_size.retain(|shape| instance.suits(space, shape));
        of_size.into_iter().for_each(|shape| shapes.extend((!shapes.contains(&shape)).then_some(shape)));
    }
    shapes
}

impl Queue {
    /// The group shape with which a launch is fastest. One with which it fails or faults is passed over.
    pub(super) fn fastest_group(
        &self,
        instance: &Arc<Instance>,
        request: &Request,
        copiers: &[CopyView],
    ) -> Result<Shape> {
        self.refuse_while_recording("tune a kernel")?;
        let shapes = candidates(self, instance, request);
        if shapes.len() == 1 || request.space.is_empty() {
            return Ok(shapes[0]);
        }
        let scratch = Scratch::new(self, instance, request)?;
        let (arrays, words) = (&Vec::from_iter(&scratch.arrays), &scratch.words);
        let time = |shape: Shape| {
            let space = &Space { group: Some(shape), ..*request.space };
            let plan = &self.backend().prepare(instance, &Request { space, words, arrays })?;
            self.device.cache.note_use(&plan.variant);
            let launch = Launch { instance, plan, space, arrays, overwrites: false };
            let once = || {
                // The time may depend on the values.
                scratch.restore(self, instance, request, copiers)?;
                self.trial(&launch, words)
            };
            once()?;
            (0..ROUNDS).try_fold(Duration::MAX, |least, _| Ok(least.min(once()?)))
        };
        let (mut best, mut refusal) = (None, None);
        for shape in shapes {
            match time(shape) {
                Ok(time) if best.is_none_or(|(least, _)| time < least) => best = Some((time, shape)),
                Ok(_) => {}
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        best.map_or_else(|| refusal.map_or(Ok([1; MAX_RANK]), Err), |(_, shape)| Ok(shape))
    }

    /// Times a launch that prints nothing, and whose fault nobody else hears of.
    fn trial(&self, launch: &Launch, arguments: &[u64]) -> Result<Duration> {
        let (extras, mut words) = (launch.extras(self.backend(), true)?, LaunchWords::default());
        arguments.iter().for_each(|word| words.push(*word));
        let timed = |backend: &dyn crate::backend::Backend| {
            let (_turn, start) = (self.between_replays(), backend.clock()?);
            // SAFETY: the call borrows what is read, and what is written is a copy that only this thread has.
            let fault = unsafe { launch.run(self, None, &extras, &mut words) }?;
            Ok((backend.clock()?.since(&*start)?, fault.or(extras.fault(backend)?)))
        };
        match self.in_order(|| launch.accesses(arguments), |_| None, timed)? {
            (time, None) => Ok(time),
            (_, Some(raw)) => Err(Fault::new(&launch.instance.lowered, arguments, None, &raw).report()),
        }
    }
}
