//! Whole arrays to and from the first rank, and sums over all.

use std::any::type_name;

use ka_runtime::__private::{element_bytes, encode, with_decoded, zeroed_vec};
use ka_runtime::{Error, ErrorKind, Result, bail};

use super::Decomposition;
use super::messages::Messages;
use crate::__private::algorithms::narrow;
use crate::algorithms::{Additive, function, itself, sum_of_part, widening};
use crate::prelude::*;

const ROOT: usize = 0;

impl<const N: usize> Decomposition<'_, N> {
    /// Sends bytes to a rank or receives them from it, and waits.
    fn pass(&self, peer: usize, is_send: bool, bytes: &mut [u8]) {
        let mut messages = Messages::new(&self.world.communicator, 0);
        // SAFETY: the bytes are borrowed until the messages have ended.
        unsafe { messages.post(peer, is_send, bytes.as_mut_ptr(), bytes.len()) };
        messages.finish();
    }

    /// The values of a box, from the ranks that own them: in row-major order on rank 0, and `None` on the others.
    /// It is collective.
    ///
    /// The box is often [`global`](Self::global), or one plane of it for a picture.
    pub fn gather<T: Element>(&self, field: &View<T, N>, region: Region<N>) -> Result<Option<Vec<T>>> {
        let (ranks, is_root) = (0..self.world.size(), self.world.rank() == ROOT);
        let get_ready = || {
            let (count, parts) =
                (region.item_count()?, Vec::from_iter(ranks.clone().map(|rank| self.owned_by(rank, region))));
            if parts.iter().map(Region::len).sum::<usize>() != count {
                bail!(InvalidArgument, "{region:?} reaches round a periodic axis of {self:?}");
            }
            let own = parts[self.world.rank()];
            let own = if own.is_empty() { Vec::new() } else { field.slice(own)?.to_vec()? };
            let (largest, whole) =
                if is_root { (parts.iter().map(Region::len).max().unwrap_or(0), count) } else { (0, 0) };
            Ok((parts, own, zeroed_vec::<u8>(largest * element_bytes::<T>())?, zeroed_vec(whole)?))
        };
        let step = format!("gathers `{}` in {region:?} of {self:?}", type_name::<T>());
        let (parts, own, mut bytes, mut whole) = self.world.agree(&step, get_ready())?;
        if !is_root {
            self.pass(ROOT, true, encode(&own).to_mut());
            return Ok(None);
        }
        let mut view = View::from_shaped_mut(region.shape(), &mut whole)?.with_origin(region.origin());
        for (rank, part) in parts.into_iter().enumerate().filter(|(_, part)| !part.is_empty()) {
            let (mut target, bytes) = (view.slice_mut(part)?, &mut bytes[..part.len() * element_bytes::<T>()]);
            if rank == ROOT {
                target.write(&own)?;
            } else if !bytes.is_empty() {
                self.pass(rank, false, bytes);
                with_decoded(bytes, |values| target.write(values))?;
            }
        }
        Ok(Some(whole))
    }

    /// Overwrites each rank's array, margins included, wherever rank 0's `whole` has the same index. It is collective.
    ///
    /// `whole` may be on the host or on a device, and only rank 0 needs one. It does not wrap round periodic axes.
    pub fn scatter<T: Element>(&self, field: &mut View<T, N>, whole: Option<&View<T, N>>) -> Result<()> {
        let whole = match (self.world.rank(), whole) {
            // Nothing may fail between the agreement and the last send.
            (ROOT, Some(whole)) => whole.read().and_then(|whole| Ok(Some((zeroed_vec(whole.len())?, whole)))),
            (ROOT, None) => Err(Error::new(ErrorKind::InvalidArgument, "there is nothing to scatter")),
            _ => Ok(None),
        };
        let whole = self.world.agree(&format!("scatters `{}` over {self:?}", type_name::<T>()), whole)?;
        let corners = |region: Region<N>| (region.origin(), region.shape());
        let all = self.world.all_gather(
            [field.region(), whole.as_ref().map_or(field.region(), |(_, whole)| whole.region())].map(corners),
        )?;
        let region = |(origin, shape)| Region::new(shape).offset(origin);
        let parts = Vec::from_iter(all.iter().map(|[array, _]| region(*array).intersect(region(all[ROOT][1]))));

        let own = parts[self.world.rank()];
        let Some((mut room, whole)) = whole else {
            let mut bytes = vec![0; own.len() * element_bytes::<T>()];
            self.pass(ROOT, false, &mut bytes);
            return if bytes.is_empty() {
                Ok(())
            } else {
                with_decoded(&bytes, |values| field.slice_mut(own)?.write(values))
            };
        };
        for (rank, part) in parts.into_iter().enumerate().filter(|(rank, part)| *rank != ROOT && !part.is_empty()) {
            whole.slice(part)?.read_into(&mut room[..part.len()])?;
            self.pass(rank, true, encode(&room[..part.len()]).to_mut());
        }
        if own.is_empty() { Ok(()) } else { field.slice_mut(own)?.copy_from(&whole.slice(own)?) }
    }

    /// The sum of an array over the global box, with the same bits on every rank. It is collective.
    ///
    /// For any other reduction, reduce over [`block`](Self::block) and give that to [`World::reduce`](super::World::reduce).
    pub fn sum<T: Additive>(&self, field: &View<T, N>) -> Result<T> {
        if T::IS_HALF { self.sum_as(field, widening()).map(narrow) } else { self.sum_as(field, itself()) }
    }

    fn sum_as<T: Element, A: Additive>(&self, field: &View<T, N>, convert: function!((T) -> A)) -> Result<A> {
        let own = || match field.queue() {
            Some(queue) => Ok((queue, sum_of_part(queue, &field.slice(self.block())?, convert)?)),
            None => bail!(InvalidArgument, "{field} is on no device; upload it, or `adopt` its `Vec`"),
        };
        let (queue, own) = self.world.agree(&format!("sums `{}` over {self:?}", type_name::<T>()), own())?;
        // On the device too, where integers wrap in any build.
        sum_of_part(queue, &*queue.upload(&self.world.share(own)?)?, itself())
    }
}
