//! Expressions, as values and as places.

use ka_syntax::{Expr, ExprKind, Literal, LiteralType, Local, Primitive, RecordPath, Site, Stmt};

use super::call::references;
use super::control::RETURN;
use super::holes::Hole;
use super::node::{Kind, Node};
use super::storage::MOST_LOCAL_SCALARS;
use super::{Flow, Lowerer, MOST_EXPRESSIONS};
use crate::ir::Location;
use crate::twin::Code;
use crate::twin::tags::{Tag, TypeInfo};
use crate::types::{Declaration, RecordKind, Ty};

impl Lowerer<'_> {
    /// Runs `lower` with the expression's line as the present one, unless it is the library's.
    fn at<T>(&mut self, expr: &Expr, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        if crate::stack::is_low() {
            return self.fail("lowering starts again with more stack");
        }
        let outer = self.ir.at;
        if !self.frame.code.file.is_empty() {
            self.ir.at = Location { file: self.frame.code.file, line: expr.line };
        }
        let result = self.spend(1).and_then(|()| lower(self));
        self.ir.at = outer;
        result
    }

    pub(super) fn values(&mut self, exprs: &[Expr]) -> Flow<Vec<Node>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    pub(super) fn value_or_unit(&mut self, expr: Option<&Expr>) -> Flow {
        expr.map_or_else(|| Ok(Node::unit()), |expr| self.value(expr))
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Flow {
        self.at(expr, |this| this.value_here(expr))
    }

    fn value_here(&mut self, expr: &Expr) -> Flow {
        match &*expr.kind {
            ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(..) | ExprKind::Deref(..) => {
                let place = self.place(expr, false)?;
                if place.depth() > 0 {
                    self.refuse_implied_index_mut(expr)?;
                }
                Ok(self.read(&place))
            }
            ExprKind::Literal(literal, ty) => self.literal_type(*literal, *ty).map(|ty| self.literal(*literal, ty)),
            ExprKind::Constant(site) => self.constant_at(*site),
            ExprKind::Function(site) => match self.site(*site) {
                Tag::Call(callee, ..) => self.callee(*site).map(|_| Node::group(Kind::Function(*callee), [])),
                _ => self.unexpected("a function"),
            },
            ExprKind::Operator(site, operands) | ExprKind::Call(site, operands) => {
                let operands = self.values(operands)?;
                self.call(self.callee(*site)?, operands)
            }
            ExprKind::Compare(site, left, right) => {
                let operands = vec![self.value(left)?.reference(), self.value(right)?.reference()];
                self.call(self.callee(*site)?, operands)
            }
            ExprKind::Compound(site, left, right) => self.compound(*site, left, right),
            ExprKind::BuiltIn { method, operands, .. } => self.built_in(method, operands),
            ExprKind::And(left, right) => self.short_circuit(left, right, false),
            ExprKind::Or(left, right) => self.short_circuit(left, right, true),
            ExprKind::Assign(places, value) => {
                let value = self.value(value)?;
                self.bind(places, &value).map(|()| Node::unit())
            }
            ExprKind::Cast(site, operand) => {
                let (operand, to) = (self.value(operand)?, self.type_name(*site)?);
                if references(to).0 > 0 { Ok(operand) } else { self.cast(&operand, self.primitive(to)?) }
            }
            ExprKind::Borrow(mutable, place) => self.borrow(place, *mutable),
            ExprKind::Tuple(parts) => self.aggregate(Kind::Tuple, parts.len(), |this, place| this.value(&parts[place])),
            ExprKind::Array(parts) => self.aggregate(Kind::Array, parts.len(), |this, place| this.value(&parts[place])),
            ExprKind::Repeat(site, part) => self.repeat(*site, part),
            ExprKind::Record { site, path, fields, rest } => self.construct(*site, path, fields, rest.as_ref()),
            ExprKind::Method(site, receiver, arguments) => self.method(*site, receiver, arguments),
            ExprKind::CallValue(runs_as_copy, function, arguments) => {
                self.refuse_implied_index_mut(function)?;
                let mut function = self.place(function, false)?;
                if runs_as_copy.is_some_and(|site| matches!(self.site(site), Tag::Truth(true))) {
                    function = self.read(function.target());
                }
                let arguments = self.values(arguments)?;
                self.call_value(&function, arguments)
            }
            ExprKind::Closure(closure) => self.closure(closure),
            ExprKind::Block(statements, tail) => {
                statements.iter().try_for_each(|statement| self.statement(statement))?;
                self.value_or_unit(tail.as_ref())
            }
            ExprKind::Labelled(target, block) => self.scope(*target, |this| this.value(block)),
            ExprKind::If(condition, then, otherwise) => self.conditional(condition, then, otherwise.as_ref()),
            ExprKind::Let(..) => self.unexpected("`let`"),
            ExprKind::Match(value, arms) => self.choice(value, arms),
            ExprKind::Loop(target, body) => self.repeat_until_break(*target, body),
            ExprKind::For { target, pattern, items, body, unroll } => {
                self.for_loop(*target, pattern, items, body, *unroll)
            }
            ExprKind::Break(target, value) => {
                self.value_or_unit(value.as_ref()).and_then(|value| self.leave(*target, &value))
            }
            ExprKind::Continue(target) => self.continue_loop(*target),
            ExprKind::Return(value) => self.value_or_unit(value.as_ref()).and_then(|value| self.leave(RETURN, &value)),
            ExprKind::Try(site, operand) => self.question(*site, operand),
            ExprKind::Assert(condition, message) => self.assert(condition.as_ref(), message),
            ExprKind::Print(stream, message) => self.print(*stream, message),
        }
    }

    /// The place that an expression names, or its value as a temporary. `mutable` says that it may be changed.
    pub(super) fn place(&mut self, expr: &Expr, mutable: bool) -> Flow {
        self.at(expr, |this| match &*expr.kind {
            ExprKind::Local(local) => this.local(*local),
            ExprKind::Field(base, name) => {
                let base = this.place(base, mutable)?;
                this.field(base.target(), name)
            }
            ExprKind::Index(site, base, index) => {
                let Tag::Index { shared, unique, .. } = *this.site(*site) else { return this.unexpected("an index") };
                if mutable && unique.is_none() {
                    return this.fail("this needs an impl of `IndexMut` that is marked `#[device]`");
                }
                let (unique, base) = (unique.filter(|_| mutable), this.place(base, mutable)?);
                let base = if unique.is_some() { this.allocate(base.target())? } else { base.target().clone() };
                let index = this.value(index)?;
                let entry = this.call(unique.unwrap_or(shared)(), vec![base.reference(), index])?;
                entry.referent().cloned().map_or_else(|| this.unexpected("an index"), Ok)
            }
            ExprKind::Deref(site, reference) => {
                let (node, (depth, _)) = (this.place(reference, mutable)?, references(this.type_name(*site)?));
                if depth == 0 && !matches!(node.target(), Node::View(_)) {
                    return this.unexpected("`*`");
                }
                Ok(node.at_depth(depth.saturating_sub(1)).clone())
            }
            _ => this.value_here(expr),
        })
    }

    /// rustc takes a user's `index_mut` where it reborrows a `&mut` or calls an `FnMut`, and the text shows neither.
    fn refuse_implied_index_mut(&self, place: &Expr) -> Flow<()> {
        match &*place.kind {
            ExprKind::Index(site, base, _)
                if let Tag::Index { unique: Some(unique), output, .. } = *self.site(*site) =>
            {
                match (references(output), unique().code) {
                    ((1.., false), _) => Ok(()),
                    (_, Code::Intrinsic(_)) => self.refuse_implied_index_mut(base),
                    _ => self.fail("this may call `index` or `index_mut`; say which with `&*` or `&mut *`"),
                }
            }
            ExprKind::Field(base, _) | ExprKind::Deref(_, base) => self.refuse_implied_index_mut(base),
            _ => Ok(()),
        }
    }

    pub(super) fn local(&self, local: Local) -> Flow {
        self.frame.locals.get(&local).cloned().map_or_else(|| self.unexpected("a variable"), Ok)
    }

    fn field(&self, base: &Node, name: &str) -> Flow {
        let place = match base {
            Node::Group(Kind::Record(declaration), _) => {
                declaration.variants[0].fields.iter().position(|field| *field == name)
            }
            _ => name.parse().ok(),
        };
        place.and_then(|place| base.fields().get(place).cloned()).map_or_else(|| self.unexpected("a field"), Ok)
    }

    pub(super) fn borrow(&mut self, expr: &Expr, mutable: bool) -> Flow {
        let place = self.place(expr, mutable)?;
        Ok(if mutable { self.allocate(&place)? } else { place }.reference())
    }

    pub(super) fn type_name(&self, site: Site) -> Flow<&'static str> {
        if let Tag::TypeName(name) = self.site(site) { Ok(name) } else { self.unexpected("a type") }
    }

    pub(super) fn constant_at(&mut self, site: Site) -> Flow {
        let Tag::Constant(constant) = *self.site(site) else { return self.unexpected("a constant") };
        self.constant(constant)
    }

    fn literal_type(&self, literal: Literal, ty: LiteralType) -> Flow<Primitive> {
        match ty {
            LiteralType::Known(ty) => Ok(ty),
            LiteralType::Site(site) => self.primitive(self.type_name(site)?),
            LiteralType::Operand(site, side) => match self.site(site) {
                Tag::Operator { operands, .. } => self.primitive(operands[usize::from(side)]),
                _ => self.unexpected("a literal"),
            },
            LiteralType::Beside => self.unexpected("a literal"),
            LiteralType::Cast(site) => Ok(match (literal, self.primitive(self.type_name(site)?)?) {
                (Literal::Float(..), to) => {
                    if to.is_float() {
                        to
                    } else {
                        Primitive::Float(64)
                    }
                }
                (_, to) => {
                    if to.is_float() {
                        Primitive::Signed(32)
                    } else {
                        to
                    }
                }
            }),
        }
    }

    fn compound(&mut self, site: Site, left: &Expr, right: &Expr) -> Flow {
        let operands = if matches!(self.site(site), Tag::Operator { right_first: true, .. }) {
            let operand = self.value(right)?;
            vec![self.borrow(left, true)?, operand]
        } else {
            vec![self.borrow(left, true)?, self.value(right)?]
        };
        self.call(self.callee(site)?, operands)
    }

    /// A group of so many parts, unless it grows too large to copy.
    pub(super) fn aggregate(&mut self, kind: Kind, len: usize, mut part: impl FnMut(&mut Self, usize) -> Flow) -> Flow {
        let (mut parts, mut size) = (Vec::new(), 0);
        for place in 0..len {
            size += parts.push_mut(part(self, place)?).size();
            if size > MOST_EXPRESSIONS {
                return self.fail(format!("a value has more than {MOST_EXPRESSIONS} parts; use a `View`"));
            }
        }
        Ok(Node::group(kind, parts))
    }

    fn repeat(&mut self, site: Site, part: &Expr) -> Flow {
        let (part, &Tag::Length(len)) = (self.value(part)?, self.site(site)) else {
            return self.unexpected("a length");
        };
        if len.saturating_mul(part.plain_size(&|_| true).unwrap_or(1).max(1)) > MOST_LOCAL_SCALARS {
            return self.fail(format!("an item's arrays can hold {MOST_LOCAL_SCALARS} scalars in all; use a `View`"));
        }
        self.aggregate(Kind::Array, len, |_, _| Ok(part.clone()))
    }

    /// The number of the variant that a path means. `fields` are the names that follow it.
    pub(super) fn variant_at<'f>(
        &self,
        declaration: &Declaration,
        RecordPath { name, site, .. }: &RecordPath,
        fields: impl Iterator<Item = &'f String> + Clone,
    ) -> Flow<usize> {
        let (mut variants, of) = (declaration.variants.iter().enumerate(), declaration.name);
        let number = match site.map(|site| self.site(site)) {
            Some(Tag::Variant(number)) => number().or_else(|| {
                // Where rustc cannot tell, the fields may.
                let fits = |known: &[&str]| fields.clone().all(|field| known.contains(&field.as_str()));
                let mut fitting = variants.filter(|(_, variant)| fits(variant.fields));
                fitting.next().filter(|_| fitting.next().is_none()).map(|(number, _)| number)
            }),
            _ if declaration.kind != RecordKind::Enum => Some(0),
            _ => variants.position(|(_, variant)| variant.name == name),
        };
        number.map_or_else(
            || self.fail(format!("a kernel cannot tell what `{name}` is; write `{of}::` before its name")),
            Ok,
        )
    }

    fn construct(&mut self, site: Site, path: &RecordPath, given: &[(String, Expr)], rest: Option<&Expr>) -> Flow {
        let Tag::Record(declaration, TypeInfo { id, ty }) = *self.site(site) else {
            return self.unexpected("a struct");
        };
        let held = self.variant_at(declaration, path, given.iter().map(|(name, _)| name))?;
        let names = declaration.variants[held].fields;
        let mut fields = vec![None; names.len()];
        for (name, expr) in given {
            let Some(place) = names.iter().position(|field| field == name) else {
                return self.unexpected("a capitalised function");
            };
            fields[place] = Some(self.value(expr)?);
        }
        let rest = rest.map(|rest| self.place(rest, false)).transpose()?;
        let from_rest = |place: usize| rest.as_ref().and_then(|rest| rest.fields().get(place));
        let fields =
            fields.into_iter().enumerate().map(|(place, field)| field.or_else(|| Some(self.read(from_rest(place)?))));
        let Some(fields) = fields.collect::<Option<Vec<Node>>>() else {
            return self.unexpected("a capitalised function");
        };
        let ty = ty.filter(|_| declaration.kind == RecordKind::Enum).map(|ty| ty());
        let types = if let Some(Ty::Record(_, types)) = &ty { Some(&types[..]) } else { None };
        let fields = self.aggregate(Kind::Tuple, fields.len(), |_, place| Ok(fields[place].clone()))?;
        Ok(self.record(declaration, (types, Some(id)), held, fields))
    }

    fn statement(&mut self, statement: &Stmt) -> Flow<()> {
        match statement {
            Stmt::Expr(expr) => self.value(expr).map(drop),
            Stmt::Let(pattern, value, otherwise) => self.at(value, |this| {
                let place = this.matched_place(value, [pattern])?;
                if place.depth() > 0 {
                    this.refuse_implied_index_mut(value)?;
                }
                if let Some(otherwise) = otherwise {
                    let matches = this.test(pattern, &place)?;
                    this.unless(matches, |this| this.value(otherwise))?;
                }
                this.bind(pattern, &place)
            }),
            Stmt::Declare(local, site) => {
                let Tag::Type(TypeInfo { id, ty }) = *self.site(*site) else { return self.unexpected("a variable") };
                let zeros = ty.and_then(|ty| self.zeros(&ty()));
                let zeros = zeros.unwrap_or_else(|| self.filled(&Node::Missing(Some(Hole { ty: id, variant: None }))));
                let place = self.allocate(&zeros)?;
                self.frame.locals.insert(*local, place);
                Ok(())
            }
        }
    }
}

/// Whether an expression names a place, as opposed to making a temporary.
pub(super) fn is_place(expr: &Expr) -> bool {
    matches!(*expr.kind, ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(..) | ExprKind::Deref(..))
}
