//! The `check` device: kernels are rewritten to find their own races and reads of unwritten memory, lowered to find
//! overflow and NaNs, and compared with what rustc makes of them.

mod backend;
mod compare;
mod elements;
mod report;
mod watch;
mod written;

pub(crate) use backend::Checked;
pub use compare::{Codec, print_once};
pub(crate) use compare::{Comparison, Original, Reference, StdFunction, copied_element, is_running_original};
pub(crate) use elements::Strided;
pub(crate) use report::{Launched, describe_conflict, describe_place};
pub(crate) use watch::{Access, Shadows, watch};
pub(crate) use written::WrittenFlags;

/// What a checking device looks for, beside what it always does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checking {
    /// Whether an operation that makes a NaN out of numbers is a fault.
    pub nan: bool,
}

/// What is remembered of an access, as the fields of a `u64`. Zero is no access.
mod token {
    /// The lowest bits: one more than the access's place in the kernel's list of them.
    pub const SITE_BITS: u32 = 12;
    /// Then how many barriers the item had passed. Once that is full, nothing in a group counts as a race.
    pub const EPOCH_BITS: u32 = 22;
    /// The rest is the item: its position, or in a cooperative kernel its place among whole groups.
    pub const ITEM_SHIFT: u32 = SITE_BITS + EPOCH_BITS;
}
