//! Walks a kernel's statements and values.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use ka_runtime::ir::{
    self, Address, BinaryOp, CompareOp, Counter, Field, Label, Op, SlotId, Stmt, StmtKind, Stored, TableId, Type, Value,
};
use ka_runtime::passes::Windows;
use ka_runtime::{Result, bail};
use naga::{BinaryOperator, Expression, MathFunction, Statement, TypeInner};
use rustc_hash::FxHashMap;

use super::access::{Access, Place, Storage, buffer_name};
use super::code::{Code, Expr, scalar};
use super::coherence::{accessed_buffer, buffers_across_barriers, repeated_body};
use super::float::{BitTest, Cap, has_literal, takes_literal, values_to_hide};
use super::group::Group;
use super::interface::Interface;
use super::operators::{convert, unary};
use super::unit::Unit;
use super::vote::{TALLY_BYTES, Tally};
use crate::layout::{Binding, Content};
use crate::target::{Coherence, Target};

/// The module for a kernel that has been through [`single_exits`](ka_runtime::passes::single_exits).
pub(super) fn module(
    kernel: &ir::Kernel,
    interface: &Interface,
    units: &BTreeMap<ir::BufferId, Unit>,
    windows: &BTreeMap<ir::BufferId, Windows>,
    shape: [u32; 3],
    target: Target,
) -> Result<naga::Module> {
    let mut translator = Translator::new(kernel, interface, units, windows, shape, target);
    translator.statements(&kernel.body, None)?;
    let Code { mut module, function, .. } = translator.code;
    module.entry_points.push(naga::EntryPoint {
        name: "main".to_owned(),
        stage: naga::ShaderStage::Compute,
        early_depth_test: None,
        workgroup_size: translator.group.map_or(shape, |group| group.shape),
        workgroup_size_overrides: None,
        function,
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    });
    Ok(module)
}

struct Translator<'a> {
    kernel: &'a ir::Kernel,
    interface: &'a Interface,
    code: Code,
    hidden: Vec<bool>,
    /// The item's coordinates in the grid, unless the kernel is cooperative.
    id: Option<Expr>,
    /// Present if it is.
    group: Option<Group>,
    /// Present if it has an [`Op::Any`].
    tally: Option<Tally>,
    /// The storage buffers whose accesses a barrier must order.
    ordered: BTreeSet<ir::BufferId>,
    /// Whether an item may by now have accessed one of those.
    has_used_storage: bool,
    params: Expr,
    /// The member of `params` for each word and type.
    members: FxHashMap<(u32, Type), u32>,
    /// A `u32` zero that the compiler cannot know.
    zero: Expr,
    buffers: FxHashMap<ir::BufferId, Storage>,
    tables: Option<Storage>,
    values: Vec<Option<Expr>>,
    vars: FxHashMap<ir::Var, Expr>,
    slots: FxHashMap<SlotId, Expr>,
}

impl<'a> Translator<'a> {
    fn new(
        kernel: &'a ir::Kernel,
        interface: &'a Interface,
        units: &BTreeMap<ir::BufferId, Unit>,
        windows: &BTreeMap<ir::BufferId, Windows>,
        shape: [u32; 3],
        target: Target,
    ) -> Self {
        let mut code = Code::new(target.extensions);
        let id = (!kernel.cooperative).then(|| code.built_in("id", naga::BuiltIn::GlobalInvocationId));
        let group = kernel.cooperative.then(|| code.enter_group(kernel, shape, target.subgroups));

        let params = code.declare_params(interface);
        let mut bases = 1 + interface.params.len() as u32..;
        let (mut buffers, ordered) = (FxHashMap::default(), buffers_across_barriers(kernel));
        for (number, Binding { content, is_written }) in interface.bindings.iter().enumerate() {
            let access = |members: &[ir::BufferId]| match target.coherence {
                _ if !is_written => Access::Read,
                Coherence::Decoration if members.iter().any(|id| ordered.contains(id)) => Access::Coherent,
                _ => Access::ReadWrite,
            };
            let id = match *content {
                Content::Whole(id) => id,
                Content::Window { buffer, number, .. } => {
                    ir::BufferId::new(windows[&buffer].buffers.start + number as usize)
                }
                Content::Pack(ref members, unit) => {
                    let pack = code.declare_storage(number, "pack".to_owned(), unit, access(members));
                    for (&id, member) in members.iter().zip(&mut bases) {
                        let base = code.component(params, member);
                        buffers.insert(id, Storage { base: Some(code.load(base)), ..pack });
                    }
                    continue;
                }
            };
            // A constant index leaves the other windows unused.
            let unit = units.get(&id).copied().unwrap_or(Unit::plain(Type::I32));
            let name = buffer_name(id, &kernel.buffers[id.index()]);
            buffers.insert(id, code.declare_storage(number, name, unit, access(&[id])));
        }
        for (&id, &unit) in units {
            if let buffer @ ir::Buffer { shared: Some(len), element, .. } = &kernel.buffers[id.index()] {
                buffers
                    .insert(id, code.declare_shared(buffer_name(id, buffer), unit, len.saturating_mul(element.size)));
            }
        }
        let has_vote = kernel.live_values().into_iter().any(|value| matches!(kernel.op(value), Op::Any(_)));
        let tally = has_vote.then(|| match units.keys().find(|id| kernel.buffers[id.index()].shared.is_some()) {
            Some(id) if kernel.shared_bytes() + TALLY_BYTES > target.max_shared_bytes => Tally::Borrowed(buffers[id]),
            _ => code.declare_tally(),
        });
        let tables = (!interface.tables.is_empty()).then(|| {
            code.declare_storage(interface.bindings.len(), "tables".to_owned(), Unit::plain(Type::I32), Access::Read)
        });
        let members = interface.params.iter().map(|param| (param.word, param.ty)).zip(1..).collect();
        let zero = code.component(params, 0);
        let zero = code.load(zero);
        code.name(zero, "zero");

        let (hidden, values) = (values_to_hide(kernel), vec![None; kernel.values.len()]);
        let (vars, slots) = Default::default();
        Self {
            kernel,
            interface,
            code,
            hidden,
            id,
            group,
            tally,
            ordered,
            has_used_storage: false,
            params,
            members,
            zero,
            buffers,
            tables,
            values,
            vars,
            slots,
        }
    }

    fn get(&self, value: Value) -> Expr {
        self.values[value.index()].expect("a verified kernel defines a value before it uses it")
    }

    /// As `get`, but a constant that is hidden from its other users may be a literal for this one.
    fn operand(&mut self, user: Value, operand: Value) -> Expr {
        match self.kernel.constant(operand) {
            Some(bits) if takes_literal(self.kernel, self.kernel.op(user), operand) => {
                self.code.constant(self.kernel.ty(operand), bits)
            }
            _ => self.get(operand),
        }
    }

    fn group(&self) -> Group {
        self.group.expect("only a cooperative kernel uses its group")
    }

    /// Whether a statement itself makes an access to storage that a barrier would have to order.
    fn uses_storage(&self, stmt: &Stmt) -> bool {
        accessed_buffer(self.kernel, stmt).is_some_and(|buffer| self.ordered.contains(&buffer))
    }

    fn define(&mut self, value: Value, expr: Expr) {
        self.code.name(expr, value);
        self.values[value.index()] = Some(expr);
    }

    fn nested(&mut self, block: &[Stmt], innermost_loop: Option<Label>) -> Result<naga::Block> {
        let outer = self.code.open();
        self.statements(block, innermost_loop)?;
        Ok(self.code.close(outer))
    }

    fn statements(&mut self, block: &[Stmt], innermost_loop: Option<Label>) -> Result<()> {
        for stmt in block {
            if !self.has_used_storage {
                let mut uses_storage = self.uses_storage(stmt);
                if let Some(body) = repeated_body(stmt) {
                    ir::walk(body, &mut |inner| uses_storage |= self.uses_storage(inner));
                }
                self.has_used_storage |= uses_storage;
            }
            match stmt.kind {
                StmtKind::Let(value) => {
                    let expr = self.value(value)?;
                    self.define(value, expr);
                }
                StmtKind::Declare(var, value) => {
                    let pointer = self.code.scalar_local(var, scalar(self.kernel.ty(value)));
                    self.vars.insert(var, pointer);
                    self.code.store(pointer, self.get(value));
                }
                StmtKind::Set(var, value) => self.code.store(self.vars[&var], self.get(value)),
                StmtKind::SetSlot { slot, index, value } => {
                    let pointer = self.slot_entry(slot, index);
                    self.code.store(pointer, self.get(value));
                }
                StmtKind::Store(address, value) => {
                    let place = self.place(address);
                    self.code.store_place(place, self.get(value));
                }
                StmtKind::If { condition, ref then, ref otherwise } => {
                    let (accept, reject) =
                        (self.nested(then, innermost_loop)?, self.nested(otherwise, innermost_loop)?);
                    self.code.push(Statement::If { condition: self.get(condition), accept, reject });
                }
                StmtKind::Scope(_, ref body) => self.statements(body, innermost_loop)?,
                StmtKind::Loop { label, counter, ref body } => self.repeat(label, counter, body)?,
                StmtKind::Exit(Label::KERNEL) => self.code.push(Statement::Return { value: None }),
                StmtKind::Exit(label) if Some(label) == innermost_loop => self.code.push(Statement::Break),
                StmtKind::Exit(_) => self.code.push(Statement::Continue),
                StmtKind::Barrier(ir::Barrier::Written) => self.code.barrier(self.has_used_storage),
                StmtKind::Barrier(_) => self.code.barrier(false),
                StmtKind::Share { .. } => bail!(Compile, "{} has shared memory of no length", self.kernel.name),
                StmtKind::Check { .. } => bail!(Compile, "{} has a check that wgpu cannot report", self.kernel.name),
            }
        }
        Ok(())
    }

    fn repeat(&mut self, label: Label, counter: Option<Counter>, body: &[Stmt]) -> Result<()> {
        let Some(counter) = counter else {
            let body = self.nested(body, Some(label))?;
            self.code.push(Statement::Loop { body, continuing: naga::Block::new(), break_if: None });
            return Ok(());
        };
        let ty = self.kernel.ty(counter.value);
        let pointer = self.code.scalar_local("counter", scalar(ty));
        self.code.store(pointer, self.get(counter.start));

        let outer = self.code.open();
        let current = self.code.load(pointer);
        self.define(counter.value, current);
        let at_most = if counter.signed { CompareOp::Le } else { CompareOp::LeUnsigned };
        let condition = self.code.compare_integers(at_most, ty, [self.get(counter.end), current]);
        self.code.break_if(condition);
        self.statements(body, Some(label))?;
        let body = self.code.open();

        let (current, one) = (self.code.load(pointer), self.code.constant(ty, 1));
        let next = self.code.binary(BinaryOperator::Add, current, one);
        self.code.store(pointer, next);
        let continuing = self.code.close(outer);
        self.code.push(Statement::Loop { body, continuing, break_if: None });
        Ok(())
    }

    fn value(&mut self, value: Value) -> Result<Expr> {
        let (kernel, ty) = (self.kernel, self.kernel.ty(value));
        let expr = match kernel.op(value) {
            Op::Const(bits) if ty.is_float() && !has_literal(ty, bits) => {
                return Ok(self.code.hidden_constant(ty, bits, self.zero));
            }
            Op::Const(bits) => self.code.constant(ty, bits),
            Op::Param(word) => {
                let member = self.code.component(self.params, self.members[&(word, ty)]);
                self.code.load(member)
            }
            Op::Id(axis) => self.code.component(self.id.expect("the kernel is not cooperative"), axis.into()),
            Op::Local(axis) => self.group().local[usize::from(axis)],
            Op::Group(axis) => self.code.component(self.group().id, axis.into()),
            Op::Any(condition) => {
                self.code.any(self.tally.expect("a kernel that votes has a tally"), self.get(condition))
            }
            Op::Ballot(condition) => self.code.ballot(self.group(), self.get(condition)),
            Op::Shuffle(a, lane) => self.code.shuffle(self.group(), self.get(a), self.get(lane)),
            Op::Item(_) | Op::Counter => bail!(Compile, "the indices of {} are not mapped", kernel.name),
            Op::Unary(op, a) => unary(op, ty, self.get(a), &mut self.code),
            Op::Binary(op, a, b) if ty.is_float() => self.float_binary(op, ty, a, b),
            Op::Binary(op, a, b) => self.code.integer_binary(op, ty, self.get(a), self.get(b)),
            Op::Compare(op, a, b)
                if (kernel.ty(a) == Type::F32 || kernel.ty(a) == Type::F64 && self.code.extensions.i64)
                    && let Some(test) = BitTest::of(kernel, op, a, b) =>
            {
                self.code.test_bits(&test, kernel.ty(a), self.get(test.float))
            }
            Op::Compare(op, a, b) if kernel.ty(a).is_float() => {
                let (ty, operands) = (kernel.ty(a), [a, b].map(|operand| self.operand(value, operand)));
                let may_be_nan = |operand: &Value| kernel.constant(*operand).is_none_or(|bits| ty.float(bits).is_nan());
                let unknown = Vec::from_iter([a, b].into_iter().filter(may_be_nan).map(|operand| self.get(operand)));
                self.code.compare_floats(op, ty, operands, &unknown)
            }
            Op::Compare(op, a, b) => self.code.compare_integers(op, kernel.ty(a), [self.get(a), self.get(b)]),
            Op::Fma(a, b, c) => {
                let operands = [a, b, c].map(|operand| self.operand(value, operand));
                self.code.math(MathFunction::Fma, &operands)
            }
            // NVIDIA's Vulkan driver makes a three-way comparison of such choices, and then fails to compile that
            // beside a 64-bit division or conversion.
            Op::Select(condition, a, b)
                if ty.is_integer() && [a, b].iter().all(|arm| kernel.constant(*arm).is_some()) =>
            {
                let zero = if ty == Type::I64 { self.code.convert(self.zero, scalar(ty)) } else { self.zero };
                let hidden = self.code.binary(BinaryOperator::ExclusiveOr, self.get(a), zero);
                self.code.select(self.get(condition), hidden, self.get(b))
            }
            Op::Select(condition, a, b) if let Some(cap) = Cap::of(kernel, condition, a, b) => {
                self.code.cap(&cap, self.get(cap.float))
            }
            Op::Select(condition, a, b) => self.code.select(self.get(condition), self.get(a), self.get(b)),
            Op::Convert(conversion, a) => convert(conversion, kernel.ty(a), ty, self.get(a), &mut self.code),
            Op::Get(var) => self.code.load(self.vars[&var]),
            Op::GetSlot(slot, index) => {
                let pointer = self.slot_entry(slot, index);
                self.code.load(pointer)
            }
            Op::Lookup(table, index) => self.code.load_place(self.table_entry(table, index)),
            Op::Load(address) => {
                let place = self.place(address);
                self.code.load_place(place)
            }
            Op::Atomic(op, address, a) => {
                let place = self.place(address);
                self.code.atomic(op, place, self.get(a))
            }
            Op::CompareSwap(address, expected, new) => {
                let place = self.place(address);
                self.code.compare_swap(place, self.get(expected), self.get(new))
            }
        };
        Ok(if self.hidden[value.index()] { self.code.hide(ty, expr, self.zero) } else { expr })
    }

    fn float_binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Expr {
        let operator = match op {
            BinaryOp::Add => BinaryOperator::Add,
            BinaryOp::Sub => BinaryOperator::Subtract,
            BinaryOp::Mul => BinaryOperator::Multiply,
            _ => BinaryOperator::Divide,
        };
        // `x - x` and `x / x` are NaN for some `x`.
        let would_cancel = a == b && matches!(op, BinaryOp::Sub | BinaryOp::Div);
        let right = if would_cancel { self.code.hide(ty, self.get(b), self.zero) } else { self.get(b) };
        self.code.binary(operator, self.get(a), right)
    }

    fn place(&mut self, address: Address) -> Place {
        Place {
            storage: self.buffers[&address.buffer],
            index: self.code.low_word(self.kernel.ty(address.index), self.get(address.index)),
            displacement: address.displacement,
            stride: self.kernel.buffers[address.buffer.index()].element.size,
            field: self.kernel.field(address),
        }
    }

    fn table_entry(&self, table: TableId, index: Value) -> Place {
        let ty = match self.kernel.tables[table.index()].ty {
            Type::Bool | Type::I32 => Stored::I32,
            Type::I64 => Stored::I64,
            Type::F32 => Stored::F32,
            Type::F64 => Stored::F64,
        };
        let storage = self.tables.expect("the interface holds every table that is read");
        let field = Field { offset: self.interface.table_offsets[&table], ty };
        Place { storage, index: self.get(index), displacement: 0, stride: ty.size(), field }
    }

    fn slot_entry(&mut self, slot: SlotId, index: Value) -> Expr {
        let ir::Slot { ty, len } = self.kernel.slots[slot.index()];
        let (index, code) = (self.get(index), &mut self.code);
        let base = *self.slots.entry(slot).or_insert_with(|| {
            let size = naga::ArraySize::Constant(NonZeroU32::new(len).unwrap_or(NonZeroU32::MIN));
            let base = code.scalar_ty(scalar(ty));
            let array = code.ty(TypeInner::Array { base, size, stride: ty.bits() / 8 });
            code.local(slot.to_string(), array)
        });
        match code.known(index) {
            // No item reaches an index past the end, but naga refuses one.
            Some(known) => code.component(base, (known as u32).min(len.saturating_sub(1))),
            None => code.expr(Expression::Access { base, index }),
        }
    }
}
