//! Builds generated source against the very libraries that this test is linked with.

use std::any::TypeId;
use std::env::consts::EXE_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

/// Builds and runs an executable that may use `ka` and `runner`. An error is what rustc said.
pub fn run(name: &str, source: &str) -> Result<Output, String> {
    static LIBRARIES: OnceLock<Vec<String>> = OnceLock::new();
    let libraries = LIBRARIES.get_or_init(libraries);
    build_and_run(name, source, libraries)
}

fn this_test() -> PathBuf {
    std::env::current_exe().expect("a test has a path")
}

fn dependencies() -> PathBuf {
    this_test().with_file_name("")
}

/// A folder for this build of the test alone. It keeps the last source, which errors name.
fn scratch() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(this_test().file_stem().expect("a test has a name"));
    fs::create_dir_all(&folder).expect("the target folder can be written");
    folder
}

/// Compiles with the meaning of a release build, and without the time that optimising takes.
fn rustc(source: &Path, output: &Path, arguments: &[String]) -> Result<(), String> {
    let mut command = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    command.args(["--edition=2024", "--cap-lints=allow", "-Cdebug-assertions=off", "-Coverflow-checks=off"]);
    // Below this level, rustc reuses the standard library's generic code from dependencies, with their overflow checks.
    command.args(["-Copt-level=2", "-Cno-prepopulate-passes", "-Ccodegen-units=1"]);
    command.args(["-Cstrip=debuginfo", &format!("-Ldependency={}", dependencies().display())]);
    let done = command.args(arguments).arg(source).arg("-o").arg(output).output().expect("rustc is on PATH");
    if done.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&done.stderr).into_owned()) }
}

fn build_and_run(name: &str, source: &str, arguments: &[String]) -> Result<Output, String> {
    let path = scratch().join(name).with_extension("rs");
    let executable = path.with_extension(EXE_EXTENSION);
    fs::write(&path, source).expect("the target folder can be written");
    rustc(&path, &executable, arguments)?;
    Ok(Command::new(executable).output().expect("what rustc built can be run"))
}

/// Builds the runner, and gives the arguments that link with it.
fn libraries() -> Vec<String> {
    let mut arguments = vec![
        library("ka", "Device", TypeId::of::<ka::Device>()),
        library("ka_runtime", "Error", TypeId::of::<ka_runtime::Error>()),
        library("fastrand", "Rng", TypeId::of::<fastrand::Rng>()),
    ];
    #[cfg(feature = "wgpu")]
    arguments.extend([
        library("ka_backend_wgpu", "WgpuBackend", TypeId::of::<ka_backend_wgpu::WgpuBackend>()),
        r#"--cfg=feature="wgpu""#.to_owned(),
    ]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/runner/mod.rs");
    let (runner, as_library) = (scratch().join("librunner.rlib"), ["--crate-type=rlib", "--crate-name=runner"]);
    rustc(&source, &runner, &[&arguments[..], &as_library.map(str::to_owned)].concat())
        .unwrap_or_else(|errors| panic!("rustc refused the runner:\n{errors}"));
    arguments.push(format!("--extern=runner={}", runner.display()));
    arguments
}

/// The `--extern` for a crate. Cargo keeps a build for each set of features; the right one has the same types as ours.
fn library(name: &str, type_name: &str, id: TypeId) -> String {
    let is_build = |file: &str| file.starts_with(&format!("lib{name}-")) && file.ends_with(".rlib");
    let files = fs::read_dir(dependencies()).expect("the target folder can be read").flatten();
    let mut builds: Vec<_> = files.filter(|file| file.file_name().to_str().is_some_and(is_build)).collect();
    builds.sort_by_key(|file| file.metadata().and_then(|metadata| metadata.modified()).ok());
    let probe = format!(r#"fn main() {{ print!("{{:?}}", std::any::TypeId::of::<{name}::{type_name}>()) }}"#);
    let is_ours = |argument: &String| {
        build_and_run("probe", &probe, std::slice::from_ref(argument))
            .is_ok_and(|output| output.stdout == format!("{id:?}").as_bytes())
    };
    let mut arguments = builds.iter().rev().map(|file| format!("--extern={name}={}", file.path().display()));
    arguments.find(is_ours).unwrap_or_else(|| panic!("no build of {name} beside the test is the one that it uses"))
}
