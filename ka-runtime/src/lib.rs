//! The IR, compiler passes, arrays and launch logic of `kernel-abstractions`.
//!
//! Users depend on `kernel-abstractions`. A backend depends on this crate and implements [`backend::Backend`].

// The macros name what they need by the path that users have.
extern crate self as ka;

mod array;
pub mod backend;
mod check;
mod error;
mod group;
pub mod ir;
mod item;
mod launch;
mod library;
mod lower;
pub mod math;
pub mod passes;
mod queue;
mod space;
pub mod stack;
mod twin;
mod types;

pub use array::{Array, HostCopy, Loan, LowerRank, RawView, Reading, Slice, SliceMut, View, ViewIndex};
pub use backend::Priority;
pub use check::Checking;
pub use error::{Error, ErrorKind, Result};
pub use group::Subgroup;
pub use group::atomic::*;
pub use item::Item;
pub use ka_macros::{DeviceType, device, func, kernel};
pub use launch::{Call, Kernel, LaunchConfig, Occupancy, Recording};
pub use library::Float;
pub use queue::{MemoryUse, Queue, Timestamp};
pub use space::{
    Axis, Checkerboard, GroupShape, Grouped, IndexList, IndexSpace, LaunchIndex, MAX_RANK, Mapping, PerAxis, Region,
    Shell, Side, StaticExtent, Stepped,
};
pub use twin::Func;
pub use types::{DeviceType, Element, Integer, Number};

/// What the macros' output and the root crate call. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use std::marker::PhantomData as Unknown;

    pub use ka_macros::{a_function_that_a_kernel_calls_must_be_marked_as_device, is_hidden};

    pub use crate::check::print_once;
    pub use crate::launch::call::{Arguments, argument, kernel_call};
    pub use crate::library::{algorithms, functions, macros, methods, mirrors};
    pub use crate::lower::Intrinsic;
    pub use crate::queue::switch;
    pub use crate::space::pack;
    pub use crate::twin::tags::decode;
    pub use crate::twin::*;
    pub use crate::types::{Bytes, Declaration, Flat, Record, RecordKind, Ty, Variant, Words, place_among, type_id_of};
    pub use crate::types::{decode_into, element_bytes, encode, with_decoded, zeroed_vec};
}
