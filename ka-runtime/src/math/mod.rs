//! The math functions that kernels run, as ordinary functions.
//!
//! In a kernel, `x.sin()` is [`sin`]. On the host it stays the standard library's, so call these to get the bits that
//! the CPU backend and CUDA give.

// The code is inlined into every kernel and run on vectors. So it has no tables and few branches, and `f32` needs no
// wider type. Where a device splits `mul_add` in two, argument reductions stay exact and only last bits are lost.
// It calls no float method whose result the standard library leaves to the platform.

mod algebraic;
mod error_function;
mod exponential;
mod fits;
mod gamma_function;
mod hyperbolic;
mod inverse_trigonometric;
mod logarithm;
mod pair;
mod parts;
mod polynomial;
mod power;
mod trigonometric;

pub(crate) use algebraic::remainder;
pub use algebraic::{cbrt, hypot};
pub use error_function::{erf, erfc};
pub use exponential::{exp, exp_m1, exp2};
pub use gamma_function::{gamma, ln_gamma};
pub use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub use inverse_trigonometric::{acos, asin, atan, atan2};
pub use logarithm::{ln, ln_1p, log, log2, log10};
pub use power::powf;
pub use trigonometric::{cos, sin, sin_cos, tan};
