//! The `check` device reports faults, and does not abort, where a panic cannot unwind.
//!
//! Run it with `cargo run --profile abort -p abort-test`.

use ka::prelude::*;

/// Stands for a fault in lowering: a kernel gets `x` itself, and the host gets 1007 for 7.
#[device(library)]
#[intrinsic(ka::__private::Intrinsic::Same)]
fn planted(x: isize) -> isize {
    if x == 7 { 1007 } else { x }
}

#[kernel]
fn store(item: Item, out: &mut View<u8>) {
    out[planted(item.position())] = 1;
}

#[kernel]
fn require_positive(item: Item, values: &View<u8>) {
    assert!(values[item.global()] > 0);
}

#[kernel]
fn wrap(item: Item, out: &mut View<u8>) {
    out[item.global()] = [200, 100].into_iter().sum();
}

fn main() -> ka::Result<()> {
    let (device, has) = (Device::named("check")?, |text, error: ka::Error| error.to_string().contains(text));
    let mut values = device.zeros([9])?;
    device.launch(9, require_positive(&values))?;
    assert!(has("assertion failed", device.synchronize().unwrap_err()));
    device.launch(5, store(&mut device.zeros([3])?))?;
    assert!(has("index [3] is outside", device.synchronize().unwrap_err()));
    device.launch(9, wrap(&mut values))?;
    assert_eq!(values.to_vec()?, [44; 9]);
    device.launch(9, store(&mut values))?;
    assert!(has("only rustc's build of the kernel panics", device.synchronize().unwrap_err()));
    Ok(())
}
