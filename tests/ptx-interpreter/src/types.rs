//! PTX's fundamental types.

use std::fmt;

/// How a type's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
}

/// The type of a register, a variable or an instruction. Its values are held as zero-extended bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub const PRED: Self = Self { kind: Kind::Predicate, bits: 1 };
    pub const U32: Self = Self { kind: Kind::Unsigned, bits: 32 };
    pub const U64: Self = Self { kind: Kind::Unsigned, bits: 64 };
    pub const F32: Self = Self { kind: Kind::Float, bits: 32 };
    pub const F64: Self = Self { kind: Kind::Float, bits: 64 };

    /// The type with this name, less its dot.
    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Self::PRED),
            ("f", bits @ ("32" | "64")) => (Kind::Float, bits),
            ("b", bits) => (Kind::Bits, bits),
            ("u", bits) => (Kind::Unsigned, bits),
            ("s", bits) => (Kind::Signed, bits),
            _ => return None,
        };
        bits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64)).map(|bits| Self { kind, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }

    /// The magnitude of the least integer of this type.
    fn bias(self) -> u64 {
        u64::from(self.kind == Kind::Signed) << (self.bits - 1)
    }

    /// The integer that the low bits stand for.
    #[inline]
    pub fn value(self, bits: u64) -> i128 {
        i128::from((bits & self.mask()) ^ self.bias()) - i128::from(self.bias())
    }

    /// The nearest integer that this type holds.
    pub fn saturate(self, value: i128) -> i128 {
        let least = -i128::from(self.bias());
        value.clamp(least, least + i128::from(self.mask()))
    }

    /// Whether an instruction of this type takes a register of that one.
    pub fn accepts(self, register: Self) -> bool {
        let untyped = self.kind == Kind::Bits || register.kind == Kind::Bits;
        self.bits == register.bits && (self == register || untyped || (self.is_integer() && register.is_integer()))
    }

    /// As [`Self::accepts`], for `ld`, `st` and `cvt`, which also take wider registers.
    pub fn accepts_wider(self, register: Self) -> bool {
        let may_widen = self.kind != Kind::Float || register.kind == Kind::Bits;
        self.accepts(register)
            || (may_widen && register.bits > self.bits && self.accepts(Self { bits: self.bits, ..register }))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.kind {
            Kind::Predicate => return formatter.write_str(".pred"),
            Kind::Bits => 'b',
            Kind::Unsigned => 'u',
            Kind::Signed => 's',
            Kind::Float => 'f',
        };
        write!(formatter, ".{letter}{}", self.bits)
    }
}
