//! Literals and constants.

use super::Generator;
use super::types::Ty;
use crate::runner::record::sample_bits;

impl Ty {
    pub fn has_constants(&self) -> bool {
        self.is_value() && !self.contains(&|part| matches!(part, Self::Parameter | Self::ConversionError))
    }
}

impl Generator {
    /// A value of an integer type. A program has favourites, so that values tie and patterns match.
    pub(super) fn number(&mut self, ty: &Ty) -> i128 {
        let favourites = self.favourites;
        ty.wrap(if self.one_in(3) { self.pick(&favourites) } else { sample_bits(&mut self.random) })
    }

    pub(super) fn literal(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Integer(_) if self.one_in(10) => format!("{ty}::{}", self.pick(&["MIN", "MAX"])),
            Ty::Integer(_) => format!("({}{ty})", self.number(ty)),
            Ty::Float(_) => match self.floats.sample(&mut self.random) {
                value if value.is_nan() => format!("{ty}::NAN"),
                value if value.is_infinite() => format!("{ty}::{}INFINITY", if value < 0.0 { "NEG_" } else { "" }),
                value => format!("({value:?}{ty})"),
            },
            _ => self.random.bool().to_string(),
        }
    }

    /// An integer from literals without a suffix, whose type comes from a later use or else is `i32`.
    pub(super) fn inferred(&mut self, ty: &Ty) -> String {
        let (left, right) = (self.number(ty).unsigned_abs() % 128, self.pick(&[1, 7, 31, 100, 127]));
        let operation = format!("{left:#x} {} {right}", self.pick(&["+", "-", "*", "<<"]));
        match self.below(4) {
            0 => format!("({{ let early = {operation}; let late: {ty} = early >> 1; late }})"),
            1 => format!("((({operation}) >> 1) as {ty})"),
            2 => format!("(!{left} as {ty})"),
            _ => format!("(b'\\x{:02x}' as {ty})", self.random.u8(..)),
        }
    }

    /// An expression that rustc can evaluate, and that needs nothing from the scope.
    pub(super) fn constant_value(&mut self, ty: &Ty) -> String {
        self.scoped(|this| {
            this.scope.aliases.clear();
            if ty.is_scalar() { this.literal(ty) } else { this.built(ty, &mut Self::constant_value) }
        })
    }

    /// Defines a constant outside the program, and gives its path.
    pub(super) fn constant(&mut self, ty: &Ty) -> String {
        let (name, value) = (self.global("CONSTANT"), self.constant_value(ty));
        if self.one_in(4)
            && let Some(owner) = self.any_own_type()
        {
            self.items += &format!("#[device]\nimpl {owner} {{ const {name}: {ty} = {value}; }}\n");
            return format!("{owner}::{name}");
        }
        self.items += &format!("const {name}: {ty} = {value};\n");
        name
    }

    /// Defines a constant that is a reference to a slice, and gives its name.
    pub(super) fn slice_constant(&mut self, entry: &Ty, len: usize) -> String {
        let (name, value) = (self.global("CONSTANT"), self.constant_value(&Ty::Array(entry.clone().into(), len)));
        self.items += &format!("const {name}: &[{entry}] = &{value};\n");
        name
    }
}
