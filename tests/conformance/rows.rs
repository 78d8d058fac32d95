//! Rows of many lengths, whose ends a device may treat apart from their middles.

use ka::prelude::*;

use crate::devices::on_each_device;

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
