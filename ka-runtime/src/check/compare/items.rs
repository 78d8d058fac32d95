//! The items of a launch, as the host counts them.

use crate::item::ItemPlace;
use crate::lower::Edges;
use crate::space::{MAX_RANK, Pattern, Shape, Space};
use crate::types::zeroed_vec;
use crate::{Result, bail};

pub(super) struct Items<'a> {
    space: Space<'a>,
    /// What all items have in common.
    common: ItemPlace,
    /// The size of the launch with its spare items.
    padded: [usize; MAX_RANK],
    pub count: usize,
    /// The bytes of a list's indices, and the size of each number.
    list: Option<(Vec<u8>, usize)>,
}

impl<'a> Items<'a> {
    pub fn new(space: &Space<'a>, group: Shape, edges: Edges) -> Result<Self> {
        if group.contains(&0) {
            bail!(InvalidArgument, "its groups have no items");
        }
        let may_be_spare = edges == Edges::WholeGroups;
        let padded: [usize; MAX_RANK] = std::array::from_fn(|axis| {
            (space.extent[axis] as usize).next_multiple_of(if may_be_spare { group[axis] } else { 1 })
        });
        let common = ItemPlace {
            extent: space.extent.map(|extent| extent as isize),
            group_shape: group.map(|size| size as isize),
            is_listed: space.is_listed(),
            may_be_spare,
            ..ItemPlace::default()
        };
        let list = space.list.map(|list| -> Result<_> {
            let list = list.plain(space.rank)?;
            let size = list.form.ty.size() as usize;
            let mut bytes = zeroed_vec(list.len * space.rank * size)?;
            // SAFETY: these are the list's bytes, which nothing writes once it is made.
            unsafe { list.memory.queue.backend().read(list.memory.memory(), 0, &mut bytes) }?;
            Ok((bytes, size))
        });
        let count = padded.into_iter().fold(1, usize::saturating_mul);
        Ok(Self { space: *space, common, padded, count, list: list.transpose()? })
    }

    pub fn rank(&self) -> usize {
        self.space.rank
    }

    /// The item with this number in row-major order, before any [`Mapping`](crate::Mapping).
    pub fn place(&self, mut number: usize) -> ItemPlace {
        let (space, mut place, position) = (&self.space, self.common, number);
        let mut axis = space.rank;
        while axis > 0 {
            axis -= 1;
            let coordinate = (number % self.padded[axis]) as i64;
            number /= self.padded[axis];
            place.coordinate[axis] = coordinate as isize;
            place.global[axis] = space.first[axis].wrapping_add(coordinate.wrapping_mul(space.step(axis))) as isize;
        }
        if !place.is_listed || position >= space.count() {
            return place;
        }
        if let Some((bytes, size)) = &self.list {
            let numbers = bytes[position * space.rank * size..].chunks(*size).take(space.rank);
            for (global, number) in place.global.iter_mut().zip(numbers) {
                let bits = number.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
                *global = if *size == 4 { bits as i32 as isize } else { bits as isize };
            }
        } else if let Some(Pattern::Shell(axes)) = space.pattern {
            // While the earlier axes cross the hole, a step along this one may pass a ring in place of a slab.
            let (mut rest, mut crosses) = (position as i64, true);
            for (number, axis) in axes[..space.rank].iter().enumerate() {
                let [enters, leaves] = axis.crossing();
                if crosses && rest >= leaves {
                    (rest, crosses) = (rest + axis.hole * (axis.slab - axis.ring), false);
                }
                crosses &= rest >= enters;
                let (start, within, size) =
                    if crosses { (axis.before, rest - enters, axis.ring) } else { (0, rest, axis.slab) };
                place.global[number] = (space.first[number] + start + within / size) as isize;
                rest = within % size;
            }
        }
        place
    }

    /// The item that the kernel sees, unless the space's mapping skips it. This runs the user's code.
    pub fn mapped(&self, place: ItemPlace) -> Option<ItemPlace> {
        let Some(mapping) = self.space.mapping else { return Some(place) };
        let is_inside = (0..self.space.rank).all(|axis| place.coordinate[axis] < place.extent[axis]);
        let global = if is_inside { mapping.index(place.coordinate) } else { None };
        (global.is_some() || place.may_be_spare).then_some(ItemPlace {
            global: global.unwrap_or_default(),
            is_listed: place.may_be_spare,
            is_skipped: global.is_none(),
            ..place
        })
    }
}
