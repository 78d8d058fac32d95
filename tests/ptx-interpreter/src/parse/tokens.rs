//! Splits PTX into tokens, and reads literals.

use crate::Result;
use crate::error::{ensure, error};
use crate::types::{Kind, Type};

/// A cursor over the tokens of a text. A word keeps its dots, and the token at the end is empty.
pub(super) struct Tokens<'a> {
    /// The text from the next token on.
    rest: &'a str,
    next_line: u32,
    /// The line of the token last taken.
    pub line: u32,
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { rest: text, next_line: 1, line: 1 };
        tokens.skip_blanks();
        tokens
    }

    fn skip_blanks(&mut self) {
        loop {
            let len = match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => self.rest[2..].find("*/").map_or(self.rest.len(), |end| end + 4),
                [byte, ..] if byte.is_ascii_whitespace() => 1,
                _ => return,
            };
            self.next_line += self.rest[..len].matches('\n').count() as u32;
            self.rest = &self.rest[len..];
        }
    }

    pub fn peek(&self) -> &'a str {
        let len = match self.rest.chars().next() {
            Some('"') => self.rest[1..].find('"').map(|end| end + 2),
            Some(first) if !is_word(first) => Some(first.len_utf8()),
            _ => self.rest.find(|c| !is_word(c)),
        };
        &self.rest[..len.unwrap_or(self.rest.len())]
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.line = self.next_line;
        self.rest = &self.rest[token.len()..];
        self.skip_blanks();
        token
    }

    /// Takes the next token if it is this one.
    pub fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take() == token
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        let found = self.take();
        ensure!(found == token, InvalidPtx, "expected `{token}`, found `{found}`");
        Ok(())
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let found = self.take();
        let is_name = found.starts_with(|c: char| is_word(c) && c != '.' && !c.is_ascii_digit());
        ensure!(is_name, InvalidPtx, "expected a name, found `{found}`");
        Ok(found)
    }

    pub fn ty(&mut self) -> Result<Type> {
        let found = self.take();
        found.strip_prefix('.').and_then(Type::named).ok_or_else(|| error!(InvalidPtx, "unknown type `{found}`"))
    }

    /// Reads one or more things with commas between them.
    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut things = vec![read(self)?];
        while self.eat(",") {
            things.push(read(self)?);
        }
        Ok(things)
    }

    pub fn at_literal(&self) -> bool {
        self.rest.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    }

    /// Reads a size or a count.
    pub fn count(&mut self) -> Result<u32> {
        let count = self.literal(Type::U64)?;
        u32::try_from(count).map_err(|_| error!(InvalidPtx, "{count} is too large"))
    }

    /// Reads a literal, and gives its bits in a type.
    pub fn literal(&mut self, ty: Type) -> Result<u64> {
        let negative = self.eat("-");
        let text = self.take();
        let bits = if negative { negative_literal(text, ty) } else { literal(text, ty) };
        bits.ok_or_else(|| error!(InvalidPtx, "`{text}` is no literal of type {ty}"))
    }
}

fn literal(text: &str, ty: Type) -> Option<u64> {
    let holds_float = matches!(ty.kind, Kind::Float | Kind::Bits);
    let double = match text.split_at_checked(2) {
        Some(("0f" | "0F", hex)) => {
            return u64::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 8 && holds_float && ty.bits == 32);
        }
        Some(("0d" | "0D", hex)) => f64::from_bits(u64::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 16)?),
        _ if text.contains('.') => text.parse().ok()?,
        _ if ty == Type::PRED => return integer(text).map(|value| (value != 0).into()),
        _ => return integer(text).filter(|_| ty.kind != Kind::Float).map(|value| value & ty.mask()),
    };
    match ty {
        Type::F32 => Some((double as f32).to_bits().into()),
        _ => (holds_float && ty.bits == 64).then_some(double.to_bits()),
    }
}

fn negative_literal(text: &str, ty: Type) -> Option<u64> {
    match ty.kind {
        Kind::Float => Some(literal(text, ty)? ^ 1 << (ty.bits - 1)),
        Kind::Predicate => literal(text, ty),
        _ => Some(integer(text)?.wrapping_neg() & ty.mask()),
    }
}

fn integer(text: &str) -> Option<u64> {
    let text = text.strip_suffix('U').unwrap_or(text);
    match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
        _ => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }),
    }
    .ok()
}
