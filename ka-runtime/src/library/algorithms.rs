//! What the algorithms need of the runtime beyond its public interface.

use ka_macros::device;
use ka_syntax::Primitive;

use crate::lower::{AlgorithmIntrinsic, Intrinsic};
use crate::types::{Element, Flat, Ty};
use crate::{Queue, View};

/// Calls a user's function. Its faults name `index` as their item, which has the rank of the launch.
#[device(library)]
#[intrinsic(Intrinsic::Algorithm(AlgorithmIntrinsic::CallAt))]
pub fn call_at<S, T, const N: usize>(index: [isize; N], state: S, body: impl Fn([isize; N], S) -> T) -> T {
    body(index, state)
}

/// Runs `work` with no checks for overflow on the `check` device.
#[device(library)]
#[intrinsic(Intrinsic::Algorithm(AlgorithmIntrinsic::Wrapping))]
pub fn wrapping<T>(work: impl Fn() -> T) -> T {
    work()
}

/// Whether a value is the same as before, but for rounding. One that held a NaN always is, and so is any on the host.
#[device(library)]
#[intrinsic(Intrinsic::Algorithm(AlgorithmIntrinsic::IsUnchanged))]
pub fn is_unchanged<T: Element>(_before: T, _after: T) -> bool {
    true
}

/// `integer as u64`, for a type that has [`integer_limits`].
#[device(library)]
#[intrinsic(Intrinsic::Cast)]
pub fn integer_bits<T: Element>(integer: T) -> u64 {
    Flat::of(&integer).words[0]
}

/// The least and the greatest value of a primitive integer type.
pub fn integer_limits<T: Element>() -> Option<[i128; 2]> {
    match T::ty() {
        Ty::Scalar(ty) if !ty.is_float() && ty != Primitive::Bool => {
            let least = if ty.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
            Some([least, least + (1 << ty.bits()) - 1])
        }
        _ => None,
    }
}

/// Whether the queue is a `check` device's, and no fault has been found in the results yet.
pub fn needs_audit<T: Element, const N: usize>(queue: &Queue, results: &View<T, N>) -> bool {
    queue.device.checking.is_some() && !results.has_fault()
}

/// A value as another type, which lowering holds in the same way.
#[cfg(feature = "half")]
#[device(library)]
#[intrinsic(Intrinsic::Same)]
pub(super) fn reinterpret<A: Element, B: Element>(value: A) -> B {
    B::from_words(&mut crate::types::Words::Wide(&Flat::of(&value).words))
}

/// The value of a half float.
#[cfg(feature = "half")]
#[device(library)]
pub fn widen<H: Element>(half: H) -> f32 {
    assert!(H::IS_HALF);
    if H::IS_BF16 { reinterpret::<H, half::bf16>(half).to_f32() } else { reinterpret::<H, half::f16>(half).to_f32() }
}

/// The nearest half float.
#[cfg(feature = "half")]
#[device(library)]
pub fn narrow<H: Element>(wide: f32) -> H {
    assert!(H::IS_HALF);
    if H::IS_BF16 {
        reinterpret::<half::bf16, H>(half::bf16::from_f32(wide))
    } else {
        reinterpret::<half::f16, H>(half::f16::from_f32(wide))
    }
}

/// No type is a half float without that feature.
#[cfg(not(feature = "half"))]
#[device(library)]
pub fn widen<H: Element>(_: H) -> f32 {
    unreachable!()
}

/// As `widen`.
#[cfg(not(feature = "half"))]
#[device(library)]
pub fn narrow<H: Element>(_: f32) -> H {
    unreachable!()
}
