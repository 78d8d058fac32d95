//! Removes the steps whose results nothing needs, so that lowering can write every mask and vector that might be.

use smallvec::SmallVec;

use super::{Plan, Reg, Step};

impl Plan {
    pub(super) fn prune(&mut self) {
        let mut inputs = vec![SmallVec::<[Reg; 3]>::new(); self.registers.len()];
        let mut pending = Vec::new();
        self.walk(|step| match step.target().filter(|_| !matches!(step, Step::Atomic(..))) {
            Some(target) => step.for_each_operand(|operand| inputs[target.index()].push(operand)),
            None => step.for_each_operand(|operand| pending.push(operand)),
        });
        let mut needed = vec![false; self.registers.len()];
        while let Some(reg) = pending.pop() {
            if !std::mem::replace(&mut needed[reg.index()], true) {
                pending.extend(&inputs[reg.index()]);
            }
        }
        [&mut self.launch, &mut self.row, &mut self.strip].into_iter().for_each(|part| retain(part, &needed));
    }
}

fn retain(steps: &mut Vec<Step>, needed: &[bool]) {
    steps.retain_mut(|step| {
        match step {
            Step::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|arm| retain(arm, needed)),
            Step::Scope(_, body) | Step::Loop(body) | Step::Items { body, .. } => retain(body, needed),
            Step::Atomic(to, ..) => *to = to.filter(|to| needed[to.index()]),
            _ => {}
        }
        let is_idle =
            matches!(step, Step::Items { body, .. } if body.iter().all(|step| matches!(step, Step::Read(..))));
        !is_idle && step.target().is_none_or(|target| needed[target.index()])
    });
}
