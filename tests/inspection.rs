//! `KA_SYNC`, `KA_DUMP` and `tracing`. The variables are given to another run of this program.

#[path = "support/devices.rs"]
#[allow(dead_code)]
mod devices;
#[path = "support/spans.rs"]
#[allow(dead_code)]
mod spans;

use std::process::Command;

use ka::ErrorKind::Fault;
use ka::prelude::*;

use self::devices::on_each_device;
use self::spans::spans_of;

#[kernel]
fn shift(item: Item, values: &mut View<i32>) {
    values[item.position() + 1] = 1;
}

#[test]
#[ignore = "the other tests run it"]
fn faulty_launch() {
    on_each_device(|device| {
        let (mut values, is_synchronous) = (device.zeros([4])?, std::env::var_os("KA_SYNC").is_some());
        let launched = device.launch(4, shift(&mut values)).map(drop);
        let replayed = device.record(|| device.launch(4, shift(&mut values)))?.replay();
        for result in [launched, replayed] {
            assert_eq!(result.err().map(|error| error.kind()), is_synchronous.then_some(Fault));
        }
        println!("ran on {device:?}");
        Ok(())
    });
}

/// Whether `faulty_launch` passes with a variable, and all that it prints.
fn run_with(variable: &str, value: impl AsRef<std::ffi::OsStr>) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command
        .args(["faulty_launch", "--ignored", "--nocapture"])
        .env_remove("KA_SYNC")
        .env(variable, value)
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn with_ka_sync_a_launch_returns_its_own_fault() {
    let (passes, text) = run_with("KA_SYNC", " True ");
    assert!(passes && text.contains("ran on"), "{text}");
    let (passes, text) = run_with("KA_SYNC", "perhaps");
    assert!(!passes && text.contains("KA_SYNC is \"perhaps\""), "{text}");
}

#[test]
fn ka_dump_shows_the_ir_and_the_code_of_each_variant() {
    let folder = std::env::temp_dir().join(format!("ka dump {}", std::process::id()));
    let (passes, text) = run_with("KA_DUMP", &folder);
    let files = Vec::from_iter(std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()));
    assert!(passes && files.len() == 2 * text.matches("ran on").count(), "{text} {files:?}");
    for file in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "ir")) {
        let [ir, code] = [file, &file.with_extension("code")].map(|file| std::fs::read_to_string(file).unwrap());
        assert!(ir.contains("shift") && !code.is_empty() && code != ir, "{file:?}");
    }

    let (passes, text) = run_with("KA_DUMP", &files[0]);
    assert!(!passes && text.contains("cannot be written"), "{text}");
    std::fs::remove_dir_all(folder).unwrap();
    let (passes, text) = run_with("KA_DUMP", "1");
    assert!(passes && text.contains("shift"), "{text}");
}

#[test]
fn compiles_and_launches_have_spans() {
    on_each_device(|device| {
        let mut values = device.zeros([4])?;
        let spans = spans_of(|| (0..2).try_for_each(|_| device.launch(3, shift(&mut values)).map(drop)))?;
        assert_eq!(
            Vec::from_iter(spans.iter().map(|span| span.split(' ').next().unwrap())),
            ["lower", "compile", "launch", "launch"]
        );
        assert!(spans[1].contains("shift") && spans[3].contains("shift") && spans[3].contains('3'), "{spans:?}");
        Ok(())
    });
}
