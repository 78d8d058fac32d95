use std::cmp::Ordering;

use ka::prelude::*;

#[derive(Clone, Copy, Default, DeviceType)]
struct Level<T: Number>(T);

impl<T: Number> Level<T> {
    fn default() -> Self {
        Self(T::ONE)
    }

    fn lt(&self, _: &Self) -> bool {
        true
    }
}

#[device]
impl<T: Number> PartialEq for Level<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

#[device]
impl<T: Number> PartialOrd for Level<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.0.partial_cmp(&other.0)
    }
}

#[derive(Clone, Copy, PartialEq, DeviceType)]
enum Side {
    Left,
    Right,
}

impl Side {
    fn ne(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Cell<T>(T);

impl Cell<Side> {
    fn clone(&self) -> Self {
        Self(Side::Left)
    }
}

fn main() {}
