//! `f16` and `bf16` give the `half` crate's results.

use half::{bf16, f16};
use ka::prelude::*;

use crate::devices::{is_exact, on_each_device};
use crate::same::{assert_same, lacks_f64};

/// Compares a `#[device]` function with rustc's build of it, on the inputs that `$is_fair` keeps for a device.
macro_rules! compare {
    ($function:ident: $input:ty => $output:ty, $inputs:expr, $is_fair:expr) => {{
        #[kernel]
        fn run(item: Item, out: &mut View<$output>, inputs: &View<$input>) {
            out[item.global()] = $function(inputs[item.global()]);
        }
        on_each_device(|device| {
            let inputs: Vec<$input> = $inputs.filter(|input| is_exact(device) || $is_fair(*input)).collect();
            let mut out = device.zeros([inputs.len()])?;
            let launched = device.launch(inputs.len(), run(&mut out, &device.upload(&inputs)?));
            if !lacks_f64(device, &launched) {
                launched?;
                assert_same(&inputs, &out.to_vec()?, &inputs.iter().copied().map($function).collect::<Vec<_>>());
            }
            Ok(())
        });
    }};
}

macro_rules! tests {
    ($module:ident $half:ident) => {
        mod $module {
            use super::*;

            fn every_value() -> impl Iterator<Item = $half> {
                (0..=u16::MAX).map($half::from_bits)
            }

            fn pairs() -> impl Iterator<Item = [$half; 2]> {
                let edges: Vec<_> = crate::floats::edges().into_iter().map($half::from_f32).collect();
                let mut pairs: Vec<_> = edges.iter().flat_map(|a| edges.iter().map(move |b| [*a, *b])).collect();
                let mut random = fastrand::Rng::with_seed(3);
                pairs.extend((0..2000).map(|_| [random.u16(..), random.u16(..)].map($half::from_bits)));
                pairs.into_iter()
            }

            #[test]
            fn every_value_widens() {
                #[device]
                fn widen(x: $half) -> u32 {
                    f32::from(x).to_bits()
                }
                compare!(widen: $half => u32, every_value(), |_| true);
            }

            #[test]
            fn floats_round_to_nearest_and_ties_to_even() {
                #[device]
                fn narrow(bits: u32) -> u16 {
                    $half::from_f32(f32::from_bits(bits)).to_bits()
                }
                let around_tie = |x: $half| {
                    let next = $half::from_bits(x.to_bits().wrapping_add(1));
                    let tie = x.to_f32().midpoint(next.to_f32()).to_bits();
                    [x.to_f32().to_bits(), tie.wrapping_sub(1), tie, tie.wrapping_add(1)]
                };
                let any = || (0..=u32::MAX).step_by(999_983).chain([65_520.0_f32.to_bits(), f32::MAX.to_bits()]);
                compare!(narrow: u32 => u16, every_value().step_by(7).flat_map(around_tie).chain(any()), |_| true);
            }

            #[test]
            fn doubles_convert() {
                #[device]
                fn round_trip(x: f64) -> f64 {
                    $half::from_f64(x).to_f64()
                }
                // The crate's results differ between processors for the bits after these.
                let near = |x: $half| [0, 1 << 32, 1 << 41, 1 << 44, 1 << 44 | 1 << 32].map(|bit| x.to_f64().to_bits() | bit);
                let doubles = || every_value().step_by(31).flat_map(near).map(f64::from_bits).chain([1e300, -1e-300]);
                compare!(round_trip: f64 => f64, doubles(), |x: f64| x.abs() > 1e-37);
            }

            #[test]
            fn operators() {
                #[device]
                fn all([a, b]: [$half; 2]) -> [$half; 7] {
                    let mut total = $half::from(3_u8);
                    total *= a;
                    total -= &b;
                    [a + b, &a - b, a * &b, &a / &b, a % b, -a, total]
                }
                let is_moderate = |x: $half| (1e-3..1e3).contains(&x.to_f32().abs());
                let divides_exactly = |[a, b]: [$half; 2]| is_moderate(a) && [0.5, 1.0, 2.0].contains(&b.to_f32().abs());
                compare!(all: [$half; 2] => [$half; 7], pairs(), divides_exactly);
            }

            #[test]
            fn comparisons_and_methods() {
                type Answers = ([bool; 6], [bool; 6], [$half; 5], Option<std::cmp::Ordering>, std::cmp::Ordering);
                #[device]
                fn all([a, b]: [$half; 2]) -> Answers {
                    (
                        [a == b, a != b, a < b, a <= b, a > b, a >= b],
                        [a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_sign_negative(), a.is_sign_positive()],
                        [a.min(b), a.max(b), a.copysign(b), a.signum(), a.clamp($half::NEG_ONE, $half::PI)],
                        a.partial_cmp(&b),
                        a.total_cmp(&b),
                    )
                }
                compare!(all: [$half; 2] => Answers, pairs(), |_| true);
            }

            #[test]
            fn is_an_argument_and_an_element() {
                #[kernel]
                fn scale(item: Item, x: &mut View<$half>, factor: $half) {
                    x[item.global()] *= factor;
                }
                on_each_device(|device| {
                    let mut x = device.upload(&[1.0, 2.0, 3.0].map($half::from_f32))?;
                    device.launch(1..3, scale(&mut x, $half::from_f32(-0.5)))?;
                    assert_eq!(x.to_vec()?, [1.0, -1.0, -1.5].map($half::from_f32));
                    Ok(())
                });
            }
        }
    };
}

tests!(binary16 f16);
tests!(brain bf16);
