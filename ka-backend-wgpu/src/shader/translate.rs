//! Walks a kernel's statements and values.

use std::num::NonZeroU32;

use ka_runtime::ir::{
    self, Address, AtomicOp, BinaryOp, CompareOp, Conversion, Counter, Field, Label, Op, SlotId, Stmt, StmtKind,
    Stored, TableId, Type, UnaryOp, Value,
};
use ka_runtime::{Result, bail};
use naga::{BinaryOperator, Expression, MathFunction, Scalar, Statement, TypeInner, UnaryOperator};
use rustc_hash::FxHashMap;

use super::access::{Place, Storage};
use super::code::{Code, Expr, scalar};
use super::float::{has_literal, values_to_hide};
use super::{Interface, WideTypes};

/// The module for a kernel that has been through [`single_exits`](ka_runtime::passes::single_exits).
pub(super) fn module(
    kernel: &ir::Kernel,
    interface: &Interface,
    group: [u32; 3],
    wide: WideTypes,
) -> Result<naga::Module> {
    let mut translator = Translator::new(kernel, interface, wide);
    translator.statements(&kernel.body, None)?;
    let Code { mut module, function, .. } = translator.code;
    module.entry_points.push(naga::EntryPoint {
        name: "main".to_owned(),
        stage: naga::ShaderStage::Compute,
        early_depth_test: None,
        workgroup_size: group,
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
    id: Expr,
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
    fn new(kernel: &'a ir::Kernel, interface: &'a Interface, wide: WideTypes) -> Self {
        let mut code = Code::new(wide);
        let ty = code.ty(TypeInner::Vector { size: naga::VectorSize::Tri, scalar: Scalar::U32 });
        let binding = Some(naga::Binding::BuiltIn(naga::BuiltIn::GlobalInvocationId));
        code.function.arguments.push(naga::FunctionArgument { name: Some("id".to_owned()), ty, binding });
        let id = code.expr(Expression::FunctionArgument(0));

        let declare = |(number, &binding): (usize, &super::interface::Binding)| {
            (binding.buffer, code.declare_buffer(number, binding, &kernel.buffers[binding.buffer.index()]))
        };
        let buffers = interface.buffers.iter().enumerate().map(declare).collect();
        let tables = (!interface.tables.is_empty()).then(|| code.declare_tables(interface.buffers.len()));
        let params = code.declare_params(interface);
        let members = interface.params.iter().map(|param| (param.word, param.ty)).zip(1..).collect();
        let zero = code.component(params, 0);
        let zero = code.load(zero);
        code.name(zero, "zero");

        let (hidden, values) = (values_to_hide(kernel), vec![None; kernel.values.len()]);
        let (vars, slots) = Default::default();
        Self { kernel, interface, code, hidden, id, params, members, zero, buffers, tables, values, vars, slots }
    }

    fn get(&self, value: Value) -> Expr {
        self.values[value.index()].expect("a verified kernel defines a value before it uses it")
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
            match stmt.kind {
                StmtKind::Let(value) => {
                    let expr = self.value(value)?;
                    self.define(value, expr);
                }
                StmtKind::Declare(var, value) => {
                    let ty = self.code.scalar_ty(scalar(self.kernel.ty(value)));
                    let pointer = self.code.local(var.to_string(), ty);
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
                StmtKind::Barrier(_) | StmtKind::Share { .. } => bail!(Unsupported, "wgpu has no groups yet"),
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
        let local_ty = self.code.scalar_ty(scalar(ty));
        let pointer = self.code.local("counter".to_owned(), local_ty);
        self.code.store(pointer, self.get(counter.start));

        let outer = self.code.open();
        let current = self.code.load(pointer);
        self.define(counter.value, current);
        let at_most = if counter.signed { CompareOp::Le } else { CompareOp::LeUnsigned };
        let condition = self.code.compare_integers(at_most, ty, [self.get(counter.end), current]);
        let (accept, reject) = (naga::Block::from_vec(vec![Statement::Break]), naga::Block::new());
        self.code.push(Statement::If { condition, accept, reject });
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
            Op::Id(axis) => self.code.component(self.id, axis.into()),
            Op::Local(_)
            | Op::Group(_)
            | Op::CompareSwap(..)
            | Op::Any(_)
            | Op::Ballot(_)
            | Op::Shuffle(..)
            | Op::Atomic(AtomicOp::Binary(_), ..) => bail!(Unsupported, "wgpu has no groups yet"),
            Op::Item(_) | Op::Counter => bail!(Compile, "the indices of {} are not mapped", kernel.name),
            Op::Unary(op, a) => unary(op, ty, self.get(a), &mut self.code),
            Op::Binary(op, a, b) if ty.is_float() => self.float_binary(op, ty, a, b),
            Op::Binary(op, a, b) => self.code.integer_binary(op, ty, self.get(a), self.get(b)),
            Op::Compare(op, a, b) => match (kernel.ty(a), [self.get(a), self.get(b)]) {
                (ty, operands) if ty.is_float() => self.code.compare_floats(op, ty, operands),
                (ty, operands) => self.code.compare_integers(op, ty, operands),
            },
            Op::Fma(a, b, c) => self.code.math(MathFunction::Fma, &[self.get(a), self.get(b), self.get(c)]),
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
            Op::Atomic(AtomicOp::Swap, address, new) => {
                let place = self.place(address);
                self.code.swap_place(place, self.get(new))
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
            Some(known) => code.component(base, (known as u32).min(len - 1)),
            None => code.expr(Expression::Access { base, index }),
        }
    }
}

fn unary(op: UnaryOp, ty: Type, a: Expr, code: &mut Code) -> Expr {
    match op {
        UnaryOp::Not if ty == Type::Bool => code.unary(UnaryOperator::LogicalNot, a),
        UnaryOp::Not => code.unary(UnaryOperator::BitwiseNot, a),
        UnaryOp::CountOnes => code.bit_function(MathFunction::CountOneBits, ty, a),
        UnaryOp::LeadingZeros => code.bit_function(MathFunction::CountLeadingZeros, ty, a),
        UnaryOp::ReverseBits => code.bit_function(MathFunction::ReverseBits, ty, a),
        UnaryOp::Neg => code.unary(UnaryOperator::Negate, a),
        UnaryOp::Abs => code.math(MathFunction::Abs, &[a]),
        UnaryOp::Sqrt => code.math(MathFunction::Sqrt, &[a]),
        UnaryOp::Floor => code.math(MathFunction::Floor, &[a]),
        UnaryOp::Ceil => code.math(MathFunction::Ceil, &[a]),
        UnaryOp::Trunc => code.math(MathFunction::Trunc, &[a]),
        UnaryOp::RoundEven => code.math(MathFunction::Round, &[a]),
    }
}

fn convert(conversion: Conversion, from: Type, to: Type, a: Expr, code: &mut Code) -> Expr {
    match conversion {
        Conversion::SignExtend => {
            let signed = code.signed(from, a);
            let extended = code.convert(signed, Scalar::I64);
            code.bitcast(extended, Scalar::U64)
        }
        Conversion::SignedToFloat => {
            let signed = code.signed(from, a);
            code.convert(signed, scalar(to))
        }
        Conversion::Truncate => code.low_word(from, a),
        Conversion::ZeroExtend | Conversion::UnsignedToFloat | Conversion::FloatToFloat => code.convert(a, scalar(to)),
        Conversion::FloatToSigned => code.float_to_integer(from, to, true, a),
        Conversion::FloatToUnsigned => code.float_to_integer(from, to, false, a),
        Conversion::Bitcast => code.bitcast(a, scalar(to)),
    }
}
