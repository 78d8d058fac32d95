//! Lowers the calls that a reference leaves to the standard library. See [`crate::check::StdFunction`].

use ka_syntax::Primitive;

use super::intrinsic::Intrinsic;
use super::node::Node;
use super::{Flow, Lowerer, Service};
use crate::check::StdFunction;
use crate::ir::{Address, Buffer, BufferId, Layout, Op, Stored, Type};
use crate::twin::{Callee, Code};

const DOUBLE: Primitive = Primitive::Float(64);

impl Lowerer<'_> {
    /// The standard library's result, if the callee is a float method whose twin must not give it.
    pub(super) fn call_std(&mut self, callee: &Callee, arguments: &[Node]) -> Flow<Option<Node>> {
        let Some(&Node::Scalar(ty @ Primitive::Float(bits), _)) = arguments.first() else { return Ok(None) };
        let name = match callee.code {
            Code::Intrinsic(Intrinsic::Bitcast) => "to_bits".to_owned(),
            Code::Source { syntax, file: "", .. } => {
                let function = self.function(syntax, "")?;
                // The free functions of `ka::math` have the methods' names, and are the same on the host.
                if function.params[0].0 != "self" && function.name != "from_f64" {
                    return Ok(None);
                }
                function.name.clone()
            }
            _ => return Ok(None),
        };
        let mut call = |name: &str| match StdFunction::named(name, bits == 32) {
            Some(function) => Ok(Some(self.std_result(function, ty, arguments)?).filter(|_| function.replaces_twin())),
            None => Ok(None),
        };
        if name == "sin_cos" {
            return Ok(call("sin")?.zip(call("cos")?).map(|(sin, cos)| Node::tuple([sin, cos])));
        }
        call(&name)
    }

    fn std_result(&mut self, function: StdFunction, ty: Primitive, arguments: &[Node]) -> Flow {
        let buffer = BufferId::new(self.views.len() + Service::Print as usize + 1);
        if self.ir.kernel.buffers.len() == buffer.index() {
            self.ir.kernel.buffers.push(Buffer::global("std", true, Layout::of([Stored::F64])));
        }
        let mut operands = [self.ir.constant(Type::F64, 0); 2];
        for (operand, argument) in operands.iter_mut().zip(arguments) {
            let wide = self.cast(argument, DOUBLE)?;
            *operand = self.scalar(&wide)?.1;
        }
        let address =
            Address { buffer, index: self.ir.integer(Type::I64, 0), displacement: function.number(), field: 0 };
        let result = self.ir.value(Type::F64, Op::CompareSwap(address, operands[0], operands[1]));
        self.cast(&Node::scalar(DOUBLE, result), ty)
    }
}
