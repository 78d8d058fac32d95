//! Writes the function that runs a tile: the loops over rows and strips round a plan's steps.
//!
//! A row is a masked strip up to the first aligned item, unmasked strips of several vectors while they fit, and
//! narrower masked strips for the rest. Both ends share one copy of the code.

use std::collections::BTreeSet;
use std::mem::offset_of;

use ka_runtime::ir::Label;
use ka_runtime::stack::CALLER_BYTES;

use super::emit::{Emitter, Strip, define, emit};
use super::types::{Ty, Val};
use super::{Layout, Stores};
use crate::launch::Tile;
use crate::memory::ALIGNMENT;
use crate::plan::{Base, Plan};

/// A module that defines `symbol` as an [`Entry`](super::Entry).
pub fn module(plan: &Plan, layout: &Layout, stores: Stores, symbol: &str) -> String {
    let mut emitter = Emitter::new(plan, layout, stores);
    emitter.prologue();
    emitter.rows();
    let (name, lanes, bits) = (&plan.name, layout.lanes, layout.simd.register_bits());
    let (body, declarations) = (emitter.text, emitter.declarations.into_iter().collect::<String>());
    let stack: String = emitter.stack.iter().map(|(name, ty)| format!("  {name} = alloca {ty}\n")).collect();
    format!(
        "; {name:?}, {lanes} items a vector\n\
         define void @{symbol}(ptr %params, ptr %memories, ptr noalias %room, ptr %tile, ptr noalias %fault) #0 {{\n\
         entry:\n{stack}{body}}}\n\n\
         {declarations}\n\
         attributes #0 = {{ nounwind \"no-builtins\" \"min-legal-vector-width\"=\"{bits}\" \
         \"prefer-vector-width\"=\"{bits}\" \"probe-stack\"=\"inline-asm\" \"warn-stack-size\"=\"{CALLER_BYTES}\" }}\n"
    )
}

fn integer(name: &str) -> Val {
    Ty::I64.constant(name)
}

impl Emitter<'_> {
    fn prologue(&mut self) {
        emit!(self, "%x = alloca i64");
        emit!(self, "%end = alloca i64");
        if let Some(bytes) = self.layout.stacked_room {
            emit!(self, "%slots = alloca [{bytes} x i8], align {ALIGNMENT}");
            // What nobody has written must still be one value, since it may be an index that has been checked.
            self.clear("%slots", bytes);
        } else {
            emit!(self, "%slots = getelementptr i8, ptr %room, i64 0");
        }
        self.open_tables();
        let (plan, mut memories) = (self.plan, BTreeSet::new());
        plan.walk(|step| {
            if let Some(Base::Memory(number)) = step.access().map(|access| access.base) {
                memories.insert(number);
            }
        });
        for number in memories {
            let entry = self.past("%memories", number * size_of::<*mut u8>());
            emit!(self, "%memory{number} = load ptr, {entry}");
        }
        let fields = [
            ("start", offset_of!(Tile, start)),
            ("end", offset_of!(Tile, end)),
            ("y", offset_of!(Tile, y)),
            ("z", offset_of!(Tile, z)),
            ("rows", offset_of!(Tile, rows)),
            ("height", offset_of!(Tile, height)),
        ];
        for (name, offset) in fields {
            let field = self.past("%tile", offset);
            emit!(self, "%tile.{name} = load i64, {field}");
        }
        self.steps(&plan.launch);
        self.fall_into("rows");
    }

    fn rows(&mut self) {
        self.fall_into("row");
        emit!(self, "%id1 = phi i64 [%tile.y, %rows], [%id1.next, %row.done]");
        emit!(self, "%id2 = phi i64 [%tile.z, %rows], [%id2.next, %row.done]");
        emit!(self, "%left = phi i64 [%tile.rows, %rows], [%left.next, %row.done]");
        emit!(self, "store i64 %tile.start, ptr %x");
        emit!(self, "store i64 %tile.end, ptr %end");
        self.exits[Label::KERNEL.index()] = "row.done".to_owned();
        self.steps(&self.plan.row);
        if self.plan.group.is_some() || self.plan.is_scalar {
            self.one_by_one()
        } else {
            self.strips()
        }

        self.block("row.done");
        emit!(self, "%id1.after = add i64 %id1, 1");
        emit!(self, "%wraps = icmp eq i64 %id1.after, %tile.height");
        emit!(self, "%id1.next = select i1 %wraps, i64 0, i64 %id1.after");
        emit!(self, "%carry = zext i1 %wraps to i64");
        emit!(self, "%id2.next = add i64 %id2, %carry");
        emit!(self, "%left.next = sub i64 %left, 1");
        emit!(self, "%is.last = icmp eq i64 %left.next, 0");
        emit!(self, "br i1 %is.last, label %done, label %row");
        self.block("done");
        self.close_tables();
        if self.stores == Stores::Streamed {
            // Streamed stores are not ordered by the locks that tell other threads of the tile's end.
            self.call(None, "x86.sse.sfence", &[]);
        }
        emit!(self, "ret void");
    }

    fn unless_row_is_empty(&mut self, block: &str) {
        emit!(self, "%row.end = load i64, ptr %end");
        emit!(self, "%has.items = icmp slt i64 %tile.start, %row.end");
        emit!(self, "br i1 %has.items, label %{block}, label %row.done");
        self.block(block);
    }

    fn strips(&mut self) {
        let (lanes, width, vectors) = (self.layout.lanes, self.layout.width(), self.layout.masked_vectors);
        self.unless_row_is_empty("row.start");
        let aligned = self.first_aligned();
        let fronts = if self.stores == Stores::Streamed { self.fronts() } else { Vec::new() };
        emit!(self, "%last.whole = sub i64 %row.end, {width}");
        self.fall_into("choose");
        let first = self.load(Ty::I64, "%x");
        let is_head = self.compare("icmp slt", &first, &aligned);
        if self.layout.vectors > 0 {
            let is_tail = self.compare("icmp sgt", &first, &integer("%last.whole"));
            let is_edge = self.instruction("or", &is_head, &is_tail);
            emit!(self, "br {is_edge}, label %masked, label %whole");

            self.block("whole");
            let first = self.load(Ty::I64, "%x");
            self.prefetch_fronts(&fronts, &first);
            self.strip("whole.done", Strip::new(self.layout.vectors, first.clone(), None));
            let next = self.instruction("add nuw nsw", &first, &Ty::I64.constant(width));
            emit!(self, "store {next}, ptr %x");
            let fits = self.compare("icmp sle", &next, &integer("%last.whole"));
            emit!(self, "br {fits}, label %whole, label %advance");
        } else {
            emit!(self, "br label %masked");
        }

        self.block("masked");
        let first = self.load(Ty::I64, "%x");
        let full = self.instruction("add nuw nsw", &first, &Ty::I64.constant(lanes * vectors));
        let head_stop = self.intrinsic("smin", &[&aligned, &full]);
        let stop = self.select(&is_head, &head_stop, &full);
        let stop = self.intrinsic("smin", &[&stop, &integer("%row.end")]);
        let (first, count) = self.edge(first, &stop);
        let count = self.cast("trunc", &count, Ty::I32);
        let count = self.splat(&count);
        let places = |vector| count.ty.vector(|lane| vector * lanes + lane);
        let present = (0..vectors).map(|vector| self.compare("icmp slt", &places(vector), &count)).collect();
        self.strip("masked.done", Strip::new(vectors, first, Some(present)));
        emit!(self, "store {stop}, ptr %x");

        self.fall_into("advance");
        let next = self.load(Ty::I64, "%x");
        let has_more = self.compare("icmp slt", &next, &integer("%row.end"));
        emit!(self, "br {has_more}, label %choose, label %row.done");
    }

    /// The first item and the number of items of a masked strip that covers `first..stop`.
    fn edge(&mut self, first: Val, stop: &Val) -> (Val, Val) {
        // A streamed line must not also be written through the cache.
        if !self.layout.overlaps || self.stores == Stores::Streamed {
            let count = self.instruction("sub", stop, &first);
            return (first, count);
        }
        let lanes = Ty::I64.constant(self.layout.lanes * self.layout.masked_vectors);
        let earliest = self.instruction("sub", stop, &lanes);
        let first = self.intrinsic("smax", &[&earliest, &integer("%tile.start")]);
        (first.clone(), self.instruction("sub", &integer("%row.end"), &first))
    }

    /// Runs the groups of a cooperative kernel, or the items of a scalar plan.
    fn one_by_one(&mut self) {
        self.unless_row_is_empty("group");
        let number = self.load(Ty::I64, "%x");
        self.strip("group.done", Strip::new(1, number.clone(), None));
        let next = self.instruction("add nuw nsw", &number, &Ty::I64.constant(1));
        emit!(self, "store {next}, ptr %x");
        let has_more = self.compare("icmp slt", &next, &integer("%row.end"));
        emit!(self, "br {has_more}, label %group, label %row.done");
    }

    fn strip(&mut self, done: &str, strip: Strip) {
        self.strip = strip;
        self.exits[Label::KERNEL.index()] = done.to_owned();
        self.steps(&self.plan.strip);
        self.fall_into(done);
    }

    /// The item at which unmasked strips start: less than a vector or a cache line past the tile's first.
    fn first_aligned(&mut self) -> Val {
        let start = integer("%tile.start");
        let Some(anchor) = self.layout.anchor else { return start };
        let row = self.row_address(&anchor);
        let address = define!(self, Ty::I64, "ptrtoint {row} to i64");
        let element = self.instruction("lshr", &address, &Ty::I64.constant(anchor.stride.ilog2()));
        let element = self.instruction("add", &element, &start);
        let missing = self.instruction("sub", &Ty::I64.zero(), &element);
        let missing = self.instruction("and", &missing, &Ty::I64.constant(self.layout.alignment(self.stores) - 1));
        let aligned = self.instruction("add", &start, &missing);
        // A streamed store traps unless it is aligned.
        if self.stores == Stores::Streamed {
            // The row's last line goes through the cache, and all later stores would wait for it.
            let end = self.element(&anchor, &row, &integer("%row.end"));
            self.prefetch(&end, true);
            return aligned;
        }
        let length = self.instruction("sub", &integer("%row.end"), &start);
        let is_long = self.compare("icmp sge", &length, &Ty::I64.constant(self.layout.aligned_length));
        self.select(&is_long, &aligned, &start)
    }
}
