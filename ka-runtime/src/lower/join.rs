//! Merges the values that several paths bring to one point.

use rustc_hash::FxHashMap;

use super::node::{Cell, Node};
use crate::ir::{Builder, Op, StmtKind, Type, Value, Var};

/// A variable that carries one IR value from each path to the join.
struct Port {
    var: Var,
    /// The value that every path has given, if there is one and it is visible after the join.
    common: Option<Value>,
}

pub struct Join {
    /// Values from this one on are made inside the paths.
    first_inner: Value,
    /// The same for variables.
    first_inner_var: usize,
    /// The shape of the result. Each of its values is the number of a port.
    merged: Option<Node>,
    ports: Vec<Port>,
}

impl Join {
    pub fn new(ir: &Builder) -> Self {
        Self {
            first_inner: Value::new(ir.kernel.values.len()),
            first_inner_var: ir.kernel.vars.len(),
            merged: None,
            ports: Vec::new(),
        }
    }

    pub fn is_reached(&self) -> bool {
        self.merged.is_some()
    }

    /// The form of the values that have arrived. Its cells mean nothing outside the join.
    pub fn form(&self) -> Node {
        self.merged.clone().unwrap_or(Node::NOTHING)
    }

    /// Ends a path with a value. Gives `None` if it cannot be merged with those of the other paths.
    pub fn arrive(&mut self, ir: &mut Builder, value: &Node) -> Option<()> {
        let known = self.merged.take().unwrap_or(Node::NOTHING);
        let mut moved = FxHashMap::default();
        let value = value.map_cells(&mut |_, cell| self.move_out(ir, cell, &mut moved));
        self.merged = Some(self.merge(ir, &known, &value, false)?);
        Some(())
    }

    /// `if c { &mut (a + 1) }` keeps its temporary alive after the join, so that needs a variable outside the paths.
    fn move_out(&mut self, ir: &mut Builder, cell: &Cell, moved: &mut FxHashMap<Var, Var>) -> Cell {
        match cell {
            Cell::Var(var) if var.index() >= self.first_inner_var => {
                Cell::Var(*moved.entry(*var).or_insert_with(|| {
                    let value = ir.get(*var);
                    let port = self.open_port(ir, value);
                    self.ports[port.index()].var
                }))
            }
            Cell::Choice(index, cells) => {
                Cell::Choice(*index, cells.iter().map(|cell| self.move_out(ir, cell, moved)).collect())
            }
            _ => cell.clone(),
        }
    }

    /// Declares the variables. It comes before the statement that holds the paths.
    pub fn declare(&self, ir: &mut Builder) {
        for port in &self.ports {
            let zero = ir.constant(ir.kernel.vars[port.var.index()], 0);
            ir.push(StmtKind::Declare(port.var, zero));
        }
    }

    /// The merged value, if any path arrived.
    pub fn finish(self, ir: &mut Builder) -> Option<Node> {
        let values: Vec<Value> =
            self.ports.iter().map(|port| port.common.unwrap_or_else(|| ir.get(port.var))).collect();
        Some(self.merged?.map_cells(&mut |_, cell| cell.map_values(&mut |port| values[port.index()])))
    }

    /// `are_places` says that both are behind a reference.
    fn merge(&mut self, ir: &mut Builder, known: &Node, new: &Node, are_places: bool) -> Option<Node> {
        Some(match (known, new) {
            (_, Node::Missing(_)) if are_places && let Some(new) = known.absent() => {
                self.merge(ir, known, &new, true)?
            }
            (Node::Missing(_), _) if are_places && let Some(known) = new.absent() => {
                self.merge(ir, &known, new, true)?
            }
            (Node::Missing(None), Node::Missing(_)) => new.clone(),
            (_, Node::Missing(_)) => known.clone(),
            (Node::Missing(_), _) => {
                new.map_cells(&mut |_, cell| cell.map_values(&mut |value| self.open_port(ir, value)))
            }
            (Node::Scalar(primitive, known), Node::Scalar(_, new)) => {
                Node::Scalar(*primitive, self.merge_cell(ir, known, new))
            }
            _ if !known.has_root_of(new) => return None,
            _ => {
                let are_places = are_places || known.depth() > 0;
                let parts =
                    known.parts().iter().zip(new.parts()).map(|(known, new)| self.merge(ir, known, new, are_places));
                known.with_parts(parts.collect::<Option<Vec<_>>>()?)
            }
        })
    }

    fn merge_cell(&mut self, ir: &mut Builder, known: &Cell, new: &Cell) -> Cell {
        if let (Cell::Value(number), Cell::Value(value)) = (known, new) {
            let port = &mut self.ports[number.index()];
            port.common = port.common.filter(|common| common == value);
            ir.push(StmtKind::Set(port.var, *value));
            return known.clone();
        }
        // References to different places. The selector stays zero on every other path.
        let one = ir.integer(Type::I32, 1);
        let selector = self.open_port(ir, one);
        self.ports[selector.index()].common = None;
        let new = new.map_values(&mut |value| self.open_port(ir, value));
        Cell::Choice(selector, [known.clone(), new].into())
    }

    fn open_port(&mut self, ir: &mut Builder, value: Value) -> Value {
        let is_visible = value < self.first_inner || matches!(ir.kernel.op(value), Op::Const(_));
        let var = ir.var(ir.kernel.ty(value));
        ir.push(StmtKind::Set(var, value));
        self.ports.push(Port { var, common: is_visible.then_some(value) });
        Value::new(self.ports.len() - 1)
    }
}
