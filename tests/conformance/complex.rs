//! `Complex` gives the `num-complex` crate's results.

use ka::prelude::*;
use num_complex::{Complex, Complex32, Complex64};

use crate::devices::{is_exact, on_each_device};
use crate::same::{assert_same, lacks_f64};

/// Runs functions of two complex numbers on each device, and hands `$check` those results and the host's.
macro_rules! compare {
    ($ty:ty, $pairs:expr, |$a:ident, $b:ident| [$($value:expr),+ $(,)?], $check:expr) => {{
        const COUNT: usize = [$(stringify!($value)),+].len();
        #[device]
        fn all([$a, $b]: [$ty; 2]) -> [$ty; COUNT] {
            [$($value),+]
        }
        #[kernel]
        fn run(item: Item, out: &mut View<[$ty; COUNT]>, pairs: &View<[$ty; 2]>) {
            out[item.global()] = all(pairs[item.global()]);
        }
        let pairs: Vec<[$ty; 2]> = $pairs;
        let expected: Vec<_> = pairs.iter().copied().map(all).collect();
        on_each_device(|device| {
            let mut out = device.zeros([pairs.len()])?;
            let launched = device.launch(pairs.len(), run(&mut out, &device.upload(&pairs)?));
            if !lacks_f64(device, &launched) {
                launched?;
                $check(device, &pairs, &out.to_vec()?, &expected);
            }
            Ok(())
        });
    }};
}

/// Pairs of the numbers whose parts are among these.
fn pairs<T: Copy>(parts: &[T]) -> Vec<[Complex<T>; 2]> {
    let numbers: Vec<_> = parts.iter().flat_map(|re| parts.iter().map(|im| Complex::new(*re, *im))).collect();
    let partners = |place: usize| numbers.iter().skip(place % 5).step_by(5);
    numbers.iter().enumerate().flat_map(|(place, a)| partners(place).map(|b| [*a, *b])).collect()
}

fn with_edges<T: Float>() -> Vec<[Complex<T>; 2]> {
    pairs(&[0.0, -0.0, 1.0, -1.0, 0.3, -2.7, f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(T::of))
}

/// Asserts that the finite parts agree to within rounding, and all others exactly.
fn assert_close<T: Float, const N: usize>(
    _: &Device,
    pairs: &[[Complex<T>; 2]],
    found: &[[Complex<T>; N]],
    expected: &[[Complex<T>; N]],
) {
    for ((pair, found), expected) in pairs.iter().zip(found).zip(expected) {
        for (place, (found, expected)) in found.iter().zip(expected).enumerate() {
            let parts = [(found.re, expected.re), (found.im, expected.im)];
            let size = parts.iter().map(|part| part.1.abs()).filter(|x| x.is_finite()).fold(T::ONE, T::max);
            let agree =
                |(a, b): (T, T)| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= T::of(64) * T::EPSILON * size;
            assert!(parts.into_iter().all(agree), "result {place} for {pair:?} is {found:?}, not {expected:?}");
        }
    }
}

#[test]
fn arithmetic_has_the_crates_bits() {
    compare!(
        Complex32,
        with_edges(),
        |a, b| [
            a + b,
            a - b,
            a * b,
            a / b,
            -a,
            a.conj(),
            a.inv(),
            a.scale(b.re),
            a.unscale(b.re),
            a + b.re,
            a - b.re,
            a * b.re,
            a / b.re,
            a.re + b,
            a.re - b,
            2.0 * b,
            a.re / b,
            a.powu(0),
            a.powu(6),
            a.powi(-3),
            Complex32::i() * Complex::new(a.norm_sqr(), a.l1_norm()),
            Complex::from((a == b) as u8 as f32),
            if a != b { Complex::ONE } else { Complex::I },
        ],
        |device, pairs, found, expected| match is_exact(device) {
            true => assert_same(pairs, found, expected),
            false => assert_close(device, pairs, found, expected),
        }
    );
}

#[test]
fn integer_parts_remainders_and_assignments() {
    #[device]
    fn assigned<T: Number + num_traits::NumAssign>(mut a: Complex<T>, b: &Complex<T>) -> Complex<T> {
        a *= b;
        a += b.re;
        a -= *b;
        a /= b;
        a %= T::of(5);
        b * a
    }
    compare!(
        Complex<i32>,
        pairs(&[-9, -2, 1, 4, 13]),
        |a, b| [a * b, a / b, a % b, a % b.im, assigned(a, &b), a.powu(b.re.unsigned_abs() % 5)],
        |_, pairs, found, expected| assert_same(pairs, found, expected)
    );
}

#[test]
fn roots_powers_and_logarithms() {
    compare!(
        Complex64,
        with_edges(),
        |a, b| [
            a.exp(),
            a.exp2(),
            a.expf(3.0),
            a.ln(),
            a.log(3.0),
            a.log2(),
            a.log10(),
            a.sqrt(),
            a.cbrt(),
            a.powf(b.re),
            a.powc(b),
            a.finv(),
            a.fdiv(b),
            Complex::cis(a.re),
            Complex::from_polar(a.to_polar().0, b.arg()),
            Complex::new(a.is_nan() as u8 as f64, a.is_infinite() as u8 as f64),
            Complex::new(a.is_finite() as u8 as f64, a.is_normal() as u8 as f64),
        ],
        assert_close
    );
}

#[test]
fn trigonometric_and_hyperbolic_functions() {
    compare!(
        Complex32,
        with_edges(),
        |a, b| [
            a.sin(),
            a.cos(),
            a.tan(),
            a.sinh(),
            a.cosh(),
            a.tanh(),
            b.asin(),
            b.acos(),
            b.atan(),
            b.asinh(),
            b.acosh(),
            b.atanh(),
        ],
        assert_close
    );
}

#[test]
fn is_an_argument_and_has_fields() {
    #[kernel]
    fn turn(item: Item, z: &mut View<Complex32>, by: Complex32) {
        let Complex { re, im } = z[item.global()] * by;
        z[item.global()] = Complex { re, im: 0.0 };
        z[item.global()].im += im;
    }
    on_each_device(|device| {
        let mut z = device.upload(&[Complex::new(1.0, 2.0), Complex::new(-3.0, 0.5)])?;
        device.launch(2, turn(&mut z, Complex::I))?;
        assert_eq!(z.to_vec()?, [Complex::new(-2.0, 1.0), Complex::new(-0.5, -3.0)]);
        Ok(())
    });
}
