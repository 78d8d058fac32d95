//! How many items an iterator has.

use super::iterate::Adapter;
use super::node::{Kind, Node};
use super::scalar::Comparison;
use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Type, Value};
use crate::types::RecordKind;

/// A number of items, up to 2^64.
#[derive(Clone, Copy)]
pub struct Length {
    /// A `u64`, which stops at its greatest value. No loop lives to reach that.
    pub count: Value,
    /// Whether there are more items than that, which `skip`, `step_by` and `rev` can reach.
    pub has_more: Value,
}

/// Whether an iterator never ends. The items of `a..` wrap around.
pub fn is_endless(items: &Node) -> bool {
    match items {
        Node::Group(Kind::Record(declaration), _) => declaration.kind == RecordKind::OpenRange,
        Node::Group(Kind::Iterator(Adapter::Take), _) => false,
        Node::Group(Kind::Iterator(Adapter::Zip), parts) => parts.iter().all(is_endless),
        Node::Group(Kind::Iterator(_), parts) => is_endless(&parts[0]),
        _ => false,
    }
}

impl Lowerer<'_> {
    pub(super) fn length(&mut self, items: &Node) -> Flow<Length> {
        let [no, yes] = [false, true].map(|truth| self.ir.boolean(truth));
        if let Some(len) = items.target().len() {
            return Ok(Length { count: self.ir.integer(Type::I64, len as i64), has_more: no });
        }
        let (adapter, parts) = match items {
            _ if is_endless(items) => return Ok(Length { count: self.ir.integer(Type::I64, -1), has_more: yes }),
            Node::Group(Kind::Iterator(adapter), parts) => (*adapter, parts),
            Node::Group(Kind::Record(declaration), _) if items.is_iterator() => {
                return self.range_length(items.fields(), declaration.kind == RecordKind::InclusiveRange);
            }
            _ => {
                return self
                    .fail("a kernel can iterate over ranges and arrays, by value; use `while` for anything else");
            }
        };
        let inner = self.length(&parts[0])?;
        let limit = match adapter {
            Adapter::Zip => self.length(&parts[1])?,
            Adapter::Take => Length { count: self.scalar(&parts[1])?.1, has_more: no },
            Adapter::Skip => return self.scalar(&parts[1]).map(|(_, skipped)| self.after_skip(inner, skipped)),
            Adapter::StepBy => return self.scalar(&parts[1]).map(|(_, step)| self.in_steps(inner, step)),
            _ => return Ok(inner),
        };
        let count = self.ir.binary(BinaryOp::MinUnsigned, inner.count, limit.count);
        Ok(Length { count, has_more: self.all([inner.has_more, limit.has_more]) })
    }

    /// The place of the last item, if there is any.
    pub(super) fn last_place(&mut self, Length { count, has_more }: Length) -> Value {
        let below = self.ir.binary_with(BinaryOp::Sub, count, 1);
        self.ir.select(has_more, count, below)
    }

    fn after_skip(&mut self, Length { count, has_more }: Length, skipped: Value) -> Length {
        let (skipped, skips_none) =
            (self.ir.binary(BinaryOp::MinUnsigned, count, skipped), self.ir.compare_with(CompareOp::Eq, skipped, 0));
        let (left, keeps_more) = (self.ir.binary(BinaryOp::Sub, count, skipped), self.all([has_more, skips_none]));
        let (with_last, counts_last) =
            (self.ir.binary_with(BinaryOp::Add, left, 1), self.ir.binary(BinaryOp::Xor, has_more, keeps_more));
        Length { count: self.ir.select(counts_last, with_last, left), has_more: keeps_more }
    }

    fn in_steps(&mut self, length: Length, step: Value) -> Length {
        let (last, is_one) = (self.last_place(length), self.ir.compare_with(CompareOp::Eq, step, 1));
        let steps = self.ir.binary(BinaryOp::DivUnsigned, last, step);
        let (is_empty, stops) =
            (self.ir.compare_with(CompareOp::Eq, length.count, 0), self.ir.binary_with(BinaryOp::Add, steps, 1));
        let has_more = self.all([length.has_more, is_one]);
        let keeps_count = self.ir.binary(BinaryOp::Or, is_empty, has_more);
        Length { count: self.ir.select(keeps_count, length.count, stops), has_more }
    }

    fn range_length(&mut self, ends: &[Node], inclusive: bool) -> Flow<Length> {
        let has_items =
            self.compare(if inclusive { Comparison::LessOrEqual } else { Comparison::Less }, &ends[0], &ends[1])?;
        let ((ty, start), (_, end)) = (self.scalar(&ends[0])?, self.scalar(&ends[1])?);
        let [start, end] = [start, end].map(|value| self.ir.resize(value, Type::I64, ty.is_signed()));
        let (mut count, mut has_more) = (self.ir.binary(BinaryOp::Sub, end, start), self.ir.boolean(false));
        if inclusive {
            if ty.bits() == 64 {
                let is_widest = self.ir.compare_with(CompareOp::Eq, count, -1);
                has_more = self.all([has_items, is_widest]);
            }
            count = self.ir.binary_with(BinaryOp::MinUnsigned, count, -2);
            count = self.ir.binary_with(BinaryOp::Add, count, 1);
        }
        let zero = self.ir.integer(Type::I64, 0);
        Ok(Length { count: self.ir.select(has_items, count, zero), has_more })
    }
}
