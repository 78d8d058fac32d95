//! A warp's loads, stores and atomics.

use std::ops::Range;

use super::global::{Global, Use};
use super::shared::Shared;
use super::warp::{Fault, Warp, blend, lanes};
use crate::error::error;
use crate::memory::{read_bits, write_bits};
use crate::program::{Lanes, Layout, Mask, Place, Register, Space, WARP};
use crate::semantics::Update;

/// The memory that threads have in common.
pub(super) struct Memories<'a> {
    pub global: Global<'a>,
    pub shared: Shared<'a>,
}

impl Memories<'_> {
    #[inline]
    fn access(
        &mut self,
        space: Space,
        addresses: &Lanes,
        size: usize,
        mask: Mask,
        usage: Use,
        visit: impl FnMut(usize, &mut [u8]),
    ) -> Result<(), Fault> {
        match space {
            Space::Shared => self.shared.access(addresses, size, mask, visit),
            _ => self.global.access(addresses, size, mask, usage, visit),
        }
    }
}

/// Where one thread's access lies among the bytes of the local or constant variables.
fn locate(layout: &Layout, place: &Place, addresses: &Lanes, lane: usize) -> Result<Range<usize>, Fault> {
    let (space, address, size) = (place.space, addresses[lane], place.size());
    let outside =
        || (lane, error!(IllegalAddress, "{size} bytes at {address:#x} are outside every {space:?} variable"));
    layout.locate(address, size).ok_or_else(outside)
}

impl Warp<'_> {
    /// Each thread's address, checked for alignment.
    fn addresses(&self, place: &Place, mask: Mask) -> Result<Lanes, Fault> {
        self.require_defined(place.base, mask, "the address")?;
        let addresses = self.values[place.base].map(|base| base.wrapping_add(place.offset));
        let size = place.size() as u64;
        match lanes(mask).find(|&lane| addresses[lane] & (size - 1) != 0) {
            Some(lane) => {
                Err((lane, error!(MisalignedAddress, "{:#x} is misaligned for {size} bytes", addresses[lane])))
            }
            None => Ok(addresses),
        }
    }

    pub fn load(
        &mut self,
        place: &Place,
        results: &[(Register, u64)],
        non_coherent: bool,
        mask: Mask,
        memories: &mut Memories<'_>,
    ) -> Result<(), Fault> {
        let mut addresses = self.addresses(place, mask)?;
        let (ty, element) = (place.ty, Place { count: 1, ..*place });
        for &(result, width) in results {
            let (mut values, mut defined) = ([0; WARP], Mask::MAX);
            let mut read = |lane: usize, bytes: &[u8]| values[lane] = ty.value(read_bits(bytes)) as u64 & width;
            match place.space {
                Space::Local => {
                    for lane in lanes(mask) {
                        let range = locate(&self.kernel.locals, &element, &addresses, lane)?;
                        defined = self.local_defined[range.clone()]
                            .iter()
                            .fold(defined, |defined, byte| blend(1 << lane, defined & byte, defined));
                        read(lane, &self.local[lane * self.local_defined.len()..][range]);
                    }
                }
                Space::Const => {
                    for lane in lanes(mask) {
                        let range = locate(&self.module.constants, &element, &addresses, lane)?;
                        read(lane, &self.module.constant_bytes[range]);
                    }
                }
                _ => {
                    let usage = if non_coherent { Use::NonCoherentRead } else { Use::Read };
                    memories
                        .access(place.space, &addresses, ty.bytes(), mask, usage, |lane, bytes| read(lane, bytes))?;
                }
            }
            self.write(result, mask, &values, defined);
            addresses = addresses.map(|address| address.wrapping_add(ty.bytes() as u64));
        }
        Ok(())
    }

    pub fn store(
        &mut self,
        place: &Place,
        sources: &[Register],
        mask: Mask,
        memories: &mut Memories<'_>,
    ) -> Result<(), Fault> {
        let addresses = self.addresses(place, mask)?;
        let size = place.ty.bytes();
        if place.space == Space::Local {
            // Local memory is as private as a register, so an undefined value may pass through it.
            for lane in lanes(mask) {
                let range = locate(&self.kernel.locals, place, &addresses, lane)?;
                for (offset, &source) in range.step_by(size).zip(sources) {
                    let bytes = &mut self.local[lane * self.local_defined.len() + offset..][..size];
                    write_bits(bytes, self.values[source][lane]);
                    for byte in &mut self.local_defined[offset..][..size] {
                        *byte = blend(1 << lane, self.defined[source], *byte);
                    }
                }
            }
            return Ok(());
        }
        sources.iter().try_for_each(|&source| self.require_defined(source, mask, "the stored value"))?;
        memories.access(place.space, &addresses, place.size(), mask, Use::Write, |lane, bytes| {
            for (index, &source) in sources.iter().enumerate() {
                write_bits(&mut bytes[index * size..][..size], self.values[source][lane]);
            }
        })
    }

    pub fn atomic(
        &mut self,
        place: &Place,
        result: Option<Register>,
        sources: [Register; 2],
        update: &Update,
        mask: Mask,
        memories: &mut Memories<'_>,
    ) -> Result<(), Fault> {
        let addresses = self.addresses(place, mask)?;
        sources.iter().try_for_each(|&source| self.require_defined(source, mask, "the stored value"))?;
        let ([a, b], mut old) = (sources.map(|source| &self.values[source]), [0; WARP]);
        memories.access(place.space, &addresses, place.size(), mask, Use::Write, |lane, bytes| {
            old[lane] = read_bits(bytes);
            write_bits(bytes, update(old[lane], a[lane], b[lane]));
        })?;
        if let Some(result) = result {
            self.write(result, mask, &old, Mask::MAX);
        }
        Ok(())
    }
}
