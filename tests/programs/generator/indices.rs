//! Indices, and the guards round them. They keep to forms whose ranges a launch can work out, and lie near the bounds.

use super::Generator;
use super::scope::Access;
use super::types::{Ty, USIZE};

const START: &str = "line.axis(0).start";
const END: &str = "line.axis(0).end";

impl Generator {
    /// An `isize`.
    pub(super) fn index(&mut self, depth: u32) -> String {
        if depth == 0 || self.budget <= 0 {
            return self.index_leaf();
        }
        self.budget -= 1;
        let (inner, small) = (self.index(depth - 1), 1 + self.below(5));
        match self.below(16) {
            0..3 => format!("({inner} {} {small})", self.pick(&["+", "-"])),
            3..6 => format!("({inner} {} {})", self.pick(&["+", "+", "-", "-", "*"]), self.index(depth - 1)),
            6..8 => format!("({inner} {} {small})", self.pick(&["*", "/", "%", ">>", "<<", "&", "|", "^"])),
            8 => format!("{inner}.{}({})", self.pick(&["min", "max"]), self.index(depth - 1)),
            9 | 10 => format!("({inner} as {} as isize)", self.integer_type()),
            11 => {
                let (ty, operator) = (self.integer_type(), self.pick(&["-", "+", "*", "/", "%", ">>"]));
                format!("((({inner} as {ty}) {operator} {small}) as isize)")
            }
            12 => {
                let (shift, back) = (self.pick(&[26, 27, 28, 29, 30, 31, 32, 59, 61]), self.pick(&["/", "%"]));
                format!("({inner} * (1 << {shift}) {back} ((1 << {shift}) - {}))", small - 1)
            }
            13 => format!("({}{inner})", self.pick(&["-", "!"])),
            14 => format!("{inner}.{}", self.pick(&["abs()", "rem_euclid(5)", "div_euclid(3)", "clamp(-1, 4)"])),
            _ => {
                let (relation, bound) = (self.pick(&["<", "<=", "==", "!=", ">"]), self.index_leaf());
                format!(
                    "(if {inner} {relation} {bound} {{ {} }} else {{ {} }})",
                    self.index(depth - 1),
                    self.index_leaf()
                )
            }
        }
    }

    fn index_leaf(&mut self) -> String {
        match self.below(12) {
            0..4 if self.scope.has_inputs => "i".to_owned(),
            4 | 5 if self.scope.has_inputs => {
                self.pick(&["arg.few", "arg.few", "input.few", "(line.len() as isize)", START, END]).to_owned()
            }
            0..10 if let Some(name) = self.integer_variable() => format!("({name} as isize)"),
            _ => format!("({}isize)", self.random.i32(-2..8)),
        }
    }

    /// One of the latest, which counters are.
    fn integer_variable(&mut self) -> Option<String> {
        let usable = self.scope.variables.iter().rev().filter(|variable| variable.access > Access::None);
        let integers = usable.filter(|variable| matches!(variable.ty, Ty::Integer(_)));
        self.pick_any(&integers.take(3).map(|variable| variable.text.clone()).collect::<Vec<_>>())
    }

    /// A `usize` for an array of this length.
    pub(super) fn array_index(&mut self, len: usize) -> String {
        let bound = len + usize::from(self.dares());
        match self.below(6) {
            0 | 1 => self.below(len).to_string(),
            2 if self.budget > 0 => {
                self.budget -= 1;
                format!("{} % {bound}", self.value(&USIZE, 1))
            }
            3 => format!("({} as usize).min({})", self.index(1), bound - 1),
            4 => format!("{}.rem_euclid({bound}) as usize", self.index(1)),
            _ => format!("{} as usize % {bound}", self.index(0)),
        }
    }

    /// A bound that a reckless program may have wrong by one.
    fn bound(&mut self, exact: &str, outwards: &str) -> String {
        if self.dares() { format!("({exact} {outwards} 1)") } else { exact.to_owned() }
    }

    /// An integer from `line` or `grid`.
    pub(super) fn view_read(&mut self, depth: u32) -> Option<String> {
        if !self.scope.has_inputs {
            return None;
        }
        let (at, start, end) = (self.index(depth + 1), self.bound(START, "-"), self.bound(END, "+"));
        Some(match self.below(12) {
            _ if self.dares() => format!("line[{at}]"),
            0 => format!("line[i + {}]", self.random.i32(-2..=2 + i32::from(self.is_reckless))),
            1 => {
                let limits = [format!("clamp({start}, {end} - 1)"), format!("max({start}).min({end} - 1)")];
                format!("line[{at}.{}]", self.pick(&limits))
            }
            2 => format!("line[{start} + {at}.rem_euclid({end} - {START})]"),
            3 => format!("line[i + {at} % {}]", if self.dares() { 4 } else { 3 }),
            4 => format!("grid[[{at}.clamp(-1, {}), {} & 3]]", self.bound("2", "+"), self.index(depth)),
            5 => {
                let (ty, column) = (self.integer_type(), self.index(depth));
                let read = "if grid.contains(at) { grid[at] } else { 9 }";
                format!("({{ let at = [{at} as {ty}, {column} as {ty}]; {read} }})")
            }
            _ => self.guarded_read(&at, &start, &end),
        })
    }

    /// Reads `line` near an index, in one side of a branch.
    fn guarded_read(&mut self, at: &str, start: &str, end: &str) -> String {
        let (name, shift, other) = (self.fresh("k"), self.random.i32(-2..=2), self.below(9));
        let (index, form) = (format!("{name} + {shift}"), self.below(5));
        let guard = match form {
            0 => format!("{index} >= {start} && {index} < {end}"),
            1 => format!("{name} < {start} - {shift} || {end} - {shift} <= {name}"),
            2 => format!("(({index} - {START}) as usize) < ({end} - {START}) as usize"),
            3 => format!("({start}..{end}).contains(&({index}))"),
            _ => format!("line.contains({name} + {})", shift + i32::from(self.dares())),
        };
        let (read, other) = (format!("line[{index}]"), other.to_string());
        let (then, otherwise) = if form == 1 { (other, read) } else { (read, other) };
        format!("({{ let {name} = {at}; if {guard} {{ {then} }} else {{ {otherwise} }} }})")
    }
}
