//! The elements of a view and the scalars in them, for code that does not know their type.

use std::fmt::Write;

use ka_syntax::Primitive;

use crate::Result;
use crate::backend::{Backend, Memory};
use crate::ir::{Field, Layout};
use crate::types::{RecordKind, Ty, Variant, zeroed_vec};

/// Where a view's elements lie in their memory.
pub(crate) struct Strided {
    pub first: usize,
    /// The extent and the stride of each axis.
    pub axes: Vec<(usize, isize)>,
}

impl Strided {
    pub fn len(&self) -> usize {
        self.axes.iter().fold(1, |len, (extent, _)| len.saturating_mul(*extent))
    }

    /// The first number and the length of each run of neighbours, in row-major order. In host memory the numbers
    /// before the view's own first element wrap.
    pub fn runs(&self) -> impl Iterator<Item = (usize, usize)> {
        let (mut outer, mut len) = (&self.axes[..], 1);
        while let [rest @ .., (extent, stride)] = outer
            && (*extent == 1 || *stride == len as isize)
        {
            (outer, len) = (rest, len * extent);
        }
        (0..self.len().checked_div(len).unwrap_or(0)).map(move |mut run| {
            let mut start = self.first;
            for &(extent, stride) in outer.iter().rev() {
                (start, run) = (start.wrapping_add_signed((run % extent) as isize * stride), run / extent);
            }
            (start, len)
        })
    }

    /// The elements' bytes in row-major order, where each has `size`.
    ///
    /// # Safety
    /// The memory is the backend's and has the elements, and no other thread writes them during the call.
    pub unsafe fn read(&self, backend: &dyn Backend, memory: &Memory, size: usize) -> Result<Vec<u8>> {
        let (mut bytes, mut done) = (zeroed_vec(self.len().saturating_mul(size))?, 0);
        for (start, len) in self.runs().take_while(|_| size > 0) {
            // SAFETY: the caller vouches for the elements.
            unsafe { backend.read(memory, start * size, &mut bytes[done..][..len * size]) }?;
            done += len * size;
        }
        Ok(bytes)
    }
}

/// The bits of a field of the element that starts at this byte.
pub(super) fn read_field(bytes: &[u8], element: usize, field: Field) -> u64 {
    let start = element + field.offset as usize;
    let (mut at, mut bits) = (start + field.ty.size() as usize, 0);
    while at > start {
        at -= 1;
        bits = bits << 8 | bytes[at] as u64;
    }
    bits
}

/// One scalar of an element.
pub(super) struct Scalar<'a> {
    /// Its place in the element's layout.
    pub number: usize,
    /// How Rust would reach it, as in `.velocity[2]`.
    pub path: &'a str,
    ty: Primitive,
    /// If it is an enum's tag, the variants.
    variants: &'static [Variant],
    /// For each enum that it lies in, the number of the tag, the variant that has it, and the last variant.
    pub within: &'a [(usize, u64, u64)],
}

/// Visits the scalars of an element in the order of its layout.
pub(super) fn for_each_scalar(element: &Ty, visit: &mut dyn FnMut(Scalar)) {
    ScalarWalk { visit, number: 0, path: String::new(), within: Vec::new() }.walk(element, format_args!(""));
}

struct ScalarWalk<'a> {
    visit: &'a mut dyn FnMut(Scalar),
    number: usize,
    path: String,
    within: Vec<(usize, u64, u64)>,
}

impl ScalarWalk<'_> {
    fn scalar(&mut self, ty: Primitive, variants: &'static [Variant]) {
        (self.visit)(Scalar { number: self.number, path: &self.path, ty, variants, within: &self.within });
        self.number += 1;
    }

    fn walk(&mut self, ty: &Ty, step: std::fmt::Arguments) {
        let len = self.path.len();
        // A `String` takes any text.
        let _ = self.path.write_fmt(step);
        match ty {
            Ty::Scalar(ty) => self.scalar(*ty, &[]),
            Ty::Tuple(parts) => (0..).zip(parts).for_each(|(at, part)| self.walk(part, format_args!(".{at}"))),
            Ty::Array(part, len) => (0..*len).for_each(|at| self.walk(part, format_args!("[{at}]"))),
            Ty::Record(declaration, types) => {
                let (tag, depth) = (self.number, self.within.len());
                let is_enum = declaration.kind == RecordKind::Enum;
                if is_enum {
                    self.scalar(Primitive::U32, declaration.variants);
                }
                for ((held, variant), fields) in (0..).zip(declaration.variants).zip(types) {
                    self.within.extend(is_enum.then_some((tag, held, types.len() as u64 - 1)));
                    variant.fields.iter().zip(fields).for_each(|(name, ty)| self.walk(ty, format_args!(".{name}")));
                    self.within.truncate(depth);
                }
            }
            Ty::Reference(..) | Ty::View(..) | Ty::Function(..) => {}
        }
        self.path.truncate(len);
    }
}

impl Scalar<'_> {
    /// Its value as text, which is the same for all NaNs and for all bits that mean one variant or one truth.
    fn text(&self, bits: u64) -> String {
        match self.ty {
            _ if let Some(last) = self.variants.len().checked_sub(1) => {
                self.variants[last.min(bits as usize)].name.to_owned()
            }
            Primitive::Bool => (bits != 0).to_string(),
            Primitive::Unsigned(_) => bits.to_string(),
            Primitive::Signed(width) => ((bits << (64 - width)) as i64 >> (64 - width)).to_string(),
            Primitive::Float(32) => format!("{:?}", f32::from_bits(bits as u32)),
            Primitive::Float(_) => format!("{:?}", f64::from_bits(bits)),
        }
    }
}

/// The path of the first scalar in which two elements differ, and its two values.
pub(super) fn describe_difference(ty: &Ty, layout: &Layout, elements: [&[u8]; 2]) -> Option<(String, [String; 2])> {
    let (mut found, bits) = (None, |number: usize| elements.map(|bytes| read_field(bytes, 0, layout.fields[number])));
    for_each_scalar(ty, &mut |scalar| {
        let [first, second] = bits(scalar.number);
        let is_held = || scalar.within.iter().all(|&(tag, held, last)| bits(tag)[0].min(last) == held);
        if found.is_none() && first != second && is_held() {
            let texts = [first, second].map(|bits| scalar.text(bits));
            found = (texts[0] != texts[1]).then(|| (scalar.path.to_owned(), texts));
        }
    });
    found
}
