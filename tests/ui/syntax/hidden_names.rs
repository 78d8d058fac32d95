use ka::prelude::*;

mod tables {
    #![allow(non_upper_case_globals)]
    pub const scale: i32 = 100;

    pub fn step(x: i32) -> i32 {
        x * 10
    }
}

#[device]
fn constant(scale_in: i32) -> i32 {
    let scale = scale_in;
    let inner = {
        use tables::*;
        scale
    };
    inner + scale
}

#[device]
fn function(x: i32) -> i32 {
    let step = |k: i32| k + 1;
    let inner = {
        use tables::*;
        step(x)
    };
    step(inner)
}

#[derive(Clone, Copy, DeviceType)]
pub enum Face {
    Up(i32),
    Down(i32),
}

#[allow(non_snake_case)]
mod Flipped {
    pub use crate::Face::Down as Up;
}

#[device]
fn renamed(x: i32) -> Face {
    Flipped::Up(x)
}

fn main() {}
