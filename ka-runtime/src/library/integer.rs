//! The methods of integers and `bool`.

use ka_macros::device;

use crate::ir::UnaryOp;
use crate::lower::{Arithmetic, Intrinsic};
use crate::types::{Integer, Number};

#[doc(hidden)]
#[device(mirror)]
pub trait NumberMethods: Number {
    #[intrinsic(Intrinsic::Cast)]
    fn of(value: impl Number) -> Self;

    #[intrinsic(Intrinsic::Cast)]
    fn cast<U: Number>(self) -> U;
}

impl<T: Number> NumberMethods for T {}

#[device(extension)]
impl BoolMethods for bool {
    fn then<T, F: FnOnce() -> T>(self, make: F) -> Option<T> {
        if self { Some(make()) } else { None }
    }

    fn then_some<T>(self, value: T) -> Option<T> {
        if self { Some(value) } else { None }
    }
}

/// The value, unless the operation overflowed.
#[device(mirror)]
fn checked<T: Integer>((value, overflowed): (T, bool)) -> Option<T> {
    if overflowed { None } else { Some(value) }
}

/// The value, or the end of the range that the exact result lies beyond.
#[device(mirror)]
fn saturated<T: Integer>((value, overflowed): (T, bool), is_below: bool) -> T {
    let end = if is_below { T::MIN } else { T::MAX };
    if overflowed { end } else { value }
}

/// The high half of an unsigned product.
#[device(mirror)]
#[intrinsic(Intrinsic::Arithmetic(Arithmetic::MulHigh))]
fn mul_high(a: u32, b: u32) -> u32 {}

/// Whether an unsigned product overflows its type.
#[device(mirror)]
fn product_overflows<T: Integer>(a: T, b: T) -> bool {
    if T::BITS < 32 {
        return (a.cast::<u32>() * b.cast::<u32>()) >> (T::BITS % 32) != 0;
    }
    let (low_a, low_b) = (a.cast::<u32>(), b.cast::<u32>());
    if T::BITS == 32 {
        return mul_high(low_a, low_b) != 0;
    }
    let (high_a, high_b) = (a.cast::<u64>() >> 32, b.cast::<u64>() >> 32);
    let middle = high_a * low_b as u64 + high_b * low_a as u64 + mul_high(low_a, low_b) as u64;
    (high_a != 0 && high_b != 0) || middle >> 32 != 0
}

/// The error of a conversion, which has no data.
#[device(mirror)]
#[intrinsic(Intrinsic::Same)]
fn out_of_range<E>(nothing: ()) -> E {}

#[device(mirror)]
fn converted<T: Integer, U: Integer, E>(value: T) -> Result<U, E> {
    let result: U = value.cast();
    let fits = result.cast::<T>() == value && result.is_negative() == value.is_negative();
    if fits { Ok(result) } else { Err(out_of_range::<E>(())) }
}

#[doc(hidden)]
#[device(integers)]
pub trait IntegerMethods: Integer {
    fn try_from<T: Integer>(value: T) -> Result<Self, <Self as TryFrom<T>>::Error>
    where
        Self: TryFrom<T>,
    {
        converted(value)
    }

    fn try_into<U: Integer + TryFrom<Self>>(self) -> Result<U, <U as TryFrom<Self>>::Error> {
        converted(self)
    }

    #[intrinsic(Intrinsic::Bits(UnaryOp::CountOnes))]
    fn count_ones(self) -> u32;

    #[intrinsic(Intrinsic::Bits(UnaryOp::LeadingZeros))]
    fn leading_zeros(self) -> u32;

    #[intrinsic(Intrinsic::Bits(UnaryOp::ReverseBits))]
    fn reverse_bits(self) -> Self;

    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }

    fn trailing_zeros(self) -> u32 {
        self.reverse_bits().leading_zeros()
    }

    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }

    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }

    fn rotate_left(self, count: u32) -> Self {
        (self << count) | (self.cast_unsigned() >> (0 - count)).cast()
    }

    fn rotate_right(self, count: u32) -> Self {
        self.rotate_left(0 - count)
    }

    fn swap_bytes(self) -> Self {
        let mut swapped = Self::ZERO;
        #[unroll]
        for byte in 0..Self::BITS / 8 {
            swapped |= Self::of((self >> (8 * byte)).cast::<u8>()) << (Self::BITS - 8 - 8 * byte);
        }
        swapped
    }

    fn cast_signed(self) -> Self::Signed {
        self.cast()
    }

    fn cast_unsigned(self) -> Self::Unsigned {
        self.cast()
    }

    fn is_negative(self) -> bool {
        self < Self::ZERO
    }

    fn is_positive(self) -> bool {
        self > Self::ZERO
    }

    fn signum(self) -> Self {
        self.clamp(!Self::ZERO, Self::ONE)
    }

    fn abs(self) -> Self {
        if Self::SIGNED { self.max(Self::ZERO - self) } else { self }
    }

    fn unsigned_abs(self) -> Self::Unsigned {
        self.abs().cast()
    }

    fn abs_diff(self, other: Self) -> Self::Unsigned {
        (self.max(other) - self.min(other)).cast()
    }

    fn midpoint(self, other: Self) -> Self {
        let floor = (self & other) + ((self ^ other) >> 1);
        if floor.is_negative() { floor + ((self ^ other) & Self::ONE) } else { floor }
    }

    fn div_euclid(self, divisor: Self) -> Self {
        let quotient = self / divisor;
        if (self % divisor).is_negative() { quotient - divisor.signum() } else { quotient }
    }

    fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        if remainder.is_negative() { remainder + divisor.abs() } else { remainder }
    }

    fn div_ceil(self, divisor: Self) -> Self {
        self / divisor + Self::of((self % divisor != Self::ZERO) as u8)
    }

    fn next_multiple_of(self, step: Self) -> Self {
        self.div_ceil(step) * step
    }

    fn is_multiple_of(self, divisor: Self) -> bool {
        if divisor == Self::ZERO { self == Self::ZERO } else { self % divisor == Self::ZERO }
    }

    fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    fn next_power_of_two(self) -> Self {
        if self <= Self::ONE { Self::ONE } else { (Self::MAX >> (self - Self::ONE).leading_zeros()) + Self::ONE }
    }

    fn ilog2(self) -> u32 {
        assert!(self.is_positive(), "argument of integer logarithm must be positive");
        Self::BITS - 1 - self.leading_zeros()
    }

    fn isqrt(self) -> Self {
        assert!(!self.is_negative(), "argument of integer square root cannot be negative");
        let mut root = Self::Unsigned::ZERO;
        for bit in (0..Self::BITS / 2).rev() {
            let trial = root | Self::Unsigned::ONE << bit;
            if trial * trial <= self.cast_unsigned() {
                root = trial;
            }
        }
        root.cast()
    }

    fn pow(self, exponent: u32) -> Self {
        let (mut power, mut square) = (Self::ONE, self);
        for bit in 0..32 - exponent.leading_zeros() {
            if exponent >> bit & 1 != 0 {
                power *= square;
            }
            square *= square;
        }
        power
    }

    fn wrapping_add(self, other: Self) -> Self {
        self + other
    }

    fn wrapping_sub(self, other: Self) -> Self {
        self - other
    }

    fn wrapping_mul(self, other: Self) -> Self {
        self * other
    }

    fn wrapping_div(self, divisor: Self) -> Self {
        if Self::SIGNED && divisor == !Self::ZERO { self.wrapping_neg() } else { self / divisor }
    }

    fn wrapping_rem(self, divisor: Self) -> Self {
        if Self::SIGNED && divisor == !Self::ZERO { Self::ZERO } else { self % divisor }
    }

    fn wrapping_neg(self) -> Self {
        Self::ZERO - self
    }

    fn wrapping_abs(self) -> Self {
        self.abs()
    }

    fn wrapping_shl(self, count: u32) -> Self {
        self << count
    }

    fn wrapping_shr(self, count: u32) -> Self {
        self >> count
    }

    fn wrapping_pow(self, exponent: u32) -> Self {
        self.pow(exponent)
    }

    fn wrapping_add_signed(self, other: Self::Signed) -> Self {
        self + other.cast()
    }

    fn checked_add_signed(self, other: Self::Signed) -> Option<Self> {
        let sum = self.wrapping_add_signed(other);
        checked((sum, (sum < self) != other.is_negative()))
    }

    fn saturating_add_signed(self, other: Self::Signed) -> Self {
        self.checked_add_signed(other).unwrap_or(if other.is_negative() { Self::MIN } else { Self::MAX })
    }

    fn overflowing_add(self, other: Self) -> (Self, bool) {
        let sum = self + other;
        (sum, (sum < self) != other.is_negative())
    }

    fn overflowing_sub(self, other: Self) -> (Self, bool) {
        let difference = self - other;
        (difference, (difference > self) != other.is_negative())
    }

    fn overflowing_mul(self, other: Self) -> (Self, bool) {
        let (a, b) = (self.unsigned_abs(), other.unsigned_abs());
        let is_negative = self.is_negative() != other.is_negative();
        let limit = if is_negative { Self::MIN } else { Self::MAX };
        (self * other, product_overflows(a, b) || a * b > limit.cast_unsigned())
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        checked(self.overflowing_add(other))
    }

    fn checked_sub(self, other: Self) -> Option<Self> {
        checked(self.overflowing_sub(other))
    }

    fn checked_mul(self, other: Self) -> Option<Self> {
        checked(self.overflowing_mul(other))
    }

    fn checked_neg(self) -> Option<Self> {
        Self::ZERO.checked_sub(self)
    }

    fn checked_div(self, divisor: Self) -> Option<Self> {
        let overflows = Self::SIGNED && self == Self::MIN && divisor == !Self::ZERO;
        if divisor == Self::ZERO || overflows { None } else { Some(self / divisor) }
    }

    fn checked_rem(self, divisor: Self) -> Option<Self> {
        Some(self - self.checked_div(divisor)? * divisor)
    }

    fn saturating_add(self, other: Self) -> Self {
        saturated(self.overflowing_add(other), other.is_negative())
    }

    fn saturating_sub(self, other: Self) -> Self {
        saturated(self.overflowing_sub(other), !other.is_negative())
    }

    fn saturating_mul(self, other: Self) -> Self {
        saturated(self.overflowing_mul(other), self.is_negative() != other.is_negative())
    }
}

impl<T: Integer> IntegerMethods for T {}

/// For an integer of `K` bytes.
#[doc(hidden)]
#[device(integers)]
pub trait ByteMethods<const K: usize>: Integer {
    fn to_le_bytes(self) -> [u8; K] {
        std::array::from_fn(|byte| (self >> (8 * byte as u32)).cast())
    }

    fn to_be_bytes(self) -> [u8; K] {
        self.swap_bytes().to_le_bytes()
    }

    fn from_be_bytes(bytes: [u8; K]) -> Self {
        Self::from_le_bytes(bytes).swap_bytes()
    }

    fn from_le_bytes(bytes: [u8; K]) -> Self {
        let mut whole = Self::ZERO;
        for (place, byte) in bytes.into_iter().enumerate() {
            whole |= Self::of(byte) << (8 * place as u32);
        }
        whole
    }
}

macro_rules! bytes {
    ($($ty:ty)*) => {$(impl ByteMethods<{ size_of::<$ty>() }> for $ty {})*};
}
bytes!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
