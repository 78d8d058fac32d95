//! Arithmetic and casts.

use super::Generator;
use super::scope::Access;
use super::types::{Ty, U32};
use crate::runner::record::Floats;

const BINARY_METHODS: [&str; 9] = [
    "min",
    "max",
    "midpoint",
    "wrapping_add",
    "wrapping_sub",
    "wrapping_mul",
    "saturating_add",
    "saturating_sub",
    "saturating_mul",
];
const COUNTS: [&str; 6] =
    ["count_ones", "count_zeros", "leading_zeros", "trailing_zeros", "leading_ones", "trailing_ones"];

impl Generator {
    pub(super) fn integer(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        Some(match self.below(40) {
            0..9 => {
                let (left, (operator, right)) = (self.value(ty, depth), self.integer_operation(ty, depth));
                format!("({left} {operator} {right})")
            }
            9..13 => {
                let from = self.integer_type();
                format!("({} as {ty})", self.value(&from, depth))
            }
            13 | 14 => {
                let from = self.type_where(|from| matches!(from, Ty::Float(_) | Ty::Bool))?;
                format!("({} as {ty})", self.value(&from, depth))
            }
            15 | 16 => format!("{}.{}({})", self.value(ty, depth), self.pick(&BINARY_METHODS), self.value(ty, depth)),
            17 => {
                let name = self.pick(&["div_euclid", "rem_euclid", "wrapping_div", "wrapping_rem"]);
                format!("{}.{name}({})", self.value(ty, depth), self.divisor(ty, depth))
            }
            18 => {
                let name = self.pick(&["rotate_left", "rotate_right", "wrapping_shl", "wrapping_shr"]);
                format!("{}.{name}({})", self.value(ty, depth), self.value(&U32, depth))
            }
            19 => format!("({}{})", if ty.is_signed() && self.one_in(2) { "-" } else { "!" }, self.value(ty, depth)),
            20 => {
                let of_sign = if ty.is_signed() { ["abs()", "signum()"] } else { ["pow(2)", "next_power_of_two()"] };
                let common = ["swap_bytes()", "reverse_bits()", "wrapping_neg()", "pow(3)", "clamp(1, 100)"];
                format!("{}.{}", self.value(ty, depth), self.pick(&[&of_sign[..], &common].concat()))
            }
            21 => {
                let from = self.integer_type();
                match self.below(3) {
                    0 => format!("({}.abs_diff({}) as {ty})", self.value(&from, depth), self.value(&from, depth)),
                    _ => format!("({}.{}() as {ty})", self.value(&from, depth), self.pick(&COUNTS)),
                }
            }
            22 => format!("bump(&mut {})", self.place_of(ty, Access::Write)?.text),
            23 => format!("({} as {ty})", self.index(depth + 1)),
            24 | 25 => self.rare_method(ty, depth),
            26 | 27 => self.total(ty, depth)?,
            28 => self.extreme(ty, depth)?,
            29..32 => {
                let from = self.type_where(Ty::is_fieldless).or(self.one_in(6).then_some(Ty::Ordering))?;
                format!("({} as {ty})", self.value(&from, depth.max(1)))
            }
            32 if self.one_in(2) => format!("({} as {ty})", self.resolved_call()?),
            32 => format!("({}.len() as {ty})", self.sequence(None, Access::Read)?.0.text),
            33 => {
                let from = if self.one_in(4) {
                    Ty::Bool
                } else {
                    Some(self.integer_type()).filter(|from| from.widens_to(ty))?
                };
                self.converted(&from, ty, depth)
            }
            34 if self.one_in(2) => format!("({}.map_or(9, |place| place as {ty}))", self.tested("position", depth)?),
            34 | 35 => {
                let found = self.ty();
                format!("({}.digest() as {ty})", self.search(&found, depth)?)
            }
            36 if self.one_in(2) => self.inferred(ty),
            _ => format!("({} as {ty})", self.view_read(depth)?),
        })
    }

    fn rare_method(&mut self, ty: &Ty, depth: u32) -> String {
        let (value, other) = (self.value(ty, depth), ty.counterpart());
        let positive = if self.dares() { "" } else { ".max(1)" };
        match (self.below(10), ty.is_signed()) {
            (0, _) => format!("{value}{positive}.isqrt()"),
            (1, _) => format!("({value}{positive}.ilog2() as {ty})"),
            (2, _) => format!("{value}.{}({})", self.pick(&["pow", "wrapping_pow"]), self.value(&U32, depth)),
            (3, _) => {
                let (from, to) = (self.pick(&["le", "be"]), self.pick(&["le", "be"]));
                format!("{ty}::from_{from}_bytes({value}.to_{to}_bytes())")
            }
            (4, _) => {
                let name = self.pick(&["add", "sub", "mul"]);
                format!("{value}.overflowing_{name}({}).0", self.value(ty, depth))
            }
            (5, _) => format!("{ty}::{}({value}, {})", self.pick(&BINARY_METHODS), self.value(ty, depth)),
            (6, _) => {
                let (operator, right) = self.frozen(|this| this.integer_operation(ty, depth));
                format!("(&{value} {operator} {}{right})", self.pick(&["", "&"]))
            }
            (7, true) => format!("{value}.wrapping_abs()"),
            (_, true) => format!("{value}.{}().cast_signed()", self.pick(&["unsigned_abs", "cast_unsigned"])),
            (7, false) => {
                format!("{value}.{}({})", self.pick(&["div_ceil", "next_multiple_of"]), self.divisor(ty, depth))
            }
            (_, false) => {
                format!("{value}.{}_add_signed({})", self.pick(&["wrapping", "saturating"]), self.value(&other, depth))
            }
        }
    }

    /// An `Option` from checked arithmetic.
    pub(super) fn checked(&mut self, ty: &Ty, depth: u32) -> String {
        let value = self.value(ty, depth);
        match self.pick(&["add", "sub", "mul", "div", "rem", "neg", "add_signed"]) {
            "add_signed" if !ty.is_signed() => {
                format!("{value}.checked_add_signed({})", self.value(&ty.counterpart(), depth))
            }
            "neg" | "add_signed" => format!("{value}.checked_neg()"),
            name => format!("{value}.checked_{name}({})", self.value(ty, depth)),
        }
    }

    /// An operator and its right side.
    pub(super) fn integer_operation(&mut self, ty: &Ty, depth: u32) -> (&'static str, String) {
        let operator = self.pick(&["+", "+", "+", "-", "-", "*", "*", "&", "|", "^", "/", "%", "<<", ">>", ">>"]);
        let right = match operator {
            "/" | "%" => self.divisor(ty, depth),
            "<<" | ">>" if self.one_in(2) => self.below(ty.bits() as usize).to_string(),
            "<<" | ">>" => {
                let count = self.integer_type();
                self.value(&count, depth)
            }
            _ if self.one_in(4) => self.number(ty).to_string(),
            _ => self.value(ty, depth),
        };
        (operator, right)
    }

    fn divisor(&mut self, ty: &Ty, depth: u32) -> String {
        match self.below(4) {
            _ if self.dares() => self.value(ty, depth),
            0 | 1 => match self.number(ty) {
                0 | -1 => "7".to_owned(),
                value => value.to_string(),
            },
            2 => format!("{}.max(1)", self.value(ty, depth)),
            _ => format!("({} & !1 | 2)", self.value(ty, depth)),
        }
    }

    pub(super) fn float(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let is_rounded = self.floats == Floats::Rounded;
        Some(match self.below(14) {
            0 => format!("(-{})", self.value(ty, depth)),
            1 | 2 => {
                let name = self.pick(&["abs", "floor", "ceil", "trunc", "round_ties_even"]);
                format!("{}.{name}()", self.value(ty, depth))
            }
            // Which of two zeros these give is left open, and adding one hides it.
            3 => format!("({}.{}({}) + 0.0)", self.value(ty, depth), self.pick(&["min", "max"]), self.value(ty, depth)),
            4 => {
                let from = self.float_type();
                format!("({} as {ty})", self.value(&from, depth))
            }
            5 | 6 => {
                let from = self.integer_type();
                format!("({}{} as {ty})", self.value(&from, depth), if is_rounded { "" } else { " as i16" })
            }
            7..12 if is_rounded => {
                format!("({} {} {})", self.value(ty, depth), self.pick(&["+", "-", "*", "/"]), self.value(ty, depth))
            }
            12 if is_rounded => format!("{}.sqrt()", self.value(ty, depth)),
            _ if is_rounded => {
                format!("{}.mul_add({}, {})", self.value(ty, depth), self.value(ty, depth), self.value(ty, depth))
            }
            7..11 => {
                let (left, operator) = (self.value(ty, depth), self.pick(&["+", "-"]));
                format!("({left} {operator} {}).min(32768.0).max(-32768.0)", self.value(ty, depth))
            }
            _ => format!(
                "(({} as i8 as {ty}) * ({} as u8 as {ty}) * 0.25)",
                self.value(ty, depth),
                self.value(ty, depth)
            ),
        })
    }
}
