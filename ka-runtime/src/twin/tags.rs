//! Turns the types that inference gave to sites into data.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::{Body, CalleeFn, HasBody, Site, Twin, conjure};
use crate::library::mirrors;
use crate::types::{Declaration, DeviceType, Element, Flat, Record, Ty, Words};

/// Formats a message from the scalars of its values.
pub type Formatter = fn(&mut Words) -> String;

/// What rustc knows about one site.
pub enum Tag {
    /// A type, by its name.
    TypeName(&'static str),
    /// A type's structure, where it has one.
    Ty(Option<Ty>),
    /// An array's length.
    Length(usize),
    /// A value.
    Constant(fn() -> Constant),
    /// A function.
    Callee(CalleeFn),
    /// A function that is called, and the structure of its result, where that has one.
    Call(CalleeFn, Option<fn() -> Ty>),
    /// An operator.
    Operator {
        /// Its method.
        callee: CalleeFn,
        /// The names of its operands' types.
        operands: [&'static str; 2],
        /// Whether it is a compound assignment that evaluates its right side first.
        right_first: bool,
    },
    /// `index`, and `index_mut` where the type has it.
    Index(CalleeFn, Option<CalleeFn>),
    /// A struct or an enum, with its structure where it has one.
    Record(&'static Declaration, Option<Ty>),
    /// A message.
    Formatter(Formatter),
}

/// A value of the host.
#[derive(Clone)]
pub struct Constant {
    pub(crate) ty: Ty,
    pub(crate) words: Rc<[u64]>,
    pub(crate) variants: Rc<[u32]>,
}

impl Constant {
    pub(crate) fn of<T: DeviceType>(value: &T) -> Self {
        let flat = Flat::of(value);
        Self { ty: T::ty(), words: flat.words[..].into(), variants: flat.variants[..].into() }
    }
}

/// A body's tags. It has no destructor, which would give each call that adds one a path for unwinding.
#[derive(Default)]
pub struct List(ManuallyDrop<Vec<Tag>>);

impl List {
    /// The tags, in the order of their sites.
    pub fn take(&mut self) -> Vec<Tag> {
        std::mem::take(&mut self.0)
    }
}

/// Defines functions that add a tag to a list. A body calls thousands, and inlining them takes LLVM long.
macro_rules! tags {
    ($($variant:ident: fn $name:ident[$($generics:tt)*]($site:ty $(, $param:ident: $ty:ty)?) => $tag:expr;)*) => {$(
        #[doc = concat!("Adds a [`Tag::", stringify!($variant), "`].")]
        #[inline(never)]
        pub fn $name<$($generics)*>(_: Site<$site>, $($param: $ty,)? tags: &mut List) {
            tags.0.push($tag);
        }
    )*};
}

tags! {
    TypeName: fn type_name[T: ?Sized](T) => Tag::TypeName(std::any::type_name::<T>());
    Ty: fn declared[T](T, ty: Option<fn() -> Ty>) => Tag::Ty(ty.map(|ty| ty()));
    Ty: fn printed[T: Printed<Marker>, Marker](T) => Tag::Ty(Some(T::Value::ty()));
    Length: fn length[T, const N: usize]([T; N]) => Tag::Length(N);
    Constant: fn constant[T: DeviceType, F: Fn() -> T + Copy](F) => Tag::Constant(|| Constant::of(&conjure::<F>()()));
    Callee: fn callee[B: Body](B) => Tag::Callee(B::callee);
    Call: fn call[B: Body, R](Twin<B, R>, result: Option<fn() -> Ty>) => Tag::Call(B::callee, result);
    Record: fn record[T: Record](T, ty: Option<fn() -> Ty>) => Tag::Record(T::DECLARATION, ty.map(|ty| ty()));
    Formatter: fn formatter[F: Fn(&mut Words) -> String + Copy](F) => Tag::Formatter(|words| conjure::<F>()(words));
    Operator: fn neg[T: mirrors::Neg](T) => operator::<T, T>(T::neg_marked_as_device.body(), false);
    Operator: fn not[T: mirrors::Not](T) => operator::<T, T>(T::not_marked_as_device.body(), false);
    Index: fn index[A: mirrors::Index<I> + ?Sized, I](Indexing<A, I>, index_mut: Option<CalleeFn>) =>
        Tag::Index(A::index_marked_as_device.body(), index_mut);
}

/// A value that a kernel can put in a message: an element, or a reference to one.
#[diagnostic::on_unimplemented(message = "a kernel cannot print `{Self}`; print its numbers")]
pub trait Printed<Marker> {
    /// What the host formats.
    type Value: Element;
}

impl<T: Element> Printed<()> for T {
    type Value = T;
}

impl<T: Printed<Marker>, Marker> Printed<(Marker,)> for &T {
    type Value = T::Value;
}

impl<T: Printed<Marker>, Marker> Printed<(Marker,)> for &mut T {
    type Value = T::Value;
}

fn operator<L, R>(callee: CalleeFn, right_first: bool) -> Tag {
    Tag::Operator { callee, operands: [std::any::type_name::<L>(), std::any::type_name::<R>()], right_first }
}

macro_rules! operators {
    ($($name:ident $mirror:ident $twin:ident,)*; $($assign:ident $assign_mirror:ident $assign_twin:ident,)*) => {
        tags! {
            $(
                Operator: fn $name[L: mirrors::$mirror<R>, R]((L, R)) =>
                    operator::<L, R>(<L as mirrors::$mirror<R>>::$twin.body(), false);
            )*
            $(
                Operator: fn $assign[L: mirrors::$assign_mirror<R>, R]((L, R), right_first: bool) =>
                    operator::<L, R>(<L as mirrors::$assign_mirror<R>>::$assign_twin.body(), right_first);
            )*
        }
    };
}

operators! {
    add Add add_marked_as_device, sub Sub sub_marked_as_device, mul Mul mul_marked_as_device,
    div Div div_marked_as_device, rem Rem rem_marked_as_device, bitand BitAnd bitand_marked_as_device,
    bitor BitOr bitor_marked_as_device, bitxor BitXor bitxor_marked_as_device, shl Shl shl_marked_as_device,
    shr Shr shr_marked_as_device, eq PartialEq eq_marked_as_device, ne PartialEq ne_marked_as_device,
    lt PartialOrd lt_marked_as_device, le PartialOrd le_marked_as_device, gt PartialOrd gt_marked_as_device,
    ge PartialOrd ge_marked_as_device,;
    add_assign AddAssign add_assign_marked_as_device, sub_assign SubAssign sub_assign_marked_as_device,
    mul_assign MulAssign mul_assign_marked_as_device, div_assign DivAssign div_assign_marked_as_device,
    rem_assign RemAssign rem_assign_marked_as_device, bitand_assign BitAndAssign bitand_assign_marked_as_device,
    bitor_assign BitOrAssign bitor_assign_marked_as_device, bitxor_assign BitXorAssign bitxor_assign_marked_as_device,
    shl_assign ShlAssign shl_assign_marked_as_device, shr_assign ShrAssign shr_assign_marked_as_device,
}

/// The types of an indexing: what is indexed, and by what.
pub struct Indexing<A: ?Sized, I>(PhantomData<fn() -> (*const A, I)>);

/// Questions whose answer depends on whether a bound holds.
///
/// Each is asked of a `&Site`. Method lookup tries the impl for `Site` first, and takes that for `&Site` only if the
/// first one's bounds do not hold.
pub mod probes {
    use super::{CalleeFn, DeviceType, HasBody, Indexing, Site, Twin, Ty, mirrors};

    macro_rules! probe {
        ($yes:ident $no:ident fn $method:ident() -> $result:ty {
            [$($strong:tt)*] $strong_site:ty => $if_so:expr, [$($weak:tt)*] $weak_site:ty => $if_not:expr
        }) => {
            #[doc(hidden)]
            pub trait $yes {
                fn $method(&self) -> $result;
            }

            impl<$($strong)*> $yes for Site<$strong_site> {
                fn $method(&self) -> $result {
                    $if_so
                }
            }

            #[doc(hidden)]
            pub trait $no {
                fn $method(&self) -> $result;
            }

            impl<$($weak)*> $no for &Site<$weak_site> {
                fn $method(&self) -> $result {
                    $if_not
                }
            }
        };
    }

    probe!(KnownType UnknownType fn ty_if_known() -> Option<fn() -> Ty> {
        [T: DeviceType] T => Some(T::ty), [T] T => None
    });

    probe!(KnownResult UnknownResult fn result_if_known() -> Option<fn() -> Ty> {
        [B, R: DeviceType] Twin<B, R> => Some(R::ty), [T] T => None
    });

    probe!(PrimitiveOperands OtherOperands fn has_primitive_operands() -> bool {
        [L: Concrete, R: Concrete] (L, R) => true, [T] T => false
    });

    probe!(MutableIndex SharedIndex fn index_mut_if_any() -> Option<CalleeFn> {
        [A: mirrors::IndexMut<I> + ?Sized, I] Indexing<A, I> => Some(A::index_mut_marked_as_device.body()), [T] T => None
    });

    /// A primitive that the source names, as opposed to a type parameter that stands for one.
    pub trait Concrete {}

    macro_rules! concrete {
        ($($ty:ty)*) => { $(impl Concrete for $ty {})* };
    }
    concrete!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);
}

/// The host's copy of a value in a message.
pub fn decode<T: Printed<Marker>, Marker>(_: Site<T>, words: &mut Words) -> T::Value {
    T::Value::from_words(words)
}
