//! Views, and their indices.

use std::fmt;
use std::ops::{Index, IndexMut, Range};

use ka_macros::device;

use super::transfer::copy_view;
use super::{Header, Storage};
use crate::check::{Codec, copied_element, is_running_original};
use crate::lower::{Arithmetic, Intrinsic};
use crate::space::Region;
use crate::types::{DeviceType, Element, Flat, Integer, Ty};

/// How many values `Debug` shows.
const SHOWN: usize = 8;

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

mod sealed {
    /// Bounds checks rely on an index having one value, however often it is asked.
    pub trait Sealed {}

    impl Sealed for () {}
    impl<I: super::Integer> Sealed for I {}
    impl<I: super::Integer, const N: usize> Sealed for [I; N] {}
}

/// An index into a view of rank `N`: `[I; N]`, where `I` is any integer type; for rank 1 also `I`, and for rank 0 `()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index of rank {N}",
    note = "an index has one integer for each axis, as in `view[[j, i]]`"
)]
pub trait ViewIndex<const N: usize>: sealed::Sealed + Copy {
    /// Whether its numbers can be negative.
    #[doc(hidden)]
    const IS_SIGNED: bool;

    /// The index's true values.
    #[doc(hidden)]
    fn exact(self) -> [i128; N];
}

#[diagnostic::do_not_recommend]
impl ViewIndex<0> for () {
    const IS_SIGNED: bool = true;

    fn exact(self) -> [i128; 0] {
        []
    }
}

impl<I: Integer> ViewIndex<1> for I {
    const IS_SIGNED: bool = I::SIGNED;

    #[inline]
    fn exact(self) -> [i128; 1] {
        [Integer::exact(self)]
    }
}

impl<I: Integer, const N: usize> ViewIndex<N> for [I; N] {
    const IS_SIGNED: bool = I::SIGNED;

    #[inline]
    fn exact(self) -> [i128; N] {
        self.map(Integer::exact)
    }
}

/// Any index as `as isize` gives it.
#[device(library)]
#[intrinsic(Intrinsic::SignedIndex)]
pub fn signed<const N: usize>(index: impl ViewIndex<N>) -> [isize; N] {
    index.exact().map(|number| number as isize)
}

/// The index after the last of an axis. It saturates only for a view that no launch takes.
#[device(library)]
#[intrinsic(Intrinsic::Arithmetic(Arithmetic::Add))]
fn end_of(origin: isize, extent: usize) -> isize {
    origin.saturating_add_unsigned(extent)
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
        self.region().contains(index)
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
    ///
    /// # Panics
    /// As an array does, if there is no such axis.
    pub fn axis(&self, axis: usize) -> Range<isize> {
        let start = self.origin()[axis];
        start..end_of(start, self.shape()[axis])
    }

    /// The view's index that is nearest to any: `u[u.clamped(at)]` repeats the edges. An empty axis gives its origin.
    pub fn clamped(&self, index: [isize; N]) -> [isize; N] {
        std::array::from_fn(|axis| {
            let indices = self.axis(axis);
            if index[axis] < indices.end { index[axis] } else { indices.end.wrapping_sub(1) }.max(indices.start)
        })
    }

    /// The view's index that any falls on if the view is periodic. An empty axis gives its origin.
    pub fn wrapped(&self, index: [isize; N]) -> [isize; N] {
        std::array::from_fn(|axis| {
            let (at, origin, extent) = (index[axis], self.origin()[axis], self.shape()[axis].max(1));
            let distance = at.wrapping_sub(origin) as usize;
            let place = if at < origin { !distance } else { distance } % extent;
            end_of(origin, if at < origin { extent - 1 - place } else { place })
        })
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

    /// How many elements apart the neighbours on each axis lie in memory.
    pub fn strides(&self) -> [isize; N] {
        self.header().strides
    }

    /// Whether the elements lie one after another in memory, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.header().is_contiguous()
    }

    /// The queue that made the array, or `None` for host memory.
    pub fn queue(&self) -> Option<&crate::Queue> {
        self.header().allocation().map(|allocation| &allocation.queue)
    }

    #[track_caller]
    fn host_element(&self, index: impl ViewIndex<N>, writes: bool) -> *mut T {
        if is_running_original()
            && let Some(copy) = copied_element(&self.header().storage, &index.exact(), writes)
        {
            return copy.cast();
        }
        let Some(first) = self.header().host_pointer() else {
            panic!("an array on a device cannot be indexed on the host; index `array.read()?`")
        };
        let Some(steps) = self.steps_within(index) else { panic!("index {:?} is outside {self}", index.exact()) };
        first.wrapping_offset(steps)
    }

    /// How many elements on from the first an index is, if the view has it.
    #[inline]
    pub(super) fn steps_within(&self, index: impl ViewIndex<N>) -> Option<isize> {
        self.contains(index).then(|| self.header().steps_to(signed(index)))
    }
}

impl<T, I: ViewIndex<N>, const N: usize> Index<I> for View<T, N> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: the element lies in the view, whose owner keeps the memory borrowed, or in a copy of the view that
        // outlives the item that is running.
        unsafe { &*self.host_element(index, false) }
    }
}

impl<T, I: ViewIndex<N>, const N: usize> IndexMut<I> for View<T, N> {
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: as in `index`. Only an owner with a unique borrow of these elements gives out a mutable view.
        unsafe { &mut *self.host_element(index, true) }
    }
}

/// Its indices, its type and its device.
impl<T, const N: usize> fmt::Display for View<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.queue().map_or("the host", |queue| &queue.description().name);
        write!(f, "{:?} of {} on {place}", self.region(), std::any::type_name::<T>())
    }
}

/// Its indices, its type, its device and its first values, for which it waits.
impl<T: Element + fmt::Debug, const N: usize> fmt::Debug for View<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (header, mut shape, mut wanted) = (self.header(), self.shape(), SHOWN);
        for extent in shape.iter_mut().rev() {
            *extent = wanted.min(*extent);
            wanted = wanted.div_ceil(1.max(*extent));
        }
        write!(f, "{self}: ")?;
        match header.with(0, header.origin, shape, header.strides).view().peek() {
            Ok(values) if self.len() > SHOWN => f.debug_list().entries(&values[..SHOWN]).finish_non_exhaustive(),
            Ok(values) => f.debug_list().entries(values).finish(),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

// SAFETY: it flattens its storage and the words of `ViewWords`, which reach only elements that are the view's.
unsafe impl<T: Element, const N: usize> DeviceType for View<T, N> {
    fn ty() -> Ty {
        Ty::View(Box::new(T::ty()), N, Codec::of::<T>())
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        let header = self.header();
        flat.views.push(&header.storage);
        if !header.has_signed_bounds() {
            flat.too_far = Some(flat.views.len() - 1);
        }
        if let Storage::Host(_) = header.storage {
            flat.host_views.push(header);
        }
        if let Some(copiers) = &mut flat.copiers {
            copiers.push(copy_view::<T, N>);
        }
        header.words(|word| flat.words.push(word));
    }
}
