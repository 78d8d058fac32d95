//! Combinations of features that lowering and the passes must get right together.
//!
//! Each is a kind of program that `tests/programs` can write, cut down to what matters.

use ka::prelude::*;

#[test]
fn a_constant_none_from_generic_code_can_be_overwritten() {
    #[device]
    fn overwritten(x: u16) -> [Option<u16>; 3] {
        let halve = |option: Option<u16>| Some(option? / 2);
        let (mut mapped, mut tried) = (None::<u16>.map(|n| n + 1), halve(None));
        if x > 1 {
            (mapped, tried) = (Some(x), Some(x + 1));
        }
        [mapped, tried, (0..x).fold(u16::MAX.checked_add(1), |_, n| Some(n))]
    }
    same!(overwritten: u16 => [Option<u16>; 3]; 0 => [None; 3], 5 => [Some(5), Some(6), Some(4)]);
}

#[test]
fn a_let_chain_takes_only_the_first_alternative_that_matches() {
    #[device]
    fn chained(pair: (Option<i32>, Option<i32>)) -> [i32; 2] {
        let by_chain = if let (Some(x), _) | (_, Some(x)) = pair
            && x > 1
        {
            x
        } else {
            0
        };
        let by_guard = match pair {
            (Some(x), _) | (_, Some(x)) if x > 1 => x,
            _ => 0,
        };
        [by_chain, by_guard]
    }
    same!(chained: (Option<i32>, Option<i32>) => [i32; 2]; (Some(1), Some(2)) => [0, 2], (None, Some(3)) => [3, 3]);
}

#[test]
fn a_temporary_that_a_branch_borrows_outlives_the_branch() {
    #[device]
    fn borrowed(mut n: i32) -> [i32; 2] {
        let target = if n > 0 { &mut n } else { &mut (n * 2) };
        for _ in 0..*target & 3 {
            *target += 10;
        }
        [*target, n]
    }
    same!(borrowed: i32 => [i32; 2]; 1 => [11, 11], -3 => [14, -3]);
}

#[test]
fn a_branch_chooses_between_a_large_local_array_and_a_temporary_one() {
    #[device]
    fn chosen(n: usize) -> [usize; 2] {
        let mut local = [1; 35];
        local[n] = 7;
        let first = if n > 2 { &local } else { &[n; 35] };
        let second = match n {
            0..=2 => &[n + 1; 35],
            _ => &local,
        };
        [first[n], second[n] + second[34]]
    }
    same!(chosen: usize => [usize; 2]; 2 => [2, 6], 5 => [7, 8]);
}
