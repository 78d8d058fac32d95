//! Empty, huge, overflowing and mismatched arguments give a right result or a clear `Err`, at once.

mod algorithms;
mod arrays;
#[allow(dead_code)]
#[path = "../support/devices.rs"]
mod devices;
#[cfg(feature = "cpu")]
mod environment;
mod forgeries;
mod host;
mod launches;
mod recordings;
#[allow(dead_code, unused_macros)]
#[path = "../conformance/same.rs"]
mod same;

use ka::ErrorKind::{InvalidArgument, OutOfMemory, Unsupported};

/// Sizes and indices at the edges of their types.
const SIZES: [usize; 7] = [0, 1, 3, 1 << 62, isize::MAX as usize, 1 << 63, usize::MAX];
const INDICES: [isize; 7] = [isize::MIN, isize::MIN + 1, -1, 0, 2, isize::MAX - 3, isize::MAX];

/// The value, unless the arguments were refused.
#[track_caller]
fn unless_refused<T>(result: ka::Result<T>) -> Option<T> {
    if let Err(error) = &result {
        assert!([InvalidArgument, OutOfMemory, Unsupported].contains(&error.kind()), "{error:?}");
    }
    result.ok()
}

#[track_caller]
fn assert_refused<T>(result: ka::Result<T>) {
    assert!(unless_refused(result).is_none(), "it was accepted");
}
