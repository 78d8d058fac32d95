#![deny(unused_must_use)]

use ka::prelude::*;

#[kernel]
fn nothing(_: Item) {}

fn main() {
    nothing();
}
