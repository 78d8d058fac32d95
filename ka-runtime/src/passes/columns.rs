//! Takes the work that is the same in every row out of a kernel, so that it is done once for each column.

use rustc_hash::FxHashSet;

use super::bundle::Variance;
use super::rewrite::{Copier, Rewrite};
use super::uniformity::{Shape, Uniformity};
use crate::ir::{Address, Buffer, BufferId, Kernel, Layout, Op, Stmt, StmtKind, Stored, Type, Value, walk};

/// Two kernels that together do the work of one. Each has its buffers, and then some with a float for each column.
pub struct Columns {
    /// Runs on one row, and fills those buffers.
    pub first: Kernel,
    /// Runs on the whole grid, and reads them.
    pub rest: Kernel,
}

/// Splits a mapped kernel that is not cooperative, if all its items run to their end and read nothing that is written.
pub fn split_columns(kernel: &Kernel) -> Option<Columns> {
    let mut suits = !kernel.cooperative && !kernel.may_end_early();
    walk(&kernel.body, &mut |stmt| {
        suits &= match stmt.kind {
            StmtKind::Let(value) => {
                kernel.op(value).address().is_none_or(|it| !kernel.buffers[it.buffer.index()].writable)
            }
            StmtKind::SetSlot { .. } => false,
            _ => true,
        };
    });
    let kept = Some(kernel).filter(|_| suits).map(kept_values).filter(|kept| !kept.is_empty())?;
    let [first, rest] = [true, false].map(|is_first| {
        let mut splitter = Splitter { copier: Copier::new(kernel), kept: &kept, is_first };
        splitter.copier.ir.kernel.buffers.extend(kept.iter().map(|&value| {
            let ty = if kernel.ty(value) == Type::F32 { Stored::F32 } else { Stored::F64 };
            Buffer::global("columns", is_first, Layout::of([ty]))
        }));
        splitter.append(&kernel.body);
        super::optimise(splitter.copier.ir.finish())
    });
    Some(Columns { first, rest })
}

/// The computed floats that differ by column alone, and that the work of a row uses.
fn kept_values(kernel: &Kernel) -> Vec<Value> {
    let (variances, shapes) = ([1, 2].map(|axis| Variance::of(kernel, Op::Id(axis), None)), Uniformity::of(kernel));
    let differs = |stmt: &Stmt| variances.iter().any(|variance| variance.differs(kernel, stmt));
    let mut used = FxHashSet::default();
    walk(&kernel.body, &mut |stmt| {
        if differs(stmt) {
            kernel.for_each_operand(stmt, |operand| used.extend([operand]));
        }
    });
    let is_kept = |value: Value| {
        let is_computed = kernel.ty(value).is_float() && !matches!(kernel.op(value), Op::Load(_));
        is_computed && shapes.value(value) == Shape::Varying && used.contains(&value)
    };
    let kept = |stmt: &Stmt| match stmt.kind {
        StmtKind::Let(value) if is_kept(value) && !differs(stmt) => Some(value),
        _ => None,
    };
    kernel.body.iter().filter_map(kept).collect()
}

struct Splitter<'a> {
    copier: Copier<'a>,
    kept: &'a [Value],
    is_first: bool,
}

impl<'a> Rewrite<'a> for Splitter<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match stmt.kind {
            StmtKind::Store(..) if self.is_first => {}
            StmtKind::Let(value) if let Some(place) = self.kept.iter().position(|&kept| kept == value) => {
                let buffer = BufferId::new(self.copier.old.buffers.len() + place);
                let index = self.copier.ir.value(Type::I32, Op::Id(0));
                let address = Address { buffer, index, displacement: 0, field: 0 };
                if self.is_first {
                    self.copy(stmt);
                    self.copier.ir.push(StmtKind::Store(address, self.copier.value(value)));
                } else {
                    let loaded = self.copier.ir.load(address);
                    self.copier.set_value(value, loaded);
                }
            }
            _ => self.copy(stmt),
        }
    }
}
