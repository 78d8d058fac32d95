//! Runs the warps of a block from barrier to barrier.

use super::access::Memories;
use super::meeting::count;
use super::warp::{Stop, Warp};
use crate::error::error;
use crate::program::{Action, Mask, WARP};

/// Runs started warps to their end. `backwards` is the order up to the first barrier. A stop comes with its warp.
pub(super) fn run(
    warps: &mut [Warp<'_>],
    mut backwards: bool,
    memories: &mut Memories<'_>,
) -> Result<(), (usize, Stop)> {
    let (kernel, total) = (warps[0].kernel, warps.len());
    loop {
        let mut barriers = vec![None; total];
        for number in (0..total).map(|turn| if backwards { total - 1 - turn } else { turn }) {
            barriers[number] = warps[number].run(memories).map_err(|stop| (number, stop))?;
        }
        let Some(&position) = barriers.iter().flatten().next() else { return Ok(()) };
        let instruction = &kernel.code[position];
        if let Some(absent) = barriers.iter().position(|&barrier| barrier != Some(position)) {
            return Err((absent, (instruction.line, (0, error!(LaunchFailed, "the thread misses this barrier")))));
        }
        if let Action::Barrier(Some(vote)) = instruction.action {
            let mut votes = Vec::with_capacity(total);
            for (number, warp) in warps.iter().enumerate() {
                let ayes = warp.ayes(vote, warp.threads).map_err(|fault| (number, (instruction.line, fault)))?;
                votes.push((warp.threads, ayes));
            }
            let result = [count(vote.tally, &votes); WARP];
            warps.iter_mut().for_each(|warp| warp.write(vote.result, warp.threads, &result, Mask::MAX));
        }
        warps.iter_mut().for_each(|warp| warp.go_on(position + 1, warp.threads));
        backwards = !backwards;
    }
}
