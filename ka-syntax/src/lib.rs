//! The syntax tree that ka's macros hand to its runtime.
