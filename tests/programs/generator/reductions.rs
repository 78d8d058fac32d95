//! What makes one value of an iterator's items.

use super::Generator;
use super::scope::Access;
use super::shapes::Shape;
use super::types::Ty;

impl Generator {
    pub(super) fn fold(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        self.scoped(|this| {
            let items = this.items(None, depth)?;
            let (start, params) = (this.value(ty, depth), [Shape::Value(ty.clone()), items.shape]);
            Some(format!("{}.fold({start}, {})", items.text, this.closure_over(&params, ty, depth.max(1))))
        })
    }

    /// An integer that adds, multiplies or counts.
    pub(super) fn total(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        self.scoped(|this| {
            Some(match this.pick(&["sum", "sum", "product", "count"]) {
                "count" => format!("({}.count() as {ty})", this.items(None, depth)?.text),
                name => format!("{}.{name}::<{ty}>()", this.items_or_references(ty, depth)?.text),
            })
        })
    }

    /// A method that tests items until one decides: `any`, `all` or `position`.
    pub(super) fn tested(&mut self, name: &str, depth: u32) -> Option<String> {
        self.scoped(|this| {
            let items = this.items(None, depth)?;
            Some(format!("{}.{name}({})", items.text, this.closure_over(&[items.shape], &Ty::Bool, depth.max(1))))
        })
    }

    /// An `Option` of this type.
    pub(super) fn search(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        self.scoped(|this| {
            let (form, extreme) = (this.below(12), this.pick(&["min", "max"]));
            let items = match form {
                0 | 1 => this.items(None, depth)?,
                2..=4 => this.items_or_references(ty, depth)?,
                6 if ty.is_totally_ordered() => this.items_or_references(ty, depth)?,
                _ => this.items_of(ty, depth)?,
            };
            let copied = if form > 1 && items.shape != Shape::Value(ty.clone()) { ".copied()" } else { "" };
            let (shape, depth) = (items.shape, depth.max(1));
            let call = match form {
                0 | 1 => format!("find_map({})", this.closure_over(&[shape], &ty.optional(), depth)),
                2 => format!("find({})", this.closure_over(&[shape.borrowed(Access::Read)], &Ty::Bool, depth)),
                3 | 4 => "last()".to_owned(),
                5 => format!("reduce({})", this.closure(&[ty, ty], ty, depth)),
                6..9 => this.require_total_order(ty).map(|()| format!("{extreme}()"))?,
                9 => format!("{extreme}_by({})", this.comparator(ty)),
                _ => format!("{extreme}_by_key({})", this.key(ty)),
            };
            Some(format!("{}.{call}{copied}", items.text))
        })
    }

    pub(super) fn for_each(&mut self) -> Option<String> {
        self.scoped(|this| {
            let (items, first) = (this.items(None, 1)?, this.scope.variables.len());
            let pattern = this.certain_pattern(&items.shape);
            let body = this.in_closure(&Ty::Unit, |this| this.statements_noting(first));
            Some(format!("{}.for_each(|{pattern}| {{\n{body}}});\n", items.text))
        })
    }
}
