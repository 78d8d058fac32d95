//! Gives registers their room, reusing it so that a strip stays in the first-level cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::frame::CHUNK;
use crate::memory::ALIGNMENT;
use crate::plan::{Liveness, Plan, Reg, Register, Span, Step, walk};

/// The part of the first-level cache that registers may take. Arrays stream through the rest.
const CACHE_BYTES: usize = 32 << 10;
/// Wider strips gain little.
pub const MAX_WIDTH: usize = 1024;
/// A loop that lanes leave at their own times runs for as long as the slowest of a strip.
const MAX_DIVERGING_WIDTH: usize = 128;
/// Narrower strips lose more to calls than they gain from the cache.
const MIN_WIDTH: usize = 64;
/// Beyond this, strips narrow to one chunk to save memory.
const MAX_STRIP_BYTES: usize = 1 << 20;

/// The layout of a thread's scratch memory.
///
/// Registers with one [owner](Liveness::owners) share a *place*. Places that are never live together share a *home*.
pub struct Storage {
    /// The lanes of a full strip.
    pub width: usize,
    places: Vec<usize>,
    /// The offset of each place's home.
    pub homes: Vec<usize>,
    /// The offset of the [room](Plan::room) that the plan asks for.
    pub slots: usize,
    /// The offset of the frame's table, with a pointer for each place.
    pub table: usize,
    pub bytes: usize,
}

impl Storage {
    /// A wide register gets room for a multiple of `block` lanes.
    pub fn assign(plan: &Plan, block: usize) -> Self {
        let Liveness { spans, owners } = Liveness::of(plan);
        let mut lives: Vec<_> = spans.iter().enumerate().filter_map(|(reg, span)| Some((reg, (*span)?))).collect();
        lives.sort_by_key(|(_, span)| span.start);

        // Only equal sizes share: a step can then write over an operand that it reads for the last time.
        let mut pools = [[Pool::default(), Pool::default()], [Pool::default(), Pool::default()]];
        let class = |register: Register| (usize::from(register.wide), usize::from(register.ty.bits() == 64));
        let mut place_of_owner = vec![0; spans.len()];
        let mut rooms = Vec::with_capacity(lives.len());
        for (place, &(reg, span)) in lives.iter().enumerate() {
            let (wide, long) = class(plan.registers[reg]);
            place_of_owner[reg] = place;
            rooms.push((wide, long, pools[wide][long].take(span)));
        }

        let [scalar_bytes, lane_bytes] = pools.each_ref().map(|[short, long]| 4 * short.count + 8 * long.count);
        let width = match plan.group {
            Some(group) => strip_width(plan, lane_bytes).min(group.lanes().next_multiple_of(CHUNK)),
            None => strip_width(plan, lane_bytes + plan.slot_bytes),
        };
        // The extra chunk puts equal lanes of different registers in different cache sets.
        let (scalar_bytes, room_lanes) =
            (scalar_bytes.next_multiple_of(ALIGNMENT), width.next_multiple_of(block) + CHUNK);
        let home = |(wide, long, room): (usize, usize, usize)| {
            let (start, lanes) = if wide == 1 { (scalar_bytes, room_lanes) } else { (0, 1) };
            start + lanes * if long == 1 { 8 * room } else { 8 * pools[wide][1].count + 4 * room }
        };
        let slots = scalar_bytes + lane_bytes * room_lanes;
        let table = slots + plan.room(width);
        Self {
            width,
            places: owners.iter().map(|owner| place_of_owner[owner.index()]).collect(),
            homes: rooms.into_iter().map(home).collect(),
            slots,
            table,
            bytes: table + lives.len() * size_of::<*mut u8>(),
        }
    }

    pub fn place(&self, reg: Reg) -> usize {
        self.places[reg.index()]
    }
}

fn strip_width(plan: &Plan, lane_bytes: usize) -> usize {
    if lane_bytes * MIN_WIDTH > MAX_STRIP_BYTES {
        return CHUNK;
    }
    let mut most = MAX_WIDTH;
    plan.walk(|step| {
        if let Step::Loop(body) = step {
            walk(body, &mut |step| most = if matches!(step, Step::Any(..)) { MAX_DIVERGING_WIDTH } else { most });
        }
    });
    1 << (CACHE_BYTES / lane_bytes.max(1)).clamp(MIN_WIDTH, most).ilog2()
}

/// Rooms of one size.
#[derive(Default)]
struct Pool {
    count: usize,
    /// When each occupied room comes free, soonest first.
    occupied: BinaryHeap<Reverse<(usize, usize)>>,
    free: Vec<usize>,
}

impl Pool {
    /// Spans must come in the order of their starts.
    fn take(&mut self, span: Span) -> usize {
        while let Some(&Reverse((_, room))) = self.occupied.peek().filter(|&&Reverse((end, _))| end <= span.start) {
            self.occupied.pop();
            self.free.push(room);
        }
        let room = self.free.pop().unwrap_or(self.count);
        self.count = self.count.max(room + 1);
        self.occupied.push(Reverse((span.end, room)));
        room
    }
}
