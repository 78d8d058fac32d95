//! A kernel with its arguments.

use std::any::TypeId;
use std::marker::PhantomData;

use crate::check::Original;
use crate::item::{Item, ItemPlace};
use crate::lower::Edges;
use crate::space::GroupShape;
use crate::twin::{Body, CalleeFn, Twin};
use crate::types::DeviceType;

/// What a `#[kernel]` function returns: the kernel `K` of rank `N`, with its arguments. It borrows what they borrow.
#[must_use = "a call does nothing until it is passed to `launch`"]
pub struct Call<K, A, const N: usize> {
    pub(crate) arguments: A,
    pub(crate) callee: CalleeFn,
    /// The kernel as rustc compiled it.
    original: fn(Item<N>, A),
    /// Tells apart kernels, and the choices of one kernel's generic parameters.
    pub(crate) id: TypeId,
    pub(crate) algorithm: Option<&'static str>,
    pub(crate) fused: bool,
    pub(crate) edges: Edges,
    pub(crate) group: Option<[usize; N]>,
    kernel: PhantomData<fn() -> K>,
}

impl<K, A, const N: usize> Call<K, A, N> {
    /// What `#[kernel(group = ..)]` does.
    #[doc(hidden)]
    #[inline]
    pub fn in_groups_of(self, shape: impl GroupShape<N>) -> Self {
        Self { group: Some(shape.axes()), ..self }
    }

    /// Makes the kernel go by the name of the algorithm that launches it.
    #[doc(hidden)]
    #[inline]
    pub fn of_algorithm(self, name: &'static str) -> Self {
        Self { algorithm: Some(name), ..self }
    }

    /// What `#[kernel(partial_groups)]` does.
    #[doc(hidden)]
    #[inline]
    pub fn partial_groups(self) -> Self {
        Self { edges: Edges::PartialGroups, ..self }
    }

    /// What `#[kernel(whole_groups)]` does.
    #[doc(hidden)]
    #[inline]
    pub fn whole_groups(self) -> Self {
        Self { edges: Edges::WholeGroups, ..self }
    }
}

impl<K, A: DeviceType, const N: usize> Original for Call<K, A, N> {
    unsafe fn run(&self, item: &ItemPlace) {
        // SAFETY: the caller keeps the borrows among the arguments unique. No device type but `Array` has a destructor,
        // and the caller has seen to that one. The closure of a `func!` holds only references and `Copy` values.
        (self.original)(Item::at(item), unsafe { std::ptr::read(&self.arguments) });
    }
}

/// The arguments of a call, as nested pairs.
pub trait Arguments: DeviceType {}

impl<T: DeviceType> Arguments for T {}

/// Gives the error for a type that cannot be an argument a place in the user's code.
#[inline(always)]
pub fn argument<T: DeviceType>(value: T) -> T {
    value
}

/// The call of the kernel with this twin.
#[inline(always)]
pub fn kernel_call<K, B: Body, A, const N: usize>(
    _: Twin<B, ()>,
    fused: bool,
    arguments: A,
    original: fn(Item<N>, A),
) -> Call<K, A, N> {
    Call {
        arguments,
        callee: B::callee,
        original,
        id: typeid::of::<(B, A)>(),
        algorithm: None,
        fused,
        edges: Edges::Unsaid,
        group: None,
        kernel: PhantomData,
    }
}
