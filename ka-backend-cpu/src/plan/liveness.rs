//! When each register holds something that is still needed.

use super::{Plan, Reg, Step};

/// The life of each register. Time counts the steps in the order of [`Plan::walk`], from 1.
pub struct Liveness {
    /// From the first write to the last use, and on to the end of any loop that repeats that use but not the write.
    pub spans: Vec<Option<Span>>,
    /// The register whose room each one uses: itself, or a variable that it is a mere copy of. Only owners have spans.
    pub owners: Vec<Reg>,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

struct Scan {
    now: usize,
    spans: Vec<Option<Span>>,
    /// Where each open loop starts, with the older registers that it uses and no loop round it must keep.
    loops: Vec<(usize, Vec<Reg>)>,
}

impl Liveness {
    pub fn of(plan: &Plan) -> Self {
        let mut scan = Scan { now: 0, spans: vec![None; plan.registers.len()], loops: Vec::new() };
        scan.steps(&plan.launch);
        scan.repeated(|scan| {
            scan.steps(&plan.row);
            scan.repeated(|scan| scan.steps(&plan.strip));
        });
        let owners = merge_copies(plan, &mut scan.spans);
        Self { spans: scan.spans, owners }
    }

    /// The lives within some of a plan's steps. Each register has its own room.
    pub fn within(plan: &Plan, steps: &[Step]) -> Self {
        let mut scan = Scan { now: 0, spans: vec![None; plan.registers.len()], loops: Vec::new() };
        scan.steps(steps);
        Self { owners: (0..scan.spans.len()).map(Reg::new).collect(), spans: scan.spans }
    }

    /// The greatest total weight of the registers that are live at once.
    pub fn peak(&self, weight: impl Fn(Reg) -> usize) -> usize {
        let mut changes = Vec::new();
        for (number, span) in self.spans.iter().enumerate() {
            let weight = weight(Reg::new(number)) as isize;
            changes.extend(span.iter().flat_map(|span| [(span.start, weight), (span.end, -weight)]));
        }
        changes.sort_unstable();
        let totals = changes.into_iter().scan(0, |total, (_, change)| {
            *total += change;
            Some(*total)
        });
        totals.max().map_or(0, |peak| peak.max(0) as usize)
    }
}

impl Scan {
    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            self.now += 1;
            step.for_each_operand(|operand| self.touch(operand));
            step.target().into_iter().for_each(|target| self.touch(target));
            match step {
                Step::Loop(body) | Step::Items { body, .. } => self.repeated(|scan| scan.steps(body)),
                _ => step.blocks().into_iter().for_each(|inner| self.steps(inner)),
            }
        }
    }

    fn repeated(&mut self, body: impl FnOnce(&mut Self)) {
        self.loops.push((self.now, Vec::new()));
        body(self);
        for reg in self.loops.pop().into_iter().flat_map(|(_, kept)| kept) {
            // One past the last step, which must not take the register's place for its own result.
            self.extend(reg, self.now + 1);
        }
    }

    fn touch(&mut self, reg: Reg) {
        let start = self.extend(reg, self.now);
        let outermost = self.loops.partition_point(|&(loop_start, _)| loop_start < start);
        if let Some((_, kept)) = self.loops.get_mut(outermost) {
            kept.push(reg);
        }
    }

    /// Returns the start of the register's span.
    fn extend(&mut self, reg: Reg, end: usize) -> usize {
        let span = self.spans[reg.index()].get_or_insert(Span { start: end, end });
        span.end = span.end.max(end);
        span.start
    }
}

/// Lets a temporary use the room of a variable that it is copied from or to, where nobody could tell.
///
/// Returns the owner of each register, and hands its span over to that.
fn merge_copies(plan: &Plan, spans: &mut [Option<Span>]) -> Vec<Reg> {
    let mut steps = Vec::new();
    let mut writes = vec![Vec::new(); spans.len()];
    plan.walk(|step| {
        steps.push(step);
        if let Step::Copy(to, _) = step {
            writes[to.index()].push(steps.len());
        }
    });
    let mut owners: Vec<_> = (0..spans.len()).map(Reg::new).collect();
    for (before, step) in steps.iter().enumerate() {
        let (now, Step::Copy(to, from)) = (before + 1, step) else { continue };
        let (temporary, var) = if plan.register(*to).mutable { (*from, *to) } else { (*to, *from) };
        let (Some(span), Some(var_span)) = (spans[temporary.index()], spans[var.index()]) else { continue };
        let merges = if var == *to {
            let follows_at_once = span.start == before && matches!(steps[before - 1], Step::Compute(..));
            follows_at_once && span.end == now
        } else {
            let writes = &writes[var.index()];
            writes.get(writes.partition_point(|&time| time < now)).is_none_or(|&next| next >= span.end)
        };
        if merges && plan.register(temporary).wide == plan.register(var).wide {
            owners[temporary.index()] = var;
            spans[temporary.index()] = None;
            spans[var.index()] = Some(Span { start: var_span.start.min(span.start), end: var_span.end.max(span.end) });
        }
    }
    owners
}
