//! Index lists.

use ka::ErrorKind::{Fault, InvalidArgument};
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;
use crate::spaces::{expected, look};

fn check_list<const N: usize>(device: &Device, indices: &[[isize; N]], size: Option<usize>) -> ka::Result<()> {
    let list = device.index_list_with_duplicates(indices)?;
    let mut seen = device.zeros([list.len()])?;
    match size {
        Some(size) => device.launch(list.group(size), look(&mut seen))?,
        None => device.launch(&list, look(&mut seen))?,
    };
    let seen = seen.to_vec()?;
    let on_last_axis = |size| std::array::from_fn(|axis| if axis + 1 == N { size } else { 1 });
    let shape = on_last_axis(size.unwrap_or(seen[0].numbers[1] as usize));
    for (position, seen) in seen.iter().enumerate() {
        assert_eq!(*seen, expected(position, on_last_axis(indices.len()), shape, |_| indices[position]));
    }
    Ok(())
}

#[test]
fn items_see_their_listed_index_and_their_place() {
    let mut random = fastrand::Rng::with_seed(3);
    let runs: Vec<[isize; 3]> = (0..40).flat_map(|row| (row - 20..row * 3).map(move |i| [row / 7, -row, i])).collect();
    let mut shuffled = runs.clone();
    random.shuffle(&mut shuffled);
    let far: Vec<[isize; 2]> = (0..50).map(|i| [isize::MIN, isize::MAX - 49 + i]).collect();
    let long: Vec<[isize; 1]> = (-1500..1500).chain(0..3).map(|i| [i]).collect();
    on_each_device(|device| {
        check_list(device, &runs, Some(48))?;
        check_list(device, &shuffled, None)?;
        check_list(device, &far, Some(7))?;
        check_list(device, &far[..2], None)?;
        check_list(device, &long, None)?;
        check_list(device, &[[1, 2, 3, 4, 5, 6]], Some(64))
    });
}

#[kernel(group = 8)]
fn mark(item: Item<2>, cells: &mut View<i32, 2>) {
    cells[item.global()] += item.group_size() as i32;
}

#[test]
fn the_last_partial_group_touches_nothing_more() {
    on_each_device(|device| {
        let mut cells = device.zeros([4, 4])?;
        let indices: Vec<[u8; 2]> = (3..16).map(|n| [n / 4, n % 4]).collect();
        device.launch(&device.index_list(&indices)?, mark(&mut cells))?;
        assert_eq!(cells.to_vec()?, [&[0; 3][..], &[8; 13]].concat());
        Ok(())
    });
}

#[test]
fn a_list_longer_than_the_grid_is_cut() {
    #[kernel]
    fn place(item: Item, places: &mut View<u32>) {
        places[item.global()] = item.position() as u32;
    }
    on_each_device(|device| {
        let (indices, mut places) = (Vec::from_iter((0..70_000_u32).rev()), device.zeros([70_000])?);
        device.launch(device.index_list(&indices)?.group(1), place(&mut places))?;
        assert_eq!(places.to_vec()?, indices);
        Ok(())
    });
}

#[test]
fn bad_lists_are_errors() {
    on_each_device(|device| {
        assert_error(device.index_list(&[[1, 2], [0, 0], [1, 2]]), InvalidArgument, &["[1, 2] twice"]);
        assert_error(device.index_list(&[u64::MAX]), InvalidArgument, &["does not fit"]);
        let (list, mut seen) = (device.index_list(&[[0, 0], [4, 1]])?, device.zeros([2])?);
        assert_error(device.launch(list.group([2, 2]), look(&mut seen)), InvalidArgument, &["last axis"]);
        assert_error(device.launch(list.group([2, 1]), look(&mut seen)), InvalidArgument, &["last axis"]);
        let mut cells = device.zeros([4, 4])?;
        device.launch(&list, mark(&mut cells))?;
        assert_error(
            cells.to_vec(),
            Fault,
            &["index [4, 1] is outside \"cells\" (0..4, 0..4), written by item [4, 1]"],
        );
        Ok(())
    });
}
