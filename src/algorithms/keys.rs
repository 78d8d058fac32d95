//! What can be sorted digit by digit.

use crate::Integer;
use crate::prelude::*;

/// A key of the radix sort and of sorted search: a number or a `bool`, or your own type with a `#[device] impl`.
///
/// Among floats -0.0 comes before 0.0. All NaNs are equal, whatever their sign, and come last.
#[device]
pub trait SortKey: Element {
    /// An integer. Sorting takes a pass for each of its bytes.
    type Rank: Integer;

    /// A number that is in the keys' order.
    fn rank(self) -> Self::Rank;
}

macro_rules! keys {
    ($($key:ty => $rank:ty),*; |$this:ident| $body:expr) => {$(
        #[device]
        impl SortKey for $key {
            type Rank = $rank;

            fn rank(self) -> $rank {
                let $this = self;
                $body
            }
        }
    )*};
}

keys!(bool => u8; |key| key as u8);
keys!(u8 => u8, u16 => u16, u32 => u32, u64 => u64, usize => usize; |key| key);
keys!(i8 => u8, i16 => u16, i32 => u32, i64 => u64, isize => usize; |key| (key ^ Self::MIN).cast_unsigned());

/// A float's rank, from its bits and those of infinity. A NaN's sign differs between devices, so it does not count.
#[device]
fn float_rank<B: Integer>(bits: B, infinity: B) -> B {
    let sign = !(B::MAX >> 1);
    // A negative float has all its bits turned, and another only its sign.
    let rank = bits ^ if bits & sign == B::ZERO { sign } else { B::MAX };
    if bits & !sign > infinity { B::MAX } else { rank }
}

keys!(f32 => u32, f64 => u64; |key| float_rank(key.to_bits(), Self::INFINITY.to_bits()));
#[cfg(feature = "half")]
keys!(half::f16 => u16, half::bf16 => u16; |key| float_rank(key.to_bits(), Self::INFINITY.to_bits()));
