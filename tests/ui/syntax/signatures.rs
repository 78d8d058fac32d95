use ka::prelude::*;

#[device]
async fn later() {}

#[device]
unsafe fn unchecked() {}

#[device]
fn forever() -> ! {
    loop {}
}

#[device]
fn indirect(_: &dyn Fn(), _: fn(), _: *const f32, #[cfg(all())] _: f32) {}

#[kernel]
fn no_item(_out: &mut View<f32>) {}

#[kernel]
fn returns(_: Item) -> f32 {
    1.0
}

#[kernel(float = "quick")]
fn bad_mode(_: Item) {}

#[kernel(block = 64)]
fn bad_option(_: Item) {}

#[kernel(partial_groups, whole_groups)]
fn both_edges(_: Item) {}

#[device(float = "fast")]
fn no_options() {}

fn main() {}
