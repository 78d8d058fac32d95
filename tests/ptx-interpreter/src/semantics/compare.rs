//! `setp`.

use std::cmp::Ordering;

use super::float::widen;
use super::{Computation, Opcode};
use crate::Result;
use crate::error::error;
use crate::types::{Kind, Type};

// A comparison is the set of outcomes for which it is true.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

fn outcomes(name: &str, kind: Kind) -> Option<u8> {
    Some(match (name, kind) {
        (_, Kind::Predicate) => return None,
        ("eq", _) => EQUAL,
        ("ne", _) => LESS | GREATER,
        (_, Kind::Bits) => return None,
        ("lt", _) | ("lo", Kind::Unsigned) => LESS,
        ("le", _) | ("ls", Kind::Unsigned) => LESS | EQUAL,
        ("gt", _) | ("hi", Kind::Unsigned) => GREATER,
        ("ge", _) | ("hs", Kind::Unsigned) => GREATER | EQUAL,
        ("num", Kind::Float) => LESS | EQUAL | GREATER,
        ("nan", Kind::Float) => UNORDERED,
        ("equ" | "neu" | "ltu" | "leu" | "gtu" | "geu", Kind::Float) => outcomes(&name[..2], kind)? | UNORDERED,
        _ => return None,
    })
}

pub(super) fn setp(opcode: &mut Opcode<'_>, ty: Type) -> Result<Computation> {
    let wanted = opcode.take_with(|name| outcomes(name, ty.kind));
    let wanted = wanted.ok_or_else(|| error!(InvalidPtx, "it needs a comparison that {ty} has"))?;
    let holds = move |order: Option<Ordering>| u64::from(wanted >> order.map_or(3, |order| order as i8 + 1) & 1);
    Ok(if ty.kind == Kind::Float {
        combined(opcode, ty, move |a, b| holds(widen(ty, a).partial_cmp(&widen(ty, b))))
    } else {
        combined(opcode, ty, move |a, b| holds(ty.value(a).partial_cmp(&ty.value(b))))
    })
}

/// Adds the optional logic operation with a third operand.
fn combined(
    opcode: &mut Opcode<'_>,
    ty: Type,
    test: impl Fn(u64, u64) -> u64 + Copy + Send + Sync + 'static,
) -> Computation {
    let sources = [ty, ty, Type::PRED];
    match opcode.take_any(&["and", "or", "xor"]) {
        None => Computation::new(Type::PRED, [ty; 2], move |[a, b]| test(a, b)),
        Some("and") => Computation::new(Type::PRED, sources, move |[a, b, c]| test(a, b) & c),
        Some("or") => Computation::new(Type::PRED, sources, move |[a, b, c]| test(a, b) | c),
        Some(_) => Computation::new(Type::PRED, sources, move |[a, b, c]| test(a, b) ^ c),
    }
}
