//! `println!` and its kin.

use std::process::Command;

use ka::prelude::*;

use crate::devices::on_each_device;

/// Set in the process that the test starts, to print there.
const PRINTER: &str = "KA_TEST_PRINTER";

#[kernel]
#[allow(clippy::print_literal, reason = "a literal argument is under test")]
fn report(item: Item, values: &View<(f32, Option<i64>)>) {
    let (x, extra) = values[item.global()];
    if x > 0.0 {
        println!("<{}> {x:6.2} {extra:?} {{100%}} {}", item.position(), "\"text\"");
    } else {
        eprint!("<{:#04x} é>", item.position() as u8 + 15);
    }
}

#[kernel]
fn chatter(item: Item) {
    println!("line {}", item.position());
}

#[test]
fn kernels_print_as_rust_does_and_say_when_output_is_cut() {
    if std::env::var_os(PRINTER).is_some() {
        return on_each_device(|device| {
            device.launch(2, report(&device.upload(&[(1.5, Some(-1 << 40)), (-1.0, None)])?))?;
            device.launch(100_000, chatter()).map(drop)
        });
    }
    let name = "printing::kernels_print_as_rust_does_and_say_when_output_is_cut";
    let output = Command::new(std::env::current_exe().unwrap())
        .args([name, "--exact", "--nocapture"])
        .env(PRINTER, "1")
        .output()
        .unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{errors}");
    let devices = std::cell::Cell::new(0);
    on_each_device(|_| {
        devices.update(|count| count + 1);
        Ok(())
    });
    assert_eq!(out.matches("<0>   1.50 Some(-1099511627776) {100%} \"text\"\n").count(), devices.get());
    assert_eq!(errors.matches("<0x10 é>").count(), devices.get());
    assert_eq!(errors.matches("the output of chatter was cut").count(), devices.get());
    assert_eq!(out.lines().filter(|line| line.starts_with("line ")).count(), 87_381 * devices.get());
}
