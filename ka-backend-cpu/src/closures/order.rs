//! Reorders a plan's steps so that its wide arithmetic lies in long [chains](super::chain).

use rustc_hash::FxHashSet;

use super::chain::{self, MAX_STEPS};
use crate::plan::{Plan, Reg, Step};

pub fn for_chains(plan: &Plan) -> Plan {
    let mut ordered = plan.clone();
    order(plan, &mut ordered.strip);
    ordered
}

fn order(plan: &Plan, steps: &mut Vec<Step>) {
    drop_overwritten_copies(steps);
    let mut open = OpenChain::default();
    for mut step in std::mem::take(steps) {
        match &mut step {
            Step::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|arm| order(plan, arm)),
            Step::Scope(_, body) | Step::Loop(body) | Step::Items { body, .. } => order(plan, body),
            _ => {}
        }
        let is_link = chain::lane_bytes(plan, &step).is_some();
        if if is_link { open.steps.len() == MAX_STEPS } else { !open.lets_pass(&step) } {
            steps.extend(std::mem::take(&mut open).steps);
        }
        if is_link { open.push(step) } else { steps.push(step) }
    }
    steps.extend(open.steps);
}

/// Arithmetic that waits for more to join it, while other steps go ahead of it.
#[derive(Default)]
struct OpenChain {
    steps: Vec<Step>,
    read: FxHashSet<Reg>,
    written: FxHashSet<Reg>,
}

impl OpenChain {
    fn push(&mut self, step: Step) {
        step.for_each_operand(|operand| _ = self.read.insert(operand));
        self.written.extend(step.target());
        self.steps.push(step);
    }

    fn lets_pass(&self, step: &Step) -> bool {
        let mut passes = step.target().is_some_and(|to| !self.read.contains(&to) && !self.written.contains(&to));
        step.for_each_operand(|operand| passes &= !self.written.contains(&operand));
        passes
    }
}

/// Removes each assignment that is followed by another to the same variable, with no use or branch between them.
fn drop_overwritten_copies(steps: &mut Vec<Step>) {
    let mut overwritten = FxHashSet::default();
    steps.reverse();
    steps.retain(|step| {
        match *step {
            Step::Copy(to, _) if !overwritten.insert(to) => return false,
            _ if step.target().is_none() => overwritten = FxHashSet::default(),
            _ => step.for_each_operand(|operand| _ = overwritten.remove(&operand)),
        }
        true
    });
    steps.reverse();
}
