use ka::prelude::*;

#[device]
trait Scheme {
    fn width(&self) -> usize {
        1
    }
}

struct Wide;

impl Scheme for Wide {
    fn width(&self) -> usize {
        5
    }
}

trait Plain {
    fn width(&self) -> usize;
}

#[device]
impl Plain for Wide {
    fn width(&self) -> usize {
        5
    }
}

fn main() {}
