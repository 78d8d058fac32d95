//! Equality, order, and what chooses by order.

use super::Generator;
use super::types::Ty;
use super::variants::Form;

impl Ty {
    /// Whether the standard library gives it `==` and `<`.
    pub fn is_ordered(&self) -> bool {
        match self {
            Self::Option(_) | Self::Result(..) | Self::Array(_, ..5) | Self::Tuple(..) => {
                self.parts().iter().all(Self::is_ordered)
            }
            _ => self.is_scalar() || matches!(self, Self::Unit | Self::Ordering),
        }
    }

    /// Whether the standard library gives it `Ord`.
    pub fn is_totally_ordered(&self) -> bool {
        self.is_ordered() && !self.contains(&|part| matches!(part, Self::Float(_)))
    }

    /// Whether it is an own type whose comparisons are written by hand.
    fn is_compared_by_hand(&self) -> bool {
        matches!(self, Self::Own(definition) if !definition.derives_eq && !self.is_plain_enum())
    }

    /// Whether it is an enum of unit variants. Only this can have a derived `==` in a kernel, and it can have no other.
    fn is_plain_enum(&self) -> bool {
        self.is_fieldless() && self.variants().iter().all(|variant| variant.form == Form::Unit)
    }
}

impl Generator {
    /// Whether the type has `Ord`, once the impls that it needs are written.
    pub(super) fn require_total_order(&mut self, ty: &Ty) -> Option<()> {
        if ty.is_compared_by_hand() {
            self.require_order(ty);
        }
        (ty.is_compared_by_hand() || ty.is_totally_ordered()).then_some(())
    }

    /// Whether the type has `==`, once the impl that it needs is written.
    pub(super) fn require_equals(&mut self, ty: &Ty) -> Option<()> {
        if ty.is_compared_by_hand() {
            self.require_equality(ty);
        }
        (ty.is_compared_by_hand() || ty.is_ordered() || ty.is_plain_enum() && ty.is_structural()).then_some(())
    }

    /// Two operands, of which the first is borrowed while the second is evaluated.
    fn borrowed_operands(&mut self, ty: &Ty, depth: u32) -> (String, String) {
        (self.value(ty, depth), self.frozen(|this| this.value(ty, depth)))
    }

    pub(super) fn comparison(&mut self, depth: u32) -> Option<String> {
        let relations = [("==", "eq"), ("!=", "ne"), ("<", "lt"), ("<=", "le"), (">", "gt"), (">=", "ge")];
        let ((relation, name), ty) = (self.pick(&relations), self.ty());
        if ["eq", "ne"].contains(&name) {
            self.require_equals(&ty)?;
        } else if !ty.is_ordered() {
            self.require_total_order(&ty)?;
        }
        let form = self.below(8);
        if ty.is_scalar() && form > 1 {
            return Some(format!("({} {relation} {})", self.value(&ty, depth), self.value(&ty, depth)));
        }
        let (left, right) = self.borrowed_operands(&ty, depth);
        Some(match form {
            0 => format!("{left}.{name}(&{right})"),
            1 if ty.is_ordered() => format!("(&{left} {relation} &{right})"),
            _ => format!("({left} {relation} {right})"),
        })
    }

    pub(super) fn ordering(&mut self, depth: u32) -> Option<String> {
        let ty = &Ty::Ordering;
        Some(match self.below(8) {
            0 => format!("{}.reverse()", self.value(ty, depth.max(1))),
            1 => format!("{}.then({})", self.value(ty, depth.max(1)), self.value(ty, depth)),
            2 => format!("{}.then_with({})", self.value(ty, depth.max(1)), self.closure(&[], ty, depth)),
            3 => {
                let compared = self.type_where(Ty::is_ordered)?;
                let (left, right) = self.borrowed_operands(&compared, depth);
                format!("{left}.partial_cmp(&{right}).unwrap_or({})", self.value(ty, depth))
            }
            _ => {
                let compared = self.type_where(|ty| ty.is_totally_ordered() || ty.is_compared_by_hand())?;
                self.require_total_order(&compared)?;
                let (left, right) = self.borrowed_operands(&compared, depth);
                format!("{left}.cmp(&{right})")
            }
        })
    }

    /// `min`, `max` or `clamp`.
    pub(super) fn extreme(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        self.require_total_order(ty)?;
        let (first, second, name) = (self.value(ty, depth), self.value(ty, depth), self.pick(&["min", "max"]));
        Some(match self.below(5) {
            0 => format!("{first}.{name}({second})"),
            1 => format!("{}::{name}({first}, {second})", self.pick(&["std::cmp", &format!("<{ty}>")])),
            2 if self.dares() => format!("{first}.clamp({second}, {})", self.value(ty, depth)),
            _ => {
                let clamped = "if low <= high { value.clamp(low, high) } else { high }";
                format!("({{ let (value, low, high) = ({first}, {second}, {}); {clamped} }})", self.value(ty, depth))
            }
        })
    }

    /// A closure that gives a key, mostly one with few values, so that ties are common. It has no effects, since the
    /// standard library does not say how often it is called.
    pub(super) fn key(&mut self, ty: &Ty) -> String {
        if self.one_in(3) && self.require_total_order(ty).is_some() {
            format!("|entry: &{ty}| *entry")
        } else {
            format!("|&entry: &{ty}| entry.digest() % {}", 1 + self.below(3))
        }
    }

    /// A closure that orders two references by a key with few values.
    pub(super) fn comparator(&mut self, ty: &Ty) -> String {
        let ((first, second), count) = (self.pick(&[("a", "b"), ("b", "a")]), 1 + self.below(3));
        format!("|&{first}: &{ty}, &{second}: &{ty}| (a.digest() % {count}).cmp(&(b.digest() % {count}))")
    }
}
