//! The device's own time, from timestamp queries that travel in the batch.

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ka_runtime::backend::Clock;
use ka_runtime::{ErrorKind, Result, bail};
use wgpu::{BufferUsages, QUERY_SIZE};

use crate::context::Submission;
use crate::download::Landing;
use crate::queue::Queue;

/// The most stamps in a batch.
const QUERIES: u32 = 64;
const BYTES: u64 = (QUERIES * QUERY_SIZE) as u64;

/// Where the stamps of one batch arrive, once that has been submitted.
type Arrival = OnceLock<Result<Landing>>;

/// The stamps of the batch that is being gathered.
#[derive(Default)]
pub(crate) struct Stamps {
    /// The queries that every batch uses, and the buffer that they are resolved to.
    queries: Option<(wgpu::QuerySet, wgpu::Buffer)>,
    count: u32,
    pending: Option<(Landing, Arc<Arrival>)>,
}

impl Stamps {
    #[inline]
    pub fn are_full(&self) -> bool {
        self.count == QUERIES
    }

    /// The next query, and where its time will be.
    fn next(&mut self, queue: &Queue) -> Result<(u32, Arc<Arrival>)> {
        if self.queries.is_none() {
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: QUERIES };
            let context = &queue.context;
            let set = context.attempt(ErrorKind::Driver, "make timestamp queries", || {
                context.device.create_query_set(&descriptor)
            })?;
            self.queries =
                Some((set, context.create_buffer(BYTES, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?));
        }
        let (_, arrival) = match &self.pending {
            Some(pending) => pending,
            None => self.pending.insert((queue.staging.take(BYTES)?, Arc::default())),
        };
        self.count += 1;
        Ok((self.count - 1, Arc::clone(arrival)))
    }

    /// What makes a pass write its first and its last moment to these queries.
    pub fn writes(&self, first: Option<u32>, last: Option<u32>) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        let (query_set, _) = self.queries.as_ref().filter(|_| first.or(last).is_some())?;
        Some(wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: first,
            end_of_pass_write_index: last,
        })
    }

    /// Records the commands that send the batch's stamps to the host.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        if let (Some((set, resolved)), Some((landing, _))) = (&self.queries, &self.pending) {
            encoder.resolve_query_set(set, 0..self.count, resolved, 0);
            encoder.copy_buffer_to_buffer(resolved, 0, &landing.buffer, 0, BYTES);
        }
    }

    pub fn submitted(&mut self, submission: Result<Submission>) {
        self.count = 0;
        if let Some((mut landing, arrival)) = self.pending.take() {
            arrival.get_or_init(|| landing.expect(Some(submission?)).map(|()| landing));
        }
    }
}

pub(crate) struct Stamp {
    queue: Arc<Queue>,
    query: u32,
    arrival: Arc<Arrival>,
}

impl Stamp {
    /// The device must have timestamp queries.
    pub fn new(queue: &Arc<Queue>) -> Result<Self> {
        let (query, arrival) =
            queue.record(|batch| batch.stamps.next(queue).inspect(|(query, _)| batch.stamp(*query)))??;
        Ok(Self { queue: Arc::clone(queue), query, arrival })
    }

    fn ticks(&self) -> Result<u64> {
        if self.arrival.get().is_none() {
            self.queue.flush()?;
        }
        let landing = self.arrival.wait().as_ref().map_err(Clone::clone)?;
        landing.read(|bytes| u64::from_le_bytes(bytes.as_chunks().0[self.query as usize]))
    }
}

impl Clock for Stamp {
    fn since(&self, earlier: &dyn Clock) -> Result<Duration> {
        let earlier = (earlier as &dyn Any).downcast_ref::<Self>();
        let Some(earlier) = earlier.filter(|earlier| earlier.queue.context.device == self.queue.context.device) else {
            bail!(InvalidArgument, "the timestamps are of different devices");
        };
        let ticks = self.ticks()?.saturating_sub(earlier.ticks()?);
        Ok(Duration::from_nanos((ticks as f64 * f64::from(self.queue.context.queue.get_timestamp_period())) as u64))
    }
}
