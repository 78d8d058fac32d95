//! Expressions of type `bool`.

use super::Generator;
use super::types::Ty;

impl Generator {
    /// A `bool` that is seldom constant.
    pub(super) fn condition(&mut self) -> String {
        self.budget -= 1;
        self.retry(|this| this.truth(1))
    }

    pub(super) fn truth(&mut self, depth: u32) -> Option<String> {
        let relation = self.pick(&["==", "!=", "<", "<=", ">", ">="]);
        Some(match self.below(24) {
            0..6 => self.comparison(depth)?,
            6..8 => {
                let ty = self.integer_type();
                format!("({} {relation} {})", self.value(&ty, depth), self.number(&ty))
            }
            8 | 9 => format!("({} {relation} {})", self.index(depth), self.index(0)),
            10..13 => {
                let operator = self.pick(&["&&", "&&", "||", "||", "&", "|", "^"]);
                format!("({} {operator} {})", self.value(&Ty::Bool, depth.max(1)), self.value(&Ty::Bool, depth))
            }
            13 => format!("(!{})", self.value(&Ty::Bool, depth.max(1))),
            14 | 15 => self.matches(depth),
            16 => {
                let (ty, name) = (self.integer_type(), self.pick(&["add", "sub", "mul"]));
                format!("{}.overflowing_{name}({}).1", self.value(&ty, depth), self.value(&ty, depth))
            }
            17 => self.variant_test(depth)?,
            18 => {
                let name = self.pick(&["any", "all"]);
                self.tested(name, depth)?
            }
            19 if self.one_in(2) => self.array_test(depth)?,
            19 => self.range_test(depth),
            20 if self.one_in(2) => {
                let name = self.pick(&["lt", "le", "eq", "ne", "ge", "gt"]);
                format!("{}.is_{name}()", self.value(&Ty::Ordering, depth.max(1)))
            }
            20 => {
                let ty = self.integer_type();
                let value = self.value(&ty, depth);
                match (ty.is_signed(), self.one_in(2)) {
                    (true, _) => format!("{value}.is_{}()", self.pick(&["negative", "positive"])),
                    (false, true) => format!("{value}.is_power_of_two()"),
                    (false, false) => format!("{value}.is_multiple_of({})", self.value(&ty, depth)),
                }
            }
            _ => {
                let ty = self.integer_type();
                format!("({} & {} == 0)", self.value(&ty, depth), self.pick(&[1, 2, 3, 5]))
            }
        })
    }
}
