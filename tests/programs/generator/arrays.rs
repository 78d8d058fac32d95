//! The methods of arrays and slices.

use super::Generator;
use super::places::Place;
use super::scope::Access;
use super::types::{Ty, USIZE};

impl Generator {
    /// An array or a slice, with its entry and its length.
    pub(super) fn sequence(&mut self, entry: Option<&Ty>, access: Access) -> Option<(Place, Ty, usize)> {
        let fits = |ty: &Ty| ty.sequence().is_some_and(|(found, _)| entry.is_none_or(|entry| *entry == found));
        let place = self.place(access, fits)?;
        let (entry, len) = place.ty.sequence()?;
        Some((place, entry, len))
    }

    pub(super) fn array(&mut self, entry: &Ty, len: usize, depth: u32) -> Option<String> {
        let ty = Ty::Array(entry.clone().into(), len);
        Some(match (len, self.below(2)) {
            (..=6, 0) => {
                format!(
                    "({{ let all: {ty} = std::array::from_fn({}); all }})",
                    self.repeated(len, &USIZE, entry, depth)
                )
            }
            (..=6, _) => format!("{}.map({})", self.value(&ty, depth), self.repeated(len, entry, entry, depth)),
            _ => return None,
        })
    }

    /// An `Option` of a reference to an entry, and the entry's type. The array stays borrowed until the scope ends.
    pub(super) fn entry_of(&mut self, entry: Option<&Ty>) -> Option<(String, Ty)> {
        let (place, entry, len) = self.sequence(entry, Access::Read)?;
        self.borrow(place.variable, Access::Read);
        let call = match self.below(5) {
            0 => "first()".to_owned(),
            1 => "last()".to_owned(),
            2 => format!("get({})", self.value(&USIZE, 1)),
            _ => format!("get({})", self.array_index(len + 1)),
        };
        Some((format!("{}.{call}", place.text), entry))
    }

    pub(super) fn array_test(&mut self, depth: u32) -> Option<String> {
        let (place, entry, _) = self.sequence(None, Access::Read)?;
        if self.one_in(4) {
            return Some(format!("{}.is_empty()", place.text));
        }
        self.require_equals(&entry)?;
        let wanted = self.borrowing(&place, Access::Read, |this| this.value(&entry, depth));
        Some(format!("{}.contains(&{wanted})", place.text))
    }

    /// A statement that changes an array in place.
    pub(super) fn rearrangement(&mut self) -> Option<String> {
        let (place, entry, len) = self.sequence(None, Access::Write)?;
        let call = self.borrowing(&place, Access::Write, |this| {
            Some(match this.below(8) {
                0 => format!("fill({})", this.value(&entry, 1)),
                1 | 2 if len > 0 => format!("swap({}, {})", this.array_index(len), this.array_index(len)),
                3 => "reverse()".to_owned(),
                _ => this.sort(&entry, len)?,
            })
        })?;
        Some(format!("{}.{call};\n", place.text))
    }

    fn sort(&mut self, entry: &Ty, len: usize) -> Option<String> {
        // A sort takes quadratic time, and that of a short array as much code.
        self.repeat((len * len / 2).max(1).ilog2()).filter(|()| len <= 6 || len > 32)?;
        self.budget -= len.min(6) as i32;
        Some(match self.below(4) {
            // Which of equal entries an unstable sort puts first must not show.
            0 if entry.is_totally_ordered() => "sort_unstable()".to_owned(),
            0 | 1 => self.require_total_order(entry).map(|()| "sort()".to_owned())?,
            2 => format!("sort_by({})", self.comparator(entry)),
            _ => format!("sort_by_key({})", self.key(entry)),
        })
    }
}
