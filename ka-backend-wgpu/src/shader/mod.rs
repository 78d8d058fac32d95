//! Translates a kernel to a naga module.
//!
//! Integers are unsigned in the shader, so that they wrap, and are cast round the operations that have a sign.

mod access;
mod code;
mod float;
mod integer;
mod interface;
mod translate;

use ka_runtime::ir::{self, Stmt, Type};
use ka_runtime::passes::{single_exits, split_i64};
use ka_runtime::{Error, ErrorKind, Result, bail};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

pub(crate) use interface::{BUFFER_GROUP, Interface, PARAM_GROUP};

/// The deepest nesting of control flow that SPIR-V allows.
const MAX_DEPTH: usize = 1023;

/// The most bytes of local arrays in an item. Drivers crash, rather than fail, on far more.
const MAX_SLOT_BYTES: u64 = 64 << 10;

/// Which of the optional 64-bit types shaders may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WideTypes {
    /// Double-precision floats.
    pub f64: bool,
    /// 64-bit integers. Without them, kernels compute theirs as pairs of 32-bit ones.
    pub i64: bool,
}

impl WideTypes {
    /// Both types.
    pub const ALL: Self = Self { f64: true, i64: true };
    /// Neither type, as in WebGPU.
    pub const NONE: Self = Self { f64: false, i64: false };
}

/// The WGSL of a kernel on an adapter that has both 64-bit types. It needs no adapter.
///
/// The kernel is one that [`Backend::compile`](ka_runtime::backend::Backend::compile) would get: verified, mapped,
/// with a group shape and without checks.
pub fn wgsl(kernel: &ir::Kernel) -> Result<String> {
    Shader::new(kernel, WideTypes::ALL)?.wgsl()
}

/// A valid module, and what a launch must bind for it.
pub(crate) struct Shader {
    pub module: naga::Module,
    pub interface: Interface,
    info: ModuleInfo,
    depth: usize,
}

impl Shader {
    pub fn new(kernel: &ir::Kernel, wide: WideTypes) -> Result<Self> {
        let name = &kernel.name;
        let Some(group) = kernel.group else { bail!(InvalidArgument, "wgpu needs a group shape to compile {name}") };
        let depth = depth(&kernel.body);
        check_limits(kernel, wide, depth)?;
        with_stack_for(depth, || {
            let kernel = single_exits(if wide.i64 { kernel.clone() } else { split_i64(kernel)? });
            let interface = Interface::of(&kernel);
            let module = translate::module(&kernel, &interface, group, wide)?;
            let mut capabilities = Capabilities::empty();
            capabilities.set(Capabilities::FLOAT64, wide.f64);
            capabilities.set(Capabilities::SHADER_INT64, wide.i64);
            match Validator::new(ValidationFlags::all(), capabilities).validate(&module) {
                Ok(info) => Ok(Self { module, interface, info, depth }),
                Err(error) => {
                    bail!(Compile, "ka made an invalid shader for {name}, which is a bug: {}", causes(&error))
                }
            }
        })
    }

    pub fn wgsl(&self) -> Result<String> {
        self.with_stack(|| {
            naga::back::wgsl::write_string(&self.module, &self.info, naga::back::wgsl::WriterFlags::empty())
                .map_err(|error| Error::new(ErrorKind::Compile, format!("naga cannot write WGSL: {error}")))
        })
    }

    /// Runs `work` with enough stack for naga to walk this module.
    pub fn with_stack<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        with_stack_for(self.depth, work)
    }
}

fn check_limits(kernel: &ir::Kernel, wide: WideTypes, depth: usize) -> Result<()> {
    let name = &kernel.name;
    if !wide.f64 && kernel.live_values().into_iter().any(|value| kernel.ty(value) == Type::F64) {
        bail!(Unsupported, "{name} uses f64, which this wgpu adapter lacks (SHADER_F64); use f32 or another device");
    }
    if depth > MAX_DEPTH {
        bail!(Unsupported, "{name} nests branches and loops {depth} deep, and wgpu's limit is {MAX_DEPTH}");
    }
    let bytes: u64 = kernel.slots.iter().map(|slot| u64::from(slot.len) * u64::from(slot.ty.bits() / 8)).sum();
    if bytes > MAX_SLOT_BYTES {
        bail!(Unsupported, "{name} has {bytes} bytes of local arrays, and the limit on wgpu is {MAX_SLOT_BYTES}");
    }
    Ok(())
}

fn depth(block: &[Stmt]) -> usize {
    block.iter().flat_map(Stmt::blocks).map(|inner| 1 + depth(inner)).max().unwrap_or(0)
}

/// naga and the drivers recurse over nested blocks with large frames, so a deep kernel gets a thread of its own.
fn with_stack_for<T: Send>(depth: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    const SHALLOW: usize = 16;
    const BYTES_PER_LEVEL: usize = 256 << 10;
    if depth <= SHALLOW {
        return work();
    }
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size((depth + SHALLOW) * BYTES_PER_LEVEL).spawn_scoped(scope, work) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => bail!(OutOfMemory, "cannot start a thread to compile a deeply nested kernel: {error}"),
        }
    })
}

/// An error's message followed by those of its causes, where naga and wgpu keep the detail.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
