//! The vector instructions to use.

use std::fmt;

use ka_runtime::{Result, bail};

/// A set of vector instructions, from the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// What every processor of the architecture has.
    Baseline,
    /// AVX2 and FMA.
    Avx2,
    /// Those, and AVX-512 F, BW, CD, DQ and VL.
    Avx512,
}

/// A level that this processor is known to have.
#[derive(Clone, Copy)]
pub struct Simd {
    level: Level,
    /// Whether native code is to run one item at a time wherever it can.
    pub is_off: bool,
    /// How often native code is to double its vectors in flight, if that is not left to timing.
    pub doublings: Option<u8>,
}

impl Simd {
    #[cfg(test)]
    pub const BASELINE: Self = Self { level: Level::Baseline, is_off: false, doublings: None };

    /// The processor's best, or less if `KA_SIMD` says so, unrolled as `KA_UNROLL` says.
    pub fn choose() -> Result<Self> {
        let [setting, unroll] = ["KA_SIMD", "KA_UNROLL"]
            .map(|name| std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_lowercase());
        let doublings = match unroll.as_str() {
            "" => None,
            "1" => Some(0),
            "2" => Some(1),
            "4" => Some(2),
            other => bail!(InvalidArgument, "KA_UNROLL is {other:?}; set it to 1, 2 or 4, or unset it"),
        };
        let widest = match setting.as_str() {
            "" | "none" | "avx512" => Level::Avx512,
            "avx2" => Level::Avx2,
            "baseline" => Level::Baseline,
            other => {
                bail!(InvalidArgument, "KA_SIMD is {other:?}; set it to avx512, avx2, baseline or none, or unset it")
            }
        };
        Ok(Self { level: detect().min(widest), is_off: setting == "none", doublings })
    }

    /// The same without AVX-512.
    pub fn without_avx512(self) -> Self {
        Self { level: self.level.min(Level::Avx2), ..self }
    }

    pub fn level(self) -> Level {
        self.level
    }

    /// Whether the processor has more than this.
    pub fn is_capped(self) -> bool {
        self.level < detect()
    }

    pub fn register_bits(self) -> usize {
        match self.level {
            Level::Baseline => 128,
            Level::Avx2 => 256,
            Level::Avx512 => 512,
        }
    }

    pub fn register_count(self) -> usize {
        if self.level == Level::Avx512 || cfg!(target_arch = "aarch64") { 32 } else { 16 }
    }
}

impl fmt::Display for Simd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.level {
            Level::Baseline => "128-bit vectors",
            Level::Avx2 => "AVX2",
            Level::Avx512 => "AVX-512",
        })
    }
}

fn detect() -> Level {
    #[cfg(target_arch = "x86_64")]
    {
        use std::is_x86_feature_detected as has;
        if has!("avx2") && has!("fma") {
            let has_avx512 =
                has!("avx512f") && has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl");
            return if has_avx512 { Level::Avx512 } else { Level::Avx2 };
        }
    }
    Level::Baseline
}
