//! Tests patterns and binds their variables.

use ka_syntax::{Binding, Expr, Pattern, Primitive, Sequence};

use super::call::references;
use super::node::{Kind, Node};
use super::scalar::Comparison;
use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Value};
use crate::twin::tags::Tag;

/// What a pattern that takes a value apart asks of it.
struct Parts<'p> {
    /// The variant that an enum must hold.
    variant: Option<usize>,
    /// Each inner pattern, and the place that it is matched with. `None` if the enum cannot hold the variant.
    inner: Option<Vec<(&'p Pattern, Node)>>,
}

impl Lowerer<'_> {
    /// The place that some patterns are matched with.
    pub(super) fn matched_place<'p>(&mut self, value: &Expr, patterns: impl IntoIterator<Item = &'p Pattern>) -> Flow {
        let mutable = patterns.into_iter().any(borrows_mutably);
        let place = self.place(value, mutable)?;
        if mutable { self.allocate(&place) } else { Ok(place) }
    }

    fn take_apart<'p>(&mut self, pattern: &'p Pattern, node: &Node) -> Flow<Parts<'p>> {
        let (path, named) = match pattern {
            Pattern::Sequence(path, _) => (path.as_ref(), &[][..]),
            Pattern::Record(path, fields) => (Some(path), &fields[..]),
            _ => (None, &[][..]),
        };
        let (mut variant, mut whole, mut names) = (None, node, &[][..]);
        if let Some(path) = path {
            let Node::Group(Kind::Record(declaration), parts) = node else { return self.unexpected("a pattern") };
            let held = self.variant_at(declaration, path, named.iter().map(|(name, _)| name))?;
            if path.is_alone && !declaration.variants[held].fields.is_empty() {
                return self.fail(format!("write the constant `{}` in capitals to use it as a pattern", path.name));
            }
            (variant, whole, names) = (Some(held), &parts[1 + held], declaration.variants[held].fields);
        }
        let inner = match pattern {
            _ if matches!(whole, Node::Missing(_)) => None,
            Pattern::Sequence(_, sequence) => Some(self.sequence_parts(sequence, whole)),
            Pattern::Record(_, fields) => fields
                .iter()
                .map(|(name, inner)| {
                    Some((inner, whole.parts()[names.iter().position(|known| known == name)?].clone()))
                })
                .collect(),
            _ => None,
        };
        Ok(Parts { variant, inner })
    }

    fn sequence_parts<'p>(&mut self, sequence: &'p Sequence, whole: &Node) -> Vec<(&'p Pattern, Node)> {
        let len = whole.len().unwrap_or(whole.parts().len());
        let rest = sequence.rest.map_or(usize::MAX, |rest| rest as usize);
        let from_end = |place: usize| len + place - sequence.parts.len();
        let parts = sequence.parts.iter().enumerate().map(|(place, pattern)| match place.cmp(&rest) {
            std::cmp::Ordering::Less => (pattern, self.entry(whole, place)),
            std::cmp::Ordering::Equal if matches!(pattern, Pattern::Any) => (pattern, Node::NOTHING),
            std::cmp::Ordering::Equal => {
                (pattern, Node::group(Kind::Array, (place..from_end(place + 1)).map(|n| self.entry(whole, n))))
            }
            std::cmp::Ordering::Greater => (pattern, self.entry(whole, from_end(place))),
        });
        parts.collect()
    }

    /// Whether the value in a place matches.
    pub(super) fn test(&mut self, pattern: &Pattern, place: &Node) -> Flow<Value> {
        let node = place.target();
        match pattern {
            Pattern::Any | Pattern::Place(..) => Ok(self.ir.boolean(true)),
            Pattern::Bind(.., inner) | Pattern::Reference(inner) => self.test(inner, node),
            Pattern::Literal(_) | Pattern::Constant(_) => self.compare_to_pattern(Comparison::Equal, node, pattern),
            Pattern::Range(start, end, inclusive) => {
                let below = if *inclusive { Comparison::LessOrEqual } else { Comparison::Less };
                let ends = [(Comparison::GreaterOrEqual, start), (below, end)].into_iter();
                let tests =
                    ends.filter_map(|(comparison, end)| Some(self.compare_to_pattern(comparison, node, end.as_ref()?)));
                tests.collect::<Flow<Vec<_>>>().map(|tests| self.all(tests))
            }
            Pattern::Or(cases) => cases.iter().try_fold(self.ir.boolean(false), |any, case| {
                self.test(case, node).map(|matches| self.ir.binary(BinaryOp::Or, any, matches))
            }),
            Pattern::Sequence(None, sequence) if node.len().is_some_and(|len| !fits(sequence, len)) => {
                Ok(self.ir.boolean(false))
            }
            Pattern::Sequence(..) | Pattern::Record(..) => {
                let Parts { variant, inner: Some(inner) } = self.take_apart(pattern, node)? else {
                    return Ok(self.ir.boolean(false));
                };
                let tag = variant.and_then(|variant| Some((self.tag(node)?, variant as i64)));
                let is_held = match tag {
                    Some((tag, variant)) => self.ir.compare_with(CompareOp::Eq, tag, variant),
                    None => self.ir.boolean(true),
                };
                inner.iter().try_fold(is_held, |so_far, (pattern, part)| {
                    let matches = self.ask_if_held(is_held, &[part], |this| this.test(pattern, part))?;
                    Ok(self.all([so_far, matches]))
                })
            }
        }
    }

    /// The answer to a question about some fields of a variant. It means nothing unless the variant is held.
    pub(super) fn ask_if_held(
        &mut self,
        is_held: Value,
        fields: &[&Node],
        question: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        if !fields.iter().any(|field| field.refers_to_memory()) {
            return question(self);
        }
        let truth = |value| Node::scalar(Primitive::Bool, value);
        let answer =
            self.branch(is_held, |this| question(this).map(truth), |this| Ok(truth(this.ir.boolean(false))))?;
        Ok(self.scalar(&answer)?.1)
    }

    fn compare_to_pattern(&mut self, comparison: Comparison, node: &Node, pattern: &Pattern) -> Flow<Value> {
        let constant = match (pattern, node) {
            (Pattern::Literal(literal), Node::Scalar(ty, _)) => self.literal(*literal, *ty),
            (Pattern::Constant(site), _) => self.constant_at(*site)?,
            _ => return self.unexpected("a literal"),
        };
        self.compare(comparison, node, &constant)
    }

    /// Binds the variables of a pattern that matches, and assigns to its places.
    pub(super) fn bind(&mut self, pattern: &Pattern, place: &Node) -> Flow<()> {
        let place = if borrows_mutably(pattern) { &self.allocate(place)? } else { place };
        self.bind_in_mode(pattern, place, false)
    }

    /// `by_reference` says that the pattern has gone through a reference without naming it.
    fn bind_in_mode(&mut self, pattern: &Pattern, place: &Node, by_reference: bool) -> Flow<()> {
        match pattern {
            Pattern::Bind(local, binding, site, inner) => {
                let is_copied =
                    site.map(|site| self.type_name(site)).transpose()?.is_some_and(|ty| references(ty).0 == 0);
                let (place, by_reference) = if is_copied { (place.target(), false) } else { (place, by_reference) };
                let bound = match binding {
                    Binding::Plain if !by_reference => self.read(place),
                    Binding::Borrowed => self.read(place.referent().unwrap_or(place)),
                    Binding::Mutable => {
                        let value = self.read(place);
                        self.allocate(&value)?
                    }
                    _ => place.clone().reference(),
                };
                self.frame.locals.insert(*local, bound);
                self.bind_in_mode(inner, place, by_reference)
            }
            Pattern::Place(target, is_copy) => {
                let (value, target) = (self.read(place), self.place(target, true)?);
                let target = self.allocate(&target)?;
                if is_copy.is_some_and(|site| matches!(self.site(site), Tag::Truth(false))) {
                    self.note_replacement(&target)?;
                }
                self.write(&target, &value)
            }
            Pattern::Reference(inner) => match place.referent() {
                Some(target) => self.bind(inner, target),
                None => self.unexpected("`&`"),
            },
            Pattern::Sequence(..) | Pattern::Record(..) => {
                let Some(inner) = self.take_apart(pattern, place.target())?.inner else {
                    return self.unexpected("a variant");
                };
                inner
                    .iter()
                    .try_for_each(|(pattern, part)| self.bind_in_mode(pattern, part, by_reference || place.depth() > 0))
            }
            Pattern::Or(_) if pattern.binds_in_alternatives() => {
                self.fail("bind variables inside `|` only in `match` or `if let`")
            }
            _ => Ok(()),
        }
    }
}

fn borrows_mutably(pattern: &Pattern) -> bool {
    pattern.any(&|part| matches!(part, Pattern::Bind(_, Binding::MutableReference, ..)))
}

/// Whether a slice of this length has the parts that the pattern wants.
fn fits(sequence: &Sequence, len: usize) -> bool {
    if sequence.rest.is_some() { len + 1 >= sequence.parts.len() } else { len == sequence.parts.len() }
}
