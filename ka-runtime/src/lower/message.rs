//! Assertions and printing.

use ka_syntax::{Expr, Format, Primitive, Stream};

use super::node::{Cell, Node};
use super::{CheckKind, Flow, Lowerer};
use crate::ir::{Conversion, Type, Value};
use crate::twin::tags::{Formatter, Tag};

impl Lowerer {
    pub(super) fn assert(&mut self, condition: Option<&Expr>, message: &Format) -> Flow {
        let ok = match condition {
            Some(condition) => self.condition(condition)?,
            None => self.ir.boolean(false),
        };
        let kind = CheckKind::Message(self.formatter(message)?);
        if message.arguments.is_empty() {
            self.check(ok, kind, &[])?;
        } else {
            // The message's values are evaluated only when the assertion fails.
            self.unless(ok, |this| {
                let (details, never) = (this.message_words(message)?, this.ir.boolean(false));
                this.check(never, kind, &details).map(|()| Node::unit())
            })?;
        }
        Ok(Node::unit())
    }

    pub(super) fn print(&mut self, _: Stream, _: &Format) -> Flow {
        self.unexpected("printing")
    }

    fn formatter(&self, message: &Format) -> Flow<Formatter> {
        if let Tag::Formatter(formatter) = self.site(message.site) {
            Ok(*formatter)
        } else {
            self.unexpected("a message")
        }
    }

    /// The scalars of a message's values, as integers, in the order of their layouts.
    fn message_words(&mut self, message: &Format) -> Flow<Vec<Value>> {
        let (tags, mut words) = (self.frame.code.tags.clone(), Vec::new());
        for (site, argument) in &message.arguments {
            let place = self.place(argument, false)?;
            let value = self.read(place.target());
            let whole = if let Tag::Ty(Some(ty)) = &tags[*site as usize] { self.zeros(ty) } else { None };
            let Some(whole) = whole else { return self.unexpected("a value in a message") };
            self.push_words(&value, &whole, &mut words);
        }
        Ok(words)
    }

    /// `whole` stands in for the parts that `value` lacks.
    fn push_words(&mut self, value: &Node, whole: &Node, words: &mut Vec<Value>) {
        match value {
            Node::Missing if !matches!(whole, Node::Missing) => self.push_words(whole, whole, words),
            Node::Scalar(ty, Cell::Value(value)) => words.push(match ty {
                Primitive::Bool => self.bool_to_integer(*value, Type::I32),
                Primitive::Float(32) => self.ir.convert(Conversion::Bitcast, Type::I32, *value),
                Primitive::Float(_) => self.ir.convert(Conversion::Bitcast, Type::I64, *value),
                _ => *value,
            }),
            _ => value.parts().iter().zip(whole.parts()).for_each(|(part, whole)| self.push_words(part, whole, words)),
        }
    }
}
