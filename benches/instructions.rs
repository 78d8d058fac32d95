//! The machine code of the yardstick's kernels on an H100, beside that of the same kernels in CUDA C.
//!
//! `cargo bench --bench instructions --features cuda` needs nvcc, ptxas and nvdisasm on the path, and a CUDA driver.
//! Nothing is run, so the stand-in from `.ci/devices` will do.

#[path = "yardstick/kernels.rs"]
mod kernels;
#[path = "yardstick/measure.rs"]
#[expect(dead_code, reason = "no measurement is read")]
mod measure;
#[path = "yardstick/workloads.rs"]
#[expect(dead_code, reason = "the large workloads have the same kernels")]
mod workloads;

use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use ka::backend::{Backend, Description, Grid, Memory, Program, RawFault};
use ka_backend_cuda::CudaBackend;

const ARCHITECTURE: &str = "-arch=sm_90";
const FOLDER: &str = env!("CARGO_TARGET_TMPDIR");

/// A device that compiles as CUDA does, and keeps the last PTX in place of running it.
struct DryRun {
    cuda: CudaBackend,
    ptx: Arc<Mutex<String>>,
}

impl Backend for DryRun {
    fn description(&self) -> &Description {
        self.cuda.description()
    }

    fn allocate(&self, _: usize) -> ka::Result<Box<Memory>> {
        Ok(Box::new(()))
    }

    unsafe fn write(&self, _: &Memory, _: usize, _: &[u8]) -> ka::Result<()> {
        Ok(())
    }

    unsafe fn read(&self, _: &Memory, _: usize, bytes: &mut [u8]) -> ka::Result<()> {
        bytes.fill(0);
        Ok(())
    }

    fn compile(&self, kernel: &ka::ir::Kernel) -> ka::Result<Box<dyn Program>> {
        self.cuda.compile(kernel).inspect(|program| *self.ptx.lock().unwrap() = program.code())
    }

    unsafe fn start(&self, _: &dyn Program, _: &Grid, _: &[u64], _: &[&Memory]) -> ka::Result<Option<RawFault>> {
        Ok(None)
    }

    fn wait(&self) -> ka::Result<()> {
        Ok(())
    }
}

/// All that a tool prints.
fn run(tool: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(tool).args(arguments).output().with_context(|| format!("cannot run {tool}"))?;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(output.status.success(), "{tool} failed: {text}");
    Ok(text)
}

/// The registers, the spilled bytes and the instructions of the one entry that ptxas is asked for.
fn assemble(input: &[&str]) -> Result<String> {
    let binary = format!("{FOLDER}/kernel.cubin");
    let report = run("ptxas", &[input, &["-v", ARCHITECTURE, "-o", &binary]].concat())?;
    let number_before = |words| report.split_once(words)?.0.split_whitespace().next_back();
    let (registers, spilled) =
        number_before("registers").zip(number_before("bytes spill stores")).context(report.clone())?;
    let is_instruction =
        |line: &&str| line.trim_start().starts_with("/*") && line.contains(';') && !line.contains("NOP");
    let instructions = run("nvdisasm", &["-c", &binary])?.lines().filter(is_instruction).count();
    Ok(format!("{registers:>10}{spilled:>8}{instructions:>14}"))
}

fn main() -> Result<()> {
    let [prelude, source] = ["cuda_prelude.h", "kernels.cl"].map(|file| format!("benches/peers/{file}"));
    let [theirs, ours] = ["theirs", "ours"].map(|name| format!("{FOLDER}/{name}.ptx"));
    run("nvcc", &["-O3", ARCHITECTURE, "-ptx", "-include", &prelude, "-x", "cu", &source, "-o", &theirs])?;

    let columns = " registers spilled  instructions";
    println!("{:14}{:>32}{:>32}\n{:14}{columns}{columns}", "", "CUDA C", "ka", "");
    for (name, workload) in workloads::ALL {
        let ptx = Arc::default();
        workload(&ka::Device::from_backend(DryRun { cuda: CudaBackend::new(0)?, ptx: Arc::clone(&ptx) })?)?;
        std::fs::write(&ours, &*ptx.lock().unwrap())?;
        println!("{name:14}{}{}", assemble(&[&theirs, "--entry", name])?, assemble(&[&ours])?);
    }
    Ok(())
}
