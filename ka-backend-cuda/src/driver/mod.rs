//! Owners of the driver's objects. Every call into the driver is in these modules.
//!
//! They use cudarc's raw bindings: its own wrappers have no way to get the compiler's log, and panic where a driver
//! is missing.

mod context;
mod function;
mod memory;

use std::ffi::{CStr, c_char, c_int};
use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUresult};
use ka_runtime::{Error, ErrorKind, Result, bail};

pub use self::context::{Context, Device};
pub use self::function::Function;
pub use self::memory::Allocation;

/// CUDA 11.2, which has every function called here and reads the PTX version that kernels are written in.
const OLDEST_DRIVER: c_int = 11_020;

/// Loads and starts the driver, once. All other calls come after it has succeeded.
///
/// It gives the newest CUDA version that the driver supports, as text.
fn initialize() -> Result<&'static str> {
    static VERSION: LazyLock<Result<String>> = LazyLock::new(load);
    VERSION.as_deref().map_err(Error::clone)
}

fn load() -> Result<String> {
    // SAFETY: this loads NVIDIA's library, which any process may do.
    if !unsafe { sys::is_culib_present() } {
        bail!(NoDevice, "no CUDA driver was found; install NVIDIA's driver");
    }
    // cudarc panics at a missing function. These come before the version, which vouches for the rest.
    for name in ["cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString"] {
        // SAFETY: the library is present, and the symbol is not used.
        if unsafe { sys::culib().get::<*const ()>(name.as_bytes()) }.is_err() {
            bail!(NoDevice, "the CUDA driver lacks {name}; update NVIDIA's driver");
        }
    }
    // SAFETY: the pointer is to an integer, and this call needs no initialised driver.
    let number = output("give its version", |number| unsafe { sys::cuDriverGetVersion(number) })?;
    let dotted = |number: c_int| format!("{}.{}", number / 1000, number % 1000 / 10);
    if number < OLDEST_DRIVER {
        let (found, needed) = (dotted(number), dotted(OLDEST_DRIVER));
        bail!(NoDevice, "the driver supports CUDA {found}, but {needed} is needed; update NVIDIA's driver");
    }
    // SAFETY: the flags are zero, as they must be.
    check("start", unsafe { sys::cuInit(0) })?;
    Ok(dotted(number))
}

/// Turns a call's status into an error that says what the driver could not do.
fn check(action: impl std::fmt::Display, status: CUresult) -> Result<()> {
    let kind = match status {
        CUresult::CUDA_SUCCESS => return Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ => ErrorKind::Driver,
    };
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
    Err(Error::new(kind, format!("the CUDA driver could not {action}: {reason} ({name})")))
}

/// What a call writes through its pointer.
fn output<T: Default>(action: impl std::fmt::Display, call: impl FnOnce(&mut T) -> CUresult) -> Result<T> {
    let mut value = T::default();
    check(action, call(&mut value))?;
    Ok(value)
}

/// The text that the driver left in a zeroed buffer.
fn text(buffer: &[u8]) -> String {
    let end = buffer.iter().position(|&byte| byte == 0).unwrap_or(buffer.len());
    String::from_utf8_lossy(&buffer[..end]).trim_end().to_owned()
}
