//! The passes of the radix sort, lowest digit first.
//!
//! A pass counts the digits of each tile, and scans those counts to find where each tile's keys of each digit go. A group
//! then sorts its tile by the digit in shared memory, so that it writes runs of neighbours.

use super::keys::SortKey;
use super::scan::{Prefix, running_counts};
use super::segments::{BATCH, Segments, Team, Teams};
use super::support::NamedQueue;
use crate::prelude::*;
use crate::{Integer, Queue, Result};

const DIGIT_BITS: u32 = 8;
const DIGITS: isize = 1 << DIGIT_BITS;
/// The keys of a tile on a GPU. More would leave a compute unit too few groups.
const GROUP_TILE: usize = 4096;
/// The keys of a lone item's tile. They stay in the second-level cache, and make runs of several cache lines.
const LONE_TILE: usize = 16_384;
/// The most shared memory that the scan over a group takes, for each item.
const SCAN_BYTES: usize = 32;

/// Values that move with their keys.
#[derive(DeviceType)]
pub struct Payload<'a, V: Element> {
    pub to: &'a mut View<V>,
    pub from: &'a View<V>,
}

/// For each digit and then each tile: how many keys it has, and where they start in the result.
#[derive(Clone, Copy, DeviceType)]
struct Table<'a> {
    counts: &'a View<u32>,
    starts: &'a View<u32>,
}

#[device]
fn digit<K: SortKey>(key: K, shift: u32) -> isize {
    // With its sign bit turned, a signed rank has its digits in order too.
    ((key.rank() ^ K::Rank::MIN) >> shift).cast::<u8>() as isize
}

/// Calls `visit` on the item's share of the digits. The shares are in the order of the items.
#[device]
fn for_own_digits(item: Item, mut visit: impl FnMut(isize)) {
    let share = DIGITS / item.group_size();
    for step in 0..share {
        visit(item.local_position() * share + step);
    }
}

#[device]
fn count_segment<K: SortKey>(team: Team, counts: &mut View<u32, 2>, row: isize, keys: &View<K>, shift: u32) {
    team.sweep(
        |place| digit(keys[place], shift),
        |place, digit| {
            atomic_add(&mut counts[[row, digit]], place.is_inside as u32);
        },
    );
}

#[kernel]
fn count_digits<K: SortKey>(item: Item, counts: &mut View<u32>, keys: &View<K>, segments: Segments, shift: u32) {
    let (own, [tiles]) = (item.shared::<u32, 2>([1, DIGITS]), item.group_counts());
    count_segment(segments.team(item), own, 0, keys, shift);
    item.barrier();
    for_own_digits(item, |digit| counts[digit * tiles + item.group_position()] = own[[0, digit]]);
}

/// Takes the next places of a digit for the lanes that have it, in their order.
#[device]
fn claim(item: Item, team: Team, next: &mut u32, digit: isize, has_key: bool) -> u32 {
    let subgroup = item.native_subgroup();
    let mut peers = subgroup.ballot(has_key) as u32;
    if team.lanes > 1 {
        #[unroll]
        for bit in 0..DIGIT_BITS {
            let is_set = digit >> bit & 1 != 0;
            peers &= subgroup.ballot(is_set) as u32 ^ if is_set { 0 } else { u32::MAX };
        }
    }
    let before = team.count_before(peers);
    let first = if has_key && before == 0 { atomic_add(next, peers.count_ones()) } else { 0 };
    subgroup.shuffle(first, peers.trailing_zeros() as isize) + before
}

#[kernel]
fn move_keys<K: SortKey, V: Element>(
    item: Item,
    out: &mut View<K>,
    keys: &View<K>,
    mut payload: Option<Payload<V>>,
    table: Option<Table>,
    segments: Segments,
    shift: u32,
) {
    let (team, [tiles]) = (segments.team(item), item.group_counts());
    let entry = |digit: isize| digit * tiles + item.group_position();
    let next = item.shared::<u32, 2>([team.per_group, DIGITS]);
    match table {
        Some(table) if team.per_group == 1 => {
            for_own_digits(item, |digit| next[[0, digit]] = table.counts[entry(digit)])
        }
        _ => count_segment(team, next, team.place, keys, shift),
    }
    item.barrier();

    // The counts become places in the sorted tile, and `jumps` takes those to places in the result.
    let (jumps, mut own) = (item.shared_uninit::<u32, 1>([DIGITS]), 0);
    for_own_digits(item, |digit| own += (0..team.per_group).map(|row| next[[row, digit]]).sum::<u32>());
    let mut place = item.group_scan_exclusive(own, |a, b| a + b).unwrap_or(0);
    for_own_digits(item, |digit| {
        if let Some(table) = table {
            jumps[digit] = table.starts[entry(digit)].wrapping_sub(place);
        }
        for row in 0..team.per_group {
            place += std::mem::replace(&mut next[[row, digit]], place);
        }
    });
    item.barrier();

    let sorted = item.shared_uninit::<K, 1>([segments.tile(item)]);
    let sources = item.shared_uninit::<u32, 1>([if payload.is_some() { segments.tile(item) } else { 0 }]);
    team.sweep_from(
        0,
        |place| keys[place],
        |row, key| {
            let digit = digit(key, shift);
            let to = claim(item, team, &mut next[[team.place, digit]], digit, row.is_inside);
            if row.is_inside & ((to as usize) < sorted.len()) {
                sorted[to] = key;
                if payload.is_some() {
                    sources[to] = row.place as u32;
                }
            }
        },
    );
    item.barrier();

    for round in 0..(team.tile_len + item.group_size() - 1) / item.group_size() {
        let from = round * item.group_size() + item.local_position();
        if item.group_size() == 1 || from < team.tile_len {
            let key = sorted[from];
            let to = table.map_or(0, |_| jumps[digit(key, shift)]).wrapping_add(from as u32);
            // These tests always pass. They stand in for checks, with which every meeting would cost more.
            if (to as usize) < out.len() {
                out[to] = key;
                if let Some(payload) = &mut payload
                    && let source = sources[from]
                    && (source as usize) < payload.from.len()
                {
                    payload.to[to] = payload.from[source];
                }
            }
        }
    }
}

/// The largest teams whose tile of keys, with the places that they come from, fits in shared memory.
fn teams_for<K>(queue: &Queue) -> Teams {
    let (mut teams, room) = (Teams::of(queue), queue.description().limits.max_shared_bytes);
    teams.segment = if teams.lanes == 1 { LONE_TILE } else { GROUP_TILE / teams.per_group };
    let bytes = |teams: Teams| {
        let counters = (teams.per_group + 1) * DIGITS as usize * size_of::<u32>();
        counters + teams.tile() * (size_of::<K>().max(4) + size_of::<u32>()) + teams.group_size() * SCAN_BYTES
    };
    while bytes(teams) > room && teams.tile() > BATCH * teams.lanes {
        if teams.per_group > 1 { teams.per_group /= 2 } else { teams.segment /= 2 }
    }
    teams
}

/// The shift of each pass.
pub fn passes<K: SortKey>() -> impl ExactSizeIterator<Item = u32> {
    (0..K::Rank::BITS).step_by(DIGIT_BITS as usize)
}

/// Sorts keys into `out` by one digit, and keeps the order of those that share it.
pub fn sort_by_digit<K: SortKey, V: Element>(
    queue: &NamedQueue,
    out: &mut View<K>,
    keys: &View<K>,
    payload: Option<Payload<V>>,
    shift: u32,
) -> Result<()> {
    let teams = teams_for::<K>(queue);
    let ((space, segments), tiles) = (teams.share(keys.len()), keys.len().div_ceil(teams.tile()));
    if tiles <= 1 {
        return queue.launch(space, move_keys(out, keys, payload, None, segments, shift));
    }
    let mut counts = queue.uninit([DIGITS as usize * tiles])?;
    queue.launch(space, count_digits(&mut counts, keys, segments, shift))?;
    let starts = running_counts(queue, &counts, Prefix::Exclusive)?;
    let table = Table { counts: &counts, starts: &starts };
    queue.launch(space, move_keys(out, keys, payload, Some(table), segments, shift))
}
