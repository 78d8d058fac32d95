//! Closures, and what they capture.

use super::Generator;
use super::scope::{Access, Holder};
use super::shapes::Shape;
use super::types::Ty;

impl Generator {
    /// Writes the inside of a closure, which no `break` leaves and `return` does.
    pub(super) fn in_closure<T>(&mut self, result: &Ty, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            this.scope.exits.clear();
            this.scope.returns = Some(result.clone());
            inside(this)
        })
    }

    /// A closure that is used at once, and so can borrow anything.
    pub(super) fn closure(&mut self, params: &[&Ty], result: &Ty, depth: u32) -> String {
        if self.one_in(6)
            && let Some(path) = self.function_path(params, result)
        {
            return path;
        }
        self.closure_over(&Vec::from_iter(params.iter().map(|&ty| Shape::Value(ty.clone()))), result, depth)
    }

    /// The path of a method that can stand for a closure.
    fn function_path(&mut self, params: &[&Ty], result: &Ty) -> Option<String> {
        let name = match (params, result) {
            ([], _) => self.require_default(result).map(|()| "default")?,
            ([from], Ty::Integer(_)) if *from == result => self.pick(&["wrapping_neg", "swap_bytes"]),
            ([from @ Ty::Integer(_)], Ty::Integer(_)) if from.widens_to(result) => "from",
            ([first, second], Ty::Integer(_)) if *first == result && *second == result => {
                self.pick(&["min", "wrapping_sub"])
            }
            ([first, second], Ty::Own(_)) if *first == result && *second == result => {
                self.require_total_order(result).map(|()| self.pick(&["min", "max"]))?
            }
            _ => return None,
        };
        Some(format!("<{result}>::{name}"))
    }

    /// A closure like [`Self::closure`], with parameters that may hold references.
    pub(super) fn closure_over(&mut self, params: &[Shape], result: &Ty, depth: u32) -> String {
        self.in_closure(result, |this| {
            let params = params.iter().map(|shape| match shape {
                Shape::Value(ty) => format!("{}: {ty}", this.certain_pattern(shape)),
                _ => this.certain_pattern(shape),
            });
            let params = Vec::from_iter(params).join(", ");
            let block = if this.one_in(3) {
                this.block_with_value(result, depth)
            } else {
                format!("{{ {} }}", this.value(result, depth))
            };
            format!("|{params}| -> {result} {block}")
        })
    }

    /// A closure that is inlined several times, and so costs more.
    pub(super) fn repeated(&mut self, times: usize, param: &Ty, result: &Ty, depth: u32) -> String {
        self.budget -= times as i32;
        self.closure(&[param], result, depth.min(1))
    }

    /// A closure that lives until the scope ends, and so shares the variables with the code that follows.
    pub(super) fn lazy_closure(&mut self, param: &Shape, result: &Ty, depth: u32) -> String {
        let moves = self.one_in(4);
        self.kept_closure(moves, param, result, depth)
    }

    fn kept_closure(&mut self, moves: bool, param: &Shape, result: &Ty, depth: u32) -> String {
        let mut outside = self.scope.clone();
        for (inner, outer) in self.scope.variables.iter_mut().zip(&mut outside.variables) {
            // The record mostly stays outside, where it takes the notes.
            let choices = if outer.ty == Ty::Record { 8 } else { 3 };
            (inner.access, outer.access) = match (outer.access, self.random.u8(..choices)) {
                _ if moves && outer.holder == Holder::Unique => (Access::None, outer.access),
                (access, _) if moves || access != Access::Write => (access, access),
                (_, 0) => (Access::Write, Access::None),
                (_, 1) => (Access::Read, Access::Read),
                _ => (Access::None, Access::Write),
            };
        }
        if self.one_in(3) {
            self.choose_focus();
        }
        let closure = self.closure_over(std::slice::from_ref(param), result, depth);
        self.scope = outside;
        if moves { format!("move {closure}") } else { closure }
    }

    /// A block that keeps a closure in a variable and calls it, before and after other statements.
    pub(super) fn with_closure(&mut self) -> String {
        self.scoped(|this| {
            let (moves, param, result, name) = (this.one_in(3), this.ty(), this.ty(), this.fresh("c"));
            if this.one_in(2) {
                this.separate_fields();
            }
            let earlier = this.one_in(5).then(|| this.leaf(&result));
            this.scope.repeats += 2;
            let closure = this.kept_closure(moves, &Shape::Value(param.clone()), &result, 2);
            this.scope.repeats -= 2;
            let ty = Ty::Closure(param.into(), result.clone().into());
            this.declare(&name, ty.clone(), Access::Write, Holder::Unique);
            let mut text = match &earlier {
                Some(earlier) => format!("let mut {name} = delayed({earlier}, {closure});\n"),
                None => format!("let mut {name} = {closure};\n"),
            };
            let first = this.scope.variables.len();
            for call in 0..3 {
                if call == 1 && moves && earlier.is_none() && this.one_in(2) {
                    // The copy has its own copies of what the closure captured.
                    text += &format!("let mut {name}_copy = {name};\n");
                    this.declare(&format!("{name}_copy"), ty.clone(), Access::Write, Holder::Unique);
                } else if call == 1 {
                    continue;
                }
                let call = this.closure_call(&result, 1).expect("the closure gives this type");
                text += &format!("let {} = {call};\n{}", this.bind(&result, Access::Read), this.statement());
            }
            format!("{{\n{text}{}}}\n", this.notes_from(first))
        })
    }

    /// A call of a closure in a variable, if one gives this type.
    pub(super) fn closure_call(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let callable = self.scope.variables.iter().enumerate().filter_map(|(number, variable)| match &variable.ty {
            Ty::Closure(param, result) if variable.access == Access::Write && **result == *ty => {
                Some((number, variable.text.clone(), param.clone()))
            }
            _ => None,
        });
        let (number, name, param) = self.pick_any(&Vec::from_iter(callable))?;
        let argument = self.scoped(|this| {
            this.borrow(number, Access::Write);
            this.value(&param, depth)
        });
        Some(match self.below(6) {
            0 => format!("apply({argument}, &mut {name})"),
            _ => format!("{name}({argument})"),
        })
    }
}
