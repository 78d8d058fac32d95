//! Finds the backends that are present.

use std::sync::LazyLock;

use ka_runtime::backend::{Backend, Limits};
use ka_runtime::ir::{AtomicOp, Layout, Op, Stored, Type};

use crate::backends;
use crate::job::{Draft, element, row};
use crate::missing::{listed, required, unless_missing};
use crate::values::Contents;

/// A backend that is present.
pub struct Target {
    pub name: &'static str,
    pub backend: Box<dyn Backend>,
    pub has_wide_atomics: bool,
}

impl Target {
    pub fn limits(&self) -> &Limits {
        &self.backend.description().limits
    }

    /// Whether floats must match the reference bit for bit, and not just as closely as WGSL promises.
    pub fn has_exact_floats(&self) -> bool {
        !self.name.starts_with("wgpu")
    }
}

/// The types other than `Bool` that a device can use.
pub fn number_types(limits: &Limits) -> Vec<Type> {
    let types = [(Type::I32, true), (Type::F32, true), (Type::I64, true), (Type::F64, limits.f64)];
    types.into_iter().filter_map(|(ty, usable)| usable.then_some(ty)).collect()
}

/// Every backend that is present.
pub fn targets() -> &'static [Target] {
    static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| backends::NAMES.into_iter().filter_map(open).collect());
    &TARGETS
}

fn open(name: &'static str) -> Option<Target> {
    let is_in = |names: Vec<String>| names.iter().any(|other| other == name);
    if !listed("KA_TEST_DEVICES").is_none_or(is_in) && !is_in(required()) {
        return None;
    }
    let backend = unless_missing(name, backends::open(name))?;
    Some(Target { name, has_wide_atomics: has_wide_atomics(&*backend), backend })
}

/// Only wgpu may refuse 64-bit atomics, and it must then name the feature.
fn has_wide_atomics(backend: &dyn Backend) -> bool {
    let mut draft = Draft::new("wide", row(1), &backend.description().limits);
    let cell = draft.buffer("cell", true, Contents::new(Layout::of([Stored::I64]), 1, |_, _| 0));
    let one = draft.ir.integer(Type::I64, 1);
    draft.ir.value(Type::I64, Op::Atomic(AtomicOp::Swap, element(cell, draft.position, 0), one));
    let refusal = backend.compile(&draft.finish(Vec::new()).kernel).err();
    refusal.inspect(|error| assert!(error.to_string().contains("SHADER_INT64_ATOMIC_ALL_OPS"), "{error}")).is_none()
}
