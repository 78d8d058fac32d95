//! Writes loads and stores as LLVM IR.
//!
//! Inactive lanes load zeros, never `poison`, which would spread through masks into branches.

use ka_runtime::ir::Stored;

use super::Stores;
use super::emit::{Emitter, define, emit};
use super::types::{Scalar, Ty, Val};
use crate::plan::{Access, Base, Pattern, Reg};

/// Up to this many scalars apart, a field of consecutive elements is reached by masked vectors and a shuffle.
const MAX_SPREAD: u32 = 4;

/// Where the scalars of one vector lie.
enum Place {
    /// From this address on, the given number of scalars apart.
    Run(Val, usize),
    /// At a vector of addresses.
    Each(Val),
}

impl Emitter<'_> {
    pub fn load_lanes(&mut self, to: Reg, access: &Access) -> Vec<Val> {
        let ty = in_memory(access.ty).times(self.ty(to).lanes);
        let loaded = if access.pattern == Pattern::Uniform {
            let address = self.row_address(access);
            vec![self.load(ty, &address.name)]
        } else {
            let (places, masks) = (self.places(access), self.masks(access));
            places.iter().zip(masks).map(|(place, mask)| self.load_vector(access, ty, place, mask)).collect()
        };
        loaded.iter().map(|value| self.resize(value, self.ty(to), false)).collect()
    }

    fn load_vector(&mut self, access: &Access, ty: Ty, place: &Place, mask: Option<Val>) -> Val {
        let size = access.ty.size();
        let mask = match (place, mask) {
            (Place::Run(address, 1), None) => return define!(self, ty, "load {ty}, {address}, align {size}"),
            (_, mask) => mask.unwrap_or_else(|| Ty::BOOL.times(ty.lanes).constant(true)),
        };
        let mut masked = |name: &str, address: &Val, mask: &Val| {
            let ty = ty.times(mask.ty.lanes);
            let name = format!("masked.{name}.{}.{}", ty.suffix(), address.ty.suffix());
            self.call(Some(ty), &name, &[address, &Ty::I32.constant(size), mask, &ty.zero()])
        };
        match *place {
            Place::Each(ref addresses) => masked("gather", addresses, &mask),
            Place::Run(ref address, 1) => masked("load", address, &mask),
            Place::Run(ref address, spread) => {
                let mask = self.spread(&mask, spread);
                let run =
                    self.load_vector(access, ty.times(mask.ty.lanes), &Place::Run(address.clone(), 1), Some(mask));
                self.shuffle(&run, &Ty::I32.times(ty.lanes).vector(|lane| lane * spread))
            }
        }
    }

    pub fn store_lanes(&mut self, access: &Access, value: Reg) {
        let values = self.get(value, access.pattern != Pattern::Uniform);
        let ty = in_memory(access.ty).times(values[0].ty.lanes);
        let values: Vec<_> = values.iter().map(|value| self.resize(value, ty, false)).collect();
        if access.pattern == Pattern::Uniform {
            let (value, address) = (&values[0], self.row_address(access));
            return emit!(self, "store {value}, {address}");
        }
        let (places, masks) = (self.places(access), self.masks(access));
        for ((place, mask), value) in places.into_iter().zip(masks).zip(values) {
            self.store_vector(access, value, place, mask);
        }
    }

    fn store_vector(&mut self, access: &Access, value: Val, place: Place, mask: Option<Val>) {
        let size = access.ty.size();
        let mask = match (&place, mask) {
            (Place::Run(address, 1), None) => {
                if self.stores == Stores::Streamed && self.layout.streamable.contains(&access.base) {
                    let alignment = (size as usize * value.ty.lanes).min(crate::memory::ALIGNMENT);
                    return emit!(self, "store {value}, {address}, align {alignment}, !nontemporal !{{i32 1}}");
                }
                return emit!(self, "store {value}, {address}, align {size}");
            }
            (_, mask) => mask.unwrap_or_else(|| Ty::BOOL.times(value.ty.lanes).constant(true)),
        };
        let (name, value, address, mask) = match place {
            Place::Each(addresses) => ("scatter", value, addresses, mask),
            Place::Run(address, 1) => ("store", value, address, mask),
            Place::Run(address, spread) => ("store", self.spread(&value, spread), address, self.spread(&mask, spread)),
        };
        let name = format!("masked.{name}.{}.{}", value.ty.suffix(), address.ty.suffix());
        self.call(None, &name, &[&value, &address, &Ty::I32.constant(size), &mask]);
    }

    /// Moves the lanes `spread` places apart, with zeros between.
    fn spread(&mut self, vector: &Val, spread: usize) -> Val {
        let lanes = vector.ty.lanes;
        let order = Ty::I32.times(lanes * spread).vector(|lane| if lane % spread == 0 { lane / spread } else { lanes });
        self.shuffle(vector, &order)
    }

    /// The mask of each vector, unless all its lanes are known to be active.
    pub fn masks(&mut self, access: &Access) -> Vec<Option<Val>> {
        let is_whole = access.mask == self.plan.present && self.strip.present.is_none();
        self.get(access.mask, true).into_iter().map(|mask| (!is_whole).then_some(mask)).collect()
    }

    fn places(&mut self, access: &Access) -> Vec<Place> {
        if access.pattern == Pattern::Scattered {
            let (origin, indices) = (self.origin(access), self.get(access.index, true));
            return indices.iter().map(|index| Place::Each(self.element(access, &origin, index))).collect();
        }
        let (lanes, vectors, size) = (self.layout.lanes, self.strip.vectors, access.ty.size());
        let row = self.row_address(access);
        let start = self.element(access, &row, &self.strip.first.clone());
        let place = |vector: usize| {
            if access.is_contiguous() || size >= 4 && access.stride <= MAX_SPREAD * size {
                let address = self.element(access, &start, &Ty::I64.constant(vector * lanes));
                return Place::Run(address, (access.stride / size) as usize);
            }
            Place::Each(self.element(access, &start, &Ty::I32.times(lanes).vector(|lane| vector * lanes + lane)))
        };
        (0..vectors).map(place).collect()
    }

    /// The address that a scalar index gives; for a consecutive access, that of the item whose `Id(0)` is zero.
    pub fn row_address(&mut self, access: &Access) -> Val {
        let (origin, index) = (self.origin(access), self.scalar(access.index));
        self.element(access, &origin, &index)
    }

    pub fn origin(&mut self, access: &Access) -> Val {
        match access.base {
            Base::Memory(number) => self.past(&format!("%memory{number}"), access.offset),
            Base::Slots => self.past("%slots", access.offset),
        }
    }

    /// `getelementptr` sign-extends the index, and without `inbounds` it wraps.
    pub fn element(&mut self, access: &Access, origin: &Val, index: &Val) -> Val {
        let stride = access.stride;
        define!(self, Ty::POINTER.times(index.ty.lanes), "getelementptr [{stride} x i8], {origin}, {index}")
    }
}

fn in_memory(ty: Stored) -> Ty {
    match ty {
        Stored::I8 | Stored::I16 => Ty { scalar: Scalar::Int(8 * ty.size()), lanes: 0 },
        _ => Ty::of(ty.value_type()),
    }
}
