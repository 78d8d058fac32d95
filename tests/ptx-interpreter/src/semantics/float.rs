//! Float arithmetic, rounded to nearest with subnormals kept.

use std::ops::{Add, Div, Mul, Sub};

use super::{Computation, Opcode};
use crate::Result;
use crate::error::ensure;
use crate::types::Type;

/// `f32` or `f64`, as a register holds it.
pub(super) trait Float:
    Copy + PartialOrd + From<f32> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const TYPE: Type;
    fn read(bits: u64) -> Self;
    /// The bits that arithmetic leaves.
    fn result(self) -> u64;
    fn fma(self, b: Self, c: Self) -> Self;
    fn root(self) -> Self;
}

impl Float for f32 {
    const TYPE: Type = Type::F32;

    fn read(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    /// Single precision keeps neither the sign nor the payload of a NaN.
    fn result(self) -> u64 {
        if self.is_nan() { 0x7FFF_FFFF } else { self.to_bits().into() }
    }

    fn fma(self, b: Self, c: Self) -> Self {
        self.mul_add(b, c)
    }

    fn root(self) -> Self {
        self.sqrt()
    }
}

impl Float for f64 {
    const TYPE: Type = Type::F64;

    fn read(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    fn result(self) -> u64 {
        self.to_bits()
    }

    fn fma(self, b: Self, c: Self) -> Self {
        self.mul_add(b, c)
    }

    fn root(self) -> Self {
        self.sqrt()
    }
}

/// The value of a float of either type, exactly.
#[inline]
pub(super) fn widen(ty: Type, bits: u64) -> f64 {
    if ty.bits == 32 { f32::read(bits).into() } else { f64::read(bits) }
}

/// The bits of the nearest float of either type.
#[inline]
pub(super) fn narrow(ty: Type, value: f64) -> u64 {
    if ty.bits == 32 { (value as f32).result() } else { value.result() }
}

fn rounded<F: Float, const N: usize>(
    opcode: &mut Opcode<'_>,
    function: impl Fn([F; N]) -> F + Copy + Send + Sync + 'static,
) -> Result<Computation> {
    ensure!(opcode.take("rn"), InvalidPtx, "it needs .rn: other forms may be fused, or round in another way");
    Ok(Computation::new(F::TYPE, [F::TYPE; N], move |bits| function(bits.map(F::read)).result()))
}

/// Hardware estimates are within an ulp or two. This one is the nearest float.
fn estimate(opcode: &mut Opcode<'_>) -> Result<Computation> {
    opcode.require(&["ftz"])?;
    let of_root = opcode.name == "rsqrt";
    Ok(Computation::new(Type::F32, [Type::F32], move |[x]| {
        let x = f64::from(flush(f32::read(x)));
        flush(if of_root { x.sqrt() } else { x }.recip() as f32).result()
    }))
}

fn flush(x: f32) -> f32 {
    if x.is_subnormal() { 0.0_f32.copysign(x) } else { x }
}

pub(super) fn arithmetic<F: Float>(opcode: &mut Opcode<'_>) -> Result<Computation> {
    let ty = F::TYPE;
    let sign = 1 << (ty.bits - 1);
    // The ISA does not promise that `abs` and `neg` act on the sign of a NaN.
    let unless_nan = move |a: u64, changed: u64| if widen(ty, a).is_nan() { F::read(a).result() } else { changed };
    let name = opcode.name;
    match name {
        "add" => rounded(opcode, |[a, b]: [F; 2]| a + b),
        "sub" => rounded(opcode, |[a, b]: [F; 2]| a - b),
        "mul" => rounded(opcode, |[a, b]: [F; 2]| a * b),
        "div" => rounded(opcode, |[a, b]: [F; 2]| a / b),
        "fma" | "mad" => rounded(opcode, |[a, b, c]: [F; 3]| a.fma(b, c)),
        "rcp" | "rsqrt" if ty == Type::F32 && opcode.take("approx") => estimate(opcode),
        "rcp" => rounded(opcode, |[a]: [F; 1]| F::from(1.0) / a),
        "sqrt" => rounded(opcode, |[a]: [F; 1]| a.root()),
        "abs" => Ok(Computation::new(ty, [ty], move |[a]| unless_nan(a, a & !sign))),
        "neg" => Ok(Computation::new(ty, [ty], move |[a]| unless_nan(a, a ^ sign))),
        // The first operand gives the sign, unlike in C.
        "copysign" => Ok(Computation::new(ty, [ty; 2], move |[a, b]| a & sign | b & !sign)),
        "min" | "max" => {
            let least = opcode.name == "min";
            Ok(Computation::new(ty, [ty; 2], move |bits| {
                // A NaN loses to any number, and -0 is less than +0.
                let [a, b] = bits.map(|bits| widen(ty, bits));
                narrow(ty, if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_lt() == least) { a } else { b })
            }))
        }
        _ => Err(opcode.unknown()),
    }
}

/// `atom.add`, which in single precision on global memory flushes subnormal inputs and results to zero.
pub(super) fn atomic_add(ty: Type, is_global: bool, a: u64, b: u64) -> u64 {
    let flush = |x: f32| if is_global { flush(x) } else { x };
    if ty == Type::F32 {
        flush(flush(f32::read(a)) + flush(f32::read(b))).result()
    } else {
        (f64::read(a) + f64::read(b)).result()
    }
}
