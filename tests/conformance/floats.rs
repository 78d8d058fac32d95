//! Float operators, the methods whose results are exact, and the float modes.

use ka::prelude::*;

use crate::devices::{is_exact, on_each_device};
use crate::same::{assert_same, lacks_f64};

#[test]
fn nan_is_unordered() {
    #[device]
    #[expect(clippy::neg_cmp_op_on_partial_ord, reason = "this is what compilers get wrong")]
    fn questions(x: f32) -> ([bool; 4], [f32; 2]) {
        ([x != x, !(x < 1.0), x >= 1.0, x.is_nan()], [x.max(1.0), 1.0_f32.min(x)])
    }
    same!(questions: f32 => ([bool; 4], [f32; 2]); f32::NAN => ([true, true, false, true], [1.0; 2]), 0.5, 2.0);
}

#[test]
fn running_maximum_starts_from_negative_infinity() {
    #[device]
    fn greatest<T: Float>(values: [T; 2]) -> T {
        let mut greatest = T::NEG_INFINITY;
        for value in values {
            greatest = greatest.max(value);
        }
        greatest
    }
    same!(greatest::<f32>: [f32; 2] => f32; [-3.0, -2.0] => -2.0, [f32::NAN; 2] => f32::NEG_INFINITY);
    same!(greatest::<f64>: [f64; 2] => f64; [-3.0, -2.0] => -2.0, [f64::INFINITY, 1.0] => f64::INFINITY);
}

#[test]
fn math_at_the_edges() {
    #[device]
    fn edges<T: Float>([a, b, c, d]: [T; 4]) -> [T; 4] {
        // The sine is cut to digits that every device gets right.
        [a.tanh(), b.powf(T::of(3)), c.round(), (d.sin() * T::of(1e5)).round()]
    }
    same!(edges::<f32>: [f32; 4] => [f32; 4]; [100.0, -2.0, 2.5, 1e22] => [1.0, -8.0, 3.0, -73_408.0]);
    same!(edges::<f64>: [f64; 4] => [f64; 4]; [100.0, -2.0, 2.5, 1e22] => [1.0, -8.0, 3.0, -85_220.0]);
}

/// Zeros, halves, the ends of the type, infinities and NaN, of both signs.
pub fn edges<T: Float>() -> Vec<T> {
    let (half, whole) = (T::of(0.5), T::ONE / T::EPSILON);
    let ordinary = [0.0, 0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.3, 100.0, 1e10, 1e22].map(T::of);
    let extreme = [T::MIN_POSITIVE, T::MIN_POSITIVE / T::of(3), T::ZERO.next_up(), T::MAX, T::INFINITY, T::NAN];
    let rounding = [half.next_down(), T::ONE.next_down(), T::ONE.next_up(), whole - half, whole + T::ONE];
    ordinary.into_iter().chain(extreme).chain(rounding).flat_map(|x| [x, -x]).collect()
}

/// Compares functions of two floats with the standard library's, on all pairs of edges and on random bits.
///
/// A device whose floats are not exact is asked only where `$portable` holds and nothing is subnormal.
macro_rules! as_std {
    ($name:ident: |$a:ident, $b:ident| [$($value:expr),+ $(,)?] if $portable:expr) => {
        #[test]
        fn $name() {
            const COUNT: usize = [$(stringify!($value)),+].len();
            #[device]
            fn all<T: Float>($a: T, $b: T) -> [T; COUNT] {
                [$($value),+]
            }
            #[kernel]
            fn run<T: Float>(item: Item, out: &mut View<[T; COUNT]>, pairs: &View<[T; 2]>) {
                let [a, b] = pairs[item.global()];
                out[item.global()] = all(a, b);
            }
            fn check<T: Float>(device: &Device) -> ka::Result<()> {
                let mut pairs = pairs::<T>();
                pairs.retain(|&[$a, $b]| {
                    is_exact(device) || $portable && !all($a, $b).iter().chain([&$a, &$b]).any(|x| x.is_subnormal())
                });
                let mut out = device.zeros([pairs.len()])?;
                let launched = device.launch(pairs.len(), run(&mut out, &device.upload(&pairs)?));
                if !lacks_f64(device, &launched) {
                    launched?;
                    let expected: Vec<_> = pairs.iter().map(|&[a, b]| all(a, b)).collect();
                    assert_same(&pairs, &out.to_vec()?, &expected);
                }
                Ok(())
            }
            on_each_device(|device| check::<f32>(device).and_then(|()| check::<f64>(device)));
        }
    };
}

fn pairs<T: Float>() -> Vec<[T; 2]> {
    let (edges, mut random) = (edges::<T>(), fastrand::Rng::with_seed(1));
    let mut pairs: Vec<_> = edges.iter().flat_map(|a| edges.iter().map(move |b| [*a, *b])).collect();
    let any = (0..500).map(|_| [(); 2].map(|()| T::from_bits(random.u64(..).cast())));
    // The standard library leaves open what a signalling NaN does.
    pairs.extend(any.filter(|pair| !pair.iter().any(|x| x.is_nan())));
    pairs.extend((0..500).map(|_| [1e4, 10.0].map(|size| T::of((random.f64() - 0.5) * size))));
    pairs
}

fn is_moderate<T: Float>(x: T) -> bool {
    (T::of(1e-10)..T::of(1e10)).contains(&x.abs())
}

#[device]
fn flags<T: Float, const N: usize>(flags: [bool; N]) -> T {
    T::of(flags.iter().fold(0, |number, flag| 2 * number + *flag as u32))
}

as_std!(signs_and_classes: |a, b| [
    a.copysign(b), a.signum(), a.next_up(), a.next_down(), T::of(a.total_cmp(&b) as i32),
    flags([a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_subnormal()]),
    flags([a.is_sign_positive(), a.is_sign_negative()]),
] if true);

// On AVX-512, LLVM has given a wrong instruction for a select between a value and a merge of its bits.
as_std!(chosen_copysign: |a, b| [{
    let coarse = T::from_bits(a.to_bits() << 16);
    if a < b { coarse } else { b.copysign(coarse) }
}] if is_moderate(a));

as_std!(rounding: |a, b| [a.round(), b.round_ties_even(), a.floor(), a.ceil(), a.trunc(), a.fract()] if true);

// The standard library may give either of two equal zeros.
as_std!(extremes: |a, b| [
    a.min(b) + T::ZERO, a.max(b) + T::ZERO, a.clamp(-T::ONE, T::of(2)), a.midpoint(b),
] if true);

as_std!(remainders_are_exact: |a, b| [a % b, a.rem_euclid(b), a % T::of(360)] if true);

as_std!(angles_convert: |a, b| [a.to_degrees(), b.to_radians()] if true);

as_std!(quotients_and_whole_powers: |a, b| [
    a.recip(), a.div_euclid(b), a.powi(0), a.powi(2), a.powi(-3), a.powi(b.cast()),
] if is_moderate(a) && a.fract() == T::ZERO && b == T::of(2));

#[test]
fn min_and_max_keep_the_first_of_two_zeros() {
    #[kernel]
    fn run(item: Item, out: &mut View<[f32; 2]>, zeros: &View<f32>) {
        let [i] = item.global();
        out[i] = [zeros[i].min(zeros[1 - i]), zeros[i].max(zeros[1 - i])];
    }
    on_each_device(|device| {
        let mut out = device.zeros([2])?;
        device.launch(2, run(&mut out, &device.upload(&[0.0, -0.0])?))?;
        assert_same(&[0, 1], &out.to_vec()?, &[[0.0; 2], [-0.0; 2]]);
        Ok(())
    });
}

#[test]
fn clamp_faults_on_reversed_limits() {
    #[kernel]
    fn run(item: Item, x: &mut View<f32>, least: f32) {
        x[item.global()] = x[item.global()].clamp(least, 1.0);
    }
    on_each_device(|device| {
        let mut x = device.zeros([1])?;
        let result = device.launch(1, run(&mut x, 2.0)).and_then(|_| x.to_vec());
        crate::same::assert_error(result, ka::ErrorKind::Fault, &["min > max", "floats.rs"]);
        Ok(())
    });
}

#[test]
fn only_the_fused_modes_fuse_and_never_in_the_library() {
    macro_rules! kernels {
        ($($name:ident($($option:tt)*)),*) => {$(
            #[kernel($($option)*)]
            fn $name(item: Item, x: &mut View<[f32; 2]>) {
                let [a, b] = x[item.global()];
                x[item.global()] = [a * a - 1.0, b.tan()];
            }
        )*};
    }
    kernels!(strict(), fused(float = "fused"), fast(float = "fast"));

    let a = 1.0 + 1.0 / 4096.0_f32;
    let inputs: Vec<_> = (0..200).map(|i| [a, i as f32]).collect();
    let expected = |difference| inputs.iter().map(|[_, b]| [difference, ka::math::tan(*b)]).collect::<Vec<_>>();
    assert_ne!(a * a - 1.0, a.mul_add(a, -1.0));
    on_each_device(|device| {
        let [mut x, mut y, mut z] = [device.upload(&inputs)?, device.upload(&inputs)?, device.upload(&inputs)?];
        device.launch(inputs.len(), strict(&mut x))?;
        device.launch(inputs.len(), fused(&mut y))?;
        device.launch(inputs.len(), fast(&mut z))?;
        assert_eq!(x.to_vec()?[0][0], a * a - 1.0);
        if is_exact(device) {
            assert_same(&inputs, &x.to_vec()?, &expected(a * a - 1.0));
            assert_same(&inputs, &y.to_vec()?, &expected(a.mul_add(a, -1.0)));
            assert_same(&inputs, &z.to_vec()?, &expected(a.mul_add(a, -1.0)));
        }
        Ok(())
    });
}

#[test]
fn compensated_sum_keeps_what_a_plain_one_loses() {
    #[device]
    fn sums<T: Float>(count: u32) -> [T; 2] {
        let small = T::EPSILON / T::of(4);
        let (mut plain, mut sum, mut lost) = (T::ONE, T::ONE, T::ZERO);
        for _ in 0..count {
            let term = small - lost;
            let next = sum + term;
            (plain, sum, lost) = (plain + small, next, (next - sum) - term);
        }
        [plain, sum].map(|total| (total - T::ONE) / T::EPSILON)
    }
    same!(sums::<f32>: u32 => [f32; 2]; 1000 => [0.0, 250.0], 8 => [0.0, 2.0]);
    same!(sums::<f64>: u32 => [f64; 2]; 1000 => [0.0, 250.0], 8 => [0.0, 2.0]);
}

#[test]
fn wgpu_cannot_regroup_the_two_steps_that_scale_an_exponential() {
    #[kernel]
    fn grow(item: Item, x: &mut View<f32>) {
        x[item.global()] = x[item.global()].exp();
    }
    on_each_device(|device| {
        // The product of the two powers of two would overflow here.
        let mut x = device.upload(&[88.5])?;
        let code = device.launch(1, grow(&mut x))?.code();
        assert!((x.get(0)? / 88.5_f32.exp() - 1.0).abs() < 1e-6);
        if device.description().name.starts_with("wgpu") {
            let products = Vec::from_iter(code.lines().filter(|line| line.contains(" * ")));
            assert!(products[products.len() - 2].contains("^ zero"), "{code}");
        }
        Ok(())
    });
}
