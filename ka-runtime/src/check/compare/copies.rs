//! The two copies of a view: one in the device's layout for the reference, and one in the host's for the original.

use std::alloc::Layout as HostLayout;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::Skipped;
use crate::array::{Allocation, Storage};
use crate::check::elements::{Strided, describe_difference, read_field};
use crate::ir::{Buffer, Layout};
use crate::types::{Element, Ty, ViewWords, Words, empty_vec, encode_into, zeroed_vec};
use crate::{Queue, Result};

/// Converts elements of some type between the host's layout and the device's.
#[derive(Clone, Copy, Debug)]
pub struct Codec {
    layout: HostLayout,
    is_same_layout: bool,
    decode: unsafe fn(&[u8], *mut u8),
    encode: unsafe fn(*const u8, &mut [u8]),
}

impl Codec {
    pub(crate) fn of<T: Element>() -> Self {
        Self {
            layout: HostLayout::new::<T>(),
            is_same_layout: T::SAME_LAYOUT,
            // SAFETY: callers give the place of a `T`.
            decode: |bytes, to| unsafe { to.cast::<T>().write(T::from_words(&mut Words::Stored(bytes, 0))) },
            // SAFETY: callers give the address of a `T`.
            encode: |from, bytes| encode_into(bytes, std::slice::from_ref(unsafe { &*from.cast::<T>() })),
        }
    }
}

/// What all launches of a kernel have in common about one of its views.
pub(super) struct ViewType {
    name: String,
    element: Ty,
    codec: Codec,
    layout: Layout,
    words: ViewWords,
    pub is_writable: bool,
    /// Whether it is an `Array` that is passed by value.
    is_owned: bool,
}

impl ViewType {
    pub fn new(view: &Ty, is_owned: bool, words: ViewWords, buffer: &Buffer) -> Self {
        let Ty::View(element, _, codec) = view else { unreachable!("only views are listed") };
        let Buffer { name, writable, element: layout, .. } = buffer.clone();
        Self { name, element: (**element).clone(), codec: *codec, layout, words, is_writable: writable, is_owned }
    }
}

/// Both copies are in row-major order.
pub(super) struct ViewCopy {
    pub ty: Arc<ViewType>,
    /// The argument's elements.
    source: (Storage, Strided),
    host: HostView,
    /// Holds what `host` points to.
    _host_memory: Vec<MaybeUninit<u8>>,
    bytes: Box<[u8]>,
    /// For each element of a writable view, one more than the number of the last item that wrote it.
    writers: Vec<u32>,
}

/// What the original's `[]` needs of a view.
#[derive(Clone)]
pub(super) struct HostView {
    /// The address of the argument's own `Storage`, by which a borrowed view is known.
    pub address: usize,
    /// An owned array moves, so it is known by its allocation.
    pub owned: Option<Arc<Allocation>>,
    /// The origin and the extent of each axis.
    pub axes: Box<[(i64, usize)]>,
    /// The first of the elements in the host's layout, and the size of each.
    pub start: *mut u8,
    pub size: usize,
}

impl ViewCopy {
    /// Copies an argument, and makes its words describe the copy. Its bytes are taken from `room`.
    pub fn new(
        queue: &Queue,
        ty: &Arc<ViewType>,
        storage: &Storage,
        words: &mut [u64],
        room: &mut usize,
    ) -> Result<Self, Skipped> {
        let (view, codec, size) = (ty.words, ty.codec, ty.layout.size as usize);
        let elements = Strided { first: view.first(words), axes: view.axes(words).collect() };
        let (len, host_size) = (elements.len(), codec.layout.size());
        *room = room.checked_sub(len.saturating_mul(size.max(host_size).max(1))).ok_or("its arrays are too large")?;
        let allocation = if let Storage::Device(allocation) = storage { Some(allocation) } else { None };
        if allocation.is_some_and(|allocation| !queue.is_same_device(&allocation.queue)) {
            return Err("it has an array of another device".to_owned());
        }
        let axes: Box<[(i64, usize)]> =
            (0..view.rank).map(|axis| (words[view.origin(axis) as usize] as i64, elements.axes[axis].0)).collect();
        let (mut base, mut stride) = (0_u64, 1_u64);
        for (axis, &(origin, extent)) in axes.iter().enumerate().rev() {
            words[view.stride(axis) as usize] = stride;
            (base, stride) =
                (base.wrapping_sub(stride.wrapping_mul(origin as u64)), stride.wrapping_mul(extent as u64));
        }
        words[view.base as usize] = base;

        let copy = || -> Result<Self> {
            let source = (storage.clone(), elements);
            let mut memory = empty_vec::<MaybeUninit<u8>>(len * host_size + codec.layout.align())?;
            let start = memory.as_mut_ptr().cast::<u8>();
            let start = start.wrapping_add(start.addr().wrapping_neg() % codec.layout.align());
            let (address, owned) = (std::ptr::from_ref(storage).addr(), allocation.filter(|_| ty.is_owned).cloned());
            let copy = Self {
                ty: ty.clone(),
                bytes: read(ty, &source)?.into(),
                source,
                host: HostView { address, owned, axes, start, size: host_size },
                _host_memory: memory,
                writers: zeroed_vec(if ty.is_writable { len } else { 0 })?,
            };
            if codec.is_same_layout {
                // SAFETY: both copies have these bytes, and any bytes are such elements.
                unsafe { start.copy_from_nonoverlapping(copy.bytes.as_ptr(), copy.bytes.len()) };
            } else {
                (0..len).for_each(|element| copy.give_to_host(element));
            }
            Ok(copy)
        };
        copy().map_err(|error| error.to_string())
    }

    pub fn allocation(&self) -> Option<&Arc<Allocation>> {
        if let Storage::Device(allocation) = &self.source.0 { Some(allocation) } else { None }
    }

    /// Whether the launch writes the array, and a fault has spoilt it.
    pub fn is_marked(&self) -> bool {
        self.ty.is_writable && self.allocation().is_some_and(|allocation| allocation.mark.is_set())
    }

    pub fn host_view(&self) -> HostView {
        self.host.clone()
    }

    fn range(&self, element: usize) -> std::ops::Range<usize> {
        let size = self.ty.layout.size as usize;
        element * size..(element + 1) * size
    }

    pub fn load(&self, element: usize, field: usize) -> u64 {
        let layout = &self.ty.layout;
        read_field(&self.bytes, element * layout.size as usize, layout.fields[field])
    }

    pub fn store(&mut self, element: usize, field: usize, mut bits: u64) {
        let (layout, field) = (&self.ty.layout, self.ty.layout.fields[field]);
        let mut at = element * layout.size as usize + field.offset as usize;
        let end = at + field.ty.size() as usize;
        while at < end {
            self.bytes[at] = bits as u8;
            (at, bits) = (at + 1, bits >> 8);
        }
    }

    pub fn note_writer(&mut self, element: usize, item: usize) {
        if let Some(writer) = self.writers.get_mut(element) {
            *writer = (item as u32).wrapping_add(1);
        }
    }

    /// Overwrites an element of the original's copy with the reference's.
    pub fn give_to_host(&self, element: usize) {
        let bytes = &self.bytes[self.range(element)];
        // SAFETY: both copies have the element, and the original is not running.
        unsafe { (self.ty.codec.decode)(bytes, self.host.start.add(element * self.host.size)) };
    }

    /// Overwrites an element of the reference's copy with the original's.
    pub fn take_from_host(&mut self, element: usize) {
        let (range, bytes) = (self.range(element), self.on_host(element));
        self.bytes[range].copy_from_slice(&bytes);
    }

    /// An element of the original's copy, in the device's layout.
    fn on_host(&self, element: usize) -> Vec<u8> {
        let mut bytes = self.bytes[self.range(element)].to_vec();
        // SAFETY: both copies have the element.
        unsafe { (self.ty.codec.encode)(self.host.start.add(element * self.host.size), &mut bytes) };
        bytes
    }

    pub fn differs_on_host(&self, element: usize) -> bool {
        let own = &self.bytes[self.range(element)];
        // SAFETY: both copies have the element, and in such a type all its bytes have values.
        let raw = || unsafe { std::slice::from_raw_parts(self.host.start.add(element * self.host.size), own.len()) };
        !(self.ty.codec.is_same_layout && own == raw()) && self.describe(element, own).is_some()
    }

    pub fn describe_on_host(&self, element: usize) -> String {
        self.describe(element, &self.bytes[self.range(element)]).unwrap_or_default()
    }

    /// Says how the device's array differs from the original's copy, and which item last wrote that element.
    pub fn difference_on_device(&self) -> Result<Option<(String, Option<usize>)>> {
        let results = read(&self.ty, &self.source)?;
        if *results == *self.bytes {
            return Ok(None);
        }
        let mut changed = (0..self.writers.len()).filter(|at| results[self.range(*at)] != self.bytes[self.range(*at)]);
        Ok(changed.find_map(|element| {
            let writer = self.writers[element].checked_sub(1).map(|item| item as usize);
            Some((self.describe(element, &results[self.range(element)])?, writer))
        }))
    }

    /// Says how an element with these bytes differs from the original's, if it does.
    fn describe(&self, mut element: usize, bytes: &[u8]) -> Option<String> {
        let (ty, expected) = (&*self.ty, self.on_host(element));
        let (path, [own, rustc]) =
            (*bytes != *expected).then(|| describe_difference(&ty.element, &ty.layout, [bytes, &expected]))??;
        let mut index = vec![0; self.host.axes.len()];
        for (number, &(origin, extent)) in index.iter_mut().zip(&self.host.axes).rev() {
            (*number, element) = (origin + (element % extent) as i64, element / extent);
        }
        Some(format!(
            "index {index:?}{path} of \"{}\" is {own}, where rustc's build of the kernel gives {rustc}",
            ty.name
        ))
    }
}

/// The elements of an argument in row-major order and in the device's layout.
fn read(ty: &ViewType, (storage, elements): &(Storage, Strided)) -> Result<Vec<u8>> {
    let (size, host_size) = (ty.layout.size as usize, ty.codec.layout.size());
    let address = match storage {
        Storage::Device(allocation) => {
            let _turn = allocation.queue.between_replays();
            // SAFETY: the call borrows these elements, and replays are held off.
            return unsafe { elements.read(allocation.queue.backend(), allocation.memory(), size) };
        }
        Storage::Host(address) => std::ptr::with_exposed_provenance::<u8>(*address),
    };
    let mut bytes = zeroed_vec(elements.len() * size)?;
    let numbers = elements.runs().flat_map(|(start, len)| (0..len).map(move |step| start.wrapping_add(step)));
    for (number, bytes) in numbers.zip(bytes.chunks_exact_mut(size.max(1))) {
        // SAFETY: the call borrows this element of the host's.
        unsafe { (ty.codec.encode)(address.wrapping_add(number.wrapping_mul(host_size)), bytes) };
    }
    Ok(bytes)
}
