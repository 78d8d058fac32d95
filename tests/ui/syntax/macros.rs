use ka::prelude::*;

macro_rules! zero {
    () => {
        0
    };
}

#[device]
fn unknown(x: i32) -> i32 {
    let zero!() = x else { return zero!() };
    assert!(x > 0, concat!("not ", "positive"));
    x
}

#[device]
fn too_few() {
    assert!();
}

fn main() {
    let _ = ka::func!(1 + 2);
}
