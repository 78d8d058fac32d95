//! Values and places while a kernel is lowered.
//!
//! Both are trees whose shape is known and whose leaves are scalars. In a value every leaf is an IR value; in a
//! place the leaves say where each scalar is stored.

use std::rc::Rc;

use ka_syntax::Primitive;

use super::closure::ClosureCode;
use super::holes::Hole;
use super::iterate::Adapter;
use super::view::ViewNode;
use crate::ir::{Address, SlotId, TableId, Type, Value, Var};
use crate::twin::CalleeFn;
use crate::types::{Declaration, RecordKind, Ty};

#[derive(Clone)]
pub enum Node {
    Scalar(Primitive, Cell),
    Group(Kind, Rc<[Node]>),
    View(Rc<ViewNode>),
    /// The tag of a struct, the fields of a variant that the enum cannot be holding, or a variable with no value.
    Missing(Option<Hole>),
}

#[derive(Clone)]
pub enum Kind {
    Tuple,
    Array,
    /// An array of this length in slots or tables. Its one part is any entry, once its cells are given the index.
    Indexed(usize),
    /// The tag, then a tuple for each variant.
    Record(&'static Declaration),
    /// Its one part is the place that it refers to.
    Reference,
    /// Its parts are what it captures.
    Closure(Rc<ClosureCode>),
    Function(CalleeFn),
    /// Its parts are the adapter's arguments.
    Iterator(Adapter),
}

/// Where a scalar is.
#[derive(Clone, PartialEq)]
pub enum Cell {
    Value(Value),
    /// The copy of a scalar that the host passed behind a reference, and would not see a write to.
    Host(Value),
    Var(Var),
    Slot(SlotId, Value),
    Table(TableId, Value),
    Element(Address),
    /// Among the cells of a choice, one in a variant that its enum has no room for, and so never holds.
    Absent,
    /// The one of several cells that an `I32` picks.
    Choice(Value, Rc<[Cell]>),
}

/// The IR type that holds a primitive. Narrow integers are kept extended by their own sign.
pub fn ir_type(primitive: Primitive) -> Type {
    match primitive {
        Primitive::Bool => Type::Bool,
        _ => crate::types::stored(primitive).value_type(),
    }
}

impl Kind {
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Indexed(a), Self::Indexed(b)) => a == b,
            (Self::Closure(a), Self::Closure(b)) => Rc::ptr_eq(a, b),
            // Two functions have one type once they are coerced to pointers.
            (Self::Function(a), Self::Function(b)) => std::ptr::fn_addr_eq(*a, *b),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Cell {
    pub fn map_values(&self, map: &mut impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Value(value) => Self::Value(map(*value)),
            Self::Host(value) => Self::Host(map(*value)),
            Self::Var(_) | Self::Absent => self.clone(),
            Self::Slot(slot, index) => Self::Slot(*slot, map(*index)),
            Self::Table(table, index) => Self::Table(*table, map(*index)),
            Self::Element(address) => Self::Element(Address { index: map(address.index), ..*address }),
            Self::Choice(index, cells) => {
                Self::choice(map(*index), cells.iter().map(|cell| cell.map_values(map)).collect())
            }
        }
    }

    pub fn choice(index: Value, cells: Rc<[Cell]>) -> Self {
        if cells.iter().all(|cell| *cell == cells[0]) { cells[0].clone() } else { Self::Choice(index, cells) }
    }

    /// Whether `test` holds for this cell or one that it may pick.
    pub fn may_be(&self, test: &impl Fn(&Self) -> bool) -> bool {
        if let Self::Choice(_, cells) = self { cells.iter().any(|cell| cell.may_be(test)) } else { test(self) }
    }

    /// Whether it is part of a temporary, which gets storage only when something may change it.
    pub fn is_temporary(&self) -> bool {
        match self {
            Self::Value(_) | Self::Table(..) => true,
            Self::Choice(_, cells) => cells.iter().all(Self::is_temporary),
            _ => false,
        }
    }
}

impl Node {
    pub const NOTHING: Self = Self::Missing(None);

    pub fn scalar(primitive: Primitive, value: Value) -> Self {
        Self::Scalar(primitive, Cell::Value(value))
    }

    pub fn group(kind: Kind, parts: impl IntoIterator<Item = Self>) -> Self {
        Self::Group(kind, parts.into_iter().collect())
    }

    pub fn tuple(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::group(Kind::Tuple, parts)
    }

    pub fn unit() -> Self {
        Self::tuple([])
    }

    pub fn reference(self) -> Self {
        Self::group(Kind::Reference, [self])
    }

    /// What one reference refers to.
    pub fn referent(&self) -> Option<&Self> {
        if let Self::Group(Kind::Reference, parts) = self { parts.first() } else { None }
    }

    /// What is behind any number of references.
    pub fn target(&self) -> &Self {
        self.referent().map_or(self, Self::target)
    }

    /// How many references lead to the target.
    pub fn depth(&self) -> usize {
        self.referent().map_or(0, |inner| 1 + inner.depth())
    }

    /// This value without the references that its type lacks, which has `depth` of them.
    pub fn at_depth(&self, depth: usize) -> &Self {
        self.referent().filter(|_| self.depth() > depth).map_or(self, |inner| inner.at_depth(depth))
    }

    pub fn parts(&self) -> &[Self] {
        if let Self::Group(_, parts) = self { parts } else { &[] }
    }

    /// A group of the same kind with other parts.
    pub fn with_parts(&self, parts: impl IntoIterator<Item = Self>) -> Self {
        if let Self::Group(kind, _) = self { Self::group(kind.clone(), parts) } else { self.clone() }
    }

    /// The IR value of a scalar value.
    pub fn as_value(&self) -> Option<Value> {
        if let Self::Scalar(_, Cell::Value(value)) = self { Some(*value) } else { None }
    }

    /// Whether the two are alike, leaving aside their cells and what their parts are.
    pub fn has_root_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(..), Self::Scalar(..)) | (Self::Missing(_), Self::Missing(_)) => true,
            (Self::Group(a, these), Self::Group(b, those)) => a.is_same(b) && these.len() == those.len(),
            (Self::View(a), Self::View(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Whether the two differ only in their cells.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        self.has_root_of(other) && self.parts().iter().zip(other.parts()).all(|(a, b)| a.has_shape_of(b))
    }

    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(_, a), Self::Scalar(_, b)) => a == b,
            _ => self.has_root_of(other) && self.parts().iter().zip(other.parts()).all(|(a, b)| a.is_identical(b)),
        }
    }

    pub fn has_cell(&self, test: &impl Fn(&Cell) -> bool) -> bool {
        if let Self::Scalar(_, cell) = self { test(cell) } else { self.parts().iter().any(|part| part.has_cell(test)) }
    }

    /// Whether it holds a reference that is read through an index, which is unchecked in a variant that is not held.
    pub fn refers_to_memory(&self) -> bool {
        let is_indexed = |cell: &Cell| matches!(cell, Cell::Slot(..) | Cell::Table(..) | Cell::Element(_));
        match self.referent() {
            Some(target) => target.has_cell(&|cell| cell.may_be(&is_indexed)),
            None => self.parts().iter().any(Self::refers_to_memory),
        }
    }

    /// If this is part of a variable, what stands for the same part of another that has no room for it.
    pub fn absent(&self) -> Option<Self> {
        match self {
            _ if self.depth() > 0 || !self.has_cell(&|cell| !cell.is_temporary()) => None,
            Self::Scalar(primitive, _) => Some(Self::Scalar(*primitive, Cell::Absent)),
            _ => Some(self.with_parts(self.parts().iter().map(|_| Self::NOTHING))),
        }
    }

    /// How many nodes a copy of it has.
    pub fn size(&self) -> usize {
        if self.depth() > 0 { 1 } else { 1 + self.parts().iter().map(Self::size).sum::<usize>() }
    }

    /// The fields of a tuple, a struct or a range.
    pub fn fields(&self) -> &[Self] {
        match self {
            Self::Group(Kind::Record(_), parts) => parts[1].parts(),
            _ => self.parts(),
        }
    }

    pub fn is_iterator(&self) -> bool {
        match self {
            Self::Group(Kind::Record(record), _) => {
                matches!(record.kind, RecordKind::Range | RecordKind::InclusiveRange | RecordKind::OpenRange)
            }
            _ => matches!(self, Self::Group(Kind::Iterator(_), _)),
        }
    }

    /// The length of an array.
    pub fn len(&self) -> Option<usize> {
        match self {
            Self::Group(Kind::Array, parts) => Some(parts.len()),
            Self::Group(Kind::Indexed(len), _) => Some(*len),
            _ => None,
        }
    }

    /// The same tree with other cells, behind references too.
    pub fn map_cells(&self, map: &mut impl FnMut(Primitive, &Cell) -> Cell) -> Self {
        match self {
            Self::Scalar(primitive, cell) => Self::Scalar(*primitive, map(*primitive, cell)),
            Self::Group(kind, parts) => Self::group(kind.clone(), parts.iter().map(|part| part.map_cells(map))),
            Self::View(_) | Self::Missing(_) => self.clone(),
        }
    }

    /// How many scalars it holds, if it holds nothing else and `test` is true of each cell.
    pub fn plain_size(&self, test: &impl Fn(&Cell) -> bool) -> Option<usize> {
        match self {
            Self::Scalar(_, cell) => test(cell).then_some(1),
            Self::Group(Kind::Tuple | Kind::Array | Kind::Record(_), parts) => {
                parts.iter().map(|part| part.plain_size(test)).sum()
            }
            Self::Missing(_) => Some(0),
            _ => None,
        }
    }

    /// A node of a type made of scalars alone, with cells from `cell` in the order of the type's layout.
    pub fn of_type(ty: &Ty, cell: &mut impl FnMut(Primitive) -> Cell) -> Option<Self> {
        let mut all = |kind, types: &mut dyn Iterator<Item = &Ty>| {
            Some(Self::Group(kind, types.map(|ty| Self::of_type(ty, cell)).collect::<Option<_>>()?))
        };
        match ty {
            Ty::Scalar(primitive) => Some(Self::Scalar(*primitive, cell(*primitive))),
            Ty::Tuple(parts) => all(Kind::Tuple, &mut parts.iter()),
            Ty::Array(part, len) => all(Kind::Array, &mut std::iter::repeat_n(&**part, *len)),
            Ty::Record(declaration, variants) => {
                let is_enum = declaration.kind == RecordKind::Enum;
                let mut parts =
                    vec![if is_enum { Self::Scalar(Primitive::U32, cell(Primitive::U32)) } else { Self::NOTHING }];
                for fields in variants {
                    parts.push(Self::of_type(&Ty::Tuple(fields.clone()), cell)?);
                }
                Some(Self::group(Kind::Record(declaration), parts))
            }
            Ty::Reference(..) | Ty::View(..) | Ty::Function(..) => None,
        }
    }
}
