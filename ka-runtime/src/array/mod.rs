//! Arrays on a device, and views of them.

mod guard;
mod transfer;
mod view;

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub use guard::{HostCopy, Slice, SliceMut};
pub use view::{View, ViewIndex};

use self::view::Header;
use crate::backend::Memory;
use crate::launch::fault::Mark;
use crate::types::{DeviceType, Element, Flat, Ty, encode, layout};
use crate::{Queue, Region, Result, bail};

/// Memory on a device.
pub(crate) struct Allocation {
    pub memory: Box<Memory>,
    /// How many elements it holds.
    pub len: usize,
    pub mark: Arc<Mark>,
    /// After the memory, so that the backend outlives it.
    pub queue: Queue,
}

impl Allocation {
    fn zeroed(queue: &Queue, len: usize, bytes: usize) -> Result<Self> {
        Ok(Self { memory: queue.backend().allocate(bytes)?, len, mark: Arc::default(), queue: queue.clone() })
    }

    pub fn with_bytes(queue: &Queue, len: usize, bytes: &[u8]) -> Result<Self> {
        let allocation = Self::zeroed(queue, len, bytes.len())?;
        // SAFETY: the memory has this size, and nothing else has seen it yet.
        unsafe { queue.backend().write(&*allocation.memory, 0, bytes) }?;
        Ok(allocation)
    }
}

/// Where a view's elements are.
#[derive(Clone)]
pub(crate) enum Storage {
    Device(Arc<Allocation>),
    /// The address, with its provenance exposed, of elements that the view's owner keeps alive.
    Host(usize),
}

/// An `N`-dimensional array that owns its memory on a device. It derefs to a [`View`], as `Vec` does to a slice.
///
/// [`Queue::upload`], [`Queue::upload_shaped`] and [`Queue::zeros`] make one.
pub struct Array<T, const N: usize = 1>(Header<T, N>);

impl<T, const N: usize> Array<T, N> {
    /// The same array, with its first element at `origin`. A halo of one starts at -1.
    #[must_use]
    pub fn with_origin(mut self, origin: [isize; N]) -> Self {
        self.0.origin = origin;
        self
    }
}

impl<T, const N: usize> Deref for Array<T, N> {
    type Target = View<T, N>;

    #[inline]
    fn deref(&self) -> &View<T, N> {
        self.0.view()
    }
}

impl<T, const N: usize> DerefMut for Array<T, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut View<T, N> {
        self.0.view_mut()
    }
}

impl<T, const N: usize> fmt::Debug for Array<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

// SAFETY: it is flattened as its view is.
unsafe impl<T: Element, const N: usize> DeviceType for Array<T, N> {
    fn ty() -> Ty {
        View::<T, N>::ty()
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        (**self).flatten(flat);
    }
}

/// How many elements a shape has.
fn element_count(shape: &[usize]) -> Result<usize> {
    // An empty array's other axes still make strides.
    let product =
        shape.iter().try_fold(1, |count: isize, extent| count.checked_mul(isize::try_from(*extent.max(&1)).ok()?));
    match product {
        Some(count) => Ok(if shape.contains(&0) { 0 } else { count as usize }),
        None => bail!(InvalidArgument, "an array of shape {shape:?} has more elements than an `isize` can count"),
    }
}

/// Checks that there is one value for each element of a shape.
fn require_count(shape: &[usize], values: usize) -> Result<()> {
    let count = element_count(shape)?;
    if count != values {
        bail!(InvalidArgument, "an array of shape {shape:?} has {count} elements, but {values} values were given");
    }
    Ok(())
}

impl Queue {
    /// A new array of this shape whose bytes are all zero: numbers are zero, and an enum holds its first variant.
    pub fn zeros<T: Element, const N: usize>(&self, shape: [usize; N]) -> Result<Array<T, N>> {
        let (len, size) = (element_count(&shape)?, layout(&T::ty()).size as usize);
        let Some(bytes) = len.checked_mul(size).filter(|bytes| isize::try_from(*bytes).is_ok()) else {
            bail!(OutOfMemory, "no device has room for {len} elements of {size} bytes");
        };
        Ok(Array(Header::dense(Storage::Device(Arc::new(Allocation::zeroed(self, len, bytes)?)), shape)))
    }

    /// As [`zeros`](Self::zeros), with the indices of a region, such as another array's.
    pub fn zeros_over<T: Element, const N: usize>(&self, region: Region<N>) -> Result<Array<T, N>> {
        Ok(self.zeros(region.shape())?.with_origin(region.origin()))
    }

    /// A new array with the indices of a region, and the values that a function on the host gives for them.
    pub fn tabulate<T: Element, const N: usize>(
        &self,
        region: Region<N>,
        value: impl FnMut([isize; N]) -> T,
    ) -> Result<Array<T, N>> {
        let (mut values, len) = (Vec::new(), element_count(&region.shape())?);
        if values.try_reserve_exact(len).is_err() {
            bail!(OutOfMemory, "the host has no room for {len} elements of {} bytes", size_of::<T>());
        }
        values.extend(region.indices().map(value));
        Ok(self.upload_shaped(region.shape(), &values)?.with_origin(region.origin()))
    }

    /// A new one-dimensional array with these values.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Array<T>> {
        self.upload_shaped([values.len()], values)
    }

    /// A new array of this shape with these values, in row-major order.
    pub fn upload_shaped<T: Element, const N: usize>(&self, shape: [usize; N], values: &[T]) -> Result<Array<T, N>> {
        require_count(&shape, values.len())?;
        let allocation = Allocation::with_bytes(self, values.len(), &encode(values))?;
        Ok(Array(Header::dense(Storage::Device(Arc::new(allocation)), shape)))
    }
}
