//! Zeros' signs, infinities, NaNs and the ends of the integer types, beside the standard library.

use ka::algorithms::*;
use ka::func;
use ka::prelude::*;

use crate::cases::{FEW_SIZES, random};
use crate::devices::on_each_device;

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[test]
fn sums_of_zeros_have_the_sign_that_std_gives() {
    on_each_device(|device| {
        for (len, last) in FEW_SIZES.into_iter().map(|len| (len, -0.0)).chain([(2, -0.0), (257, 0.0)]) {
            let host = Vec::from_iter((1..=len).map(|number| if number == len { last } else { -0.0_f32 }));
            let (values, ones) = (device.upload(&host)?, device.upload(&vec![1.0; len])?);
            let expected = bits(&Vec::from_iter((0..=len).map(|end| host[end.saturating_sub(2)..end].iter().sum())));
            assert!(bits(&inclusive_sum(device, &values)?.to_vec()?) == expected[1..], "of {len}");
            assert!(bits(&exclusive_sum(device, &values)?.to_vec()?) == expected[..len], "of {len}");
            let totals = [sum(device, &values)?, dot(device, &values, &ones)?, sum_along(device, &values, 0)?.get(0)?];
            assert_eq!(bits(&totals), [expected[len]; 3], "of {len}");
        }
        Ok(())
    });
}

#[test]
fn nans_are_sorted_last_in_their_order() {
    let nan = |rng: &mut fastrand::Rng| f32::from_bits(rng.u32(..) | 0x7fc0_0000);
    on_each_device(|device| {
        let mut roots = map(device, &device.upload(&[4.0, -1.0, 1.0])?, func!(|x: f32| x.sqrt()))?;
        sort(device, &mut roots)?;
        assert_eq!(format!("{:?}", roots.to_vec()?), "[1.0, 2.0, NaN]");

        let host =
            random(4500, |rng| if rng.bool() { nan(rng) } else { f32::from(rng.i8(..)) / f32::from(rng.u8(..2)) });
        let (mut expected, nans): (Vec<f32>, Vec<f32>) = host.iter().partition(|value| !value.is_nan());
        let (numbers, mut keys) = (expected.len() as isize, device.upload(&host)?);
        expected.sort_by(f32::total_cmp);
        expected.extend(nans);
        let order = argsort(device, &keys)?.to_vec()?;
        assert!(bits(&Vec::from_iter(order.iter().map(|at| host[*at as usize]))) == bits(&expected));
        sort(device, &mut keys)?;
        assert!(bits(&keys.to_vec()?) == bits(&expected));
        let wanted = device.upload(&[f32::NAN, -f32::NAN])?;
        assert_eq!(lower_bounds(device, &keys, &wanted)?.to_vec()?, [numbers; 2]);
        assert_eq!(upper_bounds(device, &keys, &wanted)?.to_vec()?, [4500; 2]);
        Ok(())
    });
}

/// Its rank is signed.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Level(i8);

#[device]
impl SortKey for Level {
    type Rank = i8;

    fn rank(self) -> i8 {
        self.0
    }
}

#[test]
fn a_signed_rank_sorts_as_it_is_searched() {
    on_each_device(|device| {
        let mut levels = device.upload(&[1, i8::MIN, i8::MAX, -1].map(Level))?;
        sort(device, &mut levels)?;
        assert_eq!(levels.to_vec()?, [i8::MIN, -1, 1, i8::MAX].map(Level));
        assert_eq!(lower_bounds(device, &levels, &levels)?.to_vec()?, [0, 1, 2, 3]);
        Ok(())
    });
}

#[test]
fn reversed_views_go_in_their_own_order() {
    on_each_device(|device| {
        let mut whole = device.upload(&[5_i64, i64::MIN, 5, i64::MAX, i64::MIN])?;
        let back = whole.step_by([-1])?.with_origin([0]);
        assert_eq!((argmin(device, &back)?, argmax(device, &back)?), (Some(([0], i64::MIN)), Some(([1], i64::MAX))));
        assert_eq!(compact(device, &back, func!(|value| value > 0))?.to_vec()?, [i64::MAX, 5, 5]);
        assert_eq!(inclusive_sum(device, &*back.slice(0..3)?)?.to_vec()?, [i64::MIN, -1, 4]);
        drop(back);
        sort_by(device, &mut *whole.step_by_mut([-1])?, func!(|a: i64, b: i64| a.cmp(&b)))?;
        assert_eq!(whole.to_vec()?, [i64::MAX, 5, 5, i64::MIN, i64::MIN]);
        Ok(())
    });
}

#[test]
fn lists_hold_the_ends_of_isize_and_may_be_empty() {
    on_each_device(|device| {
        let ends = [[isize::MAX - 1], [isize::MIN], [isize::MIN + 1], [-1], [0]];
        let list = device.index_list_from(&device.upload(&ends)?)?;
        let indices = |list: IndexList<1>| list.to_array()?.to_vec();
        assert_eq!(indices(list.slice(..)?)?, ends);
        assert_eq!(indices(list.within(isize::MIN..isize::MIN + 2)?)?, ends[1..3]);
        assert_eq!(indices(list.outside(isize::MAX - 2..isize::MAX)?)?, ends[1..]);
        assert_eq!(indices(list.slice(4..=4)?)?, ends[4..]);
        let none = list.slice(5..)?;
        assert_eq!([none.len(), none.outside(0..0)?.len(), list.within(0..0)?.len()], [0; 3]);
        assert_eq!(device.index_list_from(&device.zeros::<i8, 1>([0])?)?.len(), 0);
        Ok(())
    });
}

#[test]
fn random_integers_reach_both_ends_of_the_widest_range() {
    on_each_device(|device| {
        let draw = func!(|[at]: [isize; 1]| ka::random::Rng::new(7, at).range(i8::MIN..i8::MAX));
        let drawn = tabulate(device, 4000, draw)?;
        assert!(drawn.to_vec()? == Vec::from_iter((0..4000).map(|at| draw([at]))));
        assert_eq!((min(device, &drawn)?, max(device, &drawn)?), (Some(i8::MIN), Some(i8::MAX - 1)));
        Ok(())
    });
}
