use ka::prelude::*;

#[derive(Clone, Copy, DeviceType)]
struct Cube(f32);

#[device]
impl Cube {
    fn mass(&self) -> f32 {
        self.0
    }

    fn side(self) -> f32 {
        self.0
    }
}

trait Plain: Sized {
    fn mass(self) -> f32 {
        0.0
    }
}

impl Plain for Cube {}

trait Borrowed {
    fn side(&self) -> f32 {
        0.0
    }

    fn len(&self) -> usize {
        0
    }
}

impl Borrowed for Cube {}
impl Borrowed for [f32; 2] {}

#[device]
trait Solid {
    fn volume(&self) -> f32 {
        1.0
    }
}

#[device]
impl Solid for Cube {}

impl Cube {
    fn volume(self) -> f32 {
        0.0
    }
}

#[device]
fn hidden(cube: Cube, borrowed: &Cube, pair: [f32; 2]) {
    cube.mass();
    borrowed.side();
    cube.volume();
    pair.len();
}

#[device]
fn behind_references(cube: &&&&Cube, pair: &&[f32; 2]) {
    cube.side();
    pair.len();
}

fn main() {}
