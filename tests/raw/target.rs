//! Finds the backends that are present.

use std::io::Write;
use std::sync::LazyLock;

use ka_runtime::ErrorKind;
use ka_runtime::backend::{Backend, Limits};
use ka_runtime::ir::Type;

use crate::backends;

/// A backend that is present.
pub struct Target {
    pub name: &'static str,
    pub backend: Box<dyn Backend>,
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
    let error = match backends::open(name) {
        Ok(backend) => return Some(Target { name, backend }),
        Err(error) => error,
    };
    let required = std::env::var("KA_REQUIRE_DEVICES").unwrap_or_default();
    assert!(required.split(',').all(|other| other.trim() != name), "{name} is required, but missing: {error}");
    assert_eq!(error.kind(), ErrorKind::NoDevice, "{name} failed to open: {error}");
    // The test harness would hide what `eprintln!` prints.
    let _ = writeln!(std::io::stderr(), "skipping {name}: {error}");
    None
}
