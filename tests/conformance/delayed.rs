//! Delayed launch.

use ka::ErrorKind::{InvalidArgument, Unsupported};
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;

#[kernel]
fn add<T: Number>(item: Item<2>, sums: &mut View<T, 2>, amount: T) {
    sums[item.global()] += amount;
}

/// A `Kernel` has a type that can be named, and holds no borrow.
struct Solver {
    sums: Array<i32, 2>,
    add: Kernel<add, 2>,
}

#[test]
fn a_compiled_kernel_runs_later_with_any_arguments() {
    on_each_device(|device| {
        let mut sums = device.zeros([3, 100])?;
        let mut solver = Solver { add: device.compile([3, 100], add(&mut sums, 1))?, sums };
        assert_eq!(solver.sums.to_vec()?, [0; 300]);

        let again = solver.add.launch([3, 100], add(&mut solver.sums, 2))?;
        again.launch([1..3, 0..100], add(&mut solver.sums, 5))?;
        assert_eq!(solver.sums.to_vec()?, [&[2; 100][..], &[7; 200]].concat());

        let mut other = device.zeros([1, 2])?.with_origin([9, 9]);
        solver.add.launch(&device.index_list(&[[9, 10]])?, add(&mut other, 0.5_f32))?;
        assert_eq!(other.to_vec()?, [0.0, 0.5]);
        Ok(())
    });
}

#[test]
fn a_kernel_describes_itself() {
    on_each_device(|device| {
        let (mut sums, name) = (device.zeros([300, 300])?, device.description().name.as_str());
        let kernel = device.compile(sums.region(), add(&mut sums, 1))?;
        let (info, config) = (kernel.info(), kernel.launch_config()?);
        assert_eq!(config.group.iter().product::<usize>(), config.group_size);
        assert!((1..=info.max_group_size).contains(&config.group_size) && config.groups > 0, "{config:?}");

        let (is_cuda, occupancy) = (name.starts_with("cuda"), kernel.occupancy(config.group)?);
        assert_eq!(info.registers.is_some_and(|registers| registers > 0), is_cuda);
        assert_eq!(occupancy.fraction.is_some_and(|fraction| fraction > 0.5 && fraction <= 1.0), is_cuda);
        assert_error(kernel.occupancy([0, 1]), InvalidArgument, &["no items"]);
        assert_error(kernel.occupancy(1 << 20), Unsupported, &["more than"]);

        let languages = [("cuda", ".entry"), ("wgpu", "@compute"), ("cpu:native", "define")];
        let marker =
            languages.iter().find(|(backend, _)| name.starts_with(backend)).map_or("lane plan", |(_, marker)| marker);
        assert!(kernel.code().contains(marker), "{}", kernel.code());

        kernel.launch(sums.region().group(config.group), add(&mut sums, 4))?;
        assert!(sums.to_vec()?.iter().all(|sum| *sum == 4));
        Ok(())
    });
}

#[test]
fn the_suggestion_suits_a_list_and_a_fixed_group() {
    #[kernel(group = [3, 5])]
    fn fixed(_item: Item<2>) {}
    on_each_device(|device| {
        let (list, mut sums) = (device.index_list(&[[1, 1], [0, 1]])?, device.zeros([2, 2])?);
        let kernel = device.compile(&list, add(&mut sums, 1))?;
        kernel.launch(list.group(kernel.launch_config()?.group), add(&mut sums, 1))?;
        assert_eq!(sums.to_vec()?, [0, 1, 0, 1]);
        assert_eq!(device.compile([9, 9], fixed())?.launch_config()?.group, [3, 5]);
        Ok(())
    });
}

#[test]
fn the_largest_group_launches_whatever_the_registers() {
    #[device]
    fn churn(seed: u32, rounds: u32) -> u32 {
        let mut state: [[u32; 30]; 1] = [std::array::from_fn(|k| seed + k as u32)];
        let (mut second, mut third) = (state[0].map(|x| x * 3), state[0].map(|x| x * 7));
        for _ in 0..rounds {
            for ((a, b), c) in state[0].iter_mut().zip(&mut second).zip(&mut third) {
                (*a, *b, *c) = (a.wrapping_mul(*b), *b ^ *c, c.wrapping_add(*a));
            }
        }
        state[0].iter().fold(0, |all, x| all ^ x)
    }
    #[kernel]
    fn run(item: Item, out: &mut View<u32>, rounds: u32) {
        out[item.global()] = churn(item.position() as u32, rounds);
    }
    on_each_device(|device| {
        let size = device.description().limits.max_group_size;
        let mut out = device.zeros([size])?;
        device.launch(size.group(size), run(&mut out, 5))?;
        assert!(out.to_vec()?.into_iter().eq((0..size as u32).map(|seed| churn(seed, 5))));
        Ok(())
    });
}
