//! LLVM's types and values, as text.

use std::fmt::{self, Display};

use ka_runtime::ir::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Int(u32),
    Float(u32),
    Pointer,
}

/// An LLVM type: a vector, or with no lanes a scalar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ty {
    pub scalar: Scalar,
    pub lanes: usize,
}

impl Ty {
    pub const BOOL: Self = Self { scalar: Scalar::Int(1), lanes: 0 };
    pub const I32: Self = Self { scalar: Scalar::Int(32), lanes: 0 };
    pub const I64: Self = Self { scalar: Scalar::Int(64), lanes: 0 };
    pub const POINTER: Self = Self { scalar: Scalar::Pointer, lanes: 0 };

    pub fn of(ty: Type) -> Self {
        Self { scalar: if ty.is_float() { Scalar::Float(ty.bits()) } else { Scalar::Int(ty.bits()) }, lanes: 0 }
    }

    pub fn times(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    /// The type in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let vector = if self.lanes == 0 { String::new() } else { format!("v{}", self.lanes) };
        match self.scalar {
            Scalar::Int(bits) => format!("{vector}i{bits}"),
            Scalar::Float(bits) => format!("{vector}f{bits}"),
            Scalar::Pointer => format!("{vector}p0"),
        }
    }

    /// A constant that is `text` in every lane.
    pub fn constant(self, text: impl Display) -> Val {
        if self.lanes == 0 { Val { ty: self, name: text.to_string() } } else { self.vector(|_| &text) }
    }

    /// A float constant, which this type must hold exactly.
    pub fn float(self, value: f64) -> Val {
        self.constant(format!("0x{:016X}", value.to_bits()))
    }

    pub fn vector<T: Display>(self, lane: impl Fn(usize) -> T) -> Val {
        let lanes: Vec<_> = (0..self.lanes).map(|number| format!("{} {}", self.times(0), lane(number))).collect();
        Val { ty: self, name: format!("<{}>", lanes.join(", ")) }
    }

    pub fn zero(self) -> Val {
        Val { ty: self, name: "zeroinitializer".to_owned() }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.scalar) {
            (0, Scalar::Int(bits)) => write!(f, "i{bits}"),
            (0, Scalar::Float(bits)) => f.write_str(if bits == 32 { "float" } else { "double" }),
            (0, Scalar::Pointer) => f.write_str("ptr"),
            (lanes, _) => write!(f, "<{lanes} x {}>", self.times(0)),
        }
    }
}

/// An LLVM value. It prints with its type, and as `{:#}` without.
#[derive(Clone)]
pub struct Val {
    pub ty: Ty,
    pub name: String,
}

impl Val {
    pub fn is_constant(&self) -> bool {
        !self.name.starts_with('%')
    }
}

impl Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() { f.write_str(&self.name) } else { write!(f, "{} {}", self.ty, self.name) }
    }
}
