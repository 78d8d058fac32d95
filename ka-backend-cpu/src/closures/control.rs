//! Lays nested steps out as one list of closures with jumps, so that running them takes no stack for their nesting.

use ka_runtime::ir::Label;

use super::frame::{Closure, Frame};
use super::{Builder, chain};
use crate::plan::{Reg, Step};

/// Where an exit from the whole list jumps to.
const OUTSIDE: usize = usize::MAX;

/// Runs a list, and tells whether control reached its end rather than left it by an exit.
#[inline]
pub fn run_block(block: &[Closure], frame: &mut Frame<'_>) -> bool {
    let mut next = 0;
    while let Some(rest) = block.get(next..) {
        let Some(target) = rest.iter().find_map(|closure| closure(frame)) else { return true };
        next = target;
    }
    false
}

fn jump(target: usize) -> Closure {
    Box::new(move |_| Some(target))
}

#[derive(Default)]
struct List {
    closures: Vec<Closure>,
    /// Each open scope, and the positions of the exits to its end.
    scopes: Vec<(Label, Vec<usize>)>,
}

impl List {
    /// Appends a jump out of the list, which can be replaced once its target is known, and gives its position.
    fn reserve_jump(&mut self) -> usize {
        self.closures.push(jump(OUTSIDE));
        self.closures.len() - 1
    }

    fn land_here(&mut self, position: usize) {
        self.closures[position] = jump(self.closures.len());
    }
}

impl Builder<'_> {
    pub(super) fn block(&self, steps: &[Step]) -> Vec<Closure> {
        let mut list = List::default();
        self.append(steps, &mut list);
        list.closures
    }

    fn append(&self, steps: &[Step], list: &mut List) {
        let is_needless = |step: &&Step| match **step {
            Step::Copy(to, from) => self.storage.place(to) == self.storage.place(from),
            _ => false,
        };
        let steps: Vec<_> = steps.iter().filter(|step| !is_needless(step)).collect();
        let mut rest = &steps[..];
        while let [step, later @ ..] = rest {
            let Some(lane_bytes) = chain::lane_bytes(self.plan, step) else {
                self.append_step(step, later, list);
                rest = later;
                continue;
            };
            let joins = |step: &&&Step| chain::lane_bytes(self.plan, step) == Some(lane_bytes);
            let (links, later) = rest.split_at(rest.iter().take(chain::MAX_STEPS).take_while(joins).count());
            list.closures.extend(later.first().and_then(|next| self.aim(links, next)));
            list.closures.push(self.chain(links, lane_bytes));
            rest = later;
        }
    }

    fn append_step(&self, step: &Step, later: &[&Step], list: &mut List) {
        match step {
            Step::If { condition, then, otherwise, .. } if then.is_empty() => {
                self.append_branch(*condition, false, [otherwise, then], list);
            }
            Step::If { condition, then, otherwise, .. } => {
                self.append_branch(*condition, true, [then, otherwise], list)
            }
            Step::Scope(label, body) => {
                list.scopes.push((*label, Vec::new()));
                self.append(body, list);
                list.scopes.pop().into_iter().flat_map(|(_, exits)| exits).for_each(|exit| list.land_here(exit));
            }
            Step::Loop(body) => {
                let start = list.closures.len();
                self.append(body, list);
                list.closures.push(jump(start));
            }
            Step::Exit(label) => {
                let exit = list.reserve_jump();
                if let Some((_, exits)) = list.scopes.iter_mut().rfind(|(open, _)| open == label) {
                    exits.push(exit);
                }
            }
            _ => list.closures.push(self.step(step, later)),
        }
    }

    /// Appends two arms, of which the first runs if the condition has this truth.
    fn append_branch(&self, condition: Reg, truth: bool, [first, second]: [&[Step]; 2], list: &mut List) {
        let (condition, test) = (self.operand(condition), list.reserve_jump());
        self.append(first, list);
        let end_of_first = (!second.is_empty()).then(|| list.reserve_jump());
        let target = list.closures.len();
        list.closures[test] = Box::new(move |frame| {
            // SAFETY: the operand fits.
            let holds = unsafe { frame.lane::<u32>(condition, 0) } != 0;
            (holds != truth).then_some(target)
        });
        self.append(second, list);
        end_of_first.into_iter().for_each(|position| list.land_here(position));
    }
}
