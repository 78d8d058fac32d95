//! Choosing a device.

use std::process::Command;

use ka::ErrorKind::NoDevice;
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;

#[test]
fn a_device_opens_by_its_name_and_a_missing_one_is_an_error() {
    on_each_device(|device| {
        let name = &device.description().name;
        assert_eq!(Device::named(&format!(" {} ", name.to_uppercase()))?.description().name, *name);
        Ok(())
    });
    for name in ["", "gpu", "cpu:fast", "cuda:x", "wgpu:-1", "cuda:4000", "wgpu:4000"] {
        assert_error(Device::named(name), NoDevice, &[]);
    }
    assert_error(Device::named("opencl"), NoDevice, &["\"opencl\"", "cpu:native"]);
}

#[test]
#[cfg(feature = "cpu")]
fn auto_obeys_the_environment_and_never_prefers_a_software_gpu() {
    const CHILD: &str = "KA_TEST_CHOOSER";
    if std::env::var_os(CHILD).is_some() {
        return println!("chose {:?}.", Device::auto_with(Needs::F64).map(|device| device.description().kind));
    }
    let chosen = |name: &str| {
        let test = "choosing::auto_obeys_the_environment_and_never_prefers_a_software_gpu";
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output =
            command.args([test, "--exact", "--nocapture"]).env(CHILD, "1").env("KA_DEVICE", name).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(chosen("CPU:closures").contains("chose Ok(Cpu)."));
    assert!(chosen("cuda:4000").contains("chose Err(NoDevice: KA_DEVICE: "));
    let best = Device::all()
        .iter()
        .filter(|device| device.description().limits.f64)
        .map(|device| device.description().kind)
        .max();
    assert!(best >= Some(ka::backend::DeviceKind::Cpu));
    assert!(chosen(" ").contains(&format!("chose Ok({:?}).", best.unwrap())));
}
