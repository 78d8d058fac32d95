//! How one array's halo travels: kernels pack it into a buffer for all neighbours, and unpack another.

use std::any::{Any, type_name};
use std::ops::Range;

use ka_runtime::__private::{element_bytes, encode, with_decoded};
use ka_runtime::{Priority, Queue, Reading, Result, bail};

use super::decomposition::Neighbour;
use super::device::message_buffer;
use super::messages::Messages;
use crate::prelude::*;

#[kernel]
fn pack<T: Element, const N: usize>(item: Item<N>, buffer: &mut View<T>, field: &View<T, N>) {
    buffer[item.position()] = field[item.global()];
}

#[kernel]
fn unpack<T: Element, const N: usize>(item: Item<N>, field: &mut View<T, N>, buffer: &View<T>) {
    field[item.global()] = buffer[item.position()];
}

/// What leaves an array, or what comes to it.
struct Direction<T, const N: usize> {
    cells: IndexList<N>,
    buffer: Array<T>,
    /// The buffer's, if MPI can use it in place.
    address: Option<u64>,
    /// Otherwise, its copy on the host.
    staged: Vec<u8>,
    /// Each message's rank, and its bytes in the buffer.
    messages: Vec<(usize, Range<usize>)>,
}

impl<T: Element, const N: usize> Direction<T, N> {
    fn new(queue: &Queue, parts: impl Iterator<Item = (usize, Region<N>)>) -> Result<Self> {
        let (mut cells, mut messages, size) = (Vec::new(), Vec::new(), element_bytes::<T>());
        for (rank, region) in parts {
            messages.push((rank, cells.len() * size..(cells.len() + region.len()) * size));
            cells.extend(region.indices());
        }
        let (buffer, address) = message_buffer(queue, cells.len())?;
        let staged = vec![0; if address.is_some() { 0 } else { cells.len() * size }];
        Ok(Self { cells: queue.index_list_with_duplicates(&cells)?, buffer, address, staged, messages })
    }

    /// # Safety
    /// Until the messages are gone, `self` is left alone, and so is its buffer on the device.
    unsafe fn post(&mut self, messages: &mut Messages, is_send: bool) {
        let start = self
            .address
            .map_or(self.staged.as_mut_ptr(), |address| std::ptr::with_exposed_provenance_mut(address as usize));
        for (rank, bytes) in &self.messages {
            // SAFETY: the bytes lie in the buffer or its copy, and the caller vouches for the rest.
            unsafe { messages.post(*rank, is_send, start.wrapping_add(bytes.start), bytes.len()) };
        }
    }
}

struct Typed<T, const N: usize> {
    /// Packing and copying should not wait behind the interior.
    queue: Queue,
    outgoing: Direction<T, N>,
    incoming: Direction<T, N>,
    /// Where the rank is its own neighbour: each halo, and the cells that it repeats.
    wraps: Vec<[Region<N>; 2]>,
    /// The packed cells on their way to the host, or no cells but the news of any fault.
    reading: Option<Reading<T>>,
}

/// The buffers for arrays of one type, with the same margins, on one device.
pub trait Channel: Any {
    /// The queue that packs and unpacks.
    fn queue(&self) -> &Queue;

    /// Waits until the packed cells can be sent. A fault that has spoilt them is the error.
    fn wait_until_packed(&mut self) -> Result<()>;

    /// Starts the receives, or the sends.
    ///
    /// # Safety
    /// The channel is left alone until the messages are gone.
    unsafe fn post(&mut self, messages: &mut Messages, is_send: bool);
}

impl<T: Element, const N: usize> Channel for Typed<T, N> {
    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn wait_until_packed(&mut self) -> Result<()> {
        let packed = self.reading.take().map_or(Ok(Vec::new()), Reading::wait)?;
        match self.outgoing.address {
            // A rank with no neighbour would wait for nothing but the user's own work.
            Some(_) if self.outgoing.cells.is_empty() && self.incoming.cells.is_empty() => Ok(()),
            // `synchronize` would also return the faults of other arrays.
            Some(_) => {
                let loans = [self.outgoing.buffer.loan(), self.incoming.buffer.loan_mut()];
                self.queue.lend(loans, |_| self.queue.backend().wait())?
            }
            None => {
                self.outgoing.staged.copy_from_slice(&encode(&packed));
                Ok(())
            }
        }
    }

    unsafe fn post(&mut self, messages: &mut Messages, is_send: bool) {
        // SAFETY: the caller's promise is passed on. The queue has ended its work on a buffer that MPI uses in place.
        unsafe { if is_send { &mut self.outgoing } else { &mut self.incoming }.post(messages, is_send) }
    }
}

/// An array of any element type.
pub trait AnyField<const N: usize> {
    fn region(&self) -> Region<N>;

    fn element(&self) -> &'static str;

    /// Whether a channel is for its element type and its device.
    fn suits(&self, channel: &dyn Channel) -> bool;

    /// A channel for it on a rank with these neighbours.
    fn open(&self, rank: usize, neighbours: &[Option<Neighbour<N>>]) -> Result<Box<dyn Channel>>;

    /// Queues the work that gets its cells ready to be sent.
    fn pack(&self, channel: &mut dyn Channel) -> Result<()>;

    /// Queues the work that fills its halo, once the messages have arrived.
    fn unpack(&mut self, channel: &mut dyn Channel) -> Result<()>;
}

fn typed<T: Element, const N: usize>(channel: &mut dyn Channel) -> &mut Typed<T, N> {
    (channel as &mut dyn Any).downcast_mut().expect("a field gets a channel that suits it")
}

impl<T: Element, const N: usize> AnyField<N> for &mut View<T, N> {
    fn region(&self) -> Region<N> {
        View::region(self)
    }

    fn element(&self) -> &'static str {
        type_name::<T>()
    }

    fn suits(&self, channel: &dyn Channel) -> bool {
        (channel as &dyn Any).is::<Typed<T, N>>()
            && self.queue().is_some_and(|queue| queue.is_same_device(channel.queue()))
    }

    fn open(&self, rank: usize, neighbours: &[Option<Neighbour<N>>]) -> Result<Box<dyn Channel>> {
        let Some(home) = self.queue() else {
            bail!(InvalidArgument, "{self} is on no device; upload it, or `adopt` its `Vec`")
        };
        // What is sent in one direction arrives from the opposite one, and messages match in their order.
        let (forth, back) = (neighbours.iter().flatten(), neighbours.iter().rev().flatten());
        let is_alone = forth.clone().all(|other| other.rank == rank);
        let queue = if is_alone { home.clone() } else { home.queue(Priority::High)? };
        let sent = forth.clone().filter(|other| other.rank != rank).map(|other| (other.rank, other.sent));
        let received = back.clone().filter(|other| other.rank != rank).map(|other| (other.rank, other.received));
        let (outgoing, incoming) = (Direction::new(&queue, sent)?, Direction::new(&queue, received)?);
        let pairs = back.filter(|own| own.rank == rank).zip(forth.filter(|own| own.rank == rank));
        let wraps = pairs.map(|(to, from)| [to.received, from.sent]).filter(|[halo, _]| !halo.is_empty()).collect();
        Ok(Box::new(Typed::<T, N> { queue, outgoing, incoming, wraps, reading: None }))
    }

    fn pack(&self, channel: &mut dyn Channel) -> Result<()> {
        let Typed { queue, outgoing, reading, .. } = typed::<T, N>(channel);
        if !outgoing.cells.is_empty() {
            queue.launch(&outgoing.cells, pack(&mut outgoing.buffer, self))?;
            let len = if outgoing.address.is_some() { 0 } else { outgoing.buffer.len() };
            *reading = Some(outgoing.buffer.slice(0..len)?.start_read()?);
        }
        Ok(())
    }

    fn unpack(&mut self, channel: &mut dyn Channel) -> Result<()> {
        let Typed { queue, incoming: Direction { cells, buffer, staged, .. }, wraps, .. } = typed::<T, N>(channel);
        if !staged.is_empty() {
            with_decoded(staged, |values| buffer.write(values))?;
        }
        if !cells.is_empty() {
            queue.launch(&*cells, unpack(self, buffer))?;
        }
        for regions in wraps {
            let [mut halo, cells] = self.slices_mut(*regions)?;
            queue.copy(&mut halo, &cells)?;
        }
        Ok(())
    }
}
