//! Appends expressions and statements to a naga function.

use ka_runtime::ir::Type;
use naga::{
    BinaryOperator, Block, Expression, Function, Handle, Literal, MathFunction, Module, Range, Scalar, Span, Statement,
    TypeInner, UnaryOperator, VectorSize,
};

use crate::Extensions;

/// An expression of the function.
pub(super) type Expr = Handle<Expression>;

/// The scalar that holds values of a type.
pub(super) fn scalar(ty: Type) -> Scalar {
    match ty {
        Type::Bool => Scalar::BOOL,
        Type::I32 => Scalar::U32,
        Type::I64 => Scalar::U64,
        Type::F32 => Scalar::F32,
        Type::F64 => Scalar::F64,
    }
}

/// A module and its one function, as far as they are written.
pub(super) struct Code {
    pub module: Module,
    pub function: Function,
    pub extensions: Extensions,
}

impl Code {
    pub fn new(extensions: Extensions) -> Self {
        Self { module: Module::default(), function: Function::default(), extensions }
    }

    pub fn ty(&mut self, inner: TypeInner) -> Handle<naga::Type> {
        self.module.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED)
    }

    pub fn scalar_ty(&mut self, scalar: Scalar) -> Handle<naga::Type> {
        self.ty(TypeInner::Scalar(scalar))
    }

    pub fn push(&mut self, statement: Statement) {
        self.function.body.push(statement, Span::UNDEFINED);
    }

    /// Starts a nested block, and gives the outer one for [`close`](Self::close).
    pub fn open(&mut self) -> Block {
        std::mem::take(&mut self.function.body)
    }

    /// Goes back to the outer block, and gives the nested one.
    pub fn close(&mut self, outer: Block) -> Block {
        std::mem::replace(&mut self.function.body, outer)
    }

    /// An expression that is evaluated here.
    pub fn expr(&mut self, expression: Expression) -> Expr {
        use Expression::{AtomicResult, SubgroupBallotResult, SubgroupOperationResult, WorkGroupUniformLoadResult};
        let is_implicit = expression.needs_pre_emit()
            || matches!(
                expression,
                AtomicResult { .. }
                    | WorkGroupUniformLoadResult { .. }
                    | SubgroupBallotResult
                    | SubgroupOperationResult { .. }
            );
        let handle = self.function.expressions.append(expression, Span::UNDEFINED);
        if !is_implicit {
            self.push(Statement::Emit(Range::new_from_bounds(handle, handle)));
        }
        handle
    }

    /// Makes an expression a `let`. Otherwise a chain of values with one use each is written as one deep expression.
    pub fn name(&mut self, expr: Expr, name: impl ToString) {
        if !self.function.expressions[expr].needs_pre_emit() {
            self.function.named_expressions.entry(expr).or_insert_with(|| name.to_string());
        }
    }

    /// A pointer to a new local variable.
    pub fn local(&mut self, name: String, ty: Handle<naga::Type>) -> Expr {
        let variable = naga::LocalVariable { name: Some(name), ty, init: None };
        let handle = self.function.local_variables.append(variable, Span::UNDEFINED);
        self.expr(Expression::LocalVariable(handle))
    }

    pub fn scalar_local(&mut self, name: impl ToString, scalar: Scalar) -> Expr {
        let ty = self.scalar_ty(scalar);
        self.local(name.to_string(), ty)
    }

    /// Leaves the innermost loop if `condition` holds.
    pub fn break_if(&mut self, condition: Expr) {
        self.push(Statement::If { condition, accept: Block::from_vec(vec![Statement::Break]), reject: Block::new() });
    }

    pub fn load(&mut self, pointer: Expr) -> Expr {
        self.expr(Expression::Load { pointer })
    }

    pub fn store(&mut self, pointer: Expr, value: Expr) {
        self.push(Statement::Store { pointer, value });
    }

    pub fn literal(&mut self, literal: Literal) -> Expr {
        self.expr(Expression::Literal(literal))
    }

    pub fn word(&mut self, value: u32) -> Expr {
        self.literal(Literal::U32(value))
    }

    /// A literal with these bits, which for a float must be finite.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Expr {
        self.literal(match ty {
            Type::Bool => Literal::Bool(bits != 0),
            Type::I32 => Literal::U32(bits as u32),
            Type::I64 => Literal::U64(bits),
            Type::F32 => Literal::F32(f32::from_bits(bits as u32)),
            Type::F64 => Literal::F64(f64::from_bits(bits)),
        })
    }

    /// The value of an integer literal.
    pub fn known(&self, expr: Expr) -> Option<u64> {
        match self.function.expressions[expr] {
            Expression::Literal(Literal::U32(value)) => Some(value.into()),
            Expression::Literal(Literal::U64(value)) => Some(value),
            _ => None,
        }
    }

    pub fn unary(&mut self, op: UnaryOperator, expr: Expr) -> Expr {
        self.expr(Expression::Unary { op, expr })
    }

    pub fn binary(&mut self, op: BinaryOperator, left: Expr, right: Expr) -> Expr {
        self.expr(Expression::Binary { op, left, right })
    }

    /// An operation whose second operand is a `u32` literal.
    pub fn binary_with(&mut self, op: BinaryOperator, left: Expr, right: u32) -> Expr {
        let right = self.word(right);
        self.binary(op, left, right)
    }

    /// `word * factor + addend`, with wrapping, which WGSL refuses to do for literals.
    pub fn scaled(&mut self, word: Expr, factor: u32, addend: u32) -> Expr {
        if let Some(known) = self.known(word) {
            return self.word((known as u32).wrapping_mul(factor).wrapping_add(addend));
        }
        let product = if factor == 1 { word } else { self.binary_with(BinaryOperator::Multiply, word, factor) };
        match addend as i32 {
            0 => product,
            1.. => self.binary_with(BinaryOperator::Add, product, addend),
            _ => self.binary_with(BinaryOperator::Subtract, product, addend.wrapping_neg()),
        }
    }

    pub fn math(&mut self, fun: MathFunction, args: &[Expr]) -> Expr {
        let (arg1, arg2) = (args.get(1).copied(), args.get(2).copied());
        self.expr(Expression::Math { fun, arg: args[0], arg1, arg2, arg3: None })
    }

    pub fn select(&mut self, condition: Expr, accept: Expr, reject: Expr) -> Expr {
        self.expr(Expression::Select { condition, accept, reject })
    }

    pub fn component(&mut self, base: Expr, index: u32) -> Expr {
        self.expr(Expression::AccessIndex { base, index })
    }

    pub fn convert(&mut self, expr: Expr, target: Scalar) -> Expr {
        self.expr(Expression::As { expr, target })
    }

    pub fn bitcast(&mut self, expr: Expr, to: Scalar) -> Expr {
        let ty = self.scalar_ty(to);
        self.expr(Expression::Bitcast { expr, ty })
    }

    /// The same bits as a scalar that may be of another kind.
    pub fn reinterpret(&mut self, expr: Expr, from: Scalar, to: Scalar) -> Expr {
        if from == to { expr } else { self.bitcast(expr, to) }
    }

    /// The low word of an integer.
    pub fn low_word(&mut self, ty: Type, integer: Expr) -> Expr {
        match self.known(integer) {
            _ if ty == Type::I32 => integer,
            Some(known) => self.word(known as u32),
            None => self.convert(integer, Scalar::U32),
        }
    }

    /// The low and high words of an `I64` or an `F64`.
    pub fn split(&mut self, ty: Type, value: Expr) -> [Expr; 2] {
        if !self.extensions.i64 {
            let ty = self.word_pair_ty();
            let pair = self.expr(Expression::Bitcast { expr: value, ty });
            return [0, 1].map(|index| self.component(pair, index));
        }
        let bits = if ty == Type::F64 { self.bitcast(value, Scalar::U64) } else { value };
        let high = self.binary_with(BinaryOperator::ShiftRight, bits, 32);
        [bits, high].map(|half| self.low_word(Type::I64, half))
    }

    /// The `I64` or `F64` with these low and high words.
    pub fn join(&mut self, ty: Type, words: [Expr; 2]) -> Expr {
        // naga's IR has this cast, but its WGSL parser lacks it, so it is the last resort.
        if !self.extensions.i64 {
            let ty = self.word_pair_ty();
            let pair = self.expr(Expression::Compose { ty, components: words.to_vec() });
            return self.bitcast(pair, Scalar::F64);
        }
        let [low, high] = words.map(|word| self.convert(word, Scalar::U64));
        let high = self.binary_with(BinaryOperator::ShiftLeft, high, 32);
        let bits = self.binary(BinaryOperator::InclusiveOr, low, high);
        if ty == Type::F64 { self.bitcast(bits, Scalar::F64) } else { bits }
    }

    fn word_pair_ty(&mut self) -> Handle<naga::Type> {
        self.ty(TypeInner::Vector { size: VectorSize::Bi, scalar: Scalar::U32 })
    }
}
