//! Structs and enums, and those of the standard library that kernels know.

use std::any::TypeId;
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeInclusive};

use super::{Bytes, DeviceType, Element, Flat, Ty, Words};

/// A struct or an enum that a kernel can build.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be built in a kernel",
    note = "put `#[derive(DeviceType)]` on it"
)]
pub trait Record {
    /// Its names.
    const DECLARATION: &'static Declaration;

    /// The number of the variant that it holds.
    fn variant(&self) -> usize {
        0
    }

    /// The number of the tuple variant whose constructor has this type.
    fn variant_made_by(_: TypeId) -> Option<usize> {
        None
    }
}

/// What tells a value's type from every other, lifetimes aside.
pub fn type_id_of<T>(_: T) -> TypeId {
    typeid::of::<T>()
}

/// The place of a type among some.
pub fn place_among(types: &[TypeId], wanted: TypeId) -> Option<usize> {
    types.iter().position(|each| *each == wanted)
}

/// The names in a struct or an enum.
#[derive(Debug, PartialEq, Eq)]
pub struct Declaration {
    /// The type's name. Those that lowering knows have their paths, which no user's type can have.
    pub name: &'static str,
    /// What it is.
    pub kind: RecordKind,
    /// Its variants. A struct has one.
    pub variants: &'static [Variant],
    /// Whether its `clone` is known to clone each field and no more.
    pub derives_clone: bool,
}

impl Declaration {
    /// That of a type which derives `Clone`.
    pub const fn new(name: &'static str, kind: RecordKind, variants: &'static [Variant]) -> Self {
        Self { name, kind, variants, derives_clone: true }
    }
}

/// What a [`Declaration`] declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// A struct.
    Struct,
    /// An enum.
    Enum,
    /// `a..b`.
    Range,
    /// `a..=b`.
    InclusiveRange,
    /// `a..`.
    OpenRange,
}

/// The names in a variant.
#[derive(Debug, PartialEq, Eq)]
pub struct Variant {
    /// Its name.
    pub name: &'static str,
    /// Its fields' names or numbers.
    pub fields: &'static [&'static str],
    /// What `as` gives, if the enum allows it.
    pub discriminant: i128,
}

const fn variant(name: &'static str, fields: &'static [&'static str], discriminant: i128) -> Variant {
    Variant { name, fields, discriminant }
}

#[diagnostic::do_not_recommend]
impl<T> Record for Option<T> {
    const DECLARATION: &'static Declaration = &Declaration::new(
        "std::option::Option",
        RecordKind::Enum,
        &[variant("None", &[], 0), variant("Some", &["0"], 0)],
    );

    fn variant(&self) -> usize {
        self.is_some().into()
    }

    fn variant_made_by(constructor: TypeId) -> Option<usize> {
        (constructor == type_id_of(Self::Some)).then_some(1)
    }
}

// SAFETY: it flattens the variant and then its field.
unsafe impl<T: DeviceType> DeviceType for Option<T> {
    const A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF: () = T::A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF;

    fn ty() -> Ty {
        Ty::Record(Self::DECLARATION, vec![Vec::new(), vec![T::ty()]])
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        flat.variant(self.variant());
        self.iter().for_each(|value| value.flatten(flat));
    }
}

// SAFETY: it is made of elements.
unsafe impl<T: Element> Element for Option<T> {
    #[inline]
    fn from_words(words: &mut Words) -> Self {
        (u32::from_words(words) != 0).then_some(T::from_words(words))
    }

    #[inline]
    fn to_bytes(value: Option<&Self>, bytes: &mut Bytes) {
        u32::to_bytes(value.map(|option| option.is_some().into()).as_ref(), bytes);
        T::to_bytes(value.and_then(Option::as_ref), bytes);
    }
}

#[diagnostic::do_not_recommend]
impl Record for Ordering {
    const DECLARATION: &'static Declaration = &Declaration::new(
        "Ordering",
        RecordKind::Enum,
        &[variant("Less", &[], -1), variant("Equal", &[], 0), variant("Greater", &[], 1)],
    );

    fn variant(&self) -> usize {
        (*self as isize + 1) as usize
    }
}

// SAFETY: it flattens the variant, which has no fields.
unsafe impl DeviceType for Ordering {
    fn ty() -> Ty {
        Ty::Record(Self::DECLARATION, vec![Vec::new(); 3])
    }

    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        flat.variant(self.variant());
    }
}

// SAFETY: every tag gives a variant, and those past the end give the last.
unsafe impl Element for Ordering {
    fn from_words(words: &mut Words) -> Self {
        u32::from_words(words).cmp(&1)
    }

    fn to_bytes(value: Option<&Self>, bytes: &mut Bytes) {
        u32::to_bytes(value.map(|order| order.variant() as u32).as_ref(), bytes);
    }
}

#[diagnostic::do_not_recommend]
impl<T, E> Record for Result<T, E> {
    const DECLARATION: &'static Declaration = &Declaration::new(
        "std::result::Result",
        RecordKind::Enum,
        &[variant("Ok", &["0"], 0), variant("Err", &["0"], 0)],
    );

    fn variant(&self) -> usize {
        self.is_err().into()
    }

    fn variant_made_by(constructor: TypeId) -> Option<usize> {
        place_among(&[type_id_of(Self::Ok), type_id_of(Self::Err)], constructor)
    }
}

// SAFETY: it flattens the variant and then its field.
unsafe impl<T: DeviceType, E: DeviceType> DeviceType for Result<T, E> {
    const A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF: () = <(T, E)>::A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF;

    fn ty() -> Ty {
        Ty::Record(Self::DECLARATION, vec![vec![T::ty()], vec![E::ty()]])
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        flat.variant(self.variant());
        match self {
            Ok(value) => value.flatten(flat),
            Err(error) => error.flatten(flat),
        }
    }
}

// SAFETY: it is made of elements.
unsafe impl<T: Element, E: Element> Element for Result<T, E> {
    #[inline]
    fn from_words(words: &mut Words) -> Self {
        let (tag, value, error) = (u32::from_words(words), T::from_words(words), E::from_words(words));
        if tag == 0 { Ok(value) } else { Err(error) }
    }

    #[inline]
    fn to_bytes(value: Option<&Self>, bytes: &mut Bytes) {
        u32::to_bytes(value.map(|result| result.is_err().into()).as_ref(), bytes);
        T::to_bytes(value.and_then(|result| result.as_ref().ok()), bytes);
        E::to_bytes(value.and_then(|result| result.as_ref().err()), bytes);
    }
}

#[diagnostic::do_not_recommend]
impl<T> Record for RangeFrom<T> {
    const DECLARATION: &'static Declaration =
        &Declaration::new("RangeFrom", RecordKind::OpenRange, &[variant("", &["start"], 0)]);
}

macro_rules! ranges {
    ($($range:ident $kind:ident |$this:ident| $ends:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Record for $range<T> {
            const DECLARATION: &'static Declaration = &Declaration::new(stringify!($range), RecordKind::$kind, &[variant("", &["start", "end"], 0)]);
        }

        // SAFETY: it flattens its two ends.
        unsafe impl<T: DeviceType> DeviceType for $range<T> {
            const A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF: () = T::A_DEVICE_TYPE_CANNOT_CONTAIN_ITSELF;

            fn ty() -> Ty {
                Ty::Record(Self::DECLARATION, vec![vec![T::ty(); 2]])
            }

            #[inline]
            fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
                let $this = self;
                $ends.into_iter().for_each(|end| end.flatten(flat));
                // `a..=b` keeps its ends when it has yielded its last integer, and only says that `b` is excluded.
                if RecordKind::$kind == RecordKind::InclusiveRange && matches!(self.end_bound(), Bound::Excluded(_)) {
                    flat.words.iter_mut().rev().zip([0, 1]).for_each(|(word, end)| *word = end);
                }
            }
        }
    )*};
}
ranges! {
    Range Range |range| [&range.start, &range.end];
    RangeInclusive InclusiveRange |range| [range.start(), range.end()];
}

// SAFETY: it has no parts.
unsafe impl<T: ?Sized> DeviceType for PhantomData<T> {
    fn ty() -> Ty {
        Ty::Tuple(Vec::new())
    }

    fn flatten<'a>(&'a self, _: &mut Flat<'a>) {}
}

// SAFETY: it has no parts.
unsafe impl<T: ?Sized + 'static> Element for PhantomData<T> {
    fn from_words(_: &mut Words) -> Self {
        Self
    }

    fn to_bytes(_: Option<&Self>, _: &mut Bytes) {}
}
