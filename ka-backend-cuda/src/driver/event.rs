//! Points in a stream's work.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUevent, CUevent_flags, CUresult};
use ka_runtime::backend::{Clock, Fence};
use ka_runtime::{Result, bail};
use parking_lot::Mutex;

use super::{Context, check, output};

/// How many events of each kind are kept for reuse.
const MOST_IDLE: usize = 256;

/// Whether an event notes the time, which makes it slower.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Off,
    On,
}

#[derive(Clone, Copy)]
struct Handle(CUevent);

// SAFETY: the driver takes its handles from any thread, and from several at once.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

/// A context's events that nothing refers to, by their [`Timing`].
#[derive(Default)]
pub(super) struct IdleEvents([Mutex<Vec<Handle>>; 2]);

impl IdleEvents {
    /// The context must be current.
    pub fn destroy(&mut self) {
        for handle in self.0.iter_mut().flat_map(|idle| idle.get_mut().drain(..)) {
            // SAFETY: nothing else has the event.
            unsafe { sys::cuEventDestroy_v2(handle.0) };
        }
    }
}

/// An event that has been recorded.
pub struct Event {
    context: Arc<Context>,
    handle: Handle,
    timing: Timing,
}

impl Event {
    /// The point after the work so far of a stream of the context.
    pub(super) fn record(context: &Arc<Context>, stream: &CudaStream, timing: Timing) -> Result<Self> {
        context.enter()?;
        let idle = context.events.0[timing as usize].lock().pop();
        let flags = match timing {
            Timing::Off => CUevent_flags::CU_EVENT_DISABLE_TIMING,
            Timing::On => CUevent_flags::CU_EVENT_DEFAULT,
        };
        // SAFETY: the context is current, and the pointer is to a handle.
        let make = || output("make an event", |event| unsafe { sys::cuEventCreate(event, flags as u32) }).map(Handle);
        let event = Self { context: Arc::clone(context), handle: idle.map_or_else(make, Ok)?, timing };
        // SAFETY: both are alive. Streams that wait for what the event held before are not affected.
        check("record an event", unsafe { sys::cuEventRecord(event.handle(), stream.cu_stream()) })?;
        Ok(event)
    }

    pub(super) fn handle(&self) -> CUevent {
        self.handle.0
    }

    /// Whether a wait would return at once, as it does after a failure too.
    pub(super) fn is_over(&self) -> bool {
        // SAFETY: the event is alive.
        self.context.enter().is_err() || unsafe { sys::cuEventQuery(self.handle()) } != CUresult::CUDA_ERROR_NOT_READY
    }
}

impl Fence for Event {
    fn wait(&self) -> Result<()> {
        self.context.enter()?;
        // SAFETY: the event is alive.
        check("finish the queued work", unsafe { sys::cuEventSynchronize(self.handle()) })
    }
}

impl Clock for Event {
    fn since(&self, earlier: &dyn Clock) -> Result<Duration> {
        let is_related = |earlier: &&Self| Arc::ptr_eq(&earlier.context, &self.context);
        let Some(earlier) = (earlier as &dyn Any).downcast_ref().filter(is_related) else {
            bail!(InvalidArgument, "the timestamps are of different devices");
        };
        earlier.wait()?;
        self.wait()?;
        type ElapsedTime = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> sys::CUresult;
        // Every driver has it, but the bindings for CUDA 13 have only a successor that older drivers lack.
        // SAFETY: the driver is loaded, and declares it so.
        let elapsed_time = unsafe { super::symbol::<ElapsedTime>("cuEventElapsedTime") }?;
        // SAFETY: both events are alive and of the current context, and the pointer is to a float.
        let ask = |time: &mut f32| unsafe { elapsed_time(time, earlier.handle(), self.handle()) };
        Ok(Duration::try_from_secs_f64(f64::from(output("time the work", ask)?) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let mut idle = self.context.events.0[self.timing as usize].lock();
        if idle.len() < MOST_IDLE {
            idle.push(self.handle);
        } else if self.context.enter().is_ok() {
            // SAFETY: nothing else has the event. The driver keeps what it needs for work that is queued.
            unsafe { sys::cuEventDestroy_v2(self.handle()) };
        }
    }
}
