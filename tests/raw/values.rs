//! Scalars as bits: the awkward ones, and their place in memory.

use ka_runtime::ir::{Field, Layout, Stored, Type};

/// The values of a type at which operations tend to go wrong.
pub fn edges(ty: Type) -> Vec<u64> {
    match ty {
        // Repeats give the operation table enough columns for every choice of three operands.
        Type::Bool => vec![0, 1, 1, 0, 1],
        Type::I32 | Type::I64 => {
            let (least, width) = (1_i64 << (ty.bits() - 1), i64::from(ty.bits()));
            let mut edges = vec![0, 1, 2, 7, -1, -2, -7, 768, width - 1, width, width + 1, 0x100_0001];
            edges.extend([least, least + 1, least.wrapping_sub(1), 0x1234_5678_9abc_def1]);
            if ty == Type::I64 {
                // The last two round wrongly to `F32` by way of `F64`.
                edges.extend([32, 1 << 31, 0xffff_ffff, 1 << 32, -(1 << 32), (1 << 60) + (1 << 36) + 1]);
                edges.push(least + (1 << 39) + 1);
            }
            edges.into_iter().map(|edge| edge as u64 & ty.mask()).collect()
        }
        Type::F32 | Type::F64 => {
            let power = |exponent| 2_f64.powi(exponent);
            let mut edges = vec![0.0, -0.0, 1.0, -1.0, 0.1, -0.5, 1.5, 2.5, -2.5, 3.0, 8_388_607.5, -3e9, -1e19];
            edges.extend([power(31), -power(31), power(32), power(63), power(64)]);
            edges.extend([f64::INFINITY, f64::NEG_INFINITY, f64::NAN, f32::MAX.into(), f32::MIN_POSITIVE.into()]);
            if ty == Type::F64 {
                edges.extend([f64::MAX, f64::MIN_POSITIVE, 1e-40, power(32) - 0.5]);
            }
            let (least_subnormal, below_half) = (1, ty.float_bits(0.5) - 1);
            edges.into_iter().map(|edge| ty.float_bits(edge)).chain([least_subnormal, below_half]).collect()
        }
    }
}

/// How a type is kept in memory; a `Bool` as an integer.
pub fn stored(ty: Type) -> Stored {
    match ty {
        Type::Bool | Type::I32 => Stored::I32,
        Type::I64 => Stored::I64,
        Type::F32 => Stored::F32,
        Type::F64 => Stored::F64,
    }
}

/// Whether two results are the same, but for the payloads of NaNs.
pub fn same(ty: Type, a: u64, b: u64) -> bool {
    a == b || ty.is_float() && ty.float(a).is_nan() && ty.float(b).is_nan()
}

/// The contents of a buffer, on the host.
#[derive(Clone)]
pub struct Contents {
    pub layout: Layout,
    pub bytes: Vec<u8>,
}

impl Contents {
    /// `len` elements whose scalars are given by `bits`, from the element's number and the scalar's type.
    pub fn new(layout: Layout, len: usize, mut bits: impl FnMut(usize, Stored) -> u64) -> Self {
        let fields = layout.fields.clone();
        let mut contents = Self { bytes: vec![0; len * layout.size as usize], layout };
        for element in 0..len {
            fields.iter().for_each(|&field| contents.set(element, field, bits(element, field.ty)));
        }
        contents
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.layout.size as usize
    }

    pub fn get(&self, element: usize, field: Field) -> u64 {
        self.bytes[self.range(element, field)].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn set(&mut self, element: usize, field: Field, bits: u64) {
        let range = self.range(element, field);
        self.bytes[range.clone()].copy_from_slice(&bits.to_le_bytes()[..range.len()]);
    }

    fn range(&self, element: usize, field: Field) -> std::ops::Range<usize> {
        assert!(element < self.len(), "element {element} is outside a buffer of {}", self.len());
        let start = element * self.layout.size as usize + field.offset as usize;
        start..start + field.ty.size() as usize
    }
}
