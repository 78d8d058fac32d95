//! What tests do about a device that is missing: they skip it with a note, unless the comma-separated
//! `KA_REQUIRE_DEVICES` names it.

use std::io::Write;

use ka_runtime::{ErrorKind, Result};

/// The devices that a variable lists, if it is set.
pub fn listed(variable: &str) -> Option<Vec<String>> {
    let text = std::env::var(variable).ok()?;
    Some(text.split(',').map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).collect())
}

pub fn required() -> Vec<String> {
    listed("KA_REQUIRE_DEVICES").unwrap_or_default()
}

/// The device that was opened, or `None` if it is missing and may be.
pub fn unless_missing<T>(name: &str, opened: Result<T>) -> Option<T> {
    let skip = |error: &ka_runtime::Error| {
        assert!(required().iter().all(|other| other != name), "KA_REQUIRE_DEVICES names {name}, but: {error}");
        assert_eq!(error.kind(), ErrorKind::NoDevice, "{name} failed to open: {error}");
        // Written past the test harness, which would hide it.
        let _ = std::io::stderr().write_all(format!("skipping {name}: {error}\n").as_bytes());
    };
    opened.inspect_err(skip).ok()
}
