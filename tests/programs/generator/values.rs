//! Expressions of any type.

use super::Generator;
use super::scope::{Access, Exit};
use super::types::Ty;
use super::variants::Form;

impl Generator {
    /// An expression whose operations nest about this deep.
    pub(super) fn value(&mut self, ty: &Ty, depth: u32) -> String {
        if depth == 0 || self.budget <= 0 || self.one_in(8) {
            return self.leaf(ty);
        }
        self.budget -= 1;
        let depth = depth - 1;
        self.retry(|this| match ty {
            _ if this.one_in(4) => this.of_any_type(ty, depth),
            Ty::Integer(_) => this.integer(ty, depth),
            Ty::Float(_) => this.float(ty, depth),
            Ty::Bool => this.truth(depth),
            Ty::Parameter | Ty::ConversionError => Some(this.leaf(ty)),
            _ if this.one_in(3) => Some(this.built(ty, &mut |this, part| this.value(part, depth))),
            _ if this.one_in(12) => this.extreme(ty, depth),
            Ty::Option(inner) => this.option(inner, depth),
            Ty::Result(value, error) => this.result(value, error, depth),
            Ty::Ordering => this.ordering(depth),
            Ty::Array(entry, len) => this.array(entry, *len, depth),
            Ty::Own(_) if this.one_in(3) => this.extreme(ty, depth),
            Ty::Own(_) if !this.one_in(4) => this.own_operation(ty, depth),
            _ => this.derived_struct(ty, depth),
        })
    }

    pub(super) fn leaf(&mut self, ty: &Ty) -> String {
        if self.scope.focus.is_some()
            && self.one_in(3)
            && let Some(change) = self.overwrite_focus()
        {
            return format!("({{ {change} {} }})", self.leaf(ty));
        }
        let wants_place = *ty == Ty::Parameter || !self.one_in(if *ty == Ty::Bool { 12 } else { 5 });
        match ty {
            _ if wants_place && let Some(place) = self.place_of(ty, Access::Read) => place.text,
            Ty::ConversionError => "conversion_error()".to_owned(),
            _ if ty.has_constants() && self.one_in(12) => self.constant(ty),
            _ if ty.is_scalar() => self.literal(ty),
            _ => self.built(ty, &mut Self::leaf),
        }
    }

    /// An aggregate, from its parts.
    pub(super) fn built(&mut self, ty: &Ty, part: &mut dyn FnMut(&mut Self, &Ty) -> String) -> String {
        if let Ty::Array(entry, len) = ty {
            let entries: Vec<String> = match (len, self.below(4)) {
                (1..=12, 0) if entry.is_scalar() => (0..*len).map(|_| self.literal(entry)).collect(),
                (1..=4, 1..) => (0..*len).map(|_| part(self, entry)).collect(),
                _ => return format!("[{}; {len}]", part(self, entry)),
            };
            return format!("[{}]", entries.join(", "));
        }
        let mut variant = self.variant(ty);
        let arguments = match ty {
            Ty::Option(inner) | Ty::Choice(inner) if variant.fields.is_empty() => format!("::<{inner}>"),
            Ty::Result(value, error) => format!("::<{value}, {error}>"),
            _ => String::new(),
        };
        if ty.allows_braces() && self.one_in(12) {
            variant.form = Form::Named;
        }
        if variant.form == Form::Named {
            self.random.shuffle(&mut variant.fields);
        }
        format!("({}{arguments}{})", self.path(&variant.path), variant.brackets(|_, field| part(self, field)))
    }

    /// A struct or a tuple, from a method, an operator or another of its type.
    fn derived_struct(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        Some(match (ty, self.below(3)) {
            (Ty::Pair(first, second), 0) => {
                format!("{}.flipped()", self.value(&Ty::Pair(second.clone(), first.clone()), depth))
            }
            (Ty::Pair(..), 1) => format!("({} + {})", self.value(ty, depth), self.value(ty, depth)),
            (Ty::Pair(..) | Ty::Own(_), _) => {
                let ((name, field), path) = (self.pick_any(&ty.fields())?, ty.variants().remove(0).path);
                format!("({path} {{ {name}: {}, ..{} }})", self.value(&field, depth), self.value(ty, depth))
            }
            (Ty::Unit, _) => format!("({})", self.block()),
            _ => return None,
        })
    }

    /// The forms that every type has.
    fn of_any_type(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        Some(match self.below(32) {
            0..3 => {
                let condition = self.value(&Ty::Bool, depth.max(1));
                format!("(if {condition} {{ {} }} else {{ {} }})", self.value(ty, depth), self.value(ty, depth))
            }
            3..6 => format!("({})", self.choice(depth, &mut |this| this.value(ty, depth))),
            6 | 7 => format!("({})", self.block_with_value(ty, depth)),
            8 => self.labelled(Some(ty), |this| format!("{} {}", this.early_exit(), this.block_with_value(ty, depth))),
            9 => format!("({})", self.endless_loop(Some(ty))?),
            10 => {
                let (value, place) = (self.leaf(ty), self.place_of(ty, Access::Write)?);
                format!("({{ let new = {value}; std::mem::replace(&mut {}, new) }})", place.text)
            }
            11..15 => self.unwrapped(ty, depth)?,
            15 | 16 => self.propagated(ty, depth)?,
            17 => format!("twice({}, {})", self.value(ty, depth), self.repeated(2, ty, ty, depth)),
            18 => self.fold(ty, depth)?,
            19 => {
                let len = 2 + self.below(5);
                format!(
                    "{}[{}]",
                    self.built(&Ty::Array(ty.clone().into(), len), &mut Self::leaf),
                    self.array_index(len)
                )
            }
            20 => {
                self.require_default(ty)?;
                match self.place_of(ty, Access::Write).filter(|_| !self.one_in(3)) {
                    Some(place) => format!("std::mem::take(&mut {})", place.text),
                    None => format!("<{ty}>::default()"),
                }
            }
            21 => format!("(if {} {{ {} }} else {{ {} }})", self.condition(), self.value(ty, depth), self.jump()),
            22 | 23 => self.method_call(ty, depth)?,
            24 => {
                let from = self.any_own_type()?;
                self.conversion(&from, ty, depth)?
            }
            25 => self.dereferenced(ty)?,
            26 if ty.has_constants() && self.one_in(2) => format!("(const {{ {} }})", self.constant_value(ty)),
            27 if ty.has_constants() && self.one_in(2) => format!("{}.clone()", self.value(ty, depth)),
            _ => self.call(ty, depth)?,
        })
    }

    /// A block that `break` can leave, with a value of this type if there is one.
    pub(super) fn labelled(&mut self, value: Option<&Ty>, inside: impl FnOnce(&mut Self) -> String) -> String {
        self.scoped(|this| {
            let label = this.fresh("'b");
            this.scope.exits.push(Exit { label: label.clone(), is_loop: false, value: value.cloned() });
            this.scope.is_in_loop_body = false;
            format!("({label}: {{ {} }})", inside(this))
        })
    }

    /// A block with statements, and so with effects in the middle of an expression.
    pub(super) fn block_with_value(&mut self, ty: &Ty, depth: u32) -> String {
        self.scoped(|this| format!("{{\n{}{} }}", this.statement(), this.value(ty, depth)))
    }

    /// `From` or `Into` between types that have them.
    pub(super) fn converted(&mut self, from: &Ty, to: &Ty, depth: u32) -> String {
        let value = self.value(from, depth);
        if self.one_in(2) {
            format!("<{to}>::from({value})")
        } else {
            format!("({{ let new: {to} = {value}.into(); new }})")
        }
    }
}
