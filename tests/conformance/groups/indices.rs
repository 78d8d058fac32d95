//! Indices where groups are real.

use ka::ErrorKind::Fault;
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;
use crate::spaces::{Seen, expected, record};

/// As `look`, and each item also tells how many of its group exist.
#[kernel(partial_groups)]
fn look_together<const N: usize>(item: Item<N>, seen: &mut View<Seen<N>>, members: &mut View<u32>) {
    let count = item.shared::<u32, 1>([1]);
    atomic_add(&mut count[0], 1);
    item.barrier();
    record(item, seen);
    members[item.position()] = count[0];
}

fn check<const N: usize>(
    device: &Device,
    space: impl IndexSpace<N>,
    (extent, shape): ([usize; N], Option<[usize; N]>),
    global: impl Fn(usize, [isize; N]) -> [isize; N],
) -> ka::Result<()> {
    let count = extent.iter().product();
    let (mut seen, mut members) = (device.zeros([count])?, device.zeros([count])?);
    match shape {
        Some(shape) => device.launch(space.group(shape), look_together(&mut seen, &mut members))?,
        None => device.launch(space, look_together(&mut seen, &mut members))?,
    };
    let (seen, members) = (seen.to_vec()?, members.to_vec()?);
    let shape = shape.unwrap_or(seen[0].shapes[1].map(|size| size as usize));
    for (position, (seen, members)) in seen.iter().zip(members).enumerate() {
        assert_eq!(*seen, expected(position, extent, shape, |at| global(position, at)), "in {extent:?}");
        let existing = (0..N).map(|axis| shape[axis].min(extent[axis] - seen.group[axis] as usize * shape[axis]));
        assert_eq!(members as usize, existing.product::<usize>(), "in the group of {seen:?}");
    }
    Ok(())
}

fn check_box<const N: usize>(device: &Device, extent: [usize; N], shape: Option<[usize; N]>) -> ka::Result<()> {
    let offset = std::array::from_fn(|axis| 5 - 3 * axis as isize);
    check(device, Region::new(extent).offset(offset), (extent, shape), |_, at| {
        std::array::from_fn(|axis| at[axis] + offset[axis])
    })
}

#[test]
fn every_query_is_right_in_boxes_of_every_rank() {
    on_each_device(|device| {
        check_box(device, [], None)?;
        check_box(device, [300], None)?;
        check_box(device, [13], Some([8]))?;
        check_box(device, [7, 45], None)?;
        check_box(device, [7, 45], Some([3, 16]))?;
        check_box(device, [7, 5], Some([4, 1]))?;
        check_box(device, [5, 6, 7], None)?;
        check_box(device, [5, 6, 7], Some([2, 4, 3]))?;
        check_box(device, [130, 3, 5], Some([100, 1, 2]))?;
        check_box(device, [3, 5, 2, 7], Some([2, 2, 1, 3]))?;
        check_box(device, [3, 5, 2, 7], Some([1, 1, 1, 4]))?;
        check_box(device, [2, 1, 7, 3, 4], None)?;
        check_box(device, [3, 2, 7, 3, 4], Some([2, 1, 3, 1, 1]))?;
        check_box(device, [2, 3, 5, 3, 2, 3], None)?;
        check_box(device, [2, 3, 5, 3, 2, 3], Some([1, 2, 2, 1, 2, 2]))
    });
}

#[test]
fn every_query_is_right_on_lists() {
    let runs: Vec<[isize; 2]> = (0..9).flat_map(|row| (-row..9).map(move |i| [-row, i])).collect();
    let scattered: Vec<[isize; 1]> = (0..70).map(|i| [i * i - (1 << 40)]).collect();
    on_each_device(|device| {
        check(device, &device.index_list(&runs)?, ([1, runs.len()], Some([1, 24])), |position, _| runs[position])?;
        check(device, &device.index_list(&scattered)?, ([70], None), |position, _| scattered[position])
    });
}

#[test]
fn groups_are_not_cut_when_the_grid_is() {
    #[kernel]
    fn run(item: Item<3>, out: &mut View<isize>) {
        out[item.position()] = item.group_reduce(item.group_position(), |a, b| a + b) + item.local()[0];
    }
    on_each_device(|device| {
        let mut out = device.zeros([2 * 65_537])?;
        device.launch([2 * 65_537, 1, 1].group([2, 1, 1]), run(&mut out))?;
        assert!(out.to_vec()?.into_iter().eq(0..2 * 65_537));
        Ok(())
    });
}

#[test]
fn whole_groups_run_their_spare_items() {
    #[kernel(whole_groups, group = [2, 4])]
    fn run(item: Item<2>, out: &mut View<(bool, bool), 2>) {
        out[item.global()] = (item.is_spare(), item.position() >= item.count());
    }
    #[kernel(whole_groups, group = 4)]
    fn listed(item: Item, out: &mut View<isize>, asks: bool) {
        out[item.local()[0] + 4 * item.group()[0]] = if !item.is_spare() || asks { item.global()[0] } else { -1 };
    }
    on_each_device(|device| {
        let mut out = device.zeros([4, 8])?.with_origin([1, -1]);
        device.launch([1..4, -1..4], run(&mut out))?;
        assert!(out.to_vec()?.into_iter().eq((0..32).map(|n| n / 8 == 3 || n % 8 >= 5).map(|spare| (spare, spare))));

        let (list, mut out) = (device.index_list(&[9, 7, 5, 3, 1])?, device.zeros([8])?);
        device.launch(&list, listed(&mut out, false))?;
        assert_eq!(out.to_vec()?, [9, 7, 5, 3, 1, -1, -1, -1]);
        device.launch(&list, listed(&mut out, true))?;
        assert_error(device.synchronize(), Fault, &["a spare item has no index"]);
        Ok(())
    });
}
