//! Declares a shader's buffers and parameters, and reads and writes their scalars.

use std::cmp::Ordering;
use std::num::NonZeroU32;

use ka_runtime::ir::{self, BufferId, Field, Type};
use naga::BinaryOperator::{Add, And, ShiftLeft, ShiftRight};
use naga::{
    AddressSpace, ArraySize, AtomicFunction, Expression, Handle, MemoryDecorations, ResourceBinding, Scalar, Span,
    Statement, StorageAccess, StructMember, TypeInner, UnaryOperator,
};

use super::code::{Code, Expr, scalar};
use super::interface::{BUFFER_GROUP, Interface, PARAM_GROUP};
use super::unit::Unit;

/// A buffer, declared as a flat array of scalars.
#[derive(Clone, Copy)]
pub(super) struct Storage {
    pub array: Expr,
    pub unit: Unit,
    /// The greatest index that naga takes as a constant.
    pub last: u32,
    /// The entry at which the buffer starts, if the array holds others too.
    pub base: Option<Expr>,
}

/// How a storage buffer is declared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    ReadWrite,
    /// Read and written, with the [decoration](crate::target::Coherence::Decoration).
    Coherent,
}

/// A scalar in a buffer.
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

/// A field that is smaller than its unit.
#[derive(Clone, Copy)]
pub(super) struct Part {
    unit: Unit,
    /// A pointer to the unit.
    pointer: Expr,
    /// The field's lowest bit in the unit.
    shift: Expr,
    /// As many ones as the field has bits.
    mask: u32,
}

/// naga makes an identifier of any text, and the prefix keeps it clear of the built-in functions.
pub(super) fn buffer_name(id: BufferId, buffer: &ir::Buffer) -> String {
    format!("{id}_{}", buffer.name)
}

impl Code {
    /// Declares the storage buffer that has this number among the bindings.
    pub fn declare_storage(&mut self, number: usize, name: String, unit: Unit, access: Access) -> Storage {
        let ty = self.array_ty(unit, ArraySize::Dynamic);
        let decorations =
            if access == Access::Coherent { MemoryDecorations::COHERENT } else { MemoryDecorations::empty() };
        let access =
            if access == Access::Read { StorageAccess::LOAD } else { StorageAccess::LOAD | StorageAccess::STORE };
        let binding = ResourceBinding { group: BUFFER_GROUP, binding: number as u32 };
        let array = self.global(name, AddressSpace::Storage { access }, Some(binding), ty, decorations);
        Storage { array, unit, last: u32::MAX / unit.size(), base: None }
    }

    pub fn declare_shared(&mut self, name: String, unit: Unit, bytes: u32) -> Storage {
        let len = NonZeroU32::new(bytes.div_ceil(unit.size())).unwrap_or(NonZeroU32::MIN);
        let ty = self.array_ty(unit, ArraySize::Constant(len));
        let array = self.global(name, AddressSpace::WorkGroup, None, ty, MemoryDecorations::empty());
        Storage { array, unit, last: len.get() - 1, base: None }
    }

    fn array_ty(&mut self, unit: Unit, size: ArraySize) -> Handle<naga::Type> {
        let base =
            self.ty(if unit.is_atomic { TypeInner::Atomic(unit.scalar()) } else { TypeInner::Scalar(unit.scalar()) });
        self.ty(TypeInner::Array { base, size, stride: unit.size() })
    }

    /// A pointer to a struct of the zero, each of the interface's parameters, and then the starts of packed buffers.
    pub fn declare_params(&mut self, interface: &Interface) -> Expr {
        let params =
            interface.params.iter().map(|param| (format!("p{}_{}", param.word, param.ty), param.ty, param.offset));
        let bases = (0..).zip(&interface.base_offsets).map(|(number, at)| (format!("base{number}"), Type::I32, *at));
        let members = std::iter::once(("zero".to_owned(), Type::I32, 0))
            .chain(params)
            .chain(bases)
            .map(|(name, ty, offset)| StructMember {
                name: Some(name),
                ty: self.scalar_ty(scalar(ty)),
                binding: None,
                offset,
            })
            .collect();
        let inner = TypeInner::Struct { members, span: interface.param_bytes };
        let ty = self.module.types.insert(naga::Type { name: Some("Params".to_owned()), inner }, Span::UNDEFINED);
        let (space, binding) = match interface.is_immediate {
            true => (AddressSpace::Immediate, None),
            false => (AddressSpace::Uniform, Some(ResourceBinding { group: PARAM_GROUP, binding: 0 })),
        };
        self.global("params".to_owned(), space, binding, ty, MemoryDecorations::empty())
    }

    fn global(
        &mut self,
        name: String,
        space: AddressSpace,
        binding: Option<ResourceBinding>,
        ty: Handle<naga::Type>,
        memory_decorations: MemoryDecorations,
    ) -> Expr {
        let variable = naga::GlobalVariable { name: Some(name), space, binding, ty, init: None, memory_decorations };
        let handle = self.module.global_variables.append(variable, Span::UNDEFINED);
        self.expr(Expression::GlobalVariable(handle))
    }

    pub fn load_place(&mut self, place: Place) -> Expr {
        let (unit, ty) = (place.storage.unit, place.field.ty.value_type());
        if place.field.ty.size() < unit.size() {
            let part = self.part(place);
            let whole = self.load(part.pointer);
            let whole = self.reinterpret(whole, unit.scalar(), scalar(unit.ty));
            let bits = self.extract(part, whole);
            return self.reinterpret(bits, Scalar::U32, scalar(ty));
        }
        let mut load = |number, to| {
            let pointer = self.unit_pointer(place, number);
            let loaded = self.load(pointer);
            self.reinterpret(loaded, unit.scalar(), to)
        };
        if place.field.ty.size() == unit.size() {
            return load(0, scalar(ty));
        }
        let words = [0, 1].map(|number| load(number, Scalar::U32));
        self.join(ty, words)
    }

    pub fn store_place(&mut self, place: Place, value: Expr) {
        let (unit, ty) = (place.storage.unit, place.field.ty.value_type());
        let (pieces, from) = match place.field.ty.size().cmp(&unit.size()) {
            Ordering::Less => return self.store_part(place, value),
            Ordering::Equal => (vec![value], scalar(ty)),
            Ordering::Greater => (self.split(ty, value).to_vec(), Scalar::U32),
        };
        for (number, piece) in (0..).zip(pieces) {
            let (pointer, piece) = (self.unit_pointer(place, number), self.reinterpret(piece, from, unit.scalar()));
            self.store(pointer, piece);
        }
    }

    /// Clears the field's bits and then sets them, so that other items may write the rest of the unit meanwhile.
    fn store_part(&mut self, place: Place, value: Expr) {
        let (part, bits) =
            (self.part(place), self.reinterpret(value, scalar(place.field.ty.value_type()), Scalar::U32));
        let steps = [(AtomicFunction::And, self.others(part)), (AtomicFunction::InclusiveOr, self.deposit(part, bits))];
        for (fun, value) in steps {
            let value = self.reinterpret(value, scalar(part.unit.ty), part.unit.scalar());
            self.push(Statement::Atomic { pointer: part.pointer, fun, value, result: None });
        }
    }

    /// A part of an unsigned unit, as a `u32`.
    pub fn extract(&mut self, part: Part, whole: Expr) -> Expr {
        let shifted = self.binary(ShiftRight, whole, part.shift);
        let low = self.low_word(part.unit.ty, shifted);
        self.binary_with(And, low, part.mask)
    }

    /// An unsigned unit that has the low bits of a `u32` in a part of it, and zeros elsewhere.
    pub fn deposit(&mut self, part: Part, bits: Expr) -> Expr {
        let bits = self.binary_with(And, bits, part.mask);
        let wide = if part.unit.ty == Type::I64 { self.convert(bits, Scalar::U64) } else { bits };
        self.binary(ShiftLeft, wide, part.shift)
    }

    /// An unsigned unit with ones in all but a part of it.
    pub fn others(&mut self, part: Part) -> Expr {
        let mask = self.constant(part.unit.ty, part.mask.into());
        let own = self.binary(ShiftLeft, mask, part.shift);
        self.unary(UnaryOperator::BitwiseNot, own)
    }

    /// How far a place is from the start of its buffer, in steps of `size` bytes, plus `more`.
    fn distance(&mut self, place: Place, size: u32, more: u32) -> Expr {
        let stride = place.stride / size;
        let addend = (place.displacement as u32).wrapping_mul(stride).wrapping_add(place.field.offset / size + more);
        self.scaled(place.index, stride, addend)
    }

    /// A pointer to one of the array entries that a place covers.
    pub fn unit_pointer(&mut self, place: Place, number: u32) -> Expr {
        let index = self.distance(place, place.storage.unit.size(), number);
        self.entry(place.storage, index)
    }

    pub fn entry(&mut self, storage: Storage, index: Expr) -> Expr {
        // No item reaches an index past the end, but naga refuses one.
        let index = self.known(index).map_or(index, |known| self.word((known as u32).min(storage.last)));
        let index = storage.base.map_or(index, |base| self.binary(Add, base, index));
        self.expr(Expression::Access { base: storage.array, index })
    }

    /// Where a place lies in the larger unit that holds it.
    pub fn part(&mut self, place: Place) -> Part {
        let (unit, mask) = (place.storage.unit, u32::MAX >> (32 - 8 * place.field.ty.size()));
        if place.stride.is_multiple_of(unit.size()) {
            let shift = self.word(place.field.offset % unit.size() * 8);
            return Part { unit, pointer: self.unit_pointer(place, 0), shift, mask };
        }
        // Such an element has no field as large as a word, so its units are words.
        let byte = self.distance(place, 1, 0);
        let (index, shift) = match self.known(byte) {
            Some(known) => (self.word(known as u32 / 4), self.word(known as u32 % 4 * 8)),
            None => {
                let within = self.binary_with(And, byte, 3);
                (self.binary_with(ShiftRight, byte, 2), self.binary_with(ShiftLeft, within, 3))
            }
        };
        Part { unit, pointer: self.entry(place.storage, index), shift, mask }
    }
}
