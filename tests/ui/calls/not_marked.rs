use ka::prelude::*;

fn helper(x: f32) -> f32 {
    x
}

#[derive(Clone, Copy, PartialEq, DeviceType)]
struct Cell(f32);

impl Cell {
    fn new(x: f32) -> Self {
        Self(x)
    }

    fn area(self) -> f32 {
        self.0
    }
}

impl std::ops::Add for Cell {
    type Output = f32;

    fn add(self, other: Self) -> f32 {
        self.0 + other.0
    }
}

#[device]
fn functions(x: f32, cell: Cell) {
    helper(x);
    Cell::new(x);
    cell.area();
    x.to_string();
}

#[device]
fn operators(cell: Cell) -> (f32, bool) {
    (cell + cell, cell == cell)
}

fn main() {}
