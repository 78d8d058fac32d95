//! Names that hide others, and other names for variants.

use super::Generator;
use super::scope::{Access, Holder, Variable};
use super::types::Ty;

/// What a `use` in a block has brought in.
#[derive(Clone)]
pub struct Alias {
    path: String,
    name: String,
}

impl Generator {
    /// How to write the path of a variant or a struct here.
    pub(super) fn path(&mut self, path: &str) -> String {
        match self.scope.aliases.iter().rfind(|alias| alias.path == path).cloned() {
            Some(alias) if !self.one_in(5) => alias.name,
            _ if self.one_in(8) => path.to_owned(),
            _ => path.trim_start_matches("Option::").trim_start_matches("Result::").to_owned(),
        }
    }

    fn alias(&mut self, path: &str, name: &str) {
        self.scope.aliases.retain(|alias| alias.name != name);
        self.scope.aliases.push(Alias { path: path.to_owned(), name: name.to_owned() });
    }

    /// A block with an item. The item holds in all of the block, even if it comes last.
    pub(super) fn with_item(&mut self) -> Option<String> {
        self.scoped(|this| {
            let (first, mut outside) = (this.scope.variables.len(), String::new());
            let (item, first_use) = match this.below(12) {
                0..3 => (this.hiding_constant(&mut outside)?, String::new()),
                3 => this.hiding_function()?,
                _ => {
                    let ty = this.type_where(|ty| !ty.is_struct() && !ty.variants().is_empty())?;
                    let (item, value) = (this.variant_import(&ty), this.built(&ty, &mut Self::leaf));
                    (item, format!("let {} = {value};\n", this.bind(&ty, Access::Write)))
                }
            };
            let statements = first_use + &this.statements_noting(first) + &this.notes_from(first);
            let block = if this.one_in(3) { statements + &item } else { item + &statements };
            Some(format!("{{\n{outside}{{\n{block}}} }}\n"))
        })
    }

    /// A constant, a static or an import that hides a constant, or a variable that it declares in `outside`.
    fn hiding_constant(&mut self, outside: &mut String) -> Option<String> {
        let ty = self.type_where(Ty::has_constants)?;
        let is_name = |path: &String| !path.contains("::");
        let name = if self.one_in(3) {
            Some(self.constant(&ty)).filter(is_name)?
        } else {
            // A kernel takes an item with a lower-case name for a function.
            let name = self.fresh("HIDDEN");
            *outside = format!("let {name} = {};\n", self.leaf(&ty));
            name
        };
        self.declare(&name, ty.clone(), Access::Read, Holder::Value);
        Some(match self.pick(&["const", "static", "use"]) {
            "use" => format!("use self::{} as {name};\n", Some(self.constant(&ty)).filter(is_name)?),
            keyword => format!("{keyword} {name}: {ty} = {};\n", self.constant_value(&ty)),
        })
    }

    /// A function that hides a variable, and a statement that calls it.
    fn hiding_function(&mut self) -> Option<(String, String)> {
        let is_hideable = |variable: &&Variable| variable.is_plain() && variable.ty.has_constants();
        let Variable { text: name, ty, .. } =
            self.pick_any(&Vec::from_iter(self.scope.variables.iter().filter(is_hideable).cloned()))?;
        for variable in &mut self.scope.variables {
            if variable.text.split('.').next() == Some(&name) {
                variable.access = Access::None;
            }
        }
        let item = format!("#[device]\nfn {name}() -> {ty} {{ {} }}\n", self.constant_value(&ty));
        Some((item, format!("let {} = {name}();\n", self.bind(&ty, Access::Read))))
    }

    /// Imports an enum's variants: as they are, under new names, or under each other's.
    fn variant_import(&mut self, ty: &Ty) -> String {
        let variants = ty.variants();
        let (owner, _) = variants[0].path.split_once("::").expect("a variant's path names its enum");
        let mut names: Vec<String> = variants.iter().map(|variant| variant.name().to_owned()).collect();
        let (form, new_owner) = (self.below(6), self.fresh("Renamed"));
        match form {
            0 => {}
            1 => names.iter_mut().for_each(|name| *name = format!("{new_owner}::{name}")),
            // Other code writes the prelude's variants by their usual names.
            2 | 3 if !matches!(ty, Ty::Option(_) | Ty::Result(..)) => names.rotate_left(1),
            // Under another name `None` is a constant, which generic code cannot use.
            _ if matches!(ty, Ty::Option(_)) => {
                names.iter_mut().filter(|name| *name == "Some").for_each(|name| *name = self.fresh("Renamed"));
            }
            _ => names.iter_mut().for_each(|name| *name = self.fresh("Renamed")),
        }
        let mut imports = String::new();
        for (variant, name) in variants.iter().zip(&names) {
            self.alias(&variant.path, name);
            imports += &format!("{} as {name}, ", variant.name());
        }
        match form {
            0 => format!("use {owner}::*;\n"),
            1 if matches!(ty, Ty::Own(_)) && self.one_in(2) => format!("type {new_owner} = {ty};\n"),
            1 => format!("use {owner} as {new_owner};\n"),
            _ => format!("use {owner}::{{{imports}}};\n"),
        }
    }

    /// A block in which a new variable hides one of the same type.
    pub(super) fn shadowing(&mut self) -> Option<String> {
        let hidden =
            self.scope.variables.iter().rfind(|known| known.is_plain() && known.access == Access::Write)?.clone();
        Some(format!("{{ let mut {} = {};\n{} }}\n", hidden.text, self.value(&hidden.ty, 2), self.block()))
    }
}
