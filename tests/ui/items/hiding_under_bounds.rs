use ka::prelude::*;

trait Scheme {}

#[derive(Clone, Copy, DeviceType)]
struct Rod<T>(T);

impl<T: Scheme> Rod<T> {
    fn mass(&self) -> f32 {
        0.0
    }
}

#[device]
trait Solid {
    fn mass(&self) -> f32 {
        1.0
    }
}

#[device]
impl<T> Solid for Rod<T> {}

fn main() {}
