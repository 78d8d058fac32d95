//! The math library: its errors, its special values, and that devices give the host's bits.
//!
//! With `--nocapture` the tests of errors print what they measure. `KA_MATH_SAMPLES` sets how much they try.

mod functions;
#[cfg(feature = "cpu")]
mod inexact;
mod reference;

use ka::math;
use ka::prelude::*;

use self::functions::{Domain, Function};
use self::reference::{big, rounded};
use crate::devices::{is_exact, on_each_device};
use crate::floats::edges;
use crate::same::{assert_same, lacks_f64};

fn is_single<T: Float>() -> bool {
    T::MANTISSA_DIGITS == f32::MANTISSA_DIGITS
}

/// How many arguments to draw from each domain. The reference for `f32` is much the faster.
fn sample_count<T: Float>() -> usize {
    let count = std::env::var("KA_MATH_SAMPLES").map_or(20, |text| text.parse().expect("KA_MATH_SAMPLES is a number"));
    if is_single::<T>() { 50 * count } else { count }
}

fn samples<T: Float>(function: &Function<T>, count: usize) -> Vec<[T; 2]> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut draw = |domain| match domain {
        Domain::Between(low, high) => T::of(low + (high - low) * random.f64()),
        Domain::Near(centre) => {
            T::of(centre + (2.0 * random.f64() - 1.0) * (-random.f64() * f64::from(T::MANTISSA_DIGITS)).exp2())
        }
        Domain::Any => Some(T::from_bits(random.u64(..).cast())).filter(|x| x.is_finite()).unwrap_or(T::MAX),
    };
    function.domains.iter().flat_map(|domains| vec![*domains; count]).map(|domains| domains.map(&mut draw)).collect()
}

/// The edges of the type, or all pairs of them for a function of two arguments.
fn edge_cases<T: Float>(function: &Function<T>) -> Vec<[T; 2]> {
    let is_binary = (function.double)([0.5, 2.0]).to_bits() != (function.double)([0.5, 3.0]).to_bits();
    let seconds = if is_binary { edges() } else { vec![T::ONE] };
    edges().into_iter().flat_map(|x| seconds.iter().map(move |y| [x, *y])).collect()
}

/// The right result, as a sum of two `f64`s.
fn truth<T: Float>(function: &Function<T>, arguments: [T; 2]) -> (f64, f64) {
    let [x, y] = arguments.map(f64::of);
    let double = (function.double)([x, y]);
    // The standard library's inverse hyperbolic functions lose digits near one, and overflow early.
    let is_unreliable = matches!(function.name, "asinh" | "acosh" | "atanh");
    let is_special = [x, y, double].iter().any(|x| *x == 0.0 || !x.is_finite());
    let overflowed_early = is_unreliable && x.abs() > 1e300 && x.is_finite() && double.is_infinite();
    if is_special && !overflowed_early || is_single::<T>() && !is_unreliable {
        return (double, 0.0);
    }
    let exact = (function.exact)(&big(x), &big(y));
    // The reference's conversion gives zero for all that is below the least subnormal.
    let high = Some(rounded(&exact)).filter(|high| *high != 0.0).unwrap_or(double);
    (high, if high.is_finite() { rounded(&(exact - big(high))) } else { 0.0 })
}

/// The error in units of the last place of the right result, or of `floor` if that is greater.
fn error<T: Float>(found: T, (high, low): (f64, f64), floor: f64) -> f64 {
    let nearest = T::of(high);
    if !nearest.is_finite() || !found.is_finite() || high == 0.0 && floor == 0.0 {
        return if format!("{found:?}") == format!("{nearest:?}") { 0.0 } else { f64::INFINITY };
    }
    let size = high.abs().max(floor).max(T::MIN_POSITIVE.cast());
    let binade = f64::from_bits(size.to_bits() & f64::INFINITY.to_bits());
    (f64::of(found) - high - low).abs() / binade / f64::of(T::EPSILON)
}

/// Below this size of result, an error counts as absolute.
fn floor<T: Float>(function: &Function<T>, [x, _]: [T; 2], is_exact: bool) -> f64 {
    match function.name {
        "ln_gamma" if x < T::ZERO => 1.0,
        "sin" | "cos" if !is_exact && x.abs() > T::of(0.75) => 1.0,
        "tan" if !is_exact && x.abs() > T::of(0.75) => 1.0 + f64::of(x).tan().powi(2),
        _ => 0.0,
    }
}

/// Prints the greatest error of a function, and describes it if it is out of bounds.
fn measure<T: Float>(place: &str, function: &Function<T>, cases: &[[T; 2]], found: &[T], is_exact: bool) -> String {
    let errors = cases
        .iter()
        .zip(found)
        .map(|(&case, &found)| (error(found, truth(function, case), floor(function, case, is_exact)), case, found));
    let (worst, case, found) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are cases");
    let line = format!("{place} {} {} {worst:.2} ULP: {found:?} for {case:?}\n", size_of::<T>() * 8, function.name);
    print!("{line}");
    if worst <= function.bounds[usize::from(!is_exact)] { String::new() } else { line }
}

fn check_errors_on_host<T: Float>() {
    let failures = functions::all::<T>().into_iter().map(|function| {
        let cases = [edge_cases(&function), samples(&function, sample_count::<T>())].concat();
        let found: Vec<T> = cases.iter().copied().map(function.host).collect();
        measure("host", &function, &cases, &found, true)
    });
    assert_eq!(failures.collect::<String>(), "");
}

#[test]
fn f32_errors_are_within_bounds() {
    check_errors_on_host::<f32>();
}

#[test]
fn f64_errors_are_within_bounds() {
    check_errors_on_host::<f64>();
}

fn check_device<T: Float>(device: &Device, is_exact: bool) -> ka::Result<()> {
    let (name, mut failures) = (&device.description().name, String::new());
    let place = if name.starts_with("wgpu") { "wgpu" } else { "unfused" };
    for function in functions::all::<T>() {
        let count = if is_exact { 100 } else { sample_count::<T>() };
        let mut cases = [edge_cases(&function), samples(&function, count)].concat();
        if !is_exact {
            let is_flushed = |x: &T| x.is_subnormal();
            cases.retain(|case| !case.iter().any(is_flushed) && !is_flushed(&(function.host)(*case)));
        }
        let found = (function.launch)(device, &cases);
        if lacks_f64(device, &found) && !is_single::<T>() {
            return Ok(());
        }
        if is_exact {
            let named: Vec<_> = cases.iter().map(|case| (function.name, case)).collect();
            assert_same(&named, &found?, &cases.iter().copied().map(function.host).collect::<Vec<_>>());
        } else {
            failures += &measure(place, &function, &cases, &found?, false);
        }
    }
    assert_eq!(failures, "");
    Ok(())
}

#[test]
fn f32_on_devices_is_as_on_the_host() {
    on_each_device(|device| check_device::<f32>(device, is_exact(device)));
}

#[test]
fn f64_on_devices_is_as_on_the_host() {
    on_each_device(|device| check_device::<f64>(device, is_exact(device)));
}

#[test]
#[cfg(feature = "cpu")]
fn errors_stay_small_without_fused_multiply_add() -> ka::Result<()> {
    let device = inexact::device()?;
    check_device::<f32>(&device, false).and_then(|()| check_device::<f64>(&device, false))
}

#[test]
fn angles_nearest_to_quarter_turns_keep_their_digits() {
    fn check<T: Float>(hardest: T) {
        let turns = (1..40).chain((1..60).map(|power| 3 << power)).chain([161, 29_327, 204_551, 9_206_271_i64]);
        let cases: Vec<_> = turns.map(|n| T::of(n as f64 * f64::FRAC_PI_2)).chain([hardest]).map(|x| [x; 2]).collect();
        for function in functions::all::<T>().iter().filter(|function| ["sin", "cos", "tan"].contains(&function.name)) {
            let found: Vec<T> = cases.iter().copied().map(function.host).collect();
            assert_eq!(measure("turns", function, &cases, &found, true), "");
        }
    }
    check(16_367_173.0 * 2.0_f32.powi(72));
    check(6_381_956_970_095_103.0 * 2.0_f64.powi(797));
}

#[test]
fn results_that_a_float_can_hold_are_exact() {
    fn check<T: Float>() {
        for n in 0..=10 {
            let (x, power_of_ten) = (T::of(n), T::of(10_i64.pow(n)));
            assert_eq!([math::log10(power_of_ten), math::log2(T::of(1 << n)), math::cbrt(x * x * x)], [x; 3]);
            assert_eq!([math::exp2(x), math::powf(T::of(10), x)], [T::of(1 << n), power_of_ten]);
            assert_eq!(math::hypot(x * T::of(3), x * T::of(4)), x * T::of(5));
            assert_eq!(math::gamma(x + T::ONE), T::of((1..=n).product::<u32>()));
        }
        assert_eq!([math::cos, math::exp, math::cosh, math::erfc].map(|function| function(T::ZERO)), [T::ONE; 4]);
        assert_eq!([math::asin(T::ONE), math::acos(T::ZERO), math::atan(T::INFINITY)], [T::FRAC_PI_2; 3]);
        assert_eq!([math::acos(-T::ONE), math::atan2(T::ZERO, -T::ONE)], [T::PI; 2]);
    }
    check::<f32>();
    check::<f64>();
}

#[test]
fn functions_that_std_lacks_have_the_special_values_of_c() {
    #[device]
    fn all(x: f32) -> ([f32; 3], (f32, i32)) {
        ([math::erf(x), math::erfc(x), math::gamma(x)], math::ln_gamma(x))
    }
    const INFINITY: f32 = f32::INFINITY;
    same!(all: f32 => ([f32; 3], (f32, i32));
        0.0 => ([0.0, 1.0, INFINITY], (INFINITY, 1)),
        -0.0 => ([-0.0, 1.0, -INFINITY], (INFINITY, -1)),
        -20.0 => ([-1.0, 2.0, f32::NAN], (INFINITY, 1)),
        f32::MAX => ([1.0, 0.0, INFINITY], (INFINITY, 1)),
        INFINITY => ([1.0, 0.0, INFINITY], (INFINITY, 1)),
        -INFINITY => ([-1.0, 2.0, f32::NAN], (INFINITY, 1)),
        f32::NAN => ([f32::NAN; 3], (f32::NAN, 1)),
    );
    assert_same(&[1, 2], &[1.0, 2.0].map(math::ln_gamma), &[(0.0, 1); 2]);
    assert_eq!([-0.5, -1.5, -2.5].map(|x| math::ln_gamma(x).1), [-1, 1, -1]);
}

#[test]
fn sin_cos_is_sin_and_cos() {
    #[device]
    fn agrees(x: f32) -> bool {
        x.sin_cos() == (x.sin(), x.cos())
    }
    same!(agrees: f32 => bool; 0.3 => true, -2.0 => true, 4.0 => true, 1e30 => true);
}
