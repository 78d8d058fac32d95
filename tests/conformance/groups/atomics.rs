//! Atomics.

use ka::prelude::*;
use ka::{Atomic, Integer};

use crate::devices::on_each_device;

/// Whether a launch was refused because the device lacks a feature for 64-bit numbers.
fn is_refused<K, T>(launched: ka::Result<Kernel<K>>) -> ka::Result<bool> {
    match launched {
        Err(error) if error.kind() == ka::ErrorKind::Unsupported && size_of::<T>() == 8 => {
            Ok(error.to_string().contains("64"))
        }
        launched => launched.map(|_| false),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Totals<T> {
    flag: u8,
    sum: T,
    others: [T; 4],
}

#[device]
fn tally<T: Atomic>(totals: &mut Totals<T>, value: T) {
    atomic_add(&mut totals.sum, value);
    atomic_sub(&mut totals.others[0], value);
    atomic_min(&mut totals.others[1], value);
    atomic_max(&mut totals.others[2], value);
    let mut old = T::ZERO;
    loop {
        let found = atomic_compare_exchange(&mut totals.others[3], old, old + T::of(2));
        if found == old {
            break;
        }
        old = found;
    }
}

#[kernel(group = 50)]
fn contend<T: Atomic>(item: Item, global: &mut View<Totals<T>>, per_group: &mut View<Totals<T>>, values: &View<T>) {
    let shared = item.shared::<Totals<T>, 1>([1]);
    tally(&mut global[0], values[item.global()]);
    tally(&mut shared[0], values[item.global()]);
    item.barrier();
    if item.is_first() {
        per_group[item.group()] = shared[0];
    }
}

fn check_contention<T: Atomic>(device: &Device, scale: i64) -> ka::Result<()> {
    let values: Vec<T> = (0..2000).map(|n| T::of((n * 37 % 101 - 40) * scale)).collect();
    let on_the_host = |values: &[T]| {
        let mut totals = Totals { flag: 0, sum: T::ZERO, others: [T::ZERO; 4] };
        values.iter().for_each(|value| tally(&mut totals, *value));
        totals
    };
    let (mut global, mut per_group) = (device.zeros([1])?, device.zeros([40])?);
    if !is_refused::<_, T>(device.launch(2000, contend(&mut global, &mut per_group, &device.upload(&values)?)))? {
        assert_eq!(global.to_vec()?, [on_the_host(&values)]);
        assert_eq!(per_group.to_vec()?, values.chunks(50).map(on_the_host).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn contended_atomics_lose_nothing() {
    on_each_device(|device| {
        check_contention::<i32>(device, 1 << 24)?;
        check_contention::<u32>(device, 1)?;
        check_contention::<i64>(device, 1 << 40)?;
        check_contention::<usize>(device, 3)?;
        check_contention::<f32>(device, 1)?;
        check_contention::<f64>(device, 1 << 30)
    });
}

#[kernel]
fn flip<T: Atomic + Integer>(item: Item, words: &mut View<T>, olds: &mut View<[T; 2]>) {
    let (place, bit) = (T::of(item.position()), T::ONE << (item.position() as u32 % (T::BITS - 1)));
    atomic_or(&mut words[0], bit);
    atomic_and(&mut words[1], !bit);
    atomic_xor(&mut words[2], place);
    olds[item.global()] = [atomic_add(&mut words[3], T::ONE), atomic_swap(&mut words[4], place + T::ONE)];
}

fn check_bits<T: Atomic + Integer>(device: &Device) -> ka::Result<()> {
    let (mut words, mut olds) = (device.upload(&[0, -1, 0, 0, 0].map(T::of))?, device.zeros([100_001])?);
    if !is_refused::<_, T>(device.launch(olds.len(), flip(&mut words, &mut olds)))? {
        let (words, olds, top) = (words.to_vec()?, olds.to_vec()?, T::ONE << (T::BITS - 1));
        assert_eq!(words[..4], [!top, top, T::of(100_000), T::of(100_001)]);
        for (column, last) in [(0, words[3]), (1, words[4])] {
            let mut all: Vec<T> = olds.iter().map(|old| old[column]).chain([last]).collect();
            all.sort();
            assert!(all.into_iter().eq((0..=100_001).map(T::of)));
        }
    }
    Ok(())
}

#[test]
fn each_atomic_gives_the_old_value() {
    on_each_device(|device| check_bits::<u32>(device).and_then(|()| check_bits::<i64>(device)));
}

#[test]
fn float_extremes_pass_over_nan_and_locals_are_plain() {
    #[kernel]
    fn run(item: Item, extremes: &mut View<f32>, values: &View<f32>) {
        let value = values[item.global()];
        atomic_min(&mut extremes[0], value);
        atomic_max(&mut extremes[1], value);
        let mut own = 1.0;
        atomic_add(if value < 0.0 { &mut extremes[2] } else { &mut own }, 2.0);
        atomic_add(&mut extremes[3], own);
    }
    on_each_device(|device| {
        let mut extremes = device.upload(&[f32::NAN, f32::NEG_INFINITY, 0.0, 0.0])?;
        device.launch(4, run(&mut extremes, &device.upload(&[-2.0, f32::NAN, -7.5, -3.0])?))?;
        assert_eq!(extremes.to_vec()?, [-7.5, -2.0, 6.0, 6.0]);
        Ok(())
    });
}

#[test]
fn updates_whose_results_go_unused_all_land() {
    #[kernel]
    fn run(item: Item, counts: &mut View<u32>, latest: &mut View<i32>, total: &mut View<u32>) {
        let key = item.position() * item.position() % counts.len() as isize;
        atomic_add(&mut counts[key], 1);
        if key % 3 != 0 {
            atomic_max(&mut latest[key], item.position() as i32);
            atomic_add(&mut total[0], 2);
        }
    }
    on_each_device(|device| {
        for bins in [7, 5003] {
            let (mut counts, mut latest, mut total) =
                (device.zeros([bins])?, device.zeros([bins])?, device.upload(&[1])?);
            device.launch(30_001, run(&mut counts, &mut latest, &mut total))?;
            let mut expected = (vec![0; bins], vec![0; bins], vec![1]);
            for (position, key) in (0..30_001).map(|position| (position, position * position % bins)) {
                expected.0[key] += 1;
                if key % 3 != 0 {
                    (expected.1[key], expected.2[0]) = (position as i32, expected.2[0] + 2);
                }
            }
            assert!((counts.to_vec()?, latest.to_vec()?, total.to_vec()?) == expected);
        }
        Ok(())
    });
}
