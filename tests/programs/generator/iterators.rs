//! Iterators, and their adapters in the orders that kernels allow.

use super::Generator;
use super::scope::Access;
use super::shapes::Shape;
use super::types::{Ty, USIZE};

/// What the adapters so far leave possible in a kernel.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Plain,
    /// No `step_by` or `zip` may follow, nor `rev` after a `take` or a `skip`.
    Mapped,
    /// No `rev` may follow either. An `Option`'s iterator starts here.
    Filtered,
}

pub struct Items {
    pub text: String,
    pub shape: Shape,
    /// The same items as an array, a reference or an `Option`, for what takes `IntoIterator`.
    pub collection: Option<String>,
    pub stage: Stage,
    /// Whether it is a `DoubleEndedIterator`.
    pub is_reversible: bool,
    /// Whether it is an `ExactSizeIterator`.
    pub is_exact: bool,
}

impl Items {
    pub fn new(text: String, shape: Shape) -> Self {
        Self { text, shape, collection: None, stage: Stage::Plain, is_reversible: true, is_exact: true }
    }

    /// The text for where any `IntoIterator` will do.
    pub fn iterable(&self) -> &str {
        self.collection.as_ref().unwrap_or(&self.text)
    }

    fn push(&mut self, call: &str, stage: Stage) {
        self.text += &format!(".{call}");
        self.collection = None;
        self.stage = if stage > self.stage { stage } else { self.stage };
        self.is_exact &= stage != Stage::Filtered;
        self.is_reversible &= stage != Stage::Filtered;
    }

    /// Adds an adapter that must know the length to run backwards.
    fn push_counting(&mut self, call: &str) {
        self.push(call, Stage::Plain);
        self.is_reversible &= self.is_exact && (self.stage == Stage::Plain || call == "enumerate()");
    }
}

impl Generator {
    /// An iterator with adapters, often over the wanted type. What it borrows stays borrowed until the scope ends.
    pub(super) fn items(&mut self, wanted: Option<&Ty>, depth: u32) -> Option<Items> {
        let outside = self.scope.repeats;
        let mut items = self.source(wanted)?;
        for _ in 0..self.pick(&[0, 0, 1, 1, 1, 2, 2, 3, 4]) {
            self.attempt(|this| this.adapt(&mut items, outside, depth));
        }
        Some(items)
    }

    /// An iterator over exactly this type.
    pub(super) fn items_of(&mut self, ty: &Ty, depth: u32) -> Option<Items> {
        let mut items = self.items(Some(ty), depth)?;
        self.convert(&mut items, ty, depth);
        Some(items)
    }

    /// An iterator over this type or over shared references to it.
    pub(super) fn items_or_references(&mut self, ty: &Ty, depth: u32) -> Option<Items> {
        let mut items = self.items(Some(ty), depth)?;
        if items.shape != Shape::Value(ty.clone()).borrowed(Access::Read) {
            self.convert(&mut items, ty, depth);
        }
        Some(items)
    }

    fn convert(&mut self, items: &mut Items, ty: &Ty, depth: u32) {
        let shape = Shape::Value(ty.clone());
        if items.shape == shape.clone().borrowed(Access::Read) {
            let name = if ty.has_constants() && self.one_in(3) { "cloned()" } else { "copied()" };
            items.push(name, Stage::Plain);
        } else if items.shape != shape {
            items.push(&format!("map({})", self.lazy_closure(&items.shape, ty, depth)), Stage::Mapped);
        }
        items.shape = shape;
    }

    fn source(&mut self, wanted: Option<&Ty>) -> Option<Items> {
        if wanted.is_none_or(Ty::is_integer) && !self.one_in(3) {
            return self.range(wanted);
        }
        let access = self.pick(&[Access::None, Access::Read, Access::Write]);
        let (collection, method, shape, len) = match self.sequence(wanted, access.max(Access::Read)) {
            Some((place, entry, len)) if access == Access::None && place.ty.is_value() => {
                (place.text.clone(), place.text + ".into_iter()", Shape::Value(entry), len)
            }
            Some((place, entry, len)) => {
                let (access, method) =
                    if access == Access::Write { (access, "iter_mut") } else { (Access::Read, "iter") };
                self.borrow(place.variable, access);
                let (whole, shape) = (format!("({}{})", access.borrow(), place.text), Shape::Value(entry));
                (whole, format!("{}.{method}()", place.text), shape.borrowed(access), len)
            }
            None => {
                let (entry, len) = (wanted.cloned().unwrap_or_else(|| self.ty()), self.pick(&[0, 1, 1, 2, 3, 3, 4, 4]));
                if len == 1 && self.one_in(2) {
                    return Some(self.option_items(entry));
                }
                let value = self.value(&Ty::Array(entry.clone().into(), len), 1);
                (value.clone(), value + ".into_iter()", Shape::Value(entry), len)
            }
        };
        self.repeat(len.max(1).ilog2() + 1)?;
        // What follows is copied for each entry of a short array.
        self.budget -= if len <= 32 { len as i32 } else { 0 };
        Some(Items { collection: self.random.bool().then_some(collection), ..Items::new(method, shape) })
    }

    fn option_items(&mut self, inner: Ty) -> Items {
        let (option, method, shape) = match self.place_of(&inner.optional(), Access::Read).filter(|_| self.one_in(2)) {
            Some(place) => {
                self.borrow(place.variable, Access::Read);
                (format!("(&{})", place.text), "iter()", Shape::Value(inner).borrowed(Access::Read))
            }
            None => (self.value(&inner.optional(), 1), "into_iter()", Shape::Value(inner)),
        };
        let mut items = Items::new(option.clone(), shape);
        items.push(method, Stage::Filtered);
        Items { collection: self.random.bool().then_some(option), ..items }
    }

    /// An iterator that runs beside or after another. `outside` is how often the code around both can run.
    fn second_source(&mut self, wanted: Option<&Ty>, outside: u32) -> Option<Items> {
        let first = std::mem::replace(&mut self.scope.repeats, outside);
        let mut items = self.source(wanted)?;
        self.scope.repeats = self.scope.repeats.max(first);
        if items.is_reversible && self.one_in(4) {
            items.push("rev()", Stage::Plain);
        }
        Some(items)
    }

    /// Adds an adapter, or changes nothing.
    fn adapt(&mut self, items: &mut Items, outside: u32, depth: u32) -> Option<()> {
        let is_plain = items.stage == Stage::Plain;
        match self.below(20) {
            0..3 if items.is_reversible => items.push("rev()", Stage::Plain),
            3 if is_plain => items.push_counting(&format!("step_by({})", 1 + self.below(3))),
            4 if is_plain => {
                let least = u8::from(!self.dares());
                items.push_counting(&format!("step_by({least} + {} as usize)", self.few()));
            }
            5..8 => {
                let (name, few) = (self.pick(&["take", "skip"]), self.few());
                let is_endless = name == "take" && self.one_in(6);
                items
                    .push_counting(&format!("{name}({}{few} as usize)", if is_endless { "usize::MAX - " } else { "" }));
            }
            8 | 9 => {
                items.push_counting("enumerate()");
                items.shape = Shape::pair(Shape::Value(USIZE), items.shape.clone());
            }
            10 | 11 if is_plain => {
                let counter = self.integer_type();
                let other = if self.one_in(3) { self.open_range(&counter) } else { self.second_source(None, outside)? };
                (other.stage == Stage::Plain).then_some(())?;
                items.is_exact &= other.is_exact;
                items.is_reversible &= other.is_reversible;
                items.push_counting(&format!("zip({})", other.iterable()));
                items.shape = Shape::pair(items.shape.clone(), other.shape);
            }
            12 if let Shape::Value(ty) = items.shape.clone() => {
                let mut other = self.second_source(Some(&ty), outside)?;
                self.repeat(1)?;
                self.convert(&mut other, &ty, depth);
                items.push(&format!("chain({})", other.iterable()), Stage::Filtered);
            }
            13..16 if items.shape.referent().is_some() => {
                let name = self.pick(&["filter", "filter", "skip_while", "take_while"]);
                let test = self.lazy_closure(&items.shape.clone().borrowed(Access::Read), &Ty::Bool, depth.max(1));
                items.push(&format!("{name}({test})"), Stage::Filtered);
            }
            16 | 17 => self.expand(items, depth)?,
            _ => {
                let ty = self.ty();
                items.push(&format!("map({})", self.lazy_closure(&items.shape, &ty, depth)), Stage::Mapped);
                items.shape = Shape::Value(ty);
            }
        }
        Some(())
    }

    /// Adds an adapter that gives any number of items for each.
    fn expand(&mut self, items: &mut Items, depth: u32) -> Option<()> {
        self.repeat(2)?;
        let (ty, len) = (self.ty(), self.below(4));
        let part = if len == 1 { ty.optional() } else { Ty::Array(ty.clone().into(), len) };
        let call = match (&items.shape, self.below(4)) {
            (Shape::Value(Ty::Integer(_)), 0) if ty.is_integer() => {
                format!("flat_map(|end| {}{}(end as {ty} & 3))", self.below(2), self.pick(&["..", "..="]))
            }
            (shape, 0 | 1) => format!("filter_map({})", self.lazy_closure(shape, &ty.optional(), depth.max(1))),
            (shape, 2) => format!("flat_map({})", self.lazy_closure(shape, &part, depth)),
            (shape, _) => format!("map({}).flatten()", self.lazy_closure(shape, &part, depth)),
        };
        items.push(&call, Stage::Filtered);
        items.shape = Shape::Value(ty);
        Some(())
    }
}
