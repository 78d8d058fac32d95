//! `Option` and `Result`: their methods, and `?`.

use super::Generator;
use super::scope::Access;
use super::shapes::Shape;
use super::types::{INTEGERS, Ty};

fn result(value: &Ty, error: &Ty) -> Ty {
    Ty::Result(value.clone().into(), error.clone().into())
}

impl Generator {
    /// The type that a method converts from. It is often the same as that of its result.
    fn source_type(&mut self, usual: &Ty) -> Ty {
        if self.one_in(2) { usual.clone() } else { self.part_type() }
    }

    /// A `Result` with this value, and if possible one of the program's types.
    fn result_type(&mut self, value: &Ty) -> (Ty, Ty) {
        let known = self.type_where(|ty| matches!(ty, Ty::Result(known, _) if **known == *value));
        let error = match known {
            Some(Ty::Result(_, error)) => (*error).clone(),
            _ if value.is_integer() && self.one_in(2) => Ty::ConversionError,
            _ => self.part_type(),
        };
        (result(value, &error), error)
    }

    pub(super) fn option(&mut self, inner: &Ty, depth: u32) -> Option<String> {
        let (ty, other) = (&inner.optional(), self.source_type(inner));
        Some(match self.below(24) {
            0..3 if inner.is_integer() => self.checked(inner, depth),
            3 => format!("{}.then({})", self.value(&Ty::Bool, depth), self.closure(&[], inner, depth)),
            4 => format!("{}.then_some({})", self.value(&Ty::Bool, depth), self.value(inner, depth)),
            5 => format!("{}.or({})", self.value(ty, depth), self.value(ty, depth)),
            6 => format!("{}.or_else({})", self.value(ty, depth), self.closure(&[], ty, depth)),
            7 => format!("{}.and({})", self.value(&other.optional(), depth), self.value(ty, depth)),
            8 => format!("{}.and_then({})", self.value(&other.optional(), depth), self.closure(&[&other], ty, depth)),
            9 => format!("{}.map({})", self.value(&other.optional(), depth), self.closure(&[&other], inner, depth)),
            10 => {
                let entry = Shape::Value(inner.clone()).borrowed(Access::Read);
                format!("{}.filter({})", self.value(ty, depth), self.closure_over(&[entry], &Ty::Bool, depth.max(1)))
            }
            11 => format!("{}.take()", self.place_of(ty, Access::Write)?.text),
            12 => {
                let place = self.place_of(ty, Access::Write)?;
                format!("{}.replace({})", place.text, self.borrowing(&place, Access::Write, |this| this.leaf(inner)))
            }
            13 if let Ty::Tuple(first, second) = inner => {
                format!("{}.zip({})", self.value(&first.optional(), depth), self.value(&second.optional(), depth))
            }
            14 => {
                let (from, _) = self.result_type(inner);
                format!("{}.ok()", self.value(&from, depth.max(1)))
            }
            15 => format!("{}.err()", self.value(&result(&other, inner), depth.max(1))),
            16 => self.catching(ty, depth),
            17 => format!("{}.copied()", self.scoped(|this| this.entry_of(Some(inner)))?.0),
            _ => self.search(inner, depth)?,
        })
    }

    pub(super) fn result(&mut self, value: &Ty, error: &Ty, depth: u32) -> Option<String> {
        let (ty, other) = (&result(value, error), self.source_type(value));
        if *error == Ty::ConversionError && value.is_integer() && !self.one_in(4) {
            let from = Some(Ty::Integer(self.pick(&INTEGERS))).filter(|from| !from.widens_to(value))?;
            let source = self.value(&from, depth.max(1));
            return Some(match self.below(3) {
                0 => format!("({{ let new: {ty} = {source}.try_into(); new }})"),
                _ => format!("{value}::try_from({source})"),
            });
        }
        let before = result(&other, error);
        Some(match self.below(9) {
            0 => format!("{}.ok_or({})", self.value(&value.optional(), depth), self.value(error, depth)),
            1 => format!("{}.ok_or_else({})", self.value(&value.optional(), depth), self.closure(&[], error, depth)),
            2 => format!("{}.map({})", self.value(&before, depth), self.closure(&[&other], value, depth)),
            3 => format!("{}.and_then({})", self.value(&before, depth), self.closure(&[&other], ty, depth)),
            4 | 5 => {
                let (from, cause) = self.result_type(value);
                format!("{}.map_err({})", self.value(&from, depth.max(1)), self.closure(&[&cause], error, depth))
            }
            6 if value.is_integer() => {
                let from = self.integer_type();
                format!("{value}::try_from({}).ok().ok_or({})", self.value(&from, depth), self.value(error, depth))
            }
            _ => self.catching(ty, depth),
        })
    }

    /// A closure that is called at once, and begins with a `?`.
    fn catching(&mut self, ty: &Ty, depth: u32) -> String {
        self.in_closure(ty, |this| {
            let first = this.ty();
            let value = this.propagated(&first, depth).expect("the closure can return a failure");
            let name = this.bind(&first, Access::Read);
            format!("(|| -> {ty} {{ let {name} = {value}; {} }})()", this.block_with_value(ty, depth))
        })
    }

    /// A `?`, if the function or the closure allows one.
    pub(super) fn propagated(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let fallible = match self.scope.returns.as_ref()? {
            Ty::Option(_) => ty.optional(),
            Ty::Result(_, error) => result(ty, error),
            _ => return None,
        };
        Some(format!("({}?)", self.value(&fallible, depth.max(1))))
    }

    /// What an `Option` or a `Result` holds, or something in its place.
    pub(super) fn unwrapped(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let form = self.below(8);
        let inner = if form < 2 { self.source_type(ty) } else { ty.clone() };
        let (from, error) = match self.result_type(&inner) {
            (from, error) if form != 0 && self.one_in(2) => (from, Some(error)),
            _ => (inner.optional(), None),
        };
        let source = self.value(&from, depth.max(1));
        Some(match form {
            0 => format!("{source}.map_or_else({}, {})", self.unborrowed_leaf(ty), self.closure(&[&inner], ty, depth)),
            1 => format!("{source}.map_or({}, {})", self.value(ty, depth), self.closure(&[&inner], ty, depth)),
            2 => format!("{source}.unwrap_or_else({})", self.closure(&Vec::from_iter(&error), ty, depth)),
            3 if self.require_default(ty).is_some() => format!("{source}.unwrap_or_default()"),
            // An error must be `Debug` for these.
            _ if error.is_none_or(|error| error.is_ordered() || error == Ty::ConversionError) && self.dares() => {
                format!("{source}.{}", self.pick(&["unwrap()", "expect(\"a value\")"]))
            }
            _ => format!("{source}.unwrap_or({})", self.value(ty, depth)),
        })
    }

    /// A closure that gives a value and borrows nothing.
    fn unborrowed_leaf(&mut self, ty: &Ty) -> String {
        format!("{{ let kept = {}; move || kept }}", self.leaf(ty))
    }

    pub(super) fn variant_test(&mut self, depth: u32) -> Option<String> {
        let ty = self.type_where(|ty| matches!(ty, Ty::Option(_) | Ty::Result(..)))?;
        let (source, inner) = (self.value(&ty, depth), ty.parts().remove(0));
        let name = match ty {
            Ty::Option(_) => self.pick(&["is_some", "is_none", "is_some_and", "is_none_or"]),
            _ => self.pick(&["is_ok", "is_err", "is_ok_and"]),
        };
        let takes_test = name.ends_with("_and") || name.ends_with("_or");
        let test = if takes_test { self.closure(&[&inner], &Ty::Bool, depth.max(1)) } else { String::new() };
        Some(format!("{source}.{name}({test})"))
    }
}
