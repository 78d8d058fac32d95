//! Translates a kernel to a naga module.
//!
//! Integers are unsigned in the shader, so that they wrap, and are cast round the operations that have a sign.

mod access;
mod atomic;
mod code;
mod coherence;
mod float;
mod group;
mod integer;
mod interface;
mod operators;
mod translate;
mod unit;
mod vote;

use std::borrow::Cow;
use std::collections::BTreeMap;

use ka_runtime::ir::{self, BufferId, Type};
use ka_runtime::passes::{
    AtomicInstruction, Windows, bound_loops, expand_atomics, expand_f64_rounding, single_exits, split_i64,
    through_windows,
};
use ka_runtime::stack::{self, Nested};
use ka_runtime::{Error, ErrorKind, Result, bail};
use naga::valid::{ModuleInfo, ValidationFlags, Validator};

use crate::layout::{Binding, Content, Needs};
use crate::target::Target;

pub(crate) use interface::{BUFFER_GROUP, Interface, MAX_IMMEDIATE_BYTES, PARAM_GROUP};
pub(crate) use unit::{Unit, Usage};

/// The stack that naga takes for each level of nesting, in a debug build, with room to spare.
const NAGA_LEVEL_BYTES: usize = 128 << 10;

/// The most bytes of local arrays in an item. Drivers crash, rather than fail, on far more.
const MAX_SLOT_BYTES: u64 = 64 << 10;

/// The WGSL of a kernel on a Vulkan adapter that has all the [`Extensions`](crate::Extensions). It needs no adapter.
///
/// The kernel is one that [`Backend::compile`](ka_runtime::backend::Backend::compile) would get: verified, mapped,
/// with a group shape and without checks.
pub fn wgsl(kernel: &ir::Kernel) -> Result<String> {
    Shader::new(kernel, Needs::of(kernel, Target::BEST).unlimited(), Target::BEST)?.wgsl()
}

/// A valid module, and what a launch must bind for it.
pub(crate) struct Shader {
    pub module: Nested<naga::Module>,
    pub interface: Interface,
    info: ModuleInfo,
    stack_bytes: usize,
}

impl Shader {
    pub fn new(kernel: &ir::Kernel, bindings: Vec<Binding>, target: Target) -> Result<Self> {
        let (name, extensions) = (&kernel.name, target.extensions);
        let Some(group) = kernel.group else { bail!(InvalidArgument, "wgpu needs a group shape to compile {name}") };
        let depth = ir::depth(&kernel.body);
        check_limits(kernel, target, depth)?;
        let stack_bytes = stack::to_compile(kernel).max(depth * NAGA_LEVEL_BYTES);
        stack::with(stack_bytes, || {
            // Without AVX-512, lavapipe leaves the fraction of an `f64` past 2^24.
            let kernel = expand_f64_rounding(kernel);
            let (kernel, windows) = with_windows(bound_loops(&kernel), &bindings);
            let kernel = if extensions.i64 { kernel } else { Cow::Owned(split_i64(&kernel)?) };
            let units = units(&kernel, &bindings, target);
            let instruction = |op, address: ir::Address| match units[&address.buffer].has(op, kernel.field(address).ty)
            {
                true => AtomicInstruction::Exact,
                false => AtomicInstruction::Missing,
            };
            let kernel = single_exits(expand_atomics(&kernel, instruction).into_owned());
            let interface = Interface::of(&kernel, bindings, extensions);
            let module = translate::module(&kernel, &interface, &units, &windows, group, target)?;
            match Validator::new(ValidationFlags::all(), extensions.capabilities()).validate(&module) {
                Ok(info) => Ok(Self { module: Nested::like(&kernel, module), interface, info, stack_bytes }),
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
        stack::with(self.stack_bytes, work)
    }
}

/// The kernel with a buffer for each window among the bindings.
fn with_windows<'a>(
    mut kernel: Cow<'a, ir::Kernel>,
    bindings: &[Binding],
) -> (Cow<'a, ir::Kernel>, BTreeMap<BufferId, Windows>) {
    let mut windows = BTreeMap::new();
    for binding in bindings {
        if let Content::Window { buffer, shift, .. } = binding.content {
            let buffers = &mut kernel.to_mut().buffers;
            let next = buffers.len();
            windows.entry(buffer).or_insert(Windows { buffers: next..next, shift }).buffers.end += 1;
            buffers.push(buffers[buffer.index()].clone());
        }
    }
    (if windows.is_empty() { kernel } else { Cow::Owned(through_windows(&kernel, &windows)) }, windows)
}

/// The unit of each buffer that the kernel uses.
fn units(kernel: &ir::Kernel, bindings: &[Binding], target: Target) -> BTreeMap<BufferId, Unit> {
    let own = |(id, usage): (BufferId, Usage)| (id, usage.unit(&kernel.buffers[id.index()], target));
    let mut units: BTreeMap<_, _> = Usage::of(kernel).into_iter().map(own).collect();
    for binding in bindings {
        if let Content::Pack(buffers, unit) = &binding.content {
            units.extend(buffers.iter().map(|id| (*id, *unit)));
        }
    }
    units
}

fn check_limits(kernel: &ir::Kernel, Target { extensions, max_depth, .. }: Target, depth: usize) -> Result<()> {
    let name = &kernel.name;
    if !extensions.f64 && kernel.live_values().into_iter().any(|value| kernel.ty(value) == Type::F64) {
        bail!(Unsupported, "{name} uses f64, which this wgpu adapter lacks (SHADER_F64); use f32 or another device");
    }
    let is_wide_atomic = |value| kernel.op(value).has_effect() && kernel.ty(value).bits() == 64;
    if !extensions.i64_atomics && kernel.live_values().into_iter().any(is_wide_atomic) {
        bail!(
            Unsupported,
            "{name} uses 64-bit atomics, which this wgpu adapter lacks (SHADER_INT64_ATOMIC_ALL_OPS); \
             use 32-bit ones or another device"
        );
    }
    if depth > max_depth {
        bail!(
            Unsupported,
            "{name} nests branches and loops {depth} deep, and this wgpu adapter's limit is {max_depth}"
        );
    }
    let bytes: u64 = kernel.slots.iter().map(|slot| u64::from(slot.len) * u64::from(slot.ty.bits() / 8)).sum();
    if bytes > MAX_SLOT_BYTES {
        bail!(Unsupported, "{name} has {bytes} bytes of local arrays, and the limit on wgpu is {MAX_SLOT_BYTES}");
    }
    Ok(())
}

/// An error's message followed by those of its causes, where naga and wgpu keep the detail.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
