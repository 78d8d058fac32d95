//! The intrinsics of the algorithms, which run users' closures in kernels that users never see.

use std::ops::Range;

use ka_syntax::{Pattern, Primitive};

use super::node::{Kind, Node, ir_type};
use super::scalar::Comparison;
use super::{Flow, Frame, Lowerer};
use crate::ir::{BinaryOp, CompareOp, UnaryOp};
use crate::twin::Code;

/// How many epsilons a float can move by rounding, in an operator that leaves it as it is in exact arithmetic.
const ROUNDING_EPSILONS: f64 = 16.0;

/// See the functions of these names in the library.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum AlgorithmIntrinsic {
    CallAt,
    Wrapping,
    IsUnchanged,
}

/// The checks of an algorithm's kernel whose details start with an index of the user's. Its own items mean nothing there.
pub(crate) type IndexedChecks = Vec<Range<usize>>;

impl Lowerer<'_> {
    pub(super) fn algorithm_intrinsic(&mut self, intrinsic: AlgorithmIntrinsic, arguments: &[Node]) -> Flow {
        match (intrinsic, arguments) {
            (AlgorithmIntrinsic::CallAt, [index, state, body]) if index.parts().len() == self.rank => {
                self.name_after_parameter(body, state)?;
                let axes = index.parts().iter().map(|at| Ok(self.scalar(at)?.1)).collect::<Flow<_>>()?;
                let (outer, first) = (self.mapped.replace(axes), self.checks.len());
                let result = self.call_value(body, vec![index.clone(), state.clone()]);
                self.mapped = outer;
                self.indexed_checks.iter_mut().for_each(|indexed| indexed.push(first..self.checks.len()));
                result
            }
            (AlgorithmIntrinsic::Wrapping, [work]) => {
                let outer = std::mem::replace(&mut self.wraps, true);
                let result = self.call_value(work, Vec::new());
                self.wraps = outer;
                result
            }
            (AlgorithmIntrinsic::IsUnchanged, [before, after]) => {
                let after = self.without_rounding(before, after)?;
                let has_nan = self.compare(Comparison::NotEqual, before, before)?;
                let is_equal = self.compare(Comparison::Equal, before, &after)?;
                Ok(Node::scalar(Primitive::Bool, self.ir.binary(BinaryOp::Or, has_nan, is_equal)))
            }
            _ => self.unexpected("an algorithm"),
        }
    }

    /// Gives the views in a function's last argument the names that the function has for them.
    fn name_after_parameter(&mut self, function: &Node, argument: &Node) -> Flow<()> {
        let closure = match function.target() {
            Node::Group(Kind::Closure(closure), _) => closure,
            Node::Group(Kind::Function(callee), _) if let Code::Source { syntax, file, .. } = callee().code => {
                if let Some((name, Pattern::Bind(..))) = self.function(syntax, file)?.params.last() {
                    self.rename(argument, name);
                }
                return Ok(());
            }
            _ => return Ok(()),
        };
        let Some(pattern) = closure.syntax.params.last().filter(|_| has_view(argument)) else { return Ok(()) };
        let caller = std::mem::replace(&mut self.frame, Frame { code: closure.code.clone(), ..Frame::default() });
        let bound = self.bind(pattern, argument);
        let locals = std::mem::replace(&mut self.frame, caller).locals;
        for (local, name) in &closure.syntax.names {
            locals.get(local).inspect(|value| self.rename(value, name));
        }
        bound
    }

    fn rename(&mut self, value: &Node, name: &str) {
        match value.target() {
            Node::View(view) => name.clone_into(&mut self.ir.kernel.buffers[view.buffer.index()].name),
            Node::Group(Kind::Tuple, parts) => {
                parts.iter().enumerate().for_each(|(number, part)| self.rename(part, &format!("{name}.{number}")));
            }
            record @ Node::Group(Kind::Record(declaration), _) => {
                let fields = declaration.variants[0].fields.iter().zip(record.fields());
                fields.for_each(|(field, part)| self.rename(part, &format!("{name}.{field}")));
            }
            _ => {}
        }
    }

    /// `after`, with each float that is near that of `before` replaced by it.
    fn without_rounding(&mut self, before: &Node, after: &Node) -> Flow {
        match after {
            Node::Scalar(ty @ Primitive::Float(_), _) if before.has_root_of(after) => {
                let ((_, old), (_, new)) = (self.scalar(before)?, self.scalar(after)?);
                let (ir, epsilon) = (&mut self.ir, if ty.bits() == 32 { f32::EPSILON.into() } else { f64::EPSILON });
                let tolerance = ir.constant(ir_type(*ty), ir_type(*ty).float_bits(ROUNDING_EPSILONS * epsilon));
                let (change, allowed) = (ir.binary(BinaryOp::Sub, new, old), ir.binary(BinaryOp::Mul, old, tolerance));
                let [change, allowed] = [change, allowed].map(|value| ir.unary(UnaryOp::Abs, value));
                let is_near = ir.compare(CompareOp::Lt, change, allowed);
                Ok(Node::scalar(*ty, ir.select(is_near, old, new)))
            }
            Node::Group(Kind::Tuple | Kind::Array | Kind::Record(_), parts) if before.has_root_of(after) => {
                let parts = before.parts().iter().zip(parts.iter()).map(|(old, new)| self.without_rounding(old, new));
                Ok(after.with_parts(parts.collect::<Flow<Vec<_>>>()?))
            }
            _ => Ok(after.clone()),
        }
    }
}

fn has_view(node: &Node) -> bool {
    matches!(node, Node::View(_)) || node.parts().iter().any(has_view)
}
