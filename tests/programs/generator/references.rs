//! References: several levels of them, their coercions, and those that may be to either of two places.

use super::Generator;
use super::places::Place;
use super::scope::{Access, Holder};
use super::shapes::Shape;
use super::types::Ty;

pub struct Reference {
    pub text: String,
    pub shape: Shape,
    /// Whether it outlasts a `let`: no function has been given a reference to a temporary.
    pub is_lasting: bool,
}

impl Generator {
    /// Up to three levels of reference that allow this access. The place stays borrowed until the scope ends.
    pub(super) fn reference(&mut self, place: &Place, access: Access) -> Reference {
        let (mut text, mut shape) = (place.text.clone(), Shape::Value(place.ty.clone()));
        for level in 0..self.pick(&[1, 1, 2, 2, 3]) {
            // Even a shared reference may go through a `&mut`.
            let may_be_mutable = level > 0 || self.scope.variables[place.variable].access == Access::Write;
            let kind =
                if access == Access::Write || may_be_mutable && self.one_in(2) { Access::Write } else { Access::Read };
            if level == 0 {
                self.borrow(place.variable, kind);
            }
            (text, shape) = (format!("{}{text}", kind.borrow()), shape.borrowed(kind));
        }
        Reference { text: format!("({text})"), shape, is_lasting: true }
    }

    /// The same, or what a coercion makes of it: one level, or a slice.
    pub(super) fn coerced_reference(&mut self, place: &Place, access: Access) -> Reference {
        let (borrow, is_mutable) = (access.borrow(), access == Access::Write);
        if let Some((entry, len)) = place.ty.sequence()
            && (self.one_in(2) || !place.ty.is_value())
        {
            self.borrow(place.variable, access);
            let slice = Ty::Slice(entry.into(), len);
            let text = match self.one_in(2) {
                true => format!("({borrow}{} as {borrow}{slice})", place.text),
                false => format!("{}({borrow}{})", if is_mutable { "slice_mut" } else { "slice" }, place.text),
            };
            return Reference { text, shape: Shape::Value(slice).borrowed(access), is_lasting: true };
        }
        let (reference, ty) = (self.reference(place, access), &place.ty);
        let text = match self.below(6) {
            0 => format!("({} as {borrow}{ty})", reference.text),
            1 | 2 => format!("{}::<{ty}>({})", if is_mutable { "unique" } else { "shared" }, reference.text),
            _ => return reference,
        };
        Reference { text, shape: Shape::Value(ty.clone()).borrowed(access), is_lasting: false }
    }

    /// A copy of a place, made through references.
    pub(super) fn dereferenced(&mut self, ty: &Ty) -> Option<String> {
        let place = self.place_of(ty, Access::Read)?;
        let reference = self.scoped(|this| this.coerced_reference(&place, Access::Read));
        let (levels, _) = reference.shape.referent().filter(|(_, referent)| *referent == ty)?;
        // The tuple ends the borrow.
        Some(format!("({{ ({}{},) }}).0", "*".repeat(levels.len()), reference.text))
    }

    /// A block that works through a reference.
    pub(super) fn with_reference(&mut self) -> Option<String> {
        self.scoped(|this| {
            let (access, ty) = (this.pick(&[Access::Read, Access::Write, Access::Write]), this.ty());
            let (first, text) = (
                this.scope.variables.len(),
                match this.below(8) {
                    0 => this.indexed_reference(&ty, access)?,
                    1..4 => this.annotated_reference(&ty, access)?,
                    _ => this.chosen_reference(&ty, access)?,
                },
            );
            Some(format!("{{\n{text}{}}}\n", this.statements_noting(first)))
        })
    }

    /// A `let` whose type coerces the reference.
    fn annotated_reference(&mut self, ty: &Ty, access: Access) -> Option<String> {
        let place = self.place_of(ty, access)?;
        let (reference, ty) = match ty.sequence().filter(|_| !self.one_in(3)) {
            Some((entry, len)) => (format!("{}{}", access.borrow(), place.text), Ty::Slice(entry.into(), len)),
            None => (self.reference(&place, access).text, ty.clone()),
        };
        self.borrow(place.variable, access);
        Some(format!("let {}: {}{ty} = {reference};\n", self.bind_reference(&ty, access), access.borrow()))
    }

    /// A `let` of a reference that may be to either of two places.
    fn chosen_reference(&mut self, ty: &Ty, access: Access) -> Option<String> {
        let (condition, borrow, first) = (self.condition(), access.borrow(), self.place_of(ty, access)?);
        self.borrow(first.variable, access);
        let reference = match self.place_of(ty, access).filter(|_| !self.one_in(3)) {
            None if self.one_in(2) => {
                format!("if {condition} {{ {borrow}{} }} else {{ {borrow}{{ {} }} }}", first.text, self.leaf(ty))
            }
            None => format!("{borrow}{}", first.text),
            Some(second) => {
                self.borrow(second.variable, access);
                let (first, second) = (first.text, second.text);
                if access == Access::Write && self.one_in(2) {
                    format!("either({condition}, &mut {first}, &mut {second})")
                } else {
                    format!("if {condition} {{ {borrow}{first} }} else {{ {borrow}{second} }}")
                }
            }
        };
        Some(format!("let {} = {reference};\n", self.bind_reference(ty, access)))
    }

    /// Reborrows a `&mut` that is the output of indexing, where the use decides between `Index` and `IndexMut`.
    fn indexed_reference(&mut self, ty: &Ty, access: Access) -> Option<String> {
        let mut places = Vec::new();
        for _ in 0..2 {
            let place = self.place_of(ty, Access::Write)?;
            self.borrow(place.variable, Access::Write);
            places.push(place.text);
        }
        let name = self.fresh("s");
        let split = format!("let mut {name} = Split {{ read: &mut {}, written: &mut {} }};\n", places[0], places[1]);
        if ty.is_scalar() && self.one_in(2) {
            self.declare(&format!("(*{name}[0])"), ty.clone(), Access::Write, Holder::Unique);
            return Some(split);
        }
        // A kernel refuses to guess which method an implicit reborrow calls.
        let borrow = access.borrow();
        Some(format!("{split}let {}: {borrow}{ty} = {borrow}*{name}[0];\n", self.bind_reference(ty, access)))
    }
}
