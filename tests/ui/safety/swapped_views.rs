use ka::prelude::*;

// What `mem::swap` does. Its own error would quote the standard library.
fn swap<T>(_: &mut T, _: &mut T) {}

fn swaps(a: &mut View<f32>, b: &mut View<f32>) {
    swap(a, b);
}

fn main() {}
