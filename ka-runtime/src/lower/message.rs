//! Assertions and printing.

use ka_syntax::{Expr, Format, Stream};

use super::node::{Cell, Node};
use super::{CheckKind, Flow, Lowerer, Print, Service};
use crate::ir::{Address, AtomicOp, BinaryOp, BufferId, Builder, CompareOp, Op, StmtKind, Type, Value};
use crate::launch::print::BUFFER_WORDS;
use crate::twin::tags::{Formatter, Tag, TypeInfo};

impl Lowerer<'_> {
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

    /// Appends the message to the launch's output, if there is room. See [`crate::launch::print`].
    pub(super) fn print(&mut self, stream: Stream, message: &Format) -> Flow {
        let scalars = self.message_words(message)?;
        self.prints.push(Print { stream, format: self.formatter(message)?, scalars: scalars.len() });
        let (ir, buffer) = (&mut self.ir, BufferId::new(self.views.len() + Service::Print as usize));
        let mut words = vec![ir.integer(Type::I32, self.prints.len() as i64)];
        words.extend(scalars.into_iter().flat_map(|scalar| ir.halves(scalar)));

        let (zero, size) = (ir.integer(Type::I32, 0), ir.integer(Type::I32, words.len() as i64));
        let count = Address { buffer, index: zero, displacement: 0, field: 0 };
        let add =
            |ir: &mut Builder, amount| ir.value(Type::I32, Op::Atomic(AtomicOp::Binary(BinaryOp::Add), count, amount));
        // Looking first keeps the count from wrapping round.
        let used = add(ir, zero);
        let is_open = ir.compare_with(CompareOp::Lt, used, BUFFER_WORDS as i64);
        let append = ir.block(|ir| {
            let index = add(ir, size);
            let fits = ir.compare_with(CompareOp::Lt, index, BUFFER_WORDS as i64 - words.len() as i64);
            let stores = ir.block(|ir| {
                (1..).zip(words).for_each(|(displacement, word)| {
                    ir.push(StmtKind::Store(Address { index, displacement, ..count }, word))
                });
            });
            ir.branch(fits, stores, Vec::new());
        });
        ir.branch(is_open, append, Vec::new());
        Ok(Node::unit())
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
            let whole = if let Tag::Type(TypeInfo { ty: Some(ty), .. }) = tags[*site as usize] {
                self.zeros(&ty())
            } else {
                None
            };
            let Some(whole) = whole else { return self.unexpected("a value in a message") };
            self.push_words(&value, &whole, &mut words);
        }
        Ok(words)
    }

    /// `whole` stands in for the parts that `value` lacks.
    fn push_words(&mut self, value: &Node, whole: &Node, words: &mut Vec<Value>) {
        match value {
            Node::Missing(_) if !matches!(whole, Node::Missing(_)) => self.push_words(whole, whole, words),
            Node::Scalar(_, Cell::Value(value)) => words.push(self.as_integer(*value)),
            _ => value.parts().iter().zip(whole.parts()).for_each(|(part, whole)| self.push_words(part, whole, words)),
        }
    }
}
