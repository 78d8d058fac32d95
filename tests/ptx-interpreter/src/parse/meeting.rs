//! Decodes barriers, votes and shuffles.

use super::body::Body;
use crate::Result;
use crate::error::ensure;
use crate::program::{Action, Exchange, Register, ShuffleMode, Tally, Vote};
use crate::semantics::Opcode;
use crate::types::Type;

impl Body<'_, '_> {
    /// Reads a `bar`. Only barrier 0 is known, and only for the whole block.
    pub fn barrier(&mut self, opcode: &mut Opcode<'_>) -> Result<Action> {
        if opcode.take("warp") {
            opcode.require(&["sync"])?;
            return Ok(Action::Exchange { members: self.source(Type::U32)?, exchange: Exchange::Nothing });
        }
        if opcode.require(&["sync", "red"])? == "sync" {
            self.tokens.expect("0")?;
            return Ok(Action::Barrier(None));
        }
        let tally = match opcode.require(&["or", "and", "popc"])? {
            "or" => Tally::Any,
            "and" => Tally::All,
            _ => Tally::Count,
        };
        let result = self.tally_result(opcode, tally)?;
        ["0", ","].into_iter().try_for_each(|token| self.tokens.expect(token))?;
        Ok(Action::Barrier(Some(Vote { tally, result, predicate: self.predicate()? })))
    }

    pub fn vote(&mut self, opcode: &mut Opcode<'_>) -> Result<Action> {
        opcode.require(&["sync"])?;
        let tally = match opcode.require(&["any", "all", "ballot"])? {
            "any" => Tally::Any,
            "all" => Tally::All,
            _ => Tally::Ballot,
        };
        let vote = Vote { tally, result: self.tally_result(opcode, tally)?, predicate: self.predicate()? };
        let [members] = self.sources(&[Type::U32])?;
        Ok(Action::Exchange { members, exchange: Exchange::Vote(vote) })
    }

    /// Reads the register that takes a tally, and the comma after it.
    fn tally_result(&mut self, opcode: &mut Opcode<'_>, tally: Tally) -> Result<Register> {
        let ty = opcode.take_type()?;
        let wanted = if matches!(tally, Tally::Any | Tally::All) { Type::PRED } else { Type::U32 };
        ensure!(wanted.accepts(ty), InvalidPtx, "it does not take {ty}");
        let result = self.exact_register(ty)?;
        self.tokens.expect(",")?;
        Ok(result)
    }

    pub fn shuffle(&mut self, opcode: &mut Opcode<'_>) -> Result<Action> {
        opcode.require(&["sync"])?;
        let mode = match opcode.require(&["up", "down", "bfly", "idx"])? {
            "up" => ShuffleMode::Up,
            "down" => ShuffleMode::Down,
            "bfly" => ShuffleMode::Butterfly,
            _ => ShuffleMode::Index,
        };
        let ty = opcode.take_type()?;
        ensure!(Type::named("b32") == Some(ty), InvalidPtx, "it does not take {ty}");
        let result = self.exact_register(ty)?;
        let in_range = self.tokens.eat("|").then(|| self.exact_register(Type::PRED)).transpose()?;
        let [value, lane, limits, members] = self.sources(&[ty; 4])?;
        let exchange = Exchange::Shuffle { mode, result, in_range, sources: [value, lane, limits] };
        Ok(Action::Exchange { members, exchange })
    }
}
