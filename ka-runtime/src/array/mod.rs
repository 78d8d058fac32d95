//! Arrays on a device, and views of them.

mod allocation;
mod guard;
mod header;
mod host;
mod parts;
mod raw;
mod read;
mod transfer;
mod view;
#[cfg(feature = "ndarray")]
mod with_ndarray;

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub(crate) use allocation::{Allocation, Storage};
pub use guard::{HostCopy, Slice, SliceMut};
pub(crate) use host::HostView;
pub use parts::LowerRank;
pub use raw::{Loan, RawView, array_bytes};
pub use read::Reading;
pub(crate) use transfer::CopyView;
pub use view::{View, ViewIndex, signed};

use self::header::Header;
use crate::check::WrittenFlags;
use crate::types::{DeviceType, Element, Flat, Ty, element_bytes, empty_vec, zero};
use crate::{IndexSpace, Queue, Result, Side, bail};

/// The `Vec` that an array's elements came in.
struct Adopted<T>(Vec<T>);

// SAFETY: it holds only elements in the device's layout, which are plain numbers.
unsafe impl<T> Send for Adopted<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Adopted<T> {}

/// An `N`-dimensional array that owns its memory on a device. It derefs to a [`View`], as `Vec` does to a slice.
///
/// [`Queue::upload`], [`Queue::upload_shaped`] and [`Queue::zeros`] make one.
pub struct Array<T, const N: usize = 1>(Header<T, N>);

impl<T, const N: usize> Array<T, N> {
    /// The same array, with its first element at `origin`. A halo of one starts at -1.
    ///
    /// If its indices then reach `isize::MAX`, a launch on it is an error.
    #[must_use]
    pub fn with_origin(mut self, origin: [isize; N]) -> Self {
        self.0.origin = origin;
        self
    }

    /// The same elements in the same order, with another shape of as many, and indices from zero.
    pub fn into_shape<const M: usize>(self, shape: [usize; M]) -> Result<Array<T, M>> {
        self.0.reshape(shape).map(Array)
    }

    pub(crate) fn into_allocation(self) -> Arc<Allocation> {
        let Storage::Device(allocation) = self.0.storage else { unreachable!("an array is on a device") };
        allocation
    }
}

impl<T: Element, const N: usize> Array<T, N> {
    /// As [`to_vec`](View::to_vec). An array that [`Queue::adopt`] made in place gives its `Vec` back, with no copy.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        if let Storage::Device(allocation) = &mut self.0.storage
            && let Some(allocation) = Arc::get_mut(allocation).filter(|allocation| !allocation.mark.is_set())
            && let Some(Adopted(values)) = allocation.owner.as_mut().and_then(|owner| owner.downcast_mut())
        {
            return Ok(std::mem::take(values));
        }
        self.to_vec()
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

impl<T: Element + fmt::Debug, const N: usize> fmt::Debug for Array<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T, const N: usize> fmt::Display for Array<T, N> {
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
        let mut array = self.allocate(shape, true)?;
        if self.is_recording() {
            array.fill(zero())?;
        }
        Ok(array)
    }

    /// A new array of this shape with unspecified values, which may be those of an array that has been dropped.
    ///
    /// It is for temporaries that are written before they are read: once the pool is warm, it costs nothing on the
    /// device at any size. On the `check` device, to read what has not been written is a fault.
    pub fn uninit<T: Element, const N: usize>(&self, shape: [usize; N]) -> Result<Array<T, N>> {
        let mut array = self.allocate(shape, false)?;
        if self.device.checking.is_some()
            && let Storage::Device(allocation) = &mut array.0.storage
            && let Some(allocation) = Arc::get_mut(allocation)
        {
            allocation.written = WrittenFlags::new(self.backend(), T::ty(), allocation.len)?;
        }
        Ok(array)
    }

    fn allocate<T: Element, const N: usize>(&self, shape: [usize; N], is_zeroed: bool) -> Result<Array<T, N>> {
        let allocation = Allocation::new(self, element_count(&shape)?, element_bytes::<T>(), is_zeroed)?;
        Ok(Array(Header::dense(Storage::Device(allocation), shape)))
    }

    /// As [`zeros`](Self::zeros), with the indices of a box, such as another array's `region()`.
    pub fn zeros_over<T: Element, const N: usize>(&self, region: impl IndexSpace<N>) -> Result<Array<T, N>> {
        let region = region.to_region()?;
        Ok(self.zeros(region.shape())?.with_origin(region.origin()))
    }

    /// A new array with the indices of a region, and the values that a function on the host gives for them.
    pub fn tabulate<T: Element, const N: usize>(
        &self,
        region: impl IndexSpace<N>,
        mut value: impl FnMut([isize; N]) -> T,
    ) -> Result<Array<T, N>> {
        let region = region.to_region()?;
        let (mut values, origin, shape) = (empty_vec(region.item_count()?)?, region.origin(), region.shape());
        match N.checked_sub(1) {
            Some(last) => region.face(last, Side::Low, 1).indices().for_each(|mut index| {
                values.extend((0..shape[last]).map(|step| {
                    index[last] = origin[last].wrapping_add_unsigned(step);
                    value(index)
                }));
            }),
            None => values.push(value([0; N])),
        }
        Ok(self.upload_shaped(shape, &values)?.with_origin(origin))
    }

    /// A new one-dimensional array with these values.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Array<T>> {
        self.upload_shaped([values.len()], values)
    }

    /// A new array of this shape with these values, in row-major order.
    pub fn upload_shaped<T: Element, const N: usize>(&self, shape: [usize; N], values: &[T]) -> Result<Array<T, N>> {
        require_count(&shape, values.len())?;
        let mut array = Array(Header::dense(Storage::Device(Allocation::with_values(self, values)?), shape));
        if self.is_recording() {
            array.write(values)?;
        }
        Ok(array)
    }

    /// As [`upload`](Self::upload), but the CPU keeps a `Vec` of numbers as the array's memory, with no copy.
    pub fn adopt<T: Element>(&self, mut values: Vec<T>) -> Result<Array<T>> {
        let (first, len) = (values.as_mut_ptr(), values.len());
        let is_fit = T::SAME_LAYOUT && size_of_val(&*values) > 0 && !self.is_recording();
        // SAFETY: the allocation gets the `Vec`, whose elements stay where they are.
        let Some(mut allocation) = is_fit.then(|| unsafe { Allocation::borrowing(self, first, len) }).flatten() else {
            return self.upload(&values);
        };
        allocation.owner = Some(Box::new(Adopted(values)));
        Ok(Array(Header::dense(Storage::Device(Arc::new(allocation)), [len])))
    }
}
