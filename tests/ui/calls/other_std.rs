use ka::prelude::*;

mod std {
    pub mod cmp {
        pub fn min(a: i32, _: i32) -> i32 {
            a
        }
    }

    pub use ::std::dbg as assert;
}

#[device]
fn own_function(a: i32) -> i32 {
    std::cmp::min(a, 1)
}

#[device]
fn own_macro(a: bool) {
    std::assert!(a);
}

mod own {
    pub trait Default {
        fn default() -> Self;
    }

    impl Default for f32 {
        fn default() -> Self {
            1.0
        }
    }

    pub trait Add {}
}

#[device]
fn own_default() -> f32 {
    own::Default::default()
}

#[device]
fn own_bound<T: own::Add>(_: T) {}

#[kernel]
fn renamed_bound<T: renamed::Add>(_: Item, _: T) {}

mod renamed {
    pub use core::ops::Sub as Add;
}

#[device]
fn hidden_condition(a: bool) {
    assert!({
        #[cfg(any())]
        let a = !a;
        a
    });
}

macro_rules! cfg {
    ($($anything:tt)*) => {
        true
    };
}

macro_rules! line {
    () => {
        1
    };
}

#[device]
fn own_host_macros() -> (bool, u32) {
    (cfg!(unix), line!())
}

fn main() {}
