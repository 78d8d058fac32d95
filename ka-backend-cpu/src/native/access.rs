//! Writes loads and stores as LLVM IR.
//!
//! Inactive lanes load some value, never `poison`, which would spread through masks into branches.
//!
//! In LLVM's memory model a race is no undefined behaviour, but a racing load gives `undef`, of which each use may see
//! another value. So what is read from a memory that other threads write is frozen.

use ka_runtime::ir::Stored;

use super::Stores;
use super::emit::{Emitter, define, emit};
use super::types::{Scalar, Ty, Val};
use crate::memory::ALIGNMENT;
use crate::plan::{Access, Base, MARGIN_BYTES, Pattern, Reg};

/// Up to this many scalars apart, a field of consecutive elements is reached by masked vectors and a shuffle.
const MAX_SPREAD: u64 = 4;

/// Where the scalars of one vector lie.
#[derive(Clone)]
pub(super) enum Place {
    /// From this address on, the given number of scalars apart.
    Run(Val, usize),
    /// From this address on, the given number of bytes apart.
    Apart(Val, u64),
    /// At a vector of addresses.
    Each(Val),
}

impl Place {
    fn run(&self) -> Option<&Val> {
        if let Self::Run(address, _) = self { Some(address) } else { None }
    }
}

impl Emitter<'_> {
    pub fn load_lanes(&mut self, to: Reg, access: &Access) -> Vec<Val> {
        let ty = in_memory(access.ty);
        let loaded: Vec<_> = if access.pattern == Pattern::Uniform {
            self.uniform_addresses(access).iter().map(|address| self.load_from(access, ty, address)).collect()
        } else if access.pattern == Pattern::Scattered {
            self.gather(access, ty.times(self.layout.lanes))
        } else {
            let (places, masks) = (self.places(access), self.piece_masks(access));
            self.prefetch_runs(access, places.iter().filter_map(Place::run));
            let (ty, overreaches) = (ty.times(self.piece(access)), self.may_read_all_lanes(access));
            let load = |(place, mask): (&Place, Option<Val>)| {
                self.load_vector(access, ty, place, mask.filter(|_| !overreaches))
            };
            let pieces = places.iter().zip(masks).map(load).collect();
            self.join(pieces)
        };
        let finish = |value: Val| {
            let value = if access.may_race() { self.freeze(&value) } else { value };
            self.resize(&value, self.ty(to), false)
        };
        loaded.into_iter().map(finish).collect()
    }

    /// Gives a value that may be `undef` some bits, which are the same for all its uses.
    pub(super) fn freeze(&mut self, value: &Val) -> Val {
        define!(self, value.ty, "freeze {value}")
    }

    /// A plain load of a scalar or a vector.
    pub(super) fn load_from(&mut self, access: &Access, ty: Ty, address: &Val) -> Val {
        // The hint lets LLVM move the load past stores, and out of loops.
        let hint = if access.writable { "" } else { ", !invariant.load !{}" };
        define!(self, ty, "load {ty}, {address}, align {}{hint}", access.ty.size())
    }

    /// The address of a scalar, or one for each segment. A segment with no active lane reads the tile instead.
    fn uniform_addresses(&mut self, access: &Access) -> Vec<Val> {
        if !self.plan.register(access.index).wide {
            return vec![self.row_address(access)];
        }
        let (addresses, masks) = (self.segment_addresses(access), self.piece_masks(access));
        let guarded = |(address, mask): (Val, Option<Val>)| {
            let Some(bits) = mask.map(|mask| self.bits(&mask)) else { return address };
            let is_idle = self.compare("icmp eq", &bits, &bits.ty.zero());
            self.select(&is_idle, &Ty::POINTER.constant("%tile"), &address)
        };
        addresses.into_iter().zip(masks).map(guarded).collect()
    }

    /// Whether inactive lanes may read their scalars, and write them back. Masked accesses are slower, and a masked
    /// store cannot hand its value straight to a load.
    fn may_overreach(&self, access: &Access) -> bool {
        let is_own = access.base == Base::Shared || access.base == Base::Slots && self.plan.group.is_none();
        is_own && access.is_contiguous() && !self.plan.register(access.index).wide
    }

    /// As [`Self::may_overreach`], for a load. The margin of shared memory has room for scalars a little apart too.
    fn may_read_all_lanes(&self, access: &Access) -> bool {
        let is_near =
            access.base == Base::Shared && u64::from(access.stride) * u64::from(access.spacing) <= MARGIN_BYTES;
        self.may_overreach(access) || is_near && !self.plan.register(access.index).wide
    }

    pub(super) fn load_vector(&mut self, access: &Access, ty: Ty, place: &Place, mask: Option<Val>) -> Val {
        let size = access.ty.size();
        let mask = match (place, mask) {
            (Place::Run(address, 1), None) => return self.load_from(access, ty, address),
            // Unlike a gather's, these loads need no vector of addresses, and are much faster on some processors.
            (Place::Apart(address, step), None) => {
                return (0..ty.lanes as u64).fold(ty.zero(), |vector, lane| {
                    let address = self.past(&address.name, lane * step);
                    let scalar = self.load_from(access, ty.times(0), &address);
                    define!(self, ty, "insertelement {vector}, {scalar}, i64 {lane}")
                });
            }
            (_, mask) => mask.unwrap_or_else(|| Ty::BOOL.times(ty.lanes).constant(true)),
        };
        let masked = |emitter: &mut Self, name: &str, address: &Val, mask: &Val| {
            let ty = ty.times(mask.ty.lanes);
            let name = format!("masked.{name}.{}.{}", ty.suffix(), address.ty.suffix());
            emitter.call(Some(ty), &name, &[address, &Ty::I32.constant(size), mask, &ty.zero()])
        };
        match *place {
            Place::Each(ref addresses) => masked(self, "gather", addresses, &mask),
            Place::Apart(ref address, step) => {
                let addresses = self.apart(address, step, ty.lanes);
                masked(self, "gather", &addresses, &mask)
            }
            Place::Run(ref address, 1) => masked(self, "load", address, &mask),
            Place::Run(ref address, spread) => {
                let mask = self.spread(&mask, spread);
                let run =
                    self.load_vector(access, ty.times(mask.ty.lanes), &Place::Run(address.clone(), 1), Some(mask));
                self.shuffle(&run, &Ty::I32.times(ty.lanes).vector(|lane| lane * spread))
            }
        }
    }

    pub fn store_lanes(&mut self, access: &Access, value: Reg) {
        let ty = in_memory(access.ty);
        if access.pattern == Pattern::Uniform {
            let value = self.scalar(value);
            let (value, address) = (self.resize(&value, ty, false), self.row_address(access));
            return emit!(self, "store {value}, {address}");
        }
        let (values, piece) = (self.vectors(value), self.piece(access));
        let (values, places, masks) = (self.split(values, piece), self.places(access), self.piece_masks(access));
        if self.loops > 0 {
            self.prefetch_runs(access, places.iter().filter_map(Place::run));
        }
        let streams = self.streams(access);
        if streams && self.plan.group.is_some() {
            return self.stream_rows(access, &values, &places);
        }
        for ((place, mut mask), value) in places.into_iter().zip(masks).zip(values) {
            let mut value = self.resize(&value, ty.times(piece), false);
            // A lane without an item has private arrays all the same, which nobody reads.
            let spares_others = access.base != Base::Slots || access.mask != self.plan.present;
            if let Some(mask) = mask.take_if(|_| self.may_overreach(access)).filter(|_| spares_others) {
                let old = self.load_vector(access, value.ty, &place, None);
                value = self.select(&mask, &value, &old);
            }
            // Before AVX-512 a masked store is slow, and the mask at the end of a row or of a checkerboard is often full.
            let may_be_full =
                (access.mask == self.plan.present && access.is_contiguous()) || matches!(place, Place::Run(_, 2..));
            match mask {
                Some(mask) if may_be_full && !self.has_masks() && !streams => {
                    let is_full = self.is_full(&mask);
                    let store =
                        |emitter: &mut Self, mask| emitter.store_vector(access, value.clone(), place.clone(), mask);
                    self.branch(&is_full, false, |emitter| store(emitter, None), |emitter| store(emitter, Some(mask)));
                }
                mask => self.store_vector(access, value, place, mask),
            }
        }
    }

    /// Whether unmasked stores to this memory bypass the cache.
    fn streams(&self, access: &Access) -> bool {
        self.stores == Stores::Streamed && self.layout.streamable.contains(&access.base)
    }

    /// A group cannot shift its strips to align them, so it streams if its rows happen to start at cache lines.
    fn stream_rows(&mut self, access: &Access, values: &[Val], places: &[Place]) {
        let starts = self.segment_addresses(access).iter().fold(Ty::I64.zero(), |starts, row| {
            let start = self.cast("ptrtoint", row, Ty::I64);
            self.instruction("or", &starts, &start)
        });
        let excess = self.instruction("and", &starts, &Ty::I64.constant(ALIGNMENT - 1));
        let is_aligned = self.compare("icmp eq", &excess, &Ty::I64.zero());
        let runs = values.iter().zip(places).filter_map(|(value, place)| Some((value, place.run()?)));
        let size = access.ty.size();
        self.branch(
            &is_aligned,
            false,
            |emitter| runs.clone().for_each(|(value, address)| emitter.stream(access, value, address)),
            |emitter| {
                runs.clone().for_each(|(value, address)| emit!(emitter, "store {value}, {address}, align {size}"))
            },
        );
    }

    fn stream(&mut self, access: &Access, value: &Val, address: &Val) {
        let alignment = (access.ty.size() as usize * value.ty.lanes).min(ALIGNMENT);
        // The volatile store is never merged with a plain one in another branch, which would drop its hint.
        emit!(self, "store volatile {value}, {address}, align {alignment}, !nontemporal !{{i32 1}}");
    }

    fn store_vector(&mut self, access: &Access, value: Val, place: Place, mask: Option<Val>) {
        let size = access.ty.size();
        let mask = match (&place, mask) {
            (Place::Run(address, 1), None) => {
                if self.streams(access) {
                    return self.stream(access, &value, address);
                }
                return emit!(self, "store {value}, {address}, align {size}");
            }
            (Place::Run(address, spread), None) if !self.has_masks() => {
                return (0..value.ty.lanes).for_each(|lane| {
                    let address = self.past(&address.name, lane * spread * size as usize);
                    let scalar = define!(self, value.ty.times(0), "extractelement {value}, i64 {lane}");
                    emit!(self, "store {scalar}, {address}, align {size}");
                });
            }
            (_, mask) => mask.unwrap_or_else(|| Ty::BOOL.times(value.ty.lanes).constant(true)),
        };
        let (name, value, address, mask) = match place {
            Place::Each(addresses) => ("scatter", value, addresses, mask),
            Place::Apart(address, step) => ("scatter", value, self.apart(&address, step, mask.ty.lanes), mask),
            Place::Run(address, 1) => ("store", value, address, mask),
            Place::Run(address, spread) => ("store", self.spread(&value, spread), address, self.spread(&mask, spread)),
        };
        let name = format!("masked.{name}.{}.{}", value.ty.suffix(), address.ty.suffix());
        self.call(None, &name, &[&value, &address, &Ty::I32.constant(size), &mask]);
    }

    fn apart(&mut self, address: &Val, step: u64, lanes: usize) -> Val {
        let numbers = Ty::I32.times(lanes).vector(|lane| lane);
        define!(self, Ty::POINTER.times(lanes), "getelementptr [{step} x i8], {address}, {numbers}")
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
        self.vectors(access.mask).into_iter().map(|mask| (!is_whole).then_some(mask)).collect()
    }

    /// How many lanes are accessed together.
    fn piece(&self, access: &Access) -> usize {
        if access.pattern == Pattern::Scattered { self.layout.lanes } else { self.layout.segment() }
    }

    fn piece_masks(&mut self, access: &Access) -> Vec<Option<Val>> {
        let piece = self.piece(access);
        match self.masks(access).into_iter().collect() {
            Some(masks) => self.split(masks, piece).into_iter().map(Some).collect(),
            None => vec![None; self.strip.vectors * self.layout.lanes / piece],
        }
    }

    /// The place of each piece.
    fn places(&mut self, access: &Access) -> Vec<Place> {
        if access.pattern == Pattern::Scattered {
            let (origin, indices) = (self.origin(access), self.vectors(access.index));
            return indices.iter().map(|index| Place::Each(self.element(access, &origin, index))).collect();
        }
        let (lanes, size, rows) = (self.layout.segment(), u64::from(access.ty.size()), self.segment_addresses(access));
        let step = u64::from(access.stride) * u64::from(access.spacing);
        let place = |(segment, row): (usize, &Val)| {
            let first = self.strip.first.clone();
            let start = define!(self, Ty::POINTER, "getelementptr [{step} x i8], {row}, {first}");
            let address = self.past(&start.name, (segment * lanes % self.layout.pitch) as u64 * step);
            match access.is_contiguous() || size >= 4 && step <= MAX_SPREAD * size {
                true => Place::Run(address, (step / size) as usize),
                false => Place::Apart(address, step),
            }
        };
        rows.iter().enumerate().map(place).collect()
    }

    /// What [`Self::row_address`] is for each segment.
    fn segment_addresses(&mut self, access: &Access) -> Vec<Val> {
        let (origin, indices) = (self.origin(access), self.held(access.index));
        let addresses: Vec<_> = indices.iter().map(|index| self.element(access, &origin, index)).collect();
        addresses.into_iter().cycle().take(self.segments()).collect()
    }

    /// The address that a scalar index gives; for a consecutive access, that of the item whose `Id(0)` is zero.
    pub fn row_address(&mut self, access: &Access) -> Val {
        let (origin, index) = (self.origin(access), self.scalar(access.index));
        self.element(access, &origin, &index)
    }

    pub fn origin(&mut self, access: &Access) -> Val {
        match access.base {
            Base::Memory(number) => self.past(&format!("%memory{number}"), access.offset),
            Base::Slots | Base::Shared => self.past("%slots", access.offset),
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
