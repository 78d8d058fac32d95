//! Barriers, and the items that do not come to them.

use ka::ErrorKind::{Compile, Fault};
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;

#[test]
fn a_tree_sum_keeps_its_locals_across_barriers() {
    #[kernel(group = 64)]
    fn run(item: Item, out: &mut View<(i32, i32)>, x: &View<i32>) {
        let (sums, [l]) = (item.shared_uninit::<i32, 1>([64]), item.local());
        let (own, mut stride) = (x[item.global()], item.group_size() / 2);
        sums[l] = own;
        item.barrier();
        while stride > 0 {
            if l < stride {
                sums[l] += sums[l + stride];
            }
            item.barrier();
            stride /= 2;
        }
        out[item.global()] = (sums[0], own);
    }
    on_each_device(|device| {
        let mut out = device.zeros([128])?;
        device.launch(128, run(&mut out, &device.upload(&Vec::from_iter(1..=128))?))?;
        assert!(out.to_vec()?.into_iter().eq((1..=128).map(|own| (if own <= 64 { 2080 } else { 6176 }, own))));
        Ok(())
    });
}

#[test]
fn a_partial_group_sees_a_shared_flag() {
    #[kernel(partial_groups, group = 8)]
    fn run(item: Item, out: &mut View<isize>) {
        let flag = item.shared::<isize, 1>([1]);
        item.barrier();
        if item.is_first() {
            flag[0] = 1 + item.group_position();
        }
        item.barrier();
        out[item.global()] = flag[0];
    }
    on_each_device(|device| {
        let mut out = device.zeros([16])?;
        device.launch(13, run(&mut out))?;
        assert_eq!(out.to_vec()?, [1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 0, 0, 0]);
        Ok(())
    });
}

/// The value of the next of the group's first `members` items, through an array.
#[device]
fn rotate(item: Item, ring: &mut View<u32>, value: u32, members: isize) -> u32 {
    let (start, [l]) = (item.group_position() * item.group_size(), item.local());
    ring[start + l] = value;
    item.barrier();
    let next = ring[start + (l + 1) % members];
    item.barrier();
    // Some items leave the helper before others.
    if next.is_multiple_of(3) {
        return next / 3;
    }
    next + 1
}

#[test]
fn barriers_stand_in_nested_loops_and_uniform_branches() {
    #[kernel(group = 8)]
    fn run(item: Item, out: &mut View<u32>, ring: &mut View<u32>, rounds: &View<u32>, members: isize) {
        if item.local()[0] >= members {
            return;
        }
        let (mut value, group) = (item.position() as u32, item.group_position());
        'rounds: for round in 0..rounds[group] {
            for step in 0..3 {
                if round + step == 6 {
                    break 'rounds;
                } else if rounds[group] % 2 == step {
                    continue;
                }
                value = rotate(item, ring, value, members);
            }
            if group == 1 {
                value = 2 * rotate(item, ring, value, members);
            } else {
                value += round;
            }
        }
        out[item.global()] = value;
    }
    fn on_the_host(group: u32, rounds: u32, members: u32) -> Vec<u32> {
        let mut values = Vec::from_iter(8 * group..8 * group + members);
        let rotate = |values: &mut Vec<u32>, factor: u32| {
            values.rotate_left(1.min(members as usize));
            values
                .iter_mut()
                .for_each(|value| *value = factor * if value.is_multiple_of(3) { *value / 3 } else { *value + 1 });
        };
        for round in 0..rounds.min(5) {
            (0..3).filter(|step| round + step < 6 && rounds % 2 != *step).for_each(|_| rotate(&mut values, 1));
            match (round, group) {
                (4, _) => {}
                (_, 1) => rotate(&mut values, 2),
                _ => values.iter_mut().for_each(|value| *value += round),
            }
        }
        values.resize(8, 0);
        values
    }
    on_each_device(|device| {
        for members in [8, 5, 0] {
            let (mut out, rounds) = (device.zeros([32])?, [3, 4, 0, 1000]);
            device.launch(32, run(&mut out, &mut device.zeros([32])?, &device.upload(&rounds)?, members as isize))?;
            let expected: Vec<u32> =
                (0..).zip(rounds).flat_map(|(group, rounds)| on_the_host(group, rounds, members)).collect();
            assert_eq!(out.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn a_loop_ends_when_every_item_has_returned() {
    #[kernel(group = 8)]
    fn run(item: Item, out: &mut View<u32>) {
        let mut pass = 0;
        loop {
            out[item.global()] += item.group_reduce(1, |a, b| a + b) + if item.is_first() { 100 } else { 0 };
            if pass == item.local()[0] {
                return;
            }
            pass += 1;
        }
    }
    on_each_device(|device| {
        let mut out = device.zeros([11])?;
        device.launch(11, run(&mut out))?;
        assert_eq!(out.to_vec()?, [108, 115, 121, 126, 130, 133, 135, 136, 103, 105, 106]);
        Ok(())
    });
}

#[test]
fn a_fault_before_a_barrier_does_not_hang() {
    #[kernel(group = 4)]
    fn run(item: Item, out: &mut View<u32>, places: &View<i32>, debts: &View<u32>) {
        let mut debt = debts[places[item.global()]];
        while item.group_reduce(debt, |a, b| a + b) > 0 {
            debt = debt.saturating_sub(1);
            out[item.global()] += 1;
        }
    }
    on_each_device(|device| {
        let (mut out, debts) = (device.zeros([12])?, device.upload(&[2, 5])?);
        device.launch(12, run(&mut out, &device.upload(&[0, 1, 0, 0, 0, 7, 0, 0, 7, 7, 7, 7])?, &debts))?;
        assert_error(out.to_vec(), Fault, &["index [7] is outside \"debts\""]);
        out.clear_fault();
        assert_eq!(out.to_vec()?, [5, 5, 5, 5, 2, 0, 2, 2, 0, 0, 0, 0]);
        Ok(())
    });
}

#[test]
fn a_divergent_barrier_is_an_error_that_names_both_lines() {
    const FIRST: u32 = line!();
    #[kernel]
    fn in_a_branch(item: Item) {
        if item.local()[0] < 3 {
            item.barrier();
        }
    }
    #[kernel]
    fn after_a_break(item: Item, x: &View<i32>) {
        for _ in 0..4 {
            item.group_any(true);
            if x[item.global()] > 0 {
                break;
            }
        }
    }
    #[kernel]
    fn in_a_loop(item: Item) {
        for _ in 0..item.position() {
            item.subgroup().ballot(true);
        }
    }
    on_each_device(|device| {
        let at = |what, line| format!("{what} at {}:{}", file!(), FIRST + line);
        assert_error(
            device.compile(8, in_a_branch()),
            Compile,
            &[&at("meets", 4), &at("condition `item.local()[0] < 3`", 3)],
        );
        assert_error(
            device.compile(8, after_a_break(&device.zeros([8])?)),
            Compile,
            &[&at("meets", 10), &at("condition `x[item.global()] > 0`", 11)],
        );
        assert_error(
            device.compile(8, in_a_loop()),
            Compile,
            &[&at("meets", 19), &at("condition `0..item.position()`", 18)],
        );
        Ok(())
    });
}

#[test]
fn a_race_on_a_barriers_condition_reaches_no_other_memory() {
    #[kernel(group = 64)]
    fn run(item: Item, out: &mut View<u32>, racy: &mut View<u32>, small: &mut View<u32>) {
        atomic_add(&mut racy[0], 1);
        let seen = racy[0];
        if seen < 40 {
            item.barrier();
            atomic_add(&mut small[seen], 1);
        }
        out[item.global()] = 1;
    }
    on_each_device(|device| {
        let (mut out, mut whole) = (device.zeros([64])?, device.zeros([100])?);
        device.launch(64, run(&mut out, &mut device.zeros([1])?, &mut whole.slice_mut(0..40)?))?;
        whole.clear_fault();
        assert_eq!(whole.slice(40..100)?.to_vec()?, [0; 60]);
        Ok(())
    });
}

#[test]
fn wgpu_keeps_an_array_coherent_that_items_share_across_a_barrier() {
    #[kernel(group = 64)]
    fn reverse(item: Item, out: &mut View<u64>, through: &mut View<u64>) {
        let [at] = item.global();
        through[at] = (at as u64) << 30;
        item.barrier();
        out[at] = through[63 - at];
    }
    on_each_device(|device| {
        let mut out = device.zeros([64])?;
        let code = device.launch(64, reverse(&mut out, &mut device.zeros([64])?))?.code();
        assert_eq!(out.to_vec()?, Vec::from_iter((0..64).rev().map(|at| at << 30)));
        if device.description().summary.contains("through Vulkan") {
            let coherent = code.lines().filter(|line| line.contains("@coherent") || line.contains("array<atomic"));
            assert_eq!(Vec::from_iter(coherent.map(|line| line.contains("through"))), [true], "{code}");
        }
        Ok(())
    });
}
