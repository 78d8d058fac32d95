//! Views of host memory: copying among them, and launching on them.

use std::sync::Arc;

use super::{Allocation, Header, Storage, View};
use crate::space::Region;
use crate::types::Element;
use crate::{Queue, Result};

/// A view of host memory, whatever its element and its rank.
pub(crate) trait HostView {
    /// The view's elements on a device, where the view's words then find them: in place, if that can be.
    fn bring_to(&self, queue: &Queue, words: &mut [u64]) -> Result<Arc<Allocation>>;

    /// Waits for the launch that has written what `bring_to` gave, and makes that the view's values.
    ///
    /// # Safety
    /// The view is borrowed uniquely.
    unsafe fn take_back(&self, allocation: &Arc<Allocation>) -> Result<()>;
}

impl<T: Element, const N: usize> Header<T, N> {
    fn in_place_on(&self, queue: &Queue) -> Option<(Arc<Allocation>, Self)> {
        let first = self.host_pointer().filter(|_| T::SAME_LAYOUT && !self.view().is_empty())?;
        let reaches = || self.axes().map(|(extent, stride)| (extent as isize - 1) * stride);
        let (before, len) =
            (reaches().map(|reach| -reach.min(0)).sum::<isize>(), 1 + reaches().map(isize::abs).sum::<isize>());
        // SAFETY: a launch reaches only the view's elements, which its call borrows, and ends before it returns.
        let allocation =
            Arc::new(unsafe { Allocation::borrowing(queue, first.wrapping_offset(-before), len as usize) }?);
        let all = Header::<T, 1>::dense(Storage::Device(allocation.clone()), [len as usize]);
        Some((allocation, all.with(before, self.origin, self.shape, self.strides)))
    }
}

impl<T: Element, const N: usize> HostView for Header<T, N> {
    fn bring_to(&self, queue: &Queue, words: &mut [u64]) -> Result<Arc<Allocation>> {
        let (allocation, mut header) = match self.in_place_on(queue) {
            Some(in_place) => in_place,
            None => {
                let view = self.view();
                let copy = view.with_values(|values| Allocation::with_values(queue, values))?;
                (copy.clone(), Self::dense(Storage::Device(copy), self.shape))
            }
        };
        header.origin = self.origin;
        let mut words = words.iter_mut();
        header.words(|word| words.next().into_iter().for_each(|place| *place = word));
        Ok(allocation)
    }

    unsafe fn take_back(&self, allocation: &Arc<Allocation>) -> Result<()> {
        if allocation.block.is_foreign() {
            return allocation.mark.report();
        }
        let mut own = self.with(0, self.origin, self.shape, self.strides);
        own.view_mut().copy_from(Self::dense(Storage::Device(allocation.clone()), self.shape).view())
    }
}

impl<T: Element, const N: usize> View<T, N> {
    /// The elements, if they lie one after another in host memory.
    pub(super) fn host_slice(&self) -> Option<&[T]> {
        let first = self.header().host_pointer().filter(|_| self.is_contiguous())?;
        // SAFETY: these are the view's elements, and it is borrowed.
        Some(if self.is_empty() { &[] } else { unsafe { std::slice::from_raw_parts(first, self.len()) } })
    }

    pub(super) fn host_slice_mut(&mut self) -> Option<&mut [T]> {
        let first = self.header().host_pointer().filter(|_| self.is_contiguous())?;
        // SAFETY: these are the view's elements, and it is borrowed uniquely.
        Some(if self.is_empty() { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(first, self.len()) } })
    }

    /// The same elements as host memory, if a device holds them there as the host would.
    pub(super) fn as_host(&self) -> Option<Header<T, N>> {
        let header = self.header();
        let allocation = header.allocation().filter(|allocation| T::SAME_LAYOUT && allocation.written.is_none());
        let allocation = allocation.filter(|allocation| !allocation.queue.may_replay_in_place())?;
        let mut on_host = header.with(0, header.origin, header.shape, header.strides);
        on_host.storage = Storage::Host(allocation.host_pointer()?.expose_provenance());
        Some(on_host)
    }

    /// Gives `work` the elements in row-major order, which are copied only if they must be.
    pub(super) fn with_values<R>(&self, work: impl FnOnce(&[T]) -> Result<R>) -> Result<R> {
        match self.host_slice() {
            Some(values) => work(values),
            None => work(&self.to_vec()?),
        }
    }

    /// Copies from a view of the same shape, and tells whether both are of host memory, as they must be for that.
    pub(super) fn copy_on_host(&mut self, source: &Self) -> bool {
        if self.queue().is_some() || source.queue().is_some() {
            return false;
        }
        if size_of::<T>() == 0 {
            return true;
        }
        let [to, from] = self.header().paired_with(source.header());
        let (Some(target), Some(source), false) = (to.host_pointer(), from.host_pointer(), self.is_empty()) else {
            return true;
        };
        let [(len, to_stride), (_, from_stride)] = [&to, &from].map(|view| view.axes().next_back().unwrap_or((1, 1)));
        let rows = Region::new(std::array::from_fn(|axis| if axis + 1 == N { 1 } else { to.shape[axis] }));
        for row in rows.indices() {
            // SAFETY: all these are elements of the two views, of which the first is borrowed uniquely.
            unsafe {
                let (target, source) = (target.offset(to.steps_to(row)), source.offset(from.steps_to(row)));
                if (to_stride, from_stride) == (1, 1) {
                    target.copy_from_nonoverlapping(source, len);
                } else {
                    (0..len as isize)
                        .for_each(|step| *target.offset(step * to_stride) = *source.offset(step * from_stride));
                }
            }
        }
        true
    }
}
