//! One view of structs, tuples and enums, for expressions, patterns and the left sides of assignments.

use super::Generator;
use super::types::{Ty, U8};

/// How the fields are written: not at all, in round brackets, or by name.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Unit,
    Tuple,
    Named,
}

/// A variant of an enum, or the only form of a struct or a tuple.
#[derive(Clone, PartialEq)]
pub struct Variant {
    /// Empty for a tuple.
    pub path: String,
    pub form: Form,
    pub fields: Vec<(&'static str, Ty)>,
}

impl Variant {
    pub fn new(path: &str, form: Form, fields: &[&Ty]) -> Self {
        let names = if form == Form::Named { ["first", "second", "third"] } else { ["0", "1", "2"] };
        let fields = names.into_iter().zip(fields.iter().copied().cloned()).collect();
        Self { path: path.to_owned(), form, fields }
    }

    /// The last segment of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit("::").next().unwrap_or_default()
    }

    /// What follows the path, with this text for each field.
    pub fn brackets(&self, mut field: impl FnMut(&str, &Ty) -> String) -> String {
        let fields = self.fields.iter().map(|(name, ty)| match self.form {
            Form::Named => format!("{name}: {}, ", field(name, ty)),
            _ => format!("{}, ", field(name, ty)),
        });
        match self.form {
            Form::Unit => String::new(),
            Form::Tuple => format!("({})", String::from_iter(fields)),
            Form::Named => format!(" {{ {}}}", String::from_iter(fields)),
        }
    }
}

impl Ty {
    /// Whether any of its variants can be written in braces. A kernel tells `Ok {}` from `Err {}` only in an `Element`.
    pub fn allows_braces(&self) -> bool {
        let is_element = !self.contains(&|part| matches!(part, Self::Parameter | Self::ConversionError));
        !matches!(self, Self::Unit | Self::Tuple(..)) && (is_element || !matches!(self, Self::Result(..)))
    }

    pub fn variants(&self) -> Vec<Variant> {
        let unit = |path| Variant::new(path, Form::Unit, &[]);
        let tuple = |path, fields: &[&Ty]| Variant::new(path, Form::Tuple, fields);
        match self {
            Self::Unit => vec![tuple("", &[])],
            Self::Tuple(first, second) => vec![tuple("", &[first, second])],
            Self::Pair(first, second) => vec![Variant::new("Pair", Form::Named, &[first, second])],
            Self::Ordering => ["Ordering::Less", "Ordering::Equal", "Ordering::Greater"].map(unit).into(),
            Self::Option(inner) => vec![unit("Option::None"), tuple("Option::Some", &[inner])],
            Self::Result(value, error) => vec![tuple("Result::Ok", &[value]), tuple("Result::Err", &[error])],
            Self::Choice(inner) => {
                let fields = vec![("value", (**inner).clone()), ("flag", U8)];
                let both = Variant { path: "Choice::Both".to_owned(), form: Form::Named, fields };
                vec![unit("Choice::Empty"), tuple("Choice::One", &[inner]), both]
            }
            Self::Own(definition) => definition.variants.clone(),
            _ => Vec::new(),
        }
    }
}

impl Generator {
    /// One of a type's variants. Those with fields are the likelier.
    pub(super) fn variant(&mut self, ty: &Ty) -> Variant {
        let variant = self.pick(&ty.variants());
        if variant.fields.is_empty() { self.pick(&ty.variants()) } else { variant }
    }

    /// A pattern or the left side of an assignment, for one of a type's variants. It may leave fields out.
    pub(super) fn taken_apart(&mut self, ty: &Ty, part: &mut dyn FnMut(&mut Self, &Ty) -> String) -> String {
        let mut variant = self.variant(ty);
        let path = self.path(&variant.path);
        if ty.allows_braces() && self.one_in(8) {
            variant.form = Form::Named;
        }
        if variant.form == Form::Named {
            self.random.shuffle(&mut variant.fields);
        }
        if variant.form == Form::Unit || !self.one_in(5) {
            return path + &variant.brackets(|_, ty| part(self, ty));
        }
        let (len, from_end) = (self.below(variant.fields.len() + 1), variant.form == Form::Tuple && self.one_in(2));
        variant.fields.drain(if from_end { 0..len } else { len..variant.fields.len() });
        let mut text = variant.brackets(|_, ty| part(self, ty));
        if from_end {
            text.insert_str(1, ".., ");
        } else {
            text.insert_str(text.len() - 1, "..");
        }
        path + &text
    }
}
