//! What an MPI that knows CUDA can take, and what it needs kept.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use ka_backend_cuda::CudaBackend;
use ka_runtime::__private::{element_bytes, switch};
use ka_runtime::{Array, Element, Queue, Result, bail};

use crate::cuda::cudarc::driver::CudaContext;

/// The environment variable that says whether MPI takes CUDA's addresses.
const VARIABLE: &str = "KA_MPI_CUDA";

/// The contexts that MPI may have seen. UCX makes streams and mappings in those, and frees them in `MPI_Finalize`.
static CONTEXTS: Mutex<Vec<Arc<CudaContext>>> = Mutex::new(Vec::new());

fn backend(queue: &Queue) -> Option<&CudaBackend> {
    (queue.backend() as &dyn Any).downcast_ref()
}

/// Keeps the context of a CUDA device until [`release_contexts`], or else until the process ends.
pub(super) fn hold_context(queue: &Queue) {
    let Some(context) = backend(queue).map(|backend| backend.stream().context()) else { return };
    let mut held = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    if held.iter().all(|other| other.cu_ctx() != context.cu_ctx()) {
        held.push(Arc::clone(context));
    }
}

/// For when MPI has ended.
pub(super) fn release_contexts() {
    CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner).clear();
}

/// An array that MPI can use in place, if the device is a CUDA GPU and MPI takes its addresses.
pub(super) fn shareable_buffer<T: Element>(queue: &Queue, len: usize) -> Result<Option<Array<T>>> {
    let Some(backend) = backend(queue) else { return Ok(None) };
    hold_context(queue);
    if !takes_addresses()? {
        tracing::info!(target: "ka", "messages pass through the host; set {VARIABLE}=1 if MPI takes CUDA's addresses");
        return Ok(None);
    }
    // MPIs pass memory between processes by `cuIpcGetMemHandle`, which the usual memory does not suit.
    let memory = backend.allocate_shareable(len * element_bytes::<T>())?;
    // SAFETY: the memory is this backend's, has that size, and has not been used.
    unsafe { queue.adopt_memory(memory, [len]) }.map(Some)
}

/// A wrong yes crashes MPI and a wrong no only costs copies, so without the user's word it takes MPI's only if sure.
fn takes_addresses() -> Result<bool> {
    match switch(VARIABLE) {
        Ok(Some(is_on)) => Ok(is_on),
        Ok(None) => Ok(mpi::environment::library_version().is_ok_and(|name| answers_for_this_run(&name)) && says_yes()),
        Err(text) => bail!(InvalidArgument, "{VARIABLE} is {text:?}; set it to 1 or 0"),
    }
}

/// Whether a library's `MPIX_Query_cuda_support` tells what is switched on. Others tell only how they were built.
fn answers_for_this_run(library: &str) -> bool {
    let major = |prefix| library.strip_prefix(prefix)?.trim_start().split('.').next()?.parse::<u32>().ok();
    major("Open MPI v") >= Some(5) || major("MPICH Version:") >= Some(4)
}

/// What `MPIX_Query_cuda_support` says, if the MPI in this process has it.
fn says_yes() -> bool {
    // SAFETY: every MPI that has it declares it so, and MPI has been started.
    #[cfg(unix)]
    return unsafe {
        let process = libloading::os::unix::Library::this();
        process
            .get::<unsafe extern "C" fn() -> std::ffi::c_int>("MPIX_Query_cuda_support")
            .is_ok_and(|query| query() == 1)
    };
    #[cfg(not(unix))]
    false
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_recent_libraries_are_believed() {
        let libraries = [
            ("Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4", false),
            ("Open MPI v5.0.3, package: Open MPI, ident: 5.0.3", true),
            ("Open MPI v10.0.0", true),
            ("MPICH Version:\t3.4.2\nMPICH Release date:", false),
            ("MPICH Version:      4.2.0\nMPICH Release date:", true),
            ("MVAPICH2 Version      :\t2.3.7", false),
            ("", false),
        ];
        for (library, is_believed) in libraries {
            assert_eq!(super::answers_for_this_run(library), is_believed, "{library}");
        }
    }
}
