//! The types that can cross from the host into a kernel.

mod element;
mod not_element;
mod number;
mod record;
mod short_list;

pub use element::{Bytes, Element, Words, decode_into, element_bytes, encode, with_decoded, zeroed_vec};
pub(crate) use element::{decode, empty_vec, encode_into, layout, stored, zero};
use ka_syntax::Primitive;
pub(crate) use not_element::NotElement;
pub use number::{Integer, Number};
pub use record::{Declaration, Record, RecordKind, Variant, place_among, type_id_of};
pub use short_list::ShortList;

use crate::array::{CopyView, HostView, Storage};
use crate::check::Codec;
use crate::queue::Footprint;
use crate::twin::CalleeFn;

/// A type that a kernel can take as an argument or use as a constant.
///
/// Numbers, `bool`, `Array`, references to `View`s, and tuples, arrays, `Option`s, `Result`s and ranges of these are device
/// types. `#[derive(DeviceType)]` makes a struct or an enum one.
///
/// # Safety
/// Only the derive implements this: the values flattened must be those that the type describes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "put `#[derive(DeviceType)]` on a struct or an enum, upload a `Vec` or a slice and pass a `&View`, \
            and wrap a closure in `ka::func!`"
)]
pub unsafe trait DeviceType {
    /// Names that of each part, so that rustc finds a cycle where `ty` would never end.
    #[doc(hidden)]
    const A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF: () = ();

    #[doc(hidden)]
    fn ty() -> Ty;

    #[doc(hidden)]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>);
}

/// The structure of a device type.
#[derive(Clone, Debug)]
pub enum Ty {
    /// A primitive.
    Scalar(Primitive),
    /// A tuple.
    Tuple(Vec<Ty>),
    /// An array of a fixed length.
    Array(Box<Ty>, usize),
    /// A struct or an enum, with the fields of each variant.
    Record(&'static Declaration, Vec<Vec<Ty>>),
    /// A reference, mutable if true.
    Reference(bool, Box<Ty>),
    /// An array or a view, by its element, its rank, and how the host converts its elements.
    View(Box<Ty>, usize, Codec),
    /// A function from the host: what makes it from its captured values, and their type.
    Function(CalleeFn, Box<Ty>),
}

impl Ty {
    /// How many scalars and empty parts it has, behind references too.
    pub(crate) fn size(&self) -> usize {
        let total =
            |parts: &mut dyn Iterator<Item = &Self>| parts.map(Self::size).fold(0, usize::saturating_add).max(1);
        match self {
            Self::Tuple(parts) => total(&mut parts.iter()),
            Self::Array(part, len) => part.size().saturating_mul((*len).max(1)),
            Self::Record(_, variants) => total(&mut variants.iter().flatten()),
            Self::Reference(_, target) => target.size(),
            _ => 1,
        }
    }
}

/// The parameter words of a launch. Most launches have few enough for the stack.
pub type LaunchWords = ShortList<u64, 96>;

/// A value taken apart, in the order of its type's fields.
#[derive(Default)]
pub struct Flat<'a> {
    /// Each scalar's bits, with integers extended by their sign. A view gives the words of [`ViewWords`].
    pub(crate) words: LaunchWords,
    /// Which variant each enum holds. Only that variant's fields follow.
    pub(crate) variants: ShortList<u32, 8>,
    /// The memory of each view.
    pub(crate) views: ShortList<&'a Storage, 16>,
    /// Those of the views that are of host memory.
    pub(crate) host_views: Vec<&'a dyn HostView>,
    /// What copies each view, if the launch is to be tuned.
    pub(crate) copiers: Option<Vec<CopyView>>,
    /// The number of a view whose indices go further than a kernel can check.
    pub(crate) too_far: Option<usize>,
}

impl<'a> Flat<'a> {
    #[inline]
    pub(crate) fn of(value: &'a (impl DeviceType + ?Sized)) -> Self {
        let mut flat = Self::default();
        value.flatten(&mut flat);
        flat
    }

    /// Notes the variant of an enum.
    #[inline]
    pub fn variant(&mut self, number: usize) {
        self.variants.push(number as u32);
    }
}

/// Where a view's numbers lie among the words of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ViewWords {
    /// The word with the element number of index zero, which may lie outside the view.
    pub base: u32,
    pub rank: usize,
}

impl ViewWords {
    pub fn origin(self, axis: usize) -> u32 {
        self.base + 1 + 3 * axis as u32
    }

    pub fn extent(self, axis: usize) -> u32 {
        self.origin(axis) + 1
    }

    pub fn stride(self, axis: usize) -> u32 {
        self.origin(axis) + 2
    }

    pub fn all(self) -> std::ops::Range<u32> {
        self.base..self.origin(self.rank)
    }

    /// The number of the element at the origin.
    pub fn first(self, words: &[u64]) -> usize {
        let step = |axis| words[self.origin(axis) as usize].wrapping_mul(words[self.stride(axis) as usize]);
        (0..self.rank).map(step).fold(words[self.base as usize], u64::wrapping_add) as usize
    }

    /// The extent and the stride of each axis.
    pub fn axes(self, words: &[u64]) -> impl Iterator<Item = (usize, isize)> {
        (0..self.rank)
            .map(move |axis| (words[self.extent(axis) as usize] as usize, words[self.stride(axis) as usize] as isize))
    }

    pub fn footprint(self, words: &[u64]) -> Footprint {
        Footprint::of(self.first(words), self.axes(words))
    }
}

macro_rules! references {
    ($($mutable:literal $reference:ty),*) => {$(
        // SAFETY: a reference is flattened as what it refers to.
        unsafe impl<T: DeviceType + ?Sized> DeviceType for $reference {
            const A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF: () = T::A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF;

            fn ty() -> Ty {
                Ty::Reference($mutable, Box::new(T::ty()))
            }

            #[inline]
            fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
                T::flatten(self, flat);
            }
        }
    )*};
}
references!(false &T, true &mut T);

// SAFETY: it flattens `K` values of type `T`.
unsafe impl<T: DeviceType, const K: usize> DeviceType for [T; K] {
    const A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF: () = T::A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF;

    fn ty() -> Ty {
        Ty::Array(Box::new(T::ty()), K)
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        self.iter().for_each(|part| part.flatten(flat));
    }
}

// SAFETY: it is made of elements.
unsafe impl<T: Element, const K: usize> Element for [T; K] {
    const SAME_LAYOUT: bool = T::SAME_LAYOUT;

    #[inline]
    fn from_words(words: &mut Words) -> Self {
        std::array::from_fn(|_| T::from_words(words))
    }

    #[inline]
    fn to_bytes(value: Option<&Self>, bytes: &mut Bytes) {
        (0..K).for_each(|place| T::to_bytes(value.map(|parts| &parts[place]), bytes));
    }
}

macro_rules! tuples {
    ($($first:ident $($rest:ident)*)?) => {
        tuples!(@one $($first $($rest)*)?);
        $(tuples!($($rest)*);)?
    };
    (@one $($part:ident)*) => {
        // SAFETY: it flattens its parts in order.
        #[allow(non_snake_case, unused_variables)]
        unsafe impl<$($part: DeviceType),*> DeviceType for ($($part,)*) {
            const A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF: () = { $(let () = $part::A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF;)* };

            fn ty() -> Ty {
                Ty::Tuple(vec![$($part::ty()),*])
            }

            #[inline]
            fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
                let ($($part,)*) = self;
                $($part.flatten(flat);)*
            }
        }

        // SAFETY: it is made of elements.
        #[allow(unused_variables, clippy::unused_unit)]
        #[diagnostic::do_not_recommend]
        unsafe impl<$($part: Element),*> Element for ($($part,)*) {
            #[inline]
            fn from_words(words: &mut Words) -> Self {
                ($($part::from_words(words),)*)
            }

            #[inline]
            #[allow(non_snake_case)]
            fn to_bytes(value: Option<&Self>, bytes: &mut Bytes) {
                let ($($part,)*) = value.map_or(($(None::<&$part>,)*), |($($part,)*)| ($(Some($part),)*));
                $($part::to_bytes($part, bytes);)*
            }
        }

        impl<$($part: crate::library::Builtin),*> crate::library::Builtin for ($($part,)*) {}
    };
}
tuples!(A B C D E F G H I J K L);
