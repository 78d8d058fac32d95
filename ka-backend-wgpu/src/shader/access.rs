//! Declares a shader's buffers and parameters, and reads and writes their scalars.

use ka_runtime::ir::{self, Field, Layout, Stored, Type};
use naga::BinaryOperator::{And, ShiftLeft, ShiftRight};
use naga::{
    AddressSpace, ArraySize, AtomicFunction, Expression, Handle, ResourceBinding, Scalar, Span, Statement,
    StorageAccess, StructMember, TypeInner, UnaryOperator,
};

use super::code::{Code, Expr, scalar};
use super::interface::{BUFFER_GROUP, Binding, Interface, PARAM_GROUP};

/// A storage buffer, declared as a flat array of scalars.
#[derive(Clone, Copy)]
pub(super) struct Storage {
    array: Expr,
    /// The type of every field if they are all alike, and otherwise `I32`.
    unit: Type,
}

/// A scalar in a storage buffer.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub storage: Storage,
    /// A `u32`. A binding has less than 4 GiB, so sums that wrap at 32 bits still find the right byte.
    pub index: Expr,
    pub displacement: i32,
    /// The size of an element.
    pub stride: u32,
    pub field: Field,
}

impl Code {
    pub fn declare_buffer(&mut self, number: usize, binding: Binding, buffer: &ir::Buffer) -> Storage {
        let Layout { fields, .. } = &buffer.element;
        let is_uniform = !binding.is_atomic && fields.iter().all(|field| field.ty == fields[0].ty);
        let unit = if is_uniform { fields[0].ty.value_type() } else { Type::I32 };
        // naga makes an identifier of any text, and the prefix keeps it clear of the built-in functions.
        let name = format!("{}_{}", binding.buffer, buffer.name);
        self.declare_storage(number, name, unit, binding.is_written, binding.is_atomic)
    }

    pub fn declare_tables(&mut self, number: usize) -> Storage {
        self.declare_storage(number, "tables".to_owned(), Type::I32, false, false)
    }

    fn declare_storage(
        &mut self,
        number: usize,
        name: String,
        unit: Type,
        is_written: bool,
        is_atomic: bool,
    ) -> Storage {
        let base = self.ty(if is_atomic { TypeInner::Atomic(scalar(unit)) } else { TypeInner::Scalar(scalar(unit)) });
        let ty = self.ty(TypeInner::Array { base, size: ArraySize::Dynamic, stride: unit.bits() / 8 });
        let access = if is_written { StorageAccess::LOAD | StorageAccess::STORE } else { StorageAccess::LOAD };
        let binding = ResourceBinding { group: BUFFER_GROUP, binding: number as u32 };
        Storage { array: self.global(name, AddressSpace::Storage { access }, binding, ty), unit }
    }

    /// A pointer to a struct of the zero and then each of the interface's parameters.
    pub fn declare_params(&mut self, interface: &Interface) -> Expr {
        let params =
            interface.params.iter().map(|param| (format!("p{}_{}", param.word, param.ty), param.ty, param.offset));
        let members = std::iter::once(("zero".to_owned(), Type::I32, 0))
            .chain(params)
            .map(|(name, ty, offset)| StructMember {
                name: Some(name),
                ty: self.scalar_ty(scalar(ty)),
                binding: None,
                offset,
            })
            .collect();
        let inner = TypeInner::Struct { members, span: interface.param_bytes };
        let ty = self.module.types.insert(naga::Type { name: Some("Params".to_owned()), inner }, Span::UNDEFINED);
        self.global("params".to_owned(), AddressSpace::Uniform, ResourceBinding { group: PARAM_GROUP, binding: 0 }, ty)
    }

    fn global(&mut self, name: String, space: AddressSpace, binding: ResourceBinding, ty: Handle<naga::Type>) -> Expr {
        let (name, binding, memory_decorations) = (Some(name), Some(binding), naga::MemoryDecorations::empty());
        let variable = naga::GlobalVariable { name, space, binding, ty, init: None, memory_decorations };
        let handle = self.module.global_variables.append(variable, Span::UNDEFINED);
        self.expr(Expression::GlobalVariable(handle))
    }

    pub fn load_place(&mut self, place: Place) -> Expr {
        let ty = place.field.ty.value_type();
        if place.field.ty.size() < 4 {
            let (pointer, shift) = self.part_of_word(place);
            let word = self.load(pointer);
            let shifted = self.binary(ShiftRight, word, shift);
            return self.binary_with(And, shifted, narrow_mask(place.field.ty));
        }
        let mut load = |number| {
            let pointer = self.unit_pointer(place, number);
            self.load(pointer)
        };
        let first = load(0);
        match ty {
            _ if ty == place.storage.unit => first,
            Type::F32 => self.bitcast(first, Scalar::F32),
            _ => {
                let words = [first, load(1)];
                self.join(ty, words)
            }
        }
    }

    pub fn store_place(&mut self, place: Place, value: Expr) {
        if place.field.ty.size() < 4 {
            return self.store_narrow(place, value);
        }
        let units = match place.field.ty.value_type() {
            ty if ty == place.storage.unit => vec![value],
            Type::F32 => vec![self.bitcast(value, Scalar::U32)],
            ty => self.split(ty, value).to_vec(),
        };
        for (number, unit) in (0..).zip(units) {
            let pointer = self.unit_pointer(place, number);
            self.store(pointer, unit);
        }
    }

    /// Clears the field's bits and then sets them, so that other items may write the rest of the word meanwhile.
    fn store_narrow(&mut self, place: Place, value: Expr) {
        let (pointer, shift) = self.part_of_word(place);
        let mask = self.word(narrow_mask(place.field.ty));
        let value = self.binary(And, value, mask);
        let [mask, value] = [mask, value].map(|bits| self.binary(ShiftLeft, bits, shift));
        let others = self.unary(UnaryOperator::BitwiseNot, mask);
        self.push(Statement::Atomic { pointer, fun: AtomicFunction::And, value: others, result: None });
        self.push(Statement::Atomic { pointer, fun: AtomicFunction::InclusiveOr, value, result: None });
    }

    pub fn swap_place(&mut self, place: Place, value: Expr) -> Expr {
        let (pointer, ty) = (self.unit_pointer(place, 0), self.scalar_ty(Scalar::U32));
        let old = self.expr(Expression::AtomicResult { ty, comparison: false });
        let fun = AtomicFunction::Exchange { compare: None };
        self.push(Statement::Atomic { pointer, fun, value, result: Some(old) });
        old
    }

    /// How far a place is from the start of its buffer, in steps of `size` bytes, plus `more`.
    fn distance(&mut self, place: Place, size: u32, more: u32) -> Expr {
        let stride = place.stride / size;
        let addend = (place.displacement as u32).wrapping_mul(stride).wrapping_add(place.field.offset / size + more);
        self.scaled(place.index, stride, addend)
    }

    /// A pointer to one of the array entries that a place covers.
    fn unit_pointer(&mut self, place: Place, number: u32) -> Expr {
        let size = place.storage.unit.bits() / 8;
        let index = self.distance(place, size, number);
        // No item reaches an index past the greatest binding, but naga refuses some.
        let index = self.known(index).map_or(index, |known| self.word((known as u32).min(u32::MAX / size)));
        self.expr(Expression::Access { base: place.storage.array, index })
    }

    /// A pointer to the word that holds a narrow place, and the place's lowest bit in it.
    fn part_of_word(&mut self, place: Place) -> (Expr, Expr) {
        if place.stride.is_multiple_of(4) {
            return (self.unit_pointer(place, 0), self.word(place.field.offset % 4 * 8));
        }
        let byte = self.distance(place, 1, 0);
        let (index, within) = (self.binary_with(ShiftRight, byte, 2), self.binary_with(And, byte, 3));
        (self.expr(Expression::Access { base: place.storage.array, index }), self.binary_with(ShiftLeft, within, 3))
    }
}

fn narrow_mask(ty: Stored) -> u32 {
    (1 << (8 * ty.size())) - 1
}
