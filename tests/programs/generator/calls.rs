//! Functions.

use super::Generator;
use super::scope::{Access, Scope};
use super::shapes::Shape;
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
    pub(super) fn function(&mut self) {
        let (is_generic, known_types) = (self.one_in(3), self.types.len());
        let mut values = vec![self.integer_type(), self.ty()];
        if is_generic {
            values.extend([Ty::Parameter, Ty::Parameter]);
            self.types.extend([Ty::Parameter, Ty::Parameter]);
        }
        let references: Vec<_> = (0..self.below(3))
            .map(|_| {
                let (ty, access) = (self.ty(), self.pick(&[Access::Read, Access::Write, Access::Write]));
                let slice = ty.sequence().filter(|_| self.one_in(2)).map(|(entry, len)| Ty::Slice(entry.into(), len));
                (slice.unwrap_or(ty), access)
            })
            .collect();
        let (name, result) = (self.global("f"), self.ty());
        self.scope = Scope { returns: Some(result.clone()), repeats: 4, ..Scope::default() };
        let mut params = Vec::new();
        for (number, ty) in values.iter().enumerate() {
            // One `T` is never borrowed mutably, since nothing else could make a value of it.
            params.push(format!("{}: {ty}", self.bind(ty, if number % 2 == 0 { Access::Read } else { Access::Write })));
        }
        for (ty, access) in &references {
            let pattern = self.certain_pattern(&Shape::Value(ty.clone()).borrowed(*access));
            params.push(format!("{pattern}: {}{ty}", access.borrow()));
        }
        self.budget = self.random.i32(4..12);
        let (statements, value) = (self.statements_noting(0), self.value(&result, 2));
        let generics = if is_generic { "<T: Digest>" } else { "" };
        self.items +=
            &format!("#[device]\nfn {name}{generics}({}) -> {result} {{\n{statements}{value}\n}}\n", params.join(", "));
        self.types.truncate(known_types);
        self.scope = Scope::default();
        self.functions.push(Function { name, values, references, result });
    }

    /// A call of a function or a closure that gives this type.
    pub(super) fn call(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        if let Some(call) = self.closure_call(ty, depth) {
            return Some(call);
        }
        self.scoped(|this| {
            let fitting = this.functions.iter().filter(|function| instance(&function.result, ty) == *ty);
            let function = this.pick_any(&fitting.cloned().collect::<Vec<_>>()).filter(|_| this.scope.repeats <= 6)?;
            let mut arguments: Vec<String> =
                function.values.iter().map(|param| this.value(&instance(param, ty), depth)).collect();
            for (param, access) in &function.references {
                let is_slice = !param.is_value();
                let param = param.sequence().map_or(instance(param, ty), |(entry, len)| Ty::Array(entry.into(), len));
                arguments.push(match this.place_of(&param, *access) {
                    Some(place) if !is_slice && this.one_in(2) => this.reference(&place, *access).text,
                    Some(place) => {
                        this.borrow(place.variable, *access);
                        format!("{}{}", access.borrow(), place.text)
                    }
                    None => format!("{}({},).0", access.borrow(), this.leaf(&param)),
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
}
