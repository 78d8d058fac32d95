//! What `Device::auto` does about a driver or a GPU that is there and fails. The interpreter poses as those, in
//! another run of this program.

use std::process::Command;

use ka::prelude::*;

const POSE: &str = "KA_INTERPRETER_POSE";

#[test]
fn the_chosen_device_says_why_a_gpu_was_passed_over() {
    if std::env::var_os(POSE).is_some() {
        return println!("chose {}.", Device::auto().unwrap());
    }
    let gpu = crate::missing::unless_missing("cuda", Device::cuda(0));
    if !gpu.is_some_and(|gpu| gpu.description().summary.contains("interpreter")) {
        return;
    }
    let cases = [
        ("hardware", ["chose cuda:0", "CUDA 13.0))."]),
        ("hardware,busy:0", ["chose cuda:1", "cannot use cuda:0: the CUDA driver could not open the device"]),
        ("hardware,busy:0,busy:1", ["cannot use cuda:0", "cannot use cuda:1"]),
        ("stub", ["cannot use cuda:0", "the toolkit's stub, which hides any driver"]),
    ];
    for (pose, parts) in cases {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.args(["choosing::", "--nocapture"]).env(POSE, pose).env_remove("KA_DEVICE").output();
        let said = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(parts.iter().all(|part| said.contains(part)), "{pose} gave {said}");
    }
}
