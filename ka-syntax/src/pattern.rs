//! Patterns.

use serde::{Deserialize, Serialize};

use crate::{Expr, Literal, Local, Site};

/// Rust's patterns, and the left sides of assignments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Pattern {
    /// `_`.
    Any,
    /// Binds a variable to a value that the inner pattern matches. Under a `&` pattern, a site has its type.
    Bind(Local, Binding, Option<Site>, Box<Pattern>),
    /// Assigns to a place. If a closure may have consumed the place, a site says whether its type is `Copy`.
    Place(Expr, Option<Site>),
    /// A literal, of the matched value's type.
    Literal(Literal),
    /// A constant.
    Constant(Site),
    /// A range between literals or constants; true if it includes its end.
    Range(Option<Box<Pattern>>, Option<Box<Pattern>>, bool),
    /// `&` or `&mut`.
    Reference(Box<Pattern>),
    /// A tuple or an array, or with a name a tuple struct or a variant.
    Sequence(Option<RecordPath>, Sequence),
    /// A struct or a variant, and the fields that are named.
    Record(RecordPath, Vec<(String, Pattern)>),
    /// Alternatives.
    Or(Vec<Pattern>),
}

/// The path of a struct or a variant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordPath {
    /// Its last name.
    pub name: String,
    /// Says which variant it is, where an import may have renamed it.
    pub site: Option<Site>,
    /// Whether neither braces nor parentheses follow it, so that it may be a constant.
    pub is_alone: bool,
}

/// How a variable is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Binding {
    /// `x`.
    Plain,
    /// `mut x`.
    Mutable,
    /// `ref x`.
    Reference,
    /// `ref mut x`.
    MutableReference,
    /// A variable of the host that `func!` has borrowed. The value is behind exactly one more reference.
    Borrowed,
}

/// Patterns for the parts of a value, by their places.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sequence {
    /// One pattern for each part, except that the one at `rest` takes all that the others leave.
    pub parts: Vec<Pattern>,
    /// The place of `..`.
    pub rest: Option<u32>,
}

impl Pattern {
    fn parts_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Bind(.., inner) | Self::Reference(inner) => vec![inner],
            Self::Sequence(_, Sequence { parts, .. }) | Self::Or(parts) => parts.iter_mut().collect(),
            Self::Record(_, fields) => fields.iter_mut().map(|(_, field)| field).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `test` holds for this pattern or one inside it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Bind(.., inner) | Self::Reference(inner) => inner.any(test),
                Self::Sequence(_, Sequence { parts, .. }) | Self::Or(parts) => parts.iter().any(|part| part.any(test)),
                Self::Record(_, fields) => fields.iter().any(|(_, field)| field.any(test)),
                _ => false,
            }
    }

    /// Whether a variable is bound inside one of several alternatives.
    pub fn binds_in_alternatives(&self) -> bool {
        self.any(&|part| matches!(part, Self::Or(_)) && part.any(&|inner| matches!(inner, Self::Bind(..))))
    }

    /// Patterns without alternatives that match the same values in the same order, unless there are over `limit`.
    pub fn alternatives(&self, limit: usize) -> Option<Vec<Self>> {
        let mut all = Vec::new();
        if let Self::Or(cases) = self {
            for case in cases {
                all.extend(case.alternatives(limit.checked_sub(all.len())?)?);
            }
            return (all.len() <= limit).then_some(all);
        }
        all.push(self.clone());
        for (place, part) in self.clone().parts_mut().into_iter().enumerate() {
            let choices = part.alternatives(limit / all.len())?;
            let with = |whole: &Self, choice: &Self| {
                let mut whole = whole.clone();
                *whole.parts_mut()[place] = choice.clone();
                whole
            };
            all = all.iter().flat_map(|whole| choices.iter().map(|choice| with(whole, choice))).collect();
        }
        Some(all)
    }
}
