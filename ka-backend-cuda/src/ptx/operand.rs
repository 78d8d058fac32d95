//! Registers, constants, and the names of types.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use ka_runtime::ir::Type;

/// What an instruction reads or writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The register with this number among those of its type.
    Register(Type, usize),
    /// An immediate, by its bits.
    Constant(Type, u64),
}

impl Operand {
    pub fn ty(self) -> Type {
        let (Self::Register(ty, _) | Self::Constant(ty, _)) = self;
        ty
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(ty, number) => write!(f, "{}{number}", prefix(ty)),
            Self::Constant(Type::F32, bits) => write!(f, "0f{bits:08X}"),
            Self::Constant(Type::F64, bits) => write!(f, "0d{bits:016X}"),
            Self::Constant(Type::Bool, bits) => write!(f, "{bits}"),
            Self::Constant(ty, bits) => write!(f, "{}", ty.signed(bits)),
        }
    }
}

/// How many registers there are of each type.
#[derive(Default)]
pub struct Registers(BTreeMap<Type, usize>);

impl Registers {
    pub fn add(&mut self, ty: Type) -> Operand {
        let count = self.0.entry(ty).or_default();
        *count += 1;
        Operand::Register(ty, *count - 1)
    }

    pub fn declarations(&self) -> Vec<String> {
        self.0.iter().map(|(&ty, count)| format!(".reg .{} {}<{count}>", untyped(ty), prefix(ty))).collect()
    }
}

fn prefix(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "%p",
        Type::I32 => "%r",
        Type::I64 => "%rd",
        Type::F32 => "%f",
        Type::F64 => "%fd",
    }
}

/// A type's name, with integers as signed numbers.
pub fn signed(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "pred",
        Type::I32 => "s32",
        Type::I64 => "s64",
        Type::F32 => "f32",
        Type::F64 => "f64",
    }
}

/// A type's name, with integers as unsigned numbers.
pub fn unsigned(ty: Type) -> &'static str {
    match ty {
        Type::I32 => "u32",
        Type::I64 => "u64",
        _ => signed(ty),
    }
}

/// A type's name, with integers as plain bits.
pub fn untyped(ty: Type) -> &'static str {
    match ty {
        Type::I32 => "b32",
        Type::I64 => "b64",
        _ => signed(ty),
    }
}
