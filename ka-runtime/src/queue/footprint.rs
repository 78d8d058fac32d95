//! Which elements of an array a view has, and whether two views have one in common.

use smallvec::SmallVec;

/// How many sums are tried before two views are taken to overlap. Boxes of one array need a few for each axis.
const MOST_TRIES: u32 = 512;

/// A set of an array's elements.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Footprint {
    Nothing,
    /// The lowest element's number, and the distance between neighbours and the number of steps on each axis.
    Lattice(usize, SmallVec<[(usize, usize); 3]>),
    Everything,
}

/// A distance, taken any number of times from `least` to `most`.
struct Term {
    stride: i128,
    least: i128,
    most: i128,
}

impl Footprint {
    /// That of a view, from the number of its first element and each axis's extent and stride.
    pub fn of(first: usize, axes: impl Iterator<Item = (usize, isize)>) -> Self {
        let (mut lowest, mut lattice) = (first, SmallVec::new());
        for (extent, stride) in axes {
            let Some(steps) = extent.checked_sub(1) else { return Self::Nothing };
            if steps > 0 && stride != 0 {
                lowest = lowest.wrapping_add_signed(stride.min(0).wrapping_mul(steps as isize));
                lattice.push((stride.unsigned_abs(), steps));
            }
        }
        Self::Lattice(lowest, lattice)
    }

    /// The elements from the lowest to the highest of a lattice.
    pub fn span(&self) -> Option<std::ops::Range<usize>> {
        let Self::Lattice(lowest, axes) = self else { return None };
        Some(*lowest..lowest + 1 + axes.iter().map(|(stride, steps)| stride * steps).sum::<usize>())
    }

    /// Whether it is sure to have all that another has.
    pub fn covers(&self, other: &Self) -> bool {
        *self == Self::Everything || self == other
    }

    /// Whether they have an element in common, or it is too hard to tell.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (Self::Lattice(ours, our_axes), Self::Lattice(theirs, their_axes)) = (self, other) else {
            return *self != Self::Nothing && *other != Self::Nothing;
        };
        // They do if our steps, less theirs, can sum to the distance between the lowest elements.
        let forth = our_axes.iter().map(|&(stride, steps)| (stride, 0, steps as i128));
        let back = their_axes.iter().map(|&(stride, steps)| (stride, -(steps as i128), 0));
        let mut terms = SmallVec::<[Term; 6]>::new();
        for (stride, least, most) in forth.chain(back) {
            match terms.iter_mut().find(|term| term.stride == stride as i128) {
                Some(term) => (term.least, term.most) = (term.least + least, term.most + most),
                None => terms.push(Term { stride: stride as i128, least, most }),
            }
        }
        terms.sort_unstable_by_key(|term| -term.stride);
        can_sum_to(*theirs as i128 - *ours as i128, &terms, &mut { MOST_TRIES })
    }
}

fn can_sum_to(sum: i128, terms: &[Term], tries: &mut u32) -> bool {
    let Some((term, rest)) = terms.split_first() else { return sum == 0 };
    let (low, high) = rest
        .iter()
        .fold((0, 0), |(low, high), other| (low + other.least * other.stride, high + other.most * other.stride));
    let (least, most) = (-(high - sum).div_euclid(term.stride), (sum - low).div_euclid(term.stride));
    (least.max(term.least)..=most.min(term.most)).any(|times| {
        *tries = tries.saturating_sub(1);
        *tries == 0 || can_sum_to(sum - times * term.stride, rest, tries)
    })
}

#[cfg(test)]
mod tests {
    use super::Footprint;

    #[test]
    fn stepped_boxes_of_one_array_overlap_just_where_they_share_an_element() {
        let (mut random, mut overlapping) = (fastrand::Rng::with_seed(3), 0);
        let mut view = || {
            let (mut first, mut axes, mut elements) = (0, Vec::new(), vec![0_isize]);
            for (size, stride) in [(5_isize, 42), (6, 7), (7, 1)] {
                let (start, step) = (random.isize(0..size), [1, 1, 2, 3, -1, -2][random.usize(..6)]);
                let on_axis: Vec<isize> =
                    (0..random.isize(1..8)).map(|n| start + n * step).take_while(|at| (0..size).contains(at)).collect();
                first += (start * stride) as usize;
                axes.push((on_axis.len(), step * stride));
                elements = elements.iter().flat_map(|sum| on_axis.iter().map(move |at| sum + at * stride)).collect();
            }
            (Footprint::of(first, axes.into_iter()), elements)
        };
        for _ in 0..5000 {
            let ((ours, our_elements), (theirs, their_elements)) = (view(), view());
            let share = our_elements.iter().any(|element| their_elements.contains(element));
            assert_eq!(ours.overlaps(&theirs), share, "{our_elements:?} and {their_elements:?}");
            overlapping += usize::from(share);
        }
        assert!((500..4500).contains(&overlapping));
    }

    #[test]
    fn the_face_of_a_large_block_is_apart_from_its_interior() {
        let part = |first, extents: [usize; 3]| Footprint::of(first, extents.into_iter().zip([1 << 20, 1 << 10, 1]));
        let interior = part((1 << 20) + (1 << 10) + 1, [1022; 3]);
        assert!(!interior.overlaps(&part(0, [1024, 1024, 1])) && interior.overlaps(&part(1, [1024, 1024, 1])));
    }
}
