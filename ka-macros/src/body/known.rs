//! What the text alone says about types.
//!
//! An operator on two primitives needs no site, and sites are most of what a twin costs rustc. A wrong guess here
//! is an error when the kernel is lowered, never another result.

use std::collections::HashMap;

use ka_syntax::{Binding, Expr, ExprKind, Local, Pattern, Primitive, Site};
use syn::{GenericArgument, PathArguments, Type};

/// The primitives' methods that give their receiver's type.
const KEEPING_TYPE: [&str; 16] = [
    "abs",
    "min",
    "max",
    "clamp",
    "sqrt",
    "exp",
    "ln",
    "sin",
    "cos",
    "powi",
    "powf",
    "mul_add",
    "floor",
    "wrapping_add",
    "wrapping_sub",
    "wrapping_mul",
];

#[derive(Clone, Default, PartialEq)]
pub enum Known {
    #[default]
    Nothing,
    /// A primitive that the source names.
    Concrete,
    /// A primitive, a type parameter that stands for one, or a reference to either.
    Number,
    /// An array or a view, or a reference to one.
    Many(Box<Known>),
    Tuple(Vec<Known>),
    Item,
    /// A closure of this body.
    Closure,
}

impl Known {
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Concrete | Self::Number)
    }

    /// What is still known when it may be behind a reference.
    fn maybe_borrowed(self) -> Self {
        match self {
            Self::Concrete => Self::Number,
            Self::Tuple(parts) => Self::Tuple(parts.into_iter().map(Self::maybe_borrowed).collect()),
            other => other,
        }
    }
}

#[derive(Default)]
pub struct Knowledge {
    /// The type parameters that stand for primitives.
    pub number_params: Vec<String>,
    locals: HashMap<Local, Known>,
    /// What method calls and casts give.
    results: HashMap<Site, Known>,
}

impl Knowledge {
    pub fn of_type(&self, ty: &Type) -> Known {
        match ty {
            Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => self.of_type(elem),
            Type::Reference(reference) => self.of_type(&reference.elem).maybe_borrowed(),
            Type::Array(array) => Known::Many(Box::new(self.of_type(&array.elem))),
            Type::Tuple(tuple) => Known::Tuple(tuple.elems.iter().map(|part| self.of_type(part)).collect()),
            Type::Path(path) if path.qself.is_none() && path.path.segments.len() == 1 => {
                let (name, arguments) = (path.path.segments[0].ident.to_string(), &path.path.segments[0].arguments);
                match (name.as_str(), arguments) {
                    _ if Primitive::named(&name).is_some() => Known::Concrete,
                    _ if self.number_params.contains(&name) => Known::Number,
                    ("Item", _) => Known::Item,
                    ("View", PathArguments::AngleBracketed(list))
                        if let Some(GenericArgument::Type(element)) = list.args.first() =>
                    {
                        Known::Many(Box::new(self.of_type(element)))
                    }
                    _ => Known::Nothing,
                }
            }
            _ => Known::Nothing,
        }
    }

    pub fn of(&self, expr: &Expr) -> Known {
        match &*expr.kind {
            ExprKind::Literal(..) => Known::Concrete,
            ExprKind::Closure(_) => Known::Closure,
            ExprKind::BuiltIn { is_concrete, .. } => {
                if *is_concrete {
                    Known::Concrete
                } else {
                    Known::Number
                }
            }
            ExprKind::Local(local) => self.locals.get(local).cloned().unwrap_or_default(),
            ExprKind::Method(site, ..) | ExprKind::Cast(site, _) => self.results.get(site).cloned().unwrap_or_default(),
            ExprKind::Operator(_, operands) if let [operand] = &operands[..] => {
                Some(self.of(operand)).filter(Known::is_number).unwrap_or_default()
            }
            ExprKind::Index(_, base, _) if let Known::Many(entry) = self.of(base) => *entry,
            ExprKind::Tuple(parts) => Known::Tuple(parts.iter().map(|part| self.of(part)).collect()),
            ExprKind::Repeat(_, entry) => Known::Many(Box::new(self.of(entry))),
            ExprKind::Block(_, Some(value)) | ExprKind::If(_, value, Some(_)) => self.of(value),
            _ => Known::Nothing,
        }
    }

    pub fn note_cast(&mut self, site: Site, ty: &Type) {
        self.results.insert(site, self.of_type(ty));
    }

    /// Notes what a method call gives.
    pub fn note_call(&mut self, site: Site, receiver: &Expr, method: &str) {
        let result = match (self.of(receiver), method) {
            (Known::Item, "global" | "local" | "group") => Known::Many(Box::new(Known::Concrete)),
            (Known::Item, "position" | "local_position" | "group_position") => Known::Concrete,
            (number @ (Known::Concrete | Known::Number), _) if KEEPING_TYPE.contains(&method) => number,
            _ => return,
        };
        self.results.insert(site, result);
    }

    /// Notes the variables of a pattern that is matched with such a value.
    pub fn note_binding(&mut self, pattern: &Pattern, value: Known) {
        match (pattern, value) {
            (Pattern::Bind(local, Binding::Plain | Binding::Mutable, _, inner), value) => {
                self.note_binding(inner, value.clone());
                self.locals.insert(*local, value);
            }
            (Pattern::Sequence(None, sequence), Known::Many(entry)) if sequence.rest.is_none() => {
                sequence.parts.iter().for_each(|part| self.note_binding(part, entry.clone().maybe_borrowed()));
            }
            (Pattern::Sequence(None, sequence), Known::Tuple(values)) if sequence.rest.is_none() => {
                sequence.parts.iter().zip(values).for_each(|(part, value)| self.note_binding(part, value));
            }
            _ => {}
        }
    }
}
