//! Expressions, as values and as places.

use ka_syntax::{Expr, ExprKind, Literal, LiteralType, Local, Primitive, Site, Stmt};

use super::call::references;
use super::control::RETURN;
use super::node::{Kind, Node};
use super::storage::MOST_LOCAL_SCALARS;
use super::{Flow, Lowerer};
use crate::ir::Location;
use crate::twin::tags::Tag;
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
                self.place(expr, false).map(|place| self.read(&place))
            }
            ExprKind::Literal(literal, ty) => self.literal_type(*literal, *ty).map(|ty| self.literal(*literal, ty)),
            ExprKind::Constant(site) => self.constant_at(*site),
            ExprKind::Function(site) => match self.site(*site) {
                Tag::Call(callee, ..) => self.callee(*site).map(|_| Node::group(Kind::Function(*callee), [])),
                _ => self.unexpected("a function"),
            },
            ExprKind::Operator(site, operands) | ExprKind::Call(site, operands) => {
                let operands = self.values(operands)?;
                let result = self.call(self.callee(*site)?, operands)?;
                Ok(self.completed(*site, result))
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
                let operand = self.value(operand)?;
                self.cast(&operand, self.primitive(self.type_name(*site)?)?)
            }
            ExprKind::Borrow(mutable, place) => self.borrow(place, *mutable),
            ExprKind::Tuple(parts) => self.values(parts).map(Node::tuple),
            ExprKind::Array(parts) => self.values(parts).map(|parts| Node::group(Kind::Array, parts)),
            ExprKind::Repeat(site, part) => self.repeat(*site, part),
            ExprKind::Record { site, variant, fields, rest } => self.construct(*site, variant, fields, rest.as_ref()),
            ExprKind::Method(site, receiver, arguments) => self.method(*site, receiver, arguments),
            ExprKind::CallValue(function, arguments) => {
                let (function, arguments) = (self.place(function, false)?, self.values(arguments)?);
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
            ExprKind::Try(site, option) => self.try_option(*site, option),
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
                let Tag::Index(shared, unique) = *this.site(*site) else { return this.unexpected("an index") };
                let (unique, base) = (unique.filter(|_| mutable), this.place(base, mutable)?);
                let base = if unique.is_some() { this.allocate(base.target())? } else { base.target().clone() };
                let index = this.value(index)?;
                let entry = this.call(unique.unwrap_or(shared)(), vec![base.reference(), index])?;
                entry.referent().cloned().map_or_else(|| this.unexpected("an index"), Ok)
            }
            ExprKind::Deref(site, reference) => {
                let (mut node, (depth, _)) = (this.place(reference, mutable)?, references(this.type_name(*site)?));
                if depth == 0 && !matches!(node.target(), Node::View(_)) {
                    return this.unexpected("`*`");
                }
                while let Some(inner) = node.referent().filter(|_| node.depth() >= depth) {
                    node = inner.clone();
                }
                Ok(node)
            }
            _ => this.value_here(expr),
        })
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

    fn type_name(&self, site: Site) -> Flow<&'static str> {
        if let Tag::TypeName(name) = self.site(site) { Ok(name) } else { self.unexpected("a type") }
    }

    pub(super) fn constant_at(&mut self, site: Site) -> Flow {
        let Tag::Constant(constant) = self.site(site) else { return self.unexpected("a constant") };
        self.constant(&constant())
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

    fn repeat(&mut self, site: Site, part: &Expr) -> Flow {
        let (part, &Tag::Length(len)) = (self.value(part)?, self.site(site)) else {
            return self.unexpected("a length");
        };
        if len.saturating_mul(part.plain_size(&|_| true).unwrap_or(1).max(1)) > MOST_LOCAL_SCALARS {
            return self.fail(format!("an item's arrays can hold {MOST_LOCAL_SCALARS} scalars in all; use a `View`"));
        }
        Ok(Node::group(Kind::Array, std::iter::repeat_n(part, len)))
    }

    /// The place of the variant with this name, or of a struct's only one.
    pub(super) fn variant_named(&self, declaration: &Declaration, name: &str) -> Flow<usize> {
        if declaration.kind != RecordKind::Enum {
            return Ok(0);
        }
        let place = declaration.variants.iter().position(|variant| variant.name == name);
        place.map_or_else(|| self.fail(format!("`{}` has no variant `{name}`; use its own name", declaration.name)), Ok)
    }

    fn construct(&mut self, site: Site, variant: &str, given: &[(String, Expr)], rest: Option<&Expr>) -> Flow {
        let tags = self.frame.code.tags.clone();
        let Tag::Record(declaration, ty) = &tags[site as usize] else { return self.unexpected("a struct") };
        let held = self.variant_named(declaration, variant)?;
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
        let types = if let Some(Ty::Record(_, types)) = ty { Some(&types[..]) } else { None };
        Ok(self.record(declaration, types, held, Node::tuple(fields)))
    }

    fn statement(&mut self, statement: &Stmt) -> Flow<()> {
        match statement {
            Stmt::Expr(expr) => self.value(expr).map(drop),
            Stmt::Let(pattern, value, otherwise) => self.at(value, |this| {
                let place = this.matched_place(value, [pattern])?;
                if let Some(otherwise) = otherwise {
                    let matches = this.test(pattern, &place)?;
                    this.unless(matches, |this| this.value(otherwise))?;
                }
                this.bind(pattern, &place)
            }),
            Stmt::Declare(local, site) => {
                let tags = self.frame.code.tags.clone();
                let zeros = if let Tag::Ty(Some(ty)) = &tags[*site as usize] { self.zeros(ty) } else { None };
                let Some(zeros) = zeros else { return self.fail("give this variable its value where it is declared") };
                let place = self.allocate(&zeros)?;
                self.frame.locals.insert(*local, place);
                Ok(())
            }
        }
    }
}
