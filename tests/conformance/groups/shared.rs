//! Shared memory.

use ka::ErrorKind::{Fault, InvalidArgument, Unsupported};
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;

#[device]
fn reversed<T: Element>(item: Item, value: T) -> T {
    let (values, [l]) = (item.shared_uninit::<T, 1>(item.group_shape()), item.local());
    values[l] = value;
    item.barrier();
    values[item.group_size() - 1 - l]
}

#[test]
fn shared_arrays_of_any_type_do_not_alias() {
    type Mixed = (u8, Option<i16>, u64, bool);
    #[kernel(group = 5)]
    fn run(item: Item, out: &mut View<(u8, u8, Mixed)>) {
        let (l, grid) = (item.local()[0] as u8, item.shared::<u8, 2>([5, 3]));
        grid[[l, 1]] = l + 1;
        let first = reversed(item, 10 + l);
        let second = reversed(item, 20 + l);
        let mixed = reversed(item, (l, (l > 1).then_some(-i16::from(l)), u64::from(l) << 40, l == 4));
        out[item.global()] = (first + grid[[4 - l, 1]] + grid[[l, 0]] + grid[[l, 2]], second, mixed);
    }
    on_each_device(|device| {
        let mut out = device.zeros([15])?;
        device.launch(15, run(&mut out))?;
        let from = |l: u8| (11 + 2 * l, 20 + l, (l, (l > 1).then_some(-i16::from(l)), u64::from(l) << 40, l == 4));
        assert_eq!(out.to_vec()?, [4, 3, 2, 1, 0].repeat(3).into_iter().map(from).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn each_call_of_shared_gives_zeros() {
    #[kernel(partial_groups, group = 16)]
    fn run(item: Item, out: &mut View<u32>, len: usize, passes: u32) {
        for _ in 0..passes {
            let counts = item.shared::<u32, 1>([len]);
            atomic_add(&mut counts[len - 1], 1);
            item.barrier();
            out[item.global()] += counts[len - 1] + counts[0];
        }
    }
    on_each_device(|device| {
        for len in [2, 100] {
            let mut out = device.zeros([19])?;
            device.launch(19, run(&mut out, len, 3))?;
            assert_eq!(out.to_vec()?, [&[48; 16][..], &[9; 3]].concat());
        }
        Ok(())
    });
}

#[kernel]
fn hoard(item: Item, out: &mut View<u32>, words_each: isize) {
    let (words, [l]) = (item.shared::<u32, 2>([item.group_size(), words_each]), item.local());
    words[[l, words_each - 1]] = 7;
    item.barrier();
    out[item.global()] = words[[item.group_size() - 1 - l, words_each - 1]];
}

#[test]
fn groups_are_chosen_so_that_shared_memory_fits() {
    on_each_device(|device| {
        let (mut out, most_bytes) = (device.zeros([960])?, device.description().limits.max_shared_bytes);
        let words_each = most_bytes / 4 / 70;
        let kernel = device.launch(960, hoard(&mut out, words_each as isize))?;
        assert_eq!(out.to_vec()?, [7; 960]);

        let config = kernel.launch_config()?;
        assert!((16..=70).contains(&config.group_size) && config.groups > 0, "{config:?}");
        out.fill(0)?;
        let kernel = kernel.launch(960.group(config.group), hoard(&mut out, words_each as isize))?;
        assert_eq!(out.to_vec()?, [7; 960]);
        assert_eq!(kernel.info().shared_bytes, Some((4 * words_each * config.group_size).next_multiple_of(16)));

        assert!(kernel.launch_config_up_to(10)?.group_size <= 10);
        assert_eq!(kernel.launch_config_with(64, |size| [size.min(3)])?.group, [3]);
        assert_error(kernel.launch_config_with(64, |_| [96]), Unsupported, &["bytes of shared memory"]);
        assert_error(kernel.launch_config_up_to(0), InvalidArgument, &["at most 0"]);
        Ok(())
    });
}

#[test]
fn bad_shared_memory_is_an_error() {
    #[kernel]
    fn sized_by_data(item: Item, sizes: &View<i32>) {
        item.shared::<u8, 1>([sizes[0]])[item.local()] = 1;
    }
    #[kernel]
    fn overruns(item: Item) {
        item.shared::<u8, 2>([2, 3])[[1, item.position()]] = 1;
    }
    on_each_device(|device| {
        let mut out = device.zeros([13])?;
        assert_error(
            device.launch(13.group(8), hoard(&mut out, 1)),
            InvalidArgument,
            &["partial_groups", "whole_groups"],
        );
        assert_error(device.launch(13, hoard(&mut out, -1)), InvalidArgument, &["negative"]);
        assert_error(device.launch(13, hoard(&mut out, isize::MAX)), Unsupported, &["bytes of shared memory"]);
        assert_error(device.launch(1, sized_by_data(&device.upload(&[4])?)), InvalidArgument, &["scalar arguments"]);
        device.launch(4, overruns())?;
        assert_error(device.synchronize(), Fault, &["index [1, 3] is outside \"shared at line", "(0..2, 0..3)"]);
        Ok(())
    });
}

#[test]
fn a_tile_may_fill_the_shared_memory_of_a_group_that_votes() {
    #[kernel(group = 32)]
    fn fill<T: Number>(item: Item, out: &mut View<(T, [bool; 3])>, len: isize, first: T) {
        let (tile, [local]) = (item.shared_uninit::<T, 1>([len]), item.local());
        tile[if local == 0 { 0 } else { len - local }] = first;
        item.barrier();
        let votes = [item.group_any(local == 5), item.group_any(local == 99), item.group_all(local < 32)];
        out[item.global()] = (tile[0], votes);
    }
    fn check<T: Number>(device: &Device, firsts: [T; 2]) -> ka::Result<()> {
        // Devices have whole KiB, and the library must keep none of that back.
        let (bytes, mut out) =
            (device.description().limits.max_shared_bytes.next_multiple_of(1024), device.zeros([64])?);
        firsts.into_iter().try_for_each(|first| {
            device.launch(64, fill(&mut out, (bytes / size_of::<T>()) as isize, first))?;
            assert_eq!(out.to_vec()?, [(first, [true, false, true]); 64]);
            Ok(())
        })
    }
    on_each_device(|device| {
        check(device, [0.0, -1.5_f32])?;
        check(device, [7, u64::MAX])?;
        check(device, [0, 9_u8])?;
        if device.supports(Needs::F64) { check(device, [0.0, 1.0_f64]) } else { Ok(()) }
    });
}
