//! Reads operands, and checks their types.

use super::Symbol;
use super::body::Body;
use crate::Result;
use crate::error::{ensure, error};
use crate::memory::range_within;
use crate::program::{Place, Preset, Register, Space};
use crate::types::Type;

fn special_register(name: &str) -> Option<Preset> {
    let (name, axis) = name.split_once('.')?;
    let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
    match name {
        "%tid" => Some(Preset::Thread(axis)),
        "%ntid" => Some(Preset::BlockShape(axis)),
        "%ctaid" => Some(Preset::Block(axis)),
        "%nctaid" => Some(Preset::GridShape(axis)),
        _ => None,
    }
}

impl Body<'_, '_> {
    /// Reads a register of a type.
    pub fn exact_register(&mut self, ty: Type) -> Result<Register> {
        Ok(self.register(|register| ty.accepts(register), ty)?.0)
    }

    /// Reads a register of a type or, as `ld`, `st` and `cvt` allow, a wider one.
    pub fn wide_register(&mut self, ty: Type) -> Result<(Register, Type)> {
        self.register(|register| ty.accepts_wider(register), ty)
    }

    /// Reads a predicate that may be negated, and gives the value at which the operand is true.
    pub fn predicate(&mut self) -> Result<(Register, bool)> {
        let wanted = !self.tokens.eat("!");
        Ok((self.exact_register(Type::PRED)?, wanted))
    }

    fn literal(&mut self, ty: Type) -> Result<Register> {
        let bits = self.tokens.literal(ty)?;
        Ok(self.preset(Preset::Literal(bits)))
    }

    /// Reads a register or a literal.
    pub fn source(&mut self, ty: Type) -> Result<Register> {
        if self.tokens.at_literal() { self.literal(ty) } else { self.exact_register(ty) }
    }

    /// Reads a literal, or a register that may be wider.
    pub fn wide_source(&mut self, ty: Type) -> Result<Register> {
        if self.tokens.at_literal() { self.literal(ty) } else { Ok(self.wide_register(ty)?.0) }
    }

    /// Reads a comma and a source for each type. The places left over hold zero.
    pub fn sources<const N: usize>(&mut self, types: &[Type]) -> Result<[Register; N]> {
        let mut sources = [self.preset(Preset::Literal(0)); N];
        for (source, &ty) in sources.iter_mut().zip(types) {
            self.tokens.expect(",")?;
            *source = self.source(ty)?;
        }
        Ok(sources)
    }

    /// Reads a special register, if one comes next.
    pub fn special(&mut self, ty: Type) -> Result<Option<Register>> {
        let Some(preset) = special_register(self.tokens.peek()) else { return Ok(None) };
        let name = self.tokens.take();
        ensure!(ty.accepts(Type::U32), InvalidPtx, "`{name}` is a .u32 register, where a {ty} operand belongs");
        Ok(Some(self.preset(preset)))
    }

    /// Reads a variable as its address, if one comes next. It must be in `space`, if that is given.
    pub fn variable(&mut self, ty: Type, space: Option<Space>) -> Result<Option<Register>> {
        let Some(Symbol::Variable(home, address)) = self.symbol(self.tokens.peek()) else { return Ok(None) };
        let name = self.tokens.take();
        ensure!(space.is_none_or(|space| space == home), InvalidPtx, "`{name}` is in the {home:?} space");
        let fits = ty.accepts(Type::U64) || (ty.accepts(Type::U32) && address <= ty.mask());
        ensure!(fits, InvalidPtx, "the address of `{name}` is no {ty}");
        Ok(Some(self.preset(Preset::Literal(address))))
    }

    /// Reads one operand, or `count` of them in braces.
    pub fn vector<T>(&mut self, count: usize, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if count == 1 {
            return Ok(vec![read(self)?]);
        }
        let mut operands = Vec::new();
        for index in 0..count {
            self.tokens.expect(if index == 0 { "{" } else { "," })?;
            operands.push(read(self)?);
        }
        self.tokens.expect("}")?;
        Ok(operands)
    }

    /// Reads the rest of an address after its base.
    fn offset(&mut self) -> Result<u64> {
        let offset = if self.tokens.eat("+") { self.tokens.literal(Type::U64)? } else { 0 };
        ensure!(i32::try_from(offset as i64).is_ok(), InvalidPtx, "offset {} is past 32 bits", offset as i64);
        self.tokens.expect("]")?;
        Ok(offset)
    }

    /// Reads the address of `count` values.
    pub fn place(&mut self, space: Space, ty: Type, count: usize) -> Result<Place> {
        self.tokens.expect("[")?;
        let fits = |ty| Type::U64.accepts(ty) || (space != Space::Global && Type::U32.accepts(ty));
        let base = match self.variable(Type::U64, Some(space))? {
            Some(variable) => variable,
            None => self.register(fits, Type::U64)?.0,
        };
        Ok(Place { space, base, offset: self.offset()?, ty, count })
    }

    /// Reads the address of `count` values in a parameter, and gives the registers that hold them.
    pub fn param(&mut self, ty: Type, count: usize) -> Result<Vec<Register>> {
        self.tokens.expect("[")?;
        let name = self.tokens.name()?;
        let Some(Symbol::Param { offset: start, size: len }) = self.symbol(name) else {
            return Err(error!(InvalidPtx, "`{name}` is no parameter"));
        };
        let (offset, size) = (self.offset()?, ty.bytes());
        ensure!(range_within(0, len, offset, size * count).is_some(), InvalidPtx, "it reads outside `{name}`");
        let first = start + offset as usize;
        ensure!(first.is_multiple_of(size * count), InvalidPtx, "its read of `{name}` is misaligned");
        Ok((0..count).map(|index| self.preset(Preset::Param { offset: first + index * size, size })).collect())
    }
}
