//! What each computing instruction means, after the "Instructions" chapter of the PTX ISA.

mod compare;
mod convert;
mod float;
mod integer;

pub(crate) use convert::conversion;

use crate::error::{ensure, error};
use crate::program::Lanes;
use crate::types::{Kind, Type};
use crate::{Error, Result};

/// Computes a result from up to four sources, for all the threads of a warp. It never panics, whatever they hold.
pub(crate) type Operation = Box<dyn Fn(&mut Lanes, [&Lanes; 4]) + Send + Sync>;

/// Gives the value that an atomic leaves in memory, from the old value and two operands.
pub(crate) type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

/// An instruction that reads and writes only registers.
pub(crate) struct Computation {
    pub result: Type,
    pub sources: Vec<Type>,
    pub operation: Operation,
}

impl Computation {
    /// Applies a function of the sources' bits in each thread, and cuts its result to size.
    pub fn new<const N: usize>(
        result: Type,
        sources: [Type; N],
        function: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
    ) -> Self {
        let operation: Operation = Box::new(move |results, sources| {
            // Copies, so that the loop need not reload what the closure holds.
            let (function, mask) = (function, result.mask());
            for (lane, result) in results.iter_mut().enumerate() {
                *result = function(std::array::from_fn(|source| sources[source][lane])) & mask;
            }
        });
        Self { result, sources: sources.to_vec(), operation }
    }

    /// As [`Self::new`], on the integers that the bits stand for.
    pub fn integer<const N: usize>(
        result: Type,
        sources: [Type; N],
        function: impl Fn([i128; N]) -> i128 + Copy + Send + Sync + 'static,
    ) -> Self {
        Self::new(result, sources, move |bits| function(std::array::from_fn(|i| sources[i].value(bits[i]))) as u64)
    }
}

/// An instruction's name and the modifiers that nothing has claimed yet.
pub(crate) struct Opcode<'a> {
    pub name: &'a str,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        Self { name: parts.next().unwrap_or_default(), modifiers: parts.collect() }
    }

    /// Claims the first modifier that `read` knows.
    pub fn take_with<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.modifiers.iter().enumerate().find_map(|(i, text)| Some((i, read(text)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn take_any(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.take_with(|text| choices.contains(&text).then_some(text))
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    /// Claims a modifier that the instruction cannot do without.
    pub fn require(&mut self, choices: &[&str]) -> Result<&'a str> {
        self.take_any(choices).ok_or_else(|| error!(InvalidPtx, "it needs .{}", choices.join(" or .")))
    }

    pub fn take_type(&mut self) -> Result<Type> {
        self.take_with(Type::named).ok_or_else(|| self.unknown())
    }

    /// Checks that every modifier has been claimed.
    pub fn finish(&self) -> Result<()> {
        ensure!(self.modifiers.is_empty(), InvalidPtx, "unknown modifier .{}", self.modifiers[0]);
        Ok(())
    }

    pub fn unknown(&self) -> Error {
        error!(InvalidPtx, "unknown instruction, or one that does not take this type")
    }
}

/// The meaning of an instruction that reads and writes only registers, `cvt` aside.
pub(crate) fn computation(opcode: &mut Opcode<'_>) -> Result<Computation> {
    let ty = opcode.take_type()?;
    match (opcode.name, ty.kind) {
        _ if ty.bits == 8 => Err(opcode.unknown()),
        ("setp", _) => compare::setp(opcode, ty),
        (_, Kind::Float) if ty == Type::F32 => float::arithmetic::<f32>(opcode),
        (_, Kind::Float) => float::arithmetic::<f64>(opcode),
        ("shr" | "bfe", _) | (_, Kind::Bits | Kind::Predicate) => integer::bitwise(opcode, ty),
        _ => integer::arithmetic(opcode, ty),
    }
}

/// The meaning of an `atom` or `red` on a type, and how many operands it takes after the address.
pub(crate) fn update(opcode: &mut Opcode<'_>, ty: Type, is_global: bool) -> Result<(Update, usize)> {
    let name = opcode.require(&["exch", "cas", "add", "min", "max", "and", "or", "xor"])?;
    let update: Update = match (name, ty.kind) {
        _ if ty.bits < 32 => return Err(opcode.unknown()),
        ("exch" | "cas", _) if opcode.name == "red" => return Err(opcode.unknown()),
        ("exch", Kind::Bits) => Box::new(|_, new, _| new),
        ("cas", Kind::Bits) => Box::new(|old, expected, new| if old == expected { new } else { old }),
        ("and", Kind::Bits) => Box::new(|old, a, _| old & a),
        ("or", Kind::Bits) => Box::new(|old, a, _| old | a),
        ("xor", Kind::Bits) => Box::new(|old, a, _| old ^ a),
        ("add", Kind::Float) => Box::new(move |old, a, _| float::atomic_add(ty, is_global, old, a)),
        ("add", Kind::Signed | Kind::Unsigned) => Box::new(|old, a, _| old.wrapping_add(a)),
        ("min", Kind::Signed | Kind::Unsigned) => Box::new(move |old, a, _| ty.value(old).min(ty.value(a)) as u64),
        ("max", Kind::Signed | Kind::Unsigned) => Box::new(move |old, a, _| ty.value(old).max(ty.value(a)) as u64),
        _ => return Err(opcode.unknown()),
    };
    Ok((update, if name == "cas" { 2 } else { 1 }))
}
