//! Each function of the math library, with its references, the arguments to try, and the errors that it may have.

use ka::math;
use ka::prelude::*;

use super::reference::{self, Big, rounded};

/// Where arguments are drawn from.
#[derive(Clone, Copy)]
pub enum Domain {
    /// Evenly between two numbers.
    Between(f64, f64),
    /// This number plus or minus one below one, of any exponent that changes it.
    Near(f64),
    /// Any finite float.
    Any,
}

type Launch<T> = fn(&Device, &[[T; 2]]) -> ka::Result<Vec<T>>;

pub struct Function<T> {
    pub name: &'static str,
    pub host: fn([T; 2]) -> T,
    pub launch: Launch<T>,
    /// The standard library's function, where it has one. That settles the special values, and measures `f32`.
    pub double: fn([f64; 2]) -> f64,
    pub exact: fn(&Big, &Big) -> Big,
    pub domains: Vec<[Domain; 2]>,
    /// The greatest error in ULP, and the greatest on a device whose floats are not exact.
    pub bounds: [f64; 2],
}

macro_rules! functions {
    ($($name:ident($x:ident $(, $y:ident)?) $(.$field:tt)?, $bounds:expr, $exact:expr, [$($domain:expr),+];)*) => {
        pub fn all<T: Float>() -> Vec<Function<T>> {
            use Domain::{Any, Between, Near};
            vec![$({
                #[kernel]
                fn run<T: Float>(item: Item, out: &mut View<T>, arguments: &View<[T; 2]>) {
                    let [$x, $($y,)? ..] = arguments[item.global()];
                    out[item.global()] = $x.$name($($y)?)$(.$field)?;
                }
                Function {
                    name: stringify!($name),
                    host: |[$x, $($y,)? ..]| math::$name($x $(, $y)?)$(.$field)?,
                    launch: |device, arguments| {
                        let mut out = device.zeros([arguments.len()])?;
                        device.launch(arguments.len(), run(&mut out, &device.upload(arguments)?))?;
                        out.to_vec()
                    },
                    double: |[$x, $($y,)? ..]| Float::$name($x $(, $y)?)$(.$field)?,
                    exact: |first, second| {
                        let [$x, $($y,)? ..] = [first, second];
                        $exact
                    },
                    domains: vec![$($domain.for_both()),+],
                    bounds: $bounds,
                }
            }),*]
        }
    };
}

trait ForBoth {
    fn for_both(self) -> [Domain; 2];
}

impl ForBoth for Domain {
    fn for_both(self) -> [Domain; 2] {
        [self; 2]
    }
}

impl ForBoth for (Domain, Domain) {
    fn for_both(self) -> [Domain; 2] {
        self.into()
    }
}

/// An argument past which a function no longer changes in any float, and its reference would be slow.
fn saturated(x: &Big) -> Big {
    reference::big(rounded(x).clamp(-800.0, 800.0))
}

/// The error of a function that needs the low half of a product, where `mul_add` is not fused.
fn unfused<T: Float>() -> f64 {
    f64::from(2 * T::MAX_EXP)
}

functions! {
    sin(x), [2.0, 16.0], x.sin(), [Between(-7.0, 7.0), Between(-7e4, 7e4), Between(-7e7, 7e7), Any];
    cos(x), [2.0, 16.0], x.cos(), [Between(-7.0, 7.0), Between(-7e4, 7e4), Between(-7e7, 7e7), Any];
    tan(x), [2.0, 32.0], x.tan(), [Between(-7.0, 7.0), Between(-7e4, 7e4), Between(-7e7, 7e7), Any];
    asin(x), [2.0, 4.0], x.asin(), [Between(-1.0, 1.0), Near(0.0), Near(1.0)];
    acos(x), [2.0, 4.0], x.acos(), [Between(-1.0, 1.0), Near(0.0), Near(1.0), Near(-1.0)];
    atan(x), [2.0, 4.0], x.atan(), [Between(-4.0, 4.0), Any];
    atan2(y, x), [2.0, 4.0], y.atan2(x), [Between(-4.0, 4.0), Any];
    exp(x), [2.0, 4.0], x.exp(), [Between(-2.0, 2.0), Between(-105.0, 90.0), Between(-746.0, 710.0)];
    exp2(x), [2.0, 4.0], (x * reference::big(2.0).ln()).exp(),
        [Between(-2.0, 2.0), Between(-151.0, 129.0), Between(-1076.0, 1025.0)];
    exp_m1(x), [2.0, 4.0], saturated(x).exp_m1(),
        [Between(-2.0, 2.0), Between(-40.0, 90.0), Between(0.0, 710.0), Near(0.0)];
    ln(x), [2.0, 4.0], x.ln(), [Between(0.0, 4.0), Near(1.0), Any];
    log2(x), [2.0, 4.0], x.log2(), [Between(0.0, 4.0), Near(1.0), Any];
    log10(x), [2.0, 4.0], x.log10(), [Between(0.0, 4.0), Near(1.0), Any];
    log(x, base), [4.0, 6.0], x.ln() / base.ln(), [Between(0.0, 4.0), Any];
    ln_1p(x), [2.0, 4.0], x.ln_1p(), [Between(-1.0, 3.0), Near(0.0), Near(-1.0), Any];
    powf(x, y), [2.0, unfused::<T>()], x.powf(y),
        [Between(0.0, 4.0), (Between(0.5, 2.0), Between(-300.0, 300.0)), (Between(0.5, 2.0), Between(-2e3, 2e3)),
        (Any, Between(-1.0, 1.0))];
    cbrt(x), [2.0, 4.0], x.nth_root(3), [Between(-8.0, 8.0), Any];
    hypot(x, y), [2.0, 4.0], (x * x + y * y).sqrt(), [Between(-4.0, 4.0), Any];
    sinh(x), [2.0, 4.0], x.sinh(), [Between(-3.0, 3.0), Between(-90.0, 90.0), Between(-711.0, 711.0), Near(0.0)];
    cosh(x), [2.0, 4.0], x.cosh(), [Between(-3.0, 3.0), Between(-90.0, 90.0), Between(-711.0, 711.0), Near(0.0)];
    tanh(x), [2.0, 4.0], saturated(x).tanh(), [Between(-2.0, 2.0), Between(-21.0, 21.0), Near(0.0)];
    asinh(x), [2.0, 4.0], x.asinh(), [Between(-4.0, 4.0), Near(0.0), Any];
    acosh(x), [2.0, 4.0], x.acosh(), [Between(1.0, 4.0), Near(1.0), Any];
    atanh(x), [2.0, 4.0], x.atanh(), [Between(-1.0, 1.0), Near(0.0), Near(1.0)];
    erf(x), [2.0, 4.0], reference::erf(x), [Between(-2.0, 2.0), Between(-6.0, 6.0), Near(0.0)];
    erfc(x), [2.0, unfused::<T>()], reference::erfc(x), [Between(-3.0, 3.0), Between(0.0, 11.0), Between(0.0, 28.0)];
    gamma(x), [2.0, unfused::<T>()], reference::gamma(x),
        [Between(-7.0, 7.0), Between(-42.0, 36.0), Between(-185.0, 172.0), Near(0.0)];
    ln_gamma(x).0, [2.0, unfused::<T>()], reference::ln_gamma(x),
        [Between(0.0, 8.0), Between(-40.0, 0.0), Near(1.0), Near(2.0), Any];
}
