//! The `check` device finds planted faults. That it finds none in sound kernels, the conformance suite shows.

#![cfg(feature = "cpu")]

mod original;
mod unwritten;

use ka::prelude::*;

/// The fault that a launch on the named device ends with.
fn fault_on<K, const N: usize>(name: &str, launch: impl FnOnce(&Device) -> ka::Result<Kernel<K, N>>) -> Option<String> {
    let device = Device::named(name).unwrap();
    launch(&device).unwrap();
    device.synchronize().err().map(|error| error.to_string())
}

#[track_caller]
fn assert_finds<K, const N: usize>(parts: &[&str], launch: impl FnOnce(&Device) -> ka::Result<Kernel<K, N>>) {
    let message = fault_on("check", launch).expect("nothing was found");
    parts.iter().for_each(|part| assert!(message.contains(part), "{part:?} is not in: {message}"));
}

const TWO_WRITERS: u32 = line!();
#[kernel]
fn two_writers(item: Item<2>, out: &mut View<u8, 2>) {
    if item.global() == [-1, 3] {
        out[[5, -2]] = 1;
    } else if item.global() == [2, 40] {
        out[[5, -2]] = 2;
    }
}

#[test]
fn two_writes_are_named_by_item_and_line() {
    let [first, second] = [4, 6].map(|line| format!("at {}:{}", file!(), TWO_WRITERS + line));
    assert_finds(
        &["a race on index [5, -2] of \"out\"", "written by item [-1, 3]", "written by item [2, 40]", &first, &second],
        |device| device.launch([-3..9, 0..50], two_writers(&mut device.zeros([4, 7])?.with_origin([3, -4]))),
    );
    assert_finds(&["a race", "position"], |device| {
        device.launch(
            &device.index_list(&[[2, 40], [0, 0], [-1, 3]])?,
            two_writers(&mut device.zeros([1, 1])?.with_origin([5, -2])),
        )
    });
}

#[test]
fn the_items_of_a_mapping_are_watched_like_any() {
    #[kernel]
    fn relax(item: Item<2>, u: &mut View<f32, 2>, step: isize) {
        let [j, i] = item.global();
        u[[j, i]] = 0.5 * (u[[j, i - step]] + u[[j, i + step]]);
    }
    let red = Region::from([7..8, 3..6]).checkerboard(0);
    assert_eq!(fault_on("check", |device| device.launch(red, relax(&mut device.zeros([9, 9])?, 1))), None);
    assert_finds(&["a race on index [7, ", "by item [7, "], |device| {
        device.launch(red, relax(&mut device.zeros([9, 9])?, 2))
    });
}

#[test]
fn a_stencil_in_place_races() {
    #[kernel]
    fn smooth(item: Item, u: &mut View<f32>, step: isize) {
        let [i] = item.global();
        u[i] = u[i + step];
    }
    for step in [-1, 1, 500] {
        assert_finds(&["a race", "read by", "written by"], |device| {
            device.launch(1..1000, smooth(&mut device.zeros([2000])?, step))
        });
    }
    assert_eq!(fault_on("check", |device| device.launch(1..1000, smooth(&mut device.zeros([2000])?, 1000))), None);
}

#[test]
fn a_write_races_with_any_earlier_reader() {
    /// All read, and the last of them to do so then writes.
    #[kernel(group = 8)]
    fn run(item: Item, x: &mut View<i32>, out: &mut View<i32>, waits: bool) {
        out[item.global()] = x[0];
        if waits {
            item.barrier();
        }
        if item.position() == item.count() - 1 {
            x[0] += 1;
        }
    }
    let launch = |count, waits| {
        move |device: &Device| device.launch(count, run(&mut device.zeros([1])?, &mut device.zeros([16])?, waits))
    };
    assert_finds(&["a race", "written by item [7]"], launch(8, false));
    assert_eq!(fault_on("check", launch(8, true)), None);
    // A barrier orders nothing between groups.
    assert_finds(&["a race", "item [15]"], launch(16, true));
}

#[test]
fn a_missing_barrier_in_a_loop_is_found() {
    #[kernel(group = [2, 4])]
    fn run(item: Item<2>, out: &mut View<isize, 2>, passes: isize, waits: bool) {
        let (ring, l) = (item.shared_uninit::<isize, 1>([8]), item.local_position());
        for pass in 0..passes {
            ring[l] = pass;
            item.barrier();
            out[item.global()] += ring[(l + 1) % 8];
            if waits {
                item.barrier();
            } else {
                item.subgroup().any(true);
            }
        }
    }
    let launch =
        |passes, waits| move |device: &Device| device.launch([4, 8], run(&mut device.zeros([4, 8])?, passes, waits));
    assert_finds(&["a race on element", "of \"shared at line", "read by item", "written by item"], launch(2, false));
    assert_eq!((fault_on("check", launch(1, false)), fault_on("check", launch(50, true))), (None, None));
}

#[test]
fn atomics_race_only_with_plain_accesses_to_the_same_field() {
    #[kernel]
    fn run(item: Item, pairs: &mut View<[u32; 2]>, field: usize) {
        atomic_add(&mut pairs[0][0], 1);
        if item.position() == 3 {
            pairs[1][0] = pairs[0][field];
        }
    }
    assert_finds(&["a race on index [0]", "changed atomically", "read by item [3]"], |device| {
        device.launch(9, run(&mut device.zeros([2])?, 0))
    });
    assert_eq!(fault_on("check", |device| device.launch(9, run(&mut device.zeros([2])?, 1))), None);
}

#[test]
fn reading_unwritten_shared_memory_is_found() {
    #[kernel(partial_groups, group = 8)]
    fn run(item: Item, out: &mut View<u8>) {
        let (tile, [l]) = (item.shared_uninit::<u8, 1>([8]), item.local());
        tile[l] = 1;
        item.barrier();
        out[item.global()] = tile[7 - l];
    }
    assert_finds(&["element 7 of \"shared at line", "nobody has written", "item [8]"], |device| {
        device.launch(15, run(&mut device.zeros([15])?))
    });
    assert_eq!(fault_on("check", |device| device.launch(16, run(&mut device.zeros([16])?))), None);
}

#[test]
fn overflow_is_found_exactly_where_a_debug_build_panics() {
    macro_rules! on_edges {
        ($($ty:ty),*) => {$({
            #[kernel]
            fn run(_item: Item, out: &mut View<$ty>, inputs: &View<$ty>, op: u8) {
                let [mut a, b] = [inputs[0], inputs[1]];
                match op {
                    0 => a += b,
                    1 => a -= b,
                    2 => a *= b,
                    3 => a <<= b,
                    _ => a = a.wrapping_mul(b),
                }
                out[0] = a;
            }
            let device = Device::named("check").unwrap();
            let mut out = device.zeros([1]).unwrap();
            let edges = [<$ty>::MIN, <$ty>::MAX, <$ty>::MAX / 2, !0, 0, 1, 2, 7, 8, 63, 1 << (<$ty>::BITS / 2)];
            for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
                let shifted = u32::try_from(b).ok().and_then(|count| a.checked_shl(count));
                for (op, expected) in (0..).zip([a.checked_add(b), a.checked_sub(b), a.checked_mul(b), shifted, Some(a.wrapping_mul(b))]) {
                    device.launch(1, run(&mut out, &device.upload(&[a, b]).unwrap(), op)).unwrap();
                    assert_eq!(out.to_vec().ok().map(|found| found[0]), expected, "{a} {b} {op}");
                    out.clear_fault();
                }
            }
        })*};
    }
    on_edges!(i8, u16, i32, u32, i64, u64);

    #[kernel]
    fn negate(_item: Item, x: &mut View<i16>) {
        x[0] = -x[0];
    }
    assert_finds(&["negation with overflow", file!()], |device| {
        device.launch(1, negate(&mut device.upload(&[i16::MIN])?))
    });
}

#[test]
fn the_first_nan_is_found_on_request() {
    const LINE: u32 = line!();
    #[kernel]
    fn run(item: Item, x: &mut View<f32>) {
        let logarithm = x[item.global()].ln();
        x[item.global()] *= logarithm;
    }
    let launch = |values: [f32; 2]| move |device: &Device| device.launch(2, run(&mut device.upload(&values)?));
    let at =
        |line| Some(format!("an operation on numbers gave NaN, in item [1] of run at {}:{}", file!(), LINE + line));
    assert_eq!(fault_on("check:nan", launch([1.0, -1.0])), at(3));
    assert_eq!(fault_on("check:nan", launch([1.0, 0.0])), at(4));
    assert_eq!(fault_on("check:nan", launch([f32::NAN, 2.0])), None);
    assert_eq!(fault_on("check", launch([1.0, -1.0])), None);
}
