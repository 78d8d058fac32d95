//! Rows of many lengths, whose ends a device may treat apart from their middles.

use ka::prelude::*;

use crate::devices::{is_exact, on_each_device};

const LENGTHS: [usize; 7] = [1, 3, 8, 17, 61, 130, 1001];

#[test]
fn clamped_and_wrapped_neighbours_are_right_at_both_ends() {
    #[device]
    fn neighbours(u: &View<u8>, i: isize) -> [u8; 4] {
        let n = u.len() as isize;
        [
            u[(i - 2).max(0)],
            u[(i + 3).min(n - 1)],
            u[(i - 5).rem_euclid(n)],
            if i % 9 == 0 { 0 } else { u[(i + 1) % n] },
        ]
    }
    #[kernel]
    fn run(item: Item, out: &mut View<[u8; 4]>, u: &View<u8>) {
        out[item.global()] = neighbours(u, item.global()[0]);
    }
    on_each_device(|device| {
        for length in LENGTHS {
            let (u, mut out) = (Vec::from_iter((0..length).map(|i| (7 * i + 1) as u8)), device.zeros([length])?);
            device.launch(length, run(&mut out, &device.upload(&u)?))?;
            let expected = (0..length as isize).map(|i| neighbours(&View::from_slice(&u), i));
            assert_eq!(out.to_vec()?, Vec::from_iter(expected));
        }
        Ok(())
    });
}

#[test]
fn an_item_that_updates_in_place_runs_once_and_none_runs_outside() {
    #[kernel]
    fn raise(item: Item<2>, counts: &mut View<u32, 2>) {
        counts[item.global()] += 1;
    }
    #[kernel]
    fn mark(item: Item<2>, counts: &mut View<u32, 2>) {
        counts[item.global()] = 10;
    }
    on_each_device(|device| {
        for length in LENGTHS {
            let mut counts = device.zeros([5, length + 3])?;
            device.launch([0..5, 2..length + 2], mark(&mut counts))?;
            device.launch([0..5, 1..length + 1], raise(&mut counts))?;
            let row = (0..length + 3)
                .map(|i| 10 * u32::from((2..length + 2).contains(&i)) + u32::from((1..=length).contains(&i)));
            assert_eq!(counts.to_vec()?, Vec::from_iter(row).repeat(5));
        }
        Ok(())
    });
}

#[test]
fn work_that_depends_on_the_column_alone_is_right_in_every_row() {
    #[device]
    fn value([k, j, i]: [isize; 3], angles: &View<f32>, phase: f32) -> f64 {
        let (sine, wave) = (ka::math::sin(angles[i] + phase), ka::math::cos(f64::from(angles[i + 1]) * 1e9));
        let of_layer = ka::math::exp(angles[i] + k as f32);
        f64::from(sine * j as f32 + of_layer) + wave
    }
    #[kernel]
    fn run(item: Item<3>, out: &mut View<f64, 3>, angles: &View<f32>, phase: f32) {
        out[item.global()] = value(item.global(), angles, phase);
    }
    let angles = Vec::from_iter((0..310).map(|i| i as f32 / 100.0));
    on_each_device(|device| {
        let (region, on_device) = (Region::new([3, 19, 301]).offset([-1, 2, 5]), device.upload(&angles)?);
        for phase in [0.5, -2.0].into_iter().filter(|_| is_exact(device)) {
            let mut out = device.zeros_over(region)?;
            device.launch(region, run(&mut out, &on_device, phase))?;
            let expected = region.indices().map(|at| value(at, &View::from_slice(&angles), phase));
            assert!(out.to_vec()?.into_iter().eq(expected));
        }
        Ok(())
    });
}

/// How often to repeat a launch, so that the CPU tries its other forms of the kernel.
fn repeats(device: &Device) -> usize {
    if device.description().name == "cpu:native" { 100 } else { 1 }
}

#[test]
fn results_stay_the_same_over_many_launches() {
    #[device]
    fn walk(links: &View<u32>, start: isize) -> u32 {
        let (mut place, mut recent) = (start as u32 % 97, [0; 40]);
        for step in 0..200 + start as usize % 50 {
            place = links[place];
            recent[step % 40] += place;
        }
        recent[place as usize % 40]
    }
    #[kernel]
    fn run(item: Item<2>, out: &mut View<u32, 2>, links: &View<u32>) {
        out[item.global()] = walk(links, item.position());
    }
    let links = Vec::from_iter((0..97).map(|place| (place * 5 + 3) % 97));
    let expected = Vec::from_iter((0..6100).map(|start| walk(&View::from_slice(&links), start)));
    on_each_device(|device| {
        let links = device.upload(&links)?;
        for shape in [[3050, 2], [100, 61]] {
            for _ in 0..repeats(device) {
                let mut out = device.zeros(shape)?;
                device.launch(shape, run(&mut out, &links))?;
                assert!(out.to_vec()? == expected);
            }
        }
        Ok(())
    });
}
