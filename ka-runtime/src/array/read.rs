//! Reading views on the host, at once or later.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::{Allocation, Header, HostCopy, Storage, View, require_count};
use crate::backend::{Backend, Download};
use crate::check::Strided;
use crate::queue::Verdict;
use crate::types::{Element, decode, decode_into, empty_vec, zeroed_vec};
use crate::{Error, ErrorKind, Queue, Result};

/// A view's elements, one after another on a device, that a queue can now copy to the host.
struct Packed<'a, T, const N: usize> {
    header: Header<T, N>,
    allocation: Arc<Allocation>,
    reader: Queue,
    _turn: crate::launch::Turn<'a>,
}

impl<'a, T: Element, const N: usize> Packed<'a, T, N> {
    fn of(view: &View<T, N>, allocation: &'a Allocation) -> Result<(Self, Verdict)> {
        let (reader, own) = (allocation.queue.reader(), view.header());
        reader.refuse_while_recording("read an array")?;
        if let Some(flags) = allocation.written_flags() {
            let (elements, _turn) =
                (Strided { first: own.first, axes: own.axes().collect() }, reader.between_replays());
            // SAFETY: the view is borrowed, and replays are held off.
            unsafe { flags.require(reader.backend(), elements, &own.origin, &view) }?;
        }
        let header = if view.is_contiguous() {
            own.with(0, own.origin, own.shape, own.strides)
        } else {
            reader.copy_of(view)?.0
        };
        let _turn = allocation.queue.between_replays();
        let Storage::Device(allocation) = header.storage.clone() else { unreachable!("a device's copy is on it") };
        let verdict = reader.verdict(&allocation.mark, || vec![allocation.access(header.footprint(), false)])?;
        Ok((Self { header, allocation, reader, _turn }, verdict))
    }

    fn offset(&self) -> usize {
        self.header.first * self.allocation.element_bytes
    }

    fn to_vec(&self) -> Result<Vec<T>> {
        let (len, backend) = (self.header.view().len(), self.reader.backend());
        let (offset, bytes) = (self.offset(), len * self.allocation.element_bytes);
        if let Some(start) = self.allocation.host_pointer() {
            if !T::SAME_LAYOUT {
                // SAFETY: the bytes are those of a borrowed view or of its copy.
                return decode(unsafe { std::slice::from_raw_parts(start.add(offset), bytes) }, len);
            }
            // Clearing the `Vec` first would take as long as the copy.
            let mut values = empty_vec::<T>(len)?;
            // SAFETY: it has room for those bytes, and any bytes are such elements. The copy has ended on return.
            unsafe {
                if let Some(room) = backend.borrow(values.as_mut_ptr().cast())
                    && backend.copy((&*room, 0), (self.allocation.memory(), offset), bytes)?
                {
                    values.set_len(len);
                    return Ok(values);
                }
            }
        }
        let mut values = zeroed_vec(len)?;
        self.read_into(&mut values).map(|()| values)
    }

    fn read_into(&self, values: &mut [T]) -> Result<()> {
        // SAFETY: the bytes are those of a borrowed view or of its copy, and the reader follows their writers.
        decode_into(values, |bytes| unsafe {
            self.reader.backend().read(self.allocation.memory(), self.offset(), bytes)
        })
    }
}

impl<T: Element, const N: usize> View<T, N> {
    /// Waits for the launches that write the view, and gives its elements in row-major order, halo included.
    ///
    /// If a fault has marked the array, that fault is the error.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let Some(allocation) = self.header().allocation() else {
            let mut values = zeroed_vec(self.len())?;
            return self.read_into(&mut values).map(|()| values);
        };
        let (packed, verdict) = Packed::of(self, allocation)?;
        verdict.report(&packed.reader)?;
        packed.to_vec()
    }

    /// As [`to_vec`](Self::to_vec), into a slice of the view's length.
    pub fn read_into(&self, values: &mut [T]) -> Result<()> {
        require_count(&self.shape(), values.len())?;
        let Some(allocation) = self.header().allocation() else {
            return Header::of_host(values.as_mut_ptr(), self.shape()).view_mut().copy_from(self);
        };
        let (packed, verdict) = Packed::of(self, allocation)?;
        verdict.report(&packed.reader)?;
        packed.read_into(values)
    }

    /// As [`to_vec`](Self::to_vec), as a view on the host with the same indices.
    pub fn read(&self) -> Result<HostCopy<T, N>> {
        Ok(HostCopy::new(self.shape(), self.to_vec()?).with_origin(self.origin()))
    }

    /// As [`to_vec`](Self::to_vec), for one element.
    pub fn get(&self, index: impl crate::ViewIndex<N>) -> Result<T> {
        let Some(steps) = self.steps_within(index) else {
            crate::bail!(InvalidArgument, "index {:?} is outside {self}", index.exact());
        };
        Ok(self.header().with(steps, super::signed(index), [1; N], [1; N]).view().to_vec()?[0])
    }

    /// Starts to copy the elements to the host, as the work so far leaves them, and does not wait.
    ///
    /// The result borrows nothing: later launches may overwrite the view.
    pub fn start_read(&self) -> Result<Reading<T>> {
        let reading = |values, verdict| Reading { values, verdict, len: self.len(), waker: None };
        let Some(allocation) = self.header().allocation() else {
            return Ok(reading(Values::Here(self.to_vec()?), None));
        };
        let (packed, verdict) = Packed::of(self, allocation)?;
        if !packed.reader.description().limits.queued {
            return Ok(reading(Values::Here(packed.to_vec()?), Some((verdict, packed.reader))));
        }
        let (allocation, len) = (&packed.allocation, self.len() * packed.allocation.element_bytes);
        // SAFETY: as in `Packed::read_into`.
        let download = |backend: &dyn Backend| unsafe { backend.download(allocation.memory(), packed.offset(), len) };
        let accesses = || vec![allocation.access(packed.header.footprint(), false)];
        Ok(reading(
            Values::Coming(packed.reader.in_order(accesses, |_| None, download)?.into()),
            Some((verdict, packed.reader)),
        ))
    }

    /// As [`to_vec`](Self::to_vec), but `synchronize` will still return a fault that this does.
    pub(super) fn peek(&self) -> Result<Vec<T>> {
        let Some(allocation) = self.header().allocation() else { return self.to_vec() };
        let (packed, verdict) = Packed::of(self, allocation)?;
        match verdict.fault(&packed.reader)? {
            Some(fault) => Err(fault.error.clone()),
            None => packed.to_vec(),
        }
    }
}

/// A view's elements on their way to the host. [`View::start_read`] makes one.
///
/// It is also a future that any executor can run, and that needs a thread to wait on while it is pending.
#[must_use = "the values come from `wait` or `.await`"]
pub struct Reading<T> {
    values: Values<T>,
    verdict: Option<(Verdict, Queue)>,
    len: usize,
    /// Whom the waiting thread wakes, if there is one.
    waker: Option<Arc<Mutex<Waker>>>,
}

enum Values<T> {
    Here(Vec<T>),
    Coming(Arc<dyn Download>),
}

// It never pins its values.
impl<T> Unpin for Reading<T> {}

impl<T: Element> Reading<T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&self) -> bool {
        self.pending().is_none()
    }

    fn pending(&self) -> Option<&Arc<dyn Download>> {
        if let Values::Coming(download) = &self.values {
            Some(download).filter(|download| !download.has_arrived())
        } else {
            None
        }
    }

    /// Waits for the values, which are in row-major order. If a fault had marked the array, that is the error.
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.finish_as_vec()
    }

    /// As [`wait`](Self::wait), into a slice of the view's length.
    pub fn wait_into(mut self, values: &mut [T]) -> Result<()> {
        require_count(&[self.len], values.len())?;
        self.finish(values)
    }

    fn report(&mut self) -> Result<()> {
        self.verdict.take().map_or(Ok(()), |(verdict, queue)| verdict.report(&queue))
    }

    fn finish_as_vec(&mut self) -> Result<Vec<T>> {
        self.report()?;
        if let Values::Here(values) = &mut self.values {
            return Ok(std::mem::take(values));
        }
        let mut values = zeroed_vec(self.len)?;
        self.finish(&mut values).map(|()| values)
    }

    fn finish(&mut self, values: &mut [T]) -> Result<()> {
        self.report()?;
        match &self.values {
            Values::Here(here) => values.iter_mut().zip(here).for_each(|(to, from)| *to = *from),
            Values::Coming(download) => decode_into(values, |bytes| download.copy_to(bytes))?,
        }
        Ok(())
    }
}

impl<T: Element> Future for Reading<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        // The waker comes first, so that an arrival between the two is not missed.
        self.waker.iter().for_each(|waker| waker.lock().clone_from(context.waker()));
        let Some(download) = self.pending().cloned() else { return Poll::Ready(self.finish_as_vec()) };
        if self.waker.is_none() {
            let waker = Arc::new(Mutex::new(context.waker().clone()));
            self.waker = Some(waker.clone());
            let waiter = std::thread::Builder::new().name("ka reading".to_owned()).spawn(move || {
                // The next poll meets the same failure.
                let _ = download.wait();
                let waker = waker.lock().clone();
                waker.wake();
            });
            if let Err(error) = waiter {
                return Poll::Ready(Err(Error::new(ErrorKind::OutOfMemory, format!("no thread to wait on: {error}"))));
            }
        }
        Poll::Pending
    }
}

impl<T> fmt::Debug for Reading<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reading").field("len", &self.len).finish()
    }
}
