use ka::prelude::*;

mod mem {
    pub fn swap(_: &mut f32, _: &mut f32) {}
}

#[device]
fn own_swap(a: &mut f32, b: &mut f32) {
    mem::swap(a, b);
}

macro_rules! todo {
    () => {
        ()
    };
}

#[device]
fn own_macro() {
    todo!();
}

fn main() {}
