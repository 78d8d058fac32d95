//! Guards that own a view: of part of another view, or of host memory.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::view::{Header, View};
use super::{Storage, require_count};
use crate::space::IndexSpace;
use crate::{Result, bail};

/// A borrowed part of a view, or borrowed host memory. It derefs to a [`View`].
pub struct Slice<'a, T, const N: usize = 1>(Header<T, N>, PhantomData<&'a [T]>);

/// As [`Slice`], for a mutable view.
pub struct SliceMut<'a, T, const N: usize = 1>(Header<T, N>, PhantomData<&'a mut [T]>);

/// A copy of a view on the host, with the same indices. It derefs to a [`View`] that `[]` works on.
pub struct HostCopy<T, const N: usize = 1>(Header<T, N>, Vec<T>);

macro_rules! guards {
    ($($guard:ty),*) => {$(
        impl<T, const N: usize> $guard {
            /// The same view, with its first element at `origin`.
            #[must_use]
            pub fn with_origin(mut self, origin: [isize; N]) -> Self {
                self.0.origin = origin;
                self
            }
        }

        impl<T, const N: usize> Deref for $guard {
            type Target = View<T, N>;

            fn deref(&self) -> &View<T, N> {
                self.0.view()
            }
        }

        impl<T, const N: usize> std::fmt::Debug for $guard {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                (**self).fmt(f)
            }
        }
    )*};
}
guards!(Slice<'_, T, N>, SliceMut<'_, T, N>, HostCopy<T, N>);

impl<T, const N: usize> DerefMut for SliceMut<'_, T, N> {
    fn deref_mut(&mut self) -> &mut View<T, N> {
        self.0.view_mut()
    }
}

impl<T, const N: usize> HostCopy<T, N> {
    /// `values` has one value for each element of the shape.
    pub(super) fn new(shape: [usize; N], values: Vec<T>) -> Self {
        Self(Header::dense(Storage::Host(values.as_ptr().expose_provenance()), shape), values)
    }

    /// The values in row-major order.
    pub fn as_slice(&self) -> &[T] {
        &self.1
    }
}

impl<T> View<T> {
    /// A view of host memory, for calling `#[device]` functions on the host.
    pub fn from_slice(values: &[T]) -> Slice<'_, T> {
        Slice(Header::dense(Storage::Host(values.as_ptr().expose_provenance()), [values.len()]), PhantomData)
    }

    /// As [`from_slice`](Self::from_slice), for a mutable view.
    pub fn from_slice_mut(values: &mut [T]) -> SliceMut<'_, T> {
        SliceMut(Header::dense(Storage::Host(values.as_mut_ptr().expose_provenance()), [values.len()]), PhantomData)
    }
}

impl<T, const N: usize> View<T, N> {
    /// A view of host memory with this shape, in row-major order.
    pub fn from_shaped(shape: [usize; N], values: &[T]) -> Result<Slice<'_, T, N>> {
        require_count(&shape, values.len())?;
        Ok(Slice(Header::dense(Storage::Host(values.as_ptr().expose_provenance()), shape), PhantomData))
    }

    /// As [`from_shaped`](Self::from_shaped), for a mutable view.
    pub fn from_shaped_mut(shape: [usize; N], values: &mut [T]) -> Result<SliceMut<'_, T, N>> {
        require_count(&shape, values.len())?;
        Ok(SliceMut(Header::dense(Storage::Host(values.as_mut_ptr().expose_provenance()), shape), PhantomData))
    }

    /// The part of the view in a box. It keeps the view's indices.
    pub fn slice(&self, region: impl IndexSpace<N>) -> Result<Slice<'_, T, N>> {
        Ok(Slice(self.part(&region)?, PhantomData))
    }

    /// As [`slice`](Self::slice), for a mutable view.
    pub fn slice_mut(&mut self, region: impl IndexSpace<N>) -> Result<SliceMut<'_, T, N>> {
        Ok(SliceMut(self.part(&region)?, PhantomData))
    }

    /// The two parts of the view before an index on an axis and from it on. Both keep the view's indices.
    pub fn split_mut(&mut self, axis: usize, at: isize) -> Result<(SliceMut<'_, T, N>, SliceMut<'_, T, N>)> {
        if axis >= N || !(self.axis(axis).start..=self.axis(axis).end).contains(&at) {
            bail!(InvalidArgument, "{self:?} cannot be split at {at} on axis {axis}");
        }
        let before =
            std::array::from_fn(|other| if other == axis { self.axis(axis).start..at } else { self.axis(other) });
        let after = std::array::from_fn(|other| if other == axis { at..self.axis(axis).end } else { self.axis(other) });
        let [before, after]: [[_; N]; 2] = [before, after];
        Ok((SliceMut(self.part(&before)?, PhantomData), SliceMut(self.part(&after)?, PhantomData)))
    }

    fn part(&self, region: &impl IndexSpace<N>) -> Result<Header<T, N>> {
        let space = region.space()?;
        if space.list.is_some() {
            bail!(InvalidArgument, "a view is sliced by a box, not by an index list");
        }
        let (origin, shape) = (
            std::array::from_fn(|axis| space.first[axis] as isize),
            std::array::from_fn(|axis| space.extent[axis] as usize),
        );
        let is_inside = |axis: usize| {
            let skipped = origin[axis] as i128 - self.origin()[axis] as i128;
            skipped >= 0 && skipped + shape[axis] as i128 <= self.shape()[axis] as i128
        };
        if !(0..N).all(is_inside) {
            bail!(InvalidArgument, "the box of shape {shape:?} at {origin:?} does not lie in {self:?}");
        }
        Ok(self.header().part(origin, shape))
    }
}
