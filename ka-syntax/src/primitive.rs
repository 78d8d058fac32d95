//! Rust's primitive types that kernels can use.

use serde::{Deserialize, Serialize};

/// A primitive type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Primitive {
    /// `bool`.
    Bool,
    /// A signed integer with this many bits. `isize` has 64.
    Signed(u8),
    /// An unsigned integer with this many bits. `usize` has 64.
    Unsigned(u8),
    /// A float with this many bits.
    Float(u8),
}

impl Primitive {
    /// `isize`.
    pub const ISIZE: Self = Self::Signed(64);
    /// `usize`.
    pub const USIZE: Self = Self::Unsigned(64);
    /// `u32`.
    pub const U32: Self = Self::Unsigned(32);

    /// The type that Rust spells so.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "isize" => Self::ISIZE,
            "usize" => Self::USIZE,
            "f32" | "f64" => Self::Float(name[1..].parse().ok()?),
            "i8" | "i16" | "i32" | "i64" => Self::Signed(name[1..].parse().ok()?),
            "u8" | "u16" | "u32" | "u64" => Self::Unsigned(name[1..].parse().ok()?),
            _ => return None,
        })
    }

    /// How many bits it takes in memory.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 8,
            Self::Signed(bits) | Self::Unsigned(bits) | Self::Float(bits) => bits.into(),
        }
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    /// Whether it is a float.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }
}
