//! The `#[device]` impls of a program's own types. Each is written when the program first uses it.

use std::mem::replace;

use super::Generator;
use super::loops::MAX_REPEATS;
use super::scope::{Access, Holder, Scope};
use super::types::{Ty, U8};

const OPERATORS: [(&str, &str); 10] = [
    ("Add", "+"),
    ("Sub", "-"),
    ("Mul", "*"),
    ("Div", "/"),
    ("Rem", "%"),
    ("BitAnd", "&"),
    ("BitOr", "|"),
    ("BitXor", "^"),
    ("Shl", "<<"),
    ("Shr", ">>"),
];

impl Generator {
    /// Writes an impl unless it exists. Gives nothing while it is being written, since kernels have no recursion.
    fn implement(&mut self, header: &str, members: impl FnOnce(&mut Self) -> String) -> Option<()> {
        if let Some(is_finished) = self.impls.get(header) {
            return is_finished.then_some(());
        }
        self.impls.insert(header.to_owned(), false);
        let concrete = self.types.iter().filter(|ty| **ty != Ty::Parameter).cloned().collect();
        let scope = replace(&mut self.scope, Scope { repeats: MAX_REPEATS, ..Scope::default() });
        let (types, budget) = (replace(&mut self.types, concrete), self.budget);
        let members = members(self);
        (self.scope, self.types, self.budget) = (scope, types, budget - 2);
        self.items += &format!("#[device]\nimpl {header} {{\n{members}}}\n");
        self.impls.insert(header.to_owned(), true);
        Some(())
    }

    /// Declares `self`, which is borrowed with this access or else is a copy. Gives the parameter.
    fn receiver(&mut self, ty: &Ty, access: Access) -> &'static str {
        let (param, text, access, holder) = match access {
            Access::None => ("mut self", "self", Access::Write, Holder::Value),
            Access::Read => ("&self", "(*self)", access, Holder::Shared),
            Access::Write => ("&mut self", "(*self)", access, Holder::Unique),
        };
        self.declare(text, ty.clone(), access, holder);
        param
    }

    /// A method's parameters, result and body.
    fn method(&mut self, receiver: Option<(&Ty, Access)>, param: Option<&Ty>, result: &Ty) -> String {
        (self.budget, self.scope.returns) = (3, Some(result.clone()));
        let receiver = receiver.map(|(ty, access)| self.receiver(ty, access).to_owned());
        let param = param.map(|ty| format!("{}: {ty}", self.bind(ty, Access::Read)));
        let (params, change) = (Vec::from_iter(receiver.into_iter().chain(param)).join(", "), self.assignment(1));
        format!("({params}) -> {result} {{\n{}{}\n}}\n", change.unwrap_or_default(), self.value(result, 2))
    }

    /// A type whose values an impl can take.
    fn operand_type(&mut self) -> Ty {
        self.type_where(|ty| *ty != Ty::Parameter).expect("a program has integers")
    }

    /// One of the program's own types.
    pub(super) fn any_own_type(&mut self) -> Option<Ty> {
        self.type_where(|ty| matches!(ty, Ty::Own(_)))
    }

    /// An own type's value, from an operator or `From`.
    pub(super) fn own_operation(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let output = format!("type Output = {ty};\nfn");
        Some(match self.below(5) {
            0 => {
                let (name, operator, method) = self.pick(&[("Neg", "-", "neg"), ("Not", "!", "not")]);
                self.implement(&format!("std::ops::{name} for {ty}"), |this| {
                    format!("{output} {method}{}", this.method(Some((ty, Access::None)), None, ty))
                })?;
                format!("({operator}{})", self.value(ty, depth))
            }
            1 | 2 => {
                let ((name, operator), other) = (self.pick(&OPERATORS), self.operand_type());
                let (left, right) = if other.is_scalar() && self.one_in(3) { (&other, ty) } else { (ty, &other) };
                self.implement(&format!("std::ops::{name}<{right}> for {left}"), |this| {
                    let method = this.method(Some((left, Access::None)), Some(right), ty);
                    format!("{output} {}{method}", name.to_lowercase())
                })?;
                format!("({} {operator} {})", self.value(left, depth), self.value(right, depth))
            }
            _ => {
                let from = self.operand_type();
                self.conversion(&from, ty, depth)?
            }
        })
    }

    /// `From` or `Into`, where one of the types is the program's own.
    pub(super) fn conversion(&mut self, from: &Ty, to: &Ty, depth: u32) -> Option<String> {
        // The standard library has these impls.
        if from == to || *to == from.optional() || to.contains(&|part| *part == Ty::Parameter) {
            return None;
        }
        self.implement(&format!("From<{from}> for {to}"), |this| {
            format!("fn from{}", this.method(None, Some(from), to))
        })?;
        Some(self.converted(from, to, depth))
    }

    /// An own type's compound assignment. Unlike an integer's, it evaluates its left side first.
    pub(super) fn own_compound(&mut self, ty: &Ty) -> Option<(&'static str, Ty)> {
        let ((name, operator), right) = (self.pick(&OPERATORS), self.operand_type());
        self.implement(&format!("std::ops::{name}Assign<{right}> for {ty}"), |this| {
            let method = this.method(Some((ty, Access::Write)), Some(&right), &Ty::Unit);
            format!("fn {}_assign{method}", name.to_lowercase())
        })?;
        Some((operator, right))
    }

    /// A call of a new inherent method, through as many references as it takes or more.
    pub(super) fn method_call(&mut self, result: &Ty, depth: u32) -> Option<String> {
        let (ty, access) = (self.any_own_type()?, self.pick(&[Access::None, Access::Read, Access::Write]));
        if result.contains(&|part| *part == Ty::Parameter) {
            return None;
        }
        self.scoped(|this| {
            let place = this.place_of(&ty, access.max(Access::Read))?;
            let (name, param) = (this.fresh("m"), this.operand_type());
            this.implement(&format!("{ty} /* {name} */"), |this| {
                format!("fn {name}{}", this.method(Some((&ty, access)), Some(&param), result))
            })?;
            let receiver = if this.one_in(2) { this.reference(&place, access).text } else { place.text.clone() };
            if access != Access::None {
                this.borrow(place.variable, access);
            }
            Some(format!("{receiver}.{name}({})", this.value(&param, depth)))
        })
    }

    /// A `u8` that tells which impl a method call chose, among those for an own type and for references to it.
    pub(super) fn resolved_call(&mut self) -> Option<String> {
        let ty = self.any_own_type()?;
        let place = self.place_of(&ty, Access::Read)?;
        if !self.impls.contains_key(&format!("Tagged for {ty}")) {
            for (tag, borrow) in ["", "&", "&mut ", "&&"].into_iter().enumerate() {
                if tag == 0 || self.one_in(2) {
                    self.implement(&format!("Tagged for {borrow}{ty}"), |_| format!("fn tag(self) -> u8 {{ {tag} }}"))?;
                }
            }
        }
        let reference = self.scoped(|this| this.reference(&place, Access::Read));
        // rustc may choose an impl for `&mut`, and then fail to borrow it through a `&`.
        let (levels, _) = reference.shape.referent()?;
        levels.is_sorted_by(|outer, inner| outer >= inner).then(|| format!("{}.tag()", reference.text))
    }

    /// Whether the type has `Default`, once the impls that it needs are written.
    pub(super) fn require_default(&mut self, ty: &Ty) -> Option<()> {
        match ty {
            Ty::Own(_) => self.implement(&format!("Default for {ty}"), |this| {
                format!("fn default() -> Self {{ {} }}\n", this.constant_value(ty))
            }),
            Ty::Option(_) => (!ty.contains(&|part| matches!(part, Ty::Parameter | Ty::ConversionError))).then_some(()),
            Ty::Result(..) | Ty::Ordering | Ty::ConversionError | Ty::Parameter | Ty::Array(_, 33..) => None,
            _ => ty.parts().iter().try_for_each(|part| self.require_default(part)),
        }
    }

    /// Writes `Index` and `IndexMut`, which choose among the fields in different ways.
    pub(super) fn require_index(&mut self, ty: &Ty, entry: &Ty) {
        let fields: Vec<_> =
            ty.fields().into_iter().filter(|(_, field)| field == entry).map(|(name, _)| name).collect();
        let choice = |this: &mut Self, borrow: &str| {
            let (bit, then, otherwise) = (1 << this.below(2), this.pick(&fields), this.pick(&fields));
            format!("if at & {bit} == 0 {{ {borrow}self.{then} }} else {{ {borrow}self.{otherwise} }}")
        };
        self.implement(&format!("std::ops::Index<{U8}> for {ty}"), |this| {
            format!("type Output = {entry};\nfn index(&self, at: u8) -> &{entry} {{ {} }}\n", choice(this, "&"))
        });
        self.implement(&format!("std::ops::IndexMut<{U8}> for {ty}"), |this| {
            // It leaves a trace, so that one call too many shows.
            let counter = ty.fields().into_iter().find(|(_, field)| field.is_integer());
            let trace = counter.map(|(name, _)| format!("self.{name} += 1; ")).unwrap_or_default();
            format!("fn index_mut(&mut self, at: u8) -> &mut {entry} {{ {trace}{} }}\n", choice(this, "&mut "))
        });
    }

    /// Compares keys of `self` and `other`. They have few values, so ties are common, and ignore the fields' order.
    fn by_key(&mut self, relation: impl Fn(&str, &str) -> String) -> String {
        let (shift, count) = (self.below(2), 2 + self.below(3));
        let [left, right] = ["self", "other"].map(|side| format!("(((*{side}).digest() >> {shift}) % {count})"));
        if self.one_in(3) { relation(&right, &left) } else { relation(&left, &right) }
    }

    /// A provided method that an impl may replace with one that disagrees with the others.
    fn replaced(&mut self, name: &str, operator: &str, rarity: usize) -> String {
        let body = self.by_key(|left, right| format!("{left} {operator} {right}"));
        if self.one_in(rarity) {
            format!("fn {name}(&self, other: &Self) -> bool {{ {body} }}\n")
        } else {
            String::new()
        }
    }

    pub(super) fn require_equality(&mut self, ty: &Ty) {
        self.implement(&format!("PartialEq for {ty}"), |this| {
            // One that is not symmetric shows which side is `self`.
            let operator = this.pick(&["==", "==", "==", "<="]);
            this.replaced("eq", operator, 1) + &this.replaced("ne", "!=", 2)
        });
    }

    /// Writes `PartialOrd` and `Ord`. Each method alone is a total order, but they need not agree.
    pub(super) fn require_order(&mut self, ty: &Ty) {
        if self.impls.contains_key(&format!("Ord for {ty}")) {
            return;
        }
        self.require_equality(ty);
        self.items += &format!("impl Eq for {ty} {{}}\n");
        let compare = |left: &str, right: &str| format!("{left}.cmp(&{right})");
        self.implement(&format!("Ord for {ty}"), |this| {
            let extreme = format!("fn {}(self, other: Self) -> Self {{ other }}\n", this.pick(&["min", "max"]));
            let extreme = if this.one_in(6) { extreme } else { String::new() };
            format!("fn cmp(&self, other: &Self) -> Ordering {{ {} }}\n{extreme}", this.by_key(compare))
        });
        self.implement(&format!("PartialOrd for {ty}"), |this| {
            let order = if this.one_in(3) { this.by_key(compare) } else { "self.cmp(other)".to_owned() };
            let (name, operator) = this.pick(&[("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")]);
            let replaced = this.replaced(name, operator, 4);
            format!("fn partial_cmp(&self, other: &Self) -> Option<Ordering> {{ Some({order}) }}\n{replaced}")
        });
    }
}
