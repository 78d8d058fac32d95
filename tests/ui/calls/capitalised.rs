#![allow(non_snake_case)]

use ka::prelude::*;

#[derive(DeviceType)]
struct Meters(f32);

#[device]
fn Feet(feet: f32) -> Meters {
    Meters(feet * 0.3048)
}

#[device]
fn capitalised() -> Meters {
    Feet(1.0)
}

fn main() {}
