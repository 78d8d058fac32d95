//! What a whole process shows: its exit, its peak memory, its address space and its settings.

use std::process::Command;
use std::time::Duration;

use ka::Result;
use ka::prelude::*;

use crate::open;

/// Runs an ignored test of this module in a new process, which must succeed, and gives what it prints.
fn alone(test: &str, variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([&format!("process::{test}"), "--exact", "--ignored", "--nocapture"]).envs(variables.iter().copied());
    let output = command.output().unwrap();
    let [said, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success() && !errors.contains("panicked"), "{}: {said}{errors}", output.status);
    assert!(said.contains("running 1 test"), "{said}");
    said
}

#[kernel]
fn wave(item: Item, out: &mut View<f32>) {
    out[item.global()] = (item.position() as f32 / item.count() as f32).sin();
}

/// Compiles a new variant for each length, and checks what it gives.
fn launch_wave(device: &Device, len: usize) -> Result<impl Sized + use<>> {
    let mut out = device.zeros([len])?;
    let kernel = device.launch(len.static_extent(), wave(&mut out))?;
    assert!((out.get(len - 1)? - ((len - 1) as f32 / len as f32).sin()).abs() < 1e-6);
    Ok(kernel)
}

#[test]
#[ignore = "`alone` runs it"]
fn leave_a_thread_compiling() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn linger() {
        std::thread::sleep(Duration::from_millis(100));
    }
    // It runs after the destructors of a library that is loaded later, and gives the thread time to meet their work.
    atexit(linger);
    let (loaded, has_loaded) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let device = Device::named("cpu:native").unwrap();
        loaded.send(()).unwrap();
        for len in 1.. {
            launch_wave(&device, len).unwrap();
        }
    });
    has_loaded.recv().unwrap();
    std::thread::sleep(Duration::from_millis(std::env::var("KA_TEST_MILLISECONDS").unwrap().parse().unwrap()));
    if std::env::var("KA_TEST_EXITING").unwrap() != "main" {
        std::thread::spawn(|| std::process::exit(0)).join().unwrap()
    }
}

#[test]
fn a_process_can_end_while_another_thread_compiles() {
    if open("cpu:native").is_some() {
        // LLVM makes most of its static objects during the first compilation, which some of these should meet.
        for milliseconds in ["5", "10", "15", "20", "30", "45", "70", "200"] {
            for thread in ["main", "another"] {
                alone(
                    "leave_a_thread_compiling",
                    &[("KA_TEST_MILLISECONDS", milliseconds), ("KA_TEST_EXITING", thread)],
                );
            }
        }
    }
}

#[device]
fn series([row, column]: [isize; 2]) -> u8 {
    let mut sum = f64::from((column as f32 + 0.5).sqrt() * row as f32);
    #[unroll]
    for term in 1..33 {
        sum += (column as f64 * term as f64).sqrt() / (term as f64 + 2.5) * row as f64;
    }
    sum as u64 as u8
}

#[test]
#[ignore = "`alone` runs it"]
fn sum_long_rows() -> Result<()> {
    #[kernel]
    fn tabulate(item: Item<2>, out: &mut View<u8, 2>) {
        out[item.global()] = series(item.global());
    }
    let peak_kib = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    for device in ["cpu:closures", "cpu:native"].into_iter().filter_map(open) {
        let mut out = device.zeros([16, 1_000_003])?;
        device.launch([16, 2000], tabulate(&mut out))?;
        let before = peak_kib();
        device.launch(out.region(), tabulate(&mut out))?;
        // The output has 16 MB, and the terms of all columns would take 260 MB.
        assert!(peak_kib() - before < 64 << 10, "{} KiB on {device}", peak_kib() - before);
        let last_row = out.slice([15..16, 0..1_000_003])?.to_vec()?;
        assert!(last_row.into_iter().zip(0..).all(|(found, column)| found == series([15, column])), "{device}");
    }
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn work_that_is_hoisted_for_each_column_takes_bounded_memory() {
    alone("sum_long_rows", &[]);
}

#[test]
#[ignore = "`alone` runs it"]
fn compile_beside_a_large_mapping() -> Result<()> {
    let device = Device::named("cpu:native")?;
    launch_wave(&device, 2)?;
    let map = |bytes| memmap2::MmapOptions::new().len(bytes).no_reserve_swap().map_anon().unwrap();
    let (large, mut pages) = (map(3 << 30), Vec::new());
    // Linux maps from the top down. This fills all the gaps above the large mapping but for one page.
    pages.extend(std::iter::repeat_with(|| map(4096)).take_while(|page| page.as_ptr() > large.as_ptr()));
    pages.pop();
    launch_wave(&device, 3).map(drop)
}

#[test]
fn code_from_an_old_llvm_reaches_constants_that_are_mapped_far_away() {
    let library = "/usr/lib/x86_64-linux-gnu/libLLVM-15.so.1";
    if std::path::Path::new(library).exists() {
        alone("compile_beside_a_large_mapping", &[("KA_LLVM", library)]);
    } else {
        eprintln!("skipped: there is no {library}");
    }
}

#[test]
#[ignore = "`alone` runs it"]
fn print_a_loops_code() -> Result<()> {
    let device = Device::named("cpu:native")?;
    let mut out = device.zeros([1000])?;
    let code = device.launch(1000, crate::hash(&mut out, 50))?.code();
    assert_eq!(out.to_vec()?, Vec::from_iter((0..1000).map(|item| crate::mix(item, 50))));
    println!("{code}");
    Ok(())
}

#[test]
fn ka_unroll_forces_each_form_that_is_otherwise_timed() {
    if open("cpu:native").is_some() {
        let products = ["1", "2", "4"]
            .map(|factor| alone("print_a_loops_code", &[("KA_UNROLL", factor)]).matches("= mul <").count());
        assert!(products[0] < products[1] && products[1] < products[2], "{products:?}");
    }
}
