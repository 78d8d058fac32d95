//! Closures for arithmetic.

use std::hint::select_unpredictable;

use ka_runtime::ir::{BinaryOp, CompareOp, Conversion, Op, Type, UnaryOp};

use super::Builder;
use super::frame::{Closure, Lane, vectorised};
use crate::plan::Reg;

/// A `Bool` as a lane holds it.
#[inline(always)]
pub fn mask(truth: bool) -> u32 {
    u32::from(truth).wrapping_neg()
}

/// Evaluates `$body` with the names `U`, `I` and `F` as the unsigned, signed and float types of the size of `$ty`.
macro_rules! by_size {
    ($ty:expr, |$($name:ident),+| $body:expr) => {
        if $ty.bits() == 64 {
            $(type $name = by_size!($name 64);)+
            $body
        } else {
            $(type $name = by_size!($name 32);)+
            $body
        }
    };
    (U 32) => { u32 };
    (U 64) => { u64 };
    (I 32) => { i32 };
    (I 64) => { i64 };
    (F 32) => { f32 };
    (F 64) => { f64 };
}

pub(super) use by_size;

/// `$x as $to`, written as selects round a plain conversion, which unlike `as` becomes vector instructions.
macro_rules! saturate {
    ($x:ident: $from:ty => $to:ty) => {{
        let (least, greatest) = (<$to>::MIN as $from, <$to>::MAX as $from);
        let inside = select_unpredictable(($x > least) & ($x < greatest), $x, 0.0);
        // SAFETY: it is no NaN, and lies strictly between the least integer and at most one more than the greatest.
        let whole = unsafe { inside.to_int_unchecked::<$to>() };
        select_unpredictable($x >= greatest, <$to>::MAX, select_unpredictable($x <= least, <$to>::MIN, whole))
    }};
}

impl Builder<'_> {
    pub(super) fn copy(&self, to: Reg, from: Reg) -> Closure {
        by_size!(self.ty(to), |U| self.map1(to, from, |a: U| a))
    }

    pub(super) fn compute(&self, to: Reg, op: Op) -> Closure {
        let ty = self.ty(to);
        match op {
            Op::Unary(op, a) => self.unary(to, op, a),
            Op::Binary(op, a, b) => self.binary(to, op, a, b),
            Op::Compare(op, a, b) => self.compare(to, op, a, b),
            Op::Convert(conversion, a) => self.convert(to, conversion, a),
            Op::Fma(a, b, c) => by_size!(ty, |F| self.map3(to, [a, b, c], F::mul_add)),
            Op::Select(condition, a, b) => by_size!(ty, |I| {
                self.map3(to, [condition, a, b], |chosen: i32, a: I, b: I| I::from(chosen) & (a ^ b) ^ b)
            }),
            _ => unreachable!("a plan computes only arithmetic"),
        }
    }

    fn unary(&self, to: Reg, op: UnaryOp, a: Reg) -> Closure {
        by_size!(self.ty(to), |U, F| match op {
            UnaryOp::Not => self.map1(to, a, |a: U| !a),
            UnaryOp::CountOnes => self.map1(to, a, |a: U| U::from(a.count_ones())),
            UnaryOp::LeadingZeros => self.map1(to, a, |a: U| U::from(a.leading_zeros())),
            UnaryOp::ReverseBits => self.map1(to, a, U::reverse_bits),
            UnaryOp::Neg => self.map1(to, a, |a: F| -a),
            UnaryOp::Abs => self.map1(to, a, F::abs),
            UnaryOp::Sqrt => self.map1(to, a, F::sqrt),
            UnaryOp::Floor => self.map1(to, a, F::floor),
            UnaryOp::Ceil => self.map1(to, a, F::ceil),
            UnaryOp::Trunc => self.map1(to, a, F::trunc),
            UnaryOp::RoundEven => self.map1(to, a, F::round_ties_even),
        })
    }

    fn binary(&self, to: Reg, op: BinaryOp, a: Reg, b: Reg) -> Closure {
        let (ty, operands) = (self.ty(to), [a, b]);
        by_size!(ty, |U, I, F| match op {
            BinaryOp::Add if ty.is_float() => self.map2(to, operands, |a: F, b| a + b),
            BinaryOp::Sub if ty.is_float() => self.map2(to, operands, |a: F, b| a - b),
            BinaryOp::Mul if ty.is_float() => self.map2(to, operands, |a: F, b| a * b),
            BinaryOp::Div if ty.is_float() => self.map2(to, operands, |a: F, b| a / b),
            BinaryOp::Add => self.map2(to, operands, U::wrapping_add),
            BinaryOp::Sub => self.map2(to, operands, U::wrapping_sub),
            BinaryOp::Mul => self.map2(to, operands, U::wrapping_mul),
            BinaryOp::Div => self.map2(to, operands, |a: I, b| a.checked_div(b).unwrap_or(0)),
            BinaryOp::DivUnsigned => self.map2(to, operands, |a: U, b| a.checked_div(b).unwrap_or(0)),
            BinaryOp::Rem => self.map2(to, operands, |a: I, b| a.checked_rem(b).unwrap_or(0)),
            BinaryOp::RemUnsigned => self.map2(to, operands, |a: U, b| a.checked_rem(b).unwrap_or(0)),
            BinaryOp::MulHigh => self.map2(to, operands, |a: u32, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
            BinaryOp::Min => self.map2(to, operands, I::min),
            BinaryOp::Max => self.map2(to, operands, I::max),
            BinaryOp::MinUnsigned => self.map2(to, operands, U::min),
            BinaryOp::MaxUnsigned => self.map2(to, operands, U::max),
            BinaryOp::And => self.map2(to, operands, |a: U, b| a & b),
            BinaryOp::Or => self.map2(to, operands, |a: U, b| a | b),
            BinaryOp::Xor => self.map2(to, operands, |a: U, b| a ^ b),
            BinaryOp::Shl => self.map2(to, operands, |a: I, b| a.wrapping_shl(b as u32)),
            BinaryOp::Shr => self.map2(to, operands, |a: I, b| a.wrapping_shr(b as u32)),
            BinaryOp::ShrUnsigned => self.map2(to, operands, |a: I, b| (a as U).wrapping_shr(b as u32)),
        })
    }

    fn compare(&self, to: Reg, op: CompareOp, a: Reg, b: Reg) -> Closure {
        let (ty, operands) = (self.ty(a), [a, b]);
        by_size!(ty, |U, I, F| match op {
            CompareOp::Eq if ty.is_float() => self.map2(to, operands, |a: F, b| mask(a == b)),
            CompareOp::Ne if ty.is_float() => self.map2(to, operands, |a: F, b| mask(a != b)),
            CompareOp::Lt if ty.is_float() => self.map2(to, operands, |a: F, b| mask(a < b)),
            CompareOp::Le if ty.is_float() => self.map2(to, operands, |a: F, b| mask(a <= b)),
            CompareOp::Eq => self.map2(to, operands, |a: I, b| mask(a == b)),
            CompareOp::Ne => self.map2(to, operands, |a: I, b| mask(a != b)),
            CompareOp::Lt => self.map2(to, operands, |a: I, b| mask(a < b)),
            CompareOp::Le => self.map2(to, operands, |a: I, b| mask(a <= b)),
            CompareOp::LtUnsigned => self.map2(to, operands, |a: U, b| mask(a < b)),
            CompareOp::LeUnsigned => self.map2(to, operands, |a: U, b| mask(a <= b)),
        })
    }

    fn convert(&self, to: Reg, conversion: Conversion, a: Reg) -> Closure {
        let (from, ty) = (self.ty(a), self.ty(to));
        match conversion {
            Conversion::SignExtend => self.map1(to, a, |a: i32| i64::from(a)),
            Conversion::ZeroExtend => self.map1(to, a, |a: u32| u64::from(a)),
            Conversion::Truncate => self.map1(to, a, |a: u64| a as u32),
            Conversion::Bitcast => self.copy(to, a),
            Conversion::FloatToFloat if ty == Type::F32 => self.map1(to, a, |a: f64| a as f32),
            Conversion::FloatToFloat => self.map1(to, a, |a: f32| f64::from(a)),
            Conversion::SignedToFloat => by_size!(from, |I| by_size!(ty, |F| self.map1(to, a, |a: I| a as F))),
            Conversion::UnsignedToFloat => by_size!(from, |U| by_size!(ty, |F| self.map1(to, a, |a: U| a as F))),
            Conversion::FloatToSigned => {
                by_size!(from, |F| by_size!(ty, |I| self.map1(to, a, |a: F| saturate!(a: F => I))))
            }
            Conversion::FloatToUnsigned => {
                by_size!(from, |F| by_size!(ty, |U| self.map1(to, a, |a: F| saturate!(a: F => U))))
            }
        }
    }

    fn map1<A: Lane, R: Lane>(&self, to: Reg, a: Reg, op: impl Fn(A) -> R + Send + Sync + 'static) -> Closure {
        self.map3(to, [a; 3], move |a: A, _: A, _: A| op(a))
    }

    fn map2<A: Lane, R: Lane>(
        &self,
        to: Reg,
        [a, b]: [Reg; 2],
        op: impl Fn(A, A) -> R + Send + Sync + 'static,
    ) -> Closure {
        self.map3(to, [a, b, b], move |a: A, b: A, _: A| op(a, b))
    }

    fn map3<A: Lane, B: Lane, R: Lane>(
        &self,
        to: Reg,
        operands: [Reg; 3],
        op: impl Fn(A, B, B) -> R + Send + Sync + 'static,
    ) -> Closure {
        let (to, [a, b, c]) = (self.operand(to), operands.map(|reg| self.operand(reg)));
        vectorised(
            self.simd,
            #[inline(always)]
            move |frame| {
                let (a, b, c) = (frame.view(a), frame.view(b), frame.view(c));
                let inputs = |chunk| (a.get(chunk), b.get(chunk), c.get(chunk));
                frame.fill(to, inputs, |(a, b, c), lane| op(a[lane], b[lane], c[lane]));
            },
        )
    }
}
