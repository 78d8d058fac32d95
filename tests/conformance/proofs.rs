//! Checks go where a launch proves them needless, and nowhere else.

use ka::prelude::*;

use crate::devices::on_each_device;
use crate::spans::compilations;

fn checks<K, const N: usize>(kernel: &Kernel<K, N>) -> usize {
    kernel.ir().matches("else fault").count()
}

#[kernel]
fn neighbours(item: Item<2>, out: &mut View<i32, 2>, u: &View<i32, 2>) {
    let [j, i] = item.global();
    out[[j, i]] = u[[j - 1, i]] + u[[j, i + 1]];
}

#[test]
fn a_stencil_inside_its_halo_has_no_checks_and_no_wide_integers() {
    on_each_device(|device| {
        let (mut out, u) = (device.zeros([9, 9])?.with_origin([-1, -1]), device.zeros([9, 9])?.with_origin([-1, -1]));
        let list = device.index_list(&[[0, 6], [7, -1]])?;
        for kernel in
            [device.compile([0..8, -1..7], neighbours(&mut out, &u))?, device.compile(&list, neighbours(&mut out, &u))?]
        {
            assert!(checks(&kernel) == 0 && !kernel.ir().contains("i64"), "{}", kernel.ir());
        }
        assert_eq!(checks(&device.compile([0..8, 0..8], neighbours(&mut out, &u))?), 1);
        Ok(())
    });
}

#[test]
fn a_new_offset_or_size_compiles_nothing_new() {
    on_each_device(|device| {
        let launch = |size: usize, offset: isize, halo: usize| {
            let region = Region::new([size; 2]).offset([offset; 2]);
            device.launch(
                region,
                neighbours(&mut device.zeros_over(region.grow(1))?, &device.zeros_over(region.grow(halo))?),
            )
        };
        launch(70, 0, 1)?;
        assert_eq!(compilations(|| launch(131, -50, 1).and(launch(67, 9, 1)))?, [0, 0]);
        // Without a halo the launch needs its checks.
        assert_eq!(compilations(|| launch(70, 0, 0))?, [0, 1]);
        Ok(())
    });
}

#[test]
fn common_guards_and_loops_are_proven() {
    #[kernel]
    fn run(item: Item, out: &mut View<i32>, u: &View<i32>, bytes: &View<u8>, table: &View<i32>) {
        let ([i], n) = (item.global(), u.len() as isize);
        let mut sum = u[(i - 1).rem_euclid(n)] + u[(i + 5).clamp(0, n - 1)] + u[if i == 0 { n - 1 } else { i - 1 }];
        sum += table[bytes[i]] + table[u[i] & 255] + u[(i + 1) % n];
        if i + 2 < n {
            sum += u[i + 2];
        }
        if u.contains(i - 3) {
            sum += u[i - 3];
        }
        for k in (0..u.len()).rev().step_by(2) {
            sum += u[k];
        }
        let mut k = i;
        while k < n {
            sum += u[k];
            k += 4;
        }
        out[i] = sum;
    }
    on_each_device(|device| {
        let (mut out, u) = (device.zeros([6])?, device.upload(&[1, 2, 4, 8, 16, 32])?);
        let kernel = device.launch(6, run(&mut out, &u, &device.zeros([6])?, &device.zeros([256])?))?;
        assert_eq!(checks(&kernel), 0, "{}", kernel.ir());
        assert_eq!(out.to_vec()?, [161, 122, 106, 139, 140, 143]);
        Ok(())
    });
}

/// The places that an item reads, from arguments that can make any of them wrap or leave the array.
#[device]
fn places(i: isize, [scale, shift, divisor]: [i64; 3]) -> [i64; 4] {
    let (line, narrow) = ((i as i64).wrapping_mul(scale).wrapping_add(shift), (i as i32).wrapping_mul(scale as i32));
    let guarded = if line > 3 && line < shift.wrapping_add(9) { line - 4 } else { 0 };
    [line.wrapping_rem(divisor), (narrow as u32 >> 1) as i64, guarded, (line as u64 / divisor as u64) as i64]
}

#[test]
fn a_launch_faults_exactly_when_an_item_leaves_the_array() {
    #[kernel]
    fn run(item: Item, out: &mut View<i64>, u: &View<i64>, numbers: [i64; 3], which: usize) {
        let [i] = item.global();
        out[item.position()] = u[places(i, numbers)[which]];
    }
    on_each_device(|device| {
        let (mut random, mut out, mut faults) = (fastrand::Rng::with_seed(4), device.zeros([8])?, 0);
        let u = device.upload(&Vec::from_iter(-8..24_i64))?.with_origin([-8]);
        for _ in 0..300 {
            let mut number =
                || random.choice([0, 0, 0, 0, 1 << 31, 1 << 32, i64::MIN]).unwrap().wrapping_add(random.i64(-3..6));
            let (numbers, first) = ([number(), number(), number() | 1], number() as isize / 2);
            let (which, count) = (random.usize(..4), random.isize(1..=8));
            let expected: Vec<i64> = (first..first + count).map(|i| places(i, numbers)[which]).collect();
            device.launch(first..first + count, run(&mut out, &u, numbers, which))?;
            let found = out.slice(count)?.to_vec().ok();
            assert_eq!(
                found,
                expected.iter().all(|place| u.contains(*place)).then_some(expected),
                "{numbers:?} {first} {which}"
            );
            faults += usize::from(found.is_none());
            out.clear_fault();
        }
        assert!((50..250).contains(&faults), "{faults}");
        Ok(())
    });
}

#[test]
fn a_while_loop_that_constants_end_is_unrolled_and_proven() {
    #[kernel]
    fn run(item: Item, out: &mut View<i32>, u: &View<i32>) {
        let ([i], mut stride) = (item.global(), 8);
        while stride > 0 {
            if i < stride {
                out[i] += u[i + stride];
            }
            stride /= 2;
        }
    }
    on_each_device(|device| {
        let (mut out, u) = (device.zeros([3])?, device.upload(&Vec::from_iter(0..11))?);
        let kernel = device.launch(3, run(&mut out, &u))?;
        assert!(checks(&kernel) == 0 && !kernel.ir().contains("loop"), "{}", kernel.ir());
        assert_eq!(out.to_vec()?, [15, 17, 16]);
        Ok(())
    });
}
