//! One launch's view of global memory.

use std::ops::Range;
use std::sync::Arc;

use super::warp::{Fault, lanes};
use crate::error::error;
use crate::memory::{Allocation, range_within};
use crate::program::{Action, Lanes, Mask};
use crate::{Kernel, Memory, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    NonCoherentRead,
    Write,
}

pub(super) struct Global<'a> {
    memory: &'a Memory,
    /// Whether the kernel has an `ld.global.nc`. If not, nothing needs remembering.
    tracks: bool,
    /// In order of address.
    touched: Vec<Touched>,
}

/// An allocation that the launch has used.
struct Touched {
    allocation: Arc<Allocation>,
    read_non_coherently: ByteSet,
    written: ByteSet,
}

/// Some of an allocation's bytes. The ranges given to it are aligned, so each lies within one word.
#[derive(Default)]
struct ByteSet(Vec<u64>);

impl ByteSet {
    fn bits(range: &Range<usize>) -> u64 {
        ((1 << range.len()) - 1) << (range.start % 64)
    }

    fn overlaps(&self, range: &Range<usize>) -> bool {
        self.0.get(range.start / 64).is_some_and(|word| word & Self::bits(range) != 0)
    }

    fn insert(&mut self, range: &Range<usize>, allocation: &Allocation) {
        if self.0.is_empty() {
            self.0 = vec![0; allocation.size.div_ceil(64)];
        }
        self.0[range.start / 64] |= Self::bits(range);
    }
}

impl<'a> Global<'a> {
    pub fn new(memory: &'a Memory, kernel: &Kernel) -> Self {
        let tracks = kernel.code.iter().any(|step| matches!(step.action, Action::Load { non_coherent: true, .. }));
        Self { memory, tracks, touched: Vec::new() }
    }

    /// The allocation that holds a range.
    fn find(&mut self, address: u64, size: usize) -> Result<&mut Touched> {
        let after = self.touched.partition_point(|touched| touched.allocation.address <= address);
        if let Some(Touched { allocation, .. }) = self.touched[..after].last()
            && range_within(allocation.address, allocation.size, address, size).is_some()
        {
            return Ok(&mut self.touched[after - 1]);
        }
        let (allocation, _) = self.memory.find(address, size)?;
        let (read_non_coherently, written) = Default::default();
        self.touched.insert(after, Touched { allocation, read_non_coherently, written });
        Ok(&mut self.touched[after])
    }

    /// Lends each thread in turn the `size` bytes at its aligned address.
    #[inline]
    pub fn access(
        &mut self,
        addresses: &Lanes,
        size: usize,
        mut mask: Mask,
        usage: Use,
        mut visit: impl FnMut(usize, &mut [u8]),
    ) -> std::result::Result<(), Fault> {
        let tracks = self.tracks && usage != Use::Read;
        while let Some(first) = lanes(mask).next() {
            let Touched { allocation, read_non_coherently, written } =
                self.find(addresses[first], size).map_err(|error| (first, error))?;
            let (same, other) =
                if usage == Use::Write { (written, read_non_coherently) } else { (read_non_coherently, written) };
            let mut bytes = allocation.bytes.lock();
            for lane in lanes(mask) {
                let Some(range) = range_within(allocation.address, bytes.len(), addresses[lane], size) else { break };
                if tracks {
                    if other.overlaps(&range) {
                        let message = "is both written and read by `ld.global.nc` in one launch";
                        return Err((lane, error!(LaunchFailed, "offset {} of an allocation {message}", range.start)));
                    }
                    same.insert(&range, allocation);
                }
                visit(lane, &mut bytes[range]);
                mask &= mask - 1;
            }
        }
        Ok(())
    }
}
