//! Reductions, scans, votes and shuffles.

use ka::ErrorKind::Fault;
use ka::prelude::*;

use crate::devices::{is_exact, on_each_device};
use crate::same::assert_error;

/// The map `x -> a * x + b`. Composing these is associative and does not commute.
type Line = (u32, u64);
/// A reduction and two scans, and three votes.
type Collected = ((Line, Line, Option<Line>), [bool; 3]);

#[device]
fn then(first: Line, second: Line) -> Line {
    (first.0.wrapping_mul(second.0), (first.1 as u32).wrapping_mul(second.0).wrapping_add(second.1 as u32).into())
}

#[device]
fn line(position: isize) -> Line {
    (2 * position as u32 + 3, position as u64)
}

/// Launch sizes, group sizes, and whether some items return first.
const CASES: [(usize, usize, bool); 6] =
    [(256, 128, false), (200, 100, false), (3, 1, false), (150, 96, false), (150, 70, true), (256, 256, true)];

/// Whether an item stays, where some return: at times whole subgroups go.
#[device]
fn stays(position: isize) -> bool {
    position % 7 != 0 && position / 32 != 1
}

/// For each item that stays, the positions of those with it among each `width` items of its group.
fn companies((count, group, thins): (usize, usize, bool), width: usize) -> impl Iterator<Item = (isize, Vec<isize>)> {
    let staying = move || (0..count as isize).filter(move |position| !thins || stays(*position));
    let company = move |position: isize| (position as usize / group, position as usize % group / width);
    staying().map(move |own| (own, staying().filter(|other| company(*other) == company(own)).collect()))
}

/// The reduction and both scans that an item must get.
fn combined(own: isize, company: &[isize]) -> (Line, Line, Option<Line>) {
    let up_to = |end: isize| company.iter().filter(|other| **other < end).map(|other| line(*other)).reduce(then);
    (up_to(isize::MAX).unwrap(), up_to(own + 1).unwrap(), up_to(own))
}

#[test]
fn group_collectives_combine_the_remaining_items_in_order() {
    #[device]
    fn collect(item: Item) -> Collected {
        let own = line(item.position());
        let results = (item.group_reduce(own, then), item.group_scan(own, then), item.group_scan_exclusive(own, then));
        (results, [item.is_first(), item.group_any(own.1 == 99), item.group_all(own.1 != 0)])
    }
    #[kernel]
    fn all(item: Item, out: &mut View<Collected>) {
        out[item.global()] = collect(item);
    }
    #[kernel]
    fn some(item: Item, out: &mut View<Collected>) {
        if !stays(item.position()) {
            return;
        }
        out[item.global()] = collect(item);
    }
    on_each_device(|device| {
        for case @ (count, group, thins) in CASES {
            let (mut out, space) = (device.zeros([count])?, count.group(group));
            if thins {
                device.launch(space, some(&mut out)).map(drop)
            } else {
                device.launch(space, all(&mut out)).map(drop)
            }?;
            let out = out.read()?;
            for (own, company) in companies(case, group) {
                let votes = [own == company[0], company.contains(&99), !company.contains(&0)];
                assert_eq!(out[own], (combined(own, &company), votes), "item {own} of {case:?}");
            }
        }
        Ok(())
    });
}

#[test]
fn float_sums_follow_one_tree_on_every_device() {
    fn pairwise(values: &[f32]) -> f32 {
        if let [only] = values {
            return *only;
        }
        let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
        pairwise(left) + pairwise(right)
    }
    #[kernel(group = [10, 20])]
    fn run(item: Item<2>, sums: &mut View<f32>, values: &View<f32>) {
        let sum = item.group_reduce(values[item.position()], |a, b| a + b);
        if item.is_first() {
            sums[item.group_position()] = sum;
        }
    }
    let mut random = fastrand::Rng::with_seed(5);
    let values: Vec<f32> = (0..520).map(|_| (random.f32() - 0.5) * (1 << random.u32(..20)) as f32).collect();
    on_each_device(|device| {
        let mut sums = device.zeros([3])?;
        device.launch([26, 20], run(&mut sums, &device.upload(&values)?))?;
        for (sum, values) in sums.to_vec()?.into_iter().zip(values.chunks(200)) {
            assert!((sum - pairwise(values)).abs() <= if is_exact(device) { 0.0 } else { 1.0 }, "{sum}");
        }
        Ok(())
    });
}

#[test]
fn broadcast_sends_one_items_value_or_faults() {
    #[kernel(group = 40)]
    fn run(item: Item, out: &mut View<Line>, source: isize) {
        out[item.global()] = item.group_broadcast(line(item.position()), source);
    }
    on_each_device(|device| {
        let mut out = device.zeros([75])?;
        device.launch(75, run(&mut out, 34))?;
        assert_eq!(out.to_vec()?, [&[line(34); 40][..], &[line(74); 35]].concat());
        device.launch(75, run(&mut out, 35))?;
        assert_error(device.synchronize(), Fault, &["no item 35"]);
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Lane {
    place: [isize; 3],
    votes: (u64, [bool; 3]),
    moved: [(f32, bool); 5],
    combined: (Line, Line, Option<Line>),
}

#[test]
fn subgroups_exchange_values_among_the_remaining_lanes() {
    #[device]
    fn exchange(item: Item) -> Lane {
        let (subgroup, position) = (item.subgroup(), item.position());
        let (own, value) = (line(position), (position as f32, position % 2 == 0));
        Lane {
            place: [subgroup.size(), subgroup.index(), subgroup.lane()],
            votes: (
                subgroup.ballot(position % 3 == 0),
                [subgroup.is_first(), subgroup.any(position == 99), subgroup.all(position != 2)],
            ),
            moved: [
                subgroup.shuffle(value, position % 5),
                subgroup.shuffle_up(value, 2),
                subgroup.shuffle_down(value, 3),
                subgroup.shuffle_xor(value, 1),
                subgroup.broadcast(value),
            ],
            combined: (subgroup.reduce(own, then), subgroup.scan(own, then), subgroup.scan_exclusive(own, then)),
        }
    }
    #[kernel]
    fn all(item: Item, out: &mut View<Lane>) {
        out[item.global()] = exchange(item);
    }
    #[kernel]
    fn some(item: Item, out: &mut View<Lane>) {
        if stays(item.position()) {
            out[item.global()].place[0] = 0;
        } else {
            return;
        }
        out[item.global()] = exchange(item);
    }
    on_each_device(|device| {
        let width = 32;
        for case @ (count, group, thins) in [CASES[0], CASES[1], CASES[4]] {
            let (mut out, space) = (device.zeros([count])?, count.group(group));
            if thins {
                device.launch(space, some(&mut out)).map(drop)
            } else {
                device.launch(space, all(&mut out)).map(drop)
            }?;
            let out = out.read()?;
            for (own, company) in companies(case, width as usize) {
                let lane_of = |position: isize| position % group as isize % width;
                let (lane, voters) = (lane_of(own), company.iter().filter(|other| *other % 3 == 0));
                let from = |lane| company.iter().copied().find(|other| lane_of(*other) == lane).unwrap_or(own);
                let expected = Lane {
                    place: [width, own % group as isize / width, lane],
                    votes: (
                        voters.map(|other| 1 << lane_of(*other)).sum(),
                        [own == company[0], company.contains(&99), !company.contains(&2)],
                    ),
                    moved: [own % 5, lane - 2, lane + 3, lane ^ 1, lane_of(company[0])]
                        .map(from)
                        .map(|other| (other as f32, other % 2 == 0)),
                    combined: combined(own, &company),
                };
                assert_eq!(out[own], expected, "item {own} of {case:?}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_subgroup_has_32_items_and_adds_them_in_one_tree() {
    /// A subgroup may be a field, though no array can hold one.
    #[derive(Clone, Copy, DeviceType)]
    struct Warp(ka::Subgroup);

    #[kernel]
    fn add(item: Item, out: &mut View<(u32, f32)>, values: &View<f32>) {
        let Warp(subgroup) = Warp(item.subgroup());
        out[item.global()] = (subgroup.reduce(1, |a, b| a + b), subgroup.reduce(values[item.global()], |a, b| a + b));
    }
    fn in_pairs(values: &[f32]) -> f32 {
        let (left, right) = values.split_at(values.len() / 2);
        if left.is_empty() { right[0] } else { in_pairs(left) + in_pairs(right) }
    }
    let values = Vec::from_iter((1..=128).map(|number| 1.0 / number as f32));
    on_each_device(|device| {
        for group in [4, 16, 32, 128] {
            let (mut out, lanes) = (device.zeros([128])?, group.min(32));
            device.launch(128.group(group), add(&mut out, &device.upload(&values)?))?;
            let expected = values.chunks(lanes).flat_map(|own| vec![(lanes as u32, in_pairs(own)); lanes]);
            assert_eq!(out.to_vec()?, Vec::from_iter(expected), "in groups of {group}");
        }
        Ok(())
    });
}
