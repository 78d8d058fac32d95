//! Writes arithmetic as LLVM IR. No instruction has a flag that would let LLVM change its result.

use ka_runtime::ir::{BinaryOp, CompareOp, Conversion, Op, Type, UnaryOp};

use super::emit::{Emitter, define};
use super::types::{Scalar, Ty, Val};
use crate::plan::Reg;

impl Emitter<'_> {
    pub fn compute(&mut self, to: Reg, op: Op) -> Vec<Val> {
        let register = self.plan.register(to);
        let operands: Vec<_> = op.operands().map(|operand| self.get(operand, to)).collect();
        let type_of = |reg| self.plan.register(reg).ty;
        let from = op.operands().next().map_or(register.ty, type_of);
        let one_vector = |vector: usize| {
            let operand = |number: usize| &operands[number][vector];
            match op {
                Op::Unary(op, _) => self.unary(op, operand(0)),
                Op::Binary(op, _, b) => self.binary(op, from, [operand(0), operand(1)], self.constants[b.index()]),
                Op::Compare(op, ..) => self.compare(predicate(op, from), operand(0), operand(1)),
                Op::Fma(..) => self.intrinsic("fma", &[operand(0), operand(1), operand(2)]),
                Op::Select(..) => self.select(operand(0), operand(1), operand(2)),
                Op::Convert(conversion, _) => self.convert(conversion, operand(0), register.ty),
                _ => unreachable!("a plan computes only arithmetic"),
            }
        };
        (0..operands[0].len()).map(one_vector).collect()
    }

    pub fn instruction(&mut self, name: &str, a: &Val, b: &Val) -> Val {
        define!(self, a.ty, "{name} {a}, {b:#}")
    }

    pub fn compare(&mut self, predicate: &str, a: &Val, b: &Val) -> Val {
        define!(self, Ty::BOOL.times(a.ty.lanes), "{predicate} {a}, {b:#}")
    }

    pub fn select(&mut self, condition: &Val, then: &Val, otherwise: &Val) -> Val {
        define!(self, then.ty, "select {condition}, {then}, {otherwise}")
    }

    pub fn cast(&mut self, name: &str, a: &Val, to: Ty) -> Val {
        define!(self, to, "{name} {a} to {to}")
    }

    /// An integer as one of type `to`. Any other value stays as it is.
    pub fn resize(&mut self, a: &Val, to: Ty, signed: bool) -> Val {
        match (a.ty.scalar, to.scalar) {
            (Scalar::Int(from), Scalar::Int(bits)) if from > bits => self.cast("trunc", a, to),
            (Scalar::Int(from), Scalar::Int(bits)) if from < bits => {
                self.cast(if signed { "sext" } else { "zext" }, a, to)
            }
            _ => a.clone(),
        }
    }

    /// Calls an intrinsic whose result has the type of its first argument.
    pub fn intrinsic(&mut self, name: &str, arguments: &[&Val]) -> Val {
        let ty = arguments[0].ty;
        self.call(Some(ty), &format!("{name}.{}", ty.suffix()), arguments)
    }

    fn unary(&mut self, op: UnaryOp, a: &Val) -> Val {
        let name = match op {
            UnaryOp::Not => return self.bitwise("xor", a, &a.ty.constant(-1)),
            UnaryOp::Neg => return define!(self, a.ty, "fneg {a}"),
            UnaryOp::LeadingZeros => return self.intrinsic("ctlz", &[a, &Ty::BOOL.zero()]),
            UnaryOp::CountOnes => "ctpop",
            UnaryOp::ReverseBits => "bitreverse",
            UnaryOp::Abs => "fabs",
            UnaryOp::Sqrt => "sqrt",
            UnaryOp::Floor => "floor",
            UnaryOp::Ceil => "ceil",
            UnaryOp::Trunc => "trunc",
            // The same as `roundeven` in the default mode, and every C library has it.
            UnaryOp::RoundEven => "rint",
        };
        self.intrinsic(name, &[a])
    }

    /// `constant` holds the bits of `b`, if they are known.
    pub fn binary(&mut self, op: BinaryOp, ty: Type, [a, b]: [&Val; 2], constant: Option<u64>) -> Val {
        let name = match op {
            BinaryOp::Add if ty.is_float() => "fadd",
            BinaryOp::Sub if ty.is_float() => "fsub",
            BinaryOp::Mul if ty.is_float() => "fmul",
            BinaryOp::Div if ty.is_float() => "fdiv",
            BinaryOp::Add => "add",
            BinaryOp::Sub => "sub",
            BinaryOp::Mul => "mul",
            BinaryOp::And => "and",
            BinaryOp::Or => "or",
            BinaryOp::Xor => "xor",
            BinaryOp::Min => return self.intrinsic("smin", &[a, b]),
            BinaryOp::Max => return self.intrinsic("smax", &[a, b]),
            BinaryOp::MinUnsigned => return self.intrinsic("umin", &[a, b]),
            BinaryOp::MaxUnsigned => return self.intrinsic("umax", &[a, b]),
            BinaryOp::Shl => return self.shift("shl", ty, a, b),
            BinaryOp::Shr => return self.shift("ashr", ty, a, b),
            BinaryOp::ShrUnsigned => return self.shift("lshr", ty, a, b),
            BinaryOp::MulHigh => return self.multiply_high(a, b),
            BinaryOp::Div | BinaryOp::DivUnsigned | BinaryOp::Rem | BinaryOp::RemUnsigned => {
                return self.divide(op, ty, [a, b], constant.is_some());
            }
        };
        let result = if ty == Type::Bool { self.bitwise(name, a, b) } else { self.instruction(name, a, b) };
        if ty.is_integer() && result.ty.lanes > 0 && self.has_masks() {
            self.guard_bit_select(op, [a, b], result)
        } else {
            result
        }
    }

    /// Keeps LLVM from folding a merge of masked bits, such as `copysign`, into a following select.
    ///
    /// For AVX-512 it can give that masked `vpternlog` a wrong truth table (llvm/llvm-project#157929).
    fn guard_bit_select(&mut self, op: BinaryOp, operands: [&Val; 2], result: Val) -> Val {
        let masked = operands.iter().filter(|operand| self.masked_bits.contains(&operand.name)).count();
        match (op, masked) {
            (BinaryOp::And, _) => drop(self.masked_bits.insert(result.name.clone())),
            (BinaryOp::Or | BinaryOp::Xor, 1..) | (BinaryOp::Add, 2) => {
                return self.fence(&result);
            }
            _ => {}
        }
        result
    }

    fn shift(&mut self, name: &str, ty: Type, a: &Val, count: &Val) -> Val {
        let count = self.instruction("and", count, &count.ty.constant(ty.bits() - 1));
        self.instruction(name, a, &count)
    }

    fn multiply_high(&mut self, a: &Val, b: &Val) -> Val {
        let long = Ty::I64.times(a.ty.lanes);
        let [long_a, long_b] = [a, b].map(|operand| self.cast("zext", operand, long));
        let product = self.instruction("mul", &long_a, &long_b);
        let high = self.instruction("lshr", &product, &long.constant(32));
        self.cast("trunc", &high, a.ty)
    }

    /// Gives zero where the processor would trap: any lane may hold anything.
    fn divide(&mut self, op: BinaryOp, ty: Type, [a, b]: [&Val; 2], by_constant: bool) -> Val {
        let signed = matches!(op, BinaryOp::Div | BinaryOp::Rem);
        let mut traps = self.compare("icmp eq", b, &b.ty.zero());
        if signed {
            let is_least = self.compare("icmp eq", a, &a.ty.constant(ty.signed(1 << (ty.bits() - 1))));
            let is_minus_one = self.compare("icmp eq", b, &b.ty.constant(-1));
            let overflows = self.instruction("and", &is_least, &is_minus_one);
            traps = self.instruction("or", &traps, &overflows);
        }
        let b = self.select(&traps, &b.ty.constant(1), b);
        let sign = if signed { 's' } else { 'u' };
        let mut result = if ty == Type::I32 && a.ty.lanes > 0 && !by_constant {
            // Processors have no vector division of integers. Doubles hold these exactly, and their quotient never
            // rounds up to a whole number.
            let double = Ty::of(Type::F64).times(a.ty.lanes);
            let [x, y] = [a, &b].map(|operand| self.cast(&format!("{sign}itofp"), operand, double));
            let quotient = self.instruction("fdiv", &x, &y);
            self.cast(&format!("fpto{sign}i"), &quotient, a.ty)
        } else {
            self.instruction(&format!("{sign}div"), a, &b)
        };
        if matches!(op, BinaryOp::Rem | BinaryOp::RemUnsigned) {
            let whole = self.instruction("mul", &result, &b);
            result = self.instruction("sub", a, &whole);
        }
        self.select(&traps, &a.ty.zero(), &result)
    }

    fn convert(&mut self, conversion: Conversion, a: &Val, to: Type) -> Val {
        let name = match conversion {
            Conversion::SignExtend => "sext",
            Conversion::ZeroExtend => "zext",
            Conversion::Truncate => "trunc",
            Conversion::SignedToFloat => "sitofp",
            Conversion::UnsignedToFloat => "uitofp",
            Conversion::FloatToFloat if to == Type::F32 => "fptrunc",
            Conversion::FloatToFloat => "fpext",
            Conversion::Bitcast => "bitcast",
            Conversion::FloatToSigned => return self.float_to_integer(a, to, true),
            Conversion::FloatToUnsigned => return self.float_to_integer(a, to, false),
        };
        self.cast(name, a, Ty::of(to).times(a.ty.lanes))
    }

    /// Before AVX-512, vectors convert only to 32-bit integers. Those serve for most floats that become indices.
    fn float_to_integer(&mut self, a: &Val, to: Type, signed: bool) -> Val {
        if to == Type::I32 || a.ty.lanes < 2 || self.has_masks() {
            return self.saturate(a, to, signed);
        }
        let (limit, ty) = (f64::from(1_u32 << 31), Ty::of(to).times(a.ty.lanes));
        let is_above = self.compare("fcmp ogt", a, &a.ty.float(if signed { -limit } else { -1.0 }));
        let is_below = self.compare("fcmp olt", a, &a.ty.float(limit));
        let fits = self.instruction("and", &is_above, &is_below);
        let all_fit = self.is_full(&fits);
        let narrowly = |emitter: &mut Self| {
            let narrow = emitter.cast("fptosi", a, Ty::I32.times(ty.lanes));
            emitter.cast("sext", &narrow, ty)
        };
        self.usually(&all_fit, ty, narrowly, |emitter| emitter.saturate(a, to, signed))
    }

    /// LLVM's own saturating conversions go lane by lane on x86.
    fn saturate(&mut self, a: &Val, to: Type, signed: bool) -> Val {
        let ty = Ty::of(to).times(a.ty.lanes);
        let float = |value| a.ty.float(value);
        let limit = (1_u128 << (to.bits() - u32::from(signed))) as f64;
        let greatest = to.signed(to.mask() >> u32::from(signed));
        let is_too_low = self.compare("fcmp olt", a, &float(if signed { -limit } else { 0.0 }));
        let is_too_high = self.compare("fcmp oge", a, &float(limit));
        let is_nan = self.compare("fcmp uno", a, a);
        let mut result = self.cast(if signed { "fptosi" } else { "fptoui" }, a, ty);
        for (condition, bound) in [(is_too_low, !greatest), (is_too_high, greatest), (is_nan, 0)] {
            result = self.select(&condition, &ty.constant(bound), &result);
        }
        result
    }
}

fn predicate(op: CompareOp, ty: Type) -> &'static str {
    match (op, ty.is_float()) {
        (CompareOp::Eq, true) => "fcmp oeq",
        (CompareOp::Ne, true) => "fcmp une",
        (CompareOp::Lt, true) => "fcmp olt",
        (CompareOp::Le, true) => "fcmp ole",
        (CompareOp::Eq, false) => "icmp eq",
        (CompareOp::Ne, false) => "icmp ne",
        (CompareOp::Lt, false) => "icmp slt",
        (CompareOp::Le, false) => "icmp sle",
        (CompareOp::LtUnsigned, _) => "icmp ult",
        (CompareOp::LeUnsigned, _) => "icmp ule",
    }
}
