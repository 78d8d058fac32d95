//! Gives registers their room, reusing it so that a strip stays in the first-level cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::frame::CHUNK;
use crate::plan::{Liveness, Plan, Reg, Register, Span};

/// The part of the first-level cache that registers may take. Arrays stream through the rest.
const CACHE_BYTES: usize = 20 << 10;
/// Wider strips gain little, and run a divergent loop for as long as their slowest lane.
const MAX_WIDTH: usize = 256;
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
    pub fn assign(plan: &Plan) -> Self {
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
            Some(group) => strip_width(lane_bytes).min(group.lanes().next_multiple_of(CHUNK)),
            None => strip_width(lane_bytes + plan.slot_bytes),
        };
        let home = |(wide, long, room): (usize, usize, usize)| {
            let (start, lanes) = if wide == 1 { (scalar_bytes * CHUNK, width) } else { (0, CHUNK) };
            start + lanes * if long == 1 { 4 * pools[wide][0].count + 8 * room } else { 4 * room }
        };
        let slots = scalar_bytes * CHUNK + lane_bytes * width;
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

fn strip_width(lane_bytes: usize) -> usize {
    if lane_bytes * MIN_WIDTH > MAX_STRIP_BYTES {
        return CHUNK;
    }
    1 << (CACHE_BYTES / lane_bytes.max(1)).clamp(MIN_WIDTH, MAX_WIDTH).ilog2()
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
