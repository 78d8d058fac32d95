//! Types with references in them, which only patterns take apart.

use super::scope::Access;
use super::types::Ty;

#[derive(Clone, PartialEq)]
pub enum Shape {
    Value(Ty),
    /// To a value or to another reference.
    Reference(Access, Box<Shape>),
    Pair(Box<Shape>, Box<Shape>),
    Optional(Box<Shape>),
}

impl Shape {
    pub fn pair(first: Self, second: Self) -> Self {
        match (first, second) {
            (Self::Value(first), Self::Value(second)) => Self::Value(Ty::Tuple(first.into(), second.into())),
            (first, second) => Self::Pair(first.into(), second.into()),
        }
    }

    pub fn borrowed(self, access: Access) -> Self {
        Self::Reference(access, self.into())
    }

    /// The levels of reference from the outermost in, and the type behind them.
    pub fn referent(&self) -> Option<(Vec<Access>, &Ty)> {
        match self {
            Self::Value(ty) => Some((Vec::new(), ty)),
            Self::Reference(access, inner) => {
                inner.referent().map(|(levels, ty)| ([vec![*access], levels].concat(), ty))
            }
            _ => None,
        }
    }
}
