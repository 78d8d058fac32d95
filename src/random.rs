//! Random numbers in kernels.
//!
//! They are counter-based: a number follows from a seed, a stream and its place in the stream, and nothing is stored
//! between launches. So a stream is the same on the host, on every device and for every group shape.
//!
//! ```
//! use ka::prelude::*;
//! use ka::random::Rng;
//!
//! #[kernel]
//! fn throw(item: Item, dice: &mut View<u8>, seed: u64) {
//!     dice[item.global()] = Rng::new(seed, item.position()).range(1..7);
//! }
//!
//! let device = Device::auto()?;
//! let mut dice = device.zeros([100])?;
//! device.launch(100, throw(&mut dice, 42))?;
//! assert_eq!(dice.to_vec()?[9], Rng::new(42, 9).range(1..7));
//! # Ok::<(), ka::Error>(())
//! ```

use std::ops::Range;

use crate::prelude::*;
use crate::{Integer, Queue, Result, math};

const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: u32 = 10;

/// The high and the low half of a product.
#[device]
fn multiply(a: u32, b: u32) -> (u32, u32) {
    (((a as u64 * b as u64) >> 32) as u32, a.wrapping_mul(b))
}

#[device]
fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

/// The block function Philox4x32-10 of Salmon, Moraes, Dror and Shaw. It is not fit for cryptography.
#[device]
pub fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let (mut block, mut key) = (counter, key);
    #[unroll]
    for _ in 0..ROUNDS {
        let (first, second) = (multiply(block[0], MULTIPLIERS[0]), multiply(block[2], MULTIPLIERS[1]));
        block = [second.0 ^ block[1] ^ key[0], second.1, first.0 ^ block[3] ^ key[1], first.1];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    block
}

/// One stream of random numbers, for kernels and for the host.
///
/// Its words are those of [`philox`], with the seed as the key, and the block's number and the stream as the counter.
/// It can be kept in an array, to go on in a later launch.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Rng {
    seed: u64,
    stream: u64,
    /// The number of the next block.
    block: u64,
    /// What is left of the last block, next word first, and how much that is.
    words: [u32; 3],
    left: u32,
}

#[device]
impl Rng {
    /// The start of a stream. Give each item its own, such as `item.position()` or the index of its cell.
    pub fn new(seed: u64, stream: impl Integer) -> Self {
        Self { seed, stream: stream.cast(), block: 0, words: [0; 3], left: 0 }
    }

    /// The stream's part for one step of a simulation. Each part has 2^34 words, and that of step 0 is the start.
    #[must_use]
    pub fn at_step(self, step: u32) -> Self {
        Self { block: (step as u64) << 32, left: 0, ..self }
    }

    /// 32 random bits.
    pub fn next_u32(&mut self) -> u32 {
        let mut words = [self.words[0], self.words[1], self.words[2], 0];
        // An array can hold any bits here, and each must be the state of some stream.
        if self.left.is_multiple_of(4) {
            let (block, stream) = (halves(self.block), halves(self.stream));
            words = philox([block[0], block[1], stream[0], stream[1]], halves(self.seed));
            (self.block, self.left) = (self.block.wrapping_add(1), 4);
        }
        (self.words, self.left) = ([words[1], words[2], words[3]], self.left - 1);
        words[0]
    }

    /// 64 random bits, from two words with the low one first.
    pub fn next_u64(&mut self) -> u64 {
        let low = self.next_u32();
        (self.next_u32() as u64) << 32 | low as u64
    }

    /// A number in `[0, 1)`: any multiple of 2^-24, or for `f64` of 2^-53, is as likely as another.
    pub fn uniform<T: Float>(&mut self) -> T {
        let digits = if T::MANTISSA_DIGITS <= 32 {
            T::of(self.next_u32() >> 32_u32.saturating_sub(T::MANTISSA_DIGITS))
        } else {
            T::of(self.next_u64() >> (64 - T::MANTISSA_DIGITS))
        };
        digits * (T::EPSILON * T::of(0.5_f32))
    }

    /// Two independent numbers from the standard normal distribution, by the method of Box and Muller.
    pub fn normal_pair<T: Float>(&mut self) -> [T; 2] {
        let radius = (T::of(-2) * math::ln(T::ONE - self.uniform::<T>())).sqrt();
        let (sine, cosine) = math::sin_cos(T::TAU * self.uniform::<T>());
        [radius * cosine, radius * sine]
    }

    /// A number from the standard normal distribution: the first of a [`normal_pair`](Self::normal_pair).
    pub fn normal<T: Float>(&mut self) -> T {
        self.normal_pair::<T>()[0]
    }

    /// An integer in a range, each as likely as another.
    ///
    /// # Panics
    /// If the range is empty. In a kernel that is a fault.
    pub fn range<I: Integer>(&mut self, range: Range<I>) -> I {
        assert!(range.start < range.end, "a random integer needs a range that is not empty");
        let start: u64 = range.start.cast();
        let span = range.end.cast::<u64>().wrapping_sub(start);
        let is_narrow = I::BITS <= 32 || span <= u32::MAX as u64;
        I::of(start.wrapping_add(if is_narrow { self.below(span as u32) as u64 } else { self.below_wide(span) }))
    }

    /// Lemire's method: the high half of a product, unless the low half shows that this would favour some results.
    fn below(&mut self, span: u32) -> u32 {
        let mut product = multiply(self.next_u32(), span);
        while product.1 < span && product.1 < span.wrapping_neg() % span {
            product = multiply(self.next_u32(), span);
        }
        product.0
    }

    fn below_wide(&mut self, span: u64) -> u64 {
        loop {
            let number = self.next_u64() >> (span - 1).leading_zeros();
            if number < span {
                return number;
            }
        }
    }
}

#[kernel]
fn draw<T: Element, const N: usize>(item: Item<N>, out: &mut View<T, N>, seed: u64, number: impl Fn(Rng) -> T) {
    out[item.global()] = number(Rng::new(seed, item.position()));
}

/// Gives each element the first [`Rng::uniform`] of the stream whose number is its row-major place.
pub fn fill_uniform<T: Float, const N: usize>(queue: &Queue, out: &mut View<T, N>, seed: u64) -> Result<()> {
    queue.launch(out.region(), draw(out, seed, crate::func!(|mut rng: Rng| rng.uniform::<T>()))).map(drop)
}

/// As [`fill_uniform`], with [`Rng::normal`].
pub fn fill_normal<T: Float, const N: usize>(queue: &Queue, out: &mut View<T, N>, seed: u64) -> Result<()> {
    queue.launch(out.region(), draw(out, seed, crate::func!(|mut rng: Rng| rng.normal::<T>()))).map(drop)
}
