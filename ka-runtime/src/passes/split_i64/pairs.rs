//! Arithmetic on a 64-bit integer that is held as two `I32`s.

use crate::ir::BinaryOp::{self, Add, And, DivUnsigned, Mul, MulHigh, Or, Shl, Shr, ShrUnsigned, Sub, Xor};
use crate::ir::CompareOp::{self, Eq, Le, LeUnsigned, Lt, LtUnsigned, Ne};
use crate::ir::{Builder, Conversion, StmtKind, Type, UnaryOp, Value, Var};

/// The low half and the high half.
pub(super) type Pair = [Value; 2];

const TWO_TO_32: f64 = (1_u64 << 32) as f64;

/// Appends operations on pairs to a kernel.
pub(super) struct Pairs<'a>(pub &'a mut Builder);

impl Pairs<'_> {
    pub fn constant(&mut self, bits: u64) -> Pair {
        [bits, bits >> 32].map(|half| self.0.constant(Type::I32, half))
    }

    pub fn declare(&mut self, initial: Pair) -> [Var; 2] {
        initial.map(|half| self.0.declare(half))
    }

    pub fn get(&mut self, vars: [Var; 2]) -> Pair {
        vars.map(|var| self.0.get(var))
    }

    pub fn set(&mut self, vars: [Var; 2], new: Pair) {
        vars.into_iter().zip(new).for_each(|(var, half)| self.0.push(StmtKind::Set(var, half)));
    }

    pub fn select(&mut self, condition: Value, a: Pair, b: Pair) -> Pair {
        [0, 1].map(|half| self.0.select(condition, a[half], b[half]))
    }

    fn zero(&mut self) -> Value {
        self.0.integer(Type::I32, 0)
    }

    /// One if the condition holds, and otherwise zero.
    fn bit(&mut self, condition: Value) -> Value {
        let [one, zero] = self.constant(1);
        self.0.select(condition, one, zero)
    }

    pub fn unary(&mut self, op: UnaryOp, a: Pair) -> Pair {
        let [low, high] = a.map(|half| self.0.unary(op, half));
        match op {
            UnaryOp::ReverseBits => [high, low],
            UnaryOp::CountOnes => [self.0.binary(Add, low, high), self.zero()],
            UnaryOp::LeadingZeros => {
                let (high_is_zero, both) = (self.0.compare_with(Eq, a[1], 0), self.0.binary(Add, low, high));
                [self.0.select(high_is_zero, both, high), self.zero()]
            }
            _ => [low, high],
        }
    }

    pub fn compare(&mut self, op: CompareOp, a: Pair, b: Pair) -> Value {
        let (on_low, on_high) = match op {
            Lt => (LtUnsigned, Lt),
            Le => (LeUnsigned, Lt),
            _ => (op, op),
        };
        let (low, high) = (self.0.compare(on_low, a[0], b[0]), self.0.compare(on_high, a[1], b[1]));
        match op {
            Eq => self.0.binary(And, low, high),
            Ne => self.0.binary(Or, low, high),
            _ => {
                let is_tie = self.0.compare(Eq, a[1], b[1]);
                self.0.select(is_tie, low, high)
            }
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: Pair, b: Pair) -> Pair {
        match op {
            And | Or | Xor => [0, 1].map(|half| self.0.binary(op, a[half], b[half])),
            Add | Sub => {
                let [low, high] = [0, 1].map(|half| self.0.binary(op, a[half], b[half]));
                let wraps = if op == Add {
                    self.0.compare(LtUnsigned, low, a[0])
                } else {
                    self.0.compare(LtUnsigned, a[0], b[0])
                };
                let carry = self.bit(wraps);
                [low, self.0.binary(op, high, carry)]
            }
            Mul => {
                let carry = self.0.binary(MulHigh, a[0], b[0]);
                let cross = [self.0.binary(Mul, a[0], b[1]), self.0.binary(Mul, a[1], b[0])];
                [
                    self.0.binary(Mul, a[0], b[0]),
                    cross.into_iter().fold(carry, |sum, term| self.0.binary(Add, sum, term)),
                ]
            }
            MulHigh => unreachable!("a verified kernel takes the high half of I32s only"),
            DivUnsigned => self.divide(a, b).0,
            BinaryOp::RemUnsigned => self.divide(a, b).1,
            BinaryOp::Div | BinaryOp::Rem => {
                let ((a, a_is_negative), (b, b_is_negative)) = (self.magnitude(a), self.magnitude(b));
                let (quotient, remainder) = self.divide(a, b);
                let signs_differ = self.0.binary(Xor, a_is_negative, b_is_negative);
                if op == BinaryOp::Div {
                    self.negate_if(signs_differ, quotient)
                } else {
                    self.negate_if(a_is_negative, remainder)
                }
            }
            BinaryOp::Min | BinaryOp::Max | BinaryOp::MinUnsigned | BinaryOp::MaxUnsigned => {
                let is_less =
                    self.compare(if matches!(op, BinaryOp::Min | BinaryOp::Max) { Lt } else { LtUnsigned }, a, b);
                if matches!(op, BinaryOp::Min | BinaryOp::MinUnsigned) {
                    self.select(is_less, a, b)
                } else {
                    self.select(is_less, b, a)
                }
            }
            Shl | Shr | ShrUnsigned => self.shift(op, a, b[0]),
        }
    }

    fn shift(&mut self, op: BinaryOp, [low, high]: Pair, count: Value) -> Pair {
        // Bits leave the source half and enter the target half.
        let (source, target, along, against) =
            if op == Shl { (low, high, Shl, ShrUnsigned) } else { (high, low, ShrUnsigned, Shl) };
        // Two steps, because counts are modulo 32 and this one may be 32.
        let (once, rest) = (self.0.binary_with(against, source, 1), self.0.unary(UnaryOp::Not, count));
        let (crossing, staying) = (self.0.binary(against, once, rest), self.0.binary(along, target, count));
        let shifted = self.0.binary(op, source, count);
        let near = [shifted, self.0.binary(Or, staying, crossing)];
        let far = [if op == Shr { self.0.binary_with(Shr, high, 31) } else { self.zero() }, shifted];
        let whole_half = self.0.binary_with(And, count, 32);
        let is_near = self.0.compare_with(Eq, whole_half, 0);
        let [source, target] = self.select(is_near, near, far);
        if op == Shl { [source, target] } else { [target, source] }
    }

    fn negate_if(&mut self, condition: Value, a: Pair) -> Pair {
        let zero = self.constant(0);
        let negated = self.binary(Sub, zero, a);
        self.select(condition, negated, a)
    }

    /// A signed integer's magnitude, and whether it is negative.
    fn magnitude(&mut self, a: Pair) -> (Pair, Value) {
        let is_negative = self.0.compare_with(Lt, a[1], 0);
        (self.negate_if(is_negative, a), is_negative)
    }

    /// The unsigned quotient and remainder, a half of the dividend at a time.
    fn divide(&mut self, [low, high]: Pair, divisor: Pair) -> (Pair, Pair) {
        let (zero, is_narrow) = (self.zero(), self.0.compare_with(Eq, divisor[1], 0));
        let divide_word = |this: &mut Pairs, word| {
            let quotient = this.0.binary(DivUnsigned, word, divisor[0]);
            let quotient = this.0.select(is_narrow, quotient, zero);
            let product = this.0.binary(Mul, quotient, divisor[0]);
            (quotient, [this.0.binary(Sub, word, product), zero])
        };
        let (quotient_high, carried) = divide_word(self, high);
        let (bits, remainder) = (self.0.declare(low), self.declare(carried));

        // Indices and most other numbers leave nothing over from the high half.
        let is_short = self.0.compare_with(Eq, carried[0], 0);
        let short = self.0.block(|builder| {
            let mut this = Pairs(builder);
            let (quotient, left) = divide_word(&mut this, low);
            this.0.push(StmtKind::Set(bits, quotient));
            this.set(remainder, left);
        });
        let long = self.0.block(|builder| {
            let steps = builder.integer(Type::I32, 32);
            let (label, counter) = (builder.label(), Some(builder.counter(zero, steps, false)));
            let body = builder.block(|builder| Pairs(builder).division_step(bits, remainder, divisor));
            builder.push(StmtKind::Loop { label, counter, body });
        });
        self.0.branch(is_short, short, long);
        ([self.0.get(bits), quotient_high], self.get(remainder))
    }

    /// Moves a bit of the dividend from the top of `bits` to the remainder, and one of the quotient in at the bottom.
    fn division_step(&mut self, bits: Var, remainder: [Var; 2], divisor: Pair) {
        let (old_bits, [low, high]) = (self.0.get(bits), self.get(remainder));
        let trial = [(low, old_bits), (high, low)].map(|(word, below)| {
            let incoming = self.0.binary_with(ShrUnsigned, below, 31);
            self.shift_in(word, incoming)
        });
        let (fits, reduced) = (self.compare(LeUnsigned, divisor, trial), self.binary(Sub, trial, divisor));
        let left = self.select(fits, reduced, trial);
        self.set(remainder, left);
        let bit = self.bit(fits);
        let new_bits = self.shift_in(old_bits, bit);
        self.0.push(StmtKind::Set(bits, new_bits));
    }

    fn shift_in(&mut self, word: Value, bit: Value) -> Value {
        let shifted = self.0.binary_with(Shl, word, 1);
        self.0.binary(Or, shifted, bit)
    }

    /// Converts a pair to an `I32` or a float.
    pub fn convert_from(&mut self, conversion: Conversion, to: Type, a: Pair) -> Value {
        match conversion {
            Conversion::UnsignedToFloat => self.unsigned_to_float(to, a),
            Conversion::SignedToFloat => {
                let (magnitude, is_negative) = self.magnitude(a);
                let positive = self.unsigned_to_float(to, magnitude);
                let negative = self.0.unary(UnaryOp::Neg, positive);
                self.0.select(is_negative, negative, positive)
            }
            _ => a[0],
        }
    }

    /// Converts an `I32` or a float to a pair.
    pub fn convert_to(&mut self, conversion: Conversion, a: Value) -> Pair {
        match conversion {
            Conversion::SignExtend => [a, self.0.binary_with(Shr, a, 31)],
            Conversion::FloatToUnsigned => self.float_to_unsigned(a),
            Conversion::FloatToSigned => {
                let (size, zero) = (self.0.unary(UnaryOp::Abs, a), self.0.constant(self.0.kernel.ty(a), 0));
                let (magnitude, is_negative) = (self.float_to_unsigned(size), self.0.compare(Lt, a, zero));
                let (least, greatest) = (self.constant(i64::MIN as u64), self.constant(i64::MAX as u64));
                let (limit, exact) =
                    (self.select(is_negative, least, greatest), self.negate_if(is_negative, magnitude));
                let is_too_great = self.0.compare_with(Lt, magnitude[1], 0);
                self.select(is_too_great, limit, exact)
            }
            _ => [a, self.zero()],
        }
    }

    fn float(&mut self, ty: Type, value: f64) -> Value {
        self.0.constant(ty, ty.float_bits(value))
    }

    /// `high * 2^32` as a float.
    fn high_to_float(&mut self, ty: Type, high: Value) -> Value {
        let (high, scale) = (self.0.convert(Conversion::UnsignedToFloat, ty, high), self.float(ty, TWO_TO_32));
        self.0.binary(Mul, high, scale)
    }

    /// Rounds once, as the conversion must.
    fn unsigned_to_float(&mut self, ty: Type, a: Pair) -> Value {
        if ty == Type::F64 {
            let (low, high) = (self.0.convert(Conversion::UnsignedToFloat, ty, a[0]), self.high_to_float(ty, a[1]));
            return self.0.binary(Add, high, low);
        }
        // The top 32 bits round as the whole does, if their last bit tells whether any below it is set.
        let zeros = self.0.unary(UnaryOp::LeadingZeros, a[1]);
        let [below, top] = self.shift(Shl, a, zeros);
        let any_below = self.0.compare_with(Ne, below, 0);
        let last_bit = self.bit(any_below);
        let top = self.0.binary(Or, top, last_bit);
        let rounded = self.0.convert(Conversion::UnsignedToFloat, ty, top);

        let (two_to_32, lowering) =
            (self.0.constant(Type::I32, ty.float_bits(TWO_TO_32)), self.0.binary_with(Shl, zeros, 23));
        let scale = self.0.binary(Sub, two_to_32, lowering);
        let scale = self.0.convert(Conversion::Bitcast, ty, scale);
        self.0.binary(Mul, rounded, scale)
    }

    fn float_to_unsigned(&mut self, a: Value) -> Pair {
        let ty = self.0.kernel.ty(a);
        let scale = self.float(ty, TWO_TO_32.recip());
        let scaled = self.0.binary(Mul, a, scale);
        let high = self.0.convert(Conversion::FloatToUnsigned, Type::I32, scaled);
        // Below the limit both steps are exact: each keeps some of the float's bits and drops the others.
        let taken = self.high_to_float(ty, high);
        let rest = self.0.binary(Sub, a, taken);
        let low = self.0.convert(Conversion::FloatToUnsigned, Type::I32, rest);
        let (limit, greatest) = (self.float(ty, TWO_TO_32 * TWO_TO_32), self.constant(u64::MAX));
        let is_too_great = self.0.compare(Le, limit, a);
        self.select(is_too_great, greatest, [low, high])
    }
}
