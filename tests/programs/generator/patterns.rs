//! Patterns. Each declares its variables as it is written.

use super::Generator;
use super::scope::{Access, Holder};
use super::shapes::Shape;
use super::types::Ty;

/// How a pattern's variables hold what they match.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    /// It has no variables.
    Nothing,
    /// They are copies, or with `ref` references that have up to this access.
    Copies(Access),
    /// The default binding mode makes them references.
    Through(Access),
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub binding: Binding,
    pub may_fail: bool,
    /// A kernel's `let` cannot bind inside `|`.
    pub may_bind_in_alternatives: bool,
}

impl Rules {
    /// For an arm of a `match`, and its kin.
    pub fn of_arm(binding: Binding) -> Self {
        Self { binding, may_fail: true, may_bind_in_alternatives: true }
    }

    pub fn of_let(binding: Binding, has_else: bool) -> Self {
        Self { binding, may_fail: has_else, may_bind_in_alternatives: false }
    }

    fn with(self, binding: Binding) -> Self {
        if self.binding == Binding::Nothing { self } else { Self { binding, ..self } }
    }
}

fn weakest(levels: &[Access]) -> Access {
    levels.iter().copied().min().unwrap_or(Access::Write)
}

impl Generator {
    /// A pattern that cannot fail, for a parameter or a `for` loop.
    pub(super) fn certain_pattern(&mut self, shape: &Shape) -> String {
        self.shape_pattern(shape, Rules::of_let(Binding::Copies(Access::None), false))
    }

    pub(super) fn shape_pattern(&mut self, shape: &Shape, rules: Rules) -> String {
        match shape {
            Shape::Value(ty) if rules.may_fail && !self.one_in(8) => self.pattern(ty, rules),
            Shape::Value(ty) => self.inner_pattern(ty, rules),
            Shape::Pair(first, second) => {
                format!("({}, {})", self.shape_pattern(first, rules), self.shape_pattern(second, rules))
            }
            Shape::Optional(_) if self.one_in(4) => "None".to_owned(),
            Shape::Optional(inner) => format!("Some({})", self.shape_pattern(inner, rules)),
            Shape::Reference(..) => {
                let (levels, ty) = shape.referent().expect("references lead to a value");
                self.reference_pattern(&levels, ty, rules)
            }
        }
    }

    /// Matches some levels with `&`, and leaves the others to the default binding mode.
    fn reference_pattern(&mut self, levels: &[Access], ty: &Ty, rules: Rules) -> String {
        let (explicit, implicit) = levels.split_at(self.below(levels.len() + 1));
        let ampersands: String = explicit.iter().map(|level| level.borrow()).collect();
        if let (Ty::Slice(entry, len), [Access::Read], true) = (ty, levels, rules.may_fail && ty.is_structural())
            && *len <= 12
            && self.one_in(2)
        {
            let len = self.pick(&[0, 1, *len, len.saturating_sub(1), len + 1]);
            return self.slice_constant(entry, len);
        }
        if implicit.is_empty() {
            let rules = rules.with(Binding::Copies(weakest(levels)));
            let inner =
                if ty.is_value() && self.one_in(2) { self.inner_pattern(ty, rules) } else { self.pattern(ty, rules) };
            return format!("{ampersands}({inner})");
        }
        let opens = rules.may_fail || ty.is_struct() || matches!(ty, Ty::Array(..));
        // The default binding mode cannot borrow mutably through a `&` that is written out.
        if rules.binding == Binding::Nothing || opens && weakest(implicit) <= weakest(explicit) && !self.one_in(4) {
            return format!(
                "{ampersands}({})",
                self.unnamed_pattern(ty, rules.with(Binding::Through(weakest(implicit))))
            );
        }
        let (name, holder) =
            (self.fresh("r"), if levels[0] == Access::Write { Holder::Unique } else { Holder::Shared });
        self.declare(&format!("({}{name})", "*".repeat(levels.len())), ty.clone(), weakest(levels), holder);
        name
    }

    /// A pattern that takes a value apart or tests it, and never binds it as a whole.
    fn pattern(&mut self, ty: &Ty, rules: Rules) -> String {
        let has_constant = ty.has_constants() && ty.is_structural() && ty.size() <= 8;
        if rules.may_fail && has_constant && self.one_in(8) {
            self.constant(ty)
        } else {
            self.unnamed_pattern(ty, rules)
        }
    }

    /// The same, but no constant's name, since that does not match through a reference.
    fn unnamed_pattern(&mut self, ty: &Ty, rules: Rules) -> String {
        match ty {
            Ty::Array(entry, len) => self.sequence_pattern(entry, *len, false, rules),
            Ty::Integer(_) if rules.may_fail => self.integer_pattern(ty),
            Ty::Bool if rules.may_fail => self.random.bool().to_string(),
            Ty::Float(_) if rules.may_fail => {
                self.pick(&["0.0", "-0.0", "(0.0..)", "(..=1.0)", "(-8.0..8.0)"]).to_owned()
            }
            Ty::Slice(entry, len) if rules.may_fail => self.sequence_pattern(entry, *len, true, rules),
            _ if rules.may_fail && ty.variants().len() > 1 && self.one_in(4) => self.alternatives(ty, rules),
            _ if ty.is_struct() || rules.may_fail && !ty.variants().is_empty() => {
                self.taken_apart(ty, &mut |this, field| this.inner_pattern(field, rules))
            }
            _ => "_".to_owned(),
        }
    }

    fn integer_pattern(&mut self, ty: &Ty) -> String {
        let [a, b] = [(); 2].map(|()| self.number(ty));
        match self.below(10) {
            0 | 1 => a.to_string(),
            2 => format!("({a} | {b})"),
            3 => format!("({a}..)"),
            4 => format!("(..={a})"),
            5 if a != b => format!("({}..{})", a.min(b), a.max(b)),
            6 => format!("({ty}::MIN..={a})"),
            7 => format!("({a}..={ty}::MAX | {b})"),
            _ => format!("({}..={})", a.min(b), a.max(b)),
        }
    }

    /// Variants joined by `|`. They bind one variable if they have fields of one type.
    fn alternatives(&mut self, ty: &Ty, rules: Rules) -> String {
        let variants = [self.variant(ty), self.variant(ty)];
        let fields = variants.each_ref().map(|variant| self.pick_any(&variant.fields));
        let [first, second] = match fields {
            [Some((first, ty)), Some((second, other))] if ty == other && rules.may_bind_in_alternatives => {
                let variable = self.variable_pattern(&ty, rules.binding);
                [(&variants[0], first), (&variants[1], second)].map(|(variant, bound)| {
                    let field = |name: &str, _: &Ty| if name == bound { variable.clone() } else { "_".to_owned() };
                    self.path(&variant.path) + &variant.brackets(field)
                })
            }
            _ => [(); 2].map(|()| {
                self.taken_apart(ty, &mut |this, field| this.inner_pattern(field, rules.with(Binding::Nothing)))
            }),
        };
        format!("({first} | {second})")
    }

    /// The pattern for a slice may have the wrong length.
    fn sequence_pattern(&mut self, entry: &Ty, len: usize, is_slice: bool, rules: Rules) -> String {
        if rules.may_bind_in_alternatives && len > 0 && self.one_in(6) {
            // Both alternatives match.
            let variable = self.variable_pattern(entry, rules.binding);
            return format!("([{variable}, ..] | [.., {variable}])");
        }
        let count = self.below((len + usize::from(is_slice)).min(3) + 1);
        let mut entries: Vec<String> = (0..count).map(|_| self.inner_pattern(entry, rules)).collect();
        if count != len && !is_slice || self.one_in(2) {
            let (entry, left) = (entry.clone().into(), len.saturating_sub(count));
            let rest = match (is_slice, rules.binding) {
                _ if self.one_in(2) => None,
                (false, binding) => Some(self.variable_pattern(&Ty::Array(entry, left), binding)),
                (true, Binding::Through(access)) => Some(self.bind_reference(&Ty::Slice(entry, left), access)),
                (true, _) => None,
            };
            let rest = rest.filter(|name| name != "_").map(|name| name + " @ ").unwrap_or_default();
            entries.insert(self.below(count + 1), rest + "..");
        }
        format!("[{}]", entries.join(", "))
    }

    fn inner_pattern(&mut self, ty: &Ty, rules: Rules) -> String {
        let opens = rules.may_fail || ty.is_struct() || matches!(ty, Ty::Array(..));
        match (self.below(12), rules.binding) {
            (0..4, _) if opens => self.pattern(ty, rules),
            (4, Binding::Copies(_)) if opens => {
                let rules = rules.with(Binding::Copies(Access::None));
                format!("{} @ {}", self.variable_pattern(ty, rules.binding), self.pattern(ty, rules))
            }
            (4, Binding::Through(access)) if opens => {
                let inner = if access == Access::Write { rules.with(Binding::Nothing) } else { rules };
                format!("{} @ {}", self.variable_pattern(ty, rules.binding), self.pattern(ty, inner))
            }
            _ => self.variable_pattern(ty, rules.binding),
        }
    }

    fn variable_pattern(&mut self, ty: &Ty, binding: Binding) -> String {
        match binding {
            Binding::Nothing => "_".to_owned(),
            Binding::Through(access) => self.bind_reference(ty, access),
            Binding::Copies(Access::Write) if self.one_in(5) => {
                format!("ref mut {}", self.bind_reference(ty, Access::Write))
            }
            Binding::Copies(Access::Read | Access::Write) if self.one_in(8) => {
                format!("ref {}", self.bind_reference(ty, Access::Read))
            }
            Binding::Copies(_) => {
                let access = self.pick(&[Access::Read, Access::Read, Access::Write]);
                self.bind(ty, access)
            }
        }
    }
}
