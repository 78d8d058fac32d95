//! What the items of a group do together.

mod atomics;
mod barriers;
mod collectives;
mod indices;
mod shared;
