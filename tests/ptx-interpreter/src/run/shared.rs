//! One block's shared memory.

use super::warp::{Fault, lanes};
use crate::error::error;
use crate::memory::{JUNK, range_within};
use crate::program::{DYNAMIC_SHARED, Lanes, Layout, Mask};

pub(super) struct Shared<'a> {
    variables: &'a Layout,
    /// The static variables, and then the dynamic memory.
    bytes: Vec<u8>,
}

impl<'a> Shared<'a> {
    pub fn new(variables: &'a Layout, dynamic_bytes: usize) -> Self {
        Self { variables, bytes: vec![0; variables.size() + dynamic_bytes] }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Fills it with junk, for the next block.
    pub fn renew(&mut self) {
        self.bytes.fill(JUNK as u8);
    }

    /// Lends each thread in turn the `size` bytes at its address.
    pub fn access(
        &mut self,
        addresses: &Lanes,
        size: usize,
        mask: Mask,
        mut visit: impl FnMut(usize, &mut [u8]),
    ) -> Result<(), Fault> {
        let (fixed, dynamic) = self.bytes.split_at_mut(self.variables.size());
        for lane in lanes(mask) {
            // Sums in this space wrap at 32 bits.
            let address = u64::from(addresses[lane] as u32);
            if let Some(range) = range_within(DYNAMIC_SHARED, dynamic.len(), address, size) {
                visit(lane, &mut dynamic[range]);
            } else if let Some(range) = self.variables.locate(address, size) {
                visit(lane, &mut fixed[range]);
            } else {
                return Err((lane, error!(IllegalAddress, "{size} bytes at {address:#x} are outside shared memory")));
            }
        }
        Ok(())
    }
}
