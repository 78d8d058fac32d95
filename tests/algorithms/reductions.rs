//! Reductions to one value.

use std::ops::Add;

use ka::algorithms::*;
use ka::func;
use ka::prelude::*;

use crate::cases::{FEW_SIZES, SIZES, assert_invalid, random};
use crate::devices::{is_exact, on_each_device};

#[test]
fn integer_sums_wrap_at_every_size() {
    on_each_device(|device| {
        for len in SIZES {
            let values = random(len, |rng| rng.u32(..));
            let expected = values.iter().fold(0_u32, |sum, value| sum.wrapping_add(*value));
            assert_eq!(sum(device, &device.upload(&values)?)?, expected, "of {len}");
        }
        Ok(())
    });
}

#[test]
fn float_sums_are_accurate_and_the_same_everywhere() {
    let (values, first) = (random(300_007, |rng| 1.0 + rng.f32()), std::sync::OnceLock::new());
    let exact: f64 = values.iter().map(|value| f64::from(*value)).sum();
    on_each_device(|device| {
        let values = device.upload(&values)?;
        for threads in [1, 3] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let found = pool.install(|| sum(device, &values))?;
            assert!((f64::from(found) / exact - 1.0).abs() < 2.0 * f64::from(f32::EPSILON), "{found} for {exact}");
            assert!(!is_exact(device) || found == *first.get_or_init(|| found));
        }
        Ok(())
    });
}

fn check_box<const N: usize>(device: &Device, region: Region<N>) -> ka::Result<()> {
    let hash = func!(|at: [isize; N]| at
        .into_iter()
        .fold(7_u32, |hash, at| (hash ^ at as u32).wrapping_mul(0x9E37_79B1))
        >> 16);
    let expected = region.indices().fold(0_u32, |sum, at| sum.wrapping_add(hash(at)));
    assert_eq!(sum_over(device, region, hash)?, expected, "over {region:?}");
    if N > 0 {
        let list = device.index_list(&Vec::from_iter(region.indices()))?;
        assert_eq!(sum_over(device, &list, hash)?, expected, "over the list of {region:?}");
    }
    Ok(())
}

#[test]
fn every_index_of_a_space_counts_once() {
    on_each_device(|device| {
        check_box(device, Region::new([]))?;
        for shape in [[0, 5], [1, 1], [3, 4100], [70, 130], [5000, 3]] {
            check_box(device, Region::new(shape).offset([-2, 9]))?;
        }
        check_box(device, Region::new([9, 17, 33]).offset([5, -20, isize::MAX - 33]))?;
        check_box(device, Region::new([300, 2, 1, 3, 1, 2]))
    });
}

/// The lower triangle of a square. It is not `Clone`.
#[derive(DeviceType)]
struct Triangle(isize);

#[device]
impl Mapping<2> for Triangle {
    type Launch = [isize; 2];

    fn extent(&self) -> [isize; 2] {
        [self.0; 2]
    }

    fn index(&self, [j, i]: [isize; 2]) -> Option<[isize; 2]> {
        (i <= j).then_some([j, i])
    }
}

fn check_space<S: IndexSpace<2>>(
    device: &Device,
    space: impl Fn() -> S,
    has: fn([isize; 2]) -> bool,
) -> ka::Result<()> {
    let indices = Vec::from_iter(Region::new([9, 9]).indices().filter(|at| has(*at)));
    let number = func!(|[j, i]: [isize; 2]| (2 * (9 * j + i) + 1) as u32);
    let product = map_reduce(device, space(), 1, number, func!(|a: u32, b: u32| a.wrapping_mul(b)))?;
    assert_eq!(product, indices.iter().fold(1_u32, |product, at| product.wrapping_mul(number(*at))));
    let found = find_indices(device, space(), func!(|[j, _]| j != 4))?.to_vec()?;
    assert_eq!(found, Vec::from_iter(indices.into_iter().filter(|[j, _]| *j != 4)));
    Ok(())
}

#[test]
fn steps_shells_and_mappings_are_spaces_too() {
    let square = Region::new([9, 9]);
    on_each_device(|device| {
        check_space(device, || square.step_by([2, 3]), |[j, i]| j % 2 == 0 && i % 3 == 0)?;
        check_space(device, || square.shell(1), |[j, i]| j % 8 == 0 || i % 8 == 0)?;
        check_space(device, || Triangle(9), |[j, i]| i <= j)
    });
}

#[test]
fn views_may_be_strided_and_have_any_origin() {
    on_each_device(|device| {
        let a = device.tabulate(Region::new([40, 50]).offset([-1, -1]), |[j, i]| (j * i) as i64)?;
        let (inner, corner) = (a.slice([0..38, 0..48])?, a.slice([-1..37, -1..47])?);
        let pairs = inner.to_vec()?.into_iter().zip(corner.to_vec()?);
        assert_eq!(dot(device, &inner, &corner)?, pairs.map(|(a, b)| a * b).sum());
        assert_eq!(dot(device, &a, &a)?, a.to_vec()?.iter().map(|a| a * a).sum());
        assert_eq!(argmax(device, &inner)?, Some(([37, 47], 37 * 47)));
        assert_eq!(argmin(device, &a)?, Some(([-1, 48], -48)));
        assert_invalid(dot(device, &a, &inner), "one shape");
        Ok(())
    });
}

#[test]
fn extremes_pass_over_nan_and_take_the_first_of_equals() {
    on_each_device(|device| {
        for len in FEW_SIZES {
            let host = random(len, |rng| if rng.bool() { f32::NAN } else { f32::from(rng.i8(1..)) - 200.0 });
            let values = device.upload(&host)?.with_origin([-3]);
            let (least, greatest) = (host.iter().copied().reduce(f32::min), host.iter().copied().reduce(f32::max));
            let first = |value| ([host.iter().position(|it| *it == value).unwrap_or(0) as isize - 3], value);
            let found = (min(device, &values)?, max(device, &values)?, argmin(device, &values)?);
            assert_eq!(format!("{found:?}"), format!("{:?}", (least, greatest, least.map(first))));
        }
        let found = argmax(device, &device.upload(&[f32::NAN; 3])?)?;
        assert!(found.is_some_and(|(at, value)| at == [0] && value.is_nan()));
        assert_eq!(max(device, &device.upload(&[f32::NEG_INFINITY])?)?, Some(f32::NEG_INFINITY));
        assert_eq!(argmin(device, &device.upload(&[u8::MAX; 3])?)?, Some(([0], u8::MAX)));
        Ok(())
    });
}

#[test]
fn minimum_and_maximum_pass_nan_on() {
    on_each_device(|device| {
        let both = |host: &[f32]| {
            let values = device.upload(host)?;
            ka::Result::Ok(format!("{:?}", [minimum(device, &values)?, maximum(device, &values)?]))
        };
        for len in FEW_SIZES {
            let mut host = random(len, |rng| rng.f32() - 0.5);
            let expected = [f32::min, f32::max].map(|pick| host.iter().copied().reduce(pick));
            assert_eq!(both(&host)?, format!("{expected:?}"));
            for (place, nan) in [(0, f32::NAN), (len.saturating_sub(1), -f32::NAN)].into_iter().filter(|_| len > 0) {
                let number = std::mem::replace(&mut host[place], nan);
                assert_eq!(both(&host)?, "[Some(NaN), Some(NaN)]", "at {place} of {len}");
                host[place] = number;
            }
        }
        assert_eq!([both(&[0.0, -0.0])?, both(&[-0.0, 0.0])?], ["[Some(-0.0), Some(0.0)]"; 2]);
        assert_eq!(both(&[f32::NEG_INFINITY])?, "[Some(-inf), Some(-inf)]");

        let (values, mut out) = (device.upload(&[7, i64::MIN, i64::MAX])?, device.zeros([2])?);
        minimum_into(device, &mut *out.slice_mut(0..1)?, &values)?;
        maximum_into(device, &mut *out.slice_mut(1..2)?, &values)?;
        assert_eq!(out.to_vec()?, [i64::MIN, i64::MAX]);
        Ok(())
    });
}

#[test]
fn tests_are_counted() {
    on_each_device(|device| {
        for len in FEW_SIZES {
            let host = random(len, |rng| rng.u16(..5000));
            let values = device.upload(&host)?;
            for limit in [0, 2, 5000] {
                let expected = host.iter().filter(|value| **value < limit).count();
                let is_low = func!(move |value: u16| value < limit);
                assert_eq!(count(device, &values, is_low)?, expected);
                assert_eq!(any(device, &values, is_low)?, expected > 0);
                assert_eq!(all(device, &values, is_low)?, expected == len);
            }
        }
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceType)]
struct Tally {
    count: u8,
    total: i64,
}

#[device]
impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { count: self.count.wrapping_add(other.count), total: self.total + other.total }
    }
}

#[test]
fn users_bring_their_types_and_operators() {
    let host = random(5000, |rng| Tally { count: rng.u8(..), total: rng.i32(..).into() });
    on_each_device(|device| {
        assert_eq!(sum(device, &device.upload(&host)?)?, host.iter().fold(Tally::default(), |a, b| a + *b));
        assert_eq!(reduce(device, &device.upload(&[2, 3, 7])?, 1, func!(|a, b| a * b))?, 42);
        Ok(())
    });
}

#[test]
fn results_can_stay_on_the_device() {
    on_each_device(|device| {
        let (values, mut scalar, mut row) = (device.upload(&[4, -9, 2])?, device.zeros([])?, device.zeros([2, 2])?);
        sum_into(device, &mut scalar, &values)?;
        min_into(device, &mut *row.slice_mut([1..2, 0..1])?, &values)?;
        dot_into(device, &mut *row.slice_mut([0..1, 1..2])?, &values, &values)?;
        assert_eq!((scalar.to_vec()?, row.to_vec()?), (vec![-3], vec![0, 101, -9, 0]));
        assert_invalid(sum_into(device, &mut row, &values), "one element");
        Ok(())
    });
}
