//! Reading, writing and indexing places.

use std::rc::Rc;

use ka_syntax::Primitive;

use super::node::{Cell, Kind, Node, ir_type};
use super::{CheckKind, Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Op, Slot, StmtKind, Table, Type, Value};
use crate::types::RecordKind;

/// An array of more scalars than this lives in slots. A smaller one lives in variables, which an index selects among.
const MOST_VARS: usize = 32;
/// A constant array of more entries than this is looked up in a table.
const MOST_SELECTED_CONSTANTS: usize = 4;
/// The most scalars that an item's arrays can hold in all.
pub const MOST_LOCAL_SCALARS: usize = 1 << 16;

pub const CHOOSES_ARRAYS: &str =
    "a kernel cannot choose between arrays or functions at run time; move the code that uses them into each branch";
pub const ASSIGNS_REFERENCE: &str =
    "a variable that holds a reference, an array or a closure cannot be assigned to in a kernel; keep an index in it";

/// Slots and tables hold no `Bool`.
fn entry_type(primitive: Primitive) -> Type {
    if primitive == Primitive::Bool { Type::I32 } else { ir_type(primitive) }
}

impl Lowerer<'_> {
    /// The value in a place. References in it are copied, not followed.
    pub(super) fn read(&mut self, place: &Node) -> Node {
        match place {
            Node::Scalar(primitive, cell) => Node::scalar(*primitive, self.read_cell(*primitive, cell)),
            Node::Group(Kind::Indexed(len), _) => {
                let entries = (0..*len).map(|number| {
                    let entry = self.entry(place, number);
                    self.read(&entry)
                });
                Node::group(Kind::Array, entries)
            }
            Node::Group(Kind::Record(_), parts) if let Some(tag) = self.tag(place) => {
                let variants: Vec<Node> = parts[1..].iter().map(|part| self.read(part)).collect();
                place.with_parts([Node::scalar(Primitive::U32, tag)].into_iter().chain(variants))
            }
            Node::Group(Kind::Reference, _) | Node::View(_) | Node::Missing(_) => place.clone(),
            Node::Group(_, parts) => place.with_parts(parts.iter().map(|part| self.read(part))),
        }
    }

    /// Which variant an enum holds.
    pub(super) fn tag(&mut self, record: &Node) -> Option<Value> {
        let [Node::Scalar(_, cell), variants @ ..] = record.parts() else { return None };
        let tag = self.read_cell(Primitive::U32, cell);
        // Memory may hold any bits.
        let is_trusted = !matches!(cell, Cell::Element(_) | Cell::Choice(..));
        Some(if is_trusted { tag } else { self.ir.binary_with(BinaryOp::MinUnsigned, tag, variants.len() as i64 - 1) })
    }

    pub(super) fn read_cell(&mut self, primitive: Primitive, cell: &Cell) -> Value {
        let stored = match cell {
            Cell::Value(value) | Cell::Host(value) => return *value,
            Cell::Var(var) => return self.ir.get(*var),
            Cell::Absent => return self.ir.constant(ir_type(primitive), 0),
            Cell::Choice(index, cells) => return self.read_choice(primitive, *index, cells),
            Cell::Slot(slot, index) => self.ir.value(entry_type(primitive), Op::GetSlot(*slot, *index)),
            Cell::Table(table, index) => self.ir.value(entry_type(primitive), Op::Lookup(*table, *index)),
            Cell::Element(address) => self.ir.load(*address),
        };
        match primitive {
            Primitive::Bool => self.ir.compare_with(CompareOp::Ne, stored, 0),
            Primitive::Signed(_) if matches!(cell, Cell::Element(_)) => self.wrap(primitive, stored),
            _ => stored,
        }
    }

    fn read_choice(&mut self, primitive: Primitive, index: Value, cells: &[Cell]) -> Value {
        if cells.iter().all(|cell| matches!(cell, Cell::Value(_) | Cell::Host(_) | Cell::Var(_) | Cell::Absent)) {
            let first = self.read_cell(primitive, &cells[0]);
            return (1..).zip(&cells[1..]).fold(first, |others, (number, cell)| {
                let (is_chosen, value) =
                    (self.ir.compare_with(CompareOp::Eq, index, number), self.read_cell(primitive, cell));
                self.ir.select(is_chosen, value, others)
            });
        }
        // An address that was not chosen may be out of bounds.
        let zero = self.ir.constant(ir_type(primitive), 0);
        let result = self.ir.declare(zero);
        for (number, cell) in (0..).zip(cells) {
            let (is_chosen, mark) = (self.ir.compare_with(CompareOp::Eq, index, number), self.ir.mark());
            let value = self.read_cell(primitive, cell);
            self.ir.push(StmtKind::Set(result, value));
            let then = self.ir.take(mark);
            self.ir.branch(is_chosen, then, Vec::new());
        }
        self.ir.get(result)
    }

    /// Writes a value to a place.
    pub(super) fn write(&mut self, place: &Node, value: &Node) -> Flow<()> {
        match (place, value) {
            (_, Node::Missing(_)) => Ok(()),
            (Node::Missing(hole), _) => self.make_room(*hole, value),
            (Node::Scalar(primitive, cell), Node::Scalar(_, Cell::Value(value))) => {
                self.write_cell(*primitive, cell, *value)
            }
            (Node::Group(Kind::Indexed(len), _), Node::Group(Kind::Array, entries)) => {
                self.write_entries(place, *len, entries)
            }
            (Node::Group(Kind::Record(declaration), places), Node::Group(_, values))
                if declaration.kind == RecordKind::Enum && lacks_room(&places[1..], &values[1..]) =>
            {
                self.fail(ASSIGNS_REFERENCE)
            }
            (Node::Group(kind, places), Node::Group(_, values))
                if place.has_root_of(value) && !matches!(kind, Kind::Reference) =>
            {
                places.iter().zip(values.iter()).try_for_each(|(place, value)| self.write(place, value))
            }
            _ => self.fail(ASSIGNS_REFERENCE),
        }
    }

    fn write_entries(&mut self, array: &Node, len: usize, entries: &[Node]) -> Flow<()> {
        if len < 2 || !entries.iter().all(|entry| entry.is_identical(&entries[0])) {
            return entries.iter().enumerate().try_for_each(|(number, entry)| {
                let place = self.entry(array, number);
                self.write(&place, entry)
            });
        }
        let (start, end) = (self.ir.integer(Type::I32, 0), self.ir.integer(Type::I32, len as i64));
        let (counter, label, mark) = (self.ir.counter(start, end, true), self.ir.label(), self.ir.mark());
        let place = self.entry_at(array, counter.value)?;
        self.write(&place, &entries[0])?;
        let body = self.ir.take(mark);
        self.ir.push(StmtKind::Loop { label, counter: Some(counter), body });
        Ok(())
    }

    fn write_cell(&mut self, primitive: Primitive, cell: &Cell, value: Value) -> Flow<()> {
        let mut stored = || if primitive == Primitive::Bool { self.bool_to_integer(value, Type::I32) } else { value };
        let statement = match cell {
            Cell::Var(var) => StmtKind::Set(*var, value),
            Cell::Slot(slot, index) => StmtKind::SetSlot { slot: *slot, index: *index, value: stored() },
            Cell::Element(address) => StmtKind::Store(*address, stored()),
            Cell::Choice(index, cells) => {
                for (number, cell) in (0..).zip(cells.iter()) {
                    let (is_chosen, mark) = (self.ir.compare_with(CompareOp::Eq, *index, number), self.ir.mark());
                    self.write_cell(primitive, cell, value)?;
                    let then = self.ir.take(mark);
                    self.ir.branch(is_chosen, then, Vec::new());
                }
                return Ok(());
            }
            Cell::Absent => return Ok(()),
            Cell::Host(_) | Cell::Value(_) | Cell::Table(..) => {
                return self.fail("a kernel cannot change a variable of the host; write results to a `&mut View`");
            }
        };
        self.ir.push(statement);
        Ok(())
    }

    /// A place that holds what the node does and can be written. What has storage already keeps it.
    pub(super) fn allocate(&mut self, node: &Node) -> Flow {
        Ok(match node {
            Node::Scalar(primitive, cell) if cell.is_temporary() => {
                let value = self.read_cell(*primitive, cell);
                Node::Scalar(*primitive, Cell::Var(self.ir.declare(value)))
            }
            Node::Group(Kind::Array, _)
                if node.plain_size(&Cell::is_temporary).is_some_and(|size| size > MOST_VARS) =>
            {
                let (place, value) = (self.slots_for(node, 1)?, self.read(node));
                self.write(&place, &value)?;
                place
            }
            Node::Group(Kind::Indexed(_), entry) if entry[0].has_cell(&Cell::is_temporary) => {
                let value = self.read(node);
                self.allocate(&value)?
            }
            Node::Missing(hole) => {
                self.holes.stored.extend(*hole);
                node.clone()
            }
            Node::Group(Kind::Reference | Kind::Indexed(_), _) | Node::Scalar(..) | Node::View(_) => node.clone(),
            Node::Group(_, parts) => {
                node.with_parts(parts.iter().map(|part| self.allocate(part)).collect::<Flow<Vec<_>>>()?)
            }
        })
    }

    /// A place shaped like `value`, in slots with room for `count` such values.
    fn slots_for(&mut self, value: &Node, count: usize) -> Flow {
        Ok(match value {
            Node::Scalar(primitive, _) => {
                self.local_scalars += count;
                if self.local_scalars > MOST_LOCAL_SCALARS {
                    return self
                        .fail(format!("an item's arrays can hold {MOST_LOCAL_SCALARS} scalars in all; use a `View`"));
                }
                let slot = self.ir.slot(Slot { ty: entry_type(*primitive), len: count as u32 });
                Node::Scalar(*primitive, Cell::Slot(slot, self.ir.integer(Type::I32, 0)))
            }
            Node::Group(Kind::Array, entries) if let Some(first) = entries.first() => {
                Node::group(Kind::Indexed(entries.len()), [self.slots_for(first, count * entries.len())?])
            }
            Node::Group(_, parts) => {
                value.with_parts(parts.iter().map(|part| self.slots_for(part, count)).collect::<Flow<Vec<_>>>()?)
            }
            Node::View(_) | Node::Missing(_) => self.allocate(value)?,
        })
    }

    /// A place that holds these constants, one after another, in tables.
    fn tables_for(&mut self, values: &[&Node]) -> Node {
        match values[0] {
            Node::Scalar(primitive, _) => {
                let bits = values.iter().map(|value| value.as_value().and_then(|value| self.ir.kernel.constant(value)));
                let table = Table { ty: entry_type(*primitive), bits: bits.map(Option::unwrap_or_default).collect() };
                Node::Scalar(*primitive, Cell::Table(self.ir.table(table), self.ir.integer(Type::I32, 0)))
            }
            Node::Group(Kind::Array, entries) if !entries.is_empty() => {
                let all: Vec<&Node> = values.iter().flat_map(|value| value.parts()).collect();
                Node::group(Kind::Indexed(entries.len()), [self.tables_for(&all)])
            }
            first @ Node::Group(_, parts) => {
                first.with_parts((0..parts.len()).map(|place| {
                    self.tables_for(&values.iter().map(|value| &value.parts()[place]).collect::<Vec<_>>())
                }))
            }
            other => other.clone(),
        }
    }

    /// The entry of an array at a place known to be within it.
    pub(super) fn entry(&mut self, array: &Node, number: usize) -> Node {
        match array {
            Node::Group(Kind::Indexed(len), entry) => {
                let index = self.ir.integer(Type::I32, number as i64);
                entry[0].map_cells(&mut |_, cell| self.step_into(cell, *len, index))
            }
            _ => array.parts()[number].clone(),
        }
    }

    fn step_into(&mut self, cell: &Cell, len: usize, index: Value) -> Cell {
        if let Cell::Choice(chosen, cells) = cell {
            return Cell::Choice(*chosen, cells.iter().map(|cell| self.step_into(cell, len, index)).collect());
        }
        cell.map_values(&mut |outer| {
            let start = self.ir.binary_with(BinaryOp::Mul, outer, len as i64);
            self.ir.binary(BinaryOp::Add, start, index)
        })
    }

    /// The entry of an array at a `usize` index, which is checked.
    pub(super) fn checked_entry(&mut self, array: &Node, index: Value) -> Flow {
        let Some(len) = array.len() else { return self.fail("only arrays and views can be indexed") };
        let ok = self.ir.compare_with(CompareOp::LtUnsigned, index, len as i64);
        self.check(ok, CheckKind::ArrayBounds { len }, &[index])?;
        if len == 0 {
            return self.end_item();
        }
        let index = self.ir.resize(index, Type::I32, false);
        self.entry_at(array, index)
    }

    /// The entry of an array at an `I32` index known to be within it.
    pub(super) fn entry_at(&mut self, array: &Node, index: Value) -> Flow {
        if let Some(number) = self.ir.kernel.constant(index) {
            return Ok(self.entry(array, number as usize));
        }
        let Node::Group(Kind::Array, entries) = array else {
            let len = array.len().unwrap_or_default();
            return Ok(array.parts()[0].map_cells(&mut |_, cell| self.step_into(cell, len, index)));
        };
        if let Some((_, tables)) = self.constants.tables.get(&entries.as_ptr()) {
            return self.entry_at(&tables.clone(), index);
        }
        let is_constant = |cell: &Cell| matches!(cell, Cell::Value(value) if self.ir.kernel.constant(*value).is_some());
        let is_regular = || entries.iter().all(|entry| entry.has_shape_of(&entries[0]));
        let stored =
            if entries.len() > MOST_SELECTED_CONSTANTS && array.plain_size(&is_constant).is_some() && is_regular() {
                let tables = self.tables_for(&[array]);
                self.constants.tables.insert(entries.as_ptr(), (array.clone(), tables.clone()));
                tables
            } else if entries.len() > 2 * MOST_VARS
                && array.plain_size(&Cell::is_temporary).is_some_and(|size| size > MOST_VARS)
            {
                self.allocate(array)?
            } else {
                let are_places = array.has_cell(&|cell| !cell.is_temporary());
                entries.iter().try_for_each(|entry| self.make_alike(&entries[0], entry, are_places))?;
                return choose(index, &entries.iter().collect::<Vec<_>>())
                    .map_or_else(|| self.fail(CHOOSES_ARRAYS), Ok);
            };
        self.entry_at(&stored, index)
    }
}

/// Whether one of the variables that a choice picks among has no room for a part of some values.
fn lacks_room(places: &[Node], values: &[Node]) -> bool {
    places.iter().zip(values).any(|pair| match pair {
        (_, Node::Missing(_)) | (Node::Group(Kind::Reference, _), _) => false,
        (Node::Scalar(_, cell), _) => cell.may_be(&|cell| *cell == Cell::Absent),
        (place, value) => lacks_room(place.parts(), value.parts()),
    })
}

/// The one of some nodes that an index picks, if they differ only in their cells.
fn choose(index: Value, options: &[&Node]) -> Option<Node> {
    let Some(model) = options.iter().find(|option| !matches!(option, Node::Missing(_))) else {
        return Some(
            options
                .iter()
                .find(|option| matches!(option, Node::Missing(Some(_))))
                .map_or(Node::NOTHING, |hole| (*hole).clone()),
        );
    };
    // What is missing is never looked at, so anything that cannot be written can stand in for it.
    let absent = options.iter().any(|option| matches!(option, Node::Missing(_))).then(|| model.absent()).flatten();
    let stand_in = absent.as_ref().unwrap_or(model);
    let options = options.iter().map(|option| if matches!(option, Node::Missing(_)) { stand_in } else { *option });
    match model {
        Node::Scalar(primitive, _) => {
            let cell = |option: &Node| if let Node::Scalar(_, cell) = option { Some(cell.clone()) } else { None };
            Some(Node::Scalar(*primitive, Cell::choice(index, options.map(cell).collect::<Option<Rc<_>>>()?)))
        }
        _ if !options.clone().all(|option| option.has_root_of(model)) => None,
        Node::Group(_, parts) => {
            let part =
                |place: usize| choose(index, &options.clone().map(|option| &option.parts()[place]).collect::<Vec<_>>());
            Some(model.with_parts((0..parts.len()).map(part).collect::<Option<Vec<_>>>()?))
        }
        _ => Some((*model).clone()),
    }
}
