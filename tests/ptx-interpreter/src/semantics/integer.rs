//! Integer, logic and shift instructions, worked out on true values and then cut to the result's width.

use super::{Computation, Opcode};
use crate::Result;
use crate::memory::JUNK;
use crate::types::{Kind, Type};

pub(super) fn arithmetic(opcode: &mut Opcode<'_>, ty: Type) -> Result<Computation> {
    let signed = ty.kind == Kind::Signed;
    Ok(match opcode.name {
        "add" => Computation::new(ty, [ty; 2], |[a, b]| a.wrapping_add(b)),
        "sub" => Computation::new(ty, [ty; 2], |[a, b]| a.wrapping_sub(b)),
        "mul" | "mad" => product(opcode, ty)?,
        "div" => Computation::integer(ty, [ty; 2], |[a, b]| a.checked_div(b).unwrap_or(JUNK.into())),
        "rem" => Computation::integer(ty, [ty; 2], |[a, b]| a.checked_rem(b).unwrap_or(JUNK.into())),
        "min" => Computation::integer(ty, [ty; 2], |[a, b]| a.min(b)),
        "max" => Computation::integer(ty, [ty; 2], |[a, b]| a.max(b)),
        "abs" if signed => Computation::integer(ty, [ty], |[a]| a.abs()),
        "neg" if signed => Computation::new(ty, [ty], |[a]| a.wrapping_neg()),
        _ => return Err(opcode.unknown()),
    })
}

fn product(opcode: &mut Opcode<'_>, ty: Type) -> Result<Computation> {
    let wide = Type { bits: 2 * ty.bits, ..ty };
    let high = move |a: i128, b: i128| a.wrapping_mul(b) >> ty.bits;
    Ok(match (opcode.name, opcode.require(&["lo", "hi", "wide"])?) {
        ("mul", "lo") => Computation::new(ty, [ty; 2], |[a, b]| a.wrapping_mul(b)),
        ("mad", "lo") => Computation::new(ty, [ty; 3], |[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
        ("mul", "hi") => Computation::integer(ty, [ty; 2], move |[a, b]| high(a, b)),
        ("mad", "hi") => Computation::integer(ty, [ty; 3], move |[a, b, c]| high(a, b) + c),
        _ if ty.bits == 64 => return Err(opcode.unknown()),
        ("mul", _) => Computation::integer(wide, [ty; 2], |[a, b]| a.wrapping_mul(b)),
        _ => Computation::integer(wide, [ty, ty, wide], |[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
    })
}

pub(super) fn bitwise(opcode: &mut Opcode<'_>, ty: Type) -> Result<Computation> {
    const U32: Type = Type::U32;
    let (width, unused) = (u64::from(ty.bits), 64 - ty.bits);
    // The bits of a field that lie within the type. Only the low byte of a position or length counts.
    let field = move |position: u64, length: u64| {
        let position = (position & 0xFF).min(width);
        (position, (length & 0xFF).min(width - position))
    };
    Ok(match opcode.name {
        "and" => Computation::new(ty, [ty; 2], |[a, b]| a & b),
        "or" => Computation::new(ty, [ty; 2], |[a, b]| a | b),
        "xor" => Computation::new(ty, [ty; 2], |[a, b]| a ^ b),
        "not" => Computation::new(ty, [ty], |[a]| !a),
        _ if ty == Type::PRED => return Err(opcode.unknown()),
        // Counts are clamped to the width, not wrapped.
        "shl" => Computation::new(ty, [ty, U32], |[a, count]| a.unbounded_shl(count as u32)),
        "shr" => Computation::integer(ty, [ty, U32], |[a, count]| a >> count.min(64)),
        _ if ty.bits < 32 => return Err(opcode.unknown()),
        "popc" => Computation::new(U32, [ty], |[a]| a.count_ones().into()),
        "clz" => Computation::new(U32, [ty], move |[a]| a.leading_zeros().wrapping_sub(unused).into()),
        "brev" => Computation::new(ty, [ty], move |[a]| a.reverse_bits() >> unused),
        "bfe" if ty.is_integer() => Computation::new(ty, [ty, U32, U32], move |[a, position, length]| {
            let (start, kept) = field(position, length);
            let negative = ty.kind == Kind::Signed && length & 0xFF != 0 && a >> (start + kept - 1) & 1 == 1;
            let above = u64::MAX.unbounded_shl(kept as u32);
            a.unbounded_shr(start as u32) & !above | if negative { above } else { 0 }
        }),
        "bfi" => Computation::new(ty, [ty, ty, U32, U32], move |[a, b, position, length]| {
            let (start, kept) = field(position, length);
            let replaced = (!u64::MAX.unbounded_shl(kept as u32)).unbounded_shl(start as u32);
            b & !replaced | a.unbounded_shl(start as u32) & replaced
        }),
        "shf" if ty.bits == 32 => {
            let left = opcode.require(&["l", "r"])? == "l";
            let clamp = opcode.require(&["clamp", "wrap"])? == "clamp";
            Computation::new(ty, [ty, ty, U32], move |[low, high, count]| {
                let count = if clamp { count.min(32) } else { count & 31 };
                (high << 32 | low) >> if left { 32 - count } else { count }
            })
        }
        _ => return Err(opcode.unknown()),
    })
}
