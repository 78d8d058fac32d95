//! Arrays, views and transfers.

use ka::ErrorKind::InvalidArgument;
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;

#[test]
fn a_view_knows_its_box_on_the_host_and_in_a_kernel() {
    #[device]
    fn facts(view: &View<u8, 2>) -> ([usize; 3], [isize; 3], [bool; 4]) {
        let inside = [view.contains([-1, 12]), view.contains([1, 12]), view.contains([u64::MAX, 12]), view.is_empty()];
        (
            [view.len(), view.shape()[0], view.shape()[1]],
            [view.axis(1).start, view.axis(0).end, view.linear([0, 11])],
            inside,
        )
    }
    #[kernel]
    fn run(_item: Item<0>, out: &mut View<([usize; 3], [isize; 3], [bool; 4]), 0>, view: &View<u8, 2>) {
        out[[0; 0]] = facts(view);
    }
    on_each_device(|device| {
        let (mut out, array) = (device.zeros([])?, device.zeros([2, 3])?.with_origin([-1, 10]));
        device.launch((), run(&mut out, &array))?;
        assert_eq!(facts(&array), ([6, 2, 3], [10, 1, 4], [true, false, false, false]));
        assert_eq!(out.to_vec()?, [facts(&array)]);
        Ok(())
    });
}

#[test]
fn halves_of_one_array_are_read_and_written_at_once() {
    #[kernel]
    fn mirror(item: Item, second: &mut View<u8>, first: &View<u8>) {
        let [i] = item.global();
        second[i] = first[7 - i];
    }
    on_each_device(|device| {
        let mut bytes = device.upload(&[0, 1, 2, 3, 0, 0, 0, 9])?;
        let mut inner = bytes.slice_mut(1..7)?;
        let (first, mut second) = inner.split_mut(0, 4)?;
        device.launch(second.region(), mirror(&mut second, &first))?;
        assert_eq!(bytes.to_vec()?, [0, 1, 2, 3, 3, 2, 1, 9]);

        let (first, mut second) = bytes.split_mut(0, 5)?;
        device.launch(4..5, mirror(&mut second, &first))?;
        assert_error(device.synchronize(), ka::ErrorKind::Fault, &["index [4] is outside \"second\" (5..8)"]);
        Ok(())
    });
}

#[test]
fn parts_of_an_array_are_filled_written_copied_and_read() {
    on_each_device(|device| {
        let mut grid = device.zeros::<i16, 2>([3, 4])?.with_origin([-1, -1]);
        grid.slice_mut([-1..2, 0..1])?.fill(7)?;
        grid.slice_mut([0..2, 1..3])?.write(&[1, 2, 3, 4])?;
        grid.slice_mut([-1..0, 1..3])?.copy_from(&View::from_shaped([1, 2], &[-5, -6])?)?;
        assert_eq!(grid.to_vec()?, [0, 7, -5, -6, 0, 7, 1, 2, 0, 7, 3, 4]);
        let part = grid.slice([0..2, 0..2])?.read()?;
        assert_eq!((part.as_slice(), part[[1, 1]]), (&[7, 1, 7, 3][..], 3));

        let mut host = [0; 3];
        View::from_shaped_mut([3, 1], &mut host)?.copy_from(&grid.slice([-1..2, 2..3])?)?;
        assert_eq!(host, [-6, 2, 4]);
        Ok(())
    });
}

#[test]
fn bad_shapes_are_errors() {
    on_each_device(|device| {
        assert_error(device.upload_shaped([2, 3], &[0; 5]), InvalidArgument, &["6 elements", "5 values"]);
        assert_error(device.zeros::<u8, 2>([1 << 40; 2]), InvalidArgument, &["more elements"]);
        assert_error(device.zeros::<u64, 1>([1 << 62]), ka::ErrorKind::OutOfMemory, &["room"]);
        assert!(device.zeros::<u8, 1>([1 << 60]).is_err());
        let mut array = device.upload(&[1, 2, 3])?;
        assert_error(array.slice(2..4), InvalidArgument, &["does not lie in"]);
        assert_error(array.split_mut(1, 0), InvalidArgument, &["axis 1"]);
        assert_error(array.write(&[1]), InvalidArgument, &["3 elements"]);
        assert_error(array.copy_from(&View::from_slice(&[1])), InvalidArgument, &["another shape"]);
        assert_eq!(array.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn indexing_a_device_array_on_the_host_panics() {
    on_each_device(|device| {
        let array = device.upload(&[1])?;
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| array[0])).unwrap_err();
        assert!(panic.downcast_ref::<&str>().unwrap().contains("array.read()"));
        Ok(())
    });
}

#[test]
fn a_region_gives_an_array_its_indices() {
    let region = Region::new([2, 3]).offset([-1, 5]);
    assert_eq!(Vec::from_iter(region.indices()), [[-1, 5], [-1, 6], [-1, 7], [0, 5], [0, 6], [0, 7]]);
    assert_eq!((Region::new([]).indices().count(), Region::new([4, 0]).indices().count()), (1, 0));
    on_each_device(|device| {
        let table = device.tabulate(region, |[j, i]| 10 * j + i)?;
        assert_eq!((table.region(), table.to_vec()?), (region, vec![-5, -4, -3, 5, 6, 7]));
        let zeros = device.zeros_over::<u8, 2>(table.region())?;
        assert_eq!((zeros.region(), zeros.to_vec()?), (region, vec![0; 6]));
        assert_error(device.tabulate(Region::new([1 << 62]), |_| 0.0), ka::ErrorKind::OutOfMemory, &["no room"]);
        Ok(())
    });
}
