//! The types of programs.

use std::fmt;
use std::rc::Rc;

use super::Generator;
use crate::runner::record::Floats;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Integer(&'static str),
    Float(&'static str),
    Bool,
    Option(Rc<Ty>),
    Choice(Rc<Ty>),
    Array(Rc<Ty>, usize),
    Tuple(Rc<Ty>, Rc<Ty>),
    Pair(Rc<Ty>, Rc<Ty>),
    /// The `T` of a generic function.
    Parameter,
    /// Only its fields are used.
    Record,
    /// From a type to a type. It is only called.
    Closure(Rc<Ty>, Rc<Ty>),
}

pub const U8: Ty = Ty::Integer("u8");
pub const I32: Ty = Ty::Integer("i32");
pub const U32: Ty = Ty::Integer("u32");
pub const ISIZE: Ty = Ty::Integer("isize");
pub const USIZE: Ty = Ty::Integer("usize");

const INTEGERS: [&str; 10] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "isize", "usize"];

impl Ty {
    pub fn is_signed(&self) -> bool {
        matches!(self, Self::Integer(name) if name.starts_with('i'))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Float(_) | Self::Bool)
    }

    /// The width of a number.
    pub fn bits(&self) -> u32 {
        self.to_string()[1..].parse().unwrap_or(64)
    }

    /// The value of this integer type that has these low bits.
    pub fn wrap(&self, bits: i64) -> i128 {
        let unused = 64 - self.bits();
        if self.is_signed() { (bits << unused >> unused).into() } else { ((bits as u64) << unused >> unused).into() }
    }

    /// Whether `==` and `<` work on it.
    pub fn is_ordered(&self) -> bool {
        match self {
            Self::Option(inner) | Self::Array(inner, ..5) => inner.is_ordered(),
            Self::Tuple(first, second) => first.is_ordered() && second.is_ordered(),
            _ => self.is_scalar(),
        }
    }

    /// How many scalars it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::Option(inner) | Self::Choice(inner) => 1 + inner.size(),
            Self::Array(entry, len) => entry.size() * len,
            Self::Tuple(first, second) | Self::Pair(first, second) => first.size() + second.size(),
            _ => 1,
        }
    }

    pub fn fields(&self) -> Vec<(&'static str, Ty)> {
        match self {
            Self::Tuple(first, second) => vec![("0", (**first).clone()), ("1", (**second).clone())],
            Self::Pair(first, second) => vec![("first", (**first).clone()), ("second", (**second).clone())],
            Self::Record => Vec::from_iter(INTEGERS.map(|name| (name, Self::Integer(name))).into_iter().chain([
                ("bool", Self::Bool),
                ("f32", Self::Float("f32")),
                ("f64", Self::Float("f64")),
                ("array", Self::Array(Self::Integer("i16").into(), 3)),
                ("option", Self::Option(U8.into())),
                ("choice", Self::Choice(I32.into())),
            ])),
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(name) | Self::Float(name) => f.write_str(name),
            Self::Bool => f.write_str("bool"),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Choice(inner) => write!(f, "Choice<{inner}>"),
            Self::Array(entry, len) => write!(f, "[{entry}; {len}]"),
            Self::Tuple(first, second) => write!(f, "({first}, {second})"),
            Self::Pair(first, second) => write!(f, "Pair<{first}, {second}>"),
            Self::Parameter => f.write_str("T"),
            Self::Record => f.write_str("Record"),
            Self::Closure(param, result) => write!(f, "impl FnMut({param}) -> {result}"),
        }
    }
}

impl Generator {
    pub(super) fn choose_types(&mut self) {
        self.types = (0..2).map(|_| Ty::Integer(self.pick(&INTEGERS))).collect();
        let floats = if self.floats == Floats::Single { self.below(4) / 3 } else { 3 };
        for _ in 0..floats {
            let float = self.float_type();
            self.types.push(float);
        }
        if self.one_in(2) {
            self.types.push(Ty::Bool);
        }
        for _ in 0..self.below(3) {
            let ty = self.retry(|this| Some(this.aggregate_type()).filter(|ty| ty.size() <= 72));
            self.types.push(ty);
        }
    }

    fn aggregate_type(&mut self) -> Ty {
        let (first, second) = (self.ty().into(), self.ty().into());
        match self.below(12) {
            0..3 => Ty::Option(first),
            3..5 => Ty::Choice(first),
            5..8 => Ty::Array(first, 1 + self.below(6)),
            // Long enough to live in memory.
            8 => Ty::Array(first, self.pick(&[9, 17, 33, 33, 35, 66])),
            9 => Ty::Tuple(first, second),
            _ => Ty::Pair(first, second),
        }
    }

    /// One of the program's types.
    pub(super) fn ty(&mut self) -> Ty {
        self.pick(&self.types.clone())
    }

    pub(super) fn type_where(&mut self, test: impl Fn(&Ty) -> bool) -> Option<Ty> {
        self.pick_any(&self.types.iter().filter(|ty| test(ty)).cloned().collect::<Vec<_>>())
    }

    pub(super) fn integer_type(&mut self) -> Ty {
        let preferred = self.type_where(|ty| matches!(ty, Ty::Integer(_))).filter(|_| !self.one_in(4));
        preferred.unwrap_or_else(|| Ty::Integer(self.pick(&INTEGERS)))
    }

    pub(super) fn float_type(&mut self) -> Ty {
        Ty::Float(if self.floats == Floats::Single || self.one_in(2) { "f32" } else { "f64" })
    }
}
