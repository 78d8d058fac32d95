use ka::prelude::*;

#[device]
trait Scaled {
    fn scale(&self) -> i32 {
        1
    }
}

macro_rules! scale {
    ($scale:literal) => {
        fn scale(&self) -> i32 {
            $scale
        }
    };
}

#[device]
impl Scaled for u8 {
    scale!(7);
}

#[device]
impl Scaled for u16 {
    #[cfg_attr(all(), cfg(any()))]
    fn scale(&self) -> i32 {
        7
    }
}

fn main() {}
