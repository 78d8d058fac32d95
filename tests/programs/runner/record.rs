//! The data that programs read and write.

use fastrand::Rng;
use ka::prelude::*;

use super::devices::is_exact;
use super::helpers::Choice;

/// What a kernel does with floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Floats {
    /// Only `f32`, and only small multiples of a quarter, which no device rounds.
    Single,
    /// The same, with `f64` too.
    Double,
    /// Anything that IEEE 754 defines to the last bit.
    Rounded,
}

impl Floats {
    /// Whether a device promises the host's results.
    pub fn suit(self, device: &Device) -> bool {
        match self {
            Self::Single => true,
            Self::Double => device.description().limits.f64,
            Self::Rounded => is_exact(device),
        }
    }

    /// A value that a program may start from.
    pub fn sample(self, random: &mut Rng) -> f64 {
        let edges = [0.0, -0.0, 0.5, 2.5, 1e-40, 5e-324, 255.5, 2_147_483_648.0, 1e19, 3e38, f64::INFINITY, f64::NAN];
        let sign = if random.bool() { 1.0 } else { -1.0 };
        match random.u8(..3) {
            0 if self == Self::Rounded => sign * edges[random.usize(..edges.len())],
            1 if self == Self::Rounded => sign * random.f64() * 2_f64.powi(random.i32(-4..66)),
            _ => f64::from(random.i16(-1200..1200) >> random.u8(..8)) / 4.0,
        }
    }
}

/// The bits of an integer: mostly small, or near an end of some width.
pub fn sample_bits(random: &mut Rng) -> i64 {
    match random.u8(..8) {
        0..4 => random.i64(-3..10),
        4..6 => (1_i64 << [7, 8, 15, 16, 31, 32, 63][random.usize(..7)]).wrapping_add(random.i64(-2..2)),
        _ => random.i64(..) >> random.u8(..64),
    }
}

macro_rules! record {
    ($($integer:ident)*) => {
        /// A field of each primitive type, named for it, and some aggregates.
        #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
        #[allow(missing_docs)]
        pub struct Record {
            $(pub $integer: $integer,)*
            pub bool: bool,
            pub f32: f32,
            pub f64: f64,
            pub array: [i16; 3],
            pub option: Option<u8>,
            pub choice: Choice<i32>,
            /// From 0 to 5.
            pub few: isize,
            /// A digest of what the program has noted.
            pub log: u32,
        }

        impl Record {
            /// A random record.
            pub fn sample(random: &mut Rng, floats: Floats) -> Self {
                let (value, flag) = (sample_bits(random) as i32, random.u8(..4));
                Self {
                    $($integer: sample_bits(random) as $integer,)*
                    bool: random.bool(),
                    f32: floats.sample(random) as f32,
                    f64: floats.sample(random),
                    array: [(); 3].map(|()| sample_bits(random) as i16),
                    option: random.bool().then(|| sample_bits(random) as u8),
                    choice: [Choice::Empty, Choice::One(value), Choice::Both { value, flag }][random.usize(..3)],
                    few: random.isize(0..=5),
                    log: 0,
                }
            }
        }
    };
}
record!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize);

/// The first item whose record is not the expected one.
///
/// Rounded floats are compared by text, in which NaN equals NaN and the zeros differ. WGSL lets a zero lose its sign.
pub fn first_difference(found: &[Record], expected: &[Record], floats: Floats) -> Option<String> {
    assert_eq!(found.len(), expected.len());
    let differs = |place: &usize| match floats {
        Floats::Rounded => format!("{:?}", found[*place]) != format!("{:?}", expected[*place]),
        _ => found[*place] != expected[*place],
    };
    let place = (0..found.len()).find(differs)?;
    Some(format!("item {place} left {:?}, and on the host {:?}", found[place], expected[place]))
}
