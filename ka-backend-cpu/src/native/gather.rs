//! Writes loads whose lanes have indices of their own.

use super::access::Place;
use super::emit::{Emitter, define};
use super::types::{Ty, Val};
use crate::plan::{Access, Base};

impl Emitter<'_> {
    /// A vector of type `ty` for each of the strip's.
    pub fn gather(&mut self, access: &Access, ty: Ty) -> Vec<Val> {
        let (origin, indices, masks) = (self.origin(access), self.vectors(access.index), self.masks(access));
        let has_instruction = self.has_gather_instruction(access);
        let one = |(index, mask): (&Val, Option<Val>)| {
            let each = |emitter: &mut Self| match &mask {
                _ if has_instruction => {
                    let addresses = Place::Each(emitter.element(access, &origin, index));
                    emitter.load_vector(access, ty, &addresses, mask.clone())
                }
                Some(mask) => {
                    // LLVM would branch on each lane of a masked gather.
                    let spare = emitter.spare_index(access, index.ty);
                    let index = emitter.select(mask, index, &spare);
                    emitter.load_each(access, ty, &origin, &index)
                }
                None => emitter.load_each(access, ty, &origin, index),
            };
            if !access.is_often_run || access.stride != access.ty.size() {
                return each(self);
            }
            let (first, is_run) = self.is_run(index, mask.as_ref());
            let whole = |emitter: &mut Self| {
                let address = emitter.element(access, &origin, &first);
                emitter.load_from(access, ty, &address)
            };
            self.usually(&is_run, ty, whole, each)
        };
        indices.iter().zip(masks).map(one).collect()
    }

    fn has_gather_instruction(&self, access: &Access) -> bool {
        // LLVM sees through scalar loads from the stack, and not through a gather.
        let is_stacked = self.layout.stacked_room.is_some() && !matches!(access.base, Base::Memory(_));
        self.has_masks() && access.ty.size() >= 4 && !is_stacked
    }

    /// The first lane's index, and whether all lanes are active and their indices are consecutive.
    fn is_run(&mut self, index: &Val, mask: Option<&Val>) -> (Val, Val) {
        let first = define!(self, index.ty.times(0), "extractelement {index}, i64 0");
        let firsts = self.splat(&first);
        let run = self.instruction("add", &firsts, &index.ty.vector(|lane| lane));
        let mut fits = self.compare("icmp eq", index, &run);
        if let Some(mask) = mask {
            fits = self.instruction("and", &fits, mask);
        }
        (first, self.is_full(&fits))
    }

    /// An index for idle lanes to read. Some lane of the strip is active, so the memory is not empty.
    fn spare_index(&mut self, access: &Access, ty: Ty) -> Val {
        if !matches!(access.base, Base::Memory(number) if number < self.plan.buffer_count) {
            return ty.constant(-access.offset.div_euclid(access.stride.into()));
        }
        // An array's first element may be outside the kernel's view, and another thread's to write.
        let masks = self.vectors(access.mask);
        let active = self.first_active(access.index, &masks);
        self.splat(&active)
    }

    fn load_each(&mut self, access: &Access, ty: Ty, origin: &Val, index: &Val) -> Val {
        (0..ty.lanes).fold(ty.zero(), |vector, lane| {
            let index = define!(self, index.ty.times(0), "extractelement {index}, i64 {lane}");
            let address = self.element(access, origin, &index);
            let scalar = self.load_from(access, ty.times(0), &address);
            define!(self, ty, "insertelement {vector}, {scalar}, i64 {lane}")
        })
    }
}
