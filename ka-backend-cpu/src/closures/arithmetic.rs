//! What each arithmetic operation does to one lane.

use std::hint::select_unpredictable;

use ka_runtime::ir::{BinaryOp, CompareOp, Conversion, Op, Type, UnaryOp};

use super::frame::Lane;

/// An operation on one lane of each of three operands. It ignores those that it does not have.
pub trait Function<A, B, R>: Fn(A, B, B) -> R + Copy + Send + Sync + 'static {}

impl<F: Fn(A, B, B) -> R + Copy + Send + Sync + 'static, A, B, R> Function<A, B, R> for F {}

/// Makes something that runs an operation, by the operation's form.
pub trait Maker {
    type Made;
    fn unary<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Self::Made;
    fn binary<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Self::Made;
    /// A binary operation whose operands may be swapped.
    fn symmetric<A: Lane, R: Lane>(self, function: impl Function<A, A, R>) -> Self::Made;
    /// See [`is_division`].
    fn division<A: Lane>(self, function: impl Function<A, A, A>) -> Self::Made;
    fn fma<A: Lane>(self, function: impl Function<A, A, A>) -> Self::Made;
    fn select<A: Lane>(self, function: impl Function<i32, A, A>) -> Self::Made;
}

/// Whether an operation with a result of this type divides integers, for which there are no vector instructions.
pub fn is_division(op: Op, ty: Type) -> bool {
    use BinaryOp::{Div, DivUnsigned, Rem, RemUnsigned};
    matches!(op, Op::Binary(Div | DivUnsigned | Rem | RemUnsigned, ..)) && ty.is_integer()
}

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

/// `from` is the type of the first operand, and `ty` that of the result.
pub fn make<M: Maker>(maker: M, op: Op, from: Type, ty: Type) -> M::Made {
    match op {
        Op::Unary(op, _) => unary(maker, op, ty),
        Op::Binary(BinaryOp::Mul, a, b) if a == b => by_size!(ty, |U, F| match ty.is_float() {
            true => maker.unary(|a: F, _, _| a * a),
            false => maker.unary(|a: U, _, _| a.wrapping_mul(a)),
        }),
        Op::Binary(op, ..) => binary(maker, op, ty),
        Op::Compare(op, ..) => compare(maker, op, from),
        Op::Convert(conversion, _) => convert(maker, conversion, from, ty),
        Op::Fma(..) => by_size!(ty, |F| maker.fma(F::mul_add)),
        Op::Select(..) => by_size!(ty, |U| maker.select(|chosen, a: U, b| select_unpredictable(chosen < 0, a, b))),
        _ => unreachable!("a plan computes only arithmetic"),
    }
}

fn unary<M: Maker>(maker: M, op: UnaryOp, ty: Type) -> M::Made {
    by_size!(ty, |U, F| match op {
        UnaryOp::Not => maker.unary(|a: U, _, _| !a),
        UnaryOp::CountOnes => maker.unary(|a: U, _, _| U::from(a.count_ones())),
        UnaryOp::LeadingZeros => maker.unary(|a: U, _, _| U::from(a.leading_zeros())),
        UnaryOp::ReverseBits => maker.unary(|a: U, _, _| a.reverse_bits()),
        UnaryOp::Neg => maker.unary(|a: F, _, _| -a),
        UnaryOp::Abs => maker.unary(|a: F, _, _| a.abs()),
        UnaryOp::Sqrt => maker.unary(|a: F, _, _| a.sqrt()),
        UnaryOp::Floor => maker.unary(|a: F, _, _| a.floor()),
        UnaryOp::Ceil => maker.unary(|a: F, _, _| a.ceil()),
        UnaryOp::Trunc => maker.unary(|a: F, _, _| a.trunc()),
        UnaryOp::RoundEven => maker.unary(|a: F, _, _| a.round_ties_even()),
    })
}

fn binary<M: Maker>(maker: M, op: BinaryOp, ty: Type) -> M::Made {
    by_size!(ty, |U, I, F| match op {
        BinaryOp::Add if ty.is_float() => maker.symmetric(|a: F, b, _| a + b),
        BinaryOp::Sub if ty.is_float() => maker.binary(|a: F, b, _| a - b),
        BinaryOp::Mul if ty.is_float() => maker.symmetric(|a: F, b, _| a * b),
        BinaryOp::Div if ty.is_float() => maker.binary(|a: F, b, _| a / b),
        BinaryOp::Add => maker.symmetric(|a: U, b, _| a.wrapping_add(b)),
        BinaryOp::Sub => maker.binary(|a: U, b, _| a.wrapping_sub(b)),
        BinaryOp::Mul => maker.symmetric(|a: U, b, _| a.wrapping_mul(b)),
        BinaryOp::Div => maker.division(|a: I, b, _| a.checked_div(b).unwrap_or(0)),
        BinaryOp::DivUnsigned => maker.division(|a: U, b, _| a.checked_div(b).unwrap_or(0)),
        BinaryOp::Rem => maker.division(|a: I, b, _| a.checked_rem(b).unwrap_or(0)),
        BinaryOp::RemUnsigned => maker.division(|a: U, b, _| a.checked_rem(b).unwrap_or(0)),
        BinaryOp::MulHigh => maker.symmetric(|a: u32, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        BinaryOp::Min => maker.symmetric(|a: I, b, _| a.min(b)),
        BinaryOp::Max => maker.symmetric(|a: I, b, _| a.max(b)),
        BinaryOp::MinUnsigned => maker.symmetric(|a: U, b, _| a.min(b)),
        BinaryOp::MaxUnsigned => maker.symmetric(|a: U, b, _| a.max(b)),
        BinaryOp::And => maker.symmetric(|a: U, b, _| a & b),
        BinaryOp::Or => maker.symmetric(|a: U, b, _| a | b),
        BinaryOp::Xor => maker.symmetric(|a: U, b, _| a ^ b),
        BinaryOp::Shl => maker.binary(|a: U, b, _| a << (b % U::from(U::BITS))),
        BinaryOp::Shr => maker.binary(|a: U, b, _| a as I >> (b % U::from(U::BITS))),
        BinaryOp::ShrUnsigned => maker.binary(|a: U, b, _| a >> (b % U::from(U::BITS))),
    })
}

fn compare<M: Maker>(maker: M, op: CompareOp, ty: Type) -> M::Made {
    by_size!(ty, |U, I, F| match op {
        CompareOp::Eq if ty.is_float() => maker.symmetric(|a: F, b, _| mask(a == b)),
        CompareOp::Ne if ty.is_float() => maker.symmetric(|a: F, b, _| mask(a != b)),
        CompareOp::Lt if ty.is_float() => maker.binary(|a: F, b, _| mask(a < b)),
        CompareOp::Le if ty.is_float() => maker.binary(|a: F, b, _| mask(a <= b)),
        CompareOp::Eq => maker.symmetric(|a: I, b, _| mask(a == b)),
        CompareOp::Ne => maker.symmetric(|a: I, b, _| mask(a != b)),
        CompareOp::Lt => maker.binary(|a: I, b, _| mask(a < b)),
        CompareOp::Le => maker.binary(|a: I, b, _| mask(a <= b)),
        CompareOp::LtUnsigned => maker.binary(|a: U, b, _| mask(a < b)),
        CompareOp::LeUnsigned => maker.binary(|a: U, b, _| mask(a <= b)),
    })
}

fn convert<M: Maker>(maker: M, conversion: Conversion, from: Type, ty: Type) -> M::Made {
    match conversion {
        Conversion::SignExtend => maker.unary(|a: i32, _, _| i64::from(a)),
        Conversion::ZeroExtend => maker.unary(|a: u32, _, _| u64::from(a)),
        Conversion::Truncate => maker.unary(|a: u64, _, _| a as u32),
        Conversion::Bitcast => by_size!(ty, |U| maker.unary(|a: U, _, _| a)),
        Conversion::FloatToFloat if ty == Type::F32 => maker.unary(|a: f64, _, _| a as f32),
        Conversion::FloatToFloat => maker.unary(|a: f32, _, _| f64::from(a)),
        Conversion::SignedToFloat => by_size!(from, |I| by_size!(ty, |F| maker.unary(|a: I, _, _| a as F))),
        Conversion::UnsignedToFloat => by_size!(from, |U| by_size!(ty, |F| maker.unary(|a: U, _, _| a as F))),
        Conversion::FloatToSigned => {
            by_size!(from, |F| by_size!(ty, |I| maker.unary(|a: F, _, _| saturate!(a: F => I))))
        }
        Conversion::FloatToUnsigned => {
            by_size!(from, |F| by_size!(ty, |U| maker.unary(|a: F, _, _| saturate!(a: F => U))))
        }
    }
}
