//! Views, and their indices.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use ka_macros::device;

use super::Storage;
use crate::lower::Intrinsic;
use crate::space::Region;
use crate::types::{DeviceType, Element, Flat, Integer, Ty};

/// Which elements a view has, and where.
pub(crate) struct Header<T, const N: usize> {
    pub storage: Storage,
    /// The number in the storage of the element at the origin.
    pub first: usize,
    pub origin: [isize; N],
    pub shape: [usize; N],
    pub strides: [isize; N],
    element: PhantomData<T>,
}

/// A box of elements with signed indices: what a kernel reads and writes.
///
/// A view is indexed by `[I; N]`, or in one dimension by `I`, for any integer type `I`. Like a slice it has no
/// size of its own, and is always behind a reference.
///
/// # Panics
/// On the host, `[]` panics unless the view is of host memory: see [`read`](Self::read) and
/// [`from_slice`](Self::from_slice).
// A slice of one header, because `mem::swap` on two sized views would mix up their owners.
#[repr(transparent)]
pub struct View<T, const N: usize = 1>([Header<T, N>]);

impl<T, const N: usize> Header<T, N> {
    /// All of a storage, in row-major order. The shape's product fits in an `isize`.
    pub fn dense(storage: Storage, shape: [usize; N]) -> Self {
        let strides = std::array::from_fn(|axis| shape[axis + 1..].iter().product::<usize>() as isize);
        Self { storage, first: 0, origin: [0; N], shape, strides, element: PhantomData }
    }

    /// The part of a view with these indices, which lie in it.
    pub fn part(&self, origin: [isize; N], shape: [usize; N]) -> Self {
        let steps = (0..N).map(|axis| origin[axis].wrapping_sub(self.origin[axis]).wrapping_mul(self.strides[axis]));
        let first = if shape.contains(&0) { 0 } else { self.first.wrapping_add_signed(steps.sum()) };
        Self { storage: self.storage.clone(), first, origin, shape, strides: self.strides, element: PhantomData }
    }

    #[inline]
    pub fn view(&self) -> &View<T, N> {
        // SAFETY: `View` is transparent over a slice of headers.
        unsafe { &*(std::ptr::from_ref(std::slice::from_ref(self)) as *const View<T, N>) }
    }

    #[inline]
    pub fn view_mut(&mut self) -> &mut View<T, N> {
        // SAFETY: as in `view`.
        unsafe { &mut *(std::ptr::from_mut(std::slice::from_mut(self)) as *mut View<T, N>) }
    }
}

/// An index into a view of rank `N`: `[I; N]`, or for rank 1 also `I`, where `I` is any integer type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index of rank {N}",
    note = "an index has one integer for each axis, as in `view[[j, i]]`"
)]
pub trait ViewIndex<const N: usize>: Copy {
    /// The index's true values.
    #[doc(hidden)]
    fn exact(self) -> [i128; N];
}

impl<I: Integer> ViewIndex<1> for I {
    #[inline]
    fn exact(self) -> [i128; 1] {
        [Integer::exact(self)]
    }
}

impl<I: Integer, const N: usize> ViewIndex<N> for [I; N] {
    #[inline]
    fn exact(self) -> [i128; N] {
        self.map(Integer::exact)
    }
}

#[device(library)]
#[intrinsic(Intrinsic::SignedIndex)]
fn signed<const N: usize>(index: impl ViewIndex<N>) -> [isize; N] {
    index.exact().map(|number| number as isize)
}

#[device(library)]
impl<T, const N: usize> View<T, N> {
    /// The first index.
    #[intrinsic(Intrinsic::Origin)]
    pub fn origin(&self) -> [isize; N] {
        self.header().origin
    }

    /// The size on each axis, halo included.
    #[intrinsic(Intrinsic::Shape)]
    pub fn shape(&self) -> [usize; N] {
        self.header().shape
    }

    /// Whether an index lies in the view.
    #[intrinsic(Intrinsic::Contains)]
    pub fn contains(&self, index: impl ViewIndex<N>) -> bool {
        let (index, header) = (index.exact(), self.header());
        (0..N).all(|axis| (0..header.shape[axis] as i128).contains(&(index[axis] - header.origin[axis] as i128)))
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.shape().into_iter().product()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The indices on one axis.
    pub fn axis(&self, axis: usize) -> Range<isize> {
        let start = self.origin()[axis];
        start..start.wrapping_add(self.shape()[axis] as isize)
    }

    /// The row-major place of an index among the view's elements, counted from the origin. It is not checked.
    pub fn linear(&self, index: impl ViewIndex<N>) -> isize {
        let axes = signed(index).into_iter().zip(self.origin()).zip(self.shape());
        axes.fold(0_isize, |place, ((at, origin), extent)| {
            place.wrapping_mul(extent as isize).wrapping_add(at.wrapping_sub(origin))
        })
    }
}

impl<T, const N: usize> View<T, N> {
    #[inline]
    pub(super) fn header(&self) -> &Header<T, N> {
        &self.0[0]
    }

    /// All the view's indices, halo included.
    pub fn region(&self) -> Region<N> {
        Region::new(self.shape()).offset(self.origin())
    }

    #[track_caller]
    fn host_element(&self, index: impl ViewIndex<N>) -> *mut T {
        let header = self.header();
        let Storage::Host(address) = header.storage else {
            panic!("an array on a device cannot be indexed on the host; index `array.read()?`")
        };
        assert!(self.contains(index), "index {:?} is outside {self:?}", index.exact());
        let steps = signed(index).into_iter().zip(header.origin).zip(header.strides);
        let number = header
            .first
            .wrapping_add_signed(steps.map(|((at, origin), stride)| at.wrapping_sub(origin) * stride).sum());
        std::ptr::with_exposed_provenance_mut::<T>(address).wrapping_add(number)
    }
}

impl<T, I: ViewIndex<N>, const N: usize> Index<I> for View<T, N> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: the element lies in the view, whose owner keeps the memory borrowed.
        unsafe { &*self.host_element(index) }
    }
}

impl<T, I: ViewIndex<N>, const N: usize> IndexMut<I> for View<T, N> {
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: as in `index`. Only an owner with a unique borrow of these elements gives out a mutable view.
        unsafe { &mut *self.host_element(index) }
    }
}

impl<T, const N: usize> fmt::Debug for View<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes: [Range<isize>; N] = std::array::from_fn(|axis| self.axis(axis));
        let place = match &self.header().storage {
            Storage::Device(allocation) => &allocation.queue.description().name,
            Storage::Host(_) => "the host",
        };
        write!(f, "{axes:?} of {} on {place}", std::any::type_name::<T>())
    }
}

// SAFETY: it flattens its storage and the words of `ViewWords`, which reach only elements that are the view's.
unsafe impl<T: Element, const N: usize> DeviceType for View<T, N> {
    fn ty() -> Ty {
        Ty::View(Box::new(T::ty()), N)
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        let Header { storage, first, origin, shape, strides, .. } = self.header();
        let base =
            (0..N).fold(*first as isize, |base, axis| base.wrapping_sub(origin[axis].wrapping_mul(strides[axis])));
        flat.views.push(storage);
        flat.words.push(base as u64);
        for axis in 0..N {
            flat.words.append([origin[axis] as u64, shape[axis] as u64, strides[axis] as u64]);
        }
    }
}
