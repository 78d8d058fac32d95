//! The structs and enums that a program defines.

use super::Generator;
use super::types::{INTEGERS, ISIZE, Ty, U8};
use super::variants::{Form, Variant};

#[derive(PartialEq)]
pub struct Definition {
    pub name: String,
    pub is_enum: bool,
    pub variants: Vec<Variant>,
    /// Whether `PartialEq` is derived, which a constant needs to be a pattern.
    pub derives_eq: bool,
    /// What indexing it gives, if it can be indexed.
    pub indexed: Option<Ty>,
}

impl Ty {
    /// Whether it is an enum that `as` makes an integer of.
    pub fn is_fieldless(&self) -> bool {
        matches!(self, Self::Own(_) | Self::Ordering) && !self.is_struct() && self.parts().is_empty()
    }

    /// Whether a constant of this type can be a pattern.
    pub fn is_structural(&self) -> bool {
        !self.contains(&|part| match part {
            Self::Own(definition) => !definition.derives_eq,
            _ => matches!(part, Self::Float(_) | Self::Pair(..) | Self::Parameter | Self::ConversionError),
        })
    }
}

impl Generator {
    /// Defines a struct or an enum. Its impls are written when they are first used.
    pub(super) fn own_type(&mut self) -> Ty {
        let (name, is_enum) = (self.global("Type"), self.one_in(2));
        let variants: Vec<Variant> = if is_enum {
            let (count, max_fields) = (self.pick(&[1, 2, 3, 3, 4, 5]), self.pick(&[0, 0, 2]));
            (0..count).map(|number| self.own_variant(&format!("{name}::V{number}"), 0, max_fields)).collect()
        } else {
            let min_fields = self.pick(&[0, 1, 2, 2, 2]);
            vec![self.own_variant(&name, min_fields, min_fields * 3 / 2)]
        };
        let mut fields = variants.iter().flat_map(|variant| &variant.fields).map(|(_, ty)| ty);
        let indexed = fields.clone().next().filter(|_| !is_enum && self.one_in(2)).cloned();
        let derives_eq = fields.all(Ty::is_structural) && self.one_in(3);
        let declaration = match &variants[..] {
            [only] if !is_enum => {
                let end = if only.form == Form::Named { "" } else { ";" };
                format!("struct {name}{}{end}", only.brackets(|_, ty| ty.to_string()))
            }
            _ => self.retry(|this| this.enum_declaration(&name, &variants)),
        };
        let equality = if derives_eq { ", PartialEq" } else { "" };
        self.items += &format!("#[derive(Clone, Copy, DeviceType{equality})]\n{declaration}\n");
        self.items += &digest(&name, &variants);
        Ty::Own(Definition { name, is_enum, variants, derives_eq, indexed }.into())
    }

    fn own_variant(&mut self, path: &str, min_fields: usize, max_fields: usize) -> Variant {
        let mut fields: Vec<Ty> = Vec::new();
        for _ in 0..self.random.usize(min_fields..=max_fields) {
            // Fields of one type give `Index` a choice, and can be mixed up.
            let ty = fields.first().filter(|_| self.one_in(2)).cloned().unwrap_or_else(|| self.part_type());
            fields.push(if ty.size() > 8 { U8 } else { ty });
        }
        let form =
            if fields.is_empty() && !self.one_in(3) { Form::Unit } else { self.pick(&[Form::Tuple, Form::Named]) };
        Variant::new(path, form, &Vec::from_iter(&fields))
    }

    /// Gives nothing if the discriminants that it draws repeat or overflow.
    fn enum_declaration(&mut self, name: &str, variants: &[Variant]) -> Option<String> {
        let repr = self.random.bool().then(|| Ty::Integer(self.pick(&INTEGERS)));
        let may_number = repr.is_some() || variants.iter().all(|variant| variant.form == Form::Unit);
        let (ty, mut taken, mut text) = (repr.clone().unwrap_or(ISIZE), Vec::new(), String::new());
        for variant in variants {
            let explicit = (may_number && variant.form == Form::Unit && self.one_in(2)).then(|| self.number(&ty));
            let value = explicit.unwrap_or(taken.last().map_or(0, |last| last + 1));
            if taken.contains(&value) || ty.wrap(value as i64) != value {
                return None;
            }
            taken.push(value);
            let discriminant = explicit.map(|value| format!(" = {value}")).unwrap_or_default();
            text += &format!("{}{}{discriminant}, ", variant.name(), variant.brackets(|_, ty| ty.to_string()));
        }
        Some(format!("{}enum {name} {{ {text}}}", repr.map(|ty| format!("#[repr({ty})] ")).unwrap_or_default()))
    }
}

fn digest(name: &str, variants: &[Variant]) -> String {
    let arm = |(number, variant): (usize, &Variant)| {
        let fields = variant.fields.iter();
        let digest =
            fields.fold(number.to_string(), |earlier, (field, _)| format!("mix({earlier}, x{field}.digest())"));
        format!("{}{} => {digest},\n", variant.path, variant.brackets(|field, _| format!("x{field}")))
    };
    let arms: String = variants.iter().enumerate().map(arm).collect();
    format!("#[device]\nimpl Digest for {name} {{ fn digest(self) -> u32 {{ match self {{\n{arms}}} }} }}\n")
}
