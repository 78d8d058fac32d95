//! The ranks of a job: its start and its end, and single values from all of them.

use std::any::type_name;
use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use ka_runtime::__private::{decode_into, element_bytes, encode};
use ka_runtime::{Element, Error, ErrorKind, Result};
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use super::agreement::LEAVING;

/// How long a rank that has failed waits to tell the others, before it ends the job itself.
const PATIENCE: Duration = Duration::from_secs(10);

/// The ranks of a job. [`run`] makes one, for the thread that calls it.
pub struct World {
    /// A duplicate, so that no message of the program's own can be mistaken for one of these.
    pub(super) communicator: SimpleCommunicator,
    /// How many ranks on this machine come before this one.
    pub(super) local_rank: usize,
    /// Why nothing collective can be done any more: a rank has left.
    pub(super) ended: OnceCell<Error>,
    one_thread: PhantomData<*const ()>,
}

/// Starts MPI, runs a program on this rank, and ends MPI. Without `mpirun` there is one rank.
///
/// If the program returns an error on one rank, the others get it from their next collective call, or else from this
/// one. If they do not come to one within ten seconds, or if it panics, the rank prints the cause and ends the job.
pub fn run<R, E: From<Error> + fmt::Display>(program: impl FnOnce(&World) -> Result<R, E>) -> Result<R, E> {
    // Kernels run on other threads, but none of them calls MPI.
    let Some((universe, _)) = mpi::initialize_with_threading(Threading::Funneled) else {
        let message = "MPI has been started before, and can be only once; give `run_on` a communicator";
        return Err(Error::new(ErrorKind::InvalidArgument, message).into());
    };
    let result = run_on(&universe.world(), program);
    drop(universe);
    #[cfg(feature = "cuda-any-version")]
    super::cuda::release_contexts();
    result
}

/// As [`run`], on the ranks of a communicator, for a program that starts and ends MPI itself. It is collective.
///
/// MPI may use the CUDA context of a rank's device until it ends, so that is kept until the process does.
pub fn run_on<R, E: From<Error> + fmt::Display>(
    communicator: &impl Communicator,
    program: impl FnOnce(&World) -> Result<R, E>,
) -> Result<R, E> {
    let communicator = communicator.duplicate();
    let local_rank = communicator.split_shared(0).rank() as usize;
    let world = World { communicator, local_rank, ended: OnceCell::new(), one_thread: PhantomData };
    let result = catch_unwind(AssertUnwindSafe(|| program(&world))).unwrap_or_else(|_| world.communicator.abort(101));

    // With `#`, an error that has causes shows them.
    let failure = result.as_ref().err().map(|error| Error::new(ErrorKind::Driver, format!("{error:#}")));
    let left = world.vote(LEAVING, failure.as_ref()).and_then(|mut vote| {
        if let Some(failure) = failure.as_ref().filter(|_| !vote.is_in_within(PATIENCE)) {
            eprintln!("Error on rank {}: {failure}", world.rank());
            world.communicator.abort(1);
        }
        vote.conclude()
    });
    result.and_then(|value| Ok(left.map(|()| value)?))
}

impl World {
    /// This rank's number, from zero.
    pub fn rank(&self) -> usize {
        self.communicator.rank() as usize
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.communicator.size() as usize
    }

    /// Waits until every rank has come here. It is collective.
    pub fn barrier(&self) -> Result<()> {
        self.agree("is at a barrier", Ok(()))
    }

    /// Each rank's value, in the order of the ranks. It is collective.
    pub fn all_gather<T: Element>(&self, value: T) -> Result<Vec<T>> {
        self.agree(&format!("gathers a `{}` from all", type_name::<T>()), Ok(()))?;
        self.share(value)
    }

    /// Each rank's value, once all have agreed on the step.
    pub(super) fn share<T: Element>(&self, value: T) -> Result<Vec<T>> {
        let mut all = vec![value; self.size()];
        if element_bytes::<T>() > 0 {
            decode_into(&mut all, |bytes| {
                self.communicator.all_gather_into(&*encode(&[value]), bytes);
                Ok(())
            })?;
        }
        Ok(all)
    }

    /// Combines the ranks' values in their order, so that every rank and every run gets the same bits. It is collective.
    ///
    /// For example, `world.reduce(speed, f32::max)`.
    pub fn reduce<T: Element>(&self, value: T, op: impl FnMut(T, T) -> T) -> Result<T> {
        self.agree(&format!("reduces a `{}`", type_name::<T>()), Ok(()))?;
        Ok(self.share(value)?.into_iter().reduce(op).unwrap_or(value))
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.size())
    }
}
