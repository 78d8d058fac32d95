//! Moving elements between views and the host.

use ka_macros::kernel;

use super::{Allocation, HostCopy, Storage, View, require_count};
use crate::item::Item;
use crate::space::Region;
use crate::types::{Element, decode, encode, layout};
use crate::{Result, bail};

#[kernel]
fn copy<T: Element, const N: usize>(item: Item<N>, to: &mut View<T, N>, from: &View<T, N>) {
    let (at, [target, source]) = (item.global(), [to.origin(), from.origin()]);
    let shifted = |origin: [isize; N]| -> [isize; N] { std::array::from_fn(|axis| origin[axis] + at[axis]) };
    to[shifted(target)] = from[shifted(source)];
}

impl<T: Element, const N: usize> View<T, N> {
    /// Waits for the launches that write the view, and gives its elements in row-major order, halo included.
    ///
    /// If a fault has marked the array, that fault is the error.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let Storage::Device(allocation) = &self.header().storage else {
            return Ok(self.region().indices().map(|index| self[index]).collect());
        };
        let queue = &allocation.queue;
        drop(queue.settled_faults()?);
        if let Some(fault) = allocation.mark.get() {
            return Err(fault.report());
        }
        let Some(offset) = self.contiguous_offset() else {
            let mut packed = queue.zeros(self.shape())?;
            packed.copy_from(self)?;
            return packed.to_vec();
        };
        // SAFETY: the bytes are the view's, and it is borrowed.
        decode(self.len(), |bytes| unsafe { queue.backend().read(&*allocation.memory, offset, bytes) })
    }

    /// As [`to_vec`](Self::to_vec), as a view on the host with the same indices.
    pub fn read(&self) -> Result<HostCopy<T, N>> {
        Ok(HostCopy::new(self.shape(), self.to_vec()?).with_origin(self.origin()))
    }

    /// Overwrites the elements with these values, in row-major order.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        require_count(&self.shape(), values.len())?;
        let Some(allocation) = self.allocation() else {
            self.region().indices().zip(values).for_each(|(index, value)| self[index] = *value);
            return Ok(());
        };
        let Some(offset) = self.contiguous_offset() else {
            let packed = allocation.queue.upload_shaped(self.shape(), values)?;
            return self.copy_from(&packed);
        };
        // SAFETY: the bytes are the view's, and it is borrowed uniquely.
        unsafe { allocation.queue.backend().write(&*allocation.memory, offset, &encode(values)) }?;
        self.overwritten();
        Ok(())
    }

    /// Gives every element this value.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let Some(queue) = self.allocation().map(|allocation| allocation.queue.clone()) else {
            return self.write(&vec![value; self.len()]);
        };
        let mut everywhere = queue.upload_shaped([1; N], &[value])?;
        (everywhere.0.shape, everywhere.0.strides) = (self.shape(), [0; N]);
        self.copy_from(&everywhere)
    }

    /// Overwrites the elements with those of a view of the same shape, on any device. The origins may differ.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        if self.shape() != source.shape() {
            bail!(InvalidArgument, "{source:?} cannot be copied to {self:?}, which has another shape");
        }
        let queues =
            self.allocation().zip(source.allocation()).filter(|(ours, theirs)| ours.queue.is_same(&theirs.queue));
        let Some(queue) = queues.map(|(ours, _)| ours.queue.clone()) else { return self.write(&source.to_vec()?) };
        // Compiling comes first, so that an error leaves the mark of a fault in place.
        let region = Region::new(self.shape());
        let kernel = queue.compile(region, copy(self, source))?;
        self.overwritten();
        kernel.launch(region, copy(self, source)).map(drop)
    }

    /// Removes the mark of a fault from the array, so that what the faulty launch left in it can be read.
    pub fn clear_fault(&mut self) {
        if let Some(allocation) = self.allocation() {
            allocation.queue.faults().clear(&allocation.mark);
        }
    }

    /// A fault's mark goes when nothing is left of what it spoilt.
    fn overwritten(&mut self) {
        if self.allocation().is_some_and(|allocation| allocation.len == self.len()) {
            self.clear_fault();
        }
    }

    fn allocation(&self) -> Option<&Allocation> {
        if let Storage::Device(allocation) = &self.header().storage { Some(allocation) } else { None }
    }

    /// The byte at which the elements start, if they lie one after another.
    fn contiguous_offset(&self) -> Option<usize> {
        let (header, shape) = (self.header(), self.shape());
        let is_packed = |axis: usize| {
            shape[axis] == 1 || header.strides[axis] == shape[axis + 1..].iter().product::<usize>() as isize
        };
        (self.is_empty() || (0..N).all(is_packed)).then(|| header.first * layout(&T::ty()).size as usize)
    }
}
