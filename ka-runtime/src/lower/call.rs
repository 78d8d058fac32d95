//! Inlines calls.

use std::rc::Rc;

use ka_syntax::{Expr, Function, Pattern, Site};

use super::control::RETURN;
use super::expr::is_place;
use super::node::Node;
use super::{Code, Flow, Frame, Lowerer};
use crate::twin::tags::Tag;
use crate::twin::{self, Callee};

/// How deeply calls can nest. Recursion reaches this at once.
const MOST_NESTED_CALLS: usize = 200;

/// How many references a type has at its start, and whether the first is mutable.
///
/// No trait can tell this about a type parameter, so it is read from the type's name.
pub fn references(type_name: &str) -> (usize, bool) {
    let (mut rest, mut count) = (type_name, 0);
    while let Some(inner) = rest.strip_prefix('&') {
        (rest, count) = (inner.strip_prefix("mut ").unwrap_or(inner), count + 1);
    }
    (count, type_name.starts_with("&mut "))
}

impl Lowerer<'_> {
    pub(super) fn function(&mut self, syntax: &'static [u8], file: &'static str) -> Flow<Rc<Function>> {
        let key = (syntax.as_ptr(), syntax.len());
        if !self.functions.contains_key(&key) {
            let Some(function) = Function::decode(syntax) else {
                return self.fail("this code was made by another version of ka's macros");
            };
            self.conditions.extend(function.conditions.iter().map(|(line, text)| ((file, *line), text.clone())));
            self.functions.insert(key, Rc::new(function));
        }
        Ok(self.functions[&key].clone())
    }

    pub(super) fn callee(&self, site: Site) -> Flow<Callee> {
        match self.site(site) {
            Tag::Call(callee, None) | Tag::Operator { callee, .. } => Ok(callee()),
            Tag::Call(callee, Some(route)) => {
                let callee = callee();
                route.conflict(callee.original).map_or(Ok(callee), |message| self.fail(message))
            }
            _ => self.unexpected("a call"),
        }
    }

    pub(super) fn call_unchecked(&mut self, callee: Callee, arguments: Vec<Node>) -> Flow {
        match callee.code {
            twin::Code::Intrinsic(intrinsic) => self.intrinsic(intrinsic, &arguments, callee.returns),
            twin::Code::Source { syntax, file, tags } => {
                let function = self.function(syntax, file)?;
                let frame = Frame { code: Code { tags: tags.into(), file }, ..Frame::default() };
                self.inline(frame, function.params.iter().map(|(_, pattern)| pattern).zip(arguments), &function.body)
            }
        }
    }

    pub(super) fn inline<'p>(
        &mut self,
        frame: Frame,
        mut params: impl Iterator<Item = (&'p Pattern, Node)>,
        body: &Expr,
    ) -> Flow {
        if self.call_depth == MOST_NESTED_CALLS {
            return self.fail(format!(
                "calls nest more than {MOST_NESTED_CALLS} deep; a kernel cannot recurse, so use a loop"
            ));
        }
        self.call_depth += 1;
        let caller = std::mem::replace(&mut self.frame, frame);
        let result = self.scope(RETURN, |this| {
            params.try_for_each(|(pattern, argument)| this.bind(pattern, &argument))?;
            this.value(body)
        });
        self.frame = caller;
        self.call_depth -= 1;
        result
    }

    /// A method call. The receiver is dereferenced and borrowed to suit the method's first parameter.
    pub(super) fn method(&mut self, site: Site, receiver: &Expr, arguments: &[Expr]) -> Flow {
        let callee = self.callee(site)?;
        let (depth, mutable) = references(callee.receiver);
        let place = self.place(receiver, mutable)?;
        let is_library_iterator = matches!(callee.code, twin::Code::Source { file: "", .. }) && place.is_iterator();
        // See `Intrinsic::Temporary`.
        let depth = if mutable && is_library_iterator && !is_place(receiver) { 0 } else { depth };
        let target = match depth {
            0 => self.read(place.target()),
            _ if mutable => self.allocate(place.target())?,
            _ => place.target().clone(),
        };
        let mut all = vec![(0..depth).fold(target, |node, _| node.reference())];
        all.extend(self.values(arguments)?);
        self.call(callee, all)
    }
}
