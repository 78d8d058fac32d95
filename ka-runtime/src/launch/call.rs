//! A kernel with its arguments.

use std::any::TypeId;
use std::marker::PhantomData;

use crate::lower::Edges;
use crate::space::GroupShape;
use crate::twin::{Body, CalleeFn, Twin};
use crate::types::DeviceType;

/// What a `#[kernel]` function returns: the kernel `K` of rank `N`, with its arguments. It borrows what they borrow.
#[must_use = "a call does nothing until it is passed to `launch`"]
pub struct Call<K, A, const N: usize> {
    pub(crate) arguments: A,
    pub(crate) callee: CalleeFn,
    /// Tells apart kernels, and the choices of one kernel's generic parameters.
    pub(crate) id: TypeId,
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
pub fn kernel_call<K, B: Body, A, const N: usize>(_: Twin<B, ()>, fused: bool, arguments: A) -> Call<K, A, N> {
    Call {
        arguments,
        callee: B::callee,
        id: typeid::of::<(B, A)>(),
        fused,
        edges: Edges::Unsaid,
        group: None,
        kernel: PhantomData,
    }
}
