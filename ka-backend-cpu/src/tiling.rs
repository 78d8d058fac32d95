//! Cuts a grid into the parts that threads fetch.

use crate::launch::Tile;

/// A band is this much of a plane's data, so that those of a few neighbouring planes stay in the second-level cache.
const BAND_BYTES: u64 = 96 << 10;
/// A few smaller planes than this stay in the last cache, and are best read without a break.
const LEAST_PLANE_BYTES: u64 = 2 << 20;
/// A part has at least this many planes of its band, for which it also reads their neighbours.
const LEAST_PLANES: u64 = 16;

/// A grid as parts of whole rows or, if it has too few of those, of pieces of single rows. Where planes are too large
/// for the cache, a part is a *band*: the same rows of successive planes.
pub struct Tiling {
    whole: Tile,
    cut: Cut,
    pub count: u64,
}

enum Cut {
    Rows { rows: u64, length: u64, pieces: u64 },
    Bands { rows: u64, planes: u64, stacks: u64 },
}

impl Tiling {
    /// Makes about `wanted` parts. Rows are cut at multiples of `grain`, and an item touches `item_bytes`.
    pub fn new(whole: Tile, grain: u64, item_bytes: u64, wanted: u64) -> Self {
        let (wanted, depth) = (wanted.max(1), whole.rows / whole.height);
        let row_bytes = whole.length().saturating_mul(item_bytes).max(1);
        let band = BAND_BYTES / row_bytes;
        if depth >= LEAST_PLANES && band >= 4 && row_bytes.saturating_mul(whole.height) >= LEAST_PLANE_BYTES {
            let bands = whole.height.div_ceil(band);
            let (rows, planes) =
                (whole.height.div_ceil(bands), depth.div_ceil(wanted.div_ceil(bands)).max(LEAST_PLANES));
            let stacks = depth.div_ceil(planes);
            let count = whole.height.div_ceil(rows) * stacks;
            if 4 * count >= wanted {
                return Self { whole, cut: Cut::Bands { rows, planes, stacks }, count };
            }
        }
        let rows = whole.rows.div_ceil(wanted);
        let length = whole.length().div_ceil(wanted.div_ceil(whole.rows)).next_multiple_of(grain);
        let pieces = whole.length().div_ceil(length);
        Self { whole, cut: Cut::Rows { rows, length, pieces }, count: whole.rows.div_ceil(rows) * pieces }
    }

    /// Calls `visit` on the tiles of a part, in the order of the grid.
    pub fn for_each_tile(&self, part: u64, mut visit: impl FnMut(&Tile)) {
        let Tile { end, rows: all_rows, height, .. } = self.whole;
        match self.cut {
            Cut::Rows { rows, length, pieces } => {
                let (row, start) = (part / pieces * rows, self.whole.start + part % pieces * length);
                let (end, rows) = (end.min(start + length), rows.min(all_rows - row));
                visit(&Tile { start, end, y: row % height, z: row / height, rows, height });
            }
            Cut::Bands { rows, planes, stacks } => {
                let (y, first) = (part / stacks * rows, part % stacks * planes);
                for z in first..(first + planes).min(all_rows / height) {
                    visit(&Tile { y, z, rows: rows.min(height - y), ..self.whole });
                }
            }
        }
    }
}
