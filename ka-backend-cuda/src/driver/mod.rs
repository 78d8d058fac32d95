//! Owners of the driver's objects. Every call into the driver is in these modules.
//!
//! They mostly use cudarc's raw bindings: its own wrappers have no way to get the compiler's log, make two events for
//! each allocation, and panic where a driver is missing.

mod context;
mod device;
mod event;
mod function;
mod graph;
mod launch;
mod memory;
mod staging;
mod stream;

use std::ffi::{CStr, c_char, c_int};
use std::fmt;
use std::sync::LazyLock;

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUresult};
use ka_runtime::{Error, ErrorKind, Result, bail};

pub use self::context::Context;
pub use self::device::Device;
pub use self::event::{Event, Timing};
pub use self::function::Function;
pub use self::graph::Chain;
pub use self::launch::{Launch, Params};
pub use self::memory::Allocation;
pub use self::stream::Stream;

/// It has every function that is called without a check, and reads the PTX version that most kernels are written in.
const OLDEST_DRIVER: Version = Version::new(11, 2);

/// A version of CUDA, as the driver numbers them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(c_int);

impl Version {
    pub const fn new(major: c_int, minor: c_int) -> Self {
        Self(1000 * major + 10 * minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}

/// Loads and starts the driver, once. All other calls come after it has found one.
///
/// It gives the newest CUDA version that the driver supports, or `None` on a machine with no driver or no GPU.
fn initialize() -> Result<Option<Version>> {
    static VERSION: LazyLock<Result<Option<Version>>> = LazyLock::new(load);
    VERSION.clone()
}

fn load() -> Result<Option<Version>> {
    // SAFETY: this loads NVIDIA's library, which any process may do.
    if !unsafe { sys::is_culib_present() } {
        return Ok(None);
    }
    // cudarc panics at a missing function. These come before the version, which vouches for the rest.
    for name in ["cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString"] {
        // SAFETY: the library is present, and the symbol is not used.
        unsafe { symbol::<*const ()>(name) }?;
    }
    // SAFETY: the pointer is to an integer, and this call needs no initialised driver.
    let version = Version(output("give its version", |number| unsafe { sys::cuDriverGetVersion(number) })?);
    if version < OLDEST_DRIVER {
        bail!(NoDevice, "the driver supports CUDA {version}, but {OLDEST_DRIVER} is needed; update NVIDIA's driver");
    }
    // SAFETY: the flags are zero, as they must be.
    match unsafe { sys::cuInit(0) } {
        CUresult::CUDA_ERROR_NO_DEVICE => Ok(None),
        status => check("start", status).map(|()| Some(version)),
    }
}

/// One of the driver's functions, whichever version of cudarc's bindings the program has chosen.
///
/// # Safety
/// The library is present, and `F` is the function's type if it is called.
unsafe fn symbol<F: Copy>(name: &str) -> Result<F> {
    // SAFETY: the caller vouches for the type, and cudarc never unloads the library.
    match unsafe { sys::culib().get::<F>(name.as_bytes()) } {
        Ok(function) => Ok(*function),
        Err(_) => bail!(NoDevice, "the CUDA driver lacks {name}; update NVIDIA's driver"),
    }
}

/// Turns a call's status into an error that says what the driver could not do.
#[inline]
fn check(action: impl fmt::Display, status: CUresult) -> Result<()> {
    explained(action, status.result())
}

/// As [`check`], for one of cudarc's wrappers.
#[inline]
fn explained<T>(action: impl fmt::Display, outcome: Result<T, DriverError>) -> Result<T> {
    outcome.map_err(|DriverError(status)| failure(&action, status))
}

#[cold]
fn failure(action: &dyn fmt::Display, status: CUresult) -> Error {
    // The stub cannot describe its own status. cudarc tries its name first, and takes no other library in its place.
    if status == CUresult::CUDA_ERROR_STUB_LIBRARY {
        let message = "the `libcuda.so` that the loader finds is the toolkit's stub, which hides any driver; \
                       take its `stubs` folder off LD_LIBRARY_PATH (CUDA_ERROR_STUB_LIBRARY)";
        return Error::new(ErrorKind::NoDevice, message);
    }
    let kind = if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
    let describe = |ask: unsafe fn(CUresult, *mut *const c_char) -> CUresult| {
        let mut text = std::ptr::null();
        // SAFETY: both functions take any status, and give a static C string or null.
        unsafe {
            ask(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        }
    };
    let reason = describe(sys::cuGetErrorString).unwrap_or("unknown error".into());
    let name = describe(sys::cuGetErrorName).unwrap_or_else(|| (status as u32).to_string().into());
    Error::new(kind, format!("the CUDA driver could not {action}: {reason} ({name})"))
}

/// What a call writes through its pointer.
fn output<T: Default>(action: impl fmt::Display, call: impl FnOnce(&mut T) -> CUresult) -> Result<T> {
    let mut value = T::default();
    check(action, call(&mut value))?;
    Ok(value)
}

/// The text that the driver left in a zeroed buffer.
fn text(buffer: &[u8]) -> String {
    let end = buffer.iter().position(|&byte| byte == 0).unwrap_or(buffer.len());
    String::from_utf8_lossy(&buffer[..end]).trim_end().to_owned()
}
