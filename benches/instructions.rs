//! The machine code of the yardstick's kernels on an H100, beside that of the same kernels in CUDA C.
//!
//! `cargo bench --bench instructions --features cuda` needs nvcc, ptxas and nvdisasm on the path, and a CUDA driver.
//! Nothing is run, so the stand-in from `.ci/devices` will do. It leaves each kernel's PTX and SASS in `target/tmp`, and
//! fails if a kernel spills, divides integers, or takes the geometric means past their limit.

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
/// The most that the geometric means may be, for each item of a thread as it is launched.
const LIMIT: f64 = 1.1;

/// What a launch would have started.
#[derive(Clone, Default)]
struct Started {
    ptx: String,
    is_cooperative: bool,
    /// Those of a group if it is cooperative, and else those of the grid.
    threads: f64,
}

/// A device that compiles as CUDA does, and notes a launch in place of running it.
struct DryRun {
    cuda: CudaBackend,
    description: Description,
    started: Arc<Mutex<Started>>,
}

// SAFETY: it runs nothing, and gives no address.
unsafe impl Backend for DryRun {
    fn description(&self) -> &Description {
        &self.description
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

    fn compile(&self, kernel: &ka_runtime::ir::Kernel) -> ka::Result<Box<dyn Program>> {
        let program = self.cuda.compile(kernel)?;
        *self.started.lock().unwrap() =
            Started { ptx: program.code(), is_cooperative: kernel.cooperative, threads: 0.0 };
        Ok(program)
    }

    unsafe fn start(&self, _: &dyn Program, grid: &Grid, _: &[u64], _: &[&Memory]) -> ka::Result<Option<RawFault>> {
        let mut started = self.started.lock().unwrap();
        started.threads = if started.is_cooperative { grid.group } else { grid.items }.map(f64::from).iter().product();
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

/// What a workload's launch starts, with threads that may or may not run several items.
fn dry_run(workload: workloads::Workload, bundles: bool) -> Result<Started> {
    let (cuda, started) = (CudaBackend::new(0)?, Arc::default());
    let mut description = cuda.description().clone();
    description.limits.filling_threads.take_if(|_| !bundles);
    workload(&ka::Device::from_backend(DryRun { cuda, description, started: Arc::clone(&started) })?)?;
    Ok(started.lock().unwrap().clone())
}

/// The registers and the instructions of the one entry that ptxas is asked for, which must not spill.
fn assemble(name: &str, input: &[&str]) -> Result<[f64; 2]> {
    let binary = format!("{FOLDER}/{name}.cubin");
    let report = run("ptxas", &[input, &["-v", ARCHITECTURE, "-o", &binary]].concat())?;
    let number_before = |words| report.split_once(words)?.0.split_whitespace().next_back()?.parse::<f64>().ok();
    let (registers, spilled) =
        number_before("registers").zip(number_before("bytes spill stores")).context(report.clone())?;
    ensure!(spilled == 0.0, "{name} spills {spilled} bytes");
    let code = run("nvdisasm", &["-c", &binary])?;
    std::fs::write(format!("{FOLDER}/{name}.sass"), &code)?;
    let is_instruction =
        |line: &&str| line.trim_start().starts_with("/*") && line.contains(';') && !line.contains("NOP");
    Ok([registers, code.lines().filter(is_instruction).count() as f64])
}

/// As [`assemble`], for one of ka's kernels. None of them divides by a variable, so such a division would be in index code.
fn assemble_ours(name: &str, ptx: &str) -> Result<[f64; 2]> {
    // The assembler makes products and shifts of a division by a constant.
    let divides = |line: &str| ["\tdiv.s", "\tdiv.u", "\trem."].iter().any(|opcode| line.starts_with(opcode));
    let is_by_register = |line: &str| line.rsplit(", ").next().is_some_and(|divisor| divisor.starts_with('%'));
    ensure!(!ptx.lines().any(|line| divides(line) && is_by_register(line)), "{name} divides integers");
    let file = format!("{FOLDER}/{name}.ptx");
    std::fs::write(&file, ptx)?;
    assemble(name, &[&file])
}

fn main() -> Result<()> {
    let [prelude, source] = ["cuda_prelude.h", "kernels.cl"].map(|file| format!("benches/peers/{file}"));
    let peer = format!("{FOLDER}/nvcc.ptx");
    run("nvcc", &["-O3", ARCHITECTURE, "-ptx", "-include", &prelude, "-x", "cu", &source, "-o", &peer])?;

    let columns = " registers instructions";
    println!("{:14}{:>23}{:>23}{:>30}", "", "CUDA C", "ka, one item a thread", "ka as launched, for each item");
    println!("{:14}{columns}{columns}  items{columns}", "");
    let mut means = [1.0; 4];
    for &(name, workload) in workloads::ALL {
        let (single, launched) = (dry_run(workload, false)?, dry_run(workload, true)?);
        let items = (single.threads / launched.threads).round();
        let theirs = assemble(&format!("{name}-nvcc"), &[&peer, "--entry", name])?;
        let alone = assemble_ours(&format!("{name}-single"), &single.ptx)?;
        let each = assemble_ours(name, &launched.ptx)?.map(|figure| figure / items);
        let [a, b, c] =
            [theirs, alone, each].map(|[registers, instructions]| format!("{registers:10.0}{instructions:13.0}"));
        println!("{name:14}{a}{b}{items:7}{c}");
        for (column, ours) in alone.into_iter().chain(each).enumerate() {
            means[column] *= (ours / theirs[column % 2]).powf(1.0 / workloads::ALL.len() as f64);
        }
    }
    let [a, b, c, d] = means;
    println!("{:37}{a:10.2}{b:13.2}{c:17.2}{d:13.2}", "geometric mean, over CUDA C's");
    ensure!(c.max(d) <= LIMIT, "a geometric mean for each item is past {LIMIT}");
    Ok(())
}
