use ka::prelude::*;

#[derive(Clone, Copy, Debug)]
struct Point(f32);

const ORIGIN: Point = Point(0.0);

#[device]
fn built() -> Point {
    Point(1.0)
}

#[device]
fn constant() -> Point {
    ORIGIN
}

#[device]
fn printed(point: Point) {
    panic!("{point:?}");
}

#[kernel]
fn narrow_atomic(_: Item, counts: &mut View<u8>) {
    atomic_add(&mut counts[0], 1);
}

#[kernel]
fn mistyped(item: Item, out: &mut View<f32>, count: u32) {
    let half: f32 = count;
    out[item.global()] = half;
}

#[kernel]
fn wrong_rank(item: Item<2>, out: &mut View<f32, 3>) {
    out[item.global()] = 1.0;
}

fn main() -> ka::Result<()> {
    Device::auto()?.launch(1.5, mistyped(&mut Device::auto()?.zeros([1])?, 1))?;
    Device::auto()?.upload(&[ORIGIN]).map(drop)
}
