//! Ranges, short or as long as their type allows.

use super::Generator;
use super::iterators::Items;
use super::shapes::Shape;
use super::types::{ISIZE, Ty};

impl Items {
    fn range(start: &str, dots: &str, end: &str, ty: &Ty) -> Self {
        let is_exact = ty.bits() <= 16 || dots == ".." && !matches!(ty, Ty::Integer("i64" | "u64"));
        Self { is_exact, ..Self::new(format!("({start}{dots}{end})"), Shape::Value(ty.clone())) }
    }
}

impl Generator {
    /// An `isize` from 0 to 7, which may be constant, the same for all items, or neither.
    pub(super) fn few(&mut self) -> String {
        match self.below(4) {
            0 if self.scope.has_inputs => "arg.few".to_owned(),
            1 if self.scope.has_inputs => "input.few".to_owned(),
            0..3 => format!("({} & 7)", self.index(1)),
            _ => format!("({}isize)", self.below(6)),
        }
    }

    /// A value within 7 of an end of its type.
    fn near(&mut self, end: &str, ty: &Ty) -> String {
        match self.below(3) {
            0 => format!("{ty}::{end}"),
            _ => format!("({ty}::{end} {} ({} as {ty}))", if end == "MAX" { "-" } else { "+" }, self.few()),
        }
    }

    /// An iterator over at most about 8 integers, mostly of the wanted type.
    pub(super) fn range(&mut self, wanted: Option<&Ty>) -> Option<Items> {
        self.repeat(3)?;
        let ty = &wanted.filter(|ty| ty.is_integer()).cloned().unwrap_or_else(|| self.integer_type());
        let dots = self.pick(&["..", "..", "..="]);
        Some(match self.below(14) {
            0 | 1 => Items::range(&format!("{}{ty}", self.below(3)), dots, &self.below(6).to_string(), ty),
            2 | 3 => {
                Items::range(&format!("({} as {ty})", self.below(3)), dots, &format!("({} as {ty})", self.few()), ty)
            }
            4 => Items::range(&format!("({} % 4)", self.index(1)), dots, &self.few(), &ISIZE),
            5 if self.scope.has_inputs => Items::range(&format!("i - {}", self.below(4)), dots, "i + 2", &ISIZE),
            6 if self.scope.has_inputs => Items::new("grid.axis(1)".to_owned(), Shape::Value(ISIZE)),
            7 | 8 => {
                let (end, dots) = (self.pick(&["MIN", "MAX", "MAX"]), self.pick(&["..", "..="]));
                Items::range(&self.near(end, ty), dots, &self.near(end, ty), ty)
            }
            9 => {
                let open = self.open_range(ty);
                self.shortened(open)
            }
            10 | 11 => self.long_range(ty),
            _ => {
                let (start, len) = (self.value(ty, 1), self.few());
                let range = Items::range("start", dots, &format!("start.saturating_add({len} as {ty})"), ty);
                Items { text: format!("({{ let start = {start}; {} }})", range.text), ..range }
            }
        })
    }

    /// A range with no end, which soon wraps around.
    pub(super) fn open_range(&mut self, ty: &Ty) -> Items {
        let start = if self.one_in(3) { self.value(ty, 1) } else { self.near("MAX", ty) };
        let items = Items::new(format!("({start}..)"), Shape::Value(ty.clone()));
        Items { is_exact: false, is_reversible: false, ..items }
    }

    /// A range that may span its type, with adapters that leave few of its items.
    fn long_range(&mut self, ty: &Ty) -> Items {
        let [start, end] =
            ["MIN", "MAX"].map(|end| if self.one_in(4) { self.value(ty, 1) } else { self.near(end, ty) });
        let (mut items, span) =
            (Items::range(&start, self.pick(&["..", "..="]), &end, ty), u64::MAX >> (64 - ty.bits()));
        if self.one_in(3) {
            items.text += ".rev()";
        }
        match self.below(3) {
            0 => return self.shortened(items),
            1 => items.text += &format!(".skip({}usize - {} as usize)", span, self.few()),
            _ => {
                let step = (span / self.random.u64(1..6)).saturating_add(self.random.u64(..2));
                items.text += &format!(".step_by({step}usize)");
            }
        }
        items.is_reversible = items.is_exact;
        items
    }

    /// The first few of many items.
    fn shortened(&mut self, mut items: Items) -> Items {
        match self.below(5) {
            0 => items.text += &format!(".step_by({})", self.pick(&[2, 3, 100, 255, 256, 257, 65537])),
            1 => items.text += &format!(".skip({})", self.pick(&[1, 2, 7, 255, 256, 70000])),
            _ => {}
        }
        items.text += &format!(".take({} as usize)", self.few());
        items.is_reversible = items.is_exact;
        items
    }

    pub(super) fn range_test(&mut self, depth: u32) -> String {
        let ty = self.type_where(|ty| matches!(ty, Ty::Integer(_) | Ty::Float(_))).expect("a program has integers");
        let range = format!("({}{}{})", self.value(&ty, depth), self.pick(&["..", "..="]), self.value(&ty, depth));
        if self.one_in(3) { range + ".is_empty()" } else { format!("{range}.contains(&{})", self.value(&ty, depth)) }
    }
}
