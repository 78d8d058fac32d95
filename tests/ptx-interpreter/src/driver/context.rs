//! The primary contexts.

use std::ffi::{c_int, c_uint};
use std::sync::Arc;

use super::device::require_device;
use super::model::poses_as;
use super::state::{CURRENT, Context, PRIMARIES, RETAINED, require_initialized};
use super::{Handle, Out, Status, put, status};
use crate::error::{ensure, error};

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<'_, Handle>, device: c_int) -> Status {
    status(|| {
        require_device(device)?;
        ensure!(!poses_as(&format!("busy:{device}")), DeviceUnavailable, "another process has device {device}");
        put(context, PRIMARIES[device as usize])?;
        match &mut RETAINED.lock()[device as usize] {
            Some((_, count)) => *count += 1,
            unused => *unused = Some((Arc::new(Context::new(device)?), 1)),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> Status {
    status(|| {
        require_device(device)?;
        let retained = &mut RETAINED.lock()[device as usize];
        let (context, count) = retained.take().ok_or_else(|| error!(InvalidContext, "the context is not retained"))?;
        *retained = (count > 1).then_some((context, count - 1));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(device: c_int, flags: Out<'_, c_uint>, active: Out<'_, c_int>) -> Status {
    status(|| {
        require_device(device)?;
        put(flags, 0)?;
        put(active, RETAINED.lock()[device as usize].is_some().into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    status(|| {
        require_initialized()?;
        let device = PRIMARIES.iter().position(|&primary| primary == context);
        ensure!(context == 0 || device.is_some(), InvalidContext, "{context:#x} is no context");
        CURRENT.set(device);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<'_, Handle>) -> Status {
    status(|| require_initialized().and_then(|()| put(context, CURRENT.get().map_or(0, |device| PRIMARIES[device]))))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Status {
    status(|| Context::current()?.finish())
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetStreamPriorityRange(least: Out<'_, c_int>, greatest: Out<'_, c_int>) -> Status {
    status(|| {
        Context::current()?;
        // Either may be null.
        [(least, 0), (greatest, -5)].into_iter().filter(|(out, _)| out.is_some()).try_for_each(|(out, it)| put(out, it))
    })
}
