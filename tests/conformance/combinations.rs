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
