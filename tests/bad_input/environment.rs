//! Environment variables with odd case, spaces and nonsense. Each setting gets a process of its own.

use std::process::Command;

use ka::prelude::*;

const CHILD: &str = "KA_TEST_SETTING";

fn use_a_device() -> ka::Result<String> {
    let device = Device::auto()?;
    let mut array = device.zeros([2])?;
    array.fill(7)?;
    assert_eq!(array.to_vec()?, [7, 7]);
    Ok(device.to_string())
}

#[test]
fn a_variable_is_understood_or_named_in_the_error() {
    if std::env::var_os(CHILD).is_some() {
        return println!("{:?}", use_a_device());
    }
    let this = std::env::current_exe().unwrap();
    let cases = [
        ("KA_DEVICE", " Cpu : CLOSURES\n", "Ok(\"cpu:closures"),
        ("KA_DEVICE", "cpu:", "Err(NoDevice: KA_DEVICE"),
        ("KA_DEVICE", "cuda:99999999999999999999", "Err(NoDevice: KA_DEVICE"),
        ("KA_DEVICE", "çpü", "Err(NoDevice: KA_DEVICE"),
        ("KA_SIMD", " Baseline ", "128-bit vectors"),
        ("KA_SIMD", " ", "Ok("),
        ("KA_UNROLL", "3", "Err(InvalidArgument: KA_DEVICE: KA_UNROLL"),
        ("KA_SIMD", "avx1024", "Err(InvalidArgument: KA_DEVICE: KA_SIMD"),
        ("KA_SYNC", " TRUE ", "Ok("),
        ("KA_SYNC", "2", "Err(InvalidArgument: KA_DEVICE: KA_SYNC"),
        ("KA_DUMP", " Off", "Ok("),
        ("KA_DUMP", this.to_str().unwrap(), "Err(InvalidArgument: KA_DUMP"),
        ("RAYON_NUM_THREADS", "many", "Ok("),
    ];
    for (variable, value, expected) in cases {
        let said = run(&[("KA_DEVICE", "cpu:closures"), (variable, value)]);
        assert!(said.contains(expected), "{variable}={value:?} gave {said}");
    }
    for library in ["nonsense", env!("CARGO_MANIFEST_DIR")] {
        let said = run(&[("KA_DEVICE", "cpu:native"), ("KA_LLVM", library)]);
        assert!(said.contains("Err(NoDevice") && said.contains("KA_LLVM names"), "{said}");
    }
    assert!(!run(&[("KA_DEVICE", "cpu"), ("KA_LLVM", " ")]).contains("KA_LLVM names"));
    let said = run(&[("KA_DEVICE", ""), ("KA_SYNC", "maybe")]);
    assert!(said.contains("Err(InvalidArgument: KA_SYNC"), "{said}");
}

fn run(settings: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["environment::", "--nocapture"]).env(CHILD, "1").envs(settings.iter().copied());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{settings:?} gave {output:?}");
    String::from_utf8(output.stdout).unwrap()
}
