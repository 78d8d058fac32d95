//! Functions that the host passes to kernels.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{Callee, Site, conjure};
use crate::types::{DeviceType, Flat, Ty};

/// A closure or a function that a kernel can take as its `impl Fn`. `func!` makes one.
///
/// It derefs to the closure, so the host can call it too. `P` is the tuple of its parameters' types.
#[derive(Clone, Copy)]
pub struct Func<P, F, C> {
    function: F,
    captures: C,
    params: PhantomData<fn() -> P>,
}

impl<P, F, C> Deref for Func<P, F, C> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.function
    }
}

/// The closure, for a kernel's original.
pub fn host_function<P, F, C>(func: Func<P, F, C>) -> F {
    func.function
}

// SAFETY: it is flattened as its captures are.
unsafe impl<P, F, C: DeviceType> DeviceType for Func<P, F, C> {
    fn ty() -> Ty {
        C::ty()
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        self.captures.flatten(flat);
    }
}

/// The values that a function captures, and in `B` the twin that makes the function from them.
#[derive(Clone, Copy)]
pub struct Captures<F, V, B>(V, PhantomData<fn() -> (F, B)>);

// SAFETY: it flattens the captured values.
unsafe impl<F, V: DeviceType, B: Fn(Site<F>, Site<V>) -> Callee + Copy> DeviceType for Captures<F, V, B> {
    fn ty() -> Ty {
        Ty::Function(|| conjure::<B>()(Site(PhantomData), Site(PhantomData)), Box::new(V::ty()))
    }

    #[inline]
    fn flatten<'a>(&'a self, flat: &mut Flat<'a>) {
        self.0.flatten(flat);
    }
}

/// What `func!` gives.
pub fn func<P, F, V: DeviceType, B: Fn(Site<F>, Site<V>) -> Callee + Copy>(
    _: Site<P>,
    function: F,
    captured: V,
    _: B,
) -> Func<P, F, Captures<F, V, B>> {
    Func { function, captures: Captures(captured, PhantomData), params: PhantomData }
}
