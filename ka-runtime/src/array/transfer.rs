//! Overwriting views: from the host, with one value, and from other views.

use std::sync::Arc;

use ka_macros::kernel;

use super::{Allocation, Array, Header, Storage, View, require_count};
use crate::backend::Backend;
use crate::item::Item;
use crate::launch::fault::Effect;
use crate::types::{Element, ViewWords};
use crate::{Queue, Result, bail};

#[kernel]
fn copy<T: Element, const N: usize>(item: Item<N>, to: &mut View<T, N>, from: &View<T, N>) {
    to[item.global()] = from[item.global()];
}

#[kernel]
fn fill<T: Element, const N: usize>(item: Item<N>, to: &mut View<T, N>, value: T) {
    to[item.global()] = value;
}

impl<T: Element, const N: usize> View<T, N> {
    /// Overwrites the elements with these values, in row-major order. The slice is free again on return.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        require_count(&self.shape(), values.len())?;
        self.copy_from(Header::of_host(values.as_ptr(), self.shape()).view())
    }

    /// Gives every element this value.
    pub fn fill(&mut self, value: T) -> Result<()> {
        match self.queue().cloned() {
            Some(queue) => queue.fill(self, value),
            None => self.copy_from(Header::of_host(&value, []).with(0, [0; N], self.shape(), [0; N]).view()),
        }
    }

    /// Overwrites the elements with those of a view of the same shape, on any device. The origins may differ.
    ///
    /// Within a device it does not wait, and a fault's mark is copied too. Otherwise that fault is the error.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        if let Some(queue) = self.queue().cloned() {
            return queue.copy(self, source);
        }
        self.require_shape_of(source)?;
        if self.copy_on_host(source) {
            return Ok(());
        }
        match self.host_slice_mut() {
            Some(values) => source.read_into(values),
            None => self.write(&source.to_vec()?),
        }
    }

    /// A new array with the view's indices and values, on the same device.
    pub fn to_array(&self) -> Result<Array<T, N>> {
        match self.queue() {
            Some(queue) => queue.copy_of(self),
            None => bail!(InvalidArgument, "{} has no device; use `device.copy_of(&view)`", self),
        }
    }

    /// Removes the mark of a fault from the array, so that what the faulty launch left in it can be read.
    pub fn clear_fault(&mut self) {
        if let Some(allocation) = self.header().allocation() {
            // If the device has failed, so will the next read.
            let _ = allocation.queue.log().settle(&allocation.queue);
            allocation.written.iter().filter(|_| allocation.mark.is_set()).for_each(|flags| flags.set_all());
            allocation.mark.set(None);
        }
    }

    /// Whether a fault has marked the array so far.
    pub(crate) fn has_fault(&self) -> bool {
        self.header().allocation().is_some_and(|array| array.mark.is_set())
    }

    fn require_shape_of(&self, source: &Self) -> Result<()> {
        if self.shape() != source.shape() {
            bail!(InvalidArgument, "{} cannot be copied to {}, which has another shape", source, self);
        }
        Ok(())
    }

    /// The array of a view that a queue is to write, and whether the view is all of it.
    fn target_on(&self, queue: &Queue) -> Result<(Arc<Allocation>, bool)> {
        let Some(allocation) = self.header().allocation() else {
            bail!(InvalidArgument, "{} has no queue; call its own `fill` or `copy_from`", self);
        };
        allocation.require_device(queue, format_args!("the array to be written"))?;
        Ok((allocation.clone(), allocation.len == self.len()))
    }
}

impl Queue {
    /// As [`View::fill`], which works on the queue that made the array, on this one.
    pub fn fill<T: Element, const N: usize>(&self, view: &mut View<T, N>, value: T) -> Result<()> {
        let ((target, is_whole), [mut to, _]) = (view.target_on(self)?, view.header().paired_with(view.header()));
        if target.len * target.element_bytes == 0 {
            return self.write_nothing(None, &target, is_whole);
        }
        self.launch_writing(is_whole, to.shape, fill(to.view_mut(), value))
    }

    /// As [`View::copy_from`], which works on the queue that made the written array, on this one.
    pub fn copy<T: Element, const N: usize>(&self, to: &mut View<T, N>, from: &View<T, N>) -> Result<()> {
        to.require_shape_of(from)?;
        let (target, is_whole) = to.target_on(self)?;
        let Some(source) = from.header().allocation().filter(|source| self.is_same_device(&source.queue)) else {
            if from.queue().is_some() {
                // Each replay would write the values that the array has now.
                self.refuse_while_recording("copy from another device")?;
            }
            // An array of the CPU is host memory already, so it needs no copy on the way.
            if let (Some(source), Some(on_host)) = (from.header().allocation(), from.as_host()) {
                source.mark.report()?;
                return self.copy(to, on_host.view());
            }
            let Some(mut on_host) = to.as_host().filter(|_| from.queue().is_some()) else {
                return from.with_values(|values| self.write(to, values));
            };
            on_host.view_mut().copy_from(from)?;
            Effect::of_copy(None, &target.mark, is_whole).apply(None);
            return Ok(());
        };
        if target.len * target.element_bytes == 0 {
            return self.write_nothing(Some(source), &target, is_whole);
        }
        let [mut to, from] = to.header().paired_with(from.header());
        // Only a kernel sees to written flags.
        let needs_kernel = self.is_recording() || target.written.is_some() || source.written.is_some();
        if to.is_contiguous() && from.is_contiguous() && !to.view().is_empty() && !needs_kernel {
            let size = target.element_bytes;
            let accesses = || vec![target.access(to.footprint(), true), source.access(from.footprint(), false)];
            let effect = Effect::of_copy(Some(&source.mark), &target.mark, is_whole);
            // SAFETY: the bytes are those of two views, of which the written one is borrowed uniquely.
            let copy = |backend: &dyn Backend| unsafe {
                backend.copy(
                    (target.memory(), to.first * size),
                    (source.memory(), from.first * size),
                    to.view().len() * size,
                )
            };
            let _turn = self.between_replays();
            if self.in_order(accesses, |is_copied| is_copied.then_some(effect), copy)? {
                return Ok(());
            }
        }
        self.launch_writing(is_whole, to.shape, copy(to.view_mut(), from.view()))
    }

    /// A new array on this device with the indices and the values of a view on any.
    pub fn copy_of<T: Element, const N: usize>(&self, view: &View<T, N>) -> Result<Array<T, N>> {
        let mut array = self.allocate(view.shape(), false)?.with_origin(view.origin());
        array.copy_from(view)?;
        Ok(array)
    }

    /// A fill or a copy of an array without bytes, however many elements it has. Only its mark changes.
    fn write_nothing(&self, source: Option<&Allocation>, target: &Allocation, is_whole: bool) -> Result<()> {
        let effect = Effect::of_copy(source.map(|source| &source.mark), &target.mark, is_whole);
        self.in_order(Vec::new, |()| Some(effect).filter(|_| !self.is_recording()), |_| Ok(()))
    }

    /// `values` has one for each element.
    fn write<T: Element, const N: usize>(&self, view: &mut View<T, N>, values: &[T]) -> Result<()> {
        let has_flags = view.header().allocation().is_some_and(|target| target.written.is_some());
        if !view.is_contiguous() || self.is_recording() || has_flags {
            let packed = Allocation::with_values(self, values)?;
            return self.copy(view, Header::dense(Storage::Device(packed), view.shape()).view());
        }
        let ((target, is_whole), header) = (view.target_on(self)?, view.header());
        let _turn = self.between_replays();
        self.in_order(
            || vec![target.access(header.footprint(), true)],
            |()| Some(Effect::of_copy(None, &target.mark, is_whole)),
            // SAFETY: the bytes are the view's, and it is borrowed uniquely.
            |backend| unsafe { target.write(backend, header.first, values) },
        )
    }
}

/// [`copy_view`] for some element and rank.
pub(crate) type CopyView = fn(&Queue, ViewWords, (&Arc<Allocation>, &[u64]), (&Arc<Allocation>, &[u64])) -> Result<()>;

/// Copies an argument of one launch to the same argument of another. Each is given by its array and its launch's words.
pub(super) fn copy_view<T: Element, const N: usize>(
    queue: &Queue,
    view: ViewWords,
    to: (&Arc<Allocation>, &[u64]),
    from: (&Arc<Allocation>, &[u64]),
) -> Result<()> {
    let [mut to, from] = [to, from].map(|(array, words)| {
        let (mut shape, mut strides) = ([0; N], [0; N]);
        view.axes(words).enumerate().for_each(|(axis, own)| (shape[axis], strides[axis]) = own);
        let all = Header::<T, 1>::dense(Storage::Device(array.clone()), [array.len]);
        all.with(view.first(words) as isize, [0; N], shape, strides)
    });
    queue.copy(to.view_mut(), from.view())
}
