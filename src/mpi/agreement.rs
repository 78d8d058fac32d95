//! Makes sure that all ranks are taking the same step, and that none has failed.
//!
//! Every collective step starts with the same small reduction, whatever it is. So ranks that have gone different ways
//! still meet, and can tell one another, where MPI itself would hang.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::MaybeUninit;
use std::time::{Duration, Instant};

use ka_runtime::{Error, ErrorKind, Result, bail};
use mpi::datatype::PartitionMut;
use mpi::ffi::{self, MPI_Request};
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives};

use super::World;
use super::messages::{Messages, require_success};

/// The step with which a rank ends.
pub(super) const LEAVING: &str = "has come to its end";

/// The kinds that an error keeps on its way to other ranks.
const KINDS: [ErrorKind; 7] = {
    use ErrorKind::*;
    [Driver, NoDevice, InvalidArgument, Unsupported, OutOfMemory, Compile, Fault]
};

/// The reduction of one step, in flight.
pub(super) struct Vote<'a> {
    world: &'a World,
    step: &'a str,
    failure: Option<&'a Error>,
    /// What this rank gives, and the greatest of what all do: the step's hash, its complement, and whether it failed.
    numbers: Box<[[u64; 3]; 2]>,
    request: MPI_Request,
    /// The step's own messages, which may be posted before the outcome is known.
    pub messages: Messages<'a>,
}

impl World {
    /// Starts to compare a step, which reads as in "rank 3 ...", and this rank's failure to get ready for it.
    pub(super) fn vote<'a>(&'a self, step: &'a str, failure: Option<&'a Error>) -> Result<Vote<'a>> {
        if let Some(reason) = self.ended.get() {
            return Err(reason.clone());
        }
        let mut hasher = DefaultHasher::new();
        step.hash(&mut hasher);
        let hash = hasher.finish();
        let (mut numbers, mut request) =
            (Box::new([[hash, !hash, failure.is_some().into()], [0; 3]]), MaybeUninit::uninit());
        let [own, all] = numbers.each_mut().map(|numbers| numbers.as_mut_ptr().cast());
        // SAFETY: the numbers stay in their box until the vote has waited, and a call that fails ends the job.
        let request = unsafe {
            let status = ffi::MPI_Iallreduce(
                own,
                all,
                3,
                ffi::RSMPI_UINT64_T,
                ffi::RSMPI_MAX,
                self.communicator.as_raw(),
                request.as_mut_ptr(),
            );
            require_success(&self.communicator, status);
            request.assume_init()
        };
        Ok(Vote { world: self, step, failure, numbers, request, messages: Messages::new(&self.communicator, hash) })
    }

    /// Gives what this rank has got ready for a step, if all ranks are ready for the same one.
    pub(super) fn agree<T>(&self, step: &str, ready: Result<T>) -> Result<T> {
        self.vote(step, ready.as_ref().err())?.conclude()?;
        ready
    }

    /// Each rank's text.
    fn all_texts(&self, own: &str) -> Vec<String> {
        // An empty slice has the address 1, which Open MPI takes for `MPI_IN_PLACE`.
        let own = format!("{own}\n");
        let mut lens = vec![0_i32; self.size()];
        self.communicator.all_gather_into(&(own.len() as i32), &mut lens[..]);
        let starts: Vec<i32> = lens.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len))).collect();
        let mut bytes = vec![0_u8; lens.iter().sum::<i32>() as usize];
        self.communicator
            .all_gather_varcount_into(own.as_bytes(), &mut PartitionMut::new(&mut bytes[..], &lens[..], &starts[..]));
        let text = |(start, len): (&i32, &i32)| {
            String::from_utf8_lossy(&bytes[*start as usize..][..*len as usize - 1]).into_owned()
        };
        starts.iter().zip(&lens).map(text).collect()
    }

    /// Why a vote has failed: the first rank's failure, or else two steps that differ. It is collective.
    fn explain(&self, step: &str, failure: Option<&Error>) -> Error {
        let (steps, messages) =
            (self.all_texts(step), self.all_texts(&failure.map(Error::to_string).unwrap_or_default()));
        let own =
            failure.map_or(u8::MAX, |error| KINDS.iter().position(|kind| *kind == error.kind()).unwrap_or(0) as u8);
        let mut kinds = vec![0_u8; self.size()];
        self.communicator.all_gather_into(&own, &mut kinds[..]);
        let error = match kinds.iter().enumerate().find_map(|(rank, kind)| Some((rank, KINDS.get(usize::from(*kind))?)))
        {
            Some((rank, kind)) => Error::new(*kind, format!("on rank {rank}: {}", messages[rank])),
            None => differing(&steps)
                .err()
                .unwrap_or_else(|| Error::new(ErrorKind::Driver, "the ranks run different builds")),
        };
        if steps.iter().any(|step| step == LEAVING) {
            self.ended.get_or_init(|| error.clone());
        }
        error
    }
}

fn differing(steps: &[String]) -> Result<()> {
    match steps.iter().position(|step| *step != steps[0]) {
        Some(rank) => {
            bail!(InvalidArgument, "the ranks disagree: rank 0 {}, but rank {rank} {}", steps[0], steps[rank])
        }
        None => Ok(()),
    }
}

impl Vote<'_> {
    /// Whether all ranks have voted. Asking also lets MPI move the reduction on, which other ranks may be waiting for.
    fn is_in(&mut self) -> bool {
        let mut is_in = 0;
        // SAFETY: the request is active or null.
        require_success(&self.world.communicator, unsafe {
            ffi::MPI_Test(&mut self.request, &mut is_in, ffi::RSMPI_STATUS_IGNORE)
        });
        is_in != 0
    }

    /// Whether all ranks have voted within some time.
    pub fn is_in_within(&mut self, patience: Duration) -> bool {
        let start = Instant::now();
        while !self.is_in() && start.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.is_in()
    }

    /// Whether neither the reduction nor the step's messages need any more calls of MPI.
    pub fn has_ended(&mut self) -> bool {
        self.is_in() & self.messages.have_ended()
    }

    /// Waits for all ranks, and then for the step's messages. An error is the same on every rank.
    pub fn conclude(mut self) -> Result<()> {
        // SAFETY: the request is active or null.
        require_success(&self.world.communicator, unsafe {
            ffi::MPI_Wait(&mut self.request, ffi::RSMPI_STATUS_IGNORE)
        });
        let (world, [_, [greatest, complement_of_least, has_failed]]) = (self.world, *self.numbers);
        let messages = std::mem::replace(&mut self.messages, Messages::new(&world.communicator, 0));
        if greatest == !complement_of_least && has_failed == 0 {
            messages.finish();
            return Ok(());
        }
        messages.abandon();
        Err(world.explain(self.step, self.failure))
    }
}

impl Drop for Vote<'_> {
    fn drop(&mut self) {
        // SAFETY: MPI's constants do not change once it has started.
        if self.request != unsafe { ffi::RSMPI_REQUEST_NULL } {
            // Only a panic gets here, and a reduction cannot be cancelled.
            self.world.communicator.abort(101);
        }
    }
}
