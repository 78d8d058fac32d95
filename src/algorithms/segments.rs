//! Shares a sequence out for work that must keep its order.
//!
//! A *team* goes through one segment from its start to its end, a row of neighbours at a time, and passes values between
//! its lanes. On a GPU a team is a subgroup. On a device that runs a whole group on one thread it is a group: of one
//! item where the data decide on addresses, and otherwise of one vector's lanes.

use super::support::group_size;
use super::tiles::STEPS;
use crate::prelude::*;
use crate::{Grouped, Queue};

/// How many rows a team loads before it works on them, so that their latencies overlap.
pub const BATCH: usize = 8;
/// The most lanes of a subgroup, which it also has on a device with no instructions for them.
pub const MOST_LANES: usize = 32;
/// The lanes of a team that a processor holds in one vector.
const VECTOR_LANES: usize = 8;
/// The most teams in a group.
const TEAMS: usize = 8;
/// A segment of a subgroup has this many batches. Longer ones would leave a GPU idle at a million elements.
const SUBGROUP_BATCHES: usize = 4;
/// The length of a lone item's segment, which dwarfs the cost of starting it.
const LONE_SEGMENT: usize = 4096;

/// The teams of a device.
#[derive(Clone, Copy)]
pub struct Teams {
    pub lanes: usize,
    pub per_group: usize,
    /// The length of a segment.
    pub segment: usize,
}

impl Teams {
    pub fn of(queue: &Queue) -> Self {
        let (limits, size) = (&queue.description().limits, group_size(queue));
        if limits.runs_rows {
            return Self { lanes: 1, per_group: 1, segment: LONE_SEGMENT.min(size * STEPS as usize) };
        }
        let lanes = limits.subgroup_size.unwrap_or(MOST_LANES).min(size);
        let segment = (SUBGROUP_BATCHES * BATCH * lanes).min(size * STEPS as usize);
        Self { lanes, per_group: TEAMS.min(size / lanes), segment }
    }

    /// As [`of`](Self::of), for work that only passes values between fixed lanes, which a processor's vectors do well.
    pub fn in_lanes(queue: &Queue) -> Self {
        let teams = Self::of(queue);
        if teams.lanes == 1 { Self { lanes: VECTOR_LANES.min(group_size(queue)), ..teams } } else { teams }
    }

    pub fn group_size(self) -> usize {
        self.lanes * self.per_group
    }

    /// How many places the teams of one group take.
    pub fn tile(self) -> usize {
        self.segment * self.per_group
    }

    /// The launch for a sequence, and its argument.
    pub fn share(self, len: usize) -> (Grouped<usize, 1>, Segments) {
        let space = (len.div_ceil(self.tile()) * self.group_size()).group(self.group_size());
        (space, Segments { len: len as isize, segment: self.segment as isize })
    }
}

/// The places `0..len` in segments.
#[derive(Clone, Copy, DeviceType)]
pub struct Segments {
    len: isize,
    segment: isize,
}

/// An item's part in its team's work.
#[derive(Clone, Copy, DeviceType)]
pub struct Team {
    pub lane: isize,
    pub lanes: isize,
    /// Its place in the group, and how many teams that has.
    pub place: isize,
    pub per_group: isize,
    /// The segment's number, and its first place.
    pub number: isize,
    start: isize,
    /// How many places the group has.
    pub tile_len: isize,
    segment: isize,
    len: isize,
}

#[device]
impl Segments {
    /// How many places a whole group takes.
    pub fn tile(self, item: Item) -> isize {
        (item.group_size() / item.native_subgroup().size()).max(1) * self.segment
    }

    pub fn team(self, item: Item) -> Team {
        let (subgroup, size) = (item.native_subgroup(), item.group_size());
        let (lanes, is_only) = (size.min(subgroup.size()), size <= subgroup.size());
        let (place, lane) = if is_only { (0, item.local_position()) } else { (subgroup.index(), subgroup.lane()) };
        let per_group = size / lanes;
        let (number, tile) = (item.group_position() * per_group + place, self.tile(item));
        let tile_len = tile.min(self.len - item.group_position() * tile);
        let start = number * self.segment;
        Team { lane, lanes, place, per_group, number, start, tile_len, segment: self.segment, len: self.len }
    }
}

/// An item's place in one row of its team.
#[derive(Clone, Copy, DeviceType)]
pub struct Row {
    pub place: isize,
    /// Whether the sequence has the place.
    pub is_inside: bool,
}

#[device]
impl Team {
    /// Calls `visit` on each row in turn, in every item of the group, with the value that the item has there.
    ///
    /// An item whose place is not inside gets some other place's value.
    pub fn sweep<T: Copy>(self, value: impl Fn(isize) -> T, mut visit: impl FnMut(Row, T)) {
        let span = BATCH as isize * self.lanes;
        let batches = (self.tile_len - (self.per_group - 1) * self.segment).max(0) / span;
        for batch in 0..batches {
            // The bound changes nothing, but shows that no access needs a check.
            let first = (self.start + batch * span).min(self.len - span) + self.lane;
            let values: [T; BATCH] = std::array::from_fn(|row| value(first + row as isize * self.lanes));
            #[unroll]
            for (row, value) in values.into_iter().enumerate() {
                let place = first + row as isize * self.lanes;
                visit(Row { place, is_inside: true }, value);
            }
        }
        self.sweep_from(batches * BATCH as isize, value, visit);
    }

    /// As [`sweep`](Self::sweep), from some row on and one row at a time. It makes less code.
    pub fn sweep_from<T>(self, row: isize, value: impl Fn(isize) -> T, mut visit: impl FnMut(Row, T)) {
        for row in row..(self.tile_len.min(self.segment) + self.lanes - 1) / self.lanes {
            let wanted = self.start + row * self.lanes + self.lane;
            let (place, is_inside) = (wanted.min(self.len - 1), self.lanes == 1 || wanted < self.len);
            visit(Row { place, is_inside }, value(place));
        }
    }

    /// What comes before the segment, given the inclusive scan of the segments' totals.
    pub fn offset<T: Element>(self, ends: Option<&View<T>>, nothing: T) -> T {
        match ends {
            Some(ends) if ends.contains(self.number - 1) => ends[self.number - 1],
            _ => nothing,
        }
    }

    /// How many of some lanes, given as bits, come before the item's.
    pub fn count_before(self, lanes: u32) -> u32 {
        (lanes & ((1 << self.lane as u32) - 1)).count_ones()
    }
}
