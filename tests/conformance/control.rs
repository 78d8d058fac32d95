//! Evaluation order, copies, control flow and patterns give rustc's answers.

// The forms that clippy would rewrite are the ones under test.
#![allow(clippy::style, clippy::redundant_closure_call)]

use ka::prelude::*;

use crate::devices::on_each_device;

#[test]
fn short_circuit_skips_the_right_side() {
    #[kernel]
    fn run(item: Item, out: &mut View<bool>, a: &View<i32>) {
        let [i] = item.global();
        out[i] = i > 0 && a[i - 1] > 0 || i == 3;
    }
    on_each_device(|device| {
        let mut out = device.zeros([4])?;
        device.launch(4, run(&mut out, &device.upload(&[1, 0, -1])?))?;
        assert_eq!(out.to_vec()?, [false, true, false, true]);
        Ok(())
    });

    #[device]
    fn effects(x: i32) -> (bool, i32) {
        let mut count = 0;
        let mut bump = |by: i32| {
            count += by;
            count > 1
        };
        let result = x > 0 && bump(1) || x < 5 && bump(10);
        (result, count)
    }
    same!(effects: i32 => (bool, i32); 0 => (true, 10), 3 => (true, 11), 7 => (false, 1));
}

#[test]
fn literal_arms_are_chosen_at_run_time() {
    #[device]
    fn arms(x: i32) -> (i32, u8) {
        let by_match = match x > 0 {
            true => 7,
            false => 9,
        };
        (if x > 0 { 7 } else { 9 }, by_match)
    }
    same!(arms: i32 => (i32, u8); 1 => (7, 7), -1 => (9, 9));
}

#[test]
fn values_are_copied() {
    #[device]
    fn bump(mut x: i32) -> i32 {
        x += 1;
        x
    }
    #[device]
    fn copies(v: i32) -> [i32; 4] {
        let mut p = [v, 2];
        let q = p;
        p[0] = 9;
        let (bumped, kept) = (bump(v), v);
        [bumped, kept, q[0], p[0]]
    }
    same!(copies: i32 => [i32; 4]; 4 => [5, 4, 4, 9]);
}

#[test]
fn assignment_reads_before_it_writes() {
    #[device]
    fn swapped(mut v: [i32; 2]) -> [i32; 4] {
        v = [v[1], v[0]];
        let [mut x, mut y] = v;
        for _ in 0..v[0] {
            (x, y) = (y, x + y);
        }
        [_, v[1], ..] = [1, v[1] * 2, 3];
        [v[0], v[1], x, y]
    }
    same!(swapped: [i32; 2] => [i32; 4]; [1, 2] => [2, 2, 3, 4], [5, 20]);
}

#[test]
fn shadowing_hides_and_restores() {
    #[device]
    fn shadowed(n: i32) -> (i32, i32) {
        let (i, mut s) = (100, 0);
        for i in 0..n {
            s += i;
        }
        let i = i + 1;
        (s, i)
    }
    same!(shadowed: i32 => (i32, i32); 3 => (3, 101));
}

#[test]
fn compound_assignment_keeps_rustcs_order() {
    #[device]
    fn next(k: &mut usize) -> usize {
        *k += 1;
        *k
    }
    #[device]
    fn generic<T: Number>(a: &mut [T; 8], k: &mut usize) {
        a[next(k)] += T::of(next(k));
    }
    #[device]
    fn order(mut k: usize) -> ([usize; 8], usize) {
        let mut a = [0; 8];
        a[next(&mut k)] += 1;
        a[next(&mut k)] += next(&mut k);
        generic(&mut a, &mut k);
        a[next(&mut k)] = next(&mut k);
        (a, k)
    }
    same!(order: usize => ([usize; 8], usize); 0 => ([0, 1, 0, 2, 5, 0, 0, 6], 7));
}

#[test]
fn return_leaves_only_its_function_and_its_item() {
    #[device]
    fn first_factor(n: u32) -> u32 {
        for factor in 2..n {
            if n.is_multiple_of(factor) {
                return factor;
            }
        }
        n
    }
    #[kernel]
    fn run(item: Item, out: &mut View<u32>) {
        let [i] = item.global();
        if i == 2 {
            return;
        }
        out[i] = 100 + first_factor(i as u32 + 5);
    }
    on_each_device(|device| {
        let mut out = device.zeros([5])?;
        device.launch(5, run(&mut out))?;
        assert_eq!(out.to_vec()?, [105, 102, 0, 102, 103]);
        Ok(())
    });
}

#[test]
fn labels_leave_the_right_loop() {
    #[device]
    fn labelled(limit: i32) -> [i32; 4] {
        let mut seen = [0; 4];
        'outer: for a in 0..limit {
            let mut b = 0;
            while b < 10 {
                b += 1;
                seen[0] += 1;
                if b == 2 {
                    continue;
                }
                if b > a {
                    continue 'outer;
                }
                if a * b > 20 {
                    break 'outer;
                }
                seen[1] += b;
            }
        }
        seen[2] = 'search: {
            if limit < 3 {
                break 'search -1;
            }
            loop {
                seen[3] += 7;
                if seen[3] > limit {
                    break seen[3] * 2;
                }
            }
        };
        seen
    }
    same!(labelled: i32 => [i32; 4]; 0 => [0, 0, -1, 0], 2, 4, 9, 50);
}

#[test]
fn loop_locals_start_afresh() {
    #[device]
    fn fresh(passes: usize) -> i32 {
        let mut s = 0;
        for pass in 0..passes {
            let (mut t, mut large) = ([0; 2], [0; 100]);
            t[0] += 1;
            large[pass % 2] += 10;
            s += t[0] + large[0] + large[1];
        }
        s
    }
    same!(fresh: usize => i32; 3 => 33, 0 => 0);
}

#[test]
fn ranges_end_where_rusts_do() {
    #[device]
    fn walk((a, b): (u32, u32)) -> [u32; 6] {
        let mix = |hash: u32, i: u32| hash.wrapping_mul(31).wrapping_add(i).wrapping_add(1);
        [
            (a..b).fold(0, mix),
            (a..=b).fold(0, mix),
            (a..b).rev().fold(0, mix),
            (a..=b).rev().step_by(2).fold(0, mix),
            (a..b).step_by(3).rev().take(2).fold(0, mix),
            (a..=b).map(|_| 1_u32).sum(),
        ]
    }
    same!(walk: (u32, u32) => [u32; 6]; (5, 2) => [0; 6], (u32::MAX - 1, u32::MAX), (0, 3), (4, 4), (7, 47));

    #[device]
    fn narrow((a, b): (i8, i8)) -> (i32, i64) {
        let mut sums = (0, 0);
        for i in a..=b {
            sums.0 += i32::from(i) + 1000;
        }
        for i in (i64::MIN..=i64::from(b)).rev().take(3) {
            sums.1 += i;
        }
        sums
    }
    same!(narrow: (i8, i8) => (i32, i64); (-128, 127) => (255_872, 378), (3, -3), (127, 127));
}

#[test]
fn each_pass_reads_the_last_store() {
    #[kernel]
    fn accumulate(item: Item, a: &mut View<i32, 2>) {
        let [j] = item.global();
        for k in 1..a.axis(1).end {
            a[[j, k]] += a[[j, k - 1]];
        }
    }
    on_each_device(|device| {
        let mut a = device.upload_shaped([2, 4], &[1, 2, 3, 4, 10, 20, 30, 40])?;
        device.launch(2, accumulate(&mut a))?;
        assert_eq!(a.to_vec()?, [1, 3, 6, 10, 10, 30, 60, 100]);
        Ok(())
    });
}

#[test]
fn patterns_match_as_rusts_do() {
    const LUCKY: i32 = 7;
    #[device]
    fn classify(pair: (i32, Option<u8>)) -> i32 {
        match pair {
            (LUCKY | -1, None) => 1,
            (n @ 10..=19, Some(b'a'..=b'z')) => n,
            (n, Some(0)) | (n @ 100.., _) => -n,
            (n, Some(small)) if n > i32::from(small) => 3,
            (i32::MIN..0, _) => 4,
            _ => 5,
        }
    }
    same!(classify: (i32, Option<u8>) => i32;
        (7, None) => 1, (-1, None) => 1, (12, Some(b'q')) => 12, (3, Some(0)) => -3, (200, None) => -200,
        (9, Some(2)) => 3, (-5, Some(2)) => 4, (7, Some(9)) => 5);

    #[device]
    fn ends(mut all: [i32; 5]) -> i32 {
        let [first, middle @ .., last] = all;
        let [_, ref mut second, ..] = all;
        *second += 100;
        for entry in &mut all {
            *entry *= 2;
        }
        first * last + middle.iter().sum::<i32>() + all[1] + i32::from(matches!(all, [2, .., n] if n > 5))
    }
    same!(ends: [i32; 5] => i32; [1, 2, 3, 4, 5] => 219, [9, 0, 0, 1, 1]);
}

#[test]
fn options_flow_through_question_marks_and_let() {
    #[device]
    fn half(n: u32) -> Option<u32> {
        n.is_multiple_of(2).then(|| n / 2)
    }
    #[device]
    fn eighth(n: u32) -> Option<u32> {
        half(half(half(n)?)?)
    }
    #[device]
    fn options(mut n: u32) -> (Option<u32>, u32, Option<(u32, bool)>) {
        let found = eighth(n);
        let Some(_) = half(n) else { return (found, 0, None) };
        let (mut best, mut steps) = (None, 0);
        while let Some(next) = half(n)
            && next > 0
        {
            if best.is_none_or(|(known, _)| next % 5 > known) {
                best = Some((next % 5, steps > 1));
            }
            (n, steps) = (next, steps + 1);
        }
        (found.filter(|n| *n > 1).or(Some(99)), steps, best)
    }
    same!(options: u32 => (Option<u32>, u32, Option<(u32, bool)>);
        3 => (None, 0, None), 48 => (Some(6), 4, Some((4, false))), 0, 8, 20, 1024);
}

#[test]
fn references_alias_their_places() {
    #[device]
    fn larger<'a>(a: &'a mut i32, b: &'a mut i32) -> &'a mut i32 {
        if *a > *b { a } else { b }
    }
    #[device]
    fn read(x: &i32) -> i32 {
        *x
    }
    #[device]
    fn aliases((mut a, mut b): (i32, i32)) -> [i32; 4] {
        *larger(&mut a, &mut b) += 100;
        let inner = &mut a;
        let before = read(&inner);
        *inner += 1;
        std::mem::swap(&mut a, &mut b);
        let late;
        if a > 50 {
            late = 1;
        } else {
            late = 2;
        }
        [a, b, before, late]
    }
    same!(aliases: (i32, i32) => [i32; 4]; (1, 2) => [102, 2, 1, 1], (5, 3) => [3, 106, 105, 2]);
}

#[test]
fn local_arrays_take_any_index() {
    const PRIMES: [u16; 8] = [2, 3, 5, 7, 11, 13, 17, 19];
    static GRID: [[(f32, bool); 3]; 2] =
        [[(0.5, true), (1.5, false), (2.5, true)], [(3.5, false), (4.5, true), (5.5, false)]];
    #[device]
    fn arrays(n: usize) -> (u16, f32, i64, [u8; 3]) {
        let mut large = [[(0_i64, false); 9]; 7];
        for (j, row) in large.iter_mut().enumerate() {
            row[(j + n) % 9] = (j as i64 + 1, true);
        }
        let copy = large[n % 7];
        large[n % 7] = [(5, true); 9];
        let total: i64 =
            large.iter().map(|row| row.iter().map(|&(x, is_set)| if is_set { x } else { -1 }).sum::<i64>()).sum();
        let mut small: [u8; 3] = std::array::from_fn(|k| (k * n) as u8);
        small.swap(0, n % 3);
        let (weight, is_negative) = GRID[n % 2][n % 3];
        (PRIMES[n % 8], if is_negative { -weight } else { weight }, total + copy[n % 9].0, small.map(|x| x ^ 1))
    }
    same!(arrays: usize => (u16, f32, i64, [u8; 3]); 0 => (2, -0.5, 25, [1, 1, 1]), 1, 5, 62, 1000);
}

#[test]
fn unroll_makes_the_counter_a_constant() {
    #[kernel]
    fn run(item: Item, out: &mut View<i32>, inputs: [&View<i32>; 3]) {
        #[unroll]
        for k in 0..3 {
            if k == 1 && item.position() == 0 {
                continue;
            }
            out[item.global()] += inputs[k][item.global()];
        }
    }
    on_each_device(|device| {
        let (mut out, [a, b, c]) = (device.zeros([2])?, [1, 10, 100].map(|n| device.upload(&[n, 2 * n]).unwrap()));
        device.launch(2, run(&mut out, [&a, &b, &c]))?;
        assert_eq!(out.to_vec()?, [101, 222]);
        Ok(())
    });
}

#[test]
fn a_condition_is_not_tested_again_inside_its_branch() {
    #[kernel]
    fn run(item: Item, out: &mut View<i32>, x: &View<i32>) {
        let at = item.global();
        if x[at] % 3 != 0 {
            out[at] = if x[at] % 3 != 0 { 1 } else { 12345 };
        } else {
            out[at] = if x[at] % 3 != 0 { 12345 } else { 2 };
        }
        out[at] += if x[at] % 3 != 0 { 10 } else { 20 };
    }
    crate::devices::on_each_device(|device| {
        let (mut out, x) = (device.zeros([2])?, device.upload(&[4, 6])?);
        let ir = device.launch(2, run(&mut out, &x))?.ir();
        assert_eq!(out.to_vec()?, [11, 22]);
        assert!(!ir.contains("12345"), "{ir}");
        Ok(())
    });
}

#[test]
fn a_closure_keeps_the_value_that_it_consumed() {
    #[derive(DeviceType)]
    struct Ticket(i32);
    #[device]
    impl Ticket {
        fn spend(self) -> i32 {
            self.0
        }

        fn raise(&mut self) {
            self.0 += 1;
        }
    }
    #[device]
    fn spent(n: i32) -> [i32; 3] {
        let mut ticket = Ticket(n);
        let first = || ticket.spend();
        ticket = Ticket(2 * n);
        let mut raise = || ticket.raise();
        raise();
        let late;
        late = first();
        [(|| late)(), ticket.0, (move || ticket.0)()]
    }
    same!(spent: i32 => [i32; 3]; 5 => [5, 11, 11]);
}

#[test]
fn temporaries_outlive_the_branch_that_borrows_them() {
    #[device]
    fn borrowed(mut n: i32) -> (i32, i32) {
        let mut total = 0;
        for pass in 0..3 {
            let place = if n % 2 == 0 { &mut n } else { &mut (n + pass) };
            *place += 3;
            let row = match pass {
                0 => &[*place, 1],
                _ => &[2, *place],
            };
            total += row[0] * 10 + row[1];
        }
        (n, total)
    }
    same!(borrowed: i32 => (i32, i32); 2 => (5, 110), 7);
}

#[test]
fn iterators_answer_questions() {
    const PRIMES: &[i32] = &[2, 3, 5, 7, 11, 13];
    #[device]
    fn asked(n: i32) -> ([bool; 2], [Option<i32>; 2], [usize; 2], i32) {
        let mut tried = 0;
        let has_factor = PRIMES.iter().any(|prime| {
            tried += 1;
            n % *prime == 0
        });
        let ends = [(0..n).map(|k| k * (k - 3)).min(), [n, 4].into_iter().max()];
        let largest = PRIMES.iter().copied().max().expect("there are primes");
        (
            [has_factor, (0..n).all(|k| k < 9)],
            ends,
            [tried, (0..n).step_by(2).count()],
            PRIMES[n as usize % 6] + largest,
        )
    }
    same!(asked: i32 => ([bool; 2], [Option<i32>; 2], [usize; 2], i32);
        9 => ([true, true], [Some(-2), Some(9)], [2, 5], 20), 0, 17);
}

#[test]
fn a_spent_range_yields_nothing() {
    #[kernel]
    fn count(item: Item, out: &mut View<usize>, range: std::ops::RangeInclusive<i32>) {
        out[item.global()] = range.count();
    }
    on_each_device(|device| {
        let (mut out, mut range) = (device.zeros([1])?, 3..=4);
        for left in [2, 1, 0] {
            device.launch(1, count(&mut out, range.clone()))?;
            assert_eq!(out.to_vec()?, [left]);
            range.next();
        }
        Ok(())
    });
}

#[test]
fn an_iterator_in_a_variable_is_not_advanced() {
    #[kernel]
    fn run(item: Item, out: &mut View<bool>) {
        let mut rest = 0..9;
        out[item.global()] = rest.any(|k| k == 5) && rest.all(|k| k > 5);
    }
    on_each_device(|device| {
        let compiled = device.compile(1, run(&mut device.zeros([1])?));
        crate::same::assert_error(compiled, ka::ErrorKind::Compile, &["cannot advance an iterator", "control.rs:"]);
        Ok(())
    });
}
