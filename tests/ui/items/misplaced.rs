use ka::prelude::*;

#[device]
struct Marked(f32);

#[kernel]
struct Launched;

impl Marked {
    #[device]
    fn method(&self) {}
}

#[derive(DeviceType)]
enum Empty {}

#[derive(DeviceType)]
union Either {
    bits: u32,
}

#[device]
impl Iterator for Marked {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        Some(self.0)
    }
}

#[device]
trait Neg {}

fn main() {
    let _ = (Marked(1.0).method(), Launched);
}
