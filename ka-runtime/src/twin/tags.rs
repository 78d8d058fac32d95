//! Turns the types that inference gave to sites into data.

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::gate::Gate;
use super::{Body, CalleeFn, Calling, HasBody, Route, Site, Twin, conjure};
use crate::library::mirrors;
use crate::types::{Declaration, DeviceType, Element, Flat, Record, Ty, Words};

/// Formats a message from the scalars of its values.
pub type Formatter = fn(&mut Words) -> String;

/// What rustc knows about one site.
pub enum Tag {
    /// A type, by its name.
    TypeName(&'static str),
    /// A type.
    Type(TypeInfo),
    /// The answer of a probe.
    Truth(bool),
    /// An array's length.
    Length(usize),
    /// A value.
    Constant(fn() -> Constant),
    /// A function, and how a user's code names it.
    Call(CalleeFn, Option<Route>),
    /// An operator.
    Operator {
        /// Its method.
        callee: CalleeFn,
        /// The names of its operands' types.
        operands: [&'static str; 2],
        /// Whether it is a compound assignment that evaluates its right side first.
        right_first: bool,
    },
    /// `base[index]`.
    Index {
        /// `index`.
        shared: CalleeFn,
        /// `index_mut`, if the type has a twin of it.
        unique: Option<CalleeFn>,
        /// The name of the entry's type.
        output: &'static str,
    },
    /// A struct or an enum.
    Record(&'static Declaration, TypeInfo),
    /// The number of the variant that a path means, if rustc can tell.
    Variant(fn() -> Option<usize>),
    /// `?`.
    Question {
        /// The type that it returns.
        returns: TypeId,
        /// The `from` that converts the error, if that has a twin.
        conversion: Option<CalleeFn>,
        /// Whether the error keeps its type.
        keeps_error: bool,
    },
    /// A message.
    Formatter(Formatter),
}

/// What is known of a type.
#[derive(Clone, Copy)]
pub struct TypeInfo {
    pub(crate) id: TypeId,
    /// Its structure, if the source shows it to be a device type.
    pub(crate) ty: Option<fn() -> Ty>,
}

/// A value of the host.
#[derive(Clone)]
pub struct Constant {
    pub(crate) ty: Ty,
    pub(crate) words: Rc<[u64]>,
    pub(crate) variants: Rc<[u32]>,
}

impl Constant {
    /// The most scalars that one has. Lowering refuses more, so they are not read.
    pub(crate) const MAX_SIZE: usize = crate::lower::MOST_EXPRESSIONS;

    pub(crate) fn of<T: DeviceType>(value: &T) -> Self {
        Self::new(T::ty(), std::slice::from_ref(value))
    }

    fn new(ty: Ty, values: &[impl DeviceType]) -> Self {
        let mut flat = Flat::default();
        if ty.size() <= Self::MAX_SIZE {
            values.iter().for_each(|value| value.flatten(&mut flat));
        }
        Self { ty, words: flat.words[..].into(), variants: flat.variants[..].into() }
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
    ($($variant:ident: fn $name:ident[$($generics:tt)*]($site:ty $(, $param:ident: $ty:ty)*) => $tag:expr;)*) => {$(
        #[doc = concat!("Adds a [`Tag::", stringify!($variant), "`].")]
        #[inline(never)]
        pub fn $name<$($generics)*>(_: Site<$site>, $($param: $ty,)* tags: &mut List) {
            tags.0.push($tag);
        }
    )*};
}

tags! {
    TypeName: fn type_name[T: ?Sized](T) => Tag::TypeName(std::any::type_name::<T>());
    Type: fn declared[T](T, ty: Option<fn() -> Ty>) => Tag::Type(TypeInfo { id: typeid::of::<T>(), ty });
    Type: fn printed[T: Printed<Marker>, Marker](T) =>
        Tag::Type(TypeInfo { id: TypeId::of::<T::Value>(), ty: Some(T::Value::ty) });
    Truth: fn truth[T](T, truth: bool) => Tag::Truth(truth);
    Length: fn length[T, const N: usize]([T; N]) => Tag::Length(N);
    Constant: fn constant[T: Fixed<Marker>, Marker, F: Fn(fn(&T) -> Constant) -> Constant + Copy]((T, F)) =>
        Tag::Constant(|| conjure::<F>()(T::constant));
    Call: fn call[B: Body, R](Twin<B, R>) => Tag::Call(B::callee, None);
    Call: fn path[B: Body, R, F](Calling<Twin<B, R>, F>, name: &'static str, is_named: bool, is_imported: bool) =>
        Tag::Call(B::callee, Some(Route { name, id: Some(typeid::of::<F>()), is_named, is_imported }));
    Call: fn method[B: Body, R, X: ?Sized](
        Calling<Twin<B, R>, X>, name: &'static str, is_named: bool, is_imported: bool
    ) => Tag::Call(B::callee, Some(Route { name, id: None, is_named, is_imported }));
    Record: fn record[T: Record](T, ty: Option<fn() -> Ty>) =>
        Tag::Record(T::DECLARATION, TypeInfo { id: typeid::of::<T>(), ty });
    Record: fn bare_record[T: Record](T) => Tag::Record(T::DECLARATION, TypeInfo { id: typeid::of::<T>(), ty: None });
    Variant: fn unit_variant[T: Record, F: Fn() -> T + Copy]((T, F)) => Tag::Variant(|| Some(conjure::<F>()().variant()));
    Variant: fn tuple_variant[T: Record, F]((T, F)) => Tag::Variant(|| T::variant_made_by(typeid::of::<F>()));
    Variant: fn tested_variant[T, F]((T, F), number: fn() -> Option<usize>) => Tag::Variant(number);
    Question: fn question[T: Fallible, R: Fallible]((T, R), conversion: Option<CalleeFn>) => Tag::Question {
        returns: typeid::of::<R>(),
        conversion,
        keeps_error: typeid::of::<T::Error>() == typeid::of::<R::Error>(),
    };
    Formatter: fn formatter[F: Fn(&mut Words) -> String + Copy](F) => Tag::Formatter(|words| conjure::<F>()(words));
    Operator: fn neg[T: mirrors::Neg](T) => operator::<T, T>(T::neg_marked_as_device.body(), false);
    Operator: fn not[T: mirrors::Not](T) => operator::<T, T>(T::not_marked_as_device.body(), false);
    Index: fn index[G: Gate<A, I, Same: mirrors::Index<I>>, A: ?Sized, I](Indexing<A, I>, _gate: G, unique: Option<CalleeFn>) =>
        Tag::Index {
            shared: <G::Same as mirrors::Index<I>>::index_marked_as_device.body(),
            unique,
            output: std::any::type_name::<<G::Same as std::ops::Index<I>>::Output>(),
        };
}

/// A type that `?` takes.
#[diagnostic::on_unimplemented(message = "in a kernel, `?` takes an `Option` or a `Result`")]
pub trait Fallible {
    /// What it passes on.
    type Error;
}

impl<T> Fallible for Option<T> {
    type Error = ();
}

impl<T, E> Fallible for Result<T, E> {
    type Error = E;
}

/// A value that a kernel can take from a constant: a device type, or a slice of them.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use a constant of type `{Self}`",
    label = "the host computes this for the kernel",
    note = "put `#[derive(DeviceType)]` on a struct or an enum"
)]
pub trait Fixed<Marker> {
    /// The value.
    fn constant(&self) -> Constant;
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> Fixed<()> for T {
    fn constant(&self) -> Constant {
        Constant::of(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> Fixed<[(); 0]> for &[T] {
    fn constant(&self) -> Constant {
        Constant::new(Ty::Reference(false, Box::new(Ty::Array(Box::new(T::ty()), self.len()))), self)
    }
}

/// A value that a kernel can put in a message: an element, or a reference to one.
#[diagnostic::on_unimplemented(message = "a kernel cannot print `{Self}`; print its numbers")]
pub trait Printed<Marker> {
    /// What the host formats.
    type Value: Element;
}

#[diagnostic::do_not_recommend]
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
                Operator: fn $name[G: Gate<L, R, Same: mirrors::$mirror<R>>, L, R]((L, R), _gate: G) =>
                    operator::<L, R>(<G::Same as mirrors::$mirror<R>>::$twin.body(), false);
            )*
            $(
                Operator: fn $assign[G: Gate<L, R, Same: mirrors::$assign_mirror<R>>, L, R]((L, R), _gate: G, right_first: bool) =>
                    operator::<L, R>(<G::Same as mirrors::$assign_mirror<R>>::$assign_twin.body(), right_first);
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

/// The host's copy of a value in a message.
pub fn decode<T: Printed<Marker>, Marker>(_: Site<T>, words: &mut Words) -> T::Value {
    T::Value::from_words(words)
}
