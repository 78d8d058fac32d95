//! Writes the operations on masks.
//!
//! Without mask registers, LLVM packs a vector of `i1`s into narrow lanes wherever it crosses a branch, and unpacks
//! it again for each use. So there a mask that is combined or assigned is *widened*: held as lanes of all ones or all
//! zeros, behind a fence that keeps LLVM from seeing that.

use super::emit::Emitter;
use super::types::{Scalar, Ty, Val};
use crate::plan::Reg;
use crate::simd::Level;

impl Emitter<'_> {
    /// Whether the processor has mask registers.
    pub fn has_masks(&self) -> bool {
        self.layout.simd.level() == Level::Avx512
    }

    /// The type in which a variable or a combination of type `ty` is held.
    pub fn held_type(&self, ty: Ty) -> Ty {
        let is_widened = ty.scalar == Ty::BOOL.scalar && ty.lanes > 1 && !self.has_masks();
        let bits = || (self.layout.simd.register_bits() / ty.lanes).clamp(32, 64) as u32;
        if is_widened { Ty { scalar: Scalar::Int(bits()), ..ty } } else { ty }
    }

    /// A value in the form of [`Self::held_type`].
    pub fn widen(&mut self, value: &Val) -> Val {
        let ty = self.held_type(value.ty);
        match self.widened.get(&value.name) {
            _ if ty == value.ty => value.clone(),
            Some(known) => known.clone(),
            None if value.is_constant() => self.cast("sext", value, ty),
            None => {
                let wide = self.cast("sext", value, ty);
                self.fence(&wide)
            }
        }
    }

    /// Undoes [`Self::widen`] for a value of type `ty`.
    pub fn narrow(&mut self, value: &Val, ty: Ty) -> Val {
        if value.ty == ty {
            return value.clone();
        }
        let mask = self.compare("icmp slt", value, &value.ty.zero());
        self.widened.insert(mask.name.clone(), value.clone());
        mask
    }

    /// A bitwise instruction on two values of any one type.
    pub fn bitwise(&mut self, name: &str, a: &Val, b: &Val) -> Val {
        if !self.widened.contains_key(&a.name) && !self.widened.contains_key(&b.name) {
            return self.instruction(name, a, b);
        }
        let [wide_a, wide_b] = [a, b].map(|operand| self.widen(operand));
        let result = self.instruction(name, &wide_a, &wide_b);
        self.narrow(&result, a.ty)
    }

    /// The same integers, of which LLVM knows nothing. It becomes no instruction.
    pub fn fence(&mut self, integers: &Val) -> Val {
        let Scalar::Int(bits) = integers.ty.scalar else { return integers.clone() };
        let floats = self.cast("bitcast", integers, Ty { scalar: Scalar::Float(bits), ..integers.ty });
        let fenced = self.intrinsic("arithmetic.fence", &[&floats]);
        self.cast("bitcast", &fenced, integers.ty)
    }

    /// A mask as an integer with a bit for each lane.
    pub fn bits(&mut self, mask: &Val) -> Val {
        self.cast("bitcast", mask, Ty { scalar: Scalar::Int(mask.ty.lanes as u32), lanes: 0 })
    }

    pub fn is_full(&mut self, mask: &Val) -> Val {
        let bits = self.bits(mask);
        self.compare("icmp eq", &bits, &bits.ty.constant(-1))
    }

    pub fn any(&mut self, mask: Reg) -> Val {
        let masks = self.vectors(mask);
        let union = masks[1..].iter().fold(masks[0].clone(), |union, mask| self.bitwise("or", &union, mask));
        let bits = self.bits(&union);
        self.compare("icmp ne", &bits, &bits.ty.zero())
    }
}
