//! Writes a plan's steps as LLVM IR.
//!
//! A strip is a few vectors, and a wide step is written once for each. The syntax is that of LLVM 15, which later
//! versions still read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};
use std::mem::offset_of;

use ka_runtime::ir::CheckId;

use super::deferred::{self, Deferred};
use super::types::{Scalar, Ty, Val};
use super::{Layout, Stores};
use crate::launch::FaultRecord;
use crate::plan::{Plan, Reg, Register, Source, Step};

/// Appends a formatted instruction that gives no value.
macro_rules! emit {
    ($emitter:expr, $($text:tt)+) => { $emitter.line(format_args!($($text)+)) };
}

/// Appends a formatted instruction, and gives its value, of type `$ty`.
macro_rules! define {
    ($emitter:expr, $ty:expr, $($text:tt)+) => { $emitter.define($ty, format_args!($($text)+)) };
}

pub(super) use {define, emit};

/// The strip being written.
pub struct Strip {
    pub vectors: usize,
    /// `Id(0)` or `Local(0)` of the first lane.
    pub first: Val,
    /// In a group, the first lane's number among all the group's lanes.
    pub lane: Val,
    /// The lanes of each vector that have an item, if not all do.
    pub present: Option<Vec<Val>>,
}

impl Strip {
    /// A strip within a row of the grid.
    pub fn new(vectors: usize, first: Val, present: Option<Vec<Val>>) -> Self {
        Self { vectors, first, lane: Ty::I64.zero(), present }
    }
}

pub struct Emitter<'a> {
    pub plan: &'a Plan,
    pub layout: &'a Layout,
    pub stores: Stores,
    pub strip: Strip,
    pub text: String,
    pub declarations: BTreeSet<String>,
    /// The type of each stack slot, by name.
    pub stack: BTreeMap<String, Ty>,
    /// The block that follows each scope.
    pub exits: Vec<String>,
    /// The value of each immutable register, in each vector if it is wide.
    values: Vec<Vec<Val>>,
    /// Which registers are constants.
    pub constants: Vec<Option<u64>>,
    /// The names of the vectors that an `and` gave.
    pub masked_bits: BTreeSet<String>,
    /// The widened form of masks, by their names.
    pub widened: BTreeMap<String, Val>,
    /// How many of the plan's loops are open.
    pub loops: usize,
    /// Whether the region being written has scattered accesses.
    pub region_scatters: bool,
    pub deferred: Vec<Deferred>,
    names: usize,
}

impl<'a> Emitter<'a> {
    pub fn new(plan: &'a Plan, layout: &'a Layout, stores: Stores) -> Self {
        Self {
            plan,
            layout,
            stores,
            strip: Strip::new(1, Ty::I64.zero(), None),
            text: String::new(),
            declarations: BTreeSet::new(),
            stack: BTreeMap::new(),
            exits: vec![String::new(); plan.label_count],
            values: vec![Vec::new(); plan.registers.len()],
            constants: vec![None; plan.registers.len()],
            masked_bits: BTreeSet::new(),
            widened: BTreeMap::new(),
            loops: 0,
            region_scatters: false,
            deferred: deferred::deferrable(plan),
            names: 0,
        }
    }

    pub fn line(&mut self, text: fmt::Arguments<'_>) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "  {text}");
    }

    pub fn define(&mut self, ty: Ty, text: fmt::Arguments<'_>) -> Val {
        let name = self.fresh("%v");
        emit!(self, "{name} = {text}");
        Val { ty, name }
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Starts a basic block.
    pub fn block(&mut self, name: &str) {
        self.text.extend([name, ":\n"]);
    }

    /// Ends a basic block by going on with a new one.
    pub fn fall_into(&mut self, name: &str) {
        emit!(self, "br label %{name}");
        self.block(name);
    }

    /// Calls an intrinsic, which gives nothing if `result` is `None`.
    pub fn call(&mut self, result: Option<Ty>, name: &str, arguments: &[&Val]) -> Val {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
        let returned = result.map_or("void".to_owned(), |ty| ty.to_string());
        self.declarations.insert(format!("declare {returned} @llvm.{name}({})\n", types.join(", ")));
        let arguments = arguments.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let Some(ty) = result else {
            emit!(self, "call void @llvm.{name}({arguments})");
            return Ty::BOOL.zero();
        };
        define!(self, ty, "call {ty} @llvm.{name}({arguments})")
    }

    pub fn splat(&mut self, scalar: &Val) -> Val {
        self.splat_to(scalar, self.layout.lanes)
    }

    fn splat_to(&mut self, scalar: &Val, lanes: usize) -> Val {
        let ty = scalar.ty.times(lanes);
        let first = define!(self, ty, "insertelement {ty} poison, {scalar}, i64 0");
        self.shuffle(&first, &Ty::I32.times(ty.lanes).zero())
    }

    pub fn shuffle(&mut self, vector: &Val, order: &Val) -> Val {
        let zero = vector.ty.zero();
        define!(self, vector.ty.times(order.ty.lanes), "shufflevector {vector}, {zero}, {order}")
    }

    /// The address `bytes` past `pointer`.
    pub fn past(&mut self, pointer: &str, bytes: impl Display) -> Val {
        define!(self, Ty::POINTER, "getelementptr i8, ptr {pointer}, i64 {bytes}")
    }

    pub fn clear(&mut self, pointer: &str, bytes: usize) {
        let (start, zero) = (Ty::POINTER.constant(pointer), Ty { scalar: Scalar::Int(8), lanes: 0 }.zero());
        self.call(None, "memset.inline.p0.i64", &[&start, &zero, &Ty::I64.constant(bytes), &Ty::BOOL.zero()]);
    }

    pub fn load(&mut self, ty: Ty, pointer: &str) -> Val {
        define!(self, ty, "load {ty}, ptr {pointer}")
    }

    pub fn ty(&self, reg: Reg) -> Ty {
        let register = self.plan.register(reg);
        Ty::of(register.ty).times(if register.is_vector() { self.layout.lanes } else { 0 })
    }

    /// The stack slot of one vector of a mutable register.
    fn home(&mut self, reg: Reg, vector: usize, ty: Ty) -> String {
        self.stack_slot(format!("%var{}.{vector}", reg.index()), ty)
    }

    /// Makes sure that the function has a stack slot of this name.
    pub fn stack_slot(&mut self, name: String, ty: Ty) -> String {
        self.stack.insert(name.clone(), ty);
        name
    }

    /// A register as it is held: one scalar, a scalar for each segment, or each vector of the strip.
    pub fn held(&mut self, reg: Reg) -> Vec<Val> {
        let (register, ty) = (self.plan.register(reg), self.ty(reg));
        if !register.mutable {
            return self.values[reg.index()].clone();
        }
        let count = self.count(reg);
        let load = |number| {
            let home = self.home(reg, number, self.held_type(ty));
            let held = self.load(self.held_type(ty), &home);
            self.narrow(&held, ty)
        };
        (0..count).map(load).collect()
    }

    /// How many values hold a register.
    pub fn count(&self, reg: Reg) -> usize {
        match self.plan.register(reg) {
            Register { by_row: true, .. } => self.segments(),
            Register { wide: true, .. } => self.strip.vectors,
            _ => 1,
        }
    }

    /// How many [segments](Layout::segment) the strip has.
    pub fn segments(&self) -> usize {
        self.strip.vectors * self.layout.lanes / self.layout.segment()
    }

    /// A register's value for each vector of the strip.
    pub fn vectors(&mut self, reg: Reg) -> Vec<Val> {
        let (register, held) = (self.plan.register(reg), self.held(reg));
        if register.by_row {
            let segments = held.iter().map(|scalar| self.splat_to(scalar, self.layout.segment())).collect();
            return self.join(segments);
        }
        if register.wide { held } else { vec![self.splat(&held[0]); self.strip.vectors] }
    }

    /// The scalar of each segment, for a register that is the same within a row.
    pub fn by_segment(&mut self, reg: Reg) -> Vec<Val> {
        self.held(reg).iter().cycle().take(self.segments()).cloned().collect()
    }

    /// A register in the form that `like` is held in.
    pub fn get(&mut self, reg: Reg, like: Reg) -> Vec<Val> {
        match self.plan.register(like) {
            Register { by_row: true, .. } => self.by_segment(reg),
            Register { wide: true, .. } => self.vectors(reg),
            _ => self.held(reg),
        }
    }

    pub fn scalar(&mut self, reg: Reg) -> Val {
        self.held(reg).swap_remove(0)
    }

    fn set(&mut self, reg: Reg, values: Vec<Val>) {
        if !self.plan.register(reg).mutable {
            return self.values[reg.index()] = values;
        }
        for (vector, value) in values.iter().enumerate() {
            let value = self.widen(value);
            let home = self.home(reg, vector, value.ty);
            emit!(self, "store {value}, ptr {home}");
        }
    }

    pub fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            let values = self.step(step);
            if let Some(to) = step.target() {
                self.set(to, values);
            }
        }
    }

    /// Returns what the step's target gets.
    fn step(&mut self, step: &Step) -> Vec<Val> {
        match *step {
            Step::Read(to, source) => return self.read(to, source),
            Step::Compute(to, op) => return self.compute(to, op),
            Step::Copy(to, from) => return self.get(from, to),
            Step::Any(_, mask) => return vec![self.any(mask)],
            Step::Load(to, ref access) => return self.load_lanes(to, access),
            Step::Store(ref access, value) => self.store_lanes(access, value),
            Step::Atomic(to, ref access, update) => return self.atomic(access, update, to.is_some()),
            Step::Items { limit, ref body } => self.items(limit, body),
            Step::Keep(offset, from) => self.keep(offset, from),
            Step::Recall(to, offset) => return self.recall(to, offset),
            Step::Shorten(length) => {
                let (end, length) = (self.load(Ty::I64, "%end"), self.scalar(length));
                let end = self.intrinsic("smin", &[&end, &length]);
                emit!(self, "store {end}, ptr %end");
            }
            Step::Fault { lanes, check, ref details } => self.fault(lanes, check, details),
            Step::If { condition, rare, ref then, ref otherwise } => {
                let condition = self.scalar(condition);
                self.branch(&condition, rare, |emitter| emitter.steps(then), |emitter| emitter.steps(otherwise));
            }
            Step::Scope(label, ref body) => {
                let after = self.fresh("after");
                self.exits[label.index()].clone_from(&after);
                self.steps(body);
                self.fall_into(&after);
            }
            Step::Loop(ref body) => {
                let again = self.fresh("loop");
                self.fall_into(&again);
                self.loops += 1;
                self.steps(body);
                self.loops -= 1;
                self.jump(&again);
            }
            Step::Exit(label) => self.jump(&self.exits[label.index()].clone()),
        }
        Vec::new()
    }

    fn jump(&mut self, to: &str) {
        emit!(self, "br label %{to}");
        let unreached = self.fresh("unreached");
        self.block(&unreached);
    }

    pub fn branch(
        &mut self,
        condition: &Val,
        rare: bool,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let [yes, no, after] = ["then", "else", "after"].map(|stem| self.fresh(stem));
        let weights = if rare { r#", !prof !{!"branch_weights", i32 1, i32 100000}"# } else { "" };
        emit!(self, "br {condition}, label %{yes}, label %{no}{weights}");
        self.block(&yes);
        then(self);
        emit!(self, "br label %{after}");
        self.block(&no);
        otherwise(self);
        self.fall_into(&after);
    }

    /// The value of type `ty` that `usual` gives where the condition holds, as it mostly does, and else `rare`'s.
    pub fn usually(
        &mut self,
        condition: &Val,
        ty: Ty,
        usual: impl FnOnce(&mut Self) -> Val,
        rare: impl FnOnce(&mut Self) -> Val,
    ) -> Val {
        let result = self.stack_slot(format!("%either.{}", ty.suffix()), ty);
        let keep = |value: Val, emitter: &mut Self| emit!(emitter, "store {value}, ptr {result}");
        let fails = self.instruction("xor", condition, &Ty::BOOL.constant(true));
        self.branch(&fails, true, |emitter| keep(rare(emitter), emitter), |emitter| keep(usual(emitter), emitter));
        self.load(ty, &result)
    }

    fn read(&mut self, to: Reg, source: Source) -> Vec<Val> {
        let (ty, vectors) = (self.ty(to), self.strip.vectors);
        vec![match source {
            Source::Const(bits) => {
                self.constants[to.index()] = Some(bits);
                let signed = self.plan.register(to).ty.signed(bits);
                match ty.scalar {
                    Scalar::Float(size) => ty.constant(format!("bitcast (i{size} {signed} to {ty})")),
                    _ => ty.constant(signed),
                }
            }
            Source::Param(word) => {
                let address = self.past("%params", 8 * u64::from(word));
                self.load(ty, &address.name)
            }
            Source::RowId(axis) => define!(self, ty, "trunc i64 %id{axis} to i32"),
            Source::First => self.strip.first.clone(),
            Source::Width => ty.constant(self.layout.width()),
            Source::Present => return self.strip.present.clone().unwrap_or_else(|| vec![ty.constant(true); vectors]),
            Source::LaneIds => return self.count_from(&self.strip.first.clone(), self.layout.pitch),
            Source::RowNumber => return self.row_numbers(),
        }]
    }

    /// For each lane, the low half of `first` plus the lane's place in the strip modulo `period`.
    pub fn count_from(&mut self, first: &Val, period: usize) -> Vec<Val> {
        let first = self.cast("trunc", first, Ty::I32);
        let first = self.splat(&first);
        let steps = |vector| first.ty.vector(|lane| (vector * first.ty.lanes + lane) % period);
        (0..self.strip.vectors).map(|vector| self.instruction("add", &first, &steps(vector))).collect()
    }

    fn fault(&mut self, lanes: Reg, check: CheckId, details: &[Reg]) {
        let length = self.past("%fault", offset_of!(FaultRecord, length));
        let known = self.load(Ty::I32, &length.name);
        let is_first = self.compare("icmp eq", &known, &Ty::I32.zero());
        let record = |emitter: &mut Self| {
            let (count, number) = (details.len() + 1, check.index() as i32);
            let check = emitter.past("%fault", offset_of!(FaultRecord, check));
            emit!(emitter, "store i32 {count}, {length}");
            emit!(emitter, "store i32 {number}, {check}");
            let masks = emitter.vectors(lanes);
            for (place, &detail) in details.iter().enumerate() {
                let value = emitter.first_active(detail, &masks);
                let value = emitter.resize(&value, Ty::I64, true);
                let address = emitter.past("%fault", offset_of!(FaultRecord, details) + 8 * place);
                emit!(emitter, "store {value}, {address}");
            }
        };
        self.branch(&is_first, false, record, |_| {});
    }

    /// What a register holds in the first active lane.
    pub fn first_active(&mut self, reg: Reg, masks: &[Val]) -> Val {
        if !self.plan.register(reg).wide {
            return self.scalar(reg);
        }
        let ty = self.ty(reg).times(0);
        self.vectors(reg).iter().zip(masks).rev().fold(ty.zero(), |later, (values, mask)| {
            let bits = self.bits(mask);
            let lane = self.call(Some(bits.ty), &format!("cttz.{}", bits.ty), &[&bits, &Ty::BOOL.zero()]);
            let value = define!(self, ty, "extractelement {values}, {lane}");
            let is_idle = self.compare("icmp eq", &bits, &bits.ty.zero());
            self.select(&is_idle, &later, &value)
        })
    }
}
