use ka::prelude::*;

#[derive(DeviceType)]
struct Noisy(f32);

impl Drop for Noisy {
    fn drop(&mut self) {}
}

#[derive(DeviceType)]
struct Wrapper(f32);

impl std::ops::Deref for Wrapper {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &self.0
    }
}

fn main() {}
