//! The primary context and its streams. Work is done when it is submitted, so a wait only reports errors.

use std::ffi::{c_int, c_uint};

use super::device::require_device;
use super::state::{CURRENT, Context, PRIMARY, RETAINED, require_initialized};
use super::{Handle, Out, Status, put, status};
use crate::error::{ensure, error};

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<'_, Handle>, device: c_int) -> Status {
    status(|| {
        require_device(device)?;
        put(context, PRIMARY)?;
        RETAINED.lock().get_or_insert_default().1 += 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> Status {
    status(|| {
        require_device(device)?;
        let mut retained = RETAINED.lock();
        let (context, count) = retained.take().ok_or_else(|| error!(InvalidContext, "the context is not retained"))?;
        *retained = (count > 1).then_some((context, count - 1));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    status(|| {
        require_initialized()?;
        ensure!(context == 0 || context == PRIMARY, InvalidContext, "{context:#x} is no context");
        CURRENT.set(context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<'_, Handle>) -> Status {
    status(|| require_initialized().and_then(|()| put(context, CURRENT.get())))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Status {
    status(|| Context::current().map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<'_, Handle>, flags: c_uint) -> Status {
    status(|| {
        ensure!(flags <= 1, InvalidValue, "unknown stream flags {flags:#x}");
        put(stream, Context::current()?.streams.add(()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    status(|| Context::of_stream(stream).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    status(|| Context::current()?.streams.remove(stream))
}
