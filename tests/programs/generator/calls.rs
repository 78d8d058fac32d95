//! Functions and closures.

use super::Generator;
use super::scope::{Access, Holder, Scope};
use super::types::Ty;

/// A `#[device]` function of the program. Its values come first and its references last.
#[derive(Clone)]
pub struct Function {
    name: String,
    values: Vec<Ty>,
    references: Vec<(Ty, Access)>,
    result: Ty,
}

/// The type with `T` replaced.
fn instance(ty: &Ty, parameter: &Ty) -> Ty {
    if *ty == Ty::Parameter { parameter.clone() } else { ty.clone() }
}

impl Generator {
    /// Defines a function that later code can call.
    pub(super) fn function(&mut self) -> String {
        let (is_generic, known_types) = (self.one_in(3), self.types.len());
        let mut values = vec![self.integer_type(), self.ty()];
        if is_generic {
            values.extend([Ty::Parameter, Ty::Parameter]);
            self.types.extend([Ty::Parameter, Ty::Parameter]);
        }
        let references =
            (0..self.below(3)).map(|_| (self.ty(), self.pick(&[Access::Read, Access::Write, Access::Write])));
        let references: Vec<_> = references.collect();
        let (name, result) = (self.fresh(&format!("f{}_", self.seed)), self.ty());
        self.scope = Scope { returns: Some(result.clone()), repeats: 4, ..Scope::default() };
        let mut params = Vec::new();
        for (number, ty) in values.iter().enumerate() {
            // One `T` is never borrowed mutably, since nothing else could make a value of it.
            params.push(format!("{}: {ty}", self.bind(ty, if number % 2 == 0 { Access::Read } else { Access::Write })));
        }
        for (ty, access) in &references {
            let borrow = if *access == Access::Write { "&mut " } else { "&" };
            params.push(format!("{}: {borrow}{ty}", self.bind_reference(ty, *access)));
        }
        self.budget = self.random.i32(4..12);
        let (statements, value) = (self.statements_noting(0), self.value(&result, 2));
        let generics = if is_generic { "<T: Digest>" } else { "" };
        let text =
            format!("#[device]\nfn {name}{generics}({}) -> {result} {{\n{statements}{value}\n}}\n", params.join(", "));
        self.types.truncate(known_types);
        self.scope = Scope::default();
        self.functions.push(Function { name, values, references, result });
        text
    }

    /// A call of a function or a closure that gives this type.
    pub(super) fn call(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let closure = self.scope.variables.iter().rposition(|variable| {
            variable.access == Access::Write && matches!(&variable.ty, Ty::Closure(_, result) if **result == *ty)
        });
        self.scoped(|this| {
            if let Some(number) = closure
                && let (name, Ty::Closure(param, _)) =
                    (this.scope.variables[number].text.clone(), this.scope.variables[number].ty.clone())
            {
                this.borrow(number, Access::Write);
                return Some(format!("{name}({})", this.value(&param, depth)));
            }
            let fitting = this.functions.iter().filter(|function| instance(&function.result, ty) == *ty);
            let function = this.pick_any(&fitting.cloned().collect::<Vec<_>>()).filter(|_| this.scope.repeats <= 6)?;
            let mut arguments: Vec<String> =
                function.values.iter().map(|param| this.value(&instance(param, ty), depth)).collect();
            for (param, access) in &function.references {
                let (param, borrow) = (instance(param, ty), if *access == Access::Write { "&mut " } else { "&" });
                arguments.push(match this.place_of(&param, *access) {
                    Some(place) => {
                        this.borrow(place.variable, *access);
                        format!("{borrow}{}", place.text)
                    }
                    None => format!("{borrow}{{ {} }}", this.leaf(&param)),
                });
            }
            this.budget -= 3;
            Some(format!("{}({})", function.name, arguments.join(", ")))
        })
    }

    pub(super) fn call_statement(&mut self) -> Option<String> {
        let (function, any) = (self.pick_any(&self.functions.clone())?, self.ty());
        // A caller that is not generic has no `T` to ask for.
        let ty = instance(&function.result, &any);
        let call = self.call(&ty, 1)?;
        Some(format!("let {} = {call};\n", self.bind(&ty, Access::Read)))
    }

    /// The return type and the body of a closure.
    pub(super) fn closure_body(&mut self, result: &Ty, depth: u32) -> String {
        self.scoped(|this| {
            this.scope.exits.clear();
            this.scope.returns = Some(result.clone());
            let block = if this.one_in(3) {
                this.block_with_value(result, depth)
            } else {
                format!("{{ {} }}", this.value(result, depth))
            };
            format!("-> {result} {block}")
        })
    }

    /// A closure that is used at once, and so can borrow anything.
    pub(super) fn closure(&mut self, params: &[&Ty], result: &Ty, depth: u32) -> String {
        self.scoped(|this| {
            let params: Vec<String> =
                params.iter().map(|ty| format!("{}: {ty}", this.bind(ty, Access::Read))).collect();
            format!("|{}| {}", params.join(", "), this.closure_body(result, depth))
        })
    }

    /// A block that keeps a closure in a variable and calls it, before and after other statements.
    pub(super) fn with_closure(&mut self) -> String {
        self.scoped(|this| {
            let (moves, param, result, mut outside) = (this.one_in(3), this.ty(), this.ty(), this.scope.clone());
            for (inner, outer) in this.scope.variables.iter_mut().zip(&mut outside.variables) {
                (inner.access, outer.access) = match (outer.access, this.random.u8(..3)) {
                    _ if moves && outer.holder == Holder::Unique => (Access::None, outer.access),
                    (access, _) if moves || access != Access::Write => (access, access),
                    (_, 0) => (Access::Write, Access::None),
                    (_, 1) => (Access::Read, Access::Read),
                    _ => (Access::None, Access::Write),
                };
            }
            this.scope.repeats += 2;
            let closure = this.closure(&[&param], &result, 2);
            this.scope = outside;
            let name = this.fresh("c");
            this.declare(&name, Ty::Closure(param.into(), result.clone().into()), Access::Write, Holder::Unique);
            let (first, mut text) = (this.scope.variables.len(), String::new());
            for _ in 0..2 {
                let call = this.call(&result, 1).expect("the closure gives this type");
                text += &format!("let {} = {call};\n{}", this.bind(&result, Access::Read), this.statement());
            }
            format!(
                "{{\nlet mut {name} = {}{closure};\n{text}{}}}\n",
                if moves { "move " } else { "" },
                this.notes_from(first)
            )
        })
    }
}
