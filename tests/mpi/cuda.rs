//! Ranks on CUDA, with the interpreter posing as GPUs and with parts of MPI replaced.

use std::ffi::c_int;
use std::process::Command;
use std::sync::OnceLock;

use ka::cuda::cudarc::driver::sys;
use ka::mpi::{Layout, run};
use ka::prelude::*;

use crate::{job_with, missing};

fn is_interpreted() -> bool {
    let gpu = missing::unless_missing("cuda", Device::cuda(0));
    gpu.is_some_and(|gpu| gpu.description().summary.contains("interpreter"))
}

/// Whether the primary context of each of the interpreter's GPUs is alive.
fn live_contexts() -> [bool; 2] {
    [0, 1].map(|device| {
        let (mut flags, mut is_active) = (0, 0);
        // SAFETY: the driver has been started, and the pointers are to integers.
        unsafe { sys::cuDevicePrimaryCtxGetState(device, &mut flags, &mut is_active) }.result().unwrap();
        is_active != 0
    })
}

/// Called just before MPI ends.
static AT_THE_END: OnceLock<fn()> = OnceLock::new();

/// MPI's profiling interface lets a program replace any of its functions.
#[unsafe(no_mangle)]
extern "C" fn MPI_Finalize() -> c_int {
    unsafe extern "C" {
        fn PMPI_Finalize() -> c_int;
    }
    AT_THE_END.get().inspect(|hook| hook());
    // SAFETY: the caller means to end MPI.
    unsafe { PMPI_Finalize() }
}

#[test]
#[ignore = "it runs under mpirun"]
fn report_the_device() -> ka::Result<()> {
    AT_THE_END.get_or_init(|| || println!("at the end {:?}", live_contexts()));
    run(|world| {
        let device = world.device().map_or_else(|error| error.to_string(), |device| device.description().name.clone());
        println!("rank {} has <{device}>", world.rank());
        Ok::<_, ka::Error>(())
    })?;
    assert_eq!(live_contexts(), [false; 2]);
    Ok(())
}

#[test]
fn a_rank_opens_its_own_gpu_or_fails_and_keeps_it_until_mpi_ends() {
    if !is_interpreted() {
        return;
    }
    let cases = [
        ("", "hardware", ["rank 0 has <cuda:0>", "at the end [true, false]"]),
        ("", "hardware,busy:0", ["rank 0 has <cannot use cuda:0", "at the end [false, false]"]),
        ("cuda", "busy:0", ["rank 0 has <KA_DEVICE: cannot use cuda:0", "at the end [false, false]"]),
    ];
    for (device, pose, parts) in cases {
        let variables = [("KA_DEVICE", device), ("KA_INTERPRETER_POSE", pose)];
        let (passes, text) = job_with("cuda::report_the_device", 2, &variables);
        let mut parts = parts.into_iter().chain(["rank 1 has <cuda:1>", "at the end [false, true]"]);
        assert!(passes && parts.all(|part| text.contains(part)), "{pose}:\n{text}");
    }
}

/// An MPI of any name that claims to take CUDA's addresses. It only says which kind of address it is sent.
const CLAIMING_MPI: &str = r#"
    #include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>

    int MPIX_Query_cuda_support(void) { return 1; }

    int MPI_Get_library_version(char *text, int *len) {
        *len = sprintf(text, "%s", getenv("LIBRARY_NAME"));
        return 0;
    }

    int MPI_Isend(const void *start, int len, MPI_Datatype type, int rank, int tag, MPI_Comm comm, MPI_Request *request) {
        // The system refuses to read what is not the host's memory.
        int ends[2];
        puts(pipe(ends) == 0 && write(ends[1], start, 1) == 1 ? "sent from the host" : "sent from the device");
        fflush(stdout);
        return PMPI_Isend(NULL, 0, type, rank, tag, comm, request);
    }
"#;

#[test]
#[ignore = "it runs under mpirun"]
fn exchange_once() -> ka::Result<()> {
    run(|world| {
        let grid = world.decompose(16, Layout::default())?;
        grid.update_halos(&mut world.device()?.zeros_over::<f32, 1>(grid.block().grow(1))?)
    })
}

#[test]
fn mpi_gets_a_device_address_only_if_it_surely_takes_one() {
    if !is_interpreted() {
        return;
    }
    let [source, library] = ["c", "so"].map(|ending| format!("{}/claiming_mpi.{ending}", env!("CARGO_TARGET_TMPDIR")));
    std::fs::write(&source, CLAIMING_MPI).unwrap();
    assert!(Command::new("mpicc").args(["-shared", "-fPIC", &source, "-o", &library]).status().unwrap().success());
    let cases = [
        ("Open MPI v4.1.6", "", "sent from the host"),
        ("Open MPI v4.1.6", "1", "sent from the device"),
        ("Open MPI v5.0.3", "", "sent from the device"),
        ("Open MPI v5.0.3", "off", "sent from the host"),
        ("Open MPI v5.0.3", "maybe", "KA_MPI_CUDA is \"maybe\""),
    ];
    for (name, setting, expected) in cases {
        let variables =
            [("KA_DEVICE", "cuda"), ("LD_PRELOAD", &library), ("LIBRARY_NAME", name), ("KA_MPI_CUDA", setting)];
        let (passes, text) = job_with("cuda::exchange_once", 2, &variables);
        assert!(passes == (setting != "maybe") && text.contains(expected), "{name} with {setting:?}:\n{text}");
    }
}
