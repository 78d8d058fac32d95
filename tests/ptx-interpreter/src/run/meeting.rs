//! The instructions at which threads wait for one another.

use super::warp::{Fault, Warp, lanes};
use crate::error::error;
use crate::memory::JUNK;
use crate::program::{Action, Exchange, Mask, ShuffleMode, Tally, Vote, WARP};

/// What a vote gives, from each warp's voters and those of them who said yes.
pub(super) fn count(tally: Tally, warps: &[(Mask, Mask)]) -> u64 {
    match tally {
        Tally::Any => warps.iter().any(|&(_, ayes)| ayes != 0).into(),
        Tally::All => warps.iter().all(|&(voters, ayes)| ayes == voters).into(),
        Tally::Count => warps.iter().map(|&(_, ayes)| u64::from(ayes.count_ones())).sum(),
        Tally::Ballot => warps[0].1.into(),
    }
}

/// The lane that a shuffle reads, if that is in range.
fn source_lane(mode: ShuffleMode, lane: usize, operand: u64, limits: u64) -> Option<usize> {
    let [operand, clamp, segment] = [operand, limits, limits >> 8].map(|bits| bits as isize & 31);
    let lane = lane as isize;
    let (first, limit) = (lane & segment, lane & segment | clamp & !segment);
    let source = match mode {
        ShuffleMode::Up => return (lane - operand >= limit).then_some((lane - operand) as usize),
        ShuffleMode::Down => lane + operand,
        ShuffleMode::Butterfly => lane ^ operand,
        ShuffleMode::Index => first | operand & !segment,
    };
    (source <= limit).then_some(source as usize)
}

impl Warp<'_> {
    /// Those of `voters` who say yes.
    pub fn ayes(&self, vote: Vote, voters: Mask) -> Result<Mask, Fault> {
        let (predicate, wanted) = vote.predicate;
        self.require_defined(predicate, voters, "the vote")?;
        Ok(voters & if wanted { self.truth(predicate) } else { !self.truth(predicate) })
    }

    /// Does the exchange at `position` for the threads that have arrived there, unless it waits for others that are
    /// `live` or is a barrier. Says whether it did.
    pub fn try_exchange(&mut self, position: usize, arrived: Mask, live: Mask) -> Result<bool, Fault> {
        let Action::Exchange { members, exchange } = self.kernel.code[position].action else { return Ok(false) };
        self.require_defined(members, arrived, "the member mask")?;
        let masks = self.values[members];
        let named = masks[arrived.trailing_zeros() as usize] as Mask;
        if let Some(lane) = lanes(arrived).find(|&lane| masks[lane] as Mask != named || named >> lane & 1 == 0) {
            return Err((lane, error!(LaunchFailed, "the member mask leaves the thread out, or differs in the warp")));
        }
        if named & live != arrived {
            return Ok(false);
        }
        match exchange {
            Exchange::Nothing => {}
            Exchange::Vote(vote) => {
                let result = count(vote.tally, &[(arrived, self.ayes(vote, arrived)?)]);
                self.write(vote.result, arrived, &[result; WARP], Mask::MAX);
            }
            Exchange::Shuffle { mode, result, in_range, sources: [value, operand, limits] } => {
                [operand, limits]
                    .into_iter()
                    .try_for_each(|source| self.require_defined(source, arrived, "the lane"))?;
                let sources: [_; WARP] = std::array::from_fn(|lane| {
                    source_lane(mode, lane, self.values[operand][lane], self.values[limits][lane])
                });
                let (mut values, mut defined) = ([JUNK >> 32; WARP], Mask::MAX);
                for (lane, source) in lanes(arrived).map(|lane| (lane, sources[lane].unwrap_or(lane))) {
                    if arrived >> source & 1 == 1 {
                        values[lane] = self.values[value][source];
                        defined &= !((!self.defined[value] >> source & 1) << lane);
                    }
                }
                self.write(result, arrived, &values, defined);
                if let Some(in_range) = in_range {
                    self.write(in_range, arrived, &sources.map(|source| source.is_some().into()), Mask::MAX);
                }
            }
        }
        Ok(true)
    }
}
