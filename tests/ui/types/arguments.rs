use ka::prelude::*;

struct Settings;

#[kernel]
fn slice(_: Item, _values: &[f32]) {}

#[kernel]
fn vector(_: Item, _values: Vec<f32>) {}

#[kernel]
fn no_derive(_: Item, _settings: Settings) {}

#[kernel]
fn map(_: Item, _f: impl Fn(f32) -> f32) {}

#[derive(DeviceType)]
struct Named {
    name: String,
}

fn main() {
    let _ = map(|x: f32| x);
}
