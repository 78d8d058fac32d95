//! Algorithms, lists that are made on the device, and random numbers.

use ka::ErrorKind::Fault;
use ka::algorithms::*;
use ka::prelude::*;
use ka::random::{Rng, fill_uniform};

use crate::devices::on_each_device;
use crate::same::assert_error;
use crate::{assert_refused, unless_refused};

#[test]
fn empty_views_with_huge_axes_give_empty_results() {
    on_each_device(|device| {
        for shape in [[0, 1 << 62], [1 << 62, 0]] {
            let mut empty = device.zeros::<u8, 2>(shape)?;
            sort(device, &mut empty)?;
            assert_eq!((sum(device, &empty)?, argmax(device, &empty)?), (0, None));
            assert_eq!(inclusive_sum(device, &empty)?.shape(), shape);
            assert_eq!(find_all(device, &empty, func!(|value| value == 0))?.len(), 0);
            assert_eq!(bincount(device, &empty, 2)?.to_vec()?, [0, 0]);
            for (axis, extent) in shape.into_iter().enumerate() {
                let sums = unless_refused(sum_along(device, &empty, axis));
                assert_eq!(sums.map(|sums| sums.len()), (extent > 0).then_some(0));
            }
        }
        Ok(())
    });
}

#[test]
fn origins_at_the_ends_of_isize_give_right_results_or_errors() {
    on_each_device(|device| {
        for origin in [isize::MIN, isize::MAX - 3, isize::MAX - 2, isize::MAX] {
            let (values, fits) = (device.upload(&[1_u8, 5, 9])?.with_origin([origin]), origin <= isize::MAX - 3);
            let middle = origin.wrapping_add(1);
            let found = [
                lower_bounds(device, &values, &device.upload(&[4])?).and_then(|places| places.get(0)),
                argsort(device, &values).and_then(|order| order.get(1)),
                argmax(device, &values).map(|most| most.map_or(0, |([at], _)| at - 1)),
                find_all(device, &values, func!(|value| value == 5)).and_then(|all| Ok(all.get(0)?[0])),
            ];
            for found in found.map(unless_refused) {
                assert!(found.map_or(!fits, |found| found == middle), "{found:?} from {origin}");
            }
            assert!(unless_refused(sum(device, &values)).map_or(!fits, |sum| sum == 15));
        }
        Ok(())
    });
}

#[test]
fn sizes_and_shapes_that_do_not_fit_are_refused() {
    on_each_device(|device| {
        let (mut three, mut two) = (device.upload(&[1.0_f32, 2.0, 3.0])?, device.zeros::<f32, 1>([2])?);
        assert_refused(dot(device, &three, &two));
        assert_refused(sum_into(device, &mut two, &three));
        assert_refused(inclusive_sum_into(device, &mut two, &three));
        assert_refused(sort_pairs(device, &mut three, &mut two));
        assert_refused(sum_along(device, &three, usize::MAX));
        assert_refused(tabulate(device, 1_u64 << 62, func!(|[i]| i)));
        assert_refused(find_indices(device, 1_u64 << 62, func!(|[i]| i == 0)));
        assert_refused(sum(&*Device::named(&device.description().name)?, &three));
        for range in [0.0..0.0, 1.0..0.0, 0.0..f32::NAN, f32::NEG_INFINITY..0.0] {
            assert_refused(histogram(device, &three, 4, range));
        }
        assert_refused(histogram(device, &three, usize::MAX, 0.0..1.0));
        assert_eq!(histogram(device, &three, 0, 0.0..4.0)?.len(), 0);
        assert_refused(device.index_list_from(&device.upload(&[u64::MAX])?));
        assert_refused(device.index_list(&[1, 2])?.slice(1..=usize::MAX));
        assert_eq!(three.to_vec()?, [1.0, 2.0, 3.0]);
        Ok(())
    });
}

#[test]
fn a_random_integer_comes_from_any_range_that_has_one() {
    #[kernel]
    fn draw(item: Item, out: &mut View<i64>, start: i64, end: i64) {
        out[item.global()] = Rng::new(u64::MAX, i64::MIN).at_step(u32::MAX).range(start..end);
    }
    on_each_device(|device| {
        let mut out = device.zeros([1])?;
        for range in [i64::MIN..i64::MAX, i64::MAX - 1..i64::MAX, i64::MIN..i64::MIN + (1 << 32)] {
            device.launch(1, draw(&mut out, range.start, range.end))?;
            assert!(range.contains(&out.get(0)?));
            assert_eq!(out.get(0)?, Rng::new(u64::MAX, i64::MIN).at_step(u32::MAX).range(range));
        }
        device.launch(1, draw(&mut out, 1, 1))?;
        assert_error(out.get(0), Fault, &["not empty"]);
        fill_uniform(device, &mut device.zeros::<f32, 2>([0, 1 << 62])?, 0)
    });
}
