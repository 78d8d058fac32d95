//! `cvt`.

use super::float::{Float, narrow, widen};
use super::{Computation, Opcode};
use crate::Result;
use crate::types::{Kind, Type};

/// The conversion between two types. An integer result is extended to fill `register`, which may be wider.
pub(crate) fn conversion(opcode: &mut Opcode<'_>, to: Type, from: Type, register: Type) -> Result<Computation> {
    Ok(match (to.kind, from.kind) {
        (Kind::Bits | Kind::Predicate, _) | (_, Kind::Bits | Kind::Predicate) => return Err(opcode.unknown()),
        (Kind::Float, Kind::Float) if to == from => {
            let round = whole_rounding(opcode)?;
            Computation::new(to, [from], move |[a]| narrow(to, round(widen(from, a))))
        }
        (Kind::Float, Kind::Float) => {
            if to.bits < from.bits {
                opcode.require(&["rn"])?;
            }
            Computation::new(to, [from], move |[a]| narrow(to, widen(from, a)))
        }
        (Kind::Float, _) => {
            opcode.require(&["rn"])?;
            // Straight to the result's type: going through `f64` would round twice.
            let nearest = move |a: i128| if to == Type::F32 { (a as f32).result() } else { (a as f64).result() };
            Computation::new(to, [from], move |[a]| nearest(from.value(a)))
        }
        (_, Kind::Float) => {
            let round = whole_rounding(opcode)?;
            // It saturates with or without the modifier.
            opcode.take("sat");
            // NaN gives zero only when neither side has 64 bits. Otherwise it gives the top bit alone.
            let nan = to.value(if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 });
            Computation::new(register, [from], move |[a]| {
                let a = widen(from, a);
                (if a.is_nan() { nan } else { to.saturate(round(a) as i128) }) as u64
            })
        }
        _ if opcode.take("sat") => Computation::integer(register, [from], move |[a]| to.saturate(a)),
        _ => Computation::integer(register, [from], move |[a]| to.value(a as u64)),
    })
}

fn whole_rounding(opcode: &mut Opcode<'_>) -> Result<fn(f64) -> f64> {
    Ok(match opcode.require(&["rni", "rzi", "rmi", "rpi"])? {
        "rni" => f64::round_ties_even,
        "rzi" => f64::trunc,
        "rmi" => f64::floor,
        _ => f64::ceil,
    })
}
