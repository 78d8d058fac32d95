//! Sorts and sorted search.

use std::cmp::Ordering;

use ka::algorithms::*;
use ka::func;
use ka::prelude::*;

use crate::cases::{FEW_SIZES, SIZES, assert_invalid, random};
use crate::devices::on_each_device;

fn check_sort<K: SortKey>(device: &Device, mut host: Vec<K>, order: impl Fn(&K, &K) -> Ordering) -> ka::Result<()> {
    let mut keys = device.upload(&host)?;
    sort(device, &mut keys)?;
    host.sort_by(&order);
    let is_same = keys.to_vec()?.iter().zip(&host).all(|(a, b)| order(a, b).is_eq());
    assert!(is_same, "for {} of {}", host.len(), std::any::type_name::<K>());
    Ok(())
}

fn nans_last(a: &f32, b: &f32) -> Ordering {
    if a.is_nan() || b.is_nan() { a.is_nan().cmp(&b.is_nan()) } else { a.total_cmp(b) }
}

#[test]
fn bytes_are_sorted_at_every_size() {
    on_each_device(|device| {
        SIZES
            .into_iter()
            .chain([32_769])
            .try_for_each(|len| check_sort(device, random(len, |rng| rng.i8(..)), Ord::cmp))
    });
}

#[test]
fn wide_keys_are_sorted() {
    let specials = [f32::NAN, -f32::NAN, 0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN];
    let float = |rng: &mut fastrand::Rng| if rng.bool() { specials[rng.usize(..8)] } else { 1e3 * (rng.f32() - 0.5) };
    on_each_device(|device| {
        check_sort(device, random(4099, float), nans_last)?;
        check_sort(device, random(301, |rng| rng.i64(..) >> rng.u32(..64)), Ord::cmp)
    });
}

#[test]
fn equal_keys_keep_their_order() {
    on_each_device(|device| {
        for len in FEW_SIZES.into_iter().chain([33_001]) {
            let host = random(len, |rng| rng.u16(..) & 0x8103);
            let mut expected = Vec::from_iter(5..5 + len as isize);
            expected.sort_by_key(|at| host[*at as usize - 5]);
            assert!(argsort(device, &device.upload(&host)?.with_origin([5]))?.to_vec()? == expected, "of {len}");
        }
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Particle {
    is_live: bool,
    cell: i16,
    mass: f32,
}

#[test]
fn structs_are_sorted_by_key_and_by_comparison() {
    on_each_device(|device| {
        for len in FEW_SIZES.into_iter().chain([2, 7, 16]) {
            let mut host = random(len, |rng| Particle { is_live: rng.bool(), cell: rng.i16(-9..9), mass: rng.f32() });
            let mut particles = device.upload(&host)?;
            sort_by(device, &mut particles, func!(|a: Particle, b: Particle| b.cell.cmp(&a.cell)))?;
            host.sort_by_key(|particle| -particle.cell);
            assert!(particles.to_vec()? == host, "of {len}");
            sort_by_key(device, &mut particles, func!(|particle: Particle| particle.is_live))?;
            host.sort_by_key(|particle| particle.is_live);
            assert!(particles.to_vec()? == host, "of {len}");
        }
        Ok(())
    });
}

#[test]
fn a_part_of_an_array_is_sorted_in_place() {
    on_each_device(|device| {
        let mut keys = device.upload_shaped([2, 3], &[9_u8, 4, 2, 0, 3, 1])?;
        let mut values = device.upload_shaped([2, 2], &[40, 20, 30, 10])?.with_origin([7, -7]);
        sort_pairs(device, &mut *keys.slice_mut([0..2, 1..3])?, &mut values)?;
        assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![9, 1, 2, 0, 3, 4], vec![10, 20, 30, 40]));
        assert_invalid(sort_pairs(device, &mut keys, &mut values), "one shape");
        Ok(())
    });
}

#[test]
fn a_comparison_that_is_no_order_loses_no_element() {
    let in_order = |values: Vec<f32>| {
        let mut bits = Vec::from_iter(values.into_iter().map(f32::to_bits));
        bits.sort_unstable();
        bits
    };
    let partial = func!(|a: f32, b: f32| a.partial_cmp(&b).unwrap_or(Ordering::Equal));
    let wild = func!(|a: f32, b: f32| (a.to_bits() ^ b.to_bits() >> 1).count_ones().cmp(&16));
    on_each_device(|device| {
        for len in [9, 513, 1001, 4100] {
            let mut host = random(len, |rng| rng.f32());
            host[len / 3] = f32::NAN;
            let (mut one, mut other) = (device.upload(&host)?, device.upload(&host)?);
            sort_by(device, &mut one, partial)?;
            sort_by(device, &mut other, wild)?;
            assert!([in_order(one.to_vec()?), in_order(other.to_vec()?)] == [(); 2].map(|()| in_order(host.clone())));
        }
        Ok(())
    });
}

#[test]
fn bounds_agree_with_partition_point() {
    let wanted = Vec::from_iter((-12..12).map(|key| key as f32 / 2.0).chain([f32::NAN, f32::NEG_INFINITY]));
    on_each_device(|device| {
        for len in FEW_SIZES {
            let mut host = random(len, |rng| f32::from(rng.i8(-5..5)));
            host.sort_by(f32::total_cmp);
            let (sorted, keys) = (device.upload(&host)?.with_origin([-2]), device.upload_shaped([2, 13], &wanted)?);
            let expected = |is_before: fn(Ordering) -> bool| {
                let point = |key| host.partition_point(|value| is_before(nans_last(value, key))) as isize - 2;
                Vec::from_iter(wanted.iter().map(point))
            };
            assert_eq!(lower_bounds(device, &sorted, &keys)?.to_vec()?, expected(Ordering::is_lt));
            assert_eq!(upper_bounds(device, &sorted, &keys)?.to_vec()?, expected(Ordering::is_le));
        }
        Ok(())
    });
}
