//! What a large kernel costs rustc beside the same plain function, and how `compile` grows with a kernel's size.
//!
//! Run it with `cargo bench --bench build_time`. It writes programs and builds them with rustc itself.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const STATEMENTS: usize = 500;
const REPEATS: usize = 3;
const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/build_time");

/// A function `dense` whose statements have four or five operations each, as a kernel or as plain Rust.
fn dense(statements: usize, as_kernel: bool) -> Result<String> {
    let (device, kernel) = if as_kernel { ("#[device]", "#[kernel]") } else { ("", "") };
    let mut text = format!(
        "use ka::prelude::*;
        {device} fn blend(a: f32, b: f32) -> f32 {{ a * b + 1.0 }}
        {kernel} pub fn dense(item: Item, out: &mut View<f32>, x: &View<f32>, rate: f32) {{
            let [i] = item.global();
            let (v0, v1, mut total) = (x[i], rate, 0.0_f32);\n"
    );
    for n in 2..statements + 2 {
        let (a, b, shift) = (format!("v{}", n - 1), format!("v{}", n - 2), n % 13);
        match n % 4 {
            0 => writeln!(text, "let v{n} = {a} * 0.5 + x[i + {shift}] * {b} - rate;"),
            1 => writeln!(text, "let v{n} = ({a} - {b}).abs().min(4.0) + {a} / 3.0;"),
            2 => writeln!(text, "let v{n} = if {a} > {b} {{ {a} - 1.0 }} else {{ blend({b}, rate) }};"),
            _ => writeln!(text, "let v{n} = {a} + (i * {shift} % 7) as f32 * {b}; total += v{n};"),
        }?;
    }
    writeln!(text, "out[i] = total + v{}; }}", statements + 1)?;
    Ok(text)
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The library, built as this benchmark was.
fn library() -> Result<PathBuf> {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let arguments = ["build", "--lib", "--message-format=json", "--profile", profile];
    let messages = output(Command::new(env!("CARGO")).args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")))?;
    Ok(messages.split('"').rfind(|path| path.ends_with("libka.rlib")).ok_or("cargo named no library")?.into())
}

/// The processor time of this process's finished children, where Linux tells it.
fn childrens_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(13).take(2).map(str::parse::<f64>);
    Some(ticks.sum::<std::result::Result<f64, _>>().ok()? / 100.0)
}

/// Builds a program, and gives rustc's processor time in seconds, or else the time that passed.
fn build(library: &Path, source: &str, flags: &[&str]) -> Result<f64> {
    let path = Path::new(FOLDER).join("program.rs");
    std::fs::write(&path, source)?;
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--out-dir", FOLDER]).args(flags).arg(path);
    rustc.arg("-L").arg(library.with_file_name("deps")).arg(format!("--extern=ka={}", library.display()));
    rustc.arg("--extern=ka_runtime");
    let (before, start) = (childrens_seconds(), Instant::now());
    output(&mut rustc)?;
    Ok(childrens_seconds().zip(before).map_or(start.elapsed().as_secs_f64(), |(after, before)| after - before))
}

fn least(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..REPEATS).try_fold(f64::INFINITY, |least, _| Ok(least.min(measure()?)))
}

fn main() -> Result<()> {
    // `cargo test --benches` runs this too.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    std::fs::create_dir_all(FOLDER)?;
    let library = library()?;
    // A kernel's tags are compiled only where it is used.
    let launch = "pub fn run(d: &Device, out: &mut View<f32>, x: &View<f32>) -> bool { d.launch(1, dense(out, x, 0.5)).is_ok() }";
    let (plain, kernel) = (dense(STATEMENTS, false)?, dense(STATEMENTS, true)? + launch);
    for (profile, flag) in [("debug", "-g"), ("release", "-O")] {
        let flags = ["--crate-type=lib", flag];
        let (plain, kernel) = (least(|| build(&library, &plain, &flags))?, least(|| build(&library, &kernel, &flags))?);
        println!("rustc, {profile}: plain {plain:.2} s, kernel {kernel:.2} s, {:.1} times", kernel / plain);
    }
    for statements in [STATEMENTS, 10 * STATEMENTS] {
        let seconds = build(&library, &(dense(statements, true)? + include_str!("compile.rs")), &[])?;
        print!("{statements} statements: rustc {seconds:.2} s");
        for device in ["no backend", "cpu:closures"] {
            let program = Path::new(FOLDER).join("program");
            let seconds = least(|| Ok(output(Command::new(&program).arg(device))?.trim().parse()?))?;
            print!(", compile with {device} {:.1} ms", 1e3 * seconds);
        }
        println!();
    }
    Ok(())
}
