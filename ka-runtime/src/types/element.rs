//! How elements lie in device memory.

use std::borrow::Cow;

use ka_syntax::Primitive;

use super::{DeviceType, RecordKind, Ty};
use crate::ir::{Layout, Stored};

/// A type that arrays can hold: a `Copy` device type with no arrays or references in it.
///
/// Elements lie in the library's own layout, in which every bit pattern is a value: scalars in order, each aligned
/// to its size; an enum as a `u32` tag and then the fields of all its variants.
///
/// # Safety
/// Only `#[derive(DeviceType)]` implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of an array",
    note = "an element is a number, a `bool`, or a `Copy` struct or enum of these with `#[derive(DeviceType)]`"
)]
pub unsafe trait Element: DeviceType + Copy + 'static {
    /// Whether the host's layout is the device's, with no padding and no invalid bit pattern.
    #[doc(hidden)]
    const SAME_LAYOUT: bool = false;

    /// Whether it is `f16` or `bf16`, and which.
    #[doc(hidden)]
    const IS_HALF: bool = false;
    #[doc(hidden)]
    const IS_BF16: bool = false;

    #[doc(hidden)]
    fn from_words(words: &mut Words) -> Self;

    /// Writes each scalar of the layout. With no value, as for a variant that an enum does not hold, it skips them.
    #[doc(hidden)]
    fn to_bytes(value: Option<&Self>, bytes: &mut Bytes);
}

/// The scalars of an element, in the order of its layout.
pub enum Words<'a> {
    /// Each in a word of its own. Those past the end are zero.
    Wide(&'a [u64]),
    /// As a device holds them, and where the last one ended.
    Stored(&'a [u8], usize),
}

impl Words<'_> {
    /// The next scalar, which a device holds in `SIZE` bytes. Once this is inlined, its place is a constant.
    #[inline(always)]
    pub(crate) fn next<const SIZE: usize>(&mut self) -> u64 {
        match self {
            Self::Wide(words) => words.split_off_first().copied().unwrap_or_default(),
            Self::Stored(bytes, end) => {
                let (mut word, start) = ([0; 8], end.next_multiple_of(SIZE));
                *end = start + SIZE;
                word[..SIZE].copy_from_slice(&bytes[start..*end]);
                u64::from_le_bytes(word)
            }
        }
    }
}

/// The zeroed bytes of an element that is being written.
#[derive(Default)]
pub struct Bytes<'a> {
    bytes: &'a mut [u8],
    /// Where the last scalar ended.
    end: usize,
    /// The size of the largest so far.
    alignment: usize,
}

impl Bytes<'_> {
    #[inline(always)]
    pub(crate) fn push<const SIZE: usize>(&mut self, word: Option<u64>) {
        let start = self.end.next_multiple_of(SIZE);
        (self.end, self.alignment) = (start + SIZE, self.alignment.max(SIZE));
        if let Some(word) = word {
            self.bytes[start..self.end].copy_from_slice(&word.to_le_bytes()[..SIZE]);
        }
    }
}

pub(crate) fn stored(primitive: Primitive) -> Stored {
    match (primitive.is_float(), primitive.bits()) {
        (true, 32) => Stored::F32,
        (true, _) => Stored::F64,
        (false, 8) => Stored::I8,
        (false, 16) => Stored::I16,
        (false, 32) => Stored::I32,
        (false, _) => Stored::I64,
    }
}

fn scalars(ty: &Ty, all: &mut Vec<Stored>) {
    match ty {
        Ty::Scalar(primitive) => all.push(stored(*primitive)),
        Ty::Tuple(parts) => parts.iter().for_each(|part| scalars(part, all)),
        Ty::Array(part, len) => (0..*len).for_each(|_| scalars(part, all)),
        Ty::Record(declaration, variants) => {
            all.extend((declaration.kind == RecordKind::Enum).then_some(Stored::I32));
            variants.iter().flatten().for_each(|part| scalars(part, all));
        }
        Ty::Reference(..) | Ty::View(..) | Ty::Function(..) => {}
    }
}

pub(crate) fn layout(ty: &Ty) -> Layout {
    let mut all = Vec::new();
    scalars(ty, &mut all);
    Layout::of(all)
}

/// The bytes of elements as a device holds them.
pub fn encode<T: Element>(values: &[T]) -> Cow<'_, [u8]> {
    if T::SAME_LAYOUT {
        // SAFETY: such a type has no padding, so all its bytes are initialised.
        return Cow::Borrowed(unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) });
    }
    let mut bytes = vec![0; values.len() * element_bytes::<T>()];
    encode_into(&mut bytes, values);
    Cow::Owned(bytes)
}

pub(crate) fn encode_into<T: Element>(bytes: &mut [u8], values: &[T]) {
    for (value, bytes) in values.iter().zip(bytes.chunks_exact_mut(element_bytes::<T>().max(1))) {
        bytes.fill(0);
        T::to_bytes(Some(value), &mut Bytes { bytes, ..Bytes::default() });
    }
}

/// The `count` elements whose bytes these are.
pub(crate) fn decode<T: Element>(bytes: &[u8], count: usize) -> crate::Result<Vec<T>> {
    let (mut values, size) = (empty_vec(count)?, element_bytes::<T>());
    values.extend(bytes.chunks_exact(size.max(1)).map(|element| T::from_words(&mut Words::Stored(element, 0))));
    if size_of::<T>() == 0 {
        // SAFETY: an element type has a value, and with no bytes it has only that. A loop over these might never end.
        unsafe { values.set_len(count) };
    }
    // Those that have no bytes here are zero.
    values.resize(count, zero());
    Ok(values)
}

/// The size of an element on a device, which the optimiser makes a constant.
#[inline]
pub fn element_bytes<T: Element>() -> usize {
    if T::SAME_LAYOUT {
        return size_of::<T>();
    }
    let mut bytes = Bytes::default();
    T::to_bytes(None, &mut bytes);
    bytes.end.next_multiple_of(bytes.alignment.max(1))
}

/// The element whose bytes on a device are all zero.
pub(crate) fn zero<T: Element>() -> T {
    T::from_words(&mut Words::Wide(&[]))
}

fn no_room<T, R>(count: usize) -> crate::Result<R> {
    crate::bail!(OutOfMemory, "the host has no room for {count} elements of {} bytes", size_of::<T>())
}

/// Room for `count` elements.
pub(crate) fn empty_vec<T>(count: usize) -> crate::Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_or_else(|_| no_room::<T, _>(count), |()| Ok(values))
}

/// `count` elements whose bytes on a device are all zero.
pub fn zeroed_vec<T: Element>(count: usize) -> crate::Result<Vec<T>> {
    let Some(memory) = std::alloc::Layout::array::<T>(count).ok().filter(|memory| T::SAME_LAYOUT && memory.size() > 0)
    else {
        return decode(&[], count);
    };
    // SAFETY: the size is not zero. The system's zeros cost nothing until they are overwritten.
    let start = unsafe { std::alloc::alloc_zeroed(memory) };
    if start.is_null() {
        return no_room::<T, _>(count);
    }
    // SAFETY: the global allocator gave this layout, and every bit pattern is a value of such a type.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), count, count) })
}

/// Overwrites elements from the bytes that `read` fills in.
pub fn decode_into<T: Element>(
    values: &mut [T],
    read: impl FnOnce(&mut [u8]) -> crate::Result<()>,
) -> crate::Result<()> {
    if T::SAME_LAYOUT {
        // SAFETY: such a type has no padding, and every bit pattern is a value of it.
        return read(unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) });
    }
    let size = element_bytes::<T>();
    let mut bytes = zeroed_vec(values.len() * size)?;
    read(&mut bytes)?;
    for (value, element) in values.iter_mut().zip(bytes.chunks_exact(size.max(1))) {
        *value = T::from_words(&mut Words::Stored(element, 0));
    }
    Ok(())
}

/// Gives `work` the elements whose bytes these are. It is for elements that have some.
pub fn with_decoded<T: Element, R>(bytes: &[u8], work: impl FnOnce(&[T]) -> crate::Result<R>) -> crate::Result<R> {
    let (start, len) = (bytes.as_ptr().cast::<T>(), bytes.len() / element_bytes::<T>());
    if T::SAME_LAYOUT && start.is_aligned() {
        // SAFETY: the bytes hold that many, and every bit pattern is a value of such a type.
        return work(unsafe { std::slice::from_raw_parts(start, len) });
    }
    work(&decode(bytes, len)?)
}
