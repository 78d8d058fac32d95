//! Divisions and square roots of `f32`s round correctly, also where a device takes a quick way through several.

use ka::backend::DeviceKind;
use ka::prelude::*;

use crate::devices::{is_exact, on_each_device};
use crate::same::assert_same;

#[device]
fn differs(found: f32, wide: f64) -> bool {
    // An `f64` has enough digits that rounding twice does no harm.
    let expected = wide as f32;
    found.to_bits() != expected.to_bits() && !(found.is_nan() && expected.is_nan())
}

#[test]
fn all_floats_give_what_wider_ones_round_to() {
    #[derive(Clone, Copy, DeviceType)]
    enum Operation {
        Root,
        Reciprocal,
        Quotient(u32),
    }
    #[kernel]
    fn count_errors(item: Item, errors: &mut View<u32>, step: u32, operation: Operation) {
        let bits = item.position() as u32 * step;
        let [x, y] = [bits, bits ^ 1].map(f32::from_bits);
        let is_wrong = |x: f32| match operation {
            Operation::Root => differs(x.sqrt(), f64::from(x).sqrt()),
            Operation::Reciprocal => differs(1.0 / x, 1.0 / f64::from(x)),
            Operation::Quotient(seed) => {
                let dividend = f32::from_bits((x.to_bits() ^ seed).wrapping_mul(0x9E37_79B1).rotate_left(13));
                differs(dividend / x, f64::from(dividend) / f64::from(x))
            }
        };
        if is_wrong(x) | is_wrong(y) {
            atomic_add(&mut errors[0], 1);
        }
    }
    on_each_device(|device| {
        if !is_exact(device) {
            return Ok(());
        }
        let (step, seeds) = if device.description().kind > DeviceKind::Cpu { (2, 32) } else { (65_521, 2) };
        let operations =
            [Operation::Root, Operation::Reciprocal].into_iter().chain((0..seeds).map(Operation::Quotient));
        for (number, operation) in operations.enumerate() {
            let mut errors = device.zeros([1])?;
            device.launch((1_u64 << 32) / u64::from(step), count_errors(&mut errors, step, operation))?;
            assert_eq!(errors.to_vec()?, [0], "in operation {number}");
        }
        Ok(())
    });
}

#[test]
fn loops_of_any_length_survive_extreme_operands() {
    #[device]
    fn sums(x: &View<f32>, start: isize, end: isize) -> [f32; 2] {
        let mut sums = [0.0; 2];
        for j in start..end {
            sums = [sums[0] + (1.0 / x[j]).sqrt(), sums[1] * 0.5 + 3.0 / x[j]];
        }
        sums
    }
    #[kernel]
    fn run(item: Item<2>, out: &mut View<[f32; 2], 2>, x: &View<f32>) {
        let [start, end] = item.global();
        out[[start, end]] = sums(x, start, end);
    }
    let mut x = Vec::from_iter((1..=60_u8).map(|number| f32::from(number) * 0.37));
    (x[20], x[25], x[40], x[50], x[59]) = (f32::MAX, f32::INFINITY, 1.999_999_9, 1e-38, 0.0);
    let ranges = Vec::from_iter((0..60).flat_map(|start| (0..61).map(move |end| (start, end))));
    on_each_device(|device| {
        if is_exact(device) {
            let (mut out, input) = (device.zeros([60, 61])?, device.upload(&x)?);
            device.launch([60, 61], run(&mut out, &input))?;
            let on_host = input.read()?;
            let expected = Vec::from_iter(ranges.iter().map(|(start, end)| sums(&on_host, *start, *end)));
            assert_same(&ranges, &out.to_vec()?, &expected);
        }
        Ok(())
    });
}
