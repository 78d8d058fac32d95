//! Expressions of any type.

use super::Generator;
use super::scope::{Access, Exit};
use super::types::{Ty, U8, USIZE};
use crate::runner::record::sample_bits;

impl Generator {
    /// An expression whose operations nest about this deep.
    pub(super) fn value(&mut self, ty: &Ty, depth: u32) -> String {
        if depth == 0 || self.budget <= 0 || self.one_in(8) {
            return self.leaf(ty);
        }
        self.budget -= 1;
        let depth = depth - 1;
        self.retry(|this| match ty {
            _ if this.one_in(4) => this.of_any_type(ty, depth),
            Ty::Integer(_) => this.integer(ty, depth),
            Ty::Float(_) => this.float(ty, depth),
            Ty::Bool => this.truth(depth),
            Ty::Parameter => Some(this.leaf(ty)),
            _ if this.one_in(2) => this.derived_aggregate(ty, depth),
            _ => Some(this.aggregate(ty, depth)),
        })
    }

    pub(super) fn leaf(&mut self, ty: &Ty) -> String {
        let wants_place = *ty == Ty::Parameter || !self.one_in(if *ty == Ty::Bool { 12 } else { 5 });
        match ty {
            _ if wants_place && let Some(place) = self.place_of(ty, Access::Read) => place.text,
            _ if ty.is_scalar() => self.literal(ty),
            _ => self.aggregate(ty, 0),
        }
    }

    pub(super) fn literal(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Integer(_) => format!("({}{ty})", ty.wrap(sample_bits(&mut self.random))),
            Ty::Float(_) => match self.floats.sample(&mut self.random) {
                value if value.is_nan() => format!("{ty}::NAN"),
                value if value.is_infinite() => format!("{ty}::{}INFINITY", if value < 0.0 { "NEG_" } else { "" }),
                value => format!("({value:?}{ty})"),
            },
            _ => self.random.bool().to_string(),
        }
    }

    /// An aggregate, from its parts.
    fn aggregate(&mut self, ty: &Ty, depth: u32) -> String {
        match (ty, self.below(4)) {
            (Ty::Option(inner), 0) => format!("None::<{inner}>"),
            (Ty::Option(inner), _) => format!("Some({})", self.value(inner, depth)),
            (Ty::Choice(inner), 0) => format!("Choice::<{inner}>::Empty"),
            (Ty::Choice(inner), 1) => format!("Choice::One({})", self.value(inner, depth)),
            (Ty::Choice(inner), _) => {
                format!("(Choice::Both {{ flag: {}, value: {} }})", self.value(&U8, depth), self.value(inner, depth))
            }
            (Ty::Tuple(first, second), _) => format!("({}, {})", self.value(first, depth), self.value(second, depth)),
            (Ty::Pair(first, second), _) => {
                format!("(Pair {{ second: {}, first: {} }})", self.value(second, depth), self.value(first, depth))
            }
            (Ty::Array(entry, len @ ..=12), 0) if entry.is_scalar() => {
                format!("[{}]", Vec::from_iter((0..*len).map(|_| self.literal(entry))).join(", "))
            }
            (Ty::Array(entry, len @ ..=4), 1..) => {
                format!("[{}]", Vec::from_iter((0..*len).map(|_| self.value(entry, depth))).join(", "))
            }
            (Ty::Array(entry, len), _) => format!("[{}; {len}]", self.value(entry, depth)),
            _ => unreachable!("{ty} is no aggregate"),
        }
    }

    /// An aggregate, from a method or an operator.
    fn derived_aggregate(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        Some(match (ty, self.below(6)) {
            (Ty::Option(inner), 0 | 1) if matches!(**inner, Ty::Integer(_)) => {
                let name = self.pick(&["add", "sub", "mul", "div", "rem"]);
                format!("{}.checked_{name}({})", self.value(inner, depth), self.value(inner, depth))
            }
            (Ty::Option(inner), 2) => {
                format!("{}.then(|| {})", self.value(&Ty::Bool, depth), self.closure_body(inner, depth))
            }
            (Ty::Option(_), 3) => format!("{}.or({})", self.value(ty, depth), self.value(ty, depth)),
            (Ty::Option(inner), 4) => {
                format!("{}.and_then({})", self.value(ty, depth), self.closure(&[inner], ty, depth))
            }
            (Ty::Option(_), 5) => format!("{}.take()", self.place_of(ty, Access::Write)?.text),
            (Ty::Array(entry, len @ ..=6), 0..3) => {
                format!(
                    "({{ let all: {ty} = std::array::from_fn({}); all }})",
                    self.repeated(*len, &USIZE, entry, depth)
                )
            }
            (Ty::Array(entry, len @ ..=6), _) => {
                format!("{}.map({})", self.value(ty, depth), self.repeated(*len, entry, entry, depth))
            }
            (Ty::Pair(first, second), 0 | 1) => {
                format!("{}.flipped()", self.value(&Ty::Pair(second.clone(), first.clone()), depth))
            }
            (Ty::Pair(..), 2 | 3) => format!("({} + {})", self.value(ty, depth), self.value(ty, depth)),
            (Ty::Pair(first, _), _) => {
                format!("(Pair {{ first: {}, ..{} }})", self.value(first, depth), self.value(ty, depth))
            }
            _ => return None,
        })
    }

    /// A closure that is inlined several times, and so costs more.
    fn repeated(&mut self, times: usize, param: &Ty, result: &Ty, depth: u32) -> String {
        self.budget -= times as i32;
        self.closure(&[param], result, depth.min(1))
    }

    /// The forms that every type has.
    fn of_any_type(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let option = Ty::Option(ty.clone().into());
        Some(match self.below(20) {
            0..3 => {
                let condition = self.value(&Ty::Bool, depth.max(1));
                format!("(if {condition} {{ {} }} else {{ {} }})", self.value(ty, depth), self.value(ty, depth))
            }
            3 | 4 => format!("({})", self.choice(depth, &mut |this| this.value(ty, depth))),
            5 | 6 => format!("({})", self.block_with_value(ty, depth)),
            7 => self.scoped(|this| {
                let label = this.fresh("'b");
                this.scope.exits.push(Exit { label: label.clone(), is_loop: false, value: Some(ty.clone()) });
                this.scope.is_in_loop_body = false;
                format!("({label}: {{ {} {} }})", this.early_exit(), this.block_with_value(ty, depth))
            }),
            8 => format!("({})", self.endless_loop(Some(ty))?),
            9 => {
                let (value, place) = (self.leaf(ty), self.place_of(ty, Access::Write)?);
                format!("({{ let new = {value}; std::mem::replace(&mut {}, new) }})", place.text)
            }
            10 if self.dares() => format!("{}.unwrap()", self.value(&option, depth)),
            10 => format!("{}.unwrap_or({})", self.value(&option, depth.max(1)), self.value(ty, depth)),
            11 if matches!(self.scope.returns, Some(Ty::Option(_))) => {
                format!("({}?)", self.value(&option, depth.max(1)))
            }
            12 => format!("twice({}, {})", self.value(ty, depth), self.repeated(2, ty, ty, depth)),
            13 => self.fold(ty, depth)?,
            14 => {
                let len = 2 + self.below(5);
                format!("{}[{}]", self.aggregate(&Ty::Array(ty.clone().into(), len), 0), self.array_index(len))
            }
            _ => self.call(ty, depth)?,
        })
    }

    /// A block with statements, and so with effects in the middle of an expression.
    pub(super) fn block_with_value(&mut self, ty: &Ty, depth: u32) -> String {
        self.scoped(|this| format!("{{\n{}{} }}", this.statement(), this.value(ty, depth)))
    }

    /// A `bool` that is seldom constant.
    pub(super) fn condition(&mut self) -> String {
        self.budget -= 1;
        self.retry(|this| this.truth(1))
    }

    fn truth(&mut self, depth: u32) -> Option<String> {
        let relation = self.pick(&["==", "!=", "<", "<=", ">", ">="]);
        Some(match self.below(16) {
            0..4 => {
                let ty = self.type_where(Ty::is_ordered)?;
                let left = self.value(&ty, depth);
                // Aggregates are borrowed to be compared.
                let right =
                    if ty.is_scalar() { self.value(&ty, depth) } else { self.frozen(|this| this.value(&ty, depth)) };
                format!("({left} {relation} {right})")
            }
            4..6 => {
                let ty = self.integer_type();
                format!("({} {relation} {})", self.value(&ty, depth), ty.wrap(sample_bits(&mut self.random)))
            }
            6 | 7 => format!("({} {relation} {})", self.index(depth), self.index(0)),
            8..11 => {
                let operator = self.pick(&["&&", "&&", "||", "||", "&", "|", "^"]);
                format!("({} {operator} {})", self.value(&Ty::Bool, depth.max(1)), self.value(&Ty::Bool, depth))
            }
            11 => format!("(!{})", self.value(&Ty::Bool, depth.max(1))),
            12 => {
                let ty = self.ty();
                format!("matches!({}, {})", self.value(&ty, depth), self.scoped(|this| this.pattern(&ty, None)))
            }
            13 => {
                let (ty, name) = (self.integer_type(), self.pick(&["add", "sub", "mul"]));
                format!("{}.overflowing_{name}({}).1", self.value(&ty, depth), self.value(&ty, depth))
            }
            _ => {
                let ty = self.integer_type();
                format!("({} & {} == 0)", self.value(&ty, depth), self.pick(&[1, 2, 3, 5]))
            }
        })
    }
}
