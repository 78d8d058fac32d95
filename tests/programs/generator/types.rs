//! The types of programs.

use std::fmt;
use std::rc::Rc;

use super::Generator;
use super::own_types::Definition;
use super::variants::Variant;
use crate::runner::record::Floats;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Integer(&'static str),
    Float(&'static str),
    Bool,
    Unit,
    Ordering,
    /// The error of `try_from`. It is no `Element`.
    ConversionError,
    Option(Rc<Ty>),
    Result(Rc<Ty>, Rc<Ty>),
    Choice(Rc<Ty>),
    Array(Rc<Ty>, usize),
    /// An array whose length the generator knows and rustc does not. It is only borrowed.
    Slice(Rc<Ty>, usize),
    Tuple(Rc<Ty>, Rc<Ty>),
    Pair(Rc<Ty>, Rc<Ty>),
    /// A struct or an enum that the program defines.
    Own(Rc<Definition>),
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

/// Each signed type, and then the unsigned type of its width.
pub const INTEGERS: [&str; 10] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "isize", "usize"];

impl Ty {
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Integer(_))
    }

    pub fn is_signed(&self) -> bool {
        matches!(self, Self::Integer(name) if name.starts_with('i'))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Float(_) | Self::Bool)
    }

    /// Whether it can be copied as a whole.
    pub fn is_value(&self) -> bool {
        !matches!(self, Self::Slice(..) | Self::Record | Self::Closure(..))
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

    /// The integer type of this width and the other signedness.
    pub fn counterpart(&self) -> Ty {
        let place = INTEGERS.iter().position(|name| *self == Self::Integer(name)).expect("it is an integer");
        Self::Integer(INTEGERS[place ^ 1])
    }

    /// Whether `From` makes another integer type of this one. The standard library allows for a `usize` of 16 bits.
    pub fn widens_to(&self, to: &Ty) -> bool {
        let is_pointer_sized = |ty: &Ty| [ISIZE, USIZE].contains(ty);
        let room = if is_pointer_sized(to) { 16 } else { to.bits() };
        let fits = self.bits() + u32::from(self.is_signed() != to.is_signed()) <= room;
        self == to || fits && !is_pointer_sized(self) && (to.is_signed() || !self.is_signed())
    }

    pub fn optional(&self) -> Ty {
        Self::Option(self.clone().into())
    }

    /// The entry and the length of an array or a slice.
    pub fn sequence(&self) -> Option<(Ty, usize)> {
        if let Self::Array(entry, len) | Self::Slice(entry, len) = self {
            Some(((**entry).clone(), *len))
        } else {
            None
        }
    }

    /// The types that it is made of.
    pub fn parts(&self) -> Vec<Ty> {
        let fields = self.variants().into_iter().flat_map(|variant| variant.fields).map(|(_, ty)| ty);
        fields.chain(self.sequence().map(|(entry, _)| entry)).collect()
    }

    /// Whether it passes a test, or a type in it does.
    pub fn contains(&self, test: &impl Fn(&Ty) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.contains(test))
    }

    /// About how many scalars it holds.
    pub fn size(&self) -> usize {
        let payload = |variant: &Variant| variant.fields.iter().map(|(_, ty)| ty.size()).sum::<usize>();
        match (self.sequence(), &self.variants()[..]) {
            (Some((entry, len)), _) => entry.size().max(1) * len,
            (_, [only]) => payload(only),
            (_, variants) => 1 + variants.iter().map(payload).max().unwrap_or(0),
        }
    }

    /// The fields of a struct or a tuple.
    pub fn fields(&self) -> Vec<(&'static str, Ty)> {
        match self {
            Self::Record => Vec::from_iter(INTEGERS.map(|name| (name, Self::Integer(name))).into_iter().chain([
                ("bool", Self::Bool),
                ("f32", Self::Float("f32")),
                ("f64", Self::Float("f64")),
                ("array", Self::Array(Self::Integer("i16").into(), 3)),
                ("option", Self::Option(U8.into())),
                ("choice", Self::Choice(I32.into())),
            ])),
            _ if self.is_struct() => self.variants().remove(0).fields,
            _ => Vec::new(),
        }
    }

    /// Whether it is a struct or a tuple.
    pub fn is_struct(&self) -> bool {
        match self {
            Self::Own(definition) => !definition.is_enum,
            _ => matches!(self, Self::Unit | Self::Tuple(..) | Self::Pair(..)),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(name) | Self::Float(name) => f.write_str(name),
            Self::Bool => f.write_str("bool"),
            Self::Unit => f.write_str("()"),
            Self::Ordering => f.write_str("Ordering"),
            Self::ConversionError => f.write_str("TryFromIntError"),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Result(value, error) => write!(f, "Result<{value}, {error}>"),
            Self::Choice(inner) => write!(f, "Choice<{inner}>"),
            Self::Array(entry, len) => write!(f, "[{entry}; {len}]"),
            Self::Slice(entry, _) => write!(f, "[{entry}]"),
            Self::Tuple(first, second) => write!(f, "({first}, {second})"),
            Self::Pair(first, second) => write!(f, "Pair<{first}, {second}>"),
            Self::Own(definition) => f.write_str(&definition.name),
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
        for (ty, rarity) in [(Ty::Bool, 2), (Ty::Ordering, 12)] {
            if self.one_in(rarity) {
                self.types.push(ty);
            }
        }
        for _ in 0..1 + self.below(3) {
            let ty = self.retry(|this| Some(this.aggregate_type()).filter(|ty| ty.size() <= 72));
            self.types.push(ty);
        }
        // It comes last, so that no other type holds it.
        if self.one_in(10) {
            let value = self.integer_type();
            self.types.push(Ty::Result(value.into(), Ty::ConversionError.into()));
        }
    }

    fn aggregate_type(&mut self) -> Ty {
        let (first, second) = (self.part_type().into(), self.part_type().into());
        match self.below(22) {
            0..3 => Ty::Option(first),
            3 | 4 => Ty::Choice(first),
            5..9 => Ty::Array(first, self.pick(&[0, 1, 2, 2, 3, 3, 4, 5, 6])),
            // Long enough to live in memory.
            9 => Ty::Array(first, self.pick(&[9, 17, 33, 33, 35, 66])),
            10 | 11 => Ty::Tuple(first, second),
            12 => Ty::Pair(first, second),
            13..16 => Ty::Result(first, if self.one_in(3) { Ty::Unit.into() } else { second }),
            _ => self.own_type(),
        }
    }

    /// A type for an aggregate to hold, which may have no size.
    pub(super) fn part_type(&mut self) -> Ty {
        match self.below(10) {
            0 => Ty::Unit,
            1..4 if let Some(latest) = self.types.last() => latest.clone(),
            _ => self.ty(),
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
        let preferred = self.type_where(Ty::is_integer).filter(|_| !self.one_in(4));
        preferred.unwrap_or_else(|| Ty::Integer(self.pick(&INTEGERS)))
    }

    pub(super) fn float_type(&mut self) -> Ty {
        Ty::Float(if self.floats == Floats::Single || self.one_in(2) { "f32" } else { "f64" })
    }
}
