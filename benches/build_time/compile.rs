// The rest of a program that has the kernel `dense`. It prints the seconds that `compile` takes on the named device.

use ka::backend::{Backend, Description, Grid, Memory, Program, RawFault};
use ka::{Error, ErrorKind, Result};

/// A backend that refuses every kernel, so that only the work before it is timed.
struct Refusing(Description);

const REFUSAL: &str = "the backend was reached";

// SAFETY: it compiles nothing, so nothing runs, and it gives no address.
unsafe impl Backend for Refusing {
    fn description(&self) -> &Description {
        &self.0
    }

    fn allocate(&self, _: usize) -> Result<Box<Memory>> {
        Ok(Box::new(()))
    }

    unsafe fn write(&self, _: &Memory, _: usize, _: &[u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn read(&self, _: &Memory, _: usize, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn compile(&self, _: &ka_runtime::ir::Kernel) -> Result<Box<dyn Program>> {
        Err(Error::new(ErrorKind::Compile, REFUSAL))
    }

    unsafe fn start(&self, _: &dyn Program, _: &Grid, _: &[u64], _: &[&Memory]) -> Result<Option<RawFault>> {
        Ok(None)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

/// This process's processor time, where Linux tells it.
fn own_seconds() -> Option<f64> {
    unsafe extern "C" {
        safe fn clock() -> std::ffi::c_long;
    }
    cfg!(target_os = "linux").then(|| clock() as f64 / 1e6)
}

fn main() -> Result<()> {
    let device = match std::env::args().nth(1).unwrap_or_default().as_str() {
        "no backend" => Device::from_backend(Refusing(Device::named("cpu:closures")?.description().clone()))?,
        name => Device::named(name)?,
    };
    let (mut out, x) = (device.upload(&[0.0; 64])?, device.upload(&[1.0; 128])?);
    let (before, start) = (own_seconds(), std::time::Instant::now());
    match device.compile(64, dense(&mut out, &x, 0.5)) {
        Err(error) if !error.to_string().contains(REFUSAL) => return Err(error),
        _ => {}
    }
    println!("{}", own_seconds().zip(before).map_or(start.elapsed().as_secs_f64(), |(after, before)| after - before));
    Ok(())
}
