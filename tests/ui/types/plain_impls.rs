use std::iter::Sum;
use std::ops::Mul;

use ka::prelude::*;

#[derive(Clone, Copy, DeviceType)]
enum Coin {
    Penny,
    Dime,
}

impl Sum<Coin> for i64 {
    fn sum<I: Iterator<Item = Coin>>(coins: I) -> i64 {
        coins.map(|coin| [1, 10][coin as usize]).sum()
    }
}

#[device]
fn worth() -> i64 {
    [Coin::Penny, Coin::Dime].into_iter().sum()
}

#[derive(Clone, Copy, DeviceType)]
struct Length(f32);

#[device]
impl Mul<f32> for Length {
    type Output = f32;

    fn mul(self, scale: f32) -> f32 {
        self.0 * scale
    }
}

impl Mul<f64> for Length {
    type Output = f32;

    fn mul(self, _: f64) -> f32 {
        0.0
    }
}

// The number is an `f64`, as nothing says otherwise.
#[device]
fn doubled(length: Length) -> f32 {
    let scale = 2.0;
    length * scale
}

fn main() {}
