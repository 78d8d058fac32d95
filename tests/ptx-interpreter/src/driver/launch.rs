//! Starts kernels.

use std::ffi::c_uint;

use super::state::Context;
use super::{Handle, Status, report, status};
use crate::error::{ensure, error};
use crate::{Kernel, Result};

// The keys of `extra`.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// Packs parameters that are given by one pointer each.
///
/// # Safety
/// `pointers` is null or has a pointer for each parameter, which is null or leads to a value of its size.
unsafe fn gather(kernel: &Kernel, pointers: *const *const u8) -> Result<Vec<u8>> {
    ensure!(kernel.params.is_empty() || !pointers.is_null(), InvalidValue, "no parameters were given");
    let mut bytes = vec![0; kernel.param_bytes()];
    for (index, range) in kernel.params.iter().enumerate() {
        // SAFETY: there is a pointer for each parameter.
        let param = unsafe { *pointers.add(index) };
        ensure!(!param.is_null(), InvalidValue, "a null pointer for parameter {index}");
        // SAFETY: it leads to a value of the parameter's size, which is also the size of the range.
        unsafe { param.copy_to_nonoverlapping(bytes[range.clone()].as_mut_ptr(), range.len()) };
    }
    Ok(bytes)
}

/// Copies parameters that are given as one buffer.
///
/// # Safety
/// `extra` leads to pairs of a key and a value, and then `END`. The values are null or lead to what their keys say.
unsafe fn unpack(kernel: &Kernel, mut extra: *const *const u8) -> Result<Vec<u8>> {
    let (mut buffer, mut size) = (std::ptr::null(), None);
    // SAFETY: the walk stops at `END`, and reads each value as its key says.
    unsafe {
        while (*extra).addr() != END {
            match (*extra).addr() {
                BUFFER_POINTER => buffer = *extra.add(1),
                BUFFER_SIZE => size = (*extra.add(1)).cast::<usize>().as_ref().copied(),
                key => return Err(error!(InvalidValue, "unknown key {key} in `extra`")),
            }
            extra = extra.add(2);
        }
    }
    let (given, wanted) = (size.filter(|_| !buffer.is_null()).unwrap_or(0), kernel.param_bytes());
    ensure!(given == wanted, InvalidValue, "{given} bytes of parameters were given, not {wanted}");
    // SAFETY: a buffer whose size is not zero is not null, and has that many bytes.
    Ok(if given == 0 { Vec::new() } else { unsafe { std::slice::from_raw_parts(buffer, given) }.to_vec() })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Handle,
    params: *const *const u8,
    extra: *const *const u8,
) -> Status {
    status(|| {
        let context = Context::of_stream(stream)?;
        let function = context.functions.get(function)?;
        let (kernel, grid, block) = (function.kernel(), [grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        kernel.check_launch(grid, block)?;
        let most = function.max_dynamic_bytes();
        ensure!(shared_bytes <= most, InvalidValue, "{shared_bytes} bytes of dynamic shared memory are over {most}");
        let fits = function.resources.resident_blocks(block.iter().product()) > 0;
        ensure!(fits, OutOfResources, "block {block:?} is too large at {} registers", function.resources.registers);
        ensure!(params.is_null() || extra.is_null(), InvalidValue, "parameters were given in both forms");
        // SAFETY: the caller passes the kernel's parameters in one of the two forms.
        let params = unsafe { if extra.is_null() { gather(kernel, params) } else { unpack(kernel, extra) } }?;
        // As on a GPU, what goes wrong in the kernel fails the calls that follow, not this one.
        if let Err(error) = function.loaded.module.launch(kernel, grid, block, shared_bytes as usize, &params) {
            report(&error);
            context.failure.get_or_init(|| error);
        }
        Ok(())
    })
}

/// `CUlaunchConfig`. No attribute changes what a launch does here.
#[repr(C)]
struct Config {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    stream: Handle,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernelEx(
    config: &Config,
    function: Handle,
    params: *const *const u8,
    extra: *const *const u8,
) -> Status {
    let Config { grid: [grid_x, grid_y, grid_z], block: [x, y, z], shared_bytes, stream } = *config;
    // SAFETY: the caller passes the parameters as it would to that call.
    unsafe { cuLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared_bytes, stream, params, extra) }
}
