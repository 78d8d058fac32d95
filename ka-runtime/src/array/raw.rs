//! Arrays to and from other libraries that use the same device.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Allocation, Array, Header, Storage, View, element_count};
use crate::backend::Memory;
use crate::check::Strided;
use crate::launch::fault::Effect;
use crate::queue::{Block, Footprint};
use crate::types::{Element, element_bytes};
use crate::{Queue, Result, bail};

/// A view that is to be lent to another library. [`View::loan`] and [`View::loan_mut`] make one.
pub struct Loan<'a>(Result<RawView<'a>, String>);

/// Where a lent view's elements are. See [`Queue::lend`].
pub struct RawView<'a> {
    allocation: &'a Allocation,
    first: usize,
    shape: &'a [usize],
    strides: &'a [isize],
    is_contiguous: bool,
    is_mutable: bool,
}

impl<'a> RawView<'a> {
    /// The device's address of the first element: a `CUdeviceptr`, or on the CPU a pointer with exposed provenance.
    /// wgpu has none.
    pub fn address(&self) -> Option<u64> {
        Some(self.allocation.queue.backend().address(self.memory())? + self.offset() as u64)
    }

    /// The backend's memory, which may be larger than the array.
    pub fn memory(&self) -> &'a Memory {
        self.allocation.memory()
    }

    /// The byte of that memory at which the first element starts.
    pub fn offset(&self) -> usize {
        self.first * self.element_bytes()
    }

    /// The size of an element, in the library's [layout](crate::Element).
    pub fn element_bytes(&self) -> usize {
        self.allocation.element_bytes
    }

    /// The size on each axis.
    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    /// How many elements apart the neighbours on each axis lie.
    pub fn strides(&self) -> &'a [isize] {
        self.strides
    }

    /// The size of all the elements, if they lie one after another in row-major order.
    pub fn contiguous_bytes(&self) -> Option<usize> {
        self.is_contiguous.then(|| self.shape.iter().product::<usize>() * self.element_bytes())
    }

    /// Whether the elements may be written.
    pub fn is_mutable(&self) -> bool {
        self.is_mutable
    }

    /// Makes sure that the memory never holds anything but this array, for a library that can keep a handle to it.
    pub fn keep_from_reuse(&self) {
        self.allocation.block.is_kept.store(false, Ordering::Relaxed);
    }
}

/// The bytes that the elements of an array of this shape take on a device.
pub fn array_bytes<T: Element>(shape: &[usize]) -> Result<usize> {
    match element_count(shape)?.checked_mul(element_bytes::<T>()) {
        Some(bytes) => Ok(bytes),
        None => bail!(InvalidArgument, "an array of shape {shape:?} has more bytes than a `usize` can count"),
    }
}

impl<T: Element, const N: usize> View<T, N> {
    /// The view for [`Queue::lend`], to be read.
    pub fn loan(&self) -> Loan<'_> {
        self.loan_as(false)
    }

    /// The view for [`Queue::lend`], to be read and written.
    pub fn loan_mut(&mut self) -> Loan<'_> {
        self.loan_as(true)
    }

    fn loan_as(&self, is_mutable: bool) -> Loan<'_> {
        let (header, is_contiguous) = (self.header(), self.is_contiguous());
        let (first, shape, strides) = (header.first, &header.shape, &header.strides);
        let raw = header.allocation().map(|allocation| RawView {
            allocation,
            first,
            shape,
            strides,
            is_contiguous,
            is_mutable,
        });
        Loan(raw.ok_or_else(|| self.to_string()))
    }
}

impl Queue {
    /// Lends views to another library, such as cuFFT or MPI, as if it were a launch on this queue.
    ///
    /// What `work` puts on this queue's stream, or submits to its wgpu queue, comes after all earlier work that
    /// conflicts with it, and before all later. To use the memory in any other way it first calls
    /// [`synchronize`](Self::synchronize), and is done when it returns. Faults spread to the mutable views.
    /// A [`Recording`](crate::Recording) that another thread replays meanwhile waits for the loan, if it conflicts.
    pub fn lend<'a, R, const K: usize>(
        &self,
        loans: [Loan<'a>; K],
        work: impl FnOnce([&RawView<'a>; K]) -> R,
    ) -> Result<R> {
        self.refuse_while_recording("lend an array")?;
        let mut views = Vec::with_capacity(K);
        for Loan(view) in loans {
            let view = match view {
                Ok(view) => view,
                Err(view) => bail!(InvalidArgument, "{view} is on no device, so it cannot be lent from one"),
            };
            view.allocation.require_device(self, format_args!("the lent array"))?;
            if let Some(flags) = view.allocation.written_flags().filter(|_| view.is_mutable) {
                let axes = view.shape.iter().copied().zip(view.strides.iter().copied()).collect();
                let _turn = self.between_replays();
                // SAFETY: the view is borrowed uniquely, and replays are held off.
                unsafe { flags.set(self.backend(), &Strided { first: view.first, axes }) }?;
            }
            views.push(view);
        }
        let access = |view: &RawView<'a>| {
            let axes = view.shape.iter().copied().zip(view.strides.iter().copied());
            view.allocation.access(Footprint::of(view.first, axes), view.is_mutable)
        };
        let mark = |view: &RawView| view.allocation.mark.clone();
        let (reads, writes) =
            (views.iter().map(mark).collect(), views.iter().filter(|view| view.is_mutable).map(mark).collect());
        let accesses = || views.iter().map(access).collect();
        let _loan = self.device.loans.open(accesses());
        // This waits for a replayed launch that has begun on the host.
        drop(self.between_replays());
        self.in_order(
            accesses,
            |_| Some(Effect { checked: None, reads, writes, overwrites: false }),
            |backend| backend.flush().map(|()| work(std::array::from_fn(|number| &views[number]))),
        )
    }

    /// An array of this shape in a backend's own memory. The backends' typed functions call this.
    ///
    /// # Safety
    /// The memory is of this queue's backend and has room for the elements, and any work that uses it is in this
    /// queue's order.
    pub unsafe fn adopt_memory<T: Element, const N: usize>(
        &self,
        memory: Box<Memory>,
        shape: [usize; N],
    ) -> Result<Array<T, N>> {
        let allocation =
            Allocation::of_block(self, Block::foreign(self, memory), element_count(&shape)?, element_bytes::<T>());
        self.in_order(|| vec![allocation.block.whole(true)], |()| None, |_| Ok(()))?;
        Ok(Array(Header::dense(Storage::Device(Arc::new(allocation)), shape)))
    }
}

impl<T: Element, const N: usize> Array<T, N> {
    /// The backend's memory, which starts with the elements and may be larger. The backends' typed functions call this.
    ///
    /// It waits for the work on the array, and returns its fault. What a recording shares is copied.
    pub fn into_memory(self) -> Result<Box<Memory>> {
        let Some(allocation) = self.0.allocation().cloned() else { unreachable!("an array is on a device") };
        let queue = allocation.queue.clone();
        queue.refuse_while_recording("give an array away")?;
        if Arc::strong_count(&allocation) > 2 || allocation.owner.is_some() {
            return self.to_array()?.into_memory();
        }
        queue.verdict(&allocation.mark, || vec![allocation.block.whole(true)])?.report(&queue)?;
        queue.backend().wait()?;
        drop(self);
        Arc::into_inner(allocation).map_or_else(|| unreachable!("nothing else has it"), Allocation::into_memory)
    }
}
