//! Boxes: offsets, groups, ranks and sizes.

use ka::ErrorKind::{InvalidArgument, Unsupported};
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;

/// All that an item knows of itself.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
pub struct Seen<const N: usize> {
    pub visits: u8,
    pub global: [isize; N],
    pub local: [isize; N],
    pub group: [isize; N],
    pub shapes: [[isize; N]; 3],
    pub numbers: [isize; 4],
}

#[kernel]
pub fn look<const N: usize>(item: Item<N>, seen: &mut View<Seen<N>>) {
    record(item, seen);
}

#[device]
pub fn record<const N: usize>(item: Item<N>, seen: &mut View<Seen<N>>) {
    seen[item.position()] = Seen {
        visits: seen[item.position()].visits + 1,
        global: item.global(),
        local: item.local(),
        group: item.group(),
        shapes: [item.extent(), item.group_shape(), item.group_counts()],
        numbers: [item.count(), item.group_size(), item.local_position(), item.group_position()],
    };
}

/// What the item at a position must see, given its global index from its coordinate.
pub fn expected<const N: usize>(
    position: usize,
    extent: [usize; N],
    shape: [usize; N],
    global: impl Fn([isize; N]) -> [isize; N],
) -> Seen<N> {
    let [extent, shape] = [extent, shape].map(|axes| axes.map(|size| size as isize));
    let at: [isize; N] =
        std::array::from_fn(|axis| position as isize / extent[axis + 1..].iter().product::<isize>() % extent[axis]);
    let each = |f: fn(isize, isize) -> isize, a: [isize; N]| std::array::from_fn(|axis| f(a[axis], shape[axis]));
    let (local, group, counts) = (each(|a, b| a % b, at), each(|a, b| a / b, at), each(|a, b| (a + b - 1) / b, extent));
    let place = |at: [isize; N], shape: [isize; N]| (0..N).fold(0, |place, axis| place * shape[axis] + at[axis]);
    let numbers = [extent.iter().product(), shape.iter().product(), place(local, shape), place(group, counts)];
    Seen { visits: 1, global: global(at), local, group, shapes: [extent, shape, counts], numbers }
}

fn check_box<const N: usize>(device: &Device, region: Region<N>, group: Option<[usize; N]>) -> ka::Result<()> {
    let mut seen = device.zeros([region.shape().iter().product()])?;
    match group {
        Some(group) => device.launch(region.group(group), look(&mut seen))?,
        None => device.launch(region, look(&mut seen))?,
    };
    let seen = seen.to_vec()?;
    let shape = group.unwrap_or(seen[0].shapes[1].map(|size| size as usize));
    for (position, seen) in seen.iter().enumerate() {
        let global = |at: [isize; N]| std::array::from_fn(|axis| at[axis] + region.origin()[axis]);
        assert_eq!(*seen, expected(position, region.shape(), shape, global), "in {region:?}");
    }
    Ok(())
}

#[test]
fn offset_launch_visits_exactly_its_box() {
    #[kernel]
    fn visit(item: Item<2>, visits: &mut View<u32, 2>) {
        visits[item.global()] += 1;
    }
    on_each_device(|device| {
        let mut visits = device.zeros([7, 7])?.with_origin([-2, -3]);
        device.launch(Region::new([3, 3]).offset([0, -1]).group([2, 2]), visit(&mut visits))?;
        let visits = visits.read()?;
        for (j, i) in visits.axis(0).flat_map(|j| visits.axis(1).map(move |i| (j, i))) {
            assert_eq!(visits[[j, i]], u32::from((0..3).contains(&j) && (-1..2).contains(&i)), "at {j}, {i}");
        }
        Ok(())
    });
}

#[test]
fn every_query_is_right_in_groups_that_do_not_divide_the_space() {
    on_each_device(|device| {
        check_box(device, Region::new([]), None)?;
        check_box(device, Region::new([13]).offset([-20]), Some([8]))?;
        check_box(device, Region::new([1000]).offset([1 << 40]), None)?;
        check_box(device, Region::new([7, 45]).offset([3, -9]), Some([3, 16]))?;
        check_box(device, Region::new([70, 1]).offset([isize::MIN, isize::MAX - 1]), None)?;
        check_box(device, Region::new([130, 3, 5]).offset([-1, 0, 1]), Some([100, 1, 2]))?;
        check_box(device, Region::new([3, 5, 2, 7]).offset([1, -2, 3, -4]), Some([2, 2, 1, 3]))?;
        check_box(device, Region::new([2, 1, 7, 3, 4]), None)?;
        check_box(device, Region::new([2, 3, 5, 3, 2, 3]).offset([9, 8, -7, 6, 5, -4]), Some([1, 2, 2, 1, 2, 2]))
    });
}

#[kernel]
fn count_visits<const N: usize>(item: Item<N>, visits: &mut View<u32, N>) {
    visits[item.global()] += item.position() as u32 + 1;
}

fn check_visits<const N: usize>(device: &Device, shape: [usize; N], group: [usize; N]) -> ka::Result<()> {
    let mut visits = device.zeros(shape)?.with_origin([-5; N]);
    device.launch(visits.region().group(group), count_visits(&mut visits))?;
    assert!(visits.to_vec()?.into_iter().eq(1..=visits.len() as u32), "in {shape:?}");
    Ok(())
}

#[test]
fn no_size_depends_on_the_grid_limits() {
    on_each_device(|device| {
        check_visits(device, [65_535 * 64 + 1], [64])?;
        check_visits(device, [65_537, 2], [1, 2])?;
        check_visits(device, [140_001, 1, 2], [2, 1, 1])?;
        check_visits(device, [3, 301, 257, 1, 1], [1; 5])?;
        check_visits(device, [2, 65_536, 1, 1], [1; 4])
    });
}

#[test]
fn the_last_of_three_billion_items_runs() {
    #[kernel]
    fn flag_last(item: Item, flag: &mut View<u64>) {
        if item.position() == item.count() - 1 {
            flag[0] = item.global()[0] as u64;
        }
    }
    on_each_device(|device| {
        // Software drivers take minutes over it.
        let is_slow = device.description().kind == ka::backend::DeviceKind::Software;
        if !is_slow || std::env::var_os("KA_TEST_HUGE").is_some() {
            let mut flag = device.zeros([1])?;
            device.launch(3_000_000_000_u64, flag_last(&mut flag))?;
            assert_eq!(flag.to_vec()?, [2_999_999_999]);
        }
        Ok(())
    });
}

#[test]
fn spaces_are_written_in_any_integer_type() {
    on_each_device(|device| {
        let mut visits = device.zeros([4])?.with_origin([-1]);
        device.launch(1_u8, count_visits(&mut visits))?;
        device.launch(-1_i64..1, count_visits(&mut visits))?;
        device.launch([1_usize..=2], count_visits(&mut visits))?;
        assert_eq!(visits.to_vec()?, [1, 3, 1, 2]);
        let mut one = device.zeros([])?;
        device.launch((), count_visits(&mut one))?;
        assert_eq!(one.to_vec()?, [1]);
        Ok(())
    });
}

#[test]
#[allow(clippy::reversed_empty_ranges)]
fn an_empty_space_does_nothing() {
    on_each_device(|device| {
        let (mut visits, mut none) = (device.zeros([2, 2])?, device.zeros([3, 0])?);
        device.launch([0, 2], count_visits(&mut visits))?;
        device.launch([0..2, 5..2], count_visits(&mut visits))?;
        device.launch([i64::MAX, 0], count_visits(&mut visits))?;
        device.launch(&device.index_list::<2>(&[[0; 2]; 0])?, count_visits(&mut visits))?;
        device.launch(none.region(), count_visits(&mut none))?;
        assert_eq!((visits.to_vec()?, none.to_vec()?), (vec![0; 4], vec![]));
        device.synchronize()
    });
}

#[test]
fn bad_spaces_and_groups_are_errors() {
    #[kernel(group = [2, 4])]
    fn fixed(item: Item<2>, sizes: &mut View<isize, 2>) {
        sizes[item.global()] = item.group_size();
    }
    on_each_device(|device| {
        let (mut visits, mut sizes) = (device.zeros([2, 2])?, device.zeros([1, 1])?);
        assert_error(device.launch([-1, 2], count_visits(&mut visits)), InvalidArgument, &["-1 items"]);
        assert_error(device.launch([1_u64 << 32; 2], count_visits(&mut visits)), InvalidArgument, &["more items"]);
        assert_error(device.launch([1, u64::MAX], count_visits(&mut visits)), InvalidArgument, &["does not fit"]);
        assert_error(device.launch([2, 2].group([0, 1]), count_visits(&mut visits)), InvalidArgument, &["no items"]);
        assert_error(
            device.launch([2, 2].group([usize::MAX; 2]), count_visits(&mut visits)),
            Unsupported,
            &["more than"],
        );
        assert_error(device.launch([1; 7], count_visits(&mut device.zeros([1; 7])?)), Unsupported, &["7 axes"]);
        assert_error(device.launch([1, 1].group([4, 2]), fixed(&mut sizes)), InvalidArgument, &["[2, 4]", "[4, 2]"]);
        device.launch([1, 1], fixed(&mut sizes))?;
        assert_eq!((visits.to_vec()?, sizes.to_vec()?), (vec![0; 4], vec![8]));
        Ok(())
    });
}
