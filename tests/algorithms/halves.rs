//! Half floats, whose sums would stop growing at 256 or 2,048 in their own type.

use half::{bf16, f16};
use ka::algorithms::*;
use ka::func;
use ka::prelude::*;

use crate::devices::on_each_device;

const LEN: usize = 9000;

fn check_sums<H: Multiplicative + PartialEq + std::fmt::Debug>(device: &Device, half: fn(f32) -> H) -> ka::Result<()> {
    let ones = device.upload(&[half(1.0); LEN])?;
    let expected = Vec::from_iter((0..=LEN).map(|count| half(count as f32)));
    assert!(inclusive_sum(device, &ones)?.to_vec()? == expected[1..]);
    assert!(exclusive_sum(device, &ones)?.to_vec()? == expected[..LEN]);

    // The ones are lost in a half beside these, and the squares overflow an `f16`.
    let host = Vec::from_iter((0..LEN).map(|at| half([4096.0, 1.0, -4096.0][at % 3])));
    let (values, third) = (device.upload(&host)?, half(LEN as f32 / 3.0));
    assert_eq!([sum(device, &values)?, sum_over(device, LEN, func!(|at| values[at]))?], [third; 2]);
    assert_eq!(sum_along(device, &*values.reshape([LEN, 1])?, 0)?.to_vec()?, [third]);
    let sizes = device.upload(&Vec::from_iter((0..LEN).map(|at| half([64.0, 1.0, 64.0][at % 3]))))?;
    assert_eq!(dot(device, &values, &sizes)?, third);
    Ok(())
}

#[test]
fn halves_are_added_in_f32() {
    on_each_device(|device| check_sums(device, f16::from_f32).and_then(|()| check_sums(device, bf16::from_f32)));
}

#[test]
fn halves_are_sorted_as_other_floats_are() {
    on_each_device(|device| {
        let mut keys = device.upload(&[-f32::NAN, 1.0, 0.0, -0.0, f32::NEG_INFINITY].map(f16::from_f32))?;
        sort(device, &mut keys)?;
        assert_eq!(format!("{:?}", keys.to_vec()?), "[-inf, -0.0, 0.0, 1.0, NaN]");
        Ok(())
    });
}
