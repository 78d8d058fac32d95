//! What the CPU device takes from its process: memory for a launch, and LLVM.

#![cfg(feature = "cpu")]

mod caches;
#[path = "../support/missing.rs"]
mod missing;
mod process;
#[path = "../support/spans.rs"]
mod spans;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::Path;
use std::process::Command;

use ka::Result;
use ka::prelude::*;

use self::missing::unless_missing;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[device]
fn mix(mut state: u32, rounds: u32) -> u32 {
    for _ in 0..rounds {
        state = (state ^ state >> 7).wrapping_mul(0x2C1B_3C6D);
    }
    state
}

#[kernel]
fn hash(item: Item, out: &mut View<u32>, rounds: u32) {
    out[item.global()] = mix(item.position() as u32, rounds);
}

#[kernel]
fn scale(item: Item<2>, y: &mut View<f32, 2>, x: &View<f32, 2>, factor: f32) {
    y[item.global()] += factor * x[item.global()];
}

fn open(name: &str) -> Option<Device> {
    unless_missing(name, Device::named(name))
}

#[test]
fn a_small_warm_launch_and_its_wait_allocate_nothing() -> Result<()> {
    for device in ["cpu:closures", "cpu:native"].into_iter().filter_map(open) {
        let (x, mut y) = (device.zeros([4, 250])?, device.zeros([4, 250])?);
        let mut allocations = |factor| {
            let before = ALLOCATIONS.get();
            device.launch([4, 250], scale(&mut y, &x, factor))?;
            device.synchronize().map(|()| ALLOCATIONS.get() - before)
        };
        assert_ne!(allocations(1.0)?, 0);
        assert_eq!(allocations(2.0)?, 0, "{device}");
    }
    Ok(())
}

/// Holds the names of devices and the items to launch on each, as in `cpu 100 wgpu 10`.
const JOBS: &str = "KA_TEST_JOBS";

/// What a new process prints that does these jobs, with `KA_LLVM` naming a library if one is given.
fn in_new_process(jobs: &str, library: Option<&Path>) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["do_jobs", "--exact", "--ignored", "--nocapture"]).env(JOBS, jobs);
    let output = command.envs(library.map(|path| ("KA_LLVM", path))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "`in_new_process` runs it"]
fn do_jobs() -> Result<()> {
    let jobs = std::env::var(JOBS).unwrap_or_default();
    let mut opened = Vec::new();
    for [name, items] in Vec::from_iter(jobs.split(' ')).as_chunks().0 {
        let Ok(device) = Device::named(name).inspect_err(|error| println!("refused: {error}")) else { continue };
        let (items, rounds) = (items.parse().unwrap(), 50);
        let mut out = device.zeros([items])?;
        device.launch(items, hash(&mut out, rounds))?;
        assert!(out.to_vec()?.into_iter().zip(0..).step_by(97).all(|(found, item)| found == mix(item, rounds)));
        println!("loaded: {}", mapped_files().iter().any(|file| file.contains("libLLVM")));
        println!("ran on {device}");
        opened.push(device);
    }
    Ok(())
}

/// None but on Linux.
fn mapped_files() -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    maps.lines().filter_map(|line| Some(line[line.find('/')?..].to_owned())).collect()
}

#[test]
fn a_missing_or_unusable_library_leaves_closures_and_says_why() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (missing, text) = (folder.join("libLLVM-missing.so"), folder.join("libLLVM-text.so"));
    std::fs::write(&text, "not a library").unwrap();
    let other = mapped_files().into_iter().find(|file| file.contains("/libc.so"));
    let other = other.as_ref().map(|file| (Path::new(file), "it has no function LLVM"));
    for (library, why) in [(&*missing, ""), (&*text, "")].into_iter().chain(other) {
        // So many items would be worth compiling for.
        let output = in_new_process("cpu 8000000 cpu:native 1", Some(library));
        let cause = format!("KA_LLVM names {}, which is unusable: {why}", library.display());
        assert!(output.contains(&format!("closures only, because {cause}")), "{output}");
        assert!(output.contains(&format!("refused: cpu:native needs LLVM, but {cause}")), "{output}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn llvm_is_loaded_only_for_work_that_repays_it() {
    if open("cpu:native").is_some() {
        let [small, large] = ["cpu 10", "cpu 8000000"].map(|job| in_new_process(job, None));
        assert!(small.contains("loaded: false") && small.contains("then native code from LLVM"), "{small}");
        assert!(large.contains("loaded: true"), "{large}");
    }
}

/// A software driver brings an LLVM of its own.
#[test]
#[cfg(feature = "wgpu")]
fn native_code_runs_before_and_after_wgpu() {
    if open("cpu:native").is_some() && open("wgpu").is_some() {
        for jobs in ["cpu:native 999 wgpu 999 cpu:native 999", "wgpu 999 cpu:native 999 wgpu 999"] {
            let output = in_new_process(jobs, None);
            assert_eq!(output.matches("ran on").count(), 3, "{output}");
        }
    }
}

/// So much output bypasses the cache, by stores that must be aligned.
#[test]
fn large_outputs_on_the_host_can_start_anywhere_in_a_cache_line() -> ka::Result<()> {
    #[kernel]
    fn number(item: Item, up: &mut View<u32>, down: &mut View<u32>) {
        let [i] = item.global();
        (up[i], down[i]) = (i as u32, !(i as u32));
    }
    let (device, len) = (Device::named("cpu:native").or_else(|_| Device::cpu())?, 5 << 20);
    for skipped in [[1, 1], [1, 2]] {
        let mut room = [0, 1].map(|_| vec![0; len + 2]);
        let [up, down] = &mut room;
        let (up, down) = (&mut up[skipped[0]..][..len], &mut down[skipped[1]..][..len]);
        device.launch(len, number(&mut View::from_slice_mut(up), &mut View::from_slice_mut(down)))?;
        assert!((0..len).step_by(1021).chain([len - 1]).all(|i| (up[i], down[i]) == (i as u32, !(i as u32))));
    }
    Ok(())
}

#[test]
fn tasks_of_one_rayon_pool_copy_and_replay_at_once() -> Result<()> {
    use rayon::prelude::*;

    let (device, pool) = (Device::cpu()?, rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap());
    let source = device.upload(&Vec::from_iter(0..1_000_003_u32))?;
    let task = |task: u32| {
        let mut copy = source.to_array()?;
        device.record(|| copy.slice_mut(0..1)?.fill(task))?.replay()?;
        assert_eq!([copy.get(0)?, copy.get(500_001)?, copy.get(1_000_002)?], [task, 500_001, 1_000_002]);
        Ok(())
    };
    pool.install(|| (0..64).into_par_iter().try_for_each(task))
}

/// Any library will do, since glibc's `LD_DEBUG` tells what is loaded.
#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_library_that_others_can_write_is_loaded_only_if_it_is_named_or_on_the_loaders_path() {
    use std::os::unix::fs::PermissionsExt;

    let rustup = Path::new(env!("CARGO_TARGET_TMPDIR")).join("open-rustup");
    let folder = rustup.join("toolchains/stable/lib");
    let (library, cargos_folder) = (folder.join("libLLVM-99.so"), folder.join("rustlib/target/lib"));
    std::fs::create_dir_all(&cargos_folder).unwrap();
    let other = mapped_files().into_iter().find(|file| file.contains("/libgcc_s")).unwrap();
    std::fs::copy(other, &library).unwrap();
    std::fs::set_permissions(&library, std::fs::Permissions::from_mode(0o666)).unwrap();
    let is_loaded = |variable: &str, value: &Path| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["do_jobs", "--exact", "--ignored"]).env_clear().env(JOBS, "cpu:native 1");
        let output = command.env("RUSTUP_HOME", &rustup).env("LD_DEBUG", "files").env(variable, value).output();
        String::from_utf8_lossy(&output.unwrap().stderr).contains("libLLVM-99.so")
    };
    assert!(is_loaded("KA_LLVM", &library));
    assert!(is_loaded("LD_LIBRARY_PATH", &cargos_folder) && is_loaded("LD_LIBRARY_PATH", &folder));
    assert!(!is_loaded("LD_LIBRARY_PATH", &rustup));
}
