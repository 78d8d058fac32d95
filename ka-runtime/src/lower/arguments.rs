//! Values that come from the host: a kernel's arguments, and constants.

use std::rc::Rc;

use ka_syntax::{Pattern, Primitive};
use rustc_hash::FxHashMap;

use super::node::{Cell, Kind, Node, ir_type};
use super::{Edges, Flow, Lowerer, Source};
use crate::ir::{Buffer, CompareOp, ItemQuery, Layout, Op, Stored, Type};
use crate::item::Item;
use crate::twin::Code;
use crate::twin::tags::Constant;
use crate::types::{Record, RecordKind, Ty};

/// A value of the host that is being read, in the order in which it was flattened.
struct Reader<'a> {
    /// A constant's words. An argument's are parameters of the launch.
    words: Option<&'a [u64]>,
    variants: &'a [u32],
}

/// A constant's type, words and variants.
type Content = (String, Rc<[u64]>, Rc<[u32]>);

/// The constants that a kernel has used so far.
#[derive(Default)]
pub struct Constants {
    /// By the address of the function that evaluates each.
    by_source: FxHashMap<usize, Node>,
    by_content: FxHashMap<Content, Node>,
    /// The tables of each constant array, by the address of its entries, beside the array that keeps those alive.
    pub tables: FxHashMap<*const Node, (Node, Node)>,
}

/// How a kernel holds a part of an argument.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Owned,
    Unique,
    Shared,
}

impl Lowerer<'_> {
    /// Lowers the whole kernel.
    pub(super) fn kernel(&mut self, source: &Source) -> Flow {
        let callee = (source.callee)();
        let Code::Source { syntax, file, .. } = callee.code else { return self.unexpected("a kernel") };
        let function = self.function(syntax, file)?;
        self.ir.kernel.name = source.algorithm.unwrap_or(&function.name).to_owned();
        (self.ir.at.file, self.ir.at.line) = (file, function.body.line);

        let mut arguments = vec![self.item()];
        let mut reader = Reader { words: None, variants: source.variants };
        arguments.extend(self.host_values(&function.params[1..], &(source.arguments)(), Access::Owned, &mut reader)?);
        let mapping = source.mapping.map(|mapping| {
            Ok((mapping.callee, self.host_value(&(mapping.ty)(), "the space", Access::Shared, &mut reader)?))
        });
        let mapping = mapping.transpose()?;
        for (name, writable) in [("index list", false), ("faults", true), ("output", true)] {
            self.ir.kernel.buffers.push(Buffer::global(name, writable, Layout::of([Stored::I32])));
        }
        if let Some((map, mapping)) = mapping {
            arguments[0] = self.call(map(), vec![mapping, arguments[0].clone()])?;
            let global = arguments[0].parts()[1].parts()[0].parts().iter().map(|number| Ok(self.scalar(number)?.1));
            self.mapped = Some(global.collect::<Flow<_>>()?);
        }
        self.call(callee, arguments)
    }

    fn item(&mut self) -> Node {
        use ItemQuery::{Coordinate, Extent, Global, Group, GroupShape, Local};
        let mut fields = Vec::from([Global, Coordinate, Local, Group, Extent, GroupShape].map(|query| {
            Node::group(
                Kind::Array,
                self.item_query(query).into_iter().map(|value| Node::scalar(Primitive::ISIZE, value)),
            )
        }));
        let is_list = self.ir.value(Type::I64, Op::Item(ItemQuery::IsList));
        let flags = [
            self.ir.compare_with(CompareOp::Ne, is_list, 0),
            self.ir.boolean(self.edges == Edges::WholeGroups),
            self.ir.boolean(false),
        ];
        fields.extend(flags.map(|flag| Node::scalar(Primitive::Bool, flag)));
        self.record(Item::<1>::DECLARATION, (None, None), 0, Node::tuple(fields))
    }

    /// The value of a constant. A large table is made once, however often the source names it.
    pub(super) fn constant(&mut self, evaluate: fn() -> Constant) -> Flow {
        if let Some(known) = self.constants.by_source.get(&(evaluate as usize)) {
            return Ok(known.clone());
        }
        let Constant { ty, words, variants } = self.on_host(evaluate)?;
        if ty.size() > Constant::MAX_SIZE {
            return self.fail(format!("a value has more than {} parts; use a `View`", Constant::MAX_SIZE));
        }
        let content = (format!("{ty:?}"), words.clone(), variants.clone());
        let value = match self.constants.by_content.get(&content) {
            Some(known) => known.clone(),
            None => {
                self.host_value(&ty, "", Access::Owned, &mut Reader { words: Some(&words), variants: &variants })?
            }
        };
        self.constants.by_content.insert(content, value.clone());
        self.constants.by_source.insert(evaluate as usize, value.clone());
        Ok(value)
    }

    /// A value for each parameter, from nested pairs. Their views take the parameters' names.
    fn host_values(
        &mut self,
        params: &[(String, Pattern)],
        mut pairs: &Ty,
        access: Access,
        reader: &mut Reader,
    ) -> Flow<Vec<Node>> {
        let mut values = Vec::new();
        for (name, _) in params {
            let Ty::Tuple(pair) = pairs else { return self.unexpected("arguments") };
            values.push(self.host_value(&pair[0], name, access, reader)?);
            pairs = &pair[1];
        }
        Ok(values)
    }

    fn host_value(&mut self, ty: &Ty, name: &str, access: Access, reader: &mut Reader) -> Flow {
        self.spend(1)?;
        let mut all = |this: &mut Self, kind, parts: &mut dyn Iterator<Item = (String, &Ty)>| {
            let parts = parts.map(|(part, ty)| this.host_value(ty, &format!("{name}{part}"), access, reader));
            Ok(Node::Group(kind, parts.collect::<Flow<_>>()?))
        };
        match ty {
            Ty::Scalar(primitive) => Ok(Node::Scalar(*primitive, self.host_scalar(*primitive, access, reader))),
            Ty::Tuple(parts) => {
                all(self, Kind::Tuple, &mut parts.iter().enumerate().map(|(n, ty)| (format!(".{n}"), ty)))
            }
            Ty::Array(part, len) => all(self, Kind::Array, &mut (0..*len).map(|n| (format!("[{n}]"), &**part))),
            Ty::Record(declaration, variants) => {
                let is_enum = declaration.kind == RecordKind::Enum;
                let held = if is_enum { reader.variants.split_off_first().map_or(0, |held| *held as usize) } else { 0 };
                let names = declaration.variants[held].fields.iter();
                let fields = names.zip(&variants[held]).map(|(field, ty)| {
                    let is_only_field = is_enum && variants[held].len() == 1;
                    let name = if is_only_field { name.to_owned() } else { format!("{name}.{field}") };
                    self.host_value(ty, &name, access, reader)
                });
                let fields = Node::tuple(fields.collect::<Flow<Vec<_>>>()?);
                let record = self.record(declaration, (Some(variants), None), held, fields);
                Ok(if access == Access::Unique { frozen(&record) } else { record })
            }
            Ty::Reference(mutable, target) => {
                let access = if *mutable && access != Access::Shared { Access::Unique } else { Access::Shared };
                Ok(self.host_value(target, name, access, reader)?.reference())
            }
            Ty::View(..) if reader.words.is_some() => {
                self.fail("a kernel cannot use an array in a `static`; pass it as an argument")
            }
            Ty::View(element, rank, _) => self.view(name, element, *rank, access != Access::Shared),
            Ty::Function(maker, captures) => {
                let maker = maker();
                let Code::Source { syntax, file, .. } = maker.code else { return self.unexpected("a function") };
                let function = self.function(syntax, file)?;
                let captured = self.host_values(&function.params, captures, Access::Shared, reader)?;
                self.call(maker, captured)
            }
        }
    }

    fn host_scalar(&mut self, primitive: Primitive, access: Access, reader: &mut Reader) -> Cell {
        let value = match &mut reader.words {
            Some(words) => self.ir.constant(ir_type(primitive), words.split_off_first().copied().unwrap_or_default()),
            None => {
                self.words += 1;
                let param = Op::Param(self.words - 1);
                if primitive == Primitive::Bool {
                    let word = self.ir.value(Type::I32, param);
                    self.ir.compare_with(CompareOp::Ne, word, 0)
                } else {
                    self.ir.value(ir_type(primitive), param)
                }
            }
        };
        if access == Access::Unique { Cell::Host(value) } else { Cell::Value(value) }
    }
}

/// Keeps a kernel from changing an enum's variant, as it is kept from changing the fields.
fn frozen(record: &Node) -> Node {
    record.map_cells(&mut |_, cell| if let Cell::Value(value) = cell { Cell::Host(*value) } else { cell.clone() })
}
